//! Cuts the secrets from format 1's dimension values, and finds out what that format did not record: which series
//! are in use, and which days were folded with which dimensions.

use std::collections::{BTreeMap, BTreeSet};

use croaring::Bitmap;
use foldhash::HashMap;
use rocksdb::{DB, WriteBatch};

use super::{OldMetadata, Progress};
use crate::calendar::{Calendar, Day, DaySet, Days, Period, Window};
use crate::codec;
use crate::error::{Result, damaged};
use crate::event::clean_value;
use crate::numbering::{Series, SeriesId};
use crate::store::key::Key;
use crate::store::spaces::series;
use crate::store::spaces::windowed::WINDOWED;
use crate::store::{Coverage, database};

const WRITE_BYTES: usize = 16 << 20;

pub(super) struct CleanSeries {
    /// By number.
    pub descriptions: Vec<Series>,
    /// For each, the first series that is equal to it once both are clean.
    homes: Vec<SeriesId>,
}

#[derive(Default)]
pub(super) struct Census {
    pub used: Bitmap,
    windows: HashMap<Window, Leaves>,
}

/// What the leaves of one window show.
#[derive(Default)]
struct Leaves {
    oldest: Option<SeriesId>,
    /// The dimensions for which one of them has a value.
    dimensions: BTreeSet<String>,
}

impl CleanSeries {
    pub fn read(db: &DB) -> Result<Self> {
        let mut all = Self { descriptions: Vec::new(), homes: Vec::new() };
        let mut first_of: HashMap<Series, SeriesId> = HashMap::default();
        database::scan(db.raw_iterator(), series::SPACE.bounds(), |key, value| {
            let id = Key::decode(key)?.slot;
            if id as usize != all.homes.len() {
                return Err(damaged("a series is missing"));
            }
            let clean = match codec::decode(value)? {
                Series::Value { dimension, value } => Series::Value { dimension, value: clean_value(&value).into() },
                Series::Leaf(combination) => Series::Leaf(combination.cleaned()),
                other => other,
            };
            let home = *first_of.entry(clean.clone()).or_insert(id);
            all.descriptions.push(if home == id { clean } else { Series::Vacated(id) });
            all.homes.push(home);
            Ok(())
        })?;
        Ok(all)
    }

    /// Moves each cell to the home of its series.
    pub fn merge_cells(&self, db: &DB, progress: &mut Progress) -> Result<Census> {
        let mut census = Census::default();
        let mut writes = WriteBatch::default();
        for space in WINDOWED {
            database::scan(db.raw_iterator(), space.bounds(), |stored_key, cell| {
                progress.count_key();
                let key = Key::decode(stored_key)?;
                let home = *self.homes.get(key.slot as usize).ok_or_else(|| damaged("a cell has no series"))?;
                census.count(key.window(), home, &self.descriptions[home as usize]);
                if home != key.slot {
                    writes.delete(stored_key);
                    writes.merge(Key { slot: home, ..key }.encode(), cell);
                }
                if writes.size_in_bytes() >= WRITE_BYTES {
                    db.write(std::mem::take(&mut writes))?;
                }
                Ok(())
            })?;
        }
        db.write(writes)?;
        Ok(census)
    }
}

impl Census {
    fn count(&mut self, window: Window, id: SeriesId, series: &Series) {
        self.used.add(id);
        if series.leaf_event().is_none() {
            return;
        }
        let leaves = self.windows.entry(window).or_default();
        leaves.oldest = Some(leaves.oldest.map_or(id, |oldest| oldest.min(id)));
        if let Series::Leaf(leaf) = series {
            for (dimension, _) in &leaf.values {
                if !leaves.dimensions.contains(dimension) {
                    leaves.dimensions.insert(dimension.clone());
                }
            }
        }
    }

    /// A day had a dimension if one of its events has a value for it, or if all its leaves were made after the
    /// dimension's first value. An expired day is judged by the shortest window that has inherited its leaves.
    pub fn coverage(&self, series: &CleanSeries, old: &OldMetadata, calendar: &Calendar) -> Coverage {
        let mut first_values: BTreeMap<&String, SeriesId> = BTreeMap::new();
        for (id, description) in (0..).zip(&series.descriptions) {
            if let Series::Value { dimension, .. } = description {
                first_values.entry(dimension).or_insert(id);
            }
        }
        let kept_window = |day: Day| {
            let windows = [Period::Day, Period::Month, Period::Year].map(|period| calendar.window_on(period, day));
            let week = calendar.window_on(Period::Week, day);
            windows.into_iter().chain([week]).find(|&window| old.horizons.keeps(calendar, window))
        };
        let mut coverage = Coverage::default();
        for day in old.days.into_iter().flat_map(Days::iter) {
            let mut dimensions = old.dimensions.clone();
            if let Some(window) = kept_window(day) {
                let Some(leaves) = self.windows.get(&window) else { continue };
                dimensions
                    .retain(|name| leaves.dimensions.contains(name) || leaves.oldest > first_values.get(name).copied());
            }
            coverage.add(&dimensions, &DaySet::from(vec![Days::one(day)]));
        }
        coverage
    }
}
