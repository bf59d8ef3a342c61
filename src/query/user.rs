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
use crate::error::{Result, unavailable};
use crate::event::canonical_id;
use crate::numbering::{NOBODY, Series};
use crate::rewards::{Counted, Due, Reward};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UserRequest {
    #[schemars(description = help::ID)]
    pub id: String,
    #[schemars(description = help::EVENT)]
    pub event: Option<String>,
    /// The day to look from, ignoring later ones; default: today
    #[schemars(with = "Option<String>")]
    pub on: Option<Bound>,
    #[schemars(description = help::TIMEZONE)]
    pub timezone: Option<String>,
    /// For a check-in, whose made-up date may earn a reward on a later one.
    #[serde(default)]
    #[schemars(skip)]
    pub lists_all_rewards: bool,
}

pub struct User {
    id: String,
    event: Option<String>,
    on: Day,
    today: Day,
    now: i64,
    last_reward_day: Day,
}

#[derive(Serialize, Deserialize)]
pub struct UserRecord {
    history: History,
    rewards: Vec<Earned>,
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

impl Earned {
    pub(super) fn new(user: &str, reward: &Reward, due: Due) -> Self {
        let day = date_of(due.day).to_string();
        Self { id: reward.id(user, due), day, streak: due.streak, kind: reward.kind.clone(), amount: reward.amount }
    }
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
    /// Only after a check-in: true for the one call that was the first for the date `on`.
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
    /// By day.
    fn rewards(&self, user: u32, reader: &Reader) -> Result<Vec<Earned>> {
        let applies = |reward: &&Reward| self.event.as_ref().is_none_or(|event| *event == reward.event);
        let mut earned = Vec::new();
        let mut add = |reward: &Reward, counted: Counted| {
            let due = counted.rewards(reward.every).into_iter().filter(|due| due.day <= self.last_reward_day);
            earned.extend(due.map(|due| Earned::new(&self.id, reward, due)));
        };
        let stored = &reader.metadata.rewards;
        if !stored.backlog.is_empty() {
            return Err(unavailable("new reward rules are counting the stored days; try again"));
        }
        for reward in stored.book.rules.iter().map(|rule| &rule.reward).filter(applies) {
            add(reward, reader.snapshot.counted(reward.key(), user)?);
        }
        for reward in reader.context.rewards.iter().filter(|_| stored.awaits_first_rules).filter(applies) {
            let history = History::read(reader, user, Some(reward.event.clone()), Days::ALL)?;
            let days = history.days.into_iter().map(Days::one).collect::<Vec<_>>().into();
            add(reward, Counted::of_format_1(days, reward.every, history.known_from, reader.context.today()));
        }
        earned.sort_by(|a, b| a.day.cmp(&b.day));
        Ok(earned)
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
        let context = &context.in_zone(&request.timezone)?;
        let on = match &request.on {
            Some(bound) => bound.days(context).map_err(|error| error.about("on"))?.last,
            None => context.today(),
        };
        Ok(Self {
            id: canonical_id(&request.id).into(),
            event: request.event.clone(),
            on,
            now: context.now,
            today: context.today(),
            last_reward_day: if request.on.is_none() || request.lists_all_rewards { Day::MAX } else { on },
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
        let rewards = self.rewards(found.number, reader)?;
        let mut online = false;
        for users in online::minutes(reader, self.now, online::DEFAULT_MINUTES) {
            online |= users?.members.contains(found.number);
        }
        let flags = flags(reader, found.number)?;
        Ok(UserParts { record: Collected(vec![UserRecord { history: found.history, rewards, flags, online }]), traits })
    }

    fn finish(self, mut parts: UserParts, context: &Context) -> Result<UserAnswer> {
        let UserRecord { history, rewards, flags, online } = parts.record.0.pop().ok_or_else(unknown_user)?;
        let calendar = context.calendar();
        let days = &history.days;
        let is_whole = history.known_from.is_none();
        let was_active = |day| (day > self.on || history.knows(day)).then(|| days.contains(&day));
        let week = calendar.window_on(Period::Week, self.on);
        let month = calendar.window_on(Period::Month, self.on);
        let each_day = |window| calendar.days(window).iter().map(was_active).collect::<Vec<_>>();
        let count = |window| each_day(window).into_iter().map(|active| active.map(u64::from)).sum();
        let name = |&day: &Day| date_of(day).to_string();
        Ok(UserAnswer {
            user_id: self.id.clone(),
            on: name(&self.on),
            first_seen: days.first().filter(|_| is_whole).map(name),
            last_seen: days.last().map(name),
            active: was_active(self.on),
            total_days: is_whole.then_some(days.len() as u64),
            current_streak: self.current_streak(&history, self.today),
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
            truncated: history.truncated,
            first_today: None,
        })
    }
}
