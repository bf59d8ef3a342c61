//! Two nodes share one shard through a fake group, and its owner meets one trouble after another.
//!
//! Time goes in ticks. The model keeps every end of the log that a node has learned of, and looks through them all.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{Lease, LogEnds, PeerEnds, SeenEnd, TurnTimer};
use crate::cluster::link::KafkaLink;
use crate::cluster::membership::{ShardMembership, client_id};
use crate::kafka::fake::{FakeKafka, SESSION_TIMEOUT};

const SEEDS: u64 = 40;
const TROUBLES_PER_SEED: usize = 10;
const TICK: Duration = Duration::from_millis(100);
const SESSION_TICKS: usize = 100;
const MOST_TICKS_BEHIND: usize = 100;
/// A peer's word is so old when it arrives.
const PEER_AGE_TICKS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Condition {
    Healthy,
    /// The whole process is paused.
    Frozen,
    /// It reaches Kafka, but folds little.
    Slow,
    /// It reaches its peer, but not Kafka.
    CutOff,
    /// It reaches neither.
    Isolated,
}

const TROUBLES: [Condition; 4] = [Condition::Frozen, Condition::Slow, Condition::CutOff, Condition::Isolated];

#[derive(Default)]
struct Model {
    has_caught_up: bool,
    last_turn: usize,
    /// The ticks at which it knows where the log ended.
    known_ticks: Vec<usize>,
}

/// One node's copy of the shard.
struct HeldShard {
    lease: Lease,
    timer: TurnTimer,
    committed: i64,
    model: Model,
}

/// The present.
struct Scene<'a> {
    now: Instant,
    tick: usize,
    /// By tick, where the log ended.
    ends: &'a [i64],
}

impl HeldShard {
    fn open(scene: &Scene) -> Self {
        Self {
            lease: Lease::default(),
            timer: TurnTimer::start(scene.now, SESSION_TIMEOUT),
            committed: 0,
            model: Model { last_turn: scene.tick, ..Model::default() },
        }
    }

    /// As the shard's thread does.
    fn turn(&mut self, scene: &Scene, condition: Condition) {
        if scene.tick - self.model.last_turn >= SESSION_TICKS / 2 {
            self.model = Model::default();
        }
        self.model.last_turn = scene.tick;
        if !self.timer.turn(scene.now, &mut self.lease) {
            return;
        }
        let end = scene.ends[scene.tick];
        if condition == Condition::Slow && scene.tick.is_multiple_of(4) {
            self.committed = end.min(self.committed + 1);
        }
        if condition == Condition::Healthy {
            self.committed = end;
            self.model.has_caught_up = true;
            if !self.lease.has_caught_up() {
                self.lease.catch_up(scene.now, end, self.timer.awake_until());
            }
        }
        self.lease.stay_awake(self.timer.awake_until());
    }

    /// As the node's upkeep does.
    fn watch_log(&mut self, scene: &Scene, condition: Condition) {
        let now = scene.now;
        let mut ends =
            LogEnds { kafka_asked_at: now, from_kafka: Vec::new(), peers_asked_at: now, from_peers: Vec::new() };
        match condition {
            Condition::Isolated => ends.from_peers.push(None),
            Condition::CutOff => {
                let tick = scene.tick - PEER_AGE_TICKS;
                let age = TICK * PEER_AGE_TICKS as u32;
                ends.from_peers.push(Some(PeerEnds { ends: vec![Some(scene.ends[tick])], last_seen: Vec::new(), age }));
                self.model.known_ticks.push(tick);
            }
            _ => {
                ends.from_kafka.push(Some(scene.ends[scene.tick]));
                self.model.known_ticks.push(scene.tick);
            }
        }
        if let Some(seen) = ends.of(0) {
            self.lease.observe(seen, self.committed);
        }
    }

    fn should_serve(&self, scene: &Scene) -> bool {
        let is_awake = self.model.has_caught_up && scene.tick - self.model.last_turn < SESSION_TICKS / 2;
        let is_recent_and_held =
            |&tick: &usize| scene.tick - tick < MOST_TICKS_BEHIND && scene.ends[tick] <= self.committed;
        is_awake && self.model.known_ticks.iter().rev().any(is_recent_and_held)
    }
}

struct TestNode {
    client_id: String,
    membership: ShardMembership,
    condition: Condition,
    shard: Option<HeldShard>,
}

impl TestNode {
    fn start(kafka: &FakeKafka, address: &str) -> Self {
        let membership = ShardMembership::join(&KafkaLink::fake(kafka, address)).unwrap();
        Self { client_id: client_id(address), membership, condition: Condition::Healthy, shard: None }
    }

    fn poll(&self, kafka: &FakeKafka) {
        if matches!(self.condition, Condition::Healthy | Condition::Slow) {
            kafka.poll(&self.client_id);
        }
    }

    fn work(&mut self, scene: &Scene) {
        if self.condition == Condition::Frozen {
            return;
        }
        match self.membership.take_new_shards() {
            Some(shards) if shards.is_empty() => self.shard = None,
            Some(_) if self.shard.is_none() => self.shard = Some(HeldShard::open(scene)),
            _ => {}
        }
        if let Some(shard) = &mut self.shard {
            shard.turn(scene, self.condition);
            shard.watch_log(scene, self.condition);
        }
    }

    /// Of a frozen node, what it would say if it woke now.
    fn serves(&self, now: Instant) -> bool {
        self.shard.as_ref().is_some_and(|shard| shard.lease.is_valid(now))
    }
}

/// The troubles in which each thing was seen.
#[derive(Default)]
struct Reached {
    stopped_serving: BTreeSet<Condition>,
    served_again: BTreeSet<Condition>,
    handed_over: BTreeSet<Condition>,
    served_twice: BTreeSet<Condition>,
}

struct Run {
    seed: u64,
    rng: Rng,
    kafka: FakeKafka,
    nodes: [TestNode; 2],
    /// By tick, where the log ended.
    ends: Vec<i64>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let kafka = FakeKafka::new(rng.u64(..), 1);
        let nodes = [TestNode::start(&kafka, "a:1"), TestNode::start(&kafka, "b:1")];
        Self { seed, rng, kafka, nodes, ends: vec![0] }
    }

    /// Returns, by node, whether it serves the shard.
    fn tick(&mut self, new_records: i64) -> [bool; 2] {
        self.kafka.advance(TICK);
        let tick = self.ends.len();
        self.ends.push(self.ends[tick - 1] + new_records);
        let scene = Scene { now: self.kafka.clock().now(), tick, ends: &self.ends };
        // Twice, as a rebalance ends only once every member that answers has heard of it.
        for node in self.nodes.iter().chain(&self.nodes) {
            node.poll(&self.kafka);
        }
        for node in &mut self.nodes {
            node.work(&scene);
            let Some(shard) = &node.shard else { continue };
            let serves = shard.lease.is_valid(scene.now);
            assert_eq!(serves, shard.should_serve(&scene), "seed {}, tick {tick}, {:?}", self.seed, node.condition);
            let old_end = scene.ends[tick.saturating_sub(MOST_TICKS_BEHIND)];
            assert!(!serves || shard.committed >= old_end, "seed {}, tick {tick}: too far behind", self.seed);
        }
        self.nodes.each_ref().map(|node| node.serves(scene.now))
    }

    /// Returns the node that then serves the shard, which is the group's choice and no other.
    fn heal(&mut self) -> usize {
        for node in &mut self.nodes {
            node.condition = Condition::Healthy;
        }
        let mut serving = [false; 2];
        for _ in 0..5 {
            serving = self.tick(1);
        }
        let owner = self.kafka.owner(0).unwrap();
        assert_eq!(serving, self.nodes.each_ref().map(|node| node.client_id == owner), "seed {}", self.seed);
        usize::from(serving[1])
    }

    fn trouble_the_owner(&mut self, reached: &mut Reached) {
        let owner = self.heal();
        let trouble = self.rng.choice(TROUBLES).unwrap();
        let records_per_tick = self.rng.i64(0..3);
        self.nodes[owner].condition = trouble;
        let mut has_stopped = false;
        for elapsed in 0..self.rng.usize(1..250) {
            if elapsed == SESSION_TICKS && matches!(trouble, Condition::CutOff | Condition::Isolated) {
                self.kafka.lose_assignment(&self.nodes[owner].client_id);
            }
            let serving = self.tick(records_per_tick);
            if !serving[owner] {
                has_stopped = true;
                reached.stopped_serving.insert(trouble);
            }
            if serving[1 - owner] {
                reached.handed_over.insert(trouble);
            }
            if serving[0] && serving[1] {
                // Only a node that its peer has told that the log stands still.
                assert_eq!(trouble, Condition::CutOff, "seed {}: two nodes serve the shard", self.seed);
                assert_eq!(records_per_tick, 0, "seed {}: two nodes serve a shard that moves", self.seed);
                reached.served_twice.insert(trouble);
            }
        }
        let next_owner = self.heal();
        if has_stopped && next_owner == owner {
            reached.served_again.insert(trouble);
        }
    }
}

#[test]
fn a_shard_is_served_exactly_while_it_is_awake_and_complete() {
    let mut reached = Reached::default();
    for seed in 0..SEEDS {
        let mut run = Run::new(seed);
        for _ in 0..TROUBLES_PER_SEED {
            run.trouble_the_owner(&mut reached);
        }
    }
    assert_eq!(reached.stopped_serving, BTreeSet::from(TROUBLES));
    assert_eq!(reached.served_again, BTreeSet::from(TROUBLES));
    assert_eq!(reached.handed_over, BTreeSet::from([Condition::Frozen, Condition::CutOff, Condition::Isolated]));
    assert_eq!(reached.served_twice, BTreeSet::from([Condition::CutOff]));
}

#[test]
fn while_kafka_is_away_for_all_nodes_only_a_complete_shard_is_served() {
    let start = Instant::now();
    let later = start + Duration::from_secs(60);
    let is_served_later = |committed: i64, peer: Option<PeerEnds>| {
        let mut lease = Lease::default();
        lease.catch_up(start, 5, later + TICK);
        lease.observe(SeenEnd { asked_at: start, end: Some(7) }, 5);
        let ends =
            LogEnds { kafka_asked_at: later, from_kafka: Vec::new(), peers_asked_at: later, from_peers: vec![peer] };
        if let Some(seen) = ends.of(0) {
            lease.observe(seen, committed);
        }
        lease.is_valid(later)
    };
    let blind_peer = |last_seen| Some(PeerEnds { ends: Vec::new(), last_seen: vec![last_seen], age: Duration::ZERO });
    assert!(is_served_later(7, blind_peer(None)));
    assert!(is_served_later(7, blind_peer(Some(6))));
    assert!(!is_served_later(6, blind_peer(None)));
    assert!(!is_served_later(7, blind_peer(Some(8))));
    assert!(!is_served_later(7, None));
}

#[test]
fn a_shard_that_polls_on_but_falls_behind_is_not_served() {
    let start = Instant::now();
    let at = |seconds: u64| start + Duration::from_secs(seconds);
    let mut lease = Lease::default();
    lease.observe(SeenEnd { asked_at: at(0), end: Some(0) }, 0);
    assert!(!lease.is_valid(at(0)));
    lease.catch_up(at(0), 0, at(5));
    // The log grows twice as fast as the shard folds it, which is ten seconds behind after twenty.
    for second in 1..30 {
        lease.stay_awake(at(second + 5));
        lease.observe(SeenEnd { asked_at: at(second), end: Some(2 * second as i64) }, second as i64);
        assert_eq!(lease.is_valid(at(second)), second < 19, "{second}");
    }
    lease.observe(SeenEnd { asked_at: at(30), end: None }, 58);
    assert!(lease.is_valid(at(30)) && !lease.is_valid(at(34)));
}
