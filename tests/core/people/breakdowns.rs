//! The four questions that take `by`: each as a whole, and then for each value.

use chrono::{Days, NaiveDate};
use serde_json::{Value, json};

use super::cases::Case;
use super::record::{EVENTS, PLATFORMS, TRAITS};
use super::segments::{Segment, some_segment};
use super::view::View;
use super::world::World;
use crate::naive::{Filter, NONE, Set};

const PERIODS: [&str; 6] = ["hour", "day", "day", "week", "month", "year"];

pub enum Subject {
    Active,
    Lifecycle,
    Retention { returns: Filter, of_firsts: bool, is_unbounded: bool },
    Stickiness,
}

pub struct Question {
    subject: Subject,
    pub period: &'static str,
    /// The first day and the last.
    pub range: (NaiveDate, NaiveDate),
    pub filter: Filter,
    segment: Option<Segment>,
}

/// What one value of `by` stands for.
struct Slice {
    value: &'static str,
    filter: Filter,
    members: Option<Set>,
}

impl Question {
    /// The parameters of its windows and its filter. `parameter` is the one that takes the event.
    pub fn query(&self, parameter: &str) -> String {
        let mut query = format!("from={}&to={}", self.range.0, self.range.1);
        if !matches!(self.subject, Subject::Stickiness) {
            query += &format!("&period={}", self.period);
        }
        if let Some(event) = &self.filter.event {
            query += &format!("&{parameter}={event}");
        }
        for value in self.filter.values.values().flatten() {
            query += &format!("&where=platform:{value}");
        }
        query
    }

    fn text(&self, who: &str) -> String {
        let mut text = match &self.subject {
            Subject::Active => format!("active?{}", self.query("event")),
            Subject::Lifecycle => format!("lifecycle?{}", self.query("event")),
            Subject::Stickiness => format!("stickiness?{}", self.query("event")),
            Subject::Retention { returns, of_firsts, is_unbounded } => format!(
                "retention?{}&periods=2&return_event={}&cohort={}&mode={}",
                self.query("start_event"),
                returns.event.as_deref().unwrap_or_default(),
                if *of_firsts { "first" } else { "active" },
                if *is_unbounded { "unbounded" } else { "exact" },
            ),
        };
        if let Some(segment) = &self.segment {
            text += &format!("&segment={}", segment.text);
        }
        format!("{text}&who={who}")
    }

    fn members(&self) -> Option<&Set> {
        self.segment.as_ref().map(|segment| &segment.members)
    }

    fn expected(&self, view: &View, filter: &Filter, members: Option<&Set>) -> Value {
        match &self.subject {
            Subject::Active => view.naive.active(self.period, self.range, filter, members),
            Subject::Lifecycle => view.naive.lifecycle(self.period, self.range, filter, members),
            Subject::Stickiness => view.narrowed(members).stickiness(self.range, filter),
            Subject::Retention { returns, of_firsts, is_unbounded } => view.narrowed(members).retention(
                self.period,
                self.range,
                [filter, returns],
                &[(0, 0), (1, 1), (2, 2)],
                [*of_firsts, *is_unbounded],
            ),
        }
    }

    /// Those of all rows that say whether anybody is counted.
    fn figures<'a>(&self, answer: &'a Value) -> Vec<&'a Value> {
        let fields: &[&str] = match self.subject {
            Subject::Active | Subject::Stickiness => &["users"],
            Subject::Lifecycle => &["new", "returning", "resurrected", "dormant"],
            Subject::Retention { .. } => &["size"],
        };
        let mut figures = Vec::new();
        for row in answer["rows"].as_array().unwrap() {
            for &field in fields {
                figures.push(&row[field]);
            }
        }
        figures
    }

    fn slices(&self, view: &View, by: &str) -> Vec<Slice> {
        let whole =
            |value: &'static str| Slice { value, filter: self.filter.clone(), members: self.members().cloned() };
        let mut slices = Vec::new();
        if let Some(of) = TRAITS.iter().find(|each| by.strip_prefix("trait:") == Some(each.name)) {
            for value in of.values.into_iter().chain([NONE]) {
                let mut members = view.with_trait(of.name, value);
                members.retain(|member| self.members().is_none_or(|segment| segment.contains(member)));
                slices.push(Slice { members: Some(members), ..whole(value) });
            }
        } else if by == "event" {
            for value in EVENTS {
                let mut slice = whole(value);
                slice.filter.event = Some(value.into());
                slices.push(slice);
            }
        } else {
            for value in PLATFORMS {
                let mut slice = whole(value);
                slice.filter.allow("platform", value);
                slices.push(slice);
            }
        }
        slices
    }
}

impl World {
    fn some_event_filter(&mut self) -> Filter {
        if self.dice.one_in(3) { Filter::of_event(self.dice.pick(&EVENTS)) } else { Filter::default() }
    }

    /// Without a segment. Its days are near the newest event.
    pub fn some_question(&mut self, view: &View, subject: Subject) -> Question {
        let period = if matches!(subject, Subject::Stickiness) { "day" } else { self.dice.pick(&PERIODS) };
        let most_back = if period == "hour" { 3 } else { self.dice.pick(&[6, 10, 10, 30, 130]) };
        let most_days = if period == "hour" { 1 } else { 12 };
        let newest = view.naive.newest_ever.unwrap_or(view.naive.now.date_naive());
        let from = newest - Days::new(self.dice.random.u64(..most_back));
        let to = from + Days::new(self.dice.random.u64(..most_days));
        let mut filter = self.some_event_filter();
        if period != "hour" {
            for _ in 0..self.dice.pick(&[0_u8, 0, 0, 1, 2]) {
                filter.allow("platform", self.dice.pick(&PLATFORMS));
            }
        }
        Question { subject, period, range: (from, to), filter, segment: None }
    }

    pub fn check_breakdowns(&mut self, view: &View) {
        let retention = Subject::Retention {
            returns: self.some_event_filter(),
            of_firsts: self.dice.one_in(2),
            is_unbounded: self.dice.one_in(3),
        };
        for subject in [Subject::Active, Subject::Lifecycle, retention, Subject::Stickiness] {
            let mut question = self.some_question(view, subject);
            if self.dice.one_in(3) {
                question.segment = Some(some_segment(&mut self.dice, view, 1));
            }
            let whole = question.expected(view, &question.filter, question.members());
            self.check(&question.text(view.who), &whole);
            if self.shards() > 1 && question.period == "day" && !view.naive.keeps("day", question.range.0) {
                self.reached.insert(Case::ExpiredOnSeveralShards);
            }

            let mut choices = vec!["trait:channel", "trait:plan"];
            if question.period != "hour" && question.filter.values.is_empty() {
                choices.extend(["platform", "platform"]);
            }
            if question.period != "hour" && question.filter.event.is_none() {
                choices.push("event");
            }
            let by = self.dice.pick(&choices);
            self.check_by(view, &question, by, &whole);
        }
    }

    fn check_by(&mut self, view: &View, question: &Question, by: &str, whole: &Value) {
        let text = format!("{}&by={by}", question.text(view.who));
        let Some(answer) = self.ask(&text) else { return };
        for field in ["total", "average"] {
            self.compare(&format!("{text}, its {field}"), &whole[field], &answer[field]);
        }
        let all_rows = answer["rows"].as_array().unwrap();
        let mut rows_checked = 0;
        for slice in question.slices(view, by) {
            let what = format!("{text}, for {}", slice.value);
            let expected = question.expected(view, &slice.filter, slice.members.as_ref());
            let figures = question.figures(&expected);
            let counts_somebody = figures.iter().any(|figure| figure.as_u64() > Some(0));
            let rows: Vec<&Value> = all_rows.iter().filter(|row| row["value"] == slice.value).collect();
            if rows.is_empty() && !counts_somebody {
                continue;
            }
            rows_checked += rows.len();
            self.compare(&what, &expected["rows"], &json!(rows));
            self.compare(&format!("{what}, its averages"), &expected["average"], &answer["averages"][slice.value]);
            // A shard may count somebody in a figure that the answer as a whole does not know. And `active` has rows
            // for each value of a dimension that has events, whoever is in the segment.
            let has_null = figures.iter().any(|figure| figure.is_null());
            let goes_by_events =
                matches!(question.subject, Subject::Active) && question.segment.is_some() && !by.starts_with("trait:");
            assert!(counts_somebody || has_null || goes_by_events, "{}: {what} has rows of nobody", self.place());
        }
        assert_eq!(rows_checked, all_rows.len(), "{}: {text} has rows of another value: {answer}", self.place());
    }
}
