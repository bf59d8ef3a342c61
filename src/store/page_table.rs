//! The page views of one delta. The pages' text is kept only until the commit, so no flood of them stays in memory.

use std::ops::Range;

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::page_parts::{PARTS_FOLLOW, PartSum};
use super::spaces::pages::{Entry, bucket_of};
use crate::calendar::Day;
use crate::codec;
use crate::event::Batch;
use crate::numbering::{Hashed, SeriesId, Table, VisitFact, looking_ahead};
use crate::sketch::Coupon;

/// Stands for a page's text, which then need not be fetched to be compared.
#[derive(Clone, Copy, PartialEq)]
struct PageHash([u64; 2]);

impl Hashed for PageHash {
    #[inline]
    fn hash(self) -> u64 {
        self.0[0]
    }
}

struct HashedVisit<'a> {
    visit: &'a VisitFact,
    name: &'a [u8],
    hash: PageHash,
}

#[derive(Clone, Copy)]
struct Page {
    number: u32,
    last_day: u32,
}

#[derive(Clone, Copy)]
struct View {
    page: u32,
    leaf: SeriesId,
    visitor: Option<Coupon>,
}

/// The fields are in the order in which pages are stored.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PlacedPage<'a> {
    bucket: u32,
    name: &'a [u8],
    number: u32,
}

pub(super) struct PageTable {
    pages: Table<PageHash, Page>,
    seed: u64,
    names: Vec<u8>,
    /// By number, where each page is in `names`.
    spans: Vec<Range<u32>>,
    /// They are grouped only at the end.
    views: HashMap<Day, Vec<View>>,
    /// Roughly the memory that this takes until it is committed.
    pub bytes: usize,
}

impl PageTable {
    pub fn new() -> Self {
        Self {
            pages: Table::with_room(0),
            seed: fastrand::u64(..),
            names: Vec::new(),
            spans: Vec::new(),
            views: HashMap::new(),
            bytes: 0,
        }
    }

    pub fn add(&mut self, visits: &[VisitFact], batch: &Batch) {
        let mut hashed = Vec::with_capacity(visits.len());
        for visit in visits {
            let name = batch.read(visit.page).as_bytes();
            if !name.is_empty() {
                let hash = xxh3_128_with_seed(name, self.seed);
                hashed.push(HashedVisit { visit, name, hash: PageHash([hash as u64, (hash >> 64) as u64]) });
            }
        }
        for of_day in hashed.chunk_by(|a, b| a.visit.day == b.visit.day) {
            let day = of_day[0].visit.day;
            let mut views = std::mem::take(self.views.entry(day.into()).or_default());
            for (&HashedVisit { visit, name, hash }, later) in looking_ahead(of_day) {
                if let Some(later) = later {
                    self.pages.prefetch(later.hash);
                }
                views.push(View {
                    page: self.number_of(hash, name, day),
                    leaf: visit.series.leaf,
                    visitor: visit.coupons[0],
                });
            }
            self.views.insert(day.into(), views);
        }
    }

    #[inline(always)]
    fn number_of(&mut self, hash: PageHash, name: &[u8], day: u32) -> u32 {
        let entry_bytes = 32 + name.len();
        self.bytes += 24;
        if let Some(page) = self.pages.get_mut(hash) {
            let may_be_new_entry = std::mem::replace(&mut page.last_day, day) != day;
            self.bytes += usize::from(may_be_new_entry) * entry_bytes;
            return page.number;
        }
        let number = self.spans.len() as u32;
        let start = self.names.len() as u32;
        self.names.extend_from_slice(name);
        self.spans.push(start..self.names.len() as u32);
        self.pages.insert(hash, Page { number, last_day: day });
        self.bytes += 64 + name.len() + entry_bytes;
        number
    }

    /// Gives `each` every day from `first_kept` on with every bucket that has views, and their stored form.
    pub fn into_buckets(self, first_kept: Day, mut each: impl FnMut(Day, u32, Vec<u8>)) {
        drop(self.pages);
        let mut placed = Vec::with_capacity(self.spans.len());
        for (number, span) in (0..).zip(self.spans) {
            let name = &self.names[span.start as usize..span.end as usize];
            placed.push(PlacedPage { bucket: bucket_of(name), name, number });
        }
        placed.sort_unstable();
        let mut places = vec![0; placed.len()];
        for (place, page) in (0..).zip(&placed) {
            places[page.number as usize] = place;
        }

        let mut sum = PartSum::default();
        let mut parts = Vec::new();
        for (day, mut views) in self.views {
            if day < first_kept {
                continue;
            }
            // From here a view names its page by its place, so sorting numbers sorts the views as they are stored.
            for view in &mut views {
                view.page = places[view.page as usize];
            }
            radsort::sort_by_key(&mut views, |view| (view.page, view.leaf));
            let page_of = |view: &View| &placed[view.page as usize];
            for of_bucket in views.chunk_by(|a, b| page_of(a).bucket == page_of(b).bucket) {
                let mut value = Vec::new();
                for of_page in of_bucket.chunk_by(|a, b| a.page == b.page) {
                    parts.clear();
                    parts.push(PARTS_FOLLOW);
                    for of_leaf in of_page.chunk_by(|a, b| a.leaf == b.leaf) {
                        for view in of_leaf {
                            sum.add_view(view.visitor);
                        }
                        sum.write(of_leaf[0].leaf, &mut parts);
                    }
                    let entry = Entry { page: page_of(&of_page[0]).name, views: of_page.len() as u64, parts: &parts };
                    codec::append(&entry, &mut value);
                }
                each(day, page_of(&of_bucket[0]).bucket, value);
            }
        }
    }
}
