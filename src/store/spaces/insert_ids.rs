//! `e`: the insert ids of the records that were counted lately, by which numbering tells their repeats.
//!
//! Key: the day and the first second of the event's hour, and the first bits of the id's hash. Value: *runs* end to end.
//! A run is a second of arrival and a count, as little-endian `u32`s, and then for each id its hash and its second within
//! the hour. Under the start [`ARRIVALS`], each day has a run without ids, with the arrival of its latest one.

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
const BUCKET_BITS: u32 = 6;
const ID_BYTES: usize = 10;

fn start_of(day: Day, hour: u32) -> i64 {
    day << 32 | i64::from(hour)
}

fn bucket_of(hash: u64) -> u32 {
    (hash >> (u64::BITS - BUCKET_BITS)) as u32
}

/// Ids that arrived in one second.
struct Run<'a> {
    arrived: u32,
    ids: &'a [[u8; ID_BYTES]],
}

fn hash_of(id: &[u8; ID_BYTES]) -> u64 {
    u64::from_le_bytes(*id.first_chunk().expect("an id starts with its hash"))
}

fn encode(arrived: u32, ids: &[InsertFact]) -> Vec<u8> {
    let mut value = Vec::with_capacity(8 + ids.len() * ID_BYTES);
    value.extend_from_slice([arrived, ids.len() as u32].map(u32::to_le_bytes).as_flattened());
    for id in ids {
        value.extend_from_slice(&id.key.to_le_bytes());
        value.extend_from_slice(&((id.copy.second - id.hour) as u16).to_le_bytes());
    }
    value
}

fn decode(mut value: &[u8]) -> Result<Vec<Run<'_>>> {
    let mut runs = Vec::new();
    while !value.is_empty() {
        let (head, rest) = value.split_first_chunk().ok_or_else(|| damaged("insert ids"))?;
        let head = u64::from_le_bytes(*head);
        let (ids, rest) =
            rest.split_at_checked((head >> 32) as usize * ID_BYTES).ok_or_else(|| damaged("insert ids"))?;
        runs.push(Run { arrived: head as u32, ids: ids.as_chunks().0 });
        value = rest;
    }
    Ok(runs)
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
        self.ids.len() * 64
    }

    fn commit(mut self, change: &mut Change) -> Result<()> {
        let mut arrivals: HashMap<Day, u32> = HashMap::default();
        // It is stable, so each bucket stays in the order of arrival.
        radsort::sort_by_key(&mut self.ids, |id| {
            u64::from(id.hour / 900) << BUCKET_BITS | u64::from(bucket_of(id.key))
        });
        let run_of = |id: &InsertFact| (id.hour, bucket_of(id.key), id.copy.arrived);
        for run in self.ids.chunk_by(|a, b| run_of(a) == run_of(b)) {
            let InsertFact { day, hour, key, copy } = run[0];
            let latest = arrivals.entry(day.into()).or_default();
            *latest = copy.arrived.max(*latest);
            change.merge(SPACE.key(start_of(day.into(), hour), bucket_of(key)), encode(copy.arrived, run));
        }
        for (day, arrived) in arrivals {
            change.merge(arrival_key(day), encode(arrived, &[]));
            change.metadata.people.last_arrival = change.metadata.people.last_arrival.max(arrived);
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        let all = parts.concat();
        let runs = decode(&all)?;
        if runs.iter().all(|run| run.ids.is_empty()) {
            return Ok(encode(runs.iter().map(|run| run.arrived).max().unwrap_or(0), &[]));
        }
        Ok(all)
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
    /// `hour` is its first second.
    pub(in crate::store) fn first_copies(&self, day: Day, hour: u32, hash: u64) -> Result<Vec<FirstCopy>> {
        let mut copies = Vec::new();
        let Some(value) = self.get(SPACE.key(start_of(day, hour), bucket_of(hash)))? else { return Ok(copies) };
        for Run { arrived, ids } in decode(&value)? {
            for id in ids.iter().filter(|id| hash_of(id) == hash) {
                copies.push(FirstCopy { second: hour + u32::from(u16::from_le_bytes([id[8], id[9]])), arrived });
            }
        }
        Ok(copies)
    }

    pub(in crate::store) fn insert_keys(&self, day: Day, hour: u32) -> Result<Vec<u64>> {
        let mut hashes = Vec::new();
        self.scan_past_cache(SPACE.starting(start_of(day, hour)..start_of(day, hour) + 1), |_, value| {
            hashes.extend(decode(value)?.iter().flat_map(|run| run.ids).map(hash_of));
            Ok(())
        })?;
        Ok(hashes)
    }

    /// For each day with insert ids, when the latest of them arrived.
    pub(in crate::store) fn last_arrivals(&self) -> Result<BTreeMap<Day, u32>> {
        let mut arrivals = BTreeMap::new();
        self.scan(SPACE.starting(ARRIVALS..ARRIVALS + 1), |key, value| {
            let arrived = decode(value)?.iter().map(|run| run.arrived).max().unwrap_or(0);
            arrivals.insert(Key::decode(key)?.slot.into(), arrived);
            Ok(())
        })?;
        Ok(arrivals)
    }
}
