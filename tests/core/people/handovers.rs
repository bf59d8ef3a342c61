//! Handovers that come twice or late. Three shards must still answer as one does.

use serde_json::{Value, json};
use tallyfold::event::{AddressedHandover, Batch};

use crate::rig::{Rig, instant};

const NOW: &str = "2026-03-10T12:00:00Z";
const CONFIG: &str = "who = 'people'\ntraits.channel = 'first'";
/// Enough that guests and their users are on every mix of shards.
const GUESTS: usize = 20;
const ASKED: [&str; 7] = [
    "active?from=2026-03-08&to=today",
    "active?from=2026-03-08&to=today&by=trait:channel",
    "active?from=2026-03-09&to=2026-03-09&period=hour",
    "active?from=2026-03&period=month&event=browse",
    "lifecycle?from=2026-03-08&to=today",
    "segment?q=trait(channel=ads)",
    "online",
];

struct Stores {
    one: Rig,
    many: Rig,
}

impl Stores {
    /// Each guest has landed on 8 March, and browsed on the 9th.
    fn with_guests() -> Self {
        let stores = Self { one: Rig::new(CONFIG, NOW), many: Rig::sharded(CONFIG, instant(NOW), 3).with_hash_key(1) };
        stores.post_for_each_guest(|_| json!({ "ts": "2026-03-08T10:00:00Z", "event": "land", "channel": "ads" }));
        stores.post_for_each_guest(|_| json!({ "ts": "2026-03-09T10:00:00Z", "event": "browse" }));
        stores
    }

    /// Hands nothing over.
    fn post_for_each_guest(&self, record_of: impl Fn(usize) -> Value) {
        let mut records = Vec::new();
        for guest in 0..GUESTS {
            let mut record = record_of(guest);
            record["guest_id"] = json!(format!("g{guest}"));
            records.push(record);
        }
        for rig in [&self.one, &self.many] {
            rig.service().ingest(rig.decode(records.clone())).unwrap();
        }
    }

    /// Links each guest to a user of its own.
    fn link(&self, prefix: &str, ts: &str) {
        self.post_for_each_guest(|guest| json!({ "ts": ts, "user_id": format!("{prefix}{guest}") }));
    }

    /// Empties the outboxes, and delivers nothing.
    fn take_handovers(&self) -> Vec<AddressedHandover> {
        let mut handovers = Vec::new();
        for open_shard in self.many.service().shards.local() {
            let mut take = |batch: Batch| {
                handovers.extend(batch.handovers);
                Ok(())
            };
            while open_shard.hand_over(&mut take).unwrap() {}
        }
        assert!(!handovers.is_empty());
        handovers
    }

    fn deliver(&self, handovers: &[AddressedHandover]) {
        self.many.service().shards.submit(Batch { handovers: handovers.to_vec(), ..Batch::default() }).unwrap();
    }

    #[track_caller]
    fn check(&self) {
        for question in ASKED {
            let (of_one, of_many) = (self.one.ask(question), self.many.ask(question));
            for field in ["rows", "total", "users"] {
                assert_eq!(of_many[field], of_one[field], "{question}");
            }
        }
        self.many.check_stores();
    }
}

#[test]
fn a_handover_that_comes_twice_changes_nothing() {
    let mut stores = Stores::with_guests();
    stores.link("u", NOW);
    let handovers = stores.take_handovers();
    stores.deliver(&handovers);
    stores.check();
    stores.many.restart();
    stores.deliver(&handovers);
    stores.check();
    assert_eq!(stores.many.column(ASKED[0], "users"), json!([GUESTS, GUESTS, GUESTS]));
}

#[test]
fn a_handover_that_a_later_one_has_overtaken_changes_nothing() {
    let stores = Stores::with_guests();
    stores.link("u", NOW);
    let overtaken = stores.take_handovers();
    stores.link("v", "2026-03-10T11:00:00Z");
    stores.many.hand_over();
    stores.deliver(&overtaken);
    stores.check();
}

#[test]
fn a_handover_that_comes_after_a_forget_does_not_bring_the_day_back() {
    let stores = Stores::with_guests();
    stores.link("u", NOW);
    let handovers = stores.take_handovers();
    stores.one.forget("2026-03-09").unwrap();
    stores.many.forget("2026-03-09").unwrap();
    stores.deliver(&handovers);
    stores.check();
    assert_eq!(stores.many.column(ASKED[0], "users"), json!([GUESTS, 0, GUESTS]));
}

#[test]
fn a_guest_counts_once_if_the_loser_of_a_tie_is_erased_before_the_handover() {
    let stores = Stores::with_guests();
    stores.link("v", NOW);
    stores.many.hand_over();
    stores.link("u", NOW);
    for guest in 0..GUESTS {
        stores.one.erase(&format!("v{guest}"));
        stores.many.erase(&format!("v{guest}"));
    }
    stores.many.hand_over();
    stores.check();
}
