//! A cluster's ledger for one source topic: facts go to the shuffle topic in one transaction with the offsets.
//!
//! The group's offsets are the truth. Kafka drops them with their topic, or after a week without members, so a
//! copy also goes to the first shard, which is asked whenever one is missing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use rdkafka::consumer::Consumer;
use rdkafka::{Offset, TopicPartitionList};

use super::membership::{Membership, Share};
use super::publisher::Publisher;
use super::shape::AgreedShape;
use super::{Cluster, Setup, WAIT};
use crate::codec;
use crate::engine::Service;
use crate::error::{Result, damaged, unavailable};
use crate::event::{Batch, Pace};
use crate::query::records::Positions;
use crate::source::kafka::{Ledger, Log, Position, Probe, StoreLedger, is_same_topic};

#[derive(Default)]
struct State {
    publisher: Option<Publisher>,
    share: Share,
    /// As of the open transaction.
    written: Option<Position>,
}

pub struct Router {
    setup: Arc<Setup>,
    service: Service,
    topic: String,
    membership: Membership,
    state: Mutex<State>,
    /// As of the last committed transaction. Apart from `state`, which is held through calls to Kafka.
    settled: Mutex<Option<Position>>,
    shape: Arc<AgreedShape>,
    /// The group's turn and the shape's generation for which the session was opened.
    turn: AtomicU64,
    generation: AtomicU64,
    created_at: Instant,
}

impl Router {
    pub fn new(cluster: &Cluster, service: &Service, topic: &str) -> Result<Self> {
        let setup = cluster.setup();
        Ok(Self {
            membership: Membership::join(setup, &format!("{}.{topic}", setup.cluster.topic), topic, "roundrobin")?,
            setup: setup.clone(),
            service: service.clone(),
            topic: topic.into(),
            state: Mutex::default(),
            settled: Mutex::default(),
            shape: cluster.shape.clone(),
            turn: 0.into(),
            generation: 0.into(),
            created_at: Instant::now(),
        })
    }

    fn copy_name(&self, suffix: &str) -> Vec<u8> {
        [StoreLedger::PREFIX, self.topic.as_bytes(), suffix.as_bytes()].concat()
    }

    /// Waits for any transaction that is still committing offsets of these partitions.
    fn committed(&self, partitions: &[i32]) -> Result<BTreeMap<i32, Position>> {
        let mut list = TopicPartitionList::new();
        for &partition in partitions {
            list.add_partition(&self.topic, partition);
        }
        let mut found = BTreeMap::new();
        let offsets = self
            .membership
            .consumer
            .call("asking for the group's offsets", WAIT, |consumer| Ok(consumer.committed_offsets(list, WAIT)?))?;
        for element in offsets.elements() {
            if let Offset::Offset(_) = element.error().map(|()| element.offset())? {
                found.insert(element.partition(), serde_json::from_str(element.metadata()).map_err(damaged)?);
            }
        }
        Ok(found)
    }

    /// One machine's whole position, if the store came from one, and then each partition's own.
    fn copies(&self) -> Result<Vec<Position>> {
        let stored = self.service.ask::<Positions>(Positions::starting(&self.copy_name("")))?;
        let is_ours = |name: &[u8]| name == self.copy_name("") || name.starts_with(&self.copy_name("/"));
        stored.iter().filter(|(name, _)| is_ours(name)).map(|(_, position)| codec::decode(position)).collect()
    }

    fn commit(&self, state: &mut State) -> Result<()> {
        let (Some(publisher), Some(position)) = (state.publisher.as_mut().filter(|p| p.is_open()), &state.written)
        else {
            return Ok(());
        };
        let (mut offsets, mut copies) = (TopicPartitionList::new(), Batch { pace: Pace::Backlog, ..Batch::default() });
        let settled = self.settled.lock().clone();
        for (&partition, cursor) in &position.cursors {
            let (own, mut element) = (position.part(partition), offsets.add_partition(&self.topic, partition));
            element.set_offset(Offset::Offset(cursor.offset))?;
            element.set_metadata(serde_json::to_string(&own).expect("plain data encodes"));
            if settled.as_ref().is_none_or(|settled| settled.part(partition) != own) {
                copies.positions.push((self.copy_name(&format!("/{partition}")), codec::encode(&own)));
            }
        }
        let proof = state.share.proof.clone().filter(|_| offsets.count() > 0);
        publisher.add(copies)?;
        publisher.commit(proof.map(|proof| (offsets, proof)))?;
        self.settled.lock().clone_from(&state.written);
        Ok(())
    }

    /// A router without partitions looks like one with nothing to read, so it must not stay so unnoticed.
    fn check_started(&self) -> Result<()> {
        let session_timeout = self.setup.cluster.session_timeout;
        if self.membership.is_overdue(session_timeout) {
            return Err(unavailable("its consumer group hands out no partitions"));
        }
        if self.shape.generation() == 0 && self.created_at.elapsed() > 3 * session_timeout {
            return Err(unavailable("it waits for the cluster's settings, which come with the first shard"));
        }
        Ok(())
    }

    /// Whatever a failed transaction held is read again from the committed offsets.
    fn or_start_over(&self, step: impl FnOnce(&mut State) -> Result<()>) -> Result<()> {
        let mut state = self.state.lock();
        step(&mut state).inspect_err(|_| state.publisher = None)
    }
}

/// Once some node has accepted the topic as it is now, the parts about an older one have moved with it, or are void.
fn join(mut parts: Vec<Position>, log: &Log) -> Option<Position> {
    let is_current =
        |part: &Position| part.cluster_id == log.cluster_id && is_same_topic(&part.topic_id, &log.topic_id);
    let moved_from: Vec<String> =
        parts.iter().filter(|part| is_current(part)).filter_map(|part| part.moved_from.clone()).collect();
    for part in parts.iter_mut().filter(|part| moved_from.contains(&part.topic_id)) {
        part.move_to(log);
    }
    if parts.iter().any(is_current) {
        parts.retain(is_current);
    }
    parts.into_iter().reduce(|mut joined, part| {
        joined.join(part);
        joined
    })
}

impl Ledger for Router {
    fn open(&self, log: &Log) -> Result<(Option<Position>, Vec<i32>)> {
        let _ = self.or_start_over(|state| self.commit(state));
        self.check_started()?;
        let mut state = self.state.lock();
        if state.publisher.is_none() {
            state.publisher = Some(Publisher::new(&self.setup, &self.topic)?);
        }
        state.share = self.membership.share();
        self.turn.store(state.share.turn, Ordering::Relaxed);
        let generation = self.shape.generation();
        self.generation.store(generation, Ordering::Relaxed);
        // Nothing is routed before the cluster's dimensions are known.
        let partitions = if generation == 0 { Vec::new() } else { state.share.partitions.clone() };
        let mut parts = if partitions.is_empty() { BTreeMap::new() } else { self.committed(&partitions)? };
        let mut elsewhere = None;
        if parts.len() < partitions.len() {
            let copies = self.copies().map_err(|error| error.about("looking for its position"))?;
            for &partition in &partitions {
                let copy = copies.iter().rfind(|copy| copy.cursors.contains_key(&partition));
                if let Some(copy) = copy {
                    parts.entry(partition).or_insert_with(|| copy.part(partition));
                }
            }
            // Without a cursor of its own, a node still needs to know the topic as the others first found it.
            elsewhere = copies.into_iter().max_by_key(|copy| copy.topic_id == log.topic_id).map(|copy| copy.part(-1));
        }
        let position = join(parts.into_values().collect(), log).or(elsewhere);
        state.written.clone_from(&position);
        self.settled.lock().clone_from(&position);
        Ok((position, partitions))
    }

    fn write(&self, batch: Option<Batch>, position: &Position) -> Result<()> {
        self.or_start_over(|state| {
            let publisher = state.publisher.as_mut().ok_or_else(|| unavailable("the last transaction failed"))?;
            let is_awaited = batch.as_ref().is_some_and(|batch| batch.pace == Pace::Now);
            if let Some(batch) = batch {
                publisher.add(batch)?;
                state.written = Some(position.clone());
            }
            if is_awaited || publisher.is_due() { self.commit(state) } else { Ok(()) }
        })
    }

    fn settled(&self, _: &Probe) -> Result<Option<Position>> {
        Ok(self.settled.lock().clone())
    }

    fn is_current(&self) -> bool {
        self.turn.load(Ordering::Relaxed) == self.membership.turn()
            && self.generation.load(Ordering::Relaxed) == self.shape.generation()
            && self.check_started().is_ok()
    }
}
