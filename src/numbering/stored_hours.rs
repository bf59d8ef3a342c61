//! The hours with insert ids that only the store has, and for those that are asked about, a filter of their ids.
//!
//! A filter is made from the store, and is given each id that leaves memory afterwards. So it never misses one.

use super::filter::Filter;
use super::{Committed, FirstCopy, InsertFact};
use crate::calendar::{Day, HOUR, LONGEST_HOUR};
use crate::error::Result;

/// A filter is made anew once it has so many times the ids that it has room for.
const CROWDED: usize = 2;
const LEAST_ROOM: usize = 64;

struct HourFilter {
    filter: Filter,
    ids: usize,
    is_in_use: bool,
}

struct StoredHour {
    /// Its first second.
    start: u32,
    day: Day,
    filter: Option<HourFilter>,
}

pub(super) struct StoredHours {
    /// In order of time.
    hours: Vec<StoredHour>,
    /// How many ids the filters have, and may have.
    ids: usize,
    most_ids: usize,
}

impl HourFilter {
    fn of(keys: &[u64]) -> Self {
        let mut filter = Filter::with_room(keys.len().max(LEAST_ROOM));
        for &key in keys {
            filter.insert(key);
        }
        Self { filter, ids: keys.len(), is_in_use: true }
    }
}

impl StoredHours {
    pub fn new(memory_bytes: usize) -> Self {
        Self { hours: Vec::new(), ids: 0, most_ids: memory_bytes / Filter::BYTES_PER_HASH }
    }

    /// The store may have any id of this hour. Returns its index.
    pub fn add_hour(&mut self, start: u32, day: Day) -> usize {
        let index = self.hours.partition_point(|hour| hour.start < start);
        if self.hours.get(index).is_none_or(|hour| hour.start != start) {
            self.hours.insert(index, StoredHour { start, day, filter: None });
        }
        index
    }

    /// For ids that are committed, and leave memory. Also frees the filters that have not been needed since last time.
    pub fn add_ids(&mut self, ids: &[InsertFact]) {
        for of_hour in ids.chunk_by(|a, b| a.hour == b.hour) {
            let index = self.add_hour(of_hour[0].hour, of_hour[0].day.into());
            if let Some(known) = &mut self.hours[index].filter {
                for id in of_hour {
                    known.filter.insert(id.key);
                }
                known.ids += of_hour.len();
            }
        }
        let is_short_of_room = self.ids >= self.most_ids / 2;
        self.ids = 0;
        for hour in &mut self.hours {
            hour.filter
                .take_if(|known| known.ids > CROWDED * known.filter.room() || (is_short_of_room && !known.is_in_use));
            if let Some(known) = &mut hour.filter {
                known.is_in_use = false;
                self.ids += known.ids;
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
        let earliest = second.saturating_sub(HOUR as u32);
        let is_too_early = |hour: &StoredHour| hour.start < earliest.saturating_sub(LONGEST_HOUR as u32);
        if self.hours.last().is_none_or(is_too_early) {
            return Ok(false);
        }
        // Those before the one in which `earliest` may fall have ended by then.
        let first = self.hours.partition_point(|hour| hour.start <= earliest).saturating_sub(1);
        for hour in self.hours[first..].iter_mut().take_while(|hour| hour.start < second + HOUR as u32) {
            if is_too_early(hour) {
                continue;
            }
            if hour.filter.is_none() && self.ids < self.most_ids {
                let known = hour.filter.insert(HourFilter::of(&committed.insert_keys(hour.day, hour.start)?));
                self.ids += known.ids;
            }
            if let Some(known) = &mut hour.filter {
                known.is_in_use = true;
                if !known.filter.may_have(key) {
                    continue;
                }
            }
            if committed.first_copies(hour.day, hour.start, key)?.iter().any(&is_repeated) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
