//! How the partials of two shards become one.

use std::collections::{BTreeMap, BTreeSet, btree_map};

use serde::{Deserialize, Serialize};

use crate::sketch::Sketch;
use crate::store::Metadata;

pub trait Merge {
    fn merge(&mut self, other: Self);
}

impl Merge for u64 {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

/// Of amounts of 64 bits, so it cannot overflow.
impl Merge for i128 {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

impl Merge for bool {
    fn merge(&mut self, other: Self) {
        *self |= other;
    }
}

impl Merge for Sketch {
    fn merge(&mut self, other: Self) {
        Sketch::merge(self, &other);
    }
}

impl Merge for Metadata {
    fn merge(&mut self, other: Self) {
        Metadata::merge(self, &other);
    }
}

/// What has expired on one shard is unknown for all.
impl<T: Merge> Merge for Option<T> {
    fn merge(&mut self, other: Self) {
        match (self.as_mut(), other) {
            (Some(own), Some(other)) => own.merge(other),
            _ => *self = None,
        }
    }
}

/// Place by place: both sides come from one plan.
impl<T: Merge> Merge for Vec<T> {
    fn merge(&mut self, other: Self) {
        for (own, other) in self.iter_mut().zip(other) {
            own.merge(other);
        }
    }
}

impl<K: Ord, T: Merge> Merge for BTreeMap<K, T> {
    fn merge(&mut self, other: Self) {
        for (key, value) in other {
            match self.entry(key) {
                btree_map::Entry::Occupied(own) => own.into_mut().merge(value),
                btree_map::Entry::Vacant(place) => {
                    place.insert(value);
                }
            }
        }
    }
}

impl<T: Ord> Merge for BTreeSet<T> {
    fn merge(&mut self, other: Self) {
        self.extend(other);
    }
}

/// A partial, and whether events past the series budget may be missing from it.
#[derive(Serialize, Deserialize)]
pub struct Truncatable<T> {
    pub value: T,
    pub truncated: bool,
}

impl<T: Merge> Merge for Truncatable<T> {
    fn merge(&mut self, other: Self) {
        self.value.merge(other.value);
        self.truncated |= other.truncated;
    }
}

/// Items that each live on one shard.
#[derive(Serialize, Deserialize)]
pub struct Collected<T>(pub Vec<T>);

impl<T> Merge for Collected<T> {
    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

impl Merge for () {
    fn merge(&mut self, (): Self) {}
}
