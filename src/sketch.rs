//! HyperLogLog, from Apache DataSketches and stored in its portable format.

use std::num::NonZeroU32;

use datasketches::hll::{self, HllSketch, HllType, HllUnion};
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

/// A value, hashed as a sketch takes it. Unlike the library's, it takes no more room where it may be absent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coupon(NonZeroU32);

/// `None` for the hash 0, which stands for no value.
#[inline]
pub fn coupon(hash: u64) -> Option<Coupon> {
    if hash == 0 {
        return None;
    }
    // SAFETY: a coupon is one `u32`, as the equal sizes show. The library keeps those bits to itself, and a test
    // compares them with its encoding.
    NonZeroU32::new(unsafe { std::mem::transmute::<hll::Coupon, u32>(hll::Coupon::from_value(hash)) }).map(Coupon)
}

impl Coupon {
    /// `None` for bytes that no value gives: the top six bits are at least 1.
    #[inline]
    fn from_bytes(bytes: [u8; 4]) -> Option<Self> {
        NonZeroU32::new(u32::from_le_bytes(bytes)).filter(|bits| bits.get() >> 26 != 0).map(Self)
    }

    /// As the portable format has it.
    #[inline]
    fn to_bytes(self) -> [u8; 4] {
        self.0.get().to_le_bytes()
    }

    #[inline]
    fn for_library(self) -> hll::Coupon {
        // SAFETY: as above, and any bits are a `u32`.
        unsafe { std::mem::transmute::<u32, hll::Coupon>(self.0.get()) }
    }
}

/// A list is quicker than a sketch to write and to join.
#[inline]
pub fn append_coupons(coupons: &[Coupon], bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.resize(start + 4 * coupons.len(), 0);
    for (place, coupon) in bytes[start..].as_chunks_mut().0.iter_mut().zip(coupons) {
        *place = coupon.to_bytes();
    }
}

impl Sketch {
    pub fn of(coupons: impl IntoIterator<Item = Coupon>) -> Self {
        let mut sketch = Self::default();
        sketch.add_all(coupons);
        sketch
    }

    pub fn add_all(&mut self, coupons: impl IntoIterator<Item = Coupon>) {
        let mut coupons = coupons.into_iter().map(Coupon::for_library).peekable();
        if coupons.peek().is_none() {
            return;
        }
        let mut sketch = self.0.to_sketch(HllType::Hll8);
        sketch.update_with_coupons(coupons.by_ref().take(SPARSE_COUPONS));
        self.0.update(&sketch);
        if coupons.peek().is_some() {
            // Merging drops the running estimate, without which the library updates registers with no branch.
            self.0.update(&sketch);
            sketch = self.0.to_sketch(HllType::Hll8);
            sketch.update_with_coupons(coupons);
            self.0.update(&sketch);
        }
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

/// Adds up sketches and single coupons. The coupons wait, as they are quicker to add many at a time.
#[derive(Default)]
pub struct SketchSum {
    coupons: Vec<Coupon>,
    sketch: Option<Sketch>,
}

impl SketchSum {
    /// What has waited is added from here.
    const MOST_WAITING: usize = 64 * SPARSE_COUPONS;

    #[inline]
    pub fn add(&mut self, coupon: Option<Coupon>) {
        self.coupons.extend(coupon);
    }

    /// For what [`append_coupons`] wrote.
    pub fn add_listed(&mut self, list: &[u8]) -> Result<()> {
        let count = self.coupons.len();
        self.coupons.extend(list.as_chunks().0.iter().map_while(|&bytes| Coupon::from_bytes(bytes)));
        if 4 * (self.coupons.len() - count) != list.len() {
            return Err(damaged("a list of visitors"));
        }
        if self.coupons.len() > Self::MOST_WAITING {
            self.sketch = Some(self.take());
        }
        Ok(())
    }

    pub fn add_encoded(&mut self, sketch: &[u8]) -> Result<()> {
        self.sketch.get_or_insert_default().merge_encoded(sketch)
    }

    /// Its coupons, if it has nothing else and they are few.
    pub fn as_list(&self) -> Option<&[Coupon]> {
        (self.sketch.is_none() && self.coupons.len() <= SPARSE_COUPONS).then_some(&self.coupons)
    }

    pub fn clear(&mut self) {
        self.coupons.clear();
        self.sketch = None;
    }

    /// Starts anew.
    pub fn take(&mut self) -> Sketch {
        let mut sum = self.sketch.take().unwrap_or_default();
        sum.add_all(self.coupons.drain(..));
        sum
    }
}

impl From<Sketch> for SketchSum {
    fn from(sketch: Sketch) -> Self {
        Self { coupons: Vec::new(), sketch: Some(sketch) }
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
        assert!(Sketch::of([one]).encode().ends_with(&one.to_bytes()));
        assert_eq!(Coupon::from_bytes(one.to_bytes()), Some(one));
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
