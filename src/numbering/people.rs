//! Numbers guests, and decides whom each id follows.
//!
//! # Why the order of arrival does not matter
//!
//! An [`Identity`] only ever takes a link that is earlier than the one it has, and its flags are only ever set. Whom
//! it follows is a function of that. It needs one thing from outside: the number of the user with its id, and whether
//! that user is a target of links. Whichever of the two comes second looks the other up.

use croaring::Bitmap;
use foldhash::HashMap;
use parking_lot::RwLock;

use super::handover::{CellPlace, HandedLink, Handover, Leaver, Member};
use super::identities::Identities;
use super::{
    ArrivedCell, ArrivedEvent, Committed, Dictionary, EventSeries, FIRST_GUEST, Facts, Follow, Identity, OfferFact,
    SeriesTable, Side, StoredPeople, WinningLink,
};
use crate::cell::CellKind;
use crate::error::{Result, damaged};
use crate::event::{Batch, Fingerprint, HashKey, IdKey, Link, Pace, PackedId};
use crate::limits;
use crate::shape::ShardNumber;

pub(super) struct People<'a> {
    dictionary: &'a RwLock<Dictionary>,
    hash_key: HashKey,
    shard: ShardNumber,
    identities: Identities,
    /// Some identity waits for its user.
    has_aliases: bool,
    guest_numbers: u32,
    /// The users to whom another id is linked.
    targets: Bitmap,
    /// The users of other shards that have a number here, because a link names them.
    foreign: Bitmap,
    /// The users that follow one of those.
    leaving_users: Bitmap,
    /// The ids of the users of winning links who are not committed yet, in case of a tie.
    new_ids: HashMap<u32, Option<Box<str>>>,
}

impl<'a> People<'a> {
    pub fn new(
        dictionary: &'a RwLock<Dictionary>,
        hash_key: HashKey,
        shard: ShardNumber,
        stored: StoredPeople,
        memory_bytes: usize,
    ) -> Self {
        Self {
            dictionary,
            hash_key,
            shard,
            identities: Identities::new(stored.has_identities, memory_bytes),
            has_aliases: stored.has_aliases,
            guest_numbers: stored.guest_numbers,
            targets: stored.targets,
            foreign: stored.foreign,
            leaving_users: stored.leaving_users,
            new_ids: HashMap::default(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.identities.is_full()
    }

    /// When a delta is sealed. The store has `users`, without that delta.
    pub fn on_seal(&mut self, users: u32) {
        self.new_ids.retain(|&user, _| user >= users);
        if self.is_full() {
            self.identities.start_generation();
        }
    }

    fn is_home(&self, key: IdKey) -> bool {
        key.is_at_home_on(self.shard)
    }

    fn is_foreign(&self, user: Option<u32>) -> bool {
        user.is_some_and(|user| self.foreign.contains(user))
    }

    /// Before the batch's guests and links are numbered.
    pub fn recall(&mut self, batch: &Batch, committed: &dyn Committed) -> Result<()> {
        // Live events do not wait for a filter to be made.
        if batch.pace == Pace::Backlog {
            self.identities.renew_filter(self.guest_numbers as usize, committed)?;
        }
        let shard = self.shard;
        let linked = batch.links.iter().map(|link| IdKey::from(link.id));
        let linked = linked.filter(|key| key.is_at_home_on(shard));
        self.identities.recall(batch.guests.iter().map(|event| event.guest.into()).chain(linked), committed)
    }

    #[inline]
    pub fn prefetch(&self, id: Fingerprint) {
        self.identities.prefetch(id.into());
    }

    /// Every change of an identity goes through here, which tells the key spaces what follows from it.
    #[inline(always)]
    fn replace(&mut self, key: IdKey, before: Identity, after: Identity, facts: &mut Facts) {
        if before != after {
            self.note_change(key, before, after, facts);
        }
    }

    fn note_change(&mut self, key: IdKey, before: Identity, after: Identity, facts: &mut Facts) {
        self.identities.set(key, after);
        facts.identities.push((key, after));
        self.has_aliases |= after.concerns_user();
        let is_home = self.is_home(key);
        if is_home {
            facts.id_counts.add(after.counts().since(before.counts()));
        }
        for side in Side::BOTH {
            let Some(number) = after.number(side) else { continue };
            let former = before.follows(side, is_home);
            let user = after.follows(side, is_home);
            if former == user {
                continue;
            }
            facts.follows.push(Follow { number, user });
            if !is_home {
                continue;
            }
            if side == Side::User && self.is_foreign(user) {
                self.leaving_users.add(number);
            } else if side == Side::User {
                self.leaving_users.remove(number);
            }
            // A side that had no number has no history.
            if before.number(side).is_some() || side == Side::User {
                let former_user = former.filter(|_| self.is_foreign(former));
                if former_user.is_some() || self.is_foreign(user) {
                    facts.leavers.push(Leaver { key, second: None, former_user });
                }
            }
        }
    }

    fn next_guest_number(&mut self) -> u32 {
        let number = FIRST_GUEST.checked_add(self.guest_numbers).filter(|&number| number != super::NOBODY);
        self.guest_numbers += 1;
        number.expect("a shard has fewer than 2^31 guests")
    }

    /// Gives an identity the user of its id, if that has been seen.
    fn find_user(&self, id: Fingerprint, identity: &mut Identity) {
        if identity.user.is_none() && identity.concerns_user() {
            identity.user = self.dictionary.read().get(id);
            identity.is_target = identity.user.is_some_and(|user| self.targets.contains(user));
        }
    }

    /// For an event of a guest.
    pub fn number_guest(
        &mut self,
        id: Fingerprint,
        second: u32,
        facts: &mut Facts,
        committed: &dyn Committed,
    ) -> Result<u32> {
        let key = id.into();
        let before = self.identities.get(key, committed)?;
        let mut after = before;
        let number = match before.guest {
            Some(number) => number,
            None => self.next_guest_number(),
        };
        after.guest = Some(number);
        if !after.is_shared && facts.batch.conventions.as_ref().is_some_and(|conventions| conventions.shares_ids) {
            after.is_shared = true;
            self.find_user(id, &mut after);
        }
        self.replace(key, before, after, facts);
        if self.shard.of > 1 && self.is_foreign(after.follows(Side::Guest, true)) {
            facts.leavers.push(Leaver { key, second: Some(second), former_user: None });
        }
        Ok(number)
    }

    /// The number of a user, who may be another shard's.
    pub fn number_user<'b>(&mut self, fingerprint: Fingerprint, id: PackedId<'b>, facts: &mut Facts<'b>) -> u32 {
        let (number, is_new) = self.dictionary.write().number(fingerprint);
        if is_new {
            facts.new_users.push(super::NewUser { number, fingerprint, id });
        }
        // Not only a new one: format 1 numbered every erased user on the first shard.
        if !self.is_home(fingerprint.into()) && self.foreign.add_checked(number) {
            facts.foreign_users.push(number);
        }
        number
    }

    /// The earlier of two links or, in a tie, the one whose user's id sorts first. An erased id that stands stays.
    fn earlier(
        &mut self,
        standing: Option<WinningLink>,
        mut offered: WinningLink,
        id: PackedId,
        committed: &dyn Committed,
    ) -> Result<Option<WinningLink>> {
        let text = || id.with_text(|text| Box::<str>::from(text)).ok();
        if let Some(standing) = standing {
            if offered.at() > standing.at() || (offered.at() == standing.at() && offered.user == standing.user) {
                return Ok(Some(standing));
            }
            if offered.at() == standing.at() {
                let standing_id = match self.new_ids.get(&standing.user) {
                    Some(id) => id.clone(),
                    None => committed.user_id(standing.user)?.map(Box::from),
                };
                if standing_id <= text() {
                    return Ok(Some(standing));
                }
                offered.ties = standing.ties.saturating_add(1);
            }
        }
        if offered.user >= committed.users() {
            self.new_ids.entry(offered.user).or_insert_with(text);
        }
        Ok(Some(offered))
    }

    /// In a cluster, a link comes to the shard of the id and to that of the user, and each does its own part.
    pub fn link(&mut self, link: &Link, facts: &mut Facts, committed: &dyn Committed) -> Result<()> {
        let user_id = PackedId::Text(facts.batch.read(link.user_id));
        let known = self.dictionary.read().get(link.user);
        let user = match known {
            Some(user) if self.is_home(link.user.into()) => user,
            _ => self.number_user(link.user, PackedId::pack(facts.batch.read(link.user_id)), facts),
        };
        if self.is_home(link.user.into()) && self.targets.add_checked(user) {
            facts.targets.push(user);
            self.update_user(link.user, user, facts, committed)?;
        }
        let key = link.id.into();
        if !self.is_home(key) {
            return Ok(());
        }
        let before = self.identities.get(key, committed)?;
        let mut after = before;
        let offered = WinningLink::new(link.at, user);
        after.link = self.earlier(before.link, offered, user_id, committed)?;
        if link.is_alias {
            after.alias = self.earlier(before.alias, offered, user_id, committed)?;
            if before.alias.is_none() {
                self.find_user(link.id, &mut after);
            }
        }
        // Past a crowd, the count would only cost a write for each event.
        if (before.link.is_none() || before.last_user != user) && u32::from(before.hands) < limits::CROWD {
            after.last_user = user;
            after.hands += 1;
        }
        self.replace(key, before, after, facts);
        Ok(())
    }

    /// For a user who is new, or has become a target.
    fn update_user(&mut self, id: Fingerprint, user: u32, facts: &mut Facts, committed: &dyn Committed) -> Result<()> {
        if !self.has_aliases || !self.is_home(id.into()) {
            return Ok(());
        }
        let before = self.identities.get(id.into(), committed)?;
        if before.concerns_user() {
            let after = Identity { user: Some(user), is_target: self.targets.contains(user), ..before };
            self.replace(id.into(), before, after, facts);
        }
        Ok(())
    }

    /// Takes in ids from another shard.
    pub fn receive<'b>(
        &mut self,
        handover: Handover<'b>,
        series: &RwLock<SeriesTable>,
        facts: &mut Facts<'b>,
        committed: &dyn Committed,
    ) -> Result<()> {
        for id in &handover.ids {
            let before = self.identities.get(id.key, committed)?;
            let after = Identity {
                link: self.newer_word(before.link, id.link, facts),
                alias: self.newer_word(before.alias, id.alias, facts),
                is_target: before.is_target || id.is_target,
                ..before
            };
            self.replace(id.key, before, after, facts);
        }
        for cell in &handover.cells {
            let place = match &cell.place {
                CellPlace::Window(window, of) => CellPlace::Window(*window, series.write().intern(of.clone())),
                CellPlace::Minute(minute) => CellPlace::Minute(*minute),
            };
            let mut members = Vec::with_capacity(cell.members.len());
            for &member in &cell.members {
                members.push(self.number_member(&handover, member, facts, committed)?);
            }
            facts.arrived_cells.push(ArrivedCell { place, members, forgets: handover.forgets });
        }
        let mut of_events = Vec::new();
        for leaf in &handover.leaves {
            let mut table = series.write();
            let leaf = table.intern(leaf.clone());
            let event =
                *table.totals(leaf, CellKind::Traffic).first().ok_or_else(|| damaged("a handed event has no leaf"))?;
            of_events.push(EventSeries { leaf, event, makes_active: false });
        }
        for &event in &handover.events {
            let number = self.number_member(&handover, event.member, facts, committed)?;
            let series = *of_events.get(event.leaf as usize).ok_or_else(|| damaged("a handed event has no leaf"))?;
            facts.arrived_events.push(ArrivedEvent { number, series, event, forgets: handover.forgets });
        }
        for offer in &handover.offers {
            let number = self.number_member(&handover, offer.member, facts, committed)?;
            facts.offers.push(OfferFact { number, name: offer.name, at: offer.at, value: offer.value });
        }
        facts.arrived_days.push(super::ArrivedDays { days: handover.days, forgets: handover.forgets });
        Ok(())
    }

    /// Of two links that an id's home has sent, the one that it came to later.
    fn newer_word<'b>(
        &mut self,
        standing: Option<WinningLink>,
        handed: Option<HandedLink<'b>>,
        facts: &mut Facts<'b>,
    ) -> Option<WinningLink> {
        let Some(HandedLink { at, ties, user: id }) = handed else { return standing };
        if standing.is_some_and(|standing| at > standing.at() || (at == standing.at() && ties <= standing.ties)) {
            return standing;
        }
        let mut link = WinningLink::new(at, self.number_user(id.fingerprint(&self.hash_key), id, facts));
        link.ties = ties;
        Some(link)
    }

    fn number_member(
        &mut self,
        handover: &Handover,
        member: Member,
        facts: &mut Facts,
        committed: &dyn Committed,
    ) -> Result<u32> {
        let id = handover.ids.get(usize::from(member.id)).ok_or_else(|| damaged("a handover names no id"))?;
        let before = self.identities.get(id.key, committed)?;
        if let Some(number) = before.number(member.side) {
            return Ok(number);
        }
        let number = self.next_guest_number();
        let after = match member.side {
            Side::Guest => Identity { guest: Some(number), ..before },
            Side::User => Identity { user: Some(number), ..before },
        };
        self.replace(id.key, before, after, facts);
        Ok(number)
    }

    /// At the end of a batch, once all its users have their numbers.
    pub fn finish(&mut self, facts: &mut Facts, committed: &dyn Committed) -> Result<()> {
        if self.has_aliases {
            for index in 0..facts.new_users.len() {
                let user = &facts.new_users[index];
                self.update_user(user.fingerprint, user.number, facts, committed)?;
            }
        }
        facts.guest_numbers = self.guest_numbers;
        Ok(())
    }

    /// For an event or a trait of a user.
    pub fn note_if_leaving(&self, id: Fingerprint, user: u32, second: u32, facts: &mut Facts) {
        if self.leaving_users.contains(user) {
            facts.leavers.push(Leaver { key: id.into(), second: Some(second), former_user: None });
        }
    }

    pub fn has_leaving_users(&self) -> bool {
        !self.leaving_users.is_empty()
    }
}
