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
use std::time::{Duration, Instant};

use super::link::KafkaLink;
use super::wire::Splitter;
use crate::clock::MonotonicClock;
use crate::error::Result;
use crate::event::Batch;
use crate::kafka::{GroupOffsets, Transactions};

/// Shards see nothing after an open transaction's first record, so none stays open for long.
const TRANSACTION_TIME: Duration = Duration::from_millis(200);

/// After an error, drop it: the next one with the same name aborts whatever this one left open.
pub struct Publisher {
    producer: Box<dyn Transactions>,
    clock: MonotonicClock,
    topic: String,
    splitter: Splitter,
    open_since: Option<Instant>,
}

impl Publisher {
    pub fn new(link: &KafkaLink, name: &str) -> Result<Self> {
        let id = format!("{}/{}/{name}", link.shuffle_topic, link.address);
        // What a dead node left open holds the shards up until this has passed.
        let timeout = link.session_timeout;
        Ok(Self {
            producer: link.brokers.start_transactions(&id, timeout)?,
            clock: link.clock.clone(),
            topic: link.shuffle_topic.clone(),
            splitter: Splitter::new(link.hash_key, link.shards),
            open_since: None,
        })
    }

    pub fn add(&mut self, batch: Batch) -> Result<()> {
        if !self.is_open() {
            self.producer.begin()?;
            self.open_since = Some(self.clock.now());
        }
        self.splitter.add(batch);
        self.send_full()
    }

    fn send_full(&mut self) -> Result<()> {
        for (shard, record) in self.splitter.full.drain(..) {
            self.producer.send(&self.topic, shard as i32, &record)?;
        }
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        self.open_since.is_some()
    }

    pub fn is_due(&self) -> bool {
        self.open_since.is_some_and(|since| self.clock.since(since) >= TRANSACTION_TIME)
    }

    /// With `offsets`, Kafka refuses the commit if their partitions have since gone to another node.
    pub fn commit(&mut self, offsets: Option<GroupOffsets>) -> Result<()> {
        if !self.is_open() {
            return Ok(());
        }
        self.open_since = None;
        self.splitter.close_all();
        self.send_full()?;
        if let Some(offsets) = offsets {
            self.producer.add_offsets(offsets)?;
        }
        self.producer.commit()
    }

    /// By shard, the offset that it has to reach to hold what was committed since the last call.
    pub fn take_ends(&mut self) -> BTreeMap<u32, i64> {
        self.producer.take_ends().into_iter().map(|(partition, end)| (partition as u32, end)).collect()
    }
}
