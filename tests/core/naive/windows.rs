//! The model's calendar: which windows there are, which are kept, and how far the data reaches.

use chrono::{DateTime, Datelike, Days, NaiveDate};
use chrono_tz::Tz;

use super::{Event, Naive};

#[derive(Clone)]
pub(super) struct Window {
    pub label: String,
    /// Its first moment.
    pub first: DateTime<Tz>,
    pub is_kept: bool,
}

impl Naive {
    pub(super) fn first_day(&self, period: &str, day: NaiveDate) -> NaiveDate {
        match period {
            "week" => day.week(self.week_start).first_day(),
            "month" => day.with_day(1).unwrap(),
            "year" => day.with_ordinal(1).unwrap(),
            _ => day,
        }
    }

    pub(super) fn label(&self, period: &str, time: DateTime<Tz>) -> String {
        match period {
            "hour" => time.format("%Y-%m-%dT%H:00%:z").to_string(),
            "month" => time.format("%Y-%m").to_string(),
            "year" => time.year().to_string(),
            _ => self.first_day(period, time.date_naive()).to_string(),
        }
    }

    pub fn keeps(&self, period: &str, day: NaiveDate) -> bool {
        let cutoff = self.newest_ever.zip(self.keep.get(period)).map(|(newest, &keep)| newest - Days::new(keep));
        cutoff.is_none_or(|cutoff| self.first_day(period, day) >= self.first_day(period, cutoff))
    }

    /// The windows that touch the days, with `before` more in front and `after` more behind, found by walking time.
    pub(super) fn windows(
        &self,
        period: &str,
        (from, to): (NaiveDate, NaiveDate),
        before: usize,
        after: usize,
    ) -> Vec<Window> {
        let (step, length) = match period {
            "hour" => (1800, 1),
            "day" => (6 * 3600, 1),
            "week" => (6 * 3600, 7),
            "month" => (6 * 3600, 31),
            _ => (6 * 3600, 366),
        };
        let midnight = |day: NaiveDate| day.and_hms_opt(0, 0, 0).unwrap().and_utc().timestamp();
        let (start, end) = (
            midnight(from) - (before as i64 + 3) * length * 86_400,
            midnight(to) + (after as i64 + 3) * length * 86_400,
        );
        let (mut all, mut touched) = (Vec::<Window>::new(), Vec::new());
        for second in (start..end).step_by(step) {
            let time = DateTime::from_timestamp(second, 0).unwrap().with_timezone(&self.now.timezone());
            let is_same = |last: &Window| match period {
                "hour" => last.label == self.label(period, time),
                _ => self.first_day(period, last.first.date_naive()) == self.first_day(period, time.date_naive()),
            };
            if !all.last().is_some_and(is_same) {
                all.push(Window {
                    label: self.label(period, time),
                    first: time,
                    is_kept: self.keeps(period, time.date_naive()),
                });
            }
            touched.extend((from..=to).contains(&time.date_naive()).then_some(all.len() - 1));
        }
        all[touched[0] - before..=touched[touched.len() - 1] + after].into()
    }

    pub(super) fn within<'a>(
        &'a self,
        period: &'a str,
        windows: &'a [Window],
    ) -> impl Iterator<Item = &'a Event> + Clone {
        self.events.iter().filter(move |event| {
            let is_near = (windows[0].first - event.time).num_days() < 1;
            is_near && windows.iter().any(|window| window.label == self.label(period, event.time))
        })
    }

    pub(super) fn has_begun(&self, period: &str, window: &Window) -> bool {
        window.first <= self.now || window.label == self.label(period, self.now)
    }

    /// Whether anybody can tell who came back in this window, or stayed away.
    pub(super) fn is_reached(&self, period: &str, window: &Window) -> bool {
        self.has_begun(period, window)
            && self.newest().is_some_and(|newest| self.label(period, newest) == window.label || window.first <= newest)
    }

    /// Whether the data goes on to the last day of `window`, and `next` has begun.
    pub(super) fn has_ended(&self, period: &str, window: &Window, next: &Window) -> bool {
        let end = (next.first - chrono::Duration::hours(if period == "hour" { 1 } else { 12 })).date_naive();
        self.has_begun(period, next)
            && self.is_reached(period, window)
            && self.newest().is_some_and(|newest| end <= newest.date_naive())
    }

    fn newest(&self) -> Option<DateTime<Tz>> {
        self.events.iter().map(|event| event.time).max()
    }
}
