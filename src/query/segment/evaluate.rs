//! A segment's users on one shard.

use std::sync::Arc;

use croaring::Bitmap;

use super::{Operator, Segment};
use crate::calendar::{Days, Period, Window};
use crate::error::{Kind, Result};
use crate::fold::cell::{Users, stamps, union};
use crate::fold::{Key, Series, Space};
use crate::query::select::Filter;
use crate::query::{Reader, tally};

impl Segment {
    pub(super) fn users(&self, reader: &Reader) -> Result<Bitmap> {
        reader.without_erased(self.evaluate(reader)?)
    }

    fn evaluate(&self, reader: &Reader) -> Result<Bitmap> {
        let select = |filter| reader.select(Space::Users, filter);
        match self {
            Self::Did(filter, None) => reader.ever(&select(filter)),
            Self::Did(filter, Some(days)) => {
                Ok(Arc::unwrap_or_clone(reader.days::<Users>(&select(filter), *days)?).members)
            }
            Self::New(days) => {
                let any = reader.select(Space::Users, &Filter::default());
                let users = reader.days::<Users>(&any, *days)?;
                // A range whose days have expired can still begin with a week, a month or a year.
                let mut starts = Period::ALL[1..].iter().map(|&period| reader.calendar.window_on(period, days.first));
                let first = starts.find(|&window| window.start == days.first && reader.keeps(window));
                let first = first.ok_or_else(|| reader.expired(Window::day(days.first)))?;
                Ok(users.members.andnot(&reader.seen_before(&any, first)?))
            }
            Self::AtLeast(count, filter, days) => {
                let groups = tally::by_active_days(reader, &select(filter), *days)?;
                Ok(union(&groups.iter().filter(|group| group.0 >= *count).map(|group| &group.1).collect::<Vec<_>>()))
            }
            Self::Flag(name) => flagged(reader, name),
            Self::User(id) => Ok(reader.known_users()?.and(&reader.user(id)?.into_iter().collect())),
            Self::Not(inner) => Ok(reader.known_users()?.andnot(&inner.evaluate(reader)?)),
            Self::Joined(operator, parts) => {
                parts[1..].iter().try_fold(parts[0].evaluate(reader)?, |mut users, part| {
                    match (operator, part) {
                        (Operator::And, Self::Not(inner)) => users.andnot_inplace(&inner.evaluate(reader)?),
                        (Operator::And, _) => users &= part.evaluate(reader)?,
                        (Operator::Xor, _) => users ^= part.evaluate(reader)?,
                        (Operator::Or, _) => users |= part.evaluate(reader)?,
                    }
                    Ok(users)
                })
            }
        }
    }

    pub(super) fn is_truncated(&self, reader: &Reader) -> Result<bool> {
        self.leaves().into_iter().try_fold(false, |truncated, leaf| match leaf {
            Self::Did(filter, days) if !truncated => {
                reader.is_truncated::<Users>(filter, None, days.unwrap_or(Days::ALL))
            }
            Self::AtLeast(_, filter, days) if !truncated => reader.is_truncated::<Users>(filter, None, *days),
            _ => Ok(truncated),
        })
    }
}

fn flagged(reader: &Reader, name: &str) -> Result<Bitmap> {
    reader.check_time()?;
    let mut users = Bitmap::new();
    let flag = reader.snapshot.store.series.read().id(&Series::Flag(name.into()));
    if let Some(flag) = flag.map(i64::from) {
        reader
            .snapshot
            .scan(Key::between(Space::FlagMembers, Window::day(flag), Window::day(flag + 1)), |_, block| {
                stamps::switched_on(block).map(|on| users.extend(on))
            })?;
    }
    Ok(users)
}

/// The `segment` of another question, evaluated once. If it has expired, so has every figure that it narrows.
pub struct Narrowing {
    users: Option<Result<Bitmap>>,
    pub truncated: bool,
}

impl Narrowing {
    pub fn new(segment: Option<&Segment>, reader: &Reader) -> Result<Self> {
        let truncated = segment.map_or(Ok(false), |segment| segment.is_truncated(reader))?;
        match segment.map(|segment| segment.users(reader)) {
            Some(Err(error)) if error.kind != Kind::Unknown => Err(error),
            users => Ok(Self { users, truncated }),
        }
    }

    fn users(&self) -> Result<Option<&Bitmap>> {
        self.users.as_ref().map(|users| users.as_ref().map_err(Clone::clone)).transpose()
    }

    pub fn count(&self, members: &Bitmap) -> Result<u64> {
        Ok(self.users()?.map_or_else(|| members.cardinality(), |users| users.and_cardinality(members)))
    }

    pub fn apply(&self, cell: Arc<Users>) -> Result<Arc<Users>> {
        Ok(self.users()?.map_or(cell.clone(), |users| Arc::new(Users { events: 0, members: users.and(&cell.members) })))
    }
}
