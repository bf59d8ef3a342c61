//! Finds the records that repeat an earlier one, by their insert ids.
//!
//! The store keeps each id under the day of its event. Copies are under an hour apart, so a record's copies are under
//! its own day or, near midnight, the one next to it. Only a day with ids that are no longer in memory is read.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Committed;
use super::recent::Recent;
use crate::calendar::{DAY, Day, HOUR, HourFinder};
use crate::error::Result;
use crate::event::InsertId;
use crate::shape::Lifetime;

/// A record that has been counted.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FirstCopy {
    pub second: u32,
    pub arrived: u32,
}

#[derive(Clone, Copy)]
pub struct InsertFact {
    pub day: Day,
    pub key: u64,
    pub copy: FirstCopy,
}

/// Events with one key are an hour or more apart, so an hour has only one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    key: u64,
    hour: u32,
}

pub(super) struct Repeats {
    recent: Recent<u64, FirstCopy>,
    /// The events whose key `recent` has for another time. Senders who reuse ids make these. As each touches its
    /// entry in `recent`, that one lives at least as long.
    further: Recent<Place, FirstCopy>,
    /// The days of the ids in each generation.
    young_days: BTreeSet<Day>,
    old_days: BTreeSet<Day>,
    /// The days with ids that only the store has.
    stored_days: BTreeSet<Day>,
    generation: usize,
}

impl Repeats {
    pub fn new(stored_days: BTreeSet<Day>, generation: usize) -> Self {
        Self {
            recent: Recent::new(generation),
            further: Recent::new(generation / 4 + 1),
            young_days: BTreeSet::new(),
            old_days: BTreeSet::new(),
            stored_days,
            generation,
        }
    }

    /// `None` for a repeat. Any other record is remembered.
    pub fn admit(
        &mut self,
        id: &InsertId,
        key: u64,
        keep: Lifetime,
        hours: &mut HourFinder,
        committed: &dyn Committed,
    ) -> Result<Option<InsertFact>> {
        let is_repeated = |first: &FirstCopy| {
            i64::from(first.second.abs_diff(id.second)) < HOUR
                && i64::from(id.arrived) - i64::from(first.arrived) <= keep.days() * DAY
        };
        let known = self.recent.touch(key);
        let hour = id.second / HOUR as u32;
        if let Some(first) = &known {
            let mut nearby =
                (hour.saturating_sub(1)..=hour + 1).filter_map(|hour| self.further.get(&Place { key, hour }));
            if is_repeated(first) || nearby.any(is_repeated) {
                return Ok(None);
            }
        }
        let (_, day) = hours.find(id.second);
        if !self.stored_days.is_empty() {
            let (_, first_day) = hours.find(id.second - HOUR as u32);
            let (_, last_day) = hours.find(id.second + HOUR as u32);
            for &day in self.stored_days.range(first_day.min(day)..=last_day.max(day)) {
                if committed.first_copies(day, key)?.iter().any(is_repeated) {
                    return Ok(None);
                }
            }
        }
        let copy = FirstCopy { second: id.second, arrived: id.arrived };
        if known.is_some() {
            self.further.insert(Place { key, hour }, copy);
        } else {
            self.recent.insert(key, copy);
        }
        if self.young_days.last() != Some(&day) {
            self.young_days.insert(day);
        }
        Ok(Some(InsertFact { day, key, copy }))
    }

    pub fn is_full(&self) -> bool {
        self.recent.is_full() || self.further.is_full()
    }

    /// Only when a delta is sealed.
    pub fn start_generation(&mut self) {
        self.recent.start_generation();
        self.further.start_generation();
        self.stored_days.append(&mut self.old_days);
        self.old_days = std::mem::take(&mut self.young_days);
    }

    /// Leaves everything to the store, which must have committed it all.
    pub fn clear(&mut self) {
        let days = &(&self.stored_days | &self.old_days) | &self.young_days;
        *self = Self::new(days, self.generation);
    }
}
