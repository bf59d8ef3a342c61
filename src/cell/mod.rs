//! Cells: what is kept of the events of one window and one series, and their stored forms.
//!
//! Every cell merges by an operation that ignores order. So a commit writes its part of a cell without reading the
//! rest, and any order of events leaves the same cells.

mod traffic;
mod users;

pub use traffic::{Traffic, TrafficDelta, VisitCoupons};
pub use users::{UserDelta, Users, union};

use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellKind {
    Users,
    Traffic,
}

/// A part of a cell, as a commit builds it.
pub trait CellDelta: Sized {
    const KIND: CellKind;
    /// A cell's events until the commit.
    type Folded;
    fn of(folded: Self::Folded) -> Self;
    /// For a cell that is soon merged or gone, and so may take more room.
    fn encode_quickly(folded: Self::Folded) -> Vec<u8> {
        Self::of(folded).encode()
    }
    fn sum(parts: &[&Self]) -> Self;
    fn encode(&self) -> Vec<u8>;
    /// Makes one stored value of several.
    fn merge(encoded: &[&[u8]]) -> Result<Vec<u8>>;
}

/// A cell as a question holds it.
pub trait Cell: Clone + Default + Send + Sync {
    const KIND: CellKind;
    fn absorb(&mut self, encoded: &[&[u8]]) -> Result<()>;
    fn sum(parts: &[&Self]) -> Self;
    fn is_empty(&self) -> bool;
    fn heap_bytes(&self) -> usize;

    fn decode(encoded: &[&[u8]]) -> Result<Self> {
        let mut cell = Self::default();
        cell.absorb(encoded)?;
        Ok(cell)
    }
}
