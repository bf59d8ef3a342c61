//! A batch with numbers in place of names, and with the windows of its events. Key spaces fold these.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::handover::{CellPlace, HandedEvent, Leaver};
use super::{FactList, IdCounts, Identity, InsertFact, SeriesId};
use crate::calendar::{Day, DaySet};
use crate::clock::Millis;
use crate::event::imported::ImportId;
use crate::event::{Batch, Claim, CountedBefore, Detail, Fingerprint, IdKey, PackedId, Rejected, SideRef, TextSpan};
use crate::rewards::RuleKey;
use crate::sketch::Coupon;

/// The series that the events of one combination are folded into.
#[derive(Clone, Copy)]
pub struct EventSeries {
    pub leaf: SeriesId,
    pub event: SeriesId,
    pub makes_active: bool,
}

pub struct ActivityFact {
    /// The number of a user, or of a guest.
    pub user: u32,
    pub series: EventSeries,
    pub second: u32,
    /// The first second of its hour.
    pub hour: u32,
    pub day: u32,
    pub detail: Detail,
}

impl ActivityFact {
    /// The one that it marks in its user's calendar.
    pub fn date(&self) -> Day {
        Day::from(self.day) + Day::from(self.detail.date_shift)
    }
}

pub struct VisitFact {
    /// The visitor, the IP address and the device.
    pub coupons: [Option<Coupon>; 3],
    /// Empty where absent.
    pub page: TextSpan,
    pub series: EventSeries,
    pub second: u32,
    pub hour: u32,
    pub day: u32,
    pub is_anonymous: bool,
    pub is_only_page: bool,
    pub amount: SideRef,
}

pub struct FlagFact {
    pub flag: SeriesId,
    pub user: u32,
    pub at: Millis,
    pub on: bool,
}

pub struct ClaimFact<'a> {
    pub user: u32,
    pub claim: &'a Claim,
}

pub struct NewUser<'a> {
    pub number: u32,
    pub fingerprint: Fingerprint,
    pub id: PackedId<'a>,
}

/// From now on, this user or guest counts as `user` or, with `None`, as itself.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Follow {
    pub number: u32,
    pub user: Option<u32>,
}

pub struct OfferFact<'a> {
    /// Of a user or a guest.
    pub number: u32,
    pub name: &'a str,
    pub at: Millis,
    pub value: &'a str,
}

/// Members of a cell that were handed over.
#[derive(Clone)]
pub struct ArrivedCell {
    pub place: CellPlace<SeriesId>,
    pub members: Vec<u32>,
    /// How many `forget`s their shard had done.
    pub forgets: usize,
}

/// An event of the timeline, or a payment, that was handed over.
pub struct ArrivedEvent<'a> {
    pub number: u32,
    pub series: EventSeries,
    pub event: HandedEvent<'a>,
    pub forgets: usize,
}

/// The days with events of a shard that handed ids over, by the dimensions that they were folded with.
#[derive(Clone)]
pub struct ArrivedDays {
    pub days: BTreeMap<BTreeSet<String>, DaySet>,
    pub forgets: usize,
}

pub struct Facts<'a> {
    /// For what needs no numbers, such as positions.
    pub batch: &'a Batch,
    /// In seconds.
    pub now: i64,
    /// The hours of earlier days have expired, and need not be folded.
    pub hours_from: Day,
    /// Whether the store keeps a timeline.
    pub has_timeline: bool,
    /// Those with which its events were read.
    pub dimensions: BTreeSet<String>,
    /// In a run of these two, all are visits or none is.
    pub activity: FactList<ActivityFact>,
    pub guest_activity: FactList<ActivityFact>,
    pub visits: FactList<VisitFact>,
    pub flags: Vec<FlagFact>,
    pub claims: Vec<ClaimFact<'a>>,
    /// Each with its user.
    pub counted_before: Vec<(u32, &'a CountedBefore)>,
    /// The totals of the events that have a reward rule, each with its rule.
    pub rewarded: Vec<(SeriesId, RuleKey)>,
    /// In the order of their numbers.
    pub new_users: Vec<NewUser<'a>>,
    /// Those of `new_users` that are at home on another shard.
    pub foreign_users: Vec<u32>,
    /// The users to whom an id is linked for the first time.
    pub targets: Vec<u32>,
    /// Each as it was after a change, in the order of the changes. So are `follows`.
    pub identities: Vec<(IdKey, Identity)>,
    pub follows: Vec<Follow>,
    /// By how much those have grown.
    pub id_counts: IdCounts,
    pub offers: Vec<OfferFact<'a>>,
    pub leavers: Vec<Leaver>,
    pub arrived_cells: Vec<ArrivedCell>,
    pub arrived_events: Vec<ArrivedEvent<'a>>,
    pub arrived_days: Vec<ArrivedDays>,
    /// Of the records that are no repeats.
    pub insert_ids: Vec<InsertFact>,
    /// For each repeat that this shard counts, the import that brought it.
    pub duplicates: Vec<Option<ImportId>>,
    /// The records that the store has no room for.
    pub refused: Vec<Rejected>,
    /// How many users, guests and series have a number after this batch.
    pub users: u32,
    pub guest_numbers: u32,
    pub series: u32,
}

impl<'a> Facts<'a> {
    pub(super) fn new(batch: &'a Batch, now: i64, hours_from: Day, dimensions: BTreeSet<String>) -> Self {
        Self {
            batch,
            now,
            hours_from,
            has_timeline: false,
            dimensions,
            activity: FactList::with_capacity(batch.activity.len()),
            guest_activity: FactList::with_capacity(batch.guests.len()),
            visits: FactList::with_capacity(batch.visits.len()),
            flags: Vec::new(),
            claims: Vec::new(),
            counted_before: Vec::new(),
            rewarded: Vec::new(),
            new_users: Vec::new(),
            foreign_users: Vec::new(),
            targets: Vec::new(),
            identities: Vec::new(),
            follows: Vec::new(),
            id_counts: IdCounts::default(),
            offers: Vec::new(),
            leavers: Vec::new(),
            arrived_cells: Vec::new(),
            arrived_events: Vec::new(),
            arrived_days: Vec::new(),
            insert_ids: Vec::with_capacity(batch.insert_ids.len()),
            duplicates: Vec::new(),
            refused: Vec::new(),
            users: 0,
            guest_numbers: 0,
            series: 0,
        }
    }
}
