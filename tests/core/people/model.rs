//! Keeps every record that counts, in the order of arrival, and works everything else out anew when it is asked.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, NaiveDate, TimeDelta};
use chrono_tz::Tz;

use super::persons::Persons;
use super::record::{DROPPED, Id, Record, Trait};
use crate::naive::Set;

pub const INSERT_ID_DAYS: i64 = 2;

pub struct Counted {
    pub record: Record,
    pub arrived: DateTime<Tz>,
    /// Then only its links and its traits are left.
    pub is_forgotten: bool,
}

pub struct Offer {
    pub time: DateTime<Tz>,
    pub value: &'static str,
}

pub struct Model {
    pub now: DateTime<Tz>,
    /// In days, by period.
    pub keep: BTreeMap<&'static str, u64>,
    pub counted: Vec<Counted>,
    /// The user of each record that set the flag.
    pub flagged: Vec<String>,
    pub erased: Set,
    pub duplicates: u64,
    pub dropped: u64,
}

impl Model {
    pub fn new(now: DateTime<Tz>, keep: BTreeMap<&'static str, u64>) -> Self {
        Self { now, keep, counted: Vec::new(), flagged: Vec::new(), erased: Set::new(), duplicates: 0, dropped: 0 }
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.counted.iter().map(|counted| &counted.record)
    }

    pub fn remembers_insert_id(&self, first: &Counted) -> bool {
        !first.is_forgotten && self.now - first.arrived <= TimeDelta::days(INSERT_ID_DAYS)
    }

    pub fn receive(&mut self, record: Record) {
        if record.name == DROPPED {
            self.dropped += 1;
        } else if record.sets_flag {
            self.flagged.extend(record.user);
        } else if self.counted.iter().any(|first| record.is_copy_of(&first.record) && self.remembers_insert_id(first)) {
            self.duplicates += 1;
        } else {
            self.counted.push(Counted { record, arrived: self.now, is_forgotten: false });
        }
    }

    pub fn forget(&mut self, first: NaiveDate, last: NaiveDate) {
        for counted in &mut self.counted {
            counted.is_forgotten |= (first..=last).contains(&counted.record.time.date_naive());
        }
    }

    pub fn persons(&self) -> Persons {
        Persons::of(self.records())
    }

    /// Ever seen. An id that was only erased is remembered too.
    pub fn users(&self) -> Set {
        let mut users = self.erased.clone();
        users.extend(self.flagged.iter().cloned());
        users.extend(self.records().filter_map(|record| record.user.clone()));
        users
    }

    /// Those who ever had an event of their own.
    pub fn guests(&self) -> Set {
        self.records().filter(|record| record.user.is_none()).filter_map(|record| record.guest.clone()).collect()
    }

    /// By person.
    pub fn offers(&self, name: &str) -> BTreeMap<String, Vec<Offer>> {
        let persons = self.persons();
        let mut offers: BTreeMap<String, Vec<Offer>> = BTreeMap::new();
        for record in self.records() {
            let Some(subject) = record.subject() else { continue };
            let Some(&value) = record.traits.get(name) else { continue };
            let person = persons.name(&subject);
            let is_by_erased_user = record.user.as_ref().is_some_and(|user| self.erased.contains(user));
            if !is_by_erased_user && !self.erased.contains(&person) {
                offers.entry(person).or_default().push(Offer { time: record.time, value });
            }
        }
        offers
    }

    /// By person.
    pub fn values_of(&self, of: Trait) -> BTreeMap<String, &'static str> {
        let mut values = BTreeMap::new();
        for (person, offers) in self.offers(of.name) {
            values.insert(person, *contenders(&offers, of).last().unwrap());
        }
        values
    }

    /// Whether `record` would take an id away from an erased user. What is left of that id's traits depends on the
    /// order of arrival, and an erased id cannot be sorted in a tie, so the histories leave such records out.
    pub fn would_leave_the_erased(&self, record: &Record) -> bool {
        if self.erased.is_empty() || record.links().is_empty() {
            return false;
        }
        let after: BTreeMap<Id, String> = Persons::of(self.records().chain([record])).follows;
        self.persons().follows.iter().any(|(id, user)| self.erased.contains(user) && after.get(id) != Some(user))
    }
}

/// The values that were offered at the time that decides. The greatest wins.
pub fn contenders(offers: &[Offer], of: Trait) -> BTreeSet<&'static str> {
    let times = offers.iter().map(|offer| offer.time);
    let deciding = if of.keeps_first { times.min() } else { times.max() };
    offers.iter().filter(|offer| Some(offer.time) == deciding).map(|offer| offer.value).collect()
}
