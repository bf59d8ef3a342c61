//! One person's events, newest first.

use std::collections::BTreeMap;

use chrono::{DateTime, SecondsFormat};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::journeys::{Lack, Needs, Scanner};
use super::user_days::unknown_user;
use super::{Context, Merge, Money, Name, Question, Range, Reader, Spec, help};
use crate::calendar::{Day, Days};
use crate::clock::Millis;
use crate::error::{Result, unless_unknown};
use crate::event::{Micros, canonical_id};
use crate::numbering::Series;
use crate::shape::Who;
use crate::store::event_rows::{Row, origin_of};

const DEFAULT_LIMIT: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UserEventsRequest {
    #[schemars(description = help::ID)]
    pub id: String,
    /// A date, month, year, today, yesterday or -7d; default: as far back as the timeline goes
    pub from: Option<String>,
    /// Like `from`, and included; default: the newest event
    pub to: Option<String>,
    /// How many events; default 100, at most 10000
    #[schemars(range(min = 1, max = 10_000))]
    pub limit: Option<usize>,
}

pub struct UserEvents {
    id: String,
    days: Days,
    limit: usize,
}

/// They sort by their fields in turn, so that any store lists them alike.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct ListedEvent {
    at: Millis,
    event: String,
    dimensions: BTreeMap<String, String>,
    page: String,
    amount: Option<(Micros, String)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct EventsPartial {
    is_known_user: bool,
    lacks_days: bool,
    events: Vec<ListedEvent>,
}

impl Merge for EventsPartial {
    fn merge(&mut self, other: Self) {
        self.is_known_user |= other.is_known_user;
        self.lacks_days |= other.lacks_days;
        self.events.extend(other.events);
    }
}

#[derive(Serialize, JsonSchema)]
pub struct EventRow {
    pub ts: String,
    pub event: String,
    pub page: Option<String>,
    pub revenue: Option<Money>,
    pub currency: Option<String>,
    pub dimensions: BTreeMap<String, String>,
}

#[derive(Serialize, JsonSchema)]
pub struct UserEventsAnswer {
    /// Null if the timeline has none, and lacks days that may have had some.
    pub rows: Option<Vec<EventRow>>,
}

fn listed(day: Day, row: Row, reader: &Reader) -> ListedEvent {
    let leaf = reader.snapshot.store.series.read().get(row.leaf).clone();
    ListedEvent {
        at: origin_of(day) + i64::from(row.time),
        event: leaf.leaf_event().map_or("", |(event, _)| event).into(),
        dimensions: if let Series::Leaf(leaf) = &*leaf {
            leaf.values.iter().cloned().collect()
        } else {
            BTreeMap::new()
        },
        page: row.page.into(),
        amount: row.amount.map(|(micros, currency)| (micros, currency.into())),
    }
}

impl UserEvents {
    fn keep_newest(&self, events: &mut Vec<ListedEvent>) {
        events.sort_by(|a, b| b.cmp(a));
        events.truncate(self.limit);
    }

    /// The person, if this shard has their events. An alias has another number where it was handed over to.
    fn person(&self, reader: &Reader) -> Result<Option<u32>> {
        let key = reader.snapshot.store.manifest.hash_key.fingerprint(canonical_id(&self.id)).into();
        let number = match reader.snapshot.identity(key)?.and_then(|identity| identity.user) {
            None => reader.user(&self.id)?,
            number => number,
        };
        let scanner = Scanner::new(reader)?;
        let foreign = reader.snapshot.foreign_users()?;
        Ok(number.and_then(|number| scanner.person_of(number)).filter(|&person| !foreign.members.contains(person)))
    }
}

impl Question for UserEvents {
    const SPEC: Spec = Spec::new("user-events", "One person's events, newest first").about_people("users/{id}/events");
    type Request = UserEventsRequest;
    type Partial = EventsPartial;
    type Answer = UserEventsAnswer;

    fn plan(request: &UserEventsRequest, context: &Context) -> Result<Self> {
        let written = |text: &Option<String>| text.clone().map(super::Bound::Written);
        let days = Range { from: written(&request.from), to: written(&request.to) }.bounding_days(context)?;
        Ok(Self { id: request.id.clone(), days, limit: request.limit.unwrap_or(DEFAULT_LIMIT) })
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn who(&self) -> Option<Who> {
        Some(Who::People)
    }

    fn partial(&self, reader: &Reader) -> Result<EventsPartial> {
        let mut partial = EventsPartial { is_known_user: reader.user(&self.id)?.is_some(), ..EventsPartial::default() };
        let Some(person) = self.person(reader)? else { return Ok(partial) };
        let subjects = reader.snapshot.ids_of_person(person)?;
        let events = &mut partial.events;
        let mut days_read = self.days;
        // Events before it are too old to be listed.
        let mut oldest = Millis::MIN;
        for day in reader.metadata.clip(self.days).iter().rev() {
            reader.check_time()?;
            reader.snapshot.scan_chunks_of(day, &subjects, |chunk| {
                reader.check_time()?;
                chunk.for_each(|row| {
                    if subjects.contains(row.subject) && origin_of(day) + i64::from(row.time) >= oldest {
                        events.push(listed(day, chunk.spelled(row), reader));
                        if events.len() == 2 * self.limit {
                            self.keep_newest(events);
                            oldest = events[self.limit - 1].at;
                        }
                    }
                })
            })?;
            if events.len() >= self.limit {
                days_read.first = day;
                break;
            }
        }
        self.keep_newest(events);
        partial.lacks_days = unless_unknown(Needs::new(Lack::Timeline, reader).check(reader, days_read))?.is_none();
        Ok(partial)
    }

    fn finish(self, mut merged: EventsPartial, _: &Context) -> Result<UserEventsAnswer> {
        if !merged.is_known_user {
            return Err(unknown_user());
        }
        if merged.lacks_days && merged.events.is_empty() {
            return Ok(UserEventsAnswer { rows: None });
        }
        self.keep_newest(&mut merged.events);
        let mut rows = Vec::new();
        for ListedEvent { at, event, dimensions, page, amount } in merged.events {
            rows.push(EventRow {
                ts: DateTime::from_timestamp_millis(at)
                    .unwrap_or_default()
                    .to_rfc3339_opts(SecondsFormat::Millis, true),
                event,
                page: Some(page).filter(|page| !page.is_empty()),
                revenue: amount.as_ref().map(|&(micros, _)| Money(micros.into())),
                currency: amount.map(|(_, currency)| currency),
                dimensions,
            });
        }
        Ok(UserEventsAnswer { rows: Some(rows) })
    }
}
