//! Decodes chunks on every core, and hands the results over in order.
//!
//! A thread queues a place for its result and reads its chunk under one lock, so the places are in the chunks' order.
//! The queue is bounded, which limits how far reading runs ahead.

use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::Mutex;

use crate::error::{Kind, Result};

/// One folding thread cannot keep up with more.
const MOST_THREADS: usize = 8;

/// Where one chunk's result arrives. `None` says that there are no more chunks.
type Pending<B> = Receiver<Option<Result<B>>>;

/// Stops at the first error. Each thread reads the chunk that it then decodes, while that is in its cache.
pub fn decode_in_order<C, B: Send>(
    chunks: impl Iterator<Item = Result<C>> + Send,
    decode: impl Fn(C) -> Result<B> + Sync,
    mut sink: impl FnMut(B) -> Result<()>,
) -> Result<()> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let chunks = Mutex::new(Some(chunks));
    let (order, results) = bounded(4 * threads);
    std::thread::scope(|scope| {
        for order in vec![order; threads] {
            let chunks = &chunks;
            let decode = &decode;
            let work = move || decode_chunks(chunks, decode, &order);
            std::thread::Builder::new().name("decode".into()).spawn_scoped(scope, work)?;
        }
        for place in results {
            match place.recv().map_err(|_| Kind::Failed.error("a decoding thread stopped"))? {
                Some(decoded) => sink(decoded?)?,
                None => break,
            }
        }
        Ok(())
    })
}

/// One thread's work. `chunks` is `None` once they have ended or failed, so that no thread reads on.
fn decode_chunks<C, B>(
    chunks: &Mutex<Option<impl Iterator<Item = Result<C>>>>,
    decode: &impl Fn(C) -> Result<B>,
    order: &Sender<Pending<B>>,
) {
    loop {
        let (result, place) = bounded(1);
        let mut remaining = chunks.lock();
        let is_awaited = order.send(place).is_ok();
        let chunk = match remaining.as_mut() {
            Some(remaining) if is_awaited => remaining.next(),
            _ => None,
        };
        if !matches!(chunk, Some(Ok(_))) {
            *remaining = None;
        }
        drop(remaining);
        let decoded = chunk.map(|chunk| chunk.and_then(decode));
        let is_delivered = result.send(decoded).is_ok();
        if !is_delivered {
            return;
        }
    }
}
