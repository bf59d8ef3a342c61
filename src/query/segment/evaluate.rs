//! A segment's users on one shard.

use std::sync::Arc;

use croaring::Bitmap;

use super::{Operator, Segment};
use crate::calendar::{Days, Period, Window};
use crate::cell::{CellKind, Users, union};
use crate::error::{Kind, Result};
use crate::numbering::Series;
use crate::query::select::Filter;
use crate::query::{Reader, tally};

impl Segment {
    pub(in crate::query) fn users(&self, reader: &Reader) -> Result<Bitmap> {
        reader.without_erased(self.evaluate(reader)?)
    }

    fn evaluate(&self, reader: &Reader) -> Result<Bitmap> {
        let select = |filter| reader.select(CellKind::Users, filter);
        match self {
            Self::Did(filter, None) => reader.ever(&select(filter)),
            Self::Did(filter, Some(days)) => {
                Ok(Arc::unwrap_or_clone(reader.days::<Users>(&select(filter), *days)?).members)
            }
            Self::New(days) => {
                let any = reader.select(CellKind::Users, &Filter::default());
                let users = reader.days::<Users>(&any, *days)?;
                // A range whose days have expired can still begin with a week, a month or a year.
                let mut starts = Period::ALL[1..].iter().map(|&period| reader.calendar.window_on(period, days.first));
                let first = starts.find(|&window| window.start == days.first && reader.keeps(window));
                let first = first.ok_or_else(|| reader.expired(Window::day(days.first)))?;
                Ok(users.members.andnot(&reader.seen_before(&any, first)?))
            }
            Self::AtLeast(count, filter, days) => {
                let tallies = tally::by_active_days(reader, &select(filter), *days)?;
                let enough = tallies.iter().filter(|tally| tally.days >= *count);
                Ok(union(&enough.map(|tally| &tally.users).collect::<Vec<_>>()))
            }
            Self::Flag(name) => Ok(reader.without_aliases(flagged(reader, name)?)),
            Self::Trait { name, value } => reader.with_trait(name, value),
            Self::Funnel(attempts) => reader.as_counted(attempts.finishers(reader)?),
            Self::User(id) => Ok(reader.known_users()?.and(&reader.user(id)?.into_iter().collect())),
            Self::Not(inner) => Ok(reader.known_users()?.andnot(&inner.evaluate(reader)?)),
            Self::Joined(operator, parts) => {
                let mut users = parts[0].evaluate(reader)?;
                for part in &parts[1..] {
                    match (operator, part) {
                        (Operator::And, Self::Not(inner)) => users.andnot_inplace(&inner.evaluate(reader)?),
                        (Operator::And, _) => users &= part.evaluate(reader)?,
                        (Operator::Xor, _) => users ^= part.evaluate(reader)?,
                        (Operator::Or, _) => users |= part.evaluate(reader)?,
                    }
                }
                Ok(users)
            }
        }
    }

    pub(in crate::query) fn is_truncated(&self, reader: &Reader) -> Result<bool> {
        for leaf in self.leaves() {
            let is_truncated = match leaf {
                Self::Did(filter, days) => reader.is_truncated::<Users>(filter, None, days.unwrap_or(Days::ALL))?,
                Self::AtLeast(_, filter, days) => reader.is_truncated::<Users>(filter, None, *days)?,
                Self::Funnel(attempts) => attempts.is_truncated(reader, None)?,
                _ => false,
            };
            if is_truncated {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn flagged(reader: &Reader, name: &str) -> Result<Bitmap> {
    reader.check_time()?;
    let flag = reader.snapshot.store.series.read().id(&Series::Flag(name.into()));
    match flag {
        Some(flag) => reader.snapshot.flag_members(flag),
        None => Ok(Bitmap::new()),
    }
}

/// The `segment` of another question, evaluated once. If it has expired, so has every figure that it narrows.
pub struct Narrowing {
    users: Option<Result<Bitmap>>,
    pub truncated: bool,
}

impl Narrowing {
    pub fn new(segment: Option<&Segment>, reader: &Reader) -> Result<Self> {
        let Some(segment) = segment else { return Ok(Self { users: None, truncated: false }) };
        let truncated = segment.is_truncated(reader)?;
        match segment.users(reader) {
            Err(error) if error.kind != Kind::Unknown => Err(error),
            users => Ok(Self { users: Some(users), truncated }),
        }
    }

    /// Narrowed further.
    pub fn within(&self, mut users: Bitmap) -> Self {
        let users = match &self.users {
            None => Ok(users),
            Some(Ok(own)) => {
                users &= own;
                Ok(users)
            }
            Some(Err(unknown)) => Err(unknown.clone()),
        };
        Self { users: Some(users), truncated: self.truncated }
    }

    /// `None` where nothing is narrowed.
    pub fn members(&self) -> Result<Option<&Bitmap>> {
        self.users.as_ref().map(|users| users.as_ref().map_err(Clone::clone)).transpose()
    }

    pub fn count(&self, members: &Bitmap) -> Result<u64> {
        match &self.users {
            None => Ok(members.cardinality()),
            Some(Ok(users)) => Ok(users.and_cardinality(members)),
            Some(Err(unknown)) => Err(unknown.clone()),
        }
    }

    pub fn apply(&self, cell: Arc<Users>) -> Result<Arc<Users>> {
        match &self.users {
            None => Ok(cell),
            Some(Ok(users)) => Ok(Arc::new(Users { events: 0, members: users.and(&cell.members) })),
            Some(Err(unknown)) => Err(unknown.clone()),
        }
    }
}
