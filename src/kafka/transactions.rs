//! A producer that writes in transactions.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::producer::Producer;
use rdkafka::{Offset, TopicPartitionList};

use super::{GroupOffsets, Sender, Transactions};
use crate::error::Result;
use crate::settings::Kafka;

/// For each step of a transaction.
const WAIT: Duration = Duration::from_secs(10);

pub struct TransactionalProducer {
    sender: Sender,
}

impl TransactionalProducer {
    pub fn start(kafka: &Kafka, id: &str, timeout: Duration) -> Result<Self> {
        let timeout = timeout.as_millis().to_string();
        let defaults = [
            ("transactional.id", id),
            ("transaction.timeout.ms", timeout.as_str()),
            ("linger.ms", "1"),
            ("retry.backoff.ms", "10"),
        ];
        let sender = Sender::new(kafka, &defaults)?;
        sender.producer.call("starting transactions", WAIT, |producer| Ok(producer.init_transactions(WAIT)?))?;
        Ok(Self { sender })
    }
}

impl Transactions for TransactionalProducer {
    fn begin(&mut self) -> Result<()> {
        self.sender.producer.call("beginning a transaction", WAIT, |producer| Ok(producer.begin_transaction()?))
    }

    fn send(&mut self, topic: &str, partition: i32, value: &[u8]) -> Result<()> {
        self.sender.send(topic, Some(partition), value)
    }

    fn add_offsets(&mut self, offsets: GroupOffsets) -> Result<()> {
        let mut list = TopicPartitionList::new();
        for (&partition, own) in &offsets.by_partition {
            let mut element = list.add_partition(&offsets.topic, partition);
            element.set_offset(Offset::Offset(own.offset))?;
            element.set_metadata(&own.metadata);
        }
        let member = offsets.proof.0.downcast::<ConsumerGroupMetadata>().expect("a real group gave the proof");
        self.sender.producer.call("adding offsets to a transaction", WAIT, move |producer| {
            Ok(producer.send_offsets_to_transaction(&list, &member, WAIT)?)
        })
    }

    fn commit(&mut self) -> Result<()> {
        self.sender.flush()?;
        self.sender.producer.call("committing a transaction", WAIT, |producer| Ok(producer.commit_transaction(WAIT)?))
    }

    fn take_ends(&mut self) -> BTreeMap<i32, i64> {
        self.sender.take_ends()
    }
}
