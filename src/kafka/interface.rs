//! What a cluster needs of Kafka's consumer groups and transactions.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::Result;

pub trait Brokers: Send + Sync {
    /// Returns at once. The partitions come later, in the member's [`Assignment`].
    fn join(&self, options: &GroupOptions) -> Result<Box<dyn Member>>;

    /// Ends whatever transaction an earlier producer of this `id` left open, and fences that producer. Kafka aborts a
    /// transaction that stays open for longer than `timeout`.
    fn start_transactions(&self, id: &str, timeout: Duration) -> Result<Box<dyn Transactions>>;
}

/// A member of a consumer group. It is given partitions, but reads none of them.
pub trait Member: Send + Sync {
    /// As of the last rebalance that this member has heard of.
    fn assignment(&self) -> Assignment;

    /// [`Assignment::rebalances`], without a copy of the rest.
    fn rebalances(&self) -> u64;

    /// Set from joining, or giving up every partition, until the group hands some out or says that there are none.
    fn waiting_since(&self) -> Option<Instant>;

    /// The metadata of the group's offset, for those partitions that have one. Waits for any transaction that is
    /// still committing their offsets.
    fn committed_metadata(&self, partitions: &[i32]) -> Result<BTreeMap<i32, String>>;
}

/// A transactional producer. A call that failed may still take effect, so after an error, drop it.
pub trait Transactions: Send {
    fn begin(&mut self) -> Result<()>;

    /// Does not wait for the record to arrive. If it does not, a later call fails.
    fn send(&mut self, topic: &str, partition: i32, value: &[u8]) -> Result<()>;

    /// Kafka refuses them if the group has rebalanced since it gave out their proof.
    fn add_offsets(&mut self, offsets: GroupOffsets) -> Result<()>;

    fn commit(&mut self) -> Result<()>;

    /// By partition, the offset after the last record that has arrived since the last call.
    fn take_ends(&mut self) -> BTreeMap<i32, i64>;
}

pub struct GroupOptions<'a> {
    pub group: &'a str,
    pub topic: &'a str,
    pub client_id: &'a str,
    pub assignor: Assignor,
    pub session_timeout: Duration,
}

/// How a group shares partitions out.
#[derive(Clone, Copy)]
pub enum Assignor {
    /// Takes all back at each rebalance, and deals them out anew.
    RoundRobin,
    /// Moves as few as it can.
    CooperativeSticky,
}

/// The partitions that a group has given to one member.
#[derive(Clone, Default)]
pub struct Assignment {
    /// How many this member has heard of.
    pub rebalances: u64,
    pub partitions: Vec<i32>,
    pub proof: Option<MemberProof>,
    /// The client gave its partitions up by itself, as it does when it cannot reach the group's coordinator.
    pub is_lost: bool,
}

/// Proves to Kafka which member was given partitions, and in which of the group's generations. Only the [`Brokers`]
/// that gave it out can read it.
#[derive(Clone)]
pub struct MemberProof(pub(super) Arc<dyn Any + Send + Sync>);

/// Offsets for a transaction to commit on behalf of a member.
pub struct GroupOffsets {
    pub topic: String,
    pub by_partition: BTreeMap<i32, GroupOffset>,
    pub proof: MemberProof,
}

pub struct GroupOffset {
    /// The next one to read.
    pub offset: i64,
    pub metadata: String,
}
