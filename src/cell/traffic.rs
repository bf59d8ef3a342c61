//! Views, with sketches of their visitors, addresses and devices.

use serde::{Serialize, Serializer};

use super::{Cell, CellDelta, CellKind};
use crate::codec;
use crate::error::Result;
use crate::sketch::{Coupon, SPARSE_COUPONS, Sketch, SketchSum, append_coupons};

/// So many take twice the room of a sketch, until they are merged, and a small part of its time.
const MOST_LISTED: usize = 2 * SPARSE_COUPONS;
/// Stands before a list of coupons. No sketch starts with it.
const LIST: u8 = 0;

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub views: u64,
    pub sketches: [Sketch; 3],
}

/// A cell's visits until the commit, which builds each sketch in one go.
#[derive(Default)]
pub struct VisitCoupons(Vec<[Option<Coupon>; 3]>);

impl VisitCoupons {
    #[inline(always)]
    pub fn add(&mut self, visits: impl Iterator<Item = [Option<Coupon>; 3]>) {
        self.0.extend(visits);
    }

    fn set(&self, index: usize) -> CouponSet {
        let mut coupons = Vec::with_capacity(self.0.len());
        coupons.extend(self.0.iter().filter_map(|visit| visit[index]));
        CouponSet::of(coupons)
    }
}

/// Traffic as a commit sums it. Few coupons stay a list, which is quicker to add to a total than their sketch.
pub struct TrafficDelta {
    views: u64,
    sets: [CouponSet; 3],
}

enum CouponSet {
    Few(Vec<Coupon>),
    Many(Sketch),
}

impl CouponSet {
    fn of(coupons: Vec<Coupon>) -> Self {
        if coupons.len() <= MOST_LISTED { Self::Few(coupons) } else { Self::Many(Sketch::of(coupons)) }
    }

    fn sum<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut few = Vec::new();
        let mut many = Vec::new();
        for part in parts {
            match part {
                Self::Few(coupons) => few.extend_from_slice(coupons),
                Self::Many(sketch) => many.push(sketch),
            }
        }
        if many.is_empty() {
            return Self::of(few);
        }
        let mut sum = Sketch::default();
        for sketch in many {
            sum.merge(sketch);
        }
        sum.add_all(few);
        Self::Many(sum)
    }
}

impl Serialize for CouponSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Few(coupons) => {
                let mut list = Vec::with_capacity(1 + 4 * coupons.len());
                list.push(LIST);
                append_coupons(coupons, &mut list);
                serializer.serialize_bytes(&list)
            }
            Self::Many(sketch) => sketch.serialize(serializer),
        }
    }
}

impl CellDelta for TrafficDelta {
    const KIND: CellKind = CellKind::Traffic;
    type Folded = VisitCoupons;

    fn of(visits: VisitCoupons) -> Self {
        Self { views: visits.0.len() as u64, sets: std::array::from_fn(|index| visits.set(index)) }
    }

    fn sum(parts: &[&Self]) -> Self {
        let sets = std::array::from_fn(|set| CouponSet::sum(parts.iter().map(|part| &part.sets[set])));
        Self { views: parts.iter().map(|part| part.views).sum(), sets }
    }

    fn encode(&self) -> Vec<u8> {
        codec::encode(&(self.views, &self.sets))
    }

    fn merge(encoded: &[&[u8]]) -> Result<Vec<u8>> {
        let Traffic { views, sketches } = Traffic::decode(encoded)?;
        Ok(Self { views, sets: sketches.map(CouponSet::Many) }.encode())
    }
}

impl Cell for Traffic {
    const KIND: CellKind = CellKind::Traffic;

    fn absorb(&mut self, encoded: &[&[u8]]) -> Result<()> {
        let mut sums = std::mem::take(&mut self.sketches).map(SketchSum::from);
        for bytes in encoded {
            let (views, parts): (u64, [&[u8]; 3]) = codec::decode(bytes)?;
            self.views += views;
            for (sum, part) in sums.iter_mut().zip(parts) {
                match part {
                    [LIST, coupons @ ..] => sum.add_listed(coupons)?,
                    sketch => sum.add_encoded(sketch)?,
                }
            }
        }
        self.sketches = sums.map(|mut sum| sum.take());
        Ok(())
    }

    fn sum(parts: &[&Self]) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.views += part.views;
            for (sum, part) in sum.sketches.iter_mut().zip(&part.sketches) {
                sum.merge(part);
            }
        }
        sum
    }

    fn is_empty(&self) -> bool {
        self.views == 0
    }

    fn heap_bytes(&self) -> usize {
        self.sketches.iter().map(Sketch::heap_bytes).sum()
    }
}
