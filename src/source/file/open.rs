//! From a file's bytes to UTF-8 text, going by its content and never by its name.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use super::expansion::Allowance;
use super::parquet::Parquet;
use crate::codec::as_utf8;
use crate::error::{Result, invalid};
use crate::event::Mapping;

pub type TextReader<'a> = Box<dyn Read + Send + 'a>;

const PARQUET: &[u8] = b"PAR1";

pub(super) enum Opened<'a> {
    Text(TextReader<'a>),
    Parquet(Box<Parquet>),
}

/// The first `length` bytes, and a reader that still starts with them.
fn peek<R: Read>(mut reader: R, length: u64) -> io::Result<(Vec<u8>, impl Read)> {
    let mut head = Vec::new();
    reader.by_ref().take(length).read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(reader)))
}

fn is_gzip(magic: &[u8]) -> bool {
    magic.starts_with(&[0x1f, 0x8b])
}

/// By its first four bytes.
pub fn is_compressed(magic: &[u8]) -> bool {
    is_gzip(magic) || matches!(magic, [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18])
}

pub fn decompressed<'a>(bytes: impl Read + Send + 'a) -> Result<TextReader<'a>> {
    let allowance = Allowance::default();
    let (magic, bytes) = peek(allowance.earning(bytes), 4)?;
    Ok(if is_gzip(&magic) {
        Box::new(allowance.spending(flate2::bufread::MultiGzDecoder::new(BufReader::with_capacity(1 << 16, bytes))))
    } else if is_compressed(&magic) {
        Box::new(allowance.spending(zstd::Decoder::new(bytes)?))
    } else {
        Box::new(bytes)
    })
}

/// As much of a file as it takes to read its first `length` bytes of records.
pub fn head<'a>(bytes: impl Read + Send + 'a, length: usize) -> Result<TextReader<'a>> {
    let (magic, bytes) = peek(decompressed(bytes)?, 4)?;
    Ok(Box::new(bytes.take(if magic == PARQUET { u64::MAX } else { length as u64 })))
}

/// `file` is the one that `bytes` come from, if that is at hand. A temporary file may be made in `scratch`.
pub(super) fn open<'a>(
    bytes: impl Read + Send + 'a,
    file: Option<&Path>,
    mapping: &Mapping,
    scratch: &Path,
) -> Result<Opened<'a>> {
    let (outer_magic, bytes) = peek(bytes, 4)?;
    let (magic, bytes) = peek(decompressed(bytes)?, 4)?;
    match &magic[..] {
        PARQUET => {
            let file = file.filter(|_| outer_magic == PARQUET).map(File::open).transpose()?;
            Ok(Opened::Parquet(Parquet::open(bytes, file, mapping, scratch)?.into()))
        }
        b"PK\x03\x04" => Err(invalid("this is a zip archive inside another archive; unpack it first")),
        b"\xd0\xcf\x11\xe0" => Err(invalid("this is a spreadsheet; save it as CSV")),
        [_, 0, _, 0] | [0, _, 0, _] => {
            Err(invalid("this looks like UTF-16 without a byte-order mark; save it as UTF-8"))
        }
        _ => Ok(Opened::Text(Box::new(lines(as_utf8(bytes))?))),
    }
}

/// Ends lines with LF in text whose lines end with CR alone, as Excel for Mac saves it.
fn lines<R: Read>(text: R) -> io::Result<impl Read> {
    struct LineEnds<R> {
        text: R,
        are_returns: bool,
    }
    impl<R: Read> Read for LineEnds<R> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let length = self.text.read(buffer)?;
            if self.are_returns {
                for byte in &mut buffer[..length] {
                    if *byte == b'\r' {
                        *byte = b'\n';
                    }
                }
            }
            Ok(length)
        }
    }
    let mut text = BufReader::with_capacity(4096, text);
    let mut head = Vec::new();
    text.by_ref().take(1 << 16).read_until(b'\n', &mut head)?;
    let are_returns = head.trim_ascii_end().contains(&b'\r');
    Ok(LineEnds { text: Cursor::new(head).chain(text), are_returns })
}
