//! The store as one commit left it.

use std::ops::Range;
use std::sync::Arc;

use rocksdb::{DBPinnableSlice, DBRawIterator, ReadOptions};

use super::database::{self, Frozen};
use super::{Cached, Outline, Store};
use crate::error::Result;
use crate::event::Fingerprint;
use crate::fold::{Key, Space};

pub struct Snapshot {
    // Before `store`, whose lock must outlive the last handle on the database.
    frozen: Frozen,
    pub store: Arc<Store>,
    pub outline: Outline,
    /// Counts this process's commits.
    pub(super) version: u64,
}

impl Snapshot {
    pub(super) fn new(store: &Arc<Store>, outline: Outline, version: u64) -> Arc<Self> {
        Arc::new(Self { frozen: Frozen::new(&store.db), store: store.clone(), outline, version })
    }

    pub fn get(&self, key: Key) -> Result<Option<DBPinnableSlice<'_>>> {
        Ok(self.frozen.get().get_pinned(key.encode())?)
    }

    /// A cell that was never written is empty.
    pub fn cell<T: Cached>(&self, key: Key) -> Result<Arc<T>> {
        T::cache(&self.store).get(key, self.version, || T::decode(self.get(key)?.as_deref().as_slice()))
    }

    pub(super) fn cursor(&self, bounds: &Range<Vec<u8>>) -> DBRawIterator<'_> {
        let mut options = ReadOptions::default();
        options.set_iterate_range(bounds.clone());
        self.frozen.get().raw_iterator_opt(options)
    }

    pub fn scan(&self, bounds: Range<Vec<u8>>, each: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        database::scan(self.cursor(&bounds), bounds, each)
    }

    /// Visits the cells of the sorted `slots` in the window of `key`, leaping over whatever either side lacks.
    pub fn scan_slots(&self, key: Key, slots: &[u32], mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let at = |slot| Key { slot, ..key }.encode();
        let [first, .., last] = *slots else {
            let only = slots.first().map(|&slot| self.get(Key { slot, ..key })).transpose()?;
            return only.flatten().map_or(Ok(()), |value| each(&value));
        };
        let mut cursor = self.cursor(&(at(first).into()..at(last + 1).into()));
        cursor.seek_to_first();
        while let Some((found, value)) = cursor.item() {
            match slots.binary_search(&Key::decode(found)?.slot) {
                Ok(index) => {
                    each(value)?;
                    match slots.get(index + 1) {
                        Some(&next) if next == slots[index] + 1 => cursor.next(),
                        Some(&next) => cursor.seek(at(next)),
                        None => break,
                    }
                }
                Err(next) => cursor.seek(at(slots[next])),
            }
        }
        Ok(cursor.status()?)
    }

    /// The positions whose names start with `prefix`.
    pub fn positions(&self, prefix: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let start = Space::Positions.named(prefix);
        let (mut found, end) = (Vec::new(), [&start[..], &[0xff; 64]].concat());
        self.scan(start..end, |key, value| {
            found.push((key[1..].into(), value.into()));
            Ok(())
        })?;
        Ok(found)
    }

    pub fn position(&self, name: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.frozen.get().get(Space::Positions.named(name))?)
    }

    pub fn user_number(&self, user: Fingerprint) -> Result<Option<u32>> {
        Ok(self.store.dictionary()?.read().get(user).filter(|&number| u64::from(number) < self.outline.users))
    }
}
