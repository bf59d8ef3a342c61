//! One interface to any number of shards. One machine is the case of one shard.

use std::sync::Arc;

use super::{LeftOut, OpenShard};
use crate::error::Result;
use crate::event::Batch;
use crate::query::{IdStream, ShardRequest};
use crate::shape::Shape;
use crate::store::Snapshot;

/// One shard's share of an answer: still to be read here, or as another node sent it.
pub enum Part<T> {
    Local(Arc<Snapshot>),
    Remote(T),
}

pub trait Shards: Send + Sync {
    /// Exactly one part for each shard, or an error. A remote part is an encoded partial.
    fn gather(&self, request: &ShardRequest) -> Result<Vec<Part<Vec<u8>>>>;
    /// Likewise, for the ids of a segment.
    fn gather_ids(&self, request: &ShardRequest) -> Result<Vec<Part<IdStream>>>;
    /// See [`OpenShard::submit`].
    fn submit(&self, batch: Batch) -> Result<()>;
    /// See [`OpenShard::commit`].
    fn commit(&self, batch: Batch) -> Result<LeftOut>;
    /// Waits until all that was submitted is on disk and visible, and fails if any of it was lost.
    fn settle(&self) -> Result<()> {
        self.commit(Batch::default()).map(drop)
    }
    /// The shards on this machine.
    fn local(&self) -> Vec<Arc<OpenShard>>;
    /// The first shard, which keeps what belongs to no user or page, if this machine serves it.
    fn first_shard(&self) -> Option<Arc<OpenShard>> {
        self.local().into_iter().next()
    }
    /// What a cluster has settled on, as far as this node knows.
    fn agreed_shape(&self) -> Option<Shape> {
        None
    }
}

impl Shards for Arc<OpenShard> {
    fn gather(&self, _: &ShardRequest) -> Result<Vec<Part<Vec<u8>>>> {
        Ok(vec![Part::Local(self.snapshot())])
    }

    fn gather_ids(&self, _: &ShardRequest) -> Result<Vec<Part<IdStream>>> {
        Ok(vec![Part::Local(self.snapshot())])
    }

    fn submit(&self, batch: Batch) -> Result<()> {
        OpenShard::submit(self, batch)
    }

    fn commit(&self, batch: Batch) -> Result<LeftOut> {
        OpenShard::commit(self, batch)
    }

    fn local(&self) -> Vec<Arc<OpenShard>> {
        vec![self.clone()]
    }
}
