//! `x`: the ids of which other shards have yet to hear. `numbering/handover.rs` says why.
//!
//! Key: the entry's number, and the second in which it was written. Value: [`Leaver`]s end to end.

use foldhash::HashMap;

use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::cell::CellKind;
use crate::codec;
use crate::error::{Result, damaged};
use crate::numbering::Facts;
use crate::numbering::handover::Leaver;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;
use crate::store::{NewStore, Snapshot};

const SPACE: Space = Space(b'x');
/// Bounds the memory that sending one entry takes.
pub(in crate::store) const LEAVERS_PER_ENTRY: usize = 20_000;

pub(in crate::store) struct OutboxEntry {
    pub number: i64,
    pub leavers: Vec<Leaver>,
}

fn decode(mut value: &[u8]) -> Result<Vec<Leaver>> {
    let mut leavers = Vec::new();
    while !value.is_empty() {
        let (leaver, rest) = postcard::take_from_bytes(value).map_err(damaged)?;
        leavers.push(leaver);
        value = rest;
    }
    Ok(leavers)
}

pub(in crate::store) fn merge_into(store: &NewStore, entry: i64, now: i64, leaver: Leaver) -> Result<()> {
    store.merge(&SPACE.key(entry, now as u32).encode(), &codec::encode(&leaver))
}

/// Removes the entries up to `relayed`, and returns when the oldest of the others was written.
fn remove_relayed(change: &mut Change, relayed: i64) -> Result<Option<i64>> {
    let base = change.base.clone();
    let mut cursor = base.cursor(&SPACE.bounds());
    cursor.seek_to_first();
    while let Some(stored_key) = cursor.key() {
        let key = Key::decode(stored_key)?;
        if key.start > relayed {
            return Ok(Some(key.slot.into()));
        }
        change.delete_key_keeping_cache(stored_key);
        cursor.next();
    }
    cursor.status()?;
    Ok(None)
}

#[derive(Default)]
pub(super) struct OutboxSpace {
    /// An id's events of one quarter of an hour are one leaver, with the earliest time.
    leavers: HashMap<Leaver, Option<u32>>,
    now: i64,
    relayed: Option<i64>,
}

impl KeySpace for OutboxSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        for &leaver in &facts.leavers {
            // Every day starts on a quarter of an hour.
            let rounded = Leaver { second: leaver.second.map(|second| second / 900), ..leaver };
            let earliest = self.leavers.entry(rounded).or_insert(leaver.second);
            *earliest = leaver.second.min(*earliest);
        }
        self.now = facts.now;
        self.relayed = self.relayed.max(facts.batch.relayed);
    }

    fn bytes(&self) -> usize {
        self.leavers.len() * 80
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        if let Some(relayed) = self.relayed {
            change.metadata.people.oldest_handover = remove_relayed(change, relayed)?;
        }
        let all: Vec<_> = self.leavers.into_iter().map(|(leaver, second)| Leaver { second, ..leaver }).collect();
        for leavers in all.chunks(LEAVERS_PER_ENTRY) {
            let mut value = Vec::new();
            for leaver in leavers {
                codec::append(leaver, &mut value);
            }
            change.put(SPACE.key(change.metadata.people.outbox_entries, self.now as u32).encode(), value);
            change.metadata.people.outbox_entries += 1;
            change.metadata.people.oldest_handover.get_or_insert(self.now);
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        Ok(parts.concat())
    }

    fn check(_: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        decode(value)?;
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // An entry stays until it is sent.
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        // A handover is read from the cells when it is sent.
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // It holds only fingerprints.
        Ok(())
    }

    fn reshard(_: &Move, _: &[u8], _: &[u8]) -> Result<()> {
        // Each new shard starts with all of its leavers.
        Ok(())
    }
}

impl Snapshot {
    /// The oldest entries, with about as many leavers as a full one has.
    pub(in crate::store) fn outbox(&self) -> Result<Vec<OutboxEntry>> {
        let mut entries = Vec::new();
        let mut count = 0;
        let mut cursor = self.cursor(&SPACE.bounds());
        cursor.seek_to_first();
        while count < LEAVERS_PER_ENTRY
            && let Some((key, value)) = cursor.item()
        {
            let leavers = decode(value)?;
            count += leavers.len();
            entries.push(OutboxEntry { number: Key::decode(key)?.start, leavers });
            cursor.next();
        }
        cursor.status()?;
        Ok(entries)
    }
}
