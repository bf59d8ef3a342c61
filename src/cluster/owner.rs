//! The shards that the group has given to this node, and whether each may be served.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};

use super::Setup;
use super::lease::Lease;
use super::replica::{self, Replica};
use crate::engine::{Disk, Engine, Options};
use crate::error::Result;
use crate::event::Batch;
use crate::stop::{Stop, Worker};
use crate::telemetry::{Severity, TELEMETRY};
use crate::watchdog::Pulse;

const RETRY: Duration = Duration::from_secs(1);

/// A reader that has stood still for so long while records wait is made anew.
const STUCK_TIME: Duration = Duration::from_secs(20);

pub struct Owned {
    pub engine: RwLock<Option<Arc<Engine>>>,
    lease: Mutex<Lease>,
    /// The newest checkpoint's offset.
    pub checkpointed: Mutex<Option<i64>>,
    pulse: Pulse,
    /// The committed offset, and since when it has stood there with records waiting.
    standstill: Mutex<Option<(i64, Instant)>>,
    is_stuck: AtomicBool,
}

impl Owned {
    fn new(shard: u32) -> Self {
        Self {
            engine: RwLock::default(),
            lease: Mutex::default(),
            checkpointed: Mutex::default(),
            pulse: Pulse::resting(subject(shard)),
            standstill: Mutex::default(),
            is_stuck: false.into(),
        }
    }

    fn is_current(&self) -> bool {
        self.lease.lock().is_valid(Instant::now())
    }

    /// `None` while the shard is not open.
    pub fn committed(&self) -> Result<Option<i64>> {
        let snapshot = self.engine.read().as_ref().map(|engine| engine.snapshot());
        snapshot.map(|snapshot| Ok(replica::cursor(&snapshot)?.offset)).transpose()
    }

    /// See [`Lease::observe`].
    pub fn observe(&self, asked_at: Instant, end: Option<i64>, committed: i64, is_paused: bool) {
        self.lease.lock().observe(asked_at, end, committed);
        let mut standstill = self.standstill.lock();
        if is_paused || end.is_none_or(|end| end <= committed) {
            *standstill = None;
            return self.pulse.rest();
        }
        standstill.take_if(|(offset, _)| *offset != committed);
        let (_, since) = *standstill.get_or_insert((committed, Instant::now()));
        self.pulse.waiting_since(since);
        self.is_stuck.store(since.elapsed() > STUCK_TIME, Ordering::Relaxed);
    }

    /// Also while it is behind, as it may be during an import of its own.
    pub fn engine_once_caught_up(&self) -> Option<Arc<Engine>> {
        self.engine.read().clone().filter(|_| self.lease.lock().is_awake(Instant::now()))
    }

    pub fn serving(&self) -> Option<Arc<Engine>> {
        self.engine.read().clone().filter(|_| self.is_current())
    }
}

#[derive(Clone)]
pub struct Owner {
    pub setup: Arc<Setup>,
    pub options: Options,
    pub disk: Disk,
    pub shards: Arc<RwLock<BTreeMap<u32, Arc<Owned>>>>,
}

pub fn subject(shard: u32) -> String {
    format!("shard {shard}")
}

impl Owner {
    fn folder(&self, shard: u32) -> PathBuf {
        self.disk.folder.join(format!("shard-{shard}"))
    }

    /// Starts the shards in `assigned`, and stops and removes the others.
    pub fn take_on(&self, assigned: &[i32], workers: &mut BTreeMap<u32, Worker>) {
        let is_assigned = |shard: &u32| assigned.contains(&(*shard as i32));
        self.shards.write().retain(|shard, _| is_assigned(shard));
        let leaving: Vec<_> =
            workers.extract_if(.., |shard, _| !is_assigned(shard)).inspect(|(_, worker)| worker.signal()).collect();
        for shard in assigned.iter().map(|&shard| shard as u32) {
            workers.entry(shard).or_insert_with(|| {
                let (owner, owned) = (
                    self.clone(),
                    self.shards.write().entry(shard).or_insert_with(|| Owned::new(shard).into()).clone(),
                );
                Worker::spawn("shard", move |stop| owner.own(shard, &owned, &stop))
            });
        }
        for (shard, worker) in leaving {
            drop(worker);
            TELEMETRY.forget_shard(shard);
            TELEMETRY.resolve(&subject(shard));
        }
        // With nothing assigned, this node may only be between two rounds of the group.
        for shard in (0..self.setup.cluster.shards).filter(|shard| !assigned.is_empty() && !is_assigned(shard)) {
            // While its checkpoints cannot bring a shard back, this may be its only copy.
            if self.folder(shard).exists() && replica::can_be_restored(&self.setup, shard).unwrap_or(false) {
                let _ = std::fs::remove_dir_all(self.folder(shard));
            }
        }
    }

    fn own(&self, shard: u32, owned: &Owned, stop: &Stop) {
        while !stop.is_set() {
            if let Err(error) = self.serve(shard, owned, stop) {
                TELEMETRY.raise(&subject(shard), Severity::Problem, error);
            }
            *owned.engine.write() = None;
            *owned.lease.lock() = Lease::default();
            owned.pulse.rest();
            stop.wait(RETRY);
        }
    }

    fn serve(&self, shard: u32, owned: &Owned, stop: &Stop) -> Result<()> {
        let replica = Replica::open(&self.setup, shard, &self.folder(shard), &self.options)?;
        replica.engine.snapshot().store.dictionary()?;
        *owned.engine.write() = Some(replica.engine.clone());
        let ended = Stop::default();
        std::thread::scope(|scope| {
            scope.spawn(|| self.keep_checkpoints(&replica, owned, &ended));
            let mut followed = Ok(());
            while followed.is_ok() && !stop.is_set() {
                followed = self.follow(&replica, owned, stop);
            }
            ended.set();
            followed
        })
    }

    /// Returns after a pause as long as the lease. What Kafka said before it, even where the log ends, is then old.
    fn follow(&self, replica: &Replica, owned: &Owned, stop: &Stop) -> Result<()> {
        let lease = self.setup.cluster.session_timeout / 2;
        let (began, mut until) = (Instant::now(), Instant::now() + lease);
        replica.follow(&self.setup, |reached_end| {
            let now = Instant::now();
            if now >= std::mem::replace(&mut until, now + lease) {
                *owned.lease.lock() = Lease::default();
                return Ok(false);
            }
            if now > began + STUCK_TIME && owned.is_stuck.swap(false, Ordering::Relaxed) {
                return Ok(false);
            }
            if reached_end && !owned.lease.lock().has_caught_up() {
                replica.engine.commit(Batch::default())?;
                let offset = replica::cursor(&replica.engine.snapshot())?.offset;
                owned.lease.lock().catch_up(now, offset, until);
                TELEMETRY.resolve(&subject(replica.shard));
                tracing::info!(shard = replica.shard, "caught up");
            }
            owned.lease.lock().stay_awake(until);
            // Other nodes fold on, so a shard that pauses lets its lease lapse: its part would be too small.
            while self.disk.check().is_err() && !stop.wait(RETRY) {}
            Ok(!stop.is_set())
        })
    }

    fn keep_checkpoints(&self, replica: &Replica, owned: &Owned, ended: &Stop) {
        let (owner, subject) =
            (uuid::Uuid::new_v4().simple().to_string(), format!("checkpoint of shard {}", replica.shard));
        let checkpoint = || -> Result<()> {
            let now = self.options.clock.seconds();
            let (offset, known) = (replica::cursor(&replica.engine.snapshot())?.offset, *owned.checkpointed.lock());
            if known != Some(offset) {
                let uploaded = replica.upload(&self.setup, &owner)?;
                *owned.checkpointed.lock() = Some(uploaded);
                self.setup.checkpoints.clean_up(replica.shard, now)?;
            }
            TELEMETRY.checkpoint_time.with_label_values(&[&replica.shard.to_string()]).set(now as f64);
            Ok(())
        };
        let mut wait = RETRY;
        while !ended.wait(wait) {
            // Also while it is behind: that is when the log may outrun its last checkpoint.
            if owned.lease.lock().has_caught_up() {
                match checkpoint() {
                    Ok(()) => TELEMETRY.resolve(&subject),
                    Err(error) => TELEMETRY.raise(&subject, Severity::Warning, error),
                }
                wait = self.setup.cluster.checkpoint_interval;
            }
        }
        TELEMETRY.resolve(&subject);
    }
}
