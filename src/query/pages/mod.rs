//! The pages with the most visitors.

mod every_page;
mod most_viewed;
mod views;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use views::{PageTraffic, Views};

use super::merge::{Collected, Truncatable};
use super::select::Filter;
use super::{Context, DEFAULT_LIMIT, Merge, Name, Question, Range, Reader, Spec, help, is_false};
use crate::calendar::{Days, Period};
use crate::error::{Result, unless_unknown};
use crate::limits;
use crate::sketch::Sketch;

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

impl Candidate {
    fn new(page: &[u8], PageTraffic { visitors, views }: PageTraffic, with_visitors: bool) -> Self {
        let row = PageRow { page: String::from_utf8_lossy(page).into(), uniques: visitors.estimate(), views };
        Self { row, visitors: with_visitors.then_some(visitors) }
    }
}

/// Visitors cannot outnumber views, nor their estimate by more than ten standard errors.
fn could_have(visitors: u64, views: u64) -> bool {
    views > 0 && views + views / 12 >= visitors
}

/// `best` is as [`keep_best`] left it.
fn visitors_to_beat(best: &[Candidate], limit: usize) -> u64 {
    best.get(limit - 1).map_or(0, |last| last.row.uniques)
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
        whole.push(Candidate::new(page.as_bytes(), traffic, false));
    }
    whole
}

impl Pages {
    fn best(&self, reader: &Reader) -> Result<Vec<Candidate>> {
        let limit = if self.may_be_split { limits::RANKED_ROWS } else { self.limit };
        let views = Views::new(reader, &self.filter);
        let days = views.stored_days(self.days)?;
        let mut found = None;
        if !self.may_be_split {
            found = views.explained(days, most_viewed::best(days, limit, &views.taken))?;
        }
        let mut best = match found {
            Some(best) => best,
            None => views.explained(days, every_page::best(days, limit, self.may_be_split, &views.taken))?,
        };
        keep_best(&mut best, limit);
        Ok(best)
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
