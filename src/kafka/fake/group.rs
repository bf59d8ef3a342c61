//! The fake's consumer group: what its coordinator has decided, and what each client has heard of that.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;

use crate::kafka::{Assignment, MemberProof};

pub struct FakeGroup {
    /// Grows with each rebalance. A proof is the generation in which it was given.
    pub generation: u64,
    /// By partition, a client id.
    pub owners: Vec<Option<String>>,
    /// By the client id of each member.
    last_heartbeats: BTreeMap<String, Instant>,
    /// By client id, members or not.
    pub clients: BTreeMap<String, FakeClient>,
}

pub struct FakeClient {
    pub assignment: Assignment,
    pub waiting_since: Option<Instant>,
    /// That of its assignment.
    generation: Option<u64>,
}

impl FakeGroup {
    pub fn new(partitions: usize) -> Self {
        Self {
            generation: 0,
            owners: vec![None; partitions],
            last_heartbeats: BTreeMap::new(),
            clients: BTreeMap::new(),
        }
    }

    /// A new process, which joins when it first polls.
    pub fn start_client(&mut self, client_id: &str, now: Instant) {
        self.last_heartbeats.remove(client_id);
        let client = FakeClient { assignment: Assignment::default(), waiting_since: Some(now), generation: None };
        self.clients.insert(client_id.into(), client);
    }

    pub fn has(&self, client_id: &str) -> bool {
        self.last_heartbeats.contains_key(client_id)
    }

    pub fn admit(&mut self, client_id: &str, now: Instant) {
        self.last_heartbeats.insert(client_id.into(), now);
    }

    /// Says whether there were any.
    pub fn expel_silent_before(&mut self, time: Instant) -> bool {
        let members = self.last_heartbeats.len();
        self.last_heartbeats.retain(|_, last| *last >= time);
        self.last_heartbeats.len() < members
    }

    /// Any partition may go to any member.
    pub fn rebalance(&mut self, rng: &mut Rng) {
        self.generation += 1;
        for owner in &mut self.owners {
            *owner = rng.choice(self.last_heartbeats.keys()).cloned();
        }
    }

    pub fn heartbeat(&mut self, client_id: &str, now: Instant) {
        self.last_heartbeats.insert(client_id.into(), now);
        let client = self.clients.get_mut(client_id).expect("the client has started");
        if client.generation == Some(self.generation) {
            return;
        }
        let mut partitions = Vec::new();
        for (partition, owner) in self.owners.iter().enumerate() {
            if owner.as_deref() == Some(client_id) {
                partitions.push(partition as i32);
            }
        }
        let rebalances = client.assignment.rebalances + 1;
        let proof = Some(MemberProof(Arc::new(self.generation)));
        client.assignment = Assignment { rebalances, partitions, proof, is_lost: false };
        client.waiting_since = None;
        client.generation = Some(self.generation);
    }

    pub fn lose_assignment(&mut self, client_id: &str, now: Instant) {
        let client = self.clients.get_mut(client_id).expect("the client has started");
        let rebalances = client.assignment.rebalances + 1;
        client.assignment = Assignment { rebalances, is_lost: true, ..Assignment::default() };
        client.waiting_since = Some(now);
        client.generation = None;
    }
}
