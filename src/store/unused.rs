//! The series that have no cells left, and so take none of the budget.

use croaring::{Bitmap, Portable};
use rocksdb::DB;

use super::commit::Change;
use crate::calendar::{Days, Period, Window};
use crate::error::{Result, damaged};
use crate::fold::{Key, Space};

pub(super) const KEY: [u8; 1] = [Space::Unused as u8];

pub(super) fn encode(unused: &Bitmap) -> Vec<u8> {
    unused.serialize::<Portable>()
}

pub(super) fn read(db: &DB, series: u32) -> Result<Bitmap> {
    let Some(bytes) = db.get(KEY)? else { return Ok(Bitmap::new()) };
    let unused = Bitmap::try_deserialize::<Portable>(&bytes).filter(|unused| unused.maximum() < Some(series));
    unused.ok_or_else(|| damaged("the list of unused series"))
}

impl Change {
    fn set_unused(&mut self, unused: Bitmap) {
        let unused = self.base.store.series.read().with_unused_values(unused);
        self.writes.put(KEY, encode(&unused));
        let growth = self.base.store.series.write().set_unused(unused);
        self.outline.leaves = self.outline.leaves.saturating_add_signed(growth);
    }

    /// Takes back into use the series that this commit has cells for.
    pub(super) fn revive_series(&mut self) {
        let mut unused = self.base.store.series.read().unused().clone();
        let before = unused.cardinality();
        if before == 0 {
            return;
        }
        for (key, _) in &self.writes.operands {
            if matches!(key.space, Space::Users | Space::Traffic) {
                unused.remove(key.slot);
            }
        }
        if unused.cardinality() < before {
            self.set_unused(unused);
        }
    }

    /// Gives up the series that have cells only on the `forgotten` days.
    pub(super) fn retire_series(&mut self, forgotten: Days) -> Result<()> {
        let (calendar, base) = (self.calendar(), self.base.clone());
        let mut doubtful = Bitmap::new();
        for space in [Space::Users, Space::Traffic] {
            let bounds = Key::between(space, Window::day(forgotten.first), Window::day(forgotten.last + 1));
            base.scan(bounds, |key, _| Key::decode(key).map(|key| doubtful.add(key.slot)))?;
        }
        let remains = |key: Key| match key.period {
            _ if key.start == Key::BEFORE => true,
            Period::Hour => false,
            // The months around those days are rebuilt from their other days.
            Period::Day | Period::Month => calendar.days(key.window()).within(forgotten).count() == 0,
            Period::Week | Period::Year => true,
        };
        for space in [Space::Users, Space::Traffic] {
            let mut cursor = base.cursor(&space.bounds());
            cursor.seek([space as u8, Period::Day as u8]);
            while let Some(key) = cursor.key().filter(|_| !doubtful.is_empty()) {
                let key = Key::decode(key)?;
                if remains(key) {
                    doubtful.remove(key.slot);
                }
                cursor.next();
            }
            cursor.status()?;
        }
        if !doubtful.is_empty() {
            doubtful |= base.store.series.read().unused();
            self.set_unused(doubtful);
        }
        Ok(())
    }
}
