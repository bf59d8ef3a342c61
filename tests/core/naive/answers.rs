//! The model's answer to each question, with those fields of the product's JSON that the manual defines.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, NaiveDate};
use serde_json::{Value, json};

use super::windows::Window;
use super::{ABOUT, Event, FLAGS, Filter, Naive, Set, VISITORS, days};

fn longest_streak(days: &BTreeSet<NaiveDate>) -> usize {
    days.iter().map(|day| day.iter_days().take_while(|day| days.contains(day)).count()).max().unwrap_or(0)
}

/// A sketch is exact for as few visitors as there are outside the crowds.
fn estimate(visitors: usize) -> Value {
    if visitors <= VISITORS { json!(visitors) } else { json!({ ABOUT: visitors }) }
}

impl Naive {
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

    fn count_within(&self, users: &Set, segment: Option<&Set>) -> usize {
        match segment {
            Some(segment) => self.count(users.intersection(segment)),
            None => self.count(users),
        }
    }

    /// `visitors` has an entry for each visit.
    fn count_distinct(&self, visitors: &[&String]) -> usize {
        self.count(BTreeSet::from_iter(visitors.iter().copied()))
    }

    fn activity<'a>(
        &self,
        filter: &Filter,
        segment: Option<&Set>,
        is_kept: bool,
        events: impl Iterator<Item = &'a Event> + Clone,
    ) -> Value {
        let users = self.count_within(&self.users(filter, events.clone()), segment);
        let count =
            self.count(events.filter(|event| filter.is_activity(event)).filter_map(|event| event.user.as_ref()));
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
            let visitors: Vec<_> = visits
                .filter(|visit| pages.is_empty() || pages.contains(&visit.page.as_str()))
                .map(|visit| &visit.visitor)
                .collect();
            let first = self.first_day(period, windows[0].first.date_naive());
            let is_kept = if pages.is_empty() { windows[0].is_kept } else { self.keeps("pages", first) };
            if !is_kept {
                return json!({ "uniques": null, "views": null });
            }
            json!({ "uniques": estimate(self.count_distinct(&visitors)), "views": self.count(visitors.iter().copied()) })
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
        let count = |users: Set| self.count_within(&users, segment);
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
            let size = self.count(&cohort);
            let mut retained = Vec::new();
            for (&(first, last), sum) in columns.iter().zip(&mut sums) {
                let later = self.events.iter().filter(|event| unbounded && event.time >= windows[at + first].first);
                let returned = self.users(back, self.within(period, &windows[at + first..=at + last]).chain(later));
                let count = self.count(cohort.intersection(&returned));
                retained.push((window.is_kept && self.is_reached(period, &windows[at + first])).then_some(count));
                if window.is_kept && self.has_ended(period, &windows[at + last], &windows[at + last + 1]) {
                    *sum = (sum.0 + count, sum.1 + size);
                }
            }
            rows.push(json!({ "window": window.label, "size": window.is_kept.then_some(size), "retained": retained }));
        }
        json!({ "rows": rows, "average": sums.iter().map(|&(back, all)| (all > 0).then(|| back as f64 / all as f64)).collect::<Vec<_>>() })
    }

    pub fn stickiness(&self, (from, to): (NaiveDate, NaiveDate), filter: &Filter) -> Value {
        let mut users_by_days = vec![0; days(from, to).count() + 1];
        for user in self.users(filter, &self.events) {
            users_by_days[self.active_days(filter, &user, from, to).len()] += self.size(&user);
        }
        let mut rows = Vec::new();
        for (days, users) in users_by_days.into_iter().enumerate().skip(1) {
            rows.push(json!({ "days": days, "users": self.keeps("day", from).then_some(users) }));
        }
        json!({ "rows": rows })
    }

    /// Only one page may have an estimate, or their order would be in doubt.
    pub fn pages(&self, (from, to): (NaiveDate, NaiveDate), limit: usize) -> Value {
        if !self.keeps("pages", from) {
            return json!({ "rows": null });
        }
        let mut visitors_by_page: BTreeMap<&str, Vec<&String>> = BTreeMap::new();
        for visit in self.between(from, to).filter_map(|event| event.visit.as_ref()) {
            visitors_by_page.entry(&visit.page).or_default().push(&visit.visitor);
        }
        let mut ranked = Vec::from_iter(visitors_by_page);
        ranked.sort_by_key(|(page, visitors)| (Reverse(self.count_distinct(visitors)), *page));
        let mut rows = Vec::new();
        for (page, visitors) in ranked.into_iter().take(limit) {
            let uniques = estimate(self.count_distinct(&visitors));
            rows.push(json!({ "page": page, "uniques": uniques, "views": self.count(visitors) }));
        }
        json!({ "rows": rows })
    }

    pub fn leaderboard(
        &self,
        (from, to): (NaiveDate, NaiveDate),
        filter: &Filter,
        by_streak: bool,
        limit: usize,
    ) -> Value {
        if !self.keeps("day", from) {
            return json!({ "rows": null });
        }
        let mut users_by_value: BTreeMap<usize, Set> = BTreeMap::new();
        for user in self.known() {
            let days = self.active_days(filter, &user, from, to);
            let value = if by_streak { longest_streak(&days) } else { days.len() };
            if value > 0 {
                users_by_value.entry(value).or_default().insert(user);
            }
        }
        let mut rows = Vec::new();
        for (value, users) in users_by_value.iter().rev() {
            let rank = rows.len() + 1;
            for id in self.ids(users).into_iter().take(limit - rows.len()) {
                rows.push(json!({ "rank": rank, "user_id": id, "value": value }));
            }
        }
        json!({ "rows": rows })
    }

    pub fn has_expired_days(&self, user: &str, filter: &Filter) -> bool {
        self.active_days(filter, user, NaiveDate::MIN, NaiveDate::MAX).iter().any(|&day| !self.keeps("day", day))
    }

    fn flags_of(&self, user: &str) -> Vec<&'static str> {
        FLAGS.into_iter().filter(|flag| self.flagged(flag).contains(user)).collect()
    }

    /// What a shard says once it has expired one of the user's days.
    pub fn user_with_expired_days(&self, user: &str) -> Value {
        json!({ "flags": self.flags_of(user), "first_seen": null, "total_days": null, "longest_streak": null })
    }

    /// What a shard says while it has all of the user's days.
    pub fn user(&self, user: &str, filter: &Filter, on: NaiveDate) -> Value {
        let all = self.active_days(filter, user, NaiveDate::MIN, on);
        let flags = self.flags_of(user);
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
        json!({
            "flags": flags, "first_seen": all.first(), "last_seen": all.last(), "active": all.contains(&on), "total_days": all.len(),
            "current_streak": streak_to(end), "longest_streak": longest_streak(&all), "week": marks("week"), "month": marks("month"),
            "month_days": marks("month").iter().filter(|&&mark| mark).count(),
        })
    }

    pub fn combined_days(&self, (from, to): (NaiveDate, NaiveDate), days: &BTreeSet<NaiveDate>) -> Value {
        let today = self.now.date_naive();
        let begun = super::days(from, to.min(today)).count();
        json!({
            "days": days, "longest_streak": longest_streak(days), "rate": (begun > 0).then(|| days.len() as f64 / begun as f64),
            "first_missed": super::days(from, to).find(|day| *day < today && !days.contains(day)),
        })
    }
}
