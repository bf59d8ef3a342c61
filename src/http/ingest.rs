//! The routes that change the store. Each answers only once its change is on disk and visible.

use std::sync::LazyLock;

use axum::extract::{Path, RawQuery, State};
use axum::http::HeaderMap;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OwnedSemaphorePermit;

use super::body::{BodyKind, Upload};
use super::guard::Grant;
use super::{App, Shared};
use crate::error::{Result, invalid};
use crate::event::{Batch, Decoder, Mapping, Origin, Schema};
use crate::limits;
use crate::node::Operation;
use crate::query::user::UserAnswer;
use crate::query::{Access, Endpoint, NoParameters, Spec, help};
use crate::shard::{BitCounts, CheckInRequest, LeftOut};
use crate::source::watch_fields;

const ERRORS_SHOWN: usize = 100;

pub(super) static EVENTS: LazyLock<Endpoint> = LazyLock::new(|| {
    let about = "Folds events, and answers once they are on disk and visible";
    Endpoint::new::<NoParameters>(Spec { name: "events", path: "events", about, access: Access::Write })
});

pub(super) static CHECK_IN: LazyLock<Endpoint> = LazyLock::new(|| {
    let about = "Marks today, or a past date, for a user. `first_today` is true for exactly one call for each date";
    Endpoint::new::<CheckInRequest>(Spec { name: "checkin", path: "users/{id}/checkin", about, access: Access::Write })
});

#[derive(Deserialize, JsonSchema)]
struct EraseRequest {
    #[schemars(description = help::ID)]
    id: String,
    /// true erases an id that the store has never seen, which is otherwise 404
    #[serde(default)]
    unknown: bool,
}

pub(super) static ERASE: LazyLock<Endpoint> = LazyLock::new(|| {
    let about = "Removes the id's text from the store. Past counts stay";
    Endpoint::new::<EraseRequest>(Spec { name: "erase", path: "users/{id}", about, access: Access::Admin })
});

#[derive(Serialize, JsonSchema)]
pub(super) struct LineError {
    line: u64,
    reason: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Receipt {
    accepted: u64,
    rejected: u64,
    skipped: u64,
    /// The first hundred.
    errors: Vec<LineError>,
}

pub(super) async fn events(
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    headers: HeaderMap,
    body: Upload,
) -> Result<Json<Receipt>> {
    grant.require(EVENTS.spec.access)?;
    let body = Posted::read(&app, &headers, body, limits::BODY_BYTES).await?;
    let receipt = app.blocking(move |app| {
        let make = |schema: &Schema| Mapping::new(&app.node.settings.input, schema);
        let mapping = app.mapping.get(app.node.service.current_schema(), make)?;
        let body = body.decompressed()?;
        let batch = body.decode(app, &mapping, &[]);
        body.fold(app, &mapping, batch)
    });
    receipt.await.map(Json)
}

/// A body of events, with its share of the memory for bodies.
pub(super) struct Posted {
    pub bytes: Vec<u8>,
    /// What it may expand to, while it is still compressed.
    limit: Option<usize>,
    permit: OwnedSemaphorePermit,
}

impl Posted {
    pub async fn read(app: &App, headers: &HeaderMap, body: Upload, limit: usize) -> Result<Self> {
        let kind = match headers.get("content-encoding").map(|name| name.as_bytes()) {
            None | Some(b"identity") => BodyKind::Plain,
            Some(b"gzip" | b"zstd") => BodyKind::Compressed,
            Some(_) => return Err(invalid("Content-Encoding: use gzip or zstd")),
        };
        let (bytes, permit) = app.read_body_as(body, limit, kind).await?;
        Ok(Self { bytes, limit: (kind == BodyKind::Compressed).then_some(limit), permit })
    }

    pub fn decompressed(mut self) -> Result<Self> {
        if let Some(limit) = self.limit.take() {
            self.bytes = super::body::decompress(self.bytes, limit)?;
            drop(self.permit.split(self.permit.num_permits().saturating_sub(self.bytes.len())));
        }
        Ok(self)
    }

    /// `given` has paths with the values of records that lack them.
    pub fn decode(&self, app: &App, mapping: &Mapping, given: &[(&str, &str)]) -> Batch {
        let now = app.node.service.clock.millis();
        let mut decoder = Decoder::new(mapping, "http", now);
        for (path, text) in given {
            decoder.give(path, text);
        }
        decoder.reserve(self.bytes.len());
        decoder.text(&self.bytes, Origin { time: Some(now), ..Origin::line(1) });
        decoder.finish()
    }

    pub fn fold(self, app: &App, mapping: &Mapping, batch: Batch) -> Result<Receipt> {
        drop(self.bytes);
        watch_fields(mapping, &batch);
        let mut counts = batch.counts;
        let mut rejected: Vec<_> = batch.rejected.iter().take(ERRORS_SHOWN).cloned().collect();
        let LeftOut { refused, duplicates } = app.node.ingest(batch)?;
        drop(self.permit);
        for _ in &refused {
            counts.refuse_one();
        }
        rejected.extend(refused);
        let errors = rejected
            .into_iter()
            .take(ERRORS_SHOWN)
            .map(|record| LineError { line: record.position, reason: record.reason });
        Ok(Receipt {
            accepted: counts.accepted - duplicates,
            rejected: counts.rejected_total(),
            skipped: counts.skipped_total() + duplicates,
            errors: errors.collect(),
        })
    }
}

pub(super) async fn check_in(
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    Path(id): Path<String>,
    query: RawQuery,
) -> Result<Json<UserAnswer>> {
    grant.require(CHECK_IN.spec.access)?;
    let request: CheckInRequest = CHECK_IN.read(&super::questions::params(query).with("id", id))?;
    app.blocking(move |app| app.node.check_in(&request)).await.map(Json)
}

pub(super) async fn erase(
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    Path(id): Path<String>,
    query: RawQuery,
) -> Result<Json<Value>> {
    grant.require(ERASE.spec.access)?;
    let EraseRequest { id, unknown } = ERASE.read(&super::questions::params(query).with("id", id))?;
    app.blocking(move |app| app.node.perform(&Operation::Erase { id, unknown })).await?;
    Ok(Json(json!({ "erased": true })))
}

pub(super) async fn operation(
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    body: Upload,
) -> Result<Json<Value>> {
    grant.require(Access::Admin)?;
    let operation = serde_json::from_slice(&app.read_body(body, limits::RECORD_BYTES).await?.0).map_err(invalid)?;
    app.blocking(move |app| app.node.perform(&operation)).await.map(Json)
}

/// A part of `import redis://…`.
pub(super) async fn bits(
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    body: Upload,
) -> Result<Json<BitCounts>> {
    grant.require(Access::Admin)?;
    let (bytes, _permit) = app.read_body(body, limits::BODY_BYTES).await?;
    let (bits, is_dry_run) = postcard::from_bytes(&bytes).map_err(invalid)?;
    app.blocking(move |app| app.node.add_bits(bits, is_dry_run)).await.map(Json)
}
