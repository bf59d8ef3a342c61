//! All use of librdkafka. What goes in and comes out is the project's own plain types, and every call that waits for
//! a broker has a deadline.
//!
//! Groups and transactions are behind the traits of `interface`, so that tests can put `fake` in their place. The
//! rest is concrete, and so fetching pays for no dispatch.

mod admin;
mod appender;
mod aws_iam;
mod brokers;
mod dead_letters;
mod deadline;
mod diagnostics;
mod embedded;
mod error;
#[cfg(test)]
pub mod fake;
mod fetcher;
mod group;
mod identity;
mod interface;
mod probe;
mod properties;
mod raw;
mod roster;
mod sender;
mod topic;
mod topic_description;
mod transactions;

pub use admin::{Admin, TopicSettings};
pub use appender::Appender;
pub use brokers::RealBrokers;
pub use dead_letters::DeadLetters;
pub use embedded::EmbeddedBroker;
pub use fetcher::{Divergence, Fetched, Fetcher, Stream};
pub use interface::{
    Assignment, Assignor, Brokers, GroupOffset, GroupOffsets, GroupOptions, Member, MemberProof, Transactions,
};
pub use probe::{MISSING_TOPIC, Probe};
pub use properties::check_properties;
pub use raw::Message;
pub use roster::Roster;
pub use sender::Sender;
pub use topic::{Cursor, LastRecord, Log, NO_ID, is_same_topic};
pub use topic_description::Permission;
