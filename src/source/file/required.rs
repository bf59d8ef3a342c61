//! Refuses a file that never has a field which the command named, before anything of it is counted.

use std::io::{self, Read, Seek, Write};
use std::path::Path;

use tempfile::SpooledTempFile;

use super::Import;
use super::chunks::{Chunks, FileFormat};
use super::open::{Opened, TextReader};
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
    /// Reads until each field has had a value, which is mostly in the first record, and returns the whole file.
    pub(super) fn require_fields<'a>(
        &self,
        opened: Opened<'a>,
        mapping: &Mapping,
        now: Millis,
        scratch: &Path,
    ) -> Result<Opened<'a>> {
        let mut found = Found::default();
        found.add_slots(mapping, &mapping.given_slots());
        let text = match opened {
            _ if self.required_fields.is_empty() || self.is_confirmed => return Ok(opened),
            Opened::Text(text) => text,
            Opened::Parquet(parquet) => {
                found.add_slots(mapping, &parquet.plan.slots());
                return self.check_found(found, mapping).map(|()| Opened::Parquet(parquet));
            }
        };
        let mut copying = Copying { text, copy: tempfile::spooled_tempfile_in(IN_MEMORY_BYTES, scratch) };
        let (format, chunks) = Chunks::open(&mut copying, mapping, now)?;
        if let FileFormat::Table { table, .. } = &format {
            found.add_slots(mapping, &table.slots(mapping));
        }
        let mut outcome = Ok(());
        for chunk in chunks {
            let mut decoder = Decoder::new(mapping, "", now);
            format.decode(&chunk?, mapping, false, &mut decoder);
            let batch = decoder.finish();
            found.add(&batch);
            if batch.counts.total() == 0 {
                continue;
            }
            outcome = self.check_found(found, mapping);
            if outcome.is_ok() || matches!(format, FileFormat::Table { .. }) {
                break;
            }
        }
        outcome?;
        copying.copy.rewind()?;
        Ok(Opened::Text(Box::new(copying.copy.chain(copying.text))))
    }

    fn check_found(&self, found: Found, mapping: &Mapping) -> Result<()> {
        for expected in mapping.expected_fields(found) {
            if !expected.is_found && self.required_fields.iter().any(|name| name == expected.field) {
                return Err(invalid(format!(
                    "--field {}: no record has {}. Nothing was stored; correct it or, to do without it, import with --yes",
                    expected.field, expected.paths
                )));
            }
        }
        Ok(())
    }
}
