//! `f`: the users of each flag, for segments. `user_flags.rs` has the same switches by user.
//!
//! Key: the flag's series, and a block of users. Value: the stamp of each of them who had the flag switched.

use std::collections::BTreeMap;

use croaring::Bitmap;

use super::stamps::{self, Stamped, Switches};
use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::cell::CellKind;
use crate::error::Result;
use crate::numbering::{Facts, SeriesId};
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

const SPACE: Space = Space(b'f');
const USERS_PER_BLOCK: u32 = 4096;

fn key_of(flag: SeriesId, user: u32) -> Key {
    SPACE.key(flag.into(), user / USERS_PER_BLOCK)
}

#[derive(Default)]
pub(super) struct FlagMemberSpace(Switches);

impl KeySpace for FlagMemberSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        for switch in &facts.flags {
            self.0.add(
                key_of(switch.flag, switch.user),
                Stamped { number: switch.user, stamp: stamps::stamp_of(switch) },
            );
        }
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        if !self.0.is_empty() {
            change.metadata.revisions.people += 1;
        }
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
        // Questions leave erased users out.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        let flag = to.series(Key::decode(key)?.start as SeriesId);
        let mut blocks: BTreeMap<(u32, Key), Vec<Stamped>> = BTreeMap::new();
        for entry in stamps::decode(value)? {
            let user = to.user(entry.number);
            blocks
                .entry((user.shard, key_of(flag, user.number)))
                .or_default()
                .push(Stamped { number: user.number, ..entry });
        }
        for ((shard, key), entries) in blocks {
            to.merge(shard, key, &stamps::encode(entries))?;
        }
        Ok(())
    }
}

impl Snapshot {
    /// The users for whom the flag is on.
    pub fn flag_members(&self, flag: SeriesId) -> Result<Bitmap> {
        let flag = i64::from(flag);
        let mut users = Bitmap::new();
        self.scan(SPACE.starting(flag..flag + 1), |_, block| {
            users.extend(stamps::switched_on(block)?);
            Ok(())
        })?;
        Ok(users)
    }
}
