//! A member of a consumer group, with a thread that keeps it in the group and reports a refusal.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::deadline::Bounded;
use super::diagnostics::Diagnostics;
use super::properties::client_config;
use super::{Assignment, Assignor, GroupOptions, Member, MemberProof};
use crate::error::Result;
use crate::settings::Kafka;
use crate::stop::{Stop, Worker};
use crate::telemetry::{Severity, TELEMETRY};
use crate::watchdog::Pulse;

const WAIT: Duration = Duration::from_secs(10);
const POLL_TIME: Duration = Duration::from_millis(100);

/// What the last rebalance left.
#[derive(Default)]
struct Heard {
    assignment: Assignment,
    waiting_since: Option<Instant>,
}

#[derive(Default)]
struct RebalanceListener {
    heard: Mutex<Heard>,
    /// librdkafka forgets it before a rebalance ends.
    is_lost: AtomicBool,
    diagnostics: Diagnostics,
}

impl ClientContext for RebalanceListener {
    fn error(&self, error: KafkaError, reason: &str) {
        self.diagnostics.error(error, reason);
    }

    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.diagnostics.log(level, facility, message);
    }
}

impl ConsumerContext for RebalanceListener {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance) {
        let is_lost = matches!(rebalance, Rebalance::Revoke(_)) && consumer.assignment_lost();
        self.is_lost.store(is_lost, Ordering::Relaxed);
    }

    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance) {
        let assigned = consumer.assignment().unwrap_or_default();
        // The records are read by another client.
        let _ = consumer.pause(&assigned);
        let is_waiting = assigned.count() == 0 && !matches!(rebalance, Rebalance::Assign(_));
        let mut heard = self.heard.lock();
        let rebalances = heard.assignment.rebalances + 1;
        heard.assignment = Assignment {
            rebalances,
            partitions: assigned.elements().iter().map(|element| element.partition()).collect(),
            proof: consumer.group_metadata().map(|metadata| MemberProof(Arc::new(metadata))),
            is_lost: self.is_lost.load(Ordering::Relaxed),
        };
        if !is_waiting {
            heard.waiting_since = None;
        } else if heard.waiting_since.is_none() {
            heard.waiting_since = Some(Instant::now());
        }
    }
}

pub struct GroupConsumer {
    // In this order: the poller holds the consumer last, and closes it.
    consumer: Arc<Bounded<BaseConsumer<RebalanceListener>>>,
    _poller: Worker,
    topic: String,
}

impl GroupConsumer {
    pub fn join(kafka: &Kafka, options: &GroupOptions) -> Result<Self> {
        let timeout = options.session_timeout.as_millis().to_string();
        let defaults = [
            ("group.id", options.group),
            ("enable.auto.commit", "false"),
            ("session.timeout.ms", timeout.as_str()),
            ("heartbeat.interval.ms", "500"),
            ("topic.metadata.refresh.interval.ms", "2000"),
        ];
        let strategy = match options.assignor {
            Assignor::RoundRobin => "roundrobin",
            Assignor::CooperativeSticky => "cooperative-sticky",
        };
        let mut config = client_config(kafka, &defaults);
        // After the user's properties, which must not change these.
        config.set("client.id", options.client_id);
        config.set("partition.assignment.strategy", strategy);

        let consumer: BaseConsumer<RebalanceListener> = config.create_with_context(RebalanceListener::default())?;
        consumer.context().heard.lock().waiting_since = Some(Instant::now());
        consumer.subscribe(&[options.topic])?;
        let consumer = Arc::new(Bounded::new(consumer, kafka)?);
        let polled = consumer.clone();
        let subject = format!("group {}", options.group);
        let poller = Worker::spawn("group", move |stop| keep_polling(&polled, &subject, &stop));
        Ok(Self { consumer, _poller: poller, topic: options.topic.into() })
    }
}

impl Member for GroupConsumer {
    fn assignment(&self) -> Assignment {
        self.consumer.context().heard.lock().assignment.clone()
    }

    fn rebalances(&self) -> u64 {
        self.consumer.context().heard.lock().assignment.rebalances
    }

    fn waiting_since(&self) -> Option<Instant> {
        self.consumer.context().heard.lock().waiting_since
    }

    fn committed_metadata(&self, partitions: &[i32]) -> Result<BTreeMap<i32, String>> {
        let mut list = TopicPartitionList::new();
        for &partition in partitions {
            list.add_partition(&self.topic, partition);
        }
        let offsets = self
            .consumer
            .call("asking for the group's offsets", WAIT, |consumer| Ok(consumer.committed_offsets(list, WAIT)?))?;
        let mut found = BTreeMap::new();
        for element in offsets.elements() {
            element.error()?;
            if let Offset::Offset(_) = element.offset() {
                found.insert(element.partition(), element.metadata().to_owned());
            }
        }
        Ok(found)
    }
}

/// Rebalances happen inside `poll`. A refusal is a problem until the next one.
fn keep_polling(consumer: &BaseConsumer<RebalanceListener>, subject: &str, stop: &Stop) {
    let pulse = Pulse::resting(subject);
    let mut known_rebalances = 0;
    while !stop.is_set() {
        pulse.beat();
        if let Some(Err(error)) = consumer.poll(POLL_TIME)
            && let Some(refusal) = error.rdkafka_error_code().and_then(explain_refusal)
        {
            TELEMETRY.raise(subject, Severity::Problem, refusal);
        }
        let rebalances = consumer.context().heard.lock().assignment.rebalances;
        if rebalances != known_rebalances {
            known_rebalances = rebalances;
            TELEMETRY.resolve(subject);
        }
    }
}

/// `None` for an error that passes by itself.
fn explain_refusal(code: RDKafkaErrorCode) -> Option<String> {
    use RDKafkaErrorCode as Code;
    let remedy = match code {
        Code::GroupAuthorizationFailed => "; this node needs the permission Read on the group",
        Code::InvalidSessionTimeout => {
            "; cluster.session_timeout must be within the brokers' group.min.session.timeout.ms and group.max.session.timeout.ms"
        }
        Code::InconsistentGroupProtocol => "; other consumers use a group of this name",
        Code::InvalidGroupId | Code::GroupMaxSizeReached | Code::UnsupportedVersion | Code::Fatal => "",
        _ => return None,
    };
    Some(format!("Kafka refuses this node: {code}{remedy}"))
}
