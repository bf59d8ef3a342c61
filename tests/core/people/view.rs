//! The model under one `who`: its events, each by whoever counts, as the model of users takes them.

use std::collections::BTreeMap;

use chrono::Weekday;

use super::model::Model;
use super::record::{FLAG, Id, TRAITS};
use crate::naive::{Event, NONE, Naive, Set, Switch};

pub const WHO: [&str; 2] = ["users", "people"];

pub struct View {
    pub who: &'static str,
    pub naive: Naive,
    /// By trait, and then by user or person.
    pub traits: BTreeMap<&'static str, BTreeMap<String, &'static str>>,
}

fn naive_of(model: &Model, who: &str) -> Naive {
    let persons = model.persons();
    let mut events = Vec::new();
    for counted in model.counted.iter().filter(|counted| !counted.is_forgotten) {
        let record = &counted.record;
        events.push(Event {
            time: record.time,
            user: if who == "users" { record.user.clone() } else { record.subject().map(|id| persons.name(&id)) },
            name: record.name.into(),
            values: BTreeMap::from([("platform", record.platform)]),
            visit: record.visit(),
        });
    }
    // A person has only the flags of the user who heads it.
    let mut flags = BTreeMap::new();
    for user in &model.flagged {
        if who == "users" || !persons.follows.contains_key(&Id::User(user.clone())) {
            flags.insert((user.clone(), FLAG.to_owned()), Switch { second: 0, clears: false });
        }
    }
    Naive {
        now: model.now,
        week_start: Weekday::Mon,
        keep: model.keep.clone(),
        events,
        newest_ever: model.records().map(|record| record.time.date_naive()).max(),
        flags,
        erased: model.erased.clone(),
        crowds: BTreeMap::new(),
    }
}

/// A user has the value of its person.
fn values_of_users(model: &Model, of_persons: &BTreeMap<String, &'static str>) -> BTreeMap<String, &'static str> {
    let persons = model.persons();
    let mut values = BTreeMap::new();
    for user in model.users().difference(&model.erased) {
        if let Some(&value) = of_persons.get(&persons.name(&Id::User(user.clone()))) {
            values.insert(user.clone(), value);
        }
    }
    values
}

impl View {
    pub fn new(model: &Model, who: &'static str) -> Self {
        let mut traits = BTreeMap::new();
        for each in TRAITS {
            let of_persons = model.values_of(each);
            traits.insert(each.name, if who == "users" { values_of_users(model, &of_persons) } else { of_persons });
        }
        Self { who, naive: naive_of(model, who), traits }
    }

    pub fn with_trait(&self, name: &str, value: &str) -> Set {
        let values = &self.traits[name];
        if value == NONE {
            return self.naive.known().into_iter().filter(|user| !values.contains_key(user)).collect();
        }
        values.iter().filter(|(_, own)| **own == value).map(|(user, _)| user.clone()).collect()
    }

    /// The events of all others stay, as nobody's, so that the data reaches as far as before.
    pub fn narrowed(&self, segment: Option<&Set>) -> Naive {
        let mut naive = self.naive.clone();
        if let Some(segment) = segment {
            for event in &mut naive.events {
                event.user = event.user.take().filter(|user| segment.contains(user));
            }
        }
        naive
    }
}
