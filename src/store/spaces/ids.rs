//! `i`: the id of each user, from which the dictionary is loaded.
//!
//! Key: the number of a page's first user. Value: the [`PackedId`]s of that user and the next ones, end to end.

use super::{ErasedUser, Expiry, Forgotten, KeySpace, never_merged};
use crate::cell::CellKind;
use crate::codec;
use crate::error::{Result, damaged};
use crate::event::{Fingerprint, PackedId};
use crate::numbering::{Dictionary, Facts};
use crate::store::commit::Change;
use crate::store::key::{Key, Space};
use crate::store::redistribute::Move;
use crate::store::{NewStore, Snapshot, Store, database};

const SPACE: Space = Space(b'i');
const FULL_PAGE_BYTES: usize = 16 << 10;

pub(in crate::store) struct IdPage {
    first: u32,
    bytes: Vec<u8>,
}

impl IdPage {
    /// Adds the id of the user after the last one in `pages`.
    pub fn push(pages: &mut Vec<Self>, number: u32, id: PackedId) {
        if pages.last().is_none_or(|page| page.bytes.len() >= FULL_PAGE_BYTES) {
            pages.push(Self { first: number, bytes: Vec::new() });
        }
        codec::append(&id, &mut pages.last_mut().expect("a page was just added").bytes);
    }

    pub fn put_into(&self, store: &NewStore) -> Result<()> {
        store.put(&page_key(self.first), &self.bytes)
    }
}

fn page_key(first: u32) -> Vec<u8> {
    SPACE.key(0, first).encode().into()
}

fn decode(mut page: &[u8]) -> Result<Vec<PackedId<'_>>> {
    let mut ids = Vec::with_capacity(page.len() / 16);
    while !page.is_empty() {
        let (id, rest) = postcard::take_from_bytes(page).map_err(damaged)?;
        ids.push(id);
        page = rest;
    }
    Ok(ids)
}

#[derive(Default)]
pub(super) struct IdSpace {
    pages: Vec<IdPage>,
    /// How many the store has with these.
    users: u32,
}

impl KeySpace for IdSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        for user in &facts.new_users {
            IdPage::push(&mut self.pages, user.number, user.id);
        }
        self.users = facts.users;
    }

    fn bytes(&self) -> usize {
        self.pages.len() * FULL_PAGE_BYTES
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        for page in self.pages {
            change.put(page_key(page.first), page.bytes);
        }
        change.metadata.users = change.metadata.users.max(self.users.into());
        Ok(())
    }

    fn merge(_: &[&[u8]]) -> Result<Vec<u8>> {
        never_merged()
    }

    fn check(_: &Snapshot, _: &[u8], value: &[u8]) -> Result<()> {
        decode(value)?;
        Ok(())
    }

    fn expire(_: &mut Change, _: Expiry) -> Result<()> {
        // Users keep their numbers for ever.
        Ok(())
    }

    fn forget(_: &mut Change, _: Forgotten) -> Result<()> {
        // Users keep their numbers for ever.
        Ok(())
    }

    fn erase(change: &mut Change, user: ErasedUser) -> Result<()> {
        // The fingerprint takes the place of the text, so that a replay finds the same user. One who is new in this
        // commit was folded that way already.
        if u64::from(user.number) >= change.base.metadata.users {
            return Ok(());
        }
        let page = change.base.id_page(user.number)?;
        let mut bytes = Vec::new();
        for (number, id) in (page.first..).zip(decode(&page.bytes)?) {
            let id = if number == user.number { PackedId::Erased(user.fingerprint) } else { id };
            codec::append(&id, &mut bytes);
        }
        change.put(page_key(page.first), bytes);
        change.mark_stale(page_key(page.first)..page_key(page.first + 1));
        Ok(())
    }

    fn reshard(_: &Move, _: &[u8], _: &[u8]) -> Result<()> {
        // Giving the users their new numbers has written their ids.
        Ok(())
    }
}

impl Store {
    /// Runs before anything is folded, so no commit can add ids meanwhile.
    pub(in crate::store) fn load_dictionary(&self) -> Result<Dictionary> {
        let users = self.stored_metadata()?.users as u32;
        let mut dictionary = Dictionary::with_room(users);
        let mut options = rocksdb::ReadOptions::default();
        options.fill_cache(false);
        database::scan(self.db.raw_iterator_opt(options), SPACE.bounds(), |key, page| {
            if Key::decode(key)?.slot != dictionary.users() {
                return Err(damaged("a page of ids is missing"));
            }
            let page: Vec<_> = decode(page)?.iter().map(|id| id.fingerprint(&self.manifest.hash_key)).collect();
            for _ in dictionary.number_all(&page, |&user| user) {}
            Ok(())
        })?;
        if dictionary.users() != users {
            return Err(damaged("ids are missing"));
        }
        Ok(dictionary)
    }
}

impl Snapshot {
    pub fn user_number(&self, user: Fingerprint) -> Result<Option<u32>> {
        // The dictionary is ahead of any snapshot.
        Ok(self.store.dictionary()?.read().get(user).filter(|&number| u64::from(number) < self.metadata.users))
    }

    /// The page that holds `number`.
    fn id_page(&self, number: u32) -> Result<IdPage> {
        let mut cursor = self.cursor(&SPACE.bounds());
        cursor.seek_for_prev(page_key(number));
        cursor.status()?;
        let (key, bytes) = cursor.item().ok_or_else(|| damaged("a page of ids is missing"))?;
        Ok(IdPage { first: Key::decode(key)?.slot, bytes: bytes.into() })
    }

    /// Shows `each` the id of every one of the ascending `numbers`.
    pub fn ids(
        &self,
        numbers: impl Iterator<Item = u32>,
        mut each: impl FnMut(u32, PackedId) -> Result<()>,
    ) -> Result<()> {
        let mut numbers = numbers.peekable();
        while let Some(&next) = numbers.peek() {
            let page = self.id_page(next)?;
            let ids = decode(&page.bytes)?;
            let end = page.first + ids.len() as u32;
            if next >= end {
                return Err(damaged("a user has no id"));
            }
            while let Some(number) = numbers.next_if(|&number| number < end) {
                each(number, ids[(number - page.first) as usize])?;
            }
        }
        Ok(())
    }
}
