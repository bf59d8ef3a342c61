//! The configuration: defaults, then a file, then `TALLYFOLD_*` variables. `config/tallyfold.toml` explains it.

mod kafka;
mod remembered;
mod secret;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::Weekday;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

pub use kafka::{Cluster, Kafka};
pub use secret::Secret;

use crate::clock::Clock;
use crate::engine::{Disk, Options, Service, Shards};
use crate::error::{Result, invalid};
use crate::event::input::Input;
use crate::event::{Mapping, Schema};
use crate::limits;
use crate::query::segment::Segment;
use crate::query::{Context, Reward};
use crate::shape::{Budget, Keep, Shape};
use crate::store::{Manifest, Wanted};

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub data: PathBuf,
    pub listen: SocketAddr,
    /// Unset, a new store gets UTC and an old one keeps its own.
    pub timezone: Option<Tz>,
    pub week_start: Option<Weekday>,
    pub dimensions: Vec<String>,
    pub activity: Activity,
    pub keep: Keep,
    pub storage: Storage,
    pub limits: Limits,
    pub kafka: Kafka,
    pub input: Input,
    pub topic: BTreeMap<String, Input>,
    pub rollups: Rollups,
    pub segments: BTreeMap<String, String>,
    pub rewards: Vec<Reward>,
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
            activity: Activity::default(),
            keep: Keep::default(),
            storage: Storage::default(),
            limits: Limits::default(),
            kafka: Kafka::default(),
            input: Input::default(),
            topic: BTreeMap::new(),
            rollups: Rollups::default(),
            segments: BTreeMap::new(),
            rewards: Vec::new(),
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
        let (query_time, client_time) = (Duration::from_secs(10), Duration::from_secs(30));
        Self {
            series: 100_000,
            flags: 10_000,
            concurrent_queries: 64,
            query_time,
            client_time,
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

const SHORTEST_TOKEN: usize = 16;

impl Settings {
    /// Each text overrides the one before.
    fn read<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let mut layers = config::Config::builder();
        for text in texts {
            layers = layers.add_source(config::File::from_str(text, config::FileFormat::Toml));
        }
        // Text stays text, so that a token of digits keeps them all. Only the lists are split.
        let mut variables = config::Map::new();
        for (name, value) in
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        {
            let Some(key) = name.strip_prefix("TALLYFOLD_").map(|key| key.to_lowercase().replace("__", ".")) else {
                continue;
            };
            if ["dimensions", "kafka.topics", "activity.exclude", "activity.include", "auth.hosts"]
                .contains(&key.as_str())
            {
                let items: Vec<_> = value.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
                layers = layers.set_override(key, items).map_err(invalid)?;
            } else {
                variables.insert(name, value);
            }
        }
        let environment = config::Environment::with_prefix("TALLYFOLD").prefix_separator("_").separator("__");
        let loaded = layers.add_source(environment.source(Some(variables))).build();
        let settings: Self =
            loaded.and_then(config::Config::try_deserialize).map_err(|why| invalid(why).about("configuration"))?;
        settings.check().map(|()| settings)
    }

    pub fn check(&self) -> Result<()> {
        self.keep.check()?;
        let is_usable = |(index, name): (usize, &String)| {
            (1..=limits::NAME_BYTES).contains(&name.len())
                && name != "event"
                && !name.contains([':', '\0'])
                && !self.dimensions[..index].contains(name)
        };
        if self.dimensions.len() > limits::DIMENSIONS || !self.dimensions.iter().enumerate().all(is_usable) {
            let (most, longest) = (limits::DIMENSIONS, limits::NAME_BYTES);
            return Err(invalid(format!(
                "dimensions: at most {most} different names of up to {longest} bytes, without `:`, and not `event`"
            )));
        }
        let Auth { read_token, write_token, admin_token, .. } = &self.auth;
        let tokens =
            [read_token.as_ref(), write_token.as_ref(), admin_token.as_ref(), self.cluster.as_ref().map(|c| &c.token)];
        for (name, token) in
            ["auth.read_token", "auth.write_token", "auth.admin_token", "cluster.token"].iter().zip(tokens)
        {
            if token.is_some_and(|token| token.expose().len() < SHORTEST_TOKEN) {
                return Err(invalid(format!("{name}: it needs at least {SHORTEST_TOKEN} characters")));
            }
        }
        if self.rollups.interval.is_zero() || usize::from(self.rollups.top_pages) > limits::RANKED_ROWS {
            return Err(invalid(format!(
                "rollups: `interval` must be over 0, and `top_pages` at most {}",
                limits::RANKED_ROWS
            )));
        }
        let Limits { concurrent_queries, query_time, client_time, stall_time, .. } = self.limits;
        if concurrent_queries == 0 || [query_time, client_time, stall_time].contains(&Duration::ZERO) {
            return Err(invalid(
                "limits: `concurrent_queries`, `query_time`, `client_time` and `stall_time` must be over 0",
            ));
        }
        if let Some(event) = self.activity.include.iter().find(|event| self.activity.exclude.contains(event)) {
            return Err(invalid(format!("activity: {event:?} is in both `include` and `exclude`")));
        }
        self.kafka.check(self.cluster.as_ref())?;

        let schema = self.schema(&self.wanted().manifest());
        self.kafka.start(&schema.calendar)?;
        Mapping::new(&self.input, &schema)?;
        for topic in self.topic.keys() {
            if !self.kafka.topics.contains(topic) {
                return Err(invalid(format!("topic.{topic}: it is not in kafka.topics")));
            }
            Mapping::new(&self.input_of(topic), &schema).map_err(|error| error.about(format!("topic.{topic}")))?;
        }
        let context = Context::empty(schema, Clock::system().seconds());
        let parse = |(name, text): (&String, &String)| {
            Segment::parse(text, &context).map(drop).map_err(|error| error.about(format!("segments.{name}")))
        };
        self.segments.iter().try_for_each(parse)
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    pub fn input_of(&self, topic: &str) -> Input {
        self.topic.get(topic).cloned().unwrap_or_default().over(&self.input)
    }

    pub fn wanted(&self) -> Wanted {
        Wanted { timezone: self.timezone, week_start: self.week_start, ..Wanted::default() }
    }

    pub fn engine_options(&self, clock: Clock) -> Options {
        Options {
            wanted: self.wanted(),
            keep: self.keep,
            budget: self.shape().budget,
            cache_bytes: (self.storage.cache_mib as usize) << 20,
            clock,
        }
    }

    pub fn schema(&self, manifest: &Manifest) -> Schema {
        let Shape { excluded, included, .. } = self.shape();
        Schema {
            calendar: manifest.calendar,
            hash_key: manifest.hash_key,
            dimensions: self.dimensions.clone(),
            excluded,
            included,
        }
    }

    pub fn shape(&self) -> Shape {
        let mut excluded = BTreeSet::from_iter(self.activity.exclude.iter().cloned());
        let of_topics = self.topic.keys().map(|topic| self.input_of(topic));
        for input in of_topics.chain([self.input.clone()]) {
            // An unknown preset is reported by `check`.
            excluded.extend(input.with_preset_applied().ok().and_then(|input| input.exclude).unwrap_or_default());
        }
        let included = BTreeSet::from_iter(self.activity.include.iter().cloned());
        Shape {
            keep: self.keep,
            budget: Budget { series: self.limits.series, flags: self.limits.flags },
            dimensions: self.dimensions.iter().cloned().collect(),
            excluded: &excluded - &included,
            included,
        }
    }

    pub fn disk(&self) -> Disk {
        Disk { folder: self.data.clone(), reserve_bytes: self.storage.reserve_mib.saturating_mul(1 << 20) }
    }

    pub fn service(&self, shards: std::sync::Arc<dyn Shards>, manifest: &Manifest, clock: Clock) -> Service {
        let (rewards, query_time) = (self.rewards.clone(), self.limits.query_time);
        Service {
            shards,
            schema: self.schema(manifest),
            rewards,
            budget: self.shape().budget,
            query_time,
            clock,
            disk: self.disk(),
            projects: Default::default(),
        }
    }

    /// The service of one machine's store.
    pub fn open(&self, clock: Clock) -> Result<Service> {
        let engine = std::sync::Arc::new(crate::engine::Engine::open(&self.data, &self.engine_options(clock.clone()))?);
        let manifest = engine.snapshot().store.manifest;
        Ok(self.service(std::sync::Arc::new(engine), &manifest, clock))
    }
}

/// The parser's own errors quote the line, which may hold a secret, so the syntax is checked here first.
fn read_toml(file: &Path) -> Result<String> {
    let read = std::fs::File::open(file).and_then(|file| std::io::read_to_string(crate::codec::as_utf8(file)));
    let text = read.map_err(|why| invalid(why).about(file.display()))?;
    if let Err(error) = text.parse::<toml::Table>() {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        return Err(invalid(format!("{}, line {line}: {}", file.display(), error.message())));
    }
    Ok(text)
}
