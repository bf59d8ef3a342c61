//! What an id's home shard tells the shard of the user that it follows, so that the person is counted there.
//!
//! # Why it is correct
//!
//! - A handover holds only what merges without regard to order or repetition: links, of which the earliest stands,
//!   memberships of sets, and offers of traits. Counts of events stay at home. So it is enough that each arrives.
//! - Events of the timeline and payments are no set, as two equal purchases are two. The sender says how many of
//!   each it has, and the receiver fills up to that many. So those too can arrive twice.
//! - The home shard notes in its outbox, in the same commit, each id that comes to follow a user elsewhere, and each
//!   later event of such an id. An entry leaves the outbox only after its handover is in the shuffle topic.
//! - An id counts only where the user that it follows is at home. When it comes to follow another, the shard of the
//!   one before is told too, and stops counting it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Series, Side};
use crate::calendar::{DaySet, Window};
use crate::clock::Millis;
use crate::event::{IdKey, Micros, PackedId};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Handover<'a> {
    /// How many `forget`s the sender had done. A later one applies to this too.
    pub forgets: usize,
    /// The sender's days with events, by the dimensions that they were folded with.
    pub days: BTreeMap<BTreeSet<String>, DaySet>,
    #[serde(borrow)]
    pub ids: Vec<HandedId<'a>>,
    pub cells: Vec<HandedCell>,
    #[serde(borrow)]
    pub offers: Vec<HandedOffer<'a>>,
    /// Those of `events`.
    pub leaves: Vec<Series>,
    #[serde(borrow)]
    pub events: Vec<HandedEvent<'a>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HandedId<'a> {
    pub key: IdKey,
    #[serde(borrow)]
    pub link: Option<HandedLink<'a>>,
    #[serde(borrow)]
    pub alias: Option<HandedLink<'a>>,
    pub is_target: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct HandedLink<'a> {
    pub at: Millis,
    pub ties: u16,
    #[serde(borrow)]
    pub user: PackedId<'a>,
}

/// One side of one of a handover's ids.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Member {
    pub id: u16,
    pub side: Side,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum CellPlace<S> {
    Window(Window, S),
    /// Online, in this Unix minute.
    Minute(i64),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HandedCell {
    pub place: CellPlace<Series>,
    pub members: Vec<Member>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HandedOffer<'a> {
    pub member: Member,
    pub name: &'a str,
    pub at: Millis,
    pub value: &'a str,
}

/// The two spaces that keep single events.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum EventList {
    Timeline,
    Payments,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct HandedEvent<'a> {
    pub list: EventList,
    pub member: Member,
    /// An index into the handover's `leaves`.
    pub leaf: u32,
    pub day: u32,
    pub at: Millis,
    pub is_visit: bool,
    pub is_date_only: bool,
    pub page: &'a str,
    pub amount: Option<(Micros, &'a str)>,
    /// How many more events of the same id equal it.
    pub equals: u32,
}

/// An entry of the outbox: an id of which another shard has to hear.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Leaver {
    pub key: IdKey,
    /// The time of a new event, from which the rest of its day goes. Without one, all of its history has to go.
    pub second: Option<u32>,
    /// A user elsewhere whom it no longer follows.
    pub former_user: Option<u32>,
}
