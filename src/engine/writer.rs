//! The two threads that write a shard: one folds batches while the other commits the previous delta.
//!
//! Whatever arrives during a commit joins the next one, so concurrent callers share a sync.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, select};

use super::Engine;
use crate::calendar::Period;
use crate::clock::Clock;
use crate::error::{Error, Kind, Result};
use crate::event::{Batch, Pace, Rejected};
use crate::fold::{Delta, Folder};
use crate::shape::Budget;
use crate::store::{Committer, Store};
use crate::telemetry::TELEMETRY;
use crate::watchdog::Pulse;

/// A delta is committed at this size at the latest.
const DELTA_BYTES: usize = 64 << 20;

/// Gets the records that there was no room for, once the batch is committed.
pub(super) type Reply = Sender<Result<Vec<Rejected>>>;
pub(super) type Submission = (Batch, Option<Reply>);
type Sealed = (Delta, Vec<(Reply, Vec<Rejected>)>);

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
    pub clock: Clock,
    pub failure: Arc<OnceLock<Error>>,
}

impl Writer {
    /// Runs until the queue closes and all of it is committed, or a commit fails.
    pub fn run(&self, queue: &Receiver<Submission>, mut committer: Committer) {
        let (sealed, deltas) = bounded::<Sealed>(1);
        let (report_idle, idle) = bounded(1);
        let commit_each = move || {
            let _ = report_idle.send(());
            let pulse = Pulse::resting("commit");
            for (delta, replies) in deltas {
                pulse.beat();
                let timer = (delta.newest.is_some()).then(|| TELEMETRY.commit_duration.start_timer());
                let outcome = committer.commit(delta, self.clock.seconds());
                drop(timer);
                pulse.rest();
                if let Err(error) = outcome {
                    return self.fail(error);
                }
                replies.into_iter().for_each(|(reply, refused)| drop(reply.send(Ok(refused))));
                let _ = report_idle.send(());
            }
        };
        std::thread::scope(|scope| {
            std::thread::Builder::new()
                .name("commit".into())
                .spawn_scoped(scope, commit_each)
                .expect("a thread starts");
            self.fold_each(queue, sealed, &idle);
        });
    }

    fn fail(&self, error: Error) {
        tracing::error!(%error, "a commit failed; nothing more is written until a restart");
        let _ = self.failure.set(error);
    }

    /// `None` once either side has gone.
    fn fold_each(&self, queue: &Receiver<Submission>, sealed: Sender<Sealed>, idle: &Receiver<()>) -> Option<()> {
        let mut next = Some(queue.recv().ok()?);
        let dictionary = self.store.dictionary().map_err(|error| self.fail(error)).ok()?;
        let identity = (self.store.manifest.calendar, self.store.manifest.hash_key);
        let mut folder = Folder::new(dictionary, &self.store.series, identity, self.budget);
        let (mut replies, mut due) = (Vec::new(), None::<Instant>);
        let seal =
            |folder: &mut Folder, replies: &mut Vec<_>| sealed.send((folder.take(), std::mem::take(replies))).ok();
        loop {
            if let Some((batch, reply)) = next.take() {
                // A command reads what is committed, so it gets a delta of its own.
                let is_command = batch.command.is_some();
                if is_command && due.take().is_some() {
                    idle.recv().ok().and_then(|()| seal(&mut folder, &mut replies))?;
                }
                due = due.into_iter().chain([Instant::now() + patience(batch.pace)]).min();
                let latest = self.latest.read().clone();
                let hours_from = latest.outline.horizons.of(Period::Hour);
                folder.budget = latest.outline.budget_or(self.budget);
                drop(latest);
                let refused = folder.fold(batch, self.clock.millis(), hours_from);
                replies.extend(reply.map(|reply| (reply, refused)));
                if is_command || folder.delta_bytes() >= DELTA_BYTES {
                    idle.recv().ok().and_then(|()| seal(&mut folder, &mut replies))?;
                    due = None;
                }
            }
            let received = match due {
                None => queue.recv().ok(),
                Some(due) if due > Instant::now() => match queue.recv_deadline(due) {
                    Err(error) if error.is_timeout() => continue,
                    received => received.ok(),
                },
                Some(_) => select! {
                    recv(queue) -> received => received.ok(),
                    recv(idle) -> idle => {
                        idle.ok().and_then(|()| seal(&mut folder, &mut replies))?;
                        due = None;
                        continue;
                    }
                },
            };
            if received.is_none() {
                return idle.recv().ok().and_then(|()| seal(&mut folder, &mut replies));
            }
            next = received;
        }
    }
}

impl Engine {
    /// Why the writer has gone.
    pub(super) fn stopped(&self) -> Error {
        self.failure().unwrap_or_else(|| Kind::Failed.error("the store's writer has stopped"))
    }
}
