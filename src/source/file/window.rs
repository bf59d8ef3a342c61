//! The stretch of a file that is being compared with earlier imports, and its anchors.
//!
//! Only anchors are indexed. Each record has a *gram*, a hash of it and the seven before it, and the least gram of
//! every 249 in a row is an anchor (winnowing). Any 256 records hold 249 whole grams, so two files that share such a
//! run share an anchor in it. *Samples* are single records with small hashes, which a file keeps however it is sorted.

use crate::event::Trace;
use crate::event::imported::{Anchor, Counted};

/// A run of so many records is always recognised.
pub const SURE_RUN: u32 = 256;
const GRAMS: u32 = SURE_RUN - 7;
/// One record in 512.
pub const SAMPLE_BELOW: u64 = 1 << 55;
/// One record in 32, in the first window of a file.
pub const DENSE_SAMPLE_BELOW: u64 = 1 << 59;
/// So many places of one hash are indexed, or looked up.
pub const MOST_COPIES: usize = 4;
/// So many places of an anchor's gram are tried.
const MOST_TWINS: usize = 16;
/// A small file gets at least so many samples.
const FIRST_SAMPLES: usize = 16;

#[derive(Clone, Copy)]
pub struct WindowRecord {
    pub hash: u64,
    gram: u64,
    /// `None` unless an earlier import's counting it would make it a repeat.
    pub second: Option<u32>,
    /// False if it is outside the days that this import counts.
    pub is_wanted: bool,
    /// What an earlier import says of it.
    pub counted: Counted,
    /// Names the first run that it was found in; 0 for none.
    pub run: u32,
}

#[derive(Default)]
pub struct Window {
    /// The position in the file of the first of `records`.
    pub first: u32,
    records: Vec<WindowRecord>,
    pub anchors: Vec<Anchor>,
    pub samples: Vec<Anchor>,
    last_gram: u64,
    least: Option<Anchor>,
    has_sampled_densely: bool,
    /// Whether the file ends where the window does.
    pub is_last: bool,
}

impl Window {
    pub fn end(&self) -> u32 {
        self.first + self.records.len() as u32
    }

    pub fn get(&self, position: u32) -> Option<&WindowRecord> {
        self.records.get(position.checked_sub(self.first)? as usize)
    }

    pub fn at(&mut self, position: u32) -> &mut WindowRecord {
        &mut self.records[(position - self.first) as usize]
    }

    /// As much of the range as the window holds.
    pub fn between(&self, start: u32, end: u32) -> &[WindowRecord] {
        let index = |position: u32| (position.clamp(self.first, self.end()) - self.first) as usize;
        &self.records[index(start)..index(end)]
    }

    pub fn extend(&mut self, traces: &[Trace]) {
        self.records.reserve(traces.len());
        for trace in traces {
            let position = self.end();
            let gram = (self.last_gram << 8).wrapping_add(trace.hash);
            // A stretch of equal rows offers its gram once.
            let offered = if gram == self.last_gram { u64::MAX } else { gram };
            self.last_gram = gram;
            let second = trace.outcome.is_dated().then_some(trace.second);
            self.records.push(WindowRecord {
                hash: trace.hash,
                gram: offered,
                second,
                is_wanted: trace.outcome.is_accepted(),
                counted: Counted::No,
                run: 0,
            });
            if trace.hash < SAMPLE_BELOW {
                self.samples.push(Anchor { hash: trace.hash, position });
            }
            match self.least {
                Some(least) if position - least.position >= GRAMS => self.choose_least(position),
                Some(least) if offered >= least.hash => {}
                _ => self.choose(Anchor { hash: offered, position }),
            }
        }
    }

    fn choose_least(&mut self, last: u32) {
        let mut least = Anchor { hash: u64::MAX, position: last };
        for (position, record) in (last + 1 - GRAMS..).zip(self.between(last + 1 - GRAMS, last + 1)) {
            if record.gram <= least.hash {
                least = Anchor { hash: record.gram, position };
            }
        }
        self.choose(least);
    }

    /// The first record's gram is its hash, and is always chosen, so a file is also found by its start.
    fn choose(&mut self, anchor: Anchor) {
        self.least = Some(anchor);
        if anchor.hash != u64::MAX {
            self.anchors.push(anchor);
        }
    }

    /// The anchor's position, and those near it with the same gram. Where rows repeat, another file that has the same
    /// run may have chosen any of them.
    pub fn positions_like(&self, anchor: &Anchor) -> Vec<u32> {
        let start = anchor.position.saturating_sub(GRAMS).max(self.first);
        let mut positions = Vec::new();
        for (position, record) in (start..).zip(self.between(start, anchor.position + GRAMS)) {
            if record.gram == anchor.hash {
                positions.push(position);
            }
        }
        // In a file that is one pattern over and over, any of them lines up.
        positions.sort_by_key(|position| position.abs_diff(anchor.position));
        positions.truncate(MOST_TWINS);
        positions
    }

    /// Does so only for the first window of a file, which should be full.
    pub fn sample_densely(&mut self) {
        if self.has_sampled_densely {
            return;
        }
        self.has_sampled_densely = true;
        let mut hashes: Vec<u64> = self.records.iter().map(|record| record.hash).collect();
        hashes.sort_unstable();
        hashes.dedup();
        let Some(&largest) = hashes.iter().take(FIRST_SAMPLES).next_back() else { return };
        for (position, record) in (self.first..).zip(&self.records) {
            if (SAMPLE_BELOW..=largest.max(DENSE_SAMPLE_BELOW)).contains(&record.hash) {
                self.samples.push(Anchor { hash: record.hash, position });
            }
        }
    }

    /// What is to be indexed of these records. A few sightings of one hash are enough to show that it repeats.
    pub fn index_of(&self, start: u32, end: u32) -> Vec<Anchor> {
        let all = self.anchors.iter().chain(&self.samples).copied();
        let mut inside: Vec<_> = all.filter(|anchor| (start..end).contains(&anchor.position)).collect();
        inside.sort_unstable_by_key(|anchor| (anchor.hash, anchor.position));
        inside.dedup_by_key(|anchor| (anchor.hash, anchor.position));
        inside.chunk_by(|a, b| a.hash == b.hash).flat_map(|same| same.iter().take(MOST_COPIES)).copied().collect()
    }

    pub fn drop_before(&mut self, position: u32) {
        self.records.drain(..position.saturating_sub(self.first) as usize);
        self.first = self.first.max(position);
        self.anchors.retain(|anchor| anchor.position >= position);
        self.samples.retain(|anchor| anchor.position >= position);
    }
}
