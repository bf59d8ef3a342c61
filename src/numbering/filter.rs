//! A Bloom filter of secret hashes, which spares most looks into the store for what is not there.
//!
//! All the bits of a hash are in one block, so a test costs one cache miss.

use prefetch_index::prefetch_index;

const WORDS: usize = 8;

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Block([u32; WORDS]);

pub(super) struct Filter(Vec<Block>);

/// One bit in each word. The block goes by the high bits of the hash, so these go by all of them, mixed.
#[inline]
fn bits_of(hash: u64) -> [u32; WORDS] {
    let mixed = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    std::array::from_fn(|word| 1 << (mixed >> (24 + 5 * word) & 31))
}

impl Filter {
    /// With so many, it errs once in 20,000 tests or less. With half of that it errs once in 700.
    pub const BYTES_PER_HASH: usize = 4;

    pub fn with_room(hashes: usize) -> Self {
        Self(vec![Block::default(); hashes * Self::BYTES_PER_HASH / size_of::<Block>() + 1])
    }

    pub fn room(&self) -> usize {
        self.0.len() * size_of::<Block>() / Self::BYTES_PER_HASH
    }

    #[inline]
    fn place_of(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.0.len() as u128) >> 64) as usize
    }

    #[inline]
    pub fn insert(&mut self, hash: u64) {
        let place = self.place_of(hash);
        for (word, bit) in self.0[place].0.iter_mut().zip(bits_of(hash)) {
            *word |= bit;
        }
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        prefetch_index(&self.0, self.place_of(hash));
    }

    #[inline]
    pub fn may_have(&self, hash: u64) -> bool {
        let mut missing = 0;
        for (word, bit) in self.0[self.place_of(hash)].0.iter().zip(bits_of(hash)) {
            missing |= bit & !word;
        }
        missing == 0
    }
}

#[test]
fn a_filter_misses_nothing_and_seldom_errs() {
    let mut random = fastrand::Rng::with_seed(1);
    let hashes: Vec<u64> = (0..100_000).map(|_| random.u64(..)).collect();
    for (room, most_errors) in [(hashes.len(), 80), (hashes.len() / 2, 1600)] {
        let mut filter = Filter::with_room(room);
        for &hash in &hashes {
            filter.insert(hash);
        }
        assert!(hashes.iter().all(|&hash| filter.may_have(hash)));
        let errors = (0..1_000_000).filter(|_| filter.may_have(random.u64(..))).count();
        assert!(errors <= most_errors, "{errors}");
    }
}
