//! Puts compaction off while large commits follow each other, as it would rewrite the same values again and again.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rocksdb::DB;

use crate::error::Result;

/// So many files of large commits are about as large as the next level, with which they are merged.
pub(super) const NEW_FILES: i32 = 12;
const NEW_FILES_IN_BACKLOG: i32 = 40;
/// From here RocksDB slows writers down for compaction to catch up, but only those that use the log.
pub(super) const MOST_NEW_FILES: i32 = 56;
/// A backlog has drained once no large commit has come for so long.
const QUIET_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Backlog {
    last_large_commit: Mutex<Option<Instant>>,
}

fn compact_at(files: i32, db: &DB) -> Result<()> {
    Ok(db.set_options(&[("level0_file_num_compaction_trigger", &files.to_string())])?)
}

impl Backlog {
    pub fn note_large_commit(&self, db: &DB) -> Result<()> {
        if self.last_large_commit.lock().replace(Instant::now()).is_none() {
            compact_at(NEW_FILES_IN_BACKLOG, db)?;
        }
        Ok(())
    }

    /// Lets compaction catch up if it is over.
    pub fn is_draining(&self, db: &DB) -> Result<bool> {
        let mut last = self.last_large_commit.lock();
        if last.take_if(|last| last.elapsed() > QUIET_TIME).is_some() {
            compact_at(NEW_FILES, db)?;
        }
        Ok(last.is_some())
    }
}
