//! Removes days. Each key space removes its own part, and the outline shrinks to the days that remain.

use super::commit::Change;
use super::spaces::{Forgotten, SPACES, pages, traffic, users};
use super::{Outline, Revisions};
use crate::calendar::{Calendar, Days, Period, Window, date_of};
use crate::error::{Result, invalid};

/// A set cannot give back a part, so every day of a month that is rebuilt must still be there.
pub fn check_forgettable(outline: &Outline, calendar: &Calendar, days: Days) -> Result<()> {
    let days = outline.clip(days);
    let month = calendar.window_on(Period::Month, days.first);
    if days.count() > 0 && outline.clip(calendar.days(month)).first < outline.horizons.of(Period::Day) {
        return Err(invalid(format!(
            "{} cannot be forgotten: the month {} would have to be rebuilt from days that have expired",
            date_of(days.first),
            calendar.label(month)
        )));
    }
    Ok(())
}

impl Change {
    pub(super) fn forget(&mut self, asked: Days) -> Result<()> {
        if let Err(error) = check_forgettable(&self.outline, &self.calendar(), asked) {
            // The caller checked too, so a window expired in between.
            tracing::error!(%error, "nothing was forgotten");
            return Ok(());
        }
        self.outline.forgotten.push(asked);
        let stored = Some(self.outline.clip(asked)).filter(|days| days.count() > 0);
        for space in SPACES {
            (space.forget)(self, Forgotten { asked, stored })?;
        }
        if let Some(days) = stored {
            self.outline.revisions.add(Revisions::EVERYTHING);
            self.outline.coverage.remove(days);
            self.narrow_outline(days)?;
        }
        Ok(())
    }

    fn narrow_outline(&mut self, forgotten: Days) -> Result<()> {
        let Some(all) = self.outline.days else { return Ok(()) };
        let remaining = all.iter().filter(|&day| !forgotten.contains(day)).map(Window::day);
        let first = self.first_with_events(remaining.clone())?;
        let last = self.first_with_events(remaining.rev())?;
        let Some((first, last)) = first.zip(last) else {
            self.outline.days = None;
            self.outline.newest = None;
            return Ok(());
        };
        self.outline.days = Some(Days { first, last });
        if last != all.last {
            let hours: Vec<_> = self.calendar().windows(Period::Hour, Days::one(last)).collect();
            self.outline.newest = self.first_with_events(hours.into_iter().rev())?;
        }
        Ok(())
    }

    /// The start of the first of `windows` that has events or, being expired, may have had some.
    fn first_with_events(&self, windows: impl Iterator<Item = Window>) -> Result<Option<i64>> {
        for window in windows {
            if !self.outline.horizons.keeps(&self.calendar(), window) || self.has_cells(window)? {
                return Ok(Some(window.start));
            }
        }
        Ok(None)
    }

    /// A shard may have nothing of a day but pages.
    fn has_cells(&self, window: Window) -> Result<bool> {
        for space in [users::SPACE, traffic::SPACE, pages::SPACE] {
            let mut cursor = self.base.cursor(&space.between(window, self.calendar().next(window)));
            cursor.seek_to_first();
            cursor.status()?;
            if cursor.valid() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
