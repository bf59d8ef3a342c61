//! HyperLogLog, from Apache DataSketches and stored in its portable format.

use datasketches::hll::{HllSketch, HllType, HllUnion};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::{Result, damaged};

/// 2^14 registers give a standard error of 0.81%.
const LG_REGISTERS: u8 = 14;
/// A little more than a sketch holds before it turns to registers.
pub const SPARSE_COUPONS: usize = 2048;

#[derive(Clone, Debug)]
pub struct Sketch(HllUnion);

impl Default for Sketch {
    fn default() -> Self {
        Self(HllUnion::new(LG_REGISTERS).expect("the register count is in the library's range"))
    }
}

/// A value, hashed as a sketch takes it.
pub use datasketches::hll::Coupon;

/// `None` for the hash 0, which stands for no value.
#[inline]
pub fn coupon(hash: u64) -> Option<Coupon> {
    (hash != 0).then(|| Coupon::from_value(hash))
}

/// As the portable format has it. The library keeps these bits to itself.
#[inline]
pub fn coupon_bytes(coupon: Coupon) -> [u8; 4] {
    // SAFETY: a coupon is one `u32`, as the equal sizes show. A test compares its bits with the library's encoding.
    unsafe { std::mem::transmute::<Coupon, u32>(coupon) }.to_le_bytes()
}

/// `None` for bytes that no value gives.
#[inline]
pub fn coupon_from_bytes(bytes: [u8; 4]) -> Option<Coupon> {
    let bits = u32::from_le_bytes(bytes);
    // SAFETY: as above, and any bits are a `u32`.
    (bits >> 26 != 0).then(|| unsafe { std::mem::transmute::<u32, Coupon>(bits) })
}

impl Sketch {
    pub fn of(coupons: impl IntoIterator<Item = Coupon>) -> Self {
        let mut coupons = coupons.into_iter().peekable();
        let mut sum = Self::default();
        let mut sketch = sum.0.to_sketch(HllType::Hll8);
        sketch.update_with_coupons(coupons.by_ref().take(SPARSE_COUPONS));
        sum.0.update(&sketch);
        if coupons.peek().is_some() {
            // Merging drops the running estimate, without which the library updates registers with no branch.
            sum.0.update(&sketch);
            sketch = sum.0.to_sketch(HllType::Hll8);
            sketch.update_with_coupons(coupons);
            sum.0.update(&sketch);
        }
        sum
    }

    pub fn merge(&mut self, other: &Self) {
        if !other.0.is_empty() {
            self.0.update(&other.0.to_sketch(HllType::Hll8));
        }
    }

    pub fn merge_encoded(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.update(&HllSketch::deserialize(bytes).map_err(damaged)?);
        Ok(())
    }

    /// Unlike the library's plain estimate, the composite one does not depend on the order of insertion.
    pub fn estimate(&self) -> u64 {
        self.0.composite_estimate().round() as u64
    }

    pub fn encode(&self) -> Vec<u8> {
        self.0.serialize(HllType::Hll4)
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.estimated_size()
    }
}

impl Serialize for Sketch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.encode())
    }
}

impl<'de> Deserialize<'de> for Sketch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut sketch = Self::default();
        sketch.merge_encoded(<&[u8]>::deserialize(deserializer)?).map_err(serde::de::Error::custom)?;
        Ok(sketch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn error_stays_in_bounds_from_one_to_ten_million() {
        for (size, trials) in [(1, 50), (10, 50), (99, 200), (1000, 200), (3000, 200), (40_000, 200), (1_000_000, 8)]
            .into_iter()
            .chain([(10_000_000, 2)])
        {
            let mut random = fastrand::Rng::with_seed(size);
            let errors: Vec<f64> = (0..trials)
                .map(|_| Sketch::of((0..size).filter_map(|_| coupon(random.u64(..)))).estimate() as f64 - size as f64)
                .collect();
            if size < 100 {
                assert!(errors.iter().all(|error| error.abs() <= 1.0), "{size}: {errors:?}");
                continue;
            }
            let measured = (errors.iter().map(|error| error * error).sum::<f64>() / trials as f64).sqrt() / size as f64;
            // Three standard deviations of the measurement itself.
            let allowed = 0.0081 * (1.0 + 3.0 / (2.0 * trials as f64).sqrt());
            assert!(measured <= allowed, "{size}: {measured}");
        }
    }

    #[test]
    fn a_coupons_bytes_are_those_of_the_portable_format() {
        let one = coupon(17).unwrap();
        assert!(Sketch::of([one]).encode().ends_with(&coupon_bytes(one)));
        assert_eq!(coupon_from_bytes(coupon_bytes(one)), Some(one));
    }

    #[test]
    fn order_splitting_and_encoding_change_nothing() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in [5, 8, 500, 1536, 1537, 2000, 50_000] {
            let mut values: Vec<u64> = (0..size).map(|_| random.u64(..)).collect();
            let whole = Sketch::of(values.iter().copied().filter_map(coupon));
            random.shuffle(&mut values);
            let mut merged = Sketch::default();
            for part in values.chunks(size / 3) {
                let sketch = Sketch::of(part.iter().copied().filter_map(coupon));
                merged.merge_encoded(&sketch.encode()).unwrap();
            }
            assert_eq!(merged.estimate(), whole.estimate(), "{size}");
        }
    }
}
