//! Finds the records that repeat an earlier one, by their insert ids.
//!
//! The latest ids are in memory. The store keeps each under the hour of its event, and `stored_hours.rs` spares
//! nearly every look there.

use serde::{Deserialize, Serialize};

use super::Committed;
use super::recent::Recent;
use super::stored_hours::StoredHours;
use super::table::Hashed;
use crate::calendar::{Calendar, DAY, Days, HOUR, HourFinder, Period};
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
    pub day: u32,
    /// Its first second.
    pub hour: u32,
    pub key: u64,
    pub copy: FirstCopy,
}

/// Events with one key are an hour or more apart, so an hour has only one.
#[derive(Clone, Copy, PartialEq)]
struct Place {
    key: u64,
    hour: u32,
}

impl Hashed for Place {
    fn hash(self) -> u64 {
        self.key ^ u64::from(self.hour).wrapping_mul(self.key | 1)
    }
}

pub(super) struct Repeats {
    recent: Recent<u64, FirstCopy>,
    /// The events whose key `recent` has for another time. Senders who reuse ids make these. As each touches its
    /// entry in `recent`, that one lives at least as long.
    further: Recent<Place, FirstCopy>,
    /// Those that were admitted in each generation.
    young_ids: Vec<InsertFact>,
    old_ids: Vec<InsertFact>,
    stored: StoredHours,
}

impl Repeats {
    /// All that `committed` has is left to it.
    pub fn new(calendar: Calendar, memory_bytes: usize, committed: &dyn Committed) -> Result<Self> {
        // About one large commit's. Most repeats come within seconds, and a larger table is slower.
        let generation = (memory_bytes / 1024).clamp(16, 200_000);
        let mut stored = StoredHours::new(memory_bytes / 2);
        for day in committed.days_with_insert_ids()? {
            for hour in calendar.windows(Period::Hour, Days::one(day)) {
                stored.add_hour(calendar.first_second(hour).max(0) as u32, day);
            }
        }
        Ok(Self {
            recent: Recent::new(generation),
            further: Recent::new(generation),
            young_ids: Vec::new(),
            old_ids: Vec::new(),
            stored,
        })
    }

    #[inline]
    pub fn prefetch(&self, key: u64) {
        self.recent.prefetch(key);
    }

    /// `None` for a repeat. Any other record is remembered.
    #[inline(always)]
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
                (hour.saturating_sub(1)..=hour + 1).filter_map(|hour| self.further.get(Place { key, hour }));
            if is_repeated(first) || nearby.any(is_repeated) {
                return Ok(None);
            }
        }
        if self.stored.has_copy(key, id.second, is_repeated, committed)? {
            return Ok(None);
        }
        let copy = FirstCopy { second: id.second, arrived: id.arrived };
        if known.is_some() {
            self.further.insert(Place { key, hour }, copy);
        } else {
            self.recent.insert(key, copy);
        }
        let (hour, day) = hours.find(id.second);
        let fact = InsertFact { day: day as u32, hour: hour.max(0) as u32, key, copy };
        self.young_ids.push(fact);
        Ok(Some(fact))
    }

    /// Whether a seal should start a generation.
    pub fn is_full(&self) -> bool {
        self.recent.is_full() || self.further.is_full()
    }

    /// Only when a delta is sealed.
    pub fn start_generation(&mut self) {
        self.recent.start_generation(drop);
        self.further.start_generation(drop);
        self.stored.add_ids(&self.old_ids);
        std::mem::swap(&mut self.young_ids, &mut self.old_ids);
        self.young_ids.clear();
    }
}
