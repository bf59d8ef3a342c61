"""A client that stalls or idles holds up nobody else, and takes neither the memory nor the open files."""

import base64
import contextlib
import gzip
import json
import resource

import pytest

from support.events import generate, line, lines
from support.server import counts
from support.sockets import connect, post_head, response_on

MIB = 1 << 20
EVENT = {"ts": "2025-03-01", "user_id": "u-1"}
PACKED = gzip.compress(line(EVENT))
# The header of an upload, the part of its body that it sends at once, and the rest.
UPLOADS = {
    "gzip": (f"Content-Encoding: gzip\nContent-Length: {len(PACKED)}", PACKED[:10], PACKED[10:]),
    "chunked": ("Transfer-Encoding: chunked", b"%x\r\n%s\r\n" % (len(line(EVENT)), line(EVENT)), b"0\r\n\r\n"),
    "large": (f"Content-Length: {32 * MIB}", line(EVENT), b"\n" * (32 * MIB - len(line(EVENT)))),
}


@pytest.fixture
def patient(tallyfold):
    """No test outlasts its patience, so whoever is held up stays held up."""
    return tallyfold(limits={"client_time": "10m"})


@pytest.fixture
def connections():
    with contextlib.ExitStack() as stack:
        yield stack


def begin(connections, server, head):
    """Sends a request's head, and returns once the server waits for the body."""
    connection = connections.enter_context(connect(server, head.replace("\n\n", "\nExpect: 100-continue\n\n")))
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    return connection


@pytest.mark.parametrize("kind", UPLOADS)
def test_stalled_uploads_hold_up_no_other_post(patient, connections, kind):
    server, (header, start, rest) = patient.start(), UPLOADS[kind]
    for posts in range(1, 9):
        stalled = begin(connections, server, post_head(header))
        stalled.sendall(start)
        server.post([EVENT])
        assert server.ask("status")["events"] == posts

    stalled.sendall(rest)
    assert json.load(response_on(stalled))["accepted"] == 1


def test_unfinished_bodies_wait_on_disk(patient, connections):
    server = patient.start()
    before = server.memory()
    for _ in range(12):
        begin(connections, server, post_head(f"Content-Length: {32 * MIB}")).sendall(b"\n" * 24 * MIB)
    assert server.post([EVENT])["accepted"] == 1
    assert server.memory() - before < 64 * MIB


def import_head():
    """The request that `tallyfold import` makes of a server."""
    plain = {"name": "stalled", "input": {}, "required_fields": [], "is_confirmed": False, "is_growing": False}
    options = base64.b64encode(json.dumps(plain).encode()).decode()
    return f"POST /v1/admin/import HTTP/1.1\nHost: localhost\nX-Import: {options}\nTransfer-Encoding: chunked\n\n"


def stall_an_import(connections, server, seed):
    connection, text = begin(connections, server, import_head()), lines(generate(seed, 100))
    connection.sendall(b"%x\r\n%s\r\n" % (len(text), text))
    return connection


def test_a_stalled_import_holds_up_no_other(patient, connections):
    server = patient.start()
    stalled = stall_an_import(connections, server, 1)
    assert server.load(generate(2, 500)) == counts(500)
    stalled.sendall(b"0\r\n\r\n")
    assert response_on(stalled).status == 200
    assert server.ask("status")["events"] == 600


def test_a_stalled_import_is_dropped_and_can_be_run_again(tallyfold, connections):
    server = tallyfold(limits={"client_time": "1s"}).start()
    assert response_on(stall_an_import(connections, server, 1)).status == 408
    server.load(generate(1, 100))
    assert server.ask("status")["events"] == 100


def test_a_ninth_import_at_once_is_told_to_try_again(patient, connections):
    server = patient.start()
    for seed in range(8):
        stall_an_import(connections, server, seed)
    assert response_on(connections.enter_context(connect(server, import_head() + "0\n\n"))).status == 429
    assert server.post([EVENT])["accepted"] == 1


@pytest.mark.parametrize("sent", ["", "GET /healthz HTTP/1.1\nHost: localhost\n\n"], ids=["silent", "kept alive"])
def test_more_idle_connections_than_open_files_stop_nothing(patient, connections, sent):
    patient.wrapper = ["prlimit", "--nofile=256:256"]
    server = patient.start()
    idle = [connections.enter_context(connect(server, sent)) for _ in range(300)]
    assert server.post([EVENT])["accepted"] == 1
    server.run("backup", server.folder / "backup")
    assert server.ask("active")["total"]["users"] == 1

    # The one that had been idle the longest made room.
    with contextlib.suppress(ConnectionResetError):
        while idle[0].recv(1000):
            pass


def test_an_upload_in_progress_outlasts_a_crowd_of_idle_connections(patient, connections):
    patient.wrapper = ["prlimit", "--nofile=256:256"]
    server = patient.start()
    upload = begin(connections, server, post_head(f"Content-Length: {len(line(EVENT))}"))
    for _ in range(300):
        connections.enter_context(connect(server))
    assert server.get("/healthz").ok
    upload.sendall(line(EVENT))
    assert response_on(upload).status == 200


def test_the_soft_limit_of_open_files_is_raised(patient):
    patient.wrapper = ["prlimit", "--nofile=256:1024"]
    assert resource.prlimit(patient.start().process.pid, resource.RLIMIT_NOFILE) == (1024, 1024)
