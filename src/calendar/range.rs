//! Days as people write them: `2026-03-01`, `2026-03`, `2026`, `today`, `yesterday`, `-7d`, and `from..to`.

use chrono::NaiveDate;

use super::{Calendar, Day, Days, Period, day_number};
use crate::error::{Result, invalid};

impl Days {
    /// From the start of `from` to the end of `to`.
    pub fn from_to(from: Self, to: Self) -> Result<Self> {
        if from.first > to.last {
            return Err(invalid("`from` is after `to`"));
        }
        Ok(Self { first: from.first, last: to.last })
    }
}

impl Calendar {
    pub fn parse_days(&self, text: &str, today: Day) -> Result<Days> {
        let days = self.read_days(text.trim(), today).ok_or_else(|| {
            invalid(format!("{text:?} is not a date (2026-03-01), month, year, `today`, `yesterday` or like `-7d`"))
        })?;
        if days.within(Days::ALL) != days {
            return Err(invalid(format!("{text:?} is not between 1970 and 2105")));
        }
        Ok(days)
    }

    /// One of the forms of [`Self::parse_days`], or two of them around `..`.
    pub fn parse_range(&self, text: &str, today: Day) -> Result<Days> {
        match text.split_once("..") {
            Some((from, to)) => self.parse_bounds(Some(from), Some(to), today),
            None => self.parse_days(text, today),
        }
    }

    /// A missing bound leaves that side open.
    pub fn parse_bounds(&self, from: Option<&str>, to: Option<&str>, today: Day) -> Result<Days> {
        let bound = |name, text: Option<&str>| {
            text.map_or(Ok(Days::ALL), |text| self.parse_days(text, today).map_err(|error| error.about(name)))
        };
        Days::from_to(bound("from", from)?, bound("to", to)?)
    }

    fn read_days(&self, text: &str, today: Day) -> Option<Days> {
        match text {
            "today" => Some(Days::one(today)),
            "yesterday" => Some(Days::one(today - 1)),
            _ if text.starts_with('-') => {
                let days_ago: u16 = text[1..].strip_suffix('d')?.parse().ok()?;
                Some(Days::one(today - i64::from(days_ago)))
            }
            _ => self.read_date(text),
        }
    }

    /// A year, a month or a day.
    fn read_date(&self, text: &str) -> Option<Days> {
        let parts: Vec<u16> = text.split('-').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let (period, year, month, day) = match parts[..] {
            [year] => (Period::Year, year, 1, 1),
            [year, month] => (Period::Month, year, month, 1),
            [year, month, day] => (Period::Day, year, month, day),
            _ => return None,
        };
        let date = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into())?;
        Some(self.days(self.window_on(period, day_number(date))))
    }
}
