//! The latest rejected records, in a ring: the newest takes the place of the oldest.

use super::Snapshot;
use super::commit::Change;
use crate::codec;
use crate::error::Result;
use crate::event::{Fingerprint, Rejected};
use crate::fold::{Key, Space};
use crate::limits;

pub(super) fn encode(rejected: &Rejected) -> Vec<u8> {
    codec::encode(&(rejected, rejected.user))
}

pub(super) fn decode(bytes: &[u8]) -> Result<Rejected> {
    let (rejected, user): (Rejected, Option<Fingerprint>) = codec::decode(bytes)?;
    Ok(Rejected { user, ..rejected })
}

impl Change {
    pub(super) fn keep_rejected(&mut self, mut rejected: Rejected) -> Result<()> {
        self.base.hide_erased(&mut rejected)?;
        let place = self.outline.rejected % limits::REJECTED_RECORDS as u64;
        self.outline.rejected += 1;
        self.writes.put(Key::new(Space::Rejected, place as i64, 0).encode(), encode(&rejected));
        Ok(())
    }
}

impl Snapshot {
    /// Oldest first, each with its key.
    pub fn rejected(&self) -> Result<Vec<(Key, Rejected)>> {
        let mut records = Vec::new();
        self.scan(Space::Rejected.bounds(), |key, value| {
            records.push((Key::decode(key)?, decode(value)?));
            Ok(())
        })?;
        let oldest = self.outline.rejected as usize % records.len().max(1);
        records.rotate_left(oldest);
        Ok(records)
    }
}
