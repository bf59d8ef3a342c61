//! Whom each id follows, worked out from all links at once.

use std::collections::BTreeMap;

use super::record::{Id, Link, Record};
use crate::naive::Set;

/// Starts the name of a person who is a guest. Any other has the id of its user.
pub const GUEST: &str = "guest:";

pub struct Persons {
    pub links: Vec<Link>,
    pub follows: BTreeMap<Id, String>,
    /// The users who have a link and follow nobody, as another id is linked to them.
    pub aliases_set_aside: usize,
}

impl Persons {
    pub fn of<'a>(records: impl Iterator<Item = &'a Record>) -> Self {
        let mut links: Vec<Link> = records.flat_map(Record::links).collect();
        links.sort_by_key(|link| (link.time, link.user.clone()));
        let mut follows = BTreeMap::new();
        let mut linked_to = Set::new();
        for link in &links {
            follows.entry(link.id.clone()).or_insert_with(|| link.user.clone());
            linked_to.insert(link.user.clone());
        }
        let mut aliases_set_aside = 0;
        for user in linked_to {
            if follows.remove(&Id::User(user)).is_some() {
                aliases_set_aside += 1;
            }
        }
        Self { links, follows, aliases_set_aside }
    }

    pub fn name(&self, id: &Id) -> String {
        if let Some(user) = self.follows.get(id) {
            return user.clone();
        }
        match id {
            Id::User(user) => user.clone(),
            Id::Guest(guest) => format!("{GUEST}{guest}"),
        }
    }
}
