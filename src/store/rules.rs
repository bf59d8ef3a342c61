//! Takes on new reward rules, and counts for them the days that the store already has.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::commit::Change;
use super::spaces::counted::Ledger;
use super::{Committer, Metadata};
use crate::calendar::{Day, DaySet, Days, Period};
use crate::error::Result;
use crate::rewards::{Circumstances, Counted, RuleBook, RuleKey};
use crate::shape::Who;

/// Bounds the size of each write.
const USERS_PER_STEP: u32 = 4096;

/// Stored days that a rule has yet to count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backlog {
    rule: RuleKey,
    days: DaySet,
    next_user: u32,
    /// 0.1.0 has listed their rewards.
    is_inherited: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RewardMetadata {
    pub book: RuleBook,
    /// The store is from format 1, and has not been told yet which rules it had.
    pub awaits_first_rules: bool,
    pub backlog: Vec<Backlog>,
    /// In the list of all rewards.
    pub next_place: i64,
}

impl RewardMetadata {
    pub(super) fn merge(&mut self, other: &Self) {
        if other.book.version > self.book.version {
            self.book = other.book.clone();
        }
        self.awaits_first_rules |= other.awaits_first_rules;
        self.next_place = self.next_place.max(other.next_place);
    }

    pub(super) fn adopt(&mut self, book: RuleBook) {
        if book.version <= self.book.version {
            return;
        }
        for rule in &book.rules {
            let mut days = rule.days.clone();
            for run in self.book.find(rule.reward.key()).iter().flat_map(|known| known.days.runs()) {
                days.remove(run);
            }
            let is_inherited = self.awaits_first_rules;
            if is_inherited {
                // As 0.1.0 did, whatever its `from`.
                days.add(Days::ALL);
            }
            if !days.is_empty() {
                self.backlog.push(Backlog { rule: rule.reward.key(), days, next_user: 0, is_inherited });
            }
        }
        self.book = book;
        self.awaits_first_rules = false;
    }
}

impl Metadata {
    /// Of one machine or of a cluster's first shard, which counts the records of all.
    pub fn circumstances(&self, today: Day) -> Circumstances {
        let first_kept = self.horizons.of(Period::Day).max(Days::ALL.first);
        Circumstances {
            today,
            is_empty: self.counts.accepted == 0
                && self.days.is_none()
                && self.rewards.next_place == 0
                && self.users == 0,
            first_day: self.dates().map(|dates| dates.first),
            inherits_from: self.rewards.awaits_first_rules.then_some(first_kept),
        }
    }

    /// Those that a user's calendar can have.
    pub fn dates(&self) -> Option<Days> {
        let kept = Days { first: self.horizons.of(Period::Day), last: Day::MAX };
        Days::span_of(self.days, self.shifted_dates).map(|dates| dates.within(kept))
    }
}

impl Committer {
    /// Nothing else is committed meanwhile, so a replay finds the same rewards due in the same order.
    pub(super) fn count_backlog(&mut self, now: i64, beat: &dyn Fn()) -> Result<()> {
        while !self.published().read().metadata.rewards.backlog.is_empty() {
            let mut change = self.begin();
            change.now = now;
            let mut backlog = change.metadata.rewards.backlog.remove(0);
            if backlog.next_user == 0 && change.metadata.users > USERS_PER_STEP.into() {
                tracing::info!(users = change.metadata.users, "counting the stored days for a reward rule");
            }
            if count_some_users(&mut change, &backlog)? {
                backlog.next_user += USERS_PER_STEP;
                change.metadata.rewards.backlog.insert(0, backlog);
            }
            let is_last = change.metadata.rewards.backlog.is_empty();
            self.publish(change, is_last)?;
            beat();
        }
        Ok(())
    }
}

/// Says whether there are more.
fn count_some_users(change: &mut Change, backlog: &Backlog) -> Result<bool> {
    let base = change.base.clone();
    let book = &base.metadata.rewards.book;
    let Some((rule, dates)) = book.find(backlog.rule).zip(base.metadata.dates()) else { return Ok(false) };
    if !backlog.days.touches(dates) {
        return Ok(false);
    }
    let users = croaring::Bitmap::from_range(backlog.next_user..backlog.next_user + USERS_PER_STEP);
    let users = users.andnot(&base.erased_users()?.members);
    let totals = base.date_totals_of(&rule.reward.event);
    let mut ledger = Ledger::new(change);
    let mut found: BTreeMap<u32, DaySet> = BTreeMap::new();
    for date in backlog.days.runs().flat_map(|run| run.within(dates).iter()) {
        for cell in base.marked_on(date, &totals)? {
            for user in cell.members.and(&users).iter() {
                if !ledger.is_predecessors(rule, user, date)? {
                    found.entry(user).or_default().add(Days::one(date));
                }
            }
        }
    }
    let mut of_expired_days = Vec::new();
    for &total in &totals.plain {
        of_expired_days.push(base.users_of_expired(Who::Users, Period::Day, total)?);
    }
    for (user, days) in found {
        if !backlog.is_inherited {
            ledger.update(rule, backlog.rule, user, |counted| counted.days.add_all(&days))?;
            continue;
        }
        let has_expired = of_expired_days.iter().any(|users| users.members.contains(user));
        let known_from = has_expired.then(|| base.metadata.horizons.of(Period::Day));
        let inherited = Counted::of_format_1(days, rule.reward.every, known_from, book.made_on);
        ledger.update(rule, backlog.rule, user, |counted| counted.add(&inherited))?;
    }
    ledger.finish();
    Ok(u64::from(backlog.next_user + USERS_PER_STEP) < base.metadata.users)
}
