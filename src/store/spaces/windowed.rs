//! What the spaces of users, guests and traffic share: a cell for each window and series.
//!
//! An event is folded into two cells: its event's hour, and its leaf's day. A commit derives the rest from the leaves:
//! the days of their totals, and the months of those. Other windows are read from their parts (see [`part_of`]), and
//! get a cell only when a part expires.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use hashbrown::HashMap;

use super::{Expiry, Forgotten, guests, traffic, users};
use crate::calendar::{Calendar, Day, Days, Period, Window};
use crate::cell::CellDelta;
use crate::error::{Result, damaged};
use crate::numbering::{ActivityFact, FactList, Series, SeriesId, SeriesTable};
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;
use crate::store::{Horizons, Snapshot, part_of};

pub(in crate::store) const WINDOWED: [Space; 3] = [users::SPACE, guests::SPACE, traffic::SPACE];
/// In place of a window's start, for the cell that holds the users of all the expired windows of a period.
pub(in crate::store) const BEFORE: i64 = i64::MAX;

/// By the start of the window, and the series.
pub(super) type Cells<T> = HashMap<(u32, SeriesId), T>;

/// Adds the number of each event's user or guest to the event's two cells.
pub(super) fn fold_activity(
    activity: &FactList<ActivityFact>,
    hours_from: Day,
    hours: &mut Cells<Vec<u32>>,
    days: &mut Cells<Vec<u32>>,
) {
    // A short loop for each table lets its cache misses overlap.
    for run in activity.runs() {
        let first = run.first();
        if i64::from(first.day) >= hours_from {
            hours.entry((first.hour, first.series.event)).or_default().extend(run.iter().map(|fact| fact.user));
        }
    }
    for run in activity.runs() {
        let first = run.first();
        days.entry((first.day, first.series.leaf)).or_default().extend(run.iter().map(|fact| fact.user));
    }
}

/// The keys that take the cell of `key`, whether it arrives late or its window expires around it.
///
/// A window that is read from its parts inherits a part that expires. Users of any expired window go to a `BEFORE`
/// cell, so that they are never new again.
fn keys_that_take(key: Key, horizons: &Horizons, calendar: &Calendar, table: &SeriesTable) -> Vec<Key> {
    if key.start == BEFORE || horizons.keeps(calendar, key.window()) {
        return vec![key];
    }
    let mut keys = Vec::new();
    for whole in Period::LONGER_THAN_DAY {
        if part_of(whole, table.is_leaf(key.slot)) == Some(key.period) {
            let heir = key.space.key_in(calendar.window_on(whole, key.start), key.slot);
            keys.extend(keys_that_take(heir, horizons, calendar, table));
        }
    }
    let has_new_users = matches!(**table.get(key.slot), Series::Any | Series::Event { .. });
    if key.space != traffic::SPACE && key.period != Period::Hour && has_new_users {
        keys.push(Key { start: BEFORE, ..key });
    }
    keys
}

pub(super) fn merge_where_kept(change: &mut Change, key: Key, value: &[u8]) {
    let keys = keys_that_take(key, &change.metadata.horizons, &change.calendar(), &change.base.store.series.read());
    for key in keys {
        change.merge(key, value.into());
    }
}

/// What a commit adds to one cell.
struct Addition<T> {
    start: i64,
    series: SeriesId,
    /// Shared, as a day's part is mostly all of its month's too, and is then encoded once.
    part: Rc<Part<T>>,
}

struct Part<T> {
    delta: T,
    encoded: OnceCell<Vec<u8>>,
}

impl<T> Part<T> {
    fn new(delta: T) -> Rc<Self> {
        Rc::new(Self { delta, encoded: OnceCell::new() })
    }
}

/// By the start and the series of each sum, the parts that it is made of.
type Summands<'a, T> = HashMap<(i64, SeriesId), Vec<&'a Rc<Part<T>>>>;

fn add_up<T: CellDelta>(summands: Summands<T>) -> Vec<Addition<T>> {
    let mut sums = Vec::with_capacity(summands.len());
    for ((start, series), parts) in summands {
        let part = match parts[..] {
            [only] => only.clone(),
            _ => Part::new(T::sum(&parts.iter().map(|part| &part.delta).collect::<Vec<_>>())),
        };
        sums.push(Addition { start, series, part });
    }
    sums
}

fn write<T: CellDelta>(change: &mut Change, space: Space, period: Period, additions: &[Addition<T>]) {
    for Addition { start, series, part } in additions {
        let key = space.key_in(Window { period, start: *start }, *series);
        merge_where_kept(change, key, part.encoded.get_or_init(|| part.delta.encode()));
    }
}

pub(super) fn commit<T: CellDelta>(change: &mut Change, space: Space, hours: Cells<T::Folded>, days: Cells<T::Folded>) {
    let calendar = change.calendar();
    for ((start, event), folded) in hours {
        let hour = Window { period: Period::Hour, start: start.into() };
        // In an import of history, most hours expire with the very commit that brings them.
        if change.metadata.horizons.keeps(&calendar, hour) {
            change.merge(space.key_in(hour, event), T::encode_quickly(folded));
        }
    }

    let mut leaves = Vec::with_capacity(days.len());
    for ((day, series), folded) in days {
        leaves.push(Addition { start: day.into(), series, part: Part::new(T::of(folded)) });
    }
    let mut of_totals = Summands::default();
    for leaf in &leaves {
        for &total in change.base.store.series.read().totals(leaf.series, T::KIND) {
            of_totals.entry((leaf.start, total)).or_default().push(&leaf.part);
        }
    }
    let totals = add_up(of_totals);
    write(change, space, Period::Day, &leaves);
    drop(leaves);

    let mut of_months = Summands::default();
    for day in &totals {
        let month = calendar.window_on(Period::Month, day.start);
        of_months.entry((month.start, day.series)).or_default().push(&day.part);
    }
    let months = add_up(of_months);
    write(change, space, Period::Day, &totals);
    write(change, space, Period::Month, &months);
}

pub(super) fn check_series(snapshot: &Snapshot, key: &[u8]) -> Result<()> {
    if Key::decode(key)?.slot >= snapshot.metadata.series {
        return Err(damaged("a cell has no series"));
    }
    Ok(())
}

pub(super) fn expire(change: &mut Change, space: Space, expiry: Expiry) -> Result<()> {
    let Expiry::Windows { period, first, end } = expiry else { return Ok(()) };
    let calendar = change.calendar();
    let bounds = space.between(calendar.window_on(period, first), calendar.window_on(period, end));
    change.purge_range(bounds.clone());
    // No window is read from hours.
    if period == Period::Hour {
        return Ok(());
    }
    let base = change.base.clone();
    base.scan(bounds, |key, value| {
        merge_where_kept(change, Key::decode(key)?, value);
        Ok(())
    })
}

pub(super) fn forget<T: CellDelta>(change: &mut Change, space: Space, forgotten: Forgotten) -> Result<()> {
    let Some(days) = forgotten.stored else { return Ok(()) };
    let calendar = change.calendar();
    for period in [Period::Hour, Period::Day] {
        let first = calendar.window_on(period, days.first);
        let end = calendar.window_on(period, days.last + 1);
        change.purge_range(space.between(first, end));
    }
    for month in calendar.windows(Period::Month, days) {
        rebuild_month::<T>(change, space, month, days)?;
    }
    Ok(())
}

/// From its days that remain. Only totals are rebuilt: a leaf's month holds nothing but expired days.
fn rebuild_month<T: CellDelta>(change: &mut Change, space: Space, month: Window, forgotten: Days) -> Result<()> {
    let calendar = change.calendar();
    let base = change.base.clone();
    let is_total = |series| !base.store.series.read().is_leaf(series);
    base.scan(space.between(month, calendar.next(month)), |key, _| {
        if is_total(Key::decode(key)?.slot) {
            change.delete_key(key);
        }
        Ok(())
    })?;

    let mut sums: BTreeMap<SeriesId, Vec<u8>> = BTreeMap::new();
    for day in calendar.days(month).iter().filter(|&day| !forgotten.contains(day)) {
        base.scan(space.starting(day..day + 1), |key, value| {
            let series = Key::decode(key)?.slot;
            if is_total(series) {
                let sum = match sums.get(&series) {
                    Some(so_far) => T::merge(&[so_far, value])?,
                    None => value.into(),
                };
                sums.insert(series, sum);
            }
            Ok(())
        })?;
    }
    for (series, sum) in sums {
        change.put(space.key_in(month, series).encode(), sum);
    }
    Ok(())
}

/// Where an old shard's cell goes. The old shards' horizons may differ, and the new ones all have the latest.
pub(super) fn new_keys(to: &Move, old_key: &[u8]) -> Result<Vec<Key>> {
    let old_key = Key::decode(old_key)?;
    let key = Key { slot: to.series(old_key.slot), ..old_key };
    Ok(keys_that_take(key, to.horizons(), to.calendar(), to.series_table()))
}
