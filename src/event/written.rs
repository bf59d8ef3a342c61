//! A record as it was written, which only a rejection and an import's imprint need.

use std::borrow::Cow;
use std::ops::Range;

use super::trace::hash_record;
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
pub(super) struct LinesSeen {
    searched_bytes: usize,
    line_ends: u64,
}

pub(super) trait Written {
    fn is_too_large(&self) -> bool;
    fn hash(&self, seed: u64) -> u64;
    fn text(&self) -> Cow<'_, [u8]>;
    /// Within its chunk.
    fn start(&self) -> usize;
    /// Its own origin, from that of its chunk.
    fn locate(&self, chunk: Origin, seen: &mut LinesSeen) -> Origin;
}

/// A record within some text.
pub(super) struct Span<'a> {
    pub bytes: &'a [u8],
    pub range: Range<usize>,
    /// False if the text is known to have no carriage return.
    pub may_have_returns: bool,
}

/// A record of an envelope. With other shared values, it is another record.
pub(super) struct Enclosed<'a> {
    pub span: Span<'a>,
    pub shared_hash: u64,
}

impl Written for Enclosed<'_> {
    fn is_too_large(&self) -> bool {
        self.span.is_too_large()
    }

    fn hash(&self, seed: u64) -> u64 {
        self.span.hash(seed ^ self.shared_hash)
    }

    fn text(&self) -> Cow<'_, [u8]> {
        self.span.text()
    }

    fn start(&self) -> usize {
        self.span.start()
    }

    fn locate(&self, chunk: Origin, seen: &mut LinesSeen) -> Origin {
        self.span.locate(chunk, seen)
    }
}

impl Written for Span<'_> {
    #[inline]
    fn is_too_large(&self) -> bool {
        self.range.len() > limits::RECORD_BYTES && self.text().len() > limits::RECORD_BYTES
    }

    #[inline(always)]
    fn hash(&self, seed: u64) -> u64 {
        hash_record(&self.bytes[self.range.clone()], self.may_have_returns, seed)
    }

    fn text(&self) -> Cow<'_, [u8]> {
        self.bytes[self.range.clone()].trim_ascii().into()
    }

    fn start(&self) -> usize {
        self.range.start
    }

    /// Lines are only counted when something has to name one.
    fn locate(&self, chunk: Origin, seen: &mut LinesSeen) -> Origin {
        if chunk.partition.is_some() {
            return chunk;
        }
        seen.line_ends += memchr::memchr_iter(b'\n', &self.bytes[seen.searched_bytes..self.range.start]).count() as u64;
        seen.searched_bytes = self.range.start;
        Origin { position: chunk.position + seen.line_ends, ..chunk }
    }
}
