//! A producer that says whether everything sent has arrived.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::DeliveryResult;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};

use super::deadline::Bounded;
use super::properties::client_config;
use crate::error::{Result, unavailable};
use crate::settings::Kafka;

const DELIVERY_TIME: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(super) struct Deliveries {
    /// By the number that the record was sent with.
    failures: Mutex<BTreeMap<usize, KafkaError>>,
    /// By partition, the offset after the last record that arrived.
    ends: Mutex<BTreeMap<i32, i64>>,
    /// Why the transaction failed. Its records only say that they were purged, and librdkafka logs the cause first.
    transaction_failure: Mutex<Option<String>>,
}

impl ClientContext for Deliveries {
    fn error(&self, _: KafkaError, reason: &str) {
        tracing::debug!(reason, "Kafka producer");
    }

    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
        if facility == "TXNERR" {
            *self.transaction_failure.lock() = Some(message.into());
        }
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult, number: usize) {
        use rdkafka::Message;
        match result {
            Ok(record) => {
                self.ends.lock().insert(record.partition(), record.offset() + 1);
            }
            Err((error, _)) => {
                self.failures.lock().insert(number, error.clone());
            }
        }
    }
}

pub struct Sender {
    pub(super) producer: Bounded<BaseProducer<Deliveries>>,
}

impl Sender {
    pub(super) fn new(kafka: &Kafka, defaults: &[(&str, &str)]) -> Result<Self> {
        let config = client_config(kafka, defaults);
        Ok(Self { producer: Bounded::new(config.create_with_context(Deliveries::default())?, kafka)? })
    }

    /// A record that it has to send again still arrives once.
    pub fn idempotent(kafka: &Kafka) -> Result<Self> {
        Self::new(kafka, &[("message.timeout.ms", "15000"), ("enable.idempotence", "true")])
    }

    /// Waits only while the producer's queue is full.
    pub fn send(&self, topic: &str, partition: Option<i32>, value: &[u8]) -> Result<()> {
        self.enqueue(BaseRecord { partition, ..BaseRecord::with_opaque_to(topic, 0).payload(value) })?;
        self.check()
    }

    /// A record that librdkafka refuses is noted like one that did not arrive.
    pub(super) fn enqueue(&self, mut record: BaseRecord<[u8], [u8], usize>) -> Result<()> {
        let mut full_since = None;
        while let Err((error, unsent)) = self.producer.send(record) {
            if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
                self.producer.context().failures.lock().insert(unsent.delivery_opaque, error);
                break;
            }
            record = unsent;
            let waiting_since = *full_since.get_or_insert_with(Instant::now);
            self.poll(waiting_since)?;
        }
        Ok(())
    }

    fn poll(&self, waiting_since: Instant) -> Result<()> {
        // The binding's own flush polls in steps of 100 ms.
        self.producer.poll(Duration::from_millis(1));
        if waiting_since.elapsed() > DELIVERY_TIME {
            return Err(unavailable(format!("Kafka did not take the records within {} s", DELIVERY_TIME.as_secs())));
        }
        Ok(())
    }

    pub(super) fn take_failures(&self) -> BTreeMap<usize, KafkaError> {
        std::mem::take(&mut self.producer.context().failures.lock())
    }

    fn check(&self) -> Result<()> {
        let Some((_, error)) = self.take_failures().pop_first() else { return Ok(()) };
        let is_purged =
            matches!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::PurgeQueue | RDKafkaErrorCode::PurgeInflight));
        match self.producer.context().transaction_failure.lock().take() {
            Some(cause) if is_purged => Err(unavailable(format!("Kafka: {cause}"))),
            _ => Err(error.into()),
        }
    }

    pub(super) fn wait_for_deliveries(&self) -> Result<()> {
        let start = Instant::now();
        while self.producer.in_flight_count() > 0 {
            self.poll(start)?;
        }
        Ok(())
    }

    /// Waits for every record's fate.
    pub fn flush(&self) -> Result<()> {
        self.wait_for_deliveries()?;
        self.check()
    }

    /// By partition, the offset after the last record that has arrived since the last call.
    pub(super) fn take_ends(&self) -> BTreeMap<i32, i64> {
        std::mem::take(&mut self.producer.context().ends.lock())
    }
}
