//! What a store is: fixed when it is created, and checked whenever it opens.

use chrono::Weekday;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::spaces::bookkeeping::MANIFEST;
use crate::calendar::Calendar;
use crate::error::{Result, damaged, invalid};
use crate::event::{HashKey, Schema};
use crate::settings::Settings;
use crate::shape::ShardNumber;

pub(super) const FORMAT: u64 = 2;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u64,
    /// The shards of one cluster share it.
    pub id: Uuid,
    pub shard: ShardNumber,
    pub hash_key: HashKey,
    pub calendar: Calendar,
}

impl Manifest {
    /// As JSON, so that every release can read the format number, whatever else changes.
    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("plain data encodes")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let json: serde_json::Value = serde_json::from_slice(bytes).map_err(damaged)?;
        if let Some(format) = json["format"].as_u64()
            && format > FORMAT
        {
            return Err(invalid(format!(
                "the store has format {format}, which is newer than this release's {FORMAT}; upgrade Tallyfold"
            )));
        }
        serde_json::from_value(json).map_err(damaged)
    }

    /// How records are read for this store.
    pub fn schema(&self, settings: &Settings) -> Schema {
        let shape = settings.shape();
        Schema {
            calendar: self.calendar,
            hash_key: self.hash_key,
            dimensions: settings.dimensions.clone(),
            excluded: shape.excluded,
            included: shape.included,
            traits: shape.traits,
            who: shape.who,
            presets_count: shape.presets_count,
        }
    }

    pub(super) fn read(db: &rocksdb::DB) -> Result<Self> {
        let bytes = db.get(MANIFEST.only_key())?.ok_or_else(|| damaged("the manifest is missing"))?;
        Self::decode(&bytes)
    }
}

/// What the opener expects. A new store gets defaults for the rest, and an old one keeps its own.
#[derive(Clone, Copy, Default)]
pub struct Expected {
    pub timezone: Option<Tz>,
    pub week_start: Option<Weekday>,
    pub shard: ShardNumber,
    pub identity: Option<(Uuid, HashKey)>,
}

impl Expected {
    /// For one machine's store.
    pub fn new(settings: &Settings) -> Self {
        Self { timezone: settings.timezone, week_start: settings.week_start, ..Self::default() }
    }

    pub fn exactly(manifest: &Manifest) -> Self {
        Self {
            timezone: Some(manifest.calendar.timezone),
            week_start: Some(manifest.calendar.week_start),
            shard: manifest.shard,
            identity: Some((manifest.id, manifest.hash_key)),
        }
    }

    pub fn manifest(&self) -> Manifest {
        let (id, hash_key) = self.identity.unwrap_or_else(|| (Uuid::new_v4(), HashKey::random()));
        let default = Calendar::default();
        let calendar = Calendar {
            timezone: self.timezone.unwrap_or(default.timezone),
            week_start: self.week_start.unwrap_or(default.week_start),
        };
        Manifest { format: FORMAT, id, shard: self.shard, hash_key, calendar }
    }

    pub fn check(&self, stored: &Manifest) -> Result<()> {
        let Calendar { timezone, week_start } = stored.calendar;
        if let Some(wanted) = self.timezone
            && wanted != timezone
        {
            return Err(calendar_differs("timezone", timezone, wanted));
        }
        if let Some(wanted) = self.week_start
            && wanted != week_start
        {
            return Err(calendar_differs("week_start", week_start, wanted));
        }
        if self.shard != stored.shard {
            let has = stored.shard.of;
            let wanted = self.shard.of;
            return Err(invalid(format!("the store has {has} shards, not {wanted}; `tallyfold reshard` changes that")));
        }
        if self.identity.is_some_and(|identity| identity != (stored.id, stored.hash_key)) {
            return Err(invalid("the data belongs to another cluster: its store id or hash key differs"));
        }
        Ok(())
    }
}

fn calendar_differs<T: std::fmt::Display>(setting: &str, has: T, wanted: T) -> crate::error::Error {
    invalid(format!(
        "the store's {setting} is {has}, not {wanted}. Its windows cannot be cut again: set {setting} back, \
         or replay the events into a new store"
    ))
}
