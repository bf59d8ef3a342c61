//! Figures by value of `by` and by window, as a partial and as the rows of an answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::event::NONE;
use crate::query::allowance::check_cells;
use crate::query::{Context, Merge};

#[derive(Default, Serialize, Deserialize)]
pub struct Grid<T> {
    /// Without `by`, all are under `(none)`.
    cells: BTreeMap<String, BTreeMap<usize, T>>,
    /// By window.
    pub is_unknown: Vec<bool>,
}

pub struct GridRow<T> {
    pub window: usize,
    /// `None` without `by`.
    pub value: Option<String>,
    /// `None` where they are not known.
    pub figures: Option<T>,
}

impl<T: Merge> Merge for Grid<T> {
    fn merge(&mut self, other: Self) {
        Merge::merge(&mut self.cells, other.cells);
        self.is_unknown.merge(other.is_unknown);
    }
}

impl<T: Default> Grid<T> {
    pub fn cell(&mut self, value: &str, window: usize) -> &mut T {
        self.cells.entry(value.into()).or_default().entry(window).or_default()
    }

    pub fn has_unknown(&self) -> bool {
        self.is_unknown.contains(&true)
    }

    pub fn has_known(&self) -> bool {
        self.is_unknown.contains(&false)
    }

    /// For every window and value. Each becomes `rows_each` rows of the answer.
    pub fn into_rows(mut self, has_values: bool, rows_each: usize, context: &Context) -> Result<Vec<GridRow<T>>> {
        if self.cells.is_empty() && (!has_values || self.has_unknown()) {
            self.cells.entry(NONE.into()).or_default();
        }
        check_cells(self.cells.len() * self.is_unknown.len() * rows_each, context.cell_limit)?;
        let mut rows = Vec::new();
        for (window, &is_unknown) in self.is_unknown.iter().enumerate() {
            for (value, by_window) in &mut self.cells {
                let figures = (!is_unknown).then(|| by_window.remove(&window).unwrap_or_default());
                rows.push(GridRow { window, value: has_values.then(|| value.clone()), figures });
            }
        }
        Ok(rows)
    }
}
