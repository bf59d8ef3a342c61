//! CSV and TSV: finding the header, and reading rows into the mapped slots.
//!
//! A row without a quote is one line, cut at each delimiter; any other goes through the CSV parser. A stray quote
//! would swallow the lines after it, so a quoted row that never ends, or spans lines and has the wrong width, costs
//! only its first line. Cutting a file into chunks and reading a chunk use that same test, so they agree on rows.

use csv_core::{ReadRecordResult, ReaderBuilder};

use super::block::Block;
use super::cells::Column;
use super::fields::Fields;
use super::path_tree::PathTree;
use super::reject::{Fault, quoted};
use super::role::Role;
use super::{Mapping, Reason};
use crate::error::{Result, invalid};
use crate::text::without_formula_guard;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many lines of titles may stand above the header.
const TITLE_LINES: usize = 50;
/// Fewer rows say too little about what a whole cell looks like.
const ROWS_TO_JUDGE_BY: usize = 8;

pub struct Table {
    delimiter: u8,
    columns: Vec<Column>,
    header: Vec<u8>,
}

/// Splits rows into cells. Rows without quotes, which is most, skip the CSV parser.
pub(super) struct Rows {
    delimiter: u8,
    /// It takes long to make.
    parser: Option<csv_core::Reader>,
    unquoted: Vec<u8>,
    ends: Vec<usize>,
}

pub(super) struct Row<'a> {
    /// In bytes, with the line's end.
    pub length: usize,
    text: &'a [u8],
    /// The whole of it, if it is known to be ASCII.
    ascii: Option<&'a str>,
    ends: &'a [usize],
    /// What stands between two cells in `text`.
    gap: usize,
    /// The text ran out inside quotes.
    is_open: bool,
}

pub(super) struct RowRead {
    /// How many bytes to go on by.
    pub length: usize,
    /// False for a blank row or a repeated header.
    pub holds_record: Result<bool, Fault>,
}

fn line_length(bytes: &[u8]) -> usize {
    memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1)
}

/// The delimiters of so many bytes are found together. A row of that length takes as many steps as the one before.
const STRETCH_BYTES: usize = u128::BITS as usize;

impl Rows {
    fn new(delimiter: u8) -> Self {
        Self { delimiter, parser: None, unquoted: vec![0; 256], ends: Vec::new() }
    }

    #[inline(always)]
    fn next<'a>(&'a mut self, bytes: &'a [u8]) -> Row<'a> {
        let length = match memchr::memchr2(b'\n', b'"', bytes) {
            Some(at) if bytes[at] == b'"' => return self.next_quoted(bytes),
            Some(at) => at + 1,
            None => bytes.len(),
        };
        self.ends.clear();
        let mut is_ascii = true;
        for start in (0..length).step_by(STRETCH_BYTES) {
            let mut delimiters = 0;
            let mut not_ascii = 0;
            for offset in (0..STRETCH_BYTES).step_by(Block::BYTES) {
                let block = Block::at(bytes, start + offset);
                delimiters |= u128::from(block.places_of(self.delimiter)) << offset;
                not_ascii |= block.not_ascii();
            }
            // It may have looked past the row, and then only costs a check.
            is_ascii &= not_ascii == 0;
            delimiters &= u128::MAX >> STRETCH_BYTES.saturating_sub(length - start);
            while delimiters != 0 {
                self.ends.push(start + delimiters.trailing_zeros() as usize);
                delimiters &= delimiters - 1;
            }
        }
        // The last cell ends before the line does, and so needs no trimming.
        self.ends.push(length - usize::from(bytes[..length].ends_with(b"\n")));
        // SAFETY: no byte of the row has its top bit set.
        let ascii = is_ascii.then(|| unsafe { str::from_utf8_unchecked(&bytes[..length]) });
        Row { length, text: bytes, ascii, ends: &self.ends, gap: 1, is_open: false }
    }

    #[inline(never)]
    fn next_quoted(&mut self, bytes: &[u8]) -> Row<'_> {
        let parser = self.parser.get_or_insert_with(|| {
            ReaderBuilder::new().delimiter(self.delimiter).terminator(csv_core::Terminator::Any(b'\n')).build()
        });
        parser.reset();
        self.ends.resize(self.ends.capacity().max(16), 0);
        let mut read = 0;
        let mut written = 0;
        let mut cells = 0;
        let mut is_open = false;
        loop {
            // After the text comes a line end, for a last row without one; then nothing, which ends any row.
            let input = if read < bytes.len() { &bytes[read..] } else { &b"\n"[read - bytes.len()..] };
            is_open |= input.is_empty();
            let (result, taken, text, ends) =
                parser.read_record(input, &mut self.unquoted[written..], &mut self.ends[cells..]);
            read += taken;
            written += text;
            cells += ends;
            match result {
                ReadRecordResult::OutputFull => self.unquoted.resize(self.unquoted.len() * 2, 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(self.ends.len() * 2, 0),
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::Record | ReadRecordResult::End => break,
            }
        }
        Row {
            length: read.min(bytes.len()),
            text: &self.unquoted,
            ascii: None,
            ends: &self.ends[..cells],
            gap: 0,
            is_open,
        }
    }
}

impl<'a> Row<'a> {
    #[inline]
    fn cells(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let text = self.text;
        let gap = self.gap;
        let mut start = 0;
        self.ends.iter().map(move |&end| {
            let cell = &text[start..end];
            start = end + gap;
            cell.trim_ascii()
        })
    }

    /// A stray quote swallows the lines after it. That shows as a row that never ends, or has the wrong width.
    fn is_runaway(&self, bytes: &[u8], columns: usize) -> bool {
        let has_quotes = self.gap == 0;
        has_quotes && (self.is_open || (self.ends.len() != columns && line_length(bytes) < self.length))
    }
}

/// Whether the columns give a time, and somebody or something to count.
fn is_header(columns: &[Column], mapping: &Mapping) -> bool {
    let mut filled = mapping.slots_of_columns(columns);
    filled.extend(mapping.given_slots());
    for derived in &mapping.derived {
        if derived.from.iter().all(|slot| filled.contains(slot)) {
            filled.push(derived.to);
        }
    }
    let has = |role| mapping.slots(role).list.iter().any(|slot| filled.contains(slot));
    let needs_user = mapping.names_user && !mapping.slots(Role::UserId).list.is_empty();
    let has_subject =
        has(Role::UserId) || (!needs_user && (has(Role::VisitorId) || has(Role::GuestId) || has(Role::Page)));
    has(Role::Ts) && has_subject
}

/// The first column that fills the same slot as one before it.
fn repeated_column(columns: &[Column]) -> Option<usize> {
    let slots: Vec<_> = columns.iter().map(|column| column.slot).collect();
    (0..slots.len()).find(|&at| slots[at].is_some() && slots[..at].contains(&slots[at]))
}

impl Table {
    /// Finds the header in the start of a file, and returns where the rows begin.
    pub fn find(head: &[u8], mapping: &Mapping) -> Result<(Self, usize)> {
        let mut widest = Vec::new();
        let mut start = 0;
        for line in head.split_inclusive(|&byte| byte == b'\n').take(TITLE_LINES) {
            start += line.len();
            for delimiter in DELIMITERS {
                let mut rows = Rows::new(delimiter);
                let names: Vec<String> =
                    rows.next(line).cells().map(|name| String::from_utf8_lossy(name).into()).collect();
                let columns = mapping.columns_named(&names);
                if is_header(&columns, mapping) {
                    if let Some(at) = repeated_column(&columns) {
                        return Err(invalid(format!("two columns are named {}; rename one", quoted(&names[at]))));
                    }
                    return Ok((Self { delimiter, columns, header: line.trim_ascii().into() }, start));
                }
                let filled = |names: &[String]| names.iter().filter(|name| !name.is_empty()).count();
                if filled(&names) > filled(&widest) {
                    widest = names;
                }
            }
        }
        let found: Vec<_> = widest.iter().take(60).map(|name| quoted(name)).collect();
        Err(invalid(format!(
            "a table needs a column for the time ({}) and one for the user ({}), the visitor or the page, but the \
             columns are {}. Map them with --field ts=NAME --field user_id=NAME, or input.fields; a date and a \
             time in two columns are 'ts=join(DATE, TIME)'",
            mapping.describe(Role::Ts),
            mapping.describe(Role::UserId),
            found.join(", ")
        )))
    }

    pub(super) fn rows(&self) -> Rows {
        Rows::new(self.delimiter)
    }

    /// The length of the leading part of `bytes` that holds only whole rows.
    pub fn whole_rows(&self, bytes: &[u8]) -> usize {
        let bytes = &bytes[..memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1)];
        let mut rows = self.rows();
        let mut end = 0;
        while let Some(quote) = memchr::memchr(b'"', &bytes[end..]) {
            end += memchr::memrchr(b'\n', &bytes[end..end + quote]).map_or(0, |at| at + 1);
            let rest = &bytes[end..];
            let row = rows.next(rest);
            if row.is_open {
                return end;
            }
            end += if row.is_runaway(rest, self.columns.len()) { line_length(rest) } else { row.length };
        }
        bytes.len()
    }

    /// Differs between two headers that put the roles of `mapping` in other columns. Stored imports hold it.
    pub fn identity(&self, mapping: &Mapping) -> u64 {
        let mut columns: Vec<Vec<usize>> = Vec::new();
        for slots in mapping.identifying_roles() {
            let column_of = |&slot: &usize| self.columns.iter().position(|column| column.slot == Some(slot));
            columns.push(slots.list.iter().filter_map(column_of).collect());
        }
        super::hash_text(crate::codec::encode(&columns))
    }

    /// The slots that its columns can fill.
    pub fn slots(&self, mapping: &Mapping) -> Vec<usize> {
        mapping.slots_of_columns(&self.columns)
    }

    /// Whether `last`, a row with no line end after the rows of `earlier`, seems to stop in the middle of a value.
    pub fn looks_cut(&self, mut earlier: &[u8], last: &[u8]) -> bool {
        if self.columns.last().is_none_or(|column| !column.is_read()) || last.ends_with(b"\"") {
            return false;
        }
        let mut rows = self.rows();
        let cut = rows.next(last).cells().last().unwrap_or_default().to_vec();
        let mut lengths = Vec::new();
        let mut starts_another = false;
        while !earlier.is_empty() {
            let row = rows.next(earlier);
            let value = row.cells().last().unwrap_or_default();
            lengths.push(value.len());
            starts_another |= !cut.is_empty() && value.starts_with(&cut);
            earlier = &earlier[row.length.max(1)..];
        }
        // An empty cell is a whole value only in a column that has others.
        if !cut.is_empty() {
            lengths.retain(|&length| length > 0);
        }
        let is_shortest = lengths.len() >= ROWS_TO_JUDGE_BY && lengths.iter().all(|&length| length > cut.len());
        is_shortest && (starts_another || lengths.iter().all(|&length| length == lengths[0]))
    }

    /// Reads the row at the start of `bytes`.
    #[inline]
    pub(super) fn read(&self, rows: &mut Rows, bytes: &[u8], tree: &mut PathTree, fields: &mut Fields) -> RowRead {
        let row = rows.next(bytes);
        if row.is_runaway(bytes, self.columns.len()) {
            let fault = Reason::Syntax.because("a quote is opened and not closed");
            return RowRead { length: line_length(bytes), holds_record: Err(fault) };
        }
        let line = bytes[..row.length].trim_ascii();
        RowRead { length: row.length, holds_record: self.fill(&row, line, tree, fields) }
    }

    #[inline(always)]
    fn fill(&self, row: &Row, line: &[u8], tree: &mut PathTree, fields: &mut Fields) -> Result<bool, Fault> {
        // Files that were joined repeat their header.
        if line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line) == self.header {
            return Ok(false);
        }
        if !line.first().is_some_and(u8::is_ascii_alphanumeric) && row.cells().all(<[u8]>::is_empty) {
            return Ok(false);
        }
        if line.starts_with(&[0]) || line.ends_with(&[0]) {
            return Err(Reason::Syntax.because("the row runs into NUL bytes, as in a file that a crash cut off"));
        }
        let cells = row.ends.len();
        let columns = self.columns.len();
        if cells < columns || (cells > columns && row.cells().skip(columns).any(|cell| !cell.is_empty())) {
            return Err(Reason::Syntax.because(format!("the row has {cells} cells and the header has {columns}")));
        }
        // One check of the row costs less than one of each cell. Only a mapped cell has to be text.
        let whole = row.ascii.or_else(|| str::from_utf8(&row.text[..*row.ends.last()?]).ok());
        let mut start = 0;
        for (index, (column, &end)) in self.columns.iter().zip(row.ends).enumerate() {
            let span = start..end;
            start = end + row.gap;
            if span.is_empty() || !column.is_read() {
                continue;
            }
            let cell = whole.and_then(|text| text.get(span.clone())).or_else(|| str::from_utf8(&row.text[span]).ok());
            let Some(cell) = cell else {
                let message = format!("column {} is not UTF-8; save the file as CSV UTF-8", index + 1);
                return Err(Reason::Syntax.because(message));
            };
            match unpadded(cell) {
                // That is how databases export a null.
                "NULL" | "\\N" => {}
                text => column.fill(without_formula_guard(text), tree, fields)?,
            }
        }
        Ok(true)
    }
}

/// Drops no-break spaces, and the quotes that a space after the delimiter hides from the CSV parser.
#[inline]
fn unpadded(cell: &str) -> &str {
    // Most cells start and end with plain ASCII, and have nothing to drop.
    if let Some(&first) = cell.as_bytes().first()
        && let Some(&last) = cell.as_bytes().last()
        && first > b'"'
        && last > b' '
        && (first | last).is_ascii()
    {
        return cell;
    }
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|inner| !inner.contains('"')).unwrap_or(cell)
}
