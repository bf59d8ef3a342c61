//! The store as one commit left it. Questions read it through the accessors in the files of `spaces/`.

use std::collections::BTreeSet;
use std::sync::Arc;

use rocksdb::{DBPinnableSlice, DBRawIterator, ReadOptions};
use serde::de::DeserializeOwned;

use super::database::{self, OwnedSnapshot};
use super::key::{Bounds, Key};
use super::{Cached, FollowTable, Metadata, Store};
use crate::calendar::Day;
use crate::codec;
use crate::error::Result;
use crate::event::IdKey;
use crate::numbering::{Committed, FIRST_GUEST, FirstCopy, Identity, StoredPeople};

pub struct Snapshot {
    // Before `store`, whose lock must outlive the last handle on the database.
    rocksdb: OwnedSnapshot,
    pub store: Arc<Store>,
    pub metadata: Metadata,
    pub follows: Arc<FollowTable>,
    /// Counts this process's commits.
    pub(super) version: u64,
}

impl Snapshot {
    pub(super) fn new(store: &Arc<Store>, metadata: Metadata, follows: Arc<FollowTable>, version: u64) -> Arc<Self> {
        Arc::new(Self { rocksdb: OwnedSnapshot::new(&store.db), store: store.clone(), metadata, follows, version })
    }

    pub(super) fn get(&self, key: Key) -> Result<Option<DBPinnableSlice<'_>>> {
        self.get_named(&key.encode())
    }

    pub(super) fn get_named(&self, key: &[u8]) -> Result<Option<DBPinnableSlice<'_>>> {
        Ok(self.rocksdb.get().get_pinned(key)?)
    }

    /// For a value in Postcard.
    pub(super) fn decoded<T: DeserializeOwned>(&self, key: Key) -> Result<Option<T>> {
        self.get(key)?.map(|value| codec::decode(&value)).transpose()
    }

    /// Quicker than one at a time.
    pub(super) fn all_decoded<T: DeserializeOwned>(&self, keys: impl Iterator<Item = Key>) -> Result<Vec<Option<T>>> {
        let mut values = Vec::new();
        for value in self.rocksdb.get().multi_get(keys.map(Key::encode)) {
            values.push(value?.map(|value| codec::decode(&value)).transpose()?);
        }
        Ok(values)
    }

    /// For a space with `CACHED_AS`. A cell that was never written is empty.
    pub(super) fn cached<T: Cached>(&self, key: Key) -> Result<Arc<T>> {
        T::cache(&self.store).get(key, self.version, || T::decode(self.get(key)?.as_deref().as_slice()))
    }

    pub(super) fn cursor(&self, bounds: &Bounds) -> DBRawIterator<'_> {
        let mut options = ReadOptions::default();
        options.set_iterate_range(bounds.clone());
        self.rocksdb.get().raw_iterator_opt(options)
    }

    pub(super) fn scan(&self, bounds: Bounds, each: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        database::scan(self.cursor(&bounds), bounds, each)
    }

    /// For so much that it would push everything else out of RocksDB's cache.
    pub(super) fn scan_past_cache(&self, bounds: Bounds, each: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let mut options = ReadOptions::default();
        options.set_iterate_range(bounds.clone());
        options.fill_cache(false);
        database::scan(self.rocksdb.get().raw_iterator_opt(options), bounds, each)
    }

    /// Shows `each` every key and its value.
    pub fn scan_all(&self, each: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        self.scan_past_cache(vec![0]..vec![0xff], each)
    }

    /// The values of the keys that are `key` with one of the sorted `slots`. It leaps over whatever either side lacks.
    pub(super) fn values_of_slots(&self, key: Key, slots: &[u32]) -> Result<Vec<Vec<u8>>> {
        let at = |slot| Key { slot, ..key }.encode();
        let mut values = Vec::new();
        let [first, .., last] = *slots else {
            // One lookup costs less than a cursor.
            if let Some(&only) = slots.first()
                && let Some(value) = self.get_named(&at(only))?
            {
                values.push(value.to_vec());
            }
            return Ok(values);
        };
        let mut cursor = self.cursor(&(at(first).into()..at(last + 1).into()));
        cursor.seek_to_first();
        while let Some((found, value)) = cursor.item() {
            match slots.binary_search(&Key::decode(found)?.slot) {
                Ok(index) => {
                    values.push(value.to_vec());
                    match slots.get(index + 1) {
                        Some(&next) if next == slots[index] + 1 => cursor.next(),
                        Some(&next) => cursor.seek(at(next)),
                        None => break,
                    }
                }
                Err(next) => cursor.seek(at(slots[next])),
            }
        }
        cursor.status()?;
        Ok(values)
    }
}

impl Committed for Snapshot {
    fn users(&self) -> u32 {
        self.metadata.users as u32
    }

    fn user_id(&self, user: u32) -> Result<Option<String>> {
        let mut text = None;
        self.ids([user].into_iter(), |_, id| {
            text = id.with_text(str::to_owned).ok();
            Ok(())
        })?;
        Ok(text)
    }

    fn identities(&self, keys: &[IdKey]) -> Result<Vec<Option<Identity>>> {
        Snapshot::identities(self, keys)
    }

    fn for_each_identity(&self, each: &mut dyn FnMut(IdKey)) -> Result<()> {
        self.scan_identities(|key, _| {
            each(key);
            Ok(())
        })
    }

    fn first_copies(&self, day: Day, hour: u32, key: u64) -> Result<Vec<FirstCopy>> {
        Snapshot::first_copies(self, day, hour, key)
    }

    fn insert_keys(&self, day: Day, hour: u32) -> Result<Vec<u64>> {
        Snapshot::insert_keys(self, day, hour)
    }

    fn stored_people(&self) -> Result<StoredPeople> {
        let foreign = self.foreign_users()?.members.clone();
        let users = self.follows.linked().iter().take_while(|&number| number < FIRST_GUEST);
        let is_leaving = |&user: &u32| self.follows.user_of(user).is_some_and(|followed| foreign.contains(followed));
        let people = &self.metadata.people;
        Ok(StoredPeople {
            has_identities: people.has_identities,
            has_aliases: people.has_aliases,
            guest_numbers: people.guest_numbers,
            targets: self.target_users()?.members.clone(),
            leaving_users: users.filter(is_leaving).collect(),
            foreign,
        })
    }

    fn days_with_insert_ids(&self) -> Result<BTreeSet<Day>> {
        Ok(self.last_arrivals()?.into_keys().collect())
    }
}
