//! The gauges of funnels, sessions and revenue.

use super::gauges::{PERIODS, Pass, WINDOWS};
use crate::calendar::{Days, Period};
use crate::error::Result;
use crate::query::funnel::{DEFAULT_WITHIN, Funnel, FunnelRequest, FunnelRow, parse_within};
use crate::query::revenue::{Revenue, RevenueFigures, RevenueRequest};
use crate::query::sessions::{SessionFigures, Sessions, SessionsRequest};
use crate::query::{Figure, Money, Range};
use crate::settings::NamedFunnel;
use crate::telemetry::TELEMETRY;

/// A day is compared with so many before it.
const BASELINE_DAYS: usize = 7;
const RECENT_DAYS: usize = 30;

/// In the order of [`session_values`].
pub(super) const SESSION_SERIES: [(&str, &str); 4] = [
    ("sessions", "Sessions that began in a calendar window."),
    ("session_views", "The visits in those sessions."),
    ("session_bounces", "Those sessions that had at most one event."),
    ("session_seconds", "The length of those sessions together."),
];

/// In the order of [`revenue_values`].
pub(super) const REVENUE_SERIES: [(&str, &str); 3] = [
    ("revenue", "What was paid in a calendar window."),
    ("payments", "The events with a revenue in a calendar window."),
    ("payers", "The people who paid in a calendar window."),
];

fn number(figure: Figure) -> Option<f64> {
    figure.map(|figure| figure as f64)
}

pub(super) fn session_values(figures: &SessionFigures) -> [Option<f64>; 4] {
    [number(figures.sessions), number(figures.views), number(figures.bounces), figures.seconds]
}

pub(super) fn revenue_values(figures: &RevenueFigures) -> [Option<f64>; 3] {
    [figures.revenue.map(Money::to_f64), number(figures.payments), number(figures.payers)]
}

impl From<&NamedFunnel> for FunnelRequest {
    fn from(funnel: &NamedFunnel) -> Self {
        Self { q: funnel.steps().into(), within: funnel.within().map(String::from), ..Self::default() }
    }
}

/// Longer windows would read months of the timeline on every pass. History has them.
pub(super) fn sessions(pass: &Pass) -> Result<()> {
    let families = SESSION_SERIES.map(|(name, help)| pass.family(name, help, &["period", "window"]));
    for period in [Period::Hour, Period::Day] {
        let request = SessionsRequest { period, range: pass.recent(period, 1), ..Default::default() };
        for (row, window) in pass.ask::<Sessions>(request)?.rows.iter().zip(WINDOWS) {
            for (family, value) in families.iter().zip(session_values(&row.figures)) {
                family.set(&[period.name(), window], value);
            }
        }
    }
    Ok(())
}

pub(super) fn revenue(pass: &Pass) -> Result<()> {
    let families = REVENUE_SERIES.map(|(name, help)| pass.family(name, help, &["currency", "period", "window"]));
    for currency in &pass.context.metadata.journeys.currencies {
        let ask = |period, range| {
            pass.ask::<Revenue>(RevenueRequest {
                period,
                range,
                currency: Some(currency.clone()),
                ..Default::default()
            })
        };
        for period in PERIODS {
            for (row, window) in ask(period, pass.recent(period, 1))?.rows.iter().zip(WINDOWS) {
                for (family, value) in families.iter().zip(revenue_values(&row.figures)) {
                    family.set(&[currency, period.name(), window], value);
                }
            }
        }
        let days = ask(Period::Day, Range::of_days(Days::ending(pass.context.today() - 2, BASELINE_DAYS)))?.rows;
        for (column, family) in families.iter().enumerate() {
            let sum: Option<f64> = days.iter().map(|day| revenue_values(&day.figures)[column]).sum();
            family.set(&[currency, "day", "baseline"], sum.map(|sum| sum / BASELINE_DAYS as f64));
        }
    }
    Ok(())
}

/// `None` where a gauge would be too low, which it cannot say.
fn funnel_rows(pass: &Pass, name: &str, request: &FunnelRequest) -> Result<Option<Vec<FunnelRow>>> {
    let answered = pass.service.answer_in::<Funnel>(pass.context, request)?;
    // Only a funnel with an empty step has its warnings logged, as the counts in others change with every pass.
    if request.period.is_none() && answered.answer.rows.iter().any(|row| row.people == Some(0)) {
        for warning in &answered.warnings {
            TELEMETRY.warn_once(format!("funnels.{name}: {warning}"));
        }
    }
    Ok((!answered.answer.truncated).then_some(answered.answer.rows))
}

pub(super) fn funnels(pass: &Pass) -> Result<()> {
    let labels = ["funnel", "step", "name", "window"];
    let people =
        pass.family("funnel_people", "The people who reached a step of a funnel in the configuration.", &labels);
    let medians =
        pass.family("funnel_median_seconds", "The median time from a funnel's first step to this one.", &labels);
    let conversion =
        pass.family("funnel_conversion_ratio", "The share that reached a funnel's last step.", &["funnel", "window"]);
    for (name, funnel) in &pass.settings.funnels {
        let request = FunnelRequest::from(funnel);
        let range = Range::of_days(Days::ending(pass.context.today(), RECENT_DAYS));
        let Some(recent) = funnel_rows(pass, name, &FunnelRequest { range, ..request.clone() })? else { continue };

        // The newest day all of whose attempts have had their time.
        let within = parse_within(funnel.within().unwrap_or(DEFAULT_WITHIN))?;
        let latest_day = pass.context.calendar().day_at(pass.context.now - within / 1000) - 1;
        let range = Range::of_days(Days::ending(latest_day, BASELINE_DAYS + 1));
        let Some(by_day) = funnel_rows(pass, name, &FunnelRequest { range, period: Some(Period::Day), ..request })?
        else {
            continue;
        };
        let (baseline, latest) = by_day.split_at(BASELINE_DAYS * recent.len());

        for (window, rows) in [("recent", &recent[..]), ("latest", latest), ("baseline", baseline)] {
            let people_at =
                |step| rows.iter().filter(|row| row.step == step).map(|row| number(row.people)).sum::<Option<f64>>();
            for row in &rows[..recent.len()] {
                let labels = [name, &row.step.to_string(), &row.name, window];
                people.set(&labels, people_at(row.step));
                medians.set(&labels, row.median_seconds.filter(|_| window != "baseline"));
            }
            let entered = people_at(1).filter(|&entered| entered > 0.0);
            conversion.set(&[name, window], people_at(recent.len()).zip(entered).map(|(last, first)| last / first));
        }
    }
    Ok(())
}
