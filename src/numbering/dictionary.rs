//! Gives each user a dense number, in order of first sight.
//!
//! Open addressing with the entries in line costs one cache miss a lookup, which can be started early. A
//! general hash map has two misses that wait for each other, and doubles where this grows one small segment.
//!
//! # Why it is correct
//!
//! A user is known by a fingerprint of two words. The second picks a *segment*, a small table of its own, and the
//! first picks the user's *home* slot in it. A search walks on from there, to the user or to an empty slot.
//!
//! - A new user takes the empty slot that ended the search, and nobody is ever removed. So no gap lies between a
//!   user's home and its slot, and an empty slot proves that the user is new.
//! - A segment grows once it is over three quarters full, so every search meets an empty slot and ends.
//! - A new user's number is the count of those before it. Growing moves a slot with its number, which never changes.

use prefetch_index::prefetch_index;

use crate::event::Fingerprint;

const SEGMENTS: usize = 256;
/// So many lookups take about as long as a cache miss.
const FETCH_AHEAD: usize = 16;

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Slot {
    user: [u64; 2],
    /// The number plus one; 0 in an empty slot.
    taken: u32,
}

struct Segment {
    slots: Box<[Slot]>,
    len: usize,
}

impl Segment {
    fn with_room(users: usize) -> Self {
        Self { slots: vec![Slot::default(); users * 2 + 16].into(), len: 0 }
    }

    /// Scales the first word to the number of slots, which spares a division.
    #[inline]
    fn home(&self, user: [u64; 2]) -> usize {
        ((u128::from(user[0]) * self.slots.len() as u128) >> 64) as usize
    }

    /// The slot that holds `user`, or the empty one where it belongs.
    #[inline]
    fn find(&self, user: [u64; 2]) -> usize {
        let mut at = self.home(user);
        // The braces copy the field, as a packed one cannot be borrowed.
        while self.slots[at].taken != 0 && { self.slots[at].user } != user {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        at
    }

    #[cold]
    fn grow(&mut self) {
        let mut larger = Self { len: self.len, ..Self::with_room(self.len) };
        for slot in self.slots.iter().filter(|slot| slot.taken != 0) {
            let at = larger.find(slot.user);
            larger.slots[at] = *slot;
        }
        *self = larger;
    }
}

pub struct Dictionary {
    segments: Vec<Segment>,
    len: u32,
}

impl Dictionary {
    pub fn with_room(users: u32) -> Self {
        Self {
            segments: (0..SEGMENTS).map(|_| Segment::with_room(users as usize * 3 / 4 / SEGMENTS)).collect(),
            len: 0,
        }
    }

    pub fn users(&self) -> u32 {
        self.len
    }

    #[inline]
    fn segment(user: Fingerprint) -> usize {
        user.0[1] as usize % SEGMENTS
    }

    pub fn get(&self, user: Fingerprint) -> Option<u32> {
        let segment = &self.segments[Self::segment(user)];
        segment.slots[segment.find(user.0)].taken.checked_sub(1)
    }

    /// The user's number, and whether it is new.
    #[inline]
    pub fn number(&mut self, user: Fingerprint) -> (u32, bool) {
        let segment = &mut self.segments[Self::segment(user)];
        let at = segment.find(user.0);
        if let Some(number) = segment.slots[at].taken.checked_sub(1) {
            return (number, false);
        }
        self.len =
            self.len.checked_add(1).filter(|&len| len <= super::FIRST_GUEST).expect("a shard has at most 2^31 users");
        segment.slots[at] = Slot { user: user.0, taken: self.len };
        segment.len += 1;
        if segment.len * 4 > segment.slots.len() * 3 {
            segment.grow();
        }
        (self.len - 1, true)
    }

    pub fn insert_all(&mut self, users: &[Fingerprint]) {
        for _numbered in self.number_all(users, |&user| user) {}
    }

    /// Each item, its user's number, and whether that is new. An item is numbered only when the iterator reaches it.
    #[inline]
    pub fn number_all<'a, T>(
        &mut self,
        items: &'a [T],
        user: impl Fn(&T) -> Fingerprint,
    ) -> impl Iterator<Item = (&'a T, u32, bool)> {
        for item in items.iter().take(FETCH_AHEAD) {
            self.prefetch(user(item));
        }
        items.iter().enumerate().map(move |(index, item)| {
            if let Some(later) = items.get(index + FETCH_AHEAD) {
                self.prefetch(user(later));
            }
            let (number, is_new) = self.number(user(item));
            (item, number, is_new)
        })
    }

    #[inline]
    fn prefetch(&self, user: Fingerprint) {
        let segment = &self.segments[Self::segment(user)];
        let home = segment.home(user.0);
        prefetch_index(&segment.slots, home);
        // A probe often runs on into the next cache line.
        prefetch_index(&segment.slots, home + 3);
    }
}
