//! The key spaces: all keys with one first byte. Each is one file, which alone knows its keys and values.
//!
//! To add one, write its file with a [`KeySpace`], and name it in the two lists below. Put the accessors by which
//! questions read it in the same file, as methods of [`Snapshot`]. `claims.rs` is a short example.

pub mod anchors;
pub mod anonymous;
pub mod bookkeeping;
pub mod claims;
pub mod counted;
pub mod dates;
pub mod due_rewards;
pub mod flag_members;
pub mod followers;
pub mod follows;
pub mod guests;
pub mod identities;
pub mod ids;
pub mod imports;
pub mod insert_ids;
pub mod online;
pub mod outbox;
pub mod pages;
pub mod payments;
pub mod positions;
pub mod rejected;
pub mod series;
pub mod timeline;
pub mod traffic;
pub mod traits;
pub mod unused;
pub mod user_flags;
pub mod user_lists;
pub mod users;

// What several spaces share.
pub mod event_lists;
mod stamps;
pub(super) mod windowed;

use super::Snapshot;
use super::commit::Change;
use super::key::Space;
use super::redistribute::Move;
use crate::calendar::{Day, Days, Period};
use crate::cell::CellKind;
use crate::error::{Result, damaged};
use crate::event::Fingerprint;
use crate::numbering::Facts;

/// They commit in this order, so a space that looks at what others have written, as `unused` and `traits` do, stands
/// after them.
pub(super) static SPACES: &[Listed] = &[
    listed::<users::UserSpace>(),
    listed::<guests::GuestSpace>(),
    listed::<traffic::TrafficSpace>(),
    listed::<pages::PageSpace>(),
    listed::<online::OnlineSpace>(),
    listed::<claims::ClaimSpace>(),
    listed::<dates::DateSpace>(),
    listed::<counted::CountedSpace>(),
    listed::<due_rewards::DueRewardSpace>(),
    listed::<flag_members::FlagMemberSpace>(),
    listed::<user_flags::UserFlagSpace>(),
    listed::<user_lists::UserListSpace>(),
    listed::<ids::IdSpace>(),
    listed::<identities::IdentitySpace>(),
    listed::<follows::FollowSpace>(),
    listed::<followers::FollowerSpace>(),
    listed::<traits::TraitSpace>(),
    listed::<timeline::TimelineSpace>(),
    listed::<payments::PaymentSpace>(),
    listed::<anonymous::AnonymousSpace>(),
    listed::<outbox::OutboxSpace>(),
    listed::<insert_ids::InsertIdSpace>(),
    listed::<series::SeriesSpace>(),
    listed::<unused::UnusedSpace>(),
    listed::<rejected::RejectedSpace>(),
    listed::<imports::ImportSpace>(),
    listed::<anchors::AnchorSpace>(),
    listed::<positions::PositionSpace>(),
    listed::<bookkeeping::Bookkeeping<{ bookkeeping::MANIFEST.0 }>>(),
    listed::<bookkeeping::Bookkeeping<{ bookkeeping::METADATA.0 }>>(),
    listed::<bookkeeping::Bookkeeping<{ bookkeeping::STALE.0 }>>(),
    listed::<bookkeeping::Bookkeeping<{ bookkeeping::MIGRATION.0 }>>(),
];

/// These only merge cells, and need nothing that the others write. In a large commit each has a thread of its own,
/// up to the turn of [`NEEDS_ALL_CELLS`].
pub(super) const COMMITTED_APART: [Space; 3] = [users::SPACE, traffic::SPACE, pages::SPACE];
pub(super) const NEEDS_ALL_CELLS: Space = unused::UnusedSpace::SPACE;

/// All there is to say about a key space. Nothing has a default, so that a part which is left out does not compile.
///
/// A value of the type is what the space has folded since the last commit. It starts as `default()`.
pub(super) trait KeySpace: Default + Send + 'static {
    const SPACE: Space;
    /// Set if its values are cells that questions read through the cache.
    const CACHED_AS: Option<CellKind>;

    /// Takes what it needs of a batch. This runs for every event, and does no I/O.
    fn fold(&mut self, facts: &Facts);
    /// Roughly the memory that it holds.
    fn bytes(&self) -> usize;
    /// Writes what it has folded. If a gauge depends on that, it raises one of the metadata's `revisions`.
    fn commit(self, change: &mut Change) -> Result<()>;

    /// Makes one value of those that were merged into a key, oldest first. RocksDB may do so for any run of them.
    fn merge(parts: &[&[u8]]) -> Result<Vec<u8>>;
    /// Fails if a stored value is damaged.
    fn check(snapshot: &Snapshot, key: &[u8], value: &[u8]) -> Result<()>;
    /// Removes what has become too old, once it has moved whatever is still needed.
    fn expire(change: &mut Change, expiry: Expiry) -> Result<()>;
    /// Leaves the space as if those days had had no events. What belongs to no day stays, and the manual says so.
    /// `change.base` has every earlier batch, here and in `erase`.
    fn forget(change: &mut Change, forgotten: Forgotten) -> Result<()>;
    /// Removes the user's id and whatever else tells of them, and marks those keys stale. Counts stay.
    fn erase(change: &mut Change, user: ErasedUser) -> Result<()>;
    /// Copies a value of an old shard into the new ones.
    fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()>;
}

/// What has become too old to keep.
#[derive(Clone, Copy)]
pub(super) enum Expiry {
    /// The windows of a period that begin from the day `first` up to, but without, the day `end`.
    Windows {
        period: Period,
        first: Day,
        end: Day,
    },
    Pages {
        before: Day,
    },
    Timeline {
        before: Day,
    },
    InsertIds {
        arrived_before: i64,
    },
    /// Who was online, before this Unix minute.
    Minutes {
        before: i64,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Forgotten {
    pub asked: Days,
    /// The part of them that can hold events, if there is any.
    pub stored: Option<Days>,
}

#[derive(Clone, Copy)]
pub(super) struct ErasedUser<'a> {
    /// `None` if only its fingerprint is known.
    pub id: Option<&'a str>,
    pub fingerprint: Fingerprint,
    pub number: u32,
}

/// [`KeySpace::merge`] for a space whose values are only ever put.
fn never_merged() -> Result<Vec<u8>> {
    Err(damaged("a merge into a plain value"))
}

/// The part of [`KeySpace`] that a delta needs, for a space whose type it does not know.
pub(super) trait Pending: Send {
    fn fold(&mut self, facts: &Facts);
    fn bytes(&self) -> usize;
    fn commit(self: Box<Self>, change: &mut Change) -> Result<()>;
}

impl<S: KeySpace> Pending for S {
    fn fold(&mut self, facts: &Facts) {
        KeySpace::fold(self, facts);
    }

    fn bytes(&self) -> usize {
        KeySpace::bytes(self)
    }

    fn commit(self: Box<Self>, change: &mut Change) -> Result<()> {
        KeySpace::commit(*self, change)
    }
}

type MergeFn = fn(&[&[u8]]) -> Result<Vec<u8>>;

/// A [`KeySpace`] as a value, so that all of them fit in one list.
pub(super) struct Listed {
    pub space: Space,
    pub cached_as: Option<CellKind>,
    pub new: fn() -> Box<dyn Pending>,
    pub merge: MergeFn,
    pub check: fn(&Snapshot, &[u8], &[u8]) -> Result<()>,
    pub expire: fn(&mut Change, Expiry) -> Result<()>,
    pub forget: fn(&mut Change, Forgotten) -> Result<()>,
    pub erase: fn(&mut Change, ErasedUser) -> Result<()>,
    pub reshard: fn(&Move, &[u8], &[u8]) -> Result<()>,
}

const fn listed<S: KeySpace>() -> Listed {
    Listed {
        space: S::SPACE,
        cached_as: S::CACHED_AS,
        new: || Box::new(S::default()),
        merge: S::merge,
        check: S::check,
        expire: S::expire,
        forget: S::forget,
        erase: S::erase,
        reshard: S::reshard,
    }
}

/// The space that a stored key belongs to.
pub(super) fn space_of(key: &[u8]) -> Result<&'static Listed> {
    let found = SPACES.iter().find(|listed| key.first() == Some(&listed.space.0));
    found.ok_or_else(|| damaged("a key of no known kind"))
}

#[test]
fn no_two_spaces_share_a_first_byte() {
    let bytes: std::collections::BTreeSet<_> = SPACES.iter().map(|listed| listed.space).collect();
    assert_eq!(bytes.len(), SPACES.len());
}
