"""Junk must not hide real events. What the budget kept from being counted is flagged for ever, or refused."""

import pytest

from support.events import days_ago, midday_zone
from support.waiting import wait_for

JUNK_DAY, DAY = "2025-03-02", "2025-03-03"
LOGINS = [{"ts": DAY, "user_id": user, "event": "login"} for user in ["buyer", "browser"]]
PURCHASE = {"ts": DAY, "user_id": "buyer", "event": "purchase"}


def flooded(store, field):
    """A server with room for 20 series, which has seen logins, then a burst of junk in `field`, then a purchase."""
    store.config |= {"dimensions": ["plan"], "limits": {"series": 20}}
    store.start().post(LOGINS)
    store.post({"ts": JUNK_DAY, "user_id": "browser", "event": "login", field: f"junk-{n}"} for n in range(200))
    store.post([PURCHASE])
    return store


def check_in(server, event):
    return server.request("POST", "/v1/users/buyer/checkin", params={"event": event})


def test_junk_values_leave_the_room_for_names(tallyfold):
    server = flooded(tallyfold(), "plan")
    answer = server.ask("active", event="purchase")
    assert answer["total"] == {"users": 1, "events": 1} and "truncated" not in answer
    assert server.export("not did(purchase)") == ["browser"]
    assert check_in(server, "daily-quest").json()["active"] is True
    assert server.ask("active", by="plan")["truncated"]


def test_a_check_in_that_cannot_be_counted_is_refused(tallyfold):
    server = flooded(tallyfold(), "event")
    events = server.ask("status")["events"]
    refused = check_in(server, "daily-quest")
    assert refused.status_code == 400 and "limits.series" in refused.json()["error"]
    assert server.ask("status")["events"] == events
    assert check_in(server, "login").json()["active"] is True


@pytest.fixture(scope="module", params=["at the limit", "after it was raised"])
def hidden_purchase(request, module_tallyfold):
    server = flooded(module_tallyfold(segments={"buyers": "did(purchase)", "members": "did(login)"}), "event")
    if request.param == "after it was raised":
        server.config["limits"]["series"] = 1000
        # The name is known from here on, which must not make its earlier days look whole.
        server.restart().post([PURCHASE | {"ts": "2025-03-04", "user_id": "latecomer"}])
    return server


@pytest.mark.parametrize(
    ("question", "parameters"),
    [
        ("active", {"event": "purchase"}),
        ("active", {"event": "purchase", "period": "month"}),
        ("active", {"by": "event"}),
        ("active", {"segment": "did(purchase)"}),
        ("lifecycle", {"event": "purchase"}),
        ("retention", {"start_event": "purchase"}),
        ("retention", {"return_event": "purchase"}),
        ("stickiness", {"event": "purchase"}),
        ("leaderboard", {"event": "purchase"}),
        ("segment", {"q": "not did(purchase)"}),
        ("users/buyer", {"event": "purchase", "on": DAY}),
        ("users/buyer/days", {"event": "purchase"}),
    ],
    ids=str,
)
def test_an_answer_that_may_miss_events_says_so(hidden_purchase, question, parameters):
    assert hidden_purchase.ask(question, **parameters).get("truncated") is True


def test_an_answer_that_misses_none_does_not(hidden_purchase):
    answer = hidden_purchase.ask("active", event="login", from_=DAY, to=DAY)
    assert answer["total"] == {"users": 2, "events": 2} and "truncated" not in answer
    assert hidden_purchase.export("did(login)") == ["browser", "buyer"]


def test_an_export_that_may_hold_the_wrong_people_is_refused(hidden_purchase):
    assert hidden_purchase.get("/v1/segment/users", q="not did(purchase)").status_code in (400, 410)
    assert hidden_purchase.run("query", "segment-users", "-q", "not did(purchase)", exits=2).stdout == ""


def test_a_truncated_segment_has_no_gauge(hidden_purchase):
    hidden_purchase.wait_for_gauges()
    assert hidden_purchase.metric("tallyfold_segment_users", segment="members") == 2
    assert hidden_purchase.metric("tallyfold_segment_users", segment="buyers") is None


def test_a_hidden_value_stays_flagged_after_the_limit_is_raised(tallyfold):
    server = flooded(tallyfold(), "plan")
    server.post([PURCHASE | {"plan": "gold"}])
    server.config["limits"]["series"] = 1000
    server.restart().post([PURCHASE | {"ts": "2025-03-04", "plan": "gold"}])
    assert server.ask("active", where="plan:gold")["truncated"]
    assert server.get("/v1/segment/users", q="not did(purchase, plan=gold)").status_code == 410


@pytest.mark.parametrize("field", ["event", "plan"])
def test_forget_gives_the_budget_back(tallyfold, field):
    server = flooded(tallyfold(), field)
    server.run("forget", "--from", JUNK_DAY, "--to", DAY, "--yes")
    assert server.ask("status")["series"] == 0
    wait_for(lambda: server.metric("tallyfold_series"), 0)

    for numbers in range(8), range(8, 16):
        server.post(PURCHASE | {field: f"real-{n}"} for n in numbers)
        answer = server.ask("active", by=field, from_=DAY, to=DAY)
        assert [row["events"] for row in answer["rows"]] == [1] * numbers.stop and "truncated" not in answer
        assert server.restart().ask("status")["series"] == numbers.stop


@pytest.mark.parametrize("field", ["event", "plan"])
def test_the_scheduler_works_at_the_default_limit(tallyfold, field):
    zone = midday_zone()
    server, today = tallyfold(timezone=zone, dimensions=["plan"], limits={"query_time": "90s"}), days_ago(0, zone)
    real = [{"ts": today, "user_id": user, "event": "login", "plan": "gold"} for user in "abc"]
    server.load([*real, *(real[0] | {field: f"junk-{n}"} for n in range(120_000))])
    server.start().wait_while_running(
        lambda: server.metric("tallyfold_rollup_timestamp_seconds") or "cells" in server.log, "the gauges"
    )
    day = {"period": "day", "window": "current"}
    assert server.metric("tallyfold_event_active_users", event="login", **day) == 3
    assert server.metric("tallyfold_active_users", **day) == 3
