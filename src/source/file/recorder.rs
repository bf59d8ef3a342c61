//! Takes the decoded chunks of a file in order, and submits what no earlier import has counted, together with what
//! later imports need to know of it.
//!
//! A chunk waits until `SURE_RUN` more records follow it, or the file ends, so any run that it shares with an earlier
//! import is found before it is counted. Its imprints go into the same batch as its facts, so a crash keeps both or
//! neither. Comparing and submitting happen within one turn, so two imports cannot both find a record new.

use std::collections::{BTreeSet, VecDeque};

use super::earlier::Earlier;
use super::old_marks::OldHistory;
use super::overlap::{Completed, Overlap};
use super::parquet::ParquetMark;
use super::turn::{Turn, first_shard};
use super::window::{SURE_RUN, Window};
use super::{Import, Summary};
use crate::calendar::{DaySet, Days, date_of};
use crate::error::{Result, invalid};
use crate::event::imported::{Counted, ImportId, ImportedBlock, Imprint, OpenEnd};
use crate::event::{Batch, Outcome, Pace, Place, Remedy, Trace};
use crate::query::NoParameters;
use crate::query::catalog::Catalog;
use crate::shard::Service;

/// So many records are looked at before the first of them is counted, so that a refusal mostly comes in time.
const WINDOW_RECORDS: u32 = 8192;
/// Bounds the memory of a window of large records.
const WINDOW_CHUNKS: usize = 64;
const REJECTIONS_SHOWN: usize = 5;
const CONFIRM: &str = "If they are all new, import with --yes";

pub struct Decoded {
    pub batch: Batch,
    pub traces: Vec<Trace>,
    pub old: OldHistory,
    /// The file ends with this chunk, without a line end.
    pub has_open_end: bool,
    /// For the first record of the chunk that was rejected.
    pub first_remedy: Option<Remedy>,
}

struct Waiting {
    first: u32,
    chunk: Decoded,
}

impl Waiting {
    fn end(&self) -> u32 {
        self.first + self.chunk.traces.len() as u32
    }
}

pub struct Recorder<'a> {
    pub id: ImportId,
    import: &'a Import,
    service: &'a Service,
    reading: u64,
    window: Window,
    waiting: VecDeque<Waiting>,
    overlap: Overlap,
    has_earlier_imports: bool,
    /// The flags that the store has. It had no room for a record that switches another, whatever an import says.
    known_flags: Option<BTreeSet<String>>,
    /// The days that format 1 has imported, and of those the ones that this import adds to.
    old_days: DaySet,
    old_days_added: DaySet,
    parquet: Option<ParquetMark>,
    pub flags: u64,
    pub has_insert_ids: bool,
    pub summary: Summary,
}

impl<'a> Recorder<'a> {
    pub fn new(
        import: &'a Import,
        service: &'a Service,
        reading: u64,
        wanted: Days,
        parquet: Option<ParquetMark>,
    ) -> Result<Self> {
        // Later imports sort later, whatever the clock does. The random part tells apart those that start together.
        let after_last = first_shard(service)?.last_import()?.map_or(0, |last| (last >> 20) + 1);
        Ok(Self {
            id: service.clock.millis().max(after_last) << 20 | fastrand::i64(0..1 << 20),
            import,
            service,
            reading,
            window: Window::default(),
            waiting: VecDeque::new(),
            overlap: Overlap::new(reading, wanted, service.context()?.calendar()),
            has_earlier_imports: false,
            known_flags: None,
            old_days: super::old_marks::days_of_old_imports(&*first_shard(service)?)?,
            old_days_added: DaySet::default(),
            parquet,
            flags: 0,
            has_insert_ids: false,
            summary: Summary::default(),
        })
    }

    pub fn add(&mut self, chunk: Decoded) -> Result<()> {
        let first = self.window.end();
        if first > u32::MAX - (1 << 24) {
            return Err(invalid("the file is over the limit of 4 billion records; import the rest as another"));
        }
        self.window.extend(&chunk.traces);
        self.waiting.push_back(Waiting { first, chunk });
        let records = self.window.end() - self.waiting[0].first;
        if records >= WINDOW_RECORDS || (self.waiting.len() >= WINDOW_CHUNKS && records >= 2 * SURE_RUN) {
            self.submit_window()?;
        }
        Ok(())
    }

    /// At the end of the file.
    pub fn submit_rest(&mut self) -> Result<()> {
        self.window.is_last = true;
        self.submit_window()
    }

    /// Waits until all that was submitted is on disk.
    pub fn settle(&mut self) -> Result<()> {
        if self.overlap.strays.hint_at_overlap() && !self.import.is_confirmed {
            let warning = "some of the records that were counted equal records of an earlier import, in another order";
            self.summary.warnings.push(warning.into());
        }
        if let Some(days) = self.old_days_added.span_within(Days::ALL) {
            self.summary.warnings.push(format!(
                "0.1.0 imported files into {days}, which are recognised only from their start; if this one repeats a \
                 part of one, forget those days and import again"
            ));
        }
        Turn::take(self.id, self.service)?.end_import(self.service)
    }

    fn submit_window(&mut self) -> Result<()> {
        self.service.disk.check()?;
        let turn = Turn::take(self.id, self.service)?;
        let snapshot = first_shard(self.service)?;
        if turn.is_after_another {
            self.has_earlier_imports = snapshot.has_imports_besides(self.id)?;
            if self.has_earlier_imports || !self.old_days.is_empty() {
                self.known_flags = Some(self.service.ask::<Catalog>(&NoParameters {})?.flags);
            }
        }
        let Some(start) = self.waiting.front().map(|chunk| chunk.first) else { return Ok(()) };
        self.window.sample_densely();
        // A run is only sure to be found once that many of its records are in the window.
        let held_back = if self.window.is_last { 0 } else { SURE_RUN };
        let sure_end = self.window.end().saturating_sub(held_back);
        let due = self.waiting.iter().take_while(|chunk| chunk.end() <= sure_end).count();
        let end = self.waiting.get(due).map_or(self.window.end(), |chunk| chunk.first);

        self.pass_over_unknown_flags();
        let mut earlier = Earlier::new(&snapshot, self.id);
        if self.has_earlier_imports {
            for completed in self.overlap.mark(&mut self.window, &mut earlier)? {
                self.resolve(completed)?;
            }
        }
        self.apply_old_marks(due)?;
        if self.has_earlier_imports {
            // Also when confirmed, as the search keeps the tally that `settle` warns by.
            let suspect_days = self.overlap.find_strays(&self.window, &mut earlier, start..end)?;
            if let Some(days) = suspect_days
                && !self.import.is_confirmed
            {
                return Err(invalid(format!(
                    "many records of {days} were imported before, but in another order or among other records, so they \
                     cannot be told from new ones. `tallyfold forget` the file's days, and import each day from one file. {CONFIRM}"
                )));
            }
        }
        for _ in 0..due {
            let chunk = self.waiting.pop_front().expect("it is due");
            self.submit(chunk)?;
        }
        self.window.drop_before(end.saturating_sub(SURE_RUN));
        Ok(())
    }

    fn pass_over_unknown_flags(&mut self) {
        let Some(known) = &self.known_flags else { return };
        for Waiting { first, chunk } in self.waiting.iter().filter(|waiting| !waiting.chunk.batch.flags.is_empty()) {
            let mut start = Place::default();
            for (position, trace) in (*first..).zip(&chunk.traces) {
                let end = start.after(trace);
                if chunk.batch.flags[start.flags..end.flags].iter().any(|switch| !known.contains(&switch.flag)) {
                    self.window.at(position).second = None;
                }
                start = end;
            }
        }
    }

    /// A row that was cut short and counted is this one, if it was read the same. Otherwise it left a phantom.
    fn resolve(&mut self, Completed { position, earlier }: Completed) -> Result<()> {
        let holder = self.waiting.iter().find(|waiting| (waiting.first..waiting.end()).contains(&position));
        let Some(Waiting { first, chunk }) = holder else { return Ok(()) };
        if self.window.at(position).counted != Counted::No {
            return Ok(());
        }
        if chunk.batch.hash_facts(&chunk.traces[..=(position - first) as usize]) == earlier.facts {
            self.window.at(position).counted = Counted::Earlier;
        } else if !self.import.is_confirmed {
            return Err(invalid(format!(
                "an earlier import of this file ended in the middle of a record, and counted that part. `tallyfold \
                 forget` {0}, and import all of {0} again. To leave it as it is, import with --yes",
                date_of(earlier.day)
            )));
        }
        Ok(())
    }

    fn apply_old_marks(&mut self, due: usize) -> Result<()> {
        if self.old_days.is_empty() {
            return Ok(());
        }
        for Waiting { first, chunk } in self.waiting.iter().take(due) {
            for (position, trace) in (*first..).zip(&chunk.traces) {
                let record = self.window.at(position);
                if record.counted != Counted::No {
                    continue;
                }
                let Some(second) = record.second else { continue };
                let day = self.overlap.day_of(second);
                if chunk.old.has_counted(trace.start as usize, day) {
                    record.counted = Counted::Earlier;
                    continue;
                }
                if !record.is_wanted || self.import.is_confirmed || !self.old_days.contains(day) {
                    continue;
                }
                if self.parquet.is_some() || chunk.old.unmatched.contains(day) {
                    return Err(invalid(format!(
                        "0.1.0 imported a file into {}, and what it noted does not show which of these records that \
                         had. `tallyfold forget` the file's days first. {CONFIRM}",
                        date_of(day)
                    )));
                }
                // What was appended to a file that is recognised is no cause for doubt.
                if self.summary.already_imported == 0 && chunk.old.is_empty() {
                    self.old_days_added.add(Days::one(day));
                }
            }
        }
        Ok(())
    }

    fn submit(&mut self, waiting: Waiting) -> Result<()> {
        let block = self.block_of(&waiting);
        let records = self.window.between(waiting.first, waiting.end());
        let Decoded { mut batch, traces, .. } = waiting.chunk;

        let summary = &mut self.summary;
        let room = REJECTIONS_SHOWN - summary.rejected.len();
        summary.rejected.extend(batch.rejected.iter().take(room).cloned());
        summary.counts.add(&batch.counts);
        if records.iter().any(|record| record.run != 0 || record.counted != Counted::No) {
            let accepted = batch.counts.accepted;
            // The store has heard of an earlier import's rejected records too, though this one's summary repeats them.
            batch.remove_seen(&traces, |index| match traces[index].outcome {
                Outcome::Rejected(_) | Outcome::Skipped(_) => records[index].run != 0,
                Outcome::Event { .. } | Outcome::Flags { .. } => records[index].counted != Counted::No,
            });
            let removed = accepted - batch.counts.accepted;
            summary.already_imported += removed;
            summary.counts.accepted -= removed;
        }
        if let Some(mark) = &mut self.parquet
            && let Some(block) = &block
        {
            batch.positions.push(mark.position_after(&block.days));
        }
        self.flags += batch.flags.len() as u64;
        if let Some(block) = block {
            batch.imported = vec![block];
        }
        for insert_id in &mut batch.insert_ids {
            insert_id.import = Some(self.id);
            self.has_insert_ids = true;
        }
        batch.pace = Pace::Backlog;
        self.service.shards.submit(batch)
    }

    /// Whether an earlier import already tells all there is to tell of these records and their neighbours.
    fn adds_nothing(&self, waiting: &Waiting) -> bool {
        let around = self.window.between(waiting.first.saturating_sub(SURE_RUN), waiting.end() + SURE_RUN);
        let is_one_run = around[0].run != 0 && around.iter().all(|record| record.run == around[0].run);
        if !is_one_run {
            return false;
        }
        if around.iter().any(|record| record.counted == Counted::No && record.is_wanted && record.second.is_some()) {
            return false;
        }
        let records = self.window.between(waiting.first, waiting.end());
        let mut traced = records.iter().zip(&waiting.chunk.traces);
        traced.all(|(record, trace)| record.counted != Counted::No || !trace.outcome.is_accepted())
    }

    /// `None` if later imports need to know nothing of this chunk.
    fn block_of(&mut self, waiting: &Waiting) -> Option<ImportedBlock> {
        let Decoded { batch, traces, has_open_end, .. } = &waiting.chunk;
        let last = traces.last()?;
        if self.adds_nothing(waiting) {
            return None;
        }

        let first = waiting.first;
        let end = waiting.end();
        let records = self.window.between(first, end);
        let mut imprints = Vec::with_capacity(3 * records.len());
        let mut earliest = u32::MAX;
        let mut latest = u32::MIN;
        for (record, trace) in records.iter().zip(traces) {
            let mut counted = Counted::No;
            // An anchor leads only to the latest imports, so this one repeats what it knows of days that it skipped.
            if trace.outcome.is_accepted() || record.counted != Counted::No {
                counted = if record.counted == Counted::No { Counted::Here } else { Counted::Earlier };
                earliest = earliest.min(trace.second);
                latest = latest.max(trace.second);
            }
            imprints.extend(Imprint::encode(record.hash, counted));
        }
        let mut days = DaySet::default();
        if earliest <= latest {
            days.add(Days { first: self.overlap.day_of(earliest), last: self.overlap.day_of(latest) });
        }
        let last_day = self.overlap.day_of(last.second);
        let open_end = has_open_end.then(|| OpenEnd { day: last_day, facts: batch.hash_facts(traces) });
        Some(ImportedBlock {
            import: self.id,
            first,
            imprints,
            days,
            reading: self.reading,
            open_end,
            anchors: self.window.index_of(first, end),
        })
    }
}
