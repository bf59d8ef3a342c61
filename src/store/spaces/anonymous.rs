//! `j`: how many visits had neither a user nor a guest, and so are in no timeline.
//!
//! Key: the day, and the event's total. Value: the count.

use hashbrown::HashMap;

use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::calendar::{Day, Days, Period};
use crate::cell::CellKind;
use crate::codec;
use crate::error::Result;
use crate::numbering::{Facts, SeriesId};
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::Key;
use crate::store::key::Space;
use crate::store::redistribute::Move;

const SPACE: Space = Space(b'j');

#[derive(Default)]
pub(super) struct AnonymousSpace {
    /// By day and event.
    visits: HashMap<(u32, SeriesId), u64>,
}

impl KeySpace for AnonymousSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        for run in facts.visits.runs() {
            let count = run.iter().filter(|visit| visit.is_anonymous).count() as u64;
            if count > 0 {
                *self.visits.entry((run.first().day, run.first().series.event)).or_default() += count;
            }
        }
    }

    fn bytes(&self) -> usize {
        self.visits.len() * 100
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        for ((day, event), count) in self.visits {
            if i64::from(day) >= change.metadata.horizons.of(Period::Day) {
                change.merge(SPACE.key(day.into(), event), codec::encode(&count));
            }
        }
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        let mut sum = 0;
        for part in parts {
            sum += codec::decode::<u64>(part)?;
        }
        Ok(codec::encode(&sum))
    }

    fn check(_: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        codec::decode::<u64>(value)?;
        Ok(())
    }

    fn expire(change: &mut Change, expiry: Expiry) -> Result<()> {
        if let Expiry::Windows { period: Period::Day, first, end } = expiry {
            change.purge_range(SPACE.starting(first..end));
        }
        Ok(())
    }

    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()> {
        if let Some(days) = forgotten.stored {
            change.purge_range(SPACE.starting(days.first..days.last + 1));
        }
        Ok(())
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // They are nobody's.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        let key = Key::decode(key)?;
        to.merge(0, Key { slot: to.series(key.slot), ..key }, value)
    }
}

impl Snapshot {
    /// Shows `each` a day, the total of an event, and its count.
    pub fn scan_anonymous_visits(&self, days: Days, mut each: impl FnMut(Day, SeriesId, u64)) -> Result<()> {
        if days.count() == 0 {
            return Ok(());
        }
        self.scan(SPACE.starting(days.first..days.last + 1), |key, value| {
            let key = Key::decode(key)?;
            each(key.start, key.slot, codec::decode(value)?);
            Ok(())
        })
    }
}
