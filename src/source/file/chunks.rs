//! Cuts text into chunks of whole records. The same text always gives the same chunks.
//!
//! The buffer is always filled to a fixed length, however the reads fall, and cut after its last whole record; the rest
//! starts the next chunk. So a chunk decodes without its neighbours. Only a record over the size limit loses bytes: its
//! start is a chunk of its own, to be rejected, and the rest is passed over.

use std::io::Read;
use std::sync::Arc;

use crate::error::{Result, invalid};
use crate::event::{Decoder, Mapping, Origin, Reason, Table, last_w3c_header, whole_values};
use crate::limits;

const CHUNK_BYTES: usize = 256 << 10;

thread_local! {
    /// The last chunk that this thread decoded. Reading into it again needs no zeroing, and it is still in cache.
    static SPARE: std::cell::Cell<Vec<u8>> = const { std::cell::Cell::new(Vec::new()) };
}

#[derive(Clone)]
pub(super) enum FileFormat {
    /// JSON or a log, one record a line.
    Lines,
    /// A JSON array, or pretty-printed objects.
    Values,
    Table {
        table: Arc<Table>,
        header_hash: u64,
    },
}

pub(super) struct Chunk {
    pub bytes: Vec<u8>,
    pub first_line: u64,
    /// The start of one record that was too large to read.
    pub is_too_large: bool,
    /// The text ends with it, and not with a line end.
    pub has_open_end: bool,
    /// The last `#Fields:` line of a W3C log before it.
    w3c_header: Option<Arc<[u8]>>,
}

impl Chunk {
    pub fn recycle(self) {
        SPARE.set(self.bytes);
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

/// Whether a JSON array or object could start with this line.
fn opens_json(line: &[u8]) -> bool {
    let inside = line.strip_prefix(b"[").unwrap_or(line).trim_ascii_start();
    matches!(inside.first(), None | Some(b'{' | b']'))
}

impl FileFormat {
    /// Also returns where the records begin.
    fn detect(head: &[u8], mapping: &Mapping, now: i64) -> Result<(Self, usize)> {
        let mut lines =
            head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).take(20);
        let first = lines.clone().next();
        if mapping.reads_access_log() || first.is_none_or(|line| line.starts_with(b"{") && line.ends_with(b"}")) {
            return Ok((Self::Lines, 0));
        }
        match Table::find(head, mapping) {
            Ok((table, start)) if !first.is_some_and(opens_json) => {
                let header_hash = xxhash_rust::xxh3::xxh3_64(&head[..start]);
                Ok((Self::Table { table: table.into(), header_hash }, start))
            }
            Err(_) if head.split(|&byte| byte == b'\n').take(20).any(|line| mapping.reads_as_tabs(line)) => {
                Ok((Self::Lines, 0))
            }
            Err(error) if !lines.any(opens_json) => Err(match mapping.fitting_preset(head, now) {
                Some(preset) => error.kind.error(format!("{error}. The preset `{preset}` would fit (--preset)")),
                None => error,
            }),
            _ => Ok((Self::Values, 0)),
        }
    }

    /// Equal records were read as equal events by two imports for which this is equal.
    pub fn reading(&self, mapping: &Mapping) -> u64 {
        match self {
            Self::Lines | Self::Values => mapping.identity,
            Self::Table { table, .. } => mapping.identity ^ table.identity(mapping),
        }
    }

    /// The length of the leading part of `bytes` that holds only whole records.
    pub fn whole(&self, bytes: &[u8]) -> usize {
        match self {
            Self::Lines => memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1),
            Self::Values => whole_values(bytes),
            Self::Table { table, .. } => table.whole_rows(bytes),
        }
    }

    /// `is_growing` says that some process is still writing the file.
    pub fn decode(&self, chunk: &Chunk, mapping: &Mapping, is_growing: bool, decoder: &mut Decoder) {
        let origin = Origin::line(chunk.first_line);
        if chunk.is_too_large {
            return decoder.reject_too_large(&chunk.bytes, origin);
        }
        let cut_at = self.cut_line(chunk, mapping, is_growing).unwrap_or(chunk.bytes.len());
        let (whole, cut) = chunk.bytes.split_at(cut_at);
        decoder.reserve(whole.len());
        if let Some(header) = &chunk.w3c_header {
            decoder.heed_comment(header);
        }
        match self {
            Self::Table { table, .. } => decoder.rows(table, whole, origin),
            Self::Lines | Self::Values => decoder.text(whole, origin),
        }
        if !cut.is_empty() {
            let why =
                "the last line has no line end and may be cut short; import the file again once that line is ended";
            decoder.reject(Reason::Syntax, why.into(), cut, Origin::line(chunk.first_line + count_lines(whole)));
        }
    }

    /// Where the last line starts, if it may not be whole. JSON shows that by itself.
    fn cut_line(&self, chunk: &Chunk, mapping: &Mapping, is_growing: bool) -> Option<usize> {
        if !chunk.has_open_end {
            return None;
        }
        let (whole, last) = chunk.bytes.split_at(self.whole(&chunk.bytes));
        let may_be_cut = match self {
            Self::Table { table, .. } => is_growing || table.looks_cut(whole, last),
            Self::Lines => is_growing && mapping.reads_access_log() && !last.ends_with(b"}"),
            Self::Values => false,
        };
        // More lines than one follow a stray quote, which the decoder names.
        (may_be_cut && !last.trim_ascii().is_empty() && !last.contains(&b'\n')).then_some(whole.len())
    }
}

pub(super) struct Chunks<R> {
    text: R,
    format: FileFormat,
    buffer: Vec<u8>,
    line: u64,
    is_access_log: bool,
    envelopes: Vec<String>,
    w3c_header: Option<Arc<[u8]>>,
}

impl<R: Read> Chunks<R> {
    pub fn open(text: R, mapping: &Mapping, now: i64) -> Result<(FileFormat, Self)> {
        let mut chunks = Self {
            text,
            format: FileFormat::Lines,
            buffer: Vec::new(),
            line: 1,
            is_access_log: mapping.reads_access_log(),
            envelopes: mapping.envelopes.clone(),
            w3c_header: None,
        };
        chunks.fill(CHUNK_BYTES)?;
        let (format, start) = FileFormat::detect(&chunks.buffer, mapping, now)?;
        chunks.format = format.clone();
        chunks.cut(start);
        Ok((format, chunks))
    }

    /// Says whether the buffer reached `length` before the text ended.
    fn fill(&mut self, length: usize) -> Result<bool> {
        let mut filled = self.buffer.len();
        let mut room = SPARE.take();
        room.resize(filled.max(length), 0);
        room[..filled].copy_from_slice(&self.buffer);
        while filled < length {
            match self.text.read(&mut room[filled..]) {
                Ok(0) => break,
                Ok(read) => filled += read,
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        room.truncate(filled);
        self.buffer = room;
        Ok(filled >= length)
    }

    fn cut(&mut self, length: usize) -> Chunk {
        let rest = self.buffer.split_off(length);
        let bytes = std::mem::replace(&mut self.buffer, rest);
        let first_line = self.line;
        self.line += count_lines(&bytes);
        let w3c_header = self.w3c_header.clone();
        if self.is_access_log
            && let Some(header) = last_w3c_header(&bytes)
        {
            self.w3c_header = Some(header.into());
        }
        Chunk { bytes, first_line, is_too_large: false, has_open_end: false, w3c_header }
    }

    fn read(&mut self) -> Result<Chunk> {
        for length in [CHUNK_BYTES, limits::RECORD_BYTES + CHUNK_BYTES] {
            let is_full = self.fill(length)?;
            if !is_full {
                let has_open_end =
                    !matches!(self.format, FileFormat::Values) && !matches!(self.buffer.last(), Some(b'\n' | b'\r'));
                return Ok(Chunk { has_open_end, ..self.cut(self.buffer.len()) });
            }
            let whole = self.format.whole(&self.buffer);
            if whole > 0 {
                return Ok(self.cut(whole));
            }
        }
        self.refuse_large_envelope()?;
        // A short first line means a quote or a brace that is never closed. The decoder says so.
        if let Some(end) = memchr::memchr(b'\n', &self.buffer) {
            return Ok(self.cut(end + 1));
        }
        let start = Chunk { is_too_large: true, ..self.cut(limits::RECORD_BYTES) };
        self.skip_rest_of_record()?;
        Ok(start)
    }

    /// Read on from its middle, its records would count without what they share.
    fn refuse_large_envelope(&self) -> Result<()> {
        let start = &self.buffer[..limits::SHARED_BYTES];
        for key in self.envelopes.iter().filter(|_| matches!(self.format, FileFormat::Values)) {
            if memchr::memmem::find(start, format!("\"{key}\"").as_bytes()).is_some() {
                return Err(invalid(format!(
                    "line {}: an envelope in a file is over the limit of {} bytes; unwrap it, as with jq -c '.{key}[]'",
                    self.line,
                    limits::RECORD_BYTES
                )));
            }
        }
        Ok(())
    }

    fn skip_rest_of_record(&mut self) -> Result<()> {
        loop {
            if let Some(end) = self.record_end() {
                self.cut(end + 1);
                return Ok(());
            }
            self.cut(self.buffer.len());
            self.fill(CHUNK_BYTES)?;
            if self.buffer.is_empty() {
                return Ok(());
            }
        }
    }

    /// The buffer's first line end or, in an array, the brace before the next object if that comes sooner.
    fn record_end(&self) -> Option<usize> {
        let line_end = memchr::memchr(b'\n', &self.buffer);
        if !matches!(self.format, FileFormat::Values) {
            return line_end;
        }
        let line = &self.buffer[..line_end.unwrap_or(self.buffer.len())];
        memchr::memmem::find(line, b"},").or(line_end)
    }
}

impl<R: Read> Iterator for Chunks<R> {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.read() {
            Ok(chunk) if chunk.bytes.is_empty() => None,
            read => Some(read),
        }
    }
}
