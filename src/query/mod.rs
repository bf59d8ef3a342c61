//! The questions, one a file. Each is planned once, read from every shard as a partial, merged, and finished.
//!
//! Shards hold disjoint users and disjoint pages, so counts add and sketches merge.
//!
//! To add a question, write its file with a [`Question`], name the module below, and add it to `QUESTIONS` in
//! `shard/questions.rs`. Its route, its subcommand and its OpenAPI entry follow. `online.rs` is a short example.

pub mod active;
mod allowance;
mod breakdown;
pub mod catalog;
pub mod checkin;
mod cohorts;
pub mod compare;
mod context;
mod dates;
mod earlier;
mod endpoint;
pub mod erasures;
pub mod export;
pub mod funnel;
pub mod help;
mod journeys;
pub mod known_dates;
pub mod leaderboard;
pub mod lifecycle;
pub mod ltv;
mod merge;
mod money;
pub mod online;
pub mod pages;
mod range;
mod reader;
pub mod records;
pub mod retention;
pub mod revenue;
pub mod rewards;
pub mod segment;
mod select;
pub mod sessions;
pub mod stickiness;
mod tally;
mod traits;
mod trend;
pub mod uniques;
pub mod user;
pub mod user_days;
pub mod user_events;
mod warnings;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use allowance::{Deadline, Reservation};
pub use context::Context;
pub use endpoint::{Access, Endpoint, Parameter, Params, Spec};
pub use merge::Merge;
pub use money::Money;
pub use range::{Bound, Range};
pub use reader::Reader;
pub use records::AllMetadata;
pub use segment::IdStream;
pub use select::BY_EVENT;
pub use warnings::{Answered, Name, Notes};

use crate::error::{Result, invalid};
use crate::shape::Who;
use crate::store::Snapshot;

/// The type that implements this is the plan: the request, checked and with its windows worked out.
pub trait Question: Sized {
    const SPEC: Spec;
    /// Its fields are the parameters, and their comments the help; see `endpoint.rs`. Their bounds are checked where
    /// text is read, so code that builds a request has to keep to them.
    type Request: Serialize + DeserializeOwned;
    /// One shard's share of the answer.
    type Partial: Merge + Serialize + DeserializeOwned;
    type Answer;

    /// Must depend on nothing else, as every node of a cluster makes the plan for itself.
    fn plan(request: &Self::Request, context: &Context) -> Result<Self>;
    /// All that it names, its segment's names too. The answer warns of those that no shard knows, and naming a user
    /// needs the admin token.
    fn names(&self) -> Vec<Name>;
    fn partial(&self, reader: &Reader) -> Result<Self::Partial>;
    fn finish(self, merged: Self::Partial, context: &Context) -> Result<Self::Answer>;

    /// Whom it counts, if it takes `who`. Any other question is about users' own events.
    fn who(&self) -> Option<Who> {
        None
    }

    /// A segment that names a user tells about that user, even as a count.
    fn access(&self) -> Access {
        if self.names().contains(&Name::User) { Access::Admin } else { Self::SPEC.access }
    }
}

/// The request of a question that takes no parameters.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NoParameters {}

/// What a shard gives for a question.
#[derive(Serialize, Deserialize)]
pub struct ShardAnswer<P> {
    pub partial: P,
    pub notes: Notes,
}

impl<P: Merge> Merge for ShardAnswer<P> {
    fn merge(&mut self, other: Self) {
        self.partial.merge(other.partial);
        self.notes.merge(other.notes);
    }
}

pub fn read<Q: Question>(
    question: &Q,
    snapshot: &Snapshot,
    context: &Context,
    memory: &Reservation,
) -> Result<ShardAnswer<Q::Partial>> {
    let reader = Reader::new(snapshot, context, memory, question.who());
    for name in question.names() {
        reader.look_up(name)?;
    }
    let partial = question.partial(&reader)?;
    Ok(ShardAnswer { partial, notes: reader.notes.take() })
}

/// A question as one node puts it to the shards of another.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShardRequest {
    pub question: String,
    /// In JSON, as Postcard cannot hold a struct that is flattened into another.
    request: String,
    pub context: Context,
}

impl ShardRequest {
    pub fn new<Q: Question>(request: &Q::Request, context: &Context) -> Self {
        let request = serde_json::to_string(request).expect("a request is plain data");
        Self { question: Q::SPEC.name.into(), request, context: context.clone() }
    }

    pub fn plan<Q: Question>(&self) -> Result<Q> {
        Q::plan(&serde_json::from_str(&self.request).map_err(invalid)?, &self.context)
    }
}

/// How many rows a ranking has unless `limit` says otherwise.
const DEFAULT_LIMIT: usize = 10;

/// A count, or `None` where the store does not know it.
pub type Figure = Option<u64>;

fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn is_false(flag: &bool) -> bool {
    !flag
}
