//! Membership of a consumer group, used only to learn which partitions are this node's. They are read elsewhere.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, ConsumerGroupMetadata, Rebalance};
use rdkafka::error::RDKafkaErrorCode;

use super::{Setup, WAIT};
use crate::error::Result;
use crate::source::kafka::{Bounded, Quiet};
use crate::stop::Worker;
use crate::telemetry::{Severity, TELEMETRY};
use crate::watchdog::Pulse;

/// A member's client id is this and its address, which is how nodes find each other.
const CLIENT_PREFIX: &str = "tallyfold@";

#[derive(Clone, Default)]
pub struct Share {
    /// Grows with every rebalance.
    pub turn: u64,
    pub partitions: Vec<i32>,
    /// Proves to Kafka that these partitions were given to this member.
    pub proof: Option<Arc<ConsumerGroupMetadata>>,
    /// The client gave its partitions up by itself, as it does when it cannot reach the group's coordinator.
    pub is_lost: bool,
    /// Set from giving up every partition until the group hands some out again, or says that there are none.
    pub waiting_since: Option<Instant>,
}

#[derive(Default)]
pub struct Listener {
    share: Mutex<Share>,
    /// librdkafka forgets it before a rebalance ends.
    is_lost: AtomicBool,
    quiet: Quiet,
}

impl ClientContext for Listener {
    fn error(&self, error: rdkafka::error::KafkaError, reason: &str) {
        self.quiet.error(error, reason);
    }

    fn log(&self, level: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        self.quiet.log(level, facility, message);
    }
}

impl ConsumerContext for Listener {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance) {
        self.is_lost.store(matches!(rebalance, Rebalance::Revoke(_)) && consumer.assignment_lost(), Ordering::Relaxed);
    }

    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance) {
        let assigned = consumer.assignment().unwrap_or_default();
        let _ = consumer.pause(&assigned);
        let is_waiting = assigned.count() == 0 && !matches!(rebalance, Rebalance::Assign(_));
        let mut share = self.share.lock();
        *share = Share {
            turn: share.turn + 1,
            partitions: assigned.elements().iter().map(|element| element.partition()).collect(),
            proof: consumer.group_metadata().map(Arc::new),
            is_lost: self.is_lost.load(Ordering::Relaxed),
            waiting_since: is_waiting.then(|| share.waiting_since.unwrap_or_else(Instant::now)),
        };
    }
}

pub struct Membership {
    // In this order: the poller holds the consumer last, and closes it.
    pub consumer: Arc<Bounded<BaseConsumer<Listener>>>,
    _poller: Worker,
    group: String,
    topic: String,
}

impl Membership {
    pub fn join(setup: &Setup, group: &str, topic: &str, strategy: &str) -> Result<Self> {
        let timeout = setup.cluster.session_timeout.as_millis().to_string();
        let mut config = setup.kafka.client(&[
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("session.timeout.ms", &timeout),
            ("heartbeat.interval.ms", "500"),
            ("topic.metadata.refresh.interval.ms", "2000"),
        ]);
        config
            .set("client.id", format!("{CLIENT_PREFIX}{}", setup.cluster.advertise))
            .set("partition.assignment.strategy", strategy);
        let consumer: BaseConsumer<Listener> = config.create_with_context(Listener::default())?;
        consumer.context().share.lock().waiting_since = Some(Instant::now());
        consumer.subscribe(&[topic])?;
        let consumer = Arc::new(Bounded::new(consumer));
        let (polled, subject) = (consumer.clone(), format!("group {group}"));
        let poller = Worker::spawn("group", move |stop| {
            let (pulse, mut turn) = (Pulse::resting(&subject), 0);
            while !stop.is_set() {
                pulse.beat();
                if let Some(Err(error)) = polled.poll(Duration::from_millis(100))
                    && let Some(refusal) = error.rdkafka_error_code().and_then(explain_refusal)
                {
                    TELEMETRY.raise(&subject, Severity::Problem, refusal);
                }
                let latest = polled.context().share.lock().turn;
                if std::mem::replace(&mut turn, latest) != latest {
                    TELEMETRY.resolve(&subject);
                }
            }
        });
        Ok(Self { consumer, _poller: poller, group: group.into(), topic: topic.into() })
    }

    pub fn share(&self) -> Share {
        self.consumer.context().share.lock().clone()
    }

    pub fn turn(&self) -> u64 {
        self.consumer.context().share.lock().turn
    }

    /// Whether the group has taken far longer than a rebalance to say which partitions are this node's.
    pub fn is_overdue(&self, session_timeout: Duration) -> bool {
        self.consumer.context().share.lock().waiting_since.is_some_and(|since| since.elapsed() > 3 * session_timeout)
    }

    /// The addresses of the group's members. The group's own connection is held up during a rebalance, so
    /// `asker` should be another client.
    pub fn members(&self, asker: &Bounded<BaseConsumer<Quiet>>) -> Result<Vec<String>> {
        let (group, topic) = (self.group.clone(), self.topic.clone());
        asker.call("listing a group", 2 * WAIT / 5, move |asker| {
            while asker.poll(Duration::ZERO).is_some() {}
            // Only the brokers that the client knows are asked, and it forgets one that was down.
            asker.fetch_metadata(Some(&topic), WAIT / 5)?;
            let groups = asker.fetch_group_list(Some(&group), WAIT / 5)?;
            // An empty list is a null pointer, which the binding must not be asked to slice.
            let with_members = groups.groups().iter().filter(|group| !matches!(group.state(), "Empty" | "Dead" | ""));
            let members = with_members.flat_map(|group| group.members());
            Ok(members.filter_map(|member| member.client_id().strip_prefix(CLIENT_PREFIX)).map(String::from).collect())
        })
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
