//! The values that merge, and their stored forms.

pub mod pages;
pub mod sightings;
pub mod stamps;
mod traffic;
mod users;

pub use traffic::{Traffic, TrafficDelta, VisitMarks};
pub use users::{UserDelta, Users, union};

use super::Space;
use crate::calendar::Day;
use crate::codec;
use crate::error::{Result, damaged};

/// A value as a commit builds it.
pub trait Addend: Sized {
    const SPACE: Space;
    fn sum(parts: &[&Self]) -> Self;
    fn encode(&self) -> Vec<u8>;
}

/// A value as a query holds it.
pub trait Cell: Clone + Default + Send + Sync {
    const SPACE: Space;
    fn absorb(&mut self, encoded: &[&[u8]]) -> Result<()>;
    fn sum(parts: &[&Self]) -> Self;
    fn is_empty(&self) -> bool;
    fn heap_bytes(&self) -> usize;

    fn decode(encoded: &[&[u8]]) -> Result<Self> {
        let mut cell = Self::default();
        cell.absorb(encoded).map(|()| cell)
    }
}

/// The day of a check-in claim, and who made it.
pub type Claimed = (Day, u64);

/// Merges stored values of one key, oldest first.
pub fn merge(space: Space, parts: &[&[u8]]) -> Result<Vec<u8>> {
    match space {
        Space::Users | Space::Online | Space::Registers => UserDelta::merge(parts),
        Space::Traffic => TrafficDelta::merge(parts),
        Space::Pages => pages::merge(parts),
        Space::FlagMembers | Space::UserFlags => stamps::merge(parts),
        Space::Anchors => sightings::merge(parts),
        Space::Claims => {
            let claims: Vec<Claimed> = parts.iter().map(|part| codec::decode(part)).collect::<Result<_>>()?;
            let first_of_latest_day = claims.into_iter().min_by_key(|&(day, _)| std::cmp::Reverse(day));
            Ok(codec::encode(&first_of_latest_day.unwrap_or_default()))
        }
        _ => Err(damaged("a merge into a plain value")),
    }
}
