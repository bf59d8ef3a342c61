"""Losing an acknowledged commit is an error. Damage to a write that was never acknowledged is not."""

import os

import pytest

from support.events import generate, lines
from support.model import Model

PAGE = 4096


def log_of(store):
    return max(store.data.rglob("[0-9]*.log"), key=lambda path: path.stat().st_size)


def overwrite_end(log, content):
    with open(log, "r+b") as file:
        file.seek(-len(content), os.SEEK_END)
        file.write(content)


def append(log, content):
    with open(log, "ab") as file:
        file.write(content)


TORN = {
    "a bad last byte": lambda log: overwrite_end(log, bytes([log.read_bytes()[-1] ^ 0xFF])),
    "a zeroed last page": lambda log: overwrite_end(log, bytes(PAGE)),
    "a missing last byte": lambda log: os.truncate(log, log.stat().st_size - 1),
}
LOST = {
    "deleted": lambda log: log.unlink(),
    "emptied": lambda log: os.truncate(log, 0),
    "halved": lambda log: os.truncate(log, log.stat().st_size // 2),
    **TORN,
}


@pytest.fixture
def server(tallyfold):
    """It has acknowledged five posts of 200 events."""
    made = tallyfold().start()
    for seed in range(5):
        made.post(generate(seed, 200))
    return made


@pytest.mark.parametrize("loss", LOST)
def test_a_log_that_lost_acknowledged_events_fails_every_open(server, tmp_path, loss):
    server.kill()
    LOST[loss](log_of(server))
    # `check` comes again, because no open may cover the loss up.
    for command in [["check"], ["query", "active"], ["import", "-"], ["backup", tmp_path / "b"], ["serve"], ["check"]]:
        message = server.run(*command, exits=2).stderr
        assert "backup" in message and "ACKNOWLEDGED" in message, command


WRITES = {
    "import": lambda server: server.load(generate(9, 10)),
    "check-in": lambda server: server.request("POST", "/v1/users/a/checkin").raise_for_status(),
    "rejected record": lambda server: server.request("POST", "/v1/events", data=lines([b"junk"])).raise_for_status(),
}


@pytest.mark.parametrize("write", WRITES)
def test_losing_only_the_last_answered_write_is_noticed(server, write):
    size = log_of(server).stat().st_size
    WRITES[write](server)
    server.kill()
    os.truncate(log_of(server), size)
    assert "ACKNOWLEDGED" in server.run("check", exits=2).stderr


def test_deleting_the_file_that_the_message_names_accepts_the_loss(server):
    size = log_of(server).stat().st_size
    server.post(generate(5, 200))
    server.kill()
    os.truncate(log_of(server), size)
    server.run("check", exits=2)

    (server.data / "store/ACKNOWLEDGED").unlink()
    model = Model(event for seed in range(5) for event in generate(seed, 200))
    server.start().post(model.add(generate(6, 200)))
    server.kill()
    server.run("check")
    model.check(server.start().ask)


@pytest.mark.parametrize("damage", TORN)
def test_a_power_cut_in_a_write_that_was_never_acknowledged_loses_only_that_write(server, damage):
    size = log_of(server).stat().st_size
    acknowledged = {path: path.read_bytes() for path in server.data.rglob("ACKNOWLEDGED")}
    server.post(generate(5, 2000))
    server.kill()
    assert log_of(server).stat().st_size > size + PAGE
    TORN[damage](log_of(server))
    # Now the folder is as if the power had failed before that post was answered.
    for path, content in acknowledged.items():
        path.write_bytes(content)

    server.run("check")
    model = Model(event for seed in range(5) for event in generate(seed, 200))
    server.start().post(model.add(generate(6, 200)))
    server.kill()
    model.check(server.start().ask)


@pytest.mark.parametrize(
    "tail", [bytes(PAGE), b"\x5a" * PAGE, b"\x01\x02\x03\x04\x05\x00\x01hello"], ids=["zeros", "noise", "a record"]
)
def test_stray_bytes_after_the_last_commit_lose_nothing(server, tail):
    server.kill()
    append(log_of(server), tail)
    server.run("check")
    assert server.query("status")["events"] == 1000
