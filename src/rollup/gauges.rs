//! The store-wide gauges, in groups that go stale together. Each is an ordinary question's answer.

use prometheus::{GaugeVec, IntCounterVec, Opts, Registry};

use crate::calendar::{Period, date_of};
use crate::error::Result;
use crate::node::Node;
use crate::query::active::Active;
use crate::query::lifecycle::Lifecycle;
use crate::query::online::Online;
use crate::query::pages::Pages;
use crate::query::records::StatusAnswer;
use crate::query::retention::Retention;
use crate::query::segment::Segment;
use crate::query::stickiness::Stickiness;
use crate::query::uniques::{Of, Uniques};
use crate::query::{Context, Figure, Params, Question};
use crate::telemetry::TELEMETRY;
use crate::text::printable;

pub(super) const PERIODS: [Period; 4] = [Period::Hour, Period::Day, Period::Week, Period::Month];
pub(super) const ROLLING_DAYS: [usize; 2] = [7, 30];
/// Each period's oldest age, and how many of its cohorts get gauges.
pub(super) const RETENTION: [(Period, usize, usize); 3] =
    [(Period::Day, 30, 14), (Period::Week, 12, 12), (Period::Month, 12, 12)];
const WINDOWS: [&str; 2] = ["previous", "current"];

pub(super) struct Job {
    /// The job runs when this or the hour changes, or always if it is `None`.
    pub revision: fn(&Context) -> Option<u64>,
    pub run: fn(&Pass) -> Result<()>,
}

pub(super) const JOBS: [Job; 6] = [
    Job { revision: |_| None, run: live },
    Job { revision: |context| Some(context.outline.revisions.activity + newest_day(context)), run: activity },
    Job { revision: |context| Some(context.outline.revisions.activity), run: breakdowns },
    Job { revision: |context| Some(context.outline.revisions.past_activity + newest_day(context)), run: retention },
    Job { revision: |context| Some(context.outline.revisions.visits), run: traffic },
    Job {
        revision: |context| Some(context.outline.revisions.activity + context.outline.revisions.people),
        run: segments,
    },
];

/// Retention and dormancy are known only up to it. It stands above the bits that a revision uses.
fn newest_day(context: &Context) -> u64 {
    context.outline.days.map_or(0, |days| (days.last as u64) << 48)
}

pub(super) struct Pass<'a> {
    pub node: &'a Node,
    pub context: &'a Context,
    pub registry: Registry,
}

struct Family(GaugeVec);

impl Family {
    /// A figure that is not known is absent, not 0.
    fn set(&self, labels: &[&str], value: Option<f64>) {
        if let Some(value) = value {
            let labels: Vec<_> = labels.iter().map(|label| printable(label)).collect();
            self.0.with_label_values(&labels).set(value);
        }
    }

    fn count(&self, labels: &[&str], value: Figure) {
        self.set(labels, value.map(|value| value as f64));
    }
}

impl Pass<'_> {
    fn family(&self, name: &str, help: &str, labels: &[&str]) -> Family {
        Family(crate::telemetry::gauge(&self.registry, name, help, labels))
    }

    fn ask<Q: Question>(&self, params: Params) -> Result<Q::Answer> {
        self.node.service.ask_in::<Q>(self.context, params)
    }

    /// The range that ends now and reaches `back` windows before.
    fn recent(&self, period: Period, back: usize) -> Params {
        let calendar = self.context.calendar();
        let first =
            calendar.backwards(calendar.window_at(period, self.context.now)).nth(back).expect("windows never end");
        Params::default()
            .with("period", period.name())
            .with("from", date_of(calendar.days(first).first))
            .with("to", "today")
    }

    /// `previous` or `current`, for the label of one of those two windows.
    fn window_name(&self, period: Period, label: &str) -> Option<&'static str> {
        let calendar = self.context.calendar();
        let current = calendar.window_at(period, self.context.now);
        [calendar.previous(current), current]
            .iter()
            .position(|&window| calendar.label(window) == label)
            .map(|at| WINDOWS[at])
    }
}

fn live(pass: &Pass) -> Result<()> {
    let (outline, status) = (&pass.context.outline, StatusAnswer::from(&pass.context.outline));
    let counter = |name: &str, help: &str, labels: &[&str]| {
        crate::telemetry::register(
            &pass.registry,
            IntCounterVec::new(Opts::new(format!("tallyfold_{name}_total"), help), labels),
        )
    };
    counter("events", "Records accepted.", &[]).with_label_values::<&str>(&[]).inc_by(status.events);
    for (name, help, counts) in [
        ("rejected_events", "Records that could not be read.", status.rejected),
        ("skipped_events", "Records left out on purpose.", status.skipped),
    ] {
        let counter = counter(name, help, &["reason"]);
        counts.into_iter().for_each(|(reason, count)| counter.with_label_values(&[reason]).inc_by(count));
    }
    let set = |name, help, value| pass.family(name, help, &[]).count(&[], value);
    set(
        "last_event_timestamp_seconds",
        "The time of the newest event.",
        outline.newest.map(|second| second.min(pass.context.now) as u64),
    );
    set("known_users", "Ids ever seen or erased.", Some(status.users));
    set("series", "Combinations of an event and dimension values.", Some(status.series.into()));
    set("series_limit", "The budget of such combinations.", Some(pass.node.settings.limits.series.into()));
    set("online_users", "Users active in the last five minutes.", Some(pass.ask::<Online>(Params::default())?.users));
    Ok(())
}

fn activity(pass: &Pass) -> Result<()> {
    let active = pass.family("active_users", "Active users in a calendar window.", &["period", "window"]);
    let lifecycle = pass.family("lifecycle_users", "Users by lifecycle state.", &["period", "window", "state"]);
    for period in PERIODS {
        for row in pass.ask::<Active>(pass.recent(period, 1))?.rows {
            pass.window_name(period, &row.window)
                .inspect(|window| active.count(&[period.name(), window], row.activity.users));
        }
        if period != Period::Hour {
            for (row, window) in pass.ask::<Lifecycle>(pass.recent(period, 1))?.rows.iter().zip(WINDOWS) {
                row.states().for_each(|(state, users)| lifecycle.count(&[period.name(), window, state], users));
            }
        }
    }

    let rolling = pass.family("rolling_active_users", "Active users in the days that end today.", &["days"]);
    let yesterday_and_today =
        |days| pass.ask::<Active>(pass.recent(Period::Day, 1).with("rolling", days)).map(|answer| answer.rows);
    for days in ROLLING_DAYS {
        rolling.count(&[&days.to_string()], yesterday_and_today(days)?[1].activity.users);
    }
    let (day, month) = (yesterday_and_today(1)?[0].activity.users, yesterday_and_today(30)?[0].activity.users);
    let ratio = day.zip(month).filter(|&(_, month)| month > 0).map(|(day, month)| day as f64 / month as f64);
    pass.family("dau_mau_ratio", "Yesterday's users over those of the 30 days that ended then.", &[]).set(&[], ratio);

    let stickiness =
        pass.family("stickiness_users", "Users active on exactly this many of the last 30 days.", &["days"]);
    let rows = pass.ask::<Stickiness>(Params::default().with("from", "-29d").with("to", "today"))?.rows;
    rows.iter().for_each(|row| stickiness.count(&[&row.days.to_string()], row.users));
    Ok(())
}

fn breakdowns(pass: &Pass) -> Result<()> {
    let events = pass.family("event_active_users", "Users who did an event.", &["event", "period", "window"]);
    let values = pass.family(
        "dimension_active_users",
        "Active users with a dimension's value.",
        &["dimension", "value", "period", "window"],
    );
    for period in [Period::Day, Period::Month] {
        for by in ["event"].into_iter().chain(pass.context.schema.dimensions.iter().map(String::as_str)) {
            let rows = pass.ask::<Active>(pass.recent(period, 1).with("by", by))?.rows;
            let (previous, current) = rows.split_at(rows.len() / 2);
            let mut pairs: Vec<_> = previous.iter().zip(current).collect();
            pairs.sort_by_key(|(previous, current)| {
                std::cmp::Reverse(previous.activity.users.max(current.activity.users))
            });
            let top = pairs.into_iter().take(pass.node.settings.rollups.top_values.into());
            for (row, window) in top.flat_map(|(previous, current)| [previous, current].into_iter().zip(WINDOWS)) {
                let labels = [by, row.value.as_deref().unwrap_or_default(), period.name(), window];
                let (family, labels) = if by == "event" { (&events, &labels[1..]) } else { (&values, &labels[..]) };
                family.count(labels, row.activity.users);
            }
        }
    }
    Ok(())
}

fn retention(pass: &Pass) -> Result<()> {
    let ratios =
        pass.family("retention_ratio", "Retention of the newest cohort that has reached this age.", &["period", "age"]);
    let sizes = pass.family(
        "retention_cohort_users",
        "The size of the cohort behind each retention ratio.",
        &["period", "age"],
    );
    let cohorts = pass.family("cohort_users", "The new users of a window that has ended.", &["period", "cohort"]);
    let triangle =
        pass.family("cohort_retention_ratio", "The share of a cohort that came back.", &["period", "cohort", "age"]);
    for (period, oldest, shown) in RETENTION {
        let mut rows = pass.ask::<Retention>(pass.recent(period, oldest + 1).with("periods", oldest))?.rows;
        rows.retain(|cohort| cohort.complete);
        for age in 1..=oldest {
            let labels = [period.name(), &age.to_string()];
            if let Some(newest) = rows.iter().rfind(|cohort| age < cohort.ended) {
                ratios.set(&labels, newest.ratio(age));
                sizes.count(&labels, newest.size);
            }
        }
        for cohort in rows.iter().rev().take(shown) {
            cohorts.count(&[period.name(), &cohort.window], cohort.size);
            (1..=oldest)
                .for_each(|age| triangle.set(&[period.name(), &cohort.window, &age.to_string()], cohort.ratio(age)));
        }
    }
    Ok(())
}

fn traffic(pass: &Pass) -> Result<()> {
    let uniques =
        pass.family("uniques", "Estimated unique visitors, addresses or devices.", &["of", "period", "window"]);
    let views = pass.family("views", "Visits in a calendar window.", &["period", "window"]);
    for (period, of) in PERIODS.into_iter().flat_map(|period| Of::NAMES[..3].iter().map(move |of| (period, of))) {
        for row in pass.ask::<Uniques>(pass.recent(period, 1).with("of", of))?.rows {
            if let Some(window) = pass.window_name(period, &row.window) {
                uniques.count(&[of, period.name(), window], row.visits.uniques);
                views.count(&[period.name(), window], row.visits.views);
            }
        }
    }
    let uniques = pass.family("page_uniques", "Estimated visitors of one of a day's top pages.", &["page", "window"]);
    let views = pass.family("page_views", "Views of one of a day's top pages.", &["page", "window"]);
    let limit = pass.node.settings.rollups.top_pages;
    for (day, window) in ["yesterday", "today"].into_iter().zip(WINDOWS).filter(|_| limit > 0) {
        let params = Params::default().with("from", day).with("to", day).with("limit", limit);
        for row in pass.ask::<Pages>(params)?.rows.unwrap_or_default() {
            uniques.count(&[&row.page, window], Some(row.uniques));
            views.count(&[&row.page, window], Some(row.views));
        }
    }
    Ok(())
}

fn segments(pass: &Pass) -> Result<()> {
    let users = pass.family("segment_users", "The users of a segment named in the configuration.", &["segment"]);
    for (name, query) in &pass.node.settings.segments {
        let answered = pass.node.service.answer_in::<Segment>(pass.context, Params::default().with("q", query))?;
        // A gauge cannot say that it is too low.
        users.count(&[name], answered.answer.users.filter(|_| !answered.answer.truncated));
        for warning in answered.warnings {
            TELEMETRY.warn_once(format!("segments.{name}: {warning}"));
        }
    }
    Ok(())
}
