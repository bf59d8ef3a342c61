//! Who belongs to each window's cohort, for retention and for lifetime value.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::breakdown::Slice;
use super::merge::Truncatable;
use super::reader::CELL_BYTES;
use super::segment::Narrowing;
use super::select::Filter;
use super::{Merge, Reader, Reservation};
use crate::calendar::Window;
use crate::cell::{Cell, CellKind, Users};
use crate::error::{Result, unless_unknown};

/// How many later windows a question follows its cohorts through, by period.
pub(super) const DEFAULT_PERIODS: [usize; 5] = [24, 30, 12, 12, 5];

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CohortKind {
    #[default]
    First,
    Active,
}

pub(super) struct Cohorts<'a> {
    pub windows: &'a [Window],
    pub kind: CohortKind,
    pub start: &'a Filter,
    /// How many figures the answer has for each.
    pub columns: usize,
}

impl Cohorts<'_> {
    /// `None` for one that is not known.
    pub fn read(
        &self,
        reader: &Reader,
        narrowing: &Narrowing,
        memory: &Reservation,
    ) -> Result<Vec<Option<Arc<Users>>>> {
        let starts = reader.select(CellKind::Users, self.start);
        let mut firsts = reader.firsts(self.start);
        let mut cohort_of = |window| {
            let first_seen = if self.kind == CohortKind::First { Some(firsts.next(window)?) } else { None };
            let mut cohort = narrowing.apply(reader.window(&starts, window)?)?;
            if let Some(first_seen) = first_seen {
                cohort = Arc::new(Users { events: 0, members: first_seen.and(&cohort.members) });
            }
            memory.add(cohort.heap_bytes() + self.columns * CELL_BYTES / 4)?;
            Ok(cohort)
        };
        let mut cohorts = Vec::new();
        for &window in self.windows {
            cohorts.push(unless_unknown(cohort_of(window))?);
        }
        Ok(cohorts)
    }

    pub fn is_truncated(&self, reader: &Reader) -> Result<bool> {
        let days = reader.calendar.span(self.windows);
        Ok(reader.is_truncated::<Users>(self.start, None, days)?
            || (self.kind == CohortKind::First && reader.are_firsts_truncated(self.start, days)?))
    }
}

/// What a question counts of one cohort.
pub trait CohortFigures {
    fn size(&self) -> u64;
    fn columns(&self) -> usize;
}

/// For each cohort, `None` where it is not known.
impl<T: CohortFigures + Merge> Slice for Truncatable<Vec<Option<T>>> {
    fn cells(&self) -> usize {
        self.value.iter().map(|figures| figures.as_ref().map_or(1, T::columns)).sum()
    }

    fn has_anybody(&self) -> bool {
        self.value.iter().flatten().any(|figures| figures.size() > 0)
    }

    fn knows_less_than(&self, overall: &Self) -> bool {
        self.value.iter().zip(&overall.value).any(|(own, overall)| own.is_none() && overall.is_some())
    }
}

/// From the rows of each value of `by`, those of each cohort in turn.
pub(super) fn by_cohort<Row>(of_values: Vec<Vec<Row>>) -> Vec<Row> {
    let cohorts = of_values.iter().map(Vec::len).max().unwrap_or(0);
    let mut of_values: Vec<_> = of_values.into_iter().map(Vec::into_iter).collect();
    let mut rows = Vec::new();
    for _ in 0..cohorts {
        rows.extend(of_values.iter_mut().filter_map(Iterator::next));
    }
    rows
}
