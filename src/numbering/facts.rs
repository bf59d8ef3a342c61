//! A batch with numbers in place of names, and with the windows of its events. Key spaces fold these.

use std::collections::BTreeSet;

use super::SeriesId;
use crate::calendar::Day;
use crate::clock::Millis;
use crate::event::{Batch, Claim, PackedId, Rejected, TextSpan};
use crate::sketch::Coupon;

/// The series that the events of one combination are folded into.
#[derive(Clone, Copy)]
pub struct EventSeries {
    pub leaf: SeriesId,
    pub event: SeriesId,
    pub makes_active: bool,
}

pub struct ActivityFact {
    pub user: u32,
    pub series: EventSeries,
    pub second: u32,
    /// The first second of its hour.
    pub hour: u32,
    pub day: u32,
}

pub struct VisitFact {
    /// The visitor, the IP address and the device.
    pub coupons: [Option<Coupon>; 3],
    /// Empty where absent.
    pub page: TextSpan,
    pub series: EventSeries,
    pub hour: u32,
    pub day: u32,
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
    pub id: PackedId<'a>,
}

pub struct Facts<'a> {
    /// For what needs no numbers, such as positions.
    pub batch: &'a Batch,
    /// In seconds.
    pub now: i64,
    /// The hours of earlier days have expired, and need not be folded.
    pub hours_from: Day,
    /// Those with which its events were read.
    pub dimensions: BTreeSet<String>,
    pub activity: Vec<ActivityFact>,
    pub visits: Vec<VisitFact>,
    pub flags: Vec<FlagFact>,
    pub claims: Vec<ClaimFact<'a>>,
    /// In the order of their numbers.
    pub new_users: Vec<NewUser<'a>>,
    /// The records that the store has no room for.
    pub refused: Vec<Rejected>,
    /// How many users and series have a number after this batch.
    pub users: u32,
    pub series: u32,
}
