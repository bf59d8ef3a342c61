//! `y`: each event with a revenue, for as long as its day is kept. `event_lists.rs` has its keys and values.
//!
//! A visit that has neither a user nor a guest is the payment of `NOBODY`.

use std::collections::BTreeSet;

use croaring::Bitmap;

use super::event_lists::{self, Column, PendingEvents};
use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::calendar::{DaySet, Days, Period};
use crate::cell::CellKind;
use crate::error::Result;
use crate::event::SideRef;
use crate::limits;
use crate::numbering::handover::EventList;
use crate::numbering::{Facts, NOBODY};
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::event_rows::{self, Row, origin_of};
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

pub(super) const SPACE: Space = Space(b'y');

#[derive(Default)]
pub(super) struct PaymentSpace {
    events: PendingEvents,
    currencies: BTreeSet<String>,
    unreadable: u64,
    unreadable_days: DaySet,
}

impl PaymentSpace {
    fn add(&mut self, column: Column, row: Row) {
        let Some((_, currency)) = row.amount else {
            self.unreadable += 1;
            self.unreadable_days.add(Days::one(column.day));
            return;
        };
        if self.currencies.len() < limits::LISTED_CURRENCIES && !self.currencies.contains(currency) {
            self.currencies.insert(currency.into());
        }
        self.events.add(column, std::iter::once(Row { page: "", ..row }));
    }
}

impl KeySpace for PaymentSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        self.events.add_arrived(EventList::Payments, facts);
        if facts.batch.amounts.is_empty() {
            return;
        }
        for fact in facts.activity.iter().chain(facts.guest_activity.iter()) {
            if fact.detail.amount != SideRef::default() {
                let (column, row) = event_lists::row_of(fact, facts);
                self.add(column, row);
            }
        }
        for visit in facts.visits.iter().filter(|visit| visit.amount != SideRef::default()) {
            let column = Column { day: visit.day.into(), is_visit: true, event: visit.series.event };
            let time = (i64::from(visit.second) * 1000 - origin_of(column.day)) as u32;
            let amount = facts.batch.readable_amount(visit.amount);
            self.add(
                column,
                Row { subject: NOBODY, time, leaf: visit.series.leaf, is_date_only: false, page: "", amount },
            );
        }
    }

    fn bytes(&self) -> usize {
        self.events.bytes()
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        let journeys = &mut change.metadata.journeys;
        journeys.unreadable_revenues += self.unreadable;
        journeys.with_unreadable_revenue.add_all(&self.unreadable_days);
        journeys.add_currencies(self.currencies);
        let first_day = change.metadata.horizons.of(Period::Day);
        self.events.commit(change, SPACE, first_day, &Bitmap::new())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        event_rows::merge(parts)
    }

    fn check(snapshot: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        event_lists::check(snapshot, value)
    }

    fn expire(change: &mut Change, expiry: Expiry) -> Result<()> {
        let Expiry::Windows { period: Period::Day, end, .. } = expiry else { return Ok(()) };
        event_lists::remove_days(change, SPACE, Days { first: 0, last: end - 1 })
    }

    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()> {
        change.metadata.journeys.without_revenue.remove(forgotten.asked);
        change.metadata.journeys.with_unreadable_revenue.remove(forgotten.asked);
        // A wrong mapping may have filled the list.
        let base = change.base.clone();
        change.metadata.journeys.currencies.clear();
        base.scan_past_cache(SPACE.bounds(), |key, value| {
            if !forgotten.asked.contains(Column::of(Key::decode(key)?).day) {
                let names = event_rows::chunks(value)?.flat_map(|chunk| chunk.texts);
                change.metadata.journeys.add_currencies(names.map(String::from).collect());
            }
            Ok(())
        })?;
        event_lists::remove_days(change, SPACE, forgotten.asked)
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // Revenue stays as it was.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        event_lists::reshard(to, key, value)
    }
}
