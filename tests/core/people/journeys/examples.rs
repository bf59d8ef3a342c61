//! What cannot be known, what is left out, bad input, and sums that no float holds.

use serde_json::{Value, json};
use tallyfold::error::Kind;
use tallyfold::query::Params;
use tallyfold::shard::PublicQuestion;

use crate::rig::{Rig, instant};

const NOW: &str = "2026-03-10T12:00:00Z";
const FUNNEL: &str = "funnel?q=did(signup) then did(buy)";

/// A store of one shard, and one of two.
fn rigs(config: &str) -> [Rig; 2] {
    [1, 2].map(|shards| Rig::sharded(config, instant(NOW), shards).with_hash_key(1))
}

fn sign_up_and_buy(user: &str, day: &str) -> [Value; 2] {
    [
        json!({ "ts": format!("{day}T09:00:00Z"), "user_id": user, "event": "signup" }),
        json!({ "ts": format!("{day}T09:10:00Z"), "user_id": user, "event": "buy", "revenue": 5 }),
    ]
}

#[track_caller]
fn assert_warns(rig: &Rig, question: &str, words: &str) {
    let answer = rig.ask(question);
    assert!(answer["warnings"].to_string().contains(words), "{question}: {answer}");
}

#[track_caller]
fn assert_refused(rig: &Rig, question: &str, words: &str) {
    let error = rig.try_ask(question).unwrap_err();
    assert_eq!(error.kind, Kind::Invalid, "{question}");
    assert!(error.to_string().contains(words), "{question}: {error}");
}

/// Funnels and sessions are unknown then, and revenue is not.
fn assert_lacks_timeline(rig: &Rig, day: &str) {
    let days = format!("from={day}&to={day}");
    let funnel = format!("{FUNNEL}&{days}");
    assert_eq!(rig.column(&funnel, "people"), json!([null, null]));
    assert_warns(rig, &funnel, "keep.timeline");
    let sessions = format!("sessions?{days}");
    assert_eq!(rig.column(&sessions, "sessions"), json!([null]));
    assert_warns(rig, &sessions, "keep.timeline");
    let events = format!("user-events?id=ann&{days}");
    assert_eq!(rig.ask(&events)["rows"], Value::Null);
    assert_warns(rig, &events, "keep.timeline");
    assert_eq!(rig.column(&format!("revenue?{days}"), "revenue"), json!([5]));
}

#[test]
fn without_a_timeline_figures_are_null_and_the_answer_says_why() {
    for rig in rigs("keep.timeline = 'off'") {
        rig.post(sign_up_and_buy("ann", "2026-03-10"));
        assert_lacks_timeline(&rig, "2026-03-10");
    }
}

#[test]
fn only_the_days_whose_timeline_has_expired_are_null() {
    for rig in rigs("keep.timeline = '3d'") {
        rig.post(sign_up_and_buy("ann", "2026-03-01"));
        rig.post(sign_up_and_buy("ann", "2026-03-10"));
        assert_lacks_timeline(&rig, "2026-03-01");
        assert_eq!(rig.column(&format!("{FUNNEL}&from=2026-03-09"), "people"), json!([1, 1]));
        // Nothing happened before the first event, so nothing is lacking there.
        assert_eq!(rig.column("sessions?from=2026-02-20&to=2026-02-20", "sessions"), json!([0]));
    }
}

#[test]
fn anonymous_visits_are_left_out_with_a_warning_and_still_pay() {
    let funnel = r#"funnel?q=viewed("/") then viewed("/thanks")&from=today"#;
    for rig in rigs("") {
        rig.post([
            json!({ "ts": NOW, "visitor_id": "v", "page": "/" }),
            json!({ "ts": NOW, "visitor_id": "v", "page": "/thanks", "revenue": 7 }),
        ]);
        assert_eq!(rig.column(funnel, "people"), json!([null, null]));
        assert_eq!(rig.column("sessions?from=today", "sessions"), json!([null]));
        assert_eq!(rig.ask("revenue?from=today")["total"], json!({ "revenue": 7, "payments": 1, "payers": 0 }));

        rig.post([json!({ "ts": NOW, "guest_id": "g", "page": "/" })]);
        assert_eq!(rig.column(funnel, "people"), json!([1, 0]));
        assert_eq!(rig.column("sessions?from=today", "sessions"), json!([1]));
        for question in [funnel, "sessions?from=today"] {
            assert_warns(&rig, question, "neither a user nor a guest: 2");
        }
    }
}

#[test]
fn events_with_only_a_date_are_in_funnels_and_in_no_session() {
    let days = "from=2026-03-09&to=2026-03-09";
    let sessions = format!("sessions?{days}");
    for rig in rigs("") {
        rig.post([
            json!({ "ts": "2026-03-09", "user_id": "ann", "event": "buy" }),
            json!({ "ts": "2026-03-09", "user_id": "ann", "event": "signup" }),
        ]);
        assert_eq!(rig.column(&format!("{FUNNEL}&{days}"), "people"), json!([1, 1]));
        assert_eq!(rig.column(&sessions, "sessions"), json!([null]));

        rig.post([json!({ "ts": "2026-03-09T00:00:00Z", "user_id": "ann", "event": "login" })]);
        assert_eq!(rig.column(&sessions, "sessions"), json!([1]));
        assert_eq!(rig.column(&sessions, "bounces"), json!([1]));
        assert_warns(&rig, &sessions, "a date and no time: 2");
    }
}

#[test]
fn the_setting_says_how_long_a_pause_ends_a_session() {
    for (gap, sessions) in [("10m", 1), ("9m", 2)] {
        for rig in rigs(&format!("sessions.gap = '{gap}'")) {
            rig.post(sign_up_and_buy("ann", "2026-03-10"));
            assert_eq!(rig.column("sessions?from=today", "sessions"), json!([sessions]), "{gap}");
        }
    }
}

#[test]
fn a_range_with_several_currencies_needs_one_to_be_chosen() {
    for rig in rigs("") {
        rig.post([
            json!({ "ts": "2026-03-09T12:00:00Z", "user_id": "ann", "revenue": 1, "currency": "EUR" }),
            json!({ "ts": NOW, "user_id": "bob", "revenue": 2, "currency": "USD" }),
            json!({ "ts": NOW, "user_id": "cyd", "revenue": 4 }),
        ]);
        assert_refused(&rig, "revenue?from=yesterday", "(none), EUR, USD");
        assert_refused(&rig, "ltv?from=yesterday", "(none), EUR, USD");
        assert_eq!(rig.column("revenue?from=yesterday&currency=USD", "revenue"), json!([0, 2]));
        assert_eq!(rig.column("revenue?from=yesterday&currency=(none)", "revenue"), json!([0, 4]));
        assert_eq!(rig.column("revenue?from=yesterday&to=yesterday", "revenue"), json!([1]));
    }
}

#[test]
fn a_revenue_that_cannot_be_read_does_not_cost_the_event() {
    for rig in rigs("") {
        rig.post([json!({ "ts": NOW, "user_id": "ann", "revenue": "$5" })]);
        assert_eq!(rig.ask("active?from=today")["total"]["events"], 1);
        assert_eq!(rig.ask("revenue?from=today")["total"], json!({ "revenue": 0, "payments": 0, "payers": 0 }));
        assert_eq!(rig.service().context().unwrap().metadata.journeys.unreadable_revenues, 1);
    }
}

#[test]
fn a_large_sum_is_written_with_exactly_its_digits() {
    for rig in rigs("") {
        // In millionths, the sum is too large for 64 bits.
        rig.post(
            ["ann", "ann", "bob"].map(|user| json!({ "ts": NOW, "user_id": user, "revenue": "9000000000000.000001" })),
        );
        for name in ["revenue", "ltv"] {
            // As text, since parsing it would round the digits away.
            let question = PublicQuestion::named(name).unwrap();
            let bytes = question.answer(rig.service(), &Params::from_query("from=today"), &|_| Ok(())).unwrap();
            let text = String::from_utf8(bytes).unwrap();
            assert!(text.contains("27000000000000.000003,"), "{text}");
        }
    }
}

#[test]
fn a_mistake_in_a_funnel_names_its_column() {
    let rig = Rig::new("", NOW);
    let seventeen_steps = ["did(a)"; 17].join(" then ");
    for (steps, column) in [
        ("did(a)", 7),
        ("did(a) then", 12),
        ("did(a) then bought(b)", 13),
        ("did(a) then did(b", 18),
        ("did(a) then did(b) and did(c)", 20),
        ("did(a, 2026-03) then did(b)", 8),
        ("did(a) then did(b, colour=red)", 20),
        (seventeen_steps.as_str(), 193),
    ] {
        assert_refused(&rig, &format!("funnel?q={steps}"), &format!("column {column}:"));
    }
    assert_refused(&rig, "segment?q=funnel(did(a) then did(b), soon, 2026-03)", "column 28:");
}

#[test]
fn an_unknown_step_is_warned_of() {
    for rig in rigs("") {
        rig.post(sign_up_and_buy("ann", "2026-03-10"));
        assert_eq!(rig.ask(FUNNEL).get("warnings"), None);
        assert_warns(&rig, "funnel?q=did(sigup) then did(buy)", "sigup");
        assert_warns(&rig, r#"funnel?q=did(signup) then viewed("/nowhere")"#, "/nowhere");
    }
}
