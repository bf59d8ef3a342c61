//! The pages with the most visitors.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::Collected;
use super::{Context, Param, Params, Question, Reader, Reservation, Spec};
use crate::calendar::{Days, Window};
use crate::error::{Result, unless_unknown};
use crate::fold::cell::pages;
use crate::fold::{Key, Space};
use crate::limits;
use crate::sketch::Sketch;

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
    if days.first < reader.outline.horizons.pages {
        return Err(reader.expired(Window::day(days.first)));
    }
    Ok(reader.outline.clip(days))
}

/// The visitors and views of any of the `wanted` pages.
pub(super) fn visitors_of(reader: &Reader, wanted: &BTreeSet<String>, days: Days) -> Result<(Sketch, u64)> {
    let (mut visitors, mut views) = (Sketch::default(), 0);
    for day in stored_days(reader, days)?.iter() {
        for page in wanted {
            reader.check_time()?;
            let key = Key::new(Space::Pages, day, Key::page_bucket(page.as_bytes()));
            let Some(bucket) = reader.snapshot.get(key)? else { continue };
            for entry in pages::entries(&bucket) {
                let entry = entry?;
                if entry.page == page.as_bytes() {
                    visitors.merge_encoded(entry.visitors)?;
                    views += entry.views;
                }
            }
        }
    }
    Ok((visitors, views))
}

fn keep_best(pages: &mut Vec<Candidate>, limit: usize) {
    pages.sort_by(|a, b| (Reverse(a.row.uniques), &a.row.page).cmp(&(Reverse(b.row.uniques), &b.row.page)));
    pages.truncate(limit);
}

fn join_parts(parts: Vec<Candidate>) -> Vec<Candidate> {
    let mut pages: BTreeMap<String, (Sketch, u64)> = BTreeMap::new();
    for Candidate { row, visitors } in parts {
        let (all_visitors, views) = pages.entry(row.page).or_default();
        all_visitors.merge(&visitors.unwrap_or_default());
        *views += row.views;
    }
    let whole = |(page, (visitors, views)): (String, (Sketch, u64))| Candidate {
        row: PageRow { page, uniques: visitors.estimate(), views },
        visitors: None,
    };
    pages.into_iter().map(whole).collect()
}

impl Pages {
    /// Works through one bucket at a time, so memory holds a small part of the pages.
    fn best(&self, reader: &Reader) -> Result<Vec<Candidate>> {
        let limit = if self.may_be_split { limits::RANKED_ROWS } else { self.limit };
        let (days, mut best) = (stored_days(reader, self.days)?, Vec::<Candidate>::new());
        for bucket in 0..Key::PAGE_BUCKETS {
            reader.check_time()?;
            let read = |day| reader.snapshot.get(Key::new(Space::Pages, day, bucket)).transpose();
            let values = days.iter().filter_map(read).collect::<Result<Vec<_>>>()?;
            // The entries of small pages take about twice their stored size.
            let _memory = Reservation::of(values.iter().map(|value| 2 * value.len()).sum())?;
            let to_beat = best.get(limit - 1).map_or(0, |last| last.row.uniques);
            for same in pages::by_page(&pages::sorted(values.iter().map(|value| &**value))?) {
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
    const SPEC: Spec = Spec::new("pages", "The pages with the most visitors", &[Param::FROM, Param::TO, Param::LIMIT]);
    type Partial = Option<Collected<Candidate>>;
    type Answer = PagesAnswer;

    fn plan(params: &Params, context: &Context) -> Result<Self> {
        let days = params.days(context)?;
        let may_be_split = context.outline.renamed_pages.is_some_and(|renamed| renamed.within(days).count() > 0);
        Ok(Self { days, limit: params.limit()?, may_be_split })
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
