//! The two threads that write a shard: one folds batches while the other commits the previous delta.
//!
//! The *fold thread* adds each batch to the open *delta*, the changes that are not yet stored. When the delta is due,
//! it *seals* it: it hands it to the *commit thread*, and opens an empty one. Whatever arrives during a commit joins
//! the next one, so concurrent callers share a sync.
//!
//! # Why it is correct
//!
//! - Batches are folded in the order of the queue, and deltas are committed in the order in which they were sealed.
//!   A batch is never split, so its facts and its source's position are stored together or not at all.
//! - A caller who waits travels with the delta that holds its batch, and is answered only after that commit. By then,
//!   every earlier batch is stored too.
//! - The commit thread says once that it is idle before each delta, and every seal uses that word up. So at most two
//!   deltas exist, and a slow disk fills the queue, not the memory.
//! - A command, such as `erase`, reads what is committed. The open delta is sealed before it and again after it, so it
//!   sees every earlier batch and no later one.
//! - A later delta builds on the numbers that an earlier one gave to users and series, so nothing may follow a failed
//!   commit. The commit thread stores the error and ends, which ends the fold thread at its next seal. Waiting callers
//!   find their channels closed, and read the stored error.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, select};

use super::OpenShard;
use crate::calendar::Period;
use crate::clock::Clock;
use crate::error::{Error, Kind, Result};
use crate::event::{Batch, Pace, Rejected, StoreCommand};
use crate::numbering::{Numberer, NumbererOptions};
use crate::shape::{Budget, Keep, Lifetime};
use crate::store::{Committer, Delta, Store};
use crate::telemetry::TELEMETRY;
use crate::watchdog::Pulse;

/// A delta is committed at this size at the latest.
const DELTA_BYTES: usize = 64 << 20;

/// The accepted records of a batch that the store did not count.
#[derive(Default)]
pub struct LeftOut {
    /// There was no room for these.
    pub refused: Vec<Rejected>,
    pub duplicates: u64,
}

/// Answers once the batch is committed.
pub(super) type Acknowledger = Sender<Result<LeftOut>>;

pub(super) struct Submission {
    pub batch: Batch,
    /// Set if the caller waits.
    pub acknowledger: Option<Acknowledger>,
}

/// A caller who waits for the commit of its batch.
struct Waiter {
    acknowledger: Acknowledger,
    left_out: LeftOut,
}

struct SealedDelta {
    delta: Delta,
    waiters: Vec<Waiter>,
}

/// How long a batch may wait for others to share its commit.
fn patience(pace: Pace) -> Duration {
    Duration::from_millis(match pace {
        Pace::Now => 0,
        Pace::Live => 150,
        Pace::Backlog => 2000,
    })
}

pub(super) struct Writer {
    pub store: Arc<Store>,
    pub latest: super::Published,
    pub budget: Budget,
    pub keep: Keep,
    /// For the guests and insert ids that are kept in memory.
    pub memory_bytes: usize,
    pub clock: Clock,
    pub failure: Arc<OnceLock<Error>>,
}

impl Writer {
    /// Runs until the queue closes and all of it is committed, or a commit fails.
    pub fn run(&self, queue: &Receiver<Submission>, mut committer: Committer) {
        let (to_commit, sealed) = bounded::<SealedDelta>(1);
        let (report_idle, idle) = bounded::<()>(1);
        std::thread::scope(|scope| {
            std::thread::Builder::new()
                .name("commit".into())
                .spawn_scoped(scope, move || self.commit_each(&mut committer, sealed, report_idle))
                .expect("a thread starts");
            self.fold_each(queue, to_commit, &idle);
        });
    }

    /// Owns its ends of both channels, as closing them is what tells the fold thread of a failure.
    fn commit_each(&self, committer: &mut Committer, sealed: Receiver<SealedDelta>, report_idle: Sender<()>) {
        let _ = report_idle.send(());
        let pulse = Pulse::resting("commit");
        for SealedDelta { delta, waiters } in sealed {
            pulse.beat();
            let has_events = delta.newest.is_some();
            let timer = if has_events { Some(TELEMETRY.commit_duration.start_timer()) } else { None };
            let outcome = committer.commit(delta, self.clock.seconds(), &|| pulse.beat());
            drop(timer);
            pulse.rest();
            if let Err(error) = outcome {
                self.fail(error);
                return;
            }
            for waiter in waiters {
                let _ = waiter.acknowledger.send(Ok(waiter.left_out));
            }
            let _ = report_idle.send(());
        }
    }

    fn fail(&self, error: Error) {
        tracing::error!(%error, "a commit failed; nothing more is written until a restart");
        let _ = self.failure.set(error);
    }

    /// Ends, with `None`, once the queue has closed or the commit thread has gone.
    fn fold_each(
        &self,
        queue: &Receiver<Submission>,
        to_commit: Sender<SealedDelta>,
        idle: &Receiver<()>,
    ) -> Option<()> {
        // A store that is only read never has to load its dictionary.
        let mut submission = queue.recv().ok()?;
        let numberer = self.unless_failed(self.numberer())?;
        let latest = &self.latest;
        let mut open =
            OpenDelta { numberer, latest, delta: Delta::default(), waiters: Vec::new(), due: None, to_commit, idle };
        loop {
            self.fold_one(submission, &mut open)?;
            submission = open.next_submission(queue)?;
        }
    }

    fn numberer(&self) -> Result<Numberer<'_>> {
        let manifest = &self.store.manifest;
        let options = NumbererOptions {
            calendar: manifest.calendar,
            hash_key: manifest.hash_key,
            shard: manifest.shard,
            budget: self.budget,
            keep_insert_ids: self.keep.insert_ids,
            memory_bytes: self.memory_bytes,
        };
        let latest = self.latest.read().clone();
        Numberer::new(self.store.dictionary()?, &self.store.series, &options, &*latest)
    }

    fn unless_failed<T>(&self, result: Result<T>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.fail(error);
                None
            }
        }
    }

    /// `None` if the commit thread has gone, or the store could not be read.
    fn fold_one(&self, Submission { batch, acknowledger }: Submission, open: &mut OpenDelta<'_>) -> Option<()> {
        // A command reads what is committed, so it gets a delta of its own.
        let is_command = batch.command.is_some();
        if is_command && open.due.is_some() {
            open.seal_when_idle()?;
        }
        let batch_due = Instant::now() + patience(batch.pace);
        open.due = Some(open.due.map_or(batch_due, |due| due.min(batch_due)));

        let latest = self.latest.read().clone();
        let hours_from = latest.metadata.horizons.of(Period::Hour);
        open.numberer.budget = latest.metadata.budget_or(self.budget);
        open.numberer.keep_insert_ids = latest.metadata.keep_or(self.keep).insert_ids;
        let mut facts = self.unless_failed(open.numberer.number(&batch, self.clock.millis(), hours_from, &*latest))?;
        facts.has_timeline = latest.metadata.timeline_lifetime(self.keep) != Lifetime::OFF;
        facts.rewarded = latest.rewarded_events();
        drop(latest);

        open.delta.fold(&facts);
        if let Some(acknowledger) = acknowledger {
            open.waiters.push(Waiter {
                acknowledger,
                left_out: LeftOut { refused: facts.refused, duplicates: facts.duplicates.len() as u64 },
            });
        }
        if is_command || open.delta.bytes() >= DELTA_BYTES || open.numberer.is_full() {
            open.seal_when_idle()?;
        }
        if is_command {
            // Numbering reads what is committed, so it waits for the command, behind an empty delta.
            open.seal_when_idle()?;
        }
        if matches!(batch.command, Some(StoreCommand::Forget(_))) {
            let latest = self.latest.read().clone();
            self.unless_failed(open.numberer.on_forget(&*latest))?;
        }
        Some(())
    }
}

/// The delta that batches are folded into. Its methods give `None` once the fold thread has to end.
struct OpenDelta<'a> {
    numberer: Numberer<'a>,
    latest: &'a super::Published,
    delta: Delta,
    waiters: Vec<Waiter>,
    /// When its least patient batch wants a commit. `None` while it holds no batch.
    due: Option<Instant>,
    to_commit: Sender<SealedDelta>,
    /// Has a message while the commit thread is ready for a delta.
    idle: &'a Receiver<()>,
}

impl OpenDelta<'_> {
    /// Waits for the next submission. Meanwhile, seals the delta if it falls due or the queue closes.
    fn next_submission(&mut self, queue: &Receiver<Submission>) -> Option<Submission> {
        let idle = self.idle;
        loop {
            let received = match self.due {
                None => queue.recv().ok(),
                Some(due) if due > Instant::now() => match queue.recv_deadline(due) {
                    Err(error) if error.is_timeout() => continue,
                    received => received.ok(),
                },
                // The delta is due, but takes more batches for as long as the commit thread is busy.
                Some(_) => select! {
                    recv(queue) -> received => received.ok(),
                    recv(idle) -> message => {
                        message.ok()?;
                        self.seal()?;
                        continue;
                    }
                },
            };
            let is_queue_closed = received.is_none();
            if is_queue_closed {
                self.seal_when_idle()?;
            }
            return received;
        }
    }

    fn seal_when_idle(&mut self) -> Option<()> {
        self.idle.recv().ok()?;
        self.seal()
    }

    /// Only after a message was taken from `idle`.
    fn seal(&mut self) -> Option<()> {
        self.due = None;
        let latest = self.latest.read().clone();
        self.numberer.on_seal(&*latest);
        let sealed = SealedDelta { delta: std::mem::take(&mut self.delta), waiters: std::mem::take(&mut self.waiters) };
        self.to_commit.send(sealed).ok()
    }
}

impl OpenShard {
    /// Why the writer has gone.
    pub(super) fn stopped(&self) -> Error {
        self.failure().unwrap_or_else(|| Kind::Failed.error("the store's writer has stopped"))
    }
}
