//! Batches into deltas, without I/O.
//!
//! Every cell merges by an operation that ignores order, so a delta is written without reading what it joins,
//! and any order of events leaves the same cells.

pub mod cell;
mod coverage;
mod delta;
mod dictionary;
mod folder;
mod horizons;
mod key;
mod page_table;
mod series;
mod spread;

pub use coverage::Coverage;
pub use delta::{Delta, IdPage};
pub use dictionary::Dictionary;
pub use folder::Folder;
pub use horizons::{Horizons, part_of};
pub use key::{Key, Space};
pub use series::{ANY, EventTotal, OTHER, Series, SeriesId, SeriesTable};
pub use spread::Spreader;
