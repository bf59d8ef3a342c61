//! A producer that says whether everything sent has arrived.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, TopicPartitionList};

use super::Bounded;
use crate::error::{Result, unavailable};
use crate::event::Rejected;

/// For each step of a transaction.
const WAIT: Duration = Duration::from_secs(10);
const DELIVERY_TIME: Duration = Duration::from_secs(20);
/// A broker's default limit on a batch, less room for the headers.
const DEAD_LETTER_BYTES: usize = 900_000;

#[derive(Default)]
struct Deliveries {
    /// By the number that the record was sent with.
    failures: Mutex<BTreeMap<usize, KafkaError>>,
    /// By partition, the offset after the last record that arrived.
    ends: Mutex<BTreeMap<i32, i64>>,
}

impl ClientContext for Deliveries {
    fn error(&self, _: KafkaError, reason: &str) {
        tracing::debug!(reason, "Kafka producer");
    }

    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult, number: usize) {
        use rdkafka::Message;
        match result {
            Ok(record) => drop(self.ends.lock().insert(record.partition(), record.offset() + 1)),
            Err((error, _)) => drop(self.failures.lock().insert(number, error.clone())),
        }
    }
}

pub struct Sender(Bounded<BaseProducer<Deliveries>>);

impl Sender {
    pub fn new(config: &ClientConfig) -> Result<Self> {
        Ok(Self(Bounded::new(config.create_with_context(Deliveries::default())?)))
    }

    /// Waits only while the producer's queue is full.
    pub fn send(&self, topic: &str, partition: Option<i32>, value: &[u8]) -> Result<()> {
        self.enqueue(BaseRecord { partition, ..BaseRecord::with_opaque_to(topic, 0).payload(value) })?;
        self.check()
    }

    /// A record that librdkafka refuses is noted like one that did not arrive.
    fn enqueue(&self, mut record: BaseRecord<[u8], [u8], usize>) -> Result<()> {
        let mut full_since = None;
        while let Err((error, unsent)) = self.0.send(record) {
            if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
                self.0.context().failures.lock().insert(unsent.delivery_opaque, error);
                break;
            }
            record = unsent;
            self.poll(*full_since.get_or_insert_with(Instant::now))?;
        }
        Ok(())
    }

    fn poll(&self, waiting_since: Instant) -> Result<()> {
        // The binding's own flush polls in steps of 100 ms.
        self.0.poll(Duration::from_millis(1));
        if waiting_since.elapsed() > DELIVERY_TIME {
            return Err(unavailable(format!("Kafka did not take the records within {} s", DELIVERY_TIME.as_secs())));
        }
        Ok(())
    }

    fn take_failures(&self) -> BTreeMap<usize, KafkaError> {
        std::mem::take(&mut self.0.context().failures.lock())
    }

    fn check(&self) -> Result<()> {
        self.take_failures().pop_first().map_or(Ok(()), |(_, error)| Err(error.into()))
    }

    fn wait_for_deliveries(&self) -> Result<()> {
        let start = Instant::now();
        while self.0.in_flight_count() > 0 {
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
    pub fn take_ends(&self) -> BTreeMap<i32, i64> {
        std::mem::take(&mut self.0.context().ends.lock())
    }

    /// Ends whatever transaction an earlier producer of the same id left open, and shuts that producer out.
    pub fn init_transactions(&self) -> Result<()> {
        self.0.call("starting transactions", WAIT, |producer| Ok(producer.init_transactions(WAIT)?))
    }

    pub fn begin_transaction(&self) -> Result<()> {
        self.0.call("beginning a transaction", WAIT, |producer| Ok(producer.begin_transaction()?))
    }

    pub fn add_offsets(&self, offsets: TopicPartitionList, member: Arc<ConsumerGroupMetadata>) -> Result<()> {
        self.0.call("adding offsets to a transaction", WAIT, move |producer| {
            Ok(producer.send_offsets_to_transaction(&offsets, &member, WAIT)?)
        })
    }

    pub fn commit_transaction(&self) -> Result<()> {
        self.flush()?;
        self.0.call("committing a transaction", WAIT, |producer| Ok(producer.commit_transaction(WAIT)?))
    }

    /// Sends rejected records with their reasons and origins, and waits until they have arrived.
    pub fn dead_letters(&self, topic: &str, rejected: &[Rejected]) -> Result<()> {
        let send_all = || {
            for (number, record) in rejected.iter().enumerate() {
                self.enqueue(dead_letter(topic, number, record, DEAD_LETTER_BYTES))?;
            }
            self.wait_for_deliveries()?;
            for (number, error) in self.take_failures() {
                self.send_shorter(topic, &rejected[number], error)?;
            }
            Ok(())
        };
        send_all().map_err(|error: crate::error::Error| error.about(format!("the dead-letter topic {topic}")))
    }

    /// First tries the record alone, as it may only have shared a batch that was too large.
    fn send_shorter(&self, topic: &str, record: &Rejected, mut error: KafkaError) -> Result<()> {
        use RDKafkaErrorCode::{MessageBatchTooLarge, MessageSizeTooLarge};
        let mut length = Some(record.record.len().min(DEAD_LETTER_BYTES));
        while let (Some(MessageSizeTooLarge | MessageBatchTooLarge), Some(bytes)) = (error.rdkafka_error_code(), length)
        {
            self.enqueue(dead_letter(topic, 0, record, bytes))?;
            self.wait_for_deliveries()?;
            let Some((_, again)) = self.take_failures().pop_first() else { return Ok(()) };
            error = again;
            length = (bytes > 0).then_some(bytes / 2);
        }
        Err(error.into())
    }
}

fn dead_letter<'a>(
    topic: &'a str,
    number: usize,
    record: &'a Rejected,
    most_bytes: usize,
) -> BaseRecord<'a, [u8], [u8], usize> {
    let (partition, offset) = (record.partition.unwrap_or(-1).to_string(), record.position.to_string());
    let mut fields = vec![
        ("tallyfold.reason", record.reason.as_str()),
        ("tallyfold.topic", &record.source),
        ("tallyfold.partition", &partition),
        ("tallyfold.offset", &offset),
    ];
    if record.record.len() > most_bytes {
        fields.push(("tallyfold.truncated", "true"));
    }
    let mut headers = OwnedHeaders::new();
    for (key, value) in fields {
        headers = headers.insert(Header { key, value: Some(value) });
    }
    BaseRecord::with_opaque_to(topic, number)
        .payload(&record.record[..record.record.len().min(most_bytes)])
        .headers(headers)
}
