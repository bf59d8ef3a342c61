//! What a question has worked out from one day's single events, kept until those events, or whom they belong to, change.

use std::any::Any;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Snapshot;
use crate::calendar::{Day, Days};
use crate::error::Result;

const MOST_BYTES: usize = 64 << 20;
const ENTRY_BYTES: usize = 256;

#[derive(Clone)]
struct Entry {
    /// Those of the snapshot from which it was made.
    version: u64,
    follows_version: u64,
    /// The days whose events it depends on.
    days: Days,
    summary: Arc<dyn Any + Send + Sync>,
}

#[derive(Default)]
struct Kept {
    /// By what it is a summary of, and day.
    entries: HashMap<(String, Day), Entry>,
    /// Of all that were added since it was last emptied.
    bytes: usize,
    /// The last commit that added events to each day, and the last that removed any.
    added_at: HashMap<Day, u64>,
    removed_at: u64,
}

#[derive(Default)]
pub(super) struct DaySummaries(Mutex<Kept>);

impl DaySummaries {
    /// Before the snapshot of `version` is published.
    pub fn note_commit(&self, version: u64, days: impl Iterator<Item = Day>, removes_events: bool) {
        let mut kept = self.0.lock();
        kept.added_at.extend(days.map(|day| (day, version)));
        if removes_events {
            kept.removed_at = version;
        }
    }
}

impl Snapshot {
    /// `name` has to say all else that the summary depends on.
    pub fn day_summary<T: Any + Send + Sync>(&self, name: &str, day: Day) -> Result<Option<Arc<T>>> {
        let kept = self.store.summaries.0.lock();
        let Some(entry) = kept.entries.get(&(name.into(), day)).cloned() else { return Ok(None) };
        let has_new_events = entry.days.iter().any(|day| kept.added_at.get(&day) > Some(&entry.version));
        if has_new_events || entry.version > self.version || kept.removed_at > entry.version {
            return Ok(None);
        }
        drop(kept);
        if entry.follows_version != self.follows.version {
            let Some(changes) = self.follows.changes_since(entry.follows_version) else { return Ok(None) };
            for day in entry.days.iter() {
                if self.has_events_of(&changes.first_links, day)? || self.has_events_of(&changes.others, day)? {
                    return Ok(None);
                }
            }
        }
        Ok(entry.summary.downcast().ok())
    }

    pub fn keep_day_summary<T: Any + Send + Sync>(
        &self,
        name: &str,
        day: Day,
        days: Days,
        summary: Arc<T>,
        bytes: usize,
    ) {
        let mut kept = self.store.summaries.0.lock();
        kept.bytes += bytes + ENTRY_BYTES;
        if kept.bytes > MOST_BYTES {
            kept.entries.clear();
            kept.bytes = bytes;
        }
        let entry = Entry { version: self.version, follows_version: self.follows.version, days, summary };
        kept.entries.insert((name.into(), day), entry);
    }
}
