"""Guests, links and traits in the commands, the settings, the metrics and the files of one machine."""

import re
import tomllib

import pytest

from support.events import days_ago, lines, midday_zone
from support.files import files_holding
from support.people import TRAITS, journeys, people_answers, people_counts
from support.programs import free_port
from support.prometheus import shipped
from support.server import TOKENS, counts
from support.vendors import SHAPES, VIEW, Call
from support.waiting import wait_for

DAY = "2025-03-01"
# Two people: ann, who was a guest at first, and a guest.
SIGN_UP = [
    {"ts": DAY, "guest_id": "laptop", "event": "browse", "channel": "ads"},
    {"ts": DAY, "guest_id": "tablet", "event": "browse"},
    {"ts": "2025-03-02", "user_id": "ann", "guest_id": "laptop", "event": "signup", "plan": "free"},
]


def active(store, **parameters):
    return store.query("active", **parameters)["total"]["users"]


def settings(store):
    return tomllib.loads(store.run("check").stdout)


def test_a_dry_run_shows_the_guest_the_links_and_the_traits(tallyfold):
    store = tallyfold(traits=TRAITS)
    events = [*SIGN_UP, {"ts": DAY, "user_id": "ann", "alias_id": "anna"}]
    shown = store.run("import", "-", "--dry-run", input=lines(events)).stdout.splitlines()
    [header] = [row for row in shown if "guest_id" in row]
    starts = {found[0]: found.start() for found in re.finditer(r"\S+", header)}

    def column(name):
        return [row[starts[name] :].split(" ")[0].strip("-") for row in shown[-len(events) - 1 : -1]]

    assert column("guest_id") == ["laptop", "tablet", "laptop", ""]
    assert column("links") == ["", "", "laptop", "anna"]
    assert column("traits") == ["channel=ads", "", "plan=free", ""]
    assert not store.data.exists()
    assert "links" not in store.run("import", "-", "--dry-run", input=lines([{"ts": DAY, "user_id": "a"}])).stdout


def test_the_store_remembers_who_the_traits_and_how_long_insert_ids_are_kept(tallyfold, tmp_path):
    store = tallyfold(who="people", traits=TRAITS, keep={"insert_ids": "30d"})
    store.load(SIGN_UP[:2])
    store.run("backup", tmp_path / "backup")
    restored = tallyfold()
    restored.run("restore", tmp_path / "backup")

    for bare in (tallyfold(data=str(store.data)), restored):
        bare.load(SIGN_UP[2:])
        printed = settings(bare)
        assert (printed["who"], printed["traits"], printed["keep"]["insert_ids"]) == ("people", TRAITS, "30d")
        assert active(bare) == 2
        assert bare.query("user ann")["traits"] == {"channel": "ads", "plan": "free"}


def test_a_change_of_who_or_of_a_traits_rule_applies_to_all_history(tallyfold):
    store = tallyfold(who="people", traits=TRAITS)
    store.load([*SIGN_UP, {"ts": "2025-03-03", "user_id": "ann", "channel": "mail"}])
    store.config |= {"who": "users", "traits": {"channel": "latest"}}
    assert store.start().ask("active")["total"]["users"] == 1
    assert store.ask("users/ann")["traits"] == {"channel": "mail"}
    assert store.get("/v1/segment", q="trait(plan=free)").status_code == 400


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"who": "everybody"}, "who"),
        ({"who": "guests"}, "who"),
        ({"traits": {"plan": "last"}}, "latest"),
        ({"traits": {"user_id": "first"}}, "traits"),
        ({"traits": {"x" * 257: "first"}}, "traits"),
        ({"keep": {"insert_ids": "soon"}}, "insert_ids"),
        ({"input": {"fields": {"plan": "account.plan"}}}, "traits"),
    ],
)
def test_a_wrong_setting_is_named(tallyfold, config, named):
    assert named in tallyfold(**config).run("check", exits=2).stderr


def test_configured_presets_that_disagree_need_the_setting(tallyfold):
    kafka = {"brokers": f"127.0.0.1:{free_port()}", "topics": ["web"]}
    store = tallyfold(input={"preset": "segment"}, kafka=kafka, topic={"web": {"preset": "posthog"}})
    assert "who" in store.run("import", "-", "--dry-run", input=lines(SIGN_UP), exits=2).stderr
    store.config["who"] = "people"
    store.run("import", "-", "--dry-run", input=lines([SHAPES["segment"].spell(Call(VIEW, 1, "laptop"))]))


def test_a_preset_that_disagrees_with_the_stores_needs_the_setting(tallyfold):
    store = tallyfold()
    store.load([SHAPES["posthog captured"].spell(Call(VIEW, 1, "laptop"))], "--preset", "posthog")
    # Nothing but the store says now which preset fed it.
    assert active(store) == 1

    other = lines([SHAPES["segment"].spell(Call(VIEW, 1, "tablet"))])
    assert "`who`" in store.run("import", "-", "--preset", "segment", input=other, exits=2).stderr
    assert active(store) == 1
    store.config["who"] = "people"
    assert store.import_("-", "--preset", "segment", input=other) == counts(1)
    assert active(store) == 2


def test_a_zero_that_is_only_for_want_of_guests_warns(tallyfold):
    server = tallyfold().start()
    server.post(SIGN_UP)
    answer = server.ask("active", event="browse")
    assert answer["total"] == {"users": 0, "events": 0} and "who=people" in answer["warnings"][0]
    assert "warnings" not in server.ask("active", event="browse", who="people")
    assert "warnings" not in server.ask("active")


@pytest.mark.parametrize(("who", "yesterday", "today"), [("users", 0, 1), ("people", 2, 1)])
def test_gauges_and_history_follow_who(tallyfold, prometheus, who, yesterday, today):
    zone = midday_zone()
    server = tallyfold(timezone=zone, who=who, auth=TOKENS, segments={"browsers": "did(browse)"}).start()
    days = {DAY: days_ago(1, zone), "2025-03-02": days_ago(0, zone)}
    server.post(event | {"ts": days[event["ts"]]} for event in SIGN_UP)
    server.wait_for_gauges()

    def by_day(name, **labels):
        return [server.metric(name, period="day", window=window, **labels) for window in ("previous", "current")]

    assert by_day("tallyfold_active_users") == [yesterday, today]
    assert server.metric("tallyfold_segment_users", segment="browsers") == yesterday
    audience = {"users": [0, 1], "people": [2, 1], "guests": [1, 0]}
    assert {name: by_day("tallyfold_audience", who=name) for name in audience} == audience

    remote_read = shipped("remote_read", server.folder, TOKENS["read_token"])
    remote_read["url"] = remote_read["url"].replace("tallyfold:9464", server.address)
    reader = prometheus(remote_read=[remote_read]).start()
    history = 'tallyfold_history_active_users{source="tallyfold", period="day"}'
    assert [reader.value(history + offset) for offset in (" offset 1d", "")] == [yesterday, today]


def test_a_link_moves_the_gauges_of_a_day_that_got_no_event(tallyfold):
    zone = midday_zone()
    server = tallyfold(timezone=zone, who="people").start()

    def cohort():
        return server.metric("tallyfold_cohort_users", period="day", cohort=days_ago(1, zone))

    server.post({"ts": days_ago(1, zone), "guest_id": device} for device in ("laptop", "phone"))
    wait_for(lambda: server.metric("tallyfold_active_users", period="day", window="previous"), 2)
    wait_for(cohort, 2)
    server.post({"user_id": "ann", "guest_id": device} for device in ("laptop", "phone"))
    wait_for(lambda: server.metric("tallyfold_active_users", period="day", window="previous"), 1)
    wait_for(lambda: server.metric("tallyfold_audience", who="guests", period="day", window="previous"), 0)
    wait_for(cohort, 1)


def test_metrics_count_guests_links_aliases_that_are_set_aside_and_crowds(tallyfold):
    server = tallyfold().start()

    def gauges():
        plain = [server.metric(f"tallyfold_{name}") for name in ("known_guests", "linked_ids", "aliases_set_aside")]
        return plain + [server.metric("tallyfold_crowded_ids", kind=kind) for kind in ("user", "guest")]

    # ann has a device, so she follows nobody.
    server.post([*SIGN_UP, {"ts": DAY, "user_id": "bob", "alias_id": "ann"}])
    wait_for(gauges, [2, 2, 1, 0, 0])

    server.post({"ts": DAY, "guest_id": f"g-{n}", "user_id": user} for n in range(1000) for user in (None, "tester"))
    server.post({"ts": DAY, "guest_id": "kiosk", "user_id": f"u-{n}"} for n in range(1000))
    wait_for(gauges, [1002, 1003, 1, 1, 1])
    server.kill()
    server.start()
    wait_for(gauges, [1002, 1003, 1, 1, 1])
    assert server.ask("active", who="people")["total"]["users"] == 1004


@pytest.mark.parametrize("served", [False, True])
def test_an_export_lists_users_and_says_how_many_guests_it_left_out(tallyfold, served):
    store = tallyfold(who="people").start() if served else tallyfold(who="people")
    store.load([*SIGN_UP, {"ts": DAY, "guest_id": "phone", "event": "browse"}])
    done = store.run("query", "segment-users", "--q", "did(browse)")
    assert done.stdout == "ann\n" and "to list: 2" in done.stderr
    if served:
        response = store.get("/v1/segment/users", q="did(browse)")
        assert (response.headers["x-total-count"], response.headers["x-guests-left-out"]) == ("1", "2")


@pytest.mark.parametrize("served", [False, True])
def test_erasing_a_user_takes_the_persons_traits_out_of_the_files(tallyfold, served):
    # Compression leaves these as they are.
    user, device, channel, plan, later = "QZXJWKVYHG", "GHYVKWJXZQ", "JQVZKXHWGY", "WYKQHZGVXJ", "XGWQYJZHVK"
    store = tallyfold(who="people", traits=TRAITS)
    store = store.start() if served else store
    of_guest, of_user = {"ts": DAY, "guest_id": device}, {"ts": "2025-03-02", "user_id": user, "guest_id": device}
    store.load([*SIGN_UP, of_guest | {"channel": channel}, of_user | {"plan": plan}])
    assert all(files_holding(store.data, text) for text in (user, channel, plan))
    assert files_holding(store.data, device) == []

    store.run("erase", user)
    wait_for(lambda: [text for text in (user, channel, plan) if files_holding(store.data, text)], [])
    store.load([of_guest | {"channel": later}, of_user | {"plan": later}])
    server = store if served else store.start()
    assert server.ask("active")["total"]["users"] == 3
    assert server.ask("users/ann")["traits"] == {"channel": "ads", "plan": "free"}
    assert set(server.column("value", "active", by="trait:channel")) == {"ads", "(none)"}
    assert server.stop() == 0
    assert [text for text in (user, device, channel, plan, later) if files_holding(store.data, text)] == []


def test_a_trait_that_cannot_be_kept_does_not_cost_the_event(tallyfold):
    server = tallyfold(traits=TRAITS).start()
    values = ["x" * 100_000, {"name": "pro"}, ["pro", "max"], "a\0b"]
    assert server.post({"ts": DAY, "user_id": f"u-{n}", "plan": v} for n, v in enumerate(values))["accepted"] == 4
    plans = [server.ask(f"users/u-{n}")["traits"].get("plan") for n in range(4)]
    assert len(plans[0].encode()) <= 256 and plans[1:] == [None] * 3


@pytest.mark.parametrize("served", [False, True])
def test_a_restored_store_has_its_people_and_goes_on_as_the_original_does(tallyfold, tmp_path, served):
    first, second = journeys(1, 1000, people=150), journeys(2, 500, people=150)
    store, restored = tallyfold(dimensions=["platform"], traits=TRAITS), tallyfold()
    store = store.start() if served else store
    store.load(first)
    store.run("backup", tmp_path / "backup")
    restored.run("restore", tmp_path / "backup")
    restored.run("check")
    servers = [store if served else store.start(), restored.start()]
    assert people_answers(restored) == people_answers(store)

    assert [server.post(first[:100] + second)["accepted"] for server in servers] == [500, 500]
    assert people_answers(restored) == people_answers(store)
    assert people_counts(restored) == people_counts(store)
    restored.run("check")


def test_forget_keeps_links(tallyfold):
    store = tallyfold(who="people")
    store.load(SIGN_UP)
    store.run("forget", "--from", "2025-03-02", "--to", "2025-03-02", "--yes")
    assert store.start().export("did(browse)") == ["ann"]
    assert store.ask("active")["total"] == {"users": 2, "events": 2}
