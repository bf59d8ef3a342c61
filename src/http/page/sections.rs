//! The figures of the page.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::chart::{self, Chart, Shape};
use super::count;
use crate::calendar::{Day, Days, Period, Window, date_of};
use crate::error::Result;
use crate::http::guard::Grant;
use crate::limits;
use crate::query::active::{Active, ActiveRequest};
use crate::query::lifecycle::{Lifecycle, LifecycleAnswer, LifecycleRequest, LifecycleRow};
use crate::query::online::{Online, OnlineRequest};
use crate::query::pages::{PageRow, Pages, PagesRequest};
use crate::query::retention::{Retention, RetentionRequest};
use crate::query::uniques::{Uniques, UniquesRequest};
use crate::query::{Context, Figure, Params, Question, Range};
use crate::shard::{PublicQuestion, Service};

/// The parameters of `active` that the page takes too.
const FILTERS: [&str; 6] = ["period", "from", "to", "event", "where", "who"];
const AGES: usize = 12;
const COHORTS: usize = 12;

pub struct Asker<'a> {
    pub service: &'a Service,
    pub context: Context,
    pub grant: Grant,
    /// Of all its answers so far.
    pub warnings: RefCell<BTreeSet<String>>,
}

pub struct Tile {
    pub name: &'static str,
    pub value: String,
    pub note: String,
}

pub struct Shade {
    pub text: String,
    /// In per cent.
    pub depth: u32,
    pub is_partial: bool,
}

pub struct HeatRow {
    pub name: String,
    pub size: String,
    pub cells: Vec<Shade>,
}

pub struct PageBar {
    pub row: PageRow,
    /// Of the top page's visitors, in per cent.
    pub share: u64,
}

pub struct Report {
    pub range: String,
    pub period: &'static str,
    /// The last window has not ended.
    pub is_running: bool,
    pub tiles: Vec<Tile>,
    pub active: Chart,
    pub visitors: Chart,
    pub lifecycle: Chart,
    pub ages: Vec<usize>,
    pub retention: Vec<HeatRow>,
    pub pages: Vec<PageBar>,
    pub truncated: bool,
}

fn plotted(figure: Figure) -> Option<f32> {
    figure.map(|figure| figure as f32)
}

fn lifecycle_chart(labels: &[String], lifecycle: &LifecycleAnswer) -> Chart {
    let mut states = Vec::new();
    for (index, name) in LifecycleRow::STATES.into_iter().enumerate() {
        let sign = if name == "dormant" { -1.0 } else { 1.0 };
        let signed = |row: &LifecycleRow| plotted(row.figures()[index]).map(|users| users * sign);
        states.push((name, lifecycle.rows.iter().map(signed).collect()));
    }
    chart::draw(Shape::Stacked, labels, &states)
}

fn axis_label(period: Period, label: &str) -> String {
    match period {
        Period::Hour => label[5..16].replace('T', " "),
        Period::Day | Period::Week => label[5..].into(),
        Period::Month | Period::Year => label.into(),
    }
}

impl Asker<'_> {
    pub fn ask<Q: Question>(&self, request: &Q::Request) -> Result<Q::Answer> {
        self.grant.require(Q::SPEC.access)?;
        let answered =
            self.service.answer_if_allowed::<Q>(&self.context, request, &|access| self.grant.require(access))?;
        self.warnings.borrow_mut().extend(answered.warnings);
        Ok(answered.answer)
    }

    /// So that an old import shows its own last day, and not an empty today.
    pub fn newest_day(&self) -> Day {
        let today = self.context.today();
        self.context.metadata.days.map_or(today, |days| days.last.min(today))
    }

    /// Unless asked for, the time before the first event is left out, as it would only be a flat line.
    fn shown_windows(&self, asked: &ActiveRequest) -> Result<Vec<Window>> {
        let calendar = self.context.calendar();
        let mut windows = asked.range.windows(asked.period, &self.context)?;
        if asked.range.from.is_none()
            && let Some(stored) = self.context.metadata.days
            && stored.first <= calendar.span(&windows).last
        {
            windows.retain(|&window| calendar.days(window).last >= stored.first);
        }
        Ok(windows)
    }

    pub fn report(&self, params: &Params) -> Result<Report> {
        let active = PublicQuestion::named(Active::SPEC.name).expect("it is listed");
        let asked: ActiveRequest = active.endpoint.read(&params.only(|name| FILTERS.contains(&name)))?;
        let windows = self.shown_windows(&asked)?;
        let last_window = windows[windows.len() - 1];
        let ActiveRequest { period, event, conditions, .. } = asked.clone();
        let range = Range::of_windows(windows[0], last_window);
        let mut days = self.context.calendar().span(&windows);
        days.last = days.last.min(self.context.today()).max(days.first);

        let active = self.ask::<Active>(&ActiveRequest { range: range.clone(), ..asked.clone() })?;
        let lifecycle = self.ask::<Lifecycle>(&LifecycleRequest {
            period,
            range: range.clone(),
            event,
            conditions: conditions.clone(),
            who: asked.who,
            ..Default::default()
        })?;
        let visits = self.ask::<Uniques>(&UniquesRequest { period, range, conditions, ..Default::default() })?;
        let labels: Vec<_> = active.rows.iter().map(|row| axis_label(period, &row.window)).collect();
        let users = [("users", active.rows.iter().map(|row| plotted(row.activity.users)).collect())];
        let traffic = [
            ("visitors", visits.rows.iter().map(|row| plotted(row.visits.uniques)).collect()),
            ("views", visits.rows.iter().map(|row| plotted(row.visits.views)).collect()),
        ];

        let mut tiles = self.active_tiles(&asked, days.last.min(self.newest_day()))?;
        tiles.push(Tile {
            name: "Visitors",
            value: count(visits.total.uniques),
            note: "in the range, estimated".into(),
        });
        let online = self.ask::<Online>(&OnlineRequest::default())?.users;
        tiles.push(Tile { name: "Online", value: count(Some(online)), note: "in the last 5 minutes".into() });
        Ok(Report {
            range: format!("{} to {}", date_of(days.first), date_of(days.last)),
            period: period.name(),
            is_running: !self.context.has_ended(last_window),
            tiles,
            active: chart::draw(Shape::Lines, &labels, &users),
            visitors: chart::draw(Shape::Lines, &labels, &traffic),
            lifecycle: lifecycle_chart(&labels, &lifecycle),
            ages: (1..=AGES).collect(),
            retention: self.retention(asked)?,
            pages: self.top_pages(days)?,
            truncated: active.truncated,
        })
    }

    fn top_pages(&self, days: Days) -> Result<Vec<PageBar>> {
        let range = Range::of_days(days.within(Days::ending(days.last, limits::WINDOWS)));
        let rows = self.ask::<Pages>(&PagesRequest { range, limit: None })?.rows.unwrap_or_default();
        let most = rows.first().map_or(1, |row| row.uniques.max(1));
        Ok(rows.into_iter().map(|row| PageBar { share: 100 * row.uniques / most, row }).collect())
    }

    fn active_tiles(&self, asked: &ActiveRequest, day: Day) -> Result<Vec<Tile>> {
        let users = |days: usize| -> Result<Figure> {
            let range = Range::of_days(Days::one(day));
            let request = ActiveRequest { period: Period::Day, range, rolling: Some(days), ..asked.clone() };
            Ok(self.ask::<Active>(&request)?.rows[0].activity.users)
        };
        let daily = users(1)?;
        let weekly = users(7)?;
        let monthly = users(30)?;
        let ratio = daily
            .zip(monthly)
            .filter(|&(_, monthly)| monthly > 0)
            .map(|(daily, monthly)| 100.0 * daily as f64 / monthly as f64);
        let is_today = day == self.context.today();
        let when = if is_today { "today".into() } else { date_of(day).to_string() };
        Ok(vec![
            Tile {
                name: "Daily active",
                value: count(daily),
                note: if is_today { "today, so far".into() } else { when.clone() },
            },
            Tile { name: "Weekly active", value: count(weekly), note: format!("7 days to {when}") },
            Tile { name: "Monthly active", value: count(monthly), note: format!("30 days to {when}") },
            Tile {
                name: "Stickiness",
                value: ratio.map_or("–".into(), |ratio| format!("{ratio:.1}%")),
                note: "daily over monthly".into(),
            },
        ])
    }

    /// The average, and then the newest cohorts that have anybody in them.
    fn retention(&self, asked: ActiveRequest) -> Result<Vec<HeatRow>> {
        let answer = self.ask::<Retention>(&RetentionRequest {
            period: asked.period,
            range: asked.range,
            periods: Some(AGES),
            start_event: asked.event.clone(),
            return_event: asked.event,
            conditions: asked.conditions,
            who: asked.who,
            ..Default::default()
        })?;
        let deepest = answer.average[1..].iter().flatten().fold(0.01, |deepest: f64, &ratio| deepest.max(ratio));
        let shade = |ratio: Option<f64>, is_partial| Shade {
            text: ratio.map_or(String::new(), |ratio| format!("{:.0}%", 100.0 * ratio)),
            depth: ratio.map_or(0.0, |ratio| (6.0 + 52.0 * ratio / deepest).min(70.0)) as u32,
            is_partial,
        };
        let everybody = answer.rows.iter().filter_map(|cohort| cohort.size).sum();
        let average = answer.average[1..].iter().map(|&ratio| shade(ratio, false)).collect();
        let mut rows = vec![HeatRow { name: "Average".into(), size: count(Some(everybody)), cells: average }];
        let cohorts: Vec<_> = answer.rows.iter().filter(|cohort| cohort.size > Some(0)).collect();
        for cohort in &cohorts[cohorts.len().saturating_sub(COHORTS)..] {
            let cell = |age: usize| {
                shade(
                    cohort.retained[age].zip(cohort.size).map(|(back, all)| back as f64 / all as f64),
                    age >= cohort.ended,
                )
            };
            rows.push(HeatRow {
                name: cohort.window.clone(),
                size: count(cohort.size),
                cells: (1..=AGES).map(cell).collect(),
            });
        }
        Ok(rows)
    }
}
