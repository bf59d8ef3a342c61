//! `L`: the days that each reward rule has counted of each user.
//!
//! Key: the rule and the user. Value: a [`Counted`]. It is read and replaced, as a new reward has to be noticed.

use foldhash::HashMap;

use super::due_rewards::{self, DueReward};
use super::{ErasedUser, Expiry, Forgotten, KeySpace, never_merged};
use crate::calendar::{Day, Days};
use crate::cell::CellKind;
use crate::codec;
use crate::error::Result;
use crate::error::damaged;
use crate::numbering::Facts;
use crate::numbering::SeriesId;
use crate::rewards::{Counted, Rule, RuleKey};
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;

const SPACE: Space = Space(b'L');

/// Changes records within one commit, and notes each reward that becomes due.
pub(in crate::store) struct Ledger<'a> {
    change: &'a mut Change,
    records: HashMap<Key, Record>,
}

struct Record {
    counted: Counted,
    has_changed: bool,
}

impl<'a> Ledger<'a> {
    pub fn new(change: &'a mut Change) -> Self {
        Self { change, records: HashMap::default() }
    }

    fn record(&mut self, rule: RuleKey, user: u32) -> Result<&mut Record> {
        let key = SPACE.key(rule, user);
        if !self.records.contains_key(&key) {
            let is_new_user = u64::from(user) >= self.change.base.metadata.users;
            let stored = if is_new_user { None } else { self.change.base.decoded(key)? };
            self.records.insert(key, Record { counted: stored.unwrap_or_default(), has_changed: false });
        }
        Ok(self.records.get_mut(&key).expect("it was just put there"))
    }

    /// A user whose zone is ahead may have had this date counted before the rule's predecessor ended.
    pub fn is_predecessors(&mut self, rule: &Rule, user: u32, date: Day) -> Result<bool> {
        for &key in &rule.predecessors {
            if self.record(key, user)?.counted.days.contains(date) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn update(&mut self, rule: &Rule, key: RuleKey, user: u32, edit: impl FnOnce(&mut Counted)) -> Result<()> {
        let record = self.record(key, user)?;
        let before = record.counted.count(rule.reward.every);
        edit(&mut record.counted);
        record.has_changed = true;
        for number in before + 1..=record.counted.count(rule.reward.every) {
            due_rewards::append(self.change, DueReward { user, rule: key, number });
        }
        Ok(())
    }

    pub fn finish(self) {
        for (key, record) in self.records.into_iter().filter(|(_, record)| record.has_changed) {
            self.change.put(key.encode(), codec::encode(&record.counted));
        }
    }
}

enum Addition {
    Date(Day),
    Counted(Box<Counted>),
}

#[derive(Default)]
pub(super) struct CountedSpace {
    /// In the order of arrival, so that a replay finds the same rewards due in the same order.
    additions: Vec<(RuleKey, u32, Addition)>,
}

impl KeySpace for CountedSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        for &(user, before) in &facts.counted_before {
            self.additions.push((before.rule, user, Addition::Counted(before.counted.clone().into())));
        }
        if facts.rewarded.is_empty() {
            return;
        }
        for fact in facts.activity.iter() {
            for &(_, rule) in facts.rewarded.iter().filter(|(event, _)| *event == fact.series.event) {
                self.additions.push((rule, fact.user, Addition::Date(fact.date())));
            }
        }
    }

    fn bytes(&self) -> usize {
        self.additions.len() * 100
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        if self.additions.is_empty() {
            return Ok(());
        }
        let base = change.base.clone();
        let erased = base.erased_users()?;
        let rules: HashMap<_, _> =
            base.metadata.rewards.book.rules.iter().map(|rule| (rule.reward.key(), rule)).collect();
        let mut ledger = Ledger::new(change);
        for (key, user, addition) in self.additions {
            let Some(rule) = rules.get(&key).filter(|_| !erased.members.contains(user)) else { continue };
            match addition {
                Addition::Counted(before) => ledger.update(rule, key, user, |counted| counted.add(&before))?,
                Addition::Date(date) => {
                    if rule.days.contains(date)
                        && !ledger.record(key, user)?.counted.days.contains(date)
                        && !ledger.is_predecessors(rule, user, date)?
                    {
                        ledger.update(rule, key, user, |counted| counted.days.add(Days::one(date)))?;
                    }
                }
            }
        }
        ledger.finish();
        Ok(())
    }

    fn merge(_: &[&[u8]]) -> Result<Vec<u8>> {
        never_merged()
    }

    fn check(snapshot: &Snapshot, key: &[u8], value: &[u8]) -> Result<()> {
        codec::decode::<Counted>(value)?;
        if u64::from(Key::decode(key)?.slot) >= snapshot.metadata.users {
            return Err(damaged("a rule has counted an unknown user"));
        }
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // Or a reward's number, and so its id, would be given again.
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        // Likewise.
        Ok(())
    }

    fn erase(change: &mut Change, user: ErasedUser) -> Result<()> {
        for rule in change.metadata.rewards.book.rules.clone() {
            change.delete_key_keeping_cache(&SPACE.key(rule.reward.key(), user.number).encode());
        }
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        let key = Key::decode(key)?;
        let user = to.user(key.slot);
        to.put(user.shard, Key { slot: user.number, ..key }, value)
    }
}

impl Snapshot {
    pub fn counted(&self, rule: RuleKey, user: u32) -> Result<Counted> {
        Ok(self.decoded(SPACE.key(rule, user))?.unwrap_or_default())
    }

    /// Shows `each` the records of one rule, by ascending user.
    pub fn scan_counted(&self, rule: RuleKey, mut each: impl FnMut(u32, Counted) -> Result<()>) -> Result<()> {
        self.scan(SPACE.starting(rule..rule + 1), |key, value| each(Key::decode(key)?.slot, codec::decode(value)?))
    }

    /// The totals of the events that have a rule, each with its rule.
    pub fn rewarded_events(&self) -> Vec<(SeriesId, RuleKey)> {
        let mut rewarded = Vec::new();
        for rule in &self.metadata.rewards.book.rules {
            let totals = self.date_totals_of(&rule.reward.event);
            rewarded.extend(totals.plain.iter().chain(&totals.shifted).map(|&total| (total, rule.reward.key())));
        }
        rewarded
    }
}
