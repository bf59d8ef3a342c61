//! Sixteen bytes of text, which one instruction compares. A result has a bit for each byte, the first one lowest.

use wide::i8x16;

#[derive(Clone, Copy)]
pub(super) struct Block(i8x16);

impl Block {
    pub const BYTES: usize = 16;

    /// Past the end of `text`, it has zeros.
    #[inline(always)]
    pub fn at(text: &[u8], start: usize) -> Self {
        match text.get(start..start + Self::BYTES) {
            Some(bytes) => Self::of(bytes.try_into().expect("it has that length")),
            None => Self::of(tail(text, start).to_le_bytes()),
        }
    }

    #[inline(always)]
    fn of(bytes: [u8; Self::BYTES]) -> Self {
        Self(i8x16::from_array(bytes.map(u8::cast_signed)))
    }

    #[inline(always)]
    pub fn same_as(self, other: Self) -> u32 {
        self.0.simd_eq(other.0).to_bitmask()
    }

    #[inline(always)]
    pub fn places_of(self, byte: u8) -> u32 {
        self.equals(byte).to_bitmask()
    }

    /// The places of both bytes, of control characters, and of all that is not ASCII.
    #[inline(always)]
    pub fn unusual_or(self, first: u8, second: u8) -> u32 {
        // As signed numbers, the bytes past ASCII are below a space too.
        (self.equals(first) | self.equals(second) | self.0.simd_lt(i8x16::splat(0x20))).to_bitmask()
    }

    #[inline(always)]
    pub fn not_ascii(self) -> u32 {
        self.0.to_bitmask()
    }

    #[inline(always)]
    fn equals(self, byte: u8) -> i8x16 {
        self.0.simd_eq(i8x16::splat(byte.cast_signed()))
    }
}

/// The fewer than sixteen bytes from `start` on. Every record of a topic ends in these, and a shift is quicker than a
/// copy.
#[inline(always)]
fn tail(text: &[u8], start: usize) -> u128 {
    let rest = text.get(start..).unwrap_or_default();
    match text.last_chunk() {
        Some(&last) => u128::from_le_bytes(last).unbounded_shr(8 * (Block::BYTES - rest.len()) as u32),
        None => rest.iter().rev().fold(0, |bytes, &byte| bytes << 8 | u128::from(byte)),
    }
}

#[test]
fn a_block_is_padded_with_zeros() {
    for length in 0..40 {
        let text: Vec<u8> = (1..=length).collect();
        for start in 0..50 {
            let expected = std::array::from_fn(|index| text.get(start + index).copied().unwrap_or(0));
            assert_eq!(Block::at(&text, start).same_as(Block::of(expected)), 0xffff, "{length} from {start}");
        }
    }
}
