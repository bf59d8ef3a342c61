//! Kinds of mistake that analytics products are known for, and the promises that rule them out.

use serde_json::{Value, json};
use tallyfold::error::Kind;
use tallyfold::shard::CheckInRequest;

use crate::rig::Rig;

const NOW: &str = "2026-03-10T12:00:00Z";

fn seen(user: &str, times: &[&str]) -> Vec<Value> {
    times.iter().map(|time| json!({ "user_id": user, "ts": time, "event": "checkin" })).collect()
}

#[test]
fn no_day_is_doubled_or_lost_where_clocks_change_at_midnight() {
    for (zone, from, to, events) in [
        ("America/Sao_Paulo", "2018-11-03", "2018-11-05", [24, 23, 24]),
        ("America/Sao_Paulo", "2019-02-15", "2019-02-17", [24, 25, 24]),
        ("America/Havana", "2025-11-01", "2025-11-03", [24, 25, 24]),
    ] {
        let rig = Rig::new(&format!("timezone = '{zone}'"), NOW);
        let start = crate::rig::instant(&format!("{from}T00:30:00Z"));
        rig.post((-24..120).map(|hour| json!({ "user_id": "a", "ts": start + hour * 3600 })));
        assert_eq!(rig.column(&format!("active?from={from}&to={to}"), "events"), json!(events));
    }
}

#[test]
fn retention_and_trends_agree_on_the_day_east_of_utc() {
    let rig = Rig::new("timezone = 'Asia/Shanghai'", NOW);
    rig.post(seen("a", &["2026-03-01T16:30:00Z", "2026-03-02T16:30:00Z"]));
    assert_eq!(rig.column("active?from=2026-03-01", "users"), json!([0, 1, 1]));
    assert_eq!(rig.column("retention?from=2026-03-01&periods=1", "retained"), json!([[0, 0], [1, 1], [0, null]]));
}

#[test]
fn every_report_honours_the_week_start_across_the_new_year() {
    let rig = Rig::new("week_start = 'sunday'", NOW);
    rig.post(seen("a", &["2024-12-29", "2024-12-30", "2025-01-04"]));
    for question in ["active", "lifecycle", "retention", "uniques"] {
        assert_eq!(
            rig.column(&format!("{question}?period=week&from=2024-12-30&to=2025-01-04"), "window"),
            json!(["2024-12-29"])
        );
    }
    assert_eq!(rig.ask("user?id=a&on=2025-01-04")["week"], json!([true, true, false, false, false, false, true]));
    assert_eq!(rig.column("active?period=year&from=2024", "events"), json!([2, 1]));
}

#[test]
fn young_cohorts_do_not_drag_the_average_down() {
    let rig = Rig::new("", NOW);
    rig.post(
        [seen("old", &["2026-03-07", "2026-03-08"]), seen("young", &["2026-03-09"]), seen("newborn", &["2026-03-10"])]
            .concat(),
    );
    let answer = rig.ask("retention?from=2026-03-07&periods=1");
    assert_eq!((&answer["average"], &answer["rows"][3]["retained"]), (&json!([1.0, 1.0]), &json!([1, null])));
}

#[test]
fn a_streak_crosses_the_year_and_stands_until_today_ends() {
    let rig = Rig::new("", "2026-01-02T23:59:59Z");
    rig.post(seen("a", &["2025-12-30", "2025-12-31", "2026-01-01"]));
    assert_eq!(rig.ask("user?id=a")["current_streak"], 3);
    rig.set_time("2026-01-03T00:00:00Z");
    assert_eq!(rig.ask("user?id=a")["current_streak"], 0);
    assert_eq!(rig.ask("user?id=a&on=2026-01-02")["current_streak"], 0);
}

#[test]
fn new_means_first_ever_even_after_everything_expired() {
    let rig = Rig::new("keep = { day = '5d', week = '5d', month = '5d', year = '5d' }", NOW);
    rig.post(seen("a", &["2021-06-01"]));
    rig.post([seen("a", &["2026-03-10"]), seen("b", &["2026-03-10"])].concat());
    let row = &rig.ask("lifecycle?from=today")["rows"][0];
    assert_eq!((&row["new"], &row["resurrected"]), (&json!(1), &json!(1)));
    assert_eq!(rig.column("active?period=year&from=2021&to=2021", "users"), json!([null]));
}

#[test]
fn a_month_is_not_the_sum_of_its_days() {
    let rig = Rig::new("", NOW);
    rig.post((1..=9).map(|day| json!({ "ts": format!("2026-03-0{day}"), "user_id": "a", "page": "/" })));
    assert_eq!(rig.ask("uniques?from=2026-03")["total"], json!({ "uniques": 1, "views": 9 }));
    assert_eq!(rig.ask("active?from=2026-03")["total"], json!({ "users": 1, "events": 9 }));
    assert_eq!(rig.column("pages?from=2026-03", "uniques"), json!([1]));
}

#[test]
fn exactly_one_of_many_concurrent_check_ins_is_the_first() {
    for shards in [1, 3] {
        let rig = Rig::sharded("", crate::rig::instant(NOW), shards);
        for (day, now) in [(1, NOW), (2, "2026-03-11T00:00:00Z")] {
            rig.set_time(now);
            let answers: Vec<_> = std::thread::scope(|scope| {
                let callers: Vec<_> = (0..16)
                    .map(|_| {
                        scope.spawn(|| {
                            rig.service()
                                .check_in(&CheckInRequest { id: "a".into(), ..Default::default() }, None)
                                .unwrap()
                        })
                    })
                    .collect();
                callers.into_iter().map(|caller| caller.join().unwrap()).collect()
            });
            assert_eq!(answers.iter().filter(|answer| answer.first_today == Some(true)).count(), 1);
            assert!(answers.iter().all(|answer| answer.current_streak == Some(day)));
        }
    }
}

#[test]
fn an_erased_user_is_neither_brought_back_nor_counted_twice() {
    let mut rig = Rig::new("", NOW);
    rig.post(seen("a", &["2026-03-09"]));
    rig.erase("a");
    rig.restart();
    rig.post(seen("a", &["2026-03-09"]));
    assert_eq!(rig.ask("active")["total"]["users"], 1);
    assert_eq!(rig.try_ask("user?id=a").unwrap_err().kind, Kind::NotFound);
    assert_eq!(rig.ask("leaderboard")["rows"], json!([]));
}

#[test]
fn past_the_budget_totals_stay_exact_and_only_affected_answers_say_so() {
    let rig = Rig::new("dimensions = ['os']\nlimits.series = 2", NOW);
    let event = |day: u8, user: u8, event: &str, os: &str| json!({ "ts": format!("2026-03-0{day}"), "user_id": user, "event": event, "os": os });
    rig.post([event(1, 1, "a", "x"), event(1, 2, "b", "x"), event(2, 3, "a", "y"), event(2, 4, "c", "x")]);
    for (question, users, truncated) in [
        ("", 4, false),
        ("event=a", 2, false),
        ("event=c", 0, true),
        ("where=os:x", 2, true),
        ("where=os:x&to=2026-03-01", 2, false),
    ] {
        let answer = rig.ask(&format!("active?{question}"));
        assert_eq!((&answer["total"]["users"], answer["truncated"] == true), (&json!(users), truncated), "{question}");
    }
}

#[test]
fn a_query_sees_one_commit_while_others_land() {
    let rig = &Rig::new("", NOW);
    std::thread::scope(|scope| {
        let (to_post, posts) = std::sync::mpsc::channel::<u64>();
        let writer = scope.spawn(move || {
            for user in posts {
                rig.post(seen(&user.to_string(), &["2026-03-08", "2026-03-09"]));
            }
        });
        for user in 1..=600 {
            to_post.send(user).unwrap();
            // Questions follow each other for as long as this commit is under way.
            let mut users = 0_u64;
            while users < user {
                assert!(!writer.is_finished());
                let answer = rig.ask("active?from=2026-03-08&to=2026-03-09");
                users = answer["total"]["users"].as_u64().unwrap();
                for row in [&answer["rows"][0], &answer["rows"][1]] {
                    assert!(row["users"] == users && row["events"] == users, "{answer}");
                }
            }
        }
    });
    assert_eq!(rig.column("active?from=2026-03-08", "users"), json!([600, 600]));
}

#[test]
fn forgetting_after_a_reshard_keeps_the_pages_of_other_days() {
    let mut rig = Rig::new("", NOW);
    rig.post(seen("a", &["2026-03-05"]));
    rig.post((0..30).map(|page| json!({ "ts": "2026-03-09", "page": format!("/{page}") })));
    rig.reshard(3);
    rig.forget("2026-03-05").unwrap();
    assert_eq!(rig.column("pages?from=2026-03-09&limit=100", "views"), json!(vec![1; 30]));
}

#[test]
fn a_segment_error_points_at_its_column() {
    let rig = Rig::new("", NOW);
    for (segment, column) in
        [("did(a) nand did(b)", 8), ("new(2026-13)", 5), ("(flag(é)", 9), ("did(a, os=x)", 8), ("did(\"a", 5)]
    {
        let error = rig.try_ask(&format!("segment?q={segment}")).unwrap_err();
        assert!(error.message.starts_with(&format!("q: column {column}:")), "{segment}: {error}");
    }
}
