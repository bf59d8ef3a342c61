//! A topic, and places in it, as plain data.

use std::ops::Range;

use serde::{Deserialize, Serialize};

const NO_EPOCH: i32 = -1;
/// The id of every topic on brokers that give topics none.
pub const NO_ID: &str = "AAAAAAAAAAAAAAAAAAAAAA";

/// An upgrade of the brokers gives a topic its id, and leaves it the same topic.
pub fn is_same_topic(id: &str, other: &str) -> bool {
    id == other || id == NO_ID || other == NO_ID
}

/// The next offset to read in one partition. It is stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub offset: i64,
    /// The leader epoch of the record before `offset`.
    pub epoch: i32,
    /// Set, and kept until accepted, once the log was seen to end before `offset`: it will grow past it again.
    pub truncated_to: Option<i64>,
}

impl Cursor {
    pub fn at(offset: i64) -> Self {
        Self { offset, epoch: NO_EPOCH, truncated_to: None }
    }
}

/// A session reads this record again first. A broker that was restored from a snapshot hands out the same offsets and
/// leader epochs a second time, so only the record itself shows that the log is another. It is stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastRecord {
    pub offset: i64,
    pub timestamp: Option<i64>,
}

/// A topic as its brokers describe it.
#[derive(Clone, Debug)]
pub struct Log {
    pub cluster_id: String,
    pub topic_id: String,
    /// By partition: the first offset and the one after the last; `None` while it has no leader that answers.
    pub offsets: Vec<Option<Range<i64>>>,
    /// The fewest that a partition has.
    pub replicas: usize,
    pub brokers: usize,
}

impl Log {
    /// A partition that does not exist is empty.
    pub fn offsets_of(&self, partition: i32) -> Option<Range<i64>> {
        self.offsets.get(partition as usize).cloned().unwrap_or(Some(0..0))
    }

    pub fn is_empty(&self) -> bool {
        self.offsets.iter().all(|offsets| offsets.as_ref().is_some_and(|offsets| offsets.end == 0))
    }

    pub fn has_all_leaders(&self) -> bool {
        !self.offsets.contains(&None)
    }
}
