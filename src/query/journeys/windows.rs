//! Consecutive windows, as spans of milliseconds.

use std::ops::Range;

use crate::calendar::{Calendar, Days, Window};
use crate::clock::Millis;
use crate::query::Context;

#[derive(Debug)]
pub struct Windows {
    /// Where each begins, and then where the last ends.
    bounds: Vec<Millis>,
}

impl Windows {
    /// Of at least one.
    pub fn new(windows: &[Window], calendar: Calendar) -> Self {
        let after_last = calendar.next(windows[windows.len() - 1]);
        Self {
            bounds: windows.iter().chain([&after_last]).map(|&window| calendar.first_second(window) * 1000).collect(),
        }
    }

    /// All of them as one.
    pub fn of_days(days: Days, context: &Context) -> Self {
        let start_of = |day| context.calendar().first_second(Window::day(day)) * 1000;
        Self { bounds: vec![start_of(days.first), start_of(days.last + 1)] }
    }

    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn span(&self, index: usize) -> Range<Millis> {
        self.bounds[index]..self.bounds[index + 1]
    }

    pub fn whole_span(&self) -> Range<Millis> {
        self.bounds[0]..self.bounds[self.count()]
    }

    #[inline]
    pub fn index_at(&self, time: Millis) -> Option<usize> {
        self.bounds.partition_point(|&bound| bound <= time).checked_sub(1).filter(|&index| index < self.count())
    }

    /// Those that a span touches.
    pub fn days_of(span: Range<Millis>, calendar: Calendar) -> Days {
        Days {
            first: calendar.day_at(span.start.div_euclid(1000)),
            last: calendar.day_at((span.end - 1).div_euclid(1000)),
        }
    }
}
