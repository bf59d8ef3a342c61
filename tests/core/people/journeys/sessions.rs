//! Sessions, by cutting each person's whole timeline at its gaps.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::events::Event;
use super::exam::{Case, Exam, Scope};
use super::windows::{Window, span_of};
use crate::naive::EXCLUDED;
use crate::people::record::PASSIVE;

const GAP: TimeDelta = TimeDelta::minutes(30);

/// At least one event, in order.
struct Session(Vec<Event>);

impl Session {
    fn first(&self) -> &Event {
        &self.0[0]
    }

    fn last(&self) -> &Event {
        &self.0[self.0.len() - 1]
    }

    fn visits(&self) -> Vec<&Event> {
        self.0.iter().filter(|event| event.page.is_some()).collect()
    }

    fn is_bounce(&self) -> bool {
        self.0.iter().filter(|event| event.name != PASSIVE).count() <= 1
    }

    /// The event that gives it its value of `by`. Without a visit, that is one which has no page.
    fn deciding_event(&self, by: Option<&str>) -> &Event {
        let visit = match by {
            Some("entry_page") => self.visits().first().copied(),
            Some("exit_page") => self.visits().last().copied(),
            _ => None,
        };
        visit.unwrap_or(self.first())
    }
}

impl Exam<'_> {
    fn sessions(&self) -> Vec<Session> {
        let mut sessions = Vec::new();
        for timeline in self.timelines.values() {
            let events: Vec<Event> = timeline.iter().filter(|event| event.name != EXCLUDED).cloned().collect();
            for run in events.chunk_by(|earlier, later| later.time - earlier.time <= GAP) {
                sessions.push(Session(run.to_vec()));
            }
        }
        sessions
    }

    fn session_figures(&self, all: &[Session], window: &Window, scope: &Scope, value: Option<&str>) -> Value {
        // An event just outside the window can belong to a session with one inside.
        if !self.knows(window.start - GAP, window.end + GAP) {
            return json!({ "sessions": null, "people": null, "views": null, "bounces": null, "seconds": null });
        }
        let sessions: Vec<&Session> = all
            .iter()
            .filter(|session| window.contains(session.first().time) && scope.has_event(session.first()))
            .filter(|session| scope.has_value(session.deciding_event(scope.by), value))
            .collect();
        let people: BTreeSet<&String> = sessions.iter().map(|session| &session.first().person).collect();
        let views: usize = sessions.iter().map(|session| session.visits().len()).sum();
        let bounces = sessions.iter().filter(|session| session.is_bounce()).count();
        let length: TimeDelta = sessions.iter().map(|session| session.last().time - session.first().time).sum();
        let seconds = length.num_milliseconds() as f64 / 1000.0;
        json!({
            "sessions": sessions.len(),
            "people": people.len(),
            "views": views,
            "bounces": bounces,
            "seconds": seconds,
        })
    }

    pub fn check_sessions(&mut self) {
        let period = self.world.dice.pick(&["hour", "day", "day", "week"]);
        let range = self.some_range(period, 16);
        let scope = self.some_scope(&["platform", "event", "trait:plan", "entry_page", "exit_page"]);
        let windows = range.windows(period);
        let sessions = self.sessions();

        let question = format!("sessions?period={period}&{}{}", range.query(), scope.query());
        let answer = self.ask(&question);
        self.compare_rows(&question, &answer, scope.by, "sessions", |value| {
            let mut rows = Vec::new();
            for window in &windows {
                let mut row = self.session_figures(&sessions, window, &scope, value);
                row["window"] = json!(window.label);
                rows.push(row);
            }
            rows
        });
        let span = span_of(&windows);
        let total = self.session_figures(&sessions, &span, &scope, None);
        self.world.compare(&format!("{question}, its total"), &total, &answer["total"]);

        if total["sessions"].is_null() {
            self.reached.insert(Case::Expired);
            return;
        }
        for session in sessions.iter().filter(|session| span.contains(session.first().time)) {
            if session.first().time.date_naive() != session.last().time.date_naive() {
                self.reached.insert(Case::SessionOverMidnight);
            }
        }
    }
}
