//! What a store of format 1 knows of its imports, which is whole chunks from the start of a file.
//!
//! A mark says: after the bytes whose running hash is *this*, the next *length* bytes, with *that* hash, were
//! folded for these days. None is written any more, but `forget` still takes days out of them.

use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use super::chunks::FileFormat;
use super::overlap::imported_otherwise;
use crate::calendar::{Day, DaySet, Days};
use crate::codec;
use crate::error::Result;
use crate::store::Snapshot;
use crate::store::spaces::positions::TEXT_MARK_PREFIX;

/// What the marks say of one chunk.
#[derive(Default)]
pub struct OldHistory {
    folded: Vec<Folded>,
    /// The days of a chunk that stood at this place, and was longer or otherwise different.
    pub unmatched: DaySet,
}

/// How many of a chunk's bytes were folded, and for which days.
struct Folded {
    length: usize,
    days: DaySet,
}

impl OldHistory {
    pub fn is_empty(&self) -> bool {
        self.folded.is_empty() && self.unmatched.is_empty()
    }

    pub fn has_counted(&self, start: usize, day: Day) -> bool {
        self.folded.iter().any(|folded| start < folded.length && folded.days.contains(day))
    }
}

/// The days of all marks.
pub fn days_of_old_imports(snapshot: &Snapshot) -> Result<DaySet> {
    let mut days = DaySet::default();
    for mark in snapshot.positions(TEXT_MARK_PREFIX)? {
        days.add_all(&codec::decode(&mark.value)?);
    }
    Ok(days)
}

pub struct OldMarks<'a> {
    format: &'a FileFormat,
    wanted: Days,
    /// The mapping's identity.
    reading: u64,
    before: Option<u128>,
    /// The file has gone where no mark leads.
    has_left: bool,
}

impl<'a> OldMarks<'a> {
    pub fn new(format: &'a FileFormat, reading: u64, wanted: Days) -> Self {
        Self { format, wanted, reading, before: None, has_left: false }
    }

    /// Stands for the running hash before a file's first chunk.
    fn starting_hash(&self, chunk: &[u8]) -> u128 {
        let first_line = chunk.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
        let seed = if let FileFormat::Table { header_hash, .. } = self.format { *header_hash } else { 0 };
        xxh3_128_with_seed(&first_line[..first_line.len().min(256)], seed)
    }

    /// For each chunk in turn.
    pub fn history(
        &mut self,
        bytes: &[u8],
        snapshot: impl FnOnce() -> Result<std::sync::Arc<Snapshot>>,
    ) -> Result<OldHistory> {
        let mut history = OldHistory::default();
        if self.has_left {
            return Ok(history);
        }
        let before = self.before.unwrap_or_else(|| self.starting_hash(bytes));
        let prefix = [TEXT_MARK_PREFIX, &before.to_be_bytes()].concat();
        let marks = snapshot()?.positions(&prefix)?;
        self.has_left = marks.is_empty();
        for mark in marks {
            let (length, hash, reading): (usize, u128, u64) = codec::decode(&mark.name[prefix.len()..])?;
            let done: DaySet = codec::decode(&mark.value)?;
            if bytes.get(..length).is_none_or(|start| xxh3_128(start) != hash) {
                history.unmatched.add_all(&done);
            } else if reading == self.reading {
                // A file that has grown may have ended in the middle of a record.
                let ends_record = matches!(bytes.get(length), None | Some(b'\r' | b'\n'));
                let length = if ends_record { length } else { self.format.whole(&bytes[..length]) };
                history.folded.push(Folded { length, days: done });
            } else if let Some(days) = done.span_within(self.wanted) {
                return Err(imported_otherwise(days));
            }
        }
        self.before = Some(xxh3_128(&[prefix, codec::encode(&(bytes.len(), xxh3_128(bytes)))].concat()));
        Ok(history)
    }
}
