//! Facts in their order of arrival, and also in *runs*: facts of one series and one hour. A key space looks up the
//! cells of a run once, and not for each fact.

use std::ops::Deref;

pub struct FactList<T> {
    facts: Vec<T>,
    /// For each fact, a small number. Those with the same one are of the same series.
    groups: Vec<u32>,
    /// Indexes of the facts, run after run.
    order: Vec<u32>,
    run_lengths: Vec<u32>,
}

/// At least one fact.
pub struct Run<'a, T> {
    facts: &'a [T],
    indexes: &'a [u32],
}

impl<'a, T> Run<'a, T> {
    #[inline]
    pub fn first(&self) -> &'a T {
        &self.facts[self.indexes[0] as usize]
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a T> + use<'a, T> {
        let facts = self.facts;
        self.indexes.iter().map(move |&index| &facts[index as usize])
    }
}

impl<T> FactList<T> {
    pub(super) fn with_capacity(facts: usize) -> Self {
        Self {
            facts: Vec::with_capacity(facts),
            groups: Vec::with_capacity(facts),
            order: Vec::new(),
            run_lengths: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, fact: T, group: u32) {
        self.facts.push(fact);
        self.groups.push(group);
    }

    /// After the last push. It sorts by group alone, as neighbours are mostly of one hour.
    pub(super) fn find_runs(&mut self, hour_of: impl Fn(&T) -> u32) {
        let Some(&last_group) = self.groups.iter().max() else { return };
        let mut places = vec![0; last_group as usize + 1];
        for &group in &self.groups {
            places[group as usize] += 1;
        }
        let mut start = 0;
        for place in &mut places {
            start += std::mem::replace(place, start);
        }
        self.order = vec![0; self.facts.len()];
        for (index, &group) in (0..).zip(&self.groups) {
            self.order[places[group as usize]] = index;
            places[group as usize] += 1;
        }
        let run_of = |index: u32| (self.groups[index as usize], hour_of(&self.facts[index as usize]));
        self.run_lengths = self.order.chunk_by(|&a, &b| run_of(a) == run_of(b)).map(|run| run.len() as u32).collect();
    }

    #[inline]
    pub fn runs(&self) -> impl Iterator<Item = Run<'_, T>> + Clone {
        let mut rest = &self.order[..];
        self.run_lengths.iter().map(move |&length| {
            let (indexes, after) = rest.split_at(length as usize);
            rest = after;
            Run { facts: &self.facts, indexes }
        })
    }
}

impl<T> Deref for FactList<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.facts
    }
}
