//! The `tallyfold_history_*` series: for any instant, the figure of the window that holds it, as the store has
//! it now. Unlike scraped gauges, these show backfills and late events.

use super::gauges::{PERIODS, ROLLING_DAYS, TRIANGLES, Triangle};
use super::journeys::{REVENUE_SERIES, SESSION_SERIES, revenue_values, session_values};
use crate::calendar::{Days, Period, Window};
use crate::error::Result;
use crate::limits;
use crate::query::active::{Active, ActiveRequest};
use crate::query::lifecycle::{Lifecycle, LifecycleRequest, LifecycleRow};
use crate::query::retention::{Retention, RetentionRequest};
use crate::query::revenue::{Revenue, RevenueRequest};
use crate::query::sessions::{Sessions, SessionsRequest};
use crate::query::uniques::{Of, Uniques, UniquesRequest};
use crate::query::{Context, Figure, Range};
use crate::shard::Service;

/// Keeps the widest question, retention by day, under the limit of cells.
const WINDOWS_PER_QUESTION: usize = limits::CELLS / 40;

pub type Labels = Vec<(&'static str, String)>;

#[derive(Clone)]
enum Source {
    Active { rolling: Option<usize> },
    Lifecycle,
    Retention { oldest_age: usize },
    Uniques { of: Of },
    Views,
    Sessions,
    Revenue { currency: String },
}

/// Series that one question answers together, as its columns.
pub struct Group {
    pub period: Period,
    source: Source,
    pub series: Vec<Labels>,
}

/// A window, with a value for each series of a group.
pub struct HistoryRow {
    pub window: Window,
    pub values: Vec<Option<f64>>,
}

pub fn groups(context: &Context) -> Vec<Group> {
    let mut groups = Vec::new();
    for period in PERIODS {
        groups.push(Group::new(period, Source::Active { rolling: None }));
        groups.push(Group::new(period, Source::Views));
        groups.push(Group::new(period, Source::Sessions));
        for currency in &context.metadata.journeys.currencies {
            groups.push(Group::new(period, Source::Revenue { currency: currency.clone() }));
        }
        for of in Of::SKETCHED {
            groups.push(Group::new(period, Source::Uniques { of }));
        }
    }
    for days in ROLLING_DAYS {
        groups.push(Group::new(Period::Day, Source::Active { rolling: Some(days) }));
    }
    for Triangle { period, oldest_age, .. } in TRIANGLES {
        groups.push(Group::new(period, Source::Lifecycle));
        groups.push(Group::new(period, Source::Retention { oldest_age }));
    }
    groups
}

impl Group {
    fn new(period: Period, source: Source) -> Self {
        let named = |name: &str| vec![("__name__", format!("tallyfold_history_{name}"))];
        let of_period = |name| [named(name), vec![("period", period.name().into())]].concat();
        let with = |labels: Labels, name, value: &dyn ToString| [labels, vec![(name, value.to_string())]].concat();
        let series = match source.clone() {
            Source::Active { rolling: None } => vec![of_period("active_users")],
            Source::Active { rolling: Some(days) } => vec![with(named("rolling_active_users"), "days", &days)],
            Source::Lifecycle => {
                LifecycleRow::STATES.iter().map(|state| with(of_period("lifecycle_users"), "state", state)).collect()
            }
            Source::Retention { oldest_age } => {
                (1..=oldest_age).map(|age| with(of_period("retention_ratio"), "age", &age)).collect()
            }
            Source::Uniques { of } => vec![with(of_period("uniques"), "of", &of.name())],
            Source::Views => vec![of_period("views")],
            Source::Sessions => SESSION_SERIES.map(|(name, _)| of_period(name)).into(),
            Source::Revenue { currency } => {
                REVENUE_SERIES.map(|(name, _)| with(of_period(name), "currency", &currency)).into()
            }
        };
        Self { period, source, series }
    }

    /// The windows with data that touch the seconds from `first` to `last`.
    pub fn read(&self, service: &Service, context: &Context, first: i64, last: i64) -> Result<Vec<HistoryRow>> {
        let calendar = context.calendar();
        let Some(stored) = context.metadata.days else { return Ok(Vec::new()) };
        let first_kept = stored.first.max(context.metadata.horizons.of(self.period));
        let days = Days {
            first: calendar.day_at(first.clamp(0, context.now)).max(first_kept),
            last: calendar.day_at(last.clamp(0, context.now)),
        };
        let mut rows = Vec::new();
        if days.count() == 0 {
            return Ok(rows);
        }
        let windows: Vec<_> = calendar.windows(self.period, days).collect();
        for some in windows.chunks(WINDOWS_PER_QUESTION) {
            let range = Range::of_windows(some[0], some[some.len() - 1]);
            for (&window, values) in some.iter().zip(self.ask(service, context, range)?) {
                rows.push(HistoryRow { window, values });
            }
        }
        Ok(rows)
    }

    /// For each window, the values of the series.
    fn ask(&self, service: &Service, context: &Context, range: Range) -> Result<Vec<Vec<Option<f64>>>> {
        let period = self.period;
        let number = |figure: Figure| figure.map(|figure| figure as f64);
        let mut rows = Vec::new();
        match self.source.clone() {
            Source::Sessions => {
                let request = SessionsRequest { period, range, ..Default::default() };
                for row in service.ask_in::<Sessions>(context, &request)?.rows {
                    rows.push(session_values(&row.figures).into());
                }
            }
            Source::Revenue { currency } => {
                let request = RevenueRequest { period, range, currency: Some(currency), ..Default::default() };
                for row in service.ask_in::<Revenue>(context, &request)?.rows {
                    rows.push(revenue_values(&row.figures).into());
                }
            }
            Source::Active { rolling } => {
                let request = ActiveRequest { period, range, rolling, ..Default::default() };
                for row in service.ask_in::<Active>(context, &request)?.rows {
                    rows.push(vec![number(row.activity.users)]);
                }
            }
            Source::Lifecycle => {
                let request = LifecycleRequest { period, range, ..Default::default() };
                for row in service.ask_in::<Lifecycle>(context, &request)?.rows {
                    rows.push(row.figures().map(number).into());
                }
            }
            Source::Retention { oldest_age } => {
                let request = RetentionRequest { period, range, periods: Some(oldest_age), ..Default::default() };
                for cohort in service.ask_in::<Retention>(context, &request)?.rows {
                    rows.push((1..=oldest_age).map(|age| cohort.ratio(age)).collect());
                }
            }
            Source::Uniques { of } => {
                let request = UniquesRequest { period, range, of, ..Default::default() };
                for row in service.ask_in::<Uniques>(context, &request)?.rows {
                    rows.push(vec![number(row.visits.uniques)]);
                }
            }
            Source::Views => {
                let request = UniquesRequest { period, range, ..Default::default() };
                for row in service.ask_in::<Uniques>(context, &request)?.rows {
                    rows.push(vec![number(row.visits.views)]);
                }
            }
        }
        Ok(rows)
    }
}
