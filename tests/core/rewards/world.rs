//! One history: the same random things happen to the model and to a store. Each is printed, for when a test fails.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use chrono::{DateTime, Days, NaiveDate, TimeDelta};
use chrono_tz::Tz;
use fastrand::Rng;
use serde_json::json;
use tallyfold::calendar::day_number;
use tallyfold::error::Kind;
use tallyfold::settings::Reward;
use tallyfold::shard::CheckInRequest;

use super::Case;
use super::job::Job;
use super::model::{Earned, FIRST_DAY, Mark, Model, Name, Rule, USERS};
use crate::rig::{Rig, instant};

/// Just before Europe's clocks change, and before a new month, whose days can be forgotten while older ones expire.
const START: &str = "2026-03-27T20:00:00Z";
const STORE_ZONES: [Tz; 3] = [Tz::Europe__Berlin, Tz::Asia__Shanghai, Tz::America__Los_Angeles];
/// As each is sent, and a zone that has its dates.
const USER_ZONES: [(Name, Tz); 5] = [
    ("Asia/Tokyo", Tz::Asia__Tokyo),
    ("America/Los_Angeles", Tz::America__Los_Angeles),
    ("+14:00", Tz::Pacific__Kiritimati),
    ("+05:30", Tz::Asia__Kolkata),
    ("-11:00", Tz::Pacific__Pago_Pago),
];
pub const EVENTS: [Name; 2] = ["checkin", "login"];
/// The default.
const MAKE_UP_DAYS: i64 = 7;
const KEPT_DAYS: u64 = 9;

/// The events share none, so that no rule of one looks like an edited rule of the other.
fn kinds_of(event: Name) -> [Name; 2] {
    if event == "checkin" { ["coins", "gems"] } else { ["stars", "badges"] }
}

fn id_in_0_1_0(user: Name, earned: Earned) -> String {
    let Rule { event, every, kind } = earned.rule;
    let identity = postcard::to_stdvec(&(user, event, every, kind, day_number(earned.date))).unwrap();
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&identity))
}

#[derive(Clone, Copy)]
pub struct Zone {
    /// `None` leaves it to the store.
    pub name: Option<Name>,
    pub tz: Tz,
}

/// The latest rule of an event.
#[derive(Clone, Copy)]
struct Setting {
    rule: Rule,
    from: Option<NaiveDate>,
    is_removed: bool,
}

pub struct World {
    pub random: Rng,
    pub rig: Rig,
    pub model: Model,
    pub job: Job,
    pub now: DateTime<Tz>,
    /// By user, the ids that were listed last.
    pub listed: BTreeMap<Name, BTreeSet<String>>,
    pub reached: BTreeSet<Case>,
    /// By event.
    settings: BTreeMap<Name, Setting>,
    days_expire: bool,
}

impl World {
    /// The setup follows from the seed by remainders, so that twelve seeds in a row have every one.
    pub fn new(seed: u64) -> Self {
        let days_expire = seed.is_multiple_of(2);
        let shards = if seed % 4 < 2 { 1 } else { 3 };
        let mut random = Rng::with_seed(seed);
        let zone = STORE_ZONES[random.usize(..STORE_ZONES.len())];
        let mut config = format!("timezone = '{zone}'\nactivity.exclude = ['ping']\n");
        if days_expire {
            config += &format!("keep.day = '{KEPT_DAYS}d'");
        }
        let mut world = Self {
            random,
            rig: Rig::sharded(&config, instant(START), shards).with_hash_key(seed),
            model: Model::default(),
            job: Job::default(),
            now: DateTime::from_timestamp(instant(START), 0).unwrap().with_timezone(&zone),
            listed: BTreeMap::new(),
            reached: BTreeSet::new(),
            settings: BTreeMap::new(),
            days_expire,
        };
        world.model.first_kept = FIRST_DAY;
        if seed.is_multiple_of(3) {
            world.begin_with_an_upgrade();
        } else {
            world.begin_empty();
        }
        world
    }

    fn begin_empty(&mut self) {
        let rule = self.first_rule("checkin");
        let from = self.some_from();
        self.add_rule(rule, from);
        self.model.start(rule, from.unwrap_or(FIRST_DAY));
        self.write_settings();
        self.rig.settle_rules().unwrap();
        self.wait(0);
    }

    /// The job has paid all that 0.1.0 listed.
    fn begin_with_an_upgrade(&mut self) {
        self.wait(0);
        for _ in 0..15 {
            self.post_events(false);
        }
        for event in EVENTS {
            let rule = self.first_rule(event);
            self.add_rule(rule, None);
            self.model.inherit(rule);
        }
        for user in USERS {
            for earned in self.model.rewards(user) {
                self.job.pay(user, &id_in_0_1_0(user, earned));
                self.reached.insert(Case::RewardBeforeUpgrade);
            }
        }
        self.write_settings();
        self.rig.restart_as_upgraded();
    }

    pub fn take_a_step(&mut self) {
        match self.random.u8(..30) {
            0..7 => self.post_events(true),
            7..13 => {
                for _ in 0..4 {
                    self.check_in();
                }
            }
            13..19 => {
                let hours = self.random.i64(1..40);
                self.wait(hours);
            }
            19..25 => self.change_rules(),
            25 | 26 => self.forget(),
            27 => {
                println!("restart");
                self.rig.restart();
            }
            28 => self.reshard(),
            _ => self.erase(),
        }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn today(&self) -> NaiveDate {
        self.now.date_naive()
    }

    fn store_zone(&self) -> Zone {
        Zone { name: None, tz: self.now.timezone() }
    }

    pub fn some_zone(&mut self) -> Zone {
        let (name, tz) = self.pick(&USER_ZONES);
        if self.random.bool() { Zone { name: Some(name), tz } } else { self.store_zone() }
    }

    fn wait(&mut self, hours: i64) {
        self.now += TimeDelta::hours(hours);
        let now = self.now.to_rfc3339();
        println!("it is {now}");
        self.rig.set_time(&now);
        // A shard expires by its own newest event, so every one gets some that make nobody active.
        self.rig.post((0..60).map(|number| json!({ "ts": now, "user_id": format!("p{number}"), "event": "ping" })));
        assert!(!self.rig.has_uneven_horizons());
        if self.days_expire {
            self.model.first_kept = self.today() - Days::new(KEPT_DAYS);
        }
    }

    /// In no order, and some so late that their days have expired.
    fn post_events(&mut self, with_zones: bool) {
        let mut records = Vec::new();
        for _ in 0..self.random.usize(1..=12) {
            let (user, event) = (self.pick(&USERS), self.pick(&EVENTS));
            let zone = if with_zones { self.some_zone() } else { self.store_zone() };
            let most_days_late: i64 = self.pick(&[1, 5, 14]);
            let time = self.now - TimeDelta::minutes(self.random.i64(0..most_days_late * 24 * 60));
            let mut record = json!({ "ts": time.to_rfc3339(), "user_id": user, "event": event });
            if let Some(name) = zone.name {
                record["user_timezone"] = json!(name);
            }
            println!("{record}");
            records.push(record);
            let date = time.with_timezone(&zone.tz).date_naive();
            self.model.receive(Mark { user, event, day: time.date_naive(), date });
        }
        self.rig.post(records);
    }

    fn check_in(&mut self) {
        let (user, event, zone) = (self.pick(&USERS), self.pick(&EVENTS), self.some_zone());
        let days_back = if self.random.bool() { 0 } else { self.random.i64(-1..=MAKE_UP_DAYS + 1) };
        let date = self.now.with_timezone(&zone.tz).date_naive() - TimeDelta::days(days_back);
        println!("{user} checks in to {event} for {date}, in the zone {:?}", zone.name);
        let request = CheckInRequest {
            id: user.to_owned(),
            event: Some(event.to_owned()),
            timezone: zone.name.map(String::from),
            on: (days_back != 0).then(|| date.to_string()),
        };
        let outcome = self.rig.service().check_in(&request, None);
        if !(0..=MAKE_UP_DAYS).contains(&days_back) {
            assert_eq!(outcome.err().map(|error| error.kind), Some(Kind::Invalid));
        } else if self.model.erased == Some(user) {
            assert_eq!(outcome.err().map(|error| error.kind), Some(Kind::NotFound));
        } else {
            let answer = outcome.unwrap();
            let is_first = !self.model.calendar(user, Some(event)).contains(&date);
            assert_eq!((answer.on, answer.first_today), (date.to_string(), Some(is_first)));
            if is_first {
                let day = self.today();
                self.model.receive(Mark { user, event, day, date });
            }
        }
    }

    fn forget(&mut self) {
        let first = self.today() - Days::new(self.random.u64(..6));
        let last = first + Days::new(self.random.u64(..3));
        println!("forget {first}..{last}");
        match self.rig.forget(&format!("{first}..{last}")) {
            Ok(()) => self.model.forget(first, last),
            // A month cannot be rebuilt once some of its days have expired.
            Err(refusal) => assert!(self.days_expire && refusal.kind == Kind::Invalid, "{refusal}"),
        }
        // A check-in's claim to be the first can outlive its date by an hour.
        self.wait(2);
    }

    fn reshard(&mut self) {
        let shards = self.random.u32(1..=4);
        println!("reshard to {shards}");
        self.rig.reshard(shards);
        self.job.was_resharded = true;
    }

    /// Only one user, so that enough are left.
    fn erase(&mut self) {
        let user = self.pick(&USERS);
        let user = *self.model.erased.get_or_insert(user);
        println!("erase {user}");
        self.rig.erase(user);
    }

    fn first_rule(&mut self, event: Name) -> Rule {
        Rule { event, every: self.random.u32(2..=3), kind: kinds_of(event)[0] }
    }

    /// With one part changed. There are few choices, so earlier rules come back.
    fn edited(&mut self, rule: Rule) -> Rule {
        let [kind, other_kind] = kinds_of(rule.event);
        if self.random.bool() {
            Rule { every: if rule.every == 2 { 3 } else { 2 }, ..rule }
        } else {
            Rule { kind: if rule.kind == kind { other_kind } else { kind }, ..rule }
        }
    }

    fn some_from(&mut self) -> Option<NaiveDate> {
        let from = self.today() + TimeDelta::days(self.random.i64(-10..=2));
        self.random.bool().then_some(from)
    }

    pub fn is_running(&self, rule: Rule) -> bool {
        self.settings.values().any(|setting| setting.rule == rule && !setting.is_removed)
    }

    fn add_rule(&mut self, rule: Rule, from: Option<NaiveDate>) {
        self.settings.insert(rule.event, Setting { rule, from, is_removed: false });
        self.model.amounts.insert(rule, self.random.u64(1..100));
    }

    /// In a store that is not empty.
    fn start_rule(&mut self, rule: Rule, from: Option<NaiveDate>) {
        self.add_rule(rule, from);
        let tomorrow = self.today() + Days::new(1);
        self.model.start(rule, from.unwrap_or(tomorrow));
    }

    fn remove_rule_of(&mut self, event: Name) {
        let today = self.today();
        if let Some(setting) = self.settings.get_mut(event) {
            setting.is_removed = true;
            self.model.end(setting.rule, today);
        }
    }

    fn change_rules(&mut self) {
        let event = self.pick(&EVENTS);
        let new_from = self.some_from();
        match (self.settings.get(event).copied(), self.random.u8(..10)) {
            (None, _) => {
                let rule = self.first_rule(event);
                self.start_rule(rule, new_from);
            }
            (Some(old), 0..4) => {
                self.remove_rule_of(event);
                let rule = self.edited(old.rule);
                // Whoever edits a rule may well leave its `from` as it is.
                let from = self.pick(&[old.from, new_from]);
                self.start_rule(rule, from);
            }
            (Some(old), _) if old.is_removed => self.start_rule(old.rule, new_from),
            (Some(old), 4 | 5) => {
                let from = self.model.starts[&old.rule] - Days::new(self.random.u64(1..5));
                if from >= FIRST_DAY {
                    self.start_rule(old.rule, Some(from));
                }
            }
            // Only its amount changes.
            (Some(old), 6) => self.add_rule(old.rule, old.from),
            (_, 7) => self.remove_rule_of(event),
            (_, 8) => {
                for event in EVENTS {
                    self.remove_rule_of(event);
                }
            }
            _ => {
                println!("rewards is unset");
                self.rig.settings.rewards = None;
                self.rig.settle_rules().unwrap();
                return;
            }
        }
        self.write_settings();
        self.rig.settle_rules().unwrap();
    }

    fn write_settings(&mut self) {
        let mut rewards = Vec::new();
        for setting in self.settings.values().filter(|setting| !setting.is_removed) {
            rewards.push(Reward {
                event: setting.rule.event.to_owned(),
                every: NonZeroU32::new(setting.rule.every).unwrap(),
                kind: setting.rule.kind.to_owned(),
                amount: self.model.amounts[&setting.rule],
                from: setting.from,
            });
        }
        println!("rewards = {rewards:?}");
        self.rig.settings.rewards = Some(rewards);
    }
}
