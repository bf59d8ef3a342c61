//! Removes an id's text and keeps its fingerprint, so that counts stay and a replay finds the same user.

use super::commit::Change;
use super::{Snapshot, ids, rejected};
use crate::codec;
use crate::error::Result;
use crate::event::{PackedId, Rejected};
use crate::fold::cell::{Addend, UserDelta, Users};
use crate::fold::{IdPage, Key, Space};

impl Change {
    pub(super) fn erase(&mut self, id: &str) -> Result<()> {
        let store = self.base.store.clone();
        let user = store.manifest.hash_key.fingerprint(id);
        let number = store.dictionary()?.read().get(user).expect("folding the command numbered the user");
        self.merge(Key::ERASED, UserDelta::of(vec![number]).encode());
        if u64::from(number) < self.base.outline.users {
            let page = self.base.id_page(number)?;
            let mut bytes = Vec::new();
            for (each, id) in (page.first..).zip(IdPage::ids(&page.bytes)?) {
                codec::append(&if each == number { PackedId::Erased(user) } else { id }, &mut bytes);
            }
            self.writes.put(ids::page_key(page.first), bytes);
            self.mark_stale(ids::page_key(page.first).into()..ids::page_key(page.first + 1).into());
        }

        for (key, mut record) in self.base.rejected()? {
            if record.mentions(id, user) {
                record.hide(Some(id));
                self.writes.put(key.encode(), rejected::encode(&record));
            }
        }
        self.mark_stale(Space::Rejected.bounds());
        Ok(())
    }
}

impl Snapshot {
    /// Keeps a replayed bad record from bringing an erased id back. Only fingerprints are left to compare, so
    /// this tries each quoted string, cell and word of the record.
    pub(super) fn hide_erased(&self, rejected: &mut Rejected) -> Result<()> {
        let erased = self.cell::<Users>(Key::ERASED)?;
        if erased.members.is_empty() {
            return Ok(());
        }
        let is_erased = |user| self.user_number(user).map(|number| number.is_some_and(|n| erased.members.contains(n)));
        if let Some(user) = rejected.user
            && is_erased(user)?
        {
            rejected.hide(None);
            return Ok(());
        }
        let text = rejected.plain_text();
        let cells = text.split(['"', ',', ';', '\t']);
        let words = text.split(|c: char| c.is_whitespace() || "\"\\,;|:{}[]=&/".contains(c));
        for piece in text.split('"').chain(cells).chain(words).filter(|piece| !piece.is_empty()) {
            let user = self.store.manifest.hash_key.fingerprint(piece);
            if is_erased(user)? && rejected.mentions(piece, user) {
                rejected.hide(Some(piece));
            }
        }
        Ok(())
    }
}
