//! `e`: the insert ids of the records that were counted lately, by which numbering tells their repeats.
//!
//! Key: the day of the event, and the id's hash. Value: for each such event its second and that of its arrival, as
//! little-endian `u32`s. Under the start [`ARRIVALS`], each day has one value with the arrival of its latest id.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::calendar::Day;
use crate::cell::CellKind;
use crate::error::{Result, damaged};
use crate::numbering::InsertFact;
use crate::numbering::{Facts, FirstCopy};
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

const SPACE: Space = Space(b'e');
/// Before every other start.
const ARRIVALS: i64 = -1;

fn key_of(day: Day, hash: u64) -> Key {
    SPACE.key(day << 32 | (hash >> 32) as i64, hash as u32)
}

fn encode(copy: FirstCopy) -> Vec<u8> {
    [copy.second, copy.arrived].map(u32::to_le_bytes).as_flattened().into()
}

fn decode(value: &[u8]) -> Result<Vec<FirstCopy>> {
    let (copies, []) = value.as_chunks::<8>() else { return Err(damaged("an insert id")) };
    let read = |bytes: &[u8; 8]| {
        let both = u64::from_le_bytes(*bytes);
        FirstCopy { second: both as u32, arrived: (both >> 32) as u32 }
    };
    Ok(copies.iter().map(read).collect())
}

fn remove_day(change: &mut Change, day: Day) {
    for bounds in [
        SPACE.starting(day << 32..(day + 1) << 32),
        arrival_key(day).encode().into()..arrival_key(day + 1).encode().into(),
    ] {
        change.delete_range_keeping_cache(bounds.clone());
        change.mark_stale(bounds);
    }
}

fn arrival_key(day: Day) -> Key {
    SPACE.key(ARRIVALS, day as u32)
}

#[derive(Default)]
pub(super) struct InsertIdSpace {
    ids: Vec<InsertFact>,
}

impl KeySpace for InsertIdSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        self.ids.extend_from_slice(&facts.insert_ids);
    }

    fn bytes(&self) -> usize {
        self.ids.len() * 80
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        let mut arrivals: HashMap<Day, u32> = HashMap::default();
        for id in self.ids {
            let latest = arrivals.entry(id.day).or_default();
            *latest = id.copy.arrived.max(*latest);
            change.merge(key_of(id.day, id.key), encode(id.copy));
        }
        for (day, arrived) in arrivals {
            change.merge(arrival_key(day), encode(FirstCopy { second: 0, arrived }));
            change.metadata.people.last_arrival = change.metadata.people.last_arrival.max(arrived);
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        let mut copies = decode(&parts.concat())?;
        // Of those for one second, only the latest arrival can matter.
        copies.sort_by_key(|copy| (copy.second, std::cmp::Reverse(copy.arrived)));
        copies.dedup_by_key(|copy| copy.second);
        Ok(copies.into_iter().flat_map(encode).collect())
    }

    fn check(_: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        decode(value)?;
        Ok(())
    }

    fn expire(change: &mut Change, expiry: Expiry) -> Result<()> {
        let Expiry::InsertIds { arrived_before } = expiry else { return Ok(()) };
        for (day, arrived) in change.base.last_arrivals()? {
            if i64::from(arrived) < arrived_before {
                remove_day(change, day);
            }
        }
        Ok(())
    }

    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()> {
        for day in change.base.last_arrivals()?.into_keys() {
            if forgotten.asked.contains(day) {
                remove_day(change, day);
            }
        }
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // It is only a keyed hash.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        // A hash does not tell where its copies will go.
        let key = Key::decode(key)?;
        for shard in 0..to.shards() {
            to.merge(shard, key, value)?;
        }
        Ok(())
    }
}

impl Snapshot {
    pub(in crate::store) fn first_copies(&self, day: Day, hash: u64) -> Result<Vec<FirstCopy>> {
        match self.get(key_of(day, hash))? {
            Some(value) => decode(&value),
            None => Ok(Vec::new()),
        }
    }

    /// For each day with insert ids, when the latest of them arrived.
    pub(in crate::store) fn last_arrivals(&self) -> Result<BTreeMap<Day, u32>> {
        let mut arrivals = BTreeMap::new();
        self.scan(SPACE.starting(ARRIVALS..ARRIVALS + 1), |key, value| {
            let arrived = decode(value)?.iter().map(|copy| copy.arrived).max().unwrap_or(0);
            arrivals.insert(Key::decode(key)?.slot.into(), arrived);
            Ok(())
        })?;
        Ok(arrivals)
    }
}
