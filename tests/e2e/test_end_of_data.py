"""Time after the newest event is unknown, and so is the future: nobody has failed to come back in either."""

from datetime import UTC, datetime

import pytest

from support.events import days_ago, midday_zone


def seen(day, users):
    return [{"ts": day, "user_id": user} for user in users]


# Three weeks from Monday 3 November. The export ends on the third week's Wednesday.
EXPORT = [
    *seen("2025-11-03", "abcd"),
    *seen("2025-11-10", "abwxyz"),
    *seen("2025-11-18", "aw"),
    *seen("2025-11-19T09:30:00Z", "a"),
]
WEEKS = {"period": "week", "from_": "2025-11-03", "to": "2025-11-16"}


@pytest.fixture(scope="module")
def server(module_tallyfold):
    made = module_tallyfold().start()
    made.post(EXPORT)
    return made


def test_retention_is_null_in_a_window_that_begins_after_the_newest_event(server):
    assert server.column("retained", "retention", periods=3, **WEEKS) == [[4, 2, 1, None], [4, 1, None, None]]


def test_a_window_that_the_data_only_begins_stays_out_of_the_averages(server):
    answer = server.ask("retention", periods=3, **WEEKS)
    assert [row["ended"] for row in answer["rows"]] == [2, 1]
    assert answer["average"] == [1, 0.5, None, None]


def test_the_newest_events_own_day_is_in_the_averages(server):
    answer = server.ask("retention", cohort="active", from_="2025-11-18", to="2025-11-18", periods=2)
    assert answer["average"] == [1, 0.5, None]


@pytest.mark.parametrize(
    ("parameters", "retained", "average"),
    [
        ({"period": "week", "periods": 3, "mode": "unbounded"}, [4, 2, 1, None], [1, 0.5, None, None]),
        ({"brackets": "1-7,8-30,31-60"}, [2, 1, None], [0.5, None, None]),
        ({"period": "month", "periods": 1}, [8, None], [None, None]),
        ({"period": "year", "periods": 1}, [8, None], [None, None]),
    ],
    ids=["unbounded", "brackets", "months", "years"],
)
def test_every_kind_of_retention_ends_with_the_data(server, parameters, retained, average):
    answer = server.ask("retention", from_="2025-11-03", to="2025-11-03", **parameters)
    assert (answer["rows"][0]["retained"], answer["average"]) == (retained, average)


def test_hours_end_with_the_newest_event(server):
    day = {"period": "hour", "from_": "2025-11-19", "to": "2025-11-19"}
    assert server.column("retained", "retention", cohort="active", periods=1, **day)[9] == [1, None]
    assert server.column("dormant", "lifecycle", **day)[9:11] == [0, None]


def test_nobody_is_dormant_after_the_newest_event(server):
    assert server.column("dormant", "lifecycle", from_="2025-11-19", to="2025-11-21") == [1, None, None]
    assert server.column("dormant", "lifecycle", period="week", from_="2025-11-17", to="2025-11-24") == [4, None]


@pytest.mark.parametrize("day", ["2025-10-01", "2025-12-01"])
def test_counts_outside_the_data_stay_zero(server, day):
    days = {"from_": day, "to": day}
    assert server.ask("active", **days)["total"] == {"users": 0, "events": 0}
    assert server.ask("uniques", **days)["total"] == {"uniques": 0, "views": 0}
    assert server.column("new", "lifecycle", **days) == [0]
    assert server.ask("segment", q=f"active({day})")["users"] == 0


def test_the_end_moves_with_a_later_event_and_back_with_forget(tallyfold):
    server = tallyfold().start()
    server.post(seen("2025-11-03", "ab"))

    def retained():
        return server.column("retained", "retention", from_="2025-11-03", to="2025-11-03", periods=2)

    assert retained() == [[2, None, None]]
    server.post([{"ts": "2025-11-05", "page": "/"}])
    assert retained() == [[2, 0, 0]]
    server.run("forget", "--from", "2025-11-05", "--to", "2025-11-05", "--yes")
    assert retained() == [[2, None, None]]


def test_nobody_is_dormant_tomorrow_although_a_fast_clock_has_sent_an_event(tallyfold):
    zone = midday_zone()
    server = tallyfold(timezone=zone).start()
    today, tomorrow = days_ago(0, zone), days_ago(-1, zone)
    assert server.post(seen(today, "ab") + seen(tomorrow, "a"))["accepted"] == 3
    assert server.column("dormant", "lifecycle", from_=today, to=tomorrow) == [0, None]


@pytest.mark.parametrize("last", [0, 1], ids=["active today", "active yesterday"])
def test_a_day_that_has_not_come_breaks_no_streak(tallyfold, last):
    zone = midday_zone()
    server = tallyfold(timezone=zone).start()
    server.post({"ts": days_ago(last + back, zone), "user_id": "a"} for back in range(3))
    assert [server.ask("users/a", on=days_ago(-ahead, zone))["current_streak"] for ahead in (0, 1, 40)] == [3, 3, 3]
    days = server.ask("users/a/days", from_=days_ago(last + 2, zone), to=days_ago(-40, zone))
    assert (days["longest_streak"], days["first_missed"]) == (3, None)


def test_gauges_and_history_leave_out_what_comes_after_the_newest_event(tallyfold, prometheus):
    zone = midday_zone()
    server = tallyfold(timezone=zone).start()
    server.post(seen(days_ago(3, zone), "ab") + seen(days_ago(2, zone), "ac"))
    server.wait_for_gauges()
    assert server.metric("tallyfold_retention_ratio", period="day", age="1") == 0.5
    assert server.metric("tallyfold_retention_ratio", period="day", age="2") is None
    assert server.metric("tallyfold_lifecycle_users", period="day", state="dormant") is None
    assert server.metric("tallyfold_active_users", period="day", window="previous") == 0

    reader = prometheus(remote_read=[{"url": f"{server.url}/v1/prometheus/read", "read_recent": True}]).start()

    def history(series, back):
        return reader.value(series, time=datetime.now(UTC).timestamp() - back * 86_400)

    dormant = 'tallyfold_history_lifecycle_users{source="tallyfold", period="day", state="dormant"}'
    returned = 'tallyfold_history_retention_ratio{source="tallyfold", period="day", age="1"}'
    assert [history(dormant, 2), history(dormant, 1)] == [1, None]
    assert [history(returned, 3), history(returned, 2)] == [0.5, None]
