"""A job that pays each id of `rewards` once pays no day twice, through late days, edits of rules and the upgrade."""

from datetime import date, timedelta

import pytest

from support.events import date_line_zones, days_ago
from support.format_1 import recorded, unpack
from support.rewards import calendar, earned, ids, march, rule, stream
from support.server import TOKENS


def test_the_stream_goes_on_from_its_cursor(tallyfold):
    server = tallyfold(rewards=[rule()], auth=TOKENS).start()
    start = server.ask("rewards")
    assert start["rows"] == []
    for events in (march("bob", 5, 6), march("ann", 2, 3), march("cid", 1, 3), march("dee", 1, 2)):
        server.post(events)
    first = server.ask("rewards", cursor=start["cursor"], limit=2)
    assert earned(first["rows"]) == [("bob", "2025-03-06", 2), ("ann", "2025-03-03", 2)]
    [listed] = server.ask("users/ann")["rewards"]
    assert first["rows"][1] == {"user_id": "ann", "event": "checkin", **listed}
    assert (listed["kind"], listed["amount"]) == ("coins", 5)

    # ann's reward moves to another day, which makes no new one. cid's is new, though its day is long past.
    server.post(march("ann", 1) + march("cid", 2))
    server.kill()
    rest = server.start().ask("rewards", cursor=first["cursor"])
    assert earned(rest["rows"]) == [("dee", "2025-03-02", 2), ("cid", "2025-03-02", 2)]
    assert server.ask("rewards", cursor=rest["cursor"]) == {"rows": [], "cursor": rest["cursor"]}
    assert ids(stream(server, limit=1)) == ids(first["rows"] + rest["rows"])
    assert server.query("rewards", cursor=first["cursor"]) == rest

    server.run("erase", "ann")
    server.run("erase", "dee")
    assert server.ask("rewards", cursor=first["cursor"], limit=1)["rows"] == rest["rows"][1:]
    assert [row["user_id"] for row in stream(server, limit=1)] == ["bob", "cid"]


def test_the_stream_needs_the_admin_token_and_a_cursor_of_its_own(tallyfold):
    server, other = (tallyfold(rewards=[rule()], auth=TOKENS).start() for _ in range(2))
    for each in (server, other):
        each.post(march("ann", 1, 2))
    headers = [{}, *({"Authorization": f"Bearer {token}"} for token in TOKENS.values())]
    statuses = [server.request("GET", "/v1/rewards", each, anonymous=True).status_code for each in headers]
    assert statuses == [401, 403, 403, 200]

    assert stream(other) == stream(server)
    for cursor in (other.ask("rewards")["cursor"], "0.0", "nonsense"):
        response = server.get("/v1/rewards", cursor=cursor)
        assert response.status_code == 400 and "cursor" in response.json()["error"]


def test_the_store_remembers_its_rules_and_an_edit_pays_no_day_again(tallyfold):
    zone, ahead = date_line_zones()
    server = tallyfold(timezone=zone, rewards=[rule()]).start()
    server.post(march("ann", 1, 2, 3, 4))
    paid = stream(server)
    assert len(paid) == 2

    server.config["rewards"] = [rule(amount=9)]
    assert ids(stream(server.restart())) == ids(paid)
    del server.config["rewards"]
    server.restart().post(march("ann", 5, 6))
    paid = stream(server)
    assert (len(paid), paid[-1]["amount"]) == (3, 9)

    # Today is still the old rule's, whatever the new one's `from` says.
    server.config["rewards"] = [rule(every=1, from_="2025-01-01")]
    server.restart().check_in("ann")
    assert stream(server) == paid
    server.check_in("ann", timezone=ahead)
    assert earned(stream(server)) == [*earned(paid), ("ann", days_ago(-1, zone), 1)]

    paid = stream(server)
    server.config["rewards"] = []
    assert server.restart().check_in("bob", timezone=ahead)["rewards"] == []
    assert stream(server) == paid
    assert ids(server.ask("users/ann")["rewards"]) == ids(paid)


def test_a_rule_for_a_store_with_history_starts_tomorrow_and_from_only_moves_earlier(tallyfold):
    store = tallyfold()
    store.load(march("ann", 1, 2, 3, 4, 5, 6))
    store.config["rewards"] = [rule()]
    assert stream(store.start()) == []

    store.config["rewards"] = [rule(from_=date(2025, 3, 4))]
    [paid] = stream(store.restart())
    assert (paid["day"], paid["streak"]) == ("2025-03-05", 2)

    store.config["rewards"] = [rule(from_="2025-03-01")]
    rows = stream(store.restart())
    assert earned(rows) == [("ann", f"2025-03-0{day}", day) for day in (2, 4, 6)]
    assert rows[0]["id"] == paid["id"]

    assert store.stop() == 0
    store.config["rewards"] = [rule(from_="2025-03-02")]
    assert "cannot move later" in store.run("serve", exits=2).stderr
    assert store.query("rewards")["rows"] == rows


def every_second_day(user, dates):
    """What 0.1.0 listed under the fixture's rule."""
    streaks = {}
    for day in map(date.fromisoformat, dates):
        streaks[day] = streaks.get(day - timedelta(1), 0) + 1
    return [(user, str(day), streak) for day, streak in streaks.items() if streak % 2 == 0]


@pytest.mark.parametrize("first", ["serve", "import", "import without the configuration"])
def test_an_upgrade_keeps_the_ids_that_were_paid(tallyfold, first):
    [[paid]] = [each["answer"]["rewards"] for each in recorded("shop") if each["question"] == "users/u-1"]
    store = unpack("shop-killed", tallyfold())
    assert store.query("user u-1")["rewards"] == [paid]
    if first == "import":
        store.load([{"ts": "2025-03-05", "user_id": "newcomer", "event": "login"}])
        del store.config["rewards"]
    elif first != "serve":
        tallyfold(data=str(store.data)).load([{"ts": "2025-03-05", "user_id": "newcomer", "event": "login"}])

    rows = stream(store.start())
    assert {"user_id": "u-1", "event": "checkin", **paid} in rows
    users = store.export("did(checkin)")
    assert sorted(earned(rows)) == [each for user in users for each in every_second_day(user, calendar(store, user))]

    # 0.1.0 would now list two other ids, for the 3rd and the 5th.
    store.post(march("u-1", 2, 5))
    kept, new = store.restart().ask("users/u-1")["rewards"]
    assert (kept, new["day"]) == (paid, "2025-03-05")
    assert ids(stream(store)) == [*ids(rows), new["id"]]
