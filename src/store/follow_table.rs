//! Whom each user and guest follows, in memory. Every snapshot has its own table, and they share the blocks that the
//! commits between them did not change.

use std::sync::Arc;

use croaring::Bitmap;
use parking_lot::Mutex;

use crate::cell::union;
use crate::limits;
use crate::numbering::{FIRST_GUEST, Follow, NOBODY};

pub(super) const BLOCK: u32 = 1024;
/// A resolved set that is older than so many commits with links is resolved anew.
const CHANGES_KEPT: usize = 1024;
/// So that neither user 0 nor `NOBODY` is stored as 0.
const SHIFT: u32 = 2;

/// A number for each index, which is 0 unless set.
#[derive(Clone, Default)]
struct Blocks(Vec<Option<Arc<[u32; BLOCK as usize]>>>);

impl Blocks {
    #[inline]
    fn get(&self, index: u32) -> u32 {
        match self.0.get((index / BLOCK) as usize) {
            Some(Some(block)) => block[(index % BLOCK) as usize],
            _ => 0,
        }
    }

    fn at(&mut self, index: u32) -> &mut u32 {
        let place = (index / BLOCK) as usize;
        if self.0.len() <= place {
            self.0.resize(place + 1, None);
        }
        let block = self.0[place].get_or_insert_with(|| Arc::new([0; BLOCK as usize]));
        &mut Arc::make_mut(block)[(index % BLOCK) as usize]
    }
}

/// The ids that some commits changed.
#[derive(Default)]
pub(super) struct Changes {
    /// They followed nobody before.
    pub first_links: Bitmap,
    pub others: Bitmap,
}

#[derive(Default)]
pub struct FollowTable {
    /// The ids that do not count as themselves.
    linked: Bitmap,
    /// For those, the user that each follows, plus [`SHIFT`].
    of_users: Blocks,
    of_guests: Blocks,
    /// By user.
    follower_counts: Blocks,
    crowded_users: Bitmap,
    /// Counts the commits with links since the store was opened.
    pub(super) version: u64,
    /// Of the last of those commits, oldest first.
    changes: Vec<Arc<Changes>>,
    /// The sets of one question are mostly of one age, so the last sum of `changes` is kept.
    summed: Mutex<Option<(u64, Arc<Changes>)>>,
}

impl FollowTable {
    pub fn linked(&self) -> &Bitmap {
        &self.linked
    }

    pub(super) fn crowded_users(&self) -> &Bitmap {
        &self.crowded_users
    }

    /// `None` if the id counts as itself.
    #[inline]
    pub fn user_of(&self, number: u32) -> Option<u32> {
        let stored = match number.checked_sub(FIRST_GUEST) {
            Some(guest) => self.of_guests.get(guest),
            None => self.of_users.get(number),
        };
        (stored != 0).then(|| stored.wrapping_sub(SHIFT))
    }

    /// The users that these ids follow. Each must follow one.
    pub(super) fn users_of(&self, linked: &Bitmap) -> Bitmap {
        let mut users = linked.to_vec();
        for number in &mut users {
            *number = self.user_of(*number).unwrap_or(NOBODY);
        }
        radsort::sort(&mut users);
        users.dedup();
        users.pop_if(|user| *user == NOBODY);
        Bitmap::of(&users)
    }

    fn count_follower(&mut self, user: Option<u32>, change: i32) {
        let Some(user) = user.filter(|&user| user != NOBODY) else { return };
        let count = self.follower_counts.at(user);
        let was_crowded = *count >= limits::CROWD;
        *count = count.strict_add_signed(change);
        if was_crowded != (*count >= limits::CROWD) {
            self.crowded_users.flip_inplace(user..=user);
        }
    }

    pub(super) fn set(&mut self, Follow { number, user }: Follow) {
        self.count_follower(self.user_of(number), -1);
        self.count_follower(user, 1);
        if user.is_some() {
            self.linked.add(number);
        } else if !self.linked.remove_checked(number) {
            return;
        }
        let stored = user.map_or(0, |user| user.wrapping_add(SHIFT));
        match number.checked_sub(FIRST_GUEST) {
            Some(guest) => *self.of_guests.at(guest) = stored,
            None => *self.of_users.at(number) = stored,
        }
    }

    /// The table after a commit with these changes.
    pub(super) fn with(&self, follows: &[Follow]) -> Self {
        let mut next = Self {
            linked: self.linked.clone(),
            of_users: self.of_users.clone(),
            of_guests: self.of_guests.clone(),
            follower_counts: self.follower_counts.clone(),
            crowded_users: self.crowded_users.clone(),
            version: self.version + 1,
            changes: self.changes[self.changes.len().saturating_sub(CHANGES_KEPT - 1)..].into(),
            summed: Mutex::default(),
        };
        let mut changes = Changes::default();
        for &follow in follows {
            let changed =
                if next.linked.contains(follow.number) { &mut changes.others } else { &mut changes.first_links };
            changed.add(follow.number);
            next.set(follow);
        }
        next.changes.push(changes.into());
        next
    }

    /// `None` if that version is newer than this one, or too old.
    pub(super) fn changes_since(&self, version: u64) -> Option<Arc<Changes>> {
        let age = usize::try_from(self.version.checked_sub(version)?).ok()?;
        let since = &self.changes[self.changes.len().checked_sub(age)?..];
        let mut summed = self.summed.lock();
        if let Some((from, changes)) = &*summed
            && *from == version
        {
            return Some(changes.clone());
        }
        let changes = Arc::new(Changes {
            first_links: union(&since.iter().map(|changes| &changes.first_links).collect::<Vec<_>>()),
            others: union(&since.iter().map(|changes| &changes.others).collect::<Vec<_>>()),
        });
        *summed = Some((version, changes.clone()));
        Some(changes)
    }
}
