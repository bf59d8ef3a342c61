//! One history: the same random things happen to the model, to a store of one shard and to a store of several.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Days, TimeDelta, Weekday};
use chrono_tz::Tz;
use fastrand::Rng;
use serde_json::{Value, json};

use super::cases::{Case, OVER_A_BLOCK, OVER_A_CONTAINER, OVER_A_LIST};
use crate::naive::{EXCLUDED, Event, FLAGS, NONE, Naive, Switch, VISITORS, Visit};
use crate::rig::{Rig, instant};

const DAY: i64 = 86_400;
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
/// By step. The newest event moves on, so that windows expire with data in them.
const LAG_DAYS: [i64; 6] = [90, 30, 14, 5, 0, 0];
/// A history's pauses add up to less than the leap after which expiry doubts the clock.
const LONGEST_PAUSE: i64 = 2 * DAY;
pub const FRUGAL_DAYS: u64 = 12;
const FRUGAL_KEEP: [(&str, u64); 6] =
    [("hour", 3), ("day", FRUGAL_DAYS), ("week", 25), ("month", 70), ("year", 100), ("pages", 20)];
pub const EVENTS: [&str; 3] = ["login", "buy", EXCLUDED];
/// With [`EVENTS`], 27 combinations.
pub const DIMENSIONS: [(&str, [&str; 3]); 2] = [("platform", ["ios", "web", NONE]), ("plan", ["free", "pro", NONE])];
pub const CROWDED_PAGE: &str = "/1";

/// Follows from the seed by remainders, so that a few seeds in a row have every kind of setup.
pub struct Setup {
    /// Whether more than hours expire.
    pub is_frugal: bool,
    pub cache_mib: u32,
    series_budget: usize,
    has_huge_crowd: bool,
}

impl Setup {
    fn of(seed: u64) -> Self {
        Self {
            is_frugal: seed.is_multiple_of(2),
            cache_mib: [0, 1, 256][(seed % 3) as usize],
            series_budget: if seed % 5 == 1 { 18 } else { 1000 },
            has_huge_crowd: seed.is_multiple_of(7),
        }
    }
}

pub struct Step {
    /// How far its events are behind the clock, at least.
    lag_days: i64,
    /// The size of a crowd that is first seen in it.
    new_crowd: Option<usize>,
    /// Between its events and its questions.
    pub pause_seconds: i64,
}

pub struct World {
    pub random: Rng,
    pub setup: Setup,
    pub naive: Naive,
    pub one: Rig,
    pub many: Rig,
    /// What crowds did in the last step.
    pub crowd_events: Vec<Event>,
    pub reached: RefCell<BTreeSet<Case>>,
    /// Grows, so that some users get their numbers after a crowd.
    population: u8,
    /// Of an event's name and values, forgotten ones too.
    combinations: BTreeSet<String>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let setup = Setup::of(seed);
        let (zone, end) = PLACES[random.usize(..PLACES.len())];
        let week_start = [Weekday::Mon, Weekday::Sun, Weekday::Sat][random.usize(..3)];
        let keep = if setup.is_frugal { BTreeMap::from(FRUGAL_KEEP) } else { BTreeMap::from([("hour", 35)]) };

        let Setup { cache_mib, series_budget, .. } = setup;
        let mut config = format!(
            "timezone = '{zone}'
             week_start = '{week_start}'
             dimensions = ['platform', 'plan']
             activity.exclude = ['{EXCLUDED}']
             storage.cache_mib = {cache_mib}
             limits.series = {series_budget}\n"
        );
        for (period, days) in &keep {
            config += &format!("keep.{period} = '{days}d'\n");
        }

        let zone: Tz = zone.parse().unwrap();
        let naive = Naive {
            now: DateTime::from_timestamp(instant(end), 0).unwrap().with_timezone(&zone),
            week_start,
            keep,
            events: Vec::new(),
            newest_ever: None,
            flags: BTreeMap::new(),
            erased: BTreeSet::new(),
            crowds: BTreeMap::new(),
        };
        Self {
            random,
            setup,
            naive,
            one: Rig::sharded(&config, instant(end), 1),
            many: Rig::sharded(&config, instant(end), 3).with_hash_key(seed),
            crowd_events: Vec::new(),
            reached: RefCell::default(),
            population: 6,
            combinations: BTreeSet::new(),
        }
    }

    /// Also sets the clock back by the steps' pauses, so that the history ends at the time of its place.
    pub fn plan_steps(&mut self) -> Vec<Step> {
        let mut steps = Vec::new();
        for lag_days in LAG_DAYS {
            let longest_pause = self.pick(&[0, 150, 7200, LONGEST_PAUSE]);
            let pause_seconds = self.random.i64(0..=longest_pause);
            let new_crowd = self.pick(&[None, None, None, None, Some(OVER_A_LIST), Some(OVER_A_BLOCK)]);
            steps.push(Step { lag_days, new_crowd, pause_seconds });
        }
        if self.setup.has_huge_crowd {
            steps[self.random.usize(..LAG_DAYS.len())].new_crowd = Some(OVER_A_CONTAINER);
        }
        let all_pauses: i64 = steps.iter().map(|step| step.pause_seconds).sum();
        self.set_time(self.naive.now - TimeDelta::seconds(all_pauses));
        steps
    }

    pub fn rigs(&self) -> [&Rig; 2] {
        [&self.one, &self.many]
    }

    pub fn reach(&self, case: Case) {
        self.reached.borrow_mut().insert(case);
    }

    pub fn is_past_the_budget(&self) -> bool {
        self.combinations.len() > self.setup.series_budget
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.random.u8(..chances) == 0
    }

    pub fn some_user(&mut self) -> String {
        let number = self.random.u8(..self.population);
        if number < 4 { format!("00000000-0000-4000-8000-00000000000{number}") } else { format!("u{number}") }
    }

    fn set_time(&mut self, now: DateTime<Tz>) {
        self.naive.now = now;
        for rig in self.rigs() {
            rig.set_time(&now.to_rfc3339());
        }
    }

    pub fn wait(&mut self, seconds: i64) {
        let before = self.naive.now;
        self.set_time(before + TimeDelta::seconds(seconds));
        if self.naive.now.date_naive() > before.date_naive() {
            self.reach(Case::DayEndedBeforeTheQuestion);
        }
    }

    /// Without a user or a visit. It is up to `reach` seconds older than the step's lag.
    fn bare_event(&mut self, step: &Step, reach: i64) -> Event {
        let age = step.lag_days * DAY + self.random.i64(0..reach);
        let mut values = BTreeMap::new();
        for (dimension, choices) in DIMENSIONS {
            values.insert(dimension, self.pick(&choices));
        }
        let name = self.pick(&EVENTS).to_owned();
        Event { time: self.naive.now - TimeDelta::seconds(age), user: None, name, values, visit: None }
    }

    fn some_event(&mut self, step: &Step) -> Event {
        let reach = self.pick(&[300, 5 * DAY, 5 * DAY, 20 * DAY, 500 * DAY]);
        let mut event = self.bare_event(step, reach);
        if self.random.bool() {
            let visitor = format!("v{}", self.random.usize(..VISITORS));
            event.visit = Some(Visit { visitor, page: format!("/{}", self.random.u8(..5)) });
        }
        if event.visit.is_none() || self.random.bool() {
            event.user = Some(self.some_user());
        }
        event
    }

    fn crowd_event(&mut self, step: &Step, crowd: &str) -> Event {
        let reach = self.pick(&[300, 2 * DAY]);
        let mut event = self.bare_event(step, reach);
        event.user = Some(crowd.into());
        if !self.one_in(4) {
            event.visit = Some(Visit { visitor: crowd.into(), page: CROWDED_PAGE.into() });
        }
        event
    }

    /// Now and then one that has been here before, and the step's new one.
    fn crowds_of(&mut self, step: &Step) -> Vec<String> {
        let mut crowds = Vec::new();
        let known: Vec<String> = self.naive.crowds.keys().cloned().collect();
        if !known.is_empty() && self.one_in(4) {
            crowds.push(known[self.random.usize(..known.len())].clone());
        }
        if let Some(size) = step.new_crowd {
            let name = format!("crowd{}", known.len());
            self.naive.crowds.insert(name.clone(), size);
            crowds.push(name);
        }
        crowds
    }

    /// One for a user or a visitor, and one for each member of a crowd.
    fn records_of(&self, event: &Event) -> Vec<Value> {
        let mut record = json!({ "ts": event.time.to_rfc3339(), "user_id": event.user, "event": event.name });
        for (&dimension, &value) in &event.values {
            if value != NONE {
                record[dimension] = json!(value);
            }
        }
        if let Some(visit) = &event.visit {
            record["visitor_id"] = json!(visit.visitor);
            record["page"] = json!(visit.page);
        }
        let Some(crowd) = self.crowd_of(event) else { return vec![record] };
        let mut records = Vec::new();
        for member in self.naive.members(crowd) {
            record["user_id"] = json!(member);
            if event.visit.is_some() {
                record["visitor_id"] = json!(member);
            }
            records.push(record.clone());
        }
        records
    }

    fn crowd_of<'a>(&self, event: &'a Event) -> Option<&'a str> {
        event.user.as_deref().filter(|user| self.naive.crowds.contains_key(*user))
    }

    /// Tells the model, and returns the records for the stores.
    fn switch_a_flag(&mut self, user: &str) -> Vec<Value> {
        let flag = self.pick(&FLAGS);
        let switch = Switch { second: self.naive.now.timestamp() - self.random.i64(0..3), clears: self.one_in(3) };
        let winner = self.naive.flags.entry((user.into(), flag.into())).or_insert(switch);
        *winner = switch.max(*winner);

        let field = if switch.clears { "clear_flag" } else { "set_flag" };
        let mut records = Vec::new();
        for member in self.naive.members(user) {
            records.push(json!({ "ts": switch.second, "user_id": member, field: flag }));
        }
        records
    }

    pub fn ingest(&mut self, step: &Step) {
        self.population += 2;
        // A shard expires by its own newest event, so a small batch leaves some shards behind.
        let most_events = if self.one_in(4) { 3 } else { 60 };
        let mut events = Vec::new();
        for _ in 0..self.random.usize(1..=most_events) {
            events.push(self.some_event(step));
        }
        for _ in 0..self.naive.events.len().min(3) {
            let repeat = &self.naive.events[self.random.usize(..self.naive.events.len())];
            if self.crowd_of(repeat).is_none() {
                events.push(repeat.clone());
            }
        }

        let mut switchers = Vec::new();
        for _ in 0..self.random.u8(..6) {
            switchers.push(self.some_user());
        }
        self.crowd_events.clear();
        for crowd in self.crowds_of(step) {
            let event = self.crowd_event(step, &crowd);
            self.crowd_events.push(event.clone());
            events.push(event);
            // Flags for the huge crowd would take long, and show nothing more.
            if self.naive.size(&crowd) <= OVER_A_BLOCK && self.random.bool() {
                switchers.push(crowd);
            }
        }
        self.random.shuffle(&mut events);

        let mut records = Vec::new();
        for event in events {
            records.extend(self.records_of(&event));
            self.combinations.insert(format!("{} {:?}", event.name, event.values));
            self.naive.newest_ever = self.naive.newest_ever.max(Some(event.day()));
            self.naive.events.push(event);
        }
        for user in switchers {
            records.extend(self.switch_a_flag(&user));
        }
        if self.one_in(3) {
            self.one.post_as_file(records.iter().cloned());
        } else {
            self.one.post(records.iter().cloned());
        }
        self.many.post(records);
    }

    pub fn change(&mut self) {
        match self.random.u8(..8) {
            0 => {
                self.one.restart();
                self.many.restart();
            }
            1 => self.many.reshard(self.random.u32(2..5)),
            2 => {
                let user = self.some_user();
                self.one.erase(&user);
                self.many.erase(&user);
                self.naive.erased.insert(user);
            }
            3 => self.forget(),
            4 => {
                self.one.tidy();
                self.many.tidy();
            }
            _ => {}
        }
    }

    fn forget(&mut self) {
        let first = self.naive.now.date_naive() - Days::new(self.random.u64(..9));
        let last = first + Days::new(self.random.u64(..3));
        let remains = |event: &Event| !(first..=last).contains(&event.day());
        // With only expired days left, a store cannot tell where its data ends.
        if !self.naive.events.iter().any(|event| remains(event) && self.naive.keeps("day", event.day())) {
            return;
        }
        let days = format!("{first}..{last}");
        if let Err(refusal) = self.one.forget(&days) {
            assert!(self.setup.is_frugal, "{days}: {refusal}");
            assert!(self.many.forget(&days).is_err(), "{days}: only one shard says that {refusal}");
            return;
        }
        self.many.forget(&days).unwrap();
        self.naive.events.retain(remains);
    }
}
