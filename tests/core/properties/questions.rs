//! The random questions that are asked after each step.

use std::collections::BTreeSet;

use chrono::{Days, NaiveDate};
use serde_json::{Value, json};
use tallyfold::error::Kind;

use super::cases::{Case, OVER_A_BLOCK};
use super::judge::{Leeway, agrees, is_truncated};
use super::segments::Segment;
use super::world::{CROWDED_PAGE, DIMENSIONS, EVENTS, World};
use crate::naive::{Event, FLAGS, Filter, days};
use crate::rig::Rig;

const PERIODS: [&str; 5] = ["hour", "day", "week", "month", "year"];

/// The first day and the last.
type Range = (NaiveDate, NaiveDate);

fn range_query((from, to): Range) -> String {
    format!("from={from}&to={to}")
}

/// `parameter` is the one that takes the event.
fn filter_query(parameter: &str, filter: &Filter) -> String {
    let mut query = format!("{parameter}={}", filter.event.as_deref().unwrap_or_default());
    for (dimension, values) in &filter.values {
        for value in values {
            query += &format!("&where={dimension}:{value}");
        }
    }
    query
}

impl World {
    pub fn check_answers(&mut self) {
        let period = self.pick(&PERIODS);
        let range = self.some_range(period);
        self.check_trends(period, range);
        self.check_retention(period, range);
        if period != "hour" {
            self.check_groups(period, range);
        }
        self.check_days();
        self.check_online_and_catalog();
        self.check_segments();
        self.check_user();
        for event in &self.crowd_events {
            self.check_around(event);
        }
    }

    fn some_range(&mut self, period: &str) -> Range {
        let most_back = if period == "hour" { 5 } else { self.pick(&[8, 40, 130]) };
        let most_days = if period == "hour" { 2 } else { 14 };
        let from = self.naive.now.date_naive() - Days::new(self.random.u64(..most_back));
        (from, from + Days::new(self.random.u64(..most_days)))
    }

    fn some_event_filter(&mut self) -> Filter {
        if self.random.bool() { Filter::of_event(self.pick(&EVENTS)) } else { Filter::default() }
    }

    fn some_filter(&mut self, period: &str) -> Filter {
        let mut filter = self.some_event_filter();
        if period == "hour" {
            return filter;
        }
        for (dimension, values) in DIMENSIONS {
            for _ in 0..self.pick(&[0_u8, 0, 1, 2]) {
                filter.allow(dimension, self.pick(&values));
            }
        }
        filter
    }

    fn check_trends(&mut self, period: &str, range: Range) {
        let filter = self.some_filter(period);
        let segment = self.some_segment(1);
        let naive = &self.naive;
        let windows = format!("period={period}&{}", range_query(range));
        let filtered = format!("{windows}&{}", filter_query("event", &filter));
        let narrowed = format!("{filtered}&segment={}", segment.text);

        self.check(&format!("active?{filtered}"), &naive.active(period, range, &filter, None));
        self.check(&format!("active?{narrowed}"), &naive.active(period, range, &filter, Some(&segment.users)));
        self.check(&format!("lifecycle?{filtered}"), &naive.lifecycle(period, range, &filter, None));
        self.check(&format!("lifecycle?{narrowed}"), &naive.lifecycle(period, range, &filter, Some(&segment.users)));
        self.check(&format!("uniques?{filtered}"), &naive.uniques(period, range, &filter, &[]));
        if period != "hour" {
            let expected = naive.uniques(period, range, &Filter::default(), &[CROWDED_PAGE, "/2"]);
            self.check(&format!("uniques?{windows}&page={CROWDED_PAGE}&page=/2"), &expected);
        }
    }

    fn check_retention(&mut self, period: &str, range: Range) {
        let start = self.some_filter(period);
        let back = self.some_event_filter();
        let cohort = self.pick(&["active", "first"]);
        let shape = self.pick(&["periods=2", "periods=2&mode=unbounded", "brackets=0,1-2"]);
        let columns = if shape.starts_with("brackets") { vec![(0, 0), (1, 2)] } else { vec![(0, 0), (1, 1), (2, 2)] };
        let options = [cohort == "first", shape.ends_with("unbounded")];
        let question = format!(
            "retention?period={period}&{}&{}&{}&cohort={cohort}&{shape}",
            range_query(range),
            filter_query("start_event", &start),
            filter_query("return_event", &back),
        );
        self.check(&question, &self.naive.retention(period, range, [&start, &back], &columns, options));
    }

    fn check_groups(&self, period: &str, range: Range) {
        for (by, values) in DIMENSIONS.into_iter().chain([("event", EVENTS)]) {
            let question = format!("active?period={period}&{}&by={by}", range_query(range));
            let answers = self.rigs().map(|rig| rig.ask(&question));
            for value in values {
                let mut filter = Filter::default();
                if by == "event" {
                    filter.event = Some(value.into());
                } else {
                    filter.allow(by, value);
                }
                let expected = self.naive.active(period, range, &filter, None);
                for answer in &answers {
                    self.check_group(&question, answer, value, &expected["rows"]);
                }
            }
            if !self.many.has_uneven_horizons() && !answers.iter().any(is_truncated) {
                assert_eq!(answers[0], answers[1], "{question}");
            }
        }
    }

    /// A value has rows if it has users. A shard that has expired less may add those of a value that once had some.
    fn check_group(&self, question: &str, answer: &Value, value: &str, expected: &Value) {
        let mut rows = answer["rows"].as_array().unwrap().clone();
        rows.retain(|row| row["value"] == value);
        let leeway = self.leeway(question, answer);
        let expected_rows = expected.as_array().unwrap();
        let has_users = expected_rows.iter().any(|row| row["users"].as_u64() > Some(0));
        let has_expired = expected_rows.iter().any(|row| row["users"].is_null());
        let is_right = if rows.is_empty() {
            !has_users || leeway != Leeway::Exact
        } else {
            (has_users || has_expired) && agrees(expected, &Value::Array(rows), leeway)
        };
        assert!(is_right, "{question}, for {value}\nexpected {expected}\nactual   {answer}");
    }

    fn check_days(&mut self) {
        let range = self.some_range("day");
        let filter = self.some_filter("day");
        let of_event = self.some_event_filter();
        let limit = self.random.usize(1..6);
        let by = self.pick(&["days", "streak"]);
        let naive = &self.naive;
        let dates = range_query(range);
        let filtered = format!("{dates}&{}", filter_query("event", &filter));

        self.check(&format!("stickiness?{filtered}"), &naive.stickiness(range, &filter));
        self.check(&format!("pages?{dates}&limit={limit}"), &naive.pages(range, limit));
        self.check(
            &format!("leaderboard?{dates}&{}&by={by}&limit={limit}", filter_query("event", &of_event)),
            &naive.leaderboard(range, &of_event, by == "streak", limit),
        );

        let (from, to) = range;
        // The model has no answer to this, so the stores only have to agree.
        self.check(&format!("compare?a={from}..{to}&b=today"), &json!({}));
        if !naive.keeps("day", from - Days::new(2)) {
            return;
        }
        let mut rows = Vec::new();
        for day in days(from, to) {
            let users = naive.users(&filter, naive.between(day - Days::new(2), day));
            rows.push(json!({ "users": naive.count(&users) }));
        }
        self.check(&format!("active?{filtered}&rolling=3"), &json!({ "rows": rows }));

        let later = to + Days::new(3);
        let a = naive.users(&Filter::default(), naive.between(from, to));
        let b = naive.users(&Filter::default(), naive.between(to, later));
        let expected = json!({
            "a": naive.count(&a),
            "b": naive.count(&b),
            "union": naive.count(a.union(&b)),
            "overlap": naive.count(a.intersection(&b)),
        });
        self.check(&format!("compare?a={from}..{to}&b={to}..{later}&of=user"), &expected);
    }

    fn check_online_and_catalog(&self) {
        let naive = &self.naive;
        let first_minute = naive.now.timestamp() / 60 - 2;
        let lately = naive.events.iter().filter(|event| event.time.timestamp() / 60 >= first_minute);
        let online = naive.users(&Filter::default(), lately);
        self.check("online?minutes=2", &json!({ "users": naive.count(&online) }));

        let flags: BTreeSet<&String> = naive.flags.keys().map(|(_, flag)| flag).collect();
        let mut expected = json!({ "flags": flags });
        if !self.setup.is_frugal {
            let names: BTreeSet<&String> = naive.events.iter().map(|event| &event.name).collect();
            expected["events"] = json!(names);
            expected["from"] = json!(naive.events.iter().map(Event::day).min());
            expected["to"] = json!(naive.events.iter().map(Event::day).max());
        }
        if self.setup.is_frugal || self.is_past_the_budget() {
            self.check_each("catalog", &expected);
        } else {
            self.check("catalog", &expected);
        }
    }

    fn check_segments(&mut self) {
        let segment = self.some_segment(2);
        self.check_segment(&segment);
        for flag in FLAGS {
            let users = &self.naive.flagged(flag) - &self.naive.erased;
            if self.naive.count(&users) >= OVER_A_BLOCK {
                self.reach(Case::SecondFlagBlock);
            }
            self.check_segment(&Segment { text: format!("flag({flag})"), users });
        }
    }

    fn check_segment(&self, segment: &Segment) {
        let query = format!("q={}", segment.text);
        self.check(&format!("segment?{query}"), &json!({ "users": self.naive.count(&segment.users) }));
        let expected = self.naive.ids(&segment.users);
        for rig in self.rigs() {
            self.check_export(rig, &query, &expected);
        }
    }

    /// A list is refused wherever its count has a caveat.
    fn check_export(&self, rig: &Rig, query: &str, expected: &[String]) {
        let count = rig.ask(&format!("segment?{query}"));
        let exported = rig.export(query);
        if is_truncated(&count) {
            assert_eq!(exported.err().map(|error| error.kind), Some(Kind::Unknown), "{query}");
        } else if count.get("warnings").is_some() {
            assert_eq!(exported.err().map(|error| error.kind), Some(Kind::Invalid), "{query}");
        } else {
            let ids = exported.unwrap();
            assert_eq!(ids.len(), expected.len(), "{query}");
            for (id, wanted) in ids.iter().zip(expected) {
                assert_eq!(id, wanted, "{query}");
            }
            if ids.len() >= OVER_A_BLOCK {
                self.reach(Case::SecondIdBlock);
            }
        }
    }

    fn check_user(&mut self) {
        let user = self.some_user();
        let other = self.some_user();
        let filter = self.some_event_filter();
        let on = self.naive.now.date_naive() - Days::new(self.random.u64(..4));
        let range = self.some_range("day");
        let naive = &self.naive;
        let who = format!("id={user}&{}", filter_query("event", &filter));

        let question = format!("user?{who}&on={on}");
        if !naive.known().contains(&user) {
            for rig in self.rigs() {
                assert_eq!(rig.try_ask(&question).unwrap_err().kind, Kind::NotFound, "{question}");
            }
            return;
        }
        let whole = naive.user(&user, &filter, on);
        if !naive.has_expired_days(&user, &filter) {
            self.check(&question, &whole);
        } else {
            // A user is on one shard, which may still have the days that others have expired.
            let partial = naive.user_with_expired_days(&user);
            for rig in self.rigs() {
                let actual = rig.ask(&question);
                let is_right = agrees(&partial, &actual, Leeway::Exact)
                    || (rig.has_uneven_horizons() && agrees(&whole, &actual, Leeway::Exact));
                assert!(is_right, "{question}\nexpected {partial}\nor       {whole}\nactual   {actual}");
            }
        }

        let (from, to) = range;
        if !naive.known().contains(&other) || !naive.keeps("day", from) {
            return;
        }
        let question = format!("user-days?{who}&{}", range_query(range));
        let a = naive.active_days(&filter, &user, from, to);
        let b = naive.active_days(&filter, &other, from, to);
        self.check(&question, &naive.combined_days(range, &a));
        for (op, both) in [("and", &a & &b), ("or", &a | &b), ("xor", &a ^ &b)] {
            self.check(&format!("{question}&with={other}&op={op}"), &naive.combined_days(range, &both));
        }
    }

    /// Reads the cells that an event went into, which random questions would mostly miss.
    fn check_around(&self, event: &Event) {
        let naive = &self.naive;
        let range = (event.day(), event.day());
        let mut of_leaf = Filter::of_event(&event.name);
        for (&dimension, &value) in &event.values {
            of_leaf.allow(dimension, value);
        }
        let filters = [Filter::default(), Filter::of_event(&event.name), of_leaf];
        for period in PERIODS {
            for filter in &filters {
                if period == "hour" && !filter.values.is_empty() {
                    continue;
                }
                let query = format!("period={period}&{}&{}", range_query(range), filter_query("event", filter));
                self.check(&format!("active?{query}"), &naive.active(period, range, filter, None));
                self.check(&format!("uniques?{query}"), &naive.uniques(period, range, filter, &[]));
            }
        }
        self.check(&format!("pages?{}&limit=3", range_query(range)), &naive.pages(range, 3));
        let users = &naive.users(&Filter::of_event(&event.name), &naive.events) - &naive.erased;
        self.check_segment(&Segment { text: format!("did({})", event.name), users });
    }
}
