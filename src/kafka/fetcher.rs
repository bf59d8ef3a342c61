//! Reads given partitions from given offsets, in batches. It never joins a group.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;

use super::deadline::Bounded;
use super::identity::Identity;
use super::properties::client_config;
use super::raw::{self, Message, Queue};
use super::{Cursor, LastRecord};
use crate::error::{Kind, Result, unavailable};
use crate::settings::Kafka;

pub struct Fetcher(Bounded<BaseConsumer<Identity>>);

/// Records, and where they leave each partition that they are from.
pub struct Fetched<'f> {
    pub records: Vec<Message<'f>>,
    pub cursors: BTreeMap<i32, Cursor>,
    /// By partition, the offset after the last ones that held no record, as transactions and compaction leave them.
    pub skipped_to: BTreeMap<i32, i64>,
    pub last_records: BTreeMap<i32, LastRecord>,
    /// Some partition has no more to give for now.
    pub reached_end: bool,
}

pub struct Stream<'f> {
    consumer: &'f BaseConsumer<Identity>,
    queue: Queue<'f>,
    events: Queue<'f>,
    topic_id: String,
    cursors: BTreeMap<i32, Cursor>,
    /// Those that are still to be read again and compared.
    expected: BTreeMap<i32, LastRecord>,
    /// Set when [`Self::next`] fails because the log is another than was read.
    pub diverged: Option<Divergence>,
}

/// Where a partition has other records than those that were read.
#[derive(Clone, Copy)]
pub struct Divergence {
    pub partition: i32,
    /// The first such offset, or `i64::MAX` if that is not known.
    pub offset: i64,
}

impl Fetcher {
    /// `queued_kib` bounds what is fetched ahead.
    pub fn new(kafka: &Kafka, queued_kib: &str) -> Result<Self> {
        let mut config = client_config(
            kafka,
            &[
                ("group.id", &kafka.group),
                ("auto.offset.reset", "error"),
                ("enable.auto.commit", "false"),
                ("enable.auto.offset.store", "false"),
                // Transaction markers and compaction leave gaps in offsets; this event says where the end really is.
                ("enable.partition.eof", "true"),
                ("check.crcs", "true"),
                ("fetch.queue.backoff.ms", "1"),
                ("fetch.wait.max.ms", "100"),
                ("fetch.error.backoff.ms", "100"),
                ("fetch.max.bytes", "4194304"),
                // It also bounds a batch once decompressed, for which librdkafka triples its buffer until that fits.
                ("receive.message.max.bytes", "1000000000"),
                ("queued.min.messages", "50000"),
                ("queued.max.messages.kbytes", queued_kib),
            ],
        );
        Ok(Self(Bounded::new(Identity::ask_for_ids(&mut config).create_with_context(Identity::default())?, kafka)?))
    }

    pub fn start(&self, topic: &str, topic_id: &str, cursors: &BTreeMap<i32, Cursor>) -> Result<Stream<'_>> {
        self.resume(topic, topic_id, cursors, BTreeMap::new())
    }

    /// Like `start`, but fails unless the log still has the `expected` records.
    pub fn resume(
        &self,
        topic: &str,
        topic_id: &str,
        cursors: &BTreeMap<i32, Cursor>,
        expected: BTreeMap<i32, LastRecord>,
    ) -> Result<Stream<'_>> {
        let queue = Queue::new(&self.0);
        let mut list = TopicPartitionList::new();
        for (&partition, cursor) in cursors {
            queue.take_over(&self.0, topic, partition)?;
            let first = expected.get(&partition).map_or(cursor.offset, |last| last.offset);
            raw::add_start(&mut list, topic, partition, first, cursor.epoch)?;
        }
        self.0.call("assigning partitions", Duration::from_secs(10), move |consumer| Ok(consumer.assign(&list)?))?;
        let consumer = &*self.0;
        let events = Queue::of_events(&self.0);
        Ok(Stream {
            consumer,
            queue,
            events,
            topic_id: topic_id.into(),
            cursors: cursors.clone(),
            expected,
            diverged: None,
        })
    }
}

/// The offset from which the log is another than was read, which librdkafka gives only in its message. A broker that
/// was restored from a snapshot knows nothing of the epoch, and so cannot say where.
fn diverging_offset(message: &str) -> Option<i64> {
    if message.contains("No epoch found") {
        return Some(i64::MAX);
    }
    let (_, rest) = message.split_once("truncation detected")?.1.split_once("end offset is ")?;
    rest.split(' ').next()?.parse().ok()
}

/// The last offset in `run` that does not follow the one before. The first should be `expected`.
fn last_skip(expected: i64, run: &[Message]) -> Option<i64> {
    if run[run.len() - 1].offset() - expected < run.len() as i64 {
        return None;
    }
    for [before, after] in run.array_windows::<2>().rev() {
        if after.offset() > before.offset() + 1 {
            return Some(after.offset());
        }
    }
    Some(run[0].offset())
}

impl<'f> Stream<'f> {
    /// Returns within `wait`, with or without records.
    pub fn next(&mut self, most: usize, wait: Duration) -> Result<Fetched<'f>> {
        let mut fetched = Fetched {
            records: self.queue.take(most, wait),
            cursors: BTreeMap::new(),
            skipped_to: BTreeMap::new(),
            last_records: BTreeMap::new(),
            reached_end: false,
        };
        // After taking: a fetch names its topic by id (from Kafka 3.1), so a change is logged before its records.
        self.serve_events()?;
        if !fetched.records.is_empty() && !self.consumer.context().is(&self.topic_id) {
            return Err(unavailable("the topic was deleted and created again"));
        }
        if !self.expected.is_empty() {
            fetched.records = self.without_expected(fetched.records)?;
        }
        let runs = fetched
            .records
            .chunk_by(|a, b| a.partition() == b.partition() && a.error().is_none() && b.error().is_none());
        for run in runs {
            let last = &run[run.len() - 1];
            let cursor = match last.error() {
                None => {
                    fetched
                        .last_records
                        .insert(last.partition(), LastRecord { offset: last.offset(), timestamp: last.timestamp() });
                    Cursor { offset: last.offset() + 1, epoch: last.leader_epoch(), truncated_to: None }
                }
                Some(RDKafkaErrorCode::PartitionEOF) => {
                    fetched.reached_end = true;
                    // The markers that this passes may be of a later epoch than the last record.
                    match self.cursors.get(&last.partition()) {
                        Some(&cursor) if cursor.offset >= last.offset() => cursor,
                        _ => Cursor::at(last.offset()),
                    }
                }
                Some(code) => {
                    let text = String::from_utf8_lossy(last.payload());
                    self.diverged =
                        diverging_offset(&text).map(|offset| Divergence { partition: last.partition(), offset });
                    return Err(unavailable(format!("Kafka: {code}: {text}")));
                }
            };
            let before = self.cursors.insert(last.partition(), cursor);
            if let Some(offset) = before.and_then(|before| last_skip(before.offset, run)) {
                fetched.skipped_to.insert(last.partition(), offset);
            }
            if before != Some(cursor) {
                fetched.cursors.insert(last.partition(), cursor);
            }
        }
        if fetched.reached_end {
            fetched.records.retain(|message| message.error().is_none());
        }
        Ok(fetched)
    }

    fn without_expected(&mut self, records: Vec<Message<'f>>) -> Result<Vec<Message<'f>>> {
        let mut new = Vec::with_capacity(records.len());
        for record in records {
            let partition = record.partition();
            let Some(&expected) = self.expected.get(&partition).filter(|_| record.error().is_none()) else {
                new.push(record);
                continue;
            };
            if record.offset() >= self.cursors[&partition].offset {
                self.expected.remove(&partition);
                new.push(record);
            } else if expected != (LastRecord { offset: record.offset(), timestamp: record.timestamp() }) {
                self.diverged = Some(Divergence { partition, offset: i64::MAX });
                return Err(unavailable(format!("partition {partition} has other records than those that were read")));
            } else if expected.offset + 1 == self.cursors[&partition].offset {
                self.expected.remove(&partition);
            }
        }
        Ok(new)
    }

    /// The binding's `poll` gives `None` for a log line too, so that does not show that all were served.
    fn serve_events(&self) -> Result<()> {
        while !self.events.is_empty() {
            if let Some(Ok(_)) = self.consumer.poll(Duration::ZERO) {
                return Err(Kind::Failed.error("librdkafka delivered a record to the wrong queue"));
            }
        }
        Ok(())
    }
}
