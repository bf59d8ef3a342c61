//! The configuration: defaults, then a file, then `TALLYFOLD_*` variables. `config/tallyfold.toml` explains it.
//!
//! It is plain data. What is made from it reads it for itself, and `app/` puts those parts together.

mod check;
mod journeys;
mod kafka;
mod load;
mod remembered;
mod secret;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use chrono::Weekday;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

pub use crate::rewards::Reward;
pub use journeys::{NamedFunnel, Sessions};
pub use kafka::{Cluster, Kafka};
pub use secret::Secret;

use crate::event::input::Input;
use crate::shape::{Budget, Keep, Shape, TraitRule, Who};

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub data: PathBuf,
    pub listen: SocketAddr,
    /// Unset, a new store gets UTC and an old one keeps its own.
    pub timezone: Option<Tz>,
    pub week_start: Option<Weekday>,
    pub dimensions: Vec<String>,
    /// Unset, it follows the presets.
    pub who: Option<Who>,
    pub traits: BTreeMap<String, TraitRule>,
    pub activity: Activity,
    pub keep: Keep,
    pub storage: Storage,
    pub limits: Limits,
    pub kafka: Kafka,
    pub input: Input,
    pub topic: BTreeMap<String, Input>,
    pub rollups: Rollups,
    pub segments: BTreeMap<String, String>,
    pub funnels: BTreeMap<String, NamedFunnel>,
    pub sessions: Sessions,
    /// Unset, the store's rules stay as they are.
    pub rewards: Option<Vec<Reward>>,
    pub checkin: Checkin,
    pub auth: Auth,
    pub tls: Option<Tls>,
    pub log: Log,
    pub cluster: Option<Cluster>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            data: "tallyfold-data".into(),
            listen: ([127, 0, 0, 1], 9464).into(),
            timezone: None,
            week_start: None,
            dimensions: Vec::new(),
            who: None,
            traits: BTreeMap::new(),
            activity: Activity::default(),
            keep: Keep::default(),
            storage: Storage::default(),
            limits: Limits::default(),
            kafka: Kafka::default(),
            input: Input::default(),
            topic: BTreeMap::new(),
            rollups: Rollups::default(),
            segments: BTreeMap::new(),
            funnels: BTreeMap::new(),
            sessions: Sessions::default(),
            rewards: None,
            checkin: Checkin::default(),
            auth: Auth::default(),
            tls: None,
            log: Log::default(),
            cluster: None,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Activity {
    pub exclude: Vec<String>,
    /// Events that are activity although a preset excludes them.
    pub include: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    pub cache_mib: u32,
    pub reserve_mib: u64,
}

impl Default for Storage {
    fn default() -> Self {
        Self { cache_mib: 256, reserve_mib: 512 }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub series: u32,
    pub flags: u32,
    pub concurrent_queries: u16,
    #[serde(with = "humantime_serde")]
    pub query_time: Duration,
    #[serde(with = "humantime_serde")]
    pub client_time: Duration,
    #[serde(with = "humantime_serde")]
    pub stall_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            series: 100_000,
            flags: 10_000,
            concurrent_queries: 64,
            query_time: Duration::from_secs(10),
            client_time: Duration::from_secs(30),
            stall_time: Duration::from_secs(60),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rollups {
    #[serde(with = "humantime_serde")]
    pub interval: Duration,
    pub top_pages: u16,
    pub top_values: u16,
}

impl Default for Rollups {
    fn default() -> Self {
        Self { interval: Duration::from_secs(15), top_pages: 10, top_values: 50 }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checkin {
    /// How far back a check-in may mark a date.
    pub make_up_days: u16,
}

impl Default for Checkin {
    fn default() -> Self {
        Self { make_up_days: 7 }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Auth {
    pub read_token: Option<Secret>,
    pub write_token: Option<Secret>,
    pub admin_token: Option<Secret>,
    /// Names besides `localhost` by which a browser may reach a server on loopback without a token.
    pub hosts: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub cert: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    pub format: LogFormat,
    pub level: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

impl Default for Log {
    fn default() -> Self {
        Self { format: LogFormat::Text, level: "info".into() }
    }
}

impl Settings {
    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    pub fn input_of(&self, topic: &str) -> Input {
        self.topic.get(topic).cloned().unwrap_or_default().over(&self.input)
    }

    pub fn shape(&self) -> Shape {
        let mut excluded = BTreeSet::from_iter(self.activity.exclude.iter().cloned());
        let mut presets_count = BTreeSet::new();
        let of_topics = self.topic.keys().map(|topic| self.input_of(topic));
        for input in of_topics.chain([self.input.clone()]) {
            // An unknown preset is reported by `check`.
            let Ok(input) = input.with_preset_applied() else { continue };
            excluded.extend(input.exclude.unwrap_or_default());
            presets_count.extend(input.counts);
        }
        let included = BTreeSet::from_iter(self.activity.include.iter().cloned());
        Shape {
            keep: self.keep,
            budget: Budget { series: self.limits.series, flags: self.limits.flags },
            dimensions: self.dimensions.iter().cloned().collect(),
            excluded: &excluded - &included,
            included,
            traits: self.traits.clone(),
            who: self.who,
            presets_count,
            rewards: self.rewards.clone(),
        }
    }
}
