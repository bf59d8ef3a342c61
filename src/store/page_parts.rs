//! The views of one page on one day, apart by their leaf, so that a question can filter them by any dimension.

use serde::{Deserialize, Serialize};

use crate::codec;
use crate::error::{Result, damaged};
use crate::numbering::{ANY, SeriesId};
use crate::sketch::{Coupon, SPARSE_COUPONS, Sketch, coupon_bytes, coupon_from_bytes};

/// Stands before the parts. Format 1 has one sketch in their place, which never starts with this.
pub(super) const PARTS_FOLLOW: u8 = 0;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Part<'a> {
    /// [`ANY`] for the views that format 1 counted.
    pub leaf: SeriesId,
    pub views: u64,
    is_sketch: bool,
    /// An encoded sketch, or coupons end to end, which are quicker to write and to join.
    #[serde(serialize_with = "codec::as_bytes")]
    visitors: &'a [u8],
}

/// Shows `each` the parts in `bytes`, which have `views` in all.
#[inline]
pub fn for_each<'a>(bytes: &'a [u8], views: u64, mut each: impl FnMut(Part<'a>) -> Result<()>) -> Result<()> {
    let Some(mut rest) = bytes.strip_prefix(&[PARTS_FOLLOW]) else {
        return each(Part { leaf: ANY, views, is_sketch: true, visitors: bytes });
    };
    while !rest.is_empty() {
        let (part, after) = postcard::take_from_bytes(rest).map_err(damaged)?;
        each(part)?;
        rest = after;
    }
    Ok(())
}

/// Adds parts up.
#[derive(Default)]
pub struct PartSum {
    pub views: u64,
    coupons: Vec<Coupon>,
    sketch: Option<Sketch>,
}

impl PartSum {
    #[inline]
    pub fn add_view(&mut self, visitor: Option<Coupon>) {
        self.views += 1;
        self.coupons.extend(visitor);
    }

    pub fn add(&mut self, part: Part) -> Result<()> {
        self.views += part.views;
        if part.is_sketch {
            return self.sketch.get_or_insert_default().merge_encoded(part.visitors);
        }
        for &bytes in part.visitors.as_chunks().0 {
            self.coupons.push(coupon_from_bytes(bytes).ok_or_else(|| damaged("a visitor of a page"))?);
        }
        if self.coupons.len() > 64 * SPARSE_COUPONS {
            self.sketch = Some(self.take_visitors());
        }
        Ok(())
    }

    pub fn take_visitors(&mut self) -> Sketch {
        let mut visitors = Sketch::of(self.coupons.drain(..));
        if let Some(sketch) = self.sketch.take() {
            visitors.merge(&sketch);
        }
        visitors
    }

    /// Writes the sum as one part, and starts anew.
    pub(super) fn write(&mut self, leaf: SeriesId, bytes: &mut Vec<u8>) {
        let views = std::mem::take(&mut self.views);
        if self.sketch.is_some() || self.coupons.len() > SPARSE_COUPONS {
            return codec::append(
                &Part { leaf, views, is_sketch: true, visitors: &self.take_visitors().encode() },
                bytes,
            );
        }
        // The fields of a part, up to the length of its bytes.
        codec::append(&(leaf, views, false, 4 * self.coupons.len()), bytes);
        for coupon in self.coupons.drain(..) {
            bytes.extend_from_slice(&coupon_bytes(coupon));
        }
    }
}

/// With one part for each leaf.
pub(super) fn joined(mut parts: Vec<Part>) -> Result<Vec<u8>> {
    parts.sort_by_key(|part| part.leaf);
    let mut bytes = vec![PARTS_FOLLOW];
    let mut sum = PartSum::default();
    for of_leaf in parts.chunk_by(|a, b| a.leaf == b.leaf) {
        if let [only] = of_leaf {
            codec::append(only, &mut bytes);
            continue;
        }
        for &part in of_leaf {
            sum.add(part)?;
        }
        sum.write(of_leaf[0].leaf, &mut bytes);
    }
    Ok(bytes)
}
