//! A set of users, with the number of events behind it.
//!
//! Stored as the count (8 bytes, little-endian), a tag, and then a portable Roaring bitmap or, for a small set,
//! the numbers themselves: a bitmap would allocate a container for nearly each of them.

use croaring::{Bitmap, Portable};

use super::{Cell, CellDelta, CellKind};
use crate::error::{Result, damaged};

const LIST: u8 = 0;
const ROARING: u8 = 1;
const LONGEST_LIST: usize = 256;
/// Where the time to sort it matters more than its room.
const LONGEST_UNSORTED_LIST: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Users {
    pub events: u64,
    pub members: Bitmap,
}

#[derive(Default)]
pub struct UserDelta {
    events: u64,
    /// Sorted and distinct, and empty unless `many` is.
    few: Vec<u32>,
    many: Bitmap,
}

impl UserDelta {
    pub fn counted(events: u64, numbers: Vec<u32>) -> Self {
        Self::gather(events, numbers, Bitmap::new())
    }

    fn gather(events: u64, mut few: Vec<u32>, mut many: Bitmap) -> Self {
        if few.len() > LONGEST_LIST {
            radsort::sort(&mut few);
        } else {
            few.sort_unstable();
        }
        few.dedup();
        if few.len() > LONGEST_LIST || (!few.is_empty() && !many.is_empty()) {
            // Added one by one, each number would shift an array container.
            let added = Bitmap::of(&std::mem::take(&mut few));
            if many.is_empty() { many = added } else { many |= added }
        }
        Self { events, few, many }
    }

    fn decode(encoded: &[&[u8]], mut many: Vec<Bitmap>) -> Result<Self> {
        let mut events = 0;
        let mut few = Vec::new();
        for bytes in encoded {
            let (count, rest) = bytes.split_first_chunk().ok_or_else(|| damaged("a short user set"))?;
            events += u64::from_le_bytes(*count);
            match rest {
                [LIST, numbers @ ..] if numbers.len() % 4 == 0 => {
                    few.extend(numbers.as_chunks().0.iter().map(|&number| u32::from_le_bytes(number)));
                }
                [ROARING, bitmap @ ..] => {
                    many.push(Bitmap::try_deserialize::<Portable>(bitmap).ok_or_else(|| damaged("a bitmap"))?);
                }
                _ => return Err(damaged("a user set")),
            }
        }
        let many = match many.len() {
            0 | 1 => many.pop().unwrap_or_default(),
            _ => union(&many.iter().collect::<Vec<_>>()),
        };
        Ok(Self::gather(events, few, many))
    }
}

fn encode_list(events: u64, numbers: &[u32]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(9 + 4 * numbers.len());
    bytes.extend(events.to_le_bytes());
    bytes.push(LIST);
    bytes.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    bytes
}

pub fn union(parts: &[&Bitmap]) -> Bitmap {
    match parts {
        [] => Bitmap::new(),
        [only] => (*only).clone(),
        // The many-way union turns each container into 8 KiB of bits first, which two parts do not repay.
        [first, second] => first.or(second),
        _ => Bitmap::fast_or(parts),
    }
}

impl CellDelta for UserDelta {
    const KIND: CellKind = CellKind::Users;
    /// One number for each event.
    type Folded = Vec<u32>;

    fn of(numbers: Vec<u32>) -> Self {
        Self::counted(numbers.len() as u64, numbers)
    }

    fn encode_quickly(numbers: Vec<u32>) -> Vec<u8> {
        if numbers.len() > LONGEST_UNSORTED_LIST {
            Self::of(numbers).encode()
        } else {
            encode_list(numbers.len() as u64, &numbers)
        }
    }

    fn sum(parts: &[&Self]) -> Self {
        let few = parts.iter().map(|part| &part.few[..]).collect::<Vec<_>>().concat();
        let many: Vec<_> = parts.iter().map(|part| &part.many).filter(|many| !many.is_empty()).collect();
        Self::gather(parts.iter().map(|part| part.events).sum(), few, union(&many))
    }

    fn encode(&self) -> Vec<u8> {
        if self.many.is_empty() {
            return encode_list(self.events, &self.few);
        }
        let mut bytes = self.events.to_le_bytes().to_vec();
        bytes.push(ROARING);
        let _ = self.many.serialize_into_vec::<Portable>(&mut bytes);
        bytes
    }

    fn merge(encoded: &[&[u8]]) -> Result<Vec<u8>> {
        let mut merged = Self::decode(encoded, Vec::new())?;
        merged.many.run_optimize();
        Ok(merged.encode())
    }
}

impl Cell for Users {
    const KIND: CellKind = CellKind::Users;

    fn absorb(&mut self, encoded: &[&[u8]]) -> Result<()> {
        let mut own = Vec::new();
        if !self.members.is_empty() {
            own.push(std::mem::take(&mut self.members));
        }
        let sum = UserDelta::decode(encoded, own)?;
        self.events += sum.events;
        self.members = sum.many;
        self.members.add_many(&sum.few);
        Ok(())
    }

    fn sum(parts: &[&Self]) -> Self {
        let members: Vec<_> = parts.iter().map(|part| &part.members).collect();
        Self { events: parts.iter().map(|part| part.events).sum(), members: union(&members) }
    }

    fn is_empty(&self) -> bool {
        self.events == 0 && self.members.is_empty()
    }

    fn heap_bytes(&self) -> usize {
        self.members.get_serialized_size_in_bytes::<Portable>()
    }
}
