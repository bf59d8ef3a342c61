//! The stored views of pages, under a question's filter.

use std::collections::BTreeSet;

use croaring::Bitmap;

use crate::calendar::{Days, Window};
use crate::cell::{CellKind, Traffic};
use crate::error::{Kind, Result};
use crate::numbering::ANY;
use crate::query::select::Filter;
use crate::query::{Deadline, Merge, Reader, Reservation};
use crate::sketch::Sketch;
use crate::store::page_parts::{Part, PartSum};
use crate::store::spaces::pages::{self, Entry};
use crate::store::{Snapshot, name_of_series};

/// The views that a question takes.
pub struct Views<'a> {
    reader: &'a Reader<'a>,
    filter: &'a Filter,
    pub(super) taken: Taken<'a>,
}

/// The part of [`Views`] that several threads can use.
pub(super) struct Taken<'a> {
    pub snapshot: &'a Snapshot,
    pub deadline: Deadline,
    /// Tells its summaries from those of other filters.
    pub name: String,
    /// `None` without a filter.
    leaves: Option<Bitmap>,
}

impl<'a> Views<'a> {
    pub fn new(reader: &'a Reader<'a>, filter: &'a Filter) -> Self {
        let table = reader.snapshot.store.series.read();
        let leaves = table.iter().filter(|(_, series)| series.leaf_event().is_some() && filter.takes_values_of(series));
        let leaves: Option<Bitmap> = (!filter.values.is_empty()).then(|| leaves.map(|(id, _)| id).collect());
        let name = leaves.as_ref().map(|leaves| name_of_series(&leaves.to_vec())).unwrap_or_default();
        Self {
            reader,
            filter,
            taken: Taken { snapshot: reader.snapshot, deadline: reader.context.deadline, name, leaves },
        }
    }

    /// Whether views past the series budget may be missing.
    pub fn is_truncated(&self, days: Days) -> Result<bool> {
        let reader = self.reader;
        // In a cluster, the shard of a page has no traffic that shows on which days it was past the budget.
        let has_overflow = !self.filter.overflow(&reader.snapshot.store.series.read(), None).leaves.is_empty();
        Ok(has_overflow && (!reader.is_only_shard() || reader.is_truncated::<Traffic>(self.filter, None, days)?))
    }

    pub(super) fn stored_days(&self, days: Days) -> Result<Days> {
        let reader = self.reader;
        if days.first < reader.metadata.horizons.pages {
            return Err(reader.expired(Window::day(days.first)));
        }
        if self.taken.leaves.is_some() {
            reader.check_dimensions(&reader.select(CellKind::Traffic, self.filter), days)?;
        }
        Ok(reader.metadata.clip(days))
    }

    /// Has the answer say why, if the views of `days` could not be filtered.
    pub(super) fn explained<T>(&self, days: Days, outcome: Result<T>) -> Result<T> {
        if outcome.as_ref().is_err_and(|error| error.kind == Kind::Unknown) {
            self.reader.notes.borrow_mut().note_unfiltered_pages(days);
        }
        outcome
    }

    /// Of all the `wanted` pages together.
    pub fn traffic_of(&self, wanted: &BTreeSet<String>, days: Days) -> Result<PageTraffic> {
        let mut sum = PartSum::default();
        for day in self.stored_days(days)?.iter().map(Days::one) {
            for page in wanted {
                self.explained(day, self.taken.add_page(page.as_bytes(), day, &mut sum))?;
            }
        }
        Ok(sum.into())
    }
}

impl Taken<'_> {
    pub fn add_page(&self, page: &[u8], days: Days, sum: &mut PartSum) -> Result<()> {
        self.deadline.check()?;
        let stored = self.snapshot.page_buckets(pages::bucket_of(page), days)?;
        let _memory = Reservation::of(stored.stored_bytes())?;
        stored
            .for_each(|entry| if entry.page == page { self.for_each_part(entry, |part| sum.add(part)) } else { Ok(()) })
    }

    #[inline]
    pub fn for_each_part<'e>(&self, entry: Entry<'e>, mut each: impl FnMut(Part<'e>) -> Result<()>) -> Result<()> {
        entry.for_each_part(|part| match &self.leaves {
            Some(_) if part.leaf == ANY => Err(Kind::Unknown.error("those pages cannot be filtered")),
            Some(leaves) if !leaves.contains(part.leaf) => Ok(()),
            _ => each(part),
        })
    }

    #[inline]
    pub fn views(&self, entry: Entry) -> Result<u64> {
        if self.leaves.is_none() {
            return Ok(entry.views);
        }
        let mut views = 0;
        self.for_each_part(entry, |part| {
            views += part.views;
            Ok(())
        })?;
        Ok(views)
    }
}

#[derive(Default)]
pub struct PageTraffic {
    pub visitors: Sketch,
    pub views: u64,
}

impl From<PartSum> for PageTraffic {
    fn from(mut sum: PartSum) -> Self {
        Self { views: sum.views, visitors: sum.take_visitors() }
    }
}

impl Merge for PageTraffic {
    fn merge(&mut self, other: Self) {
        self.visitors.merge(&other.visitors);
        self.views += other.views;
    }
}
