//! One user's active days, alone or combined with another's.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::Collected;
use super::select::Filter;
use super::{Context, Name, Param, Params, Question, Reader, Spec, is_false, ratio};
use crate::calendar::{Day, Days, Period, Window, date_of};
use crate::error::{Error, Kind, Result, invalid};
use crate::fold::Space;
use crate::fold::cell::Users;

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
        let filter = Filter::event(event);
        let selection = reader.select(Space::Users, &filter);
        let truncated = reader.is_truncated::<Users>(&filter, None, range)?;
        let horizon = reader.outline.horizons.of(Period::Day);
        let range = reader.outline.clip(range).within(Days { first: horizon, last: Day::MAX });
        let holds = |window| reader.window::<Users>(&selection, window).map(|users| users.members.contains(user));
        let mut days = BTreeSet::new();
        for month in reader.calendar.windows(Period::Month, range).filter(|_| range.count() > 0) {
            if holds(month)? {
                for day in reader.calendar.days(month).within(range).iter() {
                    days.extend(holds(Window::day(day))?.then_some(day));
                }
            }
        }
        let has_expired =
            reader.expired_users(&selection, Period::Day)?.iter().any(|users| users.members.contains(user));
        Ok(Self { days, known_from: has_expired.then_some(horizon), truncated })
    }

    pub(super) fn knows(&self, day: Day) -> bool {
        self.known_from.is_none_or(|first| day >= first)
    }
}

/// The number of a user whom lookups find. Somebody whose only days were forgotten is not found.
pub(super) fn find_user(
    reader: &Reader,
    id: &str,
    event: &Option<String>,
    range: Days,
) -> Result<Option<(u32, History)>> {
    let Some(user) = reader.user(id)? else { return Ok(None) };
    let history = History::read(reader, user, event.clone(), range)?;
    Ok((!history.days.is_empty() || reader.known_users()?.contains(user)).then_some((user, history)))
}

pub(super) fn unknown_user() -> Error {
    Kind::NotFound.error("no such user")
}

/// Each active day, with the length of the streak up to it.
pub(super) fn streaks(days: &BTreeSet<Day>) -> impl Iterator<Item = (Day, u64)> {
    days.iter().scan((Day::MIN, 0), |last, &day| {
        *last = (day, if last.0 + 1 == day { last.1 + 1 } else { 1 });
        Some(*last)
    })
}

pub struct UserDays {
    ids: Vec<String>,
    op: usize,
    event: Option<String>,
    range: Days,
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
    const SPEC: Spec = Spec::new(
        "user-days",
        "One user's active days, alone or combined with another's",
        &[
            Param::ID,
            Param::EVENT,
            Param::FROM,
            Param::TO,
            Param::new("with", "Another user's id"),
            Param::new("op", "How to combine the two: and (default), or, xor"),
        ],
    )
    .about_people("users/{id}/days");
    type Partial = Collected<History>;
    type Answer = UserDaysAnswer;

    fn plan(params: &Params, context: &Context) -> Result<Self> {
        let op = params.choice("op", &["and", "or", "xor"])?;
        if op.is_some() && params.get("with").is_none() {
            return Err(invalid("op: it needs `with`"));
        }
        let ids = ["id", "with"].into_iter().filter_map(|name| params.text(name)).collect();
        Ok(Self { ids, op: op.unwrap_or(0), event: params.text("event"), range: params.days(context)? })
    }

    fn names(&self) -> Vec<Name> {
        Filter::event(self.event.clone()).names()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let found = self.ids.iter().filter_map(|id| find_user(reader, id, &self.event, self.range).transpose());
        found.map(|found| found.map(|(_, history)| history)).collect::<Result<_>>().map(Collected)
    }

    fn finish(self, Collected(found): Self::Partial, context: &Context) -> Result<UserDaysAnswer> {
        if found.len() < self.ids.len() {
            return Err(unknown_user());
        }
        if !found.iter().all(|history| history.knows(self.range.first)) {
            return Ok(UserDaysAnswer::default());
        }
        let days = match (&found[..], self.op) {
            ([a, b], 0) => &a.days & &b.days,
            ([a, b], 1) => &a.days | &b.days,
            ([a, b], _) => &a.days ^ &b.days,
            _ => found[0].days.clone(),
        };
        let (today, name) = (context.today(), |day| date_of(day).to_string());
        let begun = self.range.within(Days { last: today, ..Days::ALL });
        Ok(UserDaysAnswer {
            truncated: found.iter().any(|history| history.truncated),
            rate: ratio(days.range(..=today).count() as u64, begun.count() as u64),
            longest_streak: Some(streaks(&days).map(|(_, length)| length).max().unwrap_or(0)),
            first_missed: self.range.iter().find(|day| *day < today && !days.contains(day)).map(name),
            days: Some(days.into_iter().map(name).collect()),
        })
    }
}
