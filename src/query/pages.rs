//! The pages with the most visitors.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::Collected;
use super::{Context, DEFAULT_LIMIT, Merge, Name, Question, Range, Reader, Reservation, Spec, help};
use crate::calendar::{Days, Window};
use crate::error::{Result, unless_unknown};
use crate::limits;
use crate::sketch::Sketch;
use crate::store::spaces::pages;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PagesRequest {
    #[serde(flatten)]
    pub range: Range,
    #[schemars(description = help::LIMIT, range(min = 1, max = limits::RANKED_ROWS))]
    pub limit: Option<usize>,
}

pub struct Pages {
    days: Days,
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
    /// Null when some of the days have expired.
    pub rows: Option<Vec<PageRow>>,
    pub approximate: bool,
}

fn stored_days(reader: &Reader, days: Days) -> Result<Days> {
    if days.first < reader.metadata.horizons.pages {
        return Err(reader.expired(Window::day(days.first)));
    }
    Ok(reader.metadata.clip(days))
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

/// Of all the `wanted` pages together.
pub(super) fn traffic_of(reader: &Reader, wanted: &BTreeSet<String>, days: Days) -> Result<PageTraffic> {
    let mut traffic = PageTraffic::default();
    for day in stored_days(reader, days)?.iter() {
        for page in wanted {
            reader.check_time()?;
            let bucket = reader.snapshot.page_buckets(pages::bucket_of(page.as_bytes()), Days::one(day))?;
            for entry in bucket.entries()? {
                if entry.page == page.as_bytes() {
                    traffic.visitors.merge_encoded(entry.visitors)?;
                    traffic.views += entry.views;
                }
            }
        }
    }
    Ok(traffic)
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
    /// Works through one bucket at a time, so memory holds a small part of the pages.
    fn best(&self, reader: &Reader) -> Result<Vec<Candidate>> {
        let limit = if self.may_be_split { limits::RANKED_ROWS } else { self.limit };
        let days = stored_days(reader, self.days)?;
        let mut best: Vec<Candidate> = Vec::new();
        for bucket in 0..pages::BUCKETS {
            reader.check_time()?;
            let stored = reader.snapshot.page_buckets(bucket, days)?;
            // The entries of small pages take about twice their stored size.
            let _memory = Reservation::of(2 * stored.stored_bytes())?;
            let to_beat = best.get(limit - 1).map_or(0, |last| last.row.uniques);
            for same in pages::by_page(&stored.entries()?) {
                // Visitors cannot outnumber views, nor their estimate by more than ten standard errors.
                let views = pages::views(same);
                if views + views / 12 >= to_beat {
                    let page = String::from_utf8_lossy(same[0].page).into();
                    let visitors = pages::visitors(same)?;
                    let row = PageRow { page, uniques: visitors.estimate(), views };
                    best.push(Candidate { row, visitors: self.may_be_split.then_some(visitors) });
                }
            }
            keep_best(&mut best, limit);
        }
        Ok(best)
    }
}

impl Question for Pages {
    const SPEC: Spec = Spec::new("pages", "The pages with the most visitors");
    type Request = PagesRequest;
    type Partial = Option<Collected<Candidate>>;
    type Answer = PagesAnswer;

    fn plan(request: &PagesRequest, context: &Context) -> Result<Self> {
        let days = request.range.days(context)?;
        let may_be_split = context.metadata.renamed_pages.is_some_and(|renamed| renamed.within(days).count() > 0);
        Ok(Self { days, limit: request.limit.unwrap_or(DEFAULT_LIMIT), may_be_split })
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        unless_unknown(self.best(reader).map(Collected))
    }

    fn finish(self, merged: Self::Partial, _: &Context) -> Result<PagesAnswer> {
        let Some(Collected(mut pages)) = merged else { return Ok(PagesAnswer { rows: None, approximate: true }) };
        if self.may_be_split {
            pages = join_parts(pages);
        }
        keep_best(&mut pages, self.limit);
        Ok(PagesAnswer { rows: Some(pages.into_iter().map(|page| page.row).collect()), approximate: true })
    }
}
