//! A hash map for keys that are hashes already, under a key or a seed that is not known outside.
//!
//! Open addressing with the entries in line costs one cache miss a lookup, which can be started early. A
//! general hash map has two misses that wait for each other, and doubles where this grows one small segment.
//!
//! # Why it is correct
//!
//! The low bits of a key's hash pick a *segment*, a small table of its own, and the high bits pick the key's *home*
//! slot in it. A search walks on from there, to the key or to an empty slot.
//!
//! - A new key takes the empty slot that ended the search, and to remove keys, the rest are placed anew. So no gap lies
//!   between a key's home and its slot, and an empty slot proves that the key is new.
//! - A segment grows once it is over three quarters full, so every search meets an empty slot and ends.

use prefetch_index::prefetch_index;

const SEGMENTS: usize = 256;
/// So many lookups take about as long as a cache miss. The processor drops prefetches that come all at once.
const FETCH_AHEAD: usize = 16;
const CACHE_LINE_BYTES: usize = 64;

/// Each item, with a later one for which to prefetch.
#[inline(always)]
pub fn looking_ahead<T>(items: &[T]) -> impl Iterator<Item = (&T, Option<&T>)> {
    items.iter().enumerate().map(|(index, item)| (item, items.get(index + FETCH_AHEAD)))
}

pub trait Hashed: Copy + PartialEq {
    /// Evenly spread.
    fn hash(self) -> u64;
}

impl Hashed for u64 {
    #[inline]
    fn hash(self) -> u64 {
        self
    }
}

struct Segment<K, V> {
    slots: Box<[Option<(K, V)>]>,
    len: usize,
}

impl<K: Hashed, V: Copy> Segment<K, V> {
    fn with_room(entries: usize) -> Self {
        Self { slots: vec![None; entries * 2 + 4].into(), len: 0 }
    }

    /// Scales the hash to the number of slots, which spares a division.
    #[inline]
    fn home(&self, key: K) -> usize {
        ((u128::from(key.hash()) * self.slots.len() as u128) >> 64) as usize
    }

    /// The slot that holds `key`, or the empty one where it belongs.
    #[inline]
    fn find(&self, key: K) -> usize {
        let mut at = self.home(key);
        while self.slots[at].as_ref().is_some_and(|(taken_by, _)| *taken_by != key) {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        at
    }

    /// Its entries in a table with so many slots.
    fn moved_to(&self, slots: usize, mut keep: impl FnMut(K, &mut V) -> bool) -> Self {
        let mut new = Self { slots: vec![None; slots].into(), len: 0 };
        for &(key, mut value) in self.slots.iter().flatten() {
            if keep(key, &mut value) {
                let at = new.find(key);
                new.slots[at] = Some((key, value));
                new.len += 1;
            }
        }
        new
    }

    #[cold]
    fn grow(&mut self) {
        *self = self.moved_to(self.len * 2, |_, _| true);
    }
}

pub struct Table<K, V> {
    segments: Box<[Segment<K, V>; SEGMENTS]>,
    len: usize,
}

impl<K: Hashed, V: Copy> Table<K, V> {
    pub fn with_room(entries: usize) -> Self {
        Self { segments: Box::new(std::array::from_fn(|_| Segment::with_room(entries * 3 / 4 / SEGMENTS))), len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        let segment = &self.segments[key.hash() as usize % SEGMENTS];
        segment.slots[segment.find(key)].as_ref().map(|(_, value)| value)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        let segment = &mut self.segments[key.hash() as usize % SEGMENTS];
        segment.slots[segment.find(key)].as_mut().map(|(_, value)| value)
    }

    /// Returns what the key had.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let segment = &mut self.segments[key.hash() as usize % SEGMENTS];
        let slot = &mut segment.slots[segment.find(key)];
        let replaced = slot.replace((key, value)).map(|(_, value)| value);
        if replaced.is_none() {
            self.len += 1;
            segment.len += 1;
            if segment.len * 4 > segment.slots.len() * 3 {
                segment.grow();
            }
        }
        replaced
    }

    /// Starts the cache miss of a later lookup.
    #[inline]
    pub fn prefetch(&self, key: K) {
        let segment = &self.segments[key.hash() as usize % SEGMENTS];
        let home = segment.home(key);
        prefetch_index(&segment.slots, home);
        // A search often runs on into the next cache line.
        prefetch_index(&segment.slots, home + (CACHE_LINE_BYTES / size_of::<Option<(K, V)>>()).max(1));
    }

    /// Keeps its room.
    pub fn retain(&mut self, mut keep: impl FnMut(K, &mut V) -> bool) {
        self.len = 0;
        for segment in self.segments.iter_mut() {
            *segment = segment.moved_to(segment.slots.len(), &mut keep);
            self.len += segment.len;
        }
    }
}

#[test]
fn a_table_agrees_with_a_map() {
    let mut random = fastrand::Rng::with_seed(1);
    let keys: Vec<u64> = (0..20_000).map(|_| random.u64(..)).collect();
    let mut table = Table::with_room(0);
    let mut model = std::collections::BTreeMap::new();
    for _ in 0..3 {
        for value in 0..50_000 {
            let key = keys[random.usize(..keys.len())];
            assert_eq!(table.get(key), model.get(&key));
            assert_eq!(table.insert(key, value), model.insert(key, value));
        }
        table.retain(|_, value| *value % 3 == 0);
        model.retain(|_, value| *value % 3 == 0);
        assert_eq!(table.len(), model.len());
    }
}
