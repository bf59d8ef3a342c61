//! Reward rules, and what one has counted of one user.
//!
//! # Why paying each id once never overpays
//!
//! - An id stands for the user, the rule and n. How many rewards there are follows from the days that the rule has
//!   counted, and adding a day never lowers it. So ids only ever appear, whatever the order of the days.
//! - No day is taken away from a rule that has counted it, by expiry, by `forget` or by other settings.
//! - A rule that replaces another counts none of that one's days.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::calendar::{Day, DaySet, Days, date_of, day_number};
use crate::codec;
use crate::error::{Result, invalid};

/// A rule as the settings have it: earned on each day with `event` whose streak is a multiple of `every`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reward {
    pub event: String,
    pub every: NonZeroU32,
    pub kind: String,
    pub amount: u64,
    pub from: Option<NaiveDate>,
}

/// Stands for a rule's `event`, `every` and `kind`.
pub type RuleKey = i64;

impl Reward {
    pub fn key(&self) -> RuleKey {
        // Short of the greatest key of the store, which has no bound after it.
        (xxh3_64(&codec::encode(&(&self.event, self.every, &self.kind))) >> 2) as RuleKey
    }

    pub fn describe(&self) -> String {
        format!("the reward {:?} for every {} days of {:?}", self.kind, self.every, self.event)
    }

    /// That of a user's reward.
    pub fn id(&self, user: &str, due: Due) -> String {
        let identity = match due.is_of_format_1 {
            true => codec::encode(&(user, &self.event, self.every, &self.kind, due.day)),
            false => codec::encode(&(user, &self.event, self.every, &self.kind, due.number, "nth")),
        };
        format!("{:032x}", xxh3_128(&identity))
    }

    /// Whether one is plainly the other with one part edited.
    fn is_like(&self, other: &Self) -> bool {
        let same = [self.event == other.event, self.every == other.every, self.kind == other.kind];
        same.into_iter().filter(|&is_same| is_same).count() >= 2
    }
}

/// A rule as the store remembers it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// Its `from` is the last that the settings gave.
    pub reward: Reward,
    /// Its `from` or, without one, the day that stands in for it.
    start: Day,
    pub days: DaySet,
    /// The last day that it counts, once the settings no longer have it.
    pub ended_on: Option<Day>,
    /// The rules that it replaced.
    pub predecessors: BTreeSet<RuleKey>,
}

/// Every rule that the store has ever had.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleBook {
    /// A later one replaces it.
    pub version: u64,
    pub made_on: Day,
    pub rules: Vec<Rule>,
}

/// What the store holds when its rules change.
#[derive(Clone, Copy)]
pub struct Circumstances {
    pub today: Day,
    pub is_empty: bool,
    pub first_day: Option<Day>,
    /// Only in a store of format 1 that has had no rules since: the first day that has not expired.
    pub inherits_from: Option<Day>,
}

fn onwards(first: Day) -> Days {
    Days { first, ..Days::ALL }
}

impl RuleBook {
    pub fn find(&self, key: RuleKey) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.reward.key() == key)
    }

    /// The book for these settings, or `None` if this is it already. Without any, the rules stay.
    pub fn next(&self, wanted: Option<&[Reward]>, now: Circumstances) -> Result<Option<Self>> {
        // An empty store has counted nothing, so its rules can be set anew.
        let mut next = self.clone();
        if now.is_empty
            && let Some(wanted) = wanted
        {
            next.rules.retain(|rule| wanted.iter().any(|reward| reward.key() == rule.reward.key()));
        }
        let mut just_ended = Vec::new();
        for rule in next.rules.iter_mut().filter(|rule| rule.ended_on.is_none()) {
            if wanted.is_some_and(|wanted| wanted.iter().all(|reward| reward.key() != rule.reward.key())) {
                rule.ended_on = Some(now.today);
                rule.days.remove(onwards(now.today + 1));
                just_ended.push(rule.reward.key());
            }
        }
        // A rule that is wanted again has not been replaced.
        let wanted = wanted.unwrap_or_default();
        let is_replaced = |key: &RuleKey| wanted.iter().all(|reward| reward.key() != *key);
        for rule in next.rules.iter_mut().filter(|rule| rule.ended_on.is_none()) {
            rule.predecessors.retain(is_replaced);
        }
        for reward in wanted {
            let place = next.rules.iter().position(|rule| rule.reward.key() == reward.key());
            let rule = match next.find(reward.key()).filter(|known| known.ended_on.is_none()) {
                Some(running) => next.continued(running, reward, now)?,
                None => {
                    let mut predecessors = next.predecessors_of(reward, &just_ended);
                    predecessors.retain(is_replaced);
                    next.started(reward, predecessors, now)
                }
            };
            match place {
                Some(place) => next.rules[place] = rule,
                None => next.rules.push(rule),
            }
        }
        // An upgraded store's first rules may be none.
        let has_changed = next != *self || now.inherits_from.is_some();
        Ok(has_changed.then(|| Self { version: self.version + 1, made_on: now.today, ..next }))
    }

    /// The ended rules of which `reward` is an edit, and those of which they were.
    fn predecessors_of(&self, reward: &Reward, just_ended: &[RuleKey]) -> BTreeSet<RuleKey> {
        let mut predecessors = BTreeSet::new();
        for ended in self.rules.iter().filter(|rule| rule.ended_on.is_some()) {
            let key = ended.reward.key();
            if ended.reward.is_like(reward) || (just_ended.contains(&key) && ended.reward.event == reward.event) {
                predecessors.insert(key);
                predecessors.extend(&ended.predecessors);
            }
        }
        predecessors
    }

    /// Has `rule` count from `start` on, but for its predecessors' days.
    fn count_from(&self, rule: &mut Rule, start: Day) {
        let mut added = DaySet::from(vec![onwards(start)]);
        for predecessor in rule.predecessors.iter().filter_map(|&key| self.find(key)) {
            for run in predecessor.days.runs() {
                added.remove(run);
            }
        }
        rule.days.add_all(&added);
        rule.start = start;
    }

    /// For a rule that is new, or had ended.
    fn started(&self, reward: &Reward, predecessors: BTreeSet<RuleKey>, now: Circumstances) -> Rule {
        let unset = if now.is_empty { Days::ALL.first } else { now.today + 1 };
        let start = reward.from.map(day_number).or(now.inherits_from).unwrap_or(unset);
        let days = self.find(reward.key()).map(|ended| ended.days.clone()).unwrap_or_default();
        let mut rule = Rule { reward: reward.clone(), start, days, ended_on: None, predecessors };
        self.count_from(&mut rule, start);
        if let Some(first_kept) = now.inherits_from {
            // 0.1.0 may have paid for days that have expired since.
            rule.days.remove(Days { first: Days::ALL.first - 1, last: first_kept - 1 });
        }
        rule
    }

    fn continued(&self, running: &Rule, reward: &Reward, now: Circumstances) -> Result<Rule> {
        let mut rule = running.clone();
        rule.reward = Reward { from: reward.from.or(running.reward.from), ..reward.clone() };
        let from = reward.from.map_or(running.start, day_number);
        if from < running.start {
            self.count_from(&mut rule, from);
        } else if from > running.start {
            // A first `from` that leaves out no stored day takes nothing away, and lets older history be imported.
            let is_harmless = now.is_empty || now.first_day.is_some_and(|first| from <= first);
            if running.reward.from.is_some() || !is_harmless {
                let days = if running.start == Days::ALL.first {
                    "all days".into()
                } else {
                    format!("from {}", date_of(running.start))
                };
                return Err(invalid(format!(
                    "rewards: {} counts {days}, and its `from` cannot move later",
                    reward.describe()
                )));
            }
            rule.days.remove(Days { first: running.start, last: from - 1 });
            rule.start = from;
        }
        Ok(rule)
    }
}

/// One of a user's rewards.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Due {
    /// It is the nth of its rule, from 1.
    pub number: u32,
    pub day: Day,
    pub streak: u64,
    /// 0.1.0 listed it, under an id that follows from its day.
    pub is_of_format_1: bool,
}

/// What one rule has counted of one user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counted {
    pub days: DaySet,
    /// As 0.1.0 listed them, and as they stay.
    inherited: Vec<Due>,
    /// So many of the first were in a streak that 0.1.0 no longer listed, and may have paid.
    unlisted: u32,
}

impl Counted {
    /// As 0.1.0 had it on `today`. It lists nothing for a streak that may have begun before `known_from`.
    pub fn of_format_1(days: DaySet, every: NonZeroU32, known_from: Option<Day>, today: Day) -> Self {
        let mut counted = Self { days, ..Self::default() };
        let first_run = counted.days.runs().next().filter(|run| known_from.is_some_and(|known| run.first <= known));
        counted.unlisted = first_run.map_or(0, |run| run.count() as u32 / every);
        let listed = counted.rewards(every).into_iter().filter(|due| due.day <= today);
        counted.inherited = listed.map(|due| Due { is_of_format_1: true, ..due }).collect();
        counted
    }

    pub fn add(&mut self, other: &Self) {
        self.days.add_all(&other.days);
        self.unlisted = self.unlisted.max(other.unlisted);
        if other.inherited.len() > self.inherited.len() {
            self.inherited.clone_from(&other.inherited);
        }
    }

    pub fn count(&self, every: NonZeroU32) -> u32 {
        let by_days: u32 = self.days.runs().map(|run| run.count() as u32 / every).sum();
        by_days.saturating_sub(self.unlisted).max(self.inherited.len() as u32)
    }

    pub fn rewards(&self, every: NonZeroU32) -> Vec<Due> {
        let mut rewards = self.inherited.clone();
        let mut to_skip = self.unlisted as usize + rewards.len();
        for run in self.days.runs() {
            for streak in (1..=run.count() as u64 / u64::from(every.get())).map(|times| times * u64::from(every.get()))
            {
                if to_skip > 0 {
                    to_skip -= 1;
                    continue;
                }
                let number = rewards.len() as u32 + 1;
                rewards.push(Due { number, day: run.first + streak as Day - 1, streak, is_of_format_1: false });
            }
        }
        rewards
    }
}
