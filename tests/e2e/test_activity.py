"""What makes a user active: not a vendor's housekeeping calls, not an id that is nobody, and not an excluded event."""

from datetime import date, timedelta

import pytest

from support.events import generate
from support.model import Model
from support.server import counts

DAY = "2025-03-03"
HOUSEKEEPING = {
    "segment": ["identify", "group", "alias"],
    "rudderstack": ["identify", "group", "alias"],
    "posthog": ["$identify", "$create_alias", "$merge_dangerously", "$set", "$groupidentify", "$feature_flag_called"],
    "amplitude": ["$identify", "$groupidentify"],
    "mixpanel": ["$identify", "$create_alias", "$merge"],
}


def segment(user, name, day=DAY, **more):
    call = {"type": name} if name in HOUSEKEEPING["segment"] else {"type": "track", "event": name}
    return {"timestamp": day, "userId": user, **call, **more}


def posthog(user, name, **properties):
    return {"timestamp": DAY, "distinct_id": user, "event": name, "properties": properties}


def amplitude(user, name):
    return {"event_time": DAY, "user_id": user, "event_type": name}


def mixpanel(user, name):
    return {"event": name, "properties": {"time": 1741000000, "distinct_id": user}}


SHAPES = {"segment": segment, "rudderstack": segment, "posthog": posthog, "amplitude": amplitude, "mixpanel": mixpanel}


def active_users(store, **parameters):
    return store.query("active", **parameters)["total"]["users"]


@pytest.mark.parametrize("preset", HOUSEKEEPING)
def test_housekeeping_makes_nobody_active_and_can_be_asked_for_by_name(tallyfold, preset):
    store, call, names = tallyfold(), SHAPES[preset], HOUSEKEEPING[preset]
    events = [call("buyer", "Bought"), *(call(f"synced by {name}", name) for name in names)]
    assert store.load(events, "--preset", preset) == counts(len(events))

    # Nothing but the store says now which preset fed it.
    assert store.start().ask("active")["total"] == {"users": 1, "events": 1}
    assert store.export("active(2025)") == ["buyer"]
    assert [store.ask("active", event=name)["total"]["users"] for name in names] == [1] * len(names)


def test_a_sync_of_every_account_moves_no_figure(tallyfold):
    server = tallyfold(input={"preset": "segment"}, dimensions=["plan"]).start()
    weeks = [str(date(2025, 3, 3) + timedelta(weeks=n)) for n in range(3)]
    server.post(segment(user, "Opened", weeks[0], plan="free") for user in "abcd")
    server.post(segment("a", "Opened", week, plan="free") for week in [*weeks[1:], "2025-03-23"])
    server.post(segment(user, "identify", week, plan="free") for user in "abcdefgh" for week in weeks[1:])

    weekly = {"period": "week", "from_": weeks[0], "to": weeks[2]}
    assert server.column("users", "active", **weekly) == [4, 1, 1]
    assert server.column("users", "active", where="plan:free", **weekly) == [4, 1, 1]
    assert server.column("users", "active", period="month", from_="2025-03") == [4]
    assert server.ask("retention", periods=2, **weekly)["average"] == [1, 0.25, 0.25]
    assert server.column("new", "lifecycle", **weekly) == [4, 0, 0]
    assert server.column("dormant", "lifecycle", **weekly) == [0, 3, 0]
    assert server.column("user_id", "leaderboard") == list("abcd")
    assert server.ask("users/b", on=weeks[2])["total_days"] == 1


def test_a_presets_exclusions_outlast_the_preset_and_a_restore(tallyfold, tmp_path):
    server = tallyfold(input={"preset": "segment"}).start()
    server.post([segment("buyer", "Bought"), segment("synced", "identify")])
    del server.config["input"]
    server.restart().run("backup", tmp_path / "backup")
    restored = tallyfold()
    restored.run("restore", tmp_path / "backup")
    assert (active_users(server), active_users(restored)) == (1, 1)


def test_an_inputs_own_list_replaces_the_presets(tallyfold):
    store = tallyfold(input={"preset": "segment", "exclude": ["group", "Email Sent"]})
    store.load(segment(name, name) for name in ["identify", "group", "Email Sent", "Bought"])
    assert store.start().export("active(2025)") == ["Bought", "identify"]


def test_include_takes_back_one_of_a_presets_exclusions_and_is_remembered(tallyfold):
    store = tallyfold()
    store.load((segment(name, name) for name in ["identify", "group", "Bought"]), "--preset", "segment")
    store.config["activity"] = {"include": ["identify"]}
    assert store.start().export("active(2025)") == ["Bought", "identify"]
    del store.config["activity"]
    assert store.restart().export("active(2025)") == ["Bought", "identify"]


def without_checkins(events):
    """The events as they count once `checkin` is excluded: such an event is still a visit."""
    return [{k: v for k, v in e.items() if k != "user_id" or e["event"] != "checkin"} for e in events]


def test_a_change_of_the_exclusions_applies_to_all_history_both_ways(tallyfold):
    first, second = generate(1, 1500), generate(2, 1500)
    server = tallyfold(dimensions=["platform"]).start()
    server.post(first)
    hours = {"period": "hour", "from_": DAY, "to": DAY}
    checkins = server.column("events", "active", event="checkin", **hours)
    all_events = server.column("events", "active", **hours)

    server.config["activity"] = {"exclude": ["checkin"]}
    model = Model(without_checkins(first))
    model.check(server.restart().ask, by_platform=True)
    assert server.ask("active", period="year")["total"] == model.active()["total"]
    assert server.column("events", "active", **hours) == [a - b for a, b in zip(all_events, checkins, strict=True)]

    server.post(second)
    Model(without_checkins(first + second)).check(server.ask, by_platform=True)
    server.config["activity"] = {"exclude": []}
    Model(first + second).check(server.restart().ask, by_platform=True)


def test_an_exclusion_reaches_the_users_of_expired_days(tallyfold):
    store = tallyfold(keep={"day": "10d", "week": "10d", "month": "10d", "year": "10d"})
    old = [{"ts": "2023-01-02", "user_id": name, "event": name} for name in ["push", "login"]]
    store.load([*old, *({"ts": DAY, "user_id": name, "event": "login"} for name in ["push", "login"])])
    store.config["activity"] = {"exclude": ["push"]}
    assert store.start().column("users", "active", from_="2023-01-02", to="2023-01-02") == [None]
    assert store.export(f"new({DAY})") == ["push"]


def test_an_event_that_says_it_is_not_active_makes_nobody_active(tallyfold):
    server = tallyfold(input={"preset": "segment"}).start()
    contexts = {"server": {"active": False}, "person": {"active": True}, "unsaid": {}}
    server.post(segment(user, "Renewed", context=context) for user, context in contexts.items())
    assert server.export("active(2025)") == ["person", "unsaid"]
    assert server.ask("active", event="Renewed")["total"] == {"users": 3, "events": 3}

    # That belongs to the one event, so no list of names undoes it.
    server.config["activity"] = {"include": ["Renewed"], "exclude": ["Other"]}
    assert server.restart().export("active(2025)") == ["person", "unsaid"]


def test_the_field_active_is_read_only_when_mapped(tallyfold):
    events = [{"ts": DAY, "user_id": "a", "active": False}, {"ts": DAY, "user_id": "b", "active": True}]
    unmapped, mapped = tallyfold(), tallyfold()
    unmapped.load(events)
    mapped.load(events, "--field", "active=active")
    assert (active_users(unmapped), active_users(mapped)) == (2, 1)


@pytest.mark.parametrize(
    ("preset", "nobody"),
    [
        ("posthog", ["$posthog_cookieless", "$company_42", "anonymous", "Guest"]),
        ("mixpanel", ["anonymous", "Unknown", "-1"]),
        ("amplitude", ["anonymous", "Unknown", "-1"]),
    ],
)
def test_an_id_that_is_nobody_is_not_a_user(tallyfold, preset, nobody):
    store, people = tallyfold(), ["anonymous-hero", "guest7", "u-1"]
    events = [SHAPES[preset](user, "Bought") for user in people + nobody]
    assert store.load(events, "--preset", preset) == counts(len(people), skipped=len(nobody))
    assert store.start().export("active(2025)") == people
    assert store.ask("status")["skipped"]["anonymous"] == len(nobody)


def test_cookieless_visitors_are_told_apart_by_their_address(tallyfold):
    store = tallyfold()
    views = [posthog("$posthog_cookieless", "$pageview", **{"$pathname": "/", "$ip": f"192.0.2.{n}"}) for n in range(3)]
    store.load(views, "--preset", "posthog")
    assert store.query("uniques")["total"] == {"uniques": 3, "views": 3}
    assert active_users(store) == 0


def test_a_pattern_names_ids_that_are_nobody(tallyfold):
    server = tallyfold(input={"placeholder_pattern": r"^guest-\d+$"}).start()
    server.post({"ts": DAY, "user_id": user, "page": "/"} for user in ["guest-1", "guest-house", "null"])
    assert server.export("active(2025)") == ["guest-house"]
    assert server.ask("uniques")["total"]["views"] == 3
