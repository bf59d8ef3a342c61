//! The views of one page on one day, apart by their leaf, so that a question can filter them by any dimension.

use serde::{Deserialize, Serialize};

use crate::codec;
use crate::error::{Result, damaged};
use crate::numbering::{ANY, SeriesId};
use crate::sketch::{Coupon, Sketch, SketchSum, append_coupons};

/// Stands before the parts. Format 1 has one sketch in their place, which never starts with this.
pub(super) const PARTS_FOLLOW: u8 = 0;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Part<'a> {
    /// [`ANY`] for the views that format 1 counted.
    pub leaf: SeriesId,
    pub views: u64,
    is_sketch: bool,
    /// An encoded sketch, or coupons end to end.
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
    visitors: SketchSum,
}

impl PartSum {
    #[inline]
    pub fn add_view(&mut self, visitor: Option<Coupon>) {
        self.views += 1;
        self.visitors.add(visitor);
    }

    pub fn add(&mut self, part: Part) -> Result<()> {
        self.views += part.views;
        if part.is_sketch { self.visitors.add_encoded(part.visitors) } else { self.visitors.add_listed(part.visitors) }
    }

    pub fn take_visitors(&mut self) -> Sketch {
        self.visitors.take()
    }

    /// Writes the sum as one part, and starts anew.
    pub(super) fn write(&mut self, leaf: SeriesId, bytes: &mut Vec<u8>) {
        let views = std::mem::take(&mut self.views);
        match self.visitors.as_list() {
            Some(coupons) => {
                // The fields of a part, up to the length of its bytes.
                codec::append(&(leaf, views, false, 4 * coupons.len()), bytes);
                append_coupons(coupons, bytes);
                self.visitors.clear();
            }
            None => {
                codec::append(&Part { leaf, views, is_sketch: true, visitors: &self.visitors.take().encode() }, bytes)
            }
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
