//! The shards that the group has given to this node, and whether each may be served.
//!
//! Each shard has a thread, which opens it, folds its partition and uploads its checkpoints, and starts over after
//! any error.
//!
//! # Why it is correct
//!
//! - A shard is a function of its log, and commits its offset with its facts. So any copy of it, from this node's
//!   folder or from a checkpoint, becomes the same shard by reading on, and two owners at once cannot harm each other.
//! - A shard is served only under its lease. Each start begins with a void one, so a copy that is still catching up
//!   gives no answer.
//! - A shard that is taken away leaves `Owner::shards` before its thread is told to stop, so it is not served while it
//!   winds down. That thread is waited for before the next assignment is taken on, so two never share a folder.
//! - A folder is removed only if its shard is not this node's, and the checkpoints and the log can bring it back.
//! - A shard that stands still while records wait shows in its pulse, and gets a new reader.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};

use super::Setup;
use super::lease::{Lease, SeenEnd, TurnTimer};
use super::local_shard::{self, LocalShard};
use crate::error::Result;
use crate::event::Batch;
use crate::shard::{Disk, OpenShard, Options};
use crate::stop::{Stop, Worker};
use crate::telemetry::{Severity, TELEMETRY};
use crate::watchdog::Pulse;

const RETRY: Duration = Duration::from_secs(1);

/// A reader that has stood still for so long while records wait is made anew.
const STUCK_TIME: Duration = Duration::from_secs(20);

/// A committed offset, and since when the shard has stood there with records waiting.
#[derive(Clone, Copy)]
struct Stall {
    offset: i64,
    since: Instant,
}

/// One shard of this node, as its thread and the rest of the node share it.
pub struct OwnedShard {
    pub open_shard: RwLock<Option<Arc<OpenShard>>>,
    lease: Mutex<Lease>,
    /// The newest checkpoint's offset.
    pub checkpointed: Mutex<Option<i64>>,
    pulse: Pulse,
    stall: Mutex<Option<Stall>>,
    is_stuck: AtomicBool,
}

impl OwnedShard {
    fn new(shard: u32) -> Self {
        Self {
            open_shard: RwLock::default(),
            lease: Mutex::default(),
            checkpointed: Mutex::default(),
            pulse: Pulse::resting(subject(shard)),
            stall: Mutex::default(),
            is_stuck: false.into(),
        }
    }

    /// `None` while the shard is not open.
    pub fn committed(&self) -> Result<Option<i64>> {
        let snapshot = self.open_shard.read().as_ref().map(|open_shard| open_shard.snapshot());
        let Some(snapshot) = snapshot else { return Ok(None) };
        Ok(Some(local_shard::cursor(&snapshot)?.offset))
    }

    /// Tells the lease and the watchdog where the log ends. A shard that `is_paused` stands still on purpose.
    pub fn observe(&self, seen: SeenEnd, committed: i64, is_paused: bool) {
        self.lease.lock().observe(seen, committed);
        let mut stall = self.stall.lock();
        if is_paused || seen.end.is_none_or(|end| end <= committed) {
            *stall = None;
            self.pulse.rest();
            return;
        }
        let since = match *stall {
            Some(known) if known.offset == committed => known.since,
            _ => Instant::now(),
        };
        *stall = Some(Stall { offset: committed, since });
        self.pulse.waiting_since(since);
        self.is_stuck.store(since.elapsed() > STUCK_TIME, Ordering::Relaxed);
    }

    /// Also while it is behind, as it may be during an import of its own.
    pub fn once_caught_up(&self) -> Option<Arc<OpenShard>> {
        self.open_shard.read().clone().filter(|_| self.lease.lock().is_awake(Instant::now()))
    }

    pub fn serving(&self) -> Option<Arc<OpenShard>> {
        self.open_shard.read().clone().filter(|_| self.lease.lock().is_valid(Instant::now()))
    }
}

#[derive(Clone)]
pub struct Owner {
    pub setup: Arc<Setup>,
    pub options: Options,
    pub disk: Disk,
    pub shards: Arc<RwLock<BTreeMap<u32, Arc<OwnedShard>>>>,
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
        let mut leaving = BTreeMap::new();
        for (shard, worker) in workers.extract_if(.., |shard, _| !is_assigned(shard)) {
            worker.signal();
            leaving.insert(shard, worker);
        }
        for &partition in assigned {
            let shard = partition as u32;
            if let Entry::Vacant(place) = workers.entry(shard) {
                place.insert(self.start(shard));
            }
        }
        for (shard, worker) in leaving {
            drop(worker);
            TELEMETRY.forget_shard(shard);
            TELEMETRY.resolve(&subject(shard));
        }
        // With nothing assigned, this node may only be between two rounds of the group.
        if assigned.is_empty() {
            return;
        }
        for shard in (0..self.setup.cluster.shards).filter(|shard| !is_assigned(shard)) {
            // While its checkpoints cannot bring a shard back, this may be its only copy.
            if self.folder(shard).exists() && local_shard::can_be_restored(&self.setup, shard).unwrap_or(false) {
                let _ = std::fs::remove_dir_all(self.folder(shard));
            }
        }
    }

    fn start(&self, shard: u32) -> Worker {
        let owned = Arc::new(OwnedShard::new(shard));
        self.shards.write().insert(shard, owned.clone());
        let owner = self.clone();
        Worker::spawn("shard", move |stop| owner.own(shard, &owned, &stop))
    }

    fn own(&self, shard: u32, owned: &OwnedShard, stop: &Stop) {
        while !stop.is_set() {
            if let Err(error) = self.serve(shard, owned, stop) {
                TELEMETRY.raise(&subject(shard), Severity::Problem, error);
            }
            *owned.open_shard.write() = None;
            *owned.lease.lock() = Lease::default();
            owned.pulse.rest();
            stop.wait(RETRY);
        }
    }

    fn serve(&self, shard: u32, owned: &OwnedShard, stop: &Stop) -> Result<()> {
        let local = LocalShard::open(&self.setup, shard, &self.folder(shard), &self.options)?;
        local.open_shard.snapshot().store.dictionary()?;
        *owned.open_shard.write() = Some(local.open_shard.clone());
        let ended = Stop::default();
        std::thread::scope(|scope| {
            scope.spawn(|| self.keep_checkpoints(&local, owned, &ended));
            let mut followed = Ok(());
            while followed.is_ok() && !stop.is_set() {
                followed = self.follow(&local, owned, stop);
            }
            ended.set();
            followed
        })
    }

    /// Returns after a pause that voids the lease. What Kafka said before it, even where the log ends, is then old.
    fn follow(&self, local: &LocalShard, owned: &OwnedShard, stop: &Stop) -> Result<()> {
        let began = Instant::now();
        let mut timer = TurnTimer::start(began, self.setup.cluster.session_timeout);
        local.follow(&self.setup, |reached_end| {
            let now = Instant::now();
            let is_in_time = timer.turn(now, &mut owned.lease.lock());
            if !is_in_time {
                return Ok(false);
            }
            if now > began + STUCK_TIME && owned.is_stuck.swap(false, Ordering::Relaxed) {
                return Ok(false);
            }
            if reached_end && !owned.lease.lock().has_caught_up() {
                local.open_shard.commit(Batch::default())?;
                let offset = local.committed_offset()?;
                owned.lease.lock().catch_up(now, offset, timer.awake_until());
                TELEMETRY.resolve(&subject(local.shard));
                tracing::info!(shard = local.shard, "caught up");
            }
            owned.lease.lock().stay_awake(timer.awake_until());
            // Other nodes fold on, so a shard that pauses lets its lease lapse: its part would be too small.
            while self.disk.check().is_err() && !stop.wait(RETRY) {}
            Ok(!stop.is_set())
        })
    }

    fn keep_checkpoints(&self, local: &LocalShard, owned: &OwnedShard, ended: &Stop) {
        let owner = uuid::Uuid::new_v4().simple().to_string();
        let subject = format!("checkpoint of shard {}", local.shard);
        let checkpoint = || -> Result<()> {
            let now = self.options.clock.seconds();
            let offset = local.committed_offset()?;
            let known = *owned.checkpointed.lock();
            if known != Some(offset) {
                let uploaded = local.upload(&self.setup, &owner)?;
                *owned.checkpointed.lock() = Some(uploaded);
                self.setup.checkpoints.clean_up(local.shard, now)?;
            }
            TELEMETRY.checkpoint_time.with_label_values(&[&local.shard.to_string()]).set(now as f64);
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
