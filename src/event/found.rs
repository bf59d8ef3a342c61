//! Which mapped fields have had a value. One that never has leaves a figure at 0 without any record being rejected.

use super::fields::bit_of;
use super::role::Role;
use super::{Batch, Mapping};

/// What some records held.
#[derive(Clone, Copy, Debug, Default)]
pub struct Found {
    /// A bit for each slot.
    slots: u64,
    has_visits: bool,
    has_visitors: bool,
}

impl Found {
    pub fn add(&mut self, batch: &Batch) {
        self.slots |= batch.filled_slots;
        self.has_visits |= !batch.visits.is_empty();
        self.has_visitors |= batch.visits.iter().any(|visit| visit.hashes[0] != 0);
    }

    /// Those that a file's columns can fill.
    pub fn add_slots(&mut self, mapping: &Mapping, slots: &[usize]) {
        for &slot in slots {
            self.slots |= bit_of(slot);
        }
        for derived in &mapping.derived {
            if derived.from.iter().all(|&slot| self.slots & bit_of(slot) != 0) {
                self.slots |= bit_of(derived.to);
            }
        }
    }
}

pub struct Expected<'a> {
    pub field: &'a str,
    /// Its paths, as a message names them.
    pub paths: String,
    pub is_found: bool,
}

impl Expected<'_> {
    pub fn warning(&self) -> String {
        format!("no record has had a value for the field {} (at {}); check its mapping", self.field, self.paths)
    }
}

impl Mapping {
    /// The fields that ought to have a value now and then: what the user named, and what a preset cannot do without.
    pub fn expected_fields(&self, found: Found) -> Vec<Expected<'_>> {
        let mut expected = Vec::new();
        for field in &self.fields {
            let is_needed = match field.role {
                Some(Role::Kind | Role::Event) => field.is_mapped,
                Some(Role::Page) => field.is_mapped && found.has_visits,
                _ => false,
            };
            if field.is_users_own || is_needed {
                let is_found = found.slots & field.slots.mask != 0;
                expected.push(Expected { field: &field.name, paths: self.name_paths(&field.slots), is_found });
            }
        }
        if found.has_visits && expected.iter().all(|known| known.field != "visitor_id") {
            let paths = [Role::VisitorId, Role::UserId, Role::Ip].map(|role| self.describe(role)).join(" or ");
            expected.push(Expected { field: "visitor_id", paths, is_found: found.has_visitors });
        }
        expected
    }
}
