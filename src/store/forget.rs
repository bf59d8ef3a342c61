//! Removes days, and rebuilds the months around them from what remains.

use std::collections::BTreeMap;

use super::commit::Change;
use super::{Outline, Revisions};
use crate::calendar::{Calendar, Day, DaySet, Days, Period, Window, date_of};
use crate::codec;
use crate::error::{Result, invalid};
use crate::fold::{ANY, Key, Space, cell};

/// These start the names of positions whose value is the [`DaySet`] that was imported from some bytes. Only format 1
/// wrote the first kind.
pub const TEXT_MARKS: &[u8] = b"file:";
pub const PARQUET_MARKS: &[u8] = b"parquet:";

/// A set cannot give back a part, so every day of a month that is rebuilt must still be there.
pub fn check_forgettable(outline: &Outline, calendar: &Calendar, days: Days) -> Result<()> {
    let days = outline.clip(days);
    let month = calendar.window_on(Period::Month, days.first);
    if days.count() > 0 && outline.clip(calendar.days(month)).first < outline.horizons.of(Period::Day) {
        let (first, label) = (date_of(days.first), calendar.label(month));
        return Err(invalid(format!(
            "{first} cannot be forgotten: the month {label} would have to be rebuilt from days that have expired"
        )));
    }
    Ok(())
}

impl Change {
    pub(super) fn forget(&mut self, asked: Days) -> Result<()> {
        let (calendar, base, days) = (self.calendar(), self.base.clone(), self.outline.clip(asked));
        if let Err(error) = check_forgettable(&self.outline, &calendar, asked) {
            // The caller checked too, so a window expired in between.
            tracing::error!(%error, "nothing was forgotten");
            return Ok(());
        }
        self.outline.forgotten.push(asked);
        for (name, done) in [base.positions(TEXT_MARKS)?, base.positions(PARQUET_MARKS)?].concat() {
            let mut done: DaySet = codec::decode(&done)?;
            done.remove(asked);
            self.writes.put(Space::Positions.named(&name), codec::encode(&done));
        }
        if days.count() == 0 {
            return Ok(());
        }

        let bounds = |space, period| {
            Key::between(space, calendar.window_on(period, days.first), calendar.window_on(period, days.last + 1))
        };
        let minute = |day| Window::day(calendar.first_second(Window::day(day)) / 60);
        self.remove(Key::between(Space::Online, minute(days.first), minute(days.last + 1)));
        self.remove(bounds(Space::Pages, Period::Day));
        self.remove(Space::Claims.bounds());
        for space in [Space::Users, Space::Traffic] {
            self.remove(bounds(space, Period::Hour));
            self.remove(bounds(space, Period::Day));
            calendar.windows(Period::Month, days).try_for_each(|month| self.rebuild(space, month, days))?;
        }
        self.outline.revisions.add(Revisions::EVERYTHING);
        self.outline.coverage.remove(days);
        self.retire_series(days)?;
        self.narrow_outline(days)
    }

    /// Only totals are rebuilt: a leaf's month holds nothing but expired days.
    fn rebuild(&mut self, space: Space, month: Window, forgotten: Days) -> Result<()> {
        let (calendar, base) = (self.calendar(), self.base.clone());
        let is_total = |key: &Key| !base.store.series.read().is_leaf(key.slot);
        base.scan(Key::between(space, month, calendar.next(month)), |key, _| {
            Key::decode(key).map(|decoded| is_total(&decoded).then(|| self.writes.removals.delete(key))).map(drop)
        })?;

        let mut sums: BTreeMap<u32, Vec<u8>> = BTreeMap::new();
        for part in calendar.days(month).iter().filter(|&day| !forgotten.contains(day)).map(Window::day) {
            base.scan(Key::between(space, part, calendar.next(part)), |key, value| {
                if let Some(key) = Some(Key::decode(key)?).filter(is_total) {
                    let sum = sums.get(&key.slot).map_or(Ok(value.into()), |sum| cell::merge(space, &[sum, value]))?;
                    sums.insert(key.slot, sum);
                }
                Ok(())
            })?;
        }
        sums.into_iter().for_each(|(slot, sum)| self.writes.put(Key::cell(space, month, slot).encode(), sum));
        Ok(())
    }

    fn narrow_outline(&mut self, forgotten: Days) -> Result<()> {
        let (calendar, base) = (self.calendar(), self.base.clone());
        let Some(all) = self.outline.days else { return Ok(()) };
        let has_cells = |window: Window| {
            [Space::Users, Space::Traffic].into_iter().try_fold(false, |found, space| {
                let mut cursor = base.cursor(&Key::between(space, window, calendar.next(window)));
                cursor.seek(Key::cell(space, window, ANY).encode());
                cursor.status().map(|()| found || cursor.valid())
            })
        };
        let first_with_cells = |windows: &mut dyn Iterator<Item = Window>| -> Result<Option<i64>> {
            for window in windows {
                // An expired day may have had events.
                if !self.outline.horizons.keeps(&calendar, window) || has_cells(window)? {
                    return Ok(Some(window.start));
                }
            }
            Ok(None)
        };
        let remaining = || all.iter().filter(|&day| !forgotten.contains(day)).map(Window::day);
        let ends: Option<(Day, Day)> =
            first_with_cells(&mut remaining())?.zip(first_with_cells(&mut remaining().rev())?);
        self.outline.newest = match ends {
            Some((_, last)) if last == all.last => self.outline.newest,
            Some((_, last)) => {
                let hours: Vec<_> = calendar.windows(Period::Hour, Days::one(last)).collect();
                first_with_cells(&mut hours.into_iter().rev())?
            }
            None => None,
        };
        self.outline.days = ends.map(|(first, last)| Days { first, last });
        Ok(())
    }
}
