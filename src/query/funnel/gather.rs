//! Reads the events of a funnel's steps from the timeline.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::by_person::{ByPerson, Entrant};
use super::walk::{Hit, PERSON_BITS};
use super::{Alternative, Step};
use crate::calendar::{Day, Days};
use crate::clock::Millis;
use crate::error::{Result, invalid};
use crate::numbering::handover::EventList;
use crate::numbering::{FIRST_GUEST, SeriesId};
use crate::query::journeys::{Groups, Scanner, Sources, in_parallel};
use crate::query::{Reader, Reservation};
use crate::store::event_rows::{Chunk, origin_of};
use crate::store::spaces::event_lists::{Column, Columns};

/// With more, the people are taken a share at a time.
const MOST_HITS: usize = 14_000_000;

/// A `viewed`, with the bit of its step.
struct View<'a> {
    page: &'a str,
    step: u16,
    /// By leaf, whether it has the values that are asked for.
    leaves: Vec<bool>,
}

impl View<'_> {
    fn takes_page(&self, page: &str) -> bool {
        self.page.strip_suffix('*').map_or(page == self.page, |start| page.starts_with(start))
    }
}

/// The buckets whose number, modulo `of`, is `index`.
#[derive(Clone, Copy)]
struct Share {
    index: usize,
    /// A power of two.
    of: usize,
}

/// What one thread has read.
#[derive(Default)]
struct Gathered {
    buckets: Vec<Vec<Hit>>,
    /// The events that the timeline had, and whether as visits.
    columns: BTreeSet<(SeriesId, bool)>,
    /// By index into the views.
    known_pages: BTreeSet<usize>,
}

pub struct Gatherer<'a> {
    scanner: Scanner<'a>,
    groups: &'a Groups,
    span: Range<Millis>,
    days: Days,
    columns: Columns,
    /// By leaf, the steps that it matches on any page or none.
    steps_of_leaves: Vec<u16>,
    /// By the total of an event, the steps that name it.
    steps_of_events: BTreeMap<SeriesId, u16>,
    views: Vec<View<'a>>,
    /// Those of guests come after them.
    user_buckets: usize,
    buckets: usize,
}

impl<'a> Gatherer<'a> {
    pub fn new(
        steps: &'a [Step],
        span: Range<Millis>,
        days: Days,
        groups: &'a Groups,
        reader: &Reader<'a>,
    ) -> Result<Self> {
        let excluded = &reader.context.schema.excluded;
        let mut steps_of_leaves = reader.by_series(|_| 0);
        let mut steps_of_events: BTreeMap<SeriesId, u16> = BTreeMap::new();
        let mut views = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            for Alternative { filter, page } in &step.alternatives {
                reader.check_time()?;
                if let Some(page) = page {
                    let leaves = reader.by_series(|leaf| filter.takes_values_of(leaf));
                    views.push(View { page, step: 1 << index, leaves });
                    continue;
                }
                let table = reader.snapshot.store.series.read();
                for event in table.events().filter(|event| filter.takes_event(event.name, event.activeness, excluded)) {
                    *steps_of_events.entry(event.id).or_default() |= 1 << index;
                }
                for ((_, leaf), steps) in table.iter().zip(&mut steps_of_leaves) {
                    if leaf.leaf_event().is_some_and(|(name, folded_as)| filter.takes_event(name, folded_as, excluded))
                        && filter.takes_values_of(leaf)
                    {
                        *steps |= 1 << index;
                    }
                }
            }
        }
        let user_buckets = (reader.metadata.users as usize >> PERSON_BITS) + 1;
        Ok(Self {
            scanner: Scanner::new(reader)?,
            groups,
            span,
            days: reader.metadata.clip(days),
            columns: Columns {
                all_visits: !views.is_empty(),
                all_others: false,
                events: steps_of_events.keys().copied().collect(),
            },
            steps_of_leaves,
            steps_of_events,
            views,
            user_buckets,
            buckets: user_buckets + (reader.metadata.people.guest_numbers as usize >> PERSON_BITS) + 1,
        })
    }

    /// Shows `each` every person who has a hit of the first step, with their hits in order of time. Returns
    /// each thread's state, and what the timeline had for each of the steps that a funnel may have.
    pub fn for_each_person<S: Send>(
        &self,
        reader: &Reader,
        start: impl Fn() -> S + Sync,
        each: impl Fn(&mut S, Entrant) -> Result<()> + Sync,
    ) -> Result<(Vec<S>, Vec<Sources>)> {
        let mut states = Vec::new();
        let mut all = Gathered::default();
        let mut shares = vec![Share { index: 0, of: 1 }];
        while let Some(share) = shares.pop() {
            let memory = Reservation::default();
            let Some(mut parts) = self.gather(share, &memory, &mut shares)? else { continue };
            for part in &mut parts {
                all.columns.append(&mut part.columns);
                all.known_pages.append(&mut part.known_pages);
            }
            let parts = Mutex::new(parts);
            states.extend(in_parallel(self.buckets.div_ceil(share.of), &start, |state, job| {
                self.scanner.deadline.check()?;
                let of_bucket: Vec<_> =
                    parts.lock().iter_mut().map(|part| std::mem::take(&mut part.buckets[job])).collect();
                let first_person = self.first_person_of(job * share.of + share.index);
                ByPerson::new(of_bucket).for_each(|entrant| {
                    entrant.hits.sort_unstable_by_key(|hit| hit.key);
                    each(state, Entrant { number: first_person + entrant.number, ..entrant })
                })
            })?);
        }
        for (index, view) in self.views.iter().enumerate() {
            reader.notes.borrow_mut().note_page(view.page, all.known_pages.contains(&index));
        }
        let mut sources = vec![Sources::default(); crate::limits::FUNNEL_STEPS];
        for (step, sources) in sources.iter_mut().enumerate() {
            sources.has_counted =
                all.columns.iter().any(|&(event, is_visit)| self.steps_of(event, is_visit) >> step & 1 == 1);
        }
        Ok((states, sources))
    }

    /// Marks the steps that visits without a timeline might have matched, and returns how many those are.
    pub fn note_anonymous_visits(&self, sources: &mut [Sources]) -> Result<u64> {
        let mut count = 0;
        self.scanner.snapshot.scan_anonymous_visits(self.days, |_, event, visits| {
            let steps = self.steps_of(event, true);
            count += if steps == 0 { 0 } else { visits };
            for (step, sources) in sources.iter_mut().enumerate() {
                sources.has_left_out |= steps >> step & 1 == 1;
            }
        })?;
        Ok(count)
    }

    /// The steps that some of these events may match.
    fn steps_of(&self, event: SeriesId, is_visit: bool) -> u16 {
        let mut steps = self.steps_of_events.get(&event).copied().unwrap_or(0);
        for view in self.views.iter().filter(|_| is_visit) {
            steps |= view.step;
        }
        steps
    }

    #[inline]
    fn bucket_of(&self, person: u32) -> usize {
        match person.checked_sub(FIRST_GUEST) {
            Some(guest) => self.user_buckets + (guest as usize >> PERSON_BITS),
            None => person as usize >> PERSON_BITS,
        }
    }

    fn first_person_of(&self, bucket: usize) -> u32 {
        match bucket.checked_sub(self.user_buckets) {
            Some(of_guests) => FIRST_GUEST + ((of_guests as u32) << PERSON_BITS),
            None => (bucket as u32) << PERSON_BITS,
        }
    }

    /// `None` if the share is too large, and then its parts are added to `shares`.
    fn gather(&self, share: Share, memory: &Reservation, shares: &mut Vec<Share>) -> Result<Option<Vec<Gathered>>> {
        let hits = AtomicUsize::new(0);
        let days_read = AtomicUsize::new(0);
        let is_too_large = || hits.load(Ordering::Relaxed) > MOST_HITS;
        let start = || Gathered { buckets: vec![Vec::new(); self.buckets.div_ceil(share.of)], ..Gathered::default() };
        let parts = in_parallel(self.days.count(), start, |gathered, job| {
            if is_too_large() {
                return Ok(());
            }
            days_read.fetch_add(1, Ordering::Relaxed);
            self.scanner.snapshot.scan_events(
                EventList::Timeline,
                self.days.first + job as Day,
                &self.columns,
                |column, chunk| {
                    self.scanner.deadline.check()?;
                    if is_too_large() {
                        return Ok(());
                    }
                    let added = self.add_chunk(column, chunk, share, gathered)?;
                    hits.fetch_add(added, Ordering::Relaxed);
                    memory.add(added * size_of::<Hit>())
                },
            )
        })?;
        if !is_too_large() {
            return Ok(Some(parts));
        }
        if share.of >= self.buckets {
            return Err(invalid(format!(
                "a few people have over {MOST_HITS} events of these steps; ask for fewer days"
            )));
        }
        let pieces = self.days.count().div_ceil(days_read.into_inner()).next_power_of_two().clamp(2, 16);
        shares.extend((0..pieces).map(|piece| Share { index: share.index + piece * share.of, of: share.of * pieces }));
        Ok(None)
    }

    /// Returns how many hits it had.
    fn add_chunk(&self, column: Column, chunk: &Chunk, share: Share, gathered: &mut Gathered) -> Result<usize> {
        gathered.columns.insert((column.event, column.is_visit));
        // By page, the views that it fits.
        let mut views_of_pages: Vec<Vec<&View>> = Vec::new();
        if column.is_visit && !self.views.is_empty() {
            views_of_pages.resize(chunk.texts.len(), Vec::new());
            for (index, view) in self.views.iter().enumerate() {
                for (page, views) in chunk.texts.iter().zip(&mut views_of_pages) {
                    if view.takes_page(page) {
                        views.push(view);
                        gathered.known_pages.insert(index);
                    }
                }
            }
        }
        let origin = origin_of(column.day);
        let mut added = 0;
        chunk.for_each(|row| {
            let leaf = chunk.leaves[row.leaf];
            let mut steps = self.steps_of_leaves[leaf as usize];
            for view in row.page.and_then(|page| views_of_pages.get(page)).into_iter().flatten() {
                if view.leaves[leaf as usize] {
                    steps |= view.step;
                }
            }
            let time = origin + i64::from(row.time);
            if steps == 0 || !self.span.contains(&time) {
                return;
            }
            let Some(person) = self.scanner.person_of(row.subject) else { return };
            let bucket = self.bucket_of(person);
            if bucket & (share.of - 1) == share.index && self.groups.counts(person) {
                let hit = Hit::new(person, (time - self.span.start) as u64, steps, self.groups.of_leaf(leaf));
                gathered.buckets[bucket >> share.of.trailing_zeros()].push(hit);
                added += 1;
            }
        })?;
        Ok(added)
    }
}
