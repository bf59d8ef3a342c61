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
        reserve(self.metadata.users as usize * size_of::<Standing>())?;
        let mut of_users = vec![Standing { at: 0, value: NO_VALUE }; self.metadata.users as usize];
        let mut values = Values::default();
        self.scan_offers(name, |number, offers| {
            let offer = offers.by(rule);
            match self.follows.user_of(number).unwrap_or(number) {
                NOBODY => {}
                // A guest that follows nobody has only its own offers.
                FIRST_GUEST.. => {
                    let value = values.index_of(offer.value, reserve)?;
                    values.people[value as usize].add(number);
                }
                user => {
                    let standing = &mut of_users[user as usize];
                    let text = values.texts.get(standing.value as usize);
                    if text.is_none_or(|value| offer.beats(Offer { at: standing.at, value }, rule)) {
                        *standing = Standing { at: offer.at, value: values.index_of(offer.value, reserve)? };
                    }
                }
            }
            Ok(())
        })?;
        let left_out = self.foreign_users()?.members.or(&self.erased_users()?.members);
        for (user, standing) in (0..).zip(of_users) {
            if standing.value != NO_VALUE && !left_out.contains(user) {
                values.people[standing.value as usize].add(user);
            }
        }
        Ok(values.texts.into_iter().zip(values.people).filter(|(_, people)| !people.is_empty()).collect())
    }
}
