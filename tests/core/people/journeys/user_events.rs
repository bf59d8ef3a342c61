//! A person's events, newest first.

use chrono::SecondsFormat;
use serde_json::{Value, json};
use tallyfold::error::Kind;

use super::events::Event;
use super::exam::Exam;
use crate::naive::NONE;
use crate::people::record::Id;

fn row(event: &Event) -> Value {
    let mut row = json!({
        "ts": event.time.to_utc().to_rfc3339_opts(SecondsFormat::Millis, true),
        "event": event.name,
        "page": event.page,
        "revenue": event.payment.map(|payment| payment.micros as f64 / 1e6),
        "currency": event.payment.map(|payment| payment.currency),
    });
    if event.platform != NONE {
        row["dimensions"] = json!({ "platform": event.platform });
    }
    row
}

impl Exam<'_> {
    pub fn check_user_events(&mut self) {
        let range = self.some_range("day", 10);
        let dice = &mut self.world.dice;
        let user = if dice.one_in(2) { dice.id() } else { dice.linking_user() };
        let limit: usize = dice.pick(&[1, 3, 100]);
        let question = format!("user-events?id={user}&{}&limit={limit}", range.query());

        let model = &self.world.model;
        if model.erased.contains(&user) || !model.users().contains(&user) {
            let kind = self.world.rig.try_ask(&question).err().map(|error| error.kind);
            assert_eq!(kind, Some(Kind::NotFound), "{}: {question}", self.world.place());
            return;
        }
        let window = range.whole();
        if !self.knows(window.start, window.end) {
            return;
        }
        let person = model.persons().name(&Id::User(user));
        let timeline = self.timelines.get(&person).cloned().unwrap_or_default();
        let newest_first = timeline.iter().rev().filter(|event| window.contains(event.time));
        let rows: Vec<Value> = newest_first.take(limit).map(row).collect();
        self.world.compare(&question, &json!({ "rows": rows }), &self.ask(&question));
    }
}
