//! `v`: the guests of each window and series. They are kept apart from the users, as they were sent.
//!
//! Key and value: as in `users.rs`. In a cluster it also has the ids that other shards have handed over.

use croaring::Bitmap;

use super::windowed::{self, Cells};
use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::calendar::{Day, DaySet, Days, Period, Window};
use crate::cell::{Cell, CellDelta};
use crate::cell::{CellKind, UserDelta, Users};
use crate::error::{Result, damaged};
use crate::event::Activeness;
use crate::numbering::handover::CellPlace;
use crate::numbering::{ANY, ArrivedCell, ArrivedDays, FIRST_GUEST, Facts};
use crate::store::commit::Change;
use crate::store::key::Space;
use crate::store::redistribute::Move;
use crate::store::{Revisions, Snapshot};

pub(in crate::store) const SPACE: Space = Space(b'v');

/// The days that were forgotten here after a handover was sent.
pub(super) fn forgotten_since(change: &Change, forgets: usize) -> DaySet {
    change.metadata.forgotten.get(forgets..).unwrap_or_default().to_vec().into()
}

fn commit_arrived_days(change: &mut Change, arrived: ArrivedDays) {
    let forgotten = forgotten_since(change, arrived.forgets);
    for (dimensions, mut days) in arrived.days {
        for run in forgotten.runs() {
            days.remove(run);
        }
        change.metadata.coverage.add(&dimensions, &days);
        change.metadata.widen(days.span_within(Days::ALL), None);
    }
    change.metadata.revisions.add(Revisions { visits: 0, ..Revisions::EVERYTHING });
}

fn commit_arrived_cell(change: &mut Change, cell: ArrivedCell) {
    let CellPlace::Window(window, series) = cell.place else { return };
    let calendar = change.calendar();
    // Longer windows and the `BEFORE` cells hold only days that have expired, and those cannot be forgotten.
    let is_rebuilt_by_forget =
        window.start != windowed::BEFORE && matches!(window.period, Period::Hour | Period::Day | Period::Month);
    if is_rebuilt_by_forget && forgotten_since(change, cell.forgets).touches(calendar.days(window)) {
        return;
    }
    // Their events are counted by their own shard.
    let value = UserDelta::counted(0, cell.members).encode();
    windowed::merge_where_kept(change, SPACE.key_in(window, series), &value);
    let is_total = !change.base.store.series.read().is_leaf(series);
    if is_rebuilt_by_forget && window.period == Period::Day && is_total {
        let month = calendar.window_on(Period::Month, window.start);
        windowed::merge_where_kept(change, SPACE.key_in(month, series), &value);
    }
}

pub(super) fn check_members(snapshot: &Snapshot, value: &[u8]) -> Result<()> {
    let members = Users::decode(&[value])?.members;
    let numbers = FIRST_GUEST..FIRST_GUEST + snapshot.metadata.people.guest_numbers;
    if members.range_cardinality(numbers) != members.cardinality() {
        return Err(damaged("a set holds an unknown guest"));
    }
    Ok(())
}

/// Each list has one guest's number for each event.
#[derive(Default)]
pub(super) struct GuestSpace {
    hours: Cells<Vec<u32>>,
    days: Cells<Vec<u32>>,
    entries: usize,
    arrived_cells: Vec<ArrivedCell>,
    arrived_days: Vec<ArrivedDays>,
}

impl Snapshot {
    /// Goes by the few totals that hold every event between them, which are cached.
    pub(in crate::store) fn has_any_in(&self, ids: &Bitmap, space: Space, window: Window) -> Result<bool> {
        if ids.is_empty() {
            return Ok(false);
        }
        let mut totals = vec![ANY];
        let table = self.store.series.read();
        totals.extend(
            table.events().filter(|event| event.activeness.unshifted() != Activeness::Active).map(|event| event.id),
        );
        drop(table);
        for total in totals {
            if self.cached::<Users>(space.key_in(window, total))?.members.intersect(ids) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Of users or guests.
    pub(in crate::store) fn has_events_of(&self, ids: &Bitmap, day: Day) -> Result<bool> {
        Ok(self.has_any_in(ids, SPACE, Window::day(day))?
            || self.has_any_in(ids, super::users::SPACE, Window::day(day))?)
    }
}

impl KeySpace for GuestSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = Some(CellKind::Users);

    fn fold(&mut self, facts: &Facts) {
        windowed::fold_activity(&facts.guest_activity, facts.hours_from, &mut self.hours, &mut self.days);
        self.entries += facts.guest_activity.len();
        for cell in &facts.arrived_cells {
            self.entries += cell.members.len() + 20;
            self.arrived_cells.push(cell.clone());
        }
        self.arrived_days.extend_from_slice(&facts.arrived_days);
    }

    fn bytes(&self) -> usize {
        self.entries * 12 + (self.hours.len() + self.days.len()) * 300
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        windowed::commit::<UserDelta>(change, SPACE, self.hours, self.days);
        for days in self.arrived_days {
            commit_arrived_days(change, days);
        }
        for cell in self.arrived_cells {
            commit_arrived_cell(change, cell);
        }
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
