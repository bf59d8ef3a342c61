//! What a store remembers of the records of a file. `source/file/overlap.rs` says how it is used.

use serde::{Deserialize, Serialize};

use crate::calendar::{Day, DaySet};
use crate::codec;

/// One reading of one file.
pub type ImportId = i64;

/// Consecutive records of an import, which commit with their facts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportedBlock {
    pub import: ImportId,
    /// The number of its first record within the import.
    pub first: u32,
    /// An [`Imprint`] for each record.
    #[serde(serialize_with = "codec::as_bytes")]
    pub imprints: Vec<u8>,
    /// A record is no longer counted once its day has left these.
    pub days: DaySet,
    /// A hash of how the file was read: by which mapping and, for a table, from which columns.
    pub reading: u64,
    /// Set if the file ended after the last record, without a line end.
    pub open_end: Option<OpenEnd>,
    /// They are stored apart, each under its hash.
    pub anchors: Vec<Anchor>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct OpenEnd {
    pub day: Day,
    /// A hash of what the record was read as.
    pub facts: u64,
}

/// A record by which its block can be found.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Anchor {
    pub hash: u64,
    pub position: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counted {
    No,
    /// An import before this one had it.
    Earlier,
    Here,
}

/// A record in three bytes: 22 bits of its hash, and whether it was counted.
#[derive(Clone, Copy, PartialEq)]
pub struct Imprint {
    pub hash: u32,
    pub counted: Counted,
}

impl Imprint {
    /// The low bits, as anchors are chosen for their high bits.
    pub fn short(hash: u64) -> u32 {
        hash as u32 & ((1 << 22) - 1)
    }

    #[inline]
    pub fn encode(hash: u64, counted: Counted) -> [u8; 3] {
        let [a, b, c, _] = (Self::short(hash) << 2 | counted as u32).to_le_bytes();
        [a, b, c]
    }
}

impl ImportedBlock {
    /// The position after its last record.
    pub fn end(&self) -> u32 {
        self.first + (self.imprints.len() / 3) as u32
    }

    #[inline]
    pub fn imprint(&self, position: u32) -> Imprint {
        let [a, b, c] = self.imprints.as_chunks().0[(position - self.first) as usize];
        let bits = u32::from_le_bytes([a, b, c, 0]);
        let counted = match bits & 3 {
            0 => Counted::No,
            1 => Counted::Earlier,
            _ => Counted::Here,
        };
        Imprint { hash: bits >> 2, counted }
    }
}
