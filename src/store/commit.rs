//! The only writer of a store.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;

use super::writes::Writes;
use super::{Outline, Revisions, Snapshot, Store, acknowledged, database_path, ids, tidy};
use crate::calendar::{Calendar, Days, HOUR};
use crate::codec;
use crate::error::Result;
use crate::event::Command;
use crate::fold::{Delta, Key, Series, Space, Spreader};
use crate::shape::Keep;

/// Flushing merges each key's operands, so this bounds how many a read has to merge.
const COMMITS_PER_FLUSH: u64 = 512;

pub struct Committer {
    pub(super) store: Arc<Store>,
    pub(super) keep: Keep,
    published: Arc<RwLock<Arc<Snapshot>>>,
    online_pruned_at: i64,
    pub(super) doubts_clock: bool,
}

/// A commit being put together on top of the latest snapshot.
pub(super) struct Change {
    pub base: Arc<Snapshot>,
    pub writes: Writes,
    pub outline: Outline,
    removes_cells: bool,
}

impl Change {
    pub fn calendar(&self) -> Calendar {
        self.base.store.manifest.calendar
    }

    pub fn merge(&mut self, key: Key, operand: Vec<u8>) {
        self.writes.operands.push((key, operand));
    }

    pub fn remove(&mut self, bounds: Range<Vec<u8>>) {
        self.writes.removals.delete_range(&bounds.start, &bounds.end);
        self.mark_stale(bounds);
        self.removes_cells = true;
    }

    /// Has [`Store::tidy`] rewrite the files that hold old values of these keys.
    pub fn mark_stale(&mut self, bounds: Range<Vec<u8>>) {
        self.writes.put(tidy::stale_key(&self.base.store.db, bounds), Vec::new());
    }
}

impl Committer {
    pub fn new(store: &Arc<Store>, keep: Keep) -> Result<Self> {
        let snapshot = Snapshot::new(store, store.stored_outline()?, 0);
        Ok(Self {
            store: store.clone(),
            keep,
            published: Arc::new(RwLock::new(snapshot)),
            online_pruned_at: 0,
            doubts_clock: false,
        })
    }

    /// Always holds the snapshot of the last commit.
    pub fn published(&self) -> Arc<RwLock<Arc<Snapshot>>> {
        self.published.clone()
    }

    pub(super) fn begin(&self) -> Change {
        let base = self.published.read().clone();
        Change { outline: base.outline.clone(), base, writes: Writes::default(), removes_cells: false }
    }

    /// After an error, nothing in memory may be trusted.
    pub fn commit(&mut self, mut delta: Delta, now: i64) -> Result<()> {
        let mut change = self.expire(delta.newest, now)?;
        self.summarize(&delta, &mut change, now);
        let has_online = delta.has_online();

        let spreader =
            Spreader { calendar: change.calendar(), horizons: change.outline.horizons, series: &self.store.series };
        change.writes.operands = spreader.spread(&mut delta);
        delta.new_ids.into_iter().for_each(|page| change.writes.put(ids::page_key(page.first), page.bytes));
        self.write_series(&mut change, delta.series);
        change.revive_series();
        for rejected in delta.rejected {
            change.keep_rejected(rejected)?;
        }
        for block in delta.imported {
            change.remember_import(block);
        }
        delta.positions.into_iter().for_each(|(name, value)| change.writes.put(Space::Positions.named(&name), value));
        if has_online && now - self.online_pruned_at >= HOUR {
            let minute = |minute| Key::new(Space::Online, minute, 0).encode();
            change.writes.removals.delete_range(minute(0), minute((now - 2 * HOUR) / 60));
            self.online_pruned_at = now;
        }
        match delta.command {
            Some(Command::Erase(id)) => change.erase(&id)?,
            Some(Command::Forget(days)) => change.forget(days)?,
            Some(Command::Reshape(agreement)) => {
                change.outline.agree(&agreement);
                change.outline.revisions.add(Revisions::EVERYTHING);
            }
            None => {}
        }
        if change.writes.is_empty() && change.outline == change.base.outline {
            Ok(())
        } else {
            self.publish(change, true)
        }
    }

    fn summarize(&self, delta: &Delta, change: &mut Change, now: i64) {
        let (activity, visits, today) = (delta.activity_days(), delta.visit_days(), change.calendar().day_at(now));
        let outline = &mut change.outline;
        outline.widen(activity.into_iter().chain(visits).reduce(Days::spanning), delta.newest);
        if delta.has_renamed_pages {
            outline.renamed_pages = outline.renamed_pages.into_iter().chain(visits).reduce(Days::spanning);
        }
        outline.coverage.merge(&delta.coverage());
        outline.projects.extend(delta.projects.iter().cloned());
        if !delta.exclusions.is_subset(&outline.exclusions) {
            outline.exclusions.extend(delta.exclusions.iter().cloned());
            outline.revisions.add(Revisions::EVERYTHING);
        }
        outline.users = delta.users.into();
        outline.counts.add(&delta.counts);
        outline.revisions.add(Revisions {
            activity: activity.is_some().into(),
            past_activity: activity.is_some_and(|days| days.first < today).into(),
            visits: visits.is_some().into(),
            people: (delta.has_flags() || delta.command.is_some()).into(),
        });
    }

    fn write_series(&self, change: &mut Change, count: u32) {
        for id in std::mem::replace(&mut change.outline.series, count)..count {
            let series = self.store.series.read().get(id).clone();
            match &*series {
                Series::Leaf(_) => change.outline.leaves += 1,
                Series::Value { dimension, .. } => drop(change.outline.dimensions.insert(dimension.clone())),
                _ => {}
            }
            change.writes.put(Key::new(Space::Series, 0, id).encode(), codec::encode(&series));
        }
    }

    pub(super) fn publish(&mut self, mut change: Change, sync: bool) -> Result<()> {
        let Self { store, .. } = self;
        change.outline.commits += 1;
        change.writes.put([Space::Outline as u8], codec::encode(&change.outline));
        change.writes.write(store, sync)?;
        if sync {
            acknowledged::write(&database_path(&store.folder), change.outline.commits)?;
        }

        let version = change.base.version + 1;
        if change.removes_cells {
            store.users.clear(version);
            store.traffic.clear(version);
        }
        for (key, operand) in change.writes.operands {
            match key.space {
                Space::Traffic => store.traffic.record(version, key, operand),
                Space::Users | Space::Online | Space::Registers => store.users.record(version, key, operand),
                _ => {}
            }
        }
        *self.published.write() = Snapshot::new(store, change.outline, version);
        if version.is_multiple_of(COMMITS_PER_FLUSH) {
            let mut in_background = rocksdb::FlushOptions::default();
            in_background.set_wait(false);
            store.db.flush_opt(&in_background)?;
        }
        Ok(())
    }
}
