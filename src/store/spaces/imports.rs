//! `m`: the imprints of the records that files have brought. `source/file/overlap.rs` says how they are used.
//!
//! Key: the import, and the position of a block's first record. Value: a [`StoredBlock`].

use serde::{Deserialize, Serialize};

use super::{ErasedUser, Expiry, Forgotten, KeySpace, never_merged};
use crate::cell::CellKind;
use crate::codec;
use crate::error::Result;
use crate::event::imported::{ImportId, ImportedBlock};
use crate::numbering::Facts;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

const SPACE: Space = Space(b'm');

#[derive(Serialize, Deserialize)]
struct StoredBlock {
    /// How often days had been forgotten when it was written. Later times apply to it when it is read.
    forgets: usize,
    /// Without its anchors, which have a space of their own.
    block: ImportedBlock,
}

#[derive(Default)]
pub(super) struct ImportSpace {
    blocks: Vec<ImportedBlock>,
    imprint_bytes: usize,
}

impl KeySpace for ImportSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        for block in &facts.batch.imported {
            self.imprint_bytes += block.imprints.len();
            self.blocks.push(ImportedBlock { anchors: Vec::new(), ..block.clone() });
        }
    }

    fn bytes(&self) -> usize {
        self.imprint_bytes
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        let forgets = change.metadata.forgotten.len();
        for block in self.blocks {
            change.put(SPACE.key(block.import, block.first).encode(), codec::encode(&StoredBlock { forgets, block }));
        }
        Ok(())
    }

    fn merge(_: &[&[u8]]) -> Result<Vec<u8>> {
        never_merged()
    }

    fn check(_: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        codec::decode::<StoredBlock>(value)?;
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // The events of an expired day still count in its month, and must not be imported again.
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        // A block loses its forgotten days when it is read.
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // An imprint is 22 bits of a hash.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        to.keep_on_first_shard(key, value)
    }
}

impl Snapshot {
    pub fn has_imports_besides(&self, own: ImportId) -> Result<bool> {
        let mut cursor = self.cursor(&SPACE.bounds());
        cursor.seek_to_first();
        if let Some(key) = cursor.key()
            && Key::decode(key)?.start == own
        {
            cursor.seek(SPACE.key(own + 1, 0).encode());
        }
        cursor.status()?;
        Ok(cursor.valid())
    }

    pub fn last_import(&self) -> Result<Option<ImportId>> {
        let mut cursor = self.cursor(&SPACE.bounds());
        cursor.seek_to_last();
        cursor.status()?;
        cursor.key().map(|key| Ok(Key::decode(key)?.start)).transpose()
    }

    /// The block that holds this record, without the days that were forgotten since.
    pub fn imported_block(&self, import: ImportId, position: u32) -> Result<Option<ImportedBlock>> {
        let mut cursor = self.cursor(&SPACE.starting(import..import + 1));
        cursor.seek_for_prev(SPACE.key(import, position).encode());
        cursor.status()?;
        let Some(value) = cursor.value() else { return Ok(None) };
        let StoredBlock { forgets, mut block } = codec::decode(value)?;
        if position >= block.end() {
            return Ok(None);
        }
        for &days in self.metadata.forgotten.iter().skip(forgets) {
            block.days.remove(days);
        }
        Ok(Some(block))
    }
}
