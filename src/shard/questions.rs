//! Every question by name, for the callers that only know one at run time.

use std::sync::LazyLock;

use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;

use super::Service;
use crate::codec;
use crate::error::{Result, invalid};
use crate::query::segment::SegmentRequest;
use crate::query::{self, Access, Answered, Context, Endpoint, IdStream, Params, Question, Reservation, ShardRequest};
use crate::store::Snapshot;

/// Those that users ask. Each is a route, a subcommand of `query`, and an entry in the OpenAPI description.
pub static QUESTIONS: LazyLock<Vec<PublicQuestion>> = LazyLock::new(|| {
    vec![
        public::<query::active::Active>(),
        public::<query::lifecycle::Lifecycle>(),
        public::<query::retention::Retention>(),
        public::<query::stickiness::Stickiness>(),
        public::<query::funnel::Funnel>(),
        public::<query::sessions::Sessions>(),
        public::<query::revenue::Revenue>(),
        public::<query::ltv::Ltv>(),
        public::<query::uniques::Uniques>(),
        public::<query::pages::Pages>(),
        public::<query::compare::Compare>(),
        public::<query::online::Online>(),
        public::<query::segment::SegmentSize>(),
        public::<query::user::User>(),
        public::<query::user_days::UserDays>(),
        public::<query::user_events::UserEvents>(),
        public::<query::leaderboard::Leaderboard>(),
        public::<query::rewards::Rewards>(),
        public::<query::erasures::Erasures>(),
        public::<query::catalog::Catalog>(),
        public::<query::records::Status>(),
        public::<query::records::LatestRejected>(),
    ]
});

/// Those that only Tallyfold itself asks.
static INTERNAL: &[ShardQuestion] = &[
    for_shards::<query::records::AllMetadata>(),
    for_shards::<query::records::Positions>(),
    for_shards::<query::records::KnowsId>(),
    for_shards::<query::known_dates::KnownBits>(),
    for_shards::<query::checkin::CheckinState>(),
    for_shards::<query::segment::ExportCheck>(),
    for_shards::<query::export::Export>(),
];

/// The export of a segment's ids, which is a stream and not an answer.
pub static SEGMENT_USERS: LazyLock<Endpoint> = LazyLock::new(|| Endpoint::new::<SegmentRequest>(IdStream::SPEC));

/// Fails unless the caller has this access.
pub type AccessCheck<'a> = &'a dyn Fn(Access) -> Result<()>;

pub struct PublicQuestion {
    pub endpoint: Endpoint,
    pub answer_schema: fn(&mut SchemaGenerator) -> schemars::Schema,
    answer: fn(&Endpoint, &Service, &Params, AccessCheck) -> Result<Vec<u8>>,
    for_shards: ShardQuestion,
}

struct ShardQuestion {
    name: &'static str,
    read: fn(&ShardRequest, &Snapshot) -> Result<Vec<u8>>,
}

impl PublicQuestion {
    pub fn named(name: &str) -> Option<&'static Self> {
        QUESTIONS.iter().find(|question| question.endpoint.spec.name == name)
    }

    /// The answer as JSON.
    pub fn answer(&self, service: &Service, params: &Params, check_access: AccessCheck) -> Result<Vec<u8>> {
        (self.answer)(&self.endpoint, service, params, check_access)
    }
}

fn public<Q: Question<Request: JsonSchema, Answer: Serialize + JsonSchema>>() -> PublicQuestion {
    PublicQuestion {
        endpoint: Endpoint::new::<Q::Request>(Q::SPEC),
        answer_schema: SchemaGenerator::subschema_for::<Answered<Q::Answer>>,
        answer: |endpoint, service, params, check_access| {
            let request = endpoint.read(params)?;
            let context: Context = service.context()?;
            let answered = service.answer_if_allowed::<Q>(&context, &request, check_access)?;
            Ok(serde_json::to_vec(&answered).expect("an answer is plain data"))
        },
        for_shards: for_shards::<Q>(),
    }
}

const fn for_shards<Q: Question>() -> ShardQuestion {
    ShardQuestion {
        name: Q::SPEC.name,
        read: |request, snapshot| {
            let question = request.plan::<Q>()?;
            Ok(codec::encode(&query::read(&question, snapshot, &request.context, &Reservation::default())?))
        },
    }
}

/// One shard's encoded partial, for another node.
pub fn encoded_partial(request: &ShardRequest, snapshot: &Snapshot) -> Result<Vec<u8>> {
    let mut all = INTERNAL.iter().chain(QUESTIONS.iter().map(|question| &question.for_shards));
    let question = all.find(|question| question.name == request.question).ok_or_else(|| invalid("no such question"))?;
    (question.read)(request, snapshot)
}
