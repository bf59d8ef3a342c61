//! Sends what does not come from a topic (POSTs, imports and commands) through the shuffle topic too, so that
//! a shard is a function of its log alone.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};

use super::publisher::Publisher;
use super::{Setup, WAIT};
use crate::error::{Error, Result, unavailable};
use crate::event::Batch;

/// A transaction's end: the offsets that hold it. Everybody who added to it shares one.
type Outcome = Arc<OnceLock<Result<BTreeMap<u32, i64>>>>;

#[derive(Default)]
struct State {
    publisher: Option<Publisher>,
    outcome: Outcome,
    /// The open transaction holds batches for which nobody waits.
    has_unwatched: bool,
    /// Why such batches were lost. Their import hears of it at its next step.
    lost: Option<Error>,
    /// The offsets that hold every such batch so far.
    unwatched_ends: BTreeMap<u32, i64>,
}

#[derive(Default)]
pub struct Direct(Mutex<State>);

impl State {
    fn add(&mut self, setup: &Setup, batch: Batch) -> Result<Outcome> {
        let publisher = match &mut self.publisher {
            Some(publisher) => publisher,
            None => self.publisher.insert(Publisher::new(setup, "")?),
        };
        publisher.add(batch).inspect_err(|error| self.end(Err(error.clone())))?;
        Ok(self.outcome.clone())
    }

    fn commit(&mut self) {
        let ends = self.publisher.as_mut().map(|publisher| publisher.commit(None).map(|()| publisher.take_ends()));
        self.end(ends.unwrap_or(Ok(BTreeMap::new())));
    }

    fn end(&mut self, outcome: Result<BTreeMap<u32, i64>>) {
        let has_unwatched = std::mem::take(&mut self.has_unwatched);
        self.unwatched_ends.extend(outcome.iter().flatten().filter(|_| has_unwatched));
        if let Err(error) = &outcome {
            self.publisher = None;
            self.lost = self.lost.take().or(has_unwatched.then(|| error.clone()));
        }
        let _ = std::mem::take(&mut self.outcome).set(outcome);
    }
}

impl Direct {
    /// While Kafka is away each caller takes its whole timeout, and the queue behind it must not grow.
    fn take_turn(&self) -> Result<MutexGuard<'_, State>> {
        self.0.try_lock_for(WAIT).ok_or_else(|| unavailable("Kafka does not take writes; try again"))
    }

    pub fn submit(&self, setup: &Setup, batch: Batch) -> Result<()> {
        let mut state = self.take_turn()?;
        state.lost.take().map_or(Ok(()), Err)?;
        state.add(setup, batch)?;
        state.has_unwatched = true;
        Ok(())
    }

    pub fn commit(&self, setup: &Setup, batch: Batch) -> Result<BTreeMap<u32, i64>> {
        let mut state = self.take_turn()?;
        let outcome = state.add(setup, batch)?;
        // Callers who waited during the last commit get their turn here, and so join this one.
        MutexGuard::bump(&mut state);
        if outcome.get().is_none() {
            state.commit();
        }
        outcome.wait().clone()
    }

    /// The offsets that hold everything submitted here and, on the shard of the import marks, anywhere.
    pub fn settle(&self, setup: &Setup) -> Result<BTreeMap<u32, i64>> {
        let ends =
            self.commit(setup, Batch { positions: vec![(b"barrier".to_vec(), Vec::new())], ..Batch::default() })?;
        let mut state = self.0.lock();
        let earlier = std::mem::take(&mut state.unwatched_ends);
        state.lost.take().map_or(Ok(earlier.into_iter().chain(ends).collect()), Err)
    }

    pub fn commit_if_due(&self) {
        let Ok(mut state) = self.take_turn() else { return };
        if state.publisher.as_ref().is_some_and(Publisher::is_due) {
            state.commit();
        }
    }
}
