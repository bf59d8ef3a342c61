//! Runs of days, and sets of them.

use serde::{Deserialize, Serialize};

use super::Day;

/// The days from `first` to `last`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Days {
    pub first: Day,
    pub last: Day,
}

impl Days {
    /// Wider than any event's day can be.
    pub const ALL: Self = Self { first: 0, last: 50_000 };

    pub fn one(day: Day) -> Self {
        Self { first: day, last: day }
    }

    pub fn ending(last: Day, count: usize) -> Self {
        Self { first: last + 1 - count as i64, last }
    }

    pub fn count(self) -> usize {
        self.last.saturating_sub(self.first).saturating_add(1).max(0) as usize
    }

    pub fn contains(self, day: Day) -> bool {
        self.iter().contains(&day)
    }

    pub fn iter(self) -> std::ops::RangeInclusive<Day> {
        self.first..=self.last
    }

    /// The days in both, which may be none.
    pub fn within(self, other: Self) -> Self {
        Self { first: self.first.max(other.first), last: self.last.min(other.last) }
    }

    /// The shortest run that holds both.
    pub fn spanning(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    /// The same, where either may be none.
    pub fn span_of(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        match (a, b) {
            (Some(a), Some(b)) => Some(a.spanning(b)),
            _ => a.or(b),
        }
    }
}

impl std::fmt::Display for Days {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.first == self.last {
            return write!(out, "{}", super::date_of(self.first));
        }
        write!(out, "{} to {}", super::date_of(self.first), super::date_of(self.last))
    }
}

/// Runs of days, in order, of which no two touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Days>")]
pub struct DaySet(Vec<Days>);

impl From<Vec<Days>> for DaySet {
    fn from(mut runs: Vec<Days>) -> Self {
        runs.sort();
        let mut set = Self::default();
        for run in runs {
            set.add(run);
        }
        set
    }
}

impl DaySet {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, day: Day) -> bool {
        self.first_from(day) == Some(day)
    }

    /// The first of its days that is `day` or later.
    pub fn first_from(&self, day: Day) -> Option<Day> {
        let run = self.0.get(self.0.partition_point(|run| run.last < day))?;
        Some(run.first.max(day))
    }

    pub fn covers(&self, days: Days) -> bool {
        self.runs().any(|run| run.within(days) == days)
    }

    pub fn touches(&self, days: Days) -> bool {
        self.first_from(days.first).is_some_and(|day| day <= days.last)
    }

    /// From the first to the last of its days that are within `days`.
    pub fn span_within(&self, days: Days) -> Option<Days> {
        self.runs().map(|run| run.within(days)).filter(|run| run.count() > 0).reduce(Days::spanning)
    }

    pub fn add(&mut self, days: Days) {
        if days.count() == 0 {
            return;
        }
        // A damaged shuffle record can hold any number.
        let start = self.0.partition_point(|run| run.last.saturating_add(1) < days.first);
        let end = self.0.partition_point(|run| run.first <= days.last.saturating_add(1));
        let joined = self.0[start..end].iter().copied().fold(days, Days::spanning);
        self.0.splice(start..end, [joined]);
    }

    pub fn add_all(&mut self, other: &Self) {
        for run in other.runs() {
            self.add(run);
        }
    }

    pub fn remove(&mut self, days: Days) {
        let before = Days { first: Day::MIN, last: days.first - 1 };
        let after = Days { first: days.last + 1, last: Day::MAX };
        let rest = self.0.iter().flat_map(|run| [run.within(before), run.within(after)]);
        self.0 = rest.filter(|run| run.count() > 0).collect();
    }

    pub fn runs(&self) -> impl Iterator<Item = Days> {
        self.0.iter().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_at_the_ends_of_the_numbers_join() {
        let all = Days { first: Day::MIN, last: Day::MAX };
        let reversed = Days { first: Day::MAX, last: Day::MIN };
        let set = DaySet::from(vec![all, reversed, Days::one(Day::MAX)]);
        assert_eq!(set.runs().collect::<Vec<_>>(), [all]);
    }
}
