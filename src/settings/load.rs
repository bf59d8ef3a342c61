//! Reads the settings from texts of TOML, and from variables.

use std::path::Path;

use super::Settings;
use crate::error::{Result, invalid};

/// The settings that a variable gives as a list with commas.
const LISTS: [&str; 6] =
    ["sessions.passive", "dimensions", "kafka.topics", "activity.exclude", "activity.include", "auth.hosts"];

impl Settings {
    /// Each text overrides the one before, and variables override them all.
    pub(super) fn read<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let mut layers = config::Config::builder();
        for text in texts {
            layers = layers.add_source(config::File::from_str(text, config::FileFormat::Toml));
        }
        // Text stays text, so that a token of digits keeps them all. Only the lists are split.
        let mut variables = config::Map::new();
        for (name, value) in std::env::vars_os() {
            let Ok(name) = name.into_string() else { continue };
            let Ok(value) = value.into_string() else { continue };
            let Some(key) = name.strip_prefix("TALLYFOLD_") else { continue };
            let key = key.to_lowercase().replace("__", ".");
            if LISTS.contains(&key.as_str()) {
                let items: Vec<_> = value.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
                layers = layers.set_override(key, items).map_err(invalid)?;
            } else {
                variables.insert(name, value);
            }
        }
        let environment = config::Environment::with_prefix("TALLYFOLD").prefix_separator("_").separator("__");
        let loaded = layers.add_source(environment.source(Some(variables))).build();
        let settings: Self =
            loaded.and_then(config::Config::try_deserialize).map_err(|why| invalid(why).about("configuration"))?;
        settings.check()?;
        Ok(settings)
    }
}

/// The parser's own errors quote the line, which may hold a secret, so the syntax is checked here first.
pub(super) fn read_toml(file: &Path) -> Result<String> {
    let read = std::fs::File::open(file).and_then(|file| std::io::read_to_string(crate::codec::as_utf8(file)));
    let text = read.map_err(|why| invalid(why).about(file.display()))?;
    if let Err(error) = text.parse::<toml::Table>() {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        return Err(invalid(format!("{}, line {line}: {}", file.display(), error.message())));
    }
    Ok(text)
}
