//! The limit on what compressed bytes expand to.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::error::Kind;
use crate::limits::{EXPANSION, FREE_EXPANSION_BYTES};

/// How many more bytes may come out.
#[derive(Clone)]
pub struct Allowance(Arc<AtomicI64>);

impl Default for Allowance {
    fn default() -> Self {
        Self(AtomicI64::new(FREE_EXPANSION_BYTES).into())
    }
}

impl Allowance {
    /// For the compressed bytes.
    pub fn earning<R: Read>(&self, reader: R) -> Metered<R> {
        Metered { reader, allowance: self.clone(), for_each_byte: EXPANSION }
    }

    /// For what they expand to.
    pub fn spending<R: Read>(&self, reader: R) -> Metered<R> {
        Metered { reader, allowance: self.clone(), for_each_byte: -1 }
    }

    pub fn earn(&self, compressed_bytes: u64) {
        self.0.fetch_add(compressed_bytes as i64 * EXPANSION, Ordering::Relaxed);
    }
}

pub struct Metered<R> {
    reader: R,
    allowance: Allowance,
    for_each_byte: i64,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        let change = length as i64 * self.for_each_byte;
        if self.allowance.0.fetch_add(change, Ordering::Relaxed) + change < 0 {
            let why = format!("it expands to over {EXPANSION} times its size; if that is meant, unpack it first");
            return Err(io::Error::other(Kind::TooLarge.error(why)));
        }
        Ok(length)
    }
}
