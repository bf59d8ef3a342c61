//! Copies shards into another number of shards, with all their history.
//!
//! Users get new numbers in their new shards. What cannot be taken apart, such as a count of events or a site's
//! sketch, goes whole to the first shard: answers add and merge across shards, so they stay the same.

use std::path::PathBuf;
use std::sync::Arc;

use croaring::Bitmap;

use super::{Draft, Manifest, Outline, Shard, Snapshot, ids, unused};
use crate::codec;
use crate::error::Result;
use crate::event::{Fingerprint, hash_text};
use crate::fold::cell::stamps::{self, Stamps};
use crate::fold::cell::{Addend, Cell, UserDelta, Users, pages};
use crate::fold::{Dictionary, IdPage, Key, OTHER, Series, SeriesTable, Space};

#[derive(Clone, Copy)]
pub struct Routing {
    pub user: fn(Fingerprint, u32) -> u32,
    pub page: fn(u64, u32) -> u32,
    /// The name of a position that means nothing to the new shards.
    pub left_behind: &'static [u8],
}

pub struct Redistribution<'a> {
    drafts: Vec<Draft>,
    dictionaries: Vec<Dictionary>,
    /// Every new shard gets the same table.
    series: SeriesTable,
    used_series: Bitmap,
    outline: Outline,
    manifest: &'a Manifest,
    routing: Routing,
}

/// Where one old shard's numbers go.
struct Renumbering {
    /// The new shard, and the number there.
    users: Vec<(u32, u32)>,
    series: Vec<u32>,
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
        let create = |(index, folder): (u32, &PathBuf)| {
            Draft::create(folder, &Manifest { shard: Shard { index, of: folders.len() as u32 }, ..*manifest })
        };
        let drafts = (0..).zip(folders).map(create).collect::<Result<_>>()?;
        let dictionaries = folders.iter().map(|_| Dictionary::with_room(0)).collect();
        let mut outline = old[0].outline.clone();
        old[1..].iter().for_each(|shard| outline.merge(&shard.outline));
        // The new cluster settles on its own shape, and every page goes to its one shard.
        (outline.agreement, outline.renamed_pages) = (None, None);
        let series = first_series(old);
        let mut new = Self { drafts, dictionaries, series, used_series: Bitmap::new(), outline, manifest, routing };
        for (index, shard) in old.iter().enumerate() {
            let renumbering = new.renumber(shard)?;
            shard.scan(vec![0]..vec![0xff], |key, value| new.copy(&renumbering, index == 0, key, value))?;
        }
        new.finish()
    }

    fn shards(&self) -> u32 {
        self.drafts.len() as u32
    }

    fn renumber(&mut self, old: &Snapshot) -> Result<Renumbering> {
        let (table, mut series) = (old.store.series.read(), Vec::new());
        for (id, description) in table.iter() {
            let new_id = self.series.intern(description.clone());
            if !table.unused().contains(id) {
                self.used_series.add(new_id);
            }
            series.push(new_id);
        }
        drop(table);
        let (mut users, mut pages) = (Vec::new(), self.drafts.iter().map(|_| Vec::new()).collect::<Vec<Vec<IdPage>>>());
        let store = |draft: &Draft, page: IdPage| draft.put(&ids::page_key(page.first), &page.bytes);
        old.ids(0..old.outline.users as u32, |_, id| {
            let user = id.fingerprint(&self.manifest.hash_key);
            let shard = (self.routing.user)(user, self.shards());
            let ((number, is_new), pages) =
                (self.dictionaries[shard as usize].number(user), &mut pages[shard as usize]);
            users.push((shard, number));
            if is_new {
                IdPage::push(pages, number, id);
            }
            pages.drain(..pages.len().saturating_sub(1)).try_for_each(|page| store(&self.drafts[shard as usize], page))
        })?;
        self.drafts
            .iter()
            .zip(pages)
            .try_for_each(|(draft, pages)| pages.into_iter().try_for_each(|page| store(draft, page)))?;
        Ok(Renumbering { users, series })
    }

    fn copy(&self, to: &Renumbering, is_first: bool, stored_key: &[u8], value: &[u8]) -> Result<()> {
        let merge = |shard: u32, key: Key, value: &[u8]| self.drafts[shard as usize].merge(&key.encode(), value);
        let space = Space::of(stored_key)?;
        let key = match space {
            Space::Positions if stored_key[1..] == *self.routing.left_behind => return Ok(()),
            Space::Positions | Space::Rejected | Space::Imports | Space::Anchors if is_first => {
                return self.drafts[0].put(stored_key, value);
            }
            Space::Positions
            | Space::Rejected
            | Space::Manifest
            | Space::Outline
            | Space::Stale
            | Space::Imports
            | Space::Anchors
            | Space::Unused
            | Space::Migration
            | Space::Ids
            | Space::Series => return Ok(()),
            _ => Key::decode(stored_key)?,
        };
        // The old shards' horizons may differ, and the new ones all have the latest.
        let places = match space {
            Space::Users | Space::Traffic => {
                let key = Key { slot: to.series[key.slot as usize], ..key };
                if key.start == Key::BEFORE {
                    vec![key]
                } else {
                    self.outline.horizons.place(&self.manifest.calendar, &self.series, key)
                }
            }
            _ => vec![key],
        };
        match space {
            Space::Traffic => places.iter().try_for_each(|&place| merge(0, place, value)),
            Space::Pages => {
                let mut buckets = vec![Vec::new(); self.drafts.len()];
                for entry in pages::entries(value).filter(|_| key.start >= self.outline.horizons.pages) {
                    let entry = entry?;
                    let shard = (self.routing.page)(hash_text(entry.page), self.shards());
                    entry.append_to(&mut buckets[shard as usize]);
                }
                (0..)
                    .zip(buckets)
                    .filter(|(_, bucket)| !bucket.is_empty())
                    .try_for_each(|(shard, bucket)| merge(shard, key, &bucket))
            }
            Space::Claims => {
                let (shard, slot) = to.users[key.slot as usize];
                merge(shard, Key { slot, ..key }, value)
            }
            // Written from the other side, below.
            Space::FlagMembers => Ok(()),
            Space::UserFlags => {
                let (shard, user) = to.users[key.slot as usize];
                codec::decode::<Stamps>(value)?.into_iter().try_for_each(|(flag, stamp)| {
                    let cells = stamps::cells(to.series[flag as usize], user, stamp);
                    cells.into_iter().try_for_each(|(key, entry)| merge(shard, key, &stamps::encode(vec![entry])))
                })
            }
            _ => {
                let (cell, mut numbers) = (Users::decode(&[value])?, vec![Vec::new(); self.drafts.len()]);
                cell.members
                    .iter()
                    .map(|user| to.users[user as usize])
                    .for_each(|(shard, user)| numbers[shard as usize].push(user));
                (0..).zip(numbers).filter(|(shard, numbers)| *shard == 0 || !numbers.is_empty()).try_for_each(
                    |(shard, numbers)| {
                        let part = UserDelta::counted(if shard == 0 { cell.events } else { 0 }, numbers).encode();
                        places.iter().try_for_each(|&place| merge(shard, place, &part))
                    },
                )
            }
        }
    }

    fn finish(mut self) -> Result<u64> {
        self.outline.series = self.series.count();
        let is_used_leaf = |&id: &u32| matches!(**self.series.get(id), Series::Leaf(_));
        self.outline.leaves = self.used_series.iter().filter(is_used_leaf).count() as u32;
        let unused = unused::encode(&self.used_series.flip(0..self.series.count()));
        for (draft, dictionary) in self.drafts.into_iter().zip(&self.dictionaries) {
            let mut names = self.series.iter();
            names.try_for_each(|(id, series)| {
                draft.put(&Key::new(Space::Series, 0, id).encode(), &codec::encode(series))
            })?;
            draft.put(&unused::KEY, &unused)?;
            self.outline.users = dictionary.users().into();
            draft.put(&[Space::Outline as u8], &codec::encode(&self.outline))?;
            (self.outline.counts, self.outline.rejected) = Default::default();
            draft.finish()?;
        }
        Ok(self.dictionaries.iter().map(|dictionary| u64::from(dictionary.users())).sum())
    }
}
