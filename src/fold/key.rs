//! Keys: a space, a period, a start and a slot, which sort in that order. `ARCHITECTURE.md` has the table.

use crate::calendar::{Period, Window};
use crate::error::{Result, damaged};
use crate::event::hash_text;

/// The first byte of every key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
pub enum Space {
    Manifest = b'A',
    Outline = b'B',
    /// Key ranges whose old values are still in files.
    Stale = b'C',
    Positions = b'D',
    /// The series that have no cells left.
    Unused = b'E',
    /// There while a migration is unfinished.
    Migration = b'F',
    Anchors = b'a',
    Claims = b'c',
    FlagMembers = b'f',
    UserFlags = b'g',
    Ids = b'i',
    Imports = b'm',
    Series = b'n',
    Online = b'o',
    Pages = b'p',
    Rejected = b'r',
    Registers = b's',
    Traffic = b't',
    Users = b'u',
}

impl Space {
    pub fn of(key: &[u8]) -> Result<Self> {
        use Space::*;
        [Users, Traffic, Pages, Online, Registers, FlagMembers, UserFlags, Claims, Anchors]
            .into_iter()
            .chain([Ids, Series, Rejected, Positions, Stale, Outline, Manifest, Imports, Unused, Migration])
            .find(|&space| key.first() == Some(&(space as u8)))
            .ok_or_else(|| damaged("a key of no known kind"))
    }

    /// A key of this space that is not a [`Key`].
    pub fn named(self, name: &[u8]) -> Vec<u8> {
        [&[self as u8], name].concat()
    }

    /// The bounds of every key in this space.
    pub fn bounds(self) -> std::ops::Range<Vec<u8>> {
        vec![self as u8]..vec![self as u8 + 1]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub space: Space,
    pub period: Period,
    pub start: i64,
    pub slot: u32,
}

impl Key {
    /// Users whose ids were erased.
    pub const ERASED: Self = Self::new(Space::Registers, 0, 0);
    /// Users who ever had a flag switched.
    pub const FLAGGED: Self = Self::new(Space::Registers, 0, 1);
    /// The start of the cells that hold everybody from a period's expired windows.
    pub const BEFORE: i64 = i64::MAX;
    /// Pages are spread over this many keys a day, so that a commit's keys do not grow with its pages.
    pub const PAGE_BUCKETS: u32 = 256;
    pub const USERS_PER_FLAG_BLOCK: u32 = 4096;

    pub const fn new(space: Space, start: i64, slot: u32) -> Self {
        Self { space, period: Period::Day, start, slot }
    }

    pub fn cell(space: Space, window: Window, slot: u32) -> Self {
        Self { space, period: window.period, start: window.start, slot }
    }

    pub fn before(period: Period, slot: u32) -> Self {
        Self { space: Space::Users, period, start: Self::BEFORE, slot }
    }

    pub fn page_bucket(page: &[u8]) -> u32 {
        (hash_text(page) >> 32) as u32 % Self::PAGE_BUCKETS
    }

    pub fn claim(event: &str, user: u32) -> Self {
        Self::new(Space::Claims, hash_text(event) as i64, user)
    }

    pub fn window(self) -> Window {
        Window { period: self.period, start: self.start }
    }

    /// The bounds of every cell from the window `first` up to, but without, the window `end`.
    pub fn between(space: Space, first: Window, end: Window) -> std::ops::Range<Vec<u8>> {
        Self::cell(space, first, 0).encode().into()..Self::cell(space, end, 0).encode().into()
    }

    pub fn encode(self) -> [u8; 14] {
        let mut bytes = [self.space as u8, self.period as u8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        bytes[2..10].copy_from_slice(&(self.start ^ i64::MIN).to_be_bytes());
        bytes[10..].copy_from_slice(&self.slot.to_be_bytes());
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let parts = || {
            let (start, slot) = bytes.get(2..)?.split_first_chunk()?;
            Some((*Period::ALL.get(usize::from(bytes[1]))?, *start, slot.try_into().ok()?))
        };
        let (period, start, slot) = parts().ok_or_else(|| damaged("a malformed key"))?;
        let (start, slot) = (i64::from_be_bytes(start) ^ i64::MIN, u32::from_be_bytes(slot));
        Ok(Self { space: Space::of(bytes)?, period, start, slot })
    }
}
