"""Segment's own SDK needs only a new host."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import pytest
from segment.analytics import Client

from support.events import days_ago, midday_zone
from support.server import TOKENS

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)
KEY = TOKENS["write_token"]
TRACK = {"userId": "ann", "event": "Signed Up", "timestamp": NOON.isoformat()}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def send(server, key, calls, **options):
    """Makes `calls(client)`, and returns the errors that the SDK reports."""
    errors = []
    client = Client(key, server.url, on_error=lambda error, _: errors.append(error), upload_interval=0.05, **options)
    calls(client)
    client.shutdown()
    return errors


def shop(client):
    client.page(anonymous_id="laptop", properties={"path": "/pricing"}, timestamp=NOON)
    client.identify("ann", {"plan": "pro"}, anonymous_id="laptop", timestamp=NOON)
    for _ in range(2):
        client.track("ann", "Order Completed", {"revenue": 19.99}, timestamp=NOON, message_id="order-1")
    client.screen("bob", name="Home", timestamp=NOON)
    client.group("bob", "acme", timestamp=NOON)
    client.alias("old-bob", "bob", timestamp=NOON)


@pytest.mark.parametrize(("auth", "compressed"), [({}, False), (TOKENS, False), (TOKENS, True)])
def test_every_call_of_the_sdk(tallyfold, auth, compressed):
    server = tallyfold(auth=auth, traits={"plan": "latest"}).start()
    assert send(server, KEY, shop, gzip=compressed) == []
    assert server.ask("rejected")["rows"] == []
    assert server.export("active(2025-03-01)") == ["ann", "bob"]
    assert server.export('did("Order Completed") and trait(plan=pro)') == ["ann"]
    day = {"from_": "2025-03-01", "to": "2025-03-01"}
    assert server.column("revenue", "revenue", **day) == [19.99]
    assert "/pricing" in server.column("page", "pages", **day)
    assert server.ask("status")["links"] == 2


def test_a_wrong_key_is_an_error_that_the_sdk_does_not_retry(tallyfold):
    server = tallyfold(auth=TOKENS).start()
    for key, status in [("mistyped", 401), (TOKENS["read_token"], 403)]:
        assert {error.status for error in send(server, key, shop)} == {status}
    assert server.ask("status")["events"] == 0


def test_the_key_may_be_in_the_body_or_be_the_user_name(tallyfold):
    server = tallyfold(auth=TOKENS).start()

    def post(call, **options):
        return server.request("POST", f"/v1/{call}", anonymous=True, **options)

    assert post("track", json=TRACK | {"writeKey": KEY}).json()["success"] is True
    assert post("page", json={"userId": "bob", "properties": {"path": "/docs"}}, auth=(KEY, "")).json()["accepted"] == 1
    packed = gzip.compress(json.dumps({"batch": [TRACK | {"type": "track"}], "writeKey": KEY}).encode())
    assert post("import", data=packed, headers={"Content-Encoding": "gzip"}).json()["accepted"] == 1
    for body in [TRACK, TRACK | {"writeKey": ""}, TRACK | {"writeKey": "mistyped"}, [TRACK]]:
        assert post("track", json=body).status_code == 401
    assert post("track", data=b'{"userId": ', auth=(KEY, "")).status_code == 400
    assert server.request("GET", "/v1/active", anonymous=True, auth=(KEY, "")).status_code == 403
    assert server.ask("status")["events"] == 3
    assert server.column("page", "pages") == ["/docs"]


def test_the_key_is_never_stored(tallyfold):
    server = tallyfold(auth=TOKENS, log={"level": "trace"}).start()
    bad = TRACK | {"type": "track", "timestamp": "the day before", "writeKey": KEY}
    assert send(server, KEY, lambda client: client.track("x" * 300, "Signed Up")) == []
    server.request("POST", "/v1/track", anonymous=True, json=bad)
    server.request("POST", "/v1/batch", anonymous=True, json={"batch": [bad], "writeKey": KEY})
    server.request("POST", "/v1/batch", anonymous=True, json={"batch": [bad]}, auth=(KEY, ""))
    rejected = server.ask("rejected")["rows"]
    assert len(rejected) == 4
    assert [row for row in rejected if KEY in str(row)] == []
    server.stop()
    assert KEY not in server.log
    assert [path for path in server.data.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []


def test_a_wrong_clock_is_corrected(tallyfold):
    zone = midday_zone()
    server = tallyfold(timezone=zone).start()
    then = {"type": "track", "timestamp": (NOON - timedelta(days=2)).isoformat()}
    server.request("POST", "/v1/batch", json={"batch": [TRACK | then], "sentAt": NOON.isoformat()})
    assert server.ask("users/ann")["first_seen"] == days_ago(2, zone)


def test_a_replayed_message_keeps_its_day(tallyfold):
    server = tallyfold().start()
    replayed = TRACK | {"type": "track", "receivedAt": NOON.isoformat()}
    server.request("POST", "/v1/batch", json={"batch": [replayed], "sentAt": datetime.now(UTC).isoformat()})
    assert server.ask("users/ann")["first_seen"] == "2025-03-01"


def test_the_mapping_of_other_records_does_not_apply(tallyfold):
    server = tallyfold(input={"fields": {"user_id": "customer"}}).start()
    assert server.request("POST", "/v1/track", json=TRACK).json()["accepted"] == 1
    server.post([{"ts": "2025-03-01", "customer": "bob"}])
    assert server.export("active(2025-03-01)") == ["ann", "bob"]
