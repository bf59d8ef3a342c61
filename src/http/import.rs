//! The routes by which `import` reaches a store that a server holds.

use std::io::Read;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::{Extension, Json};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::TryStreamExt;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::body::Upload;
use super::guard::Grant;
use super::{App, Shared};
use crate::client;
use crate::error::{Kind, Result, invalid};
use crate::query::Access;
use crate::source::file::{Import, Preview, Summary};

/// Holds an [`Import`], as JSON in Base64.
pub const IMPORT_HEADER: &str = "x-import";
/// Marks an import that another node has passed on, so that it goes no further.
const PASSED_ON_HEADER: &str = "x-passed-on";
const LONGEST_IMPORT: Duration = Duration::from_hours(7 * 24);

fn options(headers: &HeaderMap) -> Result<Import> {
    let encoded = headers.get(IMPORT_HEADER).map_or(&[][..], |value| value.as_bytes());
    let json = BASE64_STANDARD.decode(encoded).map_err(invalid)?;
    serde_json::from_slice(&json).map_err(|why| invalid(why).about(IMPORT_HEADER))
}

/// Waits for each piece only as long as any body may take.
fn file_of(upload: Upload, app: &App) -> impl Read + Send + 'static {
    let pieces = upload.pieces(app.node.settings.limits.client_time);
    SyncIoBridge::new(StreamReader::new(pieces.map_err(std::io::Error::other)))
}

/// A client that is still sending would see a broken connection, and not the reason.
fn after_draining<T>(outcome: Result<T>, mut file: impl Read) -> Result<T> {
    let _ = std::io::copy(&mut file, &mut std::io::sink());
    outcome
}

/// The body is a whole file, read as it is folded.
pub(super) async fn run(
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    headers: HeaderMap,
    upload: Upload,
) -> Result<Json<Summary>> {
    grant.require(Access::Admin)?;
    let import = options(&headers)?;
    let permit = app.imports.clone().try_acquire_owned();
    let mut file = file_of(upload, &app);
    let summary = app.blocking(move |app| {
        let Ok(_permit) = permit else {
            return after_draining(Err(Kind::Busy.error("too many imports at once; try again")), file);
        };
        let node = &app.node;
        if let Some(cluster) = &node.cluster
            && node.service.shards.first_shard().is_none()
            && !headers.contains_key(PASSED_ON_HEADER)
        {
            let request = match cluster.first_shard_address() {
                Ok(address) => cluster.peers.post(&address, "/v1/admin/import"),
                Err(error) => return after_draining(Err(error), file),
            };
            let request = request.header(IMPORT_HEADER, &headers[IMPORT_HEADER]).header(PASSED_ON_HEADER, "true");
            let response = client::send(request.timeout(LONGEST_IMPORT).body(reqwest::blocking::Body::new(file)))?;
            return response.json().map_err(client::failed);
        }
        let outcome = import.run(&node.service, &node.settings.input, &mut file);
        after_draining(outcome, file)
    });
    summary.await.map(Json)
}

pub(super) async fn preview(
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    headers: HeaderMap,
    upload: Upload,
) -> Result<Json<Preview>> {
    grant.require(Access::Admin)?;
    let import = options(&headers)?;
    let mut file = file_of(upload, &app);
    let preview = app.blocking(move |app| {
        let service = &app.node.service;
        let settings = &app.node.settings;
        let now = service.clock.millis();
        let outcome = import.preview(&service.current_schema(), &settings.input, &mut file, now, &settings.data);
        after_draining(outcome, file)
    });
    preview.await.map(Json)
}
