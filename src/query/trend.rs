//! A figure for each window, overall and for each value of `by`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::allowance::check_cells;
use super::reader::{CELL_BYTES, sum};
use super::select::{Filter, Selection};
use super::{Merge, Reader};
use crate::calendar::{Days, Period, Window};
use crate::error::{Result, unless_unknown};
use crate::event::NONE;
use crate::store::WindowCell;

pub(super) struct TrendPlan {
    pub windows: Vec<Window>,
    pub filter: Filter,
    pub by: Option<String>,
    /// Makes each day stand for so many days, ending on it.
    pub rolling: Option<usize>,
    pub cell_limit: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Trend<T> {
    pub overall: Vec<Option<T>>,
    pub by_value: BTreeMap<String, Vec<Option<T>>>,
    /// Over all the windows.
    pub total: Option<T>,
    pub truncated: bool,
}

impl<T: Merge> Merge for Trend<T> {
    fn merge(&mut self, other: Self) {
        self.overall.merge(other.overall);
        Merge::merge(&mut self.by_value, other.by_value);
        self.total.merge(other.total);
        self.truncated |= other.truncated;
    }
}

pub(super) struct TrendRow<'a, T> {
    pub window: Window,
    pub value: Option<&'a String>,
    pub figure: Option<&'a T>,
}

impl TrendPlan {
    /// `measure` makes a figure of a cell.
    pub fn read<T: WindowCell, M>(&self, reader: &Reader, measure: impl Fn(&T) -> Result<M>) -> Result<Trend<M>> {
        let by = self.by.as_deref();
        let span = reader.calendar.span(&self.windows);
        let cell_of = |selection: &Selection, window: Window| match self.rolling {
            Some(days) => reader.days::<T>(selection, Days::ending(window.start, days)),
            None => reader.window::<T>(selection, window),
        };

        let mut by_value = BTreeMap::new();
        let groups = if by.is_some() { reader.groups(T::KIND, &self.filter, by) } else { BTreeMap::new() };
        for (value, group) in groups {
            let mut has_events = false;
            let mut figures = Vec::with_capacity(self.windows.len());
            for &window in &self.windows {
                let cell = cell_of(&group, window);
                has_events |= cell.as_ref().is_ok_and(|cell| !cell.is_empty());
                figures.push(unless_unknown(cell.and_then(|cell| measure(&cell)))?);
            }
            // Days without the dimension get a row of nulls, even where no value is known.
            if has_events || (value == NONE && reader.check_dimensions(&group, span).is_err()) {
                reader.memory.add(self.windows.len() * (CELL_BYTES + 2 * value.len()))?;
                by_value.insert(value, figures);
            }
            check_cells(by_value.len() * self.windows.len(), self.cell_limit)?;
        }

        let selection = reader.select(T::KIND, &self.filter);
        let total = match self.windows[0].period {
            Period::Day if reader.keeps(self.windows[0]) => reader.days(&selection, span),
            _ => sum(self.windows.iter().map(|&window| reader.window(&selection, window))),
        };
        let mut overall = Vec::with_capacity(self.windows.len());
        for &window in &self.windows {
            overall.push(unless_unknown(cell_of(&selection, window).and_then(|cell| measure(&cell)))?);
        }
        let mut truncated = reader.is_truncated::<T>(&self.filter, by, span)?;
        if let Some(days) = self.rolling {
            truncated |= reader.is_truncated::<T>(&self.filter, by, Days::ending(span.first, days))?;
        }
        Ok(Trend { overall, by_value, total: unless_unknown(total.and_then(|cell| measure(&cell)))?, truncated })
    }

    pub fn rows<'a, T>(&self, merged: &'a Trend<T>, is_broken_down: bool) -> Result<Vec<TrendRow<'a, T>>> {
        check_cells(merged.by_value.len() * self.windows.len(), self.cell_limit)?;
        let mut rows = Vec::new();
        for (index, &window) in self.windows.iter().enumerate() {
            let overall = merged.overall[index].as_ref();
            if !is_broken_down {
                rows.push(TrendRow { window, value: None, figure: overall });
            }
            for (value, figures) in &merged.by_value {
                // `overall` knows of every shard's expiry; a value may be on only one.
                rows.push(TrendRow { window, value: Some(value), figure: overall.and(figures[index].as_ref()) });
            }
        }
        Ok(rows)
    }
}
