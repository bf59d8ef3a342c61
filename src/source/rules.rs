//! Brings the store's reward rules into line with the settings, and with the journal.

use super::journal::{Entry, Journal};
use crate::calendar::Day;
use crate::error::Result;
use crate::event::{Batch, StoreCommand};
use crate::rewards::Reward;
use crate::store::Snapshot;

/// Before any event is read. Kafka is only needed for a new journal, or if the rules change.
pub fn settle_rules(
    first_shard: &Snapshot,
    wanted: Option<&[Reward]>,
    today: Day,
    journal: Option<&Journal>,
    commit: &dyn Fn(Batch) -> Result<()>,
) -> Result<()> {
    let mut book = first_shard.metadata.rewards.book.clone();
    let mut now = first_shard.metadata.circumstances(today);
    if let Some(journal) = journal
        && (!journal.was_restored_into(first_shard)? || !matches!(book.next(wanted, now), Ok(None)))
    {
        // A backup or a standby may not have heard of the latest rules.
        let restored = journal.restore(commit)?;
        now.is_empty &= !restored.has_users;
        if restored.book.version > book.version {
            book = restored.book;
            // Its events may all have come through other topics.
            now.is_empty = false;
            now.inherits_from = None;
        }
    }
    if let Some(next) = book.next(wanted, now)? {
        if let Some(journal) = journal {
            journal.write(&[Entry::Rules(next.clone())])?;
        }
        commit(Batch::of(StoreCommand::Rules(next)))?;
    }
    Ok(())
}
