//! Questions about the store's own records: its metadata, its counts, what it rejected, and its positions.

use std::collections::BTreeMap;

use chrono::{DateTime, SecondsFormat};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::Collected;
use super::{Context, DEFAULT_LIMIT, Name, NoParameters, Question, Reader, Spec, help};
use crate::error::Result;
use crate::event::{NamedPosition, Reason, Rejected, Skip};
use crate::limits;
use crate::store::Metadata;

/// The metadata of all shards, from which every other question is planned.
pub struct AllMetadata;

impl Question for AllMetadata {
    const SPEC: Spec = Spec::internal("metadata");
    type Request = NoParameters;
    type Partial = Metadata;
    type Answer = Metadata;

    fn plan(_: &NoParameters, _: &Context) -> Result<Self> {
        Ok(Self)
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn partial(&self, reader: &Reader) -> Result<Metadata> {
        Ok(reader.metadata.clone())
    }

    fn finish(self, metadata: Metadata, _: &Context) -> Result<Metadata> {
        Ok(metadata)
    }
}

pub struct Status;

#[derive(Serialize, JsonSchema)]
pub struct StatusAnswer {
    /// Accepted since the store was created.
    pub events: u64,
    pub rejected: BTreeMap<&'static str, u64>,
    pub skipped: BTreeMap<&'static str, u64>,
    pub users: u64,
    /// Ever seen, whether they follow a user or not.
    #[serde(skip_serializing_if = "is_zero")]
    pub guests: u64,
    /// The ids that are linked to a user.
    #[serde(skip_serializing_if = "is_zero")]
    pub links: u64,
    /// Combinations of an event and dimension values.
    pub series: u32,
    pub newest_event: Option<String>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl From<&Metadata> for StatusAnswer {
    fn from(metadata: &Metadata) -> Self {
        let people = &metadata.people;
        Self {
            events: metadata.counts.accepted.saturating_sub(people.duplicates),
            rejected: Reason::NAMES.into_iter().zip(metadata.counts.rejected).collect(),
            skipped: Skip::NAMES
                .into_iter()
                .zip(metadata.counts.skipped)
                .chain([("duplicate", people.duplicates)])
                .collect(),
            users: metadata.users - people.foreign_users,
            guests: people.counts.guests,
            links: people.counts.links,
            series: metadata.leaves,
            newest_event: metadata.newest.map(|second| instant(second * 1000)),
        }
    }
}

impl Question for Status {
    const SPEC: Spec = Spec::new("status", "How many records were accepted, rejected and skipped");
    type Request = NoParameters;
    type Partial = Metadata;
    type Answer = StatusAnswer;

    fn plan(_: &NoParameters, _: &Context) -> Result<Self> {
        Ok(Self)
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn partial(&self, reader: &Reader) -> Result<Metadata> {
        AllMetadata.partial(reader)
    }

    fn finish(self, metadata: Metadata, _: &Context) -> Result<StatusAnswer> {
        Ok((&metadata).into())
    }
}

pub fn instant(millis: i64) -> String {
    DateTime::from_timestamp_millis(millis).unwrap_or_default().to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RejectedRequest {
    #[schemars(description = help::LIMIT, range(min = 1, max = limits::RANKED_ROWS))]
    pub limit: Option<usize>,
}

pub struct LatestRejected {
    limit: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct RejectedRow {
    pub at: String,
    pub source: String,
    pub position: String,
    pub reason: String,
    /// Its first kibibyte.
    pub record: String,
}

#[derive(Serialize, JsonSchema)]
pub struct RejectedAnswer {
    pub rows: Vec<RejectedRow>,
}

impl Question for LatestRejected {
    const SPEC: Spec = Spec::new("rejected", "The latest rejected records, newest first").about_people("rejected");
    type Request = RejectedRequest;
    type Partial = Collected<Rejected>;
    type Answer = RejectedAnswer;

    fn plan(request: &RejectedRequest, _: &Context) -> Result<Self> {
        Ok(Self { limit: request.limit.unwrap_or(DEFAULT_LIMIT) })
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        Ok(Collected(reader.snapshot.rejected()?.into_iter().rev().take(self.limit).collect()))
    }

    fn finish(self, Collected(mut records): Self::Partial, _: &Context) -> Result<RejectedAnswer> {
        records.sort_by_key(|record| std::cmp::Reverse(record.at));
        let row = |record: Rejected| RejectedRow {
            at: instant(record.at),
            position: record.place(),
            record: String::from_utf8_lossy(&record.record).into(),
            source: record.source,
            reason: record.reason,
        };
        Ok(RejectedAnswer { rows: records.into_iter().take(self.limit).map(row).collect() })
    }
}

/// The stored positions whose names start with some bytes.
pub struct Positions(Vec<u8>);

impl Question for Positions {
    const SPEC: Spec = Spec::internal("positions");
    type Request = Vec<u8>;
    type Partial = Collected<NamedPosition>;
    type Answer = Vec<NamedPosition>;

    fn plan(prefix: &Vec<u8>, _: &Context) -> Result<Self> {
        Ok(Self(prefix.clone()))
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        reader.snapshot.positions(&self.0).map(Collected)
    }

    fn finish(self, positions: Self::Partial, _: &Context) -> Result<Self::Answer> {
        Ok(positions.0)
    }
}

/// Whether an id is a user's, erased or not, or is in a rejected record.
pub struct KnowsId(String);

impl Question for KnowsId {
    const SPEC: Spec = Spec::internal("knows-id");
    type Request = String;
    type Partial = bool;
    type Answer = bool;

    fn plan(id: &String, _: &Context) -> Result<Self> {
        Ok(Self(id.clone()))
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn partial(&self, reader: &Reader) -> Result<bool> {
        let user = reader.snapshot.store.manifest.hash_key.fingerprint(&self.0);
        let is_shared = reader.snapshot.identity(user.into())?.is_some_and(|identity| identity.is_shared);
        if is_shared || reader.snapshot.user_number(user)?.is_some() {
            return Ok(true);
        }
        Ok(reader.snapshot.rejected()?.iter().any(|record| record.mentions(&self.0, user)))
    }

    fn finish(self, is_known: bool, _: &Context) -> Result<bool> {
        Ok(is_known)
    }
}
