//! What has expired.

use serde::{Deserialize, Serialize};

use crate::calendar::{Calendar, Day, Period, Window};

/// The period from whose cells a leaf's or a total's `whole` is read: few to read, and far less to write.
pub fn part_of(whole: Period, is_leaf: bool) -> Option<Period> {
    match (whole, is_leaf) {
        (Period::Week, _) | (Period::Month | Period::Year, true) => Some(Period::Day),
        (Period::Year, false) => Some(Period::Month),
        _ => None,
    }
}

/// The first day that is still kept. Horizons only move forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Horizons {
    /// By [`Period`]. Each is the first day of a window.
    pub periods: [Day; 5],
    pub pages: Day,
}

impl Default for Horizons {
    fn default() -> Self {
        Self { periods: [Self::NOTHING_EXPIRED; 5], pages: Self::NOTHING_EXPIRED }
    }
}

impl Horizons {
    pub const NOTHING_EXPIRED: Day = -1_000_000;

    pub fn of(&self, period: Period) -> Day {
        self.periods[period as usize]
    }

    pub fn latest(self, other: Self) -> Self {
        let periods = std::array::from_fn(|period| self.periods[period].max(other.periods[period]));
        Self { periods, pages: self.pages.max(other.pages) }
    }

    pub fn keeps(&self, calendar: &Calendar, window: Window) -> bool {
        let first = if window.period == Period::Hour { calendar.day_at(window.start) } else { window.start };
        first >= self.of(window.period)
    }
}
