//! Who has which date in their own calendar. That is the event's day, unless it had a user's zone or made up a date.

use std::sync::Arc;

use super::Reader;
use super::reader::sum;
use super::select::{Filter, Selection};
use crate::calendar::{Day, Window};
use crate::cell::{CellKind, Users};
use crate::error::Result;
use crate::numbering::SeriesId;
use crate::store::spaces::dates::DateTotals;

pub(super) struct Dates {
    /// The events whose days are their dates.
    pub plain: Selection,
    pub shifted: Vec<SeriesId>,
}

impl Dates {
    /// Of one event or, without, of any activity.
    pub fn new(event: &Option<String>, reader: &Reader) -> Self {
        let mut totals = DateTotals::default();
        if let Some(event) = event {
            totals = reader.snapshot.date_totals_of(event);
        } else {
            let any = Filter::default();
            for event in reader.snapshot.store.series.read().events() {
                if any.takes_event(event.name, event.activeness, &reader.context.schema.excluded) {
                    totals.add(event.id, event.activeness);
                }
            }
            if totals.shifted.is_empty() {
                // One total has them all.
                return Self { plain: reader.select(CellKind::Users, &any), shifted: Vec::new() };
            }
        }
        Self { plain: Selection::of_totals(totals.plain), shifted: totals.shifted }
    }

    pub fn users_on(&self, date: Day, reader: &Reader) -> Result<Arc<Users>> {
        let shifted = reader.snapshot.shifted_to(date, &self.shifted)?;
        sum(shifted.into_iter().map(Ok).chain([reader.window(&self.plain, Window::day(date))]))
    }

    pub fn is_shifted_to(&self, date: Day, user: u32, reader: &Reader) -> Result<bool> {
        Ok(reader.snapshot.shifted_to(date, &self.shifted)?.iter().any(|users| users.members.contains(user)))
    }

    /// Whether the user has the date. Fails as unknown if that has expired.
    pub fn has(&self, date: Day, user: u32, reader: &Reader) -> Result<bool> {
        if !reader.keeps(Window::day(date)) {
            return Err(reader.expired(Window::day(date)));
        }
        for &total in &self.plain.totals {
            let one = Selection { totals: vec![total], ..self.plain.clone() };
            if reader.window::<Users>(&one, Window::day(date))?.members.contains(user) {
                return Ok(true);
            }
        }
        self.is_shifted_to(date, user, reader)
    }
}
