//! `r`: the latest rejected records, in a ring: the newest takes the place of the oldest.
//!
//! Key: the place in the ring. Value: a [`Rejected`], and the fingerprint of its user if that could be read.

use std::collections::VecDeque;

use super::{ErasedUser, Expiry, Forgotten, KeySpace, never_merged};
use crate::cell::CellKind;
use crate::codec;
use crate::error::Result;
use crate::event::{Fingerprint, Rejected};
use crate::limits;
use crate::numbering::Facts;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::Space;
use crate::store::redistribute::Move;

pub(in crate::store) const SPACE: Space = Space(b'r');

pub(in crate::store) fn encode(rejected: &Rejected) -> Vec<u8> {
    codec::encode(&(rejected, rejected.user))
}

fn decode(value: &[u8]) -> Result<Rejected> {
    let (rejected, user): (Rejected, Option<Fingerprint>) = codec::decode(value)?;
    Ok(Rejected { user, ..rejected })
}

/// Keeps a replayed bad record from bringing an erased id back. Only fingerprints are left to compare, so this tries
/// each quoted string, cell and word of the record.
fn hide_erased(snapshot: &Snapshot, rejected: &mut Rejected) -> Result<()> {
    let erased = snapshot.erased_users()?;
    if erased.members.is_empty() {
        return Ok(());
    }
    let is_erased = |user| -> Result<bool> {
        Ok(snapshot.user_number(user)?.is_some_and(|number| erased.members.contains(number)))
    };
    if let Some(user) = rejected.user
        && is_erased(user)?
    {
        rejected.hide(None);
        return Ok(());
    }
    let text = rejected.plain_text();
    let cells = text.split(['"', ',', ';', '\t']);
    let words = text.split(|c: char| c.is_whitespace() || "\"\\,;|:{}[]=&/".contains(c));
    for piece in text.split('"').chain(cells).chain(words).filter(|piece| !piece.is_empty()) {
        let user = snapshot.store.manifest.hash_key.fingerprint(piece);
        if is_erased(user)? && rejected.mentions(piece, user) {
            rejected.hide(Some(piece));
        }
    }
    Ok(())
}

#[derive(Default)]
pub(super) struct RejectedSpace {
    /// Oldest first.
    records: VecDeque<Rejected>,
}

impl KeySpace for RejectedSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        let rejected = &facts.batch.rejected;
        for record in &rejected[rejected.len().saturating_sub(limits::REJECTED_RECORDS)..] {
            let mut record = record.clone();
            record.redact();
            self.records.push_back(record);
        }
        self.records.extend(facts.refused.iter().cloned());
        self.records.drain(..self.records.len().saturating_sub(limits::REJECTED_RECORDS));
    }

    fn bytes(&self) -> usize {
        self.records.len() * limits::REJECTED_RECORD_BYTES
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        for mut record in self.records {
            hide_erased(&change.base, &mut record)?;
            let place = change.metadata.rejected % limits::REJECTED_RECORDS as u64;
            change.metadata.rejected += 1;
            change.put(SPACE.key(place as i64, 0).encode(), encode(&record));
        }
        Ok(())
    }

    fn merge(_: &[&[u8]]) -> Result<Vec<u8>> {
        never_merged()
    }

    fn check(_: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        decode(value)?;
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // Newer records push it out.
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        // A rejected record has no day.
        Ok(())
    }

    fn erase(change: &mut Change, user: ErasedUser) -> Result<()> {
        let base = change.base.clone();
        base.scan(SPACE.bounds(), |key, value| {
            let mut record = decode(value)?;
            if user.id.map_or(record.user == Some(user.fingerprint), |id| record.mentions(id, user.fingerprint)) {
                record.hide(user.id);
                change.put(key, encode(&record));
            }
            Ok(())
        })?;
        change.mark_stale(SPACE.bounds());
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        to.keep_on_first_shard(key, value)
    }
}

impl Snapshot {
    /// Oldest first.
    pub fn rejected(&self) -> Result<Vec<Rejected>> {
        let mut records = Vec::new();
        self.scan(SPACE.bounds(), |_, value| {
            records.push(decode(value)?);
            Ok(())
        })?;
        let oldest = self.metadata.rejected as usize % records.len().max(1);
        records.rotate_left(oldest);
        Ok(records)
    }
}
