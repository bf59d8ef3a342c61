//! `n`: what each series is about, from which the series table is loaded.
//!
//! Key: its number. Value: a [`Series`].

use rocksdb::DB;

use super::{ErasedUser, Expiry, Forgotten, KeySpace, never_merged};
use crate::cell::CellKind;
use crate::codec;
use crate::error::{Result, damaged};
use crate::numbering::{Facts, Series, SeriesId, SeriesTable};
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;
use crate::store::{Snapshot, database};

pub(in crate::store) const SPACE: Space = Space(b'n');

pub(in crate::store) fn key_of(id: SeriesId) -> Vec<u8> {
    SPACE.key(0, id).encode().into()
}

pub(in crate::store) fn load(db: &DB) -> Result<SeriesTable> {
    let mut table = SeriesTable::default();
    database::scan(db.raw_iterator(), SPACE.bounds(), |key, value| {
        if table.intern(codec::decode(value)?) != Key::decode(key)?.slot {
            return Err(damaged("a series is missing"));
        }
        Ok(())
    })?;
    Ok(table)
}

#[derive(Default)]
pub(super) struct SeriesSpace {
    /// How many the store has with this delta. The table has their descriptions.
    count: u32,
}

impl KeySpace for SeriesSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        self.count = facts.series;
    }

    fn bytes(&self) -> usize {
        0
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        for id in change.metadata.series..self.count {
            let series = change.base.store.series.read().get(id).clone();
            if let Series::Leaf(_) = &*series {
                change.metadata.leaves += 1;
            }
            if let Series::Value { dimension, .. } = &*series {
                change.metadata.dimensions.insert(dimension.clone());
            }
            change.put(key_of(id), codec::encode(&series));
            change.metadata.series = id + 1;
        }
        Ok(())
    }

    fn merge(_: &[&[u8]]) -> Result<Vec<u8>> {
        never_merged()
    }

    fn check(_: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        codec::decode::<Series>(value)?;
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // A series keeps its number for ever.
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        // See `unused.rs`.
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // A series is about no user.
        Ok(())
    }

    fn reshard(_: &Move, _: &[u8], _: &[u8]) -> Result<()> {
        // Every new shard gets the whole new table.
        Ok(())
    }
}
