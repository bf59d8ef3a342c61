//! Gives dense numbers to what a batch names in words: its users, and the series of its events. No I/O.

mod dictionary;
mod facts;
mod numberer;
mod series;

pub use dictionary::Dictionary;
pub use facts::{ActivityFact, ClaimFact, EventSeries, Facts, FlagFact, NewUser, VisitFact};
pub use numberer::Numberer;
pub use series::{ANY, EventTotal, OTHER, Series, SeriesId, SeriesTable};
