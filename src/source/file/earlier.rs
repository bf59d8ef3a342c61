//! Earlier imports, as one snapshot has them.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;

use crate::error::Result;
use crate::event::imported::{ImportId, ImportedBlock};
use crate::store::Snapshot;
use crate::store::spaces::anchors::Sighting;

/// Keeps what it has read, so it should last for one window of a file only.
pub struct Earlier<'a> {
    snapshot: &'a Snapshot,
    own: ImportId,
    blocks: BTreeMap<(ImportId, u32), Rc<ImportedBlock>>,
    last_used: Option<Rc<ImportedBlock>>,
    sightings: HashMap<u64, Rc<[Sighting]>>,
}

impl<'a> Earlier<'a> {
    pub fn new(snapshot: &'a Snapshot, own: ImportId) -> Self {
        Self { snapshot, own, blocks: BTreeMap::new(), last_used: None, sightings: HashMap::default() }
    }

    /// In order.
    pub fn sightings(&mut self, hash: u64) -> Result<Rc<[Sighting]>> {
        if let Some(known) = self.sightings.get(&hash) {
            return Ok(known.clone());
        }
        let mut found = self.snapshot.sightings(hash)?;
        found.retain(|sighting| sighting.import != self.own);
        let found: Rc<[Sighting]> = found.into();
        self.sightings.insert(hash, found.clone());
        Ok(found)
    }

    /// The block that holds this record. An import leaves out the blocks that tell nothing new.
    pub fn block(&mut self, import: ImportId, position: u32) -> Result<Option<&ImportedBlock>> {
        let holds =
            |block: &Rc<ImportedBlock>| block.import == import && (block.first..block.end()).contains(&position);
        if !self.last_used.as_ref().is_some_and(holds) {
            let nearest = self.blocks.range(..=(import, position)).next_back().map(|(_, block)| block.clone());
            self.last_used = nearest.filter(holds);
        }
        if self.last_used.is_none()
            && let Some(block) = self.snapshot.imported_block(import, position)?
        {
            let kept = self.blocks.entry((import, block.first)).or_insert(block.into());
            self.last_used = Some(kept.clone());
        }
        Ok(self.last_used.as_deref())
    }

    /// The short hash of this record.
    pub fn hash(&mut self, import: ImportId, position: u32) -> Result<Option<u32>> {
        Ok(self.block(import, position)?.map(|block| block.imprint(position).hash))
    }
}
