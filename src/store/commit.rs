//! The only writer of a store. It puts a commit together from what each key space has to write, and publishes it.

use std::sync::Arc;

use parking_lot::RwLock;

use super::day_summaries::Removed;
use super::key::{Bounds, Key};
use super::spaces::bookkeeping::METADATA;
use super::spaces::{ErasedUser, Expiry, SPACES, follows, online, space_of};
use super::writes::{FILE_COMMIT_BYTES, Operand, Writes};
use super::{Delta, FollowTable, Metadata, Revisions, Snapshot, Store, acknowledged, database_path, tidy};
use crate::calendar::{Calendar, DAY, HOUR};
use crate::cell::CellKind;
use crate::codec;
use crate::error::Result;
use crate::event::{Fingerprint, StoreCommand};
use crate::shape::Keep;

/// Flushing merges each key's operands, so this bounds how many a read has to merge.
const COMMITS_PER_FLUSH: u64 = 512;

pub struct Committer {
    pub(super) store: Arc<Store>,
    pub(super) keep: Keep,
    published: Arc<RwLock<Arc<Snapshot>>>,
    minutes_expired_at: i64,
    insert_ids_expired_at: i64,
    pub(super) doubts_clock: bool,
}

/// A commit being put together on top of the latest snapshot.
pub(super) struct Change {
    /// It shows nothing of this change.
    pub base: Arc<Snapshot>,
    /// As it will be stored.
    pub metadata: Metadata,
    pub follows: Arc<FollowTable>,
    /// In seconds.
    pub now: i64,
    writes: Writes,
    removes_cells: bool,
    pub removes_events: bool,
}

impl Change {
    pub fn calendar(&self) -> Calendar {
        self.base.store.manifest.calendar
    }

    /// An empty change on the same base, for a space that only merges cells.
    pub fn fork(&self) -> Self {
        Self { metadata: self.metadata.clone(), now: self.now, ..Self::on(self.base.clone()) }
    }

    /// Takes over what a fork has merged.
    pub fn join(&mut self, fork: Self) {
        debug_assert!(fork.writes.removals.is_empty() && fork.writes.values.is_empty());
        self.writes.operands.extend(fork.writes.operands);
    }

    fn on(base: Arc<Snapshot>) -> Self {
        Self {
            metadata: base.metadata.clone(),
            follows: base.follows.clone(),
            base,
            now: 0,
            writes: Writes::default(),
            removes_cells: false,
            removes_events: false,
        }
    }

    pub fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }

    /// Replaces a value. No key is both put and merged into by one change.
    pub fn put(&mut self, key: impl Into<Vec<u8>>, value: Vec<u8>) {
        self.writes.values.insert(key.into(), value);
    }

    /// Adds to a value without reading it. The key's space says how.
    pub fn merge(&mut self, key: Key, value: Vec<u8>) {
        self.writes.operands.push(Operand { key, value });
    }

    pub fn merged_keys(&self) -> impl Iterator<Item = Key> {
        self.writes.operands.iter().map(|operand| operand.key)
    }

    /// Removes a key from the store and the cache, but not from the files. Removals take effect before
    /// whatever the same change puts or merges.
    pub fn delete_key(&mut self, key: &[u8]) {
        self.writes.removals.delete(key);
        self.removes_cells = true;
    }

    pub fn delete_key_keeping_cache(&mut self, key: &[u8]) {
        self.writes.removals.delete(key);
    }

    /// Removes keys from the store, from the cache and, before long, from the files.
    pub fn purge_range(&mut self, bounds: Bounds) {
        self.delete_range_keeping_cache(bounds.clone());
        self.mark_stale(bounds);
        self.removes_cells = true;
    }

    /// Removes keys from the store alone.
    pub fn delete_range_keeping_cache(&mut self, bounds: Bounds) {
        self.writes.removals.delete_range(bounds.start, bounds.end);
    }

    /// Has [`Store::tidy`] rewrite the files that hold old values of these keys.
    pub fn mark_stale(&mut self, bounds: Bounds) {
        self.put(tidy::stale_key(&self.base.store.db, bounds), Vec::new());
    }

    pub fn expire(&mut self, expiry: Expiry) -> Result<()> {
        for space in SPACES {
            (space.expire)(self, expiry)?;
        }
        Ok(())
    }

    fn erase(&mut self, fingerprint: Fingerprint, id: Option<&str>) -> Result<()> {
        let store = &self.base.store;
        let number = store.dictionary()?.read().get(fingerprint).expect("the command's batch has numbered the user");
        if id.is_none() && self.base.erased_users()?.members.contains(number) {
            return Ok(());
        }
        for space in SPACES {
            (space.erase)(self, ErasedUser { id, fingerprint, number })?;
        }
        Ok(())
    }

    fn run(&mut self, command: StoreCommand) -> Result<()> {
        self.metadata.revisions.people += 1;
        match command {
            StoreCommand::Erase(id) => self.erase(self.base.store.manifest.hash_key.fingerprint(&id), Some(&id)),
            StoreCommand::EraseAgain { user, is_last } => {
                self.metadata.people.owes_erasures &= !is_last;
                self.erase(user, None)
            }
            StoreCommand::Rules(book) => {
                self.metadata.rewards.adopt(book);
                Ok(())
            }
            StoreCommand::Forget(days) => self.forget(days),
            StoreCommand::Reshape(agreement) => {
                self.metadata.agree(&agreement);
                self.metadata.revisions.add(Revisions::EVERYTHING);
                Ok(())
            }
        }
    }
}

impl Committer {
    pub fn new(store: &Arc<Store>, keep: Keep) -> Result<Self> {
        let snapshot = Snapshot::new(store, store.stored_metadata()?, follows::load(&store.db)?.into(), 0);
        Ok(Self {
            store: store.clone(),
            keep,
            published: Arc::new(RwLock::new(snapshot)),
            minutes_expired_at: 0,
            insert_ids_expired_at: 0,
            doubts_clock: false,
        })
    }

    /// Always holds the snapshot of the last commit.
    pub fn published(&self) -> Arc<RwLock<Arc<Snapshot>>> {
        self.published.clone()
    }

    pub(super) fn begin(&self) -> Change {
        Change::on(self.published.read().clone())
    }

    /// After an error, nothing in memory may be trusted. `beat` is called now and then while long work goes on.
    pub fn commit(&mut self, mut delta: Delta, now: i64, beat: &dyn Fn()) -> Result<()> {
        // A crash may have left one.
        self.count_backlog(now, beat)?;
        let mut change = self.expire(delta.newest, now)?;
        change.now = now;
        let has_recent_events = delta.newest >= Some(now - online::REACH);
        if has_recent_events && now - self.minutes_expired_at >= HOUR {
            change.expire(Expiry::Minutes { before: (now - online::KEPT) / 60 })?;
            self.minutes_expired_at = now;
        }
        // A cluster goes by the time in its log, so that a replay finds the same repeats.
        let last_arrival = i64::from(change.metadata.people.last_arrival);
        let log_time = if self.store.manifest.shard.of > 1 { now.min(last_arrival) } else { now };
        if last_arrival > 0 && log_time - self.insert_ids_expired_at >= HOUR && !self.doubts_clock {
            let keep = change.metadata.keep_or(self.keep).insert_ids;
            change.expire(Expiry::InsertIds { arrived_before: log_time - keep.days() * DAY - HOUR })?;
            self.insert_ids_expired_at = log_time;
        }
        let command = delta.command.take();
        delta.write_into(&mut change, now)?;
        if let Some(command) = command {
            change.run(command)?;
        }
        if change.has_writes() || change.metadata != change.base.metadata {
            self.publish(change, true)?;
        }
        self.count_backlog(now, beat)
    }

    pub(super) fn publish(&mut self, mut change: Change, sync: bool) -> Result<()> {
        let store = &self.store;
        change.metadata.commits += 1;
        change.put(METADATA.only_key(), codec::encode(&change.metadata));
        if change.writes.bytes() >= FILE_COMMIT_BYTES {
            store.backlog.note_large_commit(&store.db)?;
        }
        change.writes.write(store, sync)?;
        if sync {
            acknowledged::write(&database_path(&store.folder), change.metadata.commits)?;
        }

        let version = change.base.version + 1;
        if change.removes_cells {
            store.users.clear(version);
            store.traffic.clear(version);
        }
        store.summaries.note_commit(
            version,
            change.merged_keys(),
            Removed { events: change.removes_events, cells: change.removes_cells },
        );
        for Operand { key, value } in change.writes.operands {
            match space_of(&[key.space.0])?.cached_as {
                Some(CellKind::Users) => store.users.record(version, key, value),
                Some(CellKind::Traffic) => store.traffic.record(version, key, value),
                None => {}
            }
        }
        *self.published.write() = Snapshot::new(store, change.metadata, change.follows, version);
        if version.is_multiple_of(COMMITS_PER_FLUSH) {
            let mut in_background = rocksdb::FlushOptions::default();
            in_background.set_wait(false);
            store.db.flush_opt(&in_background)?;
        }
        Ok(())
    }
}
