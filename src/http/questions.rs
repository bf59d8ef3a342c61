//! A route for each question.

use axum::body::Bytes;
use axum::extract::{RawPathParams, RawQuery, State};
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};

use super::csv::{CSV, IdsAsCsv, as_csv, wants_csv};
use super::guard::Grant;
use super::{App, Shared, body};
use crate::client::{COUNT_HEADER, GUESTS_HEADER};
use crate::error::{Result, invalid};
use crate::limits;
use crate::query::{Access, IdStream, Params, Reservation};
use crate::shard::{PublicQuestion, QUESTIONS, SEGMENT_USERS};
use crate::telemetry::TELEMETRY;

pub(super) fn routes() -> Router<std::sync::Arc<App>> {
    let mut router = Router::new().route(&format!("/v1/{}", SEGMENT_USERS.spec.path), get(ids));
    for question in QUESTIONS.iter() {
        let handler = move |app, grant, path, query, headers| ask(question, app, grant, path, query, headers);
        router = router.route(&format!("/v1/{}", question.endpoint.spec.path), get(handler));
    }
    router
}

pub(super) fn params(RawQuery(query): RawQuery) -> Params {
    Params::from_query(&query.unwrap_or_default())
}

async fn ask(
    question: &'static PublicQuestion,
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    path: RawPathParams,
    query: RawQuery,
    headers: HeaderMap,
) -> Result<Response> {
    let spec = question.endpoint.spec;
    grant.require(spec.access)?;
    let mut params = params(query);
    let wants_csv = wants_csv(&mut params, &headers)?;
    for (name, value) in &path {
        params = params.with(name, value);
    }
    let response = app.query(move |app| {
        let _timer = TELEMETRY.query_duration.with_label_values(&[spec.name]).start_timer();
        let json = question.answer(&app.node.service, &params, &|access| grant.require(access))?;
        if wants_csv {
            return as_csv(&json);
        }
        Ok(([(header::CONTENT_TYPE, "application/json")], held_bytes(json)?).into_response())
    });
    response.await
}

/// An answer counts against the questions' memory until the client has taken it.
pub(super) fn held_bytes(bytes: Vec<u8>) -> Result<Bytes> {
    struct Held {
        bytes: Vec<u8>,
        _memory: Reservation,
    }
    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }
    Ok(Bytes::from_owner(Held { _memory: Reservation::of(bytes.capacity())?, bytes }))
}

async fn ids(
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    query: RawQuery,
    headers: HeaderMap,
) -> Result<Response> {
    grant.require(SEGMENT_USERS.spec.access)?;
    let mut params = params(query);
    let wants_csv = wants_csv(&mut params, &headers)?;
    // A client that reads slowly holds up only other exports.
    let permit = super::try_permit(&app.exports)?;
    let mut ids = app.query(move |app| app.node.service.ids(&SEGMENT_USERS.read(&params)?)).await?;
    if wants_csv {
        ids.lines = Box::new(IdsAsCsv::new(ids.lines));
    }
    let mut response = id_lines(ids, app.node.settings.limits.client_time, permit);
    if wants_csv {
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(CSV));
    }
    Ok(response)
}

/// The stream that `export` reads through a server.
pub(super) async fn export(
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    body: body::Upload,
) -> Result<Response> {
    grant.require(Access::Admin)?;
    let request = serde_json::from_slice(&app.read_body(body, limits::RECORD_BYTES).await?.0).map_err(invalid)?;
    let permit = super::try_permit(&app.exports)?;
    let blocks = app.query(move |app| app.node.service.export(&request)).await?.lines;
    Ok(body::stream_out(blocks, app.node.settings.limits.client_time, permit).into_response())
}

pub(super) fn id_lines(ids: IdStream, patience: std::time::Duration, held: impl Send + 'static) -> Response {
    let headers = [
        ("content-type", "application/x-ndjson".into()),
        (COUNT_HEADER, ids.count.to_string()),
        (GUESTS_HEADER, ids.guests.to_string()),
    ];
    (headers, body::stream_out(ids.lines, patience, held)).into_response()
}

pub(super) async fn remote_read(
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    body: body::Upload,
) -> Result<Response> {
    grant.require(Access::Read)?;
    let (request, _) = app.read_body(body, limits::RECORD_BYTES).await?;
    let answer = app.query(move |app| {
        let _timer = TELEMETRY.query_duration.with_label_values(&["history"]).start_timer();
        super::remote_read::answer(&app.node.service, &request)
    });
    let headers = [(header::CONTENT_TYPE, "application/x-protobuf"), (header::CONTENT_ENCODING, "snappy")];
    Ok((headers, held_bytes(answer.await?)?).into_response())
}
