//! `E`: the series that have no cells left, and so take none of the budget.
//!
//! It has one key. Value: a portable Roaring bitmap of their numbers.

use croaring::{Bitmap, Portable};
use rocksdb::DB;

use super::windowed::{BEFORE, WINDOWED};
use super::{ErasedUser, Expiry, Forgotten, KeySpace, never_merged};
use crate::calendar::{Days, Period};
use crate::cell::CellKind;
use crate::error::{Result, damaged};
use crate::numbering::Facts;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

const SPACE: Space = Space(b'E');
pub(in crate::store) const KEY: [u8; 1] = SPACE.only_key();

pub(in crate::store) fn encode(unused: &Bitmap) -> Vec<u8> {
    unused.serialize::<Portable>()
}

fn decode(value: &[u8], series: u32) -> Result<Bitmap> {
    let unused = Bitmap::try_deserialize::<Portable>(value).filter(|unused| unused.maximum() < Some(series));
    unused.ok_or_else(|| damaged("the list of unused series"))
}

pub(in crate::store) fn load(db: &DB, series: u32) -> Result<Bitmap> {
    match db.get(KEY)? {
        Some(value) => decode(&value, series),
        None => Ok(Bitmap::new()),
    }
}

fn set_unused(change: &mut Change, unused: Bitmap) {
    let unused = change.base.store.series.read().with_unused_values(unused);
    change.put(KEY, encode(&unused));
    let growth = change.base.store.series.write().set_unused(unused);
    change.metadata.leaves = change.metadata.leaves.saturating_add_signed(growth);
}

/// The series that have cells on `days`, and nowhere else.
fn only_on(snapshot: &Snapshot, days: Days) -> Result<Bitmap> {
    let mut found = Bitmap::new();
    for space in WINDOWED {
        snapshot.scan(space.starting(days.first..days.last + 1), |key, _| {
            found.add(Key::decode(key)?.slot);
            Ok(())
        })?;
    }
    let calendar = snapshot.store.manifest.calendar;
    let is_elsewhere = |key: Key| match key.period {
        _ if key.start == BEFORE => true,
        Period::Hour => false,
        // The months around those days are rebuilt from their other days.
        Period::Day | Period::Month => calendar.days(key.window()).within(days).count() == 0,
        Period::Week | Period::Year => true,
    };
    for space in WINDOWED {
        let mut cursor = snapshot.cursor(&space.bounds());
        cursor.seek(space.key(i64::MIN, 0).encode());
        while !found.is_empty()
            && let Some(key) = cursor.key()
        {
            let key = Key::decode(key)?;
            if is_elsewhere(key) {
                found.remove(key.slot);
            }
            cursor.next();
        }
        cursor.status()?;
    }
    Ok(found)
}

#[derive(Default)]
pub(super) struct UnusedSpace;

impl KeySpace for UnusedSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, _: &Facts) {}

    fn bytes(&self) -> usize {
        0
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        // Takes back into use the series that the spaces before this one have written cells for.
        let mut unused = change.base.store.series.read().unused().clone();
        let before = unused.cardinality();
        if before == 0 {
            return Ok(());
        }
        for key in change.merged_keys() {
            if WINDOWED.contains(&key.space) {
                unused.remove(key.slot);
            }
        }
        if unused.cardinality() < before {
            set_unused(change, unused);
        }
        Ok(())
    }

    fn merge(_: &[&[u8]]) -> Result<Vec<u8>> {
        never_merged()
    }

    fn check(snapshot: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        decode(value, snapshot.metadata.series)?;
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // The cells of an expired window mostly live on in a longer one.
        Ok(())
    }

    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()> {
        let Some(days) = forgotten.stored else { return Ok(()) };
        let mut unused = only_on(&change.base, days)?;
        if !unused.is_empty() {
            unused |= change.base.store.series.read().unused();
            set_unused(change, unused);
        }
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // A series is about no user.
        Ok(())
    }

    fn reshard(_: &Move, _: &[u8], _: &[u8]) -> Result<()> {
        // It is written with the new table.
        Ok(())
    }
}
