//! Who was active in the last minutes.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reader::sum;
use super::{Context, Name, Question, Reader, Spec, help};
use crate::cell::Users;
use crate::error::Result;
use crate::shape::Who;

pub(super) const DEFAULT_MINUTES: usize = 5;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct OnlineRequest {
    /// Default 5, at most 60
    #[schemars(range(min = 1, max = 60))]
    pub minutes: Option<usize>,
    #[schemars(description = help::WHO)]
    pub who: Option<Who>,
}

pub struct Online {
    now: i64,
    minutes: usize,
    who: Who,
}

#[derive(Serialize, JsonSchema)]
pub struct OnlineAnswer {
    pub users: u64,
}

/// Counts whole minutes, from the one that holds the start.
pub(super) fn minutes<'a>(
    reader: &'a Reader,
    now: i64,
    minutes: usize,
) -> impl Iterator<Item = Result<Arc<Users>>> + 'a {
    (now / 60 - minutes as i64..=now / 60).map(|minute| reader.snapshot.users_online(reader.who, minute))
}

impl Question for Online {
    const SPEC: Spec = Spec::new("online", "Users active in the last minutes");
    type Request = OnlineRequest;
    type Partial = u64;
    type Answer = OnlineAnswer;

    fn plan(request: &OnlineRequest, context: &Context) -> Result<Self> {
        Ok(Self {
            who: context.who(request.who)?,
            now: context.now,
            minutes: request.minutes.unwrap_or(DEFAULT_MINUTES),
        })
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn who(&self) -> Option<Who> {
        Some(self.who)
    }

    fn partial(&self, reader: &Reader) -> Result<u64> {
        Ok(sum(minutes(reader, self.now, self.minutes))?.members.cardinality())
    }

    fn finish(self, users: u64, _: &Context) -> Result<OnlineAnswer> {
        Ok(OnlineAnswer { users })
    }
}
