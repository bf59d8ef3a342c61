//! Kafka in memory, for tests: one consumer group, one topic that transactions write to, and a clock.
//!
//! Nothing happens by itself. A test moves the time and lets members poll, and faults are drawn from its seed. The fake
//! refuses only what Kafka refuses, so a caller that misuses it gets records twice, or loses them.

mod group;
mod transactions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::Mutex;

use super::{Assignment, Brokers, GroupOffsets, GroupOptions, Member, Transactions};
use crate::clock::MonotonicClock;
use crate::error::{Error, Result, unavailable};
use group::FakeGroup;
use transactions::{Coordinator, Request, Step};

/// Of the group, and of every transaction.
pub const SESSION_TIMEOUT: Duration = Duration::from_secs(10);

/// What went wrong, so that a test can check that it has met it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Incident {
    /// A call failed, and had no effect.
    Refused,
    /// A record was taken, and never arrived.
    LostLeader,
    /// The coordinator aborted an open transaction of its own accord.
    Aborted,
    TransactionTimedOut,
    /// A producer's epoch was over.
    Fenced,
    /// A call failed at its deadline, with its request still under way.
    Hung,
    /// A transaction committed, and its caller got an error.
    CommittedUnheard,
    /// A transaction committed after its caller had given up.
    CommittedLate,
    RebalancedDuringCall,
    /// Offsets came with a proof from before a rebalance.
    StaleProof,
    /// Offsets were asked for while a transaction was committing them.
    UnstableOffsets,
}

#[derive(Clone, Copy)]
enum Fault {
    Refusal,
    LostAnswer,
    Hang,
    Abort,
    Rebalance,
}

#[derive(Clone)]
pub struct FakeKafka(Arc<Mutex<World>>);

struct World {
    rng: Rng,
    now: Instant,
    fault_percent: u32,
    group: FakeGroup,
    coordinator: Coordinator,
    /// Of calls that hung.
    under_way: Vec<Request>,
    incidents: BTreeSet<Incident>,
}

impl World {
    fn fail(&mut self, incident: Incident) -> Error {
        self.incidents.insert(incident);
        unavailable(format!("{incident:?}"))
    }

    fn draw_fault(&mut self) -> Option<Fault> {
        if self.rng.u32(..100) >= self.fault_percent {
            return None;
        }
        self.rng.choice([Fault::Refusal, Fault::LostAnswer, Fault::Hang, Fault::Abort, Fault::Rebalance])
    }

    fn rebalance(&mut self) {
        self.group.rebalance(&mut self.rng);
    }

    fn apply(&mut self, request: Request) -> Result<()> {
        match self.coordinator.apply(request, self.group.generation, self.now) {
            Ok(()) => Ok(()),
            Err(incident) => Err(self.fail(incident)),
        }
    }

    fn deliver_some_hung_requests(&mut self) {
        for request in std::mem::take(&mut self.under_way) {
            if self.rng.u32(..4) > 0 {
                self.under_way.push(request);
                continue;
            }
            let is_commit = matches!(request.step, Step::Commit);
            let outcome = self.apply(request);
            if is_commit && outcome.is_ok() {
                self.incidents.insert(Incident::CommittedLate);
            }
        }
    }

    fn call(&mut self, request: Request) -> Result<()> {
        self.deliver_some_hung_requests();
        match self.draw_fault() {
            None => self.apply(request),
            Some(Fault::Refusal) => Err(self.fail(Incident::Refused)),
            Some(Fault::LostAnswer) => {
                let is_commit = matches!(request.step, Step::Commit);
                self.apply(request)?;
                if is_commit {
                    self.incidents.insert(Incident::CommittedUnheard);
                }
                Err(unavailable("the answer was lost"))
            }
            Some(Fault::Hang) => {
                self.under_way.push(request);
                Err(self.fail(Incident::Hung))
            }
            Some(Fault::Abort) => {
                if self.coordinator.abort_begun_by(self.now) {
                    self.incidents.insert(Incident::Aborted);
                }
                self.apply(request)
            }
            Some(Fault::Rebalance) => {
                self.rebalance();
                self.incidents.insert(Incident::RebalancedDuringCall);
                self.apply(request)
            }
        }
    }

    fn advance(&mut self, time: Duration) {
        self.now += time;
        self.deliver_some_hung_requests();
        let long_ago = self.now - SESSION_TIMEOUT;
        if self.coordinator.abort_begun_by(long_ago) {
            self.incidents.insert(Incident::TransactionTimedOut);
        }
        if self.group.expel_silent_before(long_ago) {
            self.rebalance();
        }
    }

    fn poll(&mut self, client_id: &str) {
        if !self.group.has(client_id) {
            self.group.admit(client_id, self.now);
            self.rebalance();
        }
        self.group.heartbeat(client_id, self.now);
    }
}

impl FakeKafka {
    /// The group hands out so many `partitions`.
    pub fn new(seed: u64, partitions: usize) -> Self {
        Self(Arc::new(Mutex::new(World {
            rng: Rng::with_seed(seed),
            // Only an origin, with room to count back from it.
            now: Instant::now() + SESSION_TIMEOUT,
            fault_percent: 0,
            group: FakeGroup::new(partitions),
            coordinator: Coordinator::default(),
            under_way: Vec::new(),
            incidents: BTreeSet::new(),
        })))
    }

    pub fn clock(&self) -> MonotonicClock {
        let world = self.0.clone();
        MonotonicClock::new(move || world.lock().now)
    }

    /// Hung requests may arrive, old transactions are aborted, and silent members are put out of the group.
    pub fn advance(&self, time: Duration) {
        self.0.lock().advance(time);
    }

    /// So many calls in a hundred meet a fault.
    pub fn set_fault_percent(&self, percent: u32) {
        self.0.lock().fault_percent = percent;
    }

    /// Members hear of it when they poll.
    pub fn rebalance(&self) {
        self.0.lock().rebalance();
    }

    /// A member's heartbeat. It joins if it is not in the group, and hears of its partitions.
    pub fn poll(&self, client_id: &str) {
        self.0.lock().poll(client_id);
    }

    /// A member gives its partitions up by itself, as after a session timeout without its coordinator.
    pub fn lose_assignment(&self, client_id: &str) {
        let mut world = self.0.lock();
        let now = world.now;
        world.group.lose_assignment(client_id, now);
    }

    /// The client id that the group has given a partition to.
    pub fn owner(&self, partition: usize) -> Option<String> {
        self.0.lock().group.owners[partition].clone()
    }

    pub fn group_offset(&self, partition: i32) -> Option<i64> {
        self.0.lock().coordinator.offsets.get(&partition).map(|committed| committed.offset)
    }

    /// As Kafka does after a week without members.
    pub fn expire_group_offsets(&self) {
        self.0.lock().coordinator.offsets.clear();
    }

    /// The records of all partitions that have been committed since the last call, in the order of their commits.
    pub fn take_committed(&self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.0.lock().coordinator.committed)
    }

    pub fn incidents(&self) -> BTreeSet<Incident> {
        self.0.lock().incidents.clone()
    }
}

impl Brokers for FakeKafka {
    fn join(&self, options: &GroupOptions) -> Result<Box<dyn Member>> {
        assert_eq!(options.session_timeout, SESSION_TIMEOUT);
        let mut world = self.0.lock();
        let now = world.now;
        world.group.start_client(options.client_id, now);
        Ok(Box::new(FakeMember { kafka: self.clone(), client_id: options.client_id.into() }))
    }

    fn start_transactions(&self, id: &str, timeout: Duration) -> Result<Box<dyn Transactions>> {
        assert_eq!(timeout, SESSION_TIMEOUT);
        let mut world = self.0.lock();
        world.call(Request { id: id.into(), epoch: 0, step: Step::Init })?;
        let epoch = world.coordinator.epoch(id);
        Ok(Box::new(FakeProducer { kafka: self.clone(), id: id.into(), epoch, has_lost_record: false }))
    }
}

struct FakeMember {
    kafka: FakeKafka,
    client_id: String,
}

impl Member for FakeMember {
    fn assignment(&self) -> Assignment {
        self.kafka.0.lock().group.clients[&self.client_id].assignment.clone()
    }

    fn rebalances(&self) -> u64 {
        self.assignment().rebalances
    }

    fn waiting_since(&self) -> Option<Instant> {
        self.kafka.0.lock().group.clients[&self.client_id].waiting_since
    }

    fn committed_metadata(&self, partitions: &[i32]) -> Result<BTreeMap<i32, String>> {
        let mut world = self.kafka.0.lock();
        world.deliver_some_hung_requests();
        match world.draw_fault() {
            None => {}
            Some(Fault::Rebalance) => {
                world.rebalance();
                // The member's own thread hears of it while its caller waits here.
                world.poll(&self.client_id);
            }
            Some(_) => return Err(world.fail(Incident::Refused)),
        }
        let mut found = BTreeMap::new();
        for &partition in partitions {
            if world.coordinator.is_committing(partition) {
                return Err(world.fail(Incident::UnstableOffsets));
            }
            if let Some(committed) = world.coordinator.offsets.get(&partition) {
                found.insert(partition, committed.metadata.clone());
            }
        }
        Ok(found)
    }
}

struct FakeProducer {
    kafka: FakeKafka,
    id: String,
    epoch: u64,
    /// Reported once, by the next commit.
    has_lost_record: bool,
}

impl FakeProducer {
    fn call(&self, step: Step) -> Result<()> {
        self.kafka.0.lock().call(Request { id: self.id.clone(), epoch: self.epoch, step })
    }
}

impl Transactions for FakeProducer {
    fn begin(&mut self) -> Result<()> {
        self.call(Step::Begin)
    }

    fn send(&mut self, _topic: &str, _partition: i32, value: &[u8]) -> Result<()> {
        let fault = self.kafka.0.lock().draw_fault();
        if matches!(fault, Some(Fault::Refusal)) {
            self.has_lost_record = true;
            return Ok(());
        }
        self.call(Step::Produce(value.to_vec()))
    }

    fn add_offsets(&mut self, offsets: GroupOffsets) -> Result<()> {
        let generation = offsets.proof.0.downcast::<u64>().expect("the fake group gave the proof");
        self.call(Step::AddOffsets { offsets: offsets.by_partition, generation: *generation })
    }

    fn commit(&mut self) -> Result<()> {
        if self.has_lost_record {
            self.has_lost_record = false;
            return Err(self.kafka.0.lock().fail(Incident::LostLeader));
        }
        self.call(Step::Commit)
    }

    /// The fake's log has no offsets.
    fn take_ends(&mut self) -> BTreeMap<i32, i64> {
        BTreeMap::new()
    }
}
