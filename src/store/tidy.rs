//! Rewrites the files that still hold expired, forgotten or erased values.

use std::collections::BTreeMap;

use rocksdb::{BottommostLevelCompaction, CompactOptions};

use super::key::{Bounds, Key};
use super::spaces::bookkeeping::STALE;
use super::spaces::windowed::WINDOWED;
use super::{Store, database};
use crate::calendar::Period;
use crate::codec;
use crate::error::Result;

/// While this key is there, the files may hold old values of the keys in `bounds`.
pub(super) fn stale_key(db: &rocksdb::DB, bounds: Bounds) -> Vec<u8> {
    STALE.named(&codec::encode(&(bounds.start, bounds.end, db.latest_sequence_number())))
}

impl Store {
    /// May take a while, and holds up neither commits nor queries.
    pub fn tidy(&self) -> Result<()> {
        // A compaction keeps whatever a snapshot can see, so a range waits for the queries that began before it.
        let oldest_snapshot = self.db.property_int_value("rocksdb.oldest-snapshot-sequence")?.unwrap_or(0);
        let has_snapshots = self.db.property_int_value("rocksdb.num-snapshots")? != Some(0);
        // Nobody has asked for expired hours to be gone, and a backlog of history would rewrite the store for each day.
        let is_draining = self.backlog.is_draining(&self.db)?;
        let can_wait = |start: &[u8]| {
            is_draining
                && Key::decode(start).is_ok_and(|key| key.period == Period::Hour && WINDOWED.contains(&key.space))
        };
        // One compaction for each space and period.
        let mut ranges: BTreeMap<Vec<u8>, Bounds> = BTreeMap::new();
        let mut done = rocksdb::WriteBatch::default();
        database::scan(self.db.raw_iterator(), STALE.bounds(), |key, _| {
            let (start, end, sequence): (Vec<u8>, Vec<u8>, u64) = codec::decode(&key[1..])?;
            if (sequence < oldest_snapshot || !has_snapshots) && !can_wait(&start) {
                let space_and_period: Vec<u8> = start.iter().copied().take(2).collect();
                let range = ranges.entry(space_and_period).or_insert(start.clone()..end.clone());
                *range = start.min(range.start.clone())..end.max(range.end.clone());
                done.delete(key);
            }
            Ok(())
        })?;
        if ranges.is_empty() {
            return Ok(());
        }
        // This also retires the write-ahead log.
        self.flush()?;
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
        options.set_exclusive_manual_compaction(false);
        for range in ranges.into_values() {
            self.db.compact_range_opt(Some(range.start), Some(range.end), &options);
        }
        Ok(self.db.write(done)?)
    }

    /// Moves the log's commits into sorted files, so that the next start has nothing to replay.
    pub fn flush(&self) -> Result<()> {
        Ok(self.db.flush()?)
    }
}
