//! One person's attempts at a funnel, in time that grows only with the number of their events.
//!
//! An attempt takes the earliest events that it can, which is never worse than later ones. A later attempt reaches each
//! step no sooner, so the search for each step goes on from where it last stopped.

use crate::limits::FUNNEL_STEPS;

const STEP_BITS: u32 = 16;
const TIME_BITS: u32 = 38;
/// A [`Hit`] has so many bits of its person. The others say in which bucket it is.
pub const PERSON_BITS: u32 = u64::BITS - TIME_BITS - STEP_BITS;

/// An event that matches some step.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Hit {
    /// The person, the time and a bit for each step, so that it sorts by them.
    pub key: u64,
    /// The number of its value of `by`.
    pub value: u32,
}

impl Hit {
    /// `time` is in milliseconds since the funnel's first window began.
    #[inline]
    pub fn new(person: u32, time: u64, steps: u16, value: u32) -> Self {
        Self { key: u64::from(person) << (TIME_BITS + STEP_BITS) | time << STEP_BITS | u64::from(steps), value }
    }

    pub fn person_bits(self) -> u32 {
        (self.key >> (TIME_BITS + STEP_BITS)) as u32
    }

    pub fn time(self) -> u64 {
        (self.key >> STEP_BITS) % (1 << TIME_BITS)
    }

    /// A bit for each step that it matches.
    pub fn step_bits(self) -> u16 {
        self.key as u16
    }

    pub fn matches(self, step: usize) -> bool {
        self.key >> step & 1 == 1
    }
}

/// Where the search for one step stands.
#[derive(Clone, Copy, Default)]
struct Search {
    hit: usize,
    /// How many steps are done after the millisecond of that hit, or 0 until that is worked out.
    done: usize,
}

pub struct Walk<'a> {
    /// Of one person, in order of time.
    hits: &'a [Hit],
    steps: usize,
    /// That of the hits which may begin an attempt.
    value: u32,
    searches: [Search; FUNNEL_STEPS],
}

impl<'a> Walk<'a> {
    pub fn new(hits: &'a [Hit], steps: usize, value: u32) -> Self {
        Self { hits, steps, value, searches: [Search::default(); FUNNEL_STEPS] }
    }

    fn fits(&self, hit: Hit, step: usize) -> bool {
        hit.matches(step) && (step > 0 || hit.value == self.value)
    }

    /// The first time from `earliest` on with a hit for `step`, and how many steps are done after that millisecond.
    /// For each step, `earliest` must never go back.
    #[inline]
    pub fn next(&mut self, step: usize, earliest: u64) -> Option<(u64, usize)> {
        let mut search = self.searches[step];
        while self.hits.get(search.hit).is_some_and(|&hit| hit.time() < earliest || !self.fits(hit, step)) {
            search = Search { hit: search.hit + 1, done: 0 };
        }
        if search.done == 0 && search.hit < self.hits.len() {
            search.done = self.done_after(search.hit, step);
        }
        self.searches[step] = search;
        Some((self.hits.get(search.hit)?.time(), search.done))
    }

    #[inline]
    fn done_after(&self, index: usize, step: usize) -> usize {
        let is_simultaneous = |hit: &&Hit| hit.time() == self.hits[index].time();
        let before = self.hits[..index].iter().rev().take_while(is_simultaneous).count();
        let after = self.hits[index + 1..].iter().take_while(is_simultaneous).count();
        if before + after == 0 { step + 1 } else { self.done_by(&self.hits[index - before..=index + after], step) }
    }

    /// How many steps are done after these hits of one millisecond.
    #[cold]
    fn done_by(&self, hits: &[Hit], step: usize) -> usize {
        // Each step needs an event of its own, and one event may fit several: a bipartite matching.
        let mut matching = Matching::default();
        for next in step..self.steps {
            // So many are always enough to choose from.
            let candidates = (0..hits.len()).filter(|&hit| self.fits(hits[hit], next)).take(FUNNEL_STEPS);
            if !matching.add(candidates.collect()) {
                return next;
            }
        }
        self.steps
    }
}

/// For each step so far, the events that fit it and the one that it has.
#[derive(Default)]
struct Matching {
    candidates: Vec<Vec<usize>>,
    chosen: Vec<Option<usize>>,
}

impl Matching {
    /// Says whether every step still has an event.
    fn add(&mut self, candidates: Vec<usize>) -> bool {
        self.candidates.push(candidates);
        self.chosen.push(None);
        self.choose(self.chosen.len() - 1, &mut Vec::new())
    }

    /// Takes a free event, or one whose step can take another.
    fn choose(&mut self, step: usize, tried: &mut Vec<usize>) -> bool {
        for event in self.candidates[step].clone() {
            if tried.contains(&event) {
                continue;
            }
            tried.push(event);
            let holder = self.chosen.iter().position(|&chosen| chosen == Some(event));
            if holder.is_none_or(|holder| self.choose(holder, tried)) {
                self.chosen[step] = Some(event);
                return true;
            }
        }
        false
    }
}
