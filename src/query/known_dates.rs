//! Which of the bits of an import the store has already.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::merge::Collected;
use super::{Context, Name, Question, Reader, Spec};
use crate::calendar::Day;
use crate::error::Result;
use crate::numbering::Series;

/// What the bits of an import mean.
#[derive(Clone, Serialize, Deserialize)]
pub enum Meaning {
    Event(String),
    Flag(String),
}

/// Some bits: each is a date of a user or, for a flag, only the user.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bits {
    pub meaning: Meaning,
    pub ids: Vec<String>,
    /// For each bit, an index into `ids`, and its date.
    pub bits: Vec<(u32, u32)>,
}

pub struct KnownBits(Bits);

impl Question for KnownBits {
    const SPEC: Spec = Spec::internal("known-bits");
    type Request = Bits;
    /// Their indexes. An erased user has them all.
    type Partial = Collected<u32>;
    type Answer = Vec<u32>;

    fn plan(request: &Bits, _: &Context) -> Result<Self> {
        Ok(Self(request.clone()))
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn partial(&self, reader: &Reader) -> Result<Collected<u32>> {
        let snapshot = reader.snapshot;
        let mut numbers = Vec::with_capacity(self.0.ids.len());
        for id in &self.0.ids {
            numbers.push(snapshot.user_number(snapshot.store.manifest.hash_key.fingerprint(id))?);
        }
        let erased = snapshot.erased_users()?;
        let mut by_date: HashMap<u32, Vec<(u32, u32)>> = HashMap::default();
        for (index, &(id, date)) in (0..).zip(&self.0.bits) {
            if let Some(user) = numbers[id as usize] {
                by_date.entry(date).or_default().push((index, user));
            }
        }
        let mut known = Vec::new();
        for (date, bits) in by_date {
            let mut holders = erased.members.clone();
            match &self.0.meaning {
                Meaning::Event(event) => {
                    for cell in snapshot.marked_on(Day::from(date), &snapshot.date_totals_of(event))? {
                        holders |= &cell.members;
                    }
                }
                Meaning::Flag(name) => {
                    let flag = snapshot.store.series.read().id(&Series::Flag(name.clone()));
                    if let Some(flag) = flag {
                        holders |= snapshot.flag_members(flag)?;
                    }
                }
            }
            known.extend(bits.into_iter().filter(|&(_, user)| holders.contains(user)).map(|(index, _)| index));
        }
        Ok(Collected(known))
    }

    fn finish(self, Collected(known): Collected<u32>, _: &Context) -> Result<Vec<u32>> {
        Ok(known)
    }
}
