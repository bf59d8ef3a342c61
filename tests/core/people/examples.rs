//! Warnings, bad input, and what must never be stored.

use serde_json::{Value, json};
use tallyfold::limits;

use crate::rig::{Rig, instant};

const NOW: &str = "2026-03-10T12:00:00Z";
const EARLIER: &str = "2026-03-10T09:00:00Z";
const TRAITS: &str = "traits = { channel = 'first', plan = 'latest' }";
const CROWD: u64 = 3000;

/// A store of one shard, and one of two.
fn rigs(config: &str) -> [Rig; 2] {
    [1, 2].map(|shards| Rig::sharded(config, instant(NOW), shards).with_hash_key(1))
}

fn total(rig: &Rig, who: &str) -> Value {
    rig.ask(&format!("active?from=today&who={who}"))["total"].clone()
}

fn is_stored(rig: &Rig, text: &str) -> bool {
    let holds_it = |bytes: &[u8]| bytes.windows(text.len()).any(|part| part == text.as_bytes());
    let mut is_found = false;
    for open_shard in rig.service().shards.local() {
        let look = |key: &[u8], value: &[u8]| {
            is_found |= holds_it(key) || holds_it(value);
            Ok(())
        };
        open_shard.snapshot().scan_all(look).unwrap();
    }
    is_found
}

#[test]
fn a_zero_that_is_only_due_to_guests_has_a_warning() {
    for rig in rigs("") {
        rig.post([
            json!({ "ts": NOW, "guest_id": "g", "event": "browse" }),
            json!({ "ts": NOW, "guest_id": "g", "event": "buy" }),
            json!({ "ts": NOW, "user_id": "ann", "event": "buy" }),
        ]);
        let of_users = rig.ask("active?from=today&event=browse");
        assert_eq!(of_users["total"], json!({ "users": 0, "events": 0 }));
        assert!(of_users["warnings"].to_string().contains("who=people"), "{of_users}");
        for query in ["from=today&event=browse&who=people", "from=today&event=buy"] {
            let answer = rig.ask(&format!("active?{query}"));
            assert_eq!(answer["total"], json!({ "users": 1, "events": 1 }), "{query}");
            assert_eq!(answer.get("warnings"), None, "{query}");
        }
        assert_eq!(rig.ask("active?from=yesterday&to=yesterday&event=browse").get("warnings"), None);
    }
}

#[test]
fn the_setting_says_who_is_counted_unless_the_question_does() {
    for rig in rigs("who = 'people'") {
        rig.post([json!({ "ts": NOW, "guest_id": "17" }), json!({ "ts": NOW, "user_id": "17" })]);
        assert_eq!(rig.ask("online")["users"], 2);
        assert_eq!(rig.ask("online?who=users")["users"], 1);
    }
}

#[test]
fn a_placeholder_links_nothing() {
    for rig in rigs("") {
        rig.post([
            json!({ "ts": NOW, "user_id": "ann", "guest_id": "undefined" }),
            json!({ "ts": NOW, "user_id": "bob", "guest_id": "", "alias_id": "null" }),
            json!({ "ts": NOW, "user_id": "null", "guest_id": "g" }),
            json!({ "ts": NOW, "user_id": "null", "guest_id": "h" }),
        ]);
        assert_eq!(rig.ask("status").get("links"), None);
        assert_eq!(total(&rig, "users"), json!({ "users": 2, "events": 2 }));
        assert_eq!(total(&rig, "people"), json!({ "users": 4, "events": 4 }));
    }
}

#[test]
fn a_user_with_thousands_of_guests_is_one_person_and_is_counted_as_crowded() {
    for rig in rigs("") {
        rig.post((0..CROWD).map(|guest| json!({ "ts": EARLIER, "guest_id": format!("g{guest}") })));
        assert_eq!(total(&rig, "people")["users"], CROWD);
        rig.post((0..CROWD).map(|guest| json!({ "ts": NOW, "user_id": "ann", "guest_id": format!("g{guest}") })));
        assert_eq!(total(&rig, "people"), json!({ "users": 1, "events": 2 * CROWD }));
        let people = rig.service().context().unwrap().metadata.people;
        assert_eq!((people.crowded_users, people.counts.crowded_guests), (1, 0));
        rig.check_stores();
    }
}

#[test]
fn a_guest_with_thousands_of_users_joins_none_of_them_and_is_counted_as_crowded() {
    for rig in rigs(TRAITS) {
        rig.post([json!({ "ts": EARLIER, "guest_id": "kiosk", "channel": "shop" })]);
        rig.post((0..CROWD).rev().map(|user| json!({ "ts": NOW, "user_id": format!("u{user}"), "guest_id": "kiosk" })));
        assert_eq!(total(&rig, "people"), json!({ "users": CROWD, "events": CROWD + 1 }));
        assert_eq!(rig.export("q=trait(channel=shop)&who=people").unwrap(), ["u0"]);
        let people = rig.service().context().unwrap().metadata.people;
        assert_eq!((people.crowded_users, people.counts.crowded_guests), (0, 1));
        rig.check_stores();
    }
}

#[test]
fn a_trait_value_that_is_too_long_or_nested_does_not_cost_the_event() {
    for rig in rigs(TRAITS) {
        rig.post([
            json!({ "ts": NOW, "user_id": "ann", "plan": "é".repeat(5000), "channel": "ads" }),
            json!({ "ts": NOW, "user_id": "bob", "plan": { "tier": "pro" }, "channel": "ads" }),
            json!({ "ts": NOW, "user_id": "cyd", "plan": ["pro", "max"] }),
        ]);
        assert_eq!(total(&rig, "users"), json!({ "users": 3, "events": 3 }));
        let traits = rig.ask("user?id=ann")["traits"].clone();
        assert_eq!(traits["channel"], "ads");
        assert!(traits["plan"].as_str().unwrap_or_default().len() <= limits::NAME_BYTES, "{traits}");
        assert_eq!(rig.ask("user?id=bob")["traits"], json!({ "channel": "ads" }));
        assert_eq!(rig.ask("user?id=cyd")["traits"], json!({}));
    }
}

#[test]
fn the_id_of_a_guest_is_never_stored() {
    for rig in rigs(TRAITS) {
        rig.post([
            json!({ "ts": EARLIER, "guest_id": "secret-loner", "page": "/", "channel": "ads", "insert_id": "a" }),
            json!({ "ts": EARLIER, "guest_id": "secret-phone", "page": "/", "channel": "ads" }),
            json!({ "ts": NOW, "user_id": "annabel", "guest_id": "secret-phone", "alias_id": "secret-tablet" }),
        ]);
        assert!(is_stored(&rig, "annabel"));
        assert!(!is_stored(&rig, "secret-"));
    }
}

#[test]
fn the_traits_of_an_erased_person_go_for_ever() {
    // Enough that some are at home on each shard.
    let devices = || (0..8).map(|number| format!("device{number}"));
    for rig in rigs(TRAITS) {
        rig.post(devices().map(|device| json!({ "ts": EARLIER, "guest_id": device, "channel": "secret-channel" })));
        rig.post(devices().map(|device| json!({ "ts": NOW, "user_id": "ann", "guest_id": device })));
        rig.post([
            json!({ "ts": EARLIER, "user_id": "annie", "plan": "secret-trial" }),
            json!({ "ts": NOW, "user_id": "ann", "alias_id": "annie", "plan": "secret-plan" }),
            json!({ "ts": NOW, "user_id": "bob", "plan": "plain-plan" }),
        ]);
        assert_eq!(rig.ask("user?id=ann")["traits"], json!({ "channel": "secret-channel", "plan": "secret-plan" }));
        assert!(is_stored(&rig, "secret-"));
        let people = total(&rig, "people");

        rig.erase("ann");
        assert!(!is_stored(&rig, "secret-"));
        assert_eq!(total(&rig, "people"), people);

        rig.post(devices().map(|device| json!({ "ts": NOW, "guest_id": device, "plan": "secret-later" })));
        rig.post([json!({ "ts": NOW, "user_id": "ann", "plan": "secret-later" })]);
        assert!(!is_stored(&rig, "secret-"));

        rig.post(devices().map(|device| json!({ "ts": EARLIER, "user_id": "bob", "guest_id": device })));
        assert_eq!(rig.ask("user?id=bob")["traits"], json!({ "plan": "plain-plan" }));
        rig.check_stores();
    }
}
