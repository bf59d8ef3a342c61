//! Copies shards into another number of shards, with all their history.
//!
//! Users get new numbers in their new shards. What cannot be taken apart, such as a count of events or a site's
//! sketch, goes whole to the first shard: answers add and merge across shards, so they stay the same.

use std::path::PathBuf;
use std::sync::Arc;

use croaring::Bitmap;

mod people;

use super::key::Key;
use super::spaces::bookkeeping::METADATA;
use super::spaces::ids::IdBlock;
use super::spaces::{series, space_of, unused};
use super::{Horizons, Manifest, Metadata, NewStore, PeopleMetadata, ShardNumber, Snapshot};
use crate::calendar::Calendar;
use crate::cell::{Cell, CellDelta, UserDelta, Users};
use crate::codec;
use crate::error::{Result, invalid};
use crate::event::{Counts, PackedId, hash_text};
use crate::numbering::{Dictionary, FIRST_GUEST, OTHER, Series, SeriesId, SeriesTable};

#[derive(Clone, Copy)]
pub struct Routing {
    pub page: fn(u64, u32) -> u32,
    /// The name of a position that means nothing to the new shards.
    pub left_behind: &'static [u8],
    /// In seconds.
    pub now: i64,
}

pub struct Redistribution<'a> {
    stores: Vec<NewStore>,
    dictionaries: Vec<Dictionary>,
    /// By shard, the ids that are not written yet.
    open_blocks: Vec<Vec<IdBlock>>,
    people: Vec<people::NewPeople>,
    /// Every new shard gets the same table.
    series: SeriesTable,
    used_series: Bitmap,
    metadata: Metadata,
    manifest: &'a Manifest,
    routing: Routing,
}

#[derive(Clone, Copy)]
pub(super) struct MovedUser {
    pub shard: u32,
    pub number: u32,
}

/// Where one old shard's users, series and pages go. Each key space copies its values with this.
pub(super) struct Move<'a> {
    new: &'a Redistribution<'a>,
    pub old_shard: ShardNumber,
    /// By their old numbers.
    users: Vec<MovedUser>,
    /// `None` for an id that was handed over, which its own shard has too.
    guests: Vec<Option<MovedUser>>,
    series: Vec<SeriesId>,
}

impl Move<'_> {
    pub fn user(&self, old: u32) -> MovedUser {
        self.users[old as usize]
    }

    pub fn user_or_guest(&self, old: u32) -> Option<MovedUser> {
        match old.checked_sub(FIRST_GUEST) {
            Some(guest) => self.guests[guest as usize],
            None => Some(self.user(old)),
        }
    }

    pub fn shards(&self) -> u32 {
        self.new.shards()
    }

    pub fn series(&self, old: SeriesId) -> SeriesId {
        self.series[old as usize]
    }

    pub fn shard_of_page(&self, page: &[u8]) -> u32 {
        (self.new.routing.page)(hash_text(page), self.new.shards())
    }

    pub fn series_table(&self) -> &SeriesTable {
        &self.new.series
    }

    /// The latest of all old shards, which every new one gets.
    pub fn horizons(&self) -> &Horizons {
        &self.new.metadata.horizons
    }

    pub fn calendar(&self) -> &Calendar {
        &self.new.manifest.calendar
    }

    pub fn position_left_behind(&self) -> &[u8] {
        self.new.routing.left_behind
    }

    pub fn merge(&self, shard: u32, key: Key, value: &[u8]) -> Result<()> {
        self.new.stores[shard as usize].merge(&key.encode(), value)
    }

    pub fn put(&self, shard: u32, key: Key, value: &[u8]) -> Result<()> {
        self.new.stores[shard as usize].put(&key.encode(), value)
    }

    /// For what belongs to no user or page, and is kept by the first shard alone.
    pub fn keep_on_first_shard(&self, key: &[u8], value: &[u8]) -> Result<()> {
        if self.old_shard.index == 0 {
            self.new.stores[0].put(key, value)?;
        }
        Ok(())
    }

    /// Gives each new shard its part of a set of users, under each of `keys`. The first gets the count of events.
    pub fn split_users(&self, value: &[u8], keys: &[Key]) -> Result<()> {
        let cell = Users::decode(&[value])?;
        let mut by_shard = vec![Vec::new(); self.new.stores.len()];
        for user in cell.members.iter().filter_map(|old| self.user_or_guest(old)) {
            by_shard[user.shard as usize].push(user.number);
        }
        for (shard, numbers) in (0..).zip(by_shard) {
            if shard > 0 && numbers.is_empty() {
                continue;
            }
            let events = if shard == 0 { cell.events } else { 0 };
            let part = UserDelta::counted(events, numbers).encode();
            for &key in keys {
                self.merge(shard, key, &part)?;
            }
        }
        Ok(())
    }
}

/// An event name is known to be counted in full if its number is below that of the names past the budget. So the
/// names of which every shard knows this come first, and then those overflows.
fn first_series(old: &[Arc<Snapshot>]) -> SeriesTable {
    let tables: Vec<_> = old.iter().map(|shard| shard.store.series.read()).collect();
    let mut first = SeriesTable::default();
    for event in tables.iter().flat_map(|table| table.events()) {
        if event.name != OTHER && tables.iter().all(|table| !table.may_have_missed(event.name)) {
            first.intern(Series::Event { name: event.name.into(), activeness: event.activeness });
        }
    }
    for table in &tables {
        for &id in table.unnamed() {
            first.intern(Series::clone(table.get(id)));
        }
    }
    first
}

impl<'a> Redistribution<'a> {
    /// Writes a store in each of `folders`, and returns how many users they hold.
    pub fn run(old: &[Arc<Snapshot>], manifest: &'a Manifest, folders: &[PathBuf], routing: Routing) -> Result<u64> {
        let mut stores = Vec::new();
        for (index, folder) in (0..).zip(folders) {
            let shard = ShardNumber { index, of: folders.len() as u32 };
            stores.push(NewStore::create(folder, &Manifest { shard, ..*manifest })?);
        }
        let dictionaries = folders.iter().map(|_| Dictionary::with_room(0)).collect();
        let mut metadata = old[0].metadata.clone();
        for shard in &old[1..] {
            metadata.merge(&shard.metadata);
        }
        // The new cluster settles on its own shape, and every page goes to its one shard.
        metadata.agreement = None;
        metadata.renamed_pages = None;
        metadata.rewards.next_place *= old.len() as i64;
        if old.iter().any(|shard| {
            !shard.metadata.rewards.backlog.is_empty() || shard.metadata.rewards.book != metadata.rewards.book
        }) {
            return Err(invalid(
                "the reward rules were still being changed; serve the store until they are, and try again",
            ));
        }
        let series = first_series(old);
        let open_blocks = folders.iter().map(|_| Vec::new()).collect();
        let people = folders.iter().map(|_| people::NewPeople::default()).collect();
        let mut new = Self {
            stores,
            dictionaries,
            open_blocks,
            people,
            series,
            used_series: Bitmap::new(),
            metadata,
            manifest,
            routing,
        };
        for shard in old {
            let series = new.renumber_series(shard);
            let users = new.renumber_users(shard)?;
            let guests = new.renumber_guests(shard, &users)?;
            let to = Move { new: &new, old_shard: shard.store.manifest.shard, users, guests, series };
            shard.scan_all(|key, value| (space_of(key)?.reshard)(&to, key, value))?;
        }
        new.finish()
    }

    fn shards(&self) -> u32 {
        self.stores.len() as u32
    }

    fn renumber_series(&mut self, old: &Snapshot) -> Vec<SeriesId> {
        let table = old.store.series.read();
        let mut new_ids = Vec::new();
        for (id, description) in table.iter() {
            let new_id = self.series.intern(description.clone());
            if !table.unused().contains(id) {
                self.used_series.add(new_id);
            }
            new_ids.push(new_id);
        }
        new_ids
    }

    /// The user's number on `shard`, and whether it is new there. Also writes the id.
    fn number_on(&mut self, shard: u32, id: PackedId) -> Result<(u32, bool)> {
        let (number, is_new) = self.dictionaries[shard as usize].number(id.fingerprint(&self.manifest.hash_key));
        let blocks = &mut self.open_blocks[shard as usize];
        if is_new {
            IdBlock::push(blocks, number, id);
        }
        let has_full_block = blocks.len() > 1;
        if has_full_block {
            blocks.remove(0).put_into(&self.stores[shard as usize])?;
        }
        Ok((number, is_new))
    }

    fn renumber_users(&mut self, old: &Snapshot) -> Result<Vec<MovedUser>> {
        let mut users = Vec::new();
        old.ids(0..old.metadata.users as u32, |_, id| {
            let shard = id.fingerprint(&self.manifest.hash_key).shard(self.shards());
            let (number, _) = self.number_on(shard, id)?;
            users.push(MovedUser { shard, number });
            // Every shard has to know of an erased user, or a later link would bring the id back.
            if matches!(id, PackedId::Erased(_)) {
                for other in (0..self.shards()).filter(|&other| other != shard) {
                    self.number_foreign_user(other, id)?;
                }
            }
            Ok(())
        })?;
        Ok(users)
    }

    fn finish(mut self) -> Result<u64> {
        self.metadata.series = self.series.count();
        let is_leaf = |&id: &SeriesId| matches!(**self.series.get(id), Series::Leaf(_));
        self.metadata.leaves = self.used_series.iter().filter(is_leaf).count() as u32;
        let unused = unused::encode(&self.used_series.flip(0..self.series.count()));
        let mut users = 0;
        let mut of_all = std::mem::take(&mut self.metadata.people);
        for (index, store) in self.stores.into_iter().enumerate() {
            let dictionary = &self.dictionaries[index];
            for block in &self.open_blocks[index] {
                block.put_into(&store)?;
            }
            self.metadata.people = self.people[index].metadata(&of_all, self.routing.now);
            users += u64::from(dictionary.users()) - self.metadata.people.foreign_users;
            for (id, description) in self.series.iter() {
                store.put(&series::key_of(id), &codec::encode(description))?;
            }
            store.put(&unused::KEY, &unused)?;
            self.metadata.users = dictionary.users().into();
            store.put(&METADATA.only_key(), &codec::encode(&self.metadata))?;
            store.finish()?;
            // Only the first shard gets these.
            self.metadata.counts = Counts::default();
            self.metadata.rejected = 0;
            self.metadata.journeys.unreadable_revenues = 0;
            of_all = PeopleMetadata { duplicates: 0, crowded_users: 0, ..of_all };
        }
        Ok(users)
    }
}
