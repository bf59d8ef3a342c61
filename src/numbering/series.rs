//! Series: what a cell is about. Events are folded into a leaf, and a commit derives the leaf's totals.

use std::collections::BTreeSet;
use std::sync::Arc;

use croaring::Bitmap;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::cell::CellKind;
use crate::event::{Activeness, Combination, NONE};

pub type SeriesId = u32;

pub const ANY: SeriesId = 0;
/// The name under which combinations past the budget count.
pub const OTHER: &str = "(other)";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Series {
    Any,
    Event {
        name: String,
        activeness: Activeness,
    },
    /// Any event with this value.
    Value {
        dimension: String,
        value: String,
    },
    Leaf(Combination),
    /// The leaf of an event's combinations that were past the budget.
    Overflow {
        event: String,
        activeness: Activeness,
    },
    Flag(String),
    /// Holds its own number free, after a migration has moved its cells to an equal series.
    Vacated(SeriesId),
}

/// The total of one event name, as it was folded.
#[derive(Clone, Copy)]
pub struct EventTotal<'a> {
    pub id: SeriesId,
    pub name: &'a str,
    pub activeness: Activeness,
}

impl Series {
    pub fn leaf_event(&self) -> Option<(&str, Activeness)> {
        match self {
            Self::Leaf(Combination { event, activeness, .. }) | Self::Overflow { event, activeness } => {
                Some((event, *activeness))
            }
            _ => None,
        }
    }

    /// A leaf's value of `dimension`, or `Err` with the stand-in that has no total.
    pub fn leaf_value(&self, dimension: &str) -> Result<&str, &str> {
        match self {
            Self::Leaf(leaf) => leaf.values.iter().find(|(name, _)| name == dimension).map(|(_, v)| &**v).ok_or(NONE),
            _ => Err(OTHER),
        }
    }

    /// The totals that a leaf adds to, its event first.
    pub(super) fn totals(&self) -> Vec<Self> {
        let Some((name, activeness)) = self.leaf_event() else { return Vec::new() };
        let mut totals = vec![Self::Event { name: name.into(), activeness }, Self::Any];
        if let Self::Leaf(leaf) = self {
            totals.extend(leaf.values.iter().cloned().map(|(dimension, value)| Self::Value { dimension, value }));
        }
        totals
    }
}

struct Numbered {
    series: Arc<Series>,
    /// Empty unless it is a leaf.
    totals: Box<[SeriesId]>,
}

/// Only ever grows, so a reader needs no more than the length that its snapshot saw.
pub struct SeriesTable {
    series: Vec<Numbered>,
    ids: HashMap<Arc<Series>, SeriesId>,
    events: Vec<SeriesId>,
    excluded_events: Vec<SeriesId>,
    overflows: Vec<SeriesId>,
    unnamed: Vec<SeriesId>,
    /// The first total of each event name.
    names: HashMap<Box<str>, SeriesId>,
    dimensions: BTreeSet<String>,
    /// Their days were forgotten. They keep their numbers, and take none of the budget.
    unused: Bitmap,
    /// Those in use.
    pub(super) leaves: u32,
    pub(super) event_names: u32,
    pub(super) flags: u32,
}

impl Default for SeriesTable {
    fn default() -> Self {
        let mut table = Self {
            series: Vec::new(),
            ids: HashMap::default(),
            events: Vec::new(),
            excluded_events: Vec::new(),
            overflows: Vec::new(),
            unnamed: Vec::new(),
            names: HashMap::default(),
            dimensions: BTreeSet::new(),
            unused: Bitmap::new(),
            leaves: 0,
            event_names: 0,
            flags: 0,
        };
        table.intern(Series::Any);
        table
    }
}

impl SeriesTable {
    pub fn count(&self) -> u32 {
        self.series.len() as u32
    }

    pub fn get(&self, id: SeriesId) -> &Arc<Series> {
        &self.series[id as usize].series
    }

    pub fn id(&self, series: &Series) -> Option<SeriesId> {
        self.ids.get(series).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (SeriesId, &Series)> {
        (0..).zip(self.series.iter().map(|numbered| &*numbered.series))
    }

    pub fn events(&self) -> impl Iterator<Item = EventTotal<'_>> {
        self.event_totals(&self.events)
    }

    /// Those that were folded while their names were excluded.
    pub fn excluded_events(&self) -> impl Iterator<Item = EventTotal<'_>> {
        self.event_totals(&self.excluded_events)
    }

    fn event_totals(&self, ids: &[SeriesId]) -> impl Iterator<Item = EventTotal<'_>> {
        ids.iter().filter_map(|&id| match &**self.get(id) {
            Series::Event { name, activeness } => Some(EventTotal { id, name, activeness: *activeness }),
            _ => None,
        })
    }

    /// The leaves of the events whose names were past the budget.
    pub fn unnamed(&self) -> &[SeriesId] {
        &self.unnamed
    }

    /// Whether some events with this name may be in those leaves. A name that has a total keeps it, so they are
    /// not if that total is older than the leaves.
    pub fn may_have_missed(&self, event: &str) -> bool {
        self.unnamed.first().is_some_and(|leaf| self.names.get(event).is_none_or(|total| total > leaf))
    }

    /// Whether an event would be counted under this name, and not under [`OTHER`].
    pub fn has_room_for(&self, event: &str, budget: u32) -> bool {
        self.event_names < budget || self.names.contains_key(event)
    }

    /// Those that have had a value.
    pub fn dimensions(&self) -> &BTreeSet<String> {
        &self.dimensions
    }

    pub fn unused(&self) -> &Bitmap {
        &self.unused
    }

    /// `unused`, with just those values in it that no leaf in use has. A value's own total does not show that, as it
    /// has no cells if only excluded events have the value.
    pub fn with_unused_values(&self, mut unused: Bitmap) -> Bitmap {
        for (id, series) in self.iter() {
            if matches!(series, Series::Value { .. }) {
                unused.add(id);
            }
        }
        for (id, numbered) in (0..).zip(&self.series) {
            if !unused.contains(id) {
                unused.remove_many(&numbered.totals);
            }
        }
        unused
    }

    /// Returns by how many the leaves in use have grown.
    pub fn set_unused(&mut self, unused: Bitmap) -> i32 {
        let before = self.leaves;
        for id in self.unused.xor(&unused).iter() {
            let change = if unused.contains(id) { -1 } else { 1 };
            match &*self.series[id as usize].series {
                Series::Leaf(_) => self.leaves = self.leaves.strict_add_signed(change),
                Series::Event { name, .. } if name != OTHER => {
                    self.event_names = self.event_names.strict_add_signed(change)
                }
                _ => {}
            }
        }
        self.unused = unused;
        self.leaves as i32 - before as i32
    }

    /// The leaves of named events whose values were past the budget.
    pub fn overflows(&self) -> &[SeriesId] {
        &self.overflows
    }

    pub fn is_leaf(&self, id: SeriesId) -> bool {
        !self.series[id as usize].totals.is_empty()
    }

    /// The totals that a leaf adds to, its event first. An excluded event is still a visit.
    pub fn totals(&self, leaf: SeriesId, kind: CellKind) -> &[SeriesId] {
        let Numbered { series, totals } = &self.series[leaf as usize];
        let makes_nobody_active = kind == CellKind::Users
            && series.leaf_event().is_some_and(|(_, activeness)| activeness.unshifted() != Activeness::Active);
        if makes_nobody_active { &totals[..1] } else { totals }
    }

    /// A leaf's totals get their numbers before it does, so interning in stored order gives the stored numbers.
    pub fn intern(&mut self, series: Series) -> SeriesId {
        if let Some(id) = self.id(&series) {
            return id;
        }
        let totals = series.totals().into_iter().map(|total| self.intern(total)).collect();
        let id = self.count();
        match &series {
            Series::Event { name, activeness } => {
                self.events.push(id);
                if activeness.unshifted() == Activeness::Excluded {
                    self.excluded_events.push(id);
                }
                if name != OTHER {
                    self.event_names += 1;
                    self.names.entry(name.as_str().into()).or_insert(id);
                }
            }
            Series::Overflow { event, .. } if event == OTHER => self.unnamed.push(id),
            Series::Overflow { .. } => self.overflows.push(id),
            Series::Leaf(_) => self.leaves += 1,
            Series::Value { dimension, .. } => {
                self.dimensions.insert(dimension.clone());
            }
            Series::Flag(_) => self.flags += 1,
            _ => {}
        }
        let series = Arc::new(series);
        self.ids.insert(series.clone(), id);
        self.series.push(Numbered { series, totals });
        id
    }
}
