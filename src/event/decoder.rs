//! Turns records into a batch: finds each record in its bytes, and keeps account of those that are not accepted.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::RecordBatch;

use super::columns::ColumnPlan;
use super::fields::{Fields, Given, ValueType};
use super::lines::LineFormat;
use super::path_tree::{self, PathTree};
use super::reject::{Fault, Problem, Remedy};
use super::role::Role;
use super::rules::Rules;
use super::trace::hash_record;
use super::w3c::W3cHeader;
use super::written::{Enclosed, LinesSeen, Origin, Span, Written};
use super::{Batch, Explanation, Fingerprint, Mapping, Outcome, Reason, Rejected, Skip, Table, Trace, json};
use crate::calendar::Days;
use crate::clock::Millis;
use crate::limits;

pub struct Decoder<'a> {
    source: &'a str,
    tree: PathTree,
    lines_seen: LinesSeen,
    may_have_returns: bool,
    w3c: Option<W3cHeader>,
    given: Vec<Given>,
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
            may_have_returns: true,
            w3c: None,
            given: mapping.given.clone(),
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

    /// From here on, a record without a value at `path` has `text` there.
    pub fn give(&mut self, path: &str, text: &str) {
        if let Some(slot) = self.rules.mapping.slot_of(path) {
            self.given.push(Given { slot, value_type: ValueType::Text, text: text.into() });
        }
    }

    /// The next records mark this date in their users' calendars.
    pub fn mark_date(&mut self, date: crate::calendar::Day) {
        self.rules.own_date = Some(date);
    }

    /// From here on, notes what becomes of each record.
    pub fn keep_traces(&mut self) {
        self.trace_seed = Some(self.rules.mapping.schema.hash_key.seed() ^ self.rules.mapping.given_hash);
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

    /// Takes note of a line that is a W3C log's `#Fields:`, by which the lines after it are read.
    pub fn heed_comment(&mut self, line: &[u8]) {
        if let Some(header) = W3cHeader::parse(line, self.rules.mapping) {
            self.w3c = Some(header);
        }
    }

    /// Reads JSON objects (one, one a line, an array or an envelope) and, if the mapping says so, other lines.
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

    fn begin_text(&mut self, bytes: &[u8]) {
        self.lines_seen = LinesSeen::default();
        // Only traces care, and one search costs less than one for each record.
        self.may_have_returns = self.trace_seed.is_none() || memchr::memchr(b'\r', bytes).is_some();
    }

    #[inline(always)]
    fn span<'b>(&self, bytes: &'b [u8], range: Range<usize>) -> Span<'b> {
        Span { bytes, range, may_have_returns: self.may_have_returns }
    }

    fn objects<'b>(&mut self, bytes: &'b [u8], origin: Origin, fields: &mut Fields<'b>) {
        self.begin_text(bytes);
        let mut end = 0;
        loop {
            let start = json::next_value(bytes, end);
            let rest = &bytes[start..];
            fields.begin(rest);
            end = match (rest.first(), &self.rules.mapping.lines) {
                (None, _) => return,
                (Some(b'{'), format) if !format.as_ref().is_some_and(LineFormat::writes_json) => {
                    self.object(bytes, start, origin, fields)
                }
                (Some(_), Some(format)) => {
                    // What may stand between objects is part of a line.
                    let line_start = memchr::memrchr(b'\n', &bytes[end..start]).map_or(end, |at| end + at + 1);
                    self.line(format, bytes, line_start, origin, fields)
                }
                (Some(_), None) => {
                    let range = start..json::after_broken(bytes, start);
                    let fault = Reason::Syntax.because("not a JSON object");
                    self.record(fields, Some(fault), &self.span(bytes, range.clone()), origin);
                    range.end
                }
            };
        }
    }

    /// Returns where it ends.
    #[inline]
    fn object<'b>(&mut self, bytes: &'b [u8], start: usize, origin: Origin, fields: &mut Fields<'b>) -> usize {
        let read = self.tree.read(&bytes[start..], fields).map_err(not_json);
        let end = match &read {
            Ok(length) => start + length,
            Err(_) => json::after_broken(bytes, start),
        };
        match fields.envelope {
            Some(_) if fields.bytes(self.rules.mapping.paths.len()) > limits::SHARED_BYTES => {
                let why = format!("the envelope's own fields are over the limit of {} bytes", limits::SHARED_BYTES);
                self.record(fields, Some(Reason::TooLarge.because(why)), &self.span(bytes, start..end), origin);
            }
            Some(list) if read.is_ok() => self.open_envelope(bytes, start + list, origin, fields),
            _ => self.record(fields, read.err(), &self.span(bytes, start..end), origin),
        }
        end
    }

    /// `fields` are those of the envelope, whose list starts at `list` and is known to be whole.
    #[inline(never)]
    fn open_envelope<'b>(&mut self, bytes: &'b [u8], list: usize, origin: Origin, fields: &mut Fields<'b>) {
        let mapping = self.rules.mapping;
        let has_role = |value: &Given, role| mapping.slots(role).list.contains(&value.slot);
        let mut shared = fields.to_given(mapping.paths.len());
        // A request has an id of its own, which would make its records copies of each other.
        shared.retain(|value| !has_role(value, Role::InsertId) && value.value_type != ValueType::Nested);
        // Only what says which event a record is: a batch that is sent again has another time of sending.
        let telling = shared.iter().filter(|value| mapping.is_identifying(value.slot));
        let shared_hash = telling
            .fold(0, |hash, value| hash ^ super::hash_text(format!("{}={}", mapping.paths[value.slot], value.text)));
        let (times, shared): (Vec<_>, Vec<_>) = shared.into_iter().partition(|value| has_role(value, Role::Ts));

        let mut end = list + bytes[list..].iter().take_while(|&&byte| byte != b'[').count() + 1;
        loop {
            let start = end + bytes[end..].iter().take_while(|byte| b", \n\r\t".contains(byte)).count();
            let rest = &bytes[start..];
            fields.begin(rest);
            let read = match rest.first() {
                None | Some(b']') => return,
                Some(b'{') => self.tree.read(rest, fields).map_err(not_json),
                Some(_) => Err(Reason::Syntax.because("not a JSON object")),
            };
            let Ok(length) = read.as_ref().copied().or_else(|_| path_tree::skip(rest)) else { return };
            end = start + length;
            if fields.first(mapping.slots(Role::Ts)).is_none() {
                fields.fill_gaps(&times);
            }
            fields.fill_gaps(&shared);
            self.record(fields, read.err(), &Enclosed { span: self.span(bytes, start..end), shared_hash }, origin);
        }
    }

    /// Returns where it ends.
    fn line<'b>(
        &mut self,
        format: &LineFormat,
        bytes: &'b [u8],
        start: usize,
        origin: Origin,
        fields: &mut Fields<'b>,
    ) -> usize {
        let end = memchr::memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |length| start + length);
        let line = &bytes[start..end];
        let unmarked = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line);
        if unmarked.starts_with(b"#") && self.rules.mapping.reads_access_log() {
            self.heed_comment(unmarked);
            return end;
        }
        fields.begin(line);
        let fault = format.read(line, self.w3c.as_mut(), &mut self.tree, fields).err();
        self.record(fields, fault, &self.span(bytes, start..end), origin);
        end
    }

    pub fn rows(&mut self, table: &Table, bytes: &[u8], origin: Origin) {
        self.begin_text(bytes);
        let mut rows = table.rows();
        let mut fields = Fields::new();
        let mut start = 0;
        while start < bytes.len() {
            fields.begin(bytes);
            let row = table.read(&mut rows, &bytes[start..], &mut self.tree, &mut fields);
            let end = start + row.length;
            if !matches!(row.holds_record, Ok(false)) {
                self.record(&mut fields, row.holds_record.err(), &self.span(bytes, start..end), origin);
            }
            start = end;
        }
    }

    /// Reads rows that are held as columns. `origin` has the number of the first.
    pub fn columns(&mut self, plan: &ColumnPlan, rows: &RecordBatch, origin: Origin) {
        let mut columns = plan.bind(rows, self.rules.mapping);
        let mut fields = Fields::new();
        for index in 0..rows.num_rows() {
            fields.begin(&[]);
            let mut row = columns.read(index, &mut fields);
            self.record(&mut fields, row.fault.take(), &row, origin);
        }
    }

    /// With a `fault`, `fields` holds what was read before it.
    #[inline(never)]
    fn record(&mut self, fields: &mut Fields, fault: Option<Fault>, record: &impl Written, origin: Origin) {
        let flags_before = self.rules.batch.flags.len();
        let applied = if record.is_too_large() {
            Err(too_large())
        } else if let Some(fault) = fault {
            Err(fault)
        } else {
            fields.fill_gaps(&self.given);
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
                let origin = record.locate(origin, &mut self.lines_seen);
                self.keep_rejected(*fault, &record.text(), user, origin);
                Outcome::Rejected(reason)
            }
        };
        self.trace(|seed| record.hash(seed), record.start(), outcome);
        for index in flags_before..self.rules.batch.flags.len() {
            self.rules.batch.flags[index].position = record.locate(origin, &mut self.lines_seen).position;
        }
        if self.records_to_explain > 0 {
            let line = record.locate(origin, &mut self.lines_seen).position;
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
    fn trace(&mut self, hash: impl FnOnce(u64) -> u64, start: usize, outcome: Outcome) {
        if let Some(seed) = self.trace_seed {
            let second = if outcome.is_dated() { self.rules.second } else { 0 };
            self.traces.push(Trace { hash: hash(seed), start: start as u32, second, outcome });
        }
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
        self.trace(|seed| hash_record(record, true, seed), 0, Outcome::Rejected(reason));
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
