//! A topic's settings, and creating one.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;

use super::deadline::Bounded;
use super::diagnostics::Diagnostics;
use super::properties::client_config;
use crate::error::{Result, unavailable};
use crate::settings::Kafka;

const WAIT: Duration = Duration::from_secs(10);
const REPLICAS: usize = 3;

pub struct Admin(Bounded<AdminClient<Diagnostics>>);

pub struct TopicSettings(BTreeMap<String, String>);

impl TopicSettings {
    pub fn is_compacted(&self) -> bool {
        self.0.get("cleanup.policy").is_some_and(|policy| policy.contains("compact"))
    }

    /// Infinite where there is no limit.
    pub fn retention_seconds(&self) -> Option<f64> {
        let millis: f64 = self.0.get("retention.ms")?.parse().ok()?;
        Some(if millis < 0.0 { f64::INFINITY } else { millis / 1000.0 })
    }
}

fn wait_for<T>(future: impl Future<Output = T>) -> Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().build()?.block_on(future))
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(WAIT)).operation_timeout(Some(WAIT))
}

impl Admin {
    pub fn new(kafka: &Kafka) -> Result<Self> {
        Ok(Self(Bounded::new(client_config(kafka, &[]).create_with_context(Diagnostics::default())?, kafka)?))
    }

    /// `None` without the permission DescribeConfigs, which the binding shows only as a topic with no settings.
    pub fn settings(&self, topic: &str) -> Result<Option<TopicSettings>> {
        let topic = topic.to_owned();
        self.0.call("asking for a topic's settings", WAIT, move |admin| {
            let described = wait_for(admin.describe_configs([&ResourceSpecifier::Topic(&topic)], &options()))??;
            let entries = described.into_iter().flatten().flat_map(|topic| topic.entries);
            let settings: BTreeMap<_, _> = entries.filter_map(|entry| Some((entry.name, entry.value?))).collect();
            if settings.is_empty() { Ok(None) } else { Ok(Some(TopicSettings(settings))) }
        })
    }

    /// Asks whether the topic could be created, and does not create it.
    pub fn try_creating(&self, name: &str) -> Result<()> {
        self.create(name, 1, &[], true)
    }

    pub fn create_topic(&self, name: &str, partitions: u32, settings: &'static [(&str, &str)]) -> Result<()> {
        self.create(name, partitions, settings, false)
    }

    /// Stock brokers would give it one replica, however many they are.
    fn create(&self, name: &str, partitions: u32, settings: &'static [(&str, &str)], is_trial: bool) -> Result<()> {
        let name = name.to_owned();
        self.0.call("creating a topic", 2 * WAIT, move |admin| {
            let brokers = admin.inner().fetch_metadata(None, WAIT)?.brokers().len();
            let replicas = if brokers > 1 { brokers.min(REPLICAS) as i32 } else { -1 };
            let mut topic = NewTopic::new(&name, partitions as i32, TopicReplication::Fixed(replicas))
                .set("cleanup.policy", "delete");
            for (setting, value) in settings {
                topic = topic.set(setting, value);
            }
            match wait_for(admin.create_topics([&topic], &options().validate_only(is_trial)))??.remove(0) {
                Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => Ok(()),
                Err((_, code)) => Err(unavailable(format!("{name} could not be created: {code}"))),
            }
        })
    }
}
