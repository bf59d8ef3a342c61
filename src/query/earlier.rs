//! Who came before a window, and so who is new in it.

use std::sync::Arc;

use croaring::Bitmap;

use super::Reader;
use super::select::{Filter, Selection};
use crate::calendar::{Days, Period, Window};
use crate::cell::{CellKind, Users, union};
use crate::error::Result;
use crate::event::Activeness;
use crate::numbering::{ANY, Series};

/// Finds the users for whom a window was the first with a filter's event.
pub(super) struct Firsts<'a> {
    reader: &'a Reader<'a>,
    selection: Selection,
    /// Everybody before the next window, once one has been read.
    seen: Option<Bitmap>,
}

impl Firsts<'_> {
    /// For each of some consecutive windows in turn.
    pub fn next(&mut self, window: Window) -> Result<Bitmap> {
        let users = self.reader.window::<Users>(&self.selection, window)?;
        let seen = match &mut self.seen {
            Some(seen) => seen,
            None => self.seen.insert(self.reader.seen_before(&self.selection, window)?),
        };
        let new = users.members.andnot(seen);
        *seen |= &new;
        Ok(new)
    }
}

impl Reader<'_> {
    /// Everybody whom the totals of `selection` held before `window`, expired windows included.
    pub fn seen_before(&self, selection: &Selection, window: Window) -> Result<Bitmap> {
        let period = window.period.max(Period::Day);
        let end = self.calendar.days(window).first;
        let mut parts = self.expired_users(selection, period)?;
        let mut next = self.metadata.days.map_or(end, |days| days.first).max(self.metadata.horizons.of(period));
        while next < end {
            // It does no harm that a window begins before `next`.
            let longest =
                Period::ALL[period as usize..].iter().rev().map(|&period| self.calendar.window_on(period, next));
            let mut usable = longest.filter(|&part| self.keeps(part) && self.calendar.next(part).start <= end);
            let part = usable.next().ok_or_else(|| self.expired(window))?;
            parts.push(self.window(selection, part)?);
            next = self.calendar.next(part).start;
        }
        if window.period == Period::Hour {
            for hour in self.calendar.windows(Period::Hour, Days::one(end)).take_while(|&hour| hour < window) {
                parts.push(self.window(selection, hour)?);
            }
        }
        Ok(union(&parts.iter().map(|part| &part.members).collect::<Vec<_>>()))
    }

    pub fn expired_users(&self, selection: &Selection, period: Period) -> Result<Vec<Arc<Users>>> {
        let selection = self.corrected(selection, |event| {
            Ok(!self.snapshot.users_of_expired(self.who, period, event)?.members.is_empty())
        })?;
        selection.totals.iter().map(|&total| self.snapshot.users_of_expired(self.who, period, total)).collect()
    }

    pub(super) fn firsts(&self, filter: &Filter) -> Firsts<'_> {
        Firsts { reader: self, selection: self.select(CellKind::Users, &filter.without_values()), seen: None }
    }

    /// Whether the series budget may hide events in `days`, or an earlier one that makes somebody not new in them.
    pub fn are_firsts_truncated(&self, filter: &Filter, days: Days) -> Result<bool> {
        let so_far = Days { last: days.last, ..Days::ALL };
        Ok(self.is_truncated::<Users>(filter, None, days)?
            || self.is_truncated::<Users>(&filter.without_values(), None, so_far)?)
    }

    /// Everybody who ever matched.
    pub fn ever(&self, selection: &Selection) -> Result<Bitmap> {
        let Some(days) = self.metadata.days else { return Ok(Bitmap::new()) };
        let years: Vec<_> = self.calendar.windows(Period::Year, days).collect();
        let end = self.calendar.next(years[years.len() - 1]);
        // Only totals of events remember the users of expired years.
        let table = self.snapshot.store.series.read();
        let is_event = |&id: &u32| id == ANY || matches!(**table.get(id), Series::Event { .. });
        let remembers = selection.leaves.is_empty() && selection.totals.iter().all(is_event);
        drop(table);
        if !remembers && !self.keeps(years[0]) {
            return Err(self.expired(years[0]));
        }
        self.seen_before(selection, end)
    }

    /// Everybody with an event or a flag, less the erased.
    pub fn known_users(&self) -> Result<Bitmap> {
        let table = self.snapshot.store.series.read();
        let left_out = table.events().filter(|event| event.activeness.unshifted() != Activeness::Active);
        let totals = left_out.map(|event| event.id).chain([ANY]).collect();
        drop(table);
        let flagged = self.without_aliases(self.snapshot.flagged_users()?.members.clone());
        self.without_erased(self.ever(&Selection::of_totals(totals))?.or(&flagged))
    }
}
