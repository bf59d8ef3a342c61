//! `D`: how far each source has been read.
//!
//! Key: a name that the source chooses. Value: bytes that only the source understands, except for those of files.

use std::collections::BTreeMap;

use super::{ErasedUser, Expiry, Forgotten, KeySpace, never_merged};
use crate::calendar::DaySet;
use crate::cell::CellKind;
use crate::codec;
use crate::error::Result;
use crate::event::NamedPosition;
use crate::numbering::Facts;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::Space;
use crate::store::redistribute::Move;

pub(in crate::store) const SPACE: Space = Space(b'D');
/// These start the names of positions whose value is the [`DaySet`] that was imported from some bytes. Only format 1
/// wrote the first kind.
pub const TEXT_MARK_PREFIX: &[u8] = b"file:";
pub const PARQUET_MARK_PREFIX: &[u8] = b"parquet:";

#[derive(Default)]
pub(super) struct PositionSpace {
    /// By name, the latest.
    values: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl KeySpace for PositionSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        for position in &facts.batch.positions {
            self.values.insert(position.name.clone(), position.value.clone());
        }
    }

    fn bytes(&self) -> usize {
        0
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        for (name, value) in self.values {
            change.put(SPACE.named(&name), value);
        }
        Ok(())
    }

    fn merge(_: &[&[u8]]) -> Result<Vec<u8>> {
        never_merged()
    }

    fn check(_: &Snapshot, _: &[u8], _: &[u8]) -> Result<()> {
        // Its source finds out when it reads it.
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // A source goes on from it, however old it is.
        Ok(())
    }

    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()> {
        for prefix in [TEXT_MARK_PREFIX, PARQUET_MARK_PREFIX] {
            for position in change.base.positions(prefix)? {
                let mut imported: DaySet = codec::decode(&position.value)?;
                imported.remove(forgotten.asked);
                change.put(SPACE.named(&position.name), codec::encode(&imported));
            }
        }
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // A position holds no id.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        if key[1..] == *to.position_left_behind() {
            return Ok(());
        }
        to.keep_on_first_shard(key, value)
    }
}

impl Snapshot {
    pub fn position(&self, name: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.get_named(&SPACE.named(name))?.map(|value| value.to_vec()))
    }

    /// Those whose names start with `prefix`.
    pub fn positions(&self, prefix: &[u8]) -> Result<Vec<NamedPosition>> {
        let start = SPACE.named(prefix);
        let end = [&start[..], &[0xff; 64]].concat();
        let mut found = Vec::new();
        self.scan(start..end, |key, value| {
            found.push(NamedPosition { name: key[1..].into(), value: value.into() });
            Ok(())
        })?;
        Ok(found)
    }
}
