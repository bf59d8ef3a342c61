//! The one place where instants become windows.
//!
//! A day is a local date, so days, weeks, months and years are plain date arithmetic that no clock change can
//! disturb. An hour is a stretch of real time with one local hour and one offset: a repeated hour is two windows.

mod days;
mod range;
mod zone;

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, Offset, TimeZone, Weekday};
use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use days::{DaySet, Days};
pub use zone::UserZone;

/// A local date, as days since 1970-01-01.
pub type Day = i64;

pub const HOUR: i64 = 3600;
/// A zone's change can make an hour last for two.
pub const LONGEST_HOUR: i64 = 2 * HOUR;
pub const DAY: i64 = 24 * HOUR;
const EPOCH_FROM_CE: i64 = 719_163;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    Hour,
    #[default]
    Day,
    Week,
    Month,
    Year,
}

impl Period {
    pub const ALL: [Self; 5] = [Self::Hour, Self::Day, Self::Week, Self::Month, Self::Year];
    pub const LONGER_THAN_DAY: [Self; 3] = [Self::Week, Self::Month, Self::Year];
    pub const NAMES: [&str; 5] = ["hour", "day", "week", "month", "year"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Window {
    pub period: Period,
    /// The first second of an hour; the first day of anything longer.
    pub start: i64,
}

impl Window {
    pub fn day(start: Day) -> Self {
        Self { period: Period::Day, start }
    }
}

pub fn date_of(day: Day) -> NaiveDate {
    NaiveDate::from_num_days_from_ce_opt((day + EPOCH_FROM_CE) as i32).expect("days stay within chrono's years")
}

pub fn day_number(date: NaiveDate) -> Day {
    i64::from(date.num_days_from_ce()) - EPOCH_FROM_CE
}

fn utc(second: i64) -> NaiveDateTime {
    DateTime::from_timestamp(second, 0).expect("instants stay within chrono's years").naive_utc()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Calendar {
    pub timezone: Tz,
    pub week_start: Weekday,
}

impl Default for Calendar {
    fn default() -> Self {
        Self { timezone: Tz::UTC, week_start: Weekday::Mon }
    }
}

impl Calendar {
    fn offset(&self, second: i64) -> i64 {
        self.timezone.offset_from_utc_datetime(&utc(second)).fix().local_minus_utc().into()
    }

    pub fn day_at(&self, second: i64) -> Day {
        (second + self.offset(second)).div_euclid(DAY)
    }

    /// The instant of a local time. A repeated one is the earlier; a skipped one moves forward.
    pub fn instant(&self, local_second: i64) -> i64 {
        match self.timezone.from_local_datetime(&utc(local_second)).earliest() {
            Some(time) => time.timestamp(),
            None => local_second - self.offset(local_second - DAY),
        }
    }

    /// The seconds of the hour that holds `second`.
    pub fn hour_at(&self, second: i64) -> std::ops::Range<i64> {
        let offset = self.offset(second);
        let whole = second - (second + offset).rem_euclid(HOUR);
        // Where clocks change in the middle of an hour, the window is cut at the change.
        let first = self.farthest_with_offset(offset, second, whole);
        let last = self.farthest_with_offset(offset, second, whole + HOUR - 1);
        first..last + 1
    }

    /// The second nearest to `limit` that still has `offset`, as `from` does. It is found by bisection.
    fn farthest_with_offset(&self, offset: i64, from: i64, limit: i64) -> i64 {
        if self.offset(limit) == offset {
            return limit;
        }
        let mut inside = from;
        let mut outside = limit;
        while (outside - inside).abs() > 1 {
            let middle = (outside + inside) / 2;
            if self.offset(middle) == offset {
                inside = middle;
            } else {
                outside = middle;
            }
        }
        inside
    }

    pub fn window_at(&self, period: Period, second: i64) -> Window {
        match period {
            Period::Hour => Window { period, start: self.hour_at(second).start },
            _ => self.window_on(period, self.day_at(second)),
        }
    }

    /// The window that holds the start of `day`.
    pub fn window_on(&self, period: Period, day: Day) -> Window {
        let back = match period {
            Period::Hour => return self.window_at(period, self.instant(day * DAY)),
            Period::Day => 0,
            Period::Week => date_of(day).weekday().days_since(self.week_start),
            Period::Month => date_of(day).day0(),
            Period::Year => date_of(day).ordinal0(),
        };
        Window { period, start: day - i64::from(back) }
    }

    pub fn next(&self, window: Window) -> Window {
        let after_months = |months| day_number(date_of(window.start) + Months::new(months));
        let start = match window.period {
            Period::Hour => self.hour_at(window.start).end,
            Period::Day => window.start + 1,
            Period::Week => window.start + 7,
            Period::Month => after_months(1),
            Period::Year => after_months(12),
        };
        Window { start, ..window }
    }

    pub fn previous(&self, window: Window) -> Window {
        match window.period {
            Period::Hour => self.window_at(Period::Hour, window.start - 1),
            period => self.window_on(period, window.start - 1),
        }
    }

    /// `first` and every window after it.
    pub fn onwards(self, first: Window) -> impl Iterator<Item = Window> {
        std::iter::successors(Some(first), move |&window| Some(self.next(window)))
    }

    /// `last` and every window before it, newest first.
    pub fn backwards(self, last: Window) -> impl Iterator<Item = Window> {
        std::iter::successors(Some(last), move |&window| Some(self.previous(window)))
    }

    /// Every window that touches `days`.
    pub fn windows(self, period: Period, days: Days) -> impl Iterator<Item = Window> {
        self.onwards(self.window_on(period, days.first)).take_while(move |&window| self.days(window).first <= days.last)
    }

    pub fn days(&self, window: Window) -> Days {
        match window.period {
            Period::Hour => Days::one(self.day_at(window.start)),
            _ => Days { first: window.start, last: self.next(window).start - 1 },
        }
    }

    /// The days that consecutive `windows` touch. There must be at least one.
    pub fn span(&self, windows: &[Window]) -> Days {
        self.days(windows[0]).spanning(self.days(windows[windows.len() - 1]))
    }

    pub fn first_second(&self, window: Window) -> i64 {
        match window.period {
            Period::Hour => window.start,
            _ => self.instant(window.start * DAY),
        }
    }

    pub fn label(&self, window: Window) -> String {
        match window.period {
            Period::Hour => self.timezone.from_utc_datetime(&utc(window.start)).format("%Y-%m-%dT%H:00%:z").to_string(),
            Period::Day | Period::Week => date_of(window.start).to_string(),
            Period::Month => date_of(window.start).format("%Y-%m").to_string(),
            Period::Year => date_of(window.start).year().to_string(),
        }
    }
}

/// Remembers the hours that were looked up, as a zone lookup costs more than folding an event.
pub struct HourFinder {
    calendar: Calendar,
    known: Box<[KnownHour]>,
}

#[derive(Clone)]
struct KnownHour {
    seconds: std::ops::Range<i64>,
    day: Day,
}

impl HourFinder {
    const QUARTER_HOURS: usize = 1 << 13;

    pub fn new(calendar: Calendar) -> Self {
        Self { calendar, known: vec![KnownHour { seconds: 0..0, day: 0 }; Self::QUARTER_HOURS].into() }
    }

    /// The start of the hour that holds `second`, and its day.
    #[inline]
    pub fn find(&mut self, second: u32) -> (i64, Day) {
        let known = &mut self.known[second as usize / 900 % Self::QUARTER_HOURS];
        let second = i64::from(second);
        if !known.seconds.contains(&second) {
            *known = KnownHour { seconds: self.calendar.hour_at(second), day: self.calendar.day_at(second) };
        }
        (known.seconds.start, known.day)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hours(zone: &str, date: &str) -> Vec<String> {
        let calendar = Calendar { timezone: zone.parse().unwrap(), ..Calendar::default() };
        let day = Days::one(day_number(date.parse().unwrap()));
        calendar.windows(Period::Hour, day).map(|hour| calendar.label(hour)).collect()
    }

    #[test]
    fn a_day_whose_midnight_is_skipped_starts_at_one() {
        let hours = hours("America/Sao_Paulo", "2018-11-04");
        assert_eq!((hours.len(), hours[0].as_str()), (23, "2018-11-04T01:00-02:00"));
    }

    #[test]
    fn a_repeated_midnight_is_two_hours_of_one_day() {
        let hours = hours("America/Havana", "2025-11-02");
        assert_eq!(hours.len(), 25);
        assert_eq!(hours[..2], ["2025-11-02T00:00-04:00", "2025-11-02T00:00-05:00"]);
    }

    #[test]
    fn a_half_hour_change_cuts_the_hour() {
        let hours = hours("Australia/Lord_Howe", "2026-04-05");
        assert_eq!(hours[1..4], ["2026-04-05T01:00+11:00", "2026-04-05T01:00+10:30", "2026-04-05T02:00+10:30"]);
    }

    #[test]
    fn the_week_of_30_december_is_named_by_its_first_day() {
        let day = day_number("2024-12-30".parse().unwrap());
        for (week_start, label) in [(Weekday::Mon, "2024-12-30"), (Weekday::Sun, "2024-12-29")] {
            let calendar = Calendar { week_start, ..Calendar::default() };
            assert_eq!(calendar.label(calendar.window_on(Period::Week, day + 3)), label);
        }
    }
}
