//! Who is new, who came back, and who stayed away.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::breakdown::{Breakdown, Slice, Sliced};
use super::merge::Truncatable;
use super::segment::{Narrowing, Segment};
use super::select::Filter;
use super::{Context, Figure, Merge, Name, Question, Range, Reader, Spec, help, is_false};
use crate::calendar::{Period, Window};
use crate::cell::CellKind;
use crate::error::{Result, unless_unknown};
use crate::shape::Who;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct LifecycleRequest {
    #[serde(default)]
    #[schemars(description = help::PERIOD)]
    pub period: Period,
    #[serde(flatten)]
    pub range: Range,
    #[schemars(description = help::EVENT)]
    pub event: Option<String>,
    #[serde(default, rename = "where")]
    #[schemars(description = help::WHERE)]
    pub conditions: Vec<String>,
    #[schemars(description = help::SEGMENT)]
    pub segment: Option<String>,
    #[schemars(description = help::BY)]
    pub by: Option<String>,
    #[schemars(description = help::WHO)]
    pub who: Option<Who>,
}

/// The users in each state in one window.
#[derive(Default, Serialize, Deserialize)]
pub struct States {
    new: Figure,
    returning: Figure,
    resurrected: Figure,
    dormant: Figure,
}

impl Merge for States {
    fn merge(&mut self, other: Self) {
        self.new.merge(other.new);
        self.returning.merge(other.returning);
        self.resurrected.merge(other.resurrected);
        self.dormant.merge(other.dormant);
    }
}

pub struct Lifecycle {
    windows: Vec<Window>,
    filter: Filter,
    segment: Option<Segment>,
    by: Option<Breakdown>,
    who: Who,
}

#[derive(Serialize, JsonSchema)]
pub struct LifecycleRow {
    pub window: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    pub new: Figure,
    pub returning: Figure,
    pub resurrected: Figure,
    /// Null where the window begins after the newest event.
    pub dormant: Figure,
    pub complete: bool,
}

impl LifecycleRow {
    pub const STATES: [&str; 4] = ["new", "returning", "resurrected", "dormant"];

    /// In the order of [`Self::STATES`].
    pub fn figures(&self) -> [Figure; 4] {
        [self.new, self.returning, self.resurrected, self.dormant]
    }
}

#[derive(Serialize, JsonSchema)]
pub struct LifecycleAnswer {
    pub rows: Vec<LifecycleRow>,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

type WindowStates = Truncatable<Vec<States>>;

impl Slice for WindowStates {
    fn cells(&self) -> usize {
        self.value.len()
    }

    fn has_anybody(&self) -> bool {
        self.value.iter().any(|states| {
            [states.new, states.returning, states.resurrected, states.dormant].iter().any(|&users| users > Some(0))
        })
    }

    fn knows_less_than(&self, overall: &Self) -> bool {
        self.value.iter().zip(&overall.value).any(|(own, overall)| own.new.is_none() && overall.new.is_some())
    }
}

impl Lifecycle {
    fn states(&self, reader: &Reader, filter: &Filter, narrowing: &Narrowing) -> Result<WindowStates> {
        let selection = reader.select(CellKind::Users, filter);
        let matching =
            |window| unless_unknown(reader.window(&selection, window).and_then(|users| narrowing.apply(users)));
        let before = reader.calendar.previous(self.windows[0]);
        let mut previous = matching(before)?;
        let mut firsts = reader.firsts(filter);
        let mut rows = Vec::new();
        for &window in &self.windows {
            let current = matching(window)?;
            let first_seen = unless_unknown(firsts.next(window))?;
            let mut states = States::default();
            if let Some(current) = &current
                && let Some(first_seen) = &first_seen
            {
                let new = current.members.and_cardinality(first_seen);
                states.new = Some(new);
                if let Some(previous) = &previous {
                    let returning = current.members.and_cardinality(&previous.members);
                    states.returning = Some(returning);
                    states.resurrected = Some(current.members.cardinality() - new - returning);
                    states.dormant = Some(previous.members.cardinality() - returning);
                }
            }
            rows.push(states);
            previous = current;
        }
        let days = reader.calendar.span(&self.windows).spanning(reader.calendar.days(before));
        let truncated = narrowing.truncated || reader.are_firsts_truncated(filter, days)?;
        Ok(Truncatable { value: rows, truncated })
    }
}

impl Question for Lifecycle {
    const SPEC: Spec = Spec::new("lifecycle", "New, returning, resurrected and dormant users in each window");
    type Request = LifecycleRequest;
    type Partial = Sliced<WindowStates>;
    type Answer = LifecycleAnswer;

    fn plan(request: &LifecycleRequest, context: &Context) -> Result<Self> {
        Ok(Self {
            windows: request.range.windows(request.period, context)?,
            filter: Filter::new(&request.event, &request.conditions, request.period, context)?,
            segment: Segment::narrowing(&request.segment, context)?,
            by: Breakdown::new(&request.by, request.period, context)?,
            who: context.who(request.who)?,
        })
    }

    fn names(&self) -> Vec<Name> {
        self.segment
            .iter()
            .flat_map(Segment::names)
            .chain(Breakdown::name(&self.by))
            .chain(self.filter.names())
            .collect()
    }

    fn who(&self) -> Option<Who> {
        Some(self.who)
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        Breakdown::read(&self.by, reader, &self.filter, &narrowing, |filter, narrowing| {
            self.states(reader, filter, narrowing)
        })
    }

    fn finish(self, merged: Self::Partial, context: &Context) -> Result<LifecycleAnswer> {
        let slices = merged.slices(&self.by, context)?;
        let mut rows = Vec::new();
        for (index, &window) in self.windows.iter().enumerate() {
            let overall = &merged.overall.value[index];
            for &(value, slice) in &slices {
                let states = &slice.value[index];
                rows.push(LifecycleRow {
                    window: context.calendar().label(window),
                    value: value.cloned(),
                    new: overall.new.and(states.new),
                    returning: overall.returning.and(states.returning),
                    resurrected: overall.resurrected.and(states.resurrected),
                    dormant: overall.dormant.and(states.dormant).filter(|_| context.has_reached(window)),
                    complete: context.has_ended(window),
                });
            }
        }
        Ok(LifecycleAnswer {
            rows,
            truncated: merged.overall.truncated || slices.iter().any(|(_, slice)| slice.truncated),
        })
    }
}
