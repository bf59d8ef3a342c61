//! Reads windows of one snapshot for the questions: which cells make up a window.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use croaring::Bitmap;

use super::merge::Trend;
use super::params::check_cells;
use super::select::{Filter, Selection, is_activity};
use super::warnings::missing_dimension;
use super::{Context, Notes, Reservation};
use crate::calendar::{Calendar, DaySet, Days, Period, Window};
use crate::error::{Kind, Result, unless_unknown};
use crate::event::{NONE, canonical_id};
use crate::fold::cell::Users;
use crate::fold::{ANY, Key, Space, part_of};
use crate::store::{Cached, Outline, Snapshot};

/// What a cell of an answer takes as a partial, a row and JSON.
pub(super) const CELL_BYTES: usize = 256;

pub struct Reader<'a> {
    pub snapshot: &'a Snapshot,
    pub outline: &'a Outline,
    pub calendar: Calendar,
    pub context: &'a Context,
    /// Takes whatever grows with the answer or with the number of users.
    pub memory: &'a Reservation,
    pub(super) notes: RefCell<Notes>,
    days_with_events: DaySet,
}

/// Adds cells up a few at a time, so that memory does not grow with their number.
pub(super) fn sum<T: Cached>(cells: impl IntoIterator<Item = Result<Arc<T>>>) -> Result<Arc<T>> {
    let add = |parts: &[Arc<T>]| Arc::new(T::sum(&parts.iter().map(|part| &**part).collect::<Vec<_>>()));
    let mut parts = Vec::new();
    for cell in cells {
        parts.extend(Some(cell?).filter(|cell| !cell.is_empty()));
        if parts.len() == 64 {
            parts = vec![add(&parts)];
        }
    }
    Ok(if parts.len() == 1 { parts.remove(0) } else { add(&parts) })
}

impl<'a> Reader<'a> {
    pub fn new(snapshot: &'a Snapshot, context: &'a Context, memory: &'a Reservation) -> Self {
        let (outline, calendar) = (&snapshot.outline, snapshot.store.manifest.calendar);
        Self {
            snapshot,
            outline,
            calendar,
            context,
            memory,
            notes: RefCell::default(),
            days_with_events: outline.coverage.days(),
        }
    }

    pub fn check_time(&self) -> Result<()> {
        self.context.deadline.check()
    }

    pub fn is_only_shard(&self) -> bool {
        self.snapshot.store.manifest.shard.of == 1
    }

    pub(super) fn series_in_use(&self) -> Bitmap {
        Bitmap::from_range(0..self.outline.series).andnot(self.snapshot.store.series.read().unused())
    }

    pub fn keeps(&self, window: Window) -> bool {
        self.outline.horizons.keeps(&self.calendar, window)
    }

    pub fn expired(&self, window: Window) -> crate::error::Error {
        Kind::Unknown.error(format!("the {} {} has expired", window.period.name(), self.calendar.label(window)))
    }

    pub fn groups(&self, space: Space, filter: &Filter, by: Option<&str>) -> BTreeMap<String, Selection> {
        let mut groups = filter.groups(&self.snapshot.store.series.read(), space, by, &self.context.schema.excluded);
        if by.is_none() {
            groups.entry(String::new()).or_default();
        }
        let mut missing = BTreeMap::new();
        for dimension in filter.dimensions(by) {
            // What one shard lacks is unknown on all, even for a value that the shard does not have.
            let mut days = self.context.outline.coverage.days_without(dimension);
            days.add_all(&self.outline.coverage.days_without(dimension));
            missing.insert(dimension.to_owned(), days);
        }
        let missing = Arc::new(missing);
        for group in groups.values_mut() {
            group.missing = missing.clone();
        }
        groups
    }

    pub fn select(&self, space: Space, filter: &Filter) -> Selection {
        self.groups(space, filter, None).into_values().next().unwrap_or_default()
    }

    fn check_dimensions(&self, selection: &Selection, days: Days) -> Result<()> {
        for (dimension, missing) in selection.missing.iter() {
            if let Some(days) = missing.span_within(days) {
                self.notes.borrow_mut().note_missing(dimension, days);
                return Err(Kind::Unknown.error(missing_dimension(dimension, days)));
            }
        }
        Ok(())
    }

    /// `selection`, or what stands in for it if a changed event has users under any of `keys`.
    pub(super) fn corrected<'s>(
        &self,
        selection: &'s Selection,
        keys: impl Iterator<Item = Key>,
    ) -> Result<&'s Selection> {
        let Some(correction) = &selection.correction else { return Ok(selection) };
        for key in keys {
            for &slot in correction.changed.iter() {
                if !self.snapshot.cell::<Users>(Key { slot, ..key })?.members.is_empty() {
                    return Ok(&correction.instead);
                }
            }
        }
        Ok(selection)
    }

    /// Whether events past the series budget may be missing from a filtered answer about `days`.
    pub fn is_truncated<T: Cached>(&self, filter: &Filter, by: Option<&str>, days: Days) -> Result<bool> {
        let overflow = filter.overflow(&self.snapshot.store.series.read(), by);
        Ok(!overflow.leaves.is_empty()
            && unless_unknown(self.days::<T>(&overflow, days))?.is_none_or(|cell| !cell.is_empty()))
    }

    pub fn window<T: Cached>(&self, selection: &Selection, window: Window) -> Result<Arc<T>> {
        self.check_time()?;
        if !self.keeps(window) {
            return Err(self.expired(window));
        }
        let days = self.calendar.days(window);
        self.check_dimensions(selection, days)?;
        if !self.days_with_events.touches(days) {
            return Ok(Arc::default());
        }
        // A window that is read from its parts has a cell only for those that have expired.
        let with_parts = |part: Option<Period>| {
            let parts = part.into_iter().flat_map(|part| self.calendar.windows(part, self.outline.clip(days)));
            let is_stored =
                |&part: &Window| self.keeps(part) && self.days_with_events.touches(self.calendar.days(part));
            [window].into_iter().chain(parts.filter(is_stored))
        };
        let key = |window, slot| Key::cell(T::SPACE, window, slot);
        let selection =
            self.corrected(selection, with_parts(part_of(window.period, false)).map(|part| key(part, ANY)))?;
        let (mut totals, mut scanned) = (&selection.totals[..], &selection.leaves[..]);
        let every_event: Vec<_>;
        if window.period == Period::Hour && totals == [ANY] {
            // Hours are stored by event only.
            let table = self.snapshot.store.series.read();
            let excluded = &self.context.schema.excluded;
            let counted = table
                .events()
                .filter(|event| T::SPACE == Space::Traffic || is_activity(event.name, event.activeness, excluded));
            every_event = counted.map(|event| event.id).collect();
            (totals, scanned) = (&[], &every_event);
        }

        let scan = |window| {
            self.check_time()?;
            let mut values = Vec::new();
            self.snapshot.scan_slots(key(window, 0), scanned, |value| {
                values.push(value.to_vec());
                Ok(())
            })?;
            T::decode(&values.iter().map(Vec::as_slice).collect::<Vec<_>>()).map(Arc::new)
        };
        let of_leaves = with_parts(part_of(window.period, true));
        let scans = of_leaves.take_while(|_| !scanned.is_empty()).map(scan);
        let of_totals = with_parts(part_of(window.period, false));
        let cells = of_totals.flat_map(|part| totals.iter().map(move |&total| self.snapshot.cell(key(part, total))));
        sum(cells.chain(scans))
    }

    /// Reads whole years and months where `days` holds them, which also reaches back past expired days.
    pub fn days<T: Cached>(&self, selection: &Selection, days: Days) -> Result<Arc<T>> {
        let (mut next, mut windows) = (days.first, Vec::new());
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

    /// The days that `windows` touch.
    pub fn span(&self, windows: &[Window]) -> Days {
        self.calendar.days(windows[0]).spanning(self.calendar.days(windows[windows.len() - 1]))
    }

    /// Measures the cell that `read` gives for each window, for the filter and for each value of `by`.
    pub fn trend<T: Cached, M>(
        &self,
        (filter, by, windows): (&Filter, Option<&str>, &[Window]),
        cell_limit: usize,
        read: impl Fn(&Selection, Window) -> Result<Arc<T>>,
        measure: impl Fn(&T) -> Result<M>,
    ) -> Result<Trend<M>> {
        let selection = self.select(T::SPACE, filter);
        let mut by_value = BTreeMap::new();
        for (value, group) in by.map(|by| self.groups(T::SPACE, filter, Some(by))).unwrap_or_default() {
            let mut has_events = false;
            let mut measured = |window| {
                read(&group, window).inspect(|cell| has_events |= !cell.is_empty()).and_then(|cell| measure(&cell))
            };
            let row = windows.iter().map(|&window| unless_unknown(measured(window))).collect::<Result<_>>()?;
            // Days without the dimension get a row of nulls, even where no value is known.
            if has_events || (value == NONE && self.check_dimensions(&group, self.span(windows)).is_err()) {
                self.memory.add(windows.len() * (CELL_BYTES + 2 * value.len()))?;
                by_value.insert(value, row);
            }
            check_cells(by_value.len() * windows.len(), cell_limit)?;
        }
        let overall = |&window| unless_unknown(read(&selection, window).and_then(|cell| measure(&cell)));
        let total = match windows[0].period {
            Period::Day if self.keeps(windows[0]) => self.days(&selection, self.span(windows)),
            _ => sum(windows.iter().map(|&window| self.window(&selection, window))),
        };
        Ok(Trend {
            overall: windows.iter().map(overall).collect::<Result<_>>()?,
            by_value,
            total: unless_unknown(total.and_then(|cell| measure(&cell)))?,
            truncated: self.is_truncated::<T>(filter, by, self.span(windows))?,
        })
    }

    pub fn without_erased(&self, mut users: Bitmap) -> Result<Bitmap> {
        users.andnot_inplace(&self.snapshot.cell::<Users>(Key::ERASED)?.members);
        Ok(users)
    }

    /// The number of a user who was seen and not erased.
    pub fn user(&self, id: &str) -> Result<Option<u32>> {
        let number = self.snapshot.user_number(self.snapshot.store.manifest.hash_key.fingerprint(canonical_id(id)))?;
        let erased = self.snapshot.cell::<Users>(Key::ERASED)?;
        Ok(number.filter(|&number| !erased.members.contains(number)))
    }
}
