//! `u`: the users of each window and series.
//!
//! Key: the window, and the series. With the start [`BEFORE`], it has everybody from the period's expired windows.
//! Value: a [`Users`] cell.

use std::sync::Arc;

use super::windowed::{self, BEFORE, Cells};
use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::calendar::{Period, Window};
use crate::cell::{Cell, CellDelta, CellKind, UserDelta, Users};
use crate::error::{Result, damaged};
use crate::numbering::{Facts, SeriesId};
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::Space;
use crate::store::redistribute::Move;

pub(in crate::store) const SPACE: Space = Space(b'u');

/// Each list has one user number for each event.
#[derive(Default)]
pub(super) struct UserSpace {
    hours: Cells<Vec<u32>>,
    days: Cells<Vec<u32>>,
    events: usize,
}

impl KeySpace for UserSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = Some(CellKind::Users);

    fn fold(&mut self, facts: &Facts) {
        // A short loop for each table lets its cache misses overlap.
        for fact in &facts.activity {
            if i64::from(fact.day) >= facts.hours_from {
                self.hours.entry((fact.hour, fact.series.event)).or_default().push(fact.user);
            }
        }
        for fact in &facts.activity {
            self.days.entry((fact.day, fact.series.leaf)).or_default().push(fact.user);
        }
        self.events += facts.activity.len();
    }

    fn bytes(&self) -> usize {
        self.events * 12 + (self.hours.len() + self.days.len()) * 300
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        windowed::commit(change, self.hours, self.days, UserDelta::of);
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        UserDelta::merge(parts)
    }

    fn check(snapshot: &Snapshot, key: &[u8], value: &[u8]) -> Result<()> {
        windowed::check_series(snapshot, key)?;
        check_members(snapshot, value)
    }

    fn expire(change: &mut Change, expiry: Expiry) -> Result<()> {
        windowed::expire(change, SPACE, expiry)
    }

    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()> {
        windowed::forget::<UserDelta>(change, forgotten)
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // Past counts stay.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        to.split_users(value, &windowed::new_keys(to, key)?)
    }
}

/// For every space whose values are sets of users.
pub(super) fn check_members(snapshot: &Snapshot, value: &[u8]) -> Result<()> {
    let greatest = Users::decode(&[value])?.members.maximum();
    if greatest.is_some_and(|user| u64::from(user) >= snapshot.metadata.users) {
        return Err(damaged("a set holds an unknown user"));
    }
    Ok(())
}

impl Snapshot {
    /// Everybody from the expired windows of `period`. Only `ANY` and the totals of events have such a cell.
    pub fn users_of_expired(&self, period: Period, series: SeriesId) -> Result<Arc<Users>> {
        self.cell(Window { period, start: BEFORE }, series)
    }
}
