//! The checks that need nothing but the settings. `app/settings.rs` has those that need a part of the product.

use std::time::Duration;

use super::{Limits, Secret, Settings};
use crate::calendar::{Days, day_number};
use crate::error::{Result, invalid};
use crate::event::FIELD_NAMES;
use crate::limits;
use crate::shape::Who;

const SHORTEST_TOKEN: usize = 16;

fn check_token(name: &str, token: Option<&Secret>) -> Result<()> {
    if token.is_some_and(|token| token.expose().len() < SHORTEST_TOKEN) {
        return Err(invalid(format!("{name}: it needs at least {SHORTEST_TOKEN} characters")));
    }
    Ok(())
}

fn check_dimensions(dimensions: &[String]) -> Result<()> {
    for (index, name) in dimensions.iter().enumerate() {
        let is_usable = (1..=limits::NAME_BYTES).contains(&name.len())
            && name != "event"
            && !name.contains([':', '\0'])
            && !dimensions[..index].contains(name);
        if index >= limits::DIMENSIONS || !is_usable {
            return Err(invalid(format!(
                "dimensions: at most {} different names of up to {} bytes, without `:`, and not `event`",
                limits::DIMENSIONS,
                limits::NAME_BYTES
            )));
        }
    }
    Ok(())
}

fn check_traits(settings: &Settings) -> Result<()> {
    let is_usable = |name: &String| {
        (1..=limits::NAME_BYTES).contains(&name.len())
            && !name.contains('\0')
            && (!FIELD_NAMES.contains(&name.as_str()) || name == "currency")
    };
    if settings.traits.len() > limits::TRAITS || !settings.traits.keys().all(is_usable) {
        return Err(invalid(format!(
            "traits: at most {} names of up to {} bytes, and not those of fields, such as `user_id`",
            limits::TRAITS,
            limits::NAME_BYTES
        )));
    }
    Ok(())
}

fn check_rewards(settings: &Settings) -> Result<()> {
    if settings.checkin.make_up_days > limits::MAKE_UP_DAYS {
        return Err(invalid(format!("checkin.make_up_days: it is at most {}", limits::MAKE_UP_DAYS)));
    }
    let rewards = settings.rewards.as_deref().unwrap_or_default();
    for (index, reward) in rewards.iter().enumerate() {
        if rewards[..index].iter().any(|earlier| earlier.key() == reward.key()) {
            return Err(invalid(format!("rewards: {} is there twice", reward.describe())));
        }
        if reward.from.is_some_and(|from| !Days::ALL.contains(day_number(from))) {
            return Err(invalid(format!(
                "rewards: the `from` of {} is before 1970 or too far ahead",
                reward.describe()
            )));
        }
    }
    Ok(())
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        self.keep.check()?;
        check_dimensions(&self.dimensions)?;
        check_traits(self)?;
        check_rewards(self)?;
        if !(Duration::from_secs(1)..=Duration::from_hours(24)).contains(&self.sessions.gap) {
            return Err(invalid("sessions.gap: it is from 1s to 24h"));
        }
        let shape = self.shape();
        if self.who == Some(Who::Guests) || shape.presets_count.contains(&Who::Guests) {
            return Err(invalid("who: it is `users` or `people`"));
        }
        if self.who.is_none() && shape.presets_count.len() > 1 {
            return Err(invalid("who: one preset counts users and another people; set it to `users` or `people`"));
        }
        check_token("auth.read_token", self.auth.read_token.as_ref())?;
        check_token("auth.write_token", self.auth.write_token.as_ref())?;
        check_token("auth.admin_token", self.auth.admin_token.as_ref())?;
        check_token("cluster.token", self.cluster.as_ref().map(|cluster| &cluster.token))?;
        if self.rollups.interval.is_zero() || usize::from(self.rollups.top_pages) > limits::RANKED_ROWS {
            return Err(invalid(format!(
                "rollups: `interval` must be over 0, and `top_pages` at most {}",
                limits::RANKED_ROWS
            )));
        }
        let Limits { concurrent_queries, query_time, client_time, stall_time, .. } = self.limits;
        if concurrent_queries == 0 || [query_time, client_time, stall_time].contains(&Duration::ZERO) {
            return Err(invalid(
                "limits: `concurrent_queries`, `query_time`, `client_time` and `stall_time` must be over 0",
            ));
        }
        if let Some(event) = self.activity.include.iter().find(|event| self.activity.exclude.contains(event)) {
            return Err(invalid(format!("activity: {event:?} is in both `include` and `exclude`")));
        }
        self.kafka.check(self.cluster.as_ref())?;

        if let Some(topic) = self.topic.keys().find(|topic| !self.kafka.topics.contains(topic)) {
            return Err(invalid(format!("topic.{topic}: it is not in kafka.topics")));
        }
        Ok(())
    }
}
