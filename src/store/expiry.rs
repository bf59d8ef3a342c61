//! Decides what is due to expire, and moves the horizons past it. Each key space removes its own part.

use serde::{Deserialize, Serialize};

use super::commit::Change;
use super::spaces::Expiry;
use super::{Committer, Revisions};
use crate::calendar::{Day, Days, Period, date_of};
use crate::error::Result;
use crate::shape::{Keep, Lifetime};

/// Bounds the size of each write when years expire at once.
const WINDOWS_PER_STEP: usize = 8;

/// Expiry deletes, so it does not go by a clock that has leapt ahead until that clock has run on for a while. A
/// server that was off for long looks the same, and only expires later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrustedClock {
    today: Option<Day>,
    /// What the clock showed when it was first seen to have leapt.
    leapt_to: Option<Day>,
}

impl TrustedClock {
    const LONGEST_STEP: Day = 14;
    const DAYS_OF_DOUBT: Day = 3;

    /// Returns the day that it has surely become.
    fn observe(&mut self, shown: Day) -> Day {
        let mut trusted = self.today.unwrap_or(shown);
        if let Some(leapt_to) = self.leapt_to.take_if(|day| shown >= *day + Self::DAYS_OF_DOUBT) {
            trusted = leapt_to;
        }
        if shown <= trusted + Self::LONGEST_STEP {
            trusted = shown;
            self.leapt_to = None;
        } else {
            self.leapt_to = Some(self.leapt_to.map_or(shown, |day| day.min(shown)));
        }
        self.today = Some(trusted);
        trusted
    }
}

impl Committer {
    /// The start of a commit, with what is due to expire. Counts back from the newest event, `incoming` included,
    /// but never from later than `now`.
    pub(super) fn expire(&mut self, incoming: Option<i64>, now: i64) -> Result<Change> {
        let calendar = self.store.manifest.calendar;
        let mut change = self.begin();
        let Some(newest) = change.metadata.newest.max(incoming) else { return Ok(change) };
        let wanted = calendar.day_at(newest.min(now));
        let anchor = wanted.min(change.metadata.clock.observe(calendar.day_at(now)));
        if anchor < wanted && !self.doubts_clock {
            let from = date_of(anchor);
            let to = date_of(calendar.day_at(now));
            tracing::warn!("the clock has leapt from {from} to {to}; expiry waits a few days in case it is wrong");
        }
        self.doubts_clock = anchor < wanted;
        let keep = change.metadata.keep_or(self.keep);
        let cutoff = |lifetime: Lifetime| Some(anchor - lifetime.days()).filter(|&day| day > 0);

        // Parts go first, so that a window holds them all when its own turn comes.
        for period in Period::ALL {
            let Some(cutoff) = cutoff(keep.of(period)) else { continue };
            // Hours expire by whole days.
            let stride = period.max(Period::Day);
            let target = calendar.window_on(stride, cutoff).start;
            while change.metadata.horizons.of(period) < target {
                let horizon = change.metadata.horizons.of(period);
                let first = change.metadata.coverage.days().first_from(horizon).unwrap_or(target);
                let first = calendar.window_on(stride, horizon.max(first).min(target));
                let steps = if period == Period::Hour { usize::MAX } else { WINDOWS_PER_STEP };
                let end = calendar.onwards(first).take_while(|window| window.start <= target).take(steps).last();
                let end = end.map_or(target, |window| window.start);
                change.metadata.horizons.periods[period as usize] = end;
                change.metadata.revisions.add(Revisions::EVERYTHING);
                if first.start < end {
                    change.expire(Expiry::Windows { period, first: first.start, end })?;
                }
                change = self.after_step(change)?;
            }
        }
        if let Some(target) = cutoff(keep.pages)
            && target > change.metadata.horizons.pages
        {
            change.expire(Expiry::Pages { before: target })?;
            change.metadata.horizons.pages = target;
            change.metadata.revisions.visits += 1;
        }
        self.expire_timeline(&mut change, anchor)?;
        self.after_step(change)
    }

    fn expire_timeline(&self, change: &mut Change, anchor: Day) -> Result<()> {
        // A cluster's shard has no lifetimes until its log gives it the agreed ones.
        if self.store.manifest.shard.of > 1 && change.metadata.agreement.is_none() && self.keep == Keep::FOREVER {
            return Ok(());
        }
        let lifetime = change.metadata.timeline_lifetime(self.keep);
        let journeys = &mut change.metadata.journeys;
        // From now on, only `off` deletes it.
        journeys.is_upgraded &= lifetime == Lifetime::OFF;
        if lifetime == Lifetime::OFF {
            // What was kept before goes, and a day that begins once it is on again is whole.
            let days = change.metadata.coverage.days();
            if days.runs().any(|run| !journeys.without_timeline.covers(run)) {
                journeys.without_timeline.add_all(&days);
                change.metadata.revisions.add(Revisions::EVERYTHING);
                change.expire(Expiry::Timeline { before: Days::ALL.last })?;
            }
        } else if anchor - lifetime.days() > journeys.timeline_from {
            let before = anchor - lifetime.days();
            journeys.timeline_from = before;
            change.metadata.revisions.add(Revisions::EVERYTHING);
            change.expire(Expiry::Timeline { before })?;
        } else if (anchor - lifetime.days()).max(0) < journeys.timeline_from {
            // It has been given longer. The days that expired can now be forgotten and imported again.
            let expired = Days { first: (anchor - lifetime.days()).max(0), last: journeys.timeline_from - 1 };
            for run in change.metadata.coverage.days().runs() {
                journeys.without_timeline.add(run.within(expired));
            }
            journeys.timeline_from = expired.first;
        }
        Ok(())
    }

    /// A step that only moved a horizon joins the commit. Written apart, it would force a flush before a large one.
    fn after_step(&mut self, change: Change) -> Result<Change> {
        if !change.has_writes() {
            return Ok(change);
        }
        // The commit that follows syncs this too, and a crash before it only delays the expiry.
        self.publish(change, false)?;
        Ok(self.begin())
    }
}
