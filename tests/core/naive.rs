//! The definitions of the manual, over a list of events and plain sets. It shares no code with the product.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Datelike, Days, NaiveDate, Weekday};
use chrono_tz::Tz;
use serde_json::{Value, json};

pub const EXCLUDED: &str = "push";
pub type Set = BTreeSet<String>;

#[derive(Clone, Debug)]
pub struct Event {
    pub time: DateTime<Tz>,
    pub user: Option<String>,
    pub name: String,
    pub platform: Option<String>,
    /// The visitor and the page.
    pub visit: Option<(String, String)>,
}

impl Event {
    pub fn day(&self) -> NaiveDate {
        self.time.date_naive()
    }

    fn platform(&self) -> &str {
        self.platform.as_deref().unwrap_or("(none)")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub event: Option<String>,
    pub platforms: Vec<String>,
}

impl Filter {
    fn admits(&self, event: &Event) -> bool {
        self.event.as_ref().is_none_or(|name| *name == event.name)
            && (self.platforms.is_empty() || self.platforms.iter().any(|platform| platform == event.platform()))
    }

    fn is_activity(&self, event: &Event) -> bool {
        event.user.is_some() && self.admits(event) && (self.event.is_some() || event.name != EXCLUDED)
    }

    fn anywhere(&self) -> Self {
        Self { event: self.event.clone(), platforms: Vec::new() }
    }
}

/// A window's label, its first moment, and whether it is still kept.
#[derive(Clone)]
pub struct Window {
    pub label: String,
    first: DateTime<Tz>,
    pub is_kept: bool,
}

pub struct Naive {
    pub now: DateTime<Tz>,
    pub week_start: Weekday,
    /// In days, by period and for `pages`.
    pub keep: BTreeMap<&'static str, u64>,
    pub events: Vec<Event>,
    pub newest_ever: Option<NaiveDate>,
    /// By user and flag: when, and whether it was cleared.
    pub flags: BTreeMap<(String, String), (i64, bool)>,
    pub erased: Set,
}

pub fn days(first: NaiveDate, last: NaiveDate) -> impl Iterator<Item = NaiveDate> {
    first.iter_days().take_while(move |&day| day <= last)
}

fn longest_streak(days: &BTreeSet<NaiveDate>) -> usize {
    days.iter().map(|day| day.iter_days().take_while(|day| days.contains(day)).count()).max().unwrap_or(0)
}

impl Naive {
    fn first_day(&self, period: &str, day: NaiveDate) -> NaiveDate {
        match period {
            "week" => day.week(self.week_start).first_day(),
            "month" => day.with_day(1).unwrap(),
            "year" => day.with_ordinal(1).unwrap(),
            _ => day,
        }
    }

    fn label(&self, period: &str, time: DateTime<Tz>) -> String {
        match period {
            "hour" => time.format("%Y-%m-%dT%H:00%:z").to_string(),
            "month" => time.format("%Y-%m").to_string(),
            "year" => time.year().to_string(),
            _ => self.first_day(period, time.date_naive()).to_string(),
        }
    }

    pub fn keeps(&self, period: &str, day: NaiveDate) -> bool {
        let cutoff = self.newest_ever.zip(self.keep.get(period)).map(|(newest, &keep)| newest - Days::new(keep));
        cutoff.is_none_or(|cutoff| self.first_day(period, day) >= self.first_day(period, cutoff))
    }

    /// The windows that touch the days, with `before` more in front and `after` more behind, found by walking time.
    fn windows(&self, period: &str, (from, to): (NaiveDate, NaiveDate), before: usize, after: usize) -> Vec<Window> {
        let (step, length) = match period {
            "hour" => (1800, 1),
            "day" => (6 * 3600, 1),
            "week" => (6 * 3600, 7),
            "month" => (6 * 3600, 31),
            _ => (6 * 3600, 366),
        };
        let midnight = |day: NaiveDate| day.and_hms_opt(0, 0, 0).unwrap().and_utc().timestamp();
        let (start, end) = (
            midnight(from) - (before as i64 + 3) * length * 86_400,
            midnight(to) + (after as i64 + 3) * length * 86_400,
        );
        let (mut all, mut touched) = (Vec::<Window>::new(), Vec::new());
        for second in (start..end).step_by(step) {
            let time = DateTime::from_timestamp(second, 0).unwrap().with_timezone(&self.now.timezone());
            let is_same = |last: &Window| match period {
                "hour" => last.label == self.label(period, time),
                _ => self.first_day(period, last.first.date_naive()) == self.first_day(period, time.date_naive()),
            };
            if !all.last().is_some_and(is_same) {
                all.push(Window {
                    label: self.label(period, time),
                    first: time,
                    is_kept: self.keeps(period, time.date_naive()),
                });
            }
            touched.extend((from..=to).contains(&time.date_naive()).then_some(all.len() - 1));
        }
        all[touched[0] - before..=touched[touched.len() - 1] + after].into()
    }

    fn within<'a>(&'a self, period: &'a str, windows: &'a [Window]) -> impl Iterator<Item = &'a Event> + Clone {
        self.events.iter().filter(move |event| {
            let is_near = (windows[0].first - event.time).num_days() < 1;
            is_near && windows.iter().any(|window| window.label == self.label(period, event.time))
        })
    }

    fn has_begun(&self, period: &str, window: &Window) -> bool {
        window.first <= self.now || window.label == self.label(period, self.now)
    }

    /// Whether anybody can tell who came back in this window, or stayed away.
    fn is_reached(&self, period: &str, window: &Window) -> bool {
        self.has_begun(period, window)
            && self.newest().is_some_and(|newest| self.label(period, newest) == window.label || window.first <= newest)
    }

    /// Whether the data goes on to the last day of `window`, and `next` has begun.
    fn has_ended(&self, period: &str, window: &Window, next: &Window) -> bool {
        let end = (next.first - chrono::Duration::hours(if period == "hour" { 1 } else { 12 })).date_naive();
        self.has_begun(period, next)
            && self.is_reached(period, window)
            && self.newest().is_some_and(|newest| end <= newest.date_naive())
    }

    fn newest(&self) -> Option<DateTime<Tz>> {
        self.events.iter().map(|event| event.time).max()
    }

    pub fn users<'a>(&self, filter: &Filter, events: impl IntoIterator<Item = &'a Event>) -> Set {
        events.into_iter().filter(|event| filter.is_activity(event)).filter_map(|event| event.user.clone()).collect()
    }

    pub fn between(&self, first: NaiveDate, last: NaiveDate) -> impl Iterator<Item = &Event> + Clone {
        self.events.iter().filter(move |event| (first..=last).contains(&event.day()))
    }

    fn newcomers(&self, filter: &Filter, period: &str, window: &Window) -> Set {
        let first = |user: &String| {
            let own = self
                .events
                .iter()
                .filter(|event| event.user.as_ref() == Some(user) && filter.anywhere().is_activity(event));
            self.label(period, own.map(|event| event.time).min().unwrap())
        };
        self.users(filter, self.within(period, std::slice::from_ref(window)))
            .into_iter()
            .filter(|user| first(user) == window.label)
            .collect()
    }

    pub fn active_days(&self, filter: &Filter, user: &str, first: NaiveDate, last: NaiveDate) -> BTreeSet<NaiveDate> {
        self.between(first, last)
            .filter(|event| event.user.as_deref() == Some(user) && filter.is_activity(event))
            .map(Event::day)
            .collect()
    }

    pub fn known(&self) -> Set {
        let all =
            self.events.iter().filter_map(|event| event.user.clone()).chain(self.flags.keys().map(|key| key.0.clone()));
        &all.collect() - &self.erased
    }

    pub fn flagged(&self, flag: &str) -> Set {
        self.flags
            .iter()
            .filter(|((_, name), (_, cleared))| name == flag && !cleared)
            .map(|(key, _)| key.0.clone())
            .collect()
    }

    fn activity<'a>(
        &self,
        filter: &Filter,
        segment: Option<&Set>,
        is_kept: bool,
        events: impl Iterator<Item = &'a Event> + Clone,
    ) -> Value {
        let users = self
            .users(filter, events.clone())
            .iter()
            .filter(|user| segment.is_none_or(|segment| segment.contains(*user)))
            .count();
        let count = events.filter(|event| filter.is_activity(event)).count();
        json!({ "users": is_kept.then_some(users), "events": (is_kept && segment.is_none()).then_some(count) })
    }

    pub fn active(&self, period: &str, range: (NaiveDate, NaiveDate), filter: &Filter, segment: Option<&Set>) -> Value {
        let windows = self.windows(period, range, 0, 1);
        let row = |pair: &[Window]| {
            let mut row = self.activity(filter, segment, pair[0].is_kept, self.within(period, &pair[..1]));
            (row["window"], row["complete"]) = (json!(pair[0].label), json!(self.has_begun(period, &pair[1])));
            row
        };
        let total =
            self.activity(filter, segment, windows[0].is_kept, self.within(period, &windows[..windows.len() - 1]));
        json!({ "rows": windows.windows(2).map(row).collect::<Value>(), "total": total })
    }

    pub fn uniques(&self, period: &str, range: (NaiveDate, NaiveDate), filter: &Filter, pages: &[&str]) -> Value {
        let windows = self.windows(period, range, 0, 0);
        let figures = |windows: &[Window]| {
            let visits = self
                .within(period, windows)
                .filter(|event| filter.admits(event))
                .filter_map(|event| event.visit.as_ref());
            let visitors: Vec<_> =
                visits.filter(|visit| pages.is_empty() || pages.contains(&&*visit.1)).map(|visit| &visit.0).collect();
            let first = self.first_day(period, windows[0].first.date_naive());
            let is_kept = if pages.is_empty() { windows[0].is_kept } else { self.keeps("pages", first) };
            json!({ "uniques": is_kept.then_some(BTreeSet::from_iter(&visitors).len()), "views": is_kept.then_some(visitors.len()) })
        };
        json!({ "rows": windows.chunks(1).map(figures).collect::<Value>(), "total": figures(&windows) })
    }

    pub fn lifecycle(
        &self,
        period: &str,
        range: (NaiveDate, NaiveDate),
        filter: &Filter,
        segment: Option<&Set>,
    ) -> Value {
        let count =
            |users: Set| users.iter().filter(|user| segment.is_none_or(|segment| segment.contains(*user))).count();
        let row = |pair: &[Window]| {
            let [then, now] = [0, 1].map(|at| self.users(filter, self.within(period, &pair[at..=at])));
            let new = self.newcomers(filter, period, &pair[1]);
            let old = &now - &new;
            let with_previous = |users| pair[0].is_kept.then(|| count(users));
            json!({
                "window": pair[1].label,
                "returning": with_previous(&old & &then),
                "resurrected": with_previous(&old - &then),
                "dormant": with_previous(&then - &now).filter(|_| self.is_reached(period, &pair[1])),
                "new": pair[1].is_kept.then(|| count(new)),
            })
        };
        json!({ "rows": self.windows(period, range, 1, 0).windows(2).map(row).collect::<Value>() })
    }

    /// Each column is a span of ages; with `unbounded`, it has no end.
    pub fn retention(
        &self,
        period: &str,
        range: (NaiveDate, NaiveDate),
        [start, back]: [&Filter; 2],
        columns: &[(usize, usize)],
        [firsts, unbounded]: [bool; 2],
    ) -> Value {
        let oldest = columns[columns.len() - 1].1;
        let windows = self.windows(period, range, 0, oldest + 1);
        let (mut rows, mut sums) = (Vec::new(), vec![(0, 0); columns.len()]);
        for (at, window) in windows[..windows.len() - oldest - 1].iter().enumerate() {
            let cohort = if firsts {
                self.newcomers(start, period, window)
            } else {
                self.users(start, self.within(period, &windows[at..=at]))
            };
            let mut retained = Vec::new();
            for (&(first, last), sum) in columns.iter().zip(&mut sums) {
                let later = self.events.iter().filter(|event| unbounded && event.time >= windows[at + first].first);
                let count = (&cohort
                    & &self.users(back, self.within(period, &windows[at + first..=at + last]).chain(later)))
                    .len();
                retained.push((window.is_kept && self.is_reached(period, &windows[at + first])).then_some(count));
                if window.is_kept && self.has_ended(period, &windows[at + last], &windows[at + last + 1]) {
                    *sum = (sum.0 + count, sum.1 + cohort.len());
                }
            }
            rows.push(
                json!({ "window": window.label, "size": window.is_kept.then_some(cohort.len()), "retained": retained }),
            );
        }
        json!({ "rows": rows, "average": sums.iter().map(|&(back, all)| (all > 0).then(|| back as f64 / all as f64)).collect::<Vec<_>>() })
    }

    pub fn stickiness(&self, (from, to): (NaiveDate, NaiveDate), filter: &Filter) -> Value {
        let counts: Vec<_> = self
            .users(filter, &self.events)
            .iter()
            .map(|user| self.active_days(filter, user, from, to).len())
            .collect();
        let row = |days| json!({ "days": days, "users": self.keeps("day", from).then(|| counts.iter().filter(|&&count| count == days).count()) });
        json!({ "rows": (1..=days(from, to).count()).map(row).collect::<Value>() })
    }

    pub fn pages(&self, (from, to): (NaiveDate, NaiveDate), limit: usize) -> Value {
        let mut pages: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        self.between(from, to)
            .filter_map(|event| event.visit.as_ref())
            .for_each(|visit| pages.entry(&visit.1).or_default().push(&visit.0));
        let mut rows: Vec<_> = pages
            .iter()
            .map(|(page, visitors)| (Reverse(BTreeSet::from_iter(visitors).len()), page, visitors.len()))
            .collect();
        rows.sort();
        let rows = rows.iter().take(limit).map(|row| json!({ "page": row.1, "uniques": row.0.0, "views": row.2 }));
        json!({ "rows": self.keeps("pages", from).then(|| rows.collect::<Value>()) })
    }

    pub fn leaderboard(
        &self,
        (from, to): (NaiveDate, NaiveDate),
        filter: &Filter,
        by_streak: bool,
        limit: usize,
    ) -> Value {
        let value = |user: &str| {
            Some(self.active_days(filter, user, from, to))
                .map_or(0, |days| if by_streak { longest_streak(&days) } else { days.len() })
        };
        let ranked: BTreeSet<_> =
            self.known().into_iter().map(|user| (Reverse(value(&user)), user)).filter(|row| row.0.0 > 0).collect();
        let row = |(value, user): &(Reverse<usize>, String)| json!({ "rank": 1 + ranked.iter().filter(|other| other.0 < *value).count(), "user_id": user, "value": value.0 });
        json!({ "rows": self.keeps("day", from).then(|| ranked.iter().take(limit).map(row).collect::<Value>()) })
    }

    /// Only the figures that do not need an expired day.
    pub fn user(&self, user: &str, filter: &Filter, on: NaiveDate) -> Value {
        let all = self.active_days(filter, user, NaiveDate::MIN, on);
        let flags: Vec<_> = ["beta", "vip"].into_iter().filter(|flag| self.flagged(flag).contains(user)).collect();
        if self.active_days(filter, user, NaiveDate::MIN, NaiveDate::MAX).iter().any(|&day| !self.keeps("day", day)) {
            return json!({ "flags": flags, "first_seen": null, "total_days": null, "longest_streak": null });
        }
        let end = if on == self.now.date_naive() && !all.contains(&on) { on - Days::new(1) } else { on };
        let marks = |period| {
            let first = self.first_day(period, on);
            first
                .iter_days()
                .take_while(|&day| self.first_day(period, day) == first)
                .map(|day| all.contains(&day))
                .collect::<Vec<_>>()
        };
        let streak_to = |day: NaiveDate| {
            std::iter::successors(Some(day), NaiveDate::pred_opt).take_while(|day| all.contains(day)).count()
        };
        let mut answer = json!({
            "flags": flags, "first_seen": all.first(), "last_seen": all.last(), "active": all.contains(&on), "total_days": all.len(),
            "current_streak": streak_to(end), "longest_streak": longest_streak(&all), "week": marks("week"), "month": marks("month"),
            "month_days": marks("month").iter().filter(|&&mark| mark).count(),
        });
        if filter.event.as_deref() == Some("login") {
            answer["rewards"] =
                all.iter().filter(|&&day| streak_to(day) % 2 == 0).map(|day| json!({ "day": day })).collect();
        }
        answer
    }

    pub fn combined_days(&self, (from, to): (NaiveDate, NaiveDate), days: &BTreeSet<NaiveDate>) -> Value {
        let today = self.now.date_naive();
        let begun = self::days(from, to.min(today)).count();
        json!({
            "days": days, "longest_streak": longest_streak(days), "rate": (begun > 0).then(|| days.len() as f64 / begun as f64),
            "first_missed": self::days(from, to).find(|day| *day < today && !days.contains(day)),
        })
    }
}
