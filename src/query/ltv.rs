//! Lifetime value: what each window's cohort has paid by each later window.

use std::collections::{BTreeMap, BTreeSet};

use croaring::Bitmap;
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::allowance::check_cells;
use super::breakdown::{Breakdown, Sliced};
use super::cohorts::{CohortFigures, CohortKind, Cohorts, DEFAULT_PERIODS, by_cohort};
use super::journeys::{Lack, Needs, Scanner, Windows};
use super::merge::Truncatable;
use super::money::{Currency, Money};
use super::segment::{Narrowing, Segment};
use super::select::Filter;
use super::{Context, Figure, Merge, Name, Question, Range, Reader, Reservation, Spec, help, is_false};
use crate::calendar::{Period, Window};
use crate::error::{Result, unless_unknown};
use crate::limits;
use crate::shape::Who;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct LtvRequest {
    #[serde(default)]
    #[schemars(description = help::PERIOD)]
    pub period: Period,
    #[serde(flatten)]
    pub range: Range,
    /// How many later windows; default 24 hours, 30 days, 12 weeks or months, 5 years
    #[schemars(range(max = limits::WINDOWS))]
    pub periods: Option<usize>,
    /// first (default): the window's new people; active: all its people
    #[serde(default)]
    pub cohort: CohortKind,
    /// The event that puts a person in a cohort; default: any
    pub start_event: Option<String>,
    #[serde(default, rename = "where")]
    #[schemars(description = help::WHERE)]
    pub conditions: Vec<String>,
    #[schemars(description = help::SEGMENT)]
    pub segment: Option<String>,
    #[schemars(description = help::BY)]
    pub by: Option<String>,
    #[schemars(description = help::CURRENCY)]
    pub currency: Option<String>,
}

pub struct Ltv {
    /// The cohorts' windows, and then as many as the oldest age needs.
    windows: Vec<Window>,
    cohorts: usize,
    ages: usize,
    cohort: CohortKind,
    start: Filter,
    segment: Option<Segment>,
    by: Option<Breakdown>,
    currency: Currency,
}

/// Who paid what in one window.
struct Payers {
    people: Bitmap,
    /// In their order.
    micros: Vec<i128>,
}

impl Payers {
    fn paid_by(&self, cohort: &Bitmap) -> i128 {
        self.people.and(cohort).iter().map(|person| self.micros[self.people.rank(person) as usize - 1]).sum()
    }
}

#[derive(Serialize, Deserialize)]
pub struct CohortSums {
    size: u64,
    /// In each window from its own on.
    micros: Vec<Option<i128>>,
}

impl Merge for CohortSums {
    fn merge(&mut self, other: Self) {
        self.size += other.size;
        self.micros.merge(other.micros);
    }
}

/// By cohort.
type Triangle = Truncatable<Vec<Option<CohortSums>>>;

impl CohortFigures for CohortSums {
    fn size(&self) -> u64 {
        self.size
    }

    fn columns(&self) -> usize {
        self.micros.len()
    }
}

#[derive(Serialize, Deserialize)]
pub struct LtvPartial {
    triangles: Sliced<Triangle>,
    currencies: BTreeSet<String>,
}

impl Merge for LtvPartial {
    fn merge(&mut self, other: Self) {
        self.triangles.merge(other.triangles);
        self.currencies.extend(other.currencies);
    }
}

#[derive(Serialize, JsonSchema)]
pub struct LtvRow {
    pub window: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    pub size: Figure,
    /// From the start of its window to the end of each. Null where that begins after the newest event.
    pub revenue: Vec<Option<Money>>,
    /// How many of the first columns ended by the day of the newest event.
    pub ended: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct LtvAnswer {
    pub rows: Vec<LtvRow>,
    /// For each person, over the cohorts for which the column has ended.
    pub average: Vec<Option<f64>>,
    /// With `by`, the same for each value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub averages: Option<BTreeMap<String, Vec<Option<f64>>>>,
    /// The age of each column.
    pub columns: Vec<String>,
    /// Null if nothing was paid.
    pub currency: Option<String>,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

impl Ltv {
    /// By window. `None` for one that is not known.
    fn payers(&self, reader: &Reader, currencies: &mut BTreeSet<String>) -> Result<Vec<Option<Payers>>> {
        let scanner = Scanner::new(reader)?;
        let needs = Needs::new(Lack::Revenue, reader);
        let spans = Windows::new(&self.windows, reader.calendar);
        let mut all = Vec::new();
        for (index, &window) in self.windows.iter().enumerate() {
            let days = reader.calendar.days(window);
            if unless_unknown(needs.check(reader, days))?.is_none() {
                all.push(None);
                continue;
            }
            let mut sums: HashMap<u32, i128> = HashMap::default();
            self.currency.scan_payments(&scanner, reader.metadata.clip(days), currencies, |payment| {
                let is_inside = spans.span(index).contains(&payment.time);
                if is_inside {
                    *sums.entry(payment.person).or_default() += i128::from(payment.micros);
                }
                is_inside
            })?;
            reader.memory.add(sums.len() * (size_of::<i128>() + 2))?;
            let people: Bitmap = sums.keys().copied().collect();
            all.push(Some(Payers { micros: people.iter().map(|person| sums[&person]).collect(), people }));
        }
        Ok(all)
    }

    fn triangle(
        &self,
        reader: &Reader,
        start: &Filter,
        narrowing: &Narrowing,
        payers: &[Option<Payers>],
    ) -> Result<Triangle> {
        let cohorts = Cohorts { windows: &self.windows[..self.cohorts], kind: self.cohort, start, columns: self.ages };
        let mut rows = Vec::new();
        for (index, cohort) in cohorts.read(reader, narrowing, &Reservation::default())?.into_iter().enumerate() {
            reader.check_time()?;
            rows.push(cohort.map(|cohort| {
                let paid = |payers: &Option<Payers>| Some(payers.as_ref()?.paid_by(&cohort.members));
                CohortSums {
                    size: cohort.members.cardinality(),
                    micros: payers[index..][..self.ages].iter().map(paid).collect(),
                }
            }));
        }
        Ok(Truncatable { value: rows, truncated: narrowing.truncated || cohorts.is_truncated(reader)? })
    }

    fn rows(&self, value: Option<&String>, triangle: &Triangle, overall: &Triangle, context: &Context) -> Vec<LtvRow> {
        let begun = self.windows.partition_point(|&window| context.has_reached(window));
        let ended = self.windows.partition_point(|&window| context.has_seen_end(window));
        let mut rows = Vec::new();
        for (index, sums) in triangle.value.iter().enumerate() {
            let sums = overall.value[index].as_ref().and(sums.as_ref());
            let mut so_far = Some(0);
            let mut revenue = Vec::new();
            for age in 0..self.ages {
                let paid = sums.and_then(|sums| sums.micros[age]).filter(|_| index + age < begun);
                so_far = so_far.zip(paid).map(|(so_far, paid)| so_far + paid);
                revenue.push(so_far.map(Money));
            }
            rows.push(LtvRow {
                window: context.calendar().label(self.windows[index]),
                value: value.cloned(),
                size: sums.map(|sums| sums.size),
                revenue,
                ended: ended.saturating_sub(index).min(self.ages),
            });
        }
        rows
    }

    fn averages(&self, rows: &[LtvRow]) -> Vec<Option<f64>> {
        let mut averages = Vec::new();
        for age in 0..self.ages {
            let mut paid = 0;
            let mut people = 0;
            for row in rows.iter().filter(|row| age < row.ended) {
                if let Some((Money(micros), size)) = row.revenue[age].zip(row.size) {
                    paid += micros;
                    people += size;
                }
            }
            averages.push((people > 0).then(|| Money(paid).to_f64() / people as f64));
        }
        averages
    }
}

impl Question for Ltv {
    const SPEC: Spec = Spec::new("ltv", "What each window's cohort has paid by each window after it");
    type Request = LtvRequest;
    type Partial = LtvPartial;
    type Answer = LtvAnswer;

    fn plan(request: &LtvRequest, context: &Context) -> Result<Self> {
        let ages = 1 + request.periods.unwrap_or(DEFAULT_PERIODS[request.period as usize]);
        let cohorts = request.range.windows(request.period, context)?;
        check_cells(cohorts.len() * ages, limits::CELLS)?;
        Ok(Self {
            windows: context.calendar().onwards(cohorts[0]).take(cohorts.len() + ages - 1).collect(),
            cohorts: cohorts.len(),
            ages,
            cohort: request.cohort,
            start: Filter::new(&request.start_event, &request.conditions, request.period, context)?,
            segment: Segment::narrowing(&request.segment, context)?,
            by: Breakdown::new(&request.by, request.period, context)?,
            currency: Currency::new(&request.currency),
        })
    }

    fn names(&self) -> Vec<Name> {
        let mut names = self.start.names();
        names.extend(self.segment.iter().flat_map(Segment::names));
        names.extend(Breakdown::name(&self.by));
        names.extend(self.currency.name());
        names
    }

    fn who(&self) -> Option<Who> {
        Some(Who::People)
    }

    fn partial(&self, reader: &Reader) -> Result<LtvPartial> {
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        let mut currencies = BTreeSet::new();
        let payers = self.payers(reader, &mut currencies)?;
        let triangles = Breakdown::read(&self.by, reader, &self.start, &narrowing, |start, narrowing| {
            self.triangle(reader, start, narrowing, &payers)
        })?;
        Ok(LtvPartial { triangles, currencies })
    }

    fn finish(self, LtvPartial { triangles, currencies }: LtvPartial, context: &Context) -> Result<LtvAnswer> {
        let average = self.averages(&self.rows(None, &triangles.overall, &triangles.overall, context));
        let mut truncated = triangles.overall.truncated;
        let mut averages = BTreeMap::new();
        let mut of_values = Vec::new();
        for (value, triangle) in triangles.slices(&self.by, context)? {
            let rows = self.rows(value, triangle, &triangles.overall, context);
            averages.insert(value.cloned().unwrap_or_default(), self.averages(&rows));
            of_values.push(rows);
            truncated |= triangle.truncated;
        }
        Ok(LtvAnswer {
            rows: by_cohort(of_values),
            average,
            averages: self.by.map(|_| averages),
            columns: (0..self.ages).map(|age| age.to_string()).collect(),
            currency: self.currency.choose(currencies)?,
            truncated,
        })
    }
}
