//! `a`: where imports have met the record with one hash. These lead to the blocks of `imports.rs`.
//!
//! Key: the hash. Value: [`Sighting`]s, the first ones of the latest imports.

use serde::{Deserialize, Serialize};

use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::cell::CellKind;
use crate::codec;
use crate::error::Result;
use crate::event::imported::ImportId;
use crate::numbering::Facts;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

const SPACE: Space = Space(b'a');
/// A file of equal rows would otherwise grow one value without end.
const MOST_IMPORTS: usize = 32;
const MOST_IN_ONE_IMPORT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sighting {
    pub import: ImportId,
    pub position: u32,
}

fn key_of(hash: u64) -> Key {
    SPACE.key(hash as i64, 0)
}

#[derive(Default)]
pub(super) struct AnchorSpace {
    sightings: Vec<(Key, Sighting)>,
}

impl KeySpace for AnchorSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        for block in &facts.batch.imported {
            for anchor in &block.anchors {
                self.sightings
                    .push((key_of(anchor.hash), Sighting { import: block.import, position: anchor.position }));
            }
        }
    }

    fn bytes(&self) -> usize {
        self.sightings.len() * 100
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        for (key, sighting) in self.sightings {
            change.merge(key, codec::encode(&[sighting][..]));
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        for part in parts {
            all.extend(codec::decode::<Vec<Sighting>>(part)?);
        }
        all.sort();
        let imports: Vec<_> = all.chunk_by(|a, b| a.import == b.import).collect();
        let mut kept: Vec<Sighting> = Vec::new();
        for sightings in &imports[imports.len().saturating_sub(MOST_IMPORTS)..] {
            kept.extend(sightings.iter().take(MOST_IN_ONE_IMPORT));
        }
        Ok(codec::encode(&kept))
    }

    fn check(_: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        codec::decode::<Vec<Sighting>>(value)?;
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // It stays as long as its block.
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        // Its block says which days still count.
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // It is only a keyed hash.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        to.keep_on_first_shard(key, value)
    }
}

impl Snapshot {
    pub fn sightings(&self, hash: u64) -> Result<Vec<Sighting>> {
        Ok(self.decoded(key_of(hash))?.unwrap_or_default())
    }
}
