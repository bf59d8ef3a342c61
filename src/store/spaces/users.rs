//! `u`: the users of each window and series.
//!
//! Key: the window, and the series. With the start `BEFORE`, it has everybody from the period's expired windows.
//! Value: a [`Users`] cell.

use super::windowed::{self, Cells};
use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::cell::{Cell, CellDelta, CellKind, UserDelta, Users};
use crate::error::{Result, damaged};
use crate::numbering::Facts;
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
        windowed::fold_activity(&facts.activity, facts.hours_from, &mut self.hours, &mut self.days);
        self.events += facts.activity.len();
    }

    fn bytes(&self) -> usize {
        self.events * 12 + (self.hours.len() + self.days.len()) * 300
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        windowed::commit::<UserDelta>(change, SPACE, self.hours, self.days);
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
        windowed::forget::<UserDelta>(change, SPACE, forgotten)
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
