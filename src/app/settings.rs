//! Loads the settings, and tries each part that they describe, so that a mistake shows before anything is opened.

use std::path::Path;

use crate::clock::Clock;
use crate::error::Result;
use crate::event::Mapping;
use crate::query::funnel::Funnel;
use crate::query::segment::Segment;
use crate::query::{Context, Question};
use crate::settings::Settings;
use crate::store::Expected;

/// See [`Settings::load`].
pub fn load_settings(
    file: Option<&Path>,
    data: Option<&Path>,
    backup: Option<&Path>,
) -> Result<(Settings, toml::Table)> {
    let (settings, adopted) = Settings::load(file, data, backup)?;
    check_settings(&settings)?;
    Ok((settings, adopted))
}

pub fn check_settings(settings: &Settings) -> Result<()> {
    settings.check()?;
    crate::kafka::check_properties(&settings.kafka)?;
    let schema = Expected::new(settings).manifest().schema(settings);
    settings.kafka.start(&schema.calendar)?;
    Mapping::new(&settings.input, &schema)?;
    for topic in settings.topic.keys() {
        Mapping::new(&settings.input_of(topic), &schema).map_err(|error| error.about(format!("topic.{topic}")))?;
    }
    let context = Context::empty(schema, Clock::system().seconds());
    for (name, text) in &settings.segments {
        Segment::parse(text, &context).map_err(|error| error.about(format!("segments.{name}")))?;
    }
    for (name, funnel) in &settings.funnels {
        Funnel::plan(&funnel.into(), &context).map_err(|error| error.about(format!("funnels.{name}")))?;
    }
    Ok(())
}
