//! A payout job as a team would write it: it follows `rewards` by cursor, and pays each id once.

use std::collections::{BTreeMap, BTreeSet};

use tallyfold::error::Kind;

use crate::rig::Rig;

#[derive(Default)]
pub struct Job {
    /// Empty at the start.
    cursor: String,
    /// The ids since it last started without a cursor.
    read: BTreeSet<String>,
    /// The ids, by user.
    paid: BTreeMap<String, BTreeSet<String>>,
    /// Since the last page. Nothing else may make a cursor fail.
    pub was_resharded: bool,
    pub fresh_starts: usize,
}

impl Job {
    pub fn pay(&mut self, user: &str, id: &str) {
        self.paid.entry(user.to_owned()).or_default().insert(id.to_owned());
    }

    pub fn paid_to(&self, user: &str) -> BTreeSet<String> {
        self.paid.get(user).cloned().unwrap_or_default()
    }

    /// Returns the user of each row.
    pub fn pay_a_page(&mut self, rig: &Rig, limit: usize) -> Vec<String> {
        let answer = match rig.try_ask(&format!("rewards?limit={limit}&cursor={}", self.cursor)) {
            Ok(answer) => answer,
            Err(refusal) => {
                assert!(self.was_resharded && refusal.kind == Kind::Invalid, "{refusal}");
                self.read.clear();
                self.fresh_starts += 1;
                rig.ask(&format!("rewards?limit={limit}"))
            }
        };
        self.was_resharded = false;
        self.cursor = answer["cursor"].as_str().unwrap().to_owned();

        let mut users = Vec::new();
        for row in answer["rows"].as_array().unwrap() {
            let user = row["user_id"].as_str().unwrap();
            let id = row["id"].as_str().unwrap();
            assert!(self.read.insert(id.to_owned()), "the list has {row} twice");
            self.pay(user, id);
            users.push(user.to_owned());
        }
        assert!(users.len() <= limit, "{answer}");
        users
    }
}
