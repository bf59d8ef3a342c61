//! Reads windows of one snapshot for the questions: which cells make up a window.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use croaring::Bitmap;

use super::select::{Filter, Selection, is_activity};
use super::warnings::{Doers, missing_dimension};
use super::{Context, Notes, Reservation};
use crate::calendar::{Calendar, DaySet, Days, Period, Window};
use crate::cell::{Cell, CellKind, Users};
use crate::error::{Kind, Result, unless_unknown};
use crate::event::canonical_id;
use crate::numbering::{ANY, SeriesId};
use crate::shape::Who;
use crate::store::{Cached, Metadata, PeopleByValue, Snapshot, WindowCell, part_of};

/// What a cell of an answer takes as a partial, a row and JSON.
pub(super) const CELL_BYTES: usize = 256;

pub struct Reader<'a> {
    pub snapshot: &'a Snapshot,
    pub metadata: &'a Metadata,
    pub calendar: Calendar,
    pub context: &'a Context,
    /// Takes whatever grows with the answer or with the number of users.
    pub memory: &'a Reservation,
    /// Whom its sets of users stand for.
    pub who: Who,
    /// The asker could have chosen otherwise.
    takes_who: bool,
    pub(super) notes: RefCell<Notes>,
    pub(super) traits: RefCell<BTreeMap<String, Arc<PeopleByValue>>>,
    days_with_events: DaySet,
}

/// Adds cells up a few at a time, so that memory does not grow with their number.
pub(super) fn sum<T: Cached>(cells: impl IntoIterator<Item = Result<Arc<T>>>) -> Result<Arc<T>> {
    let add = |parts: &[Arc<T>]| Arc::new(T::sum(&parts.iter().map(|part| &**part).collect::<Vec<_>>()));
    let mut parts = Vec::new();
    for cell in cells {
        let cell = cell?;
        if !cell.is_empty() {
            parts.push(cell);
        }
        if parts.len() == 64 {
            parts = vec![add(&parts)];
        }
    }
    Ok(if parts.len() == 1 { parts.remove(0) } else { add(&parts) })
}

impl<'a> Reader<'a> {
    pub fn new(snapshot: &'a Snapshot, context: &'a Context, memory: &'a Reservation, who: Option<Who>) -> Self {
        let metadata = &snapshot.metadata;
        Self {
            snapshot,
            metadata,
            calendar: snapshot.store.manifest.calendar,
            context,
            memory,
            who: who.unwrap_or(Who::Users),
            takes_who: who.is_some(),
            traits: RefCell::default(),
            notes: RefCell::default(),
            days_with_events: metadata.coverage.days(),
        }
    }

    pub fn check_time(&self) -> Result<()> {
        self.context.deadline.check()
    }

    pub fn is_only_shard(&self) -> bool {
        self.snapshot.store.manifest.shard.of == 1
    }

    pub(super) fn series_in_use(&self) -> Bitmap {
        Bitmap::from_range(0..self.metadata.series).andnot(self.snapshot.store.series.read().unused())
    }

    pub fn keeps(&self, window: Window) -> bool {
        self.metadata.horizons.keeps(&self.calendar, window)
    }

    pub fn expired(&self, window: Window) -> crate::error::Error {
        Kind::Unknown.error(format!("the {} {} has expired", window.period.name(), self.calendar.label(window)))
    }

    pub fn groups(&self, kind: CellKind, filter: &Filter, by: Option<&str>) -> BTreeMap<String, Selection> {
        let mut groups = filter.groups(&self.snapshot.store.series.read(), kind, by, &self.context.schema.excluded);
        if by.is_none() {
            groups.entry(String::new()).or_default();
        }
        let mut missing = BTreeMap::new();
        for dimension in filter.dimensions(by) {
            // What one shard lacks is unknown on all, even for a value that the shard does not have.
            let mut days = self.context.metadata.coverage.days_without(dimension);
            days.add_all(&self.metadata.coverage.days_without(dimension));
            missing.insert(dimension.to_owned(), days);
        }
        let missing = Arc::new(missing);
        for group in groups.values_mut() {
            group.missing = missing.clone();
        }
        groups
    }

    pub fn select(&self, kind: CellKind, filter: &Filter) -> Selection {
        let selection = self.groups(kind, filter, None).into_values().next().unwrap_or_default();
        Selection { subject: Some(filter.describe()), ..selection }
    }

    pub(super) fn check_dimensions(&self, selection: &Selection, days: Days) -> Result<()> {
        for (dimension, missing) in selection.missing.iter() {
            if let Some(days) = missing.span_within(days) {
                self.notes.borrow_mut().note_missing(dimension, days);
                return Err(Kind::Unknown.error(missing_dimension(dimension, days)));
            }
        }
        Ok(())
    }

    /// `selection`, or what stands in for it if an event that changed sides `has_users`.
    pub(super) fn corrected<'s>(
        &self,
        selection: &'s Selection,
        has_users: impl Fn(SeriesId) -> Result<bool>,
    ) -> Result<&'s Selection> {
        let Some(correction) = &selection.correction else { return Ok(selection) };
        for &event in correction.changed.iter() {
            if has_users(event)? {
                return Ok(&correction.instead);
            }
        }
        Ok(selection)
    }

    /// Whether events past the series budget may be missing from a filtered answer about `days`.
    pub fn is_truncated<T: WindowCell>(&self, filter: &Filter, by: Option<&str>, days: Days) -> Result<bool> {
        let overflow = filter.overflow(&self.snapshot.store.series.read(), by);
        Ok(!overflow.leaves.is_empty()
            && unless_unknown(self.days::<T>(&overflow, days))?.is_none_or(|cell| !cell.is_empty()))
    }

    /// The windows whose cells add up to `window`: itself and, if it is read from its parts, those that are kept.
    /// Its own cell then holds only the parts that have expired.
    fn stored_parts(&self, window: Window, of_leaves: bool) -> Vec<Window> {
        let mut parts = vec![window];
        if let Some(period) = part_of(window.period, of_leaves) {
            for part in self.calendar.windows(period, self.metadata.clip(self.calendar.days(window))) {
                if self.keeps(part) && self.days_with_events.touches(self.calendar.days(part)) {
                    parts.push(part);
                }
            }
        }
        parts
    }

    /// The totals of the events that count for a question about any event.
    fn counted_events(&self, kind: CellKind) -> Vec<SeriesId> {
        let excluded = &self.context.schema.excluded;
        let mut events = Vec::new();
        for event in self.snapshot.store.series.read().events() {
            if kind == CellKind::Traffic || is_activity(event.name, event.activeness, excluded) {
                events.push(event.id);
            }
        }
        events
    }

    pub fn window<T: WindowCell>(&self, selection: &Selection, window: Window) -> Result<Arc<T>> {
        let cell = self.window_of::<T>(self.who, selection, window)?;
        let has_guests = self.context.metadata.people.counts.guests > 0;
        if T::KIND == CellKind::Users
            && self.who == Who::Users
            && self.takes_who
            && has_guests
            && let Some(subject) = &selection.subject
        {
            let known = self.notes.borrow().doers_of(subject);
            if !cell.is_empty() {
                self.notes.borrow_mut().note_doers(subject, Doers::Users);
            } else if known.is_none() && !self.window_of::<T>(Who::People, selection, window)?.is_empty() {
                self.notes.borrow_mut().note_doers(subject, Doers::OnlyGuests);
            }
        }
        Ok(cell)
    }

    fn window_of<T: WindowCell>(&self, who: Who, selection: &Selection, window: Window) -> Result<Arc<T>> {
        self.check_time()?;
        if !self.keeps(window) {
            return Err(self.expired(window));
        }
        let days = self.calendar.days(window);
        self.check_dimensions(selection, days)?;
        if !self.days_with_events.touches(days) {
            return Ok(Arc::default());
        }
        let parts_of_totals = self.stored_parts(window, false);
        let selection = self.corrected(selection, |event| {
            for &part in &parts_of_totals {
                if !Users::read(self.snapshot, who, part, event)?.is_empty() {
                    return Ok(true);
                }
            }
            Ok(false)
        })?;
        if window.period == Period::Hour && selection.totals == [ANY] {
            // Hours are stored by event only.
            return T::read_sum(self.snapshot, who, window, &self.counted_events(T::KIND));
        }

        let cells_of = |part| selection.totals.iter().map(move |&total| T::read(self.snapshot, who, part, total));
        let of_totals = parts_of_totals.into_iter().flat_map(cells_of);
        let parts_of_leaves = if selection.leaves.is_empty() { Vec::new() } else { self.stored_parts(window, true) };
        let of_leaves = parts_of_leaves.into_iter().map(|part| {
            self.check_time()?;
            T::read_sum(self.snapshot, who, part, &selection.leaves)
        });
        sum(of_totals.chain(of_leaves))
    }

    /// Reads whole years and months where `days` holds them, which also reaches back past expired days.
    pub fn days<T: WindowCell>(&self, selection: &Selection, days: Days) -> Result<Arc<T>> {
        let mut windows = Vec::new();
        let mut next = days.first;
        while next <= days.last {
            let longer =
                [Period::Year, Period::Month, Period::Week].map(|period| self.calendar.window_on(period, next));
            let fits = |&window: &Window| {
                let is_needed = window.period != Period::Week || !self.keeps(Window::day(next));
                is_needed && window.start == next && self.calendar.days(window).last <= days.last && self.keeps(window)
            };
            let window = longer.into_iter().find(fits).unwrap_or(Window::day(next));
            next = self.calendar.next(window).start;
            windows.push(window);
        }
        sum(windows.into_iter().map(|window| self.window(selection, window)))
    }

    pub fn without_erased(&self, mut users: Bitmap) -> Result<Bitmap> {
        users.andnot_inplace(&self.snapshot.erased_users()?.members);
        Ok(users)
    }

    /// These users as the question counts them. Among people, an alias has nothing of its own.
    pub fn without_aliases(&self, mut users: Bitmap) -> Bitmap {
        if self.who != Who::Users {
            users.andnot_inplace(self.snapshot.follows.linked());
        }
        users
    }

    /// The number of a user who was seen and not erased.
    pub fn user(&self, id: &str) -> Result<Option<u32>> {
        let number = self.snapshot.user_number(self.snapshot.store.manifest.hash_key.fingerprint(canonical_id(id)))?;
        let erased = self.snapshot.erased_users()?;
        Ok(number.filter(|&number| !erased.members.contains(number)))
    }
}
