//! `w`: the ids that follow each user, for lookups and erasure. `follows.rs` has the same by id.
//!
//! Key: the user. Value: the numbers, as little-endian `u32`s, of all that have ever followed it.

use croaring::Bitmap;

use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::cell::CellKind;
use crate::error::{Result, damaged};
use crate::numbering::{Facts, Follow, NOBODY};
use crate::store::commit::Change;
use crate::store::key::Space;
use crate::store::redistribute::Move;
use crate::store::{NewStore, Snapshot};

const SPACE: Space = Space(b'w');

pub(in crate::store) fn merge_into(store: &NewStore, follow: Follow) -> Result<()> {
    let Some(user) = follow.user else { return Ok(()) };
    store.merge(&SPACE.key(0, user).encode(), &follow.number.to_le_bytes())
}

fn decode(value: &[u8]) -> Result<impl Iterator<Item = u32>> {
    match value.as_chunks() {
        (numbers, []) => Ok(numbers.iter().map(|&number| u32::from_le_bytes(number))),
        _ => Err(damaged("a list of followers")),
    }
}

#[derive(Default)]
pub(super) struct FollowerSpace {
    follows: Vec<Follow>,
}

impl KeySpace for FollowerSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        self.follows.extend_from_slice(&facts.follows);
    }

    fn bytes(&self) -> usize {
        self.follows.len() * 60
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        for follow in self.follows {
            if let Some(user) = follow.user
                && user != NOBODY
            {
                change.merge(SPACE.key(0, user), follow.number.to_le_bytes().into());
            }
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        Ok(parts.concat())
    }

    fn check(snapshot: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        if !decode(value)?.all(|number| snapshot.has_number(number)) {
            return Err(damaged("an unknown id follows a user"));
        }
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // Links reach back over all history.
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        // Links stay.
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // It holds only numbers.
        Ok(())
    }

    fn reshard(_: &Move, _: &[u8], _: &[u8]) -> Result<()> {
        // They are written with the identities that they follow from.
        Ok(())
    }
}

impl Snapshot {
    pub(super) fn ids_to_erase(&self, user: ErasedUser) -> Result<Bitmap> {
        let mut numbers = self.ids_of_person(user.number)?;
        if let Some(identity) = self.identity(user.fingerprint.into())? {
            // An alias has another number on the shard that it was handed over to.
            numbers.extend(identity.user);
            numbers.extend(identity.guest.filter(|_| identity.is_shared));
        }
        Ok(numbers)
    }

    /// The user, and the ids on this shard that follow it.
    pub fn ids_of_person(&self, user: u32) -> Result<Bitmap> {
        let mut ids = Bitmap::of(&[user]);
        if let Some(value) = self.get(SPACE.key(0, user))? {
            ids.extend(decode(&value)?.filter(|&number| self.follows.user_of(number) == Some(user)));
        }
        Ok(ids)
    }
}
