//! `s`: sets of users that belong to no window.
//!
//! Key: which set. Value: a [`Users`] cell.

use std::sync::Arc;

use super::users::check_members;
use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::cell::{CellDelta, CellKind, UserDelta, Users};
use crate::error::Result;
use crate::event::{Fingerprint, StoreCommand};
use crate::numbering::Facts;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;
use crate::store::{NewStore, Snapshot};

const SPACE: Space = Space(b's');
/// Those whose ids were erased.
const ERASED: Key = SPACE.key(0, 0);
/// Those who ever had a flag switched.
const FLAGGED: Key = SPACE.key(0, 1);
/// Those to whom another id is linked.
const TARGETS: Key = SPACE.key(0, 2);
/// Those of other shards, who have a number here because a link names them or they were erased.
const FOREIGN: Key = SPACE.key(0, 3);

pub(in crate::store) fn add_foreign_user(store: &NewStore, user: u32, is_erased: bool) -> Result<()> {
    let value = UserDelta::of(vec![user]).encode();
    if is_erased {
        store.merge(&ERASED.encode(), &value)?;
    }
    store.merge(&FOREIGN.encode(), &value)
}

#[derive(Default)]
pub(super) struct UserListSpace {
    flagged: Vec<u32>,
    targets: Vec<u32>,
    foreign: Vec<u32>,
}

impl KeySpace for UserListSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = Some(CellKind::Users);

    fn fold(&mut self, facts: &Facts) {
        self.flagged.extend(facts.flags.iter().map(|switch| switch.user));
        self.targets.extend_from_slice(&facts.targets);
        self.foreign.extend_from_slice(&facts.foreign_users);
    }

    fn bytes(&self) -> usize {
        (self.flagged.len() + self.targets.len() + self.foreign.len()) * 4
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        change.metadata.people.foreign_users += self.foreign.len() as u64;
        for (key, users) in [(FLAGGED, self.flagged), (TARGETS, self.targets), (FOREIGN, self.foreign)] {
            if !users.is_empty() {
                change.merge(key, UserDelta::of(users).encode());
            }
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        UserDelta::merge(parts)
    }

    fn check(snapshot: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        check_members(snapshot, value)
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // They are kept for ever.
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        // They belong to no day.
        Ok(())
    }

    fn erase(change: &mut Change, user: ErasedUser) -> Result<()> {
        // Every shard hears of this one, so a first shard that had none before owes nothing.
        change.metadata.people.owes_erasures &= !change.base.erased_users()?.members.is_empty();
        change.merge(ERASED, UserDelta::of(vec![user.number]).encode());
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        match Key::decode(key)? {
            // Each new shard has its own.
            FOREIGN => Ok(()),
            key => to.split_users(value, &[key]),
        }
    }
}

impl Snapshot {
    pub(in crate::store) fn target_users(&self) -> Result<Arc<Users>> {
        self.cached(TARGETS)
    }

    /// Those of other shards, who count for nothing here.
    pub fn foreign_users(&self) -> Result<Arc<Users>> {
        self.cached(FOREIGN)
    }

    pub fn erased_users(&self) -> Result<Arc<Users>> {
        self.cached(ERASED)
    }

    /// The commands that tell the other shards of this one's erasures, as long as it owes that.
    pub fn owed_erasures(&self) -> Result<Vec<StoreCommand>> {
        let owed = if self.metadata.people.owes_erasures { self.erased_fingerprints()? } else { Vec::new() };
        Ok(owed.iter().map(|&user| StoreCommand::EraseAgain { user, is_last: Some(&user) == owed.last() }).collect())
    }

    pub fn erased_fingerprints(&self) -> Result<Vec<Fingerprint>> {
        let mut fingerprints = Vec::new();
        self.ids(self.erased_users()?.members.iter(), |_, id| {
            fingerprints.push(id.fingerprint(&self.store.manifest.hash_key));
            Ok(())
        })?;
        Ok(fingerprints)
    }

    /// Those who ever had a flag switched.
    pub fn flagged_users(&self) -> Result<Arc<Users>> {
        self.cached(FLAGGED)
    }
}
