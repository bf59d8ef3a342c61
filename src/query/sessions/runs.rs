//! Finds sessions in the timeline, a day at a time, so that memory does not grow with the range.
//!
//! Each thread takes some consecutive days and counts the sessions that begin on them. For that it also reads the last
//! minutes before those days, and after them the people whose sessions go on.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use croaring::Bitmap;
use foldhash::HashMap;

use super::{Sessions, Sums};
use crate::calendar::{Calendar, Day, Days, Window};
use crate::clock::Millis;
use crate::error::Result;
use crate::event::NONE;
use crate::numbering::Series;
use crate::numbering::handover::EventList;
use crate::query::journeys::{Groups, Scanner, WORKERS, Windows, in_parallel};
use crate::query::select::is_activity;
use crate::query::{Reader, Reservation};
use crate::store::event_rows::{Chunk, origin_of};
use crate::store::spaces::event_lists::Columns;

/// For all threads together. A day with more is read in parts.
const MOST_EVENTS: usize = 5_000_000;
const TALLY_BYTES: usize = 400;
const NO_VISIT: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum PageEnd {
    Entry,
    Exit,
}

#[derive(Clone, Copy)]
struct Event {
    person: u32,
    /// Since the origin of its day.
    time: u32,
    /// An index into the finder's `leaves`.
    leaf: u32,
    /// The number of its page among the values, 0 where pages do not matter, or [`NO_VISIT`].
    page: u32,
}

#[derive(Clone, Copy)]
struct Leaf {
    is_passive: bool,
    /// Of `by`, for a session that begins with it. `None` if `where` leaves that out.
    value: Option<u32>,
}

#[derive(Clone, Copy)]
struct Session {
    person: u32,
    first: Millis,
    last: Millis,
    value: Option<u32>,
    /// That of its entry or exit, or 0 for none.
    page: u32,
    views: u64,
    active_events: u64,
}

#[derive(Default)]
pub struct Tally {
    /// Without its `people`.
    pub(super) sums: Sums,
    pub people: Bitmap,
    /// Of the last event of any of them.
    pub last: Millis,
}

/// What the timeline has for a day.
#[derive(Clone, Copy, Default)]
pub struct DayContent {
    pub has_times: bool,
    pub date_only_events: u64,
}

/// What one thread found.
#[derive(Default)]
pub struct Found {
    /// By the number of a value, and window.
    pub tallies: HashMap<(u32, usize), Tally>,
    pub values: Vec<String>,
    pub days: BTreeMap<Day, DayContent>,
}

pub struct RunFinder<'a> {
    question: &'a Sessions,
    /// By which it tallies.
    windows: &'a Windows,
    groups: &'a Groups,
    scanner: Scanner<'a>,
    memory: &'a Reservation,
    calendar: Calendar,
    last_day: Day,
    /// In the order of their descriptions, which is the order of events within one millisecond on any shard.
    leaves: Vec<Leaf>,
    /// By series, an index into those. `None` for what is no activity.
    leaf_indexes: Vec<Option<u32>>,
}

impl<'a> RunFinder<'a> {
    pub fn new(question: &'a Sessions, windows: &'a Windows, groups: &'a Groups, reader: &Reader<'a>) -> Result<Self> {
        let context = reader.context;
        let passive: BTreeSet<_> =
            context.sessions.passive.union(&context.metadata.journeys.passive).map(String::as_str).collect();
        let table = reader.snapshot.store.series.read();
        let mut counted = Vec::new();
        for (id, series) in table.iter() {
            if let Some((event, folded_as)) = series.leaf_event()
                && is_activity(event, folded_as, &context.schema.excluded)
            {
                counted.push((event, if let Series::Leaf(leaf) = series { &leaf.values[..] } else { &[] }, id));
            }
        }
        counted.sort_unstable();
        let mut leaves = Vec::new();
        let mut leaf_indexes = vec![None; table.count() as usize];
        for (event, _, id) in counted {
            leaf_indexes[id as usize] = Some(leaves.len() as u32);
            let value = question.filter.takes_values_of(table.get(id)).then(|| groups.of_leaf(id));
            leaves.push(Leaf { is_passive: passive.contains(event), value });
        }
        drop(table);
        Ok(Self {
            question,
            windows,
            groups,
            scanner: Scanner::new(reader)?,
            memory: reader.memory,
            calendar: reader.calendar,
            last_day: reader.metadata.days.map_or(0, |days| days.last),
            leaves,
            leaf_indexes,
        })
    }

    /// The sessions that begin on these days.
    pub fn find(&self, days: Days) -> Result<Vec<Found>> {
        let days_per_job = days.count().div_ceil(*WORKERS).max(1);
        let jobs = days.count().div_ceil(days_per_job);
        let parts = in_parallel(jobs, Vec::new, |found, job| {
            let first = days.first + (job * days_per_job) as Day;
            found.push(
                self.find_on(Days { first, last: first + days_per_job as Day - 1 }.within(days), MOST_EVENTS / jobs)?,
            );
            Ok(())
        })?;
        Ok(parts.into_iter().flatten().collect())
    }

    fn start_of(&self, day: Day) -> Millis {
        self.calendar.first_second(Window::day(day)) * 1000
    }

    fn find_on(&self, days: Days, most_events: usize) -> Result<Found> {
        let starts = self.start_of(days.first)..self.start_of(days.last + 1);
        let earliest = starts.start - self.question.gap;
        let mut pass = Pass {
            finder: self,
            days,
            starts: starts.clone(),
            most_events,
            only_people: None,
            events: Vec::new(),
            reserved_events: 0,
            open: Vec::new(),
            page_numbers: HashMap::default(),
            found: Found { values: self.groups.values.clone(), ..Found::default() },
        };
        for day in Windows::days_of(earliest..starts.end, self.calendar).first..=self.last_day {
            if day > days.last {
                pass.open.retain(|session| starts.contains(&session.first));
                if pass.open.is_empty() {
                    break;
                }
                pass.only_people = Some(pass.open.iter().map(|session| session.person).collect());
            }
            pass.read(day, (earliest - origin_of(day)).max(0) as u32..u32::MAX, true)?;
        }
        for session in std::mem::take(&mut pass.open) {
            pass.close(session)?;
        }
        Ok(pass.found)
    }
}

/// One thread's way through its days.
struct Pass<'a> {
    finder: &'a RunFinder<'a>,
    days: Days,
    /// It counts the sessions that begin then.
    starts: Range<Millis>,
    most_events: usize,
    only_people: Option<Bitmap>,
    events: Vec<Event>,
    reserved_events: usize,
    /// Those that a later event may prolong, by ascending person.
    open: Vec<Session>,
    page_numbers: HashMap<String, u32>,
    found: Found,
}

/// What a part of a day holds.
struct Extent {
    events: usize,
    date_only_events: u64,
    first_time: u32,
    last_time: u32,
}

impl Pass<'_> {
    /// Goes through the events of `day` at these times.
    fn read(&mut self, day: Day, times: Range<u32>, is_whole_day: bool) -> Result<()> {
        let finder = self.finder;
        // One millisecond cannot be read in parts.
        let most = if times.len() == 1 { usize::MAX } else { self.most_events };
        let mut extent = Extent { events: 0, date_only_events: 0, first_time: u32::MAX, last_time: 0 };
        self.events.clear();
        finder.scanner.snapshot.scan_events(EventList::Timeline, day, &Columns::ALL, |column, chunk| {
            finder.scanner.deadline.check()?;
            self.add_chunk(chunk, column.is_visit, &times, most, &mut extent)
        })?;
        if is_whole_day && self.days.contains(day) {
            self.found
                .days
                .insert(day, DayContent { has_times: extent.events > 0, date_only_events: extent.date_only_events });
        }
        if extent.events > most {
            let length =
                (extent.last_time - extent.first_time + 1).div_ceil((extent.events * 3 / 2).div_ceil(most) as u32);
            for start in (extent.first_time..=extent.last_time).step_by(length as usize) {
                self.read(day, start..times.end.min(start + length), false)?;
            }
            return Ok(());
        }
        let end = finder.start_of(day + 1).min(origin_of(day) + i64::from(times.end));
        self.add_events(origin_of(day), end)
    }

    fn page_number(&mut self, page: &str) -> Result<u32> {
        if page == NONE {
            return Ok(0);
        }
        if let Some(&known) = self.page_numbers.get(page) {
            return Ok(known);
        }
        self.finder.memory.add(100 + 2 * page.len())?;
        self.page_numbers.insert(page.into(), self.found.values.len() as u32);
        self.found.values.push(page.into());
        Ok(self.found.values.len() as u32 - 1)
    }

    /// Past `most`, events are only counted.
    fn add_chunk(
        &mut self,
        chunk: &Chunk,
        is_visit: bool,
        times: &Range<u32>,
        most: usize,
        extent: &mut Extent,
    ) -> Result<()> {
        let finder = self.finder;
        let mut pages = Vec::new();
        if is_visit && finder.question.by_page.is_some() {
            for page in &chunk.texts {
                pages.push(self.page_number(page)?);
            }
        }
        let leaves: Vec<_> = chunk.leaves.iter().map(|&leaf| finder.leaf_indexes[leaf as usize]).collect();
        chunk.for_each(|row| {
            let Some(leaf) = leaves[row.leaf].filter(|_| times.contains(&row.time)) else { return };
            let Some(person) = finder.scanner.person_of(row.subject) else { return };
            if row.is_date_only {
                extent.date_only_events += 1;
                return;
            }
            if self.only_people.as_ref().is_some_and(|people| !people.contains(person)) {
                return;
            }
            extent.events += 1;
            extent.first_time = extent.first_time.min(row.time);
            extent.last_time = extent.last_time.max(row.time);
            if extent.events <= most {
                let page =
                    if is_visit { row.page.and_then(|page| pages.get(page)).copied().unwrap_or(0) } else { NO_VISIT };
                self.events.push(Event { person, time: row.time, leaf, page });
            }
        })?;
        // Sorting takes as much again, up to the usual most.
        let needed = self.events.len() + self.events.len().min(self.most_events);
        finder.memory.add(needed.saturating_sub(self.reserved_events) * size_of::<Event>())?;
        self.reserved_events = self.reserved_events.max(needed);
        Ok(())
    }

    /// No event that is yet to be read is before `end`.
    fn add_events(&mut self, origin: Millis, end: Millis) -> Result<()> {
        let mut events = std::mem::take(&mut self.events);
        if events.len() > self.most_events {
            events.sort_unstable_by_key(|event| event.person);
        } else {
            radsort::sort_by_key(&mut events, |event| event.person);
        }
        let mut earlier = std::mem::take(&mut self.open).into_iter().peekable();
        for of_person in events.chunk_by_mut(|a, b| a.person == b.person) {
            let person = of_person[0].person;
            while let Some(session) = earlier.next_if(|session| session.person < person) {
                self.close_if_over(session, end)?;
            }
            self.sort_by_time(of_person);
            let mut session =
                earlier.next_if(|session| session.person == person).unwrap_or_else(|| self.begin(of_person[0], origin));
            for &event in &*of_person {
                if origin + i64::from(event.time) - session.last > self.finder.question.gap {
                    self.close(session)?;
                    session = self.begin(event, origin);
                }
                self.prolong(&mut session, event, origin);
            }
            self.close_if_over(session, end)?;
        }
        for session in earlier {
            self.close_if_over(session, end)?;
        }
        self.events = events;
        Ok(())
    }

    fn sort_by_time(&self, events: &mut [Event]) {
        if self.finder.question.by_page.is_some() {
            events.sort_unstable_by_key(|event| (event.time, event.leaf, self.found.values.get(event.page as usize)));
        } else {
            events.sort_unstable_by_key(|event| u64::from(event.time) << 32 | u64::from(event.leaf));
        }
    }

    fn begin(&self, event: Event, origin: Millis) -> Session {
        let first = origin + i64::from(event.time);
        let value = self.finder.leaves[event.leaf as usize].value;
        Session { person: event.person, first, last: first, value, page: 0, views: 0, active_events: 0 }
    }

    #[inline]
    fn prolong(&self, session: &mut Session, event: Event, origin: Millis) {
        session.last = session.last.max(origin + i64::from(event.time));
        session.active_events += u64::from(!self.finder.leaves[event.leaf as usize].is_passive);
        if event.page != NO_VISIT {
            if session.views == 0 || self.finder.question.by_page == Some(PageEnd::Exit) {
                session.page = event.page;
            }
            session.views += 1;
        }
    }

    fn close_if_over(&mut self, session: Session, end: Millis) -> Result<()> {
        if session.last + self.finder.question.gap < end {
            return self.close(session);
        }
        self.open.push(session);
        Ok(())
    }

    fn close(&mut self, session: Session) -> Result<()> {
        let finder = self.finder;
        if self.starts.contains(&session.first)
            && let Some(of_leaf) = session.value
            && let Some(of_person) = finder.groups.of_person(session.person)
            && let Some(window) = finder.windows.index_at(session.first)
        {
            // At most one of the three is not 0.
            let tally = self.found.tallies.entry((of_leaf | of_person | session.page, window)).or_default();
            if tally.sums.sessions.is_multiple_of(TALLY_BYTES as u64) {
                // A person takes about two bytes.
                finder.memory.add(2 * TALLY_BYTES)?;
            }
            tally.sums.sessions += 1;
            tally.sums.views += session.views;
            tally.sums.bounces += u64::from(session.active_events <= 1);
            tally.sums.millis += (session.last - session.first) as u64;
            tally.last = tally.last.max(session.last);
            tally.people.add(session.person);
        }
        Ok(())
    }
}
