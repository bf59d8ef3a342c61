//! Whether each window's cohort came back.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use croaring::Bitmap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::allowance::check_cells;
use super::breakdown::{Breakdown, Sliced};
pub use super::cohorts::CohortKind;
use super::cohorts::{CohortFigures, Cohorts, DEFAULT_PERIODS, by_cohort};
use super::merge::Truncatable;
use super::reader::sum;
use super::segment::{Narrowing, Segment};
use super::select::{Filter, Selection};
use super::{Context, Figure, Merge, Name, Question, Range, Reader, Reservation, Spec, help, is_false, ratio};
use crate::calendar::{Days, Period, Window};
use crate::cell::{CellKind, Users};
use crate::error::{Result, invalid};
use crate::limits;
use crate::shape::Who;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RetentionRequest {
    #[serde(default)]
    #[schemars(description = help::PERIOD)]
    pub period: Period,
    #[serde(flatten)]
    pub range: Range,
    /// How many later windows; default 24 hours, 30 days, 12 weeks or months, 5 years
    #[schemars(range(max = limits::WINDOWS))]
    pub periods: Option<usize>,
    /// first (default): the window's new users; active: all its users
    #[serde(default)]
    pub cohort: CohortKind,
    /// exact (default): came back in that window; unbounded: in it or any later one
    #[serde(default)]
    pub mode: Mode,
    /// Spans of ages instead of single windows, like 1-7,8-30
    pub brackets: Option<String>,
    /// The event that puts a user in a cohort; default: any
    pub start_event: Option<String>,
    /// The event that counts as coming back; default: any
    pub return_event: Option<String>,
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

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Exact,
    Unbounded,
}

#[derive(Serialize, Deserialize)]
pub struct CohortCounts {
    size: u64,
    /// By column.
    retained: Vec<u64>,
}

impl Merge for CohortCounts {
    fn merge(&mut self, other: Self) {
        self.size += other.size;
        self.retained.merge(other.retained);
    }
}

pub struct Retention {
    /// The cohorts' windows, and then as many as the oldest age needs.
    windows: Vec<Window>,
    cohorts: usize,
    /// The ages that each column covers.
    columns: Vec<RangeInclusive<usize>>,
    cohort: CohortKind,
    mode: Mode,
    start: Filter,
    returns: Filter,
    segment: Option<Segment>,
    by: Option<Breakdown>,
    who: Who,
}

#[derive(Serialize, JsonSchema)]
pub struct Cohort {
    pub window: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    pub size: Figure,
    /// Null where the window begins after the newest event.
    pub retained: Vec<Figure>,
    /// How many of the first columns ended by the day of the newest event.
    pub ended: usize,
    pub complete: bool,
}

impl Cohort {
    /// The share that came back, once the column has ended.
    pub fn ratio(&self, column: usize) -> Option<f64> {
        if column >= self.ended {
            return None;
        }
        ratio(self.retained[column]?, self.size?)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RetentionAnswer {
    pub rows: Vec<Cohort>,
    /// Retained over size, summed over the cohorts for which the column has ended.
    pub average: Vec<Option<f64>>,
    /// With `by`, the same for each value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub averages: Option<BTreeMap<String, Vec<Option<f64>>>>,
    /// The ages that each column covers, such as `7` or `8-30`.
    pub columns: Vec<String>,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

fn brackets(text: &str) -> Result<Vec<RangeInclusive<usize>>> {
    let bracket = |bracket: &str| {
        let (first, last) = bracket.split_once('-').unwrap_or((bracket, bracket));
        let ages = first.trim().parse().ok()?..=last.trim().parse().ok()?;
        (!ages.is_empty() && *ages.end() <= limits::WINDOWS).then_some(ages)
    };
    let brackets: Option<Vec<_>> = text.split(',').map(bracket).collect();
    let ascending = brackets.filter(|brackets| brackets.is_sorted_by_key(|ages| *ages.end()));
    ascending.ok_or_else(|| invalid(format!("brackets: {text:?} is not a list of ascending spans like 1-7,8-30")))
}

fn columns(request: &RetentionRequest) -> Result<Vec<RangeInclusive<usize>>> {
    let Some(text) = &request.brackets else {
        let oldest = request.periods.unwrap_or(DEFAULT_PERIODS[request.period as usize]);
        return Ok((0..=oldest).map(|age| age..=age).collect());
    };
    if request.mode == Mode::Unbounded {
        return Err(invalid("brackets: they do not go with mode=unbounded"));
    }
    if request.periods.is_some() {
        return Err(invalid("brackets: they take the place of `periods`; give one of the two"));
    }
    brackets(text)
}

fn column_name(ages: &RangeInclusive<usize>) -> String {
    if ages.start() == ages.end() { ages.start().to_string() } else { format!("{}-{}", ages.start(), ages.end()) }
}

fn average(rows: &[Cohort], column: usize) -> Option<f64> {
    let mut all_retained = 0;
    let mut all_sizes = 0;
    for row in rows {
        if column < row.ended
            && let Some(retained) = row.retained[column]
            && let Some(size) = row.size
        {
            all_retained += retained;
            all_sizes += size;
        }
    }
    ratio(all_retained, all_sizes)
}

/// By cohort.
type Triangle = Truncatable<Vec<Option<CohortCounts>>>;

impl CohortFigures for CohortCounts {
    fn size(&self) -> u64 {
        self.size
    }

    fn columns(&self) -> usize {
        self.retained.len()
    }
}

impl Retention {
    fn triangle(&self, reader: &Reader, start: &Filter, narrowing: &Narrowing) -> Result<Triangle> {
        // The cohorts' sets are let go before the next value's are read.
        let memory = Reservation::default();
        let cohorts =
            Cohorts { windows: &self.windows[..self.cohorts], kind: self.cohort, start, columns: self.columns.len() };
        Ok(Truncatable {
            value: self.count_returns(reader, &cohorts.read(reader, narrowing, &memory)?)?,
            truncated: narrowing.truncated || cohorts.is_truncated(reader)? || self.are_returns_truncated(reader)?,
        })
    }

    /// A row for each cohort.
    fn rows(&self, value: Option<&String>, triangle: &Triangle, overall: &Triangle, context: &Context) -> Vec<Cohort> {
        let begun = self.windows.partition_point(|&window| context.has_reached(window));
        let ended = self.windows.partition_point(|&window| context.has_seen_end(window));
        let mut rows = Vec::new();
        for (index, counts) in triangle.value.iter().enumerate() {
            let counts = overall.value[index].as_ref().and(counts.as_ref());
            let mut retained = Vec::new();
            for (column, ages) in self.columns.iter().enumerate() {
                retained.push(match counts {
                    Some(counts) if index + ages.start() < begun => Some(counts.retained[column]),
                    _ => None,
                });
            }
            rows.push(Cohort {
                window: context.calendar().label(self.windows[index]),
                value: value.cloned(),
                size: counts.map(|counts| counts.size),
                retained,
                ended: self.columns.partition_point(|ages| index + ages.end() < ended),
                complete: context.has_ended(self.windows[index]),
            });
        }
        rows
    }

    fn averages(&self, rows: &[Cohort]) -> Vec<Option<f64>> {
        (0..self.columns.len()).map(|column| average(rows, column)).collect()
    }

    /// Everybody who returned after the last of `self.windows`.
    fn later_returns(&self, reader: &Reader, returns: &Selection) -> Result<Arc<Users>> {
        let last_day = reader.metadata.days.map_or(Days::ALL.first, |days| days.last);
        let later = reader.calendar.onwards(self.windows[self.windows.len() - 1]).skip(1);
        let later = later.take_while(|&window| reader.calendar.days(window).first <= last_day);
        sum(later.map(|window| reader.window(returns, window)))
    }

    /// Goes through the windows of return from the last, so that each is read once and then let go.
    fn count_returns(&self, reader: &Reader, cohorts: &[Option<Arc<Users>>]) -> Result<Vec<Option<CohortCounts>>> {
        let returns = reader.select(CellKind::Users, &self.returns);
        let blank = |cohort: &Arc<Users>| CohortCounts {
            size: cohort.members.cardinality(),
            retained: vec![0; self.columns.len()],
        };
        let mut rows: Vec<_> = cohorts.iter().map(|cohort| cohort.as_ref().map(blank)).collect();
        // Windows expire oldest first, so all that follow a cohort's are there.
        let Some(first_kept) = cohorts.iter().position(Option::is_some) else { return Ok(rows) };
        let is_unbounded = self.mode == Mode::Unbounded;
        let mut from_here_on = Bitmap::new();
        if is_unbounded {
            from_here_on = self.later_returns(reader, &returns)?.members.clone();
        }
        for at in (first_kept..self.windows.len()).rev() {
            let in_window = reader.window::<Users>(&returns, self.windows[at])?;
            if is_unbounded {
                from_here_on |= &in_window.members;
            }
            for (column, ages) in self.columns.iter().enumerate() {
                // The cohort for which this column begins with this window.
                let Some(index) = at.checked_sub(*ages.start()) else { continue };
                let Some(Some(cohort)) = cohorts.get(index) else { continue };
                let Some(counts) = rows[index].as_mut().filter(|counts| counts.size > 0) else { continue };
                counts.retained[column] = match &self.windows[at..=index + ages.end()] {
                    [_] if is_unbounded => cohort.members.and_cardinality(&from_here_on),
                    [_] => cohort.members.and_cardinality(&in_window.members),
                    span => {
                        let in_span = sum(span.iter().map(|&window| reader.window::<Users>(&returns, window)))?;
                        cohort.members.and_cardinality(&in_span.members)
                    }
                };
            }
        }
        Ok(rows)
    }

    fn are_returns_truncated(&self, reader: &Reader) -> Result<bool> {
        let mut return_days = reader.calendar.span(&self.windows);
        if self.mode == Mode::Unbounded {
            return_days.last = return_days.last.max(Days::ALL.last);
        }
        reader.is_truncated::<Users>(&self.returns, None, return_days)
    }
}

impl Question for Retention {
    const SPEC: Spec = Spec::new("retention", "How many of each window's cohort came back in the windows after it");
    type Request = RetentionRequest;
    type Partial = Sliced<Triangle>;
    type Answer = RetentionAnswer;

    fn plan(request: &RetentionRequest, context: &Context) -> Result<Self> {
        let columns = columns(request)?;
        let cohorts = request.range.windows(request.period, context)?;
        check_cells(cohorts.len() * columns.len(), limits::CELLS)?;
        let oldest = *columns[columns.len() - 1].end();
        Ok(Self {
            windows: context.calendar().onwards(cohorts[0]).take(cohorts.len() + oldest).collect(),
            cohorts: cohorts.len(),
            columns,
            cohort: request.cohort,
            mode: request.mode,
            start: Filter::new(&request.start_event, &request.conditions, request.period, context)?,
            returns: Filter::event(request.return_event.clone()),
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
            .chain(self.start.names())
            .chain(self.returns.names())
            .collect()
    }

    fn who(&self) -> Option<Who> {
        Some(self.who)
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        Breakdown::read(&self.by, reader, &self.start, &narrowing, |start, narrowing| {
            self.triangle(reader, start, narrowing)
        })
    }

    fn finish(self, merged: Self::Partial, context: &Context) -> Result<RetentionAnswer> {
        let rows = self.rows(None, &merged.overall, &merged.overall, context);
        let mut answer = RetentionAnswer {
            average: self.averages(&rows),
            rows,
            averages: None,
            columns: self.columns.iter().map(column_name).collect(),
            truncated: merged.overall.truncated,
        };
        if self.by.is_none() {
            return Ok(answer);
        }
        let mut averages = BTreeMap::new();
        let mut of_values = Vec::new();
        for (value, triangle) in merged.slices(&self.by, context)? {
            let rows = self.rows(value, triangle, &merged.overall, context);
            averages.insert(value.cloned().unwrap_or_default(), self.averages(&rows));
            of_values.push(rows);
            answer.truncated |= triangle.truncated;
        }
        answer.averages = Some(averages);
        answer.rows = by_cohort(of_values);
        Ok(answer)
    }
}
