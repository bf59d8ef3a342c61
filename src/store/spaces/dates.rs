//! `b`: the users for whom an event marked another date than its day in the store's zone.
//!
//! Key: the date with the [`Origin`] of the mark, and the event's total. Value: a [`Users`] cell. Such events have totals
//! of their own, so a calendar is the days of the other totals together with these.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::users::{self, check_members};
use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::calendar::{Day, Days, Period, Window};
use crate::cell::CellKind;
use crate::cell::{CellDelta, UserDelta, Users};
use crate::error::Result;
use crate::event::Activeness;
use crate::numbering::Facts;
use crate::numbering::SeriesId;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

const SPACE: Space = Space(b'b');

/// On which of the store's days the event was, so that `forget` finds its mark.
#[derive(Clone, Copy)]
enum Origin {
    DayBefore,
    DayAfter,
    /// Such a mark goes with its date.
    FurtherOff,
}

const ORIGINS: i64 = 3;

fn key_of(date: Day, origin: Origin, event: SeriesId) -> Key {
    SPACE.key(date * ORIGINS + origin as i64, event)
}

fn day_of_event(key: Key) -> Day {
    key.start / ORIGINS + [-1, 1, 0][(key.start % ORIGINS) as usize]
}

#[derive(Default)]
pub(super) struct DateSpace {
    marks: BTreeMap<Key, Vec<u32>>,
    count: usize,
}

impl KeySpace for DateSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = Some(CellKind::Users);

    fn fold(&mut self, facts: &Facts) {
        for fact in facts.activity.iter().filter(|fact| fact.detail.date_shift != 0) {
            let origin = match fact.detail.date_shift {
                1 => Origin::DayBefore,
                -1 => Origin::DayAfter,
                _ => Origin::FurtherOff,
            };
            self.marks.entry(key_of(fact.date().max(0), origin, fact.series.event)).or_default().push(fact.user);
            self.count += 1;
        }
    }

    fn bytes(&self) -> usize {
        self.count * 8 + self.marks.len() * 200
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        for (key, users) in self.marks {
            let date = key.start / ORIGINS;
            if date >= change.metadata.horizons.of(Period::Day) {
                change.metadata.shifted_dates = Days::span_of(change.metadata.shifted_dates, Some(Days::one(date)));
                change.merge(key, UserDelta::of(users).encode());
            }
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        UserDelta::merge(parts)
    }

    fn check(snapshot: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        check_members(snapshot, value)
    }

    fn expire(change: &mut Change, expiry: Expiry) -> Result<()> {
        if let Expiry::Windows { period: Period::Day, end, .. } = expiry
            && change.metadata.shifted_dates.is_some()
        {
            change.purge_range(SPACE.starting(0..end.max(0) * ORIGINS));
        }
        Ok(())
    }

    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()> {
        let base = change.base.clone();
        base.scan(SPACE.bounds(), |key, _| {
            if forgotten.asked.contains(day_of_event(Key::decode(key)?)) {
                change.delete_key(key);
            }
            Ok(())
        })
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // Past counts stay.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        let key = Key::decode(key)?;
        to.split_users(value, &[Key { slot: to.series(key.slot), ..key }])
    }
}

/// The totals of some events.
#[derive(Default)]
pub struct DateTotals {
    /// Their days are their dates.
    pub plain: Vec<SeriesId>,
    pub shifted: Vec<SeriesId>,
}

impl DateTotals {
    pub fn add(&mut self, total: SeriesId, activeness: Activeness) {
        if activeness == activeness.unshifted() { self.plain.push(total) } else { self.shifted.push(total) }
    }
}

impl Snapshot {
    pub fn date_totals_of(&self, event: &str) -> DateTotals {
        let table = self.store.series.read();
        let mut totals = DateTotals::default();
        for activeness in Activeness::ALL {
            if let Some(total) = table.id(&crate::numbering::Series::Event { name: event.into(), activeness }) {
                totals.add(total, activeness);
            }
        }
        totals
    }

    /// Those for whom the events of `shifted` marked this date.
    pub fn shifted_to(&self, date: Day, shifted: &[SeriesId]) -> Result<Vec<Arc<Users>>> {
        let mut cells = Vec::new();
        if self.metadata.shifted_dates.is_some_and(|dates| dates.contains(date)) {
            for &event in shifted {
                for origin in [Origin::DayBefore, Origin::DayAfter, Origin::FurtherOff] {
                    cells.push(self.cached(key_of(date, origin, event))?);
                }
            }
        }
        Ok(cells)
    }

    /// Between them, they hold everybody who has this date.
    pub fn marked_on(&self, date: Day, totals: &DateTotals) -> Result<Vec<Arc<Users>>> {
        let mut cells = self.shifted_to(date, &totals.shifted)?;
        for &total in &totals.plain {
            cells.push(self.cached(users::SPACE.key_in(Window::day(date), total))?);
        }
        Ok(cells)
    }
}
