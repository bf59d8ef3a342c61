//! The number of the last commit that anybody was told of, kept beside RocksDB's files.
//!
//! RocksDB cannot tell a log that has lost its end from one that a crash cut off in the middle of a write. This
//! file can: it is written after the commit's sync and before the reply, so it is never ahead of a whole log. It
//! needs no sync of its own, as a power cut can only leave it behind.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::error::{Kind, Result};

const FILE: &str = "ACKNOWLEDGED";

/// The complement shows that the number was written whole.
fn encode(commit: u64) -> [[u8; 8]; 2] {
    [commit.to_le_bytes(), (!commit).to_le_bytes()]
}

pub(super) fn write(database: &Path, commit: u64) -> Result<()> {
    let file = File::options().write(true).create(true).truncate(false).open(database.join(FILE))?;
    Ok(file.write_all_at(encode(commit).as_flattened(), 0)?)
}

pub(super) fn read(database: &Path) -> Option<u64> {
    let bytes = std::fs::read(database.join(FILE)).ok()?;
    let commit = u64::from_le_bytes(*bytes.first_chunk()?);
    (bytes == encode(commit).as_flattened()).then_some(commit)
}

/// Fails if the database, which has `commits`, once had more.
pub(super) fn check(database: &Path, commits: u64) -> Result<()> {
    match read(database) {
        Some(acknowledged) if acknowledged > commits => Err(Kind::Damaged.error(format!(
            "the store is damaged: its log has lost the last {} of {acknowledged} acknowledged commits. Restore a \
             backup or, to go on without them, delete {}",
            acknowledged - commits,
            database.join(FILE).display()
        ))),
        _ => Ok(()),
    }
}
