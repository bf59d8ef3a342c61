//! What a question has worked out from a few days, kept until a commit changes those days.

use std::any::Any;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Snapshot;
use super::key::{Key, Space};
use super::lru::Lru;
use super::spaces::windowed::WINDOWED;
use super::spaces::{event_lists, pages};
use crate::calendar::{Day, Days, Period};
use crate::error::Result;
use crate::numbering::SeriesId;

/// Apart, so that summaries of cells do not push out those of events, which take far longer to make.
const BYTES_FOR_EVENTS: usize = 64 << 20;
const BYTES_FOR_CELLS: usize = 48 << 20;
const ENTRY_BYTES: usize = 256;

/// What a summary is made from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    /// The timeline and the payments.
    Events,
    Cells(Space),
}

#[derive(PartialEq, Eq, Hash)]
struct Subject {
    source: Source,
    name: String,
    days: Days,
}

#[derive(Clone)]
struct Entry {
    /// Those of the snapshot from which it was made.
    version: u64,
    follows_version: u64,
    /// The days that it depends on.
    days_read: Days,
    summary: Arc<dyn Any + Send + Sync>,
}

struct Summaries {
    entries: Lru<Subject, Entry>,
    /// The last commit that removed anything from its sources.
    removed_at: u64,
}

struct Kept {
    of_events: Summaries,
    of_cells: Summaries,
    /// The last commit that added to each day.
    added_at: HashMap<(Source, Day), u64>,
}

impl Kept {
    fn of(&mut self, source: Source) -> &mut Summaries {
        if source == Source::Events { &mut self.of_events } else { &mut self.of_cells }
    }
}

pub(super) struct DaySummaries(Mutex<Kept>);

/// What a commit has removed some of.
pub(super) struct Removed {
    pub events: bool,
    pub cells: bool,
}

/// A short name for a list of series, as a part of a summary's.
pub fn name_of_series(series: &[SeriesId]) -> String {
    format!("{:x}", xxhash_rust::xxh3::xxh3_128(&crate::codec::encode(series)))
}

fn day_of(key: Key) -> Option<(Source, Day)> {
    if key.period == Period::Day && (key.space == pages::SPACE || WINDOWED.contains(&key.space)) {
        return Some((Source::Cells(key.space), key.start));
    }
    Some((Source::Events, event_lists::day_of(key)?))
}

impl DaySummaries {
    pub fn new() -> Self {
        let summaries = |bytes| Summaries { entries: Lru::new(bytes), removed_at: 0 };
        Self(Mutex::new(Kept {
            of_events: summaries(BYTES_FOR_EVENTS),
            of_cells: summaries(BYTES_FOR_CELLS),
            added_at: HashMap::default(),
        }))
    }

    /// Before the snapshot of `version` is published.
    pub fn note_commit(&self, version: u64, merged: impl Iterator<Item = Key>, removed: Removed) {
        let mut days: Vec<_> = merged.filter_map(day_of).collect();
        days.dedup();
        let mut kept = self.0.lock();
        kept.added_at.extend(days.into_iter().map(|day| (day, version)));
        if removed.events {
            kept.of_events.removed_at = version;
        }
        if removed.cells {
            kept.of_cells.removed_at = version;
        }
    }

    /// If it holds for a snapshot of this version, but for the links.
    fn get(&self, subject: &Subject, version: u64) -> Option<Entry> {
        let mut kept = self.0.lock();
        let summaries = kept.of(subject.source);
        let entry = summaries.entries.get(subject)?.clone();
        let removed_at = summaries.removed_at;
        let is_added_to = |day| kept.added_at.get(&(subject.source, day)) > Some(&entry.version);
        let is_outdated = entry.days_read.iter().any(is_added_to) || removed_at > entry.version;
        (!is_outdated && entry.version <= version).then_some(entry)
    }

    fn keep(&self, subject: Subject, entry: Entry, bytes: usize) {
        let bytes = bytes + ENTRY_BYTES + subject.name.len();
        self.0.lock().of(subject.source).entries.insert(subject, entry, bytes);
    }
}

impl Snapshot {
    /// Of a day's single events, and of whom they belong to. `name` has to say all else that it depends on.
    pub fn day_summary<T: Any + Send + Sync>(&self, name: &str, day: Day) -> Result<Option<Arc<T>>> {
        let subject = Subject { source: Source::Events, name: name.into(), days: Days::one(day) };
        let Some(entry) = self.store.summaries.get(&subject, self.version) else { return Ok(None) };
        if entry.follows_version != self.follows.version {
            let Some(changes) = self.follows.changes_since(entry.follows_version) else { return Ok(None) };
            for day in entry.days_read.iter() {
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
        days_read: Days,
        summary: Arc<T>,
        bytes: usize,
    ) {
        let subject = Subject { source: Source::Events, name: name.into(), days: Days::one(day) };
        self.store.summaries.keep(subject, self.entry(days_read, summary), bytes);
    }

    /// What `make` works out from the keys of `days` in one space. `name` has to say all else that it depends on.
    pub(super) fn summary_of_cells<T: Any + Send + Sync>(
        &self,
        space: Space,
        name: &str,
        days: Days,
        bytes: impl FnOnce(&T) -> usize,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let subject = Subject { source: Source::Cells(space), name: name.into(), days };
        if let Some(entry) = self.store.summaries.get(&subject, self.version)
            && let Ok(summary) = entry.summary.downcast()
        {
            return Ok(summary);
        }
        let summary = Arc::new(make()?);
        self.store.summaries.keep(subject, self.entry(days, summary.clone()), bytes(&summary));
        Ok(summary)
    }

    fn entry(&self, days_read: Days, summary: Arc<dyn Any + Send + Sync>) -> Entry {
        Entry { version: self.version, follows_version: self.follows.version, days_read, summary }
    }
}
