//! Accepts connections, and never more than the process has files for. At that limit, the connection that has been
//! idle for longest makes room, so that no number of idle clients keeps another out.

use std::collections::HashMap;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, HttpBody};
use futures_util::StreamExt;
use hyper::service::Service;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use openssl::ssl::{Ssl, SslAcceptor};
use parking_lot::{Mutex, RwLock};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

const MOST_CONNECTIONS: u64 = 4096;
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);
/// Room for the longest URL and its headers.
const BUFFER_BYTES: usize = 128 << 10;
const RETRY: Duration = Duration::from_millis(100);

/// What a connection waits for.
#[derive(Clone, Copy, PartialEq)]
pub enum WaitingFor {
    /// To send a request, or to take an answer.
    Client,
    /// To send more of a body.
    Upload,
    Server,
}

struct Wait {
    waiting_for: WaitingFor,
    since: Instant,
}

pub struct Connection {
    wait: Mutex<Wait>,
    close: CancellationToken,
}

impl Connection {
    fn accepted() -> Self {
        let wait = Wait { waiting_for: WaitingFor::Client, since: Instant::now() };
        Self { wait: Mutex::new(wait), close: CancellationToken::new() }
    }

    pub fn set(&self, waiting: WaitingFor) {
        *self.wait.lock() = Wait { waiting_for: waiting, since: Instant::now() };
    }
}

pub struct Connections {
    pub router: Router,
    pub tls: Arc<RwLock<Option<SslAcceptor>>>,
    pub client_time: Duration,
}

impl Connections {
    /// Serves until `shutdown` resolves, and then lets requests finish for a few seconds.
    pub async fn serve(self, listener: TcpListener, shutdown: impl Future<Output = ()>) {
        // Each may have a temporary file too, and the other half is for the store and Kafka.
        let most = (crate::files::open_limit() / 4).clamp(1, MOST_CONNECTIONS) as u32;
        let places = Arc::new(Semaphore::new(most as usize));
        let stopping = CancellationToken::new();
        let open: Arc<Mutex<HashMap<u64, Arc<Connection>>>> = Arc::default();
        let server = Arc::new(self);
        let accept_all = async {
            for number in 0..u64::MAX {
                let Ok((socket, _)) = listener.accept().await else {
                    tokio::time::sleep(RETRY).await;
                    continue;
                };
                let place = loop {
                    if places.available_permits() == 0 {
                        close_idlest(&open.lock());
                    }
                    if let Ok(place) = timeout(RETRY, places.clone().acquire_owned()).await {
                        break place;
                    }
                };
                let connection = Arc::new(Connection::accepted());
                open.lock().insert(number, connection.clone());
                let server = server.clone();
                let open = open.clone();
                let stopping = stopping.clone();
                tokio::spawn(async move {
                    connection.close.run_until_cancelled(server.greet(socket, &connection, &stopping)).await;
                    open.lock().remove(&number);
                    drop(place);
                });
            }
        };
        tokio::select! {
            () = accept_all => {}
            () = shutdown => {}
        }
        drop(listener);
        stopping.cancel();
        // Every place is free once every connection has ended.
        let _ = timeout(SHUTDOWN_GRACE, places.acquire_many(most)).await;
    }

    /// Shakes hands if TLS is on, and then serves. `None` is a failed connection, which there is nobody to tell of.
    async fn greet(&self, socket: TcpStream, connection: &Arc<Connection>, stopping: &CancellationToken) -> Option<()> {
        socket.set_nodelay(true).ok()?;
        let tls = self.tls.read().as_ref().map(|acceptor| Ssl::new(acceptor.context()));
        let Some(tls) = tls else { return self.converse(socket, connection, stopping).await };
        let mut stream = tokio_openssl::SslStream::new(tls.ok()?, socket).ok()?;
        timeout(self.client_time, Pin::new(&mut stream).accept()).await.ok()?.ok()?;
        self.converse(stream, connection, stopping).await
    }

    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        connection: &Arc<Connection>,
        stopping: &CancellationToken,
    ) -> Option<()> {
        let routes = TowerToHyperService::new(self.router.clone());
        let answer = hyper::service::service_fn(|mut request: hyper::Request<hyper::body::Incoming>| {
            connection.set(WaitingFor::Server);
            request.extensions_mut().insert(connection.clone());
            let response = routes.call(request);
            let connection = connection.clone();
            async move {
                let Ok(response) = response.await;
                connection.set(WaitingFor::Client);
                Ok::<_, Infallible>(response.map(|body| note_progress(body, connection)))
            }
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(self.client_time).max_buf_size(BUFFER_BYTES);
        let mut served = std::pin::pin!(http.serve_connection(TokioIo::new(stream), answer));
        if let Some(outcome) = stopping.run_until_cancelled(served.as_mut()).await {
            return outcome.ok();
        }
        served.as_mut().graceful_shutdown();
        served.await.ok()
    }
}

/// A client that takes a stream is not idle.
fn note_progress(body: Body, connection: Arc<Connection>) -> Body {
    if body.size_hint().exact().is_some() {
        return body;
    }
    Body::from_stream(body.into_data_stream().inspect(move |_| connection.set(WaitingFor::Client)))
}

/// Closes the one whose client has been silent for longest. An upload has more to lose, and is spared unless uploads
/// hold half of all places.
fn close_idlest(open: &HashMap<u64, Arc<Connection>>) {
    let waiting_for = |wanted| open.values().filter(move |connection| connection.wait.lock().waiting_for == wanted);
    let uploads = waiting_for(WaitingFor::Upload).count();
    let has_idle = waiting_for(WaitingFor::Client).next().is_some();
    let kind = if has_idle && 2 * uploads < open.len() { WaitingFor::Client } else { WaitingFor::Upload };
    let longest = |kind| waiting_for(kind).min_by_key(|connection| connection.wait.lock().since);
    if let Some(connection) = longest(kind) {
        connection.close.cancel();
    }
}
