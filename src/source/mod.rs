//! Kafka and files. Each batch carries the position that it brings its source to, and batches are submitted in
//! the source's order, so whatever prefix of them a crash leaves committed is matched by the stored position.

mod fields;
pub mod file;
pub mod journal;
pub mod kafka;
mod pipeline;
pub mod redis;
mod rules;

pub use fields::watch_fields;
pub use pipeline::decode_in_order;
pub use rules::settle_rules;

use crate::event::Counts;

/// Whether so much was rejected that the mapping, and not the records, must be wrong.
fn is_mostly_rejected(counts: &Counts) -> bool {
    counts.rejected_total() > 9 * (counts.accepted + counts.skipped_total())
}
