//! A believable app: guests look around and some sign up, fewer pay, and a few of those want their money back. Most
//! people drift away, and everybody sleeps at night. Some share a device, and now and then a record is sent twice.
//!
//! Each day is a function of the seed, so history and live traffic join without a seam.

use std::fmt::{Arguments, Write};
use std::ops::Range;

use fastrand::Rng;

use crate::calendar::{DAY, Day, HOUR, date_of};
use crate::clock::Millis;

const PLATFORMS: [&str; 8] = ["ios", "ios", "ios", "android", "android", "web", "web", "desktop"];
const EVENTS: [&str; 7] = ["view", "search", "like", "comment", "share", "add_to_cart", "invite"];
/// Plans, each with its price in dollars.
const OFFERS: [(&str, &str); 6] =
    [("pro", "11.99"), ("pro", "11.99"), ("pro", "11.99"), ("pro", "119.90"), ("team", "49.00"), ("team", "49.00")];
const CHANNELS: [&str; 5] = ["search", "direct", "social", "ads", "mail"];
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
/// A guest who signs up does so at most so many days after the first visit.
const DAYS_TO_DECIDE: i64 = 3;

pub struct Event {
    /// When it is sent. For a retry, that is after its `ts`.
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
        let mut log = Log { random: self.random([-3, day]), events: Vec::new() };
        let people = self.add_sessions(day, &mut log);
        self.add_first_looks(day, &mut log);
        self.add_strangers(day, people, &mut log);
        let mut events = log.events;
        events.retain(|event| event.at < (day + 1) * DAY * 1000);
        events.sort_by_key(|event| event.at);
        events
    }

    /// The users who sign up on `day`.
    fn joining(&self, day: Day) -> Range<u32> {
        self.signed_up(day)..self.signed_up(day + 1)
    }

    /// The same on every day.
    fn person(&self, user: u32) -> Person {
        let mut nature = self.random([user.into(), -1]);
        let shares_device = nature.f64() < 0.04;
        Person {
            user,
            device: if shares_device { user.saturating_sub(1) } else { user },
            platform: PLATFORMS[nature.usize(..PLATFORMS.len())],
            habit: 0.25 + 0.72 * nature.f64(),
            patience: 1.0 / nature.f64().powf(1.7).max(1e-3),
            days_to_decide: nature.i64(0..=DAYS_TO_DECIDE),
            reads_pricing: nature.f64() < 0.55,
            offer: OFFERS[nature.usize(..OFFERS.len())],
            first_order: FirstOrder::new(&mut nature),
        }
    }

    /// Returns how many users came.
    fn add_sessions(&self, day: Day, log: &mut Log) -> u32 {
        let is_weekend = chrono::Datelike::weekday(&date_of(day)).number_from_monday() > 5;
        let mut people = 0;
        for joined in self.first_day..=day {
            let age = (day - joined) as f64;
            for user in self.joining(joined) {
                let person = self.person(user);
                let mut random = self.random([user.into(), day]);
                let interest = person.habit * (-age / (2.0 * person.patience)).exp() + 0.012;
                let chance = interest * if is_weekend { 0.82 } else { 1.0 };
                let errands = person.first_order.events_on(day - joined);
                if joined == day || !errands.is_empty() || random.f64() < chance {
                    session(&person, joined == day, errands, day, &mut random, log);
                    people += 1;
                }
            }
        }
        people
    }

    /// The visits of guests who will sign up on a later day.
    fn add_first_looks(&self, day: Day, log: &mut Log) {
        for days_ahead in 1..=DAYS_TO_DECIDE {
            for user in self.joining(day + days_ahead) {
                let person = self.person(user);
                if person.days_to_decide == days_ahead {
                    let mut random = self.random([user.into(), day]);
                    browse(person.device, person.reads_pricing, day, &mut random, log);
                }
            }
        }
    }

    /// The visits of guests who never sign up.
    fn add_strangers(&self, day: Day, visitors: u32, log: &mut Log) {
        let mut random = self.random([-2, day]);
        for _ in 0..visitors {
            // Users' devices are numbered from the other end.
            let device = u32::MAX - random.u32(..=self.users.saturating_mul(4));
            browse(device, false, day, &mut random, log);
        }
    }
}

struct Person {
    user: u32,
    device: u32,
    platform: &'static str,
    /// The chance of coming on a day, at first.
    habit: f64,
    /// The greater, the more slowly that chance falls.
    patience: f64,
    days_to_decide: i64,
    /// Others come across that page only by chance.
    reads_pricing: bool,
    /// One of [`OFFERS`].
    offer: (&'static str, &'static str),
    first_order: FirstOrder,
}

/// It is settled in advance, as it may span days. Those count from the day of signing up.
struct FirstOrder {
    checkout_day: Option<i64>,
    is_paid: bool,
    refund_day: Option<i64>,
}

impl FirstOrder {
    fn new(nature: &mut Rng) -> Self {
        // Most who ever check out do so soon.
        let day = (nature.f64().powi(2) * 9.0) as i64;
        let checks_out = nature.f64() < 0.38;
        let is_paid = checks_out && nature.f64() < 0.62;
        let is_refunded = is_paid && nature.f64() < 0.07;
        Self {
            checkout_day: checks_out.then_some(day),
            is_paid,
            refund_day: is_refunded.then_some(day + nature.i64(1..6)),
        }
    }

    fn events_on(&self, day: i64) -> &'static [&'static str] {
        if self.checkout_day == Some(day) && self.is_paid {
            &["checkout", "purchase"]
        } else if self.checkout_day == Some(day) {
            &["checkout"]
        } else if self.refund_day == Some(day) {
            &["refund"]
        } else {
            &[]
        }
    }
}

/// The records of one day.
struct Log {
    /// For insert ids and retries.
    random: Rng,
    events: Vec<Event>,
}

impl Log {
    /// Gives the event an insert id, and sends one in a hundred twice.
    fn send(&mut self, at: Millis, is_visit: bool, platform: &str, fields: Arguments) {
        let insert_id = self.random.u64(..);
        let first = event(at, is_visit, platform, format_args!(r#"{fields},"insert_id":"{insert_id:016x}""#));
        if self.random.f64() < 0.01 {
            let retried_at = at + self.random.i64(1000..60_000);
            self.events.push(Event { at: retried_at, is_visit, json: first.json.clone() });
        }
        self.events.push(first);
    }
}

/// A guest's visit, whose first page says where it came from. Returns when it ends.
fn browse(device: u32, reads_pricing: bool, day: Day, random: &mut Rng, log: &mut Log) -> Millis {
    let mut at = moment(random, day);
    // Two devices share an address.
    let [_, b, c, d] = (device / 2).to_be_bytes();
    let ids = format!(r#""guest_id":"g-{device}","ip":"10.{b}.{c}.{d}","device_id":"d{device}""#);
    let mut pages = Vec::with_capacity(4);
    for _ in 0..random.u32(1..4) {
        pages.push(popular(random, &PAGES));
    }
    if reads_pricing {
        pages.push("/pricing");
    }
    // The demo reads the channel from the URL. The field is for a store that maps nothing.
    let channel = popular(random, &CHANNELS);
    let mut query = if channel == "direct" { String::new() } else { format!("?utm_source={channel}") };
    let mut origin = format!(r#","channel":"{channel}""#);
    for page in pages {
        log.send(at, true, "web", format_args!(r#"{ids},"page":"{page}{query}"{origin}"#));
        query.clear();
        origin.clear();
        at += random.i64(5000..90_000);
    }
    at
}

/// The first session begins as a guest's visit. `errands` are the events for which the person came.
fn session(person: &Person, is_first: bool, errands: &[&str], day: Day, random: &mut Rng, log: &mut Log) {
    let Person { user, device, platform, reads_pricing, offer: (plan, price), .. } = *person;
    let mut at = if is_first { browse(device, reads_pricing, day, random, log) } else { moment(random, day) };
    let mut doings: Vec<&str> = Vec::with_capacity(8);
    doings.push(if is_first { "signup" } else { "login" });
    if random.f64() < 0.8 {
        doings.push("checkin");
    }
    for _ in 0..random.u32(0..5) {
        doings.push(popular(random, &EVENTS));
    }
    doings.extend_from_slice(errands);
    // Now and then somebody buys on a whim.
    if errands.is_empty() && random.f64() < 0.015 {
        doings.push("checkout");
        if random.f64() < 0.7 {
            doings.push("purchase");
        }
    }
    let ids = format!(r#""user_id":"u-{user}","guest_id":"g-{device}""#);
    for name in doings {
        let details = match name {
            "signup" => r#","plan":"free""#.to_owned(),
            "purchase" => format!(r#","plan":"{plan}","revenue":{price},"currency":"USD""#),
            "refund" => format!(r#","plan":"free","revenue":-{price},"currency":"USD""#),
            _ => String::new(),
        };
        log.send(at, false, platform, format_args!(r#"{ids},"event":"{name}"{details}"#));
        if name == "purchase" && random.f64() < 0.3 {
            log.events.push(event(at, false, platform, format_args!(r#""user_id":"u-{user}","set_flag":"vip""#)));
        }
        at += random.i64(5000..180_000);
    }
}

fn event(at: Millis, is_visit: bool, platform: &str, fields: Arguments) -> Event {
    let mut json = String::with_capacity(200);
    write!(json, r#"{{"ts":{at},{fields},"platform":"{platform}"}}"#).expect("a string takes any text");
    Event { at, is_visit, json }
}
