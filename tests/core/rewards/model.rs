//! What is owed to whom, by plain sets of dates. It shares no code with the product.
//!
//! An event has at most one rule at a time, so each of its rules is the successor of all that it had before.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, NaiveDate};

use crate::naive::days;

pub type Name = &'static str;

/// UUIDs are stored packed.
pub const USERS: [Name; 4] = ["ann", "bob", "7", "00000000-0000-4000-8000-000000000001"];
/// Every history stays between these, so they stand for "all days".
pub const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2026, 3, 1).unwrap();
const LAST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2026, 8, 1).unwrap();

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    pub event: Name,
    pub every: u32,
    pub kind: Name,
}

/// An event or a check-in.
#[derive(Clone, Copy)]
pub struct Mark {
    pub user: Name,
    pub event: Name,
    /// When it happened, in the store's zone.
    pub day: NaiveDate,
    /// What it marks in the user's calendar.
    pub date: NaiveDate,
}

#[derive(Clone, Copy)]
pub struct Earned {
    pub rule: Rule,
    pub date: NaiveDate,
    pub streak: u64,
}

/// A user's rewards of one rule at the upgrade.
#[derive(Clone, Default)]
struct Inherited {
    listed: Vec<Earned>,
    /// 0.1.0 stops listing a streak when its start expires, and may have paid for it before.
    unlisted: usize,
}

#[derive(Default)]
pub struct Model {
    /// Earlier days have expired.
    pub first_kept: NaiveDate,
    pub erased: Option<Name>,
    /// The latest, of every rule there has been.
    pub amounts: BTreeMap<Rule, u64>,
    /// The earliest day that each was ever to count from.
    pub starts: BTreeMap<Rule, NaiveDate>,
    /// Without the forgotten ones.
    marks: Vec<Mark>,
    /// The same as activity, which is always forgotten with its day.
    activity: Vec<Mark>,
    /// By event and date, the one rule that counts it.
    owners: BTreeMap<(Name, NaiveDate), Rule>,
    /// By user, event and date, the one rule that has counted it. Nothing is ever taken out.
    counted: BTreeMap<(Name, Name, NaiveDate), Rule>,
    inherited: BTreeMap<(Name, Rule), Inherited>,
}

/// How many of `dates` come in a row, up to `last`.
pub fn streak_to(dates: &BTreeSet<NaiveDate>, last: NaiveDate) -> u64 {
    std::iter::successors(Some(last), NaiveDate::pred_opt).take_while(|date| dates.contains(date)).count() as u64
}

impl Model {
    /// It is counted even if its date has expired.
    pub fn receive(&mut self, mark: Mark) {
        self.marks.push(mark);
        self.activity.push(mark);
        self.count(mark);
    }

    fn count(&mut self, mark: Mark) {
        if let Some(&rule) = self.owners.get(&(mark.event, mark.date)) {
            self.counted.entry((mark.user, mark.event, mark.date)).or_insert(rule);
        }
    }

    /// Also for a rule that runs already, whose `from` moves earlier.
    pub fn start(&mut self, rule: Rule, from: NaiveDate) {
        let start = self.starts.entry(rule).or_insert(from);
        *start = from.min(*start);
        for date in days(from, LAST_DAY) {
            self.owners.entry((rule.event, date)).or_insert(rule);
        }
        for mark in self.marks.clone() {
            if mark.date >= self.first_kept {
                self.count(mark);
            }
        }
    }

    pub fn end(&mut self, rule: Rule, today: NaiveDate) {
        self.owners.retain(|&(_, date), owner| *owner != rule || date <= today);
    }

    /// Starts a rule that 0.1.0 had, over all the days that are stored.
    pub fn inherit(&mut self, rule: Rule) {
        let first_kept = self.first_kept;
        self.start(rule, first_kept);
        for user in USERS {
            let has_expired_days =
                self.marks.iter().any(|mark| mark.user == user && mark.event == rule.event && mark.date < first_kept);
            let mut inherited = Inherited::default();
            for earned in self.rewards_by_day(user, rule) {
                let before_streak = earned.date - Days::new(earned.streak);
                if has_expired_days && before_streak < first_kept {
                    inherited.unlisted += 1;
                } else {
                    inherited.listed.push(earned);
                }
            }
            self.inherited.insert((user, rule), inherited);
        }
    }

    /// A mark goes with the day of its event, unless it made up a date from before the day before.
    pub fn forget(&mut self, first: NaiveDate, last: NaiveDate) {
        self.activity.retain(|mark| !(first..=last).contains(&mark.day));
        self.marks.retain(|mark| {
            let is_near = (mark.date - mark.day).num_days().abs() <= 1;
            let day = if is_near { mark.day } else { mark.date };
            !(first..=last).contains(&day)
        });
    }

    fn rewards_by_day(&self, user: Name, rule: Rule) -> Vec<Earned> {
        let mut dates = BTreeSet::new();
        for (&(of_user, _, date), &by_rule) in &self.counted {
            if of_user == user && by_rule == rule {
                dates.insert(date);
            }
        }
        let each_day = dates.iter().map(|&date| Earned { rule, date, streak: streak_to(&dates, date) });
        each_day.filter(|earned| earned.streak.is_multiple_of(u64::from(rule.every))).collect()
    }

    pub fn rewards(&self, user: Name) -> Vec<Earned> {
        let mut rewards = Vec::new();
        for &rule in self.starts.keys() {
            let Inherited { listed, unlisted } = self.inherited.get(&(user, rule)).cloned().unwrap_or_default();
            let settled = listed.len() + unlisted;
            rewards.extend(listed);
            rewards.extend(self.rewards_by_day(user, rule).into_iter().skip(settled));
        }
        rewards
    }

    /// The dates that have not expired, of one event or of any.
    pub fn calendar(&self, user: Name, event: Option<Name>) -> BTreeSet<NaiveDate> {
        let own = self.marks.iter().filter(|mark| mark.user == user && event.is_none_or(|event| event == mark.event));
        own.map(|mark| mark.date).filter(|&date| date >= self.first_kept).collect()
    }

    /// Erased users stay in the counts.
    pub fn active_users(&self, event: Option<Name>, day: NaiveDate) -> usize {
        let on_day =
            self.activity.iter().filter(|mark| mark.day == day && event.is_none_or(|event| event == mark.event));
        on_day.map(|mark| mark.user).collect::<BTreeSet<_>>().len()
    }
}
