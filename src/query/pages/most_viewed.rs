//! Finds the best pages among each day's most viewed ones, which the store keeps as day summaries.
//!
//! A page that a day does not list has at most that day's *floor* of views. That bounds every page's views, and so its
//! visitors. Only the pages whose bound could reach the best ones are read.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;

use super::views::{PageTraffic, Taken};
use super::{Candidate, could_have, keep_best, visitors_to_beat};
use crate::calendar::{Day, Days};
use crate::error::Result;
use crate::query::Reservation;
use crate::query::journeys::in_parallel;
use crate::store::page_parts::PartSum;
use crate::store::spaces::pages::BUCKETS;

const LISTED_PAGES: usize = 512;
/// A page's visitors are kept for so many days together. New views then leave most of a range as it is kept.
const DAYS_TOGETHER: Day = 8;

struct Viewed {
    page: Box<[u8]>,
    views: u64,
}

#[derive(Default)]
struct MostViewed {
    listed: Vec<Viewed>,
    floor: u64,
}

impl MostViewed {
    fn add(&mut self, page: &[u8], views: u64) {
        if views > self.floor {
            self.listed.push(Viewed { page: page.into(), views });
        }
        if self.listed.len() == 2 * LISTED_PAGES {
            self.shorten();
        }
    }

    fn shorten(&mut self) {
        if self.listed.len() > LISTED_PAGES {
            self.floor = self.listed.select_nth_unstable_by_key(LISTED_PAGES, |page| Reverse(page.views)).1.views;
            self.listed.truncate(LISTED_PAGES);
        }
    }

    fn bytes(&self) -> usize {
        self.listed.iter().map(|viewed| size_of::<Viewed>() + viewed.page.len()).sum()
    }
}

fn most_viewed_on(day: Day, taken: &Taken) -> Result<Arc<MostViewed>> {
    taken.snapshot.pages_summary(&format!("most viewed {}", taken.name), Days::one(day), MostViewed::bytes, || {
        taken.deadline.check()?;
        let mut most = MostViewed::default();
        taken.snapshot.scan_pages(day, |of_page| {
            let mut views = 0;
            for &entry in of_page {
                views += taken.views(entry)?;
            }
            most.add(of_page[0].page, views);
            Ok(())
        })?;
        most.shorten();
        most.listed.shrink_to_fit();
        Ok(most)
    })
}

fn traffic_of(page: &[u8], days: Days, taken: &Taken) -> Result<PageTraffic> {
    let name = format!("page {} {}", taken.name, page.escape_ascii());
    let mut whole = PageTraffic::default();
    let mut first = days.first;
    while first <= days.last {
        let last = days.last.min(first - first.rem_euclid(DAYS_TOGETHER) + DAYS_TOGETHER - 1);
        let bytes = |part: &PageTraffic| part.visitors.heap_bytes();
        let part = taken.snapshot.pages_summary(&name, Days { first, last }, bytes, || {
            let mut sum = PartSum::default();
            taken.add_page(page, Days { first, last }, &mut sum)?;
            Ok(sum.into())
        })?;
        whole.views += part.views;
        whole.visitors.merge(&part.visitors);
        first = last + 1;
    }
    Ok(whole)
}

fn read_pages(pages: &[(&[u8], u64)], days: Days, taken: &Taken) -> Result<Vec<Candidate>> {
    let parts = in_parallel(pages.len(), Vec::new, |read, index| {
        let (page, _) = pages[index];
        read.push(Candidate::new(page, traffic_of(page, days, taken)?, false));
        Ok(())
    })?;
    Ok(parts.into_iter().flatten().collect())
}

/// `None` if the views are spread so evenly that a page which is not listed may be among the best, or if reading all
/// pages is quicker.
pub(super) fn best(days: Days, limit: usize, taken: &Taken) -> Result<Option<Vec<Candidate>>> {
    // Reading a page reads its bucket.
    let most_read = BUCKETS as usize;
    if limit > most_read {
        return Ok(None);
    }
    let memory = Reservation::default();
    let of_days = in_parallel(days.count(), Vec::new, |of_days, index| {
        let most = most_viewed_on(days.first + index as Day, taken)?;
        memory.add(most.bytes())?;
        of_days.push(most);
        Ok(())
    })?;
    let floor: u64 = of_days.iter().flatten().map(|day| day.floor).sum();
    let mut bounds: HashMap<&[u8], u64> = HashMap::default();
    for day in of_days.iter().flatten() {
        for viewed in &day.listed {
            *bounds.entry(&viewed.page).or_insert(floor) += viewed.views - day.floor;
        }
    }
    let mut pages = Vec::from_iter(bounds);
    pages.sort_unstable_by_key(|&(_, bound)| Reverse(bound));

    let (likeliest, others) = pages.split_at(limit.min(pages.len()));
    let mut best = read_pages(likeliest, days, taken)?;
    keep_best(&mut best, limit);
    let to_beat = visitors_to_beat(&best, limit);
    let rivals = &others[..others.partition_point(|&(_, bound)| could_have(to_beat, bound))];
    if could_have(to_beat, floor) || rivals.len() > most_read {
        return Ok(None);
    }
    best.extend(read_pages(rivals, days, taken)?);
    Ok(Some(best))
}
