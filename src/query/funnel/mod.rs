//! How many people took some steps in order, and how soon.
//!
//! `gather.rs` reads the steps' events, `by_person.rs` groups them, `walk.rs` follows one person through them, and
//! `attempts.rs` puts these together.

mod attempts;
mod by_person;
mod durations;
mod gather;
mod walk;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use attempts::{Alternative, Attempts, Step, parse_within};

use super::allowance::check_cells;
use super::breakdown::Breakdown;
use super::journeys::{Grid, GridRow, Groups, Sources, Windows};
use super::segment::{Narrowing, Segment, parse_steps};
use super::{Context, Figure, Merge, Name, Question, Range, Reader, Spec, help, is_false, ratio};
use crate::calendar::{Period, Window};
use crate::error::{Result, unless_unknown};
use crate::shape::Who;
use durations::Durations;

pub const DEFAULT_WITHIN: &str = "14d";

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct FunnelRequest {
    /// The steps, such as: viewed("/pricing") then did(signup) then did(purchase, platform=ios)
    pub q: String,
    /// The most time from the first step to the last, such as 30m or 7d; default 14d
    pub within: Option<String>,
    #[serde(flatten)]
    pub range: Range,
    /// hour, day, week, month or year: gives a funnel for each window of entry; default: one for the whole range
    pub period: Option<Period>,
    /// A dimension of the first step, `event`, or trait:NAME: gives a funnel for each value
    pub by: Option<String>,
    #[schemars(description = help::SEGMENT)]
    pub segment: Option<String>,
}

pub struct Funnel {
    attempts: Attempts,
    /// Empty without `period`.
    windows: Vec<Window>,
    by: Option<Breakdown>,
    segment: Option<Segment>,
}

#[derive(Serialize, Deserialize)]
pub struct FunnelPartial {
    /// By step, how long those who reached it took. Empty where nobody entered.
    reached: Grid<Vec<Durations>>,
    /// By step.
    sources: Vec<Sources>,
    truncated: bool,
}

impl Merge for FunnelPartial {
    fn merge(&mut self, other: Self) {
        self.reached.merge(other.reached);
        self.sources.merge(other.sources);
        self.truncated |= other.truncated;
    }
}

#[derive(Serialize, JsonSchema)]
pub struct FunnelRow {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// From 1.
    pub step: usize,
    /// The step as it was written.
    pub name: String,
    pub people: Figure,
    /// Over the first step.
    pub rate: Option<f64>,
    /// Since the first step, within 1%.
    pub median_seconds: Option<f64>,
    /// With `period`: whether `within` has passed after this window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct FunnelAnswer {
    pub rows: Vec<FunnelRow>,
    /// Whether `within` has passed after `to`.
    pub complete: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

impl Funnel {
    fn is_complete(&self, window: usize, context: &Context) -> bool {
        self.attempts.entries.span(window).end + self.attempts.within <= context.now * 1000
    }

    fn rows(
        &self,
        GridRow { window, value, mut figures }: GridRow<Vec<Durations>>,
        context: &Context,
    ) -> Vec<FunnelRow> {
        if let Some(steps) = &mut figures {
            steps.resize(self.attempts.steps.len(), Durations::default());
        }
        let reached = figures.as_ref();
        let entered = reached.map(|steps| steps[0].count());
        let mut rows = Vec::new();
        for (index, step) in self.attempts.steps.iter().enumerate() {
            let durations = reached.map(|steps| &steps[index]);
            let people = durations.map(Durations::count);
            rows.push(FunnelRow {
                window: self.windows.get(window).map(|&window| context.calendar().label(window)),
                value: value.clone(),
                step: index + 1,
                name: step.text.clone(),
                people,
                rate: people.zip(entered).and_then(|(people, entered)| ratio(people, entered)),
                median_seconds: durations.and_then(Durations::median_seconds),
                complete: self.windows.get(window).map(|_| self.is_complete(window, context)),
            });
        }
        rows
    }
}

impl Question for Funnel {
    const SPEC: Spec = Spec::new("funnel", "How many people took some steps in order, and how soon");
    type Request = FunnelRequest;
    type Partial = FunnelPartial;
    type Answer = FunnelAnswer;

    fn plan(request: &FunnelRequest, context: &Context) -> Result<Self> {
        let steps = parse_steps(&request.q, context).map_err(|error| error.about("q"))?;
        let within =
            parse_within(request.within.as_deref().unwrap_or(DEFAULT_WITHIN)).map_err(|error| error.about("within"))?;
        let mut windows = Vec::new();
        let entries = match request.period {
            None => Windows::of_days(request.range.days(context)?, context),
            Some(period) => {
                windows = request.range.windows(period, context)?;
                Windows::new(&windows, context.calendar())
            }
        };
        check_cells(entries.count() * steps.len(), context.cell_limit)?;
        Ok(Self {
            attempts: Attempts::new(steps, within, entries, context)?,
            windows,
            by: Breakdown::new(&request.by, Period::Day, context)?,
            segment: Segment::narrowing(&request.segment, context)?,
        })
    }

    fn names(&self) -> Vec<Name> {
        self.segment
            .iter()
            .flat_map(Segment::names)
            .chain(Breakdown::name(&self.by))
            .chain(self.attempts.names())
            .collect()
    }

    fn who(&self) -> Option<Who> {
        Some(Who::People)
    }

    fn partial(&self, reader: &Reader) -> Result<FunnelPartial> {
        let attempts = &self.attempts;
        let dimension = Breakdown::dimension(self.by.as_ref());
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        let groups = unless_unknown(Groups::new(self.by.as_ref(), &narrowing, reader))?;
        let needs = attempts.needs(reader, dimension);
        let mut partial = FunnelPartial {
            reached: Grid::default(),
            sources: vec![Sources::default(); attempts.steps.len()],
            truncated: narrowing.truncated || attempts.is_truncated(reader, dimension)?,
        };
        for window in 0..attempts.entries.count() {
            let days = attempts.days_for(attempts.entries.span(window), reader.context);
            partial.reached.is_unknown.push(unless_unknown(needs.check(reader, days))?.is_none() || groups.is_none());
        }
        if let Some(groups) = groups.filter(|_| partial.reached.has_known()) {
            partial.sources = attempts.count(&groups, reader, &mut partial.reached)?;
        }
        Ok(partial)
    }

    fn finish(self, mut merged: FunnelPartial, context: &Context) -> Result<FunnelAnswer> {
        if merged.sources.iter().any(|sources| sources.is_all_left_out()) {
            merged.reached.is_unknown.fill(true);
        }
        let windows = self.attempts.entries.count();
        let mut rows = Vec::new();
        for row in merged.reached.into_rows(self.by.is_some(), self.attempts.steps.len(), context)? {
            rows.extend(self.rows(row, context));
        }
        Ok(FunnelAnswer { rows, complete: self.is_complete(windows - 1, context), truncated: merged.truncated })
    }
}
