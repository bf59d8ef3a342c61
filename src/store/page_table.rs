//! The page views of one delta. The pages' text is kept only until the commit, so no flood of them stays in memory.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashMap;
use hashbrown::HashTable;

use super::page_parts::{PARTS_FOLLOW, PartSum};
use super::spaces::pages::{Entry, bucket_of};
use crate::calendar::Day;
use crate::codec;
use crate::event::Batch;
use crate::numbering::{SeriesId, VisitFact};
use crate::sketch::Coupon;

struct Page {
    /// Where its text is in `names`.
    name: Range<u32>,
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

#[derive(Default)]
pub(super) struct PageTable {
    pages: HashTable<Page>,
    hasher: foldhash::fast::RandomState,
    names: Vec<u8>,
    /// They are grouped only at the end.
    views: HashMap<Day, Vec<View>>,
    /// Roughly the memory that this takes until it is committed.
    pub bytes: usize,
}

impl Page {
    #[inline]
    fn name<'a>(&self, names: &'a [u8]) -> &'a [u8] {
        &names[self.name.start as usize..self.name.end as usize]
    }
}

impl PageTable {
    /// The visits are of one day.
    #[inline]
    pub fn add(&mut self, visits: &[VisitFact], batch: &Batch) {
        let Self { pages, hasher, names, views, bytes } = self;
        let day = visits[0].day;
        let views = views.entry(day.into()).or_default();
        for visit in visits {
            let name = batch.read(visit.page).as_bytes();
            if name.is_empty() {
                continue;
            }
            let hash = hasher.hash_one(name);
            let next_number = pages.len() as u32;
            let page = match pages.find_mut(hash, |page| page.name(names) == name) {
                Some(page) => page,
                None => {
                    let start = names.len() as u32;
                    names.extend_from_slice(name);
                    *bytes += 48 + name.len();
                    let page = Page { name: start..names.len() as u32, number: next_number, last_day: 0 };
                    pages.insert_unique(hash, page, |page| hasher.hash_one(page.name(names))).into_mut()
                }
            };
            let may_be_new_entry = page.last_day != day;
            page.last_day = day;
            *bytes += 24 + usize::from(may_be_new_entry) * (32 + name.len());
            views.push(View { page: page.number, leaf: visit.series.leaf, visitor: visit.coupons[0] });
        }
    }

    /// Gives `each` every day from `first_kept` on with every bucket that has views, and their stored form.
    pub fn into_buckets(self, first_kept: Day, mut each: impl FnMut(Day, u32, Vec<u8>)) {
        let mut placed = Vec::with_capacity(self.pages.len());
        for page in self.pages {
            let name = page.name(&self.names);
            placed.push(PlacedPage { bucket: bucket_of(name), name, number: page.number });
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
