//! Finds the runs of records that a window shares with earlier imports.
//!
//! An anchor suggests how the file lines up with an import. From there, records are compared one by one in both
//! directions, so a run is known to the very record at its ends.
//!
//! No run of `SURE_RUN` records is missed, as it holds an anchor. An anchor proves nothing by itself: a stretch is only
//! a run if every imprint in it is equal, and it is too long to be chance or is a whole short file.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;

use super::earlier::Earlier;
use super::window::{MOST_COPIES, SURE_RUN, Window};
use crate::error::Result;
use crate::event::imported::{ImportId, Imprint};

/// So many different records in a row are not equal by chance.
const TELLING_RUN: usize = 16;
/// How far from a run's end the next one is looked for, where rows were added, changed or removed.
const NEARBY: u32 = 512;

/// How a file lines up with an earlier import.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Alignment {
    pub import: ImportId,
    /// From a position in the file to the one in that import.
    pub shift: i64,
}

impl Alignment {
    pub fn new(position: u32, import: ImportId, stored_position: u32) -> Self {
        Self { import, shift: i64::from(stored_position) - i64::from(position) }
    }

    /// `u32::MAX`, which no record has, if it is before the import's start.
    pub fn stored(self, position: u32) -> u32 {
        u32::try_from(i64::from(position) + self.shift).unwrap_or(u32::MAX)
    }

    /// Never 0.
    pub fn name(self) -> u32 {
        foldhash::quality::FixedState::default().hash_one(self) as u32 | 1
    }
}

#[derive(Clone)]
pub struct Run {
    pub alignment: Alignment,
    /// Positions in the file.
    pub records: Range<u32>,
}

pub struct RunFinder<'a, 's> {
    window: &'a Window,
    earlier: &'a mut Earlier<'s>,
    /// What has been compared, whether it was a run or not.
    compared: HashMap<Alignment, Vec<Range<u32>>>,
    runs: Vec<Run>,
}

impl<'a, 's> RunFinder<'a, 's> {
    /// `ongoing` are the runs that reached the end of the window before this one.
    pub fn find(window: &'a Window, earlier: &'a mut Earlier<'s>, ongoing: &[Run]) -> Result<Vec<Run>> {
        let mut finder = Self { window, earlier, compared: HashMap::default(), runs: Vec::new() };
        for run in ongoing {
            let records = finder.compare(run.alignment, run.records.end - 1)?;
            finder.runs.push(Run { records, ..*run });
        }
        for anchor in &window.anchors {
            if finder.earlier.sightings(anchor.hash)?.is_empty() {
                continue;
            }
            for position in window.positions_like(anchor) {
                finder.try_hash(anchor.hash, position)?;
            }
        }
        let mut copies: HashMap<u64, usize> = HashMap::default();
        for sample in &window.samples {
            // Each of many equal rows would suggest another alignment, to be compared all through the window.
            let seen = copies.entry(sample.hash).or_default();
            *seen += 1;
            if *seen <= MOST_COPIES {
                finder.try_hash(sample.hash, sample.position)?;
            }
        }
        // Each run may lead to more, which join the list while it is walked.
        let mut next = 0;
        while let Some(run) = finder.runs.get(next).cloned() {
            // Where files were joined, another may start here.
            if let Some(record) = window.get(run.records.end) {
                finder.try_hash(record.hash, run.records.end)?;
            }
            finder.try_nearby(&run)?;
            next += 1;
        }
        Ok(finder.runs)
    }

    fn is_equal(&mut self, alignment: Alignment, position: u32) -> Result<bool> {
        let Some(record) = self.window.get(position) else { return Ok(false) };
        Ok(self.earlier.hash(alignment.import, alignment.stored(position))? == Some(Imprint::short(record.hash)))
    }

    /// The equal records around `position`, which may be none.
    fn compare(&mut self, alignment: Alignment, position: u32) -> Result<Range<u32>> {
        let mut records = position..position;
        while self.is_equal(alignment, records.end)? {
            records.end += 1;
        }
        while !records.is_empty() && records.start > 0 && self.is_equal(alignment, records.start - 1)? {
            records.start -= 1;
        }
        self.compared.entry(alignment).or_default().push(records.clone());
        Ok(records)
    }

    fn try_hash(&mut self, hash: u64, position: u32) -> Result<()> {
        for sighting in self.earlier.sightings(hash)?.iter() {
            self.try_alignment(Alignment::new(position, sighting.import, sighting.position), position)?;
        }
        Ok(())
    }

    fn try_alignment(&mut self, alignment: Alignment, position: u32) -> Result<()> {
        if self.compared.get(&alignment).is_some_and(|ranges| ranges.iter().any(|range| range.contains(&position))) {
            return Ok(());
        }
        let run = Run { alignment, records: self.compare(alignment, position)? };
        if !run.records.is_empty() && (self.is_telling(&run) || self.is_short_file(&run)?) {
            self.runs.push(run);
        }
        Ok(())
    }

    fn is_telling(&self, run: &Run) -> bool {
        let records = self.window.between(run.records.start, run.records.end);
        records.len() >= SURE_RUN as usize || records.chunk_by(|a, b| a.hash == b.hash).count() >= TELLING_RUN
    }

    /// Whether it is all of the earlier file, or all of this one and the start of the earlier.
    fn is_short_file(&mut self, run: &Run) -> Result<bool> {
        let Run { alignment, records } = run;
        if alignment.stored(records.start) != 0 {
            return Ok(false);
        }
        if records.start == 0 && records.end == self.window.end() && self.window.is_last {
            return Ok(true);
        }
        let stored_end = alignment.stored(records.end);
        // A last line without a line end may have grown since.
        let next = self.earlier.block(alignment.import, stored_end)?;
        let reaches_end = next.is_none_or(|block| block.open_end.is_some() && block.end() == stored_end + 1);
        let follows_a_file = records.start == 0 || self.runs.iter().any(|other| other.records.end == records.start);
        Ok(reaches_end && (records.len() > 1 || follows_a_file))
    }

    fn try_nearby(&mut self, run: &Run) -> Result<()> {
        let before = |start: u32| start.saturating_sub(NEARBY)..start;
        let after = |end: u32| end..end.saturating_add(NEARBY);
        let Run { alignment, records } = run;
        if records.start > self.window.first {
            self.try_pairs(before(records.start), alignment.import, before(alignment.stored(records.start)))?;
        }
        if records.end < self.window.end() {
            self.try_pairs(after(records.end), alignment.import, after(alignment.stored(records.end)))?;
        }
        Ok(())
    }

    /// Tries each place where two neighbours in `own` are also neighbours in `stored`.
    fn try_pairs(&mut self, own: Range<u32>, import: ImportId, stored: Range<u32>) -> Result<()> {
        let mut pairs: HashMap<[u32; 2], u32> = HashMap::default();
        let mut previous = None;
        for position in stored {
            let Some(hash) = self.earlier.hash(import, position)? else { break };
            if let Some(previous) = previous {
                pairs.entry([previous, hash]).or_insert(position);
            }
            previous = Some(hash);
        }
        let start = own.start.max(self.window.first);
        for (position, [a, b]) in (start + 1..).zip(self.window.between(start, own.end).array_windows()) {
            if let Some(&stored_position) = pairs.get(&[Imprint::short(a.hash), Imprint::short(b.hash)]) {
                self.try_alignment(Alignment::new(position, import, stored_position), position)?;
            }
        }
        Ok(())
    }
}
