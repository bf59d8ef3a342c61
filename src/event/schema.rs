//! What every source of one store has in common.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::HashKey;
use crate::calendar::Calendar;
use crate::error::{Result, invalid};
use crate::shape::{Shape, TraitRule, Who};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub calendar: Calendar,
    pub hash_key: HashKey,
    pub dimensions: Vec<String>,
    /// Events that make nobody active.
    pub excluded: BTreeSet<String>,
    /// Events that do, whatever a preset says.
    pub included: BTreeSet<String>,
    pub traits: BTreeMap<String, TraitRule>,
    /// The setting.
    pub who: Option<Who>,
    /// What the presets that feed the store count.
    pub presets_count: BTreeSet<Who>,
}

impl Schema {
    /// Takes on a cluster's shape. Dimensions are only added, as a day that is folded without one has lost it.
    pub fn adopt(&mut self, shape: &Shape) {
        for dimension in &shape.dimensions {
            if !self.dimensions.contains(dimension) {
                self.dimensions.push(dimension.clone());
            }
        }
        self.excluded = shape.excluded.clone();
        self.included = shape.included.clone();
        self.traits.extend(shape.traits.clone());
        self.who = shape.who;
        self.presets_count = shape.presets_count.clone();
    }

    /// Whom a question counts unless it says.
    pub fn default_who(&self) -> Result<Who> {
        if self.who.is_none() && self.presets_count.len() > 1 {
            return Err(invalid(
                "one preset of this store counts users and another people; choose with the setting `who`",
            ));
        }
        Ok(self.who.or(self.presets_count.first().copied()).unwrap_or(Who::Users))
    }

    /// Adds a preset's exclusions.
    pub fn exclude(&mut self, events: &BTreeSet<String>) {
        self.excluded.extend(events.difference(&self.included).cloned());
    }
}
