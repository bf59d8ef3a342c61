//! The HTTP server: the API, the page, the scrape and the health checks.

mod body;
mod connections;
mod csv;
mod guard;
mod import;
mod ingest;
pub mod openapi;
mod page;
mod peer;
mod questions;
mod remote_read;
mod segment_api;

use std::net::TcpListener;
use std::sync::Arc;

use axum::extract::{RawQuery, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod};
use parking_lot::{Mutex, RwLock};
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use import::IMPORT_HEADER;

use crate::error::{Error, Kind, Result, invalid};
use crate::event::{Mapping, Schema};
use crate::node::Node;
use crate::query::Access;
use crate::rollup::Gauges;
use crate::settings::{Secret, Settings};
use crate::telemetry::{Severity, TELEMETRY};
use body::BodyBudgets;
use connections::Connections;
use guard::{Grant, Guard};

const CONCURRENT_IMPORTS: usize = 8;
/// Connections that wait to be accepted.
const BACKLOG: i32 = 1024;

struct App {
    node: Arc<Node>,
    gauges: Gauges,
    guard: RwLock<Guard>,
    mapping: KeptMapping,
    segment_mapping: KeptMapping,
    queries: Arc<Semaphore>,
    peer_queries: Arc<Semaphore>,
    exports: Arc<Semaphore>,
    imports: Arc<Semaphore>,
    bodies: BodyBudgets,
}

/// A mapping, with the schema that it was made for.
#[derive(Default)]
struct KeptMapping(Mutex<Option<(Schema, Arc<Mapping>)>>);

impl KeptMapping {
    fn get(&self, schema: Schema, make: impl FnOnce(&Schema) -> Result<Mapping>) -> Result<Arc<Mapping>> {
        let mut known = self.0.lock();
        if let Some((made_for, mapping)) = &*known
            && *made_for == schema
        {
            return Ok(mapping.clone());
        }
        let mapping = Arc::new(make(&schema)?);
        *known = Some((schema, mapping.clone()));
        Ok(mapping)
    }
}

type Shared = State<Arc<App>>;

fn try_permit(permits: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    let busy = |_| Kind::Busy.error("there are already limits.concurrent_queries running; try again");
    permits.clone().try_acquire_owned().map_err(busy)
}

impl App {
    /// The permit goes with the work, so a caller who hangs up does not free it early.
    async fn query<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = try_permit(&self.queries)?;
        self.blocking(move |app| {
            let _permit = permit;
            work(app)
        })
        .await
    }

    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let app = self.clone();
        tokio::task::spawn_blocking(move || work(&app))
            .await
            .map_err(|_| Kind::Failed.error("an internal error; see the log"))?
    }
}

fn status_of(kind: Kind) -> StatusCode {
    let known = crate::client::STATUSES.iter().find(|known| known.0 == kind);
    known.and_then(|known| StatusCode::from_u16(known.1).ok()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = status_of(self.kind);
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(error = %self, "a request failed");
        }
        let challenge = (self.kind == Kind::Unauthorized)
            .then_some([(header::WWW_AUTHENTICATE, r#"Basic realm="Tallyfold: the token is the password""#)]);
        (status, challenge, Json(json!({ "error": self.message }))).into_response()
    }
}

async fn guard(State(app): Shared, mut request: Request, next: Next) -> Response {
    let is_from_script = request.headers().contains_key("x-requested-with");
    let admitted = app.guard.read().admit(request.method(), request.uri().path(), request.headers());
    let mut response = match admitted {
        Ok(grant) => {
            request.extensions_mut().insert(grant);
            next.run(request).await
        }
        Err(refusal) => refusal.into_response(),
    };
    // The page asks for a token itself, and the browser would put its own prompt first.
    if is_from_script {
        response.headers_mut().remove(header::WWW_AUTHENTICATE);
    }
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, header::HeaderValue::from_static("nosniff"));
    response
}

async fn metrics(State(app): Shared, Extension(grant): Extension<Grant>) -> Result<impl IntoResponse> {
    grant.require(Access::Read)?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], app.gauges.scrape()))
}

async fn health(State(app): Shared) -> Result<&'static str> {
    app.node.service.failure().map_or(Ok("ok\n"), Err)
}

/// With `only=shards`, a topic's trouble is left out, as questions are answered through it.
async fn readiness(State(app): Shared, query: RawQuery) -> Result<impl IntoResponse> {
    let mut problems = match questions::params(query).get("only") {
        Some("shards") => Vec::from_iter(TELEMETRY.condition(crate::cluster::READINESS)),
        Some(other) => return Err(invalid(format!("only: {other:?} is not one of shards"))),
        None => TELEMETRY.conditions(&[Severity::Problem, Severity::Starting]),
    };
    problems.extend(app.node.service.failure().map(|error| error.message));
    let status = if problems.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    let warnings = TELEMETRY.conditions(&[Severity::Warning]);
    Ok((status, Json(json!({ "ready": problems.is_empty(), "problems": problems, "warnings": warnings }))))
}

fn router(app: Arc<App>) -> Router {
    questions::routes()
        .merge(segment_api::routes())
        .route("/", get(page::index))
        .route("/page/{*name}", get(page::file))
        .route("/v1/access", get(page::access))
        .route("/v1/ingest", get(page::ingest))
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/v1/openapi.json", get(async || Json(openapi::describe())))
        .route("/v1/prometheus/read", post(questions::remote_read))
        .route("/v1/events", post(ingest::events))
        .route("/v1/users/{id}/checkin", post(ingest::check_in))
        .route("/v1/users/{id}", axum::routing::delete(ingest::erase))
        .route("/v1/admin", post(ingest::operation))
        .route("/v1/admin/import", post(import::run))
        .route("/v1/admin/export", post(questions::export))
        .route("/v1/admin/bits", post(ingest::bits))
        .route("/v1/admin/preview", post(import::preview))
        .route(crate::cluster::peers::PATH, post(peer::answer))
        .fallback(async || Kind::NotFound.error("no such path; /v1/openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            (StatusCode::METHOD_NOT_ALLOWED, Json(json!({ "error": "this path takes another method" })))
        })
        .layer(middleware::from_fn_with_state(app.clone(), guard))
        .with_state(app)
}

fn acceptor(settings: &Settings) -> Result<Option<SslAcceptor>> {
    let Some(tls) = &settings.tls else { return Ok(None) };
    let build = || -> Result<SslAcceptor, openssl::error::ErrorStack> {
        let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server())?;
        builder.set_certificate_chain_file(&tls.cert)?;
        builder.set_private_key_file(&tls.key, SslFiletype::PEM)?;
        builder.check_private_key()?;
        Ok(builder.build())
    };
    build().map(Some).map_err(|why| invalid(why).about("tls.cert or tls.key"))
}

#[derive(Clone)]
pub struct Server {
    app: Arc<App>,
    tls: Arc<RwLock<Option<SslAcceptor>>>,
    local_secret: Secret,
}

impl Server {
    /// `local_secret` opens everything; it is for the commands of whoever can read the data folder.
    pub fn new(node: Arc<Node>, gauges: Gauges, local_secret: Secret) -> Result<Self> {
        let settings = &node.settings;
        let tls = Arc::new(RwLock::new(acceptor(settings)?));
        let cluster_token = settings.cluster.as_ref().map(|cluster| cluster.token.clone());
        let permits = || Arc::new(Semaphore::new(settings.limits.concurrent_queries.into()));
        let app = App {
            guard: Guard::new(&settings.auth, settings.listen.ip(), local_secret.clone(), cluster_token).into(),
            mapping: KeptMapping::default(),
            segment_mapping: KeptMapping::default(),
            queries: permits(),
            peer_queries: permits(),
            exports: permits(),
            imports: Arc::new(Semaphore::new(CONCURRENT_IMPORTS)),
            bodies: BodyBudgets::default(),
            gauges,
            node,
        };
        Ok(Self { app: Arc::new(app), tls, local_secret })
    }

    /// Takes the tokens and the certificate from `new`, all or none.
    pub fn reload(&self, new: &Settings) -> Result<()> {
        let node = &self.app.node;
        if new.tls.is_some() != node.settings.tls.is_some() || new.cluster.is_some() != node.cluster.is_some() {
            return Err(invalid("adding or removing [tls] or [cluster] needs a restart"));
        }
        let tls = acceptor(new)?;
        let cluster_token = new.cluster.as_ref().map(|cluster| cluster.token.clone());
        if let Some((cluster, token)) = node.cluster.as_ref().zip(cluster_token.clone()) {
            cluster.peers.reload(new, token)?;
        }
        *self.tls.write() = tls;
        *self.app.guard.write() =
            Guard::new(&new.auth, node.settings.listen.ip(), self.local_secret.clone(), cluster_token);
        Ok(())
    }

    /// Serves until `shutdown` resolves, and then lets requests finish for a few seconds.
    pub async fn run(self, listener: TcpListener, shutdown: impl Future<Output = ()>) -> Result<()> {
        let client_time = self.app.node.settings.limits.client_time;
        let socket = socket2::SockRef::from(&listener);
        // Connections inherit this, so the kernel drops one whose client has stopped reading.
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(Some(client_time))?;
        socket.listen(BACKLOG)?;
        socket.set_nonblocking(true)?;
        let connections = Connections { router: router(self.app), tls: self.tls, client_time };
        connections.serve(tokio::net::TcpListener::from_std(listener)?, shutdown).await;
        Ok(())
    }
}
