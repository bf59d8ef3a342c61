//! `i`: the id of each user, from which the dictionary is loaded.
//!
//! Key: the number of a block's first user. Value: the [`PackedId`]s of that user and the next ones, end to end.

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
const FULL_BLOCK_BYTES: usize = 16 << 10;

pub(in crate::store) struct IdBlock {
    first: u32,
    bytes: Vec<u8>,
}

impl IdBlock {
    /// Adds the id of the user after the last one in `blocks`.
    pub fn push(blocks: &mut Vec<Self>, number: u32, id: PackedId) {
        if blocks.last().is_none_or(|block| block.bytes.len() >= FULL_BLOCK_BYTES) {
            blocks.push(Self { first: number, bytes: Vec::new() });
        }
        codec::append(&id, &mut blocks.last_mut().expect("a block was just added").bytes);
    }

    pub fn put_into(&self, store: &NewStore) -> Result<()> {
        store.put(&block_key(self.first), &self.bytes)
    }
}

fn block_key(first: u32) -> Vec<u8> {
    SPACE.key(0, first).encode().into()
}

fn decode(mut block: &[u8]) -> Result<Vec<PackedId<'_>>> {
    let mut ids = Vec::with_capacity(block.len() / 16);
    while !block.is_empty() {
        let (id, rest) = postcard::take_from_bytes(block).map_err(damaged)?;
        ids.push(id);
        block = rest;
    }
    Ok(ids)
}

#[derive(Default)]
pub(super) struct IdSpace {
    blocks: Vec<IdBlock>,
    /// How many the store has with these.
    users: u32,
}

impl KeySpace for IdSpace {
    const SPACE: Space = SPACE;
    const CACHED_AS: Option<CellKind> = None;

    fn fold(&mut self, facts: &Facts) {
        for user in &facts.new_users {
            IdBlock::push(&mut self.blocks, user.number, user.id);
        }
        self.users = facts.users;
    }

    fn bytes(&self) -> usize {
        self.blocks.len() * FULL_BLOCK_BYTES
    }

    fn commit(self, change: &mut Change) -> Result<()> {
        for block in self.blocks {
            change.put(block_key(block.first), block.bytes);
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
        let block = change.base.id_block(user.number)?;
        let mut bytes = Vec::new();
        for (number, id) in (block.first..).zip(decode(&block.bytes)?) {
            let id = if number == user.number { PackedId::Erased(user.fingerprint) } else { id };
            codec::append(&id, &mut bytes);
        }
        change.put(block_key(block.first), bytes);
        change.mark_stale(block_key(block.first)..block_key(block.first + 1));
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
        database::scan(self.db.raw_iterator_opt(options), SPACE.bounds(), |key, block| {
            if Key::decode(key)?.slot != dictionary.users() {
                return Err(damaged("a block of ids is missing"));
            }
            let block: Vec<_> = decode(block)?.iter().map(|id| id.fingerprint(&self.manifest.hash_key)).collect();
            dictionary.insert_all(&block);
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

    /// The block that holds `number`.
    fn id_block(&self, number: u32) -> Result<IdBlock> {
        let mut cursor = self.cursor(&SPACE.bounds());
        cursor.seek_for_prev(block_key(number));
        cursor.status()?;
        let (key, bytes) = cursor.item().ok_or_else(|| damaged("a block of ids is missing"))?;
        Ok(IdBlock { first: Key::decode(key)?.slot, bytes: bytes.into() })
    }

    /// Shows `each` the id of every one of the ascending `numbers`.
    pub fn ids(
        &self,
        numbers: impl Iterator<Item = u32>,
        mut each: impl FnMut(u32, PackedId) -> Result<()>,
    ) -> Result<()> {
        let mut numbers = numbers.peekable();
        while let Some(&next) = numbers.peek() {
            let block = self.id_block(next)?;
            let ids = decode(&block.bytes)?;
            let end = block.first + ids.len() as u32;
            if next >= end {
                return Err(damaged("a user has no id"));
            }
            while let Some(number) = numbers.next_if(|&number| number < end) {
                each(number, ids[(number - block.first) as usize])?;
            }
        }
        Ok(())
    }
}
