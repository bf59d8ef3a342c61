//! The stored side of imports: their blocks of records, and the anchors that lead to them.

use serde::{Deserialize, Serialize};

use super::Snapshot;
use super::commit::Change;
use crate::codec;
use crate::error::Result;
use crate::event::imported::{ImportId, ImportedBlock};
use crate::fold::cell::sightings::Sighting;
use crate::fold::{Key, Space};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredBlock {
    /// How often days had been forgotten when it was written. Later times apply to it when it is read.
    forgets: usize,
    block: ImportedBlock,
}

fn anchor_key(hash: u64) -> Key {
    Key::new(Space::Anchors, hash as i64, 0)
}

impl Change {
    pub(super) fn remember_import(&mut self, mut block: ImportedBlock) {
        for anchor in std::mem::take(&mut block.anchors) {
            let sighting = Sighting { import: block.import, position: anchor.position };
            self.merge(anchor_key(anchor.hash), codec::encode(&[sighting][..]));
        }
        let key = Key::new(Space::Imports, block.import, block.first).encode();
        self.writes.put(key, codec::encode(&StoredBlock { forgets: self.outline.forgotten.len(), block }));
    }
}

impl Snapshot {
    pub fn has_imports_besides(&self, own: ImportId) -> Result<bool> {
        let mut cursor = self.cursor(&Space::Imports.bounds());
        cursor.seek_to_first();
        if cursor.key().map(Key::decode).transpose()?.is_some_and(|key| key.start == own) {
            cursor.seek(Key::new(Space::Imports, own + 1, 0).encode());
        }
        cursor.status()?;
        Ok(cursor.valid())
    }

    pub fn sightings(&self, hash: u64) -> Result<Vec<Sighting>> {
        self.get(anchor_key(hash))?.map_or(Ok(Vec::new()), |bytes| codec::decode(&bytes))
    }

    /// The block that holds this record, without the days that were forgotten since.
    pub fn imported_block(&self, import: ImportId, position: u32) -> Result<Option<ImportedBlock>> {
        let key = |import, position| Key::new(Space::Imports, import, position).encode();
        let mut cursor = self.cursor(&(key(import, 0).into()..key(import + 1, 0).into()));
        cursor.seek_for_prev(key(import, position));
        cursor.status()?;
        let Some(bytes) = cursor.value() else { return Ok(None) };
        let StoredBlock { forgets, mut block } = codec::decode(bytes)?;
        for &days in self.outline.forgotten.iter().skip(forgets) {
            block.days.remove(days);
        }
        Ok(Some(block).filter(|block| position < block.end()))
    }
}
