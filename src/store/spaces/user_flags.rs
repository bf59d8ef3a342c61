//! `g`: the flags of each user, for lookups. `flag_members.rs` has the same switches by flag.
//!
//! Key: the user. Value: the stamp of each flag that was switched for them.

use super::stamps::{self, Stamped, Switches};
use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::cell::CellKind;
use crate::error::Result;
use crate::numbering::{Facts, SeriesId};
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

const SPACE: Space = Space(b'g');

#[derive(Default)]
pub(super) struct UserFlagSpace(Switches);

impl KeySpace for UserFlagSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        for switch in &facts.flags {
            self.0.add(SPACE.key(0, switch.user), Stamped { number: switch.flag, stamp: stamps::stamp_of(switch) });
        }
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        self.0.commit(change);
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        stamps::merge(parts)
    }

    fn check(_: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        stamps::decode(value)?;
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // A flag stays until it is cleared.
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        // A flag belongs to no day.
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // Lookups do not find erased users.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        let user = to.user(Key::decode(key)?.slot);
        let mut entries = stamps::decode(value)?;
        for entry in &mut entries {
            entry.number = to.series(entry.number);
        }
        to.merge(user.shard, SPACE.key(0, user.number), &stamps::encode(entries))
    }
}

impl Snapshot {
    /// The flags that are on for the user.
    pub fn flags_of(&self, user: u32) -> Result<Vec<SeriesId>> {
        match self.get(SPACE.key(0, user))? {
            Some(value) => Ok(stamps::switched_on(&value)?.collect()),
            None => Ok(Vec::new()),
        }
    }
}
