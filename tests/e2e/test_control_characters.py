"""Senders choose names and ids. Theirs must not move a cursor or turn text around, in a scrape or on a terminal."""

import json

import pytest

# Escape, bell, carriage return, delete, the short form of "escape [", and three that set the direction of text.
UNSAFE = "\x1b\x07\r\x7f\x9b\u200f\u202e\u2066"
TEXT = f"before{UNSAFE}after"


@pytest.fixture(scope="module")
def server(module_tallyfold):
    made = module_tallyfold(dimensions=["plan"]).start()
    event = {"user_id": TEXT, "event": TEXT, "page": TEXT, "plan": TEXT}
    assert made.post([event, event | {"ts": TEXT}])["accepted"] == 1
    return made


def test_a_scrape_shows_them_escaped(server):
    server.wait_for_gauges()
    scrape = server.get("/metrics").content.decode()
    assert not set(UNSAFE) & set(scrape)
    named = {name for name, labels, _ in server.metrics() if "before" in str(labels) and "after" in str(labels)}
    assert named >= {"tallyfold_event_active_users", "tallyfold_dimension_active_users", "tallyfold_page_views"}


def test_names_that_differ_only_in_them_stay_different_series(tallyfold):
    server = tallyfold().start()
    names = ["a\x1b", "a\x07", "a\u202e", "a"]
    server.post({"user_id": "u", "event": name} for name in names)
    server.wait_for_gauges()
    month = {"period": "month", "window": "current"}
    assert server.metric("tallyfold_event_active_users", **month) == len(names)


@pytest.mark.parametrize("form", ["table", "csv", "json"])
@pytest.mark.parametrize(
    "command",
    [
        "query catalog",
        "query pages",
        "query active --by plan",
        "query leaderboard",
        "query segment-users -q did(*)",
        "query active --event before-------after",
        "rejected",
    ],
)
def test_a_terminal_shows_them_escaped(server, command, form):
    shown = server.on_a_terminal(*command.split(), "--format", form)
    assert "before" in shown and not set(UNSAFE) & set(shown)


def test_json_means_the_same_on_a_terminal_and_in_a_pipe(server):
    shown = json.loads(server.on_a_terminal("query", "catalog", "--format", "json"))
    assert shown["events"] == server.query("catalog")["events"] == [TEXT]
