//! `from` and `to`, and the windows that they stand for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Context;
use crate::calendar::{Days, Period, Window};
use crate::error::{Result, invalid};
use crate::limits;

const DEFAULT_WINDOWS: usize = 30;

/// One end of a range.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Bound {
    /// As a person writes it, such as `2026-03` or `-7d`.
    Written(String),
    Window(Window),
}

impl Bound {
    pub(super) fn days(&self, context: &Context) -> Result<Days> {
        match self {
            Self::Written(text) => context.calendar().parse_days(text, context.today()),
            Self::Window(window) => Ok(context.calendar().days(*window)),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Range {
    /// A date, month, year, today, yesterday or -7d; default: 30 windows up to `to`
    #[schemars(with = "Option<String>")]
    pub from: Option<Bound>,
    /// Like `from`, and included; default: the newest event
    #[schemars(with = "Option<String>")]
    pub to: Option<Bound>,
}

impl Range {
    pub fn of_windows(first: Window, last: Window) -> Self {
        Self { from: Some(Bound::Window(first)), to: Some(Bound::Window(last)) }
    }

    pub fn of_days(days: Days) -> Self {
        Self::of_windows(Window::day(days.first), Window::day(days.last))
    }

    /// A missing bound leaves that side open.
    pub(super) fn bounding_days(&self, context: &Context) -> Result<Days> {
        let days_of = |name, bound: &Option<Bound>| match bound {
            Some(bound) => bound.days(context).map_err(|error| error.about(name)),
            None => Ok(Days::ALL),
        };
        Days::from_to(days_of("from", &self.from)?, days_of("to", &self.to)?)
    }

    fn last_window(&self, period: Period, days: Days, context: &Context) -> Window {
        let calendar = context.calendar();
        match self.to {
            Some(Bound::Window(last)) if last.period == period => last,
            Some(_) if period == Period::Hour => calendar.previous(calendar.window_on(period, days.last + 1)),
            Some(_) => calendar.window_on(period, days.last),
            None => {
                let first = calendar.window_on(period, days.first);
                let newest = calendar.window_at(period, context.metadata.newest.unwrap_or(context.now));
                // A range that starts after the newest event runs to now.
                if newest >= first { newest } else { calendar.window_at(period, context.now).max(first) }
            }
        }
    }

    /// The windows that it touches; at least one.
    pub fn windows(&self, period: Period, context: &Context) -> Result<Vec<Window>> {
        let calendar = context.calendar();
        let days = self.bounding_days(context)?;
        let is_in_range = |&window: &Window| match self.from {
            Some(Bound::Window(first)) if first.period == period => window >= first,
            Some(_) => calendar.days(window).last >= days.first,
            None => true,
        };
        let most = if self.from.is_some() { limits::WINDOWS + 1 } else { DEFAULT_WINDOWS };
        let last = self.last_window(period, days, context);
        let mut windows: Vec<_> = calendar.backwards(last).take_while(is_in_range).take(most).collect();
        if windows.len() > limits::WINDOWS {
            return Err(invalid(format!("from: the range is over the limit of {} windows", limits::WINDOWS)));
        }
        if windows.is_empty() {
            return Err(invalid("from: that day does not exist in the store's time zone"));
        }
        windows.reverse();
        Ok(windows)
    }

    /// Of users' own calendars, which may run ahead of the newest event's day.
    pub fn dates(&self, context: &Context) -> Result<Days> {
        let days = self.days(context)?;
        let Some(shifted) = context.metadata.shifted_dates.filter(|dates| self.to.is_none() && dates.last > days.last)
        else {
            return Ok(days);
        };
        Self { from: self.from.clone(), to: Some(Bound::Window(Window::day(shifted.last))) }.days(context)
    }

    pub fn days(&self, context: &Context) -> Result<Days> {
        Ok(context.calendar().span(&self.windows(Period::Day, context)?))
    }
}
