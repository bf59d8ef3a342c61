//! The records of the journal, in JSON.

use serde::{Deserialize, Serialize};

use crate::error::{Result, invalid};
use crate::event::{Batch, CountedBefore, Fingerprint, FlagSwitch, HashKey, InsertId, SideRef, StoreCommand};
use crate::rewards::RuleBook;
use crate::shard::{CheckIn, Service};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    CheckIn(CheckIn),
    Flags {
        /// Those of one record.
        switches: Vec<FlagSwitch>,
        /// By which the journal's repeats are dropped, as the store dropped them when they arrived.
        insert_key: Option<u64>,
    },
    Erasure(Fingerprint),
    Rules(RuleBook),
    Counted(CountedBefore),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Record<E> {
    /// That of the store's fingerprints, which a rebuild has to share.
    pub key: HashKey,
    pub entry: E,
}

impl Record<Entry> {
    pub fn read(payload: &[u8], offset: i64) -> Result<Self> {
        serde_json::from_slice(payload)
            .map_err(|_| invalid(format!("the record at offset {offset} was not written by this release of Tallyfold")))
    }

    pub fn entry_for(self, key: HashKey) -> Result<Entry> {
        if self.key != key {
            return Err(invalid(
                "the journal is another store's. Give this one a topic of its own, or start with an empty data folder to rebuild that one",
            ));
        }
        Ok(self.entry)
    }
}

impl Entry {
    pub fn of_flags(batch: &Batch) -> Vec<Self> {
        let mut entries = Vec::new();
        for switches in batch.flags.chunk_by(|a, b| a.insert_id == b.insert_id && a.insert_id != SideRef::default()) {
            // Not the same key, or the record would be a repeat of its own entry.
            let insert_key =
                switches[0].insert_id.index().and_then(|index| batch.insert_ids[index].key).map(|key| !key);
            entries.push(Self::Flags { switches: switches.into(), insert_key });
        }
        entries
    }
}

/// Entries as the store takes them. Each may be applied any number of times.
#[derive(Default)]
pub struct Applied {
    /// They run before the batch.
    pub commands: Vec<StoreCommand>,
    pub batch: Batch,
}

impl Applied {
    pub fn of(entries: Vec<Entry>, service: &Service) -> Result<Self> {
        let mut check_ins = Vec::new();
        for entry in &entries {
            if let Entry::CheckIn(check_in) = entry {
                check_ins.push(check_in.clone());
            }
        }
        let mut applied = Self { commands: Vec::new(), batch: service.batch_of_check_ins(&check_ins, true)? };
        for entry in entries {
            applied.add(entry, service.clock.seconds() as u32);
        }
        Ok(applied)
    }

    /// Anything but a check-in.
    pub(super) fn add(&mut self, entry: Entry, arrived: u32) {
        match entry {
            Entry::CheckIn(_) => {}
            Entry::Erasure(user) => self.commands.push(StoreCommand::EraseAgain { user, is_last: false }),
            Entry::Rules(book) => self.commands.push(StoreCommand::Rules(book)),
            Entry::Counted(before) => self.batch.counted_before.push(before),
            Entry::Flags { switches, insert_key: key } => {
                let mut insert_id = SideRef::default();
                if let Some(first) = switches.first().filter(|_| key.is_some()) {
                    insert_id = SideRef::to(self.batch.insert_ids.len());
                    let second = (first.at / 1000) as u32;
                    self.batch.insert_ids.push(InsertId { key, second, arrived, import: None, is_counted_here: false });
                }
                self.batch.flags.extend(switches.into_iter().map(|switch| FlagSwitch { insert_id, ..switch }));
            }
        }
    }
}
