//! One shard on this machine: restored from the newest checkpoint, and then folded from its shuffle partition.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{Setup, wire};
use crate::codec;
use crate::engine::{Engine, Options};
use crate::error::{Kind, Result, invalid, unavailable};
use crate::event::{Batch, Pace};
use crate::source::kafka::{Cursor, Fetcher, Probe, is_same_topic};
use crate::store::{NewStore, Snapshot, Wanted, database_path};

/// The name of a shard's position in its shuffle partition.
pub const POSITION: &[u8] = b"shuffle";

pub fn cursor(snapshot: &Snapshot) -> Result<Cursor> {
    snapshot.position(POSITION)?.map_or(Ok(Cursor::at(0)), |bytes| codec::decode(&bytes))
}

pub fn can_be_restored(setup: &Setup, shard: u32) -> Result<bool> {
    let newest =
        setup.checkpoints.indexes(shard)?.first().map(|(_, index)| index.offset).or((!setup.is_seeded).then_some(0));
    let starts = Probe::new(&setup.kafka, &setup.cluster.topic)?.offsets(rdkafka::Offset::Beginning)?;
    Ok(starts.get(shard as usize).copied().flatten().is_some_and(|start| newest >= Some(start)))
}

pub struct Replica {
    pub shard: u32,
    pub engine: Arc<Engine>,
    /// The shuffle topic's, as its brokers gave it when the shard was opened.
    topic_id: String,
}

impl Replica {
    /// Opens whichever is further on: what `folder` holds, or the newest checkpoint.
    pub fn open(setup: &Setup, shard: u32, folder: &Path, options: &Options) -> Result<Self> {
        let options = Options { wanted: Wanted::exactly(&setup.shard_manifest(shard)), ..options.clone() };
        let open = || {
            Engine::open(folder, &options).map(|engine| Self { shard, engine: engine.into(), topic_id: String::new() })
        };
        let indexes = setup.checkpoints.indexes(shard)?;
        let newest = indexes.first().map(|(_, index)| index.offset);
        if database_path(folder).exists() {
            match open().and_then(|local| Ok((cursor(&local.engine.snapshot())?.offset, local))) {
                Ok((offset, local)) if Some(offset) >= newest => return local.checked(setup),
                Err(error) if error.kind != Kind::Damaged || newest.is_none() => return Err(error),
                _ => {}
            }
        }
        if indexes.is_empty() && setup.is_seeded {
            return Err(invalid("it has no checkpoint, and the history that `reshard` wrote is nowhere else"));
        }
        let mut outcome = None;
        for (location, index) in &indexes {
            if folder.exists() {
                std::fs::remove_dir_all(folder)?;
            }
            let restored =
                setup.checkpoints.download(index, &NewStore::clear(folder)?).and_then(|()| NewStore::install(folder));
            match restored.and_then(|()| open()) {
                Ok(replica) => return replica.checked(setup),
                Err(error) => {
                    outcome = outcome.or(Some(Err(error.about(format!("restoring the checkpoint {location}")))))
                }
            }
        }
        outcome.unwrap_or_else(open)?.checked(setup)
    }

    /// Refuses a shard that its partition does not continue.
    fn checked(self, setup: &Setup) -> Result<Self> {
        let (log, at) =
            (Probe::new(&setup.kafka, &setup.cluster.topic)?.log()?, cursor(&self.engine.snapshot())?.offset);
        if !is_same_topic(&log.topic_id, &setup.topic_id) {
            return Err(invalid("the shuffle topic was deleted and created again"));
        }
        match log.offsets_of(self.shard as i32).ok_or_else(|| unavailable("its shuffle partition has no leader"))? {
            offsets if at < offsets.start => Err(invalid(format!(
                "its newest checkpoint is at offset {at}, older than the shuffle log's start at {}",
                offsets.start
            ))),
            offsets if at > offsets.end => {
                Err(invalid(format!("the shuffle log was truncated to {}, before offset {at}", offsets.end)))
            }
            _ => Ok(Self { topic_id: log.topic_id, ..self }),
        }
    }

    /// Folds the partition for as long as `goes_on` says, which hears whether the end of the log was reached.
    pub fn follow(&self, setup: &Setup, mut goes_on: impl FnMut(bool) -> Result<bool>) -> Result<()> {
        self.engine.commit(Batch::default())?;
        let (partition, mut start) = (self.shard as i32, cursor(&self.engine.snapshot())?);
        if setup.moved_at.get(self.shard as usize).is_some_and(|&end| start.offset <= end) {
            // Its leader epoch is one of the old brokers'.
            start = Cursor::at(start.offset);
        }
        let fetcher = Fetcher::new(&setup.kafka, "2048")?;
        let mut stream = fetcher.start(&setup.cluster.topic, &self.topic_id, &[(partition, start)].into())?;
        let at = |cursor: Cursor| vec![(POSITION.to_vec(), codec::encode(&cursor))];
        loop {
            let fetched = stream.next(1, Duration::from_millis(100))?;
            if let Some(&cursor) = fetched.cursors.get(&partition) {
                let record =
                    fetched.records.first().map(|record| wire::read(record.payload(), &setup.manifest.hash_key));
                let batch = record.transpose()?.unwrap_or(Batch { pace: Pace::Backlog, ..Batch::default() });
                self.engine.submit(Batch { positions: [batch.positions, at(cursor)].concat(), ..batch })?;
            }
            if !goes_on(fetched.reached_end)? {
                return Ok(());
            }
        }
    }

    /// Uploads a checkpoint. Its offset is read first, so it may understate what the files hold, never overstate.
    pub fn upload(&self, setup: &Setup, owner: &str) -> Result<i64> {
        let snapshot = self.engine.snapshot();
        let (offset, store) = (cursor(&snapshot)?.offset, snapshot.store.clone());
        drop(snapshot);
        let copy = store.folder.join("checkpoint");
        if copy.exists() {
            std::fs::remove_dir_all(&copy)?;
        }
        store.back_up(&copy)?;
        let uploaded = setup.checkpoints.upload(self.shard, owner, offset, &database_path(&copy));
        std::fs::remove_dir_all(copy)?;
        uploaded.map(|()| offset)
    }
}
