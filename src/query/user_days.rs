//! One user's active days, alone or combined with another's.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dates::Dates;
use super::merge::Collected;
use super::select::Filter;
use super::{Context, Name, Question, Range, Reader, Spec, help, is_false, ratio};
use crate::calendar::{Day, Days, Period, Window, date_of};
use crate::cell::{CellKind, Users};
use crate::error::{Error, Kind, Result, invalid};

/// What is still stored of one user's days.
#[derive(Serialize, Deserialize)]
pub struct History {
    pub days: BTreeSet<Day>,
    /// Set when the user was active on some expired day: the first day that is known.
    pub known_from: Option<Day>,
    /// Some of the event's days may be hidden by the series budget.
    pub truncated: bool,
}

impl History {
    pub(super) fn read(reader: &Reader, user: u32, event: Option<String>, range: Days) -> Result<Self> {
        let dates = Dates::new(&event, reader);
        let filter = Filter::event(event);
        let truncated = reader.is_truncated::<Users>(&filter, None, range)?;
        let horizon = reader.metadata.horizons.of(Period::Day);
        let range = range.within(Days { first: horizon, last: Day::MAX });
        let mut days = BTreeSet::new();
        if let Some(shifted_dates) = reader.metadata.shifted_dates.filter(|_| !dates.shifted.is_empty()) {
            for date in shifted_dates.within(range).iter() {
                if dates.is_shifted_to(date, user, reader)? {
                    days.insert(date);
                }
            }
        }
        let range = reader.metadata.clip(range);
        let holds = |window| reader.window::<Users>(&dates.plain, window).map(|users| users.members.contains(user));
        for month in reader.calendar.windows(Period::Month, range) {
            let in_range = reader.calendar.days(month).within(range);
            // One lookup rules out a whole month.
            if in_range.count() == 0 || !holds(month)? {
                continue;
            }
            for day in in_range.iter() {
                if holds(Window::day(day))? {
                    days.insert(day);
                }
            }
        }
        let selection = reader.select(CellKind::Users, &filter);
        let has_expired =
            reader.expired_users(&selection, Period::Day)?.iter().any(|users| users.members.contains(user));
        Ok(Self { days, known_from: has_expired.then_some(horizon), truncated })
    }

    pub(super) fn knows(&self, day: Day) -> bool {
        self.known_from.is_none_or(|first| day >= first)
    }
}

pub(super) struct FoundUser {
    pub number: u32,
    pub history: History,
}

/// Somebody whose only days were forgotten is not found, unless they have a reward.
pub(super) fn find_user(reader: &Reader, id: &str, event: &Option<String>, range: Days) -> Result<Option<FoundUser>> {
    let Some(user) = reader.user(id)? else { return Ok(None) };
    let history = History::read(reader, user, event.clone(), range)?;
    let mut is_known = !history.days.is_empty() || reader.known_users()?.contains(user);
    for rule in &reader.metadata.rewards.book.rules {
        is_known = is_known || reader.snapshot.counted(rule.reward.key(), user)?.count(rule.reward.every) > 0;
    }
    Ok(is_known.then_some(FoundUser { number: user, history }))
}

pub(super) fn unknown_user() -> Error {
    Kind::NotFound.error("no such user")
}

/// So many active days in a row, up to `day`.
pub(super) struct Streak {
    pub day: Day,
    pub length: u64,
}

/// One for each of the days.
pub(super) fn streaks(days: &BTreeSet<Day>) -> Vec<Streak> {
    let mut streaks: Vec<Streak> = Vec::new();
    for &day in days {
        let length = match streaks.last() {
            Some(before) if before.day + 1 == day => before.length + 1,
            _ => 1,
        };
        streaks.push(Streak { day, length });
    }
    streaks
}

pub(super) fn longest_streak(days: &BTreeSet<Day>) -> u64 {
    streaks(days).iter().map(|streak| streak.length).max().unwrap_or(0)
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UserDaysRequest {
    #[schemars(description = help::ID)]
    pub id: String,
    #[schemars(description = help::EVENT)]
    pub event: Option<String>,
    #[serde(flatten)]
    pub range: Range,
    /// Another user's id
    pub with: Option<String>,
    /// How to combine the two: and (default), or, xor
    pub op: Option<DaysOperator>,
    #[schemars(description = help::TIMEZONE)]
    pub timezone: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DaysOperator {
    #[default]
    And,
    Or,
    Xor,
}

pub struct UserDays {
    ids: Vec<String>,
    op: DaysOperator,
    event: Option<String>,
    range: Days,
    today: Day,
}

/// Every figure is null when the user was active on expired days and the range reaches into them.
#[derive(Default, Serialize, JsonSchema)]
pub struct UserDaysAnswer {
    pub days: Option<Vec<String>>,
    /// Over the days of the range that have begun.
    pub rate: Option<f64>,
    pub longest_streak: Option<u64>,
    /// The first day that ended without activity.
    pub first_missed: Option<String>,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

impl Question for UserDays {
    const SPEC: Spec = Spec::new("user-days", "One user's active days, alone or combined with another's")
        .about_people("users/{id}/days");
    type Request = UserDaysRequest;
    type Partial = Collected<History>;
    type Answer = UserDaysAnswer;

    fn plan(request: &UserDaysRequest, context: &Context) -> Result<Self> {
        if request.op.is_some() && request.with.is_none() {
            return Err(invalid("op: it needs `with`"));
        }
        let mut ids = vec![request.id.clone()];
        ids.extend(request.with.clone());
        let context = &context.in_zone(&request.timezone)?;
        Ok(Self {
            today: context.today(),
            ids,
            op: request.op.unwrap_or_default(),
            event: request.event.clone(),
            range: request.range.dates(context)?,
        })
    }

    fn names(&self) -> Vec<Name> {
        Filter::event(self.event.clone()).names()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let mut histories = Vec::new();
        for id in &self.ids {
            if let Some(found) = find_user(reader, id, &self.event, self.range)? {
                histories.push(found.history);
            }
        }
        Ok(Collected(histories))
    }

    fn finish(self, Collected(found): Self::Partial, _: &Context) -> Result<UserDaysAnswer> {
        if found.len() < self.ids.len() {
            return Err(unknown_user());
        }
        if !found.iter().all(|history| history.knows(self.range.first)) {
            return Ok(UserDaysAnswer::default());
        }
        let days = match (&found[..], self.op) {
            ([a, b], DaysOperator::And) => &a.days & &b.days,
            ([a, b], DaysOperator::Or) => &a.days | &b.days,
            ([a, b], DaysOperator::Xor) => &a.days ^ &b.days,
            _ => found[0].days.clone(),
        };
        let today = self.today;
        let name = |day| date_of(day).to_string();
        let begun = self.range.within(Days { last: today, ..Days::ALL });
        Ok(UserDaysAnswer {
            truncated: found.iter().any(|history| history.truncated),
            rate: ratio(days.range(..=today).count() as u64, begun.count() as u64),
            longest_streak: Some(longest_streak(&days)),
            first_missed: self.range.iter().find(|day| *day < today && !days.contains(day)).map(name),
            days: Some(days.into_iter().map(name).collect()),
        })
    }
}
