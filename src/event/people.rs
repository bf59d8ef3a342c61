//! What a record tells of people: whose it is, which ids it links, its traits, and what tells its copies.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::fields::{Fields, ValueType};
use super::reject::Fault;
use super::role::Role;
use super::rules::Rules;
use super::{Fingerprint, InsertId, Link, Mapping, NONE, SideRef, TraitOffer, clean_value};
use crate::clock::Millis;

/// As the vendors that share ids name the call.
const CREATE_ALIAS: &str = "$create_alias";

/// The ids in one record.
#[derive(Default)]
pub(super) struct Ids<'a> {
    pub user: Option<&'a str>,
    /// With a user, the guest that is linked. Without, the guest whose event it is.
    pub guest: Option<Cow<'a, str>>,
    pub alias: Option<&'a str>,
}

/// Whose event a record is.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub id: Fingerprint,
    pub is_guest: bool,
}

/// The texts that a dry run shows, and that a batch does not keep.
#[derive(Default)]
pub(super) struct Shown {
    pub guest: Option<String>,
    pub linked: Vec<String>,
}

impl Mapping {
    /// A user's id as a record with it would be stored. `None` if that record would be rejected.
    pub fn stored_id<'a>(&self, text: &'a str) -> Option<&'a str> {
        let mut fields = Fields::new();
        fields.begin(text.as_bytes());
        fields.set(*self.slots(Role::UserId).list.first()?, ValueType::Text, text);
        let id = self.id(&fields, Role::UserId).ok()??;
        text.find(id).map(|start| &text[start..][..id.len()])
    }

    #[inline(always)]
    pub(super) fn ids<'a>(&self, fields: &'a Fields) -> Result<Ids<'a>, Fault> {
        let user = self.id(fields, Role::UserId)?;
        let Some(user) = user else {
            let guest = self.id(fields, Role::GuestId)?;
            return Ok(Ids { guest: guest.map(|guest| self.prefixed(guest)), ..Ids::default() });
        };
        // An id that cannot be read links nothing, and does not cost the user the event.
        let guest = self.id(fields, Role::GuestId).unwrap_or_default();
        let event = fields.first(self.slots(Role::Event)).map(|event| event.text);
        let has_alias =
            self.alias_events.as_ref().is_none_or(|events| events.iter().any(|name| Some(&**name) == event));
        let alias = if has_alias { self.id(fields, Role::AliasId).unwrap_or_default() } else { None };
        if self.conventions.shares_ids && self.names_guest(fields, user, guest) {
            if alias.is_none() {
                return Ok(Ids { guest: Some(user.into()), ..Ids::default() });
            }
            // A guest who makes an alias names its new account.
            if event == Some(CREATE_ALIAS) {
                return Ok(Ids { user: alias, guest: guest.map(Cow::from), alias: Some(user) });
            }
        }
        Ok(Ids { user: Some(user), guest: guest.map(Cow::from), alias })
    }

    /// Where users and guests share one field, whether `user` is a guest's id.
    fn names_guest(&self, fields: &Fields, user: &str, guest: Option<&str>) -> bool {
        if let Some(identified) = fields.first(self.slots(Role::Identified)) {
            return identified.text.eq_ignore_ascii_case("false");
        }
        guest == Some(user) || self.guest_prefix.as_ref().is_some_and(|prefix| user.starts_with(prefix))
    }

    /// A guest as a visitor, who is the same before and after signing in.
    pub(super) fn unprefixed<'a>(&self, guest: &'a str) -> &'a str {
        self.guest_prefix.as_ref().and_then(|prefix| guest.strip_prefix(prefix)).unwrap_or(guest)
    }

    /// A guest's id as the field `user_id` would have it.
    fn prefixed<'a>(&self, guest: &'a str) -> Cow<'a, str> {
        match &self.guest_prefix {
            Some(prefix) if !guest.starts_with(prefix) => format!("{prefix}{guest}").into(),
            _ => guest.into(),
        }
    }
}

impl Rules<'_> {
    /// `subject` is `None` for a visit by somebody who is neither a user nor a guest, and who has the hash `visitor`.
    pub(super) fn add_insert_id(
        &mut self,
        fields: &Fields,
        event: &str,
        subject: Option<Subject>,
        visitor: u64,
    ) -> SideRef {
        let Some(insert_id) = self.mapping.insert_id(fields) else { return SideRef::default() };
        let of_subject = match subject {
            Some(subject) => subject.id.0[usize::from(subject.is_guest)],
            None => visitor,
        };
        let seed = self.mapping.schema.hash_key.fingerprint(insert_id).0[0].wrapping_add(of_subject.rotate_left(1));
        self.batch.insert_ids.push(InsertId {
            key: Some(xxh3_64_with_seed(event.as_bytes(), seed)),
            second: self.second,
            arrived: (self.now / 1000) as u32,
            import: None,
            is_counted_here: true,
        });
        SideRef::to(self.batch.insert_ids.len() - 1)
    }

    /// For a record whose user's activity was just added.
    pub(super) fn add_links(&mut self, ids: &Ids, at: Millis) {
        let mapping = self.mapping;
        if let Some(guest) = &ids.guest {
            self.add_link(guest, false, at);
            // The vendor's older projects name a guest without the prefix, and its newer ones with it.
            if let Cow::Owned(prefixed) = mapping.prefixed(guest) {
                self.add_link(&prefixed, false, at);
            }
        }
        if let Some(alias) = ids.alias {
            self.add_link(alias, true, at);
        }
    }

    fn add_link(&mut self, id: &str, is_alias: bool, at: Millis) {
        let activity = self.batch.activity.last().expect("a link has a user");
        let linked = self.mapping.schema.hash_key.fingerprint(id);
        let shares_ids = self.mapping.conventions.shares_ids;
        let is_own_id = linked == activity.user;
        if is_own_id && shares_ids {
            return;
        }
        self.batch.links.push(Link {
            id: linked,
            is_alias: (is_alias || shares_ids) && !is_own_id,
            user: activity.user,
            user_id: activity.id,
            at,
            insert_id: activity.insert_id,
        });
        if let Some(shown) = &mut self.shown {
            shown.linked.push(id.into());
        }
    }

    pub(super) fn add_offers(&mut self, fields: &Fields, subject: Subject, at: Millis, insert_id: SideRef) {
        let mapping = self.mapping;
        let kind = fields.first(mapping.slots(Role::Kind)).or(fields.first(mapping.slots(Role::Event)));
        if kind.is_some_and(|kind| mapping.group_events.iter().any(|name| name == kind.text)) {
            return;
        }
        for (name, slots) in (0..).zip(&self.mapping.traits) {
            // A value that cannot be kept does not cost the event.
            let Some(value) = fields.find(slots, |value| value.value_type != ValueType::Nested) else { continue };
            let value = clean_value(value.text);
            if !value.contains('\0') && value != NONE {
                let value = self.batch.keep(&value);
                self.batch.offers.push(TraitOffer {
                    subject: subject.id,
                    is_guest: subject.is_guest,
                    name,
                    value,
                    at,
                    insert_id,
                });
            }
        }
    }
}
