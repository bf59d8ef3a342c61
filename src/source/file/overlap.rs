//! Decides which records of a file an earlier import has counted.
//!
//! Every import stores an imprint of each record, in the commit that counts it, and leaves out only stretches that
//! lie deep inside one run of an earlier import. So every 256 consecutive records of every imported file stand
//! together in some import, where their anchor finds them. A stored record is matched at most once in a file, so
//! equal rows within a file all count.

use std::collections::BTreeMap;
use std::ops::Range;

use croaring::Bitmap;
use foldhash::HashMap;

use super::earlier::Earlier;
use super::runs::{Alignment, Run, RunFinder};
use super::window::{DENSE_SAMPLE_BELOW, SAMPLE_BELOW, SURE_RUN, Window};
use crate::calendar::{Calendar, Day, Days, HourFinder};
use crate::error::{Result, invalid};
use crate::event::imported::{Counted, ImportId, ImportedBlock, Imprint, OpenEnd};

/// So many records between two runs are still matched one by one.
const LONGEST_GAP: u32 = 4 * SURE_RUN;

pub struct Overlap {
    /// Says how this file is read.
    reading: u64,
    wanted: Days,
    days: HourFinder,
    /// By import, the records that have been matched.
    used: HashMap<ImportId, Bitmap>,
    ongoing: Vec<Run>,
    /// Records between runs have matched, so this is a copy from which rows were removed, or in which they changed.
    is_edited_copy: bool,
    strays_by_day: BTreeMap<(Day, u64), Strays>,
    pub strays: Strays,
}

/// A record that stands where an earlier import had a last line without a line end, and differs from that.
pub struct Completed {
    pub position: u32,
    pub earlier: OpenEnd,
}

/// Of the samples that are in no run, how many an earlier import has all the same.
#[derive(Clone, Copy, Default)]
pub struct Strays {
    samples: u32,
    known: u32,
    /// Those that repeat within one file. Where many do, it means little that two files share some.
    repeated: u32,
}

impl Strays {
    fn add(&mut self, other: Self) {
        self.samples += other.samples;
        self.known += other.known;
        self.repeated += other.repeated;
    }

    pub fn hint_at_overlap(self) -> bool {
        self.known >= 2 && self.known > 2 * self.repeated
    }

    fn show_overlap(self) -> bool {
        let are_many = self.known >= 4 && (self.repeated == 0 || 3 * self.known > self.samples);
        self.hint_at_overlap() && (self.known == self.samples || are_many)
    }
}

pub fn imported_otherwise(days: Days) -> crate::error::Error {
    invalid(format!(
        "this was imported before with other fields, or times read another way, for days that include {days}. So \
         that nothing counts twice, `tallyfold forget` the file's days first"
    ))
}

/// Whether the stored record at `position` was counted, and `day` has not been forgotten since.
fn counts_on(block: &ImportedBlock, position: u32, day: Day) -> bool {
    block.imprint(position).counted != Counted::No && block.days.contains(day)
}

fn widened(days: Option<Days>, day: Day) -> Days {
    days.map_or(Days::one(day), |days| days.spanning(Days::one(day)))
}

impl Overlap {
    pub fn new(reading: u64, wanted: Days, calendar: Calendar) -> Self {
        Self {
            reading,
            wanted,
            days: HourFinder::new(calendar),
            used: HashMap::default(),
            ongoing: Vec::new(),
            is_edited_copy: false,
            strays_by_day: BTreeMap::new(),
            strays: Strays::default(),
        }
    }

    pub fn day_of(&mut self, second: u32) -> Day {
        let (_, day) = self.days.find(second);
        day
    }

    /// Marks the records of the window. Marking a record again changes nothing.
    pub fn mark(&mut self, window: &mut Window, earlier: &mut Earlier) -> Result<Vec<Completed>> {
        let mut runs = RunFinder::find(window, earlier, &self.ongoing)?;
        let mut completed = Vec::new();
        for run in &runs {
            for position in run.records.clone() {
                self.match_record(window, earlier, run.alignment, position)?;
            }
            if let Some(record) = Self::completed_after(run, window, earlier)? {
                completed.push(record);
            }
        }
        runs.sort_by_key(|run| (run.alignment.import, run.records.start));
        for [before, after] in runs.array_windows() {
            self.match_between(window, earlier, before, after)?;
        }
        if self.is_edited_copy {
            for of_import in runs.chunk_by(|a, b| a.alignment.import == b.alignment.import) {
                self.match_around(window, earlier, &of_import[0], &of_import[of_import.len() - 1])?;
            }
        }
        for used in self.used.values_mut() {
            used.run_optimize();
        }
        // One for each import is enough to go on with, however many ways a file that repeats itself lines up.
        runs.retain(|run| run.records.end == window.end());
        runs.dedup_by_key(|run| run.alignment.import);
        self.ongoing = runs;
        Ok(completed)
    }

    /// The record at `position` equals the stored one that `alignment` puts beside it.
    fn match_record(
        &mut self,
        window: &mut Window,
        earlier: &mut Earlier,
        alignment: Alignment,
        position: u32,
    ) -> Result<()> {
        let record = window.at(position);
        let stored_position = alignment.stored(position);
        let block = earlier.block(alignment.import, stored_position)?.expect("the record was compared");
        let stored = block.imprint(stored_position).counted;
        if record.run == 0 {
            record.run = alignment.name();
        }
        if stored == Counted::No {
            return Ok(());
        }
        if block.reading != self.reading {
            return match block.days.span_within(self.wanted) {
                Some(days) => Err(imported_otherwise(days)),
                None => Ok(()),
            };
        }
        let Some(second) = record.second else { return Ok(()) };
        let is_still_counted = block.days.contains(self.day_of(second));
        // Two records that were each counted on their own are two, and need two of this file's.
        let is_another = record.counted == Counted::Here && stored == Counted::Here;
        if !is_still_counted || is_another {
            return Ok(());
        }
        let was_unused = self.used.entry(alignment.import).or_default().add_checked(stored_position);
        if was_unused {
            record.counted = record.counted.max(stored);
        }
        Ok(())
    }

    /// Where two runs of one import are close together in both files, the records between them are matched singly.
    fn match_between(&mut self, window: &mut Window, earlier: &mut Earlier, before: &Run, after: &Run) -> Result<()> {
        let import = before.alignment.import;
        let own = before.records.end..after.records.start;
        let stored = before.alignment.stored(own.start)..after.alignment.stored(own.end);
        if after.alignment.import == import && own.len().max(stored.len()) <= LONGEST_GAP as usize {
            self.is_edited_copy |= self.match_singly(window, earlier, own, import, stored)?;
        }
        Ok(())
    }

    /// An edited copy goes on, in pieces too short to be runs, before a window's first run and after its last.
    fn match_around(&mut self, window: &mut Window, earlier: &mut Earlier, first: &Run, last: &Run) -> Result<()> {
        let before = |start: u32| start.saturating_sub(LONGEST_GAP)..start;
        let after = |end: u32| end..end.saturating_add(LONGEST_GAP);
        let import = first.alignment.import;
        let start = first.records.start;
        self.match_singly(window, earlier, before(start), import, before(first.alignment.stored(start)))?;
        let end = last.records.end;
        self.match_singly(window, earlier, after(end), import, after(last.alignment.stored(end)))?;
        Ok(())
    }

    /// Matches each record of `own` with an equal one of `stored`, in any order. Says whether there were any.
    fn match_singly(
        &mut self,
        window: &mut Window,
        earlier: &mut Earlier,
        own: Range<u32>,
        import: ImportId,
        stored: Range<u32>,
    ) -> Result<bool> {
        let mut has_matched = false;
        if own.is_empty() {
            return Ok(has_matched);
        }
        let mut by_hash: HashMap<u32, Vec<u32>> = HashMap::default();
        for stored_position in stored {
            if let Some(hash) = earlier.hash(import, stored_position)? {
                by_hash.entry(hash).or_default().push(stored_position);
            }
        }
        for position in own {
            let Some(record) = window.get(position) else { continue };
            for &stored_position in by_hash.get(&Imprint::short(record.hash)).into_iter().flatten() {
                if window.at(position).counted != Counted::No {
                    break;
                }
                self.match_record(window, earlier, Alignment::new(position, import, stored_position), position)?;
                has_matched = true;
            }
        }
        Ok(has_matched)
    }

    fn completed_after(run: &Run, window: &Window, earlier: &mut Earlier) -> Result<Option<Completed>> {
        let position = run.records.end;
        let stored_position = run.alignment.stored(position);
        let Some(block) = earlier.block(run.alignment.import, stored_position)? else { return Ok(None) };
        let Some(open_end) = block.open_end else { return Ok(None) };
        let is_last = block.end() == stored_position + 1 && window.get(position).is_some();
        if is_last && counts_on(block, stored_position, open_end.day) {
            return Ok(Some(Completed { position, earlier: open_end }));
        }
        Ok(None)
    }

    /// Looks at the samples among `positions` that would be counted. Returns days on which so many of them were
    /// imported before that the file must hold an earlier one in another order.
    pub fn find_strays(
        &mut self,
        window: &Window,
        earlier: &mut Earlier,
        positions: Range<u32>,
    ) -> Result<Option<Days>> {
        let mut copies: HashMap<u64, u32> = HashMap::default();
        for sample in &window.samples {
            *copies.entry(sample.hash).or_default() += 1;
        }
        let mut in_window = Strays::default();
        // An earlier import has only these samples of most of its records.
        let mut sparse_in_window = Strays::default();
        let mut known_days = None;
        let mut suspect_days = None;
        for sample in window.samples.iter().filter(|sample| positions.contains(&sample.position)) {
            let record = window.get(sample.position).expect("a sample is in its window");
            if record.counted != Counted::No || record.run != 0 || !record.is_wanted {
                continue;
            }
            let Some(second) = record.second else { continue };
            let day = self.day_of(second);
            let sightings = earlier.sightings(sample.hash)?;
            let repeats = copies[&sample.hash] > 1 || sightings.array_windows().any(|[a, b]| a.import == b.import);
            let mut is_known = false;
            if !repeats {
                for sighting in sightings.iter() {
                    let block = earlier.block(sighting.import, sighting.position)?;
                    is_known |= block.is_some_and(|block| counts_on(block, sighting.position, day));
                }
            }
            let found = Strays { samples: 1, known: is_known.into(), repeated: repeats.into() };
            in_window.add(found);
            if sample.hash < SAMPLE_BELOW {
                sparse_in_window.add(found);
            }
            if is_known {
                known_days = Some(widened(known_days, day));
            }
            // Files that are sorted by user share their days thinly, all along.
            // Each density has its own tally, as a large file has only the lower one beyond its first window.
            for density in [SAMPLE_BELOW, DENSE_SAMPLE_BELOW].into_iter().filter(|&below| sample.hash < below) {
                let on_day = self.strays_by_day.entry((day, density)).or_default();
                on_day.add(found);
                if on_day.known >= 4 && on_day.show_overlap() {
                    suspect_days = Some(widened(suspect_days, day));
                }
            }
        }
        self.strays.add(in_window);
        let shows = in_window.show_overlap() || sparse_in_window.show_overlap() || self.strays.show_overlap();
        Ok(if shows { known_days } else { suspect_days })
    }
}
