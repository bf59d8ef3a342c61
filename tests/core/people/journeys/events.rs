//! The model's records as events of people.

use std::collections::BTreeMap;

use super::windows::Time;
use crate::naive::NONE;
use crate::people::model::Model;
use crate::people::record::Payment;
use crate::people::view::View;

/// They sort by their fields in turn, which is the order of events within one millisecond.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub time: Time,
    pub name: &'static str,
    pub platform: &'static str,
    /// Only a visit has one.
    pub page: Option<String>,
    pub payment: Option<Payment>,
    pub person: String,
    /// Those of its person.
    traits: BTreeMap<&'static str, &'static str>,
    /// Then it is in no timeline, and only its revenue is left.
    is_erased: bool,
}

impl Event {
    /// Its value of a `by`.
    pub fn value(&self, by: &str) -> &str {
        match by {
            "event" => self.name,
            "platform" => self.platform,
            "entry_page" | "exit_page" => self.page.as_deref().unwrap_or(NONE),
            _ => self.traits.get(by.strip_prefix("trait:").unwrap()).copied().unwrap_or(NONE),
        }
    }
}

/// In order. `view` is that of people.
pub fn events_of(model: &Model, view: &View) -> Vec<Event> {
    let persons = model.persons();
    let mut events = Vec::new();
    for counted in model.counted.iter().filter(|counted| !counted.is_forgotten) {
        let record = &counted.record;
        let person = persons.name(&record.subject().unwrap());
        let mut traits = BTreeMap::new();
        for (&name, values) in &view.traits {
            if let Some(&value) = values.get(&person) {
                traits.insert(name, value);
            }
        }
        let is_by_erased_user = record.user.as_ref().is_some_and(|user| model.erased.contains(user));
        let is_erased = is_by_erased_user || model.erased.contains(&person);
        events.push(Event {
            time: record.time,
            name: record.name,
            platform: record.platform,
            page: record.page.clone(),
            payment: record.payment,
            person,
            traits,
            is_erased,
        });
    }
    events.sort();
    events
}

/// By person, in order.
pub fn timelines_of(events: &[Event]) -> BTreeMap<String, Vec<Event>> {
    let mut timelines: BTreeMap<String, Vec<Event>> = BTreeMap::new();
    for event in events.iter().filter(|event| !event.is_erased) {
        timelines.entry(event.person.clone()).or_default().push(event.clone());
    }
    timelines
}
