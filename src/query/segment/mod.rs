//! Segments: sets of users, written as expressions. Users are disjoint across shards, so each shard evaluates
//! the whole expression on its own.

mod evaluate;
mod ids;
mod parse;

use schemars::JsonSchema;
use serde::Serialize;

pub(super) use evaluate::Narrowing;
pub use ids::{ExportCheck, IdStream};

use super::select::Filter;
use super::{Context, Figure, Name, Param, Params, Question, Reader, Spec, is_false};
use crate::calendar::Days;
use crate::error::{Result, unless_unknown};

const QUERY: Param = Param::new("q", "A segment, such as: new(2026-03) and not did(purchase, -29d..today)").required();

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
    User(String),
    Not(Box<Segment>),
    Joined(Operator, Vec<Segment>),
}

impl Segment {
    pub(super) fn from_param(params: &Params, name: &str, context: &Context) -> Result<Option<Self>> {
        params.get(name).map(|text| Self::parse(text, context).map_err(|error| error.about(name))).transpose()
    }

    fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Not(inner) => inner.leaves(),
            Self::Joined(_, parts) => parts.iter().flat_map(Self::leaves).collect(),
            _ => vec![self],
        }
    }

    pub(super) fn names_user(&self) -> bool {
        self.leaves().iter().any(|leaf| matches!(leaf, Self::User(_)))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SegmentAnswer {
    pub users: Figure,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

impl Question for Segment {
    const SPEC: Spec = Spec::new("segment", "How many users a segment has", &[QUERY]);
    type Partial = (Figure, bool);
    type Answer = SegmentAnswer;

    fn plan(params: &Params, context: &Context) -> Result<Self> {
        Self::parse(params.get("q").unwrap_or_default(), context).map_err(|error| error.about("q"))
    }

    fn names(&self) -> Vec<Name> {
        let mut names = Vec::new();
        for leaf in self.leaves() {
            match leaf {
                Self::Did(filter, _) | Self::AtLeast(_, filter, _) => names.extend(filter.names()),
                Self::Flag(flag) => names.push(Name::Flag(flag.clone())),
                _ => {}
            }
        }
        names
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        Ok((unless_unknown(self.users(reader))?.map(|users| users.cardinality()), self.is_truncated(reader)?))
    }

    fn finish(self, (users, truncated): Self::Partial, _: &Context) -> Result<SegmentAnswer> {
        Ok(SegmentAnswer { users, truncated })
    }
}
