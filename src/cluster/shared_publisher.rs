//! Sends what does not come from a topic (POSTs, imports and commands) through the shuffle topic too, so that
//! a shard is a function of its log alone. All of a node's callers share one publisher, and so its transactions.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};

use super::WAIT;
use super::link::KafkaLink;
use super::publisher::Publisher;
use crate::error::{Error, Result, unavailable};
use crate::event::Batch;
use crate::event::NamedPosition;

/// By shard, the offset that it has to reach to hold some batches.
type Ends = BTreeMap<u32, i64>;

/// How a transaction ended. Everybody who added to it shares one.
type Outcome = Arc<OnceLock<Result<Ends>>>;

#[derive(Default)]
struct State {
    publisher: Option<Publisher>,
    outcome: Outcome,
    /// The open transaction holds batches for which nobody waits.
    has_unwatched: bool,
    /// Why such batches were lost. Their import hears of it at its next step.
    lost: Option<Error>,
    /// Of every such batch so far.
    unwatched_ends: Ends,
}

pub struct SharedPublisher {
    link: KafkaLink,
    state: Mutex<State>,
}

impl State {
    fn add(&mut self, link: &KafkaLink, batch: Batch) -> Result<Outcome> {
        let publisher = match &mut self.publisher {
            Some(publisher) => publisher,
            None => self.publisher.insert(Publisher::new(link, "")?),
        };
        if let Err(error) = publisher.add(batch) {
            self.end_transaction(Err(error.clone()));
            return Err(error);
        }
        Ok(self.outcome.clone())
    }

    fn commit(&mut self) {
        let outcome = match &mut self.publisher {
            Some(publisher) => match publisher.commit(None) {
                Ok(()) => Ok(publisher.take_ends()),
                Err(error) => Err(error),
            },
            None => Ok(Ends::new()),
        };
        self.end_transaction(outcome);
    }

    fn end_transaction(&mut self, outcome: Result<Ends>) {
        let had_unwatched = std::mem::take(&mut self.has_unwatched);
        match &outcome {
            Ok(ends) if had_unwatched => self.unwatched_ends.extend(ends),
            Ok(_) => {}
            Err(error) => {
                self.publisher = None;
                if had_unwatched && self.lost.is_none() {
                    self.lost = Some(error.clone());
                }
            }
        }
        let ended = std::mem::take(&mut self.outcome);
        let _ = ended.set(outcome);
    }

    /// Fails once for each loss.
    fn report_loss(&mut self) -> Result<()> {
        match self.lost.take() {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}

impl SharedPublisher {
    pub fn new(link: KafkaLink) -> Self {
        Self { link, state: Mutex::default() }
    }

    /// While Kafka is away each caller takes its whole timeout, and the queue behind it must not grow.
    fn lock_in_time(&self) -> Result<MutexGuard<'_, State>> {
        self.state.try_lock_for(WAIT).ok_or_else(|| unavailable("Kafka does not take writes; try again"))
    }

    pub fn submit(&self, batch: Batch) -> Result<()> {
        let mut state = self.lock_in_time()?;
        state.report_loss()?;
        state.add(&self.link, batch)?;
        state.has_unwatched = true;
        Ok(())
    }

    pub fn commit(&self, batch: Batch) -> Result<Ends> {
        let mut state = self.lock_in_time()?;
        let outcome = state.add(&self.link, batch)?;
        // Callers who waited during the last commit get the lock here, and so join this one.
        MutexGuard::bump(&mut state);
        if outcome.get().is_none() {
            state.commit();
        }
        outcome.wait().clone()
    }

    /// The offsets that hold everything submitted here and, on the shard of the imports' imprints, anywhere.
    pub fn settle(&self) -> Result<Ends> {
        let barrier = Batch {
            positions: vec![NamedPosition { name: b"barrier".to_vec(), value: Vec::new() }],
            ..Batch::default()
        };
        let barrier_ends = self.commit(barrier)?;
        let mut state = self.state.lock();
        let mut ends = std::mem::take(&mut state.unwatched_ends);
        state.report_loss()?;
        ends.extend(barrier_ends);
        Ok(ends)
    }

    pub fn commit_if_due(&self) {
        let Ok(mut state) = self.lock_in_time() else { return };
        if state.publisher.as_ref().is_some_and(Publisher::is_due) {
            state.commit();
        }
    }
}
