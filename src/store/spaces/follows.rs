//! `l`: whom each user and guest follows, by number. Questions resolve sets with the table that is loaded from this.
//!
//! Key: a block of numbers. Value: [`Follow`]s, of which the last for a number stands.

use std::sync::Arc;

use rocksdb::DB;

use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::cell::CellKind;
use crate::codec;
use crate::error::{Result, damaged};
use crate::numbering::{Facts, Follow, NOBODY};
use crate::store::commit::Change;
use crate::store::follow_table::BLOCK;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;
use crate::store::{FollowTable, NewStore, Revisions, Snapshot, database};

const SPACE: Space = Space(b'l');

fn key_of(number: u32) -> Key {
    SPACE.key(0, number / BLOCK)
}

fn decode(value: &[u8]) -> Result<Vec<Follow>> {
    codec::decode(value)
}

pub(in crate::store) fn merge_into(store: &NewStore, follow: Follow) -> Result<()> {
    store.merge(&key_of(follow.number).encode(), &codec::encode(&[follow][..]))
}

pub(in crate::store) fn load(db: &DB) -> Result<FollowTable> {
    let mut table = FollowTable::default();
    database::scan(db.raw_iterator(), SPACE.bounds(), |_, value| {
        for follow in decode(value)? {
            table.set(follow);
        }
        Ok(())
    })?;
    Ok(table)
}

#[derive(Default)]
pub(super) struct FollowSpace {
    /// In the order of their changes.
    follows: Vec<Follow>,
    new_foreign_users: Vec<u32>,
}

impl KeySpace for FollowSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        self.follows.extend_from_slice(&facts.follows);
        self.new_foreign_users.extend_from_slice(&facts.foreign_users);
    }

    fn bytes(&self) -> usize {
        self.follows.len() * 100
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        if self.follows.is_empty() {
            return Ok(());
        }
        change.follows = Arc::new(change.follows.with(&self.follows));
        let mut crowded = change.follows.crowded_users().andnot(&change.base.foreign_users()?.members);
        crowded.andnot_inplace(&croaring::Bitmap::of(&self.new_foreign_users));
        change.metadata.people.crowded_users = crowded.cardinality();
        // A link changes the past.
        change.metadata.revisions.add(Revisions { visits: 0, ..Revisions::EVERYTHING });
        let mut follows = self.follows;
        follows.sort_by_key(|follow| follow.number);
        for block in follows.chunk_by(|a, b| key_of(a.number) == key_of(b.number)) {
            change.merge(key_of(block[0].number), codec::encode(block));
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        for part in parts {
            all.extend(decode(part)?);
        }
        all.sort_by_key(|follow| follow.number);
        let latest: Vec<&Follow> =
            all.chunk_by(|a, b| a.number == b.number).map(|same| &same[same.len() - 1]).collect();
        Ok(codec::encode(&latest))
    }

    fn check(snapshot: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        for follow in decode(value)? {
            let is_user = |user| user == NOBODY || u64::from(user) < snapshot.metadata.users;
            if !snapshot.has_number(follow.number) || !follow.user.is_none_or(is_user) {
                return Err(damaged("a link names an unknown user or guest"));
            }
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
        // The user's counts stay with those of its guests.
        Ok(())
    }

    fn reshard(_: &Move, _: &[u8], _: &[u8]) -> Result<()> {
        // They are written with the identities that they follow from.
        Ok(())
    }
}
