//! Moves guests and links to their new shards. What was handed over is left behind, and is handed over anew.

use std::collections::BTreeMap;

use croaring::Bitmap;
use foldhash::HashMap;

use super::{MovedUser, Redistribution};
use crate::error::Result;
use crate::event::{IdKey, PackedId};
use crate::numbering::handover::Leaver;
use crate::numbering::{FIRST_GUEST, Follow, IdCounts, Identity, Side, WinningLink};
use crate::store::spaces::outbox::{self, LEAVERS_PER_ENTRY};
use crate::store::spaces::{followers, follows, identities, user_lists};
use crate::store::{PeopleMetadata, Snapshot};

/// What one new shard has been given so far.
#[derive(Default)]
pub(super) struct NewPeople {
    counts: IdCounts,
    guest_numbers: u32,
    foreign_users: u64,
    has_identities: bool,
    leavers: usize,
}

impl NewPeople {
    fn next_entry(&self) -> i64 {
        (self.leavers / LEAVERS_PER_ENTRY) as i64
    }

    pub fn metadata(&self, of_all: &PeopleMetadata, now: i64) -> PeopleMetadata {
        PeopleMetadata {
            counts: self.counts,
            guest_numbers: self.guest_numbers,
            foreign_users: self.foreign_users,
            has_identities: self.has_identities,
            duplicates_by_import: Default::default(),
            outbox_entries: self.next_entry() + 1,
            oldest_handover: (self.leavers > 0).then_some(now),
            owes_erasures: false,
            ..of_all.clone()
        }
    }
}

/// A link, with its user as the new shard numbers it.
#[derive(Clone, Copy)]
struct MovedLink {
    link: WinningLink,
    is_foreign: bool,
}

/// The new numbers of the users that an old shard's links name.
struct LinkedUsers<'a> {
    at_home: &'a [MovedUser],
    /// By new shard and old number.
    elsewhere: HashMap<(u32, u32), u32>,
}

impl LinkedUsers<'_> {
    fn move_link(&self, link: WinningLink, shard: u32) -> MovedLink {
        let home = self.at_home[link.user as usize];
        let is_foreign = home.shard != shard;
        let number = if is_foreign { self.elsewhere[&(shard, link.user)] } else { home.number };
        MovedLink { link: WinningLink::new(link.at(), number), is_foreign }
    }
}

impl Redistribution<'_> {
    pub(super) fn number_foreign_user(&mut self, shard: u32, id: PackedId) -> Result<u32> {
        let (number, is_new) = self.number_on(shard, id)?;
        if is_new {
            self.people[shard as usize].foreign_users += 1;
            user_lists::add_foreign_user(&self.stores[shard as usize], number, matches!(id, PackedId::Erased(_)))?;
        }
        Ok(number)
    }

    /// Also writes their identities, and all that follows from those.
    pub(super) fn renumber_guests(&mut self, old: &Snapshot, users: &[MovedUser]) -> Result<Vec<Option<MovedUser>>> {
        let old_shard = old.store.manifest.shard;
        let mut guests = vec![None; old.metadata.people.guest_numbers as usize];
        let linked = self.number_linked_users(old, users)?;
        old.scan_identities(|key, identity| {
            if !key.is_at_home_on(old_shard) {
                return Ok(());
            }
            let shard = key.shard(self.shards());
            let link = identity.link.map(|link| linked.move_link(link, shard));
            let alias = identity.alias.map(|link| linked.move_link(link, shard));
            let mut moved = Identity {
                guest: None,
                user: identity.user.map(|user| users[user as usize].number),
                link: link.map(|moved| moved.link),
                alias: alias.map(|moved| moved.link),
                last_user: link.map_or(0, |moved| moved.link.user),
                ..identity
            };
            if let Some(guest) = identity.guest {
                let people = &mut self.people[shard as usize];
                let number = FIRST_GUEST + people.guest_numbers;
                people.guest_numbers += 1;
                moved.guest = Some(number);
                guests[(guest - FIRST_GUEST) as usize] = Some(MovedUser { shard, number });
            }
            let is_leaver = link.iter().chain(&alias).any(|moved| moved.is_foreign);
            self.write_identity(key, &moved, is_leaver)
        })?;
        Ok(guests)
    }

    /// All at once, as ids are stored in blocks.
    fn number_linked_users<'a>(&mut self, old: &Snapshot, at_home: &'a [MovedUser]) -> Result<LinkedUsers<'a>> {
        let old_shard = old.store.manifest.shard;
        let mut needed: BTreeMap<u32, Bitmap> = BTreeMap::new();
        old.scan_identities(|key, identity| {
            let shard = key.shard(self.shards());
            for link in identity.link.iter().chain(&identity.alias) {
                if key.is_at_home_on(old_shard) && at_home[link.user as usize].shard != shard {
                    needed.entry(shard).or_default().add(link.user);
                }
            }
            Ok(())
        })?;
        let mut elsewhere = HashMap::default();
        for (shard, users) in needed {
            old.ids(users.iter(), |user, id| {
                elsewhere.insert((shard, user), self.number_foreign_user(shard, id)?);
                Ok(())
            })?;
        }
        Ok(LinkedUsers { at_home, elsewhere })
    }

    fn write_identity(&mut self, key: IdKey, identity: &Identity, is_leaver: bool) -> Result<()> {
        let shard = key.shard(self.shards()) as usize;
        let store = &self.stores[shard];
        let people = &mut self.people[shard];
        identities::put_into(store, key, identity)?;
        people.has_identities = true;
        people.counts.add(identity.counts());
        for side in Side::BOTH {
            if let Some(number) = identity.number(side)
                && let user @ Some(_) = identity.follows(side, true)
            {
                follows::merge_into(store, Follow { number, user })?;
                followers::merge_into(store, Follow { number, user })?;
            }
        }
        if is_leaver {
            outbox::merge_into(
                store,
                people.next_entry(),
                self.routing.now,
                Leaver { key, second: None, former_user: None },
            )?;
            people.leavers += 1;
        }
        Ok(())
    }
}
