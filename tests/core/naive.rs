//! The definitions of the manual, over a list of events and plain sets. It shares no code with the product.
//!
//! A *crowd* is many users who always do the same. The model holds it as one name, and counts that name as many times
//! as the crowd has members, so it stays small and plain while the store gets large.

mod answers;
mod windows;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, NaiveDate, Weekday};
use chrono_tz::Tz;

pub const EXCLUDED: &str = "push";
/// In the order in which a user's answer lists them.
pub const FLAGS: [&str; 2] = ["beta", "vip"];
/// How many visitors there are outside the crowds.
pub const VISITORS: usize = 20;
/// The value of a dimension that an event lacks.
pub const NONE: &str = "(none)";
/// `{ ABOUT: n }` stands in an answer for a sketch's estimate of `n`.
pub const ABOUT: &str = "about";

/// Users and crowds.
pub type Set = BTreeSet<String>;

#[derive(Clone, Debug)]
pub struct Visit {
    pub visitor: String,
    pub page: String,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub time: DateTime<Tz>,
    pub user: Option<String>,
    pub name: String,
    /// By dimension, for every one.
    pub values: BTreeMap<&'static str, &'static str>,
    pub visit: Option<Visit>,
}

impl Event {
    pub fn day(&self) -> NaiveDate {
        self.time.date_naive()
    }
}

/// Of two switches of one flag, the greater wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Switch {
    pub second: i64,
    pub clears: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub event: Option<String>,
    /// For each of these dimensions, any of its values.
    pub values: BTreeMap<&'static str, Vec<&'static str>>,
}

impl Filter {
    pub fn of_event(name: &str) -> Self {
        Self { event: Some(name.into()), values: BTreeMap::new() }
    }

    pub fn allow(&mut self, dimension: &'static str, value: &'static str) {
        self.values.entry(dimension).or_default().push(value);
    }

    fn admits(&self, event: &Event) -> bool {
        self.event.as_ref().is_none_or(|name| *name == event.name)
            && self.values.iter().all(|(dimension, allowed)| allowed.contains(&event.values[dimension]))
    }

    fn is_activity(&self, event: &Event) -> bool {
        event.user.is_some() && self.admits(event) && (self.event.is_some() || event.name != EXCLUDED)
    }

    fn anywhere(&self) -> Self {
        Self { event: self.event.clone(), values: BTreeMap::new() }
    }
}

#[derive(Clone)]
pub struct Naive {
    pub now: DateTime<Tz>,
    pub week_start: Weekday,
    /// In days, by period and for `pages`.
    pub keep: BTreeMap<&'static str, u64>,
    pub events: Vec<Event>,
    pub newest_ever: Option<NaiveDate>,
    /// By user and flag.
    pub flags: BTreeMap<(String, String), Switch>,
    pub erased: Set,
    /// How many members each has.
    pub crowds: BTreeMap<String, usize>,
}

pub fn days(first: NaiveDate, last: NaiveDate) -> impl Iterator<Item = NaiveDate> {
    first.iter_days().take_while(move |&day| day <= last)
}

impl Naive {
    /// How many users or visitors a name stands for.
    pub fn size(&self, name: &str) -> usize {
        self.crowds.get(name).copied().unwrap_or(1)
    }

    pub fn count<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> usize {
        names.into_iter().map(|name| self.size(name)).sum()
    }

    /// The ids that the store knows a name by, in order.
    pub fn members(&self, name: &str) -> Vec<String> {
        match self.crowds.get(name) {
            Some(&size) => (0..size).map(|number| format!("{name}-{number:05}")).collect(),
            None => vec![name.to_owned()],
        }
    }

    /// In order.
    pub fn ids(&self, names: &Set) -> Vec<String> {
        names.iter().flat_map(|name| self.members(name)).collect()
    }

    pub fn users<'a>(&self, filter: &Filter, events: impl IntoIterator<Item = &'a Event>) -> Set {
        events.into_iter().filter(|event| filter.is_activity(event)).filter_map(|event| event.user.clone()).collect()
    }

    pub fn between(&self, first: NaiveDate, last: NaiveDate) -> impl Iterator<Item = &Event> + Clone {
        self.events.iter().filter(move |event| (first..=last).contains(&event.day()))
    }

    pub fn active_days(&self, filter: &Filter, user: &str, first: NaiveDate, last: NaiveDate) -> BTreeSet<NaiveDate> {
        self.between(first, last)
            .filter(|event| event.user.as_deref() == Some(user) && filter.is_activity(event))
            .map(Event::day)
            .collect()
    }

    pub fn known(&self) -> Set {
        let all =
            self.events.iter().filter_map(|event| event.user.clone()).chain(self.flags.keys().map(|key| key.0.clone()));
        &all.collect::<Set>() - &self.erased
    }

    pub fn flagged(&self, flag: &str) -> Set {
        self.flags
            .iter()
            .filter(|((_, name), switch)| name == flag && !switch.clears)
            .map(|(key, _)| key.0.clone())
            .collect()
    }
}
