//! `by`, for questions that are asked again for each value: as with `where` for a dimension's, and as with
//! `segment` for a trait's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::allowance::check_cells;
use super::reader::CELL_BYTES;
use super::segment::Narrowing;
use super::select::{Filter, grouping};
use super::{Context, Merge, Name, Reader};
use crate::calendar::Period;
use crate::cell::CellKind;
use crate::error::Result;
use crate::event::NONE;

const TRAIT_PREFIX: &str = "trait:";

pub(super) enum Breakdown {
    /// Or the event.
    Dimension(String),
    Trait(String),
}

/// A question's partial for one value.
pub(super) trait Slice {
    /// How many cells of the answer it is.
    fn cells(&self) -> usize;
    /// Whether it counts anybody.
    fn has_anybody(&self) -> bool;
    /// Whether it lacks a figure that `overall` has.
    fn knows_less_than(&self, overall: &Self) -> bool;
}

/// A value is on only some shards, so a figure is known only where `overall` has it too.
#[derive(Serialize, Deserialize)]
pub struct Sliced<T> {
    pub overall: T,
    pub by_value: BTreeMap<String, T>,
}

impl<T: Merge> Merge for Sliced<T> {
    fn merge(&mut self, other: Self) {
        self.overall.merge(other.overall);
        Merge::merge(&mut self.by_value, other.by_value);
    }
}

impl<T> Sliced<T> {
    /// What gets rows: each value with its partial or, without `by`, only the overall one.
    pub(super) fn slices(&self, by: &Option<Breakdown>, context: &Context) -> Result<Vec<(Option<&String>, &T)>>
    where
        T: Slice,
    {
        if by.is_none() {
            return Ok(vec![(None, &self.overall)]);
        }
        check_cells(self.by_value.len() * self.overall.cells(), context.cell_limit)?;
        Ok(self.by_value.iter().map(|(value, slice)| (Some(value), slice)).collect())
    }
}

impl Breakdown {
    pub fn new(by: &Option<String>, period: Period, context: &Context) -> Result<Option<Self>> {
        if let Some(name) = by.as_ref().and_then(|by| by.strip_prefix(TRAIT_PREFIX)) {
            context.rule_of_trait(name).map_err(|error| error.about("by"))?;
            return Ok(Some(Self::Trait(name.into())));
        }
        Ok(grouping(by, period, context)?.map(Self::Dimension))
    }

    pub fn name(by: &Option<Self>) -> Option<Name> {
        match by {
            Some(Self::Trait(name)) => Some(Name::Trait { name: name.clone(), value: None }),
            _ => None,
        }
    }

    pub fn dimension(by: Option<&Self>) -> Option<&str> {
        match by {
            Some(Self::Dimension(name)) => Some(name),
            _ => None,
        }
    }

    fn values(&self, reader: &Reader, filter: &Filter) -> Result<Vec<String>> {
        Ok(match self {
            Self::Dimension(name) => reader.groups(CellKind::Users, filter, Some(name)).into_keys().collect(),
            Self::Trait(name) => reader.people_by_trait(name)?.keys().cloned().chain([NONE.into()]).collect(),
        })
    }

    /// `read` gives the question's partial for a filter and a narrowing.
    pub fn read<T: Slice>(
        by: &Option<Self>,
        reader: &Reader,
        filter: &Filter,
        narrowing: &Narrowing,
        read: impl Fn(&Filter, &Narrowing) -> Result<T>,
    ) -> Result<Sliced<T>> {
        let mut sliced = Sliced { overall: read(filter, narrowing)?, by_value: BTreeMap::new() };
        let Some(by) = by else { return Ok(sliced) };
        // That only guests have one value is no cause for a warning.
        let doers = reader.notes.borrow().doers.clone();
        for value in by.values(reader, filter)? {
            reader.check_time()?;
            let slice = match by {
                Self::Dimension(name) => read(&filter.with_value(name, &value), narrowing)?,
                Self::Trait(name) => read(filter, &narrowing.within(reader.with_trait(name, &value)?))?,
            };
            // Days without the dimension get a row of nulls, even where no value is known.
            if slice.has_anybody() || (value == NONE && slice.knows_less_than(&sliced.overall)) {
                reader.memory.add(slice.cells() * (CELL_BYTES + 2 * value.len()))?;
                sliced.by_value.insert(value, slice);
                check_cells(sliced.by_value.len() * sliced.overall.cells(), reader.context.cell_limit)?;
            }
        }
        reader.notes.borrow_mut().doers = doers;
        Ok(sliced)
    }
}
