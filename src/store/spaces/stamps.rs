//! The value of both spaces of flags: for each number, a user's or a flag's, the stamp of the switch that stands.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::codec;
use crate::error::Result;
use crate::numbering::FlagFact;
use crate::store::commit::Change;
use crate::store::key::Key;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Stamped {
    pub number: u32,
    pub stamp: u64,
}

/// The greatest stamp is the latest switch and, of two at one time, the clearing one.
pub(super) fn stamp_of(switch: &FlagFact) -> u64 {
    (switch.at as u64) << 1 | u64::from(!switch.on)
}

pub(super) fn decode(value: &[u8]) -> Result<Vec<Stamped>> {
    codec::decode(value)
}

pub(super) fn switched_on(value: &[u8]) -> Result<impl Iterator<Item = u32> + use<>> {
    Ok(decode(value)?.into_iter().filter(|entry| entry.stamp & 1 == 0).map(|entry| entry.number))
}

/// Keeps the greatest stamp of each number.
pub(super) fn encode(mut entries: Vec<Stamped>) -> Vec<u8> {
    entries.sort_by_key(|entry| (entry.number, std::cmp::Reverse(entry.stamp)));
    entries.dedup_by_key(|entry| entry.number);
    codec::encode(&entries)
}

pub(super) fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
    let mut entries = Vec::new();
    for part in parts {
        entries.extend(decode(part)?);
    }
    Ok(encode(entries))
}

/// Switches until their commit.
#[derive(Default)]
pub(super) struct Switches {
    by_key: BTreeMap<Key, Vec<Stamped>>,
    count: usize,
}

impl Switches {
    pub fn add(&mut self, key: Key, entry: Stamped) {
        self.by_key.entry(key).or_default().push(entry);
        self.count += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn bytes(&self) -> usize {
        self.count * 100
    }

    pub fn commit(self, change: &mut Change) {
        for (key, entries) in self.by_key {
            change.merge(key, encode(entries));
        }
    }
}
