//! Views, with sketches of their visitors, addresses and devices.

use serde::{Serialize, Serializer};

use super::{Cell, CellDelta, CellKind};
use crate::codec;
use crate::error::Result;
use crate::sketch::{Coupon, SPARSE_COUPONS, Sketch};

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub views: u64,
    pub sketches: [Sketch; 3],
}

/// A cell's visits until the commit, which builds each sketch in one go.
#[derive(Default)]
pub struct VisitCoupons {
    views: u64,
    coupons: [Vec<Coupon>; 3],
}

impl VisitCoupons {
    #[inline(always)]
    pub fn add(&mut self, coupons: [Option<Coupon>; 3]) {
        self.views += 1;
        for (all, coupon) in self.coupons.iter_mut().zip(coupons) {
            if let Some(coupon) = coupon {
                all.push(coupon);
            }
        }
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
        if coupons.len() <= SPARSE_COUPONS { Self::Few(coupons) } else { Self::Many(Sketch::of(coupons)) }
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
        let mut sum = Sketch::of(few);
        for sketch in many {
            sum.merge(sketch);
        }
        Self::Many(sum)
    }
}

impl Serialize for CouponSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Few(coupons) => Sketch::of(coupons.iter().copied()).serialize(serializer),
            Self::Many(sketch) => sketch.serialize(serializer),
        }
    }
}

impl TrafficDelta {
    pub fn of(visits: VisitCoupons) -> Self {
        Self { views: visits.views, sets: visits.coupons.map(CouponSet::of) }
    }
}

impl CellDelta for TrafficDelta {
    const KIND: CellKind = CellKind::Traffic;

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
        for bytes in encoded {
            let (views, sketches): (u64, [&[u8]; 3]) = codec::decode(bytes)?;
            self.views += views;
            for (sum, part) in self.sketches.iter_mut().zip(sketches) {
                sum.merge_encoded(part)?;
            }
        }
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
