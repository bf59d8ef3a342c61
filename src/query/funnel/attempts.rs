//! What a funnel asks, and how far each person gets.

use std::ops::Range;
use std::time::Duration;

use croaring::Bitmap;
use foldhash::HashMap;

use super::by_person::Entrant;
use super::durations::Durations;
use super::gather::Gatherer;
use super::walk::Walk;
use crate::calendar::{DAY, Days};
use crate::cell::Users;
use crate::clock::Millis;
use crate::error::{Result, invalid};
use crate::limits;
use crate::query::journeys::{Grid, Groups, Lack, Needs, Sources, Windows};
use crate::query::segment::Narrowing;
use crate::query::select::Filter;
use crate::query::{Context, Merge, Name, Reader};

#[derive(Debug)]
pub struct Alternative {
    pub filter: Filter,
    /// Set for `viewed`. It may end in `*`.
    pub page: Option<String>,
}

#[derive(Debug)]
pub struct Step {
    /// As it was written.
    pub text: String,
    pub alternatives: Vec<Alternative>,
}

pub fn parse_within(text: &str) -> Result<Millis> {
    let longest = Duration::from_secs(limits::FUNNEL_DAYS as u64 * DAY as u64);
    match humantime::parse_duration(text) {
        Ok(time) if time <= longest => Ok(time.as_millis() as Millis),
        _ => Err(invalid(format!("{text:?} is not a time like 30m, 12h or 7d, of at most {}d", limits::FUNNEL_DAYS))),
    }
}

#[derive(Debug)]
pub struct Attempts {
    pub steps: Vec<Step>,
    pub within: Millis,
    /// In which attempts begin.
    pub entries: Windows,
}

impl Attempts {
    pub fn new(steps: Vec<Step>, within: Millis, entries: Windows, context: &Context) -> Result<Self> {
        let attempts = Self { steps, within, entries };
        if attempts.days_for(attempts.entries.whole_span(), context).count() > limits::FUNNEL_DAYS {
            let limit = limits::FUNNEL_DAYS;
            return Err(invalid(format!("a funnel's range and its time to finish are over the limit of {limit} days")));
        }
        Ok(attempts)
    }

    fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.steps.iter().flat_map(|step| &step.alternatives).map(|alternative| &alternative.filter)
    }

    pub fn names(&self) -> Vec<Name> {
        self.filters().flat_map(Filter::names).collect()
    }

    /// Those that attempts which begin in `span` may need.
    pub fn days_for(&self, span: Range<Millis>, context: &Context) -> Days {
        Windows::days_of(span.start..span.end + self.within, context.calendar())
    }

    pub fn needs(&self, reader: &Reader, by: Option<&str>) -> Needs {
        let mut needs = Needs::new(Lack::Timeline, reader);
        needs.add_dimensions(reader, &Filter::default(), by);
        for filter in self.filters() {
            needs.add_dimensions(reader, filter, None);
        }
        needs
    }

    pub fn is_truncated(&self, reader: &Reader, by: Option<&str>) -> Result<bool> {
        let days = self.days_for(self.entries.whole_span(), reader.context);
        for (index, step) in self.steps.iter().enumerate() {
            for alternative in &step.alternatives {
                if reader.is_truncated::<Users>(&alternative.filter, by.filter(|_| index == 0), days)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn gatherer<'a>(&'a self, groups: &'a Groups, reader: &Reader<'a>) -> Result<Gatherer<'a>> {
        let span = self.entries.whole_span();
        let days = self.days_for(span.clone(), reader.context);
        Gatherer::new(&self.steps, span.start..span.end + self.within, days, groups, reader)
    }

    /// Tells `reached` of each window and step that the person reaches, and of the time that their earliest attempt took
    /// to it. Attempts begin with a hit that has `value`.
    #[inline]
    fn walk(&self, entrant: &Entrant, value: u32, mut reached: impl FnMut(usize, usize, u64)) {
        let origin = self.entries.whole_span().start;
        let steps = entrant.steps;
        let mut walk = Walk::new(entrant.hits, steps, value);
        let mut earliest = 0;
        let mut last_window = None;
        let mut best = 0;
        while let Some((start, mut done)) = walk.next(0, earliest)
            && let Some(window) = self.entries.index_at(origin + start as Millis)
        {
            if last_window.replace(window) != Some(window) {
                best = 0;
            }
            let mut time = start;
            loop {
                while best < done {
                    reached(window, best, time - start);
                    best += 1;
                }
                if done == steps {
                    break;
                }
                match walk.next(done, time + 1) {
                    Some(next) if next.0 - start <= self.within as u64 => (time, done) = next,
                    _ => break,
                }
            }
            earliest = if best == steps { (self.entries.span(window).end - origin) as u64 } else { start + 1 };
        }
    }

    /// Adds to `reached`, and returns what the timeline had for each step.
    pub fn count(&self, groups: &Groups, reader: &Reader, reached: &mut Grid<Vec<Durations>>) -> Result<Vec<Sources>> {
        #[derive(Default)]
        struct Tally {
            /// By value and window.
            reached: HashMap<(u32, usize), Vec<Durations>>,
            values: Vec<u32>,
        }
        let (memory, deadline) = (reader.memory, reader.context.deadline);
        let gatherer = self.gatherer(groups, reader)?;
        let (tallies, mut sources) = gatherer.for_each_person(reader, Tally::default, |tally, entrant| {
            let Some(of_person) = groups.of_person(entrant.number) else { return Ok(()) };
            tally.values.clear();
            if groups.has_dimension() {
                tally.values.extend(entrant.hits.iter().filter(|hit| hit.matches(0)).map(|hit| hit.value));
                tally.values.sort_unstable();
                tally.values.dedup();
            } else {
                tally.values.push(0);
            }
            let mut bytes = 0;
            for (index, &value) in tally.values.iter().enumerate() {
                if index > 0 {
                    deadline.check()?;
                }
                self.walk(&entrant, value, |window, step, millis| {
                    let steps = tally.reached.entry((value | of_person, window)).or_insert_with(|| {
                        bytes += self.steps.len() * Durations::BUCKET_BYTES;
                        vec![Durations::default(); self.steps.len()]
                    });
                    bytes += usize::from(steps[step].add(millis)) * Durations::BUCKET_BYTES;
                });
            }
            if bytes > 0 { memory.add(bytes) } else { Ok(()) }
        })?;
        let anonymous_visits = gatherer.note_anonymous_visits(&mut sources)?;
        reader.notes.borrow_mut().anonymous_visits = anonymous_visits;
        for ((value, window), steps) in tallies.into_iter().flat_map(|tally| tally.reached) {
            let cell = reached.cell(&groups.values[value as usize], window);
            cell.resize(steps.len(), Durations::default());
            cell.merge(steps);
        }
        Ok(sources)
    }

    /// The people who reach the last step.
    pub fn finishers(&self, reader: &Reader) -> Result<Bitmap> {
        self.needs(reader, None).check(reader, self.days_for(self.entries.whole_span(), reader.context))?;
        let groups = Groups::new(None, &Narrowing::new(None, reader)?, reader)?;
        let gatherer = self.gatherer(&groups, reader)?;
        let (parts, mut sources) = gatherer.for_each_person(reader, Bitmap::new, |finishers, entrant| {
            self.walk(&entrant, 0, |_, step, _| {
                if step + 1 == self.steps.len() {
                    finishers.add(entrant.number);
                }
            });
            Ok(())
        })?;
        let anonymous_visits = gatherer.note_anonymous_visits(&mut sources)?;
        if sources.iter().any(|sources| sources.is_all_left_out()) {
            reader.notes.borrow_mut().anonymous_visits = anonymous_visits;
        }
        Ok(crate::cell::union(&parts.iter().collect::<Vec<_>>()))
    }
}
