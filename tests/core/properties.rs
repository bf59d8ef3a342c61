//! Random histories of events, repeats, restarts, expiry, erasure, forgetting and resharding. After each step,
//! one shard and several must give the same answers, and those must be the naive model's.

use std::collections::BTreeSet;

use chrono::{DateTime, Days, NaiveDate, Weekday};
use fastrand::Rng;
use proptest::prelude::*;
use serde_json::{Value, json};
use tallyfold::cluster::wire::shard_of_user;
use tallyfold::error::Kind;
use tallyfold::event::Command;
use tallyfold::query::Params;

use crate::naive::{EXCLUDED, Event, Filter, Naive, Set};
use crate::rig::{Rig, instant};

/// Each history ends soon after a change of clocks, or of the year.
const PLACES: [(&str, &str); 7] = [
    ("UTC", "2025-01-03T12:00:00Z"),
    ("Asia/Shanghai", "2025-01-02T17:10:00Z"),
    ("Asia/Kolkata", "2026-03-02T03:00:00Z"),
    ("America/Sao_Paulo", "2018-11-06T15:00:00Z"),
    ("America/Havana", "2025-11-04T15:00:00Z"),
    ("Europe/Berlin", "2026-10-27T10:20:00Z"),
    ("Australia/Lord_Howe", "2026-04-06T05:00:00Z"),
];
const PERIODS: [&str; 5] = ["hour", "day", "week", "month", "year"];
const EVENTS: [&str; 3] = ["login", "buy", EXCLUDED];
const PLATFORMS: [&str; 3] = ["ios", "web", "(none)"];

/// Every field of `expected` must be in `actual`.
fn agrees(expected: &Value, actual: &Value) -> bool {
    match (expected, actual) {
        (Value::Object(fields), _) => {
            fields.iter().all(|(name, value)| actual.get(name).is_some_and(|own| agrees(value, own)))
        }
        (Value::Array(items), Value::Array(own)) => {
            items.len() == own.len() && items.iter().zip(own).all(|(a, b)| agrees(a, b))
        }
        (Value::Number(a), Value::Number(b)) => (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 1e-9,
        _ => expected == actual,
    }
}

struct World {
    random: Rng,
    naive: Naive,
    one: Rig,
    many: Rig,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (zone, now) = PLACES[random.usize(..PLACES.len())];
        let week_start = [Weekday::Mon, Weekday::Sun, Weekday::Sat][random.usize(..3)];
        let frugal = [("hour", 3), ("day", 12), ("week", 25), ("month", 70), ("year", 100), ("pages", 20)];
        let keep = if random.bool() { &frugal[..] } else { &[("hour", 35)] };
        let config = format!(
            "timezone = '{zone}'\nweek_start = '{week_start}'\ndimensions = ['platform']\nactivity.exclude = ['{EXCLUDED}']\n\
             rewards = [{{ event = 'login', every = 2, kind = 'coins', amount = 1 }}]\n{}",
            keep.iter().map(|(period, days)| format!("keep.{period} = '{days}d'\n")).collect::<String>()
        );
        let now = DateTime::from_timestamp(instant(now), 0).unwrap().with_timezone(&zone.parse().unwrap());
        let keep = keep.iter().copied().collect();
        let naive =
            Naive { now, week_start, keep, events: Vec::new(), newest_ever: None, flags: [].into(), erased: [].into() };
        Self {
            random,
            naive,
            one: Rig::sharded(&config, now.timestamp(), 1),
            many: Rig::sharded(&config, now.timestamp(), 3),
        }
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn user(&mut self) -> String {
        let number = self.random.u8(..14);
        if number < 4 { format!("00000000-0000-4000-8000-00000000000{number}") } else { format!("u{number}") }
    }

    fn event(&mut self, lag_days: i64) -> Event {
        let reach = [300, 5 * 86_400, 5 * 86_400, 20 * 86_400, 500 * 86_400][self.random.usize(..5)];
        let time = self.naive.now - chrono::Duration::seconds(lag_days * 86_400 + self.random.i64(0..reach));
        let (kind, user) = (self.random.u8(..4), self.user());
        let visit = (format!("v{}", self.random.u8(..20)), format!("/{}", self.random.u8(..5)));
        let platform = Some(self.pick(&PLATFORMS).to_owned()).filter(|platform| platform != "(none)");
        Event {
            time,
            user: (kind > 0).then_some(user),
            name: self.pick(&EVENTS).into(),
            platform,
            visit: (kind < 2).then_some(visit),
        }
    }

    fn ingest(&mut self, lag_days: i64) {
        let mut events: Vec<_> = (0..self.random.usize(1..60)).map(|_| self.event(lag_days)).collect();
        events.extend(self.random.choose_multiple(self.naive.events.iter().cloned(), 3));
        // Now and then a crowd, so that sets are stored as bitmaps and not only as lists.
        if self.random.u8(..12) == 0 {
            let model = self.event(lag_days);
            events.extend((0..300).map(|number| Event {
                user: Some(format!("crowd{number}")),
                visit: None,
                ..model.clone()
            }));
        }
        // A shard expires by its own newest event, so each gets one at the same time.
        let newest = events.iter().chain(&self.naive.events).map(|event| event.time).max().unwrap();
        let shards = self.many.service().shards.local().len() as u32;
        for shard in 0..shards {
            let is_there = |id: &String| shard_of_user(self.many.manifest.hash_key.fingerprint(id), shards) == shard;
            let user = (0..).map(|number| format!("pacer{number}")).find(is_there);
            events.push(Event { time: newest, user, name: "login".into(), platform: None, visit: None });
        }
        self.random.shuffle(&mut events);

        let record = |event: &Event| {
            let (visitor, page) = event.visit.clone().unzip();
            json!({ "ts": event.time.to_rfc3339(), "user_id": event.user, "event": event.name, "platform": event.platform, "visitor_id": visitor, "page": page })
        };
        let mut records: Vec<_> = events.iter().map(record).collect();
        for _ in 0..self.random.u8(..6) {
            let (user, flag, clears) = (self.user(), self.pick(&["vip", "beta"]), self.random.bool());
            let at = self.naive.now.timestamp() - self.random.i64(0..3);
            records.push(json!({ "ts": at, "user_id": user, if clears { "clear_flag" } else { "set_flag" }: flag }));
            let winner = self.naive.flags.entry((user, flag.into())).or_insert((at, clears));
            *winner = (at, clears).max(*winner);
        }
        let mut batch = self.one.decode(records.clone());
        // Now and then a commit so large that it is written as a file, and not through the log.
        if self.random.u8(..3) == 0 {
            batch.positions.push((b"ballast".into(), vec![0; tallyfold::store::FILE_COMMIT_BYTES]));
        }
        self.one.service().ingest(batch).unwrap();
        self.many.post(records);
        self.naive.newest_ever = self.naive.newest_ever.max(Some(newest.date_naive()));
        self.naive.events.extend(events);
    }

    fn change(&mut self) {
        match self.random.u8(..8) {
            0 => [&mut self.one, &mut self.many].into_iter().for_each(Rig::restart),
            1 => self.many.reshard(self.random.u32(2..5)),
            2 => {
                let user = self.user();
                [&self.one, &self.many].iter().for_each(|rig| rig.service().run(Command::Erase(user.clone())).unwrap());
                self.naive.erased.insert(user);
            }
            3 => {
                let first = self.naive.now.date_naive() - Days::new(self.random.u64(..9));
                let last = first + Days::new(self.random.u64(..3));
                let days = self.one.manifest.calendar.parse_range(&format!("{first}..{last}"), 0).unwrap();
                let forgotten = self.one.service().run(Command::Forget(days)).is_ok();
                assert!(forgotten || self.naive.keep.contains_key("day"));
                if forgotten {
                    self.many.service().run(Command::Forget(days)).unwrap();
                    self.naive.events.retain(|event| !(first..=last).contains(&event.day()));
                }
            }
            4 => [&self.one, &self.many].iter().for_each(|rig| rig.service().tidy().unwrap()),
            _ => {}
        }
    }

    fn ask(&self, question: &str) -> Value {
        let [one, many] = [&self.one, &self.many].map(|rig| rig.ask(question));
        assert_eq!(one, many, "{question}");
        one
    }

    fn check(&self, question: &str, expected: &Value) {
        let actual = self.ask(question);
        assert!(agrees(expected, &actual), "{question}\nexpected {expected}\nactual   {actual}");
    }

    fn range(&mut self, period: &str) -> ((NaiveDate, NaiveDate), String) {
        let (back, length) = if period == "hour" { (5, 2) } else { ([8, 40, 130][self.random.usize(..3)], 14) };
        let from = self.naive.now.date_naive() - Days::new(self.random.u64(..back));
        let to = from + Days::new(self.random.u64(..length));
        ((from, to), format!("from={from}&to={to}"))
    }

    fn filter(&mut self, event_name: &str, has_dimensions: bool) -> (Filter, String) {
        let event = self.random.bool().then(|| self.pick(&EVENTS).to_owned());
        let platforms: Vec<String> =
            (0..self.random.usize(..3)).filter(|_| has_dimensions).map(|_| self.pick(&PLATFORMS).into()).collect();
        let conditions: String = platforms.iter().map(|platform| format!("&where=platform:{platform}")).collect();
        let text = format!("{event_name}={}{conditions}", event.as_deref().unwrap_or_default());
        (Filter { event, platforms }, text)
    }

    /// A segment over days that are kept, and its users before the erased are taken out.
    fn segment(&mut self, depth: u8) -> (String, Set) {
        let today = self.naive.now.date_naive();
        let from = today - Days::new(self.random.u64(..12));
        let (to, event) = (today.min(from + Days::new(self.random.u64(..9))), self.pick(&EVENTS));
        let (filter, user, any) =
            (Filter { event: Some(event.into()), ..Filter::default() }, self.user(), Filter::default());
        let (choice, naive) = (self.random.u8(..if depth == 0 { 7 } else { 12 }), &self.naive);
        match choice {
            0 => (format!("active({from}..{to})"), naive.users(&any, naive.between(from, to))),
            1 => (format!("did({event})"), naive.users(&filter, &naive.events)),
            2 => (
                format!("did(\"{event}\", {from}..{to}, platform=ios)"),
                naive.users(&Filter { platforms: vec!["ios".into()], ..filter }, naive.between(from, to)),
            ),
            3 => (
                format!("new({from}..{to})"),
                &naive.users(&any, naive.between(from, to))
                    - &naive.users(&any, naive.between(NaiveDate::MIN, from - Days::new(1))),
            ),
            4 => (
                format!("at_least(2, {event}, {from}..{to})"),
                naive
                    .known()
                    .into_iter()
                    .filter(|user| naive.active_days(&filter, user, from, to).len() >= 2)
                    .collect(),
            ),
            5 => ("flag(vip)".into(), naive.flagged("vip")),
            6 => (format!("user({user})"), &naive.known() & &[user].into()),
            _ => {
                let ((a, x), (b, y), (c, z)) = (self.segment(depth - 1), self.segment(depth - 1), self.segment(0));
                match choice {
                    7 => (format!("not ({a})"), &self.naive.known() - &x),
                    8 => (format!("({a}) and not ({b})"), &x - &y),
                    9 => (format!("({a}) or ({b}) and {c}"), &x | &(&y & &z)),
                    10 => (format!("({a}) xor ({b}) or {c}"), &(&x ^ &y) | &z),
                    _ => (format!("not ({a}) and ({b}) xor {c}"), &(&y - &x) ^ &z),
                }
            }
        }
    }

    fn check_trends(&mut self) {
        let period = self.pick(&PERIODS);
        let ((range, days), (filter, conditions)) = (self.range(period), self.filter("event", period != "hour"));
        let (asked, (segment, members)) = (format!("period={period}&{days}"), self.segment(1));
        let members = &members - &self.naive.erased;
        self.check(&format!("active?{asked}&{conditions}"), &self.naive.active(period, range, &filter, None));
        self.check(
            &format!("active?{asked}&{conditions}&segment={segment}"),
            &self.naive.active(period, range, &filter, Some(&members)),
        );
        self.check(&format!("lifecycle?{asked}&{conditions}"), &self.naive.lifecycle(period, range, &filter, None));
        self.check(
            &format!("lifecycle?{asked}&{conditions}&segment={segment}"),
            &self.naive.lifecycle(period, range, &filter, Some(&members)),
        );
        self.check(&format!("uniques?{asked}&{conditions}"), &self.naive.uniques(period, range, &filter, &[]));
        if period != "hour" {
            self.check(
                &format!("uniques?{asked}&page=/1&page=/2"),
                &self.naive.uniques(period, range, &Filter::default(), &["/1", "/2"]),
            );
            self.check_groups(period, range, &asked);
        }

        let ((start, starting), (back, returning)) =
            (self.filter("start_event", period != "hour"), self.filter("return_event", false));
        let (firsts, shape) = (self.random.bool(), self.random.usize(..3));
        let columns: &[_] = if shape == 2 { &[(0, 0), (1, 2)] } else { &[(0, 0), (1, 1), (2, 2)] };
        let options = [
            ["cohort=active", "cohort=first"][usize::from(firsts)],
            ["periods=2", "periods=2&mode=unbounded", "brackets=0,1-2"][shape],
        ]
        .join("&");
        let expected = self.naive.retention(period, range, [&start, &back], columns, [firsts, shape == 1]);
        self.check(&format!("retention?{asked}&{starting}&{returning}&{options}"), &expected);
    }

    fn check_groups(&self, period: &str, range: (NaiveDate, NaiveDate), asked: &str) {
        let by_event = EVENTS.map(|name| ("event", name, Filter { event: Some(name.into()), ..Filter::default() }));
        let by_platform =
            PLATFORMS.map(|name| ("platform", name, Filter { event: None, platforms: vec![name.into()] }));
        for (by, value, filter) in by_event.into_iter().chain(by_platform) {
            let expected = self.naive.active(period, range, &filter, None)["rows"].clone();
            let answer = self.one.ask(&format!("active?{asked}&by={by}"));
            let rows: Value =
                answer["rows"].as_array().unwrap().iter().filter(|row| row["value"] == value).cloned().collect();
            let has_users = expected.as_array().unwrap().iter().any(|row| row["users"].as_u64() > Some(0));
            assert!(
                if has_users { agrees(&expected, &rows) } else { rows == json!([]) },
                "{asked} by {value}: {expected} {rows}"
            );
            assert_eq!(answer, self.many.ask(&format!("active?{asked}&by={by}")));
        }
    }

    fn check_days(&mut self) {
        let ((range, days), (filter, conditions), (of_event, event)) =
            (self.range("day"), self.filter("event", true), self.filter("event", false));
        let (limit, by_streak, any) = (self.random.usize(1..6), self.random.bool(), Filter::default());
        self.check(&format!("stickiness?{days}&{conditions}"), &self.naive.stickiness(range, &filter));
        self.check(&format!("pages?{days}&limit={limit}"), &self.naive.pages(range, limit));
        let by = if by_streak { "streak" } else { "days" };
        self.check(
            &format!("leaderboard?{days}&{event}&by={by}&limit={limit}"),
            &self.naive.leaderboard(range, &of_event, by_streak, limit),
        );

        let (naive, (from, to)) = (&self.naive, range);
        if naive.keeps("day", from - Days::new(2)) {
            let rolling = |day| json!({ "users": naive.users(&filter, naive.between(day - Days::new(2), day)).len() });
            self.check(
                &format!("active?{days}&{conditions}&rolling=3"),
                &json!({ "rows": crate::naive::days(from, to).map(rolling).collect::<Value>() }),
            );
            let [a, b] = [(from, to), (to, to + Days::new(3))]
                .map(|(first, last)| naive.users(&any, naive.between(first, last)));
            let expected = json!({ "a": a.len(), "b": b.len(), "union": (&a | &b).len(), "overlap": (&a & &b).len() });
            self.check(&format!("compare?a={from}..{to}&b={to}..{}&of=user", to + Days::new(3)), &expected);
        }
        self.ask(&format!("compare?a={from}..{to}&b=today"));
        let lately = naive.events.iter().filter(|event| event.time.timestamp() / 60 >= naive.now.timestamp() / 60 - 2);
        self.check("online?minutes=2", &json!({ "users": naive.users(&any, lately).len() }));
        let flags: BTreeSet<_> = naive.flags.keys().map(|key| &key.1).collect();
        self.check("catalog", &json!({ "flags": flags }));
        if !naive.keep.contains_key("year") {
            let (events, days): (BTreeSet<_>, BTreeSet<_>) =
                naive.events.iter().map(|event| (&event.name, event.day())).unzip();
            self.check("catalog", &json!({ "events": events, "from": days.first(), "to": days.last() }));
        }
    }

    fn check_people(&mut self) {
        let (segment, members) = self.segment(2);
        let members = &members - &self.naive.erased;
        self.check(&format!("segment?q={segment}"), &json!({ "users": members.len() }));
        for rig in [&self.one, &self.many] {
            let ids = rig.service().ids(Params::default().with("q", &segment));
            if rig.ask(&format!("segment?q={segment}")).get("warnings").is_some() {
                assert_eq!(ids.err().map(|error| error.kind), Some(Kind::Invalid), "{segment}");
                continue;
            }
            let ids = ids.unwrap();
            let mut listed: Vec<String> =
                serde_json::Deserializer::from_reader(ids.lines).into_iter().map(Result::unwrap).collect();
            listed.sort();
            assert_eq!((ids.count as usize, listed), (members.len(), Vec::from_iter(members.clone())), "{segment}");
        }

        let (user, other, (filter, event)) = (self.user(), self.user(), self.filter("event", false));
        let (on, (range, days)) = (self.naive.now.date_naive() - Days::new(self.random.u64(..4)), self.range("day"));
        if !self.naive.known().contains(&user) {
            let missing = [&self.one, &self.many].map(|rig| rig.try_ask(&format!("user?id={user}")).unwrap_err().kind);
            return assert_eq!(missing, [Kind::NotFound; 2]);
        }
        self.check(&format!("user?id={user}&{event}&on={on}"), &self.naive.user(&user, &filter, on));
        if self.naive.known().contains(&other) && self.naive.keeps("day", range.0) {
            let [a, b] = [&user, &other].map(|user| self.naive.active_days(&filter, user, range.0, range.1));
            self.check(&format!("user-days?id={user}&{event}&{days}"), &self.naive.combined_days(range, &a));
            for (op, both) in [("and", &a & &b), ("or", &a | &b), ("xor", &a ^ &b)] {
                self.check(
                    &format!("user-days?id={user}&{event}&{days}&with={other}&op={op}"),
                    &self.naive.combined_days(range, &both),
                );
            }
        }
    }
}

pub fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    ProptestConfig {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(30) })]

    #[test]
    fn every_answer_equals_the_naive_model_on_one_shard_and_on_many(seed: u64) {
        let mut world = World::new(seed);
        // The newest event moves on, so that windows expire with data in them.
        for lag_days in [90, 30, 14, 5, 0, 0] {
            world.ingest(lag_days);
            world.change();
            world.check_trends();
            world.check_days();
            world.check_people();
        }
        for engine in [&world.one, &world.many].iter().flat_map(|rig| rig.service().shards.local()) {
            engine.snapshot().check().unwrap();
        }
    }
}
