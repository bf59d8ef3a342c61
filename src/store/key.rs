//! The common form of a key: a space, a period, a start and a slot, which sort in that order.

use std::ops::Range;

use crate::calendar::{Period, Window};
use crate::error::{Result, damaged};

/// The keys from one up to, but without, another.
pub(super) type Bounds = Range<Vec<u8>>;

/// The first byte of every key. Each file of `spaces/` names its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Space(pub u8);

impl Space {
    /// A key of this space that is not a [`Key`].
    pub fn named(self, name: &[u8]) -> Vec<u8> {
        [&[self.0], name].concat()
    }

    /// The key of a space that has only one.
    pub const fn only_key(self) -> [u8; 1] {
        [self.0]
    }

    pub fn bounds(self) -> Bounds {
        vec![self.0]..vec![self.0 + 1]
    }

    /// For a space without windows, in which `start` and `slot` mean what the space says.
    pub const fn key(self, start: i64, slot: u32) -> Key {
        Key { space: self, period: Period::Day, start, slot }
    }

    /// Those made by [`Self::key`] with these starts.
    pub fn starting(self, starts: Range<i64>) -> Bounds {
        self.between(Window::day(starts.start), Window::day(starts.end))
    }

    pub fn key_in(self, window: Window, slot: u32) -> Key {
        Key { space: self, period: window.period, start: window.start, slot }
    }

    /// The keys from the window `first` up to, but without, the window `end`.
    pub fn between(self, first: Window, end: Window) -> Bounds {
        self.key_in(first, 0).encode().into()..self.key_in(end, 0).encode().into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Key {
    pub space: Space,
    pub period: Period,
    pub start: i64,
    pub slot: u32,
}

impl Key {
    const BYTES: usize = 14;

    pub fn window(self) -> Window {
        Window { period: self.period, start: self.start }
    }

    /// With its sign bit flipped, a start sorts as bytes do.
    pub fn encode(self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        bytes[0] = self.space.0;
        bytes[1] = self.period as u8;
        bytes[2..10].copy_from_slice(&(self.start ^ i64::MIN).to_be_bytes());
        bytes[10..].copy_from_slice(&self.slot.to_be_bytes());
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let malformed = || damaged("a malformed key");
        let [space, period, start @ .., a, b, c, d]: [u8; Self::BYTES] = bytes.try_into().map_err(|_| malformed())?;
        Ok(Self {
            space: Space(space),
            period: *Period::ALL.get(usize::from(period)).ok_or_else(malformed)?,
            start: i64::from_be_bytes(start) ^ i64::MIN,
            slot: u32::from_be_bytes([a, b, c, d]),
        })
    }
}
