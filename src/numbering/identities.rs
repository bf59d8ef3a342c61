//! The identity of any id, from memory if it was used lately, and otherwise from the store.
//!
//! Most guests are new, and the store takes long to say so. A backlog therefore gets a filter of the ids that the store
//! has. It is made from the store, and is given each id that leaves memory afterwards, so it never misses one.

use super::filter::Filter;
use super::recent::Recent;
use super::table::{Hashed, looking_ahead};
use super::{Committed, Identity};
use crate::error::Result;
use crate::event::IdKey;

/// Looking for an id takes about as long as adding so many stored ones to a filter.
const SCANNED_PER_LOOK: usize = 8;

impl Hashed for IdKey {
    #[inline]
    fn hash(self) -> u64 {
        u64::from(self.0[0]) << 32 | u64::from(self.0[1])
    }
}

pub(super) struct Identities {
    recent: Recent<IdKey, Identity>,
    /// The store has some that are not in memory.
    must_read_store: bool,
    filter: Option<Filter>,
    most_filtered: usize,
    /// How many the filter has been given.
    filtered: usize,
    /// The looks into the store that have found nothing, since the filter was made.
    vain_looks: usize,
}

impl Identities {
    pub fn new(are_any_stored: bool, memory_bytes: usize) -> Self {
        Self {
            // Two generations, in tables that are not full.
            recent: Recent::new((memory_bytes / 256).max(16)),
            must_read_store: are_any_stored,
            filter: None,
            most_filtered: memory_bytes / 2 / Filter::BYTES_PER_HASH,
            filtered: 0,
            vain_looks: 0,
        }
    }

    pub fn is_full(&self) -> bool {
        self.recent.is_full()
    }

    /// Only when a delta is sealed.
    pub fn start_generation(&mut self) {
        self.recent.start_generation(|key| {
            self.must_read_store = true;
            if let Some(filter) = &mut self.filter {
                filter.insert(key.hash());
                self.filtered += 1;
            }
        });
    }

    /// Makes a filter, or a larger one, once its lack has cost as much as that does.
    pub fn renew_filter(&mut self, guests: usize, committed: &dyn Committed) -> Result<()> {
        // An id that is only ever linked is no guest, and is counted only by a scan.
        let stored = guests.max(self.filtered);
        let room = stored.min(self.most_filtered);
        let has_room = self.filter.as_ref().is_some_and(|filter| filter.room() >= room);
        if has_room || self.vain_looks * SCANNED_PER_LOOK <= stored {
            return Ok(());
        }
        self.vain_looks = 0;
        self.filter = None;
        let mut filter = Filter::with_room(room);
        self.filtered = 0;
        committed.for_each_identity(&mut |key| {
            filter.insert(key.hash());
            self.filtered += 1;
        })?;
        self.filter = Some(filter);
        Ok(())
    }

    fn may_be_stored(&self, key: IdKey) -> bool {
        self.must_read_store && self.filter.as_ref().is_none_or(|filter| filter.may_have(key.hash()))
    }

    #[inline]
    pub fn prefetch(&self, key: IdKey) {
        self.recent.prefetch(key);
    }

    /// Reads those that only the store has, which takes less time together.
    pub fn recall(&mut self, keys: impl Iterator<Item = IdKey>, committed: &dyn Committed) -> Result<()> {
        if !self.must_read_store {
            return Ok(());
        }
        let keys: Vec<_> = keys.collect();
        let mut missing = Vec::new();
        for (&key, later) in looking_ahead(&keys) {
            if let Some(&later) = later {
                self.recent.prefetch(later);
                if let Some(filter) = &self.filter {
                    filter.prefetch(later.hash());
                }
            }
            if self.recent.get(key).is_none() && self.may_be_stored(key) {
                missing.push(key);
            }
        }
        self.load(missing, committed)
    }

    fn load(&mut self, mut keys: Vec<IdKey>, committed: &dyn Committed) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        keys.sort_unstable();
        keys.dedup();
        for (&key, stored) in keys.iter().zip(committed.identities(&keys)?) {
            self.vain_looks += usize::from(stored.is_none());
            self.recent.insert(key, stored.unwrap_or_default());
        }
        Ok(())
    }

    #[inline(always)]
    pub fn get(&mut self, key: IdKey, committed: &dyn Committed) -> Result<Identity> {
        if let Some(known) = self.recent.touch(key) {
            return Ok(known);
        }
        if !self.may_be_stored(key) {
            return Ok(Identity::default());
        }
        self.load(vec![key], committed)?;
        Ok(*self.recent.get(key).expect("it was just loaded"))
    }

    #[inline]
    pub fn set(&mut self, key: IdKey, identity: Identity) {
        self.recent.insert(key, identity);
    }
}
