//! From stored format 1 to 2.
//!
//! The first write raises the manifest's format, so that 0.1.0 keeps out, and leaves a marker. Each later write is
//! atomic, and leaves data on which the same step finds nothing more to do. What would not decode in both formats
//! changes in the last write, which also removes the marker. So after a kill, the migration simply starts again.

mod cells;
mod pages;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use rocksdb::{DB, WriteBatch};
use serde::Deserialize;

use super::manifest::FORMAT;
use super::spaces::bookkeeping::{MANIFEST, METADATA, MIGRATION};
use super::spaces::{claims, positions, rejected, series, unused};
use super::{Horizons, JourneyMetadata, Manifest, Metadata, PeopleMetadata, Revisions, RewardMetadata, database, tidy};
use crate::calendar::Days;
use crate::codec;
use crate::error::{Result, damaged};
use crate::event::{Counts, Rejected};
use crate::numbering::{Series, SeriesTable};

const MARKER: [u8; 1] = MIGRATION.only_key();

#[derive(Deserialize)]
struct OldMetadata {
    users: u64,
    series: u32,
    _leaves: u32,
    dimensions: BTreeSet<String>,
    days: Option<Days>,
    newest: Option<i64>,
    horizons: Horizons,
    counts: Counts,
    rejected: u64,
    revisions: Revisions,
}

/// Logs now and then how far the migration is.
struct Progress<'a> {
    folder: &'a Path,
    keys: u64,
    expected_keys: u64,
    last_logged: Instant,
}

impl Progress<'_> {
    fn count_key(&mut self) {
        self.keys += 1;
        if self.keys.is_multiple_of(256) && self.last_logged.elapsed() >= Duration::from_secs(2) {
            self.last_logged = Instant::now();
            let folder = self.folder.display();
            let expected = self.expected_keys.max(self.keys);
            tracing::info!("migrating {folder}: {} of at most about {expected} keys", self.keys);
        }
    }
}

/// A position as format 1 encoded it, in format 2. That of a topic has four more fields, all empty.
pub fn upgraded_position(name: &[u8], mut value: Vec<u8>) -> Vec<u8> {
    if name.starts_with(b"kafka:") {
        value.extend([0; 4]);
    }
    value
}

/// Returns whether there was anything to do.
pub(super) fn run(db: &DB, folder: &Path) -> Result<bool> {
    let manifest = Manifest::read(db)?;
    if manifest.format < FORMAT {
        let mut start = WriteBatch::default();
        start.put(MANIFEST.only_key(), Manifest { format: FORMAT, ..manifest }.encode());
        start.put(MARKER, []);
        db.write_opt(start, &database::write_options(true))?;
    }
    if db.get(MARKER)?.is_none() {
        return Ok(false);
    }
    tracing::info!("migrating {} to format {FORMAT}", folder.display());
    let expected_keys = db.property_int_value("rocksdb.estimate-num-keys")?.unwrap_or(0);
    let mut progress = Progress { folder, keys: 0, expected_keys, last_logged: Instant::now() };
    let old: OldMetadata =
        codec::decode(&db.get(METADATA.only_key())?.ok_or_else(|| damaged("the metadata is missing"))?)?;

    let series = cells::CleanSeries::read(db)?;
    let census = series.merge_cells(db, &mut progress)?;
    let renamed_pages = pages::rename(db, &mut progress)?;

    let mut last = WriteBatch::default();
    let mut unused = croaring::Bitmap::new();
    let mut leaves = 0;
    for (id, description) in (0..).zip(&series.descriptions) {
        last.put(series::key_of(id), codec::encode(description));
        match description {
            Series::Any | Series::Flag(_) => {}
            _ if !census.used.contains(id) => unused.add(id),
            Series::Leaf(_) => leaves += 1,
            _ => {}
        }
    }
    let mut table = SeriesTable::default();
    for description in &series.descriptions {
        table.intern(description.clone());
    }
    last.put(unused::KEY, unused::encode(&table.with_unused_values(unused)));
    upgrade_small_values(db, &mut last)?;
    // A claim matters only while its check-in runs.
    last.delete_range(claims::SPACE.bounds().start, claims::SPACE.bounds().end);
    for space in [series::SPACE, rejected::SPACE] {
        last.put(tidy::stale_key(db, space.bounds()), []);
    }
    let coverage = census.coverage(&series, &old, &manifest.calendar);
    let journeys = JourneyMetadata {
        is_upgraded: true,
        without_timeline: coverage.days(),
        without_revenue: coverage.days(),
        ..JourneyMetadata::default()
    };
    let metadata = Metadata {
        coverage,
        journeys,
        renamed_pages: renamed_pages.filter(|_| manifest.shard.of > 1),
        leaves,
        users: old.users,
        series: old.series,
        dimensions: old.dimensions,
        days: old.days,
        newest: old.newest,
        horizons: old.horizons,
        counts: old.counts,
        rejected: old.rejected,
        revisions: old.revisions,
        people: PeopleMetadata {
            owes_erasures: manifest.shard.of > 1 && manifest.shard.index == 0,
            ..PeopleMetadata::default()
        },
        rewards: RewardMetadata { awaits_first_rules: true, ..RewardMetadata::default() },
        ..Metadata::default()
    };
    last.put(METADATA.only_key(), codec::encode(&metadata));
    last.delete(MARKER);
    db.write_opt(last, &database::write_options(true))?;
    tracing::info!("migrated {}", folder.display());
    Ok(true)
}

fn upgrade_small_values(db: &DB, writes: &mut WriteBatch) -> Result<()> {
    database::scan(db.raw_iterator(), rejected::SPACE.bounds(), |key, value| {
        let mut record: Rejected = codec::decode(value)?;
        record.redact();
        writes.put(key, rejected::encode(&record));
        Ok(())
    })?;
    database::scan(db.raw_iterator(), positions::SPACE.bounds(), |key, value| {
        writes.put(key, upgraded_position(&key[1..], value.into()));
        Ok(())
    })
}
