//! The people of a shard, by their value of one trait.

use std::collections::BTreeMap;
use std::sync::Arc;

use croaring::Bitmap;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::Snapshot;
use super::spaces::traits::Offer;
use crate::clock::Millis;
use crate::error::Result;
use crate::numbering::{FIRST_GUEST, NOBODY};
use crate::shape::TraitRule;

/// A trait with more values is worked out for each question.
const MOST_CACHED_VALUES: usize = 1000;
const BYTES_PER_VALUE: usize = 200;
/// Bounds the memory of working a trait out.
const USERS_PER_SCAN: u32 = 1 << 23;
const OFFERS_PER_CHECK: u64 = 1 << 16;
const NO_VALUE: u32 = u32::MAX;

pub type PeopleByValue = BTreeMap<String, Bitmap>;

struct Known {
    rule: TraitRule,
    revision: u64,
    people: Arc<PeopleByValue>,
}

/// By name, the latest that was worked out.
#[derive(Default)]
pub(super) struct TraitCache(Mutex<HashMap<String, Known>>);

#[derive(Clone, Copy)]
struct Standing {
    at: Millis,
    /// An index into [`Values::texts`].
    value: u32,
}

#[derive(Default)]
struct Values {
    indexes: HashMap<Box<str>, u32>,
    texts: Vec<String>,
    people: Vec<Bitmap>,
}

impl Values {
    fn index_of(&mut self, text: &str, reserve: &dyn Fn(usize) -> Result<()>) -> Result<u32> {
        if let Some(&index) = self.indexes.get(text) {
            return Ok(index);
        }
        reserve(BYTES_PER_VALUE + 2 * text.len())?;
        self.indexes.insert(text.into(), self.texts.len() as u32);
        self.texts.push(text.into());
        self.people.push(Bitmap::new());
        Ok(self.texts.len() as u32 - 1)
    }
}

impl Snapshot {
    /// `reserve` is told of the bytes that it takes, and stops it by failing. Erased people have no value.
    pub fn people_by_trait(
        &self,
        name: &str,
        rule: TraitRule,
        reserve: &dyn Fn(usize) -> Result<()>,
    ) -> Result<Arc<PeopleByValue>> {
        let revision = self.metadata.revisions.people;
        if let Some(known) = self.store.traits.0.lock().get(name)
            && known.rule == rule
            && known.revision == revision
        {
            return Ok(known.people.clone());
        }
        let people = Arc::new(self.group_by_trait(name, rule, reserve)?);
        if people.len() <= MOST_CACHED_VALUES {
            self.store.traits.0.lock().insert(name.into(), Known { rule, revision, people: people.clone() });
        }
        Ok(people)
    }

    fn group_by_trait(
        &self,
        name: &str,
        rule: TraitRule,
        reserve: &dyn Fn(usize) -> Result<()>,
    ) -> Result<PeopleByValue> {
        let users = self.metadata.users as u32;
        reserve(users.min(USERS_PER_SCAN) as usize * size_of::<Standing>())?;
        let left_out = self.foreign_users()?.members.or(&self.erased_users()?.members);
        let mut values = Values::default();
        let mut scanned = 0u64;
        for first_user in (0..users.max(1)).step_by(USERS_PER_SCAN as usize) {
            let count = (users - first_user).min(USERS_PER_SCAN);
            let mut of_users = vec![Standing { at: 0, value: NO_VALUE }; count as usize];
            self.scan_offers(name, |number, offers| {
                scanned += 1;
                if scanned.is_multiple_of(OFFERS_PER_CHECK) {
                    reserve(0)?;
                }
                let offer = offers.by(rule);
                let person = self.follows.user_of(number).unwrap_or(number);
                if let Some(standing) = of_users.get_mut(person.wrapping_sub(first_user) as usize) {
                    let text = values.texts.get(standing.value as usize);
                    if text.is_none_or(|value| offer.beats(Offer { at: standing.at, value }, rule)) {
                        *standing = Standing { at: offer.at, value: values.index_of(offer.value, reserve)? };
                    }
                } else if first_user == 0 && (FIRST_GUEST..NOBODY).contains(&person) {
                    // A guest that follows nobody has only its own offers.
                    let value = values.index_of(offer.value, reserve)?;
                    values.people[value as usize].add(number);
                }
                Ok(())
            })?;
            for (user, standing) in (first_user..).zip(of_users) {
                if standing.value != NO_VALUE && !left_out.contains(user) {
                    values.people[standing.value as usize].add(user);
                }
            }
        }
        Ok(values.texts.into_iter().zip(values.people).filter(|(_, people)| !people.is_empty()).collect())
    }
}
