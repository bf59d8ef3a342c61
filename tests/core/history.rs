//! Settings and clocks that change while a store lives must not make its answers wrong.

use serde_json::{Value, json};
use tallyfold::event::StoreCommand;
use tallyfold::source::file::Import;

use crate::rig::{Rig, instant};

const NOW: &str = "2026-03-10T12:00:00Z";

fn did(user: &str, event: &str, day: &str) -> Value {
    json!({ "user_id": user, "event": event, "ts": day })
}

#[test]
fn a_clock_that_leaps_a_year_ahead_expires_nothing() {
    let mut rig = Rig::new("keep.day = '30d'", NOW);
    rig.post([did("a", "open", "2026-03-09")]);
    rig.set_time("2027-03-10T12:00:00Z");
    rig.restart();
    rig.post([did("b", "open", "2027-03-10")]);
    rig.service().tidy().unwrap();
    rig.set_time(NOW);
    rig.restart();
    assert_eq!(rig.column("active?from=2026-03-09&to=2026-03-09", "users"), json!([1]));
}

#[test]
fn a_clock_that_stays_ahead_is_believed_after_some_days() {
    let rig = Rig::new("keep.day = '30d'", NOW);
    rig.post([did("a", "open", "2026-03-09")]);
    for day in 10..15 {
        rig.set_time(&format!("2027-03-{day}T12:00:00Z"));
        rig.post([did("b", "open", &format!("2027-03-{day}"))]);
    }
    assert_eq!(rig.column("active?from=2026-03-09&to=2026-03-09", "users"), json!([null]));
}

#[test]
fn a_changed_exclusion_applies_to_all_history() {
    let events = [
        did("a", "push", "2026-03-07"),
        did("a", "open", "2026-03-08"),
        did("b", "push", "2026-03-08"),
        did("b", "open", "2026-03-09"),
        did("c", "push", "2026-03-09"),
    ];
    let questions = [
        "active?from=2026-03-07",
        "active?period=month",
        "active?period=hour&from=2026-03-08&to=2026-03-08",
        "lifecycle?from=2026-03-07",
        "retention?from=2026-03-07&periods=2",
        "stickiness?from=2026-03-07",
        "leaderboard?from=2026-03-07",
        "segment?q=new(2026-03-08)",
        "user?id=b",
    ];
    for (before, after) in [("", "activity.exclude = ['push']"), ("activity.exclude = ['push']", "")] {
        for shards in [1, 3] {
            let mut changed = Rig::sharded(before, instant(NOW), shards);
            changed.post(events[..3].to_vec());
            let fresh = Rig::new(after, NOW);
            fresh.post(events.clone());
            changed.settings.activity = fresh.settings.activity.clone();
            changed.restart();
            changed.post(events[3..].to_vec());
            for question in questions {
                assert_eq!(changed.ask(question), fresh.ask(question), "{question}, from {before:?} to {after:?}");
            }
        }
    }
}

#[test]
fn days_before_a_dimension_was_added_are_unknown_by_it() {
    let mut rig = Rig::new("", NOW);
    let on_ios = |day: &str| json!({ "user_id": "a", "os": "ios", "ts": day });
    rig.post([on_ios("2026-03-08")]);
    rig.settings.dimensions = Rig::new("dimensions = ['os']", NOW).settings.dimensions;
    rig.restart();
    rig.post([on_ios("2026-03-09")]);
    assert_eq!(rig.column("active?from=2026-03-08&where=os:ios", "users"), json!([null, 1]));
    assert_eq!(rig.column("active?from=2026-03-08", "users"), json!([1, 1]));
}

#[test]
fn forgetting_a_day_of_junk_gives_its_budget_back() {
    let rig = Rig::new("limits.series = 5", NOW);
    rig.post((0..20).map(|number| did("a", &format!("junk{number}"), "2026-03-08")));
    rig.service().run(StoreCommand::Forget(rig.manifest.calendar.parse_range("2026-03-08", 0).unwrap())).unwrap();
    rig.post([did("a", "buy", "2026-03-09")]);
    let answer = rig.ask("active?event=buy");
    assert_eq!((&answer["total"]["users"], answer["truncated"] == true), (&json!(1), false));
}

#[test]
fn asking_about_a_future_day_breaks_no_streak() {
    let rig = Rig::new("", NOW);
    rig.post([did("a", "open", "2026-03-09"), did("a", "open", "2026-03-10")]);
    assert_eq!(rig.ask("user?id=a&on=2026-03-20")["current_streak"], 2);
}

#[test]
fn a_project_that_was_chosen_once_keeps_the_others_out() {
    let rig = Rig::new("dimensions = ['project']\ninput.preset = 'posthog'", NOW);
    let of = |token: &str| json!({ "distinct_id": "a", "event": "open", "timestamp": NOW, "token": token, "project": "blog" });
    let chosen = Import { input: toml::from_str("project = 'one'").unwrap(), ..Import::default() };
    assert_eq!(rig.import(&chosen, format!("{}\n{}\n", of("one"), of("two"))).unwrap().counts.accepted, 1);
    assert!(rig.import(&Import::default(), of("two").to_string()).is_err());
    assert_eq!(rig.ask("catalog")["dimensions"], json!({ "project": ["blog"] }));
}

#[test]
fn a_value_that_only_excluded_events_have_goes_with_its_last_day() {
    let rig = Rig::new("dimensions = ['plan']\nactivity.exclude = ['sync']", NOW);
    rig.post([json!({ "user_id": "a", "event": "sync", "plan": "pro", "ts": "2026-03-08" })]);
    assert_eq!(rig.ask("catalog")["dimensions"], json!({ "plan": ["pro"] }));
    rig.service().run(StoreCommand::Forget(rig.manifest.calendar.parse_range("2026-03-08", 0).unwrap())).unwrap();
    assert_eq!(rig.ask("catalog")["dimensions"], json!({ "plan": [] }));
}
