//! `p`: the views and visitors of each page on each day.
//!
//! Key: the day, and a bucket that the page's hash picks. Value: [`Entry`]s end to end, sorted by page.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use rocksdb::DBPinnableSlice;
use serde::{Deserialize, Serialize};

use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::calendar::{Day, Days};
use crate::cell::CellKind;
use crate::codec;
use crate::error::{Result, damaged};
use crate::event::hash_text;
use crate::numbering::{ANY, Facts};
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::page_parts::{self, Part, PartSum};
use crate::store::page_table::PageTable;
use crate::store::redistribute::Move;
use crate::store::{Horizons, Snapshot};

pub(in crate::store) const SPACE: Space = Space(b'p');
/// Pages are spread over this many keys a day, so that a commit's keys do not grow with its pages.
pub const BUCKETS: u32 = 256;
/// Reads merge buckets too. Left apart, a few late views do not cost them a rewrite of every sketch.
const MOST_ENTRIES_OF_A_PAGE: usize = 3;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Entry<'a> {
    #[serde(serialize_with = "codec::as_bytes")]
    pub page: &'a [u8],
    pub views: u64,
    /// They are only decoded when they are needed; see `page_parts.rs`.
    #[serde(serialize_with = "codec::as_bytes")]
    pub parts: &'a [u8],
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn for_each_part(&self, each: impl FnMut(Part<'a>) -> Result<()>) -> Result<()> {
        page_parts::for_each(self.parts, self.views, each)
    }
}

pub fn bucket_of(page: &[u8]) -> u32 {
    (hash_text(page) >> 32) as u32 % BUCKETS
}

pub(in crate::store) fn entries(mut bucket: &[u8]) -> Result<Vec<Entry<'_>>> {
    let mut entries = Vec::new();
    while !bucket.is_empty() {
        let (entry, rest) = postcard::take_from_bytes(bucket).map_err(damaged)?;
        entries.push(entry);
        bucket = rest;
    }
    Ok(entries)
}

/// The entries of all `buckets`, with those of one page next to each other.
fn sorted<'a>(buckets: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<Entry<'a>>> {
    let mut all = Vec::new();
    for bucket in buckets {
        all.append(&mut entries(bucket)?);
    }
    all.sort_by(|a, b| a.page.cmp(b.page));
    Ok(all)
}

fn by_page<'a, 'e>(sorted: &'a [Entry<'e>]) -> impl Iterator<Item = &'a [Entry<'e>]> {
    sorted.chunk_by(|a, b| a.page == b.page)
}

fn parts_of<'a>(entries: &[Entry<'a>]) -> Result<Vec<Part<'a>>> {
    let mut parts = Vec::new();
    for entry in entries {
        entry.for_each_part(|part| {
            parts.push(part);
            Ok(())
        })?;
    }
    Ok(parts)
}

#[derive(Default)]
pub(super) struct PageSpace(Option<PageTable>);

impl KeySpace for PageSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        if !facts.visits.is_empty() {
            self.0.get_or_insert_with(PageTable::new).add(&facts.visits, facts.batch);
        }
    }

    fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |table| table.bytes)
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        let first_kept = change.metadata.horizons.pages;
        if let Some(table) = self.0 {
            table.into_buckets(first_kept, |day, bucket, value| change.merge(SPACE.key(day, bucket), value));
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        let mut merged = Vec::with_capacity(parts.iter().map(|bucket| bucket.len()).sum());
        for same in by_page(&sorted(parts.iter().copied())?) {
            if same.len() <= MOST_ENTRIES_OF_A_PAGE {
                for entry in same {
                    codec::append(entry, &mut merged);
                }
            } else {
                let views = same.iter().map(|entry| entry.views).sum();
                let joined = Entry { page: same[0].page, views, parts: &page_parts::joined(parts_of(same)?)? };
                codec::append(&joined, &mut merged);
            }
        }
        Ok(merged)
    }

    fn check(snapshot: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        let mut sum = PartSum::default();
        for part in parts_of(&entries(value)?)? {
            if part.leaf != ANY && part.leaf >= snapshot.metadata.series {
                return Err(damaged("a page's views have no series"));
            }
            sum.add(part)?;
        }
        Ok(())
    }

    fn expire(change: &mut Change, expiry: Expiry) -> Result<()> {
        if let Expiry::Pages { before } = expiry {
            change.purge_range(SPACE.starting(Horizons::NOTHING_EXPIRED..before));
        }
        Ok(())
    }

    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()> {
        if let Some(days) = forgotten.stored {
            change.purge_range(SPACE.starting(days.first..days.last + 1));
        }
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // A sketch holds no id.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        let key = Key::decode(key)?;
        if key.start < to.horizons().pages {
            return Ok(());
        }
        let mut buckets: BTreeMap<u32, Vec<u8>> = BTreeMap::new();
        for entry in entries(value)? {
            let mut parts = parts_of(&[entry])?;
            for part in &mut parts {
                part.leaf = to.series(part.leaf);
            }
            let entry = Entry { parts: &page_parts::joined(parts)?, ..entry };
            codec::append(&entry, buckets.entry(to.shard_of_page(entry.page)).or_default());
        }
        for (shard, bucket) in buckets {
            to.merge(shard, key, &bucket)?;
        }
        Ok(())
    }
}

/// One bucket on several days, as it is stored.
pub struct Buckets<'a>(Vec<DBPinnableSlice<'a>>);

impl Buckets<'_> {
    pub fn stored_bytes(&self) -> usize {
        self.0.iter().map(|value| value.len()).sum()
    }

    #[inline]
    pub fn for_each<'a>(&'a self, mut each: impl FnMut(Entry<'a>) -> Result<()>) -> Result<()> {
        for value in &self.0 {
            let mut rest = &**value;
            while !rest.is_empty() {
                let (entry, after) = postcard::take_from_bytes(rest).map_err(damaged)?;
                each(entry)?;
                rest = after;
            }
        }
        Ok(())
    }
}

impl Snapshot {
    /// What `make` works out from the pages of `days` alone. See [`Snapshot::summary_of_cells`].
    pub fn pages_summary<T: Any + Send + Sync>(
        &self,
        name: &str,
        days: Days,
        bytes: impl FnOnce(&T) -> usize,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        self.summary_of_cells(SPACE, name, days, bytes, make)
    }

    /// Shows `each` the entries of one page at a time.
    pub fn scan_pages(&self, day: Day, mut each: impl FnMut(&[Entry]) -> Result<()>) -> Result<()> {
        self.scan_past_cache(SPACE.starting(day..day + 1), |_, bucket| {
            by_page(&entries(bucket)?).try_for_each(&mut each)
        })
    }

    pub fn page_buckets(&self, bucket: u32, days: Days) -> Result<Buckets<'_>> {
        let mut values = Vec::new();
        for day in days.iter() {
            values.extend(self.get(SPACE.key(day, bucket))?);
        }
        Ok(Buckets(values))
    }
}
