//! The `[sessions]` and `[funnels]` sections.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sessions {
    /// The longest pause within a session.
    #[serde(with = "humantime_serde")]
    pub gap: Duration,
    /// Events that do not keep a session from being a bounce. Presets add their own.
    pub passive: BTreeSet<String>,
}

impl Default for Sessions {
    fn default() -> Self {
        Self { gap: Duration::from_mins(30), passive: BTreeSet::new() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "steps in quotes, or a table with `q` and `within`")]
pub enum NamedFunnel {
    Steps(String),
    Table { q: String, within: Option<String> },
}

impl NamedFunnel {
    pub fn steps(&self) -> &str {
        match self {
            Self::Steps(q) | Self::Table { q, .. } => q,
        }
    }

    pub fn within(&self) -> Option<&str> {
        match self {
            Self::Steps(_) => None,
            Self::Table { within, .. } => within.as_deref(),
        }
    }
}
