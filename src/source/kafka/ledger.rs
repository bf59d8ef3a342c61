//! Where a topic's position is kept, together with its facts.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Position;
use crate::codec;
use crate::error::Result;
use crate::event::Batch;
use crate::event::NamedPosition;
use crate::kafka::{Log, Probe};
use crate::shard::OpenShard;

/// What a ledger gives a session to start from.
pub struct ResumePoint {
    /// `None` before the first write.
    pub position: Option<Position>,
    /// Those that this process is to read.
    pub partitions: Vec<i32>,
}

pub trait Ledger: Send + Sync {
    /// Settles earlier writes first.
    fn open(&self, log: &Log) -> Result<ResumePoint>;
    /// The batch and the position take effect together or not at all. Called often, even with nothing to write.
    fn write(&self, batch: Option<Batch>, position: &Position) -> Result<()>;
    /// What has taken effect so far. Also tells whoever else should know.
    fn settled(&self, probe: &Probe) -> Result<Option<Position>>;
    /// False once other partitions should be read.
    fn is_current(&self) -> bool {
        true
    }
}

/// One machine reads every partition, and keeps the position in its store.
pub struct StoreLedger {
    open_shard: Arc<OpenShard>,
    name: Vec<u8>,
    reported: Mutex<Option<Position>>,
}

impl StoreLedger {
    /// Starts the name of each topic's position.
    pub const PREFIX: &[u8] = b"kafka:";

    pub fn new(open_shard: Arc<OpenShard>, topic: &str) -> Self {
        Self { open_shard, name: [Self::PREFIX, topic.as_bytes()].concat(), reported: Mutex::default() }
    }

    fn stored(&self) -> Result<Option<Position>> {
        self.open_shard.snapshot().position(&self.name)?.map(|bytes| codec::decode(&bytes)).transpose()
    }
}

impl Ledger for StoreLedger {
    fn open(&self, log: &Log) -> Result<ResumePoint> {
        self.open_shard.commit(Batch::default())?;
        Ok(ResumePoint { position: self.stored()?, partitions: (0..log.offsets.len() as i32).collect() })
    }

    fn write(&self, batch: Option<Batch>, position: &Position) -> Result<()> {
        let Some(batch) = batch else { return Ok(()) };
        let positions = vec![NamedPosition { name: self.name.clone(), value: codec::encode(position) }];
        self.open_shard.submit(Batch { positions, ..batch })
    }

    fn settled(&self, probe: &Probe) -> Result<Option<Position>> {
        let stored = self.stored()?;
        let mut reported = self.reported.lock();
        if stored != *reported
            && let Some(position) = &stored
        {
            probe.report(&position.cursors)?;
            reported.clone_from(&stored);
        }
        Ok(stored)
    }
}
