//! Asks the brokers about a topic, over connections of its own, so that no fetch holds a question up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};

use super::deadline::Bounded;
use super::diagnostics::Diagnostics;
use super::properties::client_config;
use super::raw::{Handle, Queue};
use super::topic_description::{Description, Permission, describe};
use super::{Cursor, Log};
use crate::clock::Moment;
use crate::error::{Result, unavailable};
use crate::settings::Kafka;

const WAIT: Duration = Duration::from_secs(3);
/// For all the requests of one look at a topic.
const LOOK_TIME: Duration = Duration::from_secs(20);

pub struct Probe {
    asker: Bounded<Asker>,
    config: rdkafka::ClientConfig,
    kafka: Kafka,
    /// Made for the first report.
    reporter: OnceLock<Bounded<BaseConsumer<Diagnostics>>>,
}

struct Asker {
    consumer: BaseConsumer<Diagnostics>,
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

impl Handle for Asker {
    fn handle(&self) -> *mut rdkafka::bindings::rd_kafka_t {
        self.consumer.handle()
    }
}

impl Asker {
    /// Puts the client's own complaint in the place of a timeout.
    fn with_cause<T>(&self, outcome: rdkafka::error::KafkaResult<T>) -> Result<T> {
        let events = Queue::of_events(&self.consumer);
        while !events.is_empty() {
            self.consumer.poll(Duration::ZERO);
        }
        match (outcome, self.consumer.context().take_complaint()) {
            (Ok(found), _) => Ok(found),
            (Err(_), Some(complaint)) => Err(unavailable(format!("Kafka: {complaint}"))),
            (Err(error), None) => Err(error.into()),
        }
    }

    /// librdkafka goes on trying after a refusal, and reports it only as a complaint. So `ask` waits longer each time.
    fn until_refused<T>(&self, ask: impl Fn(Duration) -> rdkafka::error::KafkaResult<T>) -> Result<T> {
        let mut wait = Duration::from_millis(200);
        let mut cause: Option<crate::error::Error> = None;
        loop {
            let error = match self.with_cause(ask(wait)) {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let words = error.message.to_lowercase();
            let is_refusal = words.contains("authentication") || words.contains("authorization");
            // A complaint is not made twice.
            let error = cause.filter(|_| words.contains("error: ") && !is_refusal).unwrap_or(error);
            if is_refusal || wait > WAIT {
                return Err(error);
            }
            cause = Some(error);
            wait *= 2;
        }
    }

    fn layout(&self) -> Result<Layout> {
        let metadata = self.with_cause(self.consumer.fetch_metadata(Some(&self.topic), WAIT))?;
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
            let found = match self.consumer.offsets_for_times(list, WAIT) {
                Ok(found) => found,
                Err(error) => {
                    failure = error.into();
                    continue;
                }
            };
            for element in found.elements() {
                let partition = element.partition() as usize;
                match (element.error(), element.offset()) {
                    (Ok(()), Offset::Offset(offset)) => offsets[partition] = Some(offset),
                    (Ok(()), _) if matches!(at, Offset::Offset(_)) => offsets[partition] = Some(-1),
                    (Ok(()), _) => failure = unavailable("Kafka gave no offset"),
                    (Err(error), _) => failure = error.into(),
                }
            }
        }
        for (leader, offset) in layout.leaders.iter_mut().zip(&offsets) {
            if offset.is_none() {
                *leader = None;
            }
        }
        if offsets.iter().all(Option::is_none) { Err(failure) } else { Ok(offsets) }
    }

    fn topic_id(&self, layout: &Layout) -> Result<String> {
        Ok(self.describe(layout, false)?.id)
    }

    fn describe(&self, layout: &Layout, with_permissions: bool) -> Result<Description> {
        let mut outcome = Err(unavailable("no partition has a leader"));
        for broker in BTreeSet::from_iter(layout.leaders.iter().flatten()) {
            outcome = describe(&self.consumer, &self.topic, *broker, WAIT, with_permissions);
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

/// The message of the error for a topic that is missing.
pub const MISSING_TOPIC: &str = "the topic does not exist yet";

fn missing() -> crate::error::Error {
    unavailable(MISSING_TOPIC)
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
        let mut config = client_config(kafka, &[("group.id", kafka.group.as_str()), ("enable.auto.commit", "false")]);
        let consumer = config.set("isolation.level", level).create_with_context(Diagnostics::default())?;
        let asker = Bounded::new(Asker { consumer, topic: topic.into() }, kafka)?;
        Ok(Self { asker, config, kafka: kafka.clone(), reporter: OnceLock::new() })
    }

    /// How many brokers there are. This asks about no topic, and so needs no permission.
    pub fn brokers(&self) -> Result<usize> {
        self.asker.call("asking for the brokers", LOOK_TIME, |asker| {
            Ok(asker.until_refused(|wait| asker.consumer.fetch_metadata(None, wait))?.brokers().len())
        })
    }

    /// What this client may do with the topic. `None` if the brokers do not tell.
    pub fn permissions(&self) -> Result<Option<Vec<Permission>>> {
        let ask = |asker: &Asker| Ok(asker.describe(&asker.layout()?, true)?.permissions);
        self.asker.call("describing the topic", LOOK_TIME, ask)
    }

    /// Reads an offset of the group `kafka.group`, which changes nothing.
    pub fn try_group(&self) -> Result<()> {
        self.asker.call("asking for a group's offsets", LOOK_TIME, |asker| {
            let mut list = TopicPartitionList::new();
            list.add_partition(&asker.topic, 0);
            asker.until_refused(|wait| asker.consumer.committed_offsets(list.clone(), wait))?;
            Ok(())
        })
    }

    /// The offset in each partition at `moment`. A time after the last record gives -1, and a partition whose leader
    /// does not answer `None`.
    pub fn offsets(&self, moment: Moment) -> Result<Vec<Option<i64>>> {
        let at = match moment {
            Moment::Earliest => Offset::Beginning,
            Moment::Latest => Offset::End,
            // In Kafka's lookup, an offset stands for a time.
            Moment::At(millis) => Offset::Offset(millis),
        };
        self.asker.call("asking for offsets", LOOK_TIME, move |asker| asker.offsets(&mut asker.layout()?, at))
    }

    pub fn log(&self) -> Result<Log> {
        self.asker.call("describing the topic", LOOK_TIME, Asker::log)
    }

    /// Tells the consumer group, only so that lag tools work.
    pub fn report(&self, cursors: &BTreeMap<i32, Cursor>) -> Result<()> {
        let mut list = TopicPartitionList::new();
        for (&partition, cursor) in cursors {
            list.add_partition_offset(&self.asker.topic, partition, Offset::Offset(cursor.offset))?;
        }
        let reporter = self.reporter()?;
        while reporter.poll(Duration::ZERO).is_some() {}
        Ok(reporter.commit(&list, CommitMode::Async)?)
    }

    fn reporter(&self) -> Result<&BaseConsumer<Diagnostics>> {
        if let Some(reporter) = self.reporter.get() {
            return Ok(reporter);
        }
        let reporter = Bounded::new(self.config.create_with_context(Diagnostics::default())?, &self.kafka)?;
        Ok(self.reporter.get_or_init(|| reporter))
    }
}
