//! Bodies in and out, within limits of size and time.
//!
//! A body takes a share of the memory for bodies only once it has arrived whole. Until then it waits in a temporary
//! file, or a small buffer, so that a client who stalls holds nothing that another needs.

use std::io::{self, Read, Seek, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::timeout;

use super::App;
use super::connections::{Connection, WaitingFor};
use crate::error::{Kind, Result, invalid};

const PIECE_BYTES: usize = 128 << 10;
const SMALL_BODY_BYTES: usize = 256 << 10;

/// In bytes.
pub(super) struct BodyBudgets {
    /// For small bodies while they arrive.
    arriving: Arc<Semaphore>,
    /// For all bodies while they arrive, and so at most that much disk.
    spooled: Arc<Semaphore>,
    /// For whole bodies.
    memory: Arc<Semaphore>,
    /// For those of other nodes. A POST holds its share while it waits for a peer, which may be waiting for this node.
    peer_memory: Arc<Semaphore>,
}

impl Default for BodyBudgets {
    fn default() -> Self {
        let budget = |bytes| Arc::new(Semaphore::new(bytes));
        Self {
            arriving: budget(32 << 20),
            spooled: budget(2 << 30),
            memory: budget(4 * crate::limits::BODY_BYTES),
            peer_memory: budget(32 << 20),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum BodyKind {
    Plain,
    /// It takes the share of the largest, as it may grow to that.
    Compressed,
    OfPeer,
}

/// A request's body, whose connection counts as idle while no byte of it comes.
pub(super) struct Upload {
    body: Body,
    connection: Option<Arc<Connection>>,
}

impl<S: Sync> FromRequest<S> for Upload {
    type Rejection = std::convert::Infallible;

    async fn from_request(request: Request, _: &S) -> Result<Self, Self::Rejection> {
        Ok(Self { connection: request.extensions().get().cloned(), body: request.into_body() })
    }
}

impl Upload {
    /// Ends with an error if a piece takes longer than `patience`.
    pub fn pieces(self, patience: Duration) -> impl Stream<Item = Result<Bytes>> + Send + Unpin + 'static {
        let arriving = ArrivingBody { pieces: self.body.into_data_stream(), connection: self.connection, patience };
        Box::pin(stream::try_unfold(arriving, ArrivingBody::next_piece).fuse())
    }
}

struct ArrivingBody {
    pieces: axum::body::BodyDataStream,
    connection: Option<Arc<Connection>>,
    patience: Duration,
}

impl ArrivingBody {
    /// Hands itself back with the piece, as `try_unfold` wants.
    async fn next_piece(mut self) -> Result<Option<(Bytes, Self)>> {
        self.set_waiting(WaitingFor::Upload);
        let piece = timeout(self.patience, self.pieces.next()).await.map_err(|_| too_slow())?;
        self.set_waiting(WaitingFor::Server);
        match piece {
            Some(Ok(piece)) => Ok(Some((piece, self))),
            Some(Err(why)) => Err(invalid(why).about("the body")),
            None => Ok(None),
        }
    }

    fn set_waiting(&self, waiting: WaitingFor) {
        if let Some(connection) = &self.connection {
            connection.set(waiting);
        }
    }
}

fn too_slow() -> crate::error::Error {
    Kind::SlowClient.error("the body took longer than limits.client_time")
}

fn busy() -> crate::error::Error {
    Kind::Busy.error("too many bodies at once; try again")
}

fn too_large(limit: usize) -> crate::error::Error {
    Kind::TooLarge.error(format!("the body is over the limit of {limit} bytes; send less at a time"))
}

pub(super) fn decompress(bytes: Vec<u8>, limit: usize) -> Result<Vec<u8>> {
    let mut plain = Vec::new();
    // One byte more than the limit shows that it was passed.
    let mut reader = crate::source::file::decompressed(io::Cursor::new(bytes))?.take(limit as u64 + 1);
    let length = reader.read_to_end(&mut plain).map_err(|why| invalid(why).about("the body"))?;
    if length > limit { Err(too_large(limit)) } else { Ok(plain) }
}

impl App {
    /// Reads a body of at most `limit` bytes. Its share of the memory budget is held as long as the permit.
    pub(super) async fn read_body(&self, body: Upload, limit: usize) -> Result<(Vec<u8>, OwnedSemaphorePermit)> {
        self.read_body_as(body, limit, BodyKind::Plain).await
    }

    pub(super) async fn read_body_as(
        &self,
        upload: Upload,
        limit: usize,
        kind: BodyKind,
    ) -> Result<(Vec<u8>, OwnedSemaphorePermit)> {
        let stated = upload.body.size_hint().exact();
        let patience = self.node.settings.limits.client_time;
        if stated.is_some_and(|bytes| bytes > limit as u64) {
            return Err(too_large(limit));
        }
        let buffer_bytes = stated.map_or(SMALL_BODY_BYTES, |bytes| SMALL_BODY_BYTES.min(bytes as usize));
        let buffer = self.bodies.arriving.clone().try_acquire_many_owned(buffer_bytes as u32);
        // With no room for a buffer, the body goes to its file from the first byte.
        let in_memory = if buffer.is_ok() { buffer_bytes } else { 0 };
        let mut spool = tempfile::spooled_tempfile_in(in_memory, &self.node.settings.data);
        let mut spooled = self.bodies.spooled.clone().try_acquire_many_owned(0).map_err(|_| busy())?;
        let receive = async {
            let mut pieces = upload.pieces(patience);
            while let Some(piece) = pieces.next().await.transpose()? {
                if spooled.num_permits() + piece.len() > limit {
                    return Err(too_large(limit));
                }
                let share = self.bodies.spooled.clone().try_acquire_many_owned(piece.len() as u32);
                spooled.merge(share.map_err(|_| busy())?);
                // It goes to the system's cache, which takes no longer than a copy.
                spool.write_all(&piece)?;
            }
            Ok(())
        };
        timeout(patience, receive).await.map_err(|_| too_slow())??;

        let length = spooled.num_permits();
        let room = match kind {
            BodyKind::Plain => self.bodies.memory.clone().acquire_many_owned(length as u32),
            BodyKind::Compressed => self.bodies.memory.clone().acquire_many_owned(limit as u32),
            BodyKind::OfPeer => self.bodies.peer_memory.clone().acquire_many_owned(length as u32),
        };
        let permit = timeout(patience, room).await.ok().and_then(Result::ok).ok_or_else(busy)?;
        let mut bytes = vec![0; length];
        spool.rewind()?;
        spool.read_exact(&mut bytes)?;
        Ok((bytes, permit))
    }
}

/// Streams `source`. If it fails, or the client stalls, the connection is cut before the closing chunk, so a part
/// can never pass for the whole.
pub(super) fn stream_out(
    mut source: impl Read + Send + 'static,
    patience: Duration,
    held: impl Send + 'static,
) -> Body {
    let (sender, receiver) = mpsc::channel::<Bytes>(2);
    let runtime = tokio::runtime::Handle::current();
    let producer = tokio::task::spawn_blocking(move || -> io::Result<()> {
        let _held = held;
        loop {
            let mut piece = Vec::with_capacity(PIECE_BYTES);
            if source.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut piece)? == 0 {
                return Ok(());
            }
            runtime.block_on(sender.send_timeout(piece.into(), patience)).map_err(|_| io::ErrorKind::TimedOut)?;
        }
    });
    let pieces = stream::unfold(receiver, async |mut receiver| Some((Ok(receiver.recv().await?), receiver)));
    // The producer's error, if it had one, ends the stream and so cuts the connection.
    let ending = stream::once(async { producer.await.map_err(io::Error::other).flatten().map(|()| Bytes::new()) });
    Body::from_stream(pieces.chain(ending))
}
