"""A check-in marks one date in its user's own calendar. Every other figure stays in the store's zone."""

from datetime import datetime
from zoneinfo import ZoneInfo

from support.events import date_line_zones, days_ago, midday_zone
from support.rewards import calendar, earned, rule, stream


def marked(answer):
    return answer["on"], answer["first_today"], answer["current_streak"]


def test_a_zone_says_which_date_is_marked_and_earns_no_second_check_in(tallyfold):
    zone, ahead = date_line_zones()
    offset = f"{datetime.now(ZoneInfo(ahead)):%:z}"
    today, tomorrow = days_ago(0, zone), days_ago(-1, zone)
    server = tallyfold(timezone=zone, rewards=[rule()]).start()

    assert marked(server.check_in("ann", timezone=ahead)) == (tomorrow, True, 1)
    assert marked(server.check_in("ann", timezone=offset)) == (tomorrow, False, 1)
    # curl leaves the + as it is.
    assert marked(server.request("POST", f"/v1/users/ann/checkin?timezone={offset}").json()) == (tomorrow, False, 1)
    assert server.ask("active", from_=today)["total"] == {"users": 1, "events": 1}
    assert server.column("users", "active", from_=today) == [1]
    for timezone, expected in [([], (today, False)), (ahead, (tomorrow, True))]:
        answer = server.ask("users/ann", timezone=timezone)
        assert (answer["on"], answer["active"]) == expected

    assert marked(server.check_in("ann")) == (today, True, 1)
    server.restart()
    assert marked(server.check_in("ann", timezone=zone)) == (today, False, 1)
    assert marked(server.check_in("ann", timezone=ahead)) == (tomorrow, False, 2)
    assert calendar(server, "ann") == [today, tomorrow]
    assert earned(stream(server)) == [("ann", tomorrow, 2)]


def test_a_dimension_keeps_its_field_when_the_zone_is_mapped_to_nothing(tallyfold):
    server = tallyfold(dimensions=["user_timezone"], input={"fields": {"user_timezone": ""}}).start()
    receipt = server.post([{"user_id": "ann", "ts": "2025-03-01T12:00:00Z", "user_timezone": "Pacific time"}])
    assert receipt["errors"] == []
    rows = server.ask("active", from_="2025-03-01", to="2025-03-01", where="user_timezone:Pacific time")["rows"]
    assert [row["users"] for row in rows] == [1]


def test_an_event_marks_the_date_of_its_user_timezone(tallyfold):
    events = [
        ("ann", "2025-03-01T14:59:59Z", "Asia/Tokyo"),
        ("ann", "2025-03-01T15:00:00Z", "Asia/Tokyo"),
        ("ann", "2025-03-02T23:00:00Z", "+09:00"),
        ("bob", "2025-03-01T02:00:00Z", "-08:00"),
        ("bob", "2025-03-02T20:00:00Z", "America/Los_Angeles"),
        ("cid", "2025-03-01T12:00:00Z", "Mars/Olympus"),
    ]
    server = tallyfold(rewards=[rule()]).start()
    receipt = server.post({"user_id": u, "ts": ts, "user_timezone": zone, "event": "checkin"} for u, ts, zone in events)
    [error] = receipt["errors"]
    assert error["line"] == 6 and "user_timezone" in error["reason"]

    assert calendar(server, "ann") == ["2025-03-01", "2025-03-02", "2025-03-03"]
    assert calendar(server, "bob") == ["2025-02-28", "2025-03-02"]
    assert earned(stream(server)) == [("ann", "2025-03-02", 2)]
    for by, values in [("streak", [3, 1]), ("days", [3, 2])]:
        rows = server.ask("leaderboard", by=by, event="checkin")["rows"]
        assert {row["user_id"]: row["value"] for row in rows} == dict(zip(["ann", "bob"], values, strict=True))
    rows = server.ask("active", from_="2025-03-01")["rows"]
    assert [(row["users"], row["events"]) for row in rows] == [(2, 3), (2, 2)]


def test_a_make_up_fills_a_gap_and_counts_as_activity_now(tallyfold):
    zone = midday_zone()
    ago = [days_ago(count, zone) for count in range(6)]
    server = tallyfold(timezone=zone, rewards=[rule()]).start()
    server.post({"ts": ago[count], "user_id": "ann", "event": "checkin"} for count in (5, 3, 2))
    [paid] = stream(server)
    assert paid["day"] == ago[2]

    answer = server.check_in("ann", on=ago[4])
    assert marked(answer) == (ago[4], True, 2)
    # The reward that was paid is now that of an earlier day, and the longer streak earns one more.
    assert [reward["day"] for reward in answer["rewards"]] == [ago[4], ago[2]]
    assert [reward["id"] == paid["id"] for reward in answer["rewards"]] == [True, False]
    assert [server.check_in("ann", on=day)["first_today"] for day in ago[3:]] == [False] * 3

    assert calendar(server, "ann") == [ago[5], ago[4], ago[3], ago[2]]
    assert server.ask("users/ann")["active"] is False
    assert server.column("users", "active", from_=ago[5], to=ago[0]) == [1, 0, 1, 1, 0, 1]
    assert marked(server.check_in("ann")) == (ago[0], True, 1)


def test_a_date_out_of_reach_or_an_unknown_zone_is_refused(tallyfold):
    behind, zone = date_line_zones()
    server = tallyfold(timezone=zone).start()

    def refusal(**parameters):
        response = server.request("POST", "/v1/users/ann/checkin", params=parameters)
        assert response.status_code == 400, response.text
        return response.json()["error"]

    assert "checkin.make_up_days" in refusal(on=days_ago(8, zone))
    assert "future" in refusal(on=days_ago(-1, zone))
    assert "future" in refusal(on=days_ago(0, zone), timezone=behind)
    assert "one day" in refusal(on=days_ago(0, zone)[:7])
    assert refusal(on="soon").startswith("on")
    for timezone in ("Mars/Olympus", "+15:00", "+09:00:00x"):
        assert refusal(timezone=timezone).startswith("timezone")
    assert server.get("/v1/users/ann").status_code == 404

    assert server.check_in("ann", on=days_ago(7, zone))["first_today"]
    assert server.check_in("ann", on=days_ago(8, zone), timezone=behind)["first_today"]
    server.config["checkin"] = {"make_up_days": 0}
    server.restart()
    assert "checkin.make_up_days" in refusal(on=days_ago(1, zone))
    assert server.check_in("ann", on=days_ago(0, zone))["first_today"]
