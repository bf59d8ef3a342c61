//! What an answer has to say beside its figures: names that no event has had, and days without a dimension.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    Value {
        dimension: String,
        value: String,
    },
    /// Whoever it is. No answer warns of an unknown one, which would tell who is known.
    User,
}

impl Name {
    fn text(&self) -> &str {
        match self {
            Self::Event(text) | Self::Flag(text) | Self::Value { value: text, .. } => text,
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

/// What a shard noticed while it read its partial.
#[derive(Default, Serialize, Deserialize)]
pub struct Notes {
    names: BTreeMap<Name, Lookup>,
    /// By dimension, the span of the days that were asked for and lack it.
    missing: BTreeMap<String, Days>,
}

impl Merge for Notes {
    fn merge(&mut self, other: Self) {
        Merge::merge(&mut self.names, other.names);
        Merge::merge(&mut self.missing, other.missing);
    }
}

impl Notes {
    pub(super) fn note_missing(&mut self, dimension: &str, days: Days) {
        self.missing.entry(dimension.into()).or_insert(days).merge(days);
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (name, lookup) in &self.names {
            let unknown = match name {
                Name::Event(event) => format!("no event is named {event:?}"),
                Name::Flag(flag) => format!("no flag is named {flag:?}"),
                Name::Value { dimension, value } => format!("no event has the value {value:?} of {dimension}"),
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
        warnings
    }
}

pub(super) fn missing_dimension(dimension: &str, days: Days) -> String {
    format!("events from {days} were folded without the dimension {dimension}, so its figures there are unknown")
}

impl Reader<'_> {
    pub(super) fn look_up(&self, name: Name) -> Result<()> {
        let lookup = if self.knows(&name) { Lookup::Known } else { self.nearest(&name)? };
        self.notes.borrow_mut().names.insert(name, lookup);
        Ok(())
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
            Name::User => true,
        }
    }

    fn nearest(&self, name: &Name) -> Result<Lookup> {
        let wanted = name.text().to_lowercase();
        let mut best = Lookup::NothingLikeIt;
        for id in self.series_in_use().iter() {
            let series = self.snapshot.store.series.read().get(id).clone();
            if let Some(rival) = name.rival(&series) {
                self.check_time()?;
                let likeness = strsim::jaro_winkler(&wanted, &rival.to_lowercase());
                best.merge(Lookup::Near { distance: (1e6 * (1.0 - likeness)) as u32, name: rival.into() });
            }
        }
        Ok(best)
    }
}
