//! From `event`, `where` and `by` to the fewest series that hold the answer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Context, Name};
use crate::calendar::{DaySet, Period};
use crate::cell::CellKind;
use crate::error::{Result, invalid};
use crate::event::{Activeness, clean_value};
use crate::numbering::{ANY, OTHER, Series, SeriesId, SeriesTable};

/// `by` takes it like a dimension.
pub const BY_EVENT: &str = "event";

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub event: Option<String>,
    /// All on one event: for each dimension, any of its values.
    pub values: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Stored by day and month, and cached.
    pub totals: Vec<SeriesId>,
    /// Stored by day, and sorted.
    pub leaves: Vec<SeriesId>,
    /// What it selects, in words, if a warning may have to say so.
    pub subject: Option<String>,
    pub correction: Option<Box<Correction>>,
    /// For each dimension that it needs, the days with events that were folded without it.
    pub missing: Arc<BTreeMap<String, DaySet>>,
}

/// The totals over all events hold what was activity when it was folded. Where the exclusions have changed since,
/// a window is summed from the events' own cells instead.
#[derive(Clone, Debug)]
pub struct Correction {
    /// The totals of the events that changed sides. A window without any of them is right as it is.
    pub changed: Arc<[SeriesId]>,
    pub instead: Selection,
}

impl Selection {
    pub fn of_totals(totals: Vec<SeriesId>) -> Self {
        Self { totals, ..Self::default() }
    }
}

pub(super) fn is_activity(event: &str, folded_as: Activeness, excluded: &BTreeSet<String>) -> bool {
    match folded_as.unshifted() {
        Activeness::Passive => false,
        Activeness::Excluded if event == OTHER => false,
        _ => !excluded.contains(event),
    }
}

fn check_dimension(name: &str, period: Period, context: &Context) -> Result<()> {
    let known: BTreeSet<&str> =
        context.schema.dimensions.iter().chain(&context.metadata.dimensions).map(|d| &**d).collect();
    if !known.contains(name) {
        return Err(invalid(format!("{name:?} is not a dimension; `dimensions` has {known:?}")));
    }
    if period == Period::Hour {
        return Err(invalid("dimensions need a period of a day or longer"));
    }
    Ok(())
}

/// Checks the value of `by`.
pub fn grouping(by: &Option<String>, period: Period, context: &Context) -> Result<Option<String>> {
    if let Some(name) = by
        && name != BY_EVENT
    {
        check_dimension(name, period, context).map_err(|error| error.about("by"))?;
    }
    Ok(by.clone())
}

impl Filter {
    pub fn event(event: Option<String>) -> Self {
        Self { event, values: BTreeMap::new() }
    }

    /// Each of `conditions` is `dimension:value`.
    pub fn new(event: &Option<String>, conditions: &[String], period: Period, context: &Context) -> Result<Self> {
        let mut filter = Self::event(event.clone());
        for condition in conditions {
            let Some((dimension, value)) = condition.split_once(':') else {
                return Err(invalid(format!("where: {condition:?} is not dimension:value")));
            };
            filter.require(dimension, value, period, context).map_err(|error| error.about("where"))?;
        }
        Ok(filter)
    }

    pub fn require(&mut self, dimension: &str, value: &str, period: Period, context: &Context) -> Result<()> {
        check_dimension(dimension, period, context)?;
        self.values.entry(dimension.into()).or_default().insert(clean_value(value).into());
        Ok(())
    }

    pub(super) fn describe(&self) -> String {
        let mut words = self.event.as_ref().map_or("any event".into(), |event| format!("{event:?}"));
        for (dimension, values) in &self.values {
            words += &format!(" with {dimension} {}", Vec::from_iter(values.iter().map(String::as_str)).join(" or "));
        }
        words
    }

    /// Narrowed to one value of what `by` names.
    pub(super) fn with_value(&self, by: &str, value: &str) -> Self {
        let mut filter = self.clone();
        if by == BY_EVENT {
            filter.event = Some(value.into());
        } else {
            filter.values.insert(by.into(), [value.into()].into());
        }
        filter
    }

    /// Whether it takes the events of this name, whatever their values.
    pub(super) fn takes_event(&self, name: &str, folded_as: Activeness, excluded: &BTreeSet<String>) -> bool {
        self.event.as_ref().map_or_else(|| is_activity(name, folded_as, excluded), |event| event == name)
    }

    pub(super) fn takes_values_of(&self, leaf: &Series) -> bool {
        let value = |dimension: &str| leaf.leaf_value(dimension).unwrap_or_else(|stand_in| stand_in);
        self.values.iter().all(|(dimension, allowed)| allowed.contains(value(dimension)))
    }

    pub fn without_values(&self) -> Self {
        Self::event(self.event.clone())
    }

    pub(super) fn names(&self) -> Vec<Name> {
        let mut names = Vec::from_iter(self.event.clone().map(Name::Event));
        for (dimension, values) in &self.values {
            for value in values {
                names.push(Name::Value { dimension: dimension.clone(), value: value.clone() });
            }
        }
        names
    }

    pub(super) fn dimensions<'a>(&'a self, by: Option<&'a str>) -> BTreeSet<&'a str> {
        self.values.keys().map(String::as_str).chain(by.filter(|&by| by != BY_EVENT)).collect()
    }

    /// Without `by`, there is at most one group, named "".
    pub(super) fn groups(
        &self,
        table: &SeriesTable,
        kind: CellKind,
        by: Option<&str>,
        excluded: &BTreeSet<String>,
    ) -> BTreeMap<String, Selection> {
        let is_about_any_event = self.event.is_none() && by != Some(BY_EVENT);
        let wants = |name: &str, activeness: Activeness| match &self.event {
            Some(event) => event == name,
            None => !is_about_any_event || kind == CellKind::Traffic || is_activity(name, activeness, excluded),
        };
        let dimensions = self.dimensions(by);
        let one_by_one =
            || if dimensions.is_empty() { event_groups(table, by, wants) } else { self.leaf_groups(table, by, wants) };
        if !is_about_any_event || dimensions.len() > 1 {
            return one_by_one();
        }

        // All events have a total, and so has each value of one dimension.
        let mut groups = match dimensions.first() {
            None => [(String::new(), Selection::of_totals(vec![ANY]))].into(),
            Some(dimension) => {
                let mut groups = one_by_one();
                for group in groups.values_mut() {
                    *group = totals_of_values(table, dimension, &group.leaves);
                }
                groups
            }
        };
        let changed = if kind == CellKind::Users { changed_events(table, excluded) } else { Arc::default() };
        if !changed.is_empty() {
            let mut exact = one_by_one();
            for (name, group) in &mut groups {
                let instead = exact.remove(name).unwrap_or_default();
                group.correction = Some(Correction { changed: changed.clone(), instead }.into());
            }
        }
        groups
    }

    fn leaf_groups(
        &self,
        table: &SeriesTable,
        by: Option<&str>,
        wants: impl Fn(&str, Activeness) -> bool,
    ) -> BTreeMap<String, Selection> {
        let mut groups: BTreeMap<&str, Selection> = BTreeMap::new();
        for (id, series) in table.iter() {
            let Some((event, activeness)) = series.leaf_event() else { continue };
            let value = |dimension: &str| series.leaf_value(dimension).unwrap_or_else(|stand_in| stand_in);
            if wants(event, activeness) && self.takes_values_of(series) {
                let name = match by {
                    None => "",
                    Some(BY_EVENT) => event,
                    Some(dimension) => value(dimension),
                };
                groups.entry(name).or_default().leaves.push(id);
            }
        }
        groups.into_iter().map(|(name, group)| (name.into(), group)).collect()
    }

    /// The leaves past the budget in which some of this filter's events may be hidden.
    pub(super) fn overflow(&self, table: &SeriesTable, by: Option<&str>) -> Selection {
        let needs_values = !self.dimensions(by).is_empty();
        let mut leaves = Vec::new();
        if needs_values {
            for &id in table.overflows() {
                let event = table.get(id).leaf_event().map(|(event, _)| event);
                if self.event.is_none() || self.event.as_deref() == event {
                    leaves.push(id);
                }
            }
        }
        let may_be_unnamed = match &self.event {
            Some(event) => table.may_have_missed(event),
            None => needs_values || by == Some(BY_EVENT),
        };
        if may_be_unnamed {
            leaves.extend(table.unnamed());
            leaves.sort_unstable();
        }
        Selection { leaves, ..Selection::default() }
    }
}

fn event_groups(
    table: &SeriesTable,
    by: Option<&str>,
    wants: impl Fn(&str, Activeness) -> bool,
) -> BTreeMap<String, Selection> {
    let mut groups: BTreeMap<String, Selection> = BTreeMap::new();
    for event in table.events().filter(|event| wants(event.name, event.activeness)) {
        let name = if by.is_some() { event.name } else { "" };
        groups.entry(name.into()).or_default().totals.push(event.id);
    }
    groups
}

/// The totals of the values that these leaves have, and the leaves that have none.
fn totals_of_values(table: &SeriesTable, dimension: &str, leaves: &[SeriesId]) -> Selection {
    let mut selection = Selection::default();
    let mut seen = BTreeSet::new();
    for &leaf in leaves {
        match table.get(leaf).leaf_value(dimension) {
            Ok(value) if seen.insert(value) => {
                selection.totals.extend(table.id(&Series::Value { dimension: dimension.into(), value: value.into() }));
            }
            Ok(_) => {}
            Err(_) => selection.leaves.push(leaf),
        }
    }
    selection
}

/// The totals of the events that were folded as activity and are none now, or the other way round.
fn changed_events(table: &SeriesTable, excluded: &BTreeSet<String>) -> Arc<[SeriesId]> {
    let mut changed = Vec::new();
    for name in excluded {
        for activeness in [Activeness::Active, Activeness::Shifted] {
            changed.extend(table.id(&Series::Event { name: name.clone(), activeness }));
        }
    }
    for event in table.excluded_events() {
        // The names of those past the budget are not known, so they stay as they were folded.
        if !excluded.contains(event.name) && event.name != OTHER {
            changed.push(event.id);
        }
    }
    changed.into()
}
