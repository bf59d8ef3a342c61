"""A mapping that finds nothing says so, because its zeros would look like an answer."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.events import line, lines
from support.inputs import FIREFOX
from support.server import counts
from support.waiting import wait_for

VISIT = {"ts": "2025-03-01", "visitor_id": "v1", "page": "/"}
LOG_LINE = f'192.0.2.1 - - [01/Mar/2025:10:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "{FIREFOX}"\n'.encode()


def warnings(store, content, *arguments):
    printed = store.run("import", "-", *arguments, input=content).stderr
    return "\n".join(text for text in printed.splitlines() if "warning" in text.lower())


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize(
    ("content", "field", "preset"),
    [
        (lines([VISIT] * 20_000), "ip=client.address", []),
        (b"ts,visitor_id,page\n2025-03-01,v1,/\n", "event=action", []),
        (LOG_LINE, "ip=http_x_real_ip", ["--preset", "access-log"]),
    ],
    ids=["json", "table", "access log"],
)
def test_a_file_without_a_field_that_was_named_for_it_is_refused(tallyfold, served, content, field, preset):
    store = tallyfold().start() if served else tallyfold()
    message = store.run("import", "-", "--field", field, *preset, input=content, exits=2).stderr
    assert field.split("=")[1] in message
    assert store.query("status")["events"] == 0


def test_yes_imports_it_all_the_same(tallyfold):
    store = tallyfold()
    store.load([VISIT], "--field", "ip=client.address", exits=2)
    assert store.load([VISIT], "--field", "ip=client.address", "--yes") == counts(1)


def test_parquet_whose_column_is_neither_in_it_nor_in_its_folders_name_is_refused(tallyfold, tmp_path):
    rows = pa.table({"ts": ["2025-03-01"] * 2, "user_id": ["a", "b"], "action": ["open", "buy"]})
    pq.write_to_dataset(rows, tmp_path / "events", partition_cols=["action"])
    store, files = tallyfold(), sorted(tmp_path.glob("events/*/*.parquet"))
    assert "verb" in store.run("import", *files, "--field", "event=verb", exits=2).stderr
    assert store.query("status")["events"] == 0
    assert store.import_(*files, "--field", "event=action") == counts(2)


def test_a_field_that_only_the_last_record_has_is_found(tallyfold):
    store, events = tallyfold(), [VISIT] * 20_000 + [VISIT | {"client": {"address": "192.0.2.1"}}]
    assert warnings(store, lines(events), "--field", "ip=client.address") == ""
    assert store.query("uniques", of="ip")["total"] == {"uniques": 1, "views": 20_001}


def test_a_column_that_is_there_but_empty_only_warns(tallyfold):
    store = tallyfold()
    assert "ip" in warnings(store, b"ts,visitor_id,page,address\n2025-03-01,v1,/,\n", "--field", "ip=address")
    assert store.query("status")["events"] == 1


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize(
    ("config", "name"),
    [({"input": {"fields": {"device_id": "hardware"}}}, "device_id"), ({"dimensions": ["country"]}, "country")],
    ids=["field", "dimension"],
)
def test_a_configured_field_or_dimension_without_a_value_warns(tallyfold, served, config, name):
    store = tallyfold(**config).start() if served else tallyfold(**config)
    assert name in warnings(store, line(VISIT))
    assert warnings(store, line(VISIT | {"hardware": "d1", "country": "DE"})) == ""


@pytest.mark.parametrize(
    ("preset", "content", "name"),
    [
        ("segment", b"timestamp,user_id,anonymous_id,place\n2025-03-01,a,v1,/\n2025-03-01,,v2,/\n", "kind"),
        ("segment", line({"timestamp": "2025-03-01", "type": "page", "anonymousId": "v1", "place": "/"}), "page"),
        ("segment", line({"timestamp": "2025-03-01", "type": "page", "name": "Home"}), "visitor"),
        ("amplitude", line({"time": 1741000000, "user_id": "a", "name": "Bought"}), "event"),
    ],
    ids=["kind", "page", "visitor", "event"],
)
def test_a_preset_that_misses_what_it_counts_by_warns(tallyfold, preset, content, name):
    assert name in warnings(tallyfold(), content, "--preset", preset)


def test_fields_that_nobody_asked_for_may_be_absent(tallyfold):
    track = {"timestamp": "2025-03-01", "type": "track", "event": "Bought", "userId": "a"}
    assert warnings(tallyfold(), line(track), "--preset", "segment") == ""
    assert warnings(tallyfold(), line({"ts": "2025-03-01", "user_id": "a"})) == ""


def test_a_server_logs_it_once_and_has_a_gauge_until_a_value_comes(tallyfold):
    server = tallyfold(input={"fields": {"ip": "client.address"}}).start()
    for _ in range(3):
        server.post([VISIT] * 1000)

    def missing():
        return server.metric("tallyfold_field_missing", field="ip", path="client.address")

    wait_for(missing, 1)
    assert len([text for text in server.log.splitlines() if "WARN" in text and "client.address" in text]) == 1
    server.post([VISIT | {"client": {"address": "192.0.2.1"}}])
    wait_for(missing, 0)
    server.post([VISIT] * 1000)
    assert missing() == 0
