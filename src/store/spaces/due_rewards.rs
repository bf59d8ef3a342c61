//! `q`: all users' rewards, in the order in which they became due.
//!
//! Key: a place in that order, and the second of the commit. Value: a [`DueReward`]. `counted.rs` adds them.

use serde::{Deserialize, Serialize};

use super::{ErasedUser, Expiry, Forgotten, KeySpace, never_merged};
use crate::cell::CellKind;
use crate::codec;
use crate::error::Result;
use crate::error::damaged;
use crate::numbering::Facts;
use crate::rewards::RuleKey;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

const SPACE: Space = Space(b'q');

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DueReward {
    pub user: u32,
    pub rule: RuleKey,
    /// It is the user's nth of that rule, from 1.
    pub number: u32,
}

pub struct PlacedReward {
    /// They ascend, and may have gaps.
    pub place: i64,
    pub second: u32,
    pub reward: DueReward,
}

pub(super) fn append(change: &mut Change, reward: DueReward) {
    let key = SPACE.key(change.metadata.rewards.next_place, change.now as u32);
    change.metadata.rewards.next_place += 1;
    change.put(key.encode(), codec::encode(&reward));
}

#[derive(Default)]
pub(super) struct DueRewardSpace;

impl KeySpace for DueRewardSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, _: &Facts) {}

    fn bytes(&self) -> usize {
        0
    }

    fn commit(self, _: &mut Change) -> Result<()> {
        Ok(())
    }

    fn merge(_: &[&[u8]]) -> Result<Vec<u8>> {
        never_merged()
    }

    fn check(snapshot: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        if u64::from(codec::decode::<DueReward>(value)?.user) >= snapshot.metadata.users {
            return Err(damaged("an unknown user has a reward"));
        }
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // A reward stays listed.
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        // Likewise.
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // It holds no id, and a cursor may point at it.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        let key = Key::decode(key)?;
        let reward: DueReward = codec::decode(value)?;
        let user = to.user(reward.user);
        // The old shards take turns, so no two share a place.
        let start = key.start * i64::from(to.old_shard.of) + i64::from(to.old_shard.index);
        to.put(user.shard, Key { start, ..key }, &codec::encode(&DueReward { user: user.number, ..reward }))
    }
}

impl Snapshot {
    /// At most `limit`, from the place `first` on.
    pub fn due_rewards(&self, first: i64, limit: usize) -> Result<Vec<PlacedReward>> {
        let mut rewards = Vec::new();
        let mut cursor = self.cursor(&SPACE.starting(first..i64::MAX));
        cursor.seek_to_first();
        while rewards.len() < limit
            && let Some((key, value)) = cursor.item()
        {
            let key = Key::decode(key)?;
            rewards.push(PlacedReward { place: key.start, second: key.slot, reward: codec::decode(value)? });
            cursor.next();
        }
        cursor.status()?;
        Ok(rewards)
    }
}
