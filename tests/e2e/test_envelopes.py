"""A vendor's batch is unwrapped in every source, and a device's clock is corrected as the vendor does it."""

import json

import pytest

from support.events import line
from support.inputs import active_hours, users
from support.server import counts
from support.waiting import wait_for

DAY = "2025-03-03"
NOON = f"{DAY}T12:00:00Z"
OPENED = {"type": "track", "event": "Opened"}
BATCHES = {
    "segment": {
        "messageId": "request-1",
        "batch": [OPENED | {"userId": user, "timestamp": NOON} for user in ["ann", "bob"]],
    },
    "posthog": {
        "api_key": "phc_shop",
        "batch": [{"event": "Opened", "distinct_id": user, "timestamp": NOON} for user in ["ann", "bob"]],
    },
    "amplitude": {
        "api_key": "key",
        "events": [{"event_type": "Opened", "user_id": user, "time": 1741003200000} for user in ["ann", "bob"]],
    },
}


@pytest.mark.parametrize("preset", BATCHES)
def test_a_vendors_batch_in_a_file(tallyfold, preset):
    store = tallyfold(input={"preset": preset})
    assert store.import_("-", input=json.dumps(BATCHES[preset], indent=2).encode()) == counts(2)
    assert users(store, "did(Opened)") == ["ann", "bob"]


def test_a_batch_in_a_post_and_in_a_topic(tallyfold, broker, topic):
    broker.produce(topic, [BATCHES["segment"]])
    server = tallyfold(input={"preset": "segment"}, kafka=broker.source(topic)).start()
    assert server.post([{"batch": [OPENED | {"userId": "cy"}]}, OPENED | {"userId": "dee"}])["accepted"] == 2
    wait_for(lambda: server.export("did(Opened)"), ["ann", "bob", "cy", "dee"])


def test_shared_fields_fill_what_a_record_lacks(tallyfold):
    store = tallyfold(dimensions=["app"], input={"envelope": ["records"], "fields": {"app": "context.app"}})
    records = [{"user_id": "ann"}, {"user_id": "bob", "context": {"app": "till"}, "ts": f"{DAY}T15:00:00Z"}]
    after = {"ts": NOON, "user_id": "cy"}
    assert store.load([{"ts": NOON, "records": records, "context": {"app": "shop"}}, after]) == counts(3)
    assert active_hours(store, DAY) == {12: 2, 15: 1}
    for app in ["shop", "till", "(none)"]:
        assert store.query("active", where=f"app:{app}")["total"]["users"] == 1


def test_a_bad_record_leaves_the_rest_of_its_batch(tallyfold):
    good = OPENED | {"userId": "ann", "timestamp": NOON}
    batch = {"batch": [good, 7, "text", None, [good], good | {"timestamp": "never"}, good | {"userId": "bob"}]}
    store = tallyfold(input={"preset": "segment"})
    cut = line({"batch": [good | {"userId": "cy"}, good]})[:-20]
    assert store.load([batch, {"batch": []}, cut], exits=1) == counts(2, rejected=6)
    assert users(store) == ["ann", "bob"]


def test_equal_records_in_other_envelopes_are_other_events(tallyfold):
    store = tallyfold(input={"preset": "segment"})
    ann, bob = ({"userId": user, "timestamp": NOON, "batch": [OPENED] * 300} for user in ["ann", "bob"])
    assert store.load([ann]) == counts(300)
    assert store.load([bob]) == counts(300)
    assert store.load([ann]) == counts(already=300)


def test_an_envelope_with_a_long_shared_field_is_rejected_whole(tallyfold):
    server = tallyfold(input={"preset": "segment"}).start()
    batch = {"userId": "ann", "type": "page", "name": "/" + "a" * 900_000, "batch": [{}] * 200_000}
    answer = server.post([batch])
    assert (answer["accepted"], len(answer["errors"])) == (0, 1)


@pytest.mark.parametrize("indent", [None, 1])
def test_an_envelope_too_large_for_a_file_is_not_counted_in_part(tallyfold, indent):
    batch = {"userId": "ann", "batch": [OPENED | {"anonymousId": "laptop", "timestamp": NOON}] * 25_000}
    store = tallyfold(input={"preset": "segment"})
    refusal = store.run("import", "-", input=json.dumps(batch, indent=indent).encode(), exits=2).stderr
    assert "jq -c '.batch[]'" in refusal
    assert store.query("status")["events"] == 0


def test_a_list_in_text_is_no_envelope(tallyfold):
    store = tallyfold(dimensions=["first"], input={"preset": "amplitude", "fields": {"first": "events.0"}})
    assert store.load([{"user_id": "ann", "time": NOON, "events": '["a", "b"]'}]) == counts(1)


# The device is a year behind, and sent the event two hours after it happened.
HAPPENED, SENT, RECEIVED = "2024-03-03T07:00:00Z", "2024-03-03T09:00:00Z", NOON


def test_segments_clock(tallyfold):
    call = OPENED | {"userId": "ann", "receivedAt": RECEIVED}
    records = [
        call | {"originalTimestamp": HAPPENED, "sentAt": SENT},
        {"sentAt": SENT, "receivedAt": RECEIVED, "batch": [OPENED | {"userId": "bob", "originalTimestamp": HAPPENED}]},
        # These are corrected already, or do not say how wrong they are.
        call | {"timestamp": f"{DAY}T01:00:00Z", "originalTimestamp": HAPPENED, "sentAt": SENT},
        call | {"originalTimestamp": f"{DAY}T02:00:00Z"},
        call | {"originalTimestamp": f"{DAY}T03:00:00Z", "sentAt": "soon"},
        call | {"originalTimestamp": f"{DAY}T03:00:00Z", "sentAt": "0001-01-01T00:00:00Z"},
    ]
    store = tallyfold(input={"preset": "rudderstack"})
    assert store.load(records) == counts(6)
    assert active_hours(store, DAY) == {1: 1, 2: 1, 3: 2, 10: 2}


def test_a_clock_that_is_years_ahead_is_corrected_and_not_rejected(tallyfold):
    times = {"originalTimestamp": "2099-01-01T07:00:00Z", "sentAt": "2099-01-01T08:00:00Z", "receivedAt": RECEIVED}
    store = tallyfold(input={"preset": "segment"})
    assert store.load([OPENED | {"userId": "ann"} | times]) == counts(1)
    assert active_hours(store, DAY) == {11: 1}


def test_posthogs_clock(tallyfold):
    def captured(**data):
        return {"distinct_id": "ann", "now": RECEIVED, "sent_at": SENT, "data": json.dumps({"event": "Opened"} | data)}

    records = [
        captured(timestamp=HAPPENED),
        captured(offset=3 * 3_600_000),
        captured(timestamp=f"{DAY}T01:00:00Z", properties={"$ignore_sent_at": True}),
        captured(),
    ]
    store = tallyfold(input={"preset": "posthog"})
    assert store.load(records) == counts(4)
    assert active_hours(store, DAY) == {1: 1, 9: 1, 10: 1, 12: 1}
