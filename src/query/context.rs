//! Everything that a plan depends on, so that every node makes the same one.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Deadline, Question};
use crate::calendar::{Calendar, Day, UserZone, Window};
use crate::error::{Result, invalid};
use crate::event::Schema;
use crate::settings::{Reward, Sessions};
use crate::shape::{TraitRule, Who};
use crate::store::Metadata;

/// An answer warns of a handover that is older.
const LATE_HANDOVER_SECONDS: i64 = 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Context {
    pub schema: Schema,
    /// Those of the settings, which count only while an upgraded store awaits its first rules.
    pub rewards: Vec<Reward>,
    /// Set where a question is about a user in another zone.
    own_today: Option<Day>,
    pub sessions: Sessions,
    /// In seconds.
    pub now: i64,
    pub deadline: Deadline,
    /// How many cells an answer may have.
    pub cell_limit: usize,
    /// How many event names a shard takes.
    pub series_budget: u32,
    /// Of all shards together.
    pub metadata: Metadata,
}

impl Context {
    /// For a store without events, which is enough to check how a question is written.
    pub fn empty(schema: Schema, now: i64) -> Self {
        Self {
            schema,
            rewards: Vec::new(),
            own_today: None,
            sessions: Sessions::default(),
            now,
            deadline: std::time::Duration::MAX.into(),
            cell_limit: crate::limits::CELLS,
            series_budget: 0,
            metadata: Metadata::default(),
        }
    }

    pub fn who(&self, asked: Option<Who>) -> Result<Who> {
        match asked {
            Some(who) => Ok(who),
            None => self.schema.default_who(),
        }
    }

    pub(super) fn rule_of_trait(&self, name: &str) -> Result<TraitRule> {
        let known: Vec<_> = self.schema.traits.keys().collect();
        self.schema
            .traits
            .get(name)
            .copied()
            .ok_or_else(|| invalid(format!("{name:?} is not a trait; `traits` has {known:?}")))
    }

    /// In seconds, since the oldest handover that has not been sent.
    pub fn handover_age(&self) -> i64 {
        self.metadata.people.oldest_handover.map_or(0, |written| (self.now - written).max(0))
    }

    /// A warning, if the question needs what is still on its way between shards.
    pub fn late_handovers(&self, question: &impl Question) -> Option<String> {
        let age = self.handover_age();
        let needs_them =
            question.who().is_some_and(|who| who != Who::Users) || question.names().iter().any(super::Name::is_trait);
        (needs_them && age > LATE_HANDOVER_SECONDS).then(|| {
            format!("some guests have been on their way to their users' shards for {age} s, and may be missing")
        })
    }

    pub fn calendar(&self) -> Calendar {
        self.schema.calendar
    }

    pub fn today(&self) -> Day {
        self.own_today.unwrap_or_else(|| self.calendar().day_at(self.now))
    }

    /// For the parameter `timezone`, which changes only which day is today.
    pub fn in_zone(&self, timezone: &Option<String>) -> Result<Cow<'_, Self>> {
        let Some(text) = timezone else { return Ok(Cow::Borrowed(self)) };
        let zone = UserZone::parse(text)
            .ok_or_else(|| invalid(format!("timezone: {text:?} is not {}", UserZone::EXPECTED)))?;
        Ok(Cow::Owned(Self { own_today: Some(zone.day_at(self.now)), ..self.clone() }))
    }

    pub fn has_begun(&self, window: Window) -> bool {
        self.calendar().first_second(window) <= self.now
    }

    /// Whether the window has begun as far as the store can tell, which is no further than its newest event.
    pub fn has_reached(&self, window: Window) -> bool {
        self.has_begun(window) && Some(self.calendar().first_second(window)) <= self.metadata.newest
    }

    /// Whether the window has ended, and did so by the end of the newest event's day.
    pub fn has_seen_end(&self, window: Window) -> bool {
        let last_day = self.metadata.newest.map(|second| self.calendar().day_at(second));
        self.has_ended(window) && self.has_reached(window) && Some(self.calendar().days(window).last) <= last_day
    }

    pub fn has_ended(&self, window: Window) -> bool {
        self.has_begun(self.calendar().next(window))
    }
}
