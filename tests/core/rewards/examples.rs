//! Single cases, small enough to work out by hand. Days are those of March 2026, in UTC.

use std::num::NonZeroU32;

use serde_json::{Value, json};
use tallyfold::calendar::day_number;
use tallyfold::error::{Kind, Result};
use tallyfold::query::known_dates::{Bits, Meaning};
use tallyfold::settings::Reward;
use tallyfold::shard::CheckInRequest;

use crate::rig::{Rig, instant};

const NOW: &str = "2026-03-10T12:00:00Z";

fn date(day: u32) -> String {
    format!("2026-03-{day:02}")
}

fn rule(every: u32, kind: &str, from: Option<u32>) -> Reward {
    Reward {
        event: "checkin".into(),
        every: NonZeroU32::new(every).unwrap(),
        kind: kind.into(),
        amount: 5,
        from: from.map(|day| date(day).parse().unwrap()),
    }
}

fn set_rules(rig: &mut Rig, rules: &[Reward]) -> Result<()> {
    rig.settings.rewards = Some(rules.to_vec());
    rig.settle_rules()
}

fn rig_with(rule: Reward) -> Rig {
    let mut rig = Rig::new("", NOW);
    set_rules(&mut rig, &[rule]).unwrap();
    rig
}

fn post_days(rig: &Rig, user: &str, days: &[u32]) {
    rig.post(days.iter().map(|&day| json!({ "ts": date(day), "user_id": user, "event": "checkin" })));
}

/// Of ann. Returns the date that was marked, and `first_today`.
fn check_in(rig: &Rig, timezone: Option<&str>, on: Option<u32>) -> Result<(String, bool)> {
    let request =
        CheckInRequest { id: "ann".into(), event: None, timezone: timezone.map(String::from), on: on.map(date) };
    let answer = rig.service().check_in(&request, None)?;
    Ok((answer.on, answer.first_today.unwrap()))
}

/// Of ann. Returns how many were added, and how many were known.
fn add_bits(rig: &Rig, days: &[u32]) -> Result<(u64, u64)> {
    let bits = days.iter().map(|&day| (0, day_number(date(day).parse().unwrap()) as u32)).collect();
    let bits = Bits { meaning: Meaning::Event("checkin".into()), ids: vec!["ann".into()], bits };
    let context = rig.service().context()?;
    let counts = rig.service().add_bits(bits, &context.metadata.rewards.book, false)?;
    Ok((counts.added, counts.known))
}

/// One field of everybody's rewards.
fn listed(rig: &Rig, field: &str) -> Value {
    rig.column("rewards", field)
}

#[test]
fn a_made_up_day_moves_a_reward_and_keeps_its_id() {
    let rig = rig_with(rule(3, "coins", None));
    post_days(&rig, "ann", &[6, 8, 9, 10]);
    let ids = listed(&rig, "id");
    assert_eq!(listed(&rig, "day"), json!([date(10)]));

    check_in(&rig, None, Some(7)).unwrap();
    assert_eq!(listed(&rig, "day"), json!([date(8)]));
    assert_eq!(listed(&rig, "id"), ids);
}

#[test]
fn rewards_come_in_the_order_in_which_they_became_due() {
    for shards in [1, 3] {
        let mut rig = Rig::sharded("", instant(NOW), shards);
        set_rules(&mut rig, &[rule(1, "coins", None)]).unwrap();
        for (minute, (user, day)) in [("cat", 9), ("ann", 5), ("bob", 7), ("cat", 1)].into_iter().enumerate() {
            rig.set_time(&format!("2026-03-10T12:0{minute}:00Z"));
            post_days(&rig, user, &[day]);
        }
        assert_eq!(listed(&rig, "user_id"), json!(["cat", "ann", "bob", "cat"]));
    }
}

#[test]
fn from_may_move_earlier_but_not_later() {
    let mut rig = rig_with(rule(2, "coins", Some(5)));
    post_days(&rig, "ann", &[3, 4, 5, 6]);
    assert_eq!(set_rules(&mut rig, &[rule(2, "coins", Some(6))]).unwrap_err().kind, Kind::Invalid);
    assert_eq!(listed(&rig, "day"), json!([date(6)]));

    set_rules(&mut rig, &[rule(2, "coins", Some(3))]).unwrap();
    assert_eq!(listed(&rig, "day"), json!([date(4), date(6)]));
}

#[test]
fn a_rule_that_is_edited_twice_pays_for_no_day_again() {
    let mut rig = rig_with(rule(2, "coins", Some(1)));
    post_days(&rig, "ann", &[1, 2, 3, 4]);
    set_rules(&mut rig, &[rule(2, "gems", Some(1))]).unwrap();
    set_rules(&mut rig, &[rule(4, "gems", Some(1))]).unwrap();
    assert_eq!(listed(&rig, "kind"), json!(["coins", "coins"]));
}

#[test]
fn a_rule_may_come_back_beside_one_that_it_once_replaced() {
    let (coins, gems) = (rule(2, "coins", None), rule(2, "gems", None));
    let mut rig = rig_with(coins.clone());
    post_days(&rig, "ann", &[1]);
    set_rules(&mut rig, std::slice::from_ref(&gems)).unwrap();
    set_rules(&mut rig, std::slice::from_ref(&coins)).unwrap();
    set_rules(&mut rig, &[coins, gems]).unwrap();

    rig.set_time("2026-03-12T12:00:00Z");
    post_days(&rig, "ann", &[11, 12]);
    assert_eq!(listed(&rig, "day"), json!([date(12), date(12)]));
}

#[test]
fn a_date_that_a_user_reached_early_is_paid_by_one_rule() {
    let mut rig = rig_with(rule(1, "coins", None));
    assert_eq!(check_in(&rig, Some("+14:00"), None).unwrap(), (date(11), true));
    set_rules(&mut rig, &[rule(1, "gems", None)]).unwrap();
    rig.set_time("2026-03-11T12:00:00Z");
    set_rules(&mut rig, &[rule(1, "coins", None)]).unwrap();

    post_days(&rig, "ann", &[11]);
    assert_eq!(listed(&rig, "kind"), json!(["coins"]));
}

#[test]
fn a_day_can_be_made_up_only_so_far_back() {
    let rig = Rig::new("", NOW);
    for day in [2, 11] {
        assert_eq!(check_in(&rig, None, Some(day)).unwrap_err().kind, Kind::Invalid);
    }
    // Where it is the 11th, the 3rd is eight days back.
    assert_eq!(check_in(&rig, Some("+14:00"), Some(3)).unwrap_err().kind, Kind::Invalid);
    assert_eq!(check_in(&rig, None, Some(3)).unwrap(), (date(3), true));
    assert_eq!(check_in(&rig, None, Some(3)).unwrap(), (date(3), false));

    let strict = Rig::new("checkin.make_up_days = 0", NOW);
    assert_eq!(check_in(&strict, None, Some(9)).unwrap_err().kind, Kind::Invalid);
    assert_eq!(check_in(&strict, None, Some(10)).unwrap(), (date(10), true));
}

#[test]
fn making_up_a_day_is_activity_now_and_no_check_in_for_today() {
    let rig = Rig::new("", NOW);
    check_in(&rig, None, Some(8)).unwrap();
    assert_eq!(rig.column("active?from=-2d&to=today", "users"), json!([0, 0, 1]));
    assert_eq!(rig.ask("user-days?id=ann&event=checkin&from=-2d&to=today")["days"], json!([date(8)]));
    assert_eq!(check_in(&rig, None, None).unwrap(), (date(10), true));
}

#[test]
fn changing_zones_earns_no_second_check_in_for_a_date() {
    let rig = Rig::new("", NOW);
    assert_eq!(check_in(&rig, Some("+14:00"), None).unwrap(), (date(11), true));
    assert_eq!(check_in(&rig, Some("Asia/Tokyo"), None).unwrap(), (date(10), true));
    for zone in [None, Some("-11:00"), Some("Europe/Berlin")] {
        assert_eq!(check_in(&rig, zone, None).unwrap(), (date(10), false));
    }
    rig.set_time("2026-03-11T12:00:00Z");
    assert_eq!(check_in(&rig, None, None).unwrap(), (date(11), false));

    for zone in ["Mars/Olympus", "+15:00"] {
        assert_eq!(check_in(&rig, Some(zone), None).unwrap_err().kind, Kind::Invalid);
    }
}

#[test]
fn bits_are_added_once_and_paid_only_since_from() {
    let rig = rig_with(rule(2, "coins", Some(5)));
    post_days(&rig, "ann", &[6]);
    assert_eq!(add_bits(&rig, &[3, 4, 5, 6]).unwrap(), (3, 1));
    assert_eq!(add_bits(&rig, &[3, 4, 5, 6]).unwrap(), (0, 4));
    assert_eq!(rig.column("active?from=2026-03-03&to=2026-03-06", "events"), json!([1, 1, 1, 1]));
    assert_eq!(listed(&rig, "day"), json!([date(6)]));
}

#[test]
fn bits_are_refused_while_a_rule_without_from_would_pay_for_them() {
    let mut rig = rig_with(rule(2, "coins", None));
    let refusal = add_bits(&rig, &[3, 4]).unwrap_err();
    assert!(refusal.kind == Kind::Invalid && refusal.message.contains("`from`"), "{refusal}");
    assert_eq!(rig.ask("status")["events"], json!(0));

    set_rules(&mut rig, &[rule(2, "coins", Some(10))]).unwrap();
    assert_eq!(add_bits(&rig, &[3, 4]).unwrap(), (2, 0));
    assert_eq!(listed(&rig, "day"), json!([]));
}

#[test]
fn an_upgraded_store_pays_for_no_bits_before_from() {
    let mut rig = Rig::new("", NOW);
    post_days(&rig, "ann", &[10]);
    rig.settings.rewards = Some(vec![rule(2, "coins", Some(10))]);
    rig.restart_as_upgraded();
    // Refusing them is safe too.
    let _ = add_bits(&rig, &[3, 4]);
    assert_eq!(listed(&rig, "day"), json!([]));
}

#[test]
fn bits_set_a_flag_in_any_zone() {
    for zone in ["UTC", "Asia/Shanghai"] {
        let rig = Rig::new(&format!("timezone = '{zone}'"), NOW);
        let bits = Bits { meaning: Meaning::Flag("vip".into()), ids: vec!["ann".into()], bits: vec![(0, 0)] };
        for added in [1, 0] {
            assert_eq!(rig.service().add_bits(bits.clone(), &Default::default(), false).unwrap().added, added);
        }
        assert_eq!(rig.ask("user?id=ann")["flags"], json!(["vip"]));
    }
}

/// In March 2025, as its id is one that 0.1.0 gave: see `tests/e2e/format-1/shop.json`.
#[test]
fn a_reward_of_0_1_0_stays_the_first_through_late_days_and_expiry() {
    let mut rig = Rig::new("keep.day = '5d'", "2025-03-05T12:00:00Z");
    let on = |day: u32| json!({ "ts": format!("2025-03-{day:02}"), "user_id": "u-1", "event": "checkin" });
    rig.post([3, 4, 5].map(on));
    rig.settings.rewards = Some(vec![rule(2, "coins", None)]);
    rig.restart_as_upgraded();
    let old = json!({
        "id": "8a2ff4b5cf2319a6c25abb093693194b", "day": "2025-03-04", "streak": 2, "kind": "coins", "amount": 5,
    });
    assert_eq!(rig.ask("user?id=u-1")["rewards"], json!([old]));

    // 0.1.0 would now list the 3rd and the 5th, under two new ids.
    rig.post([on(2)]);
    let rewards = rig.ask("user?id=u-1")["rewards"].clone();
    assert_eq!(rewards[0], old);
    assert_eq!(listed(&rig, "day"), json!(["2025-03-04", "2025-03-05"]));

    rig.set_time("2025-03-15T12:00:00Z");
    rig.post([on(15)]);
    let answer = rig.ask("user?id=u-1");
    assert!(answer["total_days"].is_null(), "nothing has expired: {answer}");
    assert_eq!(answer["rewards"], rewards);
}
