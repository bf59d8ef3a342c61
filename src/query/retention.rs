//! Whether each window's cohort came back.

use std::ops::RangeInclusive;
use std::sync::Arc;

use croaring::Bitmap;
use schemars::JsonSchema;
use serde::Serialize;

use super::params::check_cells;
use super::reader::{CELL_BYTES, sum};
use super::segment::{Narrowing, Segment};
use super::select::{Filter, Selection};
use super::{Context, Figure, Name, Param, Params, Question, Reader, Spec, is_false, ratio};
use crate::calendar::{Days, Window};
use crate::error::{Result, invalid, unless_unknown};
use crate::fold::Space;
use crate::fold::cell::{Cell, Users};
use crate::limits;

/// By period.
const DEFAULT_PERIODS: [usize; 5] = [24, 30, 12, 12, 5];

pub struct Retention {
    /// The cohorts' windows, and then as many as the oldest age needs.
    windows: Vec<Window>,
    cohorts: usize,
    /// The ages that each column covers.
    columns: Vec<RangeInclusive<usize>>,
    only_firsts: bool,
    unbounded: bool,
    start: Filter,
    returns: Filter,
    segment: Option<Segment>,
}

#[derive(Serialize, JsonSchema)]
pub struct Cohort {
    pub window: String,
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
        ratio((*self.retained.get(column).filter(|_| column < self.ended)?)?, self.size?)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RetentionAnswer {
    pub rows: Vec<Cohort>,
    /// Retained over size, summed over the cohorts for which the column has ended.
    pub average: Vec<Option<f64>>,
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

impl Retention {
    /// Everybody who returned after the last of `self.windows`.
    fn later_returns(&self, reader: &Reader, returns: &Selection) -> Result<Arc<Users>> {
        let last_day = reader.outline.days.map_or(Days::ALL.first, |days| days.last);
        let later = reader.calendar.onwards(self.windows[self.windows.len() - 1]).skip(1);
        let later = later.take_while(|&window| reader.calendar.days(window).first <= last_day);
        sum(later.map(|window| reader.window(returns, window)))
    }

    fn cohorts(&self, reader: &Reader, narrowing: &Narrowing) -> Result<Vec<Option<Arc<Users>>>> {
        let (starts, windows) = (reader.select(Space::Users, &self.start), &self.windows[..self.cohorts]);
        let mut firsts = reader.firsts(&self.start, windows);
        let mut cohort = |window| {
            let firsts = if self.only_firsts { firsts.next().transpose()? } else { None };
            let users = narrowing.apply(reader.window(&starts, window)?)?;
            let cohort = match firsts {
                Some(firsts) => Arc::new(Users { events: 0, members: firsts.and(&users.members) }),
                None => users,
            };
            reader.memory.add(cohort.heap_bytes() + self.columns.len() * CELL_BYTES / 4)?;
            Ok(cohort)
        };
        windows.iter().map(|&window| unless_unknown(cohort(window))).collect()
    }
}

impl Question for Retention {
    const SPEC: Spec = Spec::new(
        "retention",
        "How many of each window's cohort came back in the windows after it",
        &[
            Param::PERIOD,
            Param::FROM,
            Param::TO,
            Param::new("periods", "How many later windows; default 24 hours, 30 days, 12 weeks or months, 5 years"),
            Param::new("cohort", "first (default): the window's new users; active: all its users"),
            Param::new("mode", "exact (default): came back in that window; unbounded: in it or any later one"),
            Param::new("brackets", "Spans of ages instead of single windows, like 1-7,8-30"),
            Param::new("start_event", "The event that puts a user in a cohort; default: any"),
            Param::new("return_event", "The event that counts as coming back; default: any"),
            Param::WHERE,
            Param::SEGMENT,
        ],
    );
    /// Each cohort's size and columns, and whether the answer is truncated.
    type Partial = (Vec<Option<(u64, Vec<u64>)>>, bool);
    type Answer = RetentionAnswer;

    fn plan(params: &Params, context: &Context) -> Result<Self> {
        let period = params.period()?;
        let unbounded = params.choice("mode", &["exact", "unbounded"])? == Some(1);
        let columns = match (params.get("brackets"), params.number("periods", 0..=limits::WINDOWS)?) {
            (Some(_), _) if unbounded => return Err(invalid("brackets: they do not go with mode=unbounded")),
            (Some(_), Some(_)) => {
                return Err(invalid("brackets: they take the place of `periods`; give one of the two"));
            }
            (Some(text), _) => brackets(text)?,
            (None, periods) => (0..=periods.unwrap_or(DEFAULT_PERIODS[period as usize])).map(|age| age..=age).collect(),
        };
        let cohorts = params.windows(period, context)?;
        check_cells(cohorts.len() * columns.len(), limits::CELLS)?;
        let oldest = *columns[columns.len() - 1].end();
        Ok(Self {
            windows: context.calendar().onwards(cohorts[0]).take(cohorts.len() + oldest).collect(),
            cohorts: cohorts.len(),
            columns,
            only_firsts: params.choice("cohort", &["first", "active"])? != Some(1),
            unbounded,
            start: Filter::from_params(params, "start_event", period, context)?,
            returns: Filter::event(params.text("return_event")),
            segment: Segment::from_param(params, "segment", context)?,
        })
    }

    fn names(&self) -> Vec<Name> {
        self.segment.iter().flat_map(Segment::names).chain(self.start.names()).chain(self.returns.names()).collect()
    }

    /// Goes through the windows of return from the last, so that each is read once and then let go.
    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        let (cohorts, returns) = (self.cohorts(reader, &narrowing)?, reader.select(Space::Users, &self.returns));
        let blank = |cohort: &Arc<Users>| (cohort.members.cardinality(), vec![0; self.columns.len()]);
        let mut rows: Vec<_> = cohorts.iter().map(|cohort| cohort.as_ref().map(blank)).collect();
        // Windows expire oldest first, so all that follow a cohort's are there.
        let first_kept = cohorts.iter().position(Option::is_some).unwrap_or(self.windows.len());
        let mut so_far = Bitmap::new();
        if self.unbounded && first_kept < self.windows.len() {
            so_far = self.later_returns(reader, &returns)?.members.clone();
        }
        for at in (first_kept..self.windows.len()).rev() {
            let in_window = reader.window::<Users>(&returns, self.windows[at])?;
            if self.unbounded {
                so_far |= &in_window.members;
            }
            for (column, ages) in self.columns.iter().enumerate() {
                let Some(index) = at.checked_sub(*ages.start()).filter(|&index| index < self.cohorts) else { continue };
                let (Some(cohort), Some((1.., retained))) = (&cohorts[index], &mut rows[index]) else { continue };
                retained[column] = match &self.windows[at..=index + ages.end()] {
                    [_] if self.unbounded => cohort.members.and_cardinality(&so_far),
                    [_] => cohort.members.and_cardinality(&in_window.members),
                    span => {
                        let in_span = sum(span.iter().map(|&window| reader.window::<Users>(&returns, window)))?;
                        cohort.members.and_cardinality(&in_span.members)
                    }
                };
            }
        }
        let cohort_days = reader.span(&self.windows[..self.cohorts]);
        let mut return_days = reader.span(&self.windows);
        if self.unbounded {
            return_days.last = return_days.last.max(Days::ALL.last);
        }
        let truncated = narrowing.truncated
            || reader.is_truncated::<Users>(&self.start, None, cohort_days)?
            || (self.only_firsts && reader.are_firsts_truncated(&self.start, cohort_days)?)
            || reader.is_truncated::<Users>(&self.returns, None, return_days)?;
        Ok((rows, truncated))
    }

    fn finish(self, (counts, truncated): Self::Partial, context: &Context) -> Result<RetentionAnswer> {
        let begun = self.windows.partition_point(|&window| context.has_reached(window));
        let ended = self.windows.partition_point(|&window| context.has_seen_end(window));
        let cohort = |(index, counts): (usize, Option<(u64, Vec<u64>)>)| {
            let figure = |(column, ages): (usize, &RangeInclusive<usize>)| {
                counts.as_ref().map(|counts| counts.1[column]).filter(|_| index + ages.start() < begun)
            };
            Cohort {
                window: context.calendar().label(self.windows[index]),
                size: counts.as_ref().map(|counts| counts.0),
                retained: self.columns.iter().enumerate().map(figure).collect(),
                ended: self.columns.partition_point(|ages| index + ages.end() < ended),
                complete: context.has_ended(self.windows[index]),
            }
        };
        let rows: Vec<_> = counts.into_iter().enumerate().map(cohort).collect();
        let average = |column: usize| {
            let mature =
                rows.iter().filter(|row| column < row.ended).filter_map(|row| row.retained[column].zip(row.size));
            let (retained, size) = mature.fold((0, 0), |sum, row| (sum.0 + row.0, sum.1 + row.1));
            ratio(retained, size)
        };
        let name = |ages: &RangeInclusive<usize>| match (ages.start(), ages.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        let (average, columns) =
            ((0..self.columns.len()).map(average).collect(), self.columns.iter().map(name).collect());
        Ok(RetentionAnswer { rows, average, columns, truncated })
    }
}
