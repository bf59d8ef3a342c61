//! Runs of one person's events without a long pause. `runs.rs` finds them.

mod runs;
mod summaries;

use std::collections::BTreeMap;

use croaring::Bitmap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::breakdown::Breakdown;
use super::journeys::{Grid, GridRow, Groups, Lack, Needs, Sources, Windows};
use super::segment::{Narrowing, Segment};
use super::select::Filter;
use super::{Context, Figure, Merge, Name, Question, Range, Reader, Spec, help, is_false};
use crate::calendar::{DaySet, Days, Period, Window};
use crate::cell::Users;
use crate::clock::Millis;
use crate::error::{Result, unless_unknown};
use crate::shape::Who;
use runs::{Found, PageEnd, RunFinder};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SessionsRequest {
    #[serde(default)]
    #[schemars(description = help::PERIOD)]
    pub period: Period,
    #[serde(flatten)]
    pub range: Range,
    /// dimension:value on a session's first event; values of one dimension are alternatives
    #[serde(default, rename = "where")]
    pub conditions: Vec<String>,
    /// A dimension or the `event` of a session's first event, trait:NAME, entry_page or exit_page
    pub by: Option<String>,
    #[schemars(description = help::SEGMENT)]
    pub segment: Option<String>,
}

pub struct Sessions {
    windows: Vec<Window>,
    spans: Windows,
    gap: Millis,
    filter: Filter,
    /// At most one of these two is set.
    by: Option<Breakdown>,
    by_page: Option<PageEnd>,
    segment: Option<Segment>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sums {
    sessions: u64,
    people: u64,
    views: u64,
    bounces: u64,
    millis: u64,
}

impl Merge for Sums {
    fn merge(&mut self, other: Self) {
        self.sessions += other.sessions;
        self.people += other.people;
        self.views += other.views;
        self.bounces += other.bounces;
        self.millis += other.millis;
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct SessionsPartial {
    sums: Grid<Sums>,
    total: Sums,
    /// By window.
    sources: Vec<Sources>,
    truncated: bool,
}

impl Merge for SessionsPartial {
    fn merge(&mut self, other: Self) {
        self.sums.merge(other.sums);
        self.total.merge(other.total);
        self.sources.merge(other.sources);
        self.truncated |= other.truncated;
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SessionFigures {
    pub sessions: Figure,
    pub people: Figure,
    /// Their visits.
    pub views: Figure,
    /// The sessions of at most one event, passive ones aside.
    pub bounces: Figure,
    /// From the first event of each to its last.
    pub seconds: Option<f64>,
}

impl From<Option<Sums>> for SessionFigures {
    fn from(sums: Option<Sums>) -> Self {
        Self {
            sessions: sums.map(|sums| sums.sessions),
            people: sums.map(|sums| sums.people),
            views: sums.map(|sums| sums.views),
            bounces: sums.map(|sums| sums.bounces),
            seconds: sums.map(|sums| sums.millis as f64 / 1000.0),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SessionsRow {
    pub window: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(flatten)]
    pub figures: SessionFigures,
    pub complete: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct SessionsAnswer {
    pub rows: Vec<SessionsRow>,
    pub total: SessionFigures,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

impl Sessions {
    fn has_values(&self) -> bool {
        self.by.is_some() || self.by_page.is_some()
    }

    fn add_sums(partial: &mut SessionsPartial, parts: &mut [Found]) {
        let mut people: BTreeMap<(&str, usize), Bitmap> = BTreeMap::new();
        for Found { tallies, values, .. } in parts {
            for ((value, window), tally) in tallies.drain() {
                let value = &values[value as usize];
                partial.sums.cell(value, window).merge(tally.sums);
                partial.total.merge(tally.sums);
                *people.entry((value, window)).or_default() |= tally.people;
            }
        }
        partial.total.people = crate::cell::union(&people.values().collect::<Vec<_>>()).cardinality();
        for ((value, window), people) in people {
            partial.sums.cell(value, window).people = people.cardinality();
        }
    }

    fn note_sources(&self, partial: &mut SessionsPartial, parts: &[Found], reader: &Reader) -> Result<()> {
        let mut counted = DaySet::default();
        let mut left_out = DaySet::default();
        let mut notes = reader.notes.borrow_mut();
        reader.snapshot.scan_anonymous_visits(reader.calendar.span(&self.windows), |day, _, visits| {
            notes.anonymous_visits += visits;
            left_out.add(Days::one(day));
        })?;
        for (&day, content) in parts.iter().flat_map(|part| &part.days) {
            if content.has_times {
                counted.add(Days::one(day));
            }
            if content.date_only_events > 0 {
                left_out.add(Days::one(day));
                notes.date_only_events += content.date_only_events;
            }
        }
        for (sources, &window) in partial.sources.iter_mut().zip(&self.windows) {
            let days = reader.calendar.days(window);
            *sources = Sources { has_counted: counted.touches(days), has_left_out: left_out.touches(days) };
        }
        Ok(())
    }
}

impl Question for Sessions {
    const SPEC: Spec = Spec::new("sessions", "Sessions, with their views, bounces and length");
    type Request = SessionsRequest;
    type Partial = SessionsPartial;
    type Answer = SessionsAnswer;

    fn plan(request: &SessionsRequest, context: &Context) -> Result<Self> {
        let windows = request.range.windows(request.period, context)?;
        let by_page = match request.by.as_deref() {
            Some("entry_page") => Some(PageEnd::Entry),
            Some("exit_page") => Some(PageEnd::Exit),
            _ => None,
        };
        Ok(Self {
            spans: Windows::new(&windows, context.calendar()),
            windows,
            gap: context.sessions.gap.as_millis() as Millis,
            filter: Filter::new(&None, &request.conditions, Period::Day, context)?,
            by: if by_page.is_some() { None } else { Breakdown::new(&request.by, Period::Day, context)? },
            by_page,
            segment: Segment::narrowing(&request.segment, context)?,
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
        Some(Who::People)
    }

    fn partial(&self, reader: &Reader) -> Result<SessionsPartial> {
        let dimension = Breakdown::dimension(self.by.as_ref());
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        let groups = unless_unknown(Groups::new(self.by.as_ref(), &narrowing, reader))?;
        let days = reader.calendar.span(&self.windows);
        let mut partial = SessionsPartial {
            sources: vec![Sources::default(); self.windows.len()],
            truncated: narrowing.truncated || reader.is_truncated::<Users>(&self.filter, dimension, days)?,
            ..SessionsPartial::default()
        };
        let of_neighbours = Needs::new(Lack::Timeline, reader);
        let mut of_own_days = Needs::new(Lack::Timeline, reader);
        of_own_days.add_dimensions(reader, &self.filter, dimension);
        for (index, &window) in self.windows.iter().enumerate() {
            // An event just before it continues a session, and one just after it prolongs one.
            let span = self.spans.span(index);
            let around = Windows::days_of(span.start - self.gap..span.end + self.gap, reader.calendar);
            let checked =
                of_neighbours.check(reader, around).and(of_own_days.check(reader, reader.calendar.days(window)));
            partial.sums.is_unknown.push(unless_unknown(checked)?.is_none() || groups.is_none());
        }
        if let Some(groups) = groups.filter(|_| partial.sums.has_known()) {
            let days = reader.metadata.clip(days);
            let mut parts = if self.is_sum_of_days() {
                vec![self.sum_of_days(days, &groups, reader)?]
            } else {
                RunFinder::new(self, &self.spans, &groups, reader)?.find(days)?
            };
            self.note_sources(&mut partial, &parts, reader)?;
            Self::add_sums(&mut partial, &mut parts);
        }
        Ok(partial)
    }

    fn finish(self, mut merged: SessionsPartial, context: &Context) -> Result<SessionsAnswer> {
        let mut all_sources = Sources::default();
        let lacks_days = merged.sums.has_unknown();
        for (is_unknown, &sources) in merged.sums.is_unknown.iter_mut().zip(&merged.sources) {
            *is_unknown |= sources.is_all_left_out();
            all_sources.merge(sources);
        }
        let total = (!lacks_days && !all_sources.is_all_left_out()).then_some(merged.total);
        let mut rows = Vec::new();
        for GridRow { window, value, figures } in merged.sums.into_rows(self.has_values(), 1, context)? {
            let window = self.windows[window];
            rows.push(SessionsRow {
                window: context.calendar().label(window),
                value,
                figures: figures.into(),
                complete: context.has_ended(window),
            });
        }
        Ok(SessionsAnswer { rows, total: total.into(), truncated: merged.truncated })
    }
}
