"""A window with an event that was folded without a dimension knows nothing about that dimension."""

import pytest

from support.events import days_ago, midday_zone
from support.server import counts


def visits(day, **countries):
    return [{"ts": day, "user_id": user, "event": "open", "page": "/", "country": c} for user, c in countries.items()]


# The dimension is added during Wednesday the 5th. Tuesday has no events.
BEFORE = visits("2025-03-03", a="US", b="DE") + visits("2025-03-05", a="US")
AFTER = visits("2025-03-05", c="US") + visits("2025-03-06", a="US", b="DE", d=None) + visits("2025-03-10", a="US")
DAYS = {"from_": "2025-03-03", "to": "2025-03-06"}
LATER = {"from_": "2025-03-06", "to": "2025-03-10"}
US = {"where": "country:US"}


def with_added_dimension(store):
    store.load(BEFORE)
    store.config["dimensions"] = ["country"]
    store.load(AFTER)
    return store.start()


@pytest.fixture(scope="module")
def server(module_tallyfold):
    return with_added_dimension(module_tallyfold())


@pytest.mark.parametrize(("question", "figure"), [("active", "users"), ("active", "events"), ("uniques", "views")])
@pytest.mark.parametrize("event", [{}, {"event": "open"}], ids=["any event", "one event"])
def test_such_a_window_is_null_with_a_warning(server, question, figure, event):
    answer = server.ask(question, **DAYS, **US, **event)
    assert [row[figure] for row in answer["rows"]] == [None, 0, None, 1]
    assert answer["total"][figure] is None
    assert "country" in " ".join(answer["warnings"])


def test_so_is_every_longer_window_that_holds_one(server):
    assert server.column("users", "active", period="week", from_="2025-03-03", **US) == [None, 1]
    assert server.column("users", "active", period="month", from_="2025-03", **US) == [None]
    assert server.column("users", "active", period="year", from_="2025", **US) == [None]
    assert server.column("users", "active", rolling=2, from_="2025-03-06", to="2025-03-07", **US) == [None, 1]


def test_its_events_are_not_taken_for_events_without_a_value(server):
    assert server.column("users", "active", where="country:(none)", **DAYS) == [None, 0, None, 1]


def test_a_breakdown_is_null_there(server):
    rows = server.ask("active", by="country", **DAYS)["rows"]
    assert [row["users"] for row in rows if row["value"] == "US"] == [None, 0, None, 1]
    assert {row["users"] for row in rows if row["window"] == "2025-03-03"} == {None}


def test_the_other_questions_are_null_there(server):
    assert server.column("new", "lifecycle", **DAYS, **US) == [None, 0, None, 0]
    assert server.column("returning", "lifecycle", **DAYS, **US)[3] is None
    assert server.column("size", "retention", cohort="active", **DAYS, **US) == [None, 0, None, 1]
    assert set(server.column("users", "stickiness", **DAYS, **US)) == {None}


def test_a_cohort_after_such_a_window_and_one_before_it_are_both_followed(server):
    rows = server.column("retained", "retention", cohort="active", periods=4, **DAYS, **US)
    assert rows[3] == [1, 0, 0, 0, 1]
    assert rows[2] == [None] * 5


@pytest.mark.parametrize(
    "segment", ["did(open, country=US)", "not did(*, 2025-03-03, country=US)", "at_least(2, open, 2025-03, country=US)"]
)
def test_a_segment_that_needs_it_has_no_count_and_no_export(server, segment):
    answer = server.ask("segment", q=segment)
    assert answer["users"] is None and "country" in " ".join(answer["warnings"])
    assert server.ask("active", segment=segment, **LATER)["total"]["users"] is None
    assert server.get("/v1/segment/users", q=segment).status_code == 410


def test_questions_that_do_not_need_it_are_whole(server):
    for answer, users in [(server.ask("active", **DAYS), 4), (server.ask("active", **LATER, **US), 1)]:
        assert answer["total"]["users"] == users and "warnings" not in answer
    assert server.export("did(open, 2025-03-06..2025-03-10, country=DE)") == ["b"]


def test_a_late_event_does_not_fill_the_window_but_forget_and_import_do(tallyfold):
    server = with_added_dimension(tallyfold())
    server.post(visits("2025-03-03", e="US"))
    assert server.restart().column("users", "active", **DAYS, **US) == [None, 0, None, 1]

    server.run("forget", "--from", "2025-03-03", "--to", "2025-03-05", "--yes")
    assert server.load(BEFORE) == counts(3)
    assert server.load(AFTER) == counts(1, already=4)
    assert server.column("users", "active", **DAYS, **US) == [1, 0, 2, 1]
    answer = server.ask("active", period="month", **US)
    assert answer["total"] == {"users": 2, "events": 5} and "warnings" not in answer


def test_the_days_on_which_a_dimension_was_switched_off_are_null(tallyfold):
    store = tallyfold()
    for day, dimensions in [("03", ["country"]), ("04", []), ("05", ["country"])]:
        store.config["dimensions"] = dimensions
        store.load(visits(f"2025-03-{day}", a="US"))
    assert store.start().column("users", "active", from_="2025-03-03", **US) == [1, None, 1]


def test_such_a_window_has_no_gauge(tallyfold):
    zone = midday_zone()
    server = tallyfold(timezone=zone)
    server.load(visits(days_ago(1, zone), a="US"))
    server.config["dimensions"] = ["country"]
    server.start().post(visits(days_ago(0, zone), a="US"))
    server.wait_for_gauges()
    day = {"dimension": "country", "period": "day"}
    assert server.metric("tallyfold_dimension_active_users", value="US", window="current", **day) == 1
    assert server.metric("tallyfold_dimension_active_users", window="previous", **day) is None
