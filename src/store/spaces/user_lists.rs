//! `s`: sets of users that belong to no window.
//!
//! Key: which set. Value: a [`Users`] cell.

use std::sync::Arc;

use super::users::check_members;
use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::cell::{CellDelta, CellKind, UserDelta, Users};
use crate::error::Result;
use crate::numbering::Facts;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

const SPACE: Space = Space(b's');
/// Those whose ids were erased.
const ERASED: Key = SPACE.key(0, 0);
/// Those who ever had a flag switched.
const FLAGGED: Key = SPACE.key(0, 1);

#[derive(Default)]
pub(super) struct UserListSpace {
    flagged: Vec<u32>,
}

impl KeySpace for UserListSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = Some(CellKind::Users);

    fn fold(&mut self, facts: &Facts) {
        self.flagged.extend(facts.flags.iter().map(|switch| switch.user));
    }

    fn bytes(&self) -> usize {
        self.flagged.len() * 4
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        if !self.flagged.is_empty() {
            change.merge(FLAGGED, UserDelta::of(self.flagged).encode());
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
        change.merge(ERASED, UserDelta::of(vec![user.number]).encode());
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        to.split_users(value, &[Key::decode(key)?])
    }
}

impl Snapshot {
    pub fn erased_users(&self) -> Result<Arc<Users>> {
        self.cached(ERASED)
    }

    /// Those who ever had a flag switched.
    pub fn flagged_users(&self) -> Result<Arc<Users>> {
        self.cached(FLAGGED)
    }
}
