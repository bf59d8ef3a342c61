//! The part of a map in the store that is kept in memory: all that is not committed yet, and what was used lately.
//!
//! # Why nothing is lost
//!
//! Entries go into the young generation. The old one is dropped only when a delta is sealed, and it was closed at an
//! earlier seal. A delta is sealed only once the one before it is committed, so the store has all that is dropped.

use std::hash::Hash;

use foldhash::HashMap;

pub(super) struct Recent<K, V> {
    young: HashMap<K, V>,
    old: HashMap<K, V>,
    generation: usize,
}

impl<K: Hash + Eq, V: Clone> Recent<K, V> {
    /// A generation is full with so many entries.
    pub fn new(generation: usize) -> Self {
        Self { young: HashMap::default(), old: HashMap::default(), generation }
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        self.young.get(key).or_else(|| self.old.get(key))
    }

    /// Like `get`, and keeps the entry for another generation.
    #[inline]
    pub fn touch(&mut self, key: K) -> Option<V> {
        if let Some(value) = self.young.get(&key) {
            return Some(value.clone());
        }
        let value = self.old.get(&key)?.clone();
        self.young.insert(key, value.clone());
        Some(value)
    }

    #[inline]
    pub fn insert(&mut self, key: K, value: V) {
        self.young.insert(key, value);
    }

    pub fn is_full(&self) -> bool {
        self.young.len() >= self.generation
    }

    /// Only when a delta is sealed. Says whether any entry was dropped.
    pub fn start_generation(&mut self) -> bool {
        let drops_entries = !self.old.is_empty();
        std::mem::swap(&mut self.young, &mut self.old);
        self.young.clear();
        drops_entries
    }
}
