//! What the histories have to get to, so that a change to their generator cannot make them easy unnoticed.

use super::model::{Model, contenders};
use super::record::{Id, Record, TRAITS};
use crate::naive::EXCLUDED;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Case {
    GuestSignedUp,
    SharedDevice,
    TieOfLinks,
    /// It had followed another user at an earlier question.
    IdMoved,
    AliasFollows,
    AliasOfUnseenUser,
    AliasOfItself,
    AliasSetAside,
    CycleOfAliases,
    ExcludedEventLinks,
    TieOfTraits,
    ErasedWithFollowers,
    ErasedAlias,
    RepeatAcrossMidnight,
    RepeatWithoutCache,
    RepeatOnSeveralShards,
    RepeatTooLate,
    CommitAsFile,
    ExpiredOnSeveralShards,
    ReshardBeforeHandover,
    ForgetBeforeHandover,
    ExportLeftOutGuests,
    TraitsOfUsersOnSeveralShards,
}

impl Case {
    pub const ALL: [Self; 23] = [
        Self::GuestSignedUp,
        Self::SharedDevice,
        Self::TieOfLinks,
        Self::IdMoved,
        Self::AliasFollows,
        Self::AliasOfUnseenUser,
        Self::AliasOfItself,
        Self::AliasSetAside,
        Self::CycleOfAliases,
        Self::ExcludedEventLinks,
        Self::TieOfTraits,
        Self::ErasedWithFollowers,
        Self::ErasedAlias,
        Self::RepeatAcrossMidnight,
        Self::RepeatWithoutCache,
        Self::RepeatOnSeveralShards,
        Self::RepeatTooLate,
        Self::CommitAsFile,
        Self::ExpiredOnSeveralShards,
        Self::ReshardBeforeHandover,
        Self::ForgetBeforeHandover,
        Self::ExportLeftOutGuests,
        Self::TraitsOfUsersOnSeveralShards,
    ];
}

pub fn cases_of_links(model: &Model) -> Vec<Case> {
    let persons = model.persons();
    let (users, guests) = (model.users(), model.guests());
    let mut cases = Vec::new();
    for (id, user) in &persons.follows {
        match id {
            Id::Guest(guest) if guests.contains(guest) => cases.push(Case::GuestSignedUp),
            Id::Guest(_) => continue,
            Id::User(alias) if model.erased.contains(alias) => cases.push(Case::ErasedAlias),
            Id::User(alias) if users.contains(alias) => cases.push(Case::AliasFollows),
            Id::User(_) => cases.push(Case::AliasOfUnseenUser),
        }
        if model.erased.contains(user) {
            cases.push(Case::ErasedWithFollowers);
        }
        let earliest = persons.links.iter().filter(|link| link.id == *id).map(|link| link.time).min();
        for loser in persons.links.iter().filter(|link| link.id == *id && link.user != *user) {
            cases.push(if Some(loser.time) == earliest { Case::TieOfLinks } else { Case::SharedDevice });
        }
    }
    if persons.aliases_set_aside > 0 {
        cases.push(Case::AliasSetAside);
    }
    cases
}

pub fn cases_of_records(model: &Model) -> Vec<Case> {
    let mut cases = Vec::new();
    for record in model.records().filter(|record| !record.links().is_empty()) {
        if record.name == EXCLUDED {
            cases.push(Case::ExcludedEventLinks);
        }
        let turns_it_round = |other: &Record| other.user == record.alias && other.alias == record.user;
        if record.alias == record.user {
            cases.push(Case::AliasOfItself);
        } else if record.alias.is_some() && model.records().any(turns_it_round) {
            cases.push(Case::CycleOfAliases);
        }
    }
    for each in TRAITS {
        if model.offers(each.name).values().any(|offers| contenders(offers, each).len() > 1) {
            cases.push(Case::TieOfTraits);
        }
    }
    cases
}

/// Before the model receives `record`.
pub fn cases_of_arrival(model: &Model, record: &Record) -> Vec<Case> {
    let mut cases = Vec::new();
    for first in model.counted.iter().filter(|first| !first.is_forgotten && record.is_copy_of(&first.record)) {
        if !model.remembers_insert_id(first) {
            cases.push(Case::RepeatTooLate);
        } else if first.record.time.date_naive() != record.time.date_naive() {
            cases.push(Case::RepeatAcrossMidnight);
        }
    }
    cases
}
