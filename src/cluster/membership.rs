//! Membership of a consumer group, used only to learn which partitions are this node's. They are read elsewhere.

use std::time::Duration;

use super::link::KafkaLink;
use crate::clock::MonotonicClock;
use crate::error::Result;
use crate::kafka::{Assignor, GroupOptions, Member, Roster};

/// A member's client id is this and its address, which is how nodes find each other.
const CLIENT_PREFIX: &str = "tallyfold@";

pub fn client_id(address: &str) -> String {
    format!("{CLIENT_PREFIX}{address}")
}

/// The addresses of the nodes in the group that hands out the shards.
pub fn addresses(roster: &Roster, shuffle_topic: &str) -> Result<Vec<String>> {
    let ids = roster.client_ids(shuffle_topic, shuffle_topic)?;
    Ok(ids.iter().filter_map(|id| id.strip_prefix(CLIENT_PREFIX)).map(String::from).collect())
}

fn join(link: &KafkaLink, group: &str, topic: &str, assignor: Assignor) -> Result<Box<dyn Member>> {
    let client_id = client_id(&link.address);
    let session_timeout = link.session_timeout;
    link.brokers.join(&GroupOptions { group, topic, client_id: &client_id, assignor, session_timeout })
}

/// In the group that hands out the partitions of one source topic.
pub struct SourceMembership {
    pub member: Box<dyn Member>,
    clock: MonotonicClock,
}

impl SourceMembership {
    pub fn join(link: &KafkaLink, topic: &str) -> Result<Self> {
        let group = format!("{}.{topic}", link.shuffle_topic);
        Ok(Self { member: join(link, &group, topic, Assignor::RoundRobin)?, clock: link.clock.clone() })
    }

    /// Whether the group has taken longer than `patience` to say which partitions are this node's.
    pub fn is_overdue(&self, patience: Duration) -> bool {
        self.member.waiting_since().is_some_and(|since| self.clock.since(since) > patience)
    }
}

/// In the group that hands out the shards, which has the name of the shuffle topic.
pub struct ShardMembership {
    member: Box<dyn Member>,
    known_rebalances: u64,
}

impl ShardMembership {
    pub fn join(link: &KafkaLink) -> Result<Self> {
        let topic = &link.shuffle_topic;
        // Sticky, as a shard that moves has to be restored.
        Ok(Self { member: join(link, topic, topic, Assignor::CooperativeSticky)?, known_rebalances: 0 })
    }

    /// This node's shards, if the group has handed them out since the last call.
    pub fn take_new_shards(&mut self) -> Option<Vec<i32>> {
        let assignment = self.member.assignment();
        if assignment.rebalances == self.known_rebalances {
            return None;
        }
        self.known_rebalances = assignment.rebalances;
        // While Kafka is away no other node can take the shards, and the lease stops any that falls behind.
        if assignment.is_lost { None } else { Some(assignment.partitions) }
    }

    /// As of the last [`Self::take_new_shards`].
    pub fn has_joined(&self) -> bool {
        self.known_rebalances > 0
    }
}
