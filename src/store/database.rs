//! How RocksDB is set up, and the few things done to it directly.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rocksdb::{BlockBasedOptions, DB, DBRawIterator, DBRecoveryMode, MergeOperands, Options, WriteOptions};

use super::backlog::{MOST_NEW_FILES, NEW_FILES};
use super::key::Bounds;
use super::spaces::bookkeeping::{MANIFEST, METADATA};
use super::spaces::space_of;
use super::{Manifest, Metadata, acknowledged, database_path};
use crate::codec;
use crate::error::{Result, damaged};

fn merge(key: &[u8], stored: Option<&[u8]>, operands: &MergeOperands) -> Option<Vec<u8>> {
    let parts: Vec<&[u8]> = stored.into_iter().chain(operands).collect();
    match parts[..] {
        [only] => Some(only.into()),
        // RocksDB reports `None` as corruption.
        _ => (space_of(key).ok()?.merge)(&parts).ok(),
    }
}

pub(super) fn options(block_cache_bytes: usize) -> Options {
    let mut table = BlockBasedOptions::default();
    table.set_block_cache(&rocksdb::Cache::new_lru_cache(block_cache_bytes));
    table.set_block_size(8 << 10);
    table.set_bloom_filter(10.0, false);

    let mut options = Options::default();
    options.set_block_based_table_factory(&table);
    options.set_merge_operator_associative("tallyfold", merge);
    options.set_compression_type(rocksdb::DBCompressionType::Lz4);
    options.set_write_buffer_size(32 << 20);
    options.set_level_zero_file_num_compaction_trigger(NEW_FILES);
    options.set_level_zero_slowdown_writes_trigger(MOST_NEW_FILES);
    options.set_level_zero_stop_writes_trigger(MOST_NEW_FILES + 16);
    options.set_max_open_files((crate::files::open_limit() / 4).min(512) as i32);
    options.set_keep_log_file_num(2);
    options.set_max_log_file_size(1 << 20);
    options.set_log_level(rocksdb::LogLevel::Warn);
    options.set_stats_dump_period_sec(0);
    // The default stops quietly at any damage in the log, and would drop acknowledged commits after it.
    options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
    // Sets and sketches shrink by less than the eighth below which the default throws the work away.
    options.get_options_from_string("compression_opts={max_compressed_bytes_per_kb=1000}").expect("a known option")
}

pub(super) fn open(path: &Path, block_cache_bytes: usize) -> Result<DB> {
    let mut options = options(block_cache_bytes);
    let mut opened = DB::open(&options, path);
    let is_corrupt = opened.as_ref().is_err_and(|error| error.kind() == rocksdb::ErrorKind::Corruption);
    if is_corrupt {
        // Opening for writing drops the log after the damage, so first see what would be left.
        options.set_wal_recovery_mode(DBRecoveryMode::PointInTime);
        if let Ok(left) = DB::open_for_read_only(&options, path, false)
            // Format 1 did not note what it had acknowledged.
            && Manifest::read(&left)?.format > 1
        {
            if acknowledged::read(path).is_some() {
                acknowledged::check(path, stored_metadata(&left)?.commits)?;
                tracing::warn!("the end of the store's log is torn; it held nothing that was acknowledged");
            } else {
                tracing::warn!("the store's log is damaged, and without ACKNOWLEDGED the rest of it is dropped");
            }
            drop(left);
            opened = DB::open(&options, path);
        }
    }
    opened.map_err(|error| {
        let is_missing = ["does not exist", "No such file"].iter().any(|sign| error.as_ref().contains(sign));
        if is_missing { damaged(error) } else { error.into() }
    })
}

pub(super) fn stored_metadata(db: &DB) -> Result<Metadata> {
    codec::decode(&db.get(METADATA.only_key())?.ok_or_else(|| damaged("the metadata is missing"))?)
}

pub(super) fn write_options(sync: bool) -> WriteOptions {
    let mut options = WriteOptions::default();
    options.set_sync(sync);
    options
}

pub(super) fn scan(
    mut cursor: DBRawIterator,
    bounds: Bounds,
    mut each: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    cursor.seek(&bounds.start);
    while let Some((key, value)) = cursor.item()
        && *key < *bounds.end
    {
        each(key, value)?;
        cursor.next();
    }
    Ok(cursor.status()?)
}

/// A RocksDB snapshot that keeps its database open.
pub(super) struct OwnedSnapshot {
    // Declared first, so that it is released first.
    snapshot: rocksdb::Snapshot<'static>,
    _db: Arc<DB>,
}

impl OwnedSnapshot {
    pub fn new(db: &Arc<DB>) -> Self {
        // SAFETY: the database stays at this address while `_db` holds it, which is longer than `snapshot`
        // lives, and `get` lends the snapshot only for as long as `self`.
        let borrowed: &'static DB = unsafe { &*Arc::as_ptr(db) };
        Self { snapshot: borrowed.snapshot(), _db: db.clone() }
    }

    pub fn get(&self) -> &rocksdb::Snapshot<'_> {
        &self.snapshot
    }
}

/// A store being built beside its final place, so that a crash never leaves half of one.
pub struct NewStore {
    db: DB,
    folder: PathBuf,
}

impl NewStore {
    pub fn create(folder: &Path, manifest: &Manifest) -> Result<Self> {
        let mut options = options(0);
        options.create_if_missing(true);
        let store = Self { db: DB::open(&options, Self::clear(folder)?)?, folder: folder.into() };
        store.put(&MANIFEST.only_key(), &manifest.encode())?;
        store.put(&METADATA.only_key(), &codec::encode(&Metadata::default()))?;
        Ok(store)
    }

    /// The empty folder in which to build the database of `folder`.
    pub fn clear(folder: &Path) -> Result<PathBuf> {
        let path = folder.join("store.new");
        if path.exists() {
            std::fs::remove_dir_all(&path)?;
        }
        std::fs::create_dir_all(&path)?;
        Ok(path)
    }

    /// Moves the database that was built in [`Self::clear`] to its place.
    pub fn install(folder: &Path) -> Result<()> {
        let path = folder.join("store.new");
        for file in std::fs::read_dir(&path)? {
            std::fs::File::open(file?.path())?.sync_all()?;
        }
        std::fs::File::open(&path)?.sync_all()?;
        std::fs::rename(path, database_path(folder))?;
        Ok(std::fs::File::open(folder)?.sync_all()?)
    }

    pub fn put(&self, key: &[u8], value: &[u8]) -> Result<()> {
        Ok(self.db.put(key, value)?)
    }

    pub fn merge(&self, key: &[u8], value: &[u8]) -> Result<()> {
        Ok(self.db.merge(key, value)?)
    }

    pub fn finish(self) -> Result<()> {
        self.db.flush_wal(true)?;
        drop(self.db);
        Self::install(&self.folder)
    }
}
