//! One user's calendar, streaks, rewards and flags.

use std::collections::BTreeMap;

use chrono::{Datelike, NaiveDate};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::Collected;
use super::select::Filter;
use super::user_days::{History, find_user, longest_streak, streaks, unknown_user};
use super::{Bound, Context, Figure, Merge, Name, Question, Reader, Spec, help, is_false, online};
use crate::calendar::{Day, Days, Period, date_of};
use crate::codec;
use crate::error::Result;
use crate::event::canonical_id;
use crate::numbering::{NOBODY, Series};
use crate::settings::Reward;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UserRequest {
    #[schemars(description = help::ID)]
    pub id: String,
    #[schemars(description = help::EVENT)]
    pub event: Option<String>,
    /// The day to look from, ignoring later ones; default: today
    #[schemars(with = "Option<String>")]
    pub on: Option<Bound>,
}

pub struct User {
    id: String,
    event: Option<String>,
    on: Day,
    now: i64,
    rewards: Vec<Reward>,
}

#[derive(Serialize, Deserialize)]
pub struct UserRecord {
    history: History,
    /// For each reward, the days of its event.
    earning: Vec<History>,
    flags: Vec<String>,
    online: bool,
}

/// A person's values of the traits that it has.
type Traits = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
pub struct UserParts {
    /// From the user's own shard.
    record: Collected<UserRecord>,
    /// From the shard of the user that it follows, or else its own.
    traits: Collected<Traits>,
}

impl Merge for UserParts {
    fn merge(&mut self, other: Self) {
        self.record.merge(other.record);
        self.traits.merge(other.traits);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Earned {
    /// The same in every answer, so that a reward is paid once.
    pub id: String,
    pub day: String,
    pub streak: u64,
    pub kind: String,
    pub amount: u64,
}

/// A figure is null when it needs a day that has expired.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct UserAnswer {
    pub user_id: String,
    pub on: String,
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
    pub active: Option<bool>,
    pub total_days: Figure,
    pub current_streak: Figure,
    pub longest_streak: Figure,
    /// The first day of `week`.
    pub week_start: String,
    pub week: Vec<Option<bool>>,
    pub month: Vec<Option<bool>>,
    pub week_days: Figure,
    pub month_days: Figure,
    pub rewards: Vec<Earned>,
    pub flags: Vec<String>,
    /// Those of the user's person. Only where the store has `traits`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traits: Option<Traits>,
    pub online: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    /// Only after a check-in: true for the one call that was the day's first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_today: Option<bool>,
}

impl UserAnswer {
    fn first_of_week(&self) -> NaiveDate {
        self.week_start.parse().unwrap_or_default()
    }

    /// The heads of a month's columns, from the store's first day of the week.
    pub fn weekdays(&self) -> Vec<String> {
        self.first_of_week().iter_days().take(7).map(|day| day.weekday().to_string()[..2].into()).collect()
    }

    /// How many columns stand empty before the first of the month.
    pub fn blank_days(&self) -> usize {
        let first = self.on.parse::<NaiveDate>().ok().and_then(|on| on.with_day(1)).unwrap_or_default();
        first.weekday().days_since(self.first_of_week().weekday()) as usize
    }
}

impl User {
    fn earned(&self, reward: &Reward, history: &History) -> Vec<Earned> {
        let mut earned = Vec::new();
        for streak in streaks(&history.days) {
            let is_whole = history.knows(streak.day - streak.length as i64);
            if is_whole && streak.length.is_multiple_of(reward.every.get().into()) {
                let identity = codec::encode(&(&self.id, &reward.event, reward.every, &reward.kind, streak.day));
                earned.push(Earned {
                    id: format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&identity)),
                    day: date_of(streak.day).to_string(),
                    streak: streak.length,
                    kind: reward.kind.clone(),
                    amount: reward.amount,
                });
            }
        }
        earned
    }

    fn current_streak(&self, history: &History, today: Day) -> Figure {
        // Only a day that has ended can break a streak. An event may be a day ahead.
        let mut end = self.on.min(today + 2);
        while end >= today && !history.days.contains(&end) {
            end -= 1;
        }
        let length = streaks(&history.days).iter().find(|streak| streak.day == end).map_or(0, |streak| streak.length);
        history.knows(end - length as i64).then_some(length)
    }
}

fn flags(reader: &Reader, user: u32) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for flag in reader.snapshot.flags_of(user)? {
        if let Series::Flag(name) = &**reader.snapshot.store.series.read().get(flag) {
            names.push(name.clone());
        }
    }
    names.sort();
    Ok(names)
}

/// `None` unless the user's person is counted on this shard.
fn traits(reader: &Reader, id: &str) -> Result<Option<Traits>> {
    if reader.context.schema.traits.is_empty() {
        return Ok(None);
    }
    let snapshot = reader.snapshot;
    let fingerprint = snapshot.store.manifest.hash_key.fingerprint(id);
    // An alias that was handed over has its number only in its identity.
    let handed_over = snapshot.identity(fingerprint.into())?.and_then(|identity| identity.user);
    let Some(number) = handed_over.or(snapshot.user_number(fingerprint)?) else { return Ok(None) };
    let head = snapshot.follows.user_of(number).unwrap_or(number);
    if head == NOBODY || snapshot.foreign_users()?.members.contains(head) {
        return Ok(None);
    }
    let mut traits = Traits::new();
    for (name, &rule) in &reader.context.schema.traits {
        if let Some(value) = snapshot.trait_of(head, name, rule)? {
            traits.insert(name.clone(), value);
        }
    }
    Ok(Some(traits))
}

impl Question for User {
    const SPEC: Spec = Spec::new("user", "One user's calendar, streaks, rewards and flags").about_people("users/{id}");
    type Request = UserRequest;
    type Partial = UserParts;
    type Answer = UserAnswer;

    fn plan(request: &UserRequest, context: &Context) -> Result<Self> {
        let on = match &request.on {
            Some(bound) => bound.days(context).map_err(|error| error.about("on"))?.last,
            None => context.today(),
        };
        let applies = |reward: &&Reward| request.event.as_ref().is_none_or(|event| *event == reward.event);
        Ok(Self {
            id: canonical_id(&request.id).into(),
            event: request.event.clone(),
            on,
            now: context.now,
            rewards: context.rewards.iter().filter(applies).cloned().collect(),
        })
    }

    fn names(&self) -> Vec<Name> {
        Filter::event(self.event.clone()).names()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let traits = Collected(Vec::from_iter(traits(reader, &self.id)?));
        let range = Days { last: self.on, ..Days::ALL };
        let Some(found) = find_user(reader, &self.id, &self.event, range)? else {
            return Ok(UserParts { record: Collected(Vec::new()), traits });
        };
        let mut earning = Vec::new();
        for reward in &self.rewards {
            earning.push(History::read(reader, found.number, Some(reward.event.clone()), range)?);
        }
        let mut online = false;
        for users in online::minutes(reader, self.now, online::DEFAULT_MINUTES) {
            online |= users?.members.contains(found.number);
        }
        let flags = flags(reader, found.number)?;
        Ok(UserParts { record: Collected(vec![UserRecord { history: found.history, earning, flags, online }]), traits })
    }

    fn finish(self, mut parts: UserParts, context: &Context) -> Result<UserAnswer> {
        let UserRecord { history, earning, flags, online } = parts.record.0.pop().ok_or_else(unknown_user)?;
        let calendar = context.calendar();
        let days = &history.days;
        let is_whole = history.known_from.is_none();
        let was_active = |day| (day > self.on || history.knows(day)).then(|| days.contains(&day));
        let week = calendar.window_on(Period::Week, self.on);
        let month = calendar.window_on(Period::Month, self.on);
        let each_day = |window| calendar.days(window).iter().map(was_active).collect::<Vec<_>>();
        let count = |window| each_day(window).into_iter().map(|active| active.map(u64::from)).sum();
        let mut rewards = Vec::new();
        for (reward, history) in self.rewards.iter().zip(&earning) {
            rewards.extend(self.earned(reward, history));
        }
        rewards.sort_by(|a, b| a.day.cmp(&b.day));
        let name = |&day: &Day| date_of(day).to_string();
        Ok(UserAnswer {
            user_id: self.id.clone(),
            on: name(&self.on),
            first_seen: days.first().filter(|_| is_whole).map(name),
            last_seen: days.last().map(name),
            active: was_active(self.on),
            total_days: is_whole.then_some(days.len() as u64),
            current_streak: self.current_streak(&history, context.today()),
            longest_streak: is_whole.then(|| longest_streak(days)),
            week_start: calendar.label(week),
            week: each_day(week),
            month: each_day(month),
            week_days: count(week),
            month_days: count(month),
            rewards,
            flags,
            traits: (!context.schema.traits.is_empty()).then(|| parts.traits.0.pop().unwrap_or_default()),
            online,
            truncated: history.truncated || earning.iter().any(|history| history.truncated),
            first_today: None,
        })
    }
}
