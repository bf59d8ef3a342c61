//! Writes batches to the shuffle topic, in transactions.
//!
//! # Why each fact arrives once
//!
//! - Shards read only committed transactions, so they see all that was added since the last commit, or none of it.
//! - The splitter holds back records that are not full. A commit sends those first, so no part of a batch is left over.
//! - A router commits its source offsets in the same transaction. After a crash, either the facts are there and the
//!   offsets have moved, or neither, and the records are read again.
//! - Kafka refuses that commit if the source partitions have gone to another node, which reads the same records.
//! - A publisher's transactional id is the same after a restart, so Kafka aborts what its forerunner left open.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;
use rdkafka::consumer::ConsumerGroupMetadata;

use super::Setup;
use super::wire::Splitter;
use crate::error::Result;
use crate::event::Batch;
use crate::source::kafka::Sender;

/// Shards see nothing after an open transaction's first record, so none stays open for long.
const TRANSACTION_TIME: Duration = Duration::from_millis(200);

/// After an error, drop it: the next one with the same name aborts whatever this one left open.
pub struct Publisher {
    sender: Sender,
    topic: String,
    splitter: Splitter,
    open_since: Option<Instant>,
}

impl Publisher {
    pub fn new(setup: &Setup, name: &str) -> Result<Self> {
        let id = format!("{}/{}/{name}", setup.cluster.topic, setup.cluster.advertise);
        // What a dead node left open holds the shards up until this has passed.
        let timeout = setup.cluster.session_timeout.as_millis().to_string();
        let properties = [
            ("transactional.id", &*id),
            ("transaction.timeout.ms", &timeout),
            ("linger.ms", "1"),
            ("retry.backoff.ms", "10"),
        ];
        let sender = Sender::new(&setup.kafka.client(&properties))?;
        sender.init_transactions()?;
        let splitter = Splitter::new(setup.manifest.hash_key, setup.cluster.shards);
        Ok(Self { sender, topic: setup.cluster.topic.clone(), splitter, open_since: None })
    }

    pub fn add(&mut self, batch: Batch) -> Result<()> {
        if !self.is_open() {
            self.sender.begin_transaction()?;
            self.open_since = Some(Instant::now());
        }
        self.splitter.add(batch);
        self.send_full()
    }

    fn send_full(&mut self) -> Result<()> {
        for (shard, record) in self.splitter.full.drain(..) {
            self.sender.send(&self.topic, Some(shard as i32), &record)?;
        }
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        self.open_since.is_some()
    }

    pub fn is_due(&self) -> bool {
        self.open_since.is_some_and(|since| since.elapsed() >= TRANSACTION_TIME)
    }

    /// With `offsets`, Kafka refuses the commit if their partitions have since gone to another node.
    pub fn commit(&mut self, offsets: Option<(TopicPartitionList, Arc<ConsumerGroupMetadata>)>) -> Result<()> {
        if !self.is_open() {
            return Ok(());
        }
        self.open_since = None;
        self.splitter.close_all();
        self.send_full()?;
        if let Some((offsets, member)) = offsets {
            self.sender.add_offsets(offsets, member)?;
        }
        self.sender.commit_transaction()
    }

    /// By shard, the offset that it has to reach to hold what was committed since the last call.
    pub fn take_ends(&self) -> BTreeMap<u32, i64> {
        self.sender.take_ends().into_iter().map(|(partition, end)| (partition as u32, end)).collect()
    }
}
