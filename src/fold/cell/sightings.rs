//! Where imports have met the record with one hash.

use serde::{Deserialize, Serialize};

use crate::codec;
use crate::error::Result;
use crate::event::imported::ImportId;

/// A file of equal rows would otherwise grow one value without end.
const MOST_IMPORTS: usize = 32;
const MOST_IN_ONE_IMPORT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sighting {
    pub import: ImportId,
    pub position: u32,
}

/// Keeps the first sightings of the latest imports.
pub(super) fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    for part in parts {
        all.extend(codec::decode::<Vec<Sighting>>(part)?);
    }
    all.sort();
    let imports: Vec<_> = all.chunk_by(|a, b| a.import == b.import).collect();
    let mut kept = Vec::new();
    for sightings in &imports[imports.len().saturating_sub(MOST_IMPORTS)..] {
        kept.extend(sightings.iter().take(MOST_IN_ONE_IMPORT));
    }
    Ok(codec::encode::<Vec<&Sighting>>(&kept))
}
