//! The settings that shape a store: what it keeps, for how long, and what counts as activity.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::calendar::{DAY, Period};
use crate::error::{Result, invalid};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub keep: Keep,
    pub budget: Budget,
    pub dimensions: BTreeSet<String>,
    /// Events that make nobody active.
    pub excluded: BTreeSet<String>,
    /// Events that do, whatever a preset says.
    pub included: BTreeSet<String>,
    pub traits: BTreeMap<String, TraitRule>,
    /// The setting.
    pub who: Option<Who>,
    /// What the configured presets count.
    pub presets_count: BTreeSet<Who>,
    pub rewards: Option<Vec<crate::rewards::Reward>>,
}

// A doc comment on a variant would keep the schema from being a plain list of choices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Who {
    // User ids, as they were sent.
    Users,
    // Each user with the ids that follow it, and each guest that follows nobody.
    People,
    // The people who are no user. Only gauges ask for these.
    #[schemars(skip)]
    Guests,
}

/// Which of a person's values of a trait stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&str")]
pub enum TraitRule {
    First,
    Latest,
}

impl TryFrom<String> for TraitRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut rules = [Self::First, Self::Latest].into_iter();
        rules.find(|&rule| <&str>::from(rule) == text).ok_or(format!("{text:?} is neither `first` nor `latest`"))
    }
}

impl From<TraitRule> for &str {
    fn from(rule: TraitRule) -> Self {
        match rule {
            TraitRule::First => "first",
            TraitRule::Latest => "latest",
        }
    }
}

/// The shape that a cluster has settled on. It reaches each shard through the shard's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agreement {
    /// The greater one stands.
    pub version: u64,
    /// The most nodes that the cluster has had under this shape.
    pub nodes: u32,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    /// How many combinations of an event and values there may be, and as many event names again.
    pub series: u32,
    pub flags: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShardNumber {
    pub index: u32,
    pub of: u32,
}

impl Default for ShardNumber {
    fn default() -> Self {
        Self { index: 0, of: 1 }
    }
}

/// How long something is kept: a whole number of days, or for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Lifetime(u32);

impl Lifetime {
    pub const FOREVER: Self = Self(u32::MAX);
    /// Only for the timeline.
    pub const OFF: Self = Self(0);
    pub const DEFAULT_TIMELINE: Self = Self(400);

    pub fn days(self) -> i64 {
        self.0.into()
    }
}

impl TryFrom<String> for Lifetime {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text == "off" {
            return Ok(Self::OFF);
        }
        let time = if text == "forever" { Ok(Duration::MAX) } else { humantime::parse_duration(&text) };
        // `6m` is minutes. Taken as such, it would delete nearly everything.
        match time.ok().filter(|time| time.as_secs() >= DAY as u64) {
            Some(time) => Ok(time.as_secs().div_ceil(DAY as u64).try_into().map_or(Self::FOREVER, Self)),
            None => Err(format!("{text:?} is not `forever` or a time of a day or more, like `90d`, `6months` or `2y`")),
        }
    }
}

impl From<Lifetime> for String {
    fn from(lifetime: Lifetime) -> Self {
        match lifetime {
            Lifetime::FOREVER => "forever".into(),
            Lifetime::OFF => "off".into(),
            Lifetime(days) => format!("{days}d"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keep {
    pub hour: Lifetime,
    pub day: Lifetime,
    pub week: Lifetime,
    pub month: Lifetime,
    pub year: Lifetime,
    pub pages: Lifetime,
    /// Counted from their arrival.
    pub insert_ids: Lifetime,
    /// Unset, it is off in a store that was upgraded from format 1.
    pub timeline: Option<Lifetime>,
}

impl Default for Keep {
    fn default() -> Self {
        Self { hour: Lifetime(35), insert_ids: Lifetime(7), ..Self::FOREVER }
    }
}

impl Keep {
    pub const FOREVER: Self = {
        let forever = Lifetime::FOREVER;
        Self {
            hour: forever,
            day: forever,
            week: forever,
            month: forever,
            year: forever,
            pages: forever,
            insert_ids: forever,
            timeline: None,
        }
    };

    pub fn longest(self, other: Self) -> Self {
        Self {
            hour: self.hour.max(other.hour),
            day: self.day.max(other.day),
            week: self.week.max(other.week),
            month: self.month.max(other.month),
            year: self.year.max(other.year),
            pages: self.pages.max(other.pages),
            insert_ids: self.insert_ids.max(other.insert_ids),
            timeline: match (self.timeline, other.timeline) {
                (Some(own), Some(other)) => Some(own.max(other)),
                // Unset is at most the default.
                (own, other) => own.or(other).filter(|&set| set > Lifetime::DEFAULT_TIMELINE),
            },
        }
    }

    /// No period outlives the ones that it is part of.
    pub fn of(&self, period: Period) -> Lifetime {
        [self.hour.min(self.day), self.day, self.week, self.month, self.year][period as usize]
    }

    pub fn check(&self) -> Result<()> {
        if [self.hour, self.day, self.week, self.month, self.year, self.pages, self.insert_ids].contains(&Lifetime::OFF)
        {
            return Err(invalid("keep: only `timeline` can be `off`"));
        }
        for (part, whole) in [(Period::Day, Period::Week), (Period::Day, Period::Month), (Period::Month, Period::Year)]
        {
            if self.of(part) > self.of(whole) {
                return Err(invalid(format!("keep.{} must not be longer than keep.{}", part.name(), whole.name())));
            }
        }
        Ok(())
    }
}
