//! Every question by name, for the callers that only know one at run time.

use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;

use super::Service;
use crate::codec;
use crate::error::{Result, invalid};
use crate::query::records::{KnowsId, LatestRejected, Positions, Status, Survey};
use crate::query::{self, Answered, Context, Params, Question, Request, Reservation, Spec};
use crate::store::Snapshot;

type Partial = fn(&Request, &Snapshot) -> Result<Vec<u8>>;

pub struct Listed {
    pub spec: Spec,
    /// The answer as JSON.
    pub answer: fn(&Service, &Context, Params) -> Result<Vec<u8>>,
    pub schema: fn(&mut SchemaGenerator) -> schemars::Schema,
    partial: Partial,
}

const fn listed<Q: Question<Answer: Serialize + JsonSchema>>() -> Listed {
    Listed {
        spec: Q::SPEC,
        answer: |service, context, params| {
            Ok(serde_json::to_vec(&service.answer_in::<Q>(context, params)?).expect("an answer is plain data"))
        },
        schema: SchemaGenerator::subschema_for::<Answered<Q::Answer>>,
        partial: partial::<Q>,
    }
}

pub static QUESTIONS: [Listed; 15] = [
    listed::<query::active::Active>(),
    listed::<query::lifecycle::Lifecycle>(),
    listed::<query::retention::Retention>(),
    listed::<query::stickiness::Stickiness>(),
    listed::<query::uniques::Uniques>(),
    listed::<query::pages::Pages>(),
    listed::<query::compare::Compare>(),
    listed::<query::online::Online>(),
    listed::<query::segment::Segment>(),
    listed::<query::user::User>(),
    listed::<query::user_days::UserDays>(),
    listed::<query::leaderboard::Leaderboard>(),
    listed::<query::catalog::Catalog>(),
    listed::<Status>(),
    listed::<LatestRejected>(),
];

fn partial<Q: Question>(request: &Request, snapshot: &Snapshot) -> Result<Vec<u8>> {
    let question = query::plan::<Q>(&request.params, &request.context)?;
    Ok(codec::encode(&query::read(&question, snapshot, &request.context, &Reservation::default())?))
}

/// One shard's encoded partial, for another node.
pub fn encoded_partial(request: &Request, snapshot: &Snapshot) -> Result<Vec<u8>> {
    fn internal<Q: Question>() -> (&'static str, Partial) {
        (Q::SPEC.name, partial::<Q>)
    }
    let internal = [
        internal::<Survey>(),
        internal::<Positions>(),
        internal::<KnowsId>(),
        internal::<query::checkin::CheckinState>(),
        internal::<query::segment::ExportCheck>(),
    ];
    let mut all = QUESTIONS.iter().map(|listed| (listed.spec.name, listed.partial)).chain(internal);
    let (_, partial) = all.find(|(name, _)| *name == request.question).ok_or_else(|| invalid("no such question"))?;
    partial(request, snapshot)
}
