//! Refuses a file that never has a field which the command named, before anything of it is counted.

use std::io::{self, Read, Seek, Write};
use std::path::Path;

use tempfile::SpooledTempFile;

use super::Import;
use super::chunks::{Chunks, FileFormat};
use super::open::TextReader;
use crate::clock::Millis;
use crate::error::{Result, invalid};
use crate::event::{Decoder, Found, Mapping};

const IN_MEMORY_BYTES: usize = 4 << 20;

/// Keeps what is read, as a pipe cannot be read again.
struct Copying<'a> {
    text: TextReader<'a>,
    copy: SpooledTempFile,
}

impl Read for Copying<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        self.copy.write_all(&buffer[..length])?;
        Ok(length)
    }
}

impl Import {
    /// Reads until each field has had a value, which is mostly in the first record, and returns the whole text.
    /// `columns` are paths that the file is known to have.
    pub(super) fn require_fields<'a>(
        &self,
        text: TextReader<'a>,
        columns: &[String],
        mapping: &Mapping,
        now: Millis,
        scratch: &Path,
    ) -> Result<TextReader<'a>> {
        if self.required_fields.is_empty() || self.is_confirmed {
            return Ok(text);
        }
        let mut copying = Copying { text, copy: tempfile::spooled_tempfile_in(IN_MEMORY_BYTES, scratch) };
        let (format, chunks) = Chunks::open(&mut copying, mapping, now)?;
        let mut found = Found::default();
        let mut missing = None;
        found.add_paths(mapping, columns.iter().map(String::as_str));
        if let FileFormat::Table { table, .. } = &format {
            found.add_paths(mapping, table.paths(mapping));
        }
        for chunk in chunks {
            let mut decoder = Decoder::new(mapping, "", now);
            format.decode(&chunk?, mapping, false, &mut decoder);
            let batch = decoder.finish();
            found.add(&batch);
            if batch.counts.total() == 0 {
                continue;
            }
            let mut expected = mapping.expected_fields(found).into_iter();
            missing =
                expected.find(|field| !field.is_found && self.required_fields.iter().any(|name| name == field.field));
            if missing.is_none() || matches!(format, FileFormat::Table { .. }) {
                break;
            }
        }
        if let Some(missing) = missing {
            return Err(invalid(format!(
                "--field {}: no record has {}. Nothing was stored; correct it or, to do without it, import with --yes",
                missing.field, missing.paths
            )));
        }
        copying.copy.rewind()?;
        Ok(Box::new(copying.copy.chain(copying.text)))
    }
}
