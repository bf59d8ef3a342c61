//! Gives each user a dense number, in order of first sight: the count of those before it.

use std::num::NonZeroU32;

use super::FIRST_GUEST;
use super::table::{Hashed, Table, looking_ahead};
use crate::event::Fingerprint;

/// Packed, so that an entry takes 20 bytes and not 24.
#[derive(Clone, Copy, PartialEq)]
#[repr(C, packed(4))]
struct User(Fingerprint);

impl Hashed for User {
    #[inline]
    fn hash(self) -> u64 {
        { self.0 }.0[0]
    }
}

/// Its values are the numbers plus one.
pub struct Dictionary(Table<User, NonZeroU32>);

impl Dictionary {
    pub fn with_room(users: u32) -> Self {
        Self(Table::with_room(users as usize))
    }

    pub fn users(&self) -> u32 {
        self.0.len() as u32
    }

    #[inline]
    pub fn get(&self, user: Fingerprint) -> Option<u32> {
        self.0.get(User(user)).map(|stored| stored.get() - 1)
    }

    /// The user's number, and whether it is new.
    #[inline(always)]
    pub fn number(&mut self, user: Fingerprint) -> (u32, bool) {
        match self.get(user) {
            Some(number) => (number, false),
            None => (self.add(user), true),
        }
    }

    fn add(&mut self, user: Fingerprint) -> u32 {
        let number = self.users();
        assert!(number < FIRST_GUEST, "a shard has at most 2^31 users");
        self.0.insert(User(user), NonZeroU32::MIN.saturating_add(number));
        number
    }

    pub fn insert_all(&mut self, users: &[Fingerprint]) {
        self.number_all(users, |&user| user, |_, _, _| {});
    }

    /// Shows `each` every item, its user's number, and whether that is new.
    #[inline(always)]
    pub fn number_all<'a, T>(
        &mut self,
        items: &'a [T],
        user: impl Fn(&T) -> Fingerprint,
        mut each: impl FnMut(&'a T, u32, bool),
    ) {
        for (item, later) in looking_ahead(items) {
            if let Some(later) = later {
                self.0.prefetch(User(user(later)));
            }
            let (number, is_new) = self.number(user(item));
            each(item, number, is_new);
        }
    }
}
