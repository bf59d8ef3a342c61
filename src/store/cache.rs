//! Decoded cells, kept exact for every snapshot while commits go on.
//!
//! Each commit raises the store's *version* by one, and changes a cell by merging an *operand* into it. A reader asks
//! for a cell as it was at the version of its snapshot, which may be an old one.
//!
//! # Why it is correct
//!
//! One rule holds for every entry: `value` is the cell at the version `since`, and `pending` has every later operand
//! of that cell, in order. So the cell at any version from `since` on is `value` plus the operands up to that version.
//! A reader from before `since` goes to the store instead. Each step keeps the rule:
//!
//! - A commit appends its operands before it publishes its snapshot, so no reader is ahead of `pending`.
//! - A reader that finds no entry adds an empty one *before* it loads the cell, which it does without the lock. The
//!   entry catches the operands of any commit that overtakes the load.
//! - It adds none if the cell may have changed since its snapshot, because nothing caught that operand. Changes are
//!   noted by *stripe*, a group of keys with the same hash, so a false alarm is possible, and costs only a load.
//! - A reader stores the cell that it got only if the entry is not newer than its snapshot, and takes the operands
//!   that this cell includes out of `pending`. That also holds if the entry was evicted and added again meanwhile.
//! - An entry can be dropped at any time, as the store has everything. A removal is not an operand, so a commit that
//!   removes cells drops all entries and counts as a change to every key.

use std::hash::BuildHasher;
use std::sync::Arc;

use bytes::Bytes;
use hashlink::LruCache;
use parking_lot::Mutex;

use super::Store;
use super::key::Key;
use crate::cell::{Cell, Traffic, Users};
use crate::error::Result;

const STRIPES: usize = 1 << 16;
/// An entry that nobody reads for this many commits is dropped.
const MOST_PENDING: usize = 4096;
const ENTRY_OVERHEAD: usize = 512;

/// A cell that the store caches.
pub trait Cached: Cell {
    fn cache(store: &Store) -> &Cache<Self>;
}

impl Cached for Users {
    fn cache(store: &Store) -> &Cache<Self> {
        &store.users
    }
}

impl Cached for Traffic {
    fn cache(store: &Store) -> &Cache<Self> {
        &store.traffic
    }
}

struct Operand {
    /// That of the commit which wrote it.
    version: u64,
    encoded: Bytes,
}

struct Entry<T> {
    since: u64,
    /// `None` while the first reader loads it.
    value: Option<Arc<T>>,
    /// Oldest first.
    pending: Vec<Operand>,
    bytes: usize,
}

struct State<T> {
    entries: LruCache<Key, Entry<T>>,
    /// By stripe, the last version that changed any of its keys.
    changed: Vec<u64>,
    /// The sum over all entries.
    bytes: usize,
}

/// What the cache has of a cell, for a reader at one version.
enum Lookup<T> {
    Hit(Arc<T>),
    /// The cell is `value` with `operands` merged in.
    Behind {
        value: Arc<T>,
        operands: Vec<Bytes>,
    },
    Miss,
}

pub struct Cache<T> {
    state: Mutex<State<T>>,
    budget: usize,
    hasher: foldhash::fast::RandomState,
}

impl<T: Cell> Cache<T> {
    pub(super) fn new(budget: usize) -> Self {
        let state = State { entries: LruCache::new_unbounded(), changed: vec![0; STRIPES], bytes: 0 };
        Self { state: Mutex::new(state), budget, hasher: Default::default() }
    }

    fn stripe(&self, key: Key) -> usize {
        self.hasher.hash_one(key) as usize % STRIPES
    }

    /// The cell at `version`. `load` reads it from the snapshot of that version.
    pub(super) fn get(&self, key: Key, version: u64, load: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        // Loading and merging are slow, so they run without the lock.
        let value = match self.look_up_or_reserve(key, version) {
            Lookup::Hit(value) => return Ok(value),
            Lookup::Behind { value, operands } => {
                let mut value = Arc::unwrap_or_clone(value);
                let operands: Vec<&[u8]> = operands.iter().map(|operand| &operand[..]).collect();
                value.absorb(&operands)?;
                value
            }
            Lookup::Miss => load()?,
        };
        let value = Arc::new(value);
        self.store_value(key, version, &value);
        Ok(value)
    }

    /// Where there is no entry, adds an empty one, unless it would have missed an operand already.
    fn look_up_or_reserve(&self, key: Key, version: u64) -> Lookup<T> {
        let mut state = self.state.lock();
        let changed = state.changed[self.stripe(key)];
        let Some(entry) = state.entries.get(&key) else {
            if changed <= version {
                state.entries.insert(key, Entry { since: changed, value: None, pending: Vec::new(), bytes: 0 });
            }
            return Lookup::Miss;
        };
        let Some(value) = &entry.value else { return Lookup::Miss };
        if entry.since > version {
            return Lookup::Miss;
        }
        let visible = entry.pending.iter().take_while(|operand| operand.version <= version);
        let operands: Vec<Bytes> = visible.map(|operand| operand.encoded.clone()).collect();
        if operands.is_empty() { Lookup::Hit(value.clone()) } else { Lookup::Behind { value: value.clone(), operands } }
    }

    /// Makes `value`, which is right at `version`, the entry's own.
    fn store_value(&self, key: Key, version: u64, value: &Arc<T>) {
        let value_bytes = value.heap_bytes() + ENTRY_OVERHEAD;
        let state = &mut *self.state.lock();
        let Some(entry) = state.entries.peek_mut(&key) else { return };
        if entry.since > version {
            return;
        }
        let included = entry.pending.partition_point(|operand| operand.version <= version);
        if let Some(last) = entry.pending[..included].last() {
            entry.since = last.version;
        }
        entry.pending.drain(..included);
        entry.value = Some(value.clone());

        let pending_bytes: usize = entry.pending.iter().map(|operand| operand.encoded.len()).sum();
        state.bytes -= entry.bytes;
        entry.bytes = value_bytes + pending_bytes;
        state.bytes += entry.bytes;
        self.trim(state);
    }

    fn trim(&self, state: &mut State<T>) {
        while state.bytes > self.budget
            && let Some((_, entry)) = state.entries.remove_lru()
        {
            state.bytes -= entry.bytes;
        }
    }

    /// For each operand of a commit, before the snapshot of `version` is published.
    pub(super) fn record(&self, version: u64, key: Key, operand: Vec<u8>) {
        let state = &mut *self.state.lock();
        state.changed[self.stripe(key)] = version;
        let Some(entry) = state.entries.peek_mut(&key) else { return };
        entry.bytes += operand.len();
        state.bytes += operand.len();
        entry.pending.push(Operand { version, encoded: operand.into() });
        if entry.pending.len() > MOST_PENDING {
            state.bytes -= entry.bytes;
            state.entries.remove(&key);
        }
        self.trim(state);
    }

    /// For a commit that removes cells.
    pub(super) fn clear(&self, version: u64) {
        let mut state = self.state.lock();
        state.entries.clear();
        state.changed.fill(version);
        state.bytes = 0;
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::cell::CellKind;
    use crate::store::key::Space;

    const CELLS: usize = 6;
    /// Room for about half of the cells.
    const SMALL_BUDGET: usize = CELLS / 2 * (ENTRY_OVERHEAD + 50);

    /// Its operands end to end, so that one which is lost, doubled or out of order shows.
    #[derive(Clone, Debug, Default, PartialEq)]
    struct Log(Vec<u8>);

    impl Cell for Log {
        const KIND: CellKind = CellKind::Users;

        fn absorb(&mut self, encoded: &[&[u8]]) -> Result<()> {
            self.0.extend(encoded.concat());
            Ok(())
        }

        fn sum(_: &[&Self]) -> Self {
            unreachable!("the cache sums no cells")
        }

        fn is_empty(&self) -> bool {
            self.0.is_empty()
        }

        fn heap_bytes(&self) -> usize {
            self.0.len()
        }
    }

    fn key_of(cell: usize) -> Key {
        Space(0).key(0, cell as u32)
    }

    fn cached_keys(cache: &Cache<Log>) -> Vec<Key> {
        cache.state.lock().entries.iter().map(|(key, _)| *key).collect()
    }

    /// A store that keeps every version whole, and counts what the cache was put through.
    struct Model {
        random: Rng,
        /// By version, and then by cell.
        versions: Vec<Vec<Log>>,
        hits: usize,
        overtaken_loads: usize,
        evictions: usize,
    }

    impl Model {
        fn new(seed: u64) -> Self {
            let versions = vec![vec![Log::default(); CELLS]];
            Self { random: Rng::with_seed(seed), versions, hits: 0, overtaken_loads: 0, evictions: 0 }
        }

        fn step(&mut self, cache: &Cache<Log>) {
            match self.random.u32(..10) {
                0..3 => self.commit(cache),
                3..5 => self.read_while_others_go_on(cache),
                _ => self.read(cache),
            }
            let state = cache.state.lock();
            assert_eq!(state.bytes, state.entries.iter().map(|(_, entry)| entry.bytes).sum::<usize>());
            assert!(state.bytes <= cache.budget);
        }

        fn commit(&mut self, cache: &Cache<Log>) {
            let version = self.versions.len() as u64;
            let mut cells = self.versions[self.versions.len() - 1].clone();
            if self.random.u32(..20) == 0 {
                cells[self.random.usize(..CELLS)] = Log::default();
                cache.clear(version);
            }
            for _ in 0..self.random.u32(..4) {
                let cell = self.random.usize(..CELLS);
                let byte = self.random.u8(..);
                cells[cell].0.push(byte);
                cache.record(version, key_of(cell), vec![byte]);
                // Readers do not wait for a commit to end.
                if self.random.bool() {
                    self.read(cache);
                }
            }
            self.versions.push(cells);
        }

        /// The newest version, or one a little older.
        fn some_version(&mut self) -> usize {
            let age = if self.random.bool() { 0 } else { self.random.usize(..8) };
            (self.versions.len() - 1).saturating_sub(age)
        }

        fn read(&mut self, cache: &Cache<Log>) {
            let before = cached_keys(cache);
            self.check_a_cell(cache, 0);
            let after = cached_keys(cache);
            self.evictions += before.iter().filter(|&key| !after.contains(key)).count();
        }

        fn read_while_others_go_on(&mut self, cache: &Cache<Log>) {
            let steps = self.random.usize(1..4);
            self.check_a_cell(cache, steps);
        }

        fn check_a_cell(&mut self, cache: &Cache<Log>, steps_during_load: usize) {
            let cell = self.random.usize(..CELLS);
            let version = self.some_version();
            let expected = self.versions[version][cell].clone();
            let mut was_loaded = false;
            let found = cache.get(key_of(cell), version as u64, || {
                was_loaded = true;
                for _ in 0..steps_during_load {
                    self.step(cache);
                }
                if steps_during_load > 0 && self.versions[self.versions.len() - 1][cell] != expected {
                    self.overtaken_loads += 1;
                }
                Ok(expected.clone())
            });
            assert_eq!(*found.unwrap(), expected, "cell {cell} at version {version}");
            if !was_loaded {
                self.hits += 1;
            }
        }
    }

    #[test]
    fn every_reader_gets_the_cell_of_its_own_version() {
        for seed in 0..10 {
            for budget in [usize::MAX, SMALL_BUDGET] {
                println!("seed {seed}, budget {budget}");
                let cache = Cache::<Log>::new(budget);
                let mut model = Model::new(seed);
                for _ in 0..3000 {
                    model.step(&cache);
                }
                assert!(model.hits > 0);
                assert!(model.overtaken_loads > 0);
                assert_eq!(model.evictions > 0, budget == SMALL_BUDGET);
            }
        }
    }
}
