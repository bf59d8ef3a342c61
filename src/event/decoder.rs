//! Turns records into a batch: finds each record in its bytes, and keeps account of those that are not accepted.

use std::collections::BTreeMap;

use super::fields::{Fields, ValueType};
use super::path_tree::PathTree;
use super::reject::{Fault, Problem, Remedy};
use super::role::Role;
use super::rules::Rules;
use super::trace::hash_record;
use super::{
    Batch, Explanation, Fingerprint, Mapping, Outcome, Reason, Rejected, Skip, Table, Trace, access_log, json,
};
use crate::calendar::Days;
use crate::clock::Millis;
use crate::limits;

/// Where some bytes came from.
#[derive(Clone, Copy)]
pub struct Origin {
    pub partition: Option<i32>,
    /// A Kafka offset, or the line on which the bytes begin.
    pub position: u64,
    /// The time of records that have none.
    pub time: Option<Millis>,
}

impl Origin {
    pub fn line(position: u64) -> Self {
        Self { partition: None, position, time: None }
    }
}

/// How far the current bytes have been searched for line ends.
#[derive(Default)]
struct LinesSeen {
    searched_bytes: usize,
    line_ends: u64,
}

pub struct Decoder<'a> {
    source: &'a str,
    tree: PathTree,
    lines_seen: LinesSeen,
    keeps_every_rejection: bool,
    /// By partition, the offset before which rejections have been reported already.
    reported: BTreeMap<i32, i64>,
    /// Set while each record leaves a trace.
    trace_seed: Option<u64>,
    traces: Vec<Trace>,
    records_to_explain: usize,
    explanations: Vec<Explanation>,
    first_remedy: Option<Remedy>,
    rules: Rules<'a>,
}

impl<'a> Decoder<'a> {
    pub fn new(mapping: &'a Mapping, source: &'a str, now: Millis) -> Self {
        Self {
            source,
            tree: mapping.tree.clone(),
            lines_seen: LinesSeen::default(),
            keeps_every_rejection: false,
            reported: BTreeMap::new(),
            trace_seed: None,
            traces: Vec::new(),
            records_to_explain: 0,
            explanations: Vec::new(),
            first_remedy: None,
            rules: Rules::new(mapping, now),
        }
    }

    /// Makes room for the facts in about this many bytes of records.
    pub fn reserve(&mut self, bytes: usize) {
        self.rules.batch.text.reserve(bytes / 3);
        self.rules.batch.activity.reserve(bytes / 128);
        self.rules.batch.visits.reserve(bytes / 256);
        if self.trace_seed.is_some() {
            self.traces.reserve(bytes / 100);
        }
        // Sparse, so that probing is short and nothing is rehashed.
        self.rules.combinations.reserve((bytes / 128).min(2048), |known| known.hash);
    }

    /// Keeps every rejected record whole, for a dead-letter topic, and not just the start of the first ones.
    pub fn keep_every_rejection(&mut self) {
        self.keeps_every_rejection = true;
    }

    /// Passes over the records before these offsets that are rejected once more.
    pub fn has_reported(&mut self, offsets: BTreeMap<i32, i64>) {
        self.reported = offsets;
    }

    /// From here on, skips events on other days.
    pub fn only_days(&mut self, days: Days) {
        self.rules.only_days = if days == Days::ALL { None } else { Some(days) };
    }

    /// The next records mark this date in their users' calendars.
    pub fn mark_date(&mut self, date: crate::calendar::Day) {
        self.rules.own_date = Some(date);
    }

    /// From here on, notes what becomes of each record.
    pub fn keep_traces(&mut self) {
        self.trace_seed = Some(self.rules.mapping.schema.hash_key.seed());
    }

    pub fn take_traces(&mut self) -> Vec<Trace> {
        std::mem::take(&mut self.traces)
    }

    /// Describes the first `records` instead of adding them to the batch.
    pub fn explain(&mut self, records: usize) {
        self.records_to_explain = records;
        self.rules.shown = Some(Default::default());
    }

    pub fn explained(self) -> Vec<Explanation> {
        self.explanations
    }

    /// The remedy for the first record that was rejected, if any was.
    pub fn first_remedy(&self) -> Option<Remedy> {
        self.first_remedy
    }

    pub fn finish(self) -> Batch {
        let Rules { mapping, batch, .. } = self.rules;
        Batch { conventions: (batch.counts.accepted > 0).then(|| mapping.conventions.clone()), ..batch }
    }

    /// Reads JSON objects (one, one a line, or an array) and, if the mapping says so, access log lines.
    pub fn text(&mut self, bytes: &[u8], origin: Origin) {
        self.texts([(bytes, origin)]);
    }

    /// For many short texts, which then share their setting up.
    pub fn texts<'b>(&mut self, texts: impl IntoIterator<Item = (&'b [u8], Origin)>) {
        let mut fields = Fields::new();
        for (bytes, origin) in texts {
            self.objects(bytes, origin, &mut fields);
        }
    }

    fn objects<'b>(&mut self, bytes: &'b [u8], origin: Origin, fields: &mut Fields<'b>) {
        self.lines_seen = LinesSeen::default();
        let mapping = self.rules.mapping;
        let mut start = json::next_value(bytes, 0);
        while start < bytes.len() {
            let rest = &bytes[start..];
            fields.begin(rest);
            let read = if rest[0] == b'{' {
                self.tree.read(rest, fields).map_err(not_json)
            } else if let Some(slots) = &mapping.log_slots {
                log_line(rest, slots, fields)
            } else {
                Err(Reason::Syntax.because("not a JSON object"))
            };
            let end = match &read {
                Ok(length) => start + length,
                Err(_) => json::after_broken(bytes, start),
            };
            self.record(fields, read.err(), bytes, start..end, origin);
            start = json::next_value(bytes, end);
        }
    }

    pub fn rows(&mut self, table: &Table, bytes: &[u8], origin: Origin) {
        self.lines_seen = LinesSeen::default();
        let mut rows = table.rows();
        let mut fields = Fields::new();
        let mut start = 0;
        while start < bytes.len() {
            fields.begin(bytes);
            let row = table.read(&mut rows, &bytes[start..], &mut fields);
            let end = start + row.length;
            if !matches!(row.holds_record, Ok(false)) {
                self.record(&mut fields, row.holds_record.err(), bytes, start..end, origin);
            }
            start = end;
        }
    }

    /// With a `fault`, `fields` holds what was read before it.
    #[inline]
    fn record(
        &mut self,
        fields: &mut Fields,
        fault: Option<Fault>,
        bytes: &[u8],
        span: std::ops::Range<usize>,
        origin: Origin,
    ) {
        let record = &bytes[span.clone()];
        let flags_before = self.rules.batch.flags.len();
        let applied = if record.len() > limits::RECORD_BYTES && record.trim_ascii().len() > limits::RECORD_BYTES {
            Err(too_large())
        } else if let Some(fault) = fault {
            Err(fault)
        } else {
            for derived in &self.rules.mapping.derived {
                derived.fill(fields);
            }
            self.rules.apply(fields, origin.time)
        };
        let outcome = match applied {
            Ok(Outcome::Skipped(why)) => {
                self.skip(why);
                Outcome::Skipped(why)
            }
            Ok(accepted) => {
                self.rules.batch.counts.accepted += 1;
                accepted
            }
            Err(fault) => {
                let mapping = self.rules.mapping;
                let reason = fault.reason;
                let id = mapping.id(fields, Role::UserId).ok().flatten();
                let user = id.map(|id| mapping.schema.hash_key.fingerprint(id));
                let origin = self.locate(bytes, span.start, origin);
                self.keep_rejected(*fault, record.trim_ascii(), user, origin);
                Outcome::Rejected(reason)
            }
        };
        self.trace(record, span.start, outcome);
        for index in flags_before..self.rules.batch.flags.len() {
            self.rules.batch.flags[index].position = self.locate(bytes, span.start, origin).position;
        }
        if self.records_to_explain > 0 {
            let line = self.locate(bytes, span.start, origin).position;
            self.explain_record(line);
        }
    }

    /// Describes the one record that the batch holds, and empties the batch for the next.
    fn explain_record(&mut self, line: u64) {
        let batch = std::mem::take(&mut self.rules.batch);
        self.rules.combinations.clear();
        let shown = self.rules.shown.replace(Default::default()).unwrap_or_default();
        self.explanations.push(Explanation::of(&batch, shown, line, self.rules.mapping));
        self.records_to_explain -= 1;
    }

    #[inline]
    fn trace(&mut self, record: &[u8], start: usize, outcome: Outcome) {
        if let Some(seed) = self.trace_seed {
            let second = if outcome.is_dated() { self.rules.second } else { 0 };
            self.traces.push(Trace { hash: hash_record(record, seed), start: start as u32, second, outcome });
        }
    }

    /// Lines are only counted when something has to name one.
    fn locate(&mut self, bytes: &[u8], at: usize, origin: Origin) -> Origin {
        if origin.partition.is_some() {
            return origin;
        }
        let seen = &mut self.lines_seen;
        seen.line_ends += memchr::memchr_iter(b'\n', &bytes[seen.searched_bytes..at]).count() as u64;
        seen.searched_bytes = at;
        Origin { position: origin.position + seen.line_ends, ..origin }
    }

    pub fn skip(&mut self, why: Skip) {
        self.rules.batch.counts.skipped[why as usize] += 1;
    }

    pub fn reject_too_large(&mut self, record: &[u8], origin: Origin) {
        let Problem { reason, message, .. } = *too_large();
        self.reject(reason, message, record, origin);
    }

    /// Rejects a record without reading it.
    pub fn reject(&mut self, reason: Reason, message: String, record: &[u8], origin: Origin) {
        self.keep_rejected(*reason.because(message), record, None, origin);
        self.trace(record, 0, Outcome::Rejected(reason));
    }

    fn keep_rejected(&mut self, problem: Problem, record: &[u8], user: Option<Fingerprint>, origin: Origin) {
        let reported = origin.partition.and_then(|partition| self.reported.get(&partition));
        if reported.is_some_and(|&end| (origin.position as i64) < end) {
            return;
        }
        if self.first_remedy.is_none() {
            self.first_remedy = Some(problem.remedy);
        }
        let batch = &mut self.rules.batch;
        batch.counts.rejected[problem.reason as usize] += 1;
        if self.keeps_every_rejection || batch.rejected.len() < limits::REJECTED_RECORDS {
            // The first stays whole, as a sample from which to suggest a preset.
            let is_whole = self.keeps_every_rejection || batch.rejected.is_empty();
            let kept = if is_whole { limits::RECORD_BYTES } else { limits::REJECTED_RECORD_BYTES };
            batch.rejected.push(Rejected {
                at: self.rules.now,
                source: self.source.into(),
                partition: origin.partition,
                position: origin.position,
                reason: problem.message,
                record: record[..record.len().min(kept)].into(),
                user,
            });
        }
    }
}

fn too_large() -> Fault {
    Reason::TooLarge.because(format!("the record is over the limit of {} bytes", limits::RECORD_BYTES))
}

fn not_json(error: jiter::JiterError) -> Fault {
    Reason::Syntax.because(format!("not JSON: {}", error.error_type))
}

fn log_line(bytes: &[u8], slots: &[Option<usize>], fields: &mut Fields) -> Result<usize, Fault> {
    let length = memchr::memchr(b'\n', bytes).unwrap_or(bytes.len());
    let line = String::from_utf8_lossy(&bytes[..length]);
    let parts = access_log::split(&line).ok_or_else(|| Reason::Syntax.because("not in the combined log format"))?;
    for (slot, part) in slots.iter().zip(parts) {
        if let Some(slot) = *slot {
            fields.set(slot, ValueType::Text, part);
        }
    }
    Ok(length)
}
