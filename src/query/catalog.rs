//! The names that a store has seen.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Context, Merge, Name, NoParameters, Question, Reader, Spec};
use crate::calendar::{Period, date_of};
use crate::error::Result;
use crate::numbering::Series;

pub struct Catalog;

#[derive(Default, Serialize, Deserialize)]
pub struct SeenNames {
    events: BTreeSet<String>,
    flags: BTreeSet<String>,
    /// By dimension.
    values: BTreeMap<String, BTreeSet<String>>,
}

impl Merge for SeenNames {
    fn merge(&mut self, other: Self) {
        self.events.extend(other.events);
        self.flags.extend(other.flags);
        Merge::merge(&mut self.values, other.values);
    }
}

#[derive(Serialize, JsonSchema)]
pub struct CatalogAnswer {
    pub events: BTreeSet<String>,
    pub dimensions: BTreeMap<String, BTreeSet<String>>,
    pub flags: BTreeSet<String>,
    /// The names of the configured traits.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub traits: BTreeSet<String>,
    /// The first day with an event.
    pub from: Option<String>,
    pub to: Option<String>,
    pub timezone: String,
    pub week_start: String,
    /// Whom a question counts unless it says. Null where the presets disagree.
    pub who: Option<crate::shape::Who>,
}

impl Question for Catalog {
    const SPEC: Spec = Spec::new("catalog", "The event names, dimension values, flags and dates seen");
    type Request = NoParameters;
    type Partial = SeenNames;
    type Answer = CatalogAnswer;

    fn plan(_: &NoParameters, _: &Context) -> Result<Self> {
        Ok(Self)
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let mut seen = SeenNames::default();
        let in_use = reader.series_in_use();
        let table = reader.snapshot.store.series.read();
        for id in in_use.iter() {
            match &**table.get(id) {
                Series::Event { name, .. } => seen.events.insert(name.clone()),
                Series::Value { dimension, value } => {
                    seen.values.entry(dimension.clone()).or_default().insert(value.clone())
                }
                Series::Flag(name) => seen.flags.insert(name.clone()),
                _ => continue,
            };
        }
        Ok(seen)
    }

    fn finish(self, seen: SeenNames, context: &Context) -> Result<CatalogAnswer> {
        let SeenNames { events, flags, values: mut dimensions } = seen;
        for name in &context.schema.dimensions {
            dimensions.entry(name.clone()).or_default();
        }
        let days = context.metadata.days;
        let calendar = context.calendar();
        let a_first_day = date_of(calendar.window_on(Period::Week, context.today()).start);
        Ok(CatalogAnswer {
            events,
            dimensions,
            flags,
            traits: context.schema.traits.keys().cloned().collect(),
            from: days.map(|days| date_of(days.first).to_string()),
            to: days.map(|days| date_of(days.last).to_string()),
            timezone: calendar.timezone.name().into(),
            week_start: a_first_day.format("%A").to_string().to_lowercase(),
            who: context.schema.default_who().ok(),
        })
    }
}
