//! Lets imports run side by side. One at a time compares a window with the store and submits it, and none holds the
//! turn while it waits for its file. In a cluster, all imports run on the node that serves the first shard.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::error::{Error, Result, unavailable};
use crate::event::imported::ImportId;
use crate::shard::Service;
use crate::store::Snapshot;

struct State {
    /// The import whose batches may still be on their way.
    last: Option<ImportId>,
    /// Those whose batches were found lost by another.
    failed: Vec<Failure>,
}

struct Failure {
    import: ImportId,
    error: Error,
}

static STATE: Mutex<State> = Mutex::new(State { last: None, failed: Vec::new() });

pub struct Turn {
    state: MutexGuard<'static, State>,
    /// Another import may have written since this one's last turn.
    pub is_after_another: bool,
}

impl Turn {
    /// Once it is taken, whatever other imports have submitted is visible.
    pub fn take(import: ImportId, service: &Service) -> Result<Self> {
        let mut state = STATE.lock();
        if let Some(index) = state.failed.iter().position(|failure| failure.import == import) {
            let failure = state.failed.remove(index);
            return Err(failure.error);
        }
        let is_after_another = state.last != Some(import);
        if is_after_another {
            let last = state.last.take();
            if let Err(error) = service.shards.settle() {
                if let Some(last) = last {
                    state.failed.push(Failure { import: last, error: error.clone() });
                }
                return Err(error);
            }
            state.last = Some(import);
        }
        Ok(Self { state, is_after_another })
    }

    /// Waits until all that the import submitted is on disk.
    pub fn end_import(mut self, service: &Service) -> Result<()> {
        self.state.last = None;
        service.shards.settle()
    }
}

/// The shard that remembers imports.
pub fn first_shard(service: &Service) -> Result<Arc<Snapshot>> {
    let moved =
        || unavailable("this node no longer serves shard 0, which imports need; run the import again to resume");
    Ok(service.shards.first_shard().ok_or_else(moved)?.snapshot())
}
