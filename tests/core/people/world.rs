//! One history: the same random things happen to the model and to a store, whose number of shards may change.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Days, TimeDelta};
use chrono_tz::Tz;
use fastrand::Rng;
use serde_json::Value;
use tallyfold::source::file::Import;

use super::cases::{Case, cases_of_arrival};
use super::dice::Dice;
use super::model::{INSERT_ID_DAYS, Model};
use super::record::{DROPPED, Id, PASSIVE, Record};
use super::senders::Senders;
use super::view::View;
use crate::naive::EXCLUDED;
use crate::rig::{Rig, instant};

const DAY: i64 = 86_400;
/// Each history starts shortly before a change of the year, the month or the clocks.
const PLACES: [(&str, &str); 3] = [
    ("UTC", "2024-12-30T12:00:00Z"),
    ("Asia/Kolkata", "2026-02-26T03:00:00Z"),
    ("Europe/Berlin", "2026-10-22T21:50:00Z"),
];
/// Those of one history add up to less than the leap after which expiry doubts the clock.
const PAUSES: [i64; 6] = [0, 150, 7200, DAY, INSERT_ID_DAYS * DAY, INSERT_ID_DAYS * DAY + 1];
const SHARDS: [u32; 4] = [1, 2, 3, 5];
pub const FRUGAL_DAYS: u64 = 12;
const FRUGAL_KEEP: [(&str, u64); 5] = [("hour", 3), ("day", FRUGAL_DAYS), ("week", 25), ("month", 70), ("year", 100)];

/// Follows from the seed by remainders, so that a few seeds in a row have every kind of setup.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// Whether more than hours expire.
    is_frugal: bool,
    cache_mib: u32,
    stays_on_one_shard: bool,
    pub has_aliases: bool,
}

impl Setup {
    fn of(seed: u64) -> Self {
        Self {
            is_frugal: seed.is_multiple_of(2),
            cache_mib: if seed.is_multiple_of(3) { 0 } else { 64 },
            stays_on_one_shard: seed.is_multiple_of(5),
            has_aliases: seed % 7 < 5,
        }
    }
}

pub struct World {
    seed: u64,
    pub step: usize,
    pub setup: Setup,
    pub dice: Dice,
    pub model: Model,
    pub rig: Rig,
    pub reached: BTreeSet<Case>,
    /// As it was at the last question.
    pub follows: BTreeMap<Id, String>,
    senders: Senders,
    records_sent: usize,
    /// All that has happened, which is printed on a failure.
    log: Vec<String>,
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let seed = self.seed;
            println!("{}\nfailed in {} with {:?}", self.log.join("\n"), self.place(), self.setup);
            println!(
                "again: FIRST_SEED={seed} HISTORIES=1 cargo test --test core -- --ignored people::fresh_histories"
            );
        }
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice { random: Rng::with_seed(seed) };
        let setup = Setup::of(seed);
        let (zone, start) = dice.pick(&PLACES);
        let keep = if setup.is_frugal { BTreeMap::from(FRUGAL_KEEP) } else { BTreeMap::from([("hour", 35)]) };
        let cache_mib = setup.cache_mib;
        let mut config = format!(
            "timezone = '{zone}'
             dimensions = ['platform']
             traits = {{ channel = 'first', plan = 'latest' }}
             activity.exclude = ['{EXCLUDED}']
             sessions.passive = ['{PASSIVE}']
             input.drop = [{{ field = 'event', equals = '{DROPPED}' }}]
             storage.cache_mib = {cache_mib}
             keep.insert_ids = '{INSERT_ID_DAYS}d'\n"
        );
        for (period, days) in &keep {
            config += &format!("keep.{period} = '{days}d'\n");
        }
        let zone: Tz = zone.parse().unwrap();
        let now = DateTime::from_timestamp(instant(start), 0).unwrap().with_timezone(&zone);
        let shards = if setup.stays_on_one_shard { 1 } else { dice.pick(&SHARDS) };
        let senders = Senders::new(Dice { random: dice.random.fork() }, setup.has_aliases, setup.stays_on_one_shard);
        Self {
            seed,
            step: 0,
            setup,
            dice,
            model: Model::new(now, keep),
            rig: Rig::sharded(&config, instant(start), shards).with_hash_key(seed),
            reached: BTreeSet::new(),
            follows: BTreeMap::new(),
            senders,
            records_sent: 0,
            log: vec![format!("start at {} in {zone} on {shards} shards", now.to_rfc3339())],
        }
    }

    /// For the message of a failure.
    pub fn place(&self) -> String {
        format!("seed {}, step {}", self.seed, self.step)
    }

    pub fn shards(&self) -> usize {
        self.rig.service().shards.local().len()
    }

    fn has_pending_handovers(&self) -> bool {
        self.rig.service().context().unwrap().metadata.people.oldest_handover.is_some()
    }

    pub fn hand_over(&mut self) {
        if self.has_pending_handovers() {
            self.log.push("hand over".into());
            self.rig.hand_over();
        }
    }

    pub fn wait(&mut self) {
        self.model.now += TimeDelta::seconds(self.dice.pick(&PAUSES));
        let now = self.model.now.to_rfc3339();
        self.rig.set_time(&now);
        self.log.push(format!("wait until {now}"));
    }

    pub fn ingest(&mut self, lag_days: i64) {
        let records = self.senders.send(self.model.now, lag_days);
        self.ingest_these(records);
    }

    /// Changes come between batches, often while handovers are pending.
    pub fn ingest_these(&mut self, mut records: Vec<Record>) {
        while !records.is_empty() {
            let size = self.dice.pick(&[1, 3, 12, 30, 100]);
            let batch = records.split_off(records.len().saturating_sub(size));
            self.deliver(batch);
            if self.dice.one_in(3) {
                self.hand_over();
            }
            if self.dice.one_in(2) {
                self.change();
            }
            if self.dice.one_in(2) {
                self.check_recent_people();
            }
        }
    }

    /// Tells the model, and returns the lines for the store.
    fn receive(&mut self, records: Vec<Record>) -> Vec<Value> {
        let mut lines = Vec::new();
        for record in records {
            if self.model.would_leave_the_erased(&record) {
                continue;
            }
            self.records_sent += 1;
            let line = record.to_json(self.records_sent);
            let duplicates = self.model.duplicates;
            self.reached.extend(cases_of_arrival(&self.model, &record));
            self.model.receive(record);
            let remark = if self.model.duplicates > duplicates { " (duplicate)" } else { "" };
            self.log.push(format!("  {line}{remark}"));
            lines.push(line);
        }
        lines
    }

    fn deliver(&mut self, records: Vec<Record>) {
        let before = self.model.duplicates;
        let lines = self.receive(records);
        let duplicates = self.model.duplicates - before;
        if lines.is_empty() {
            return;
        }
        let is_one_shard = self.shards() == 1;
        if duplicates > 0 && self.setup.cache_mib == 0 {
            self.reached.insert(Case::RepeatWithoutCache);
        }
        if duplicates > 0 && !is_one_shard {
            self.reached.insert(Case::RepeatOnSeveralShards);
        }
        if self.dice.one_in(3) {
            self.import(&lines, duplicates);
        } else if is_one_shard && self.dice.one_in(6) {
            self.log.push("post those as a file".into());
            self.rig.post_as_file(lines);
            self.reached.insert(Case::CommitAsFile);
        } else {
            self.log.push("post those".into());
            let left_out = self.rig.service().ingest(self.rig.decode(lines)).unwrap();
            if is_one_shard {
                assert_eq!(left_out.duplicates, duplicates, "{}: the duplicates of a post", self.place());
            }
        }
    }

    fn import(&mut self, lines: &[Value], duplicates: u64) {
        self.log.push("import those".into());
        let mut file = String::new();
        for line in lines {
            file += &format!("{line}\n");
        }
        let summary = self.rig.import(&Import::default(), file).unwrap();
        let dropped = lines.iter().filter(|line| line["event"] == DROPPED).count();
        let accepted = (lines.len() - dropped) as u64 - duplicates;
        assert_eq!(summary.duplicates, duplicates, "{}: the duplicates of an import", self.place());
        assert_eq!(summary.counts.accepted, accepted, "{}: what an import accepted", self.place());
    }

    fn change(&mut self) {
        match self.dice.random.u8(..9) {
            0 | 1 if !self.setup.stays_on_one_shard => self.reshard(),
            0..4 => {
                self.log.push("restart".into());
                self.rig.restart();
            }
            4 | 5 => self.erase(),
            6 | 7 => self.forget(),
            _ => {
                self.log.push("tidy".into());
                self.rig.tidy();
            }
        }
    }

    fn reshard(&mut self) {
        if self.has_pending_handovers() {
            self.reached.insert(Case::ReshardBeforeHandover);
        }
        let shards = self.dice.pick(&SHARDS);
        self.log.push(format!("reshard to {shards}"));
        self.rig.reshard(shards);
    }

    fn erase(&mut self) {
        let user = if self.dice.one_in(3) { self.dice.linking_user() } else { self.dice.id() };
        self.log.push(format!("erase {user}"));
        self.rig.erase(&user);
        self.model.erased.insert(user);
    }

    fn forget(&mut self) {
        let naive = View::new(&self.model, "users").naive;
        let Some(newest) = naive.newest_ever else { return };
        let first = newest - Days::new(self.dice.random.u64(..6));
        let last = first + Days::new(self.dice.random.u64(..2));
        // With only expired days left, a store cannot tell where its data ends.
        if !naive.events.iter().any(|event| !(first..=last).contains(&event.day()) && naive.keeps("day", event.day())) {
            return;
        }
        let days = format!("{first}..{last}");
        let has_pending_handovers = self.has_pending_handovers();
        self.log.push(format!("forget {days}"));
        if let Err(refusal) = self.rig.forget(&days) {
            assert!(self.setup.is_frugal, "{}: {refusal}", self.place());
            self.log.push("that was refused".into());
            return;
        }
        self.model.forget(first, last);
        if has_pending_handovers {
            self.reached.insert(Case::ForgetBeforeHandover);
        }
    }
}
