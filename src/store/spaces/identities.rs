//! `d`: the number and the links of each guest and alias. Numbering looks up here what it no longer has in memory.
//!
//! Key: the id's [`IdKey`]. Value: its [`Identity`].

use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::cell::CellKind;
use crate::codec;
use crate::error::{Result, damaged};
use crate::event::IdKey;
use crate::numbering::{FIRST_GUEST, Facts, IdCounts, Identity};
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;
use crate::store::{NewStore, Snapshot};

const SPACE: Space = Space(b'd');

fn key_of(IdKey([high, low, rest]): IdKey) -> Key {
    SPACE.key(i64::from(high) << 32 | i64::from(low), rest)
}

pub(in crate::store) fn put_into(store: &NewStore, key: IdKey, identity: &Identity) -> Result<()> {
    store.put(&key_of(key).encode(), &codec::encode(identity))
}

#[derive(Default)]
pub(super) struct IdentitySpace {
    /// In the order of their changes.
    changed: Vec<(IdKey, Identity)>,
    growth: IdCounts,
    guest_numbers: u32,
}

impl KeySpace for IdentitySpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        self.changed.extend_from_slice(&facts.identities);
        self.growth.add(facts.id_counts);
        self.guest_numbers = facts.guest_numbers;
    }

    fn bytes(&self) -> usize {
        self.changed.len() * 160
    }

    fn commit(mut self, change: &mut Change) -> Result<()> {
        // It is stable, so the last of an id is its latest.
        self.changed.sort_by_key(|&(key, _)| key);
        let people = &mut change.metadata.people;
        people.counts.add(self.growth);
        people.guest_numbers = people.guest_numbers.max(self.guest_numbers);
        for of_id in self.changed.chunk_by(|a, b| a.0 == b.0) {
            let (key, identity) = of_id[of_id.len() - 1];
            change.metadata.people.has_identities = true;
            change.metadata.people.has_aliases |= identity.concerns_user();
            // A merge costs a commit less than a put, and here does the same.
            change.merge(key_of(key), codec::encode(&identity));
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        Ok(parts.last().map(|latest| latest.to_vec()).unwrap_or_default())
    }

    fn check(snapshot: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        let identity: Identity = codec::decode(value)?;
        let links = identity.link.iter().chain(&identity.alias);
        if !links
            .map(|link| link.user)
            .chain(identity.guest)
            .chain(identity.user)
            .all(|number| snapshot.has_number(number))
        {
            return Err(damaged("an id names an unknown user or guest"));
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
        // It holds only numbers, and the user's counts stay with those of its guests.
        Ok(())
    }

    fn reshard(_: &Move, _: &[u8], _: &[u8]) -> Result<()> {
        // Giving the guests their new numbers has written these.
        Ok(())
    }
}

impl Snapshot {
    pub fn identity(&self, key: IdKey) -> Result<Option<Identity>> {
        self.decoded(key_of(key))
    }

    pub(in crate::store) fn identities(&self, keys: &[IdKey]) -> Result<Vec<Option<Identity>>> {
        self.all_decoded(keys.iter().copied().map(key_of))
    }

    pub(in crate::store) fn scan_identities(&self, mut each: impl FnMut(IdKey, Identity) -> Result<()>) -> Result<()> {
        self.scan_past_cache(SPACE.bounds(), |key, value| {
            let key = Key::decode(key)?;
            each(IdKey([(key.start >> 32) as u32, key.start as u32, key.slot]), codec::decode(value)?)
        })
    }

    /// Whether a user or a guest has this number.
    pub(super) fn has_number(&self, number: u32) -> bool {
        match number.checked_sub(FIRST_GUEST) {
            Some(guest) => guest < self.metadata.people.guest_numbers,
            None => u64::from(number) < self.metadata.users,
        }
    }
}
