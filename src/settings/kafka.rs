//! The `[kafka]` and `[cluster]` sections.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::Secret;
use crate::calendar::Calendar;
use crate::clock::Moment;
use crate::error::{Result, invalid};
use crate::event::TimeReader;

/// Before and after its processing.
const POSTHOG_TOPICS: [&str; 2] = ["events_plugin_ingestion", "clickhouse_events_json"];
/// Exactness depends on these, so `kafka.properties` cannot change them.
const RESERVED: [&str; 7] = [
    "auto.offset.reset",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.partition.eof",
    "group.id",
    "isolation.level",
    "transactional.id",
];

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kafka {
    pub brokers: Option<String>,
    pub topics: Vec<String>,
    pub start: String,
    pub group: String,
    pub dead_letter_topic: Option<String>,
    pub journal_topic: Option<String>,
    /// Signs in to Amazon MSK there, with IAM.
    pub aws_region: Option<String>,
    /// A URL, which may hold a password.
    pub schema_registry: Option<Secret>,
    #[serde(deserialize_with = "dotted_keys")]
    pub properties: BTreeMap<String, Secret>,
}

impl Default for Kafka {
    fn default() -> Self {
        Self {
            brokers: None,
            topics: vec!["activity".into(), "visits".into()],
            start: "earliest".into(),
            group: "tallyfold".into(),
            dead_letter_topic: None,
            journal_topic: None,
            aws_region: None,
            schema_registry: None,
            properties: BTreeMap::new(),
        }
    }
}

/// `sasl.password` may arrive quoted, as nested tables, or from a variable as `sasl_password`.
fn dotted_keys<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, Secret>, D::Error> {
    fn flatten(key: String, value: serde_json::Value, into: &mut BTreeMap<String, Secret>) {
        match value {
            serde_json::Value::Object(table) => {
                for (inner, value) in table {
                    flatten(format!("{key}.{inner}"), value, into);
                }
            }
            _ => {
                let text = value.as_str().map_or_else(|| value.to_string(), String::from);
                let key = if key[1..].contains('.') || key == ".log_level" { key } else { key.replace('_', ".") };
                into.insert(key[1..].into(), text.into());
            }
        }
    }
    let mut properties = BTreeMap::new();
    let table = serde_json::Value::Object(serde_json::Map::deserialize(deserializer)?);
    flatten(String::new(), table, &mut properties);
    Ok(properties)
}

impl Kafka {
    /// Where a new store begins.
    pub fn start(&self, calendar: &Calendar) -> Result<Moment> {
        match self.start.as_str() {
            "earliest" => Ok(Moment::Earliest),
            "latest" => Ok(Moment::Latest),
            time => match TimeReader::new(*calendar, None, None)?.read(time) {
                Some(millis) if millis >= 0 => Ok(Moment::At(millis)),
                _ => Err(invalid(format!("kafka.start: {time:?} is not `earliest`, `latest` or a time"))),
            },
        }
    }

    /// Only the client knows which other properties there are; see `kafka::check_properties`.
    pub(super) fn check(&self, cluster: Option<&Cluster>) -> Result<()> {
        if let Some(key) = RESERVED.into_iter().find(|&key| self.properties.contains_key(key)) {
            let hint = if key == "group.id" { "; use kafka.group" } else { "" };
            return Err(invalid(format!("kafka.properties: Tallyfold sets `{key}` itself{hint}")));
        }
        let written =
            self.dead_letter_topic.iter().chain(&self.journal_topic).chain(cluster.map(|cluster| &cluster.topic));
        let topics: Vec<_> = self.topics.iter().chain(written).collect();
        for (index, topic) in topics.iter().enumerate() {
            if topic.is_empty() || !topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
                return Err(invalid(format!("kafka.topics: {topic:?} is not a topic's name")));
            }
            if topics[..index].contains(topic) {
                return Err(invalid(format!("kafka.topics: {topic:?} is named twice, or is also written to")));
            }
        }
        if POSTHOG_TOPICS.iter().all(|&name| self.topics.iter().any(|topic| topic == name)) {
            let names = POSTHOG_TOPICS.join(" and ");
            return Err(invalid(format!(
                "kafka.topics: {names} hold the same events, which would count twice; keep one"
            )));
        }
        let is_region =
            |name: &String| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if self.aws_region.as_ref().is_some_and(|name| !is_region(name)) {
            return Err(invalid("kafka.aws_region: it is not a region's name, such as eu-west-1"));
        }
        if self.schema_registry.as_ref().is_some_and(|url| reqwest::Url::parse(url.expose()).is_err()) {
            return Err(invalid("kafka.schema_registry: it is not a URL"));
        }
        match cluster {
            _ if self.journal_topic.is_some() && self.brokers.is_none() => {
                Err(invalid("kafka.journal_topic: it needs kafka.brokers"))
            }
            Some(_) if self.brokers.is_none() => Err(invalid("cluster: it needs kafka.brokers")),
            Some(cluster) if !(1..=4096).contains(&cluster.shards) => Err(invalid("cluster.shards: from 1 to 4096")),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    pub shards: u32,
    /// The host and port at which other nodes reach this one.
    #[serde(default)]
    pub advertise: String,
    pub checkpoints: String,
    pub token: Secret,
    #[serde(default = "Cluster::default_topic")]
    pub topic: String,
    #[serde(default = "Cluster::default_checkpoint_interval", with = "humantime_serde")]
    pub checkpoint_interval: Duration,
    #[serde(default = "Cluster::default_session_timeout", with = "humantime_serde")]
    pub session_timeout: Duration,
}

impl Cluster {
    fn default_topic() -> String {
        "tallyfold-shuffle".into()
    }

    fn default_checkpoint_interval() -> Duration {
        Duration::from_secs(60)
    }

    fn default_session_timeout() -> Duration {
        Duration::from_secs(10)
    }
}
