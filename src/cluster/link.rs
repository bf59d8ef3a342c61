//! A node's way to Kafka: all that it needs to join a group or write to the shuffle topic, and that tests replace.

use std::sync::Arc;
use std::time::Duration;

use crate::clock::MonotonicClock;
use crate::event::HashKey;
use crate::kafka::Brokers;

#[derive(Clone)]
pub struct KafkaLink {
    pub brokers: Arc<dyn Brokers>,
    pub clock: MonotonicClock,
    /// This node's, which is also its name.
    pub address: String,
    pub session_timeout: Duration,
    pub shuffle_topic: String,
    pub shards: u32,
    pub hash_key: HashKey,
}

#[cfg(test)]
impl KafkaLink {
    pub fn fake(kafka: &crate::kafka::fake::FakeKafka, address: &str) -> Self {
        Self {
            brokers: Arc::new(kafka.clone()),
            clock: kafka.clock(),
            address: address.into(),
            session_timeout: crate::kafka::fake::SESSION_TIMEOUT,
            shuffle_topic: "shuffle".into(),
            shards: 3,
            // A fixed key, so that a seed always gives the same run.
            hash_key: serde_json::from_value(uuid::Uuid::nil().to_string().into()).expect("a key is a UUID"),
        }
    }
}
