//! `A`, `B`, `C` and `F`: what the store notes about itself. No event is folded into these.

use super::{ErasedUser, Expiry, Forgotten, KeySpace, never_merged};
use crate::cell::CellKind;
use crate::error::Result;
use crate::numbering::Facts;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::Space;
use crate::store::redistribute::Move;

/// One key, with the `Manifest`.
pub(in crate::store) const MANIFEST: Space = Space(b'A');
/// One key, with the `Metadata`, which every commit rewrites.
pub(in crate::store) const METADATA: Space = Space(b'B');
/// A key for each range of keys whose old values are still in files; see `tidy.rs`.
pub(in crate::store) const STALE: Space = Space(b'C');
/// One key, while a migration is unfinished.
pub(in crate::store) const MIGRATION: Space = Space(b'F');

#[derive(Default)]
pub(super) struct Bookkeeping<const BYTE: u8>;

impl<const BYTE: u8> KeySpace for Bookkeeping<BYTE> {
    const SPACE: Space = Space(BYTE);
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, _: &Facts) {}

    fn bytes(&self) -> usize {
        0
    }

    fn commit(self, _: &mut Change) -> Result<()> {
        Ok(())
    }

    fn merge(_: &[&[u8]]) -> Result<Vec<u8>> {
        never_merged()
    }

    fn check(_: &Snapshot, _: &[u8], _: &[u8]) -> Result<()> {
        // Opening the store has read them.
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        Ok(())
    }

    fn reshard(_: &Move, _: &[u8], _: &[u8]) -> Result<()> {
        // A new shard has its own.
        Ok(())
    }
}
