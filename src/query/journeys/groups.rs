//! `by` and `segment` in one reading of the events: the number of the value under which each event counts.

use croaring::Bitmap;
use foldhash::HashMap;

use crate::error::Result;
use crate::event::NONE;
use crate::numbering::SeriesId;
use crate::query::breakdown::Breakdown;
use crate::query::segment::Narrowing;
use crate::query::{BY_EVENT, Reader};

pub struct Groups {
    /// By number. The first is `(none)`, which without `by` stands for everything.
    pub values: Vec<String>,
    /// For a dimension, by leaf.
    of_leaves: Vec<u32>,
    /// For a trait: the people whose number has each bit.
    bits_of_people: Vec<Bitmap>,
    /// `None` for everybody.
    segment: Option<Bitmap>,
    /// Under a trait, the erased.
    left_out: Option<Bitmap>,
}

impl Groups {
    /// Fails as unknown if the segment is.
    pub(in crate::query) fn new(by: Option<&Breakdown>, narrowing: &Narrowing, reader: &Reader) -> Result<Self> {
        let mut groups = Self {
            values: vec![NONE.into()],
            of_leaves: Vec::new(),
            bits_of_people: Vec::new(),
            segment: narrowing.members()?.cloned(),
            left_out: None,
        };
        match by {
            None => {}
            Some(Breakdown::Dimension(name)) => groups.number_leaves(name, reader),
            Some(Breakdown::Trait(name)) => groups.number_people(name, reader)?,
        }
        Ok(groups)
    }

    fn number_leaves(&mut self, dimension: &str, reader: &Reader) {
        let mut numbers: HashMap<String, u32> = [(NONE.into(), 0)].into_iter().collect();
        self.of_leaves = reader.by_series(|series| {
            let value = match series.leaf_event() {
                None => NONE,
                Some((event, _)) if dimension == BY_EVENT => event,
                Some(_) => series.leaf_value(dimension).unwrap_or_else(|stand_in| stand_in),
            };
            *numbers.entry(value.into()).or_insert_with(|| {
                self.values.push(value.into());
                self.values.len() as u32 - 1
            })
        });
    }

    fn number_people(&mut self, name: &str, reader: &Reader) -> Result<()> {
        let by_value = reader.people_by_trait(name)?;
        self.values.extend(by_value.keys().cloned());
        for bit in 0..usize::BITS - by_value.len().leading_zeros() {
            reader.check_time()?;
            let with_bit = (1_u32..).zip(by_value.values()).filter(|(number, _)| number >> bit & 1 == 1);
            self.bits_of_people.push(crate::cell::union(&with_bit.map(|(_, people)| people).collect::<Vec<_>>()));
        }
        self.left_out = Some(reader.snapshot.erased_users()?.members.clone());
        Ok(())
    }

    pub fn has_dimension(&self) -> bool {
        !self.of_leaves.is_empty()
    }

    /// 0 unless `by` is a dimension.
    #[inline]
    pub fn of_leaf(&self, leaf: SeriesId) -> u32 {
        self.of_leaves.get(leaf as usize).copied().unwrap_or(0)
    }

    #[inline]
    pub fn counts(&self, person: u32) -> bool {
        self.segment.as_ref().is_none_or(|segment| segment.contains(person))
            && self.left_out.as_ref().is_none_or(|erased| !erased.contains(person))
    }

    /// 0 unless `by` is a trait, and `None` for somebody who is not counted.
    #[inline]
    pub fn of_person(&self, person: u32) -> Option<u32> {
        if !self.counts(person) {
            return None;
        }
        let mut number = 0;
        for (bit, people) in self.bits_of_people.iter().enumerate() {
            number |= u32::from(people.contains(person)) << bit;
        }
        Some(number)
    }
}
