//! `t`: the visits of each window and series.
//!
//! Key: the window, and the series. Value: a [`Traffic`] cell.

use super::windowed::{self, Cells};
use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::cell::{Cell, CellDelta, CellKind, Traffic, TrafficDelta, VisitCoupons};
use crate::error::Result;
use crate::numbering::Facts;
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::key::Space;
use crate::store::redistribute::Move;

pub(in crate::store) const SPACE: Space = Space(b't');

#[derive(Default)]
pub(super) struct TrafficSpace {
    hours: Cells<VisitCoupons>,
    days: Cells<VisitCoupons>,
    visits: usize,
}

impl KeySpace for TrafficSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = Some(CellKind::Traffic);

    fn fold(&mut self, facts: &Facts) {
        for run in facts.visits.runs() {
            let visits = || run.iter().filter(|visit| !visit.is_only_page);
            let Some(first) = visits().next() else { continue };
            if i64::from(first.day) >= facts.hours_from {
                self.hours
                    .entry((first.hour, first.series.event))
                    .or_default()
                    .add(visits().map(|visit| visit.coupons));
            }
            self.days.entry((first.day, first.series.leaf)).or_default().add(visits().map(|visit| visit.coupons));
        }
        self.visits += facts.visits.len();
    }

    fn bytes(&self) -> usize {
        self.visits * 32 + (self.hours.len() + self.days.len()) * 500
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        windowed::commit::<TrafficDelta>(change, SPACE, self.hours, self.days);
        Ok(())
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        TrafficDelta::merge(parts)
    }

    fn check(snapshot: &Snapshot, key: &[u8], value: &[u8]) -> Result<()> {
        windowed::check_series(snapshot, key)?;
        Traffic::decode(&[value])?;
        Ok(())
    }

    fn expire(change: &mut Change, expiry: Expiry) -> Result<()> {
        windowed::expire(change, SPACE, expiry)
    }

    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()> {
        windowed::forget::<TrafficDelta>(change, SPACE, forgotten)
    }

    fn erase(_: &mut Change, _: ErasedUser) -> Result<()> {
        // A sketch holds no id.
        Ok(())
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        // A sketch cannot be taken apart, so it goes whole to the first shard.
        for key in windowed::new_keys(to, key)? {
            to.merge(0, key, value)?;
        }
        Ok(())
    }
}
