//! Owns a shard's writer, and gives sources and readers one interface to any number of shards.

mod bits;
mod checkin;
mod disk;
mod projects;
mod questions;
mod service;
mod shards;
mod writer;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use crossbeam_channel::{Sender, bounded};
use parking_lot::RwLock;

pub use bits::BitCounts;
pub use checkin::{CheckIn, CheckInRequest};
pub use disk::Disk;
pub use questions::{AccessCheck, PublicQuestion, QUESTIONS, SEGMENT_USERS, encoded_partial};
pub use service::Service;
pub use shards::{Part, Shards};

use crate::clock::Clock;
use crate::error::{Error, Result};
use crate::event::Batch;
use crate::settings::Settings;
use crate::shape::{Budget, Keep};
use crate::stop::Worker;
use crate::store::{Committer, Expected, Snapshot, Store};
pub use writer::LeftOut;
use writer::{Submission, Writer};

const QUEUED_BATCHES: usize = 64;

type Published = Arc<RwLock<Arc<Snapshot>>>;

#[derive(Clone)]
pub struct Options {
    pub expected: Expected,
    pub keep: Keep,
    pub budget: Budget,
    pub cache_bytes: usize,
    pub clock: Clock,
}

impl Options {
    pub fn new(settings: &Settings, clock: Clock) -> Self {
        Self {
            expected: Expected::new(settings),
            keep: settings.keep,
            budget: settings.shape().budget,
            cache_bytes: (settings.storage.cache_mib as usize) << 20,
            clock,
        }
    }
}

/// One shard. Dropping it commits whatever was submitted.
pub struct OpenShard {
    // In this order: the writer ends when its queue closes.
    queue: Sender<Submission>,
    _writer: Worker,
    latest: Published,
    failure: Arc<OnceLock<Error>>,
}

impl OpenShard {
    pub fn open(folder: &Path, options: &Options) -> Result<Self> {
        let store = Store::open(folder, &options.expected, options.cache_bytes)?;
        let committer = Committer::new(&store, options.keep)?;
        let latest = committer.published();
        let failure = Arc::default();
        let writer = Writer {
            store,
            latest: latest.clone(),
            budget: options.budget,
            keep: options.keep,
            memory_bytes: options.cache_bytes,
            clock: options.clock.clone(),
            failure: Arc::clone(&failure),
        };
        let (queue, batches) = bounded(QUEUED_BATCHES);
        let writer = Worker::spawn("fold", move |_| {
            writer.run(&batches, committer);
            // Callers that are still in the queue learn of the failure when their replies are dropped.
            if writer.failure.get().is_some() {
                for _ in &batches {}
            } else if let Err(error) = writer.store.flush() {
                tracing::warn!(%error, "the next start has to replay the log");
            }
        });
        Ok(Self { queue, _writer: writer, latest, failure })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.latest.read().clone()
    }

    /// The error of the commit that stopped all writing.
    pub fn failure(&self) -> Option<Error> {
        self.failure.get().cloned()
    }

    /// Batches are folded in the order given. Waits only while the queue is full.
    pub fn submit(&self, batch: Batch) -> Result<()> {
        if let Some(error) = self.failure() {
            return Err(error);
        }
        self.queue.send(Submission { batch, acknowledger: None }).map_err(|_| self.stopped())
    }

    /// Has `send` put the oldest part of the outbox into the other shards' logs. Says whether there was any.
    pub fn hand_over(&self, mut send: impl FnMut(Batch) -> Result<()>) -> Result<bool> {
        let mut send_handovers = |handovers| send(Batch { handovers, ..Batch::default() });
        let Some(last_entry) = self.snapshot().send_handovers(&mut send_handovers)? else { return Ok(false) };
        self.commit(Batch { relayed: Some(last_entry), ..Batch::default() })?;
        Ok(true)
    }

    /// Waits until the batch, and all before it, are on disk and visible.
    pub fn commit(&self, batch: Batch) -> Result<LeftOut> {
        let (reply, outcome) = bounded(1);
        self.queue.send(Submission { batch, acknowledger: Some(reply) }).map_err(|_| self.stopped())?;
        outcome.recv().map_err(|_| self.stopped())?
    }
}
