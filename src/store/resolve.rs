//! Reads cells for questions, and turns sets of ids into sets of people.
//!
//! Cells hold ids as they were sent, and are never rewritten. A person is a number too: that of the user who heads
//! it, or of a guest that follows nobody. Resolving replaces each id by the user that it follows. That distributes
//! over union, but not over intersection, difference or counting. So the sets of guests never leave this module, and
//! a question sees only resolved ones.

use std::sync::{Arc, Weak};

use croaring::Bitmap;

use super::key::Key;
use super::spaces::windowed::BEFORE;
use super::spaces::{guests, online, traffic, users};
use super::{Cached, Snapshot, name_of_series};
use crate::calendar::{Days, Period, Window};
use crate::cell::{Cell, Traffic, Users};
use crate::error::Result;
use crate::numbering::{FIRST_GUEST, SeriesId};
use crate::shape::Who;

/// A cell of a window and a series.
pub trait WindowCell: Cached {
    /// Through the cache. A cell that was never written is empty.
    fn read(snapshot: &Snapshot, who: Who, window: Window, series: SeriesId) -> Result<Arc<Self>>;
    /// The sum of the cells of the sorted `series`.
    fn read_sum(snapshot: &Snapshot, who: Who, window: Window, series: &[SeriesId]) -> Result<Arc<Self>>;
}

impl WindowCell for Traffic {
    fn read(snapshot: &Snapshot, _: Who, window: Window, series: SeriesId) -> Result<Arc<Self>> {
        snapshot.cached(traffic::SPACE.key_in(window, series))
    }

    fn read_sum(snapshot: &Snapshot, _: Who, window: Window, series: &[SeriesId]) -> Result<Arc<Self>> {
        snapshot.sum_of_slots(traffic::SPACE.key_in(window, 0), series)
    }
}

impl WindowCell for Users {
    fn read(snapshot: &Snapshot, who: Who, window: Window, series: SeriesId) -> Result<Arc<Self>> {
        snapshot.resolved(who, users::SPACE.key_in(window, series), guests::SPACE.key_in(window, series))
    }

    fn read_sum(snapshot: &Snapshot, who: Who, window: Window, series: &[SeriesId]) -> Result<Arc<Self>> {
        let users: Arc<Users> = snapshot.sum_of_slots(users::SPACE.key_in(window, 0), series)?;
        if who == Who::Users {
            return Ok(users);
        }
        let guests: Arc<Users> = snapshot.sum_of_slots(guests::SPACE.key_in(window, 0), series)?;
        Ok(of_kind(who, snapshot.resolve(&users, &guests)?.into()))
    }
}

fn of_kind(who: Who, people: Arc<Users>) -> Arc<Users> {
    if who != Who::Guests {
        return people;
    }
    let mut guests = Users { events: 0, members: people.members.clone() };
    guests.members.remove_range(..FIRST_GUEST);
    guests.into()
}

/// The people of two cells, as they were under one version of the links.
#[derive(Clone)]
pub(super) struct Resolved {
    /// The cache of cells gives the same `Arc` for as long as a cell is unchanged.
    users: Weak<Users>,
    guests: Weak<Users>,
    links_version: u64,
    people: Arc<Users>,
}

impl Snapshot {
    /// Everybody from the expired windows of `period`. Only `ANY` and the totals of events have such a cell.
    pub fn users_of_expired(&self, who: Who, period: Period, series: SeriesId) -> Result<Arc<Users>> {
        Users::read(self, who, Window { period, start: BEFORE }, series)
    }

    pub fn users_online(&self, who: Who, minute: i64) -> Result<Arc<Users>> {
        self.resolved(who, online::SPACE.key(minute, online::USERS), online::SPACE.key(minute, online::GUESTS))
    }

    fn sum_of_slots<T: Cell + 'static>(&self, key: Key, slots: &[u32]) -> Result<Arc<T>> {
        let read = || T::decode(&self.values_of_slots(key, slots)?.iter().map(Vec::as_slice).collect::<Vec<_>>());
        if key.period != Period::Day || key.start == BEFORE {
            return read().map(Arc::new);
        }
        self.summary_of_cells(key.space, &name_of_series(slots), Days::one(key.start), T::heap_bytes, read)
    }

    fn resolve(&self, users: &Users, guests: &Users) -> Result<Users> {
        let mut members = users.members.or(&guests.members);
        let linked = members.and(self.follows.linked());
        self.replace_by_their_users(&linked, &mut members)?;
        Ok(Users { events: users.events + guests.events, members })
    }

    fn replace_by_their_users(&self, linked: &Bitmap, members: &mut Bitmap) -> Result<()> {
        if !linked.is_empty() {
            members.andnot_inplace(linked);
            // A person is counted by the shard of its user.
            *members |= self.follows.users_of(linked).andnot(&self.foreign_users()?.members);
        }
        Ok(())
    }

    /// Brings a set up to date with only the links since. `None` if that cannot be done: where an id has left a user,
    /// the set does not tell whether another of that user's ids is in it.
    fn updated(&self, known: &Resolved, users: &Users, guests: &Users) -> Result<Option<Arc<Users>>> {
        let Some(changes) = self.follows.changes_since(known.links_version) else { return Ok(None) };
        if changes.others.intersect(&users.members) || changes.others.intersect(&guests.members) {
            return Ok(None);
        }
        let linked = changes.first_links.and(&users.members) | changes.first_links.and(&guests.members);
        if linked.is_empty() {
            return Ok(Some(known.people.clone()));
        }
        let mut people = Users::clone(&known.people);
        self.replace_by_their_users(&linked, &mut people.members)?;
        Ok(Some(people.into()))
    }

    fn resolved(&self, who: Who, users_key: Key, guests_key: Key) -> Result<Arc<Users>> {
        let users = self.cached::<Users>(users_key)?;
        if who == Who::Users {
            return Ok(users);
        }
        if self.metadata.people.guest_numbers == 0 && self.follows.linked().is_empty() {
            return Ok(of_kind(who, users));
        }
        let guests = self.cached::<Users>(guests_key)?;
        let is_of_these_cells = |known: &Resolved| {
            known.users.as_ptr() == Arc::as_ptr(&users) && known.guests.as_ptr() == Arc::as_ptr(&guests)
        };
        let mut people = None;
        let known = self.store.resolved.lock().get(&users_key).cloned();
        if let Some(known) = known.filter(is_of_these_cells) {
            if known.links_version == self.follows.version {
                return Ok(of_kind(who, known.people));
            }
            people = self.updated(&known, &users, &guests)?;
        }
        let people = match people {
            Some(people) => people,
            None => self.resolve(&users, &guests)?.into(),
        };
        let resolved = Resolved {
            users: Arc::downgrade(&users),
            guests: Arc::downgrade(&guests),
            links_version: self.follows.version,
            people: people.clone(),
        };
        self.store.resolved.lock().insert(users_key, resolved, people.heap_bytes() + 512);
        Ok(of_kind(who, people))
    }
}
