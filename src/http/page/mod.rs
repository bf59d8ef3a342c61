//! The explorer: files that the binary holds, and that ask the API from the browser. They hold no data, and are public.

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use include_dir::{Dir, include_dir};
use serde_json::{Value, json};

use super::Shared;
use super::guard::Grant;
use crate::error::{Kind, Result};
use crate::event::hash_text;
use crate::query::Access;
use crate::telemetry::{Severity, TELEMETRY};

pub(super) const PREFIX: &str = "/page/";

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/http/page/assets");

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub(super) async fn index(headers: HeaderMap) -> Result<Response> {
    file(Path("index.html".into()), headers).await
}

pub(super) async fn file(Path(name): Path<String>, headers: HeaderMap) -> Result<Response> {
    let bytes = FILES.get_file(&name).ok_or_else(|| Kind::NotFound.error("the page has no such file"))?.contents();
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let tag = format!("\"{:x}\"", hash_text(bytes));
    let is_unchanged = headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag);
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &tag),
    ];
    Ok(if is_unchanged {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, bytes).into_response()
    })
}

/// What the caller's token opens.
pub(super) async fn access(State(app): Shared, Extension(grant): Extension<Grant>) -> Json<Value> {
    let names = [(Access::Admin, "admin"), (Access::Write, "write"), (Access::Read, "read")];
    let access = names.into_iter().find(|&(access, _)| grant.allows(access)).map(|(_, name)| name);
    Json(json!({ "access": access, "needs_token": !app.guard.read().is_open() }))
}

/// How this process's reading goes.
pub(super) async fn ingest(State(app): Shared, Extension(grant): Extension<Grant>) -> Result<Json<Value>> {
    grant.require(Access::Read)?;
    let data = std::path::absolute(&app.node.settings.data).ok().filter(|_| grant.allows(Access::Admin));
    let mut problems = TELEMETRY.conditions(&[Severity::Problem]);
    problems.extend(app.node.service.failure().map(|error| error.message));
    Ok(Json(json!({
        "problems": problems,
        "warnings": TELEMETRY.conditions(&[Severity::Warning]),
        "lag": TELEMETRY.total_lag(),
        "store_bytes": app.node.service.store_bytes(),
        "data": data.map(|folder| folder.display().to_string()),
    })))
}
