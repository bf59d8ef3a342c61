//! Makes the records: trips of several events each, among the links, aliases and retries of the other senders.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::windows::{Time, midnight};
use crate::naive::EXCLUDED;
use crate::people::dice::Dice;
use crate::people::record::{PASSIVE, PLATFORMS, Payment, Record, TRAITS};
use crate::people::senders::Senders;

pub const NAMES: [&str; 8] = ["view", "view", "view", "login", "buy", "buy", PASSIVE, EXCLUDED];
const PAGES: [&str; 4] = ["/0", "/1", "/docs", "/docs/api"];
const MINUTE: i64 = 60_000;
const TRIPS_PER_STEP: usize = 24;
/// In milliseconds. They tie, and they fall on either side of the gap of a session.
const PAUSES: [i64; 11] =
    [0, 0, 0, 1, 2500, 40_000, 9 * MINUTE, 30 * MINUTE - 1, 30 * MINUTE, 30 * MINUTE + 1, 60 * MINUTE];
const MICROS: [i64; 7] = [19_990_000, 19_990_000, 100_000, 1, 0, 123_456_789, -19_990_000];

pub struct Trips {
    dice: Dice,
    senders: Senders,
    currencies: &'static [&'static str],
    /// For ids that are new.
    serial: usize,
    on_their_way: Vec<Record>,
}

impl Trips {
    pub fn new(mut dice: Dice, sends_aliases: bool, currencies: &'static [&'static str]) -> Self {
        let senders = Senders::new(Dice { random: dice.random.fork() }, sends_aliases, false);
        Self { dice, senders, currencies, serial: 0, on_their_way: Vec::new() }
    }

    /// What arrives in one step, in any order. None of it is ahead of `now`.
    pub fn send(&mut self, now: Time, lag_days: i64) -> Vec<Record> {
        for mut record in self.senders.send(now, lag_days) {
            // The examples have the visits of those who are neither users nor guests.
            if record.subject().is_some() {
                record.payment = self.some_payment(record.name);
                self.on_their_way.push(record);
            }
        }
        for _ in 0..TRIPS_PER_STEP {
            self.add_trip(now - TimeDelta::days(lag_days));
        }
        self.dice.random.shuffle(&mut self.on_their_way);
        let held_back = self.on_their_way.len() / 5;
        self.on_their_way.split_off(held_back)
    }

    fn new_id(&mut self) -> String {
        self.serial += 1;
        format!("t{}", self.serial)
    }

    fn some_payment(&mut self, name: &str) -> Option<Payment> {
        if name != "buy" && !self.dice.one_in(6) {
            return None;
        }
        Some(Payment { micros: self.dice.pick(&MICROS), currency: self.dice.pick(self.currencies) })
    }

    fn some_start(&mut self, latest: Time) -> Time {
        let time = latest - TimeDelta::milliseconds(self.dice.random.i64(1..4 * 24 * 60 * MINUTE));
        if !self.dice.one_in(3) {
            return time;
        }
        let before_midnight = TimeDelta::milliseconds(self.dice.pick(&[0, 1, 5 * MINUTE, 30 * MINUTE]));
        midnight(time.date_naive(), time.timezone()) - before_midnight
    }

    fn add_trip(&mut self, latest: Time) {
        let (mut user, guest) = match self.dice.random.u8(..4) {
            0 => (None, Some(self.new_id())),
            1 => (None, Some(self.dice.id())),
            2 => (Some(self.dice.id()), None),
            _ => (Some(self.dice.linking_user()), None),
        };
        let mut time = self.some_start(latest);
        for _ in 0..self.dice.random.u8(1..9) {
            if time >= latest {
                return;
            }
            if user.is_none() && self.dice.one_in(5) {
                user = Some(self.dice.linking_user());
            }
            let record = Record { user: user.clone(), guest: guest.clone(), ..self.some_record(time) };
            // With an insert id that is a repeat, and without one it is a second event that equals the first.
            if self.dice.one_in(8) {
                self.on_their_way.push(record.clone());
            }
            self.on_their_way.push(record);
            time += TimeDelta::milliseconds(self.dice.pick(&PAUSES));
        }
    }

    /// It is nobody's yet.
    fn some_record(&mut self, time: Time) -> Record {
        let name = self.dice.pick(&NAMES);
        let has_page = name == "view" || self.dice.one_in(4);
        let mut traits = BTreeMap::new();
        if self.dice.one_in(6) {
            let of = self.dice.pick(&TRAITS);
            traits.insert(of.name, self.dice.pick(&of.values));
        }
        Record {
            time,
            name,
            user: None,
            guest: None,
            alias: None,
            visitor: None,
            page: has_page.then(|| self.dice.pick(&PAGES).to_owned()),
            insert_id: self.dice.one_in(2).then(|| self.new_id()),
            platform: self.dice.pick(&PLATFORMS),
            traits,
            payment: self.some_payment(name),
            sets_flag: false,
        }
    }
}
