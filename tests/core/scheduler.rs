//! The scheduler: gauges follow the clock, only stale ones are recomputed, and expiry frees disk.

use serde_json::json;
use tallyfold::rollup::Scheduler;

use crate::rig::Rig;

fn scheduler(rig: &Rig) -> Scheduler {
    Scheduler::new(rig.service().clone(), rig.settings.clone())
}

#[test]
fn gauges_roll_over_at_local_midnight_without_an_event() {
    let rig = Rig::new("timezone = 'Asia/Kolkata'", "2026-03-01T18:29:59Z");
    rig.post([json!({ "user_id": "a", "ts": "2026-03-01T12:00:00Z" })]);
    let mut scheduler = scheduler(&rig);
    for (now, current, previous) in [("2026-03-01T18:29:59Z", 1, 0), ("2026-03-01T18:30:00Z", 0, 1)] {
        rig.set_time(now);
        scheduler.pass();
        for (window, users) in [("current", current), ("previous", previous)] {
            let line = format!("tallyfold_active_users{{period=\"day\",window=\"{window}\"}} {users}\n");
            assert!(scheduler.gauges.scrape().contains(&line), "{now}: {line}");
        }
    }
    assert!(!scheduler.gauges.scrape().contains("tallyfold_retention_ratio"));
}

#[test]
fn only_what_changed_is_computed_again() {
    let rig = Rig::new("", "2026-03-05T12:00:00Z");
    rig.post([json!({ "user_id": "a", "ts": "2026-03-05" })]);
    let mut scheduler = scheduler(&rig);
    let (everything, idle) = (scheduler.pass(), scheduler.pass());
    rig.post([json!({ "page": "/", "ts": "2026-03-05" })]);
    let after_a_visit = scheduler.pass();
    // Traffic, sessions, revenue and funnels.
    assert_eq!((idle, after_a_visit), (1, 5));

    rig.post([json!({ "user_id": "a", "ts": "2026-03-03" }), json!({ "user_id": "a", "ts": "2026-03-04" })]);
    assert_eq!(scheduler.pass(), everything - 1);
    assert!(scheduler.gauges.scrape().contains("tallyfold_retention_ratio{age=\"1\",period=\"day\"} 1\n"));
}

#[test]
fn expiry_frees_disk() {
    let mut rig = Rig::new("keep.pages = '2d'", "2026-03-01T12:00:00Z");
    rig.post((0..30_000).map(|page| json!({ "page": format!("/{page}"), "visitor_id": page, "ts": "2026-03-01" })));
    rig.restart();
    let before = rig.service().store_bytes();
    rig.set_time("2026-03-09T12:00:00Z");
    rig.post([json!({ "page": "/", "ts": "2026-03-09" })]);
    rig.service().tidy().unwrap();
    assert!(rig.service().store_bytes() < before / 2, "{before} to {}", rig.service().store_bytes());
    assert_eq!(rig.ask("pages?from=2026-03-01")["rows"], json!(null));
}
