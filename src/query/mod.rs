//! The questions, one a file. Each is planned once, read from every shard as a partial, merged, and finished.
//!
//! Shards hold disjoint users and disjoint pages, so counts add and sketches merge.

pub mod active;
mod allowance;
pub mod catalog;
pub mod checkin;
pub mod compare;
mod earlier;
pub mod leaderboard;
pub mod lifecycle;
mod merge;
pub mod online;
pub mod pages;
mod params;
mod reader;
pub mod records;
pub mod retention;
pub mod segment;
mod select;
pub mod stickiness;
mod tally;
pub mod uniques;
pub mod user;
pub mod user_days;
mod warnings;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use allowance::{Deadline, Reservation};
pub use merge::Merge;
pub use params::{Param, Params};
pub use reader::Reader;
pub use records::Survey;
pub use segment::IdStream;
pub use user::Reward;
pub use warnings::{Answered, Name, Notes};

use crate::calendar::{Calendar, Day, Window};
use crate::error::Result;
use crate::event::Schema;
use crate::store::{Outline, Snapshot};

/// What a token has to open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Anything about one person.
    Admin,
}

impl Access {
    /// The setting that opens it.
    pub fn token(self) -> &'static str {
        ["auth.read_token", "auth.write_token", "auth.admin_token"][self as usize]
    }
}

/// The one definition from which the route, the command and the OpenAPI description follow.
pub struct Spec {
    pub name: &'static str,
    /// Under `/v1/`. `{id}` is the parameter `id`.
    pub path: &'static str,
    pub about: &'static str,
    pub access: Access,
    pub params: &'static [Param],
}

impl Spec {
    const fn new(name: &'static str, about: &'static str, params: &'static [Param]) -> Self {
        Self { name, path: name, about, access: Access::Read, params }
    }

    const fn about_people(self, path: &'static str) -> Self {
        Self { path, access: Access::Admin, ..self }
    }

    /// A segment that names a user tells about that user, even as a count.
    pub fn access_for(&self, params: &Params, context: &Context) -> Access {
        let names_user =
            |name| segment::Segment::from_param(params, name, context).ok().flatten().is_some_and(|s| s.names_user());
        if names_user("q") || names_user("segment") { Access::Admin } else { self.access }
    }
}

pub trait Question: Sized {
    const SPEC: Spec;
    type Partial: Merge + Serialize + DeserializeOwned;
    type Answer;

    fn plan(params: &Params, context: &Context) -> Result<Self>;
    /// The answer warns of those that no shard knows.
    fn names(&self) -> Vec<Name> {
        Vec::new()
    }
    fn partial(&self, reader: &Reader) -> Result<Self::Partial>;
    fn finish(self, merged: Self::Partial, context: &Context) -> Result<Self::Answer>;
}

pub fn plan<Q: Question>(params: &Params, context: &Context) -> Result<Q> {
    params.check(&Q::SPEC)?;
    Q::plan(params, context)
}

/// One shard's part of an answer.
pub fn read<Q: Question>(
    question: &Q,
    snapshot: &Snapshot,
    context: &Context,
    memory: &Reservation,
) -> Result<(Q::Partial, Notes)> {
    let reader = Reader::new(snapshot, context, memory);
    for name in question.names() {
        reader.look_up(name)?;
    }
    let partial = question.partial(&reader)?;
    Ok((partial, reader.notes.take()))
}

/// Everything that a plan depends on, so that every node makes the same one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Context {
    pub schema: Schema,
    pub rewards: Vec<Reward>,
    /// In seconds.
    pub now: i64,
    pub deadline: Deadline,
    /// How many cells an answer may have.
    pub cell_limit: usize,
    /// How many event names a shard takes.
    pub series_budget: u32,
    /// Of all shards together.
    pub outline: Outline,
}

impl Context {
    /// For a store without events, which is enough to check how a question is written.
    pub fn empty(schema: Schema, now: i64) -> Self {
        Self {
            schema,
            rewards: Vec::new(),
            now,
            deadline: std::time::Duration::MAX.into(),
            cell_limit: crate::limits::CELLS,
            series_budget: 0,
            outline: Outline::default(),
        }
    }

    pub fn calendar(&self) -> Calendar {
        self.schema.calendar
    }

    pub fn today(&self) -> Day {
        self.calendar().day_at(self.now)
    }

    pub fn has_begun(&self, window: Window) -> bool {
        self.calendar().first_second(window) <= self.now
    }

    /// Whether the window has begun as far as the store can tell, which is no further than its newest event.
    pub fn has_reached(&self, window: Window) -> bool {
        self.has_begun(window) && Some(self.calendar().first_second(window)) <= self.outline.newest
    }

    /// Whether the window has ended, and did so by the end of the newest event's day.
    pub fn has_seen_end(&self, window: Window) -> bool {
        let last_day = self.outline.newest.map(|second| self.calendar().day_at(second));
        self.has_ended(window) && self.has_reached(window) && Some(self.calendar().days(window).last) <= last_day
    }

    pub fn has_ended(&self, window: Window) -> bool {
        self.has_begun(self.calendar().next(window))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub question: String,
    pub params: Params,
    pub context: Context,
}

/// A count, or `None` where the store does not know it.
pub type Figure = Option<u64>;

fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn is_false(flag: &bool) -> bool {
    !flag
}
