//! What a shard knows of one id, as a guest and as a user, and whom it therefore follows.

use serde::{Deserialize, Serialize};

use crate::clock::Millis;
use crate::limits;

/// Guests are numbered from here and users from 0, so that one bitmap can hold both.
pub const FIRST_GUEST: u32 = 1 << 31;
/// In place of a user's number: the id counts for nobody on this shard.
pub const NOBODY: u32 = u32::MAX;

/// The earliest link of an id so far.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct WinningLink {
    second: u32,
    milli: u16,
    /// How many links of the same time it has replaced. By this, another shard takes the home's word on a tie.
    pub ties: u16,
    pub user: u32,
}

impl WinningLink {
    pub fn new(at: Millis, user: u32) -> Self {
        Self { second: (at / 1000) as u32, milli: (at % 1000) as u16, ties: 0, user }
    }

    pub fn at(self) -> Millis {
        i64::from(self.second) * 1000 + i64::from(self.milli)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    Guest,
    User,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Guest, Self::User];
}

/// On the id's own shard, its *home*, this is the truth. Any other shard has one only for an id that was handed over
/// to it, and gives both of that id's sides the numbers of guests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// Set by the guest's first event.
    pub guest: Option<u32>,
    /// Set once the user has been seen, and matters here: the id is an alias, or is shared.
    pub user: Option<u32>,
    /// The guest's.
    pub link: Option<WinningLink>,
    /// The user's.
    pub alias: Option<WinningLink>,
    /// The guest and the user are one person.
    pub is_shared: bool,
    /// Another id is linked to the user, who therefore follows nobody.
    pub is_target: bool,
    /// The user of the last link to arrive, and how often that has changed, up to a crowd.
    pub last_user: u32,
    pub hands: u16,
}

/// What the ids of their home shards add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IdCounts {
    pub guests: u64,
    /// The ids that have one.
    pub links: u64,
    pub aliases_set_aside: u64,
    pub crowded_guests: u64,
}

impl IdCounts {
    pub fn add(&mut self, other: Self) {
        self.guests += other.guests;
        self.links += other.links;
        self.aliases_set_aside += other.aliases_set_aside;
        self.crowded_guests += other.crowded_guests;
    }

    /// No count of an id ever falls.
    pub(super) fn since(self, before: Self) -> Self {
        Self {
            guests: self.guests - before.guests,
            links: self.links - before.links,
            aliases_set_aside: self.aliases_set_aside - before.aliases_set_aside,
            crowded_guests: self.crowded_guests - before.crowded_guests,
        }
    }
}

impl Identity {
    pub fn number(&self, side: Side) -> Option<u32> {
        match side {
            Side::Guest => self.guest,
            Side::User => self.user,
        }
    }

    /// The user as whom this side counts, if it has a number and does not count as itself.
    pub fn follows(&self, side: Side, is_home: bool) -> Option<u32> {
        self.number(side)?;
        let user = match side {
            Side::Guest if self.link.is_none() && self.is_shared && is_home => self.user,
            Side::Guest => self.link.map(|link| link.user),
            Side::User if self.is_target => None,
            Side::User => self.alias.map(|link| link.user),
        };
        // As itself, an id counts only at home.
        if is_home { user } else { user.or(Some(NOBODY)) }
    }

    pub fn counts(&self) -> IdCounts {
        IdCounts {
            guests: self.guest.is_some().into(),
            links: self.link.is_some().into(),
            aliases_set_aside: (self.alias.is_some() && self.is_target).into(),
            crowded_guests: (u32::from(self.hands) >= limits::CROWD).into(),
        }
    }

    /// Whether the first sight of a user may change it.
    pub fn concerns_user(&self) -> bool {
        self.alias.is_some() || self.is_shared
    }
}
