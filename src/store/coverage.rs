//! Which days have events, and with which dimensions those were folded.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::calendar::{Day, DaySet, Days};

/// By the dimensions that were set at the time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage(BTreeMap<BTreeSet<String>, DaySet>);

impl Coverage {
    pub fn add(&mut self, dimensions: &BTreeSet<String>, days: &DaySet) {
        if !days.is_empty() {
            self.0.entry(dimensions.clone()).or_default().add_all(days);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (dimensions, days) in &other.0 {
            self.add(dimensions, days);
        }
    }

    pub fn remove(&mut self, forgotten: Days) {
        for days in self.0.values_mut() {
            days.remove(forgotten);
        }
        self.0.retain(|_, days| !days.is_empty());
    }

    pub fn by_dimensions(&self) -> &BTreeMap<BTreeSet<String>, DaySet> {
        &self.0
    }

    /// The days with any event.
    pub fn days(&self) -> DaySet {
        self.days_where(|_| true)
    }

    /// The days with an event whose value of `dimension` nobody knows.
    pub fn days_without(&self, dimension: &str) -> DaySet {
        self.days_where(|dimensions| !dimensions.contains(dimension))
    }

    fn days_where(&self, wanted: impl Fn(&BTreeSet<String>) -> bool) -> DaySet {
        let mut all = DaySet::default();
        for (dimensions, days) in &self.0 {
            if wanted(dimensions) {
                all.add_all(days);
            }
        }
        all
    }
}

/// A bit for each day, which is quick enough to set for every event.
pub(super) struct DayBits(Box<[u64; 1024]>);

impl Default for DayBits {
    fn default() -> Self {
        Self(Box::new([0; 1024]))
    }
}

impl DayBits {
    #[inline]
    pub fn set(&mut self, day: Day) {
        let day = usize::from(day as u16);
        self.0[day / 64] |= 1 << (day % 64);
    }

    pub fn days(&self) -> DaySet {
        let mut days = DaySet::default();
        for (index, &word) in self.0.iter().enumerate() {
            let mut rest = word;
            while rest != 0 {
                let lowest_bit = rest.trailing_zeros();
                days.add(Days::one(index as Day * 64 + Day::from(lowest_bit)));
                // Clears that bit.
                rest &= rest - 1;
            }
        }
        days
    }
}
