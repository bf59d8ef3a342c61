//! `k`: the first and the latest value that each user and guest has offered for each trait.
//!
//! Key: the hash of the trait's name, and a block of numbers. Value: an [`Entry`] for each of them that has offered one.
//! Both ends are kept, so the rule of a trait can change. A person's value is worked out when it is read.

use std::collections::BTreeMap;
use std::ops::Range;

use croaring::Bitmap;
use serde::{Deserialize, Serialize};

use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::cell::CellKind;
use crate::clock::Millis;
use crate::codec;
use crate::error::{Result, damaged};
use crate::event::hash_text;
use crate::numbering::{Facts, Follow};
use crate::shape::TraitRule;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

const SPACE: Space = Space(b'k');
const BLOCK: u32 = 1024;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Offer<'a> {
    pub at: Millis,
    pub value: &'a str,
}

impl Offer<'_> {
    /// In a tie, the greater text wins.
    pub fn beats(self, other: Offer, rule: TraitRule) -> bool {
        match rule {
            _ if self.at == other.at => self.value > other.value,
            TraitRule::First => self.at < other.at,
            TraitRule::Latest => self.at > other.at,
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Offers<'a> {
    #[serde(borrow)]
    pub first: Offer<'a>,
    #[serde(borrow)]
    pub latest: Offer<'a>,
}

impl<'a> Offers<'a> {
    pub fn by(self, rule: TraitRule) -> Offer<'a> {
        match rule {
            TraitRule::First => self.first,
            TraitRule::Latest => self.latest,
        }
    }

    fn join(self, other: Self) -> Self {
        let best = |rule| if other.by(rule).beats(self.by(rule), rule) { other.by(rule) } else { self.by(rule) };
        Self { first: best(TraitRule::First), latest: best(TraitRule::Latest) }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry<'a> {
    number: u32,
    /// Its person was erased, so the entries before this one are void.
    clears: bool,
    #[serde(borrow)]
    offers: Option<Offers<'a>>,
}

fn start_of(name: &str) -> i64 {
    // Short of the greatest start, which has no bound after it.
    (hash_text(name) >> 2) as i64
}

fn decode(value: &[u8]) -> Result<Vec<Entry<'_>>> {
    codec::decode(value)
}

/// One entry for each number, in order.
fn joined(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.sort_by_key(|entry| entry.number);
    entries.dedup_by(|later, kept| {
        if later.number != kept.number {
            return false;
        }
        kept.clears |= later.clears;
        kept.offers = match (kept.offers, later.offers) {
            (Some(kept), Some(offers)) if !later.clears => Some(kept.join(offers)),
            (kept, None) if !later.clears => kept,
            (_, offers) => offers,
        };
        true
    });
    entries
}

fn write(change: &mut Change, name: &str, entries: Vec<Entry>) {
    for block in joined(entries).chunk_by(|a, b| a.number / BLOCK == b.number / BLOCK) {
        change.merge(SPACE.key(start_of(name), block[0].number / BLOCK), codec::encode(block));
    }
}

fn remove_traits(change: &mut Change, numbers: &Bitmap) {
    if numbers.is_empty() {
        return;
    }
    for name in change.metadata.people.traits.clone() {
        write(change, &name, numbers.iter().map(|number| Entry { number, clears: true, offers: None }).collect());
        change.mark_stale(SPACE.starting(start_of(&name)..start_of(&name) + 1));
    }
}

struct PendingOffer {
    number: u32,
    at: Millis,
    /// Where it is in the space's `text`.
    value: Range<usize>,
}

#[derive(Default)]
pub(super) struct TraitSpace {
    /// By name.
    offers: BTreeMap<String, Vec<PendingOffer>>,
    text: String,
    follows: Vec<Follow>,
}

impl KeySpace for TraitSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        for offer in &facts.offers {
            let start = self.text.len();
            self.text.push_str(offer.value);
            let pending = PendingOffer { number: offer.number, at: offer.at, value: start..self.text.len() };
            match self.offers.get_mut(offer.name) {
                Some(offers) => offers.push(pending),
                None => {
                    self.offers.insert(offer.name.into(), vec![pending]);
                }
            }
        }
        self.follows.extend_from_slice(&facts.follows);
    }

    fn bytes(&self) -> usize {
        self.text.len() * 3 + self.offers.values().map(Vec::len).sum::<usize>() * 100
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        if self.offers.is_empty() && self.follows.is_empty() {
            return Ok(());
        }
        let erased = change.base.erased_users()?;
        let follows = change.follows.clone();
        let is_erased = |number| {
            erased.members.contains(number) || follows.user_of(number).is_some_and(|user| erased.members.contains(user))
        };
        for (name, offers) in &self.offers {
            let mut entries = Vec::with_capacity(offers.len());
            for pending in offers.iter().filter(|pending| !is_erased(pending.number)) {
                let offer = Offer { at: pending.at, value: &self.text[pending.value.clone()] };
                entries.push(Entry {
                    number: pending.number,
                    clears: false,
                    offers: Some(Offers { first: offer, latest: offer }),
                });
            }
            write(change, name, entries);
            change.metadata.people.traits.insert(name.clone());
            change.metadata.revisions.people += 1;
        }
        let newly_erased = self.follows.iter().map(|follow| follow.number).filter(|&number| is_erased(number));
        remove_traits(change, &newly_erased.collect());
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        let mut entries = Vec::new();
        for part in parts {
            entries.extend(decode(part)?);
        }
        Ok(codec::encode(&joined(entries)))
    }

    fn check(snapshot: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        if !decode(value)?.iter().all(|entry| snapshot.has_number(entry.number)) {
            return Err(damaged("an unknown user or guest has a trait"));
        }
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // A trait sticks to its person.
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        // A trait belongs to no day.
        Ok(())
    }

    fn erase(change: &mut Change, user: ErasedUser) -> Result<()> {
        let numbers = change.base.ids_to_erase(user)?;
        remove_traits(change, &numbers);
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        let start = Key::decode(key)?.start;
        let mut blocks: BTreeMap<(u32, u32), Vec<Entry>> = BTreeMap::new();
        for entry in decode(value)? {
            if let Some(new) = to.user_or_guest(entry.number) {
                blocks.entry((new.shard, new.number / BLOCK)).or_default().push(Entry { number: new.number, ..entry });
            }
        }
        for ((shard, block), entries) in blocks {
            to.merge(shard, SPACE.key(start, block), &codec::encode(&joined(entries)))?;
        }
        Ok(())
    }
}

impl Snapshot {
    /// Shows `each` the offers of every user and guest, by ascending number.
    pub fn scan_offers(&self, name: &str, mut each: impl FnMut(u32, Offers) -> Result<()>) -> Result<()> {
        self.scan(SPACE.starting(start_of(name)..start_of(name) + 1), |_, value| {
            for entry in decode(value)? {
                if let Some(offers) = entry.offers {
                    each(entry.number, offers)?;
                }
            }
            Ok(())
        })
    }

    pub(in crate::store) fn offers_of(
        &self,
        name: &str,
        numbers: &Bitmap,
        mut each: impl FnMut(u32, Offers),
    ) -> Result<()> {
        for block in numbers.iter().map(|number| number / BLOCK).collect::<Bitmap>().iter() {
            let Some(value) = self.get(SPACE.key(start_of(name), block))? else { continue };
            for entry in decode(&value)? {
                if let Some(offers) = entry.offers
                    && numbers.contains(entry.number)
                {
                    each(entry.number, offers);
                }
            }
        }
        Ok(())
    }

    /// The value of the person whom `user` heads.
    pub fn trait_of(&self, user: u32, name: &str, rule: TraitRule) -> Result<Option<String>> {
        let mut best: Option<(Millis, String)> = None;
        self.offers_of(name, &self.ids_of_person(user)?, |_, offers| {
            let offer = offers.by(rule);
            if best.as_ref().is_none_or(|(at, value)| offer.beats(Offer { at: *at, value }, rule)) {
                best = Some((offer.at, offer.value.into()));
            }
        })?;
        Ok(best.map(|(_, value)| value))
    }
}
