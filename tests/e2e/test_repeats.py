"""Records with one insert id, event and subject count once, whichever way and whenever each of them comes."""

from support.events import write
from support.people import journeys
from support.server import counts
from support.waiting import wait_for

EVENTS = list({event["insert_id"]: event for event in journeys(1, 400)}.values())
BOUGHT = {"ts": "2025-03-01T23:50:00Z", "user_id": "ann", "event": "bought", "page": "/cart", "insert_id": "i-1"}


def receipt(server, events):
    answer = server.post(events)
    return answer["accepted"], answer["skipped"]


def assert_counted_once(server, duplicates):
    status = server.ask("status")
    assert (status["events"], status["skipped"]["duplicate"]) == (len(EVENTS), duplicates)
    assert server.ask("active", who="people")["total"]["events"] == len(EVENTS)
    assert server.ask("uniques")["total"]["views"] == sum("page" in event for event in EVENTS)
    wait_for(lambda: server.metric("tallyfold_skipped_events_total", reason="duplicate"), duplicates)
    assert server.metric("tallyfold_events_total") == len(EVENTS)


def test_copies_through_http_and_files_and_across_a_kill(tallyfold, tmp_path):
    server = tallyfold().start()
    assert receipt(server, EVENTS[:200] + EVENTS[:10]) == (200, 10)
    assert server.import_(write(tmp_path / "served.jsonl", EVENTS[150:300])) == counts(100, skipped=50)
    server.kill()
    # Another spelling, so that it is not the import that knows them again.
    retried = [event | {"retry": 1} for event in EVENTS[100:]]
    assert server.import_(write(tmp_path / "closed.jsonl", retried)) == counts(100, skipped=200)
    assert receipt(server.start(), EVENTS) == (0, 400)
    assert_counted_once(server, 660)


def test_copies_through_kafka_too(broker, topic, tallyfold):
    server = tallyfold(kafka=broker.source(topic)).start()
    server.post(EVENTS[:100])
    server.load(EVENTS[100:200])
    broker.produce(topic, EVENTS[:300] + EVENTS[250:300])
    wait_for(lambda: server.ask("status")["skipped"]["duplicate"], 250)
    server.wait_for_events(300)
    server.kill()
    broker.produce(topic, EVENTS[200:])
    server.start().wait_for_events(400)
    wait_for(lambda: server.ask("status")["skipped"]["duplicate"], 350)
    assert receipt(server, EVENTS[200:]) == (0, 200)
    assert_counted_once(server, 550)


def test_a_file_that_is_imported_again_holds_no_repeats(tallyfold, tmp_path):
    store, file = tallyfold(), write(tmp_path / "events.jsonl", EVENTS + EVENTS[:20])
    assert store.import_(file) == counts(400, skipped=20)
    assert store.import_(file) == counts(already=420)
    assert_counted_once(store.start(), 20)


def test_what_makes_a_copy(tallyfold):
    server = tallyfold(dimensions=["platform"]).start()
    server.post([BOUGHT])
    copies = [{"ts": "2025-03-02T00:49:59Z"}, {"ts": "2025-03-01T22:50:01Z"}, {"platform": "ios"}]
    assert receipt(server, [BOUGHT | change for change in copies]) == (0, 3)
    others = [
        {"ts": "2025-03-02T00:50:00Z"},
        {"event": "refunded"},
        {"user_id": "bob"},
        {"user_id": None, "guest_id": "ann"},
        {"insert_id": "i-2"},
        *[{"insert_id": "undefined"}] * 2,
    ]
    assert receipt(server, [BOUGHT | change for change in others]) == (7, 0)


def test_forget_lets_the_records_of_its_days_count_again(tallyfold):
    server, later = tallyfold().start(), BOUGHT | {"ts": "2025-03-03"}
    server.post([BOUGHT, later])
    server.run("forget", "--from", "2025-03-01", "--to", "2025-03-01", "--yes")
    assert receipt(server, [BOUGHT, later]) == (1, 1)
    assert server.column("events", "active", from_="2025-03-01", to="2025-03-03") == [1, 0, 1]
