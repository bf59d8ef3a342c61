//! Times from one step to another, kept so that shards add up and the median is within 1%.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::query::Merge;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Bucket {
    count: u64,
    millis: u128,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Durations(HashMap<u16, Bucket>);

impl Durations {
    pub const BUCKET_BYTES: usize = 64;

    /// Says whether that took a new bucket.
    #[inline]
    pub fn add(&mut self, millis: u64) -> bool {
        // A float's exponent and first seven bits, so the times in a bucket differ by under 0.8%.
        let bucket = self.0.entry(((millis as f32).to_bits() >> 16) as u16).or_default();
        bucket.count += 1;
        bucket.millis += u128::from(millis);
        bucket.count == 1
    }

    pub fn count(&self) -> u64 {
        self.0.values().map(|bucket| bucket.count).sum()
    }

    /// Of an even number, halfway between the two in the middle.
    pub fn median_seconds(&self) -> Option<f64> {
        let mut buckets: Vec<_> = self.0.iter().collect();
        buckets.sort_unstable_by_key(|&(key, _)| key);
        let millis_at = |mut rank: u64| {
            for (_, bucket) in &buckets {
                if rank < bucket.count {
                    return Some(bucket.millis as f64 / bucket.count as f64);
                }
                rank -= bucket.count;
            }
            None
        };
        let count = self.count();
        let millis = f64::midpoint(millis_at(count.checked_sub(1)? / 2)?, millis_at(count / 2)?);
        Some((millis * 10.0).round() / 10_000.0)
    }
}

impl Merge for Durations {
    fn merge(&mut self, other: Self) {
        for (key, bucket) in other.0 {
            let own = self.0.entry(key).or_default();
            own.count += bucket.count;
            own.millis += bucket.millis;
        }
    }
}
