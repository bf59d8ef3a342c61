//! The pages with the most visitors.

use std::collections::{BTreeMap, BTreeSet};

use croaring::Bitmap;
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::journeys::in_parallel;
use super::merge::{Collected, Truncatable};
use super::select::Filter;
use super::{Context, DEFAULT_LIMIT, Merge, Name, Question, Range, Reader, Reservation, Spec, help, is_false};
use crate::calendar::{Days, Period, Window};
use crate::cell::{CellKind, Traffic};
use crate::error::{Kind, Result, unless_unknown};
use crate::limits;
use crate::numbering::ANY;
use crate::sketch::Sketch;
use crate::store::page_parts::{Part, PartSum};
use crate::store::spaces::pages::{self, Buckets, Entry};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PagesRequest {
    #[serde(flatten)]
    pub range: Range,
    #[serde(default, rename = "where")]
    #[schemars(description = help::WHERE)]
    pub conditions: Vec<String>,
    #[schemars(description = help::LIMIT, range(min = 1, max = limits::RANKED_ROWS))]
    pub limit: Option<usize>,
}

pub struct Pages {
    days: Days,
    filter: Filter,
    limit: usize,
    /// Until a `reshard`, a page that a migration renamed has parts on several shards, which have to be merged.
    may_be_split: bool,
}

/// A page that is among a shard's best.
#[derive(Serialize, Deserialize)]
pub struct Candidate {
    row: PageRow,
    /// Only where the page may be split.
    visitors: Option<Sketch>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PageRow {
    pub page: String,
    pub uniques: u64,
    pub views: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct PagesAnswer {
    /// Null when some of the days have expired, or cannot be filtered.
    pub rows: Option<Vec<PageRow>>,
    pub approximate: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

/// The views that a question takes.
pub(super) struct Views<'a> {
    reader: &'a Reader<'a>,
    filter: &'a Filter,
    taken: Taken,
}

/// The part of [`Views`] that several threads can use.
struct Taken {
    /// `None` without a filter.
    leaves: Option<Bitmap>,
}

impl<'a> Views<'a> {
    pub fn new(reader: &'a Reader<'a>, filter: &'a Filter) -> Self {
        let table = reader.snapshot.store.series.read();
        let leaves = table.iter().filter(|(_, series)| series.leaf_event().is_some() && filter.takes_values_of(series));
        let leaves = (!filter.values.is_empty()).then(|| leaves.map(|(id, _)| id).collect());
        Self { reader, filter, taken: Taken { leaves } }
    }

    /// Whether views past the series budget may be missing.
    pub fn is_truncated(&self, days: Days) -> Result<bool> {
        let reader = self.reader;
        // In a cluster, the shard of a page has no traffic that shows on which days it was past the budget.
        let has_overflow = !self.filter.overflow(&reader.snapshot.store.series.read(), None).leaves.is_empty();
        Ok(has_overflow && (!reader.is_only_shard() || reader.is_truncated::<Traffic>(self.filter, None, days)?))
    }

    fn stored_days(&self, days: Days) -> Result<Days> {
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
    fn explained<T>(&self, days: Days, outcome: Result<T>) -> Result<T> {
        if outcome.as_ref().is_err_and(|error| error.kind == Kind::Unknown) {
            self.reader.notes.borrow_mut().note_unfiltered_pages(days);
        }
        outcome
    }

    /// Of all the `wanted` pages together.
    pub fn traffic_of(&self, wanted: &BTreeSet<String>, days: Days) -> Result<PageTraffic> {
        let mut sum = PartSum::default();
        for day in self.stored_days(days)?.iter().map(Days::one) {
            for page in wanted.iter().map(String::as_bytes) {
                self.reader.check_time()?;
                let added = self.reader.snapshot.page_buckets(pages::bucket_of(page), day)?.for_each(|entry| {
                    if entry.page == page { self.taken.for_each_part(entry, |part| sum.add(part)) } else { Ok(()) }
                });
                self.explained(day, added)?;
            }
        }
        Ok(PageTraffic { views: sum.views, visitors: sum.take_visitors() })
    }
}

impl Taken {
    #[inline]
    fn for_each_part<'e>(&self, entry: Entry<'e>, mut each: impl FnMut(Part<'e>) -> Result<()>) -> Result<()> {
        entry.for_each_part(|part| match &self.leaves {
            Some(_) if part.leaf == ANY => Err(Kind::Unknown.error("those pages cannot be filtered")),
            Some(leaves) if !leaves.contains(part.leaf) => Ok(()),
            _ => each(part),
        })
    }

    #[inline]
    fn views(&self, entry: Entry) -> Result<u64> {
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
pub(super) struct PageTraffic {
    pub visitors: Sketch,
    pub views: u64,
}

impl Merge for PageTraffic {
    fn merge(&mut self, other: Self) {
        self.visitors.merge(&other.visitors);
        self.views += other.views;
    }
}

/// Visitors cannot outnumber views, nor their estimate by more than ten standard errors.
fn could_have(visitors: u64, views: u64) -> bool {
    views > 0 && views + views / 12 >= visitors
}

fn keep_best(pages: &mut Vec<Candidate>, limit: usize) {
    pages.sort_by(|a, b| b.row.uniques.cmp(&a.row.uniques).then_with(|| a.row.page.cmp(&b.row.page)));
    pages.truncate(limit);
}

fn join_parts(parts: Vec<Candidate>) -> Vec<Candidate> {
    let mut pages: BTreeMap<String, PageTraffic> = BTreeMap::new();
    for Candidate { row, visitors } in parts {
        let part = PageTraffic { visitors: visitors.unwrap_or_default(), views: row.views };
        pages.entry(row.page).or_default().merge(part);
    }
    let mut whole = Vec::new();
    for (page, traffic) in pages {
        let row = PageRow { page, uniques: traffic.visitors.estimate(), views: traffic.views };
        whole.push(Candidate { row, visitors: None });
    }
    whole
}

impl Pages {
    /// Each thread works through one bucket at a time, so memory holds a small part of the pages.
    fn best(&self, reader: &Reader) -> Result<Vec<Candidate>> {
        let limit = if self.may_be_split { limits::RANKED_ROWS } else { self.limit };
        let views = Views::new(reader, &self.filter);
        let days = views.stored_days(self.days)?;
        let (snapshot, deadline, taken) = (reader.snapshot, reader.context.deadline, &views.taken);
        let parts = in_parallel(pages::BUCKETS as usize, Vec::<Candidate>::new, |best, bucket| {
            deadline.check()?;
            let to_beat = best.get(limit - 1).map_or(0, |last| last.row.uniques);
            best.extend(self.rivals(&snapshot.page_buckets(bucket as u32, days)?, taken, to_beat)?);
            keep_best(best, limit);
            Ok(())
        });
        let mut best: Vec<_> = views.explained(days, parts)?.into_iter().flatten().collect();
        keep_best(&mut best, limit);
        Ok(best)
    }

    /// The pages of one bucket that may have `to_beat` visitors. Only their visitors are read.
    fn rivals(&self, stored: &Buckets, taken: &Taken, to_beat: u64) -> Result<Vec<Candidate>> {
        // The entries of small pages take about twice their stored size.
        let _memory = Reservation::of(2 * stored.stored_bytes())?;
        let mut views: HashMap<&[u8], u64> = HashMap::default();
        stored.for_each(|entry| {
            *views.entry(entry.page).or_default() += taken.views(entry)?;
            Ok(())
        })?;
        let pages = views.into_iter().filter(|&(_, views)| could_have(to_beat, views));
        let mut sums: HashMap<&[u8], PartSum> = pages.map(|(page, _)| (page, PartSum::default())).collect();
        if !sums.is_empty() {
            stored.for_each(|entry| match sums.get_mut(entry.page) {
                Some(sum) => taken.for_each_part(entry, |part| sum.add(part)),
                None => Ok(()),
            })?;
        }
        let mut rivals = Vec::new();
        for (page, mut sum) in sums {
            let visitors = sum.take_visitors();
            let row =
                PageRow { page: String::from_utf8_lossy(page).into(), uniques: visitors.estimate(), views: sum.views };
            rivals.push(Candidate { row, visitors: self.may_be_split.then_some(visitors) });
        }
        Ok(rivals)
    }
}

impl Question for Pages {
    const SPEC: Spec = Spec::new("pages", "The pages with the most visitors");
    type Request = PagesRequest;
    type Partial = Truncatable<Option<Collected<Candidate>>>;
    type Answer = PagesAnswer;

    fn plan(request: &PagesRequest, context: &Context) -> Result<Self> {
        let days = request.range.days(context)?;
        let may_be_split = context.metadata.renamed_pages.is_some_and(|renamed| renamed.within(days).count() > 0);
        let filter = Filter::new(&None, &request.conditions, Period::Day, context)?;
        Ok(Self { days, filter, limit: request.limit.unwrap_or(DEFAULT_LIMIT), may_be_split })
    }

    fn names(&self) -> Vec<Name> {
        self.filter.names()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let truncated = Views::new(reader, &self.filter).is_truncated(self.days)?;
        Ok(Truncatable { value: unless_unknown(self.best(reader).map(Collected))?, truncated })
    }

    fn finish(self, merged: Self::Partial, _: &Context) -> Result<PagesAnswer> {
        let truncated = merged.truncated;
        let Some(Collected(mut pages)) = merged.value else {
            return Ok(PagesAnswer { rows: None, approximate: true, truncated });
        };
        if self.may_be_split {
            pages = join_parts(pages);
        }
        keep_best(&mut pages, self.limit);
        Ok(PagesAnswer { rows: Some(pages.into_iter().map(|page| page.row).collect()), approximate: true, truncated })
    }
}
