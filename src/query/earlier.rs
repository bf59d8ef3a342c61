//! Who came before a window, and so who is new in it.

use std::sync::Arc;

use croaring::Bitmap;

use super::Reader;
use super::select::{Filter, Selection};
use crate::calendar::{Days, Period, Window};
use crate::error::Result;
use crate::event::Activeness;
use crate::fold::cell::{Users, union};
use crate::fold::{ANY, Key, Space};

impl Reader<'_> {
    /// Everybody whom the totals of `selection` held before `window`, expired windows included.
    pub fn seen_before(&self, selection: &Selection, window: Window) -> Result<Bitmap> {
        let period = window.period.max(Period::Day);
        let end = self.calendar.days(window).first;
        let mut parts = self.expired_users(selection, period)?;
        let mut next = self.outline.days.map_or(end, |days| days.first).max(self.outline.horizons.of(period));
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
        let selection = self.corrected(selection, [Key::before(period, ANY)].into_iter())?;
        selection.totals.iter().map(|&total| self.snapshot.cell(Key::before(period, total))).collect()
    }

    /// The users for whom each of the consecutive `windows` was the first with the filter's event.
    pub fn firsts(&self, filter: &Filter, windows: &[Window]) -> impl Iterator<Item = Result<Bitmap>> {
        let (selection, mut seen) = (self.select(Space::Users, &filter.without_values()), None);
        windows.iter().map(move |&window| {
            let users = self.window::<Users>(&selection, window)?;
            let seen = match &mut seen {
                Some(seen) => seen,
                None => seen.insert(self.seen_before(&selection, window)?),
            };
            let new = users.members.andnot(seen);
            *seen |= &new;
            Ok(new)
        })
    }

    /// Whether the series budget may hide events in `days`, or an earlier one that makes somebody not new in them.
    pub fn are_firsts_truncated(&self, filter: &Filter, days: Days) -> Result<bool> {
        let so_far = Days { last: days.last, ..Days::ALL };
        Ok(self.is_truncated::<Users>(filter, None, days)?
            || self.is_truncated::<Users>(&filter.without_values(), None, so_far)?)
    }

    /// Everybody who ever matched.
    pub fn ever(&self, selection: &Selection) -> Result<Bitmap> {
        let Some(days) = self.outline.days else { return Ok(Bitmap::new()) };
        let years: Vec<_> = self.calendar.windows(Period::Year, days).collect();
        let end = self.calendar.next(years[years.len() - 1]);
        // Only totals of events remember the users of expired years.
        let table = self.snapshot.store.series.read();
        let is_event = |&id: &u32| id == ANY || matches!(**table.get(id), crate::fold::Series::Event { .. });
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
        let left_out = table.events().filter(|event| event.activeness != Activeness::Active);
        let totals = left_out.map(|event| event.id).chain([ANY]).collect();
        drop(table);
        let flagged = self.snapshot.cell::<Users>(Key::FLAGGED)?;
        self.without_erased(self.ever(&Selection::of_totals(totals))?.or(&flagged.members))
    }
}
