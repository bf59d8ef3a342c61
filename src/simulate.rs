//! A believable app: sign-ups grow, most people drift away, a few stay, and everybody sleeps at night.
//!
//! Each day is a function of the seed, so history and live traffic join without a seam.

use std::fmt::Write;

use fastrand::Rng;

use crate::calendar::{DAY, Day, HOUR, date_of};
use crate::clock::Millis;

const PLATFORMS: [&str; 8] = ["ios", "ios", "ios", "android", "android", "web", "web", "desktop"];
const EVENTS: [&str; 8] = ["view", "search", "like", "comment", "share", "add_to_cart", "purchase", "invite"];
const PAGES: [&str; 12] = [
    "/",
    "/pricing",
    "/docs",
    "/blog",
    "/signup",
    "/docs/start",
    "/features",
    "/changelog",
    "/docs/api",
    "/about",
    "/blog/launch",
    "/careers",
];
/// How busy each hour of the day is.
const RHYTHM: [u32; 24] = [3, 2, 2, 1, 1, 2, 3, 5, 7, 8, 8, 8, 9, 8, 8, 8, 8, 9, 10, 11, 12, 10, 7, 5];

pub struct Event {
    pub at: Millis,
    pub is_visit: bool,
    pub json: String,
}

pub struct Simulation {
    /// How many have signed up after `days`.
    pub users: u32,
    pub days: u32,
    pub first_day: Day,
    pub seed: u64,
}

/// Favours the start of `choices`.
fn popular<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[(random.f64().powf(2.2) * choices.len() as f64) as usize]
}

/// Favours the busy hours.
fn some_hour(random: &mut Rng) -> i64 {
    let mut left = random.u32(..RHYTHM.iter().sum::<u32>());
    for (hour, &weight) in RHYTHM.iter().enumerate() {
        if left < weight {
            return hour as i64;
        }
        left -= weight;
    }
    0
}

fn moment(random: &mut Rng, day: Day) -> Millis {
    let hour = some_hour(random);
    (day * DAY + hour * HOUR) * 1000 + random.i64(0..HOUR * 1000)
}

impl Simulation {
    fn random(&self, parts: [i64; 2]) -> Rng {
        Rng::with_seed(xxhash_rust::xxh3::xxh3_64_with_seed(parts.map(i64::to_le_bytes).as_flattened(), self.seed))
    }

    /// How many have signed up when `day` begins. Some days bring more than others.
    fn signed_up(&self, day: Day) -> u32 {
        let jitter = if day > self.first_day { self.random([-1, day]).f64() * 0.3 } else { 0.0 };
        let age = (day - self.first_day) as f64 + jitter;
        (f64::from(self.users) * (age / f64::from(self.days.max(1))).powf(1.4)) as u32
    }

    /// The events of one day in UTC, in order.
    pub fn day(&self, day: Day) -> Vec<Event> {
        let mut events = Vec::new();
        let people = self.add_sessions(day, &mut events);
        self.add_visits(day, people + people / 2, &mut events);
        events.retain(|event| event.at < (day + 1) * DAY * 1000);
        events.sort_by_key(|event| event.at);
        events
    }

    /// Returns how many users came.
    fn add_sessions(&self, day: Day, events: &mut Vec<Event>) -> u32 {
        let is_weekend = chrono::Datelike::weekday(&date_of(day)).number_from_monday() > 5;
        let mut people = 0;
        for joined in self.first_day..=day {
            let age = (day - joined) as f64;
            for user in self.signed_up(joined)..self.signed_up(joined + 1) {
                // A user's nature is the same on every day.
                let mut nature = self.random([user.into(), -1]);
                let mut random = self.random([user.into(), day]);
                let habit = 0.25 + 0.72 * nature.f64();
                let patience = 1.0 / nature.f64().powf(1.7).max(1e-3);
                let chance = (habit * (-age / (2.0 * patience)).exp() + 0.012) * if is_weekend { 0.82 } else { 1.0 };
                if joined == day || random.f64() < chance {
                    let platform = PLATFORMS[nature.usize(..PLATFORMS.len())];
                    session(user, platform, joined == day, day, &mut random, events);
                    people += 1;
                }
            }
        }
        people
    }

    fn add_visits(&self, day: Day, visitors: u32, events: &mut Vec<Event>) {
        let mut random = self.random([-2, day]);
        for _ in 0..visitors {
            let visitor = random.u32(..=self.users.saturating_mul(4));
            let mut at = moment(&mut random, day);
            // Two visitors share an address.
            let [_, b, c, d] = (visitor / 2).to_be_bytes();
            for _ in 0..random.u32(1..4) {
                let page = popular(&mut random, &PAGES);
                let fields = format_args!(
                    r#""visitor_id":"v{visitor}","page":"{page}","ip":"10.{b}.{c}.{d}","device_id":"d{visitor}""#
                );
                events.push(event(at, true, "web", fields));
                at += random.i64(5000..90_000);
            }
        }
    }
}

fn session(user: u32, platform: &str, is_first: bool, day: Day, random: &mut Rng, events: &mut Vec<Event>) {
    let mut at = moment(random, day);
    let mut doings = Vec::with_capacity(6);
    doings.push(if is_first { "signup" } else { "login" });
    if random.f64() < 0.8 {
        doings.push("checkin");
    }
    for _ in 0..random.u32(0..5) {
        doings.push(popular(random, &EVENTS));
    }
    for name in doings {
        events.push(event(at, false, platform, format_args!(r#""user_id":"u-{user}","event":"{name}""#)));
        if name == "purchase" && random.f64() < 0.3 {
            events.push(event(at, false, platform, format_args!(r#""user_id":"u-{user}","set_flag":"vip""#)));
        }
        at += random.i64(5000..180_000);
    }
}

fn event(at: Millis, is_visit: bool, platform: &str, fields: std::fmt::Arguments) -> Event {
    let mut json = String::with_capacity(160);
    write!(json, r#"{{"ts":{at},{fields},"platform":"{platform}"}}"#).expect("a string takes any text");
    Event { at, is_visit, json }
}
