//! A record as it is sent, and what the definitions read from it.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta};
use chrono_tz::Tz;
use serde_json::{Value, json};

use crate::naive::{EXCLUDED, NONE, Visit};

pub const EVENTS: [&str; 3] = ["login", "buy", EXCLUDED];
/// The event that a rule drops.
pub const DROPPED: &str = "spam";
/// The event that does not keep a session from being a bounce.
pub const PASSIVE: &str = "ping";
pub const PLATFORMS: [&str; 3] = ["ios", "web", NONE];
pub const FLAG: &str = "vip";

#[derive(Clone, Copy)]
pub struct Trait {
    pub name: &'static str,
    /// Otherwise the latest value stands.
    pub keeps_first: bool,
    pub values: [&'static str; 3],
}

pub const TRAITS: [Trait; 2] = [
    Trait { name: "channel", keeps_first: true, values: ["ads", "mail", "search"] },
    Trait { name: "plan", keeps_first: false, values: ["free", "pro", "team"] },
];

/// Guest 17 is not user 17.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Id {
    Guest(String),
    User(String),
}

pub struct Link {
    pub id: Id,
    pub user: String,
    pub time: DateTime<Tz>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Payment {
    /// In millionths.
    pub micros: i64,
    pub currency: &'static str,
}

#[derive(Clone)]
pub struct Record {
    pub time: DateTime<Tz>,
    pub name: &'static str,
    pub user: Option<String>,
    pub guest: Option<String>,
    pub alias: Option<String>,
    pub visitor: Option<String>,
    pub page: Option<String>,
    pub insert_id: Option<String>,
    pub platform: &'static str,
    pub traits: BTreeMap<&'static str, &'static str>,
    pub payment: Option<Payment>,
    /// Then it is no event.
    pub sets_flag: bool,
}

impl Record {
    /// `None` for a visit by somebody who is neither a user nor a guest.
    pub fn subject(&self) -> Option<Id> {
        match &self.user {
            Some(user) => Some(Id::User(user.clone())),
            None => self.guest.clone().map(Id::Guest),
        }
    }

    pub fn visit(&self) -> Option<Visit> {
        let page = self.page.clone()?;
        let visitor = self.visitor.as_ref().or(self.guest.as_ref()).or(self.user.as_ref())?;
        Some(Visit { visitor: visitor.clone(), page })
    }

    /// Those that it makes if it is counted as an event.
    pub fn links(&self) -> Vec<Link> {
        let Some(user) = &self.user else { return Vec::new() };
        let mut ids = Vec::new();
        if let Some(guest) = &self.guest {
            ids.push(Id::Guest(guest.clone()));
        }
        if let Some(alias) = &self.alias {
            ids.push(Id::Guest(alias.clone()));
            if alias != user {
                ids.push(Id::User(alias.clone()));
            }
        }
        ids.into_iter().map(|id| Link { id, user: user.clone(), time: self.time }).collect()
    }

    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.insert_id.is_some()
            && self.insert_id == other.insert_id
            && self.name == other.name
            && self.subject() == other.subject()
            && (self.subject().is_some() || self.visitor == other.visitor)
            && (self.time - other.time).abs() < TimeDelta::hours(1)
    }

    /// `serial` makes each line differ, so that no import takes it for one that it has had.
    pub fn to_json(&self, serial: usize) -> Value {
        let mut json = json!({ "serial": serial, "ts": self.time.to_rfc3339(), "event": self.name });
        let texts = [
            ("user_id", &self.user),
            ("guest_id", &self.guest),
            ("alias_id", &self.alias),
            ("visitor_id", &self.visitor),
            ("page", &self.page),
            ("insert_id", &self.insert_id),
        ];
        for (field, text) in texts {
            if let Some(text) = text {
                json[field] = json!(text);
            }
        }
        if self.platform != NONE {
            json["platform"] = json!(self.platform);
        }
        for (&name, &value) in &self.traits {
            json[name] = json!(value);
        }
        if let Some(Payment { micros, currency }) = self.payment {
            let amount = micros as f64 / 1e6;
            json["revenue"] = if serial.is_multiple_of(2) { json!(amount) } else { json!(format!("{amount:.6}")) };
            if currency != NONE {
                json["currency"] = json!(currency);
            }
        }
        if self.sets_flag {
            json["set_flag"] = json!(FLAG);
        }
        json
    }
}
