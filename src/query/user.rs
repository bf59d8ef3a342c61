//! One user's calendar, streaks, rewards and flags.

use chrono::{Datelike, NaiveDate};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::Collected;
use super::select::Filter;
use super::user_days::{History, find_user, streaks, unknown_user};
use super::{Context, Figure, Name, Param, Params, Question, Reader, Spec, is_false, online};
use crate::calendar::{Day, Days, Period, date_of};
use crate::codec;
use crate::error::Result;
use crate::event::canonical_id;
use crate::fold::cell::stamps;
use crate::fold::{Key, Series, Space};

/// Earned on each day with `event` whose streak is a multiple of `every`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reward {
    pub event: String,
    pub every: std::num::NonZeroU32,
    pub kind: String,
    pub amount: u64,
}

pub struct User {
    id: String,
    event: Option<String>,
    on: Day,
    now: i64,
    rewards: Vec<Reward>,
}

#[derive(Serialize, Deserialize)]
pub struct Found {
    history: History,
    /// For each reward, the days of its event.
    earning: Vec<History>,
    flags: Vec<String>,
    online: bool,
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
        let is_whole = |&(day, length): &(Day, u64)| history.knows(day - length as i64);
        let due =
            streaks(&history.days).filter(is_whole).filter(|(_, length)| length % u64::from(reward.every.get()) == 0);
        let earn = |(day, streak)| {
            let identity = codec::encode(&(&self.id, &reward.event, reward.every, &reward.kind, day));
            let id = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&identity));
            Earned { id, day: date_of(day).to_string(), streak, kind: reward.kind.clone(), amount: reward.amount }
        };
        due.map(earn).collect()
    }
}

fn flags(reader: &Reader, user: u32) -> Result<Vec<String>> {
    let Some(stored) = reader.snapshot.get(Key::new(Space::UserFlags, 0, user))? else { return Ok(Vec::new()) };
    let table = reader.snapshot.store.series.read();
    let name = |id| if let Series::Flag(name) = &**table.get(id) { Some(name.clone()) } else { None };
    let mut names: Vec<_> = stamps::switched_on(&stored)?.filter_map(name).collect();
    names.sort();
    Ok(names)
}

impl Question for User {
    const SPEC: Spec = Spec::new(
        "user",
        "One user's calendar, streaks, rewards and flags",
        &[Param::ID, Param::EVENT, Param::new("on", "The day to look from, ignoring later ones; default: today")],
    )
    .about_people("users/{id}");
    type Partial = Collected<Found>;
    type Answer = UserAnswer;

    fn plan(params: &Params, context: &Context) -> Result<Self> {
        let on = context.calendar().parse_days(params.get("on").unwrap_or("today"), context.today());
        let event = params.text("event");
        let applies = |reward: &&Reward| event.as_ref().is_none_or(|event| *event == reward.event);
        Ok(Self {
            id: canonical_id(params.get("id").unwrap_or_default()).into(),
            on: on.map_err(|error| error.about("on"))?.last,
            now: context.now,
            rewards: context.rewards.iter().filter(applies).cloned().collect(),
            event,
        })
    }

    fn names(&self) -> Vec<Name> {
        Filter::event(self.event.clone()).names()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let range = Days { last: self.on, ..Days::ALL };
        let Some((user, history)) = find_user(reader, &self.id, &self.event, range)? else {
            return Ok(Collected(Vec::new()));
        };
        let earning = self.rewards.iter().map(|reward| History::read(reader, user, Some(reward.event.clone()), range));
        let minutes = online::minutes(reader, self.now, online::DEFAULT_MINUTES).collect::<Result<Vec<_>>>()?;
        let online = minutes.iter().any(|users| users.members.contains(user));
        Ok(Collected(vec![Found {
            history,
            earning: earning.collect::<Result<_>>()?,
            flags: flags(reader, user)?,
            online,
        }]))
    }

    fn finish(self, Collected(mut found): Self::Partial, context: &Context) -> Result<UserAnswer> {
        let Found { history, earning, flags, online } = found.pop().ok_or_else(unknown_user)?;
        let (calendar, days, is_whole) = (context.calendar(), &history.days, history.known_from.is_none());
        let was_active = |day| (day > self.on || history.knows(day)).then(|| days.contains(&day));
        let [week, month] = [Period::Week, Period::Month].map(|period| calendar.window_on(period, self.on));
        let marks = |window| calendar.days(window).iter().map(was_active).collect::<Vec<_>>();
        let count = |window| marks(window).into_iter().map(|mark| mark.map(u64::from)).sum();
        // Only a day that has ended can break a streak. An event may be a day ahead.
        let mut end = self.on.min(context.today() + 2);
        while end >= context.today() && !days.contains(&end) {
            end -= 1;
        }
        let current = streaks(days).find(|&(day, _)| day == end).map_or(0, |(_, length)| length);
        let mut rewards: Vec<_> =
            self.rewards.iter().zip(&earning).flat_map(|(r, days)| self.earned(r, days)).collect();
        rewards.sort_by(|a, b| a.day.cmp(&b.day));
        let name = |&day: &Day| date_of(day).to_string();
        Ok(UserAnswer {
            user_id: self.id.clone(),
            on: name(&self.on),
            first_seen: days.first().filter(|_| is_whole).map(name),
            last_seen: days.last().map(name),
            active: was_active(self.on),
            total_days: is_whole.then_some(days.len() as u64),
            current_streak: history.knows(end - current as i64).then_some(current),
            longest_streak: is_whole.then(|| streaks(days).map(|(_, length)| length).max().unwrap_or(0)),
            week_start: calendar.label(week),
            week: marks(week),
            month: marks(month),
            week_days: count(week),
            month_days: count(month),
            rewards,
            flags,
            online,
            truncated: history.truncated || earning.iter().any(|history| history.truncated),
            first_today: None,
        })
    }
}
