//! A cache with a budget in bytes, which drops what was used longest ago.

use std::hash::Hash;

use hashlink::LruCache;

struct Entry<V> {
    value: V,
    bytes: usize,
}

pub(super) struct Lru<K, V> {
    entries: LruCache<K, Entry<V>>,
    bytes: usize,
    budget: usize,
}

impl<K: Eq + Hash, V> Lru<K, V> {
    pub fn new(budget: usize) -> Self {
        Self { entries: LruCache::new_unbounded(), bytes: 0, budget }
    }

    pub fn get(&mut self, key: &K) -> Option<&V> {
        self.entries.get(key).map(|entry| &entry.value)
    }

    pub fn insert(&mut self, key: K, value: V, bytes: usize) {
        self.bytes += bytes;
        if let Some(replaced) = self.entries.insert(key, Entry { value, bytes }) {
            self.bytes -= replaced.bytes;
        }
        while self.bytes > self.budget
            && let Some((_, evicted)) = self.entries.remove_lru()
        {
            self.bytes -= evicted.bytes;
        }
    }
}
