//! The part of a map in the store that is kept in memory: all that is not committed yet, and what was used lately.
//!
//! # Why nothing is lost
//!
//! Entries go into the young generation. The old one is dropped only when a delta is sealed, and it was closed at an
//! earlier seal. A delta is sealed only once the one before it is committed, so the store has all that is dropped.

use super::table::{Hashed, Table};

#[derive(Clone, Copy)]
struct Entry<V> {
    value: V,
    is_young: bool,
}

/// Both generations are in one table, so that a lookup costs one cache miss.
pub(super) struct Recent<K, V> {
    entries: Table<K, Entry<V>>,
    young: usize,
    generation: usize,
}

impl<K: Hashed, V: Copy> Recent<K, V> {
    /// A generation is full with so many entries.
    pub fn new(generation: usize) -> Self {
        Self { entries: Table::with_room(0), young: 0, generation }
    }

    #[inline]
    pub fn prefetch(&self, key: K) {
        self.entries.prefetch(key);
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.entries.get(key).map(|entry| &entry.value)
    }

    /// Like `get`, and keeps the entry for another generation.
    #[inline(always)]
    pub fn touch(&mut self, key: K) -> Option<V> {
        let entry = self.entries.get_mut(key)?;
        self.young += usize::from(!entry.is_young);
        entry.is_young = true;
        Some(entry.value)
    }

    #[inline]
    pub fn insert(&mut self, key: K, value: V) {
        let replaced = self.entries.insert(key, Entry { value, is_young: true });
        self.young += usize::from(replaced.is_none_or(|entry| !entry.is_young));
    }

    pub fn is_full(&self) -> bool {
        self.young >= self.generation
    }

    /// Only when a delta is sealed. Shows `dropped` each key that leaves memory.
    pub fn start_generation(&mut self, mut dropped: impl FnMut(K)) {
        self.young = 0;
        self.entries.retain(|key, entry| {
            if !entry.is_young {
                dropped(key);
            }
            std::mem::take(&mut entry.is_young)
        });
    }
}
