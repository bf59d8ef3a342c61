//! Segment's HTTP API, so that its server-side SDKs need only a new host. The write token is the write key.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::routing::post;
use axum::{Extension, Json, Router};
use serde::{Deserialize, Serialize};

use super::body::Upload;
use super::guard::{Grant, presented_token, unauthorized};
use super::ingest::{Posted, Receipt};
use super::{App, Shared};
use crate::error::{Result, invalid};
use crate::event::input::Input;
use crate::event::{Mapping, Schema};
use crate::limits;
use crate::query::Access;

/// `import` is an older name of `batch`.
pub(super) const CALLS: [&str; 8] = ["batch", "import", "track", "page", "screen", "identify", "group", "alias"];

/// The path of the time at which a call arrived. Its own `receivedAt`, as a replayed call has, does not count.
const ARRIVAL: &str = "_arrival";

pub(super) fn call_at(path: &str) -> Option<&'static str> {
    let name = path.strip_prefix("/v1/")?;
    CALLS.into_iter().find(|call| *call == name)
}

pub(super) fn routes() -> Router<Arc<App>> {
    let mut router = Router::new();
    for call in CALLS {
        router = router.route(&format!("/v1/{call}"), post(receive));
    }
    router
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Keyed {
    write_key: Option<String>,
}

#[derive(Serialize, schemars::JsonSchema)]
pub(super) struct SegmentReceipt {
    success: bool,
    #[serde(flatten)]
    receipt: Receipt,
}

/// `[input]` if that is for Segment's events. Otherwise its fields are of other records, and only its rules apply.
fn mapping_of(configured: &Input, schema: &Schema) -> Result<Mapping> {
    let mut input = configured.clone();
    if !matches!(input.preset.as_deref(), Some("segment" | "rudderstack")) {
        let Input { drop, pages, page_host, page_route, bots, .. } = input;
        input = Input { drop, pages, page_host, page_route, bots, ..Input::preset("segment") };
    }
    // Segment corrects `timestamp` only on arrival, which is here.
    if input.clock.is_none() {
        input.clock = input.with_preset_applied()?.clock;
        let clock = input.clock.get_or_insert_default();
        clock.device.push("timestamp".into());
        clock.received = vec![ARRIVAL.into()];
    }
    Mapping::new(&input, schema)
}

async fn receive(
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    uri: Uri,
    headers: HeaderMap,
    body: Upload,
) -> Result<Json<SegmentReceipt>> {
    // Until its key is known, a body may only be about twice as large as Segment allows.
    let is_allowed = grant.allows(Access::Write);
    let limit = if is_allowed { limits::BODY_BYTES } else { limits::RECORD_BYTES };
    let body = Posted::read(&app, &headers, body, limit).await?;
    let receipt = app.blocking(move |app| {
        let body = body.decompressed()?;
        let keyed = serde_json::from_slice::<Keyed>(&body.bytes);
        let key = keyed.as_ref().ok().and_then(|keyed| keyed.write_key.as_deref()).filter(|key| !key.is_empty());
        if !is_allowed {
            let grant = key.and_then(|key| app.guard.read().grant_of(key.as_bytes()));
            grant.ok_or_else(unauthorized)?.require(Access::Write)?;
        }
        keyed.as_ref().map_err(|why| invalid(why).about("the body is not one JSON object"))?;
        if !body.bytes.trim_ascii_start().starts_with(b"{") {
            return Err(invalid("the body is not one JSON object"));
        }

        let service = &app.node.service;
        let mapping = app.segment_mapping.get(service.current_schema(), |schema| {
            let mapping = mapping_of(&app.node.settings.input, schema)?;
            let mut with_stored = mapping.schema.clone();
            with_stored.presets_count.extend(service.context()?.schema.presets_count);
            with_stored.default_who()?;
            Ok(mapping)
        })?;
        let now = service.clock.millis().to_string();
        let mut given = vec![(ARRIVAL, now.as_str())];
        given.extend(call_at(uri.path()).filter(|call| !CALLS[..2].contains(call)).map(|call| ("type", call)));
        let mut batch = body.decode(app, &mapping, &given);
        let of_header = presented_token(&headers).and_then(|token| String::from_utf8(token).ok());
        for key in key.into_iter().chain(of_header.as_deref().filter(|key| !key.is_empty())) {
            for rejected in &mut batch.rejected {
                let mut text = String::from_utf8_lossy(&rejected.record).into_owned();
                // Some writers of JSON escape the `=` that a key may end with.
                if !text.contains(key) && rejected.plain_text().contains(key) {
                    text = rejected.plain_text();
                }
                rejected.record = text.replace(key, "(write key)").into();
            }
        }
        body.fold(app, &mapping, batch)
    });
    Ok(Json(SegmentReceipt { success: true, receipt: receipt.await? }))
}
