//! Which figures cannot be known, because their days lack a timeline, a revenue or a dimension.

use serde::{Deserialize, Serialize};

use crate::calendar::{DaySet, Days, Period};
use crate::cell::CellKind;
use crate::error::{Kind, Result};
use crate::event::{NONE, REVENUE_FORM};
use crate::query::select::{BY_EVENT, Filter, Selection};
use crate::query::{Merge, Reader};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lack {
    Timeline,
    Revenue,
    /// The figures are given all the same.
    SomeRevenue,
}

impl Lack {
    pub fn describe(self, days: Days) -> String {
        match self {
            Self::Timeline => format!("the timeline lacks {days}: keep.timeline was off then, or has let them expire"),
            Self::Revenue => format!("the revenue of {days} is unknown: those days have expired, or 0.1.0 folded them"),
            Self::SomeRevenue => {
                format!("some revenues from {days} could not be read, and are left out. {REVENUE_FORM}")
            }
        }
    }
}

/// What each day of a question has to have.
pub struct Needs {
    lack: Lack,
    lacking: DaySet,
    dimensions: Vec<Selection>,
}

impl Needs {
    pub fn new(lack: Lack, reader: &Reader) -> Self {
        let mut lacking = DaySet::default();
        // What one shard lacks is unknown on all.
        for metadata in [reader.metadata, &reader.context.metadata] {
            let (first_kept, without) = match lack {
                Lack::Timeline => (metadata.journeys.timeline_from, &metadata.journeys.without_timeline),
                Lack::Revenue | Lack::SomeRevenue => {
                    (metadata.horizons.of(Period::Day), &metadata.journeys.without_revenue)
                }
            };
            lacking.add_all(without);
            if let Some(days) = metadata.days.filter(|days| days.first < first_kept) {
                lacking.add(Days { first: days.first, last: first_kept - 1 });
            }
        }
        Self { lack, lacking, dimensions: Vec::new() }
    }

    pub fn add_dimensions(&mut self, reader: &Reader, filter: &Filter, by: Option<&str>) {
        let filter = match by {
            Some(dimension) if dimension != BY_EVENT => &filter.with_value(dimension, NONE),
            _ => filter,
        };
        if !filter.values.is_empty() {
            self.dimensions.push(reader.select(CellKind::Users, filter));
        }
    }

    /// Fails as unknown, and has the answer say why.
    pub fn check(&self, reader: &Reader, days: Days) -> Result<()> {
        if let Some(days) = self.lacking.span_within(days) {
            reader.notes.borrow_mut().lacking.entry(self.lack).or_insert(days).merge(days);
            return Err(Kind::Unknown.error(self.lack.describe(days)));
        }
        if self.lack == Lack::Revenue
            && let Some(days) = reader.metadata.journeys.with_unreadable_revenue.span_within(days)
        {
            reader.notes.borrow_mut().lacking.entry(Lack::SomeRevenue).or_insert(days).merge(days);
        }
        for selection in &self.dimensions {
            reader.check_dimensions(selection, days)?;
        }
        Ok(())
    }
}

/// Whether there were events to count, and events that could not be counted.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sources {
    pub has_counted: bool,
    pub has_left_out: bool,
}

impl Sources {
    pub fn is_all_left_out(self) -> bool {
        self.has_left_out && !self.has_counted
    }
}

impl Merge for Sources {
    fn merge(&mut self, other: Self) {
        self.has_counted |= other.has_counted;
        self.has_left_out |= other.has_left_out;
    }
}
