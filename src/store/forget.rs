//! Removes days. Each key space removes its own part, and the metadata shrinks to the days that remain.

use super::commit::Change;
use super::spaces::{Forgotten, SPACES, guests, pages, traffic, users};
use super::{Metadata, Revisions};
use crate::calendar::{Calendar, Days, Period, Window, date_of};
use crate::error::{Result, invalid};

/// A set cannot give back a part, so every day of a month that is rebuilt must still be there.
pub fn check_forgettable(metadata: &Metadata, calendar: &Calendar, days: Days) -> Result<()> {
    let days = metadata.clip(days);
    let month = calendar.window_on(Period::Month, days.first);
    if days.count() > 0 && metadata.clip(calendar.days(month)).first < metadata.horizons.of(Period::Day) {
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
        if let Err(error) = check_forgettable(&self.metadata, &self.calendar(), asked) {
            // The caller checked too, so a window expired in between.
            tracing::error!(%error, "nothing was forgotten");
            return Ok(());
        }
        self.metadata.forgotten.push(asked);
        let stored = Some(self.metadata.clip(asked)).filter(|days| days.count() > 0);
        for space in SPACES {
            (space.forget)(self, Forgotten { asked, stored })?;
        }
        if let Some(days) = stored {
            self.metadata.revisions.add(Revisions::EVERYTHING);
            self.metadata.coverage.remove(days);
            self.narrow_metadata(days)?;
        }
        Ok(())
    }

    fn narrow_metadata(&mut self, forgotten: Days) -> Result<()> {
        let Some(all) = self.metadata.days else { return Ok(()) };
        let remaining = all.iter().filter(|&day| !forgotten.contains(day)).map(Window::day);
        let first = self.first_with_events(remaining.clone())?;
        let last = self.first_with_events(remaining.rev())?;
        let Some((first, last)) = first.zip(last) else {
            self.metadata.days = None;
            self.metadata.newest = None;
            return Ok(());
        };
        self.metadata.days = Some(Days { first, last });
        if last != all.last {
            let hours: Vec<_> = self.calendar().windows(Period::Hour, Days::one(last)).collect();
            // Pages have no hours.
            let first_hour = hours.first().map(|hour| hour.start);
            self.metadata.newest = self.first_with_events(hours.into_iter().rev())?.or(first_hour);
        }
        Ok(())
    }

    /// The start of the first of `windows` that has events or, being expired, may have had some.
    fn first_with_events(&self, windows: impl Iterator<Item = Window>) -> Result<Option<i64>> {
        for window in windows {
            if !self.metadata.horizons.keeps(&self.calendar(), window) || self.has_cells(window)? {
                return Ok(Some(window.start));
            }
        }
        Ok(None)
    }

    /// A shard may have nothing of a day but pages.
    fn has_cells(&self, window: Window) -> Result<bool> {
        for space in [users::SPACE, guests::SPACE, traffic::SPACE, pages::SPACE] {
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
