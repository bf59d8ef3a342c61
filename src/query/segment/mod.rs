//! Segments: sets of users, written as expressions. Users are disjoint across shards, so each shard evaluates
//! the whole expression on its own.

mod evaluate;
mod ids;
mod parse;
mod steps;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use evaluate::Narrowing;
pub use ids::{ExportCheck, IdStream};
pub(super) use steps::parse_steps;

use super::funnel::Attempts;
use super::merge::Truncatable;
use super::select::Filter;
use super::{Context, Figure, Name, Question, Reader, Spec, help, is_false};
use crate::calendar::Days;
use crate::error::{Result, unless_unknown};
use crate::shape::Who;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SegmentRequest {
    /// A segment, such as: new(2026-03) and not did(purchase, -29d..today)
    pub q: String,
    #[schemars(description = help::WHO)]
    pub who: Option<Who>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Or,
    Xor,
    And,
}

#[derive(Debug)]
pub enum Segment {
    /// Without days, ever.
    Did(Filter, Option<Days>),
    New(Days),
    AtLeast(u64, Filter, Days),
    Flag(String),
    Trait {
        name: String,
        value: String,
    },
    User(String),
    /// Those who reach the last step.
    Funnel(Attempts),
    Not(Box<Segment>),
    Joined(Operator, Vec<Segment>),
}

impl Segment {
    /// The parameter `segment` of another question.
    pub(super) fn narrowing(text: &Option<String>, context: &Context) -> Result<Option<Self>> {
        let Some(text) = text else { return Ok(None) };
        Self::parse(text, context).map(Some).map_err(|error| error.about("segment"))
    }

    fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Not(inner) => inner.leaves(),
            Self::Joined(_, parts) => parts.iter().flat_map(Self::leaves).collect(),
            _ => vec![self],
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SegmentAnswer {
    pub users: Figure,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

pub struct SegmentSize {
    segment: Segment,
    who: Who,
}

impl Segment {
    pub(super) fn names(&self) -> Vec<Name> {
        let mut names = Vec::new();
        for leaf in self.leaves() {
            match leaf {
                Self::Did(filter, _) | Self::AtLeast(_, filter, _) => names.extend(filter.names()),
                Self::Flag(flag) => names.push(Name::Flag(flag.clone())),
                Self::Trait { name, value } => {
                    names.push(Name::Trait { name: name.clone(), value: Some(value.clone()) })
                }
                Self::Funnel(attempts) => names.extend(attempts.names()),
                Self::User(_) => names.push(Name::User),
                _ => {}
            }
        }
        names
    }
}

impl Question for SegmentSize {
    const SPEC: Spec = Spec::new("segment", "How many users a segment has");
    type Request = SegmentRequest;
    type Partial = Truncatable<Figure>;
    type Answer = SegmentAnswer;

    fn plan(request: &SegmentRequest, context: &Context) -> Result<Self> {
        let segment = Segment::parse(&request.q, context).map_err(|error| error.about("q"))?;
        Ok(Self { segment, who: context.who(request.who)? })
    }

    fn names(&self) -> Vec<Name> {
        self.segment.names()
    }

    fn who(&self) -> Option<Who> {
        Some(self.who)
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let users = unless_unknown(self.segment.users(reader))?;
        Ok(Truncatable { value: users.map(|users| users.cardinality()), truncated: self.segment.is_truncated(reader)? })
    }

    fn finish(self, merged: Self::Partial, _: &Context) -> Result<SegmentAnswer> {
        Ok(SegmentAnswer { users: merged.value, truncated: merged.truncated })
    }
}
