//! One shard on this machine: restored from the newest checkpoint, and then folded from its shuffle partition.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::checkpoints::Checkpoint;
use super::{Setup, wire};
use crate::clock::Moment;
use crate::codec;
use crate::error::{Kind, Result, invalid, unavailable};
use crate::event::NamedPosition;
use crate::event::{Batch, Pace};
use crate::kafka::{Cursor, Fetcher, Probe, is_same_topic};
use crate::shard::{OpenShard, Options};
use crate::store::{Expected, NewStore, Snapshot, database_path};

/// The name of a shard's position in its shuffle partition.
pub const POSITION: &[u8] = b"shuffle";

pub fn cursor(snapshot: &Snapshot) -> Result<Cursor> {
    match snapshot.position(POSITION)? {
        Some(bytes) => codec::decode(&bytes),
        None => Ok(Cursor::at(0)),
    }
}

/// Whether the checkpoints and the shuffle log hold all of the shard between them.
pub fn can_be_restored(setup: &Setup, shard: u32) -> Result<bool> {
    let newest = setup.checkpoints.newest_offset(shard)?;
    let starts = Probe::new(&setup.kafka, &setup.cluster.topic)?.offsets(Moment::Earliest)?;
    let Some(&Some(start)) = starts.get(shard as usize) else { return Ok(false) };
    match newest {
        Some(offset) => Ok(offset >= start),
        None => Ok(!setup.is_seeded && start <= 0),
    }
}

pub struct LocalShard {
    pub shard: u32,
    pub open_shard: Arc<OpenShard>,
    /// The shuffle topic's, as its brokers gave it when the shard was opened.
    topic_id: String,
}

impl LocalShard {
    /// Opens whichever is further on: what `folder` holds, or the newest checkpoint.
    pub fn open(setup: &Setup, shard: u32, folder: &Path, options: &Options) -> Result<Self> {
        let options = Options { expected: Expected::exactly(&setup.shard_manifest(shard)), ..options.clone() };
        let open = || {
            OpenShard::open(folder, &options).map(|open_shard| Self {
                shard,
                open_shard: open_shard.into(),
                topic_id: String::new(),
            })
        };
        let checkpoints = setup.checkpoints.of_shard(shard)?;
        let newest = checkpoints.first().map(|checkpoint| checkpoint.index.offset);
        if database_path(folder).exists() {
            let open_unless_behind = || -> Result<Option<Self>> {
                let local = open()?;
                let offset = local.committed_offset()?;
                if Some(offset) >= newest { Ok(Some(local)) } else { Ok(None) }
            };
            match open_unless_behind() {
                Ok(Some(local)) => return local.checked(setup),
                Ok(None) => {}
                Err(error) if error.kind == Kind::Damaged && newest.is_some() => {}
                Err(error) => return Err(error),
            }
        }
        if checkpoints.is_empty() && setup.is_seeded {
            return Err(invalid("it has no checkpoint, and the history that `reshard` wrote is nowhere else"));
        }
        let mut first_error = None;
        for Checkpoint { location, index } in &checkpoints {
            if folder.exists() {
                std::fs::remove_dir_all(folder)?;
            }
            let restored =
                setup.checkpoints.download(index, &NewStore::clear(folder)?).and_then(|()| NewStore::install(folder));
            match restored.and_then(|()| open()) {
                Ok(local) => return local.checked(setup),
                Err(error) if first_error.is_none() => {
                    first_error = Some(error.about(format!("restoring the checkpoint {location}")));
                }
                Err(_) => {}
            }
        }
        match first_error {
            Some(error) => Err(error),
            None => open()?.checked(setup),
        }
    }

    /// In its shuffle partition, the offset after the last record that it has committed.
    pub fn committed_offset(&self) -> Result<i64> {
        Ok(cursor(&self.open_shard.snapshot())?.offset)
    }

    /// Refuses a shard that its partition does not continue.
    fn checked(self, setup: &Setup) -> Result<Self> {
        let log = Probe::new(&setup.kafka, &setup.cluster.topic)?.log()?;
        let at = self.committed_offset()?;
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
        self.open_shard.commit(Batch::default())?;
        let partition = self.shard as i32;
        let mut start = cursor(&self.open_shard.snapshot())?;
        if setup.moved_at.get(self.shard as usize).is_some_and(|&end| start.offset <= end) {
            // Its leader epoch is one of the old brokers'.
            start = Cursor::at(start.offset);
        }
        let fetcher = Fetcher::new(&setup.kafka, "2048")?;
        let mut stream = fetcher.start(&setup.cluster.topic, &self.topic_id, &[(partition, start)].into())?;
        loop {
            let fetched = stream.next(1, Duration::from_millis(100))?;
            if let Some(&cursor) = fetched.cursors.get(&partition) {
                let mut batch = match fetched.records.first() {
                    Some(record) => wire::read(record.payload(), &setup.manifest.hash_key)?,
                    // The cursor has only passed the markers that end transactions.
                    None => Batch { pace: Pace::Backlog, ..Batch::default() },
                };
                batch.positions.push(NamedPosition { name: POSITION.to_vec(), value: codec::encode(&cursor) });
                self.open_shard.submit(batch)?;
            }
            if !goes_on(fetched.reached_end)? {
                return Ok(());
            }
        }
    }

    /// Uploads a checkpoint. Its offset is read first, so it may understate what the files hold, never overstate.
    pub fn upload(&self, setup: &Setup, owner: &str) -> Result<i64> {
        let snapshot = self.open_shard.snapshot();
        let offset = cursor(&snapshot)?.offset;
        let store = snapshot.store.clone();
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
