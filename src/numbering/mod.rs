//! Gives dense numbers to what a batch names in words: its users, its guests, and the series of its events. On the
//! way it drops repeats, and decides whom each id follows. It reads the store only through [`Committed`].

mod dictionary;
mod fact_list;
mod facts;
mod filter;
pub mod handover;
mod identities;
mod identity;
mod numberer;
mod people;
mod recent;
mod repeats;
mod series;
mod stored_hours;
mod table;

use std::collections::BTreeSet;

use croaring::Bitmap;

pub use dictionary::Dictionary;
pub use fact_list::FactList;
pub use facts::{
    ActivityFact, ArrivedCell, ArrivedDays, ArrivedEvent, ClaimFact, EventSeries, Facts, FlagFact, Follow, NewUser,
    OfferFact, VisitFact,
};
pub use identity::{FIRST_GUEST, IdCounts, Identity, NOBODY, Side, WinningLink};
pub use numberer::{Numberer, NumbererOptions};
pub use repeats::{FirstCopy, InsertFact};
pub use series::{ANY, EventTotal, OTHER, Series, SeriesId, SeriesTable};
pub use table::{Hashed, Table, looking_ahead};

use crate::calendar::Day;
use crate::error::Result;
use crate::event::IdKey;

/// The store, as its last commit left it.
pub trait Committed {
    /// How many users have a number.
    fn users(&self) -> u32;
    /// `None` if it was erased.
    fn user_id(&self, user: u32) -> Result<Option<String>>;
    fn identities(&self, keys: &[IdKey]) -> Result<Vec<Option<Identity>>>;
    fn for_each_identity(&self, each: &mut dyn FnMut(IdKey)) -> Result<()>;
    /// The records that were counted with this insert id on this day.
    fn first_copies(&self, day: Day, hour: u32, key: u64) -> Result<Vec<FirstCopy>>;
    fn insert_keys(&self, day: Day, hour: u32) -> Result<Vec<u64>>;
    fn stored_people(&self) -> Result<StoredPeople>;
    fn days_with_insert_ids(&self) -> Result<BTreeSet<Day>>;
}

/// What numbering keeps in memory for all of a shard's people.
pub struct StoredPeople {
    pub has_identities: bool,
    pub has_aliases: bool,
    pub guest_numbers: u32,
    pub targets: Bitmap,
    pub foreign: Bitmap,
    pub leaving_users: Bitmap,
}
