//! Routers on a fake Kafka, under random faults. The model is a count for each source partition: the committed
//! shuffle log holds exactly its records up to that count, each once, and the group's offset is that count.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::Router;
use crate::cluster::link::KafkaLink;
use crate::cluster::membership::client_id;
use crate::cluster::shape::AgreedShape;
use crate::cluster::wire;
use crate::error::Result;
use crate::event::NamedPosition;
use crate::event::{Batch, Conventions, FlagSwitch, HashKey, Pace};
use crate::kafka::fake::{FakeKafka, Incident, SESSION_TIMEOUT};
use crate::kafka::{Cursor, Log};
use crate::settings::Settings;
use crate::shape::Agreement;
use crate::source::kafka::{Ledger, Position, ResumePoint};

const SEEDS: u64 = 60;
const STEPS: usize = 2000;
const PARTITIONS: usize = 4;
const ADDRESSES: [&str; 3] = ["a:1", "b:1", "c:1"];
const TICK: Duration = Duration::from_millis(100);

/// The copies of positions that the first shard holds, by name.
type Copies = Arc<Mutex<BTreeMap<Vec<u8>, Vec<u8>>>>;

/// A router, driven as a topic's sessions drive it.
struct TestNode {
    address: &'static str,
    router: Router,
    /// How far the session has read. `None` between sessions.
    session: Option<Position>,
    /// After a failure it may sit some steps out, so that others meet what it has left open.
    idle_steps: u32,
}

impl TestNode {
    fn start(address: &'static str, kafka: &FakeKafka, shape: &Arc<AgreedShape>, copies: &Copies) -> Self {
        let copies = copies.clone();
        let ask_shards = move |_: &[u8]| -> Result<Vec<NamedPosition>> {
            Ok(copies.lock().clone().into_iter().map(|(name, value)| NamedPosition { name, value }).collect())
        };
        let router = Router::join(KafkaLink::fake(kafka, address), shape.clone(), Box::new(ask_shards), "events");
        Self { address, router: router.unwrap(), session: None, idle_steps: 0 }
    }

    fn open(&self, log: &Log) -> Result<Position> {
        let ResumePoint { position: stored, partitions } = self.router.open(log)?;
        let mut position = stored.clone().unwrap_or_else(|| Position::new(log));
        for partition in partitions {
            position.cursors.entry(partition).or_insert(Cursor::at(0));
        }
        if stored.as_ref() != Some(&position) {
            self.router.write(Some(Batch::default()), &position)?;
        }
        Ok(position)
    }

    /// Opens a session, or routes up to `most` records of each of its partitions, or ends it.
    fn step(&mut self, log: &Log, most: i64, rng: &mut Rng) {
        let Some(mut position) = self.session.take() else {
            self.session = self.open(log).ok();
            return;
        };
        if self.router.is_current() {
            let batch = read(&mut position, log, most, rng);
            if self.router.write(batch, &position).is_ok() {
                self.session = Some(position);
                return;
            }
        }
        // Every session ends so, also one whose position is past a batch that failed.
        let _ = self.router.write(Some(Batch::default()), &position);
    }
}

/// Each record becomes a fact that names its partition and its offset. `None` if there are no records.
fn read(position: &mut Position, log: &Log, most: i64, rng: &mut Rng) -> Option<Batch> {
    let mut batch = Batch { pace: Pace::Live, ..Batch::default() };
    for (&partition, cursor) in &mut position.cursors {
        let end = log.offsets_of(partition).unwrap().end.min(cursor.offset + most);
        for offset in cursor.offset..end {
            let id = format!("{partition}/{offset}");
            batch.flags.push(FlagSwitch {
                insert_id: Default::default(),
                id,
                flag: "f".into(),
                at: partition.into(),
                on: true,
                position: offset as u64,
            });
        }
        cursor.offset = end;
    }
    if batch.flags.is_empty() {
        return None;
    }
    // Other conventions close the splitter's records, so that some are sent long before their commit.
    let dimensions = BTreeSet::from([rng.u8(..2).to_string()]);
    batch.conventions = Some(Arc::new(Conventions { dimensions, ..Conventions::default() }));
    Some(batch)
}

struct Run {
    seed: u64,
    rng: Rng,
    kafka: FakeKafka,
    hash_key: HashKey,
    agreement: Agreement,
    shape: Arc<AgreedShape>,
    copies: Copies,
    nodes: Vec<TestNode>,
    /// By partition, how many records the source topic has.
    produced: [i64; PARTITIONS],
    /// By partition, the offsets that the committed shuffle log holds.
    routed: [BTreeSet<u64>; PARTITIONS],
    /// Sessions that began past a partition's start, although the group had no offset for it.
    resumed_from_copies: usize,
}

impl Run {
    /// No router knows the cluster's settings yet.
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let kafka = FakeKafka::new(rng.u64(..), PARTITIONS);
        let hash_key = KafkaLink::fake(&kafka, "").hash_key;
        let shape = Arc::new(AgreedShape::default());
        let copies = Copies::default();
        let mut nodes = Vec::new();
        for address in ADDRESSES {
            nodes.push(TestNode::start(address, &kafka, &shape, &copies));
        }
        Self {
            seed,
            rng,
            kafka,
            hash_key,
            agreement: Agreement { version: 0, nodes: 3, shape: Settings::default().shape() },
            shape,
            copies,
            nodes,
            produced: [0; PARTITIONS],
            routed: Default::default(),
            resumed_from_copies: 0,
        }
    }

    fn log(&self) -> Log {
        let offsets = self.produced.iter().map(|&end| Some(0..end)).collect();
        Log { cluster_id: "c".into(), topic_id: "t".into(), offsets, replicas: 1, brokers: 1 }
    }

    fn change_settings(&mut self) {
        self.agreement.version += 1;
        self.agreement.shape.budget.flags += 1;
        self.shape.hear(&self.agreement);
    }

    fn step_node(&mut self, index: usize, most: i64) {
        let log = self.log();
        let node = &mut self.nodes[index];
        let is_opening = node.session.is_none();
        node.step(&log, most, &mut self.rng);
        if is_opening && let Some(position) = &node.session {
            for (&partition, cursor) in &position.cursors {
                if cursor.offset > 0 && self.kafka.group_offset(partition).is_none() {
                    self.resumed_from_copies += 1;
                }
            }
        }
    }

    fn random_step(&mut self) {
        let index = self.rng.usize(..self.nodes.len());
        let address = self.nodes[index].address;
        match self.rng.u32(..400) {
            0 => self.nodes[index] = TestNode::start(address, &self.kafka, &self.shape, &self.copies),
            1 => self.kafka.advance(SESSION_TIMEOUT + TICK),
            2 => self.kafka.expire_group_offsets(),
            3 => self.kafka.lose_assignment(&client_id(address)),
            4 => self.change_settings(),
            5..7 => self.kafka.rebalance(),
            7..90 => self.kafka.poll(&client_id(address)),
            90..160 => self.kafka.advance(TICK),
            160..200 => {
                let partition = self.rng.usize(..PARTITIONS);
                self.produced[partition] += self.rng.i64(1..4);
            }
            _ if self.nodes[index].idle_steps > 0 => self.nodes[index].idle_steps -= 1,
            _ => {
                let most = self.rng.i64(0..4);
                self.step_node(index, most);
                let has_failed = self.nodes[index].router.state.lock().publisher.is_none();
                if has_failed && self.rng.u32(..4) == 0 {
                    self.nodes[index].idle_steps = self.rng.u32(..30);
                }
            }
        }
        self.check();
    }

    /// Every node polls and works, for so long.
    fn work_for(&mut self, time: Duration) {
        for _ in 0..time.as_millis() / TICK.as_millis() {
            self.kafka.advance(TICK);
            self.check();
            for (index, address) in ADDRESSES.into_iter().enumerate() {
                self.kafka.poll(&client_id(address));
                self.step_node(index, 50);
                self.check();
            }
        }
    }

    /// Reads what was committed, as the shards would, and compares it with the model.
    fn check(&mut self) {
        let seed = self.seed;
        for record in self.kafka.take_committed() {
            let batch = wire::read(&record, &self.hash_key).unwrap();
            for fact in batch.flags {
                let is_new = self.routed[fact.at as usize].insert(fact.position);
                assert!(is_new, "seed {seed}: {} was routed twice", fact.id);
            }
            self.copies.lock().extend(batch.positions.into_iter().map(|position| (position.name, position.value)));
        }
        let counts = self.routed_counts();
        for (partition, offsets) in self.routed.iter().enumerate() {
            let end = offsets.last().map_or(0, |&last| last as i64 + 1);
            assert_eq!(counts[partition], end, "seed {seed}: partition {partition} has a hole");
            if let Some(offset) = self.kafka.group_offset(partition as i32) {
                assert_eq!(offset, end, "seed {seed}: the group's offset of partition {partition}");
            }
        }
        for node in &self.nodes {
            let settled = node.router.settled.lock().clone().unwrap_or_default();
            for (partition, cursor) in settled.cursors {
                assert!(cursor.offset <= counts[partition as usize], "seed {seed}: settled before it was committed");
            }
        }
    }

    fn routed_counts(&self) -> [i64; PARTITIONS] {
        self.routed.each_ref().map(|offsets| offsets.len() as i64)
    }
}

#[test]
fn every_record_is_routed_once_whatever_fails() {
    let mut incidents = BTreeSet::new();
    let mut resumed_from_copies = 0;
    let mut routed_under_faults = 0;
    let mut routed_afterwards = 0;
    for seed in 0..SEEDS {
        let mut run = Run::new(seed);
        run.change_settings();
        run.kafka.set_fault_percent([2, 8, 20][seed as usize % 3]);
        for _ in 0..STEPS {
            run.random_step();
        }
        let routed: i64 = run.routed_counts().iter().sum();
        routed_under_faults += routed;

        // A transaction that was left open holds its partitions up until it times out.
        run.kafka.set_fault_percent(0);
        run.work_for(SESSION_TIMEOUT + Duration::from_secs(5));
        assert_eq!(run.routed_counts(), run.produced, "seed {seed}: the routers did not catch up");
        routed_afterwards += run.produced.iter().sum::<i64>() - routed;
        incidents.extend(run.kafka.incidents());
        resumed_from_copies += run.resumed_from_copies;
    }

    let wanted = [
        Incident::Refused,
        Incident::LostLeader,
        Incident::Aborted,
        Incident::TransactionTimedOut,
        Incident::Fenced,
        Incident::Hung,
        Incident::CommittedUnheard,
        Incident::CommittedLate,
        Incident::RebalancedDuringCall,
        Incident::StaleProof,
        Incident::UnstableOffsets,
    ];
    assert_eq!(incidents, BTreeSet::from(wanted));
    assert!(resumed_from_copies > 0);
    assert!(routed_under_faults > 500, "{routed_under_faults}");
    assert!(routed_afterwards > 0);
}

#[test]
fn nothing_is_routed_until_the_settings_are_known_and_a_long_wait_is_an_error() {
    let mut run = Run::new(0);
    run.produced = [5; PARTITIONS];
    run.work_for(3 * SESSION_TIMEOUT);
    assert!(run.nodes[0].router.is_current());
    run.work_for(TICK);
    assert!(run.nodes[0].router.open(&run.log()).is_err());
    assert_eq!(run.routed_counts(), [0; PARTITIONS]);

    run.change_settings();
    run.work_for(Duration::from_secs(2));
    assert_eq!(run.routed_counts(), run.produced);
}

#[test]
fn a_group_that_hands_out_nothing_for_long_is_an_error() {
    let mut run = Run::new(0);
    run.change_settings();
    let node = &run.nodes[0];
    run.kafka.advance(3 * SESSION_TIMEOUT);
    assert!(node.router.open(&run.log()).is_ok());
    run.kafka.advance(TICK);
    assert!(node.router.open(&run.log()).is_err());

    run.kafka.poll(&client_id(node.address));
    assert_eq!(node.router.open(&run.log()).unwrap().partitions.len(), PARTITIONS);
}
