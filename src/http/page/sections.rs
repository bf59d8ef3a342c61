//! The figures of the page.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::chart::{self, Chart, Shape};
use super::count;
use crate::calendar::{Period, date_of};
use crate::engine::Service;
use crate::error::Result;
use crate::query::active::Active;
use crate::query::lifecycle::{Lifecycle, LifecycleRow};
use crate::query::online::Online;
use crate::query::pages::{PageRow, Pages};
use crate::query::retention::Retention;
use crate::query::uniques::Uniques;
use crate::query::{Context, Figure, Params, Question};

const AGES: usize = 12;
const COHORTS: usize = 12;

pub struct Asker<'a> {
    pub service: &'a Service,
    pub context: Context,
    pub params: &'a Params,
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
    /// Each with its share of the top page's visitors, in per cent.
    pub pages: Vec<(PageRow, u64)>,
    pub truncated: bool,
}

fn plotted(figure: Figure) -> Option<f32> {
    figure.map(|figure| figure as f32)
}

impl Asker<'_> {
    pub fn ask<Q: Question>(&self, params: Params) -> Result<Q::Answer> {
        let answered = self.service.answer_in::<Q>(&self.context, params)?;
        self.warnings.borrow_mut().extend(answered.warnings);
        Ok(answered.answer)
    }

    /// The page's own values of these parameters.
    pub fn passing(&self, names: &[&str]) -> Params {
        Params(self.params.0.iter().filter(|(name, _)| names.contains(&name.as_str())).cloned().collect())
    }

    /// So that an old import shows its own last day, and not an empty today.
    pub fn newest_day(&self) -> chrono::NaiveDate {
        date_of(self.context.outline.days.map_or(self.context.today(), |days| days.last.min(self.context.today())))
    }

    pub fn report(&self) -> Result<Report> {
        let (period, calendar) = (self.params.period()?, self.context.calendar());
        let mut windows = self.params.windows(period, &self.context)?;
        let mut range = self.passing(&["period", "from", "to", "where"]);
        // Unless asked for, the time before the first event would only be a flat line.
        let stored = self.context.outline.days.filter(|_| self.params.get("from").is_none());
        if let Some(stored) = stored.filter(|stored| {
            calendar.days(windows[0]).last < stored.first
                && stored.first <= calendar.days(windows[windows.len() - 1]).last
        }) {
            range = range.with("from", date_of(stored.first));
            windows = range.windows(period, &self.context)?;
        }
        let days = calendar.days(windows[0]).spanning(calendar.days(windows[windows.len() - 1]));
        let (first, last) = (date_of(days.first), date_of(days.last.min(self.context.today()).max(days.first)));
        let filtered = || range.clone().with("event", self.params.get("event").unwrap_or_default());
        let (active, lifecycle) = (self.ask::<Active>(filtered())?, self.ask::<Lifecycle>(filtered())?);
        let visits = self.ask::<Uniques>(range.clone())?;

        let short = |label: &str| match period {
            Period::Hour => label[5..16].replace('T', " "),
            Period::Day | Period::Week => label[5..].into(),
            _ => label.into(),
        };
        let labels: Vec<_> = active.rows.iter().map(|row| short(&row.window)).collect();
        let state = |(index, name): (usize, &'static str)| {
            let sign = if name == "dormant" { -1.0 } else { 1.0 };
            (
                name,
                lifecycle
                    .rows
                    .iter()
                    .map(|row| plotted(row.states().nth(index)?.1).map(|users| users * sign))
                    .collect(),
            )
        };
        let states: Vec<_> = LifecycleRow::STATES.into_iter().enumerate().map(state).collect();
        let traffic = [
            ("visitors", visits.rows.iter().map(|row| plotted(row.visits.uniques)).collect()),
            ("views", visits.rows.iter().map(|row| plotted(row.visits.views)).collect()),
        ];
        let pages = self
            .ask::<Pages>(
                Params::default()
                    .with("from", first.max(last - chrono::Days::new(crate::limits::WINDOWS as u64 - 1)))
                    .with("to", last),
            )?
            .rows
            .unwrap_or_default();
        let most = pages.first().map_or(1, |page| page.uniques.max(1));

        let mut tiles = self.active_tiles(last.min(self.newest_day()))?;
        tiles.push(Tile {
            name: "Visitors",
            value: count(visits.total.uniques),
            note: "in the range, estimated".into(),
        });
        let online = self.ask::<Online>(Params::default())?.users;
        tiles.push(Tile { name: "Online", value: count(Some(online)), note: "in the last 5 minutes".into() });
        Ok(Report {
            range: format!("{first} to {last}"),
            period: period.name(),
            is_running: !self.context.has_ended(windows[windows.len() - 1]),
            tiles,
            active: chart::draw(
                Shape::Lines,
                &labels,
                &[("users", active.rows.iter().map(|row| plotted(row.activity.users)).collect())],
            ),
            visitors: chart::draw(Shape::Lines, &labels, &traffic),
            lifecycle: chart::draw(Shape::Stacked, &labels, &states),
            ages: (1..=AGES).collect(),
            retention: self.retention()?,
            pages: pages
                .into_iter()
                .map(|page| (100 * page.uniques / most, page))
                .map(|(share, page)| (page, share))
                .collect(),
            truncated: active.truncated,
        })
    }

    fn active_tiles(&self, day: chrono::NaiveDate) -> Result<Vec<Tile>> {
        let users = |days: usize| {
            let params = self.passing(&["event", "where"]).with("from", day).with("to", day).with("rolling", days);
            self.ask::<Active>(params).map(|answer| answer.rows[0].activity.users)
        };
        let (daily, weekly, monthly) = (users(1)?, users(7)?, users(30)?);
        let ratio = daily
            .zip(monthly)
            .filter(|&(_, monthly)| monthly > 0)
            .map(|(daily, monthly)| 100.0 * daily as f64 / monthly as f64);
        let is_today = day == date_of(self.context.today());
        let when = if is_today { "today".into() } else { day.to_string() };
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
    fn retention(&self) -> Result<Vec<HeatRow>> {
        let event = self.params.get("event").unwrap_or_default();
        let params = self.passing(&["period", "from", "to", "where"]).with("periods", AGES);
        let answer = self.ask::<Retention>(params.with("start_event", event).with("return_event", event))?;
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
