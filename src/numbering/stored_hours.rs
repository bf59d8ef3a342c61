//! The hours with insert ids that only the store has, and for those that are asked about, a filter of their ids.
//!
//! A filter is made from the store, and is given each id that leaves memory afterwards. So it never misses one.

use std::collections::BTreeMap;

use croaring::Bitmap;

use super::{Committed, FirstCopy, InsertFact};
use crate::calendar::{Day, HOUR};
use crate::error::Result;

/// A new filter has so many places for each id, and is made anew once it has a quarter of that.
const PLACES_PER_ID: u64 = 1024;
const BYTES_PER_ID: usize = 3;

/// The last bits of the ids' keys.
struct Filter {
    bits: Bitmap,
    mask: u32,
    ids: usize,
    is_in_use: bool,
}

struct StoredHour {
    day: Day,
    filter: Option<Filter>,
}

pub(super) struct StoredHours {
    /// By their first second.
    hours: BTreeMap<u32, StoredHour>,
    /// How many ids the filters have, and may have.
    ids: usize,
    most_ids: usize,
}

impl Filter {
    fn of(keys: &[u64]) -> Self {
        let places = (keys.len().max(64) as u64 * PLACES_PER_ID).next_power_of_two();
        let mask = u32::try_from(places - 1).unwrap_or(u32::MAX);
        let mut bits: Vec<u32> = keys.iter().map(|&key| key as u32 & mask).collect();
        radsort::sort(&mut bits);
        Self { bits: Bitmap::of(&bits), mask, ids: keys.len(), is_in_use: true }
    }

    fn is_crowded(&self) -> bool {
        self.mask < u32::MAX && self.ids as u64 * PLACES_PER_ID / 4 > self.mask.into()
    }
}

impl StoredHours {
    pub fn new(memory_bytes: usize) -> Self {
        Self { hours: BTreeMap::new(), ids: 0, most_ids: memory_bytes / BYTES_PER_ID }
    }

    /// The store may have any id of this hour.
    pub fn add_hour(&mut self, hour: u32, day: Day) {
        self.hours.insert(hour, StoredHour { day, filter: None });
    }

    /// For ids that are committed, and leave memory. Also frees the filters that have not been needed since last time.
    pub fn add_ids(&mut self, ids: &[InsertFact]) {
        for of_hour in ids.chunk_by(|a, b| a.hour == b.hour) {
            let stored =
                self.hours.entry(of_hour[0].hour).or_insert(StoredHour { day: of_hour[0].day.into(), filter: None });
            if let Some(filter) = &mut stored.filter {
                filter.bits.extend(of_hour.iter().map(|id| id.key as u32 & filter.mask));
                filter.ids += of_hour.len();
            }
        }
        let is_short_of_room = self.ids >= self.most_ids / 2;
        self.ids = 0;
        for stored in self.hours.values_mut() {
            stored.filter.take_if(|filter| filter.is_crowded() || (is_short_of_room && !filter.is_in_use));
            if let Some(filter) = &mut stored.filter {
                filter.is_in_use = false;
                self.ids += filter.ids;
            }
        }
    }

    /// Whether the store has a copy with this key, under an hour from `second`, that `is_repeated`.
    #[inline]
    pub fn has_copy(
        &mut self,
        key: u64,
        second: u32,
        is_repeated: impl Fn(&FirstCopy) -> bool,
        committed: &dyn Committed,
    ) -> Result<bool> {
        // A zone's change can make an hour last for two.
        let starts = second.saturating_sub(3 * HOUR as u32)..second + HOUR as u32;
        for (&hour, stored) in self.hours.range_mut(starts) {
            if stored.filter.is_none() && self.ids < self.most_ids {
                let filter = stored.filter.insert(Filter::of(&committed.insert_keys(stored.day, hour)?));
                self.ids += filter.ids;
            }
            if let Some(filter) = &mut stored.filter {
                filter.is_in_use = true;
                if !filter.bits.contains(key as u32 & filter.mask) {
                    continue;
                }
            }
            if committed.first_copies(stored.day, hour, key)?.iter().any(&is_repeated) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
