//! Asks the brokers about a topic, over connections of its own, so that no fetch holds a question up.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::position::{Log, Position};
use super::{Bounded, raw};
use crate::error::{Result, unavailable};
use crate::settings::Kafka;

const WAIT: Duration = Duration::from_secs(3);
/// For all the requests of one look at a topic.
const LOOK_TIME: Duration = Duration::from_secs(20);

/// Keeps the client's last complaint, which says more than a timeout does, and keeps an outage out of the log.
#[derive(Default)]
pub struct Quiet(Mutex<Option<String>>);

impl ClientContext for Quiet {
    fn error(&self, _: KafkaError, reason: &str) {
        tracing::debug!(reason, "Kafka client");
        if !reason.contains("brokers are down") {
            *self.0.lock() = Some(reason.into());
        }
    }

    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
    }
}

impl ConsumerContext for Quiet {}

pub struct Probe {
    asker: Bounded<Asker>,
    config: rdkafka::ClientConfig,
    /// Made for the first report.
    reporter: OnceLock<BaseConsumer<Quiet>>,
}

struct Asker {
    consumer: BaseConsumer<Quiet>,
    topic: String,
}

/// Where a topic's partitions are.
struct Layout {
    /// By partition.
    leaders: Vec<Option<i32>>,
    brokers: usize,
    replicas: usize,
}

impl Drop for Probe {
    /// Closing waits for a report that is under way, for as long as its broker is gone. Nothing may wait for that.
    fn drop(&mut self) {
        if let Some(reporter) = self.reporter.take() {
            std::thread::spawn(move || drop(reporter));
        }
    }
}

impl Asker {
    fn layout(&self) -> Result<Layout> {
        let metadata = self.consumer.fetch_metadata(Some(&self.topic), WAIT);
        while self.consumer.poll(Duration::ZERO).is_some() {}
        let complaint = self.consumer.context().0.lock().take();
        let metadata =
            metadata.map_err(|error| complaint.map_or(error.into(), |why| unavailable(format!("Kafka: {why}"))))?;
        let topic = metadata.topics().first().ok_or_else(missing)?;
        match topic.error().map(RDKafkaErrorCode::from) {
            None => {}
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => return Err(missing()),
            Some(code) => return Err(unavailable(format!("Kafka: {code}"))),
        }
        let mut leaders = vec![None; topic.partitions().len()];
        for partition in topic.partitions() {
            if let Some(leader) = leaders.get_mut(partition.id() as usize) {
                *leader = Some(partition.leader()).filter(|&id| id >= 0);
            }
        }
        let replicas = topic.partitions().iter().map(|partition| partition.replicas().len()).min().unwrap_or(0);
        Ok(Layout { leaders, brokers: metadata.brokers().len(), replicas })
    }

    /// Asks each leader apart, so that one that is away costs only its own partitions, which it takes out of `layout`.
    fn offsets(&self, layout: &mut Layout, at: Offset) -> Result<Vec<Option<i64>>> {
        let mut offsets = vec![None; layout.leaders.len()];
        let mut failure = unavailable("no partition has a leader");
        for leader in BTreeSet::from_iter(layout.leaders.iter().flatten().copied()) {
            let mut list = TopicPartitionList::new();
            for (partition, _) in (0..).zip(&layout.leaders).filter(|(_, own)| **own == Some(leader)) {
                list.add_partition_offset(&self.topic, partition, at)?;
            }
            match self.consumer.offsets_for_times(list, WAIT) {
                Ok(found) => {
                    for element in found.elements() {
                        match (element.error(), element.offset()) {
                            (Ok(()), Offset::Offset(offset)) => offsets[element.partition() as usize] = Some(offset),
                            (Ok(()), _) if matches!(at, Offset::Offset(_)) => {
                                offsets[element.partition() as usize] = Some(-1)
                            }
                            (Ok(()), _) => failure = unavailable("Kafka gave no offset"),
                            (Err(error), _) => failure = error.into(),
                        }
                    }
                }
                Err(error) => failure = error.into(),
            }
        }
        for (leader, offset) in layout.leaders.iter_mut().zip(&offsets) {
            leader.take_if(|_| offset.is_none());
        }
        if offsets.iter().all(Option::is_none) { Err(failure) } else { Ok(offsets) }
    }

    fn topic_id(&self, layout: &Layout) -> Result<String> {
        let mut outcome = Err(unavailable("no partition has a leader"));
        for broker in BTreeSet::from_iter(layout.leaders.iter().flatten()) {
            outcome = raw::topic_id(&self.consumer, &self.topic, *broker, WAIT);
            if outcome.is_ok() {
                break;
            }
        }
        outcome?.ok_or_else(missing)
    }

    fn log(&self) -> Result<Log> {
        let mut layout = self.layout()?;
        let topic_id = self.topic_id(&layout)?;
        let starts = self.offsets(&mut layout, Offset::Beginning)?;
        let ends = self.offsets(&mut layout, Offset::End)?;
        let cluster_id =
            self.consumer.client().fetch_cluster_id(WAIT).ok_or_else(|| unavailable("Kafka gave no cluster id"))?;
        // Offsets of a topic that was created again meanwhile would look like a truncation.
        if self.topic_id(&layout)? != topic_id {
            return Err(unavailable("the topic was deleted"));
        }
        let offsets = starts.into_iter().zip(ends).map(|(start, end)| Some(start?..end?)).collect();
        Ok(Log { cluster_id, topic_id, offsets, replicas: layout.replicas, brokers: layout.brokers })
    }
}

fn missing() -> crate::error::Error {
    unavailable("the topic does not exist yet")
}

impl Probe {
    /// A log ends for it after the last record, committed or not.
    pub fn new(kafka: &Kafka, topic: &str) -> Result<Self> {
        Self::isolated(kafka, topic, "read_uncommitted")
    }

    /// A log ends for it where the first open transaction starts.
    pub fn of_committed(kafka: &Kafka, topic: &str) -> Result<Self> {
        Self::isolated(kafka, topic, "read_committed")
    }

    fn isolated(kafka: &Kafka, topic: &str, level: &str) -> Result<Self> {
        let mut config = kafka.client(&[("group.id", &kafka.group), ("enable.auto.commit", "false")]);
        let consumer = config.set("isolation.level", level).create_with_context(Quiet::default())?;
        Ok(Self { asker: Bounded::new(Asker { consumer, topic: topic.into() }), config, reporter: OnceLock::new() })
    }

    /// The offset in each partition for `Beginning`, `End`, or a time. A time after the last record gives -1, and a
    /// partition whose leader does not answer `None`.
    pub fn offsets(&self, at: Offset) -> Result<Vec<Option<i64>>> {
        self.asker.call("asking for offsets", LOOK_TIME, move |asker| asker.offsets(&mut asker.layout()?, at))
    }

    pub fn log(&self) -> Result<Log> {
        self.asker.call("describing the topic", LOOK_TIME, Asker::log)
    }

    /// Tells the consumer group, only so that lag tools work.
    pub fn report(&self, position: &Position) -> Result<()> {
        let mut list = TopicPartitionList::new();
        for (&partition, cursor) in &position.cursors {
            list.add_partition_offset(&self.asker.topic, partition, Offset::Offset(cursor.offset))?;
        }
        if self.reporter.get().is_none() {
            let _ = self.reporter.set(self.config.create_with_context(Quiet::default())?);
        }
        self.reporter.get().iter().try_for_each(|reporter| {
            while reporter.poll(Duration::ZERO).is_some() {}
            Ok(reporter.commit(&list, CommitMode::Async)?)
        })
    }
}
