//! Why records are left out, and how many were.

use serde::{Deserialize, Serialize};

use crate::clock::Millis;
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Syntax,
    Time,
    Id,
    Name,
    NoSubject,
    TooLarge,
    Schema,
    Limit,
}

impl Reason {
    pub const NAMES: [&str; 8] = ["syntax", "time", "id", "name", "no_subject", "too_large", "schema", "limit"];

    pub(super) fn because(self, message: impl Into<String>) -> Fault {
        Box::new(Problem { reason: self, message: message.into(), remedy: Remedy::MapFields })
    }
}

/// Boxed, so that a `Result` on the hot path stays small.
pub(super) type Fault = Box<Problem>;

/// What is wrong with a record.
pub(super) struct Problem {
    pub reason: Reason,
    pub message: String,
    pub remedy: Remedy,
}

/// What to advise if nearly all records are rejected like this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    MapFields,
    SetTimeFormat,
}

/// A record left out on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Bot,
    Rule,
    Anonymous,
    Tombstone,
    Range,
}

impl Skip {
    pub const NAMES: [&str; 5] = ["bot", "rule", "anonymous", "tombstone", "range"];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub accepted: u64,
    /// By [`Reason`].
    pub rejected: [u64; Reason::NAMES.len()],
    /// By [`Skip`].
    pub skipped: [u64; Skip::NAMES.len()],
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.accepted = self.accepted.saturating_add(other.accepted);
        for (sum, count) in self.rejected.iter_mut().zip(other.rejected) {
            *sum = sum.saturating_add(count);
        }
        for (sum, count) in self.skipped.iter_mut().zip(other.skipped) {
            *sum = sum.saturating_add(count);
        }
    }

    /// Takes back the acceptance of a record that the store had no room for.
    pub fn refuse_one(&mut self) {
        self.accepted = self.accepted.saturating_sub(1);
        self.rejected[Reason::Limit as usize] += 1;
    }

    pub fn total(&self) -> u64 {
        self.accepted + self.rejected_total() + self.skipped_total()
    }

    pub fn rejected_total(&self) -> u64 {
        self.rejected.iter().sum()
    }

    pub fn skipped_total(&self) -> u64 {
        self.skipped.iter().sum()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejected {
    pub at: Millis,
    /// A topic, a file's name, or `http`.
    pub source: String,
    /// Only a Kafka record has one.
    pub partition: Option<i32>,
    /// The offset of a Kafka record, or a line.
    pub position: u64,
    pub reason: String,
    pub record: Vec<u8>,
    /// Whose it is, where that could be read. Format 1 has no place for it, so it is encoded apart.
    #[serde(skip)]
    pub user: Option<super::Fingerprint>,
}

impl Rejected {
    pub fn place(&self) -> String {
        match self.partition {
            Some(partition) => format!("partition {partition}, offset {}", self.position),
            None => format!("line {}", self.position),
        }
    }

    /// Makes it fit to be stored: short, and without the secrets of URLs.
    pub fn redact(&mut self) {
        let start = &self.record[..self.record.len().min(2 * limits::REJECTED_RECORD_BYTES)];
        self.record = super::url::without_secrets(start);
        self.record.truncate(limits::REJECTED_RECORD_BYTES);
        self.reason = String::from_utf8_lossy(&super::url::without_secrets(self.reason.as_bytes())).into();
    }
}

/// A value as an error message shows it: quoted, escaped and short.
pub(super) fn quoted(value: &str) -> String {
    format!("{:?}", &value[..value.floor_char_boundary(60)])
}
