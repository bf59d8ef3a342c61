//! What was paid in each window, and by how many people.

use std::collections::BTreeSet;
use std::sync::Arc;

use croaring::Bitmap;
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::breakdown::Breakdown;
use super::journeys::{Grid, GridRow, Groups, Lack, Needs, Scanner, Windows, in_parallel};
use super::money::{Currency, Money};
use super::reader::CELL_BYTES;
use super::segment::{Narrowing, Segment};
use super::select::Filter;
use super::{Context, Figure, Merge, Name, Question, Range, Reader, Spec, help, is_false};
use crate::calendar::{Day, Days, Period, Window};
use crate::cell::Users;
use crate::error::{Result, unless_unknown};
use crate::numbering::NOBODY;
use crate::shape::Who;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RevenueRequest {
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
    #[schemars(description = help::BY)]
    pub by: Option<String>,
    #[schemars(description = help::CURRENCY)]
    pub currency: Option<String>,
    #[schemars(description = help::SEGMENT)]
    pub segment: Option<String>,
}

pub struct Revenue {
    windows: Vec<Window>,
    filter: Filter,
    by: Option<Breakdown>,
    currency: Currency,
    segment: Option<Segment>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sums {
    micros: i128,
    payments: u64,
    payers: u64,
}

impl Merge for Sums {
    fn merge(&mut self, other: Self) {
        self.micros += other.micros;
        self.payments += other.payments;
        self.payers += other.payers;
    }
}

#[derive(Default)]
struct Tally {
    micros: i128,
    payments: u64,
    payers: Bitmap,
}

impl Tally {
    fn add(&mut self, other: &Self) {
        self.micros += other.micros;
        self.payments += other.payments;
        self.payers |= &other.payers;
    }

    fn sums(&self) -> Sums {
        let payers = self.payers.cardinality() - u64::from(self.payers.contains(NOBODY));
        Sums { micros: self.micros, payments: self.payments, payers }
    }
}

/// On one day.
#[derive(Default)]
struct Paid {
    /// By the number of a value and, if the windows are hours, by window.
    tallies: HashMap<(u32, usize), Tally>,
    currencies: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct RevenuePartial {
    sums: Grid<Sums>,
    total: Sums,
    currencies: BTreeSet<String>,
    truncated: bool,
}

impl Merge for RevenuePartial {
    fn merge(&mut self, other: Self) {
        self.sums.merge(other.sums);
        self.total.merge(other.total);
        self.currencies.extend(other.currencies);
        self.truncated |= other.truncated;
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RevenueFigures {
    pub revenue: Option<Money>,
    /// With those of zero, and refunds.
    pub payments: Figure,
    pub payers: Figure,
}

impl From<Option<Sums>> for RevenueFigures {
    fn from(sums: Option<Sums>) -> Self {
        Self {
            revenue: sums.map(|sums| Money(sums.micros)),
            payments: sums.map(|sums| sums.payments),
            payers: sums.map(|sums| sums.payers),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RevenueRow {
    pub window: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(flatten)]
    pub figures: RevenueFigures,
    pub complete: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct RevenueAnswer {
    pub rows: Vec<RevenueRow>,
    pub total: RevenueFigures,
    /// Null if nothing was paid.
    pub currency: Option<String>,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

impl Revenue {
    fn read(&self, groups: &Groups, reader: &Reader) -> Result<Vec<(Day, Arc<Paid>)>> {
        let is_by_hour = self.windows[0].period == Period::Hour;
        // Excluded events pay too.
        let is_taken = reader.by_series(|leaf| {
            leaf.leaf_event().is_some_and(|(name, _)| self.filter.event.as_ref().is_none_or(|event| event == name))
                && self.filter.takes_values_of(leaf)
        });
        let scanner = Scanner::new(reader)?;
        let spans = Windows::new(&self.windows, reader.calendar);
        let days = reader.metadata.clip(reader.calendar.span(&self.windows));
        let memory = reader.memory;
        let read_day = |day| -> Result<Arc<Paid>> {
            let mut paid = Paid::default();
            let mut payers: HashMap<(u32, usize), Vec<u32>> = HashMap::default();
            self.currency.scan_payments(&scanner, Days::one(day), &mut paid.currencies, |payment| {
                if !is_taken[payment.leaf as usize] {
                    return false;
                }
                let Some(of_person) = groups.of_person(payment.person) else { return false };
                let Some(hour) = (if is_by_hour { spans.index_at(payment.time) } else { Some(0) }) else {
                    return false;
                };
                let key = (groups.of_leaf(payment.leaf) | of_person, hour);
                let tally = paid.tallies.entry(key).or_default();
                tally.micros += i128::from(payment.micros);
                tally.payments += 1;
                let payers = payers.entry(key).or_default();
                if payers.last() != Some(&payment.person) {
                    payers.push(payment.person);
                }
                true
            })?;
            for (key, mut payers) in payers {
                radsort::sort(&mut payers);
                paid.tallies.entry(key).or_default().payers = Bitmap::of(&payers);
            }
            Ok(Arc::new(paid))
        };
        // The store keeps the days of a question that neither filters nor breaks down.
        let is_plain = !is_by_hour && self.filter.values.is_empty() && self.by.is_none() && self.segment.is_none();
        let name = is_plain.then(|| format!("revenue {:?} {:?}", self.currency, self.filter.event));
        let parts = in_parallel(days.count(), Vec::new, |parts, job| {
            let day = days.first + job as Day;
            let kept = match &name {
                Some(name) => scanner.snapshot.day_summary::<Paid>(name, day)?,
                None => None,
            };
            let paid = kept.clone().map_or_else(|| read_day(day), Ok)?;
            let bytes = paid.tallies.values().map(|tally| CELL_BYTES + 2 * tally.payers.cardinality() as usize).sum();
            if let Some(name) = name.as_ref().filter(|_| kept.is_none()) {
                scanner.snapshot.keep_day_summary(name, day, Days::one(day), paid.clone(), bytes);
            }
            parts.push((day, paid));
            memory.add(bytes)
        })?;
        Ok(parts.into_iter().flatten().collect())
    }
}

impl Question for Revenue {
    const SPEC: Spec = Spec::new("revenue", "What was paid in each window, and by how many people");
    type Request = RevenueRequest;
    type Partial = RevenuePartial;
    type Answer = RevenueAnswer;

    fn plan(request: &RevenueRequest, context: &Context) -> Result<Self> {
        Ok(Self {
            windows: request.range.windows(request.period, context)?,
            filter: Filter::new(&request.event, &request.conditions, Period::Day, context)?,
            by: Breakdown::new(&request.by, Period::Day, context)?,
            currency: Currency::new(&request.currency),
            segment: Segment::narrowing(&request.segment, context)?,
        })
    }

    fn names(&self) -> Vec<Name> {
        let mut names = self.filter.names();
        names.extend(self.segment.iter().flat_map(Segment::names));
        names.extend(Breakdown::name(&self.by));
        names.extend(self.currency.name());
        names
    }

    fn who(&self) -> Option<Who> {
        Some(Who::People)
    }

    fn partial(&self, reader: &Reader) -> Result<RevenuePartial> {
        let dimension = Breakdown::dimension(self.by.as_ref());
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        let groups = unless_unknown(Groups::new(self.by.as_ref(), &narrowing, reader))?;
        let days = reader.calendar.span(&self.windows);
        let truncated = narrowing.truncated || reader.is_truncated::<Users>(&self.filter, dimension, days)?;
        let mut partial = RevenuePartial { truncated, ..RevenuePartial::default() };
        let mut needs = Needs::new(Lack::Revenue, reader);
        needs.add_dimensions(reader, &self.filter, dimension);
        for &window in &self.windows {
            partial
                .sums
                .is_unknown
                .push(unless_unknown(needs.check(reader, reader.calendar.days(window)))?.is_none() || groups.is_none());
        }
        let Some(groups) = groups else { return Ok(partial) };

        let mut tallies: HashMap<(u32, usize), Tally> = HashMap::default();
        for (day, paid) in self.read(&groups, reader)? {
            partial.currencies.extend(paid.currencies.iter().cloned());
            let of_day = self.windows.partition_point(|window| window.start <= day).saturating_sub(1);
            for (&(value, hour), tally) in &paid.tallies {
                let window = if self.windows[0].period == Period::Hour { hour } else { of_day };
                tallies.entry((value, window)).or_default().add(tally);
            }
        }
        let total = Tally {
            micros: tallies.values().map(|tally| tally.micros).sum(),
            payments: tallies.values().map(|tally| tally.payments).sum(),
            payers: crate::cell::union(&tallies.values().map(|tally| &tally.payers).collect::<Vec<_>>()),
        };
        for ((value, window), tally) in tallies {
            *partial.sums.cell(&groups.values[value as usize], window) = tally.sums();
        }
        partial.total = total.sums();
        Ok(partial)
    }

    fn finish(self, merged: RevenuePartial, context: &Context) -> Result<RevenueAnswer> {
        let currency = self.currency.choose(merged.currencies)?;
        let has_unknown = merged.sums.has_unknown();
        let mut rows = Vec::new();
        for GridRow { window, value, figures } in merged.sums.into_rows(self.by.is_some(), 1, context)? {
            let window = self.windows[window];
            rows.push(RevenueRow {
                window: context.calendar().label(window),
                value,
                figures: figures.into(),
                complete: context.has_ended(window),
            });
        }
        Ok(RevenueAnswer {
            rows,
            total: (!has_unknown).then_some(merged.total).into(),
            currency,
            truncated: merged.truncated,
        })
    }
}
