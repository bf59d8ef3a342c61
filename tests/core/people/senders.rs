//! Makes the records: guests who sign up, shared devices, aliases, ties and retries, some of which are long on their way.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Timelike};
use chrono_tz::Tz;

use super::dice::Dice;
use super::record::{DROPPED, EVENTS, PLATFORMS, Record, TRAITS};

const DAY: i64 = 86_400;
const RECORDS_PER_STEP: usize = 36;
/// Two copies at 59 and 118 minutes make a chain, whose ends are no copies of each other.
const MINUTES_APART: [i64; 9] = [0, 0, 0, 59, 59, -59, 60, 61, 118];

pub struct Senders {
    dice: Dice,
    sends_aliases: bool,
    /// Copies meet on one shard only if they have the same page and the same links.
    copies_may_differ_in_all: bool,
    insert_ids: usize,
    on_their_way: Vec<Record>,
}

impl Senders {
    pub fn new(dice: Dice, sends_aliases: bool, copies_may_differ_in_all: bool) -> Self {
        Self { dice, sends_aliases, copies_may_differ_in_all, insert_ids: 0, on_their_way: Vec::new() }
    }

    /// What arrives in one step, in any order. None of it is ahead of `now`.
    pub fn send(&mut self, now: DateTime<Tz>, lag_days: i64) -> Vec<Record> {
        for _ in 0..RECORDS_PER_STEP {
            let time = self.some_time(now - TimeDelta::days(lag_days));
            let mut record = self.some_record(time);
            if self.dice.one_in(3) {
                let rival = self.rival_of(&record);
                self.on_their_way.push(rival);
            }
            if !record.sets_flag && self.dice.one_in(2) {
                self.insert_ids += 1;
                record.insert_id = Some(format!("i{}", self.insert_ids));
                for _ in 0..self.dice.random.u8(..4) {
                    let retry = self.retry_of(&record, now);
                    self.on_their_way.push(retry);
                }
            }
            self.on_their_way.push(record);
        }
        self.dice.random.shuffle(&mut self.on_their_way);
        let held_back = self.on_their_way.len() / 4;
        self.on_their_way.split_off(held_back)
    }

    fn some_time(&mut self, latest: DateTime<Tz>) -> DateTime<Tz> {
        let reach = self.dice.pick(&[300, 4000, 3 * DAY, 3 * DAY, 9 * DAY, 25 * DAY, 150 * DAY]);
        let mut time = latest - TimeDelta::seconds(self.dice.random.i64(1..reach));
        if self.dice.one_in(6) {
            // Shortly before midnight.
            time -= TimeDelta::seconds(i64::from(time.num_seconds_from_midnight()) + self.dice.random.i64(1..1800));
        }
        time
    }

    fn some_traits(&mut self) -> BTreeMap<&'static str, &'static str> {
        let mut traits = BTreeMap::new();
        for each in TRAITS {
            if self.dice.one_in(4) {
                traits.insert(each.name, self.dice.pick(&each.values));
            }
        }
        traits
    }

    fn some_page(&mut self) -> String {
        format!("/{}", self.dice.random.u8(..5))
    }

    fn some_record(&mut self, time: DateTime<Tz>) -> Record {
        let mut record = Record {
            time,
            name: if self.dice.one_in(12) { DROPPED } else { self.dice.pick(&EVENTS) },
            user: None,
            guest: None,
            alias: None,
            visitor: None,
            page: self.dice.one_in(3).then(|| self.some_page()),
            insert_id: None,
            platform: self.dice.pick(&PLATFORMS),
            traits: self.some_traits(),
            payment: None,
            sets_flag: false,
        };
        if record.page.is_some() && self.dice.one_in(4) {
            record.visitor = Some(self.dice.id());
        }
        self.choose_ids(&mut record);
        record
    }

    fn choose_ids(&mut self, record: &mut Record) {
        match self.dice.random.u8(..100) {
            0..38 => {
                record.guest = Some(self.dice.id());
                // Without a user, it links nothing.
                record.alias = self.dice.one_in(10).then(|| self.dice.id());
            }
            38..50 => {
                record.user = Some(self.dice.linking_user());
                record.guest = Some(self.dice.id());
            }
            50..59 if self.sends_aliases => {
                record.user = Some(self.dice.linking_user());
                record.alias = if self.dice.one_in(8) { record.user.clone() } else { Some(self.dice.id()) };
                record.guest = self.dice.one_in(4).then(|| self.dice.id());
            }
            59..63 => {
                record.visitor = Some(self.dice.id());
                record.page = Some(self.some_page());
            }
            63..68 => {
                record.sets_flag = true;
                record.user = Some(self.dice.id());
                record.guest = self.dice.one_in(2).then(|| self.dice.id());
            }
            _ => record.user = Some(self.dice.id()),
        }
    }

    /// At the same time or a millisecond later, it offers other values, and links the same ids to another user or
    /// turns an alias round.
    fn rival_of(&mut self, record: &Record) -> Record {
        let mut rival = record.clone();
        rival.time += TimeDelta::milliseconds(self.dice.pick(&[0, 0, 1]));
        for each in TRAITS {
            if let Some(value) = rival.traits.get_mut(each.name) {
                *value = self.dice.pick(&each.values);
            }
        }
        if record.links().is_empty() {
            return rival;
        }
        if record.alias.is_some() && self.dice.one_in(3) {
            std::mem::swap(&mut rival.user, &mut rival.alias);
        } else {
            rival.user = Some(self.dice.linking_user());
        }
        rival
    }

    /// It has the same insert id, and may or may not be a copy.
    fn retry_of(&mut self, record: &Record, now: DateTime<Tz>) -> Record {
        let mut retry = record.clone();
        let apart = TimeDelta::minutes(self.dice.pick(&MINUTES_APART));
        retry.time = if record.time + apart <= now { record.time + apart } else { record.time - apart };
        match self.dice.random.u8(..12) {
            0 => retry.name = self.dice.pick(&EVENTS),
            1 => retry.name = DROPPED,
            2 => self.change_the_subject(&mut retry),
            3 => {
                // The user becomes the guest of that id, or the guest the user.
                retry.alias = None;
                retry.user = if record.user.is_none() { record.guest.clone() } else { None };
                retry.guest = record.user.clone();
            }
            4 | 5 => {
                retry.platform = self.dice.pick(&PLATFORMS);
                retry.traits = self.some_traits();
            }
            6 if self.copies_may_differ_in_all => {
                retry.page = Some(self.some_page());
                if retry.user.is_some() {
                    retry.guest = Some(self.dice.id());
                }
            }
            _ => {}
        }
        retry
    }

    fn change_the_subject(&mut self, record: &mut Record) {
        if record.user.is_some() {
            record.user = Some(self.dice.linking_user());
        } else if record.guest.is_some() {
            record.guest = Some(self.dice.id());
        } else {
            record.visitor = Some(self.dice.id());
        }
    }
}
