//! The names that a store has seen.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Context, Params, Question, Reader, Spec};
use crate::calendar::{Period, date_of};
use crate::error::Result;
use crate::fold::Series;

pub struct Catalog;

#[derive(Serialize, JsonSchema)]
pub struct CatalogAnswer {
    pub events: BTreeSet<String>,
    pub dimensions: BTreeMap<String, BTreeSet<String>>,
    pub flags: BTreeSet<String>,
    /// The first day with an event.
    pub from: Option<String>,
    pub to: Option<String>,
    pub timezone: String,
    pub week_start: String,
}

impl Question for Catalog {
    const SPEC: Spec = Spec::new("catalog", "The event names, dimension values, flags and dates seen", &[]);
    /// Events and flags, and each dimension's values.
    type Partial = ((BTreeSet<String>, BTreeSet<String>), BTreeMap<String, BTreeSet<String>>);
    type Answer = CatalogAnswer;

    fn plan(_: &Params, _: &Context) -> Result<Self> {
        Ok(Self)
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let ((mut events, mut flags), mut dimensions) = Self::Partial::default();
        let in_use = reader.series_in_use();
        let table = reader.snapshot.store.series.read();
        for id in in_use.iter() {
            match &**table.get(id) {
                Series::Event { name, .. } => events.insert(name.clone()),
                Series::Value { dimension, value } => {
                    dimensions.entry(dimension.clone()).or_default().insert(value.clone())
                }
                Series::Flag(name) => flags.insert(name.clone()),
                _ => continue,
            };
        }
        Ok(((events, flags), dimensions))
    }

    fn finish(self, ((events, flags), mut dimensions): Self::Partial, context: &Context) -> Result<CatalogAnswer> {
        for name in &context.schema.dimensions {
            dimensions.entry(name.clone()).or_default();
        }
        let (days, calendar) = (context.outline.days, context.calendar());
        let a_first_day = date_of(calendar.window_on(Period::Week, context.today()).start);
        Ok(CatalogAnswer {
            events,
            dimensions,
            flags,
            from: days.map(|days| date_of(days.first).to_string()),
            to: days.map(|days| date_of(days.last).to_string()),
            timezone: calendar.timezone.name().into(),
            week_start: a_first_day.format("%A").to_string().to_lowercase(),
        })
    }
}
