//! Batches as records of the shuffle topic. The facts of a user or a guest go to the shard of its id. A visit
//! goes to its visitor's shard and, with only what pages need, to its page's, so a busy page loads that one little.
//!
//! A record is a format byte and then items end to end. It stands alone, so a shard can start at any offset.

mod reader;
mod splitter;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use reader::read;
pub use splitter::Splitter;

use crate::clock::Millis;
use crate::codec;
use crate::event::imported::{ImportId, ImportedBlock};
use crate::event::{
    Claim, Conventions, CountedBefore, Counts, Fingerprint, FlagSwitch, Pace, PackedId, Project, Rejected, StoreCommand,
};

const FORMAT: u8 = 2;
/// The shard that keeps what belongs to no user or page: counts, rejected records and positions.
pub const FIRST_SHARD: u32 = 0;

pub fn shard_of_page(page_hash: u64, shards: u32) -> u32 {
    // The buckets use the other bits.
    page_hash as u32 % shards
}

/// What every fact starts with.
#[derive(Serialize, Deserialize)]
struct Head {
    /// Since the fact before it in the record, as a small number takes fewer bytes.
    seconds_later: i64,
    /// Its number within the record.
    combination: u32,
}

/// Postcard would spend ten bytes on each random word.
#[derive(Serialize, Deserialize)]
struct RawFingerprint([[u8; 8]; 2]);

impl From<Fingerprint> for RawFingerprint {
    fn from(fingerprint: Fingerprint) -> Self {
        Self(fingerprint.0.map(u64::to_le_bytes))
    }
}

impl From<RawFingerprint> for Fingerprint {
    fn from(raw: RawFingerprint) -> Self {
        Self(raw.0.map(u64::from_le_bytes))
    }
}

/// A variant is stored as its place in this list, so new ones go last.
#[derive(Serialize, Deserialize)]
enum Item<'a> {
    Combination(&'a str),
    Activity(Head, PackedId<'a>),
    Visit(Head, &'a str, #[serde(serialize_with = "codec::as_bytes")] &'a [u8]),
    Flag(FlagSwitch),
    Claim(Claim),
    Counts(Counts),
    Rejected(Rejected),
    Position(Vec<u8>, Vec<u8>),
    StoreCommand(StoreCommand),
    Pace(Pace),
    // Format 1 has none of these.
    Conventions(Arc<Conventions>),
    Project(Project),
    Imported(ImportedBlock),
    /// Whose the rejected record before it is.
    RejectedUser(Fingerprint),
    Guest(Head, RawFingerprint),
    Link {
        id: RawFingerprint,
        is_alias: bool,
        user: PackedId<'a>,
        at: Millis,
    },
    Offer {
        subject: RawFingerprint,
        is_guest: bool,
        name: u8,
        value: &'a str,
        at: Millis,
    },
    /// When the insert ids after it were read, and by which import.
    Arrival(u32, Option<ImportId>),
    /// The facts after it are of one record, with this insert id.
    InsertId {
        key: [u8; 8],
        second: u32,
        is_counted_here: bool,
    },
    /// The facts after it have none.
    NoInsertId,
    Handover(#[serde(serialize_with = "codec::as_bytes")] &'a [u8]),
    /// Of the activity of a user or a guest before it, unless all of this is nothing.
    Detail {
        milli: u16,
        is_visit: bool,
        is_date_only: bool,
        date_shift: i16,
        page: &'a str,
    },
    /// The visit before it has neither a user nor a guest.
    Anonymous,
    /// Of the activity or the anonymous visit before it.
    Amount(Option<i64>, &'a str),
    CountedBefore(CountedBefore),
    /// With the hash of its visitor. Another shard has the rest of the visit.
    PageView(Head, &'a str, [u8; 8]),
}
