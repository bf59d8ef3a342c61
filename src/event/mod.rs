//! Records in, batches of facts out. Nothing here does I/O or reads the clock.

mod access_log;
mod advice;
mod batch;
mod block;
mod bots;
mod cells;
mod columns;
mod decoder;
mod derived;
mod device_clock;
mod explain;
mod fields;
mod found;
mod id;
pub mod imported;
pub mod input;
mod json;
mod known_keys;
mod lines;
mod log_format;
mod mapping;
mod mention;
mod money;
mod page;
mod path_tree;
mod people;
mod reject;
mod requests;
mod role;
mod rules;
mod schema;
mod table;
mod time;
mod trace;
mod url;
mod values;
mod w3c;
mod written;

pub use batch::{
    Activeness, Activity, AddressedHandover, Amount, Batch, Claim, Combination, Conventions, CountedBefore, Detail,
    FlagSwitch, GuestActivity, InsertId, Link, NamedPosition, Pace, Project, SideRef, StoreCommand, TextSpan,
    TraitOffer, Visit,
};
pub use columns::{ColumnPlan, is_readable};
pub use decoder::Decoder;
pub use explain::Explanation;
pub use found::Found;
pub use id::{Fingerprint, HashKey, IdKey, PackedId, canonical_id, hash_text};
pub use json::{field_names, whole_values};
pub use mapping::{FILE_NAME, Mapping};
pub use money::{Micros, REVENUE_FORM, currency_name, write_micros};
pub use reject::{Counts, Reason, Rejected, Remedy, Skip};
pub use role::FIELD_NAMES;
pub use schema::Schema;
pub use table::Table;
pub use time::TimeReader;
pub use trace::{Outcome, Place, Trace};
pub use url::{asked_pages, clean_page, clean_value};
pub use w3c::last_header as last_w3c_header;
pub use written::Origin;

/// The value of a dimension that an event does not have.
pub const NONE: &str = "(none)";
