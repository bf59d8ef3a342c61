//! A producer for many callers at once, each of whom waits for its own records only.

use std::time::Duration;

use crossbeam_channel::{Sender, unbounded};
use rdkafka::ClientContext;
use rdkafka::error::KafkaError;
use rdkafka::message::DeliveryResult;
use rdkafka::producer::{BaseRecord, ProducerContext, ThreadedProducer};

use super::deadline::Bounded;
use super::properties::client_config;
use crate::error::{Result, unavailable};
use crate::settings::Kafka;

/// Longer than librdkafka takes to give a record up.
const DELIVERY_TIME: Duration = Duration::from_secs(20);

struct Replies;

impl ClientContext for Replies {
    fn error(&self, _: KafkaError, reason: &str) {
        tracing::debug!(reason, "Kafka producer");
    }
}

impl ProducerContext for Replies {
    type DeliveryOpaque = Box<Sender<Option<KafkaError>>>;

    fn delivery(&self, result: &DeliveryResult, reply: Self::DeliveryOpaque) {
        let _ = reply.send(result.as_ref().err().map(|(error, _)| error.clone()));
    }
}

pub struct Appender(Bounded<ThreadedProducer<Replies>>);

impl Appender {
    pub fn new(kafka: &Kafka) -> Result<Self> {
        let mut config = client_config(kafka, &[("linger.ms", "0")]);
        config.set("message.timeout.ms", "10000").set("enable.idempotence", "true").set("acks", "all");
        Ok(Self(Bounded::new(config.create_with_context(Replies)?, kafka)?))
    }

    /// To the first partition, in order. Waits until all replicas have them.
    pub fn append(&self, topic: &str, values: &[Vec<u8>]) -> Result<()> {
        let (reply, replies) = unbounded();
        for value in values {
            let record =
                BaseRecord::<[u8], _, _>::with_opaque_to(topic, Box::new(reply.clone())).partition(0).payload(value);
            self.0.send(record).map_err(|(error, _)| unavailable(format!("Kafka: {error}")))?;
        }
        for _ in values {
            if let Some(error) = replies.recv_timeout(DELIVERY_TIME).map_err(|_| unavailable("Kafka did not answer"))? {
                return Err(unavailable(format!("Kafka: {error}")));
            }
        }
        Ok(())
    }
}
