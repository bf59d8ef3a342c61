"""Each stated limit, just under and far over. The server runs with its memory capped, and must go on answering."""

import gzip
import json
import random
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from http.client import IncompleteRead

import pytest
import zstandard

from support.events import generate, line, lines
from support.sockets import connect, post_head, response_on
from support.waiting import PATIENCE, wait_until

MIB = 1 << 20
# Far above what any of this needs, and below what buffering the oversized inputs would take.
MEMORY_CAP = 1024 * MIB
EVENT = {"ts": "2025-03-01", "user_id": "u-1"}


@pytest.fixture
def capped(tallyfold):
    servers = []

    def start(**config):
        servers.append(tallyfold(storage={"cache_mib": 32}, **config).start())
        # Reserved memory counts here too, so this only spares the machine; the cap itself is checked below.
        resource.prlimit(servers[-1].process.pid, resource.RLIMIT_DATA, (4 * MEMORY_CAP,) * 2)
        return servers[-1]

    yield start
    for server in servers:
        assert server.post([EVENT])["accepted"] == 1
        assert server.memory() < MEMORY_CAP


@pytest.fixture
def server(capped):
    return capped()


def padded(size):
    """An event of exactly so many bytes."""
    return line(EVENT | {"pad": "x" * (size - len(line(EVENT | {"pad": ""})))})


def rejections(server):
    return {reason: count for reason, count in server.ask("status")["rejected"].items() if count}


def test_record_size_in_a_post(server):
    answer = server.post([padded(MIB), padded(20 * MIB), EVENT])
    assert (answer["accepted"], [error["line"] for error in answer["errors"]]) == (2, [2])
    assert rejections(server) == {"too_large": 1}
    assert len(server.ask("rejected")["rows"][0]["record"]) < 1100


def test_record_size_in_kafka(broker, capped):
    topic = broker.create_topic(partitions=1, config={"max.message.bytes": str(30 * MIB)})
    broker.produce(topic, [padded(MIB), padded(20 * MIB), EVENT], broker.producer(message_max_bytes=30 * MIB))
    server = capped(kafka=broker.source(topic))
    server.wait_for_events(2)
    assert rejections(server) == {"too_large": 1}


def test_a_line_larger_than_memory_in_a_file(tallyfold):
    # With some noise, so that it keeps to the limit on expansion.
    store, zeros = tallyfold(), zstandard.compress(b"0" * 64 * MIB + random.Random(1).randbytes(200_000).hex().encode())
    store.wrapper = ["prlimit", f"--data={2 * MEMORY_CAP}"]
    parts = [lines([padded(MIB)]) + b'{"pad":"', b'"}\n' + lines([EVENT])]
    counts = store.import_("-", input=(zeros * 48).join(map(zstandard.compress, parts)), exits=1)
    assert (counts["accepted"], counts["rejected"]) == (2, 1)


def test_body_size(server):
    assert server.post([padded(MIB - 1)] * 32)["accepted"] == 32
    with connect(server, post_head(f"Content-Length: {1 << 40}")) as connection:
        assert response_on(connection).status == 413

    with connect(server, post_head("Transfer-Encoding: chunked")) as connection:
        chunk = b"100000\r\n" + lines([padded(MIB - 1)]) + b"\r\n"
        with pytest.raises(ConnectionError):
            for _ in range(2000):
                connection.sendall(chunk)
    assert server.ask("status")["events"] == 32


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_decompressed_size(server, encoding):
    def post(mib):
        packer = {"gzip": gzip.compress, "zstd": zstandard.compress}[encoding]
        # A member for each line, as parallel compressors write.
        body = packer(lines([padded(MIB - 1)])) * mib
        return server.request("POST", "/v1/events", {"Content-Encoding": encoding}, data=body)

    assert post(32).json()["accepted"] == 32
    assert post(4096).status_code == 413
    assert server.ask("status")["events"] == 32


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_json_nesting(server, opening, closing):
    def nested(depth):
        return line(EVENT)[:-1] + f',"deep":{opening * depth}1{closing * depth}}}'.encode()

    answer = server.post([nested(198), nested(150_000), EVENT])
    assert (answer["accepted"], [error["line"] for error in answer["errors"]]) == (2, [2])


@pytest.mark.parametrize("field", ["user_id", "visitor_id", "event", "set_flag"])
def test_length_of_ids_and_names(server, field):
    values = ["é" * 128, "é" * 128 + "x", "x" * 500_000]
    answer = server.post([EVENT | {field: value} for value in values])
    assert (answer["accepted"], [error["line"] for error in answer["errors"]]) == (1, [2, 3])
    assert all(field in error["reason"] and len(error["reason"]) < 1000 for error in answer["errors"])


def days(count):
    return {"from_": date(2025, 3, 1) - timedelta(count - 1), "to": date(2025, 3, 1)}


QUERIES = {
    "segment length": ("segment", {"q": "did(active)".ljust(4096)}, {"q": " or ".join(["did(a)"] * 3000)}),
    "segment nesting": (
        "segment",
        {"q": "(" * 31 + "did(active)" + ")" * 31},
        {"q": "(" * 2000 + "did(a)" + ")" * 2000},
    ),
    "segment negations": ("segment", {"q": "not " * 30 + "did(active)"}, {"q": "not " * 1000 + "did(a)"}),
    "windows": ("active", days(10_000), {"period": "hour", "from_": "1971", "to": "2100"}),
    "cells": ("retention", {**days(1000), "periods": 190}, {**days(10_000), "periods": 9000}),
    "periods": ("retention", {"periods": 365}, {"periods": 4_000_000_000}),
    "brackets": ("retention", {"brackets": "1-7,8-365"}, {"brackets": "1-4000000000"}),
    "limit": ("leaderboard", {"limit": 1000}, {"limit": 1_000_000_000}),
    "rolling": ("active", {"rolling": 366}, {"rolling": 1_000_000_000}),
    "minutes": ("online", {"minutes": 60}, {"minutes": 1_000_000_000}),
}


@pytest.mark.parametrize("limit", QUERIES)
def test_size_of_a_question(server, limit):
    question, under, over = QUERIES[limit]
    server.post([EVENT])
    server.ask(question, **under)
    refused = server.get(f"/v1/{question}", **over)
    assert refused.status_code == 400 and refused.json()["error"]


def test_cells_of_a_breakdown(server):
    server.post([EVENT | {"event": f"e{n}"} for n in range(1000)])
    assert len(server.ask("active", by="event", **days(90))["rows"]) == 90_000
    assert server.get("/v1/active", by="event", **days(10_000)).status_code == 400


def test_past_the_series_budget_totals_stay_exact(capped):
    server = capped(limits={"series": 50})
    events = [{"ts": "2025-03-01", "user_id": f"u-{n}", "event": f"e{n}"} for n in range(5000)]
    server.post(events[:45])
    assert not server.ask("active", by="event", **days(1)).get("truncated")

    assert server.post(events[45:])["accepted"] == 4955
    assert server.ask("active")["total"] == {"users": 5000, "events": 5000}
    split = server.ask("active", by="event", **days(1))
    assert split["truncated"] and len(split["rows"]) <= 51
    assert sum(row["users"] for row in split["rows"]) == 5000 and "(other)" in [row["value"] for row in split["rows"]]
    assert server.ask("active", event="e4999")["truncated"]


def test_number_of_flags(capped):
    server = capped(limits={"flags": 50})
    events = [EVENT | {"set_flag": f"f{n}"} for n in range(5000)]
    assert server.post(events[:50])["accepted"] == 50
    assert server.post(events[50:])["rejected"] == 4950
    assert server.post([EVENT | {"user_id": "u-2", "set_flag": "f0"}])["accepted"] == 1
    assert rejections(server) == {"limit": 4950}
    assert server.ask("segment", q="flag(f0)")["users"] == 2


def test_only_the_latest_rejected_records_are_kept(server):
    response = server.request("POST", "/v1/events", data=b"".join(b"bad %d\n" % n for n in range(300_000)))
    assert response.json()["rejected"] == 300_000 and len(response.content) < MIB
    server.post([b"the last"])
    kept = json.loads(server.run("rejected", "--limit", 1000, "--format", "json").stdout)["rows"]
    assert len(kept) == 1000 and "the last" in [row["record"] for row in kept]
    assert rejections(server) == {"syntax": 300_001}


@pytest.mark.parametrize("field", ["page", "event", "platform"])
def test_a_flood_of_distinct_values(capped, field):
    """A dense sketch for each of these would be several times the cap."""
    server = capped(dimensions=["platform"], rollups={"interval": "5s"})
    for start in range(0, 300_000, 50_000):
        server.post({**EVENT, "page": "/", field: f"/{n}"} for n in range(start, start + 50_000))
    assert server.ask("active")["total"] == {"users": 1, "events": 300_000}
    assert server.ask("uniques")["total"] == {"uniques": 1, "views": 300_000}
    assert server.ask("pages")["rows"]
    wait_until(lambda: server.metric("tallyfold_events_total") == 300_000, "a rollup")
    assert len(server.metrics()) < 5000


HEAVY = {**days(400), "periods": 400}


def test_concurrent_queries(capped):
    server = capped(limits={"concurrent_queries": 2})
    server.post(generate(1, 20_000, users=5000, days=400))

    def statuses(clients):
        with ThreadPoolExecutor(clients) as pool:
            return set(pool.map(lambda _: server.get("/v1/retention", **HEAVY).status_code, range(clients)))

    assert statuses(2) == {200}
    assert wait_until(lambda: (seen := statuses(40)) != {200} and seen, "a refusal") == {200, 429}
    assert statuses(2) == {200}


def test_query_time(capped):
    hurried, patient = capped(limits={"query_time": "1ms"}), capped(limits={"query_time": "60s"})
    for server in hurried, patient:
        server.post(generate(1, 20_000, users=5000, days=400))
    patient.ask("retention", **HEAVY)
    refused = hurried.get("/v1/retention", **HEAVY)
    assert refused.status_code == 503 and "query_time" in refused.json()["error"]


def start_slow_senders(server):
    silent = [connect(server, text) for text in ["", "GET /v1/active HTTP/1.1\nHost: loc"] * 100]
    return silent, connect(server, post_head("Content-Length: 1000") + line(EVENT).decode() + "\n")


def test_slow_senders_block_nobody(capped):
    server = capped(limits={"client_time": "10m"})
    silent, half_body = start_slow_senders(server)
    with connect(server, post_head(f"Content-Length: {len(line(EVENT))}")) as in_time:
        server.ask("active")
        in_time.sendall(line(EVENT))
        assert response_on(in_time).status == 200
    assert server.ask("status")["events"] == 1
    for connection in [*silent, half_body]:
        connection.close()


def test_slow_senders_are_dropped(capped):
    server = capped(limits={"client_time": "2s"})
    silent, half_body = start_slow_senders(server)
    with half_body:
        assert response_on(half_body).status == 408
    for connection in silent:
        with connection, connection.makefile("rb") as received:
            assert received.read()[:12] in (b"", b"HTTP/1.1 408")
    assert server.ask("status")["events"] == 0


@pytest.fixture
def long_ids(tallyfold):
    """The folder of a store."""
    store = tallyfold()
    store.import_("-", input=lines(EVENT | {"user_id": f"{n:x>250}"} for n in range(100_000)))
    return str(store.data)


def start_export(server):
    """Begins an answer that is far larger than the buffers of a socket, and reads only its head."""
    connection = connect(server, "GET /v1/segment/users?q=active(2025) HTTP/1.1\nHost: localhost\n\n")
    response = response_on(connection)
    assert (response.status, response.headers["x-total-count"]) == (200, "100000")
    return connection, response


def test_a_whole_export_has_its_count(capped, long_ids):
    connection, response = start_export(capped(data=long_ids))
    with connection:
        assert len(set(response.read().splitlines())) == 100_000


def test_exports_that_stall_hold_up_only_other_exports(capped, long_ids):
    server = capped(data=long_ids, limits={"concurrent_queries": 1, "client_time": "10m"})
    connection, _ = start_export(server)
    with connection:
        assert server.ask("active")["total"]["users"] == 100_000
        assert server.get("/v1/segment/users", q="active(2025)").status_code == 429


def test_a_reader_that_stalls_is_dropped(capped, long_ids):
    server = capped(data=long_ids, limits={"client_time": "500ms"})
    connection, response = start_export(server)
    ends = (server.address, "{}:{}".format(*connection.getsockname()))
    with connection, pytest.raises((IncompleteRead, ConnectionError)):
        wait_until(lambda: not established(*ends), "the server to hang up")
        response.read()


def established(local, remote):
    """Whether the kernel has an open connection between these ports; a reader that does not read cannot tell."""
    ports = [f":{int(address.split(':')[1]):04X}" for address in (local, remote)]
    with open("/proc/net/tcp") as table:
        return any([row[1][-5:], row[2][-5:], row[3]] == [*ports, "01"] for row in map(str.split, table))


def test_the_command_fails_when_its_export_is_cut_midway(tallyfold, long_ids):
    server = tallyfold(data=long_ids).start()
    command = server.command("query", "segment-users", "-q", "active(2025)")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=server.env, cwd=server.folder, **pipes) as export:
        # The list is far larger than the pipe and the socket hold, so most of it is still with the server.
        first = export.stdout.read(1)
        server.kill()
        rest, complaint = export.communicate(timeout=PATIENCE)
    assert export.returncode > 0
    assert b"the list is not complete" in complaint
    ids = (first + rest).splitlines()
    assert 0 < len(ids) < 100_000
    assert {len(id_) for id_ in ids} == {250}
