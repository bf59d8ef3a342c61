//! `o`: who was active in each of the last minutes.
//!
//! Key: the Unix minute, and [`USERS`] or [`GUESTS`]. Value: a [`Users`] cell.

use foldhash::HashMap;

use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use super::{guests, users};
use crate::calendar::{HOUR, LONGEST_HOUR, Window};
use crate::cell::{CellDelta, CellKind, UserDelta};
use crate::error::Result;
use crate::numbering::handover::CellPlace;
use crate::numbering::{ArrivedCell, Facts};
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

pub(in crate::store) const SPACE: Space = Space(b'o');
pub(in crate::store) const USERS: u32 = 0;
pub(in crate::store) const GUESTS: u32 = 1;
/// How many seconds a question reaches back: an hour, and to the start of that minute.
pub(in crate::store) const REACH: i64 = HOUR + 60;
/// Longer, for questions that were planned a while ago or by a node whose clock is behind.
pub(in crate::store) const KEPT: i64 = 2 * HOUR;

#[derive(Default)]
pub(super) struct OnlineSpace {
    /// By minute and slot, one number for each event.
    minutes: HashMap<(u32, u32), Vec<u32>>,
    arrived: Vec<ArrivedCell>,
}

impl KeySpace for OnlineSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = Some(CellKind::Users);

    fn fold(&mut self, facts: &Facts) {
        let first_second = facts.now - REACH;
        for (slot, activity) in [(USERS, &facts.activity), (GUESTS, &facts.guest_activity)] {
            for run in activity.runs() {
                if i64::from(run.first().hour) + LONGEST_HOUR < first_second || !run.first().series.makes_active {
                    continue;
                }
                for fact in run.iter().filter(|fact| i64::from(fact.second) >= first_second) {
                    self.minutes.entry((fact.second / 60, slot)).or_default().push(fact.user);
                }
            }
        }
        self.arrived
            .extend(facts.arrived_cells.iter().filter(|cell| matches!(cell.place, CellPlace::Minute(_))).cloned());
    }

    fn bytes(&self) -> usize {
        // The user space counts these events.
        self.minutes.len() * 300
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        for ((minute, slot), users) in self.minutes {
            change.merge(SPACE.key(minute.into(), slot), UserDelta::of(users).encode());
        }
        for cell in self.arrived {
            if let CellPlace::Minute(minute) = cell.place
                && !guests::forgotten_since(change, cell.forgets).contains(change.calendar().day_at(minute * 60))
            {
                change.merge(SPACE.key(minute, GUESTS), UserDelta::counted(0, cell.members).encode());
            }
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        UserDelta::merge(parts)
    }

    fn check(snapshot: &Snapshot, key: &[u8], value: &[u8]) -> Result<()> {
        match Key::decode(key)?.slot {
            USERS => users::check_members(snapshot, value),
            _ => guests::check_members(snapshot, value),
        }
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
