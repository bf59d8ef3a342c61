//! One session of a topic, in which the records flow from the brokers to the ledger.

use std::collections::BTreeMap;
use std::time::Duration;

use super::compaction::CompactionCheck;
use super::registry::Registry;
use super::{Cursor, Log, Position, Start, Topic, records};
use crate::error::{Result, unavailable};
use crate::event::{Batch, Decoder, Mapping, Pace, Skip, StoreCommand};
use crate::kafka::{DeadLetters, Fetched, Fetcher, LastRecord, Probe};
use crate::source::journal::{Applied, Journal};
use crate::source::{decode_in_order, is_mostly_rejected, watch_fields};
use crate::stop::Stop;

/// So many stay in a core's cache from taking them to freeing them.
const RECORDS_PER_BATCH: usize = 1024;
const BATCH_WAIT: Duration = Duration::from_millis(20);
/// Records older than this are a backlog, which is folded in larger commits.
const BACKLOG_AGE_MILLIS: i64 = 3000;
const REJECTIONS_BEFORE_ADVICE: u64 = 5;

/// See [`Fetched`].
struct Decoded {
    /// From the journal. They run before the batch.
    commands: Vec<StoreCommand>,
    batch: Batch,
    cursors: BTreeMap<i32, Cursor>,
    skipped_to: BTreeMap<i32, i64>,
    last_records: BTreeMap<i32, LastRecord>,
}

impl Topic {
    pub(super) fn read(&self, probe: &Probe, start: Start, stop: &Stop) -> Result<()> {
        let ended = Stop::default();
        tracing::info!(topic = self.name, partitions = start.position.cursors.len(), "reading");
        let outcome = std::thread::scope(|scope| {
            let watcher = scope.spawn(|| {
                let watched = self.watch(probe, &start, &ended);
                ended.set();
                watched
            });
            let should_end = || stop.is_set() || ended.is_set() || !self.ledger.is_current();
            let folded = self.fold(start.position.clone(), &start.log, &should_end);
            ended.set();
            let watched = watcher.join().expect("the watcher does not panic");
            folded.and(watched)
        });
        if !self.ledger.is_current() {
            self.health.forget_lag(&start.partitions);
        }
        outcome
    }

    fn fold(&self, mut position: Position, log: &Log, should_end: &(dyn Fn() -> bool + Sync)) -> Result<()> {
        let mapping = Mapping::new(&self.input, &self.service.current_schema())?;
        let registry = self.kafka.schema_registry.as_ref().map(Registry::new).transpose()?;
        let dead_letters = match &self.kafka.dead_letter_topic {
            Some(topic) => Some(DeadLetters::new(&self.kafka, topic)?),
            None => None,
        };
        let fetcher = Fetcher::new(&self.kafka, "16384")?;
        let mut stream = fetcher.resume(&self.name, &log.topic_id, &position.cursors, position.last_records_in(log))?;

        let fetch = || {
            while !should_end() {
                if self.service.disk.check().is_ok() {
                    return Some(stream.next(RECORDS_PER_BATCH, BATCH_WAIT));
                }
                self.health.reader.beat();
                std::thread::sleep(BATCH_WAIT);
            }
            None
        };
        let reported = position.rejected_until.clone();
        let decode = |fetched: Fetched| {
            if fetched.records.is_empty() && fetched.cursors.is_empty() && !fetched.reached_end {
                return Ok(None);
            }
            let now = self.service.clock.millis();
            let mut decoder = Decoder::new(&mapping, &self.name, now);
            decoder.has_reported(reported.clone());
            if dead_letters.is_some() {
                decoder.keep_every_rejection();
            }
            let Applied { commands, batch } = if self.is_journal() {
                Applied::of(Journal::read(&fetched.records, mapping.schema.hash_key)?, &self.service)?
            } else {
                records::decode(&fetched.records, registry.as_ref(), &mut decoder)?;
                Applied { commands: Vec::new(), batch: decoder.finish() }
            };
            let is_old = fetched
                .records
                .last()
                .and_then(|record| record.timestamp())
                .is_some_and(|time| now - time > BACKLOG_AGE_MILLIS);
            let pace = if is_old && !fetched.reached_end { Pace::Backlog } else { Pace::Live };
            Ok(Some(Decoded {
                commands,
                batch: Batch { pace, ..batch },
                cursors: fetched.cursors,
                skipped_to: fetched.skipped_to,
                last_records: fetched.last_records,
            }))
        };
        let mut cursors = position.cursors.clone();
        let mut compaction = CompactionCheck::new(self);
        let mut was_backlog = false;
        let submit = |decoded: Option<Decoded>| {
            self.health.reader.beat();
            let Some(Decoded { commands, mut batch, cursors: moved, skipped_to, last_records }) = decoded else {
                return self.ledger.write(None, &position);
            };
            if compaction.finds_loss(&skipped_to, &mut position)? {
                return Err(unavailable("compaction has removed records"));
            }
            self.service.admit_projects(&batch)?;
            if let Some(dead_letters) = &dead_letters
                && !batch.rejected.is_empty()
            {
                dead_letters.send(&batch.rejected)?;
            }
            for command in commands {
                self.service.run(command)?;
                self.health.reader.beat();
            }
            if self.is_journal() {
                position.has_understood = true;
            } else {
                self.advise(&mapping, &batch);
                watch_fields(&mapping, &batch);
            }
            // What a backlog has left has waited long enough.
            let is_backlog = batch.pace == Pace::Backlog;
            if was_backlog && !is_backlog {
                batch.pace = Pace::Now;
            }
            was_backlog = is_backlog;
            cursors.extend(moved);
            advance(&mut position, &cursors, &batch);
            if position.has_understood {
                position.last_records.extend(last_records);
            }
            self.ledger.write(Some(batch), &position)
        };
        let outcome = decode_in_order(std::iter::from_fn(fetch), decode, submit);

        if let Some(divergence) = stream.diverged
            && let Some(cursor) = position.cursors.get_mut(&divergence.partition)
        {
            cursor.truncated_to = Some(divergence.offset.min(cursor.offset));
        }
        // Also after an error, as the position may have a gap to note.
        let written = self.ledger.write(Some(Batch::default()), &position);
        outcome.and(written)
    }

    fn advise(&self, mapping: &Mapping, batch: &Batch) {
        let mut seen = self.seen.lock();
        let Some(counts) = seen.as_mut() else { return };
        counts.add(&batch.counts);
        if let Some(sample) = batch.rejected.first()
            && counts.rejected_total() >= REJECTIONS_BEFORE_ADVICE
            && is_mostly_rejected(counts)
        {
            let advice = mapping.advice(&sample.record, self.service.clock.millis());
            tracing::warn!(
                topic = self.name,
                "nearly every record is rejected, the last because {}. {advice}",
                sample.reason
            );
            *seen = None;
        }
    }
}

/// Moves `position` to where `batch` leaves the `cursors`, unless none of the topic's records has been understood.
fn advance(position: &mut Position, cursors: &BTreeMap<i32, Cursor>, batch: &Batch) {
    let counts = &batch.counts;
    position.has_understood |= counts.accepted + counts.skipped_total() > counts.skipped[Skip::Tombstone as usize];
    if position.has_understood {
        position.cursors.clone_from(cursors);
        position.rejected_until.retain(|partition, until| cursors.get(partition).is_some_and(|at| at.offset < *until));
        return;
    }
    for (&partition, cursor) in cursors {
        if position.cursors.get(&partition).is_some_and(|start| start.offset < cursor.offset) {
            let until = position.rejected_until.entry(partition).or_default();
            *until = cursor.offset.max(*until);
        }
    }
}
