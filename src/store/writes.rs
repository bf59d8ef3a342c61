//! What one commit writes, all or nothing: through the log or, when it is large, as a finished file.

use std::collections::BTreeMap;
use std::path::Path;

use rocksdb::{IngestExternalFileOptions, SstFileWriter, WriteBatch};

use super::backlog::MOST_NEW_FILES;
use super::key::Key;
use super::spaces::space_of;
use super::{Store, database};
use crate::error::Result;

/// From here, a file of its own spares a commit two copies in memory and one on disk.
pub const FILE_COMMIT_BYTES: usize = 8 << 20;

/// What a key costs in the log and in memory, beside its value.
const ENTRY_BYTES: usize = 48;
const FILE_NAME: &str = "commit.sst";

/// What a crash left may hold ids that are erased later, or still be a link to a file of the store.
pub(super) fn remove_unfinished(folder: &Path) -> Result<()> {
    let path = folder.join(FILE_NAME);
    if path.exists() {
        std::fs::remove_file(path)?;
    }
    Ok(())
}

/// What is to be merged into the value of a key.
pub(super) struct Operand {
    pub key: Key,
    pub value: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Writes {
    /// Only deletions. They come before the rest.
    pub removals: WriteBatch,
    pub values: BTreeMap<Vec<u8>, Vec<u8>>,
    /// For other keys than those of `values`.
    pub operands: Vec<Operand>,
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.removals.is_empty() && self.values.is_empty() && self.operands.is_empty()
    }

    pub fn bytes(&self) -> usize {
        let values = self.operands.iter().map(|operand| &operand.value).chain(self.values.values());
        values.map(|value| ENTRY_BYTES + value.len()).sum()
    }

    /// Keeps `operands`, for the caches.
    pub fn write(&mut self, store: &Store, sync: bool) -> Result<()> {
        // Stable, as the first claim has to stay first.
        self.operands.sort_by_key(|operand| operand.key);
        if self.bytes() >= FILE_COMMIT_BYTES
            && self.removals.is_empty()
            && store.db.property_int_value("rocksdb.num-files-at-level0")? < Some(MOST_NEW_FILES as u64)
            && let Some(_no_backup) = store.copying.try_lock()
        {
            remove_unfinished(&store.folder)?;
            let path = store.folder.join(FILE_NAME);
            self.write_file(&path)?;
            let mut options = IngestExternalFileOptions::default();
            options.set_move_files(true);
            return Ok(store.db.ingest_external_file_opts(&options, vec![path])?);
        }
        let mut batch = std::mem::take(&mut self.removals);
        for (key, value) in &self.values {
            batch.put(key, value);
        }
        for operand in &self.operands {
            batch.merge(operand.key.encode(), &operand.value);
        }
        Ok(store.db.write_opt(batch, &database::write_options(sync))?)
    }

    /// A file holds each key once, in order.
    fn write_file(&self, path: &Path) -> Result<()> {
        let mut options = database::options(0);
        // LZ4 then searches less. Compaction goes over these bytes again.
        options.set_compression_options(-14, -16, 0, 0);
        let mut file = SstFileWriter::create(&options);
        file.open(path)?;

        let mut values = self.values.iter().peekable();
        for same_key in self.operands.chunk_by(|a, b| a.key == b.key) {
            let key = same_key[0].key.encode();
            while let Some((earlier, value)) = values.next_if(|(next, _)| next[..] < key[..]) {
                file.put(earlier, value)?;
            }
            if let [only] = same_key {
                file.merge(key, &only.value)?;
            } else {
                let parts: Vec<&[u8]> = same_key.iter().map(|operand| &operand.value[..]).collect();
                file.merge(key, (space_of(&key)?.merge)(&parts)?)?;
            }
        }
        for (key, value) in values {
            file.put(key, value)?;
        }
        Ok(file.finish()?)
    }
}
