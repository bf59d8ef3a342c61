//! A cluster's ledger for one source topic: facts go to the shuffle topic in one transaction with the offsets.
//!
//! The *position* of each source partition is the metadata of its offset in the routers' consumer group.
//!
//! # Why each record is routed once
//!
//! - Facts, and the position that they lead to, commit in one transaction. So the group's offsets always say exactly
//!   what the shuffle log holds, and a session starts from them, never from memory.
//! - A commit carries the proof of the assignment under which its session was opened. After a rebalance Kafka refuses
//!   that proof, so a node that has not yet heard of it cannot commit what the next one reads too.
//! - Offsets that Kafka took before the rebalance may still commit after it. Asking for the group's offsets waits for
//!   that transaction, so the next node starts from its outcome.
//! - After any error, it is not known whether the transaction has committed, or still will. So the publisher is
//!   dropped, and nothing is written until the next session. That makes a new one, which settles the old transaction
//!   and fences its producer, and only then reads the offsets.
//! - Kafka drops a group's offsets with their topic, or after a week without members. So each transaction also sends
//!   a *copy* of the positions that it changes to the first shard, which is asked whenever an offset is missing.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

use super::Cluster;
use super::link::KafkaLink;
use super::membership::SourceMembership;
use super::publisher::Publisher;
use super::shape::AgreedShape;
use crate::codec;
use crate::error::{Result, damaged, unavailable};
use crate::event::{Batch, NamedPosition, Pace};
use crate::kafka::{Assignment, GroupOffset, GroupOffsets, Log, Probe};
use crate::query::records::Positions;
use crate::shard::Service;
use crate::source::kafka::{Ledger, Position, ResumePoint, StoreLedger};

/// Asks the shards for the positions whose names start with a prefix.
type AskShards = Box<dyn Fn(&[u8]) -> Result<Vec<NamedPosition>> + Send + Sync>;

#[derive(Default)]
struct State {
    /// `None` from an error until the next session.
    publisher: Option<Publisher>,
    /// The one under which the session was opened.
    assignment: Assignment,
    /// As of the open transaction.
    written: Option<Position>,
}

pub struct Router {
    link: KafkaLink,
    ask_shards: AskShards,
    topic: String,
    membership: SourceMembership,
    state: Mutex<State>,
    /// As of the last committed transaction. Apart from `state`, which is held through calls to Kafka.
    settled: Mutex<Option<Position>>,
    shape: Arc<AgreedShape>,
    /// The group's rebalances, and the shape's generation, when the session was opened.
    session_rebalances: AtomicU64,
    session_shape: AtomicU64,
    created_at: Instant,
}

impl Router {
    pub fn new(cluster: &Cluster, service: &Service, topic: &str) -> Result<Self> {
        let service = service.clone();
        let ask_shards = move |prefix: &[u8]| service.ask::<Positions>(&prefix.into());
        Self::join(cluster.setup().link(), cluster.shape.clone(), Box::new(ask_shards), topic)
    }

    fn join(link: KafkaLink, shape: Arc<AgreedShape>, ask_shards: AskShards, topic: &str) -> Result<Self> {
        let membership = SourceMembership::join(&link, topic)?;
        let created_at = link.clock.now();
        Ok(Self {
            link,
            ask_shards,
            topic: topic.into(),
            membership,
            state: Mutex::default(),
            settled: Mutex::default(),
            shape,
            session_rebalances: AtomicU64::new(0),
            session_shape: AtomicU64::new(0),
            created_at,
        })
    }

    fn copy_name(&self, suffix: &str) -> Vec<u8> {
        [StoreLedger::PREFIX, self.topic.as_bytes(), suffix.as_bytes()].concat()
    }

    /// One machine's whole position, if the store came from one, and then each partition's own.
    fn copies(&self) -> Result<Vec<Position>> {
        let whole_name = self.copy_name("");
        let part_prefix = self.copy_name("/");
        let mut copies = Vec::new();
        for NamedPosition { name, value } in (self.ask_shards)(&whole_name)? {
            // Another topic's name may start with this one's.
            if name == whole_name || name.starts_with(&part_prefix) {
                copies.push(codec::decode(&value)?);
            }
        }
        Ok(copies)
    }

    /// From the group's offsets or, where one is missing, from its copy.
    fn committed_position(&self, partitions: &[i32], log: &Log) -> Result<Option<Position>> {
        if partitions.is_empty() {
            return Ok(None);
        }
        let mut parts: BTreeMap<i32, Position> = BTreeMap::new();
        for (partition, json) in self.membership.member.committed_metadata(partitions)? {
            parts.insert(partition, serde_json::from_str(&json).map_err(damaged)?);
        }
        if parts.len() < partitions.len() {
            let copies = self.copies().map_err(|error| error.about("looking for its position"))?;
            for &partition in partitions {
                if let Some(copy) = copies.iter().rfind(|copy| copy.cursors.contains_key(&partition)) {
                    parts.entry(partition).or_insert_with(|| copy.part(partition));
                }
            }
            if parts.is_empty() {
                // Without a cursor of its own, a node still needs to know the topic as the others first found it.
                let best = copies.iter().max_by_key(|copy| copy.topic_id == log.topic_id);
                return Ok(best.map(Position::without_partitions));
            }
        }
        Ok(join_parts(parts.into_values().collect(), log))
    }

    fn add(&self, state: &mut State, batch: Option<Batch>, position: &Position) -> Result<()> {
        let publisher = state.publisher.as_mut().ok_or_else(|| unavailable("the last transaction failed"))?;
        let is_awaited = batch.as_ref().is_some_and(|batch| batch.pace == Pace::Now);
        if let Some(batch) = batch {
            publisher.add(batch)?;
            state.written = Some(position.clone());
        }
        if is_awaited || publisher.is_due() {
            self.commit(state)?;
        }
        Ok(())
    }

    fn commit(&self, state: &mut State) -> Result<()> {
        let Some(publisher) = &mut state.publisher else { return Ok(()) };
        let Some(position) = &state.written else { return Ok(()) };
        if !publisher.is_open() {
            return Ok(());
        }
        publisher.add(self.changed_copies(position))?;
        publisher.commit(self.group_offsets(position, &state.assignment))?;
        *self.settled.lock() = Some(position.clone());
        Ok(())
    }

    fn changed_copies(&self, position: &Position) -> Batch {
        let settled = self.settled.lock().clone();
        let mut copies = Batch { pace: Pace::Backlog, ..Batch::default() };
        for &partition in position.cursors.keys() {
            let part = position.part(partition);
            if settled.as_ref().is_none_or(|settled| settled.part(partition) != part) {
                let name = self.copy_name(&format!("/{partition}"));
                copies.positions.push(NamedPosition { name, value: codec::encode(&part) });
            }
        }
        copies
    }

    /// `None` for a node without partitions.
    fn group_offsets(&self, position: &Position, assignment: &Assignment) -> Option<GroupOffsets> {
        if position.cursors.is_empty() {
            return None;
        }
        let mut by_partition = BTreeMap::new();
        for (&partition, cursor) in &position.cursors {
            let metadata = serde_json::to_string(&position.part(partition)).expect("plain data encodes");
            by_partition.insert(partition, GroupOffset { offset: cursor.offset, metadata });
        }
        Some(GroupOffsets { topic: self.topic.clone(), by_partition, proof: assignment.proof.clone()? })
    }

    /// A router without partitions looks like one with nothing to read, so it must not stay so unnoticed.
    fn check_started(&self) -> Result<()> {
        // Far longer than a rebalance takes.
        let patience = 3 * self.link.session_timeout;
        if self.membership.is_overdue(patience) {
            return Err(unavailable("its consumer group hands out no partitions"));
        }
        if self.shape.generation() == 0 && self.link.clock.since(self.created_at) > patience {
            return Err(unavailable("it waits for the cluster's settings, which come with the first shard"));
        }
        Ok(())
    }

    /// Drops the publisher if `step` fails. What its transaction held is read again from the committed offsets.
    fn in_transaction(&self, step: impl FnOnce(&mut State) -> Result<()>) -> Result<()> {
        let mut state = self.state.lock();
        let outcome = step(&mut state);
        if outcome.is_err() {
            state.publisher = None;
        }
        outcome
    }
}

/// A topic that was created again, or moved to other brokers, has a new id. The node that accepts this rewrites only
/// the parts of its own partitions, so the others may still be about the old topic. If the offsets were kept, those go
/// on in the new one. If not, they are void.
fn follow_accepted_topic(parts: &mut Vec<Position>, log: &Log) {
    let mut old_topics_that_moved = Vec::new();
    for part in parts.iter().filter(|part| part.is_of(log)) {
        old_topics_that_moved.extend(part.moved_from.clone());
    }
    for part in parts.iter_mut() {
        if old_topics_that_moved.contains(&part.topic_id) {
            part.move_to(log);
        }
    }
    let is_accepted = parts.iter().any(|part| part.is_of(log));
    if is_accepted {
        parts.retain(|part| part.is_of(log));
    }
}

/// One position from those of the partitions.
fn join_parts(mut parts: Vec<Position>, log: &Log) -> Option<Position> {
    follow_accepted_topic(&mut parts, log);
    let mut parts = parts.into_iter();
    let mut joined = parts.next()?;
    for part in parts {
        joined.join(part);
    }
    Some(joined)
}

impl Ledger for Router {
    fn open(&self, log: &Log) -> Result<ResumePoint> {
        // Whether or not this commits, the offsets that are read below say so.
        let _ = self.in_transaction(|state| self.commit(state));
        self.check_started()?;
        let mut state = self.state.lock();
        if state.publisher.is_none() {
            state.publisher = Some(Publisher::new(&self.link, &self.topic)?);
        }
        state.assignment = self.membership.member.assignment();
        self.session_rebalances.store(state.assignment.rebalances, Ordering::Relaxed);
        let generation = self.shape.generation();
        self.session_shape.store(generation, Ordering::Relaxed);
        // Nothing is routed before the cluster's dimensions are known.
        let partitions = if generation == 0 { Vec::new() } else { state.assignment.partitions.clone() };
        let position = self.committed_position(&partitions, log)?;
        state.written.clone_from(&position);
        self.settled.lock().clone_from(&position);
        Ok(ResumePoint { position, partitions })
    }

    fn write(&self, batch: Option<Batch>, position: &Position) -> Result<()> {
        self.in_transaction(|state| self.add(state, batch, position))
    }

    fn settled(&self, _: &Probe) -> Result<Option<Position>> {
        Ok(self.settled.lock().clone())
    }

    fn is_current(&self) -> bool {
        self.session_rebalances.load(Ordering::Relaxed) == self.membership.member.rebalances()
            && self.session_shape.load(Ordering::Relaxed) == self.shape.generation()
            && self.check_started().is_ok()
    }
}
