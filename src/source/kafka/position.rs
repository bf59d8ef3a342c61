//! How far a topic has been read, and whether the log still continues from there. No I/O.
//!
//! A *position* has a cursor for each partition. A *gap* is any reason to think that reading on from the cursors would
//! miss records, or read others than those that they were counted against.
//!
//! # Why it is correct
//!
//! - A position is stored in one write with the facts that led to it, so reading on from it counts each record once,
//!   as long as the log is still the one that was read. Every session checks that before it reads.
//! - A position names its cluster and its topic by their ids. The offsets of a topic that was created again, or of
//!   other brokers, are a gap, however well they fit.
//! - A cursor before the log's start is a gap, and stays one, as the start only grows.
//! - A cursor past the log's end is a gap too, but the log may grow past it again. So the truncation is noted in the
//!   position, as is a loss to compaction, and stands until an operator accepts it.
//! - A log that was cut and has grown back unseen shows only while fetching: by the cursor's leader epoch, or by the
//!   last record, which is read again. The session notes that as a truncation.
//! - A partition without a leader says nothing, so it is never a new gap, and its cursor stays.
//! - What a position says of one partition does not depend on the others. So nodes can take it apart, and join the
//!   parts in another way after a rebalance.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::kafka::{Cursor, LastRecord, Log, NO_ID, is_same_topic};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub cluster_id: String,
    pub topic_id: String,
    pub cursors: BTreeMap<i32, Cursor>,
    /// Until some record is understood the cursors stay put, so that a wrong mapping consumes nothing.
    pub has_understood: bool,
    /// How many partitions there were at first. `kafka.start` applies to those; later ones are read whole.
    pub first_partitions: i32,
    /// By partition. Format 1 has none of the fields from here on.
    #[serde(default)]
    pub compaction: BTreeMap<i32, Compaction>,
    /// By partition, how far records were read and rejected while none was understood.
    #[serde(default)]
    pub rejected_until: BTreeMap<i32, i64>,
    /// The id of the topic whose offsets this one goes on with.
    #[serde(default)]
    pub moved_from: Option<String>,
    /// By partition.
    #[serde(default)]
    pub last_records: BTreeMap<i32, LastRecord>,
}

/// Of records that compaction took before they were read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Compaction {
    /// The offset of the record after them.
    Found(i64),
    AcceptedUntil(i64),
}

#[derive(Debug, PartialEq)]
pub struct Gap {
    pub what: String,
    /// A way on other than skipping it.
    pub alternative: Option<&'static str>,
}

impl Position {
    pub fn new(log: &Log) -> Self {
        Self { cluster_id: log.cluster_id.clone(), topic_id: log.topic_id.clone(), ..Self::default() }
    }

    /// Whether it is about this topic, in this cluster.
    pub fn is_of(&self, log: &Log) -> bool {
        self.cluster_id == log.cluster_id && is_same_topic(&self.topic_id, &log.topic_id)
    }

    /// The part that is about one partition.
    pub fn part(&self, partition: i32) -> Self {
        fn only<T: Copy>(all: &BTreeMap<i32, T>, partition: i32) -> BTreeMap<i32, T> {
            all.get(&partition).map(|&own| (partition, own)).into_iter().collect()
        }
        Self {
            cluster_id: self.cluster_id.clone(),
            topic_id: self.topic_id.clone(),
            cursors: only(&self.cursors, partition),
            has_understood: self.has_understood,
            first_partitions: self.first_partitions,
            compaction: only(&self.compaction, partition),
            rejected_until: only(&self.rejected_until, partition),
            moved_from: self.moved_from.clone(),
            last_records: only(&self.last_records, partition),
        }
    }

    /// The part that is about no partition: which topic it is, and how it was first found.
    pub fn without_partitions(&self) -> Self {
        const NO_PARTITION: i32 = -1;
        self.part(NO_PARTITION)
    }

    /// Adds the part about other partitions.
    pub fn join(&mut self, part: Self) {
        self.has_understood |= part.has_understood;
        self.cursors.extend(part.cursors);
        self.compaction.extend(part.compaction);
        self.rejected_until.extend(part.rejected_until);
        self.last_records.extend(part.last_records);
    }

    /// Those that retention has not removed.
    pub fn last_records_in(&self, log: &Log) -> BTreeMap<i32, LastRecord> {
        let mut kept = self.last_records.clone();
        kept.retain(|&partition, last| log.offsets_of(partition).is_some_and(|offsets| offsets.contains(&last.offset)));
        kept
    }

    /// What is missing between this position and `log`. A truncation, and a topic's new id, are noted in the position.
    pub fn find_gap(&mut self, log: &Log) -> Option<Gap> {
        if !self.is_of(log) {
            let what = if self.cluster_id == log.cluster_id {
                "the topic was deleted and created again".into()
            } else {
                format!("the brokers are of another cluster ({}, not {})", log.cluster_id, self.cluster_id)
            };
            let alternative =
                "If the topic was moved with its records and offsets, add --keep-offsets, or they all count twice";
            return Some(Gap { what, alternative: Some(alternative) });
        }
        if self.topic_id == NO_ID {
            self.topic_id.clone_from(&log.topic_id);
        }
        // Only the first gap is returned, but every truncation has to be noted.
        let mut gaps = Vec::new();
        for (&partition, cursor) in &mut self.cursors {
            let offsets = log.offsets_of(partition).unwrap_or(cursor.offset..cursor.offset);
            if cursor.truncated_to.is_none() && cursor.offset > offsets.end {
                cursor.truncated_to = Some(offsets.end);
            }
            let reached = cursor.offset;
            let mut alternative = None;
            let what = if cursor.truncated_to == Some(reached) {
                format!("partition {partition} was truncated or restored somewhere before offset {reached}")
            } else if let Some(end) = cursor.truncated_to {
                format!("partition {partition} was truncated to offset {end} after {reached} was reached")
            } else if reached < offsets.start {
                let last = offsets.start - 1;
                format!("retention removed offsets {reached} to {last} of partition {partition} before they were read")
            } else if let Some(Compaction::Found(next)) = self.compaction.get(&partition) {
                alternative =
                    Some("If the newest record of each key is all that counts, set accept_compaction for the topic");
                format!(
                    "compaction removed records before offset {next} of partition {partition} before they were read"
                )
            } else {
                continue;
            };
            gaps.push(Gap { what, alternative });
        }
        gaps.into_iter().next()
    }

    /// Takes `log` for the same records at the same offsets. Its leader epochs are its own.
    pub fn move_to(&mut self, log: &Log) {
        if self.is_of(log) {
            return;
        }
        self.moved_from = Some(std::mem::replace(&mut self.topic_id, log.topic_id.clone()));
        self.cluster_id.clone_from(&log.cluster_id);
        self.last_records.clear();
        for cursor in self.cursors.values_mut() {
            *cursor = Cursor::at(cursor.offset);
        }
    }

    /// Moves past every gap, to the oldest record that cannot have been read.
    pub fn accept_gap(&mut self, log: &Log) {
        if !self.is_of(log) {
            *self = Self::new(log);
        }
        self.cursors.retain(|&partition, _| (partition as usize) < log.offsets.len());
        self.last_records.retain(|partition, _| self.cursors.contains_key(partition));
        let was_compacted = self.compaction.values().any(|state| matches!(state, Compaction::Found(_)));
        for (&partition, cursor) in &mut self.cursors {
            let Some(offsets) = log.offsets_of(partition) else { continue };
            let offset = cursor.truncated_to.unwrap_or(cursor.offset).clamp(offsets.start, offsets.end);
            if offset != cursor.offset || cursor.truncated_to.is_some() {
                *cursor = Cursor::at(offset);
                self.rejected_until.remove(&partition);
                self.last_records.remove(&partition);
            }
            if was_compacted {
                self.compaction.insert(partition, Compaction::AcceptedUntil(offsets.end));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(offsets: std::ops::Range<i64>) -> Log {
        Log { cluster_id: "c".into(), topic_id: "t".into(), offsets: vec![Some(offsets)], replicas: 1, brokers: 1 }
    }

    fn position(offset: i64) -> Position {
        Position {
            cursors: [(0, Cursor::at(offset))].into(),
            has_understood: true,
            first_partitions: 1,
            ..Position::new(&log(0..0))
        }
    }

    #[test]
    fn either_end_of_the_log_is_no_gap() {
        assert_eq!([5, 9].map(|offset| position(offset).find_gap(&log(5..9))), [None, None]);
    }

    #[test]
    fn a_topic_that_gets_an_id_is_the_same_and_then_keeps_that_id() {
        let mut position = Position { topic_id: NO_ID.into(), ..position(7) };
        assert_eq!(position.find_gap(&log(0..9)), None);
        let recreated = Log { topic_id: "other".into(), ..log(0..9) };
        assert!(position.find_gap(&recreated).is_some());
        position.move_to(&recreated);
        assert_eq!((position.find_gap(&recreated), position.cursors[&0].offset), (None, 7));
    }

    #[test]
    fn a_truncation_stays_a_gap_when_the_log_grows_back() {
        let mut position = position(10);
        assert!(position.find_gap(&log(0..4)).is_some());
        assert!(position.find_gap(&log(0..50)).is_some());
        position.accept_gap(&log(0..50));
        assert_eq!((position.find_gap(&log(0..50)), position.cursors[&0].offset), (None, 4));
    }
}
