//! `o`: who was active in each of the last minutes.
//!
//! Key: the Unix minute. Value: a [`Users`] cell.

use std::sync::Arc;

use foldhash::HashMap;

use super::users::check_members;
use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::calendar::{HOUR, Window};
use crate::cell::{CellDelta, CellKind, UserDelta, Users};
use crate::error::Result;
use crate::numbering::Facts;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

const SPACE: Space = Space(b'o');
/// How many seconds a question reaches back: an hour, and to the start of that minute.
pub(in crate::store) const REACH: i64 = HOUR + 60;
/// Longer, for questions that were planned a while ago or by a node whose clock is behind.
pub(in crate::store) const KEPT: i64 = 2 * HOUR;

#[derive(Default)]
pub(super) struct OnlineSpace {
    /// By minute, one user number for each event.
    minutes: HashMap<u32, Vec<u32>>,
}

impl KeySpace for OnlineSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = Some(CellKind::Users);

    fn fold(&mut self, facts: &Facts) {
        let first_second = facts.now - REACH;
        for fact in &facts.activity {
            if i64::from(fact.second) >= first_second && fact.series.makes_active {
                self.minutes.entry(fact.second / 60).or_default().push(fact.user);
            }
        }
    }

    fn bytes(&self) -> usize {
        // The user space counts these events.
        self.minutes.len() * 300
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        for (minute, users) in self.minutes {
            change.merge(SPACE.key(minute.into(), 0), UserDelta::of(users).encode());
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        UserDelta::merge(parts)
    }

    fn check(snapshot: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        check_members(snapshot, value)
    }

    fn expire(change: &mut Change, expiry: Expiry) -> Result<()> {
        if let Expiry::Minutes { before } = expiry {
            // No question reads them any more, so the cache may keep its copies.
            change.delete_range_keeping_cache(SPACE.starting(0..before));
        }
        Ok(())
    }

    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()> {
        if let Some(days) = forgotten.stored {
            let calendar = change.calendar();
            let first_minute = |day| calendar.first_second(Window::day(day)) / 60;
            change.purge_range(SPACE.starting(first_minute(days.first)..first_minute(days.last + 1)));
        }
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // Past counts stay.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        to.split_users(value, &[Key::decode(key)?])
    }
}

impl Snapshot {
    pub fn users_online(&self, minute: i64) -> Result<Arc<Users>> {
        self.cached(SPACE.key(minute, 0))
    }
}
