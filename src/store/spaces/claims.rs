//! `c`: who was first to check a user in.
//!
//! Key: the hash of the event, and the user. Value: [`StoredClaim`]s, the first for each date that was claimed lately.

use serde::{Deserialize, Serialize};

use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::calendar::Day;
use crate::cell::CellKind;
use crate::codec;
use crate::error::Result;
use crate::event::hash_text;
use crate::numbering::Facts;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

pub(in crate::store) const SPACE: Space = Space(b'c');
/// No check-in takes so long.
const KEPT_SECONDS: i64 = 3600;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct StoredClaim {
    day: Day,
    nonce: u64,
    second: i64,
}

fn key_of(event: &str, user: u32) -> Key {
    SPACE.key(hash_text(event) as i64, user)
}

#[derive(Default)]
pub(super) struct ClaimSpace {
    /// In the order in which they were made.
    claims: Vec<(Key, StoredClaim)>,
}

impl KeySpace for ClaimSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        for fact in &facts.claims {
            let claim = StoredClaim { day: fact.claim.day, nonce: fact.claim.nonce, second: facts.now };
            self.claims.push((key_of(&fact.claim.event, fact.user), claim));
        }
    }

    fn bytes(&self) -> usize {
        self.claims.len() * 100
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        for (key, claim) in self.claims {
            change.merge(key, codec::encode(&vec![claim]));
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        let mut standing: Vec<StoredClaim> = Vec::new();
        for part in parts {
            for claim in codec::decode::<Vec<StoredClaim>>(part)? {
                standing.retain(|earlier| claim.second - earlier.second < KEPT_SECONDS);
                if standing.iter().all(|earlier| earlier.day != claim.day) {
                    standing.push(claim);
                }
            }
        }
        Ok(codec::encode(&standing))
    }

    fn check(_: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        codec::decode::<Vec<StoredClaim>>(value)?;
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // A later claim replaces it.
        Ok(())
    }

    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()> {
        // A claim only matters while its check-in runs, so all of them can go.
        if forgotten.stored.is_some() {
            change.purge_range(SPACE.bounds());
        }
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // A claim holds no id.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        let key = Key::decode(key)?;
        let user = to.user(key.slot);
        to.merge(user.shard, Key { slot: user.number, ..key }, value)
    }
}

impl Snapshot {
    /// The nonce of the first claim to a date.
    pub fn claim(&self, event: &str, user: u32, date: Day) -> Result<Option<u64>> {
        let claims: Vec<StoredClaim> = self.decoded(key_of(event, user))?.unwrap_or_default();
        Ok(claims.iter().find(|claim| claim.day == date).map(|claim| claim.nonce))
    }
}
