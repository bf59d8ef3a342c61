//! Hours, days and weeks, as spans of time.

use chrono::{DateTime, Days, NaiveDate, NaiveTime, TimeDelta, Weekday};
use chrono_tz::Tz;

pub type Time = DateTime<Tz>;

pub struct Window {
    pub label: String,
    pub start: Time,
    /// The first moment after it.
    pub end: Time,
}

pub fn midnight(day: NaiveDate, zone: Tz) -> Time {
    day.and_time(NaiveTime::MIN).and_local_timezone(zone).unwrap()
}

impl Window {
    pub fn starting(period: &str, start: Time) -> Self {
        if period == "hour" {
            return Self {
                label: start.format("%Y-%m-%dT%H:00%:z").to_string(),
                start,
                end: start + TimeDelta::hours(1),
            };
        }
        let day = start.date_naive();
        let length = Days::new(if period == "week" { 7 } else { 1 });
        Self { label: day.to_string(), start, end: midnight(day + length, start.timezone()) }
    }

    pub fn contains(&self, time: Time) -> bool {
        self.start <= time && time < self.end
    }

    pub fn last_day(&self) -> NaiveDate {
        (self.end - TimeDelta::milliseconds(1)).date_naive()
    }
}

/// The days that a question is about.
#[derive(Clone, Copy)]
pub struct Range {
    pub from: NaiveDate,
    pub to: NaiveDate,
    pub zone: Tz,
}

impl Range {
    pub fn query(self) -> String {
        format!("from={}&to={}", self.from, self.to)
    }

    /// All of it as one window, which has no label.
    pub fn whole(self) -> Window {
        let end = midnight(self.to + Days::new(1), self.zone);
        Window { label: String::new(), start: midnight(self.from, self.zone), end }
    }

    /// Those that it touches.
    pub fn windows(self, period: &str) -> Vec<Window> {
        let first_day = if period == "week" { self.from.week(Weekday::Mon).first_day() } else { self.from };
        let mut start = midnight(first_day, self.zone);
        let mut windows = Vec::new();
        while start.date_naive() <= self.to {
            let window = Window::starting(period, start);
            start = window.end;
            windows.push(window);
        }
        windows
    }
}

/// From the start of the first to the end of the last.
pub fn span_of(windows: &[Window]) -> Window {
    Window { label: String::new(), start: windows[0].start, end: windows[windows.len() - 1].end }
}
