//! What an answer has to say beside its figures: names that no event has had, and days without a dimension.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::journeys::Lack;
use super::{Merge, Reader};
use crate::calendar::Days;
use crate::error::Result;
use crate::event::NONE;
use crate::numbering::{OTHER, Series};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{A}")]
pub struct Answered<A> {
    #[serde(flatten)]
    pub answer: A,
    /// Reasons why a figure may not be what was meant.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// Something that a question names.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Name {
    Event(String),
    Flag(String),
    /// Only the question that reads the timeline can tell whether it is known.
    Page(String),
    Currency(String),
    Value {
        dimension: String,
        value: String,
    },
    Trait {
        name: String,
        value: Option<String>,
    },
    /// Whoever it is. No answer warns of an unknown one, which would tell who is known.
    User,
}

impl Name {
    pub(super) fn is_trait(&self) -> bool {
        matches!(self, Self::Trait { .. })
    }

    fn text(&self) -> &str {
        match self {
            Self::Event(text)
            | Self::Flag(text)
            | Self::Page(text)
            | Self::Currency(text)
            | Self::Value { value: text, .. } => text,
            Self::Trait { value, .. } => value.as_deref().unwrap_or_default(),
            Self::User => "",
        }
    }

    /// The series' own name, if that is of the same kind as this one.
    fn rival<'a>(&self, series: &'a Series) -> Option<&'a str> {
        match (self, series) {
            (Self::Event(_), Series::Event { name, .. }) | (Self::Flag(_), Series::Flag(name)) => Some(name),
            (Self::Value { dimension: own, .. }, Series::Value { dimension, value }) if own == dimension => Some(value),
            _ => None,
        }
    }
}

/// The order says which of two shards' findings stands.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Lookup {
    Known,
    Near { distance: u32, name: String },
    NothingLikeIt,
}

impl Merge for Lookup {
    fn merge(&mut self, other: Self) {
        if other < *self {
            *self = other;
        }
    }
}

impl Merge for Days {
    fn merge(&mut self, other: Self) {
        *self = self.spanning(other);
    }
}

/// Who did something, in the windows that a question about users has read. The order says which of two stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Doers {
    OnlyGuests,
    Users,
}

impl Merge for Doers {
    fn merge(&mut self, other: Self) {
        *self = other.max(*self);
    }
}

/// What a shard noticed while it read its partial.
#[derive(Default, Serialize, Deserialize)]
pub struct Notes {
    names: BTreeMap<Name, Lookup>,
    /// By dimension, the span of the days that were asked for and lack it.
    missing: BTreeMap<String, Days>,
    /// The span of the days whose pages format 1 counted, if a filter was asked for.
    unfiltered_pages: Option<Days>,
    /// By what they did.
    pub(super) doers: BTreeMap<String, Doers>,
    /// How many users lack the traits of their person, who is on another shard.
    pub(super) aliases_elsewhere: u64,
    /// By what they lack, the span of the days that were asked for.
    pub(super) lacking: BTreeMap<Lack, Days>,
    pub(super) anonymous_visits: u64,
    pub(super) date_only_events: u64,
}

impl Merge for Notes {
    fn merge(&mut self, other: Self) {
        Merge::merge(&mut self.names, other.names);
        Merge::merge(&mut self.missing, other.missing);
        self.unfiltered_pages = Days::span_of(self.unfiltered_pages, other.unfiltered_pages);
        Merge::merge(&mut self.doers, other.doers);
        self.aliases_elsewhere += other.aliases_elsewhere;
        Merge::merge(&mut self.lacking, other.lacking);
        self.anonymous_visits += other.anonymous_visits;
        self.date_only_events += other.date_only_events;
    }
}

impl Notes {
    pub(super) fn note_missing(&mut self, dimension: &str, days: Days) {
        self.missing.entry(dimension.into()).or_insert(days).merge(days);
    }

    pub(super) fn note_unfiltered_pages(&mut self, days: Days) {
        self.unfiltered_pages = Days::span_of(self.unfiltered_pages, Some(days));
    }

    pub(super) fn note_page(&mut self, page: &str, is_known: bool) {
        let lookup = if is_known { Lookup::Known } else { Lookup::NothingLikeIt };
        self.names.insert(Name::Page(page.into()), lookup);
    }

    pub(super) fn doers_of(&self, subject: &str) -> Option<Doers> {
        self.doers.get(subject).copied()
    }

    pub(super) fn note_doers(&mut self, subject: &str, doers: Doers) {
        if self.doers_of(subject) < Some(doers) {
            self.doers.insert(subject.into(), doers);
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (name, lookup) in &self.names {
            let unknown = match name {
                Name::Event(event) => format!("no event is named {event:?}"),
                Name::Flag(flag) => format!("no flag is named {flag:?}"),
                Name::Currency(currency) => format!("no payment is in the currency {currency:?}"),
                Name::Page(page) => format!("no user or guest viewed the page {page:?} on those days"),
                Name::Value { dimension, value } => format!("no event has the value {value:?} of {dimension}"),
                Name::Trait { name, value: Some(value) } => {
                    format!("nobody has the value {value:?} of the trait {name}")
                }
                Name::Trait { name, value: None } => format!("nobody has a value of the trait {name}"),
                Name::User => continue,
            };
            match lookup {
                Lookup::Known => {}
                Lookup::Near { name, .. } => warnings.push(format!("{unknown}; the nearest is {name:?}")),
                Lookup::NothingLikeIt => warnings.push(unknown),
            }
        }
        for (dimension, days) in &self.missing {
            warnings.push(missing_dimension(dimension, *days));
        }
        if let Some(days) = self.unfiltered_pages {
            warnings.push(format!(
                "0.1.0 counted pages within {days} without their dimensions, so `where` cannot filter them"
            ));
        }
        for (subject, _) in self.doers.iter().filter(|(_, doers)| **doers == Doers::OnlyGuests) {
            warnings.push(format!("only guests did {subject}, and who=users leaves them out; ask with who=people"));
        }
        for (lack, days) in &self.lacking {
            warnings.push(lack.describe(*days));
        }
        if self.anonymous_visits > 0 {
            warnings.push(format!(
                "visits left out, as they have neither a user nor a guest: {}; map guest_id to follow visitors",
                self.anonymous_visits
            ));
        }
        if self.date_only_events > 0 {
            warnings.push(format!("events left out, as they have a date and no time: {}", self.date_only_events));
        }
        if self.aliases_elsewhere > 0 {
            warnings.push(format!(
                "{} users are aliases of users on other shards, and have no traits or funnels here; ask with who=people",
                self.aliases_elsewhere
            ));
        }
        warnings
    }
}

pub(super) fn missing_dimension(dimension: &str, days: Days) -> String {
    format!("events from {days} were folded without the dimension {dimension}, so its figures there are unknown")
}

fn near(wanted: &str, rival: &str) -> Lookup {
    let likeness = strsim::jaro_winkler(&wanted.to_lowercase(), &rival.to_lowercase());
    Lookup::Near { distance: (1e6 * (1.0 - likeness)) as u32, name: rival.into() }
}

impl Reader<'_> {
    pub(super) fn look_up(&self, name: Name) -> Result<()> {
        let lookup = match &name {
            Name::Trait { name, value } => self.look_up_trait(name, value.as_deref())?,
            _ if self.knows(&name) => Lookup::Known,
            _ => self.nearest(&name)?,
        };
        self.notes.borrow_mut().names.insert(name, lookup);
        Ok(())
    }

    fn look_up_trait(&self, name: &str, value: Option<&str>) -> Result<Lookup> {
        let people = self.people_by_trait(name)?;
        let Some(value) = value else {
            return Ok(if people.is_empty() { Lookup::NothingLikeIt } else { Lookup::Known });
        };
        if value == NONE || people.contains_key(value) {
            return Ok(Lookup::Known);
        }
        let mut best = Lookup::NothingLikeIt;
        for rival in people.keys() {
            self.check_time()?;
            best.merge(near(value, rival));
        }
        Ok(best)
    }

    fn knows(&self, name: &Name) -> bool {
        let table = self.snapshot.store.series.read();
        let is_in_use = |series: Series| table.id(&series).is_some_and(|id| !table.unused().contains(id));
        match name.clone() {
            Name::Event(name) => crate::event::Activeness::ALL
                .into_iter()
                .any(|activeness| is_in_use(Series::Event { name: name.clone(), activeness })),
            Name::Flag(name) => is_in_use(Series::Flag(name)),
            Name::Value { dimension, value } => {
                value == NONE || value == OTHER || is_in_use(Series::Value { dimension, value })
            }
            Name::Currency(name) => {
                let listed = &self.context.metadata.journeys.currencies;
                listed.contains(&name) || listed.len() >= crate::limits::LISTED_CURRENCIES
            }
            Name::Trait { .. } | Name::Page(_) | Name::User => true,
        }
    }

    fn nearest(&self, name: &Name) -> Result<Lookup> {
        let mut best = Lookup::NothingLikeIt;
        for id in self.series_in_use().iter() {
            let series = self.snapshot.store.series.read().get(id).clone();
            if let Some(rival) = name.rival(&series) {
                self.check_time()?;
                best.merge(near(name.text(), rival));
            }
        }
        Ok(best)
    }
}
