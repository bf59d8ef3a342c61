//! Consumes one topic. Work goes in sessions: each checks the stored position against the log and reads on from
//! it, and any trouble or change simply ends the session, so there is one way to start and no other recovery.

mod avro;
mod compaction;
mod decimal;
mod health;
mod ledger;
mod position;
mod progress;
mod protobuf;
mod protobuf_imports;
mod records;
mod registry;
mod session;
mod watcher;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

pub use crate::kafka::{Cursor, Log};
pub use ledger::{Ledger, ResumePoint, StoreLedger};
pub use position::Position;
pub use registry::Registry;

use crate::error::{Result, invalid, unavailable};
use crate::event::input::Input;
use crate::event::{Batch, Counts};
use crate::kafka::Probe;
use crate::settings::{Kafka, Settings};
use crate::shard::Service;
use crate::stop::{Stop, Worker};
use health::Health;
use position::{Compaction, Gap};

const RETRY: Duration = Duration::from_millis(500);

pub struct Topic {
    pub name: String,
    kafka: Kafka,
    service: Service,
    input: Input,
    ledger: Box<dyn Ledger>,
    health: Health,
    /// Held for each session.
    session_lock: Mutex<()>,
    /// What this process has read, until it has said once that nearly all of it is rejected.
    seen: Mutex<Option<Counts>>,
}

/// What to do about a gap.
#[derive(Clone, Copy, PartialEq)]
pub enum AtGap {
    Stop,
    Skip,
    /// Takes another cluster's topic, or one with another id, for the same records at the same offsets.
    KeepOffsets,
}

/// What a session starts from.
struct Start {
    position: Position,
    log: Log,
    /// The partitions to read. One without a leader may have no cursor yet.
    partitions: Vec<i32>,
    gap: Option<Gap>,
}

impl Topic {
    pub fn new(name: &str, settings: &Settings, service: &Service, ledger: Box<dyn Ledger>) -> Result<Arc<Self>> {
        // Only a client that is really created finds out that a certificate is missing.
        Probe::new(&settings.kafka, name)?;
        let mut kafka = settings.kafka.clone();
        if kafka.journal_topic.as_deref() == Some(name) {
            kafka.start = "earliest".into();
        }
        Ok(Arc::new(Self {
            name: name.into(),
            kafka,
            service: service.clone(),
            input: settings.input_of(name),
            ledger,
            health: Health::new(name, settings.limits.stall_time),
            session_lock: Mutex::default(),
            seen: Mutex::new(Some(Counts::default())),
        }))
    }

    pub fn spawn(self: &Arc<Self>) -> Worker {
        let topic = self.clone();
        topic.health.set_up(false);
        Worker::spawn("kafka", move |stop| {
            while !stop.is_set() {
                topic.health.reader.beat();
                if let Err(error) = topic.attempt(&stop) {
                    topic.health.failed(error);
                    stop.wait(RETRY);
                }
            }
        })
    }

    fn is_journal(&self) -> bool {
        self.kafka.journal_topic.as_ref() == Some(&self.name)
    }

    fn accepts_compaction(&self) -> bool {
        self.input.accept_compaction == Some(true) && !self.is_journal()
    }

    fn attempt(&self, stop: &Stop) -> Result<()> {
        let session = self.session_lock.lock();
        let probe = Probe::new(&self.kafka, &self.name)?;
        let start = match self.open(&probe, AtGap::Stop) {
            Ok(start) => start,
            Err(error) => {
                self.health.excuse();
                return Err(error);
            }
        };
        let Some(gap) = &start.gap else { return self.read(&probe, start, stop) };
        self.health.found_gap(gap);
        // Fairly, so that an `accept_gap` that waits gets the lock.
        MutexGuard::unlock_fair(session);
        stop.wait(RETRY);
        Ok(())
    }

    /// A gap is returned even where `at_gap` moves the position past it.
    fn open(&self, probe: &Probe, at_gap: AtGap) -> Result<Start> {
        let ResumePoint { position: stored, partitions } = self.ledger.open(&probe.log()?)?;
        // Read after the position, so that it cannot end before it by mere age.
        let log = probe.log()?;
        let new = || Position { first_partitions: log.offsets.len() as i32, ..Position::new(&log) };
        let mut position = stored.clone().unwrap_or_else(new);
        if self.accepts_compaction() {
            position.compaction.retain(|_, state| !matches!(state, Compaction::Found(_)));
        }
        let gap = position.find_gap(&log);
        match at_gap {
            AtGap::Stop => {}
            _ if !log.has_all_leaders() => {
                return Err(unavailable("a partition has no leader; try again once all have"));
            }
            AtGap::Skip => position.accept_gap(&log),
            AtGap::KeepOffsets => {
                position.move_to(&log);
                if let Some(gap) = position.find_gap(&log) {
                    return Err(invalid(format!("the stored offsets do not fit the topic: {}", gap.what)));
                }
            }
        }
        let lacks_cursors = partitions.iter().any(|partition| !position.cursors.contains_key(partition));
        if lacks_cursors && (gap.is_none() || at_gap != AtGap::Stop) {
            self.add_cursors(probe, &mut position, &log, &partitions)?;
        }
        if stored.as_ref() != Some(&position) {
            self.ledger.write(Some(Batch::default()), &position)?;
        }
        Ok(Start { position, log, partitions, gap })
    }

    fn add_cursors(&self, probe: &Probe, position: &mut Position, log: &Log, partitions: &[i32]) -> Result<()> {
        let starts = probe.offsets(self.kafka.start(&self.service.schema.calendar)?)?;
        for &partition in partitions {
            let index = partition as usize;
            let Some(Some(offsets)) = log.offsets.get(index) else { continue };
            let Some(&Some(configured)) = starts.get(index) else { continue };
            let start = if partition < position.first_partitions { configured } else { offsets.start };
            // `kafka.start` may be after the last record.
            let start = if start < 0 { offsets.end } else { start };
            position.cursors.entry(partition).or_insert(Cursor::at(start));
        }
        Ok(())
    }

    /// Goes on after a gap, and returns what it was.
    pub fn accept_gap(&self, how: AtGap) -> Result<String> {
        let no_gap = || invalid(format!("the topic {} has no gap", self.name));
        let _session = self.session_lock.try_lock_for(Duration::from_secs(5)).ok_or_else(no_gap)?;
        let probe = Probe::new(&self.kafka, &self.name)?;
        let gap = self.open(&probe, how)?.gap.ok_or_else(no_gap)?;
        Ok(gap.what)
    }
}
