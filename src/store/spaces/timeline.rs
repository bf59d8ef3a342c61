//! `h`: each event of a user or a guest, for funnels and sessions. `event_lists.rs` has its keys and values.

use croaring::Bitmap;

use super::event_lists::{self, PendingEvents};
use super::{ErasedUser, Expiry, Forgotten, KeySpace};
use crate::calendar::Days;
use crate::cell::CellKind;
use crate::error::Result;
use crate::numbering::handover::EventList;
use crate::numbering::{Facts, Follow};
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::event_rows;
use crate::store::key::Space;
use crate::store::redistribute::Move;

pub(super) const SPACE: Space = Space(b'h');

#[derive(Default)]
pub(super) struct TimelineSpace {
    events: PendingEvents,
    follows: Vec<Follow>,
}

impl KeySpace for TimelineSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        self.follows.extend_from_slice(&facts.follows);
        if !facts.has_timeline {
            return;
        }
        for run in facts.activity.runs().chain(facts.guest_activity.runs()) {
            let column = event_lists::row_of(run.first(), facts).0;
            self.events.add(column, run.iter().map(|fact| event_lists::row_of(fact, facts).1));
        }
        self.events.add_arrived(EventList::Timeline, facts);
    }

    fn bytes(&self) -> usize {
        self.events.bytes()
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        let erased = change.base.erased_users()?;
        let mut left_out = Bitmap::new();
        if !erased.members.is_empty() {
            let follows = change.follows.clone();
            let is_erased = |&number: &u32| {
                erased.members.contains(number)
                    || follows.user_of(number).is_some_and(|user| erased.members.contains(user))
            };
            // One that is new in this commit has nothing stored.
            let stored =
                self.follows.iter().map(|follow| follow.number).filter(|&number| change.base.has_number(number));
            let newly_erased = stored.filter(is_erased).collect();
            event_lists::remove_subjects(change, SPACE, &newly_erased)?;
            left_out = self.events.subjects().filter(is_erased).collect();
        }
        let first_day = change.metadata.journeys.timeline_from;
        self.events.commit(change, SPACE, first_day, &left_out)
    }

    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>> {
        event_rows::merge(parts)
    }

    fn check(snapshot: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        event_lists::check(snapshot, value)
    }

    fn expire(change: &mut Change, expiry: Expiry) -> Result<()> {
        let Expiry::Timeline { before } = expiry else { return Ok(()) };
        event_lists::remove_days(change, SPACE, Days { first: 0, last: before - 1 })
    }

    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()> {
        change.metadata.journeys.without_timeline.remove(forgotten.asked);
        event_lists::remove_days(change, SPACE, forgotten.asked)
    }

    fn erase(change: &mut Change, user: ErasedUser) -> Result<()> {
        let numbers = change.base.ids_to_erase(user)?;
        event_lists::remove_subjects(change, SPACE, &numbers)
    }

    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
        event_lists::reshard(to, key, value)
    }
}
