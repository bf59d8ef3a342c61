"""The timeline and the revenue through expiry, an upgrade, erasure, backups and crashes."""

import pytest

from support.files import files_holding
from support.format_1 import unpack
from support.people import TRAITS, journeys, people_answers, people_counts
from support.shop import DAYS, EVENTS, FIGURES, STEPS, at, figures, stocked
from support.waiting import wait_for, wait_until

ONLY_REVENUE = FIGURES | {"funnel": [None] * 3, "sessions": [None] * 2}
# Compression leaves it as it is.
PAGE = "/QZXJWKVYHG"


def in_month(month):
    """The shop's events in another month of 2025, and their days."""
    days = {name: day.replace("-03-", f"-{month}-") for name, day in DAYS.items()}
    return [event | {"ts": event["ts"].replace("-03-", f"-{month}-")} for event in EVENTS], days


def assert_lacks_the_timeline(server):
    for answer in (server.ask("funnel", q=STEPS, **DAYS), server.ask("sessions", **DAYS)):
        assert {row["people"] for row in answer["rows"]} == {None}
        assert "keep.timeline" in str(answer["warnings"])


def test_without_a_timeline_there_is_still_revenue(tallyfold):
    server = stocked(tallyfold, keep={"timeline": "off"}).start()
    assert figures(server.ask) == ONLY_REVENUE
    assert_lacks_the_timeline(server)
    assert server.ask("users/ann/events")["rows"] is None
    assert server.ask("ltv", periods=1, **DAYS)["rows"][0]["revenue"] == [19.99, 15.29]


def test_an_expired_timeline_is_unknown_and_its_revenue_stays(tallyfold):
    server = stocked(tallyfold, keep={"timeline": "30d"}).start()
    assert figures(server.ask) == FIGURES
    events, days = in_month("06")
    server.post(events)
    wait_for(lambda: figures(server.ask), ONLY_REVENUE)
    assert_lacks_the_timeline(server)
    assert figures(server.ask, **days) == FIGURES
    assert len(server.ask("users/ann/events")["rows"]) == 5


def test_an_upgraded_store_has_no_timeline_until_it_is_set(tallyfold):
    server = unpack("shop-stopped", tallyfold()).start()
    assert_lacks_the_timeline(server)
    old = server.ask("revenue", **DAYS)
    assert old["total"]["revenue"] is None and "0.1.0" in str(old["warnings"])

    def posted(month):
        events, days = in_month(month)
        # Without an offset, a time is one of the store's zone.
        server.post(event | {"ts": event["ts"].removesuffix("Z")} for event in events)
        return figures(server.ask, **days)

    assert posted("04") == ONLY_REVENUE
    server.config["keep"] = {"timeline": "400d"}
    server.restart()
    assert posted("05") == FIGURES
    assert_lacks_the_timeline(server)
    assert figures(server.ask, **in_month("04")[1]) == ONLY_REVENUE
    assert server.stop() == 0
    server.run("check")


@pytest.mark.parametrize("served", [False, True])
def test_erasing_a_user_takes_the_persons_timeline_and_leaves_the_revenue(tallyfold, served):
    # The counts of a page are nobody's, and would stay. This day is too old to get any.
    store = stocked(tallyfold, keep={"pages": "7d"})
    store = store.start() if served else store
    store.load([at("20 10:00", user_id="cyd")])
    visit = at("1 10:05", guest_id="laptop", page=PAGE)
    store.load([visit])
    assert files_holding(store.data, PAGE)

    store.run("erase", "ann")
    wait_for(lambda: files_holding(store.data, PAGE), [])
    store.load([visit])
    server = store if served else store.start()
    assert server.get("/v1/users/ann/events").status_code == 404
    assert figures(server.ask) == FIGURES | {"funnel": [2, 1, 0], "sessions": [1, 3]}
    assert server.stop() == 0
    assert files_holding(store.data, PAGE) == []
    store.run("check")


def test_forget_takes_a_days_journeys_and_they_can_be_imported_again(tallyfold):
    store = stocked(tallyfold)
    store.run("forget", "--from", "2025-03-02", "--to", "2025-03-02", "--yes")
    assert figures(store.query) == {"funnel": [2, 1, 0], "sessions": [2, 0], "revenue": [19.99, 0]}
    store.load(event for event in EVENTS if event["ts"] >= "2025-03-02")
    assert figures(store.query) == FIGURES
    store.run("check")


def test_a_restored_store_has_the_journeys(tallyfold, tmp_path):
    server, restored = stocked(tallyfold).start(), tallyfold()
    server.run("backup", tmp_path / "backup")
    restored.run("restore", tmp_path / "backup")
    restored.run("check")
    assert figures(restored.query) == FIGURES
    assert restored.query("user-events ann") == server.ask("users/ann/events")


def test_kills_while_reading_kafka_neither_lose_nor_double_an_event(tallyfold, broker, topic):
    config = {"dimensions": ["platform"], "traits": TRAITS}
    server, calm = tallyfold(kafka=broker.source(topic), **config), tallyfold(**config).start()
    for seed in range(3):
        # An insert id would hide a record that was read twice.
        events = [event | {"insert_id": None} for event in journeys(seed, 2000)]
        calm.post(events)
        half = len(events) // 2
        broker.produce(topic, events[:half])
        before = server.start().ask("status")["events"]
        broker.produce(topic, events[half:])
        wait_until(lambda before=before: server.ask("status")["events"] > before, "a commit")
        server.kill()
    server.start()
    wait_for(lambda: people_counts(server), people_counts(calm))
    assert people_answers(server) == people_answers(calm)
