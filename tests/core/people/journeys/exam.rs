//! What all the questions of one step share: the model's events, random parameters, and how rows are judged.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, TimeDelta};
use serde_json::{Value, json};

use super::events::{Event, events_of, timelines_of};
use super::windows::{Range, Time};
use crate::naive::{NONE, days};
use crate::people::record::PLATFORMS;
use crate::people::segments::{Segment, some_segment};
use crate::people::view::View;
use crate::people::world::World;

/// What the histories have to get to, so that a change to their generator cannot make them easy unnoticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Case {
    ThreeStepsFinished,
    SessionOverMidnight,
    CohortPaidLater,
    Expired,
}

impl Case {
    pub const ALL: [Self; 4] =
        [Self::ThreeStepsFinished, Self::SessionOverMidnight, Self::CohortPaidLater, Self::Expired];
}

/// The parameters that narrow a question or break it down.
pub struct Scope {
    pub segment: Option<Segment>,
    /// Those of `where`.
    pub platforms: Vec<&'static str>,
    pub by: Option<&'static str>,
}

impl Scope {
    /// It follows other parameters.
    pub fn query(&self) -> String {
        let mut query = String::new();
        if let Some(segment) = &self.segment {
            query += &format!("&segment={}", segment.text);
        }
        for platform in &self.platforms {
            query += &format!("&where=platform:{platform}");
        }
        if let Some(by) = self.by {
            query += &format!("&by={by}");
        }
        query
    }

    pub fn has_person(&self, person: &str) -> bool {
        self.segment.as_ref().is_none_or(|segment| segment.members.contains(person))
    }

    pub fn has_event(&self, event: &Event) -> bool {
        self.has_person(&event.person) && (self.platforms.is_empty() || self.platforms.contains(&event.platform))
    }

    /// Whether it counts under this value of `by`. Everything counts under `None`.
    pub fn has_value(&self, event: &Event, value: Option<&str>) -> bool {
        self.by.zip(value).is_none_or(|(by, value)| event.value(by) == value)
    }

    pub fn is_by_trait(&self) -> bool {
        self.by.is_some_and(|by| by.starts_with("trait:"))
    }
}

pub struct Exam<'a> {
    pub world: &'a mut World,
    pub view: View,
    /// In order, with those of the erased.
    pub events: Vec<Event>,
    pub timelines: BTreeMap<String, Vec<Event>>,
    pub currencies: &'static [&'static str],
    pub reached: BTreeSet<Case>,
}

impl<'a> Exam<'a> {
    pub fn new(world: &'a mut World, currencies: &'static [&'static str]) -> Self {
        let view = View::new(&world.model, "people");
        let events = events_of(&world.model, &view);
        let timelines = timelines_of(&events);
        Self { world, view, events, timelines, currencies, reached: BTreeSet::new() }
    }

    pub fn newest(&self) -> Time {
        self.events[self.events.len() - 1].time
    }

    /// Whether the days from `start` to just before `end` are kept. Those before the first event lack nothing.
    pub fn knows(&self, start: Time, end: Time) -> bool {
        let last = (end - TimeDelta::milliseconds(1)).date_naive();
        days(start.max(self.events[0].time).date_naive(), last).all(|day| self.view.naive.keeps("day", day))
    }

    /// It is near the newest event, and begins at most `most_back` days before that.
    pub fn some_range(&mut self, period: &str, most_back: u64) -> Range {
        let newest = self.newest();
        let dice = &mut self.world.dice;
        let reach = dice.pick(&[4, 6, most_back]).min(most_back);
        let from = newest.date_naive() - Days::new(dice.random.u64(..=reach));
        let most_days: u64 = if period == "hour" { 2 } else { 9 };
        let to = newest.date_naive().min(from + Days::new(dice.random.u64(..most_days)));
        Range { from, to, zone: newest.timezone() }
    }

    /// `choices` are those of `by`.
    pub fn some_scope(&mut self, choices: &[&'static str]) -> Scope {
        let segment = match self.world.dice.random.u8(..6) {
            0 => Some(some_segment(&mut self.world.dice, &self.view, 1)),
            1 => Some(self.some_funnel_term()),
            _ => None,
        };
        let dice = &mut self.world.dice;
        let by = if dice.one_in(3) { None } else { Some(dice.pick(choices)) };
        let mut platforms = Vec::new();
        if by != Some("platform") {
            for _ in 0..dice.pick(&[0_u8, 0, 0, 1, 2]) {
                platforms.push(dice.pick(&PLATFORMS));
            }
        }
        Scope { segment, platforms, by }
    }

    pub fn ask(&self, question: &str) -> Value {
        let outcome = self.world.rig.try_ask(question);
        outcome.unwrap_or_else(|error| panic!("{}: {question}: {error}", self.world.place()))
    }

    /// `rows_of` gives the model's rows for a value of `by`. One whose `count` is never above 0 needs none.
    pub fn compare_rows(
        &self,
        question: &str,
        answer: &Value,
        by: Option<&str>,
        count: &str,
        rows_of: impl Fn(Option<&str>) -> Vec<Value>,
    ) {
        let all_rows = answer["rows"].as_array().unwrap();
        let Some(by) = by else {
            self.compare_lists(question, &rows_of(None), all_rows.clone());
            return;
        };
        let mut values = BTreeSet::from([NONE]);
        values.extend(self.events.iter().map(|event| event.value(by)));
        values.extend(all_rows.iter().map(|row| row["value"].as_str().unwrap()));
        for value in values {
            let expected = rows_of(Some(value));
            let rows: Vec<Value> = all_rows.iter().filter(|row| row["value"] == value).cloned().collect();
            if !rows.is_empty() || expected.iter().any(|row| row[count].as_u64() > Some(0)) {
                self.compare_lists(&format!("{question}, for {value}"), &expected, rows);
            }
        }
    }

    /// A median may be off by 1%, and all else is exact.
    fn compare_lists(&self, what: &str, expected: &[Value], mut rows: Vec<Value>) {
        for (row, expected) in rows.iter_mut().zip(expected) {
            if let Some(median) = row["median_seconds"].as_f64()
                && let Some(exact) = expected["median_seconds"].as_f64()
                && (median - exact).abs() <= 0.01 * exact
            {
                row["median_seconds"] = json!(exact);
            }
        }
        self.world.compare(what, &json!(expected), &json!(rows));
    }
}
