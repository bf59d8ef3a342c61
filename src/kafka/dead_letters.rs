//! Sends rejected records to a topic, with their reasons and origins.

use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use super::Sender;
use crate::error::Result;
use crate::event::Rejected;
use crate::settings::Kafka;

/// A broker's default limit on a batch, less room for the headers.
const MOST_BYTES: usize = 900_000;

pub struct DeadLetters {
    sender: Sender,
    topic: String,
}

impl DeadLetters {
    pub fn new(kafka: &Kafka, topic: &str) -> Result<Self> {
        Ok(Self { sender: Sender::new(kafka, &[("message.timeout.ms", "10000")])?, topic: topic.into() })
    }

    /// Waits until they have arrived.
    pub fn send(&self, rejected: &[Rejected]) -> Result<()> {
        self.send_all(rejected).map_err(|error| error.about(format!("the dead-letter topic {}", self.topic)))
    }

    fn send_all(&self, rejected: &[Rejected]) -> Result<()> {
        for (number, record) in rejected.iter().enumerate() {
            self.sender.enqueue(dead_letter(&self.topic, number, record, MOST_BYTES))?;
        }
        self.sender.wait_for_deliveries()?;
        for (number, error) in self.sender.take_failures() {
            self.send_shorter(&rejected[number], error)?;
        }
        Ok(())
    }

    /// Halves a record until it fits. First tries it whole, as it may only have shared a batch that was too large.
    fn send_shorter(&self, record: &Rejected, mut error: KafkaError) -> Result<()> {
        let mut bytes = record.record.len().min(MOST_BYTES);
        while is_too_large(&error) {
            self.sender.enqueue(dead_letter(&self.topic, 0, record, bytes))?;
            self.sender.wait_for_deliveries()?;
            let Some((_, again)) = self.sender.take_failures().pop_first() else { return Ok(()) };
            error = again;
            if bytes == 0 {
                break;
            }
            bytes /= 2;
        }
        Err(error.into())
    }
}

fn is_too_large(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{MessageBatchTooLarge, MessageSizeTooLarge};
    matches!(error.rdkafka_error_code(), Some(MessageSizeTooLarge | MessageBatchTooLarge))
}

fn dead_letter<'a>(
    topic: &'a str,
    number: usize,
    record: &'a Rejected,
    most_bytes: usize,
) -> BaseRecord<'a, [u8], [u8], usize> {
    let partition = record.partition.unwrap_or(-1).to_string();
    let offset = record.position.to_string();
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
