//! Single events as they are stored, by the timeline and by the payments.
//!
//! A value is *chunks* end to end, so two values merge by being joined, in any order. A chunk lists the leaves, pages
//! and currencies that it needs, and then its rows by ascending subject. A row is the step from the subject before, a
//! word with its time and three flags, and then only those of its leaf, page and amount that it needs.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::calendar::{DAY, Day};
use crate::clock::Millis;
use crate::codec;
use crate::error::{Result, damaged};
use crate::event::Micros;
use crate::numbering::SeriesId;

/// No day begins earlier than this before it does in UTC.
const EARLIEST_START: Millis = 16 * 3_600_000;
const TIME_BITS: u32 = 29;
const HAS_PAGE: u32 = 1 << TIME_BITS;
const HAS_AMOUNT: u32 = 2 << TIME_BITS;
const IS_DATE_ONLY: u32 = 4 << TIME_BITS;
/// A merge leaves a chunk of this size as it is, and so many smaller ones.
const LARGE_CHUNK_BYTES: usize = 16 << 10;
const MOST_SMALL_CHUNKS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Row<'a> {
    /// A user or a guest.
    pub subject: u32,
    /// In milliseconds since [`origin_of`] its day.
    pub time: u32,
    pub leaf: SeriesId,
    pub is_date_only: bool,
    /// Empty where absent.
    pub page: &'a str,
    /// With its currency.
    pub amount: Option<(Micros, &'a str)>,
}

pub fn origin_of(day: Day) -> Millis {
    day * DAY * 1000 - EARLIEST_START
}

#[derive(Serialize, Deserialize)]
pub struct Chunk<'a> {
    pub count: u32,
    pub leaves: Vec<SeriesId>,
    /// Its pages and currencies.
    #[serde(borrow)]
    pub texts: Vec<&'a str>,
    #[serde(serialize_with = "codec::as_bytes")]
    rows: &'a [u8],
}

/// A row as a chunk has it, with indexes into the chunk's lists. A question looks at each of those only once.
#[derive(Clone, Copy)]
pub struct IndexedRow {
    pub subject: u32,
    pub time: u32,
    pub leaf: usize,
    pub is_date_only: bool,
    pub page: Option<usize>,
    pub amount: Option<(Micros, usize)>,
}

#[inline(always)]
fn take_number(bytes: &mut &[u8]) -> Option<u32> {
    if let [small @ ..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Some((*small).into());
    }
    let (number, rest) = postcard::take_from_bytes(bytes).ok()?;
    *bytes = rest;
    Some(number)
}

#[inline(always)]
fn put_number(number: u32, bytes: &mut Vec<u8>) {
    if number >= 0x4000 {
        return codec::append(&number, bytes);
    }
    // Whether it takes one byte or two cannot be predicted, so both are written.
    let is_long = number >= 0x80;
    bytes.extend_from_slice(&[number as u8 | u8::from(is_long) << 7, (number >> 7) as u8]);
    bytes.truncate(bytes.len() - usize::from(!is_long));
}

impl<'a> Chunk<'a> {
    #[inline(always)]
    fn take_row(&self, bytes: &mut &[u8], subject_before: u32) -> Option<IndexedRow> {
        let index_below =
            |bytes: &mut &[u8], end: usize| take_number(bytes).map(|index| index as usize).filter(|&index| index < end);
        let subject = subject_before.checked_add(take_number(bytes)?)?;
        let (word, rest) = bytes.split_first_chunk()?;
        *bytes = rest;
        let word = u32::from_le_bytes(*word);
        let leaf = if self.leaves.len() == 1 { 0 } else { index_below(bytes, self.leaves.len())? };
        let page = if word & HAS_PAGE == 0 { None } else { Some(index_below(bytes, self.texts.len())?) };
        let mut amount = None;
        if word & HAS_AMOUNT != 0 {
            let (micros, rest) = postcard::take_from_bytes(bytes).ok()?;
            *bytes = rest;
            amount = Some((micros, index_below(bytes, self.texts.len())?));
        }
        Some(IndexedRow { subject, time: word % HAS_PAGE, leaf, is_date_only: word & IS_DATE_ONLY != 0, page, amount })
    }

    #[inline]
    pub fn for_each(&self, mut each: impl FnMut(IndexedRow)) -> Result<()> {
        let mut bytes = self.rows;
        let mut subject = 0;
        for _ in 0..self.count {
            let row = self.take_row(&mut bytes, subject).ok_or_else(|| damaged("a row of events"))?;
            subject = row.subject;
            each(row);
        }
        Ok(())
    }

    pub fn spelled(&self, row: IndexedRow) -> Row<'a> {
        Row {
            subject: row.subject,
            time: row.time,
            leaf: self.leaves[row.leaf],
            is_date_only: row.is_date_only,
            page: row.page.map_or("", |page| self.texts[page]),
            amount: row.amount.map(|(micros, currency)| (micros, self.texts[currency])),
        }
    }
}

/// Each with its own bytes.
fn split(mut value: &[u8]) -> Result<Vec<(Chunk<'_>, &[u8])>> {
    let mut chunks = Vec::new();
    while !value.is_empty() {
        let (chunk, rest) = postcard::take_from_bytes(value).map_err(damaged)?;
        chunks.push((chunk, &value[..value.len() - rest.len()]));
        value = rest;
    }
    Ok(chunks)
}

pub fn chunks(value: &[u8]) -> Result<impl Iterator<Item = Chunk<'_>>> {
    Ok(split(value)?.into_iter().map(|(chunk, _)| chunk))
}

/// Those of the subjects that are wanted.
pub fn rows(value: &[u8], is_wanted: impl Fn(u32) -> bool) -> Result<Vec<Row<'_>>> {
    let mut rows = Vec::new();
    for chunk in chunks(value)? {
        chunk.for_each(|row| {
            if is_wanted(row.subject) {
                rows.push(chunk.spelled(row));
            }
        })?;
    }
    Ok(rows)
}

/// Numbers things in the order in which they first come.
struct Indexes<T> {
    list: Vec<T>,
    known: HashMap<T, u32>,
}

impl<T: Copy + Eq + std::hash::Hash> Indexes<T> {
    fn new() -> Self {
        Self { list: Vec::new(), known: HashMap::default() }
    }

    #[inline(always)]
    fn of(&mut self, item: T) -> u32 {
        match self.known.get(&item) {
            Some(&index) => index,
            None => self.add(item),
        }
    }

    fn add(&mut self, item: T) -> u32 {
        let index = self.list.len() as u32;
        self.list.push(item);
        self.known.insert(item, index);
        index
    }
}

/// One chunk, of at least one row. `rows` must be by ascending subject.
pub(super) fn encode<'a>(rows: impl Iterator<Item = Row<'a>> + Clone) -> Vec<u8> {
    let mut leaves = Indexes::new();
    let mut texts = Indexes::new();
    if rows.clone().next().is_some_and(|row| !row.page.is_empty()) {
        texts.known.reserve(rows.size_hint().0.min(4096));
    }
    let first_leaf = rows.clone().next().map(|row| row.leaf);
    let has_one_leaf = rows.clone().all(|row| Some(row.leaf) == first_leaf);
    if let Some(leaf) = first_leaf {
        leaves.add(leaf);
    }
    let mut bytes = Vec::with_capacity(rows.size_hint().0 * 8);
    let mut subject = 0;
    let mut count = 0;
    for row in rows {
        count += 1;
        put_number(row.subject - subject, &mut bytes);
        subject = row.subject;
        let flag = |is_set: bool, bit: u32| if is_set { bit } else { 0 };
        let flags = flag(!row.page.is_empty(), HAS_PAGE)
            | flag(row.amount.is_some(), HAS_AMOUNT)
            | flag(row.is_date_only, IS_DATE_ONLY);
        bytes.extend_from_slice(&((row.time % HAS_PAGE) | flags).to_le_bytes());
        if !has_one_leaf {
            put_number(leaves.of(row.leaf), &mut bytes);
        }
        if !row.page.is_empty() {
            put_number(texts.of(row.page), &mut bytes);
        }
        if let Some((micros, currency)) = row.amount {
            codec::append(&micros, &mut bytes);
            put_number(texts.of(currency), &mut bytes);
        }
    }
    codec::encode(&Chunk { count, leaves: leaves.list, texts: texts.list, rows: &bytes })
}

pub(super) fn encode_unsorted(mut rows: Vec<Row>) -> Vec<u8> {
    rows.sort_by_key(|row| row.subject);
    encode(rows.iter().copied())
}

/// Reads merge too, so this recodes only what is small.
pub(super) fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
    let mut merged = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
    let mut small = Vec::new();
    for part in parts {
        for (_, bytes) in split(part)? {
            if bytes.len() >= LARGE_CHUNK_BYTES { merged.extend_from_slice(bytes) } else { small.push(bytes) }
        }
    }
    if small.len() <= MOST_SMALL_CHUNKS {
        merged.extend(small.concat());
        return Ok(merged);
    }
    let mut all = Vec::new();
    for bytes in small {
        all.extend(rows(bytes, |_| true)?);
    }
    merged.extend(encode_unsorted(all));
    Ok(merged)
}
