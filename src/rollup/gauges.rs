//! The store-wide gauges, in groups that go stale together. Each is an ordinary question's answer.

use std::sync::atomic::{AtomicU64, Ordering};

use prometheus::{GaugeVec, IntCounterVec, Opts, Registry};

use super::journeys;
use crate::calendar::{Days, Period};
use crate::error::Result;
use crate::query::active::{Active, ActiveRequest, ActiveRow};
use crate::query::lifecycle::{Lifecycle, LifecycleRequest, LifecycleRow};
use crate::query::online::{Online, OnlineRequest};
use crate::query::pages::{Pages, PagesRequest};
use crate::query::records::StatusAnswer;
use crate::query::retention::{Retention, RetentionRequest};
use crate::query::segment::{SegmentRequest, SegmentSize};
use crate::query::stickiness::{Stickiness, StickinessRequest};
use crate::query::uniques::{Of, Uniques, UniquesRequest};
use crate::query::{BY_EVENT, Context, Figure, Question, Range};
use crate::settings::Settings;
use crate::shape::Who;
use crate::shard::Service;
use crate::telemetry::TELEMETRY;
use crate::text::printable;

pub(super) const PERIODS: [Period; 4] = [Period::Hour, Period::Day, Period::Week, Period::Month];
pub(super) const ROLLING_DAYS: [usize; 2] = [7, 30];
pub(super) const WINDOWS: [&str; 2] = ["previous", "current"];

pub(super) struct Triangle {
    pub period: Period,
    pub oldest_age: usize,
    /// How many of its newest cohorts get gauges.
    cohorts: usize,
}

pub(super) const TRIANGLES: [Triangle; 3] = [
    Triangle { period: Period::Day, oldest_age: 30, cohorts: 14 },
    Triangle { period: Period::Week, oldest_age: 12, cohorts: 12 },
    Triangle { period: Period::Month, oldest_age: 12, cohorts: 12 },
];

pub(super) struct Job {
    /// The job runs when this or the hour changes, or always if it is `None`.
    pub revision: fn(&Context) -> Option<u64>,
    pub run: fn(&Pass) -> Result<()>,
}

pub(super) const JOBS: [Job; 10] = [
    Job { revision: |_| None, run: live },
    Job { revision: |context| Some(context.metadata.revisions.activity + newest_day(context)), run: activity },
    Job { revision: |context| Some(context.metadata.revisions.activity), run: audience },
    Job { revision: |context| Some(context.metadata.revisions.activity), run: breakdowns },
    Job { revision: |context| Some(context.metadata.revisions.past_activity + newest_day(context)), run: retention },
    Job { revision: |context| Some(context.metadata.revisions.visits), run: traffic },
    Job {
        revision: |context| Some(context.metadata.revisions.activity + context.metadata.revisions.people),
        run: segments,
    },
    Job { revision: any_event_or_person, run: journeys::sessions },
    Job { revision: any_event_or_person, run: journeys::revenue },
    Job { revision: any_event_or_person, run: journeys::funnels },
];

fn any_event_or_person(context: &Context) -> Option<u64> {
    let revisions = context.metadata.revisions;
    Some(revisions.activity + revisions.visits + revisions.people)
}

/// Retention and dormancy are known only up to it. It stands above the bits that a revision uses.
fn newest_day(context: &Context) -> u64 {
    context.metadata.days.map_or(0, |days| (days.last as u64) << 48)
}

pub(super) struct Pass<'a> {
    pub service: &'a Service,
    pub settings: &'a Settings,
    pub context: &'a Context,
    pub registry: Registry,
    /// That any pass has counted.
    pub most_events: &'a AtomicU64,
}

pub(super) struct Family(GaugeVec);

impl Family {
    /// A figure that is not known is absent, not 0.
    pub fn set(&self, labels: &[&str], value: Option<f64>) {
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
    pub fn family(&self, name: &str, help: &str, labels: &[&str]) -> Family {
        Family(crate::telemetry::gauge(&self.registry, name, help, labels))
    }

    pub fn ask<Q: Question>(&self, request: Q::Request) -> Result<Q::Answer> {
        self.service.ask_in::<Q>(self.context, &request)
    }

    /// The current window, and `back` windows before it.
    pub fn recent(&self, period: Period, back: usize) -> Range {
        let calendar = self.context.calendar();
        let current = calendar.window_at(period, self.context.now);
        Range::of_windows(calendar.backwards(current).nth(back).expect("windows never end"), current)
    }

    /// For the previous and the current window.
    fn active_request(&self, period: Period) -> ActiveRequest {
        ActiveRequest { period, range: self.recent(period, 1), ..Default::default() }
    }

    /// The users of so many days up to the day `last`.
    fn rolling_users(&self, last: i64, days: usize) -> Result<Figure> {
        let request =
            ActiveRequest { range: Range::of_days(Days::one(last)), rolling: Some(days), ..Default::default() };
        Ok(self.ask::<Active>(request)?.rows[0].activity.users)
    }
}

fn live(pass: &Pass) -> Result<()> {
    let metadata = &pass.context.metadata;
    let status = StatusAnswer::from(metadata);
    let counter = |name: &str, help: &str, labels: &[&str]| {
        crate::telemetry::register(
            &pass.registry,
            IntCounterVec::new(Opts::new(format!("tallyfold_{name}_total"), help), labels),
        )
    };
    // One shard may count a record before another finds it a repeat, and Prometheus takes any fall for a restart.
    let events = status.events.max(pass.most_events.fetch_max(status.events, Ordering::Relaxed));
    counter("events", "Records accepted.", &[]).with_label_values::<&str>(&[]).inc_by(events);
    let rejected = counter("rejected_events", "Records that could not be read.", &["reason"]);
    for (reason, count) in status.rejected {
        rejected.with_label_values(&[reason]).inc_by(count);
    }
    let skipped = counter("skipped_events", "Records left out on purpose.", &["reason"]);
    for (reason, count) in status.skipped {
        skipped.with_label_values(&[reason]).inc_by(count);
    }
    counter("unreadable_revenues", "Events whose revenue could not be read.", &[])
        .with_label_values::<&str>(&[])
        .inc_by(metadata.journeys.unreadable_revenues);
    let set = |name, help, value| pass.family(name, help, &[]).count(&[], value);
    let newest = metadata.newest.map(|second| second.min(pass.context.now) as u64);
    set("last_event_timestamp_seconds", "The time of the newest event.", newest);
    set("known_users", "Ids ever seen or erased.", Some(status.users));
    set("series", "Combinations of an event and dimension values.", Some(status.series.into()));
    set("series_limit", "The budget of such combinations.", Some(pass.settings.limits.series.into()));
    let people = &metadata.people;
    set("known_guests", "Guests ever seen.", Some(status.guests));
    set("linked_ids", "Ids that are linked to a user.", Some(status.links));
    set(
        "aliases_set_aside",
        "Aliases that follow nobody, as another id is linked to them.",
        Some(people.counts.aliases_set_aside),
    );
    let crowded = pass.family(
        "crowded_ids",
        "Users that 1,000 ids follow, and guests that have changed hands 1,000 times.",
        &["kind"],
    );
    crowded.count(&["user"], Some(people.crowded_users));
    crowded.count(&["guest"], Some(people.counts.crowded_guests));
    set(
        "handover_age_seconds",
        "How long the oldest handover between shards has waited.",
        Some(pass.context.handover_age() as u64),
    );
    let online = pass.ask::<Online>(OnlineRequest::default())?;
    set("online_users", "Users active in the last five minutes.", Some(online.users));
    Ok(())
}

fn activity(pass: &Pass) -> Result<()> {
    let active = pass.family("active_users", "Active users in a calendar window.", &["period", "window"]);
    let lifecycle = pass.family("lifecycle_users", "Users by lifecycle state.", &["period", "window", "state"]);
    for period in PERIODS {
        for (row, window) in pass.ask::<Active>(pass.active_request(period))?.rows.iter().zip(WINDOWS) {
            active.count(&[period.name(), window], row.activity.users);
        }
        if period == Period::Hour {
            continue;
        }
        let request = LifecycleRequest { period, range: pass.recent(period, 1), ..Default::default() };
        for (row, window) in pass.ask::<Lifecycle>(request)?.rows.iter().zip(WINDOWS) {
            for (state, users) in LifecycleRow::STATES.into_iter().zip(row.figures()) {
                lifecycle.count(&[period.name(), window, state], users);
            }
        }
    }

    let today = pass.context.today();
    let rolling = pass.family("rolling_active_users", "Active users in the days that end today.", &["days"]);
    for days in ROLLING_DAYS {
        rolling.count(&[&days.to_string()], pass.rolling_users(today, days)?);
    }
    let ratio = pass.family("dau_mau_ratio", "Yesterday's users over those of the 30 days that ended then.", &[]);
    if let Some(daily) = pass.rolling_users(today - 1, 1)?
        && let Some(monthly @ 1..) = pass.rolling_users(today - 1, 30)?
    {
        ratio.set(&[], Some(daily as f64 / monthly as f64));
    }

    let stickiness =
        pass.family("stickiness_users", "Users active on exactly this many of the last 30 days.", &["days"]);
    let request = StickinessRequest { range: Range::of_days(Days::ending(today, 30)), ..Default::default() };
    for row in pass.ask::<Stickiness>(request)?.rows {
        stickiness.count(&[&row.days.to_string()], row.users);
    }
    Ok(())
}

fn audience(pass: &Pass) -> Result<()> {
    let audience = pass.family(
        "audience",
        "Active users as they were sent, people, and the guests among those.",
        &["who", "period", "window"],
    );
    for period in PERIODS {
        for (who, name) in [(Who::Users, "users"), (Who::People, "people"), (Who::Guests, "guests")] {
            let request = ActiveRequest { who: Some(who), ..pass.active_request(period) };
            for (row, window) in pass.ask::<Active>(request)?.rows.iter().zip(WINDOWS) {
                audience.count(&[name, period.name(), window], row.activity.users);
            }
        }
    }
    Ok(())
}

/// For each of the largest values, its row in the previous window and that in the current one.
fn top_values(rows: &[ActiveRow], count: usize) -> Vec<[&ActiveRow; 2]> {
    let (previous, current) = rows.split_at(rows.len() / 2);
    let mut pairs: Vec<_> = previous.iter().zip(current).map(|(previous, current)| [previous, current]).collect();
    pairs.sort_by_key(|[previous, current]| std::cmp::Reverse(previous.activity.users.max(current.activity.users)));
    pairs.truncate(count);
    pairs
}

fn breakdowns(pass: &Pass) -> Result<()> {
    let events = pass.family("event_active_users", "Users who did an event.", &["event", "period", "window"]);
    let values = pass.family(
        "dimension_active_users",
        "Active users with a dimension's value.",
        &["dimension", "value", "period", "window"],
    );
    for period in [Period::Day, Period::Month] {
        for by in [BY_EVENT].into_iter().chain(pass.context.schema.dimensions.iter().map(String::as_str)) {
            let rows = pass.ask::<Active>(ActiveRequest { by: Some(by.into()), ..pass.active_request(period) })?.rows;
            for pair in top_values(&rows, pass.settings.rollups.top_values.into()) {
                for (row, window) in pair.into_iter().zip(WINDOWS) {
                    let value = row.value.as_deref().unwrap_or_default();
                    if by == BY_EVENT {
                        events.count(&[value, period.name(), window], row.activity.users);
                    } else {
                        values.count(&[by, value, period.name(), window], row.activity.users);
                    }
                }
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
    let cohort_sizes = pass.family("cohort_users", "The new users of a window that has ended.", &["period", "cohort"]);
    let cohort_ratios =
        pass.family("cohort_retention_ratio", "The share of a cohort that came back.", &["period", "cohort", "age"]);
    for Triangle { period, oldest_age, cohorts } in TRIANGLES {
        let range = pass.recent(period, oldest_age + 1);
        let request = RetentionRequest { period, range, periods: Some(oldest_age), ..Default::default() };
        let mut rows = pass.ask::<Retention>(request)?.rows;
        rows.retain(|cohort| cohort.complete);
        for age in 1..=oldest_age {
            let labels = [period.name(), &age.to_string()];
            if let Some(newest) = rows.iter().rfind(|cohort| age < cohort.ended) {
                ratios.set(&labels, newest.ratio(age));
                sizes.count(&labels, newest.size);
            }
        }
        for cohort in rows.iter().rev().take(cohorts) {
            cohort_sizes.count(&[period.name(), &cohort.window], cohort.size);
            for age in 1..=oldest_age {
                cohort_ratios.set(&[period.name(), &cohort.window, &age.to_string()], cohort.ratio(age));
            }
        }
    }
    Ok(())
}

fn traffic(pass: &Pass) -> Result<()> {
    let uniques =
        pass.family("uniques", "Estimated unique visitors, addresses or devices.", &["of", "period", "window"]);
    let views = pass.family("views", "Visits in a calendar window.", &["period", "window"]);
    for period in PERIODS {
        for of in Of::SKETCHED {
            let request = UniquesRequest { period, range: pass.recent(period, 1), of, ..Default::default() };
            for (row, window) in pass.ask::<Uniques>(request)?.rows.iter().zip(WINDOWS) {
                uniques.count(&[of.name(), period.name(), window], row.visits.uniques);
                views.count(&[period.name(), window], row.visits.views);
            }
        }
    }

    let limit = usize::from(pass.settings.rollups.top_pages);
    if limit == 0 {
        return Ok(());
    }
    let uniques = pass.family("page_uniques", "Estimated visitors of one of a day's top pages.", &["page", "window"]);
    let views = pass.family("page_views", "Views of one of a day's top pages.", &["page", "window"]);
    let today = pass.context.today();
    for (day, window) in [today - 1, today].into_iter().zip(WINDOWS) {
        let request =
            PagesRequest { range: Range::of_days(Days::one(day)), limit: Some(limit), conditions: Vec::new() };
        for row in pass.ask::<Pages>(request)?.rows.unwrap_or_default() {
            uniques.count(&[&row.page, window], Some(row.uniques));
            views.count(&[&row.page, window], Some(row.views));
        }
    }
    Ok(())
}

fn segments(pass: &Pass) -> Result<()> {
    let users = pass.family("segment_users", "The users of a segment named in the configuration.", &["segment"]);
    for (name, text) in &pass.settings.segments {
        let answered =
            pass.service.answer_in::<SegmentSize>(pass.context, &SegmentRequest { q: text.clone(), who: None })?;
        // A gauge cannot say that it is too low.
        if !answered.answer.truncated {
            users.count(&[name], answered.answer.users);
        }
        for warning in answered.warnings {
            TELEMETRY.warn_once(format!("segments.{name}: {warning}"));
        }
    }
    Ok(())
}
