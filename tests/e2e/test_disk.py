"""A full disk, a torn log, a damaged file and a second process: the right number, or a clear refusal."""

import os
import shutil
import subprocess

import pytest

from support.events import generate, lines
from support.model import Model
from support.namespace import namespace
from support.programs import run
from support.waiting import wait_for


class SmallDisk:
    def __init__(self, folder, enter):
        self.folder, self.enter = folder, enter

    def holding(self, server):
        server.config["data"], server.wrapper = str(self.folder / "data"), self.enter
        return server

    def leave_free(self, mib):
        free = int(run(*self.enter, "df", "--output=avail", "-B1", self.folder).split()[1])
        run(*self.enter, "fallocate", "-l", free - (mib << 20), self.folder / "ballast")

    def clear(self):
        run(*self.enter, "rm", self.folder / "ballast")


@pytest.fixture
def disk(tmp_path):
    with namespace("mount", "mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", tmp_path) as enter:
        yield SmallDisk(tmp_path, enter)


def test_below_the_reserve_ingest_pauses_and_then_resumes(broker, topic, tallyfold, disk):
    server, model = disk.holding(tallyfold(storage={"reserve_mib": 64}, kafka=broker.source(topic))).start(), Model()
    server.post(model.add(generate(1, 500)))
    disk.leave_free(32)
    wait_for(lambda: server.metric("tallyfold_ingest_paused"), 1)

    waiting = generate(2, 500)
    broker.produce(topic, waiting)
    refused = server.request("POST", "/v1/events", data=lines(generate(3, 10)))
    assert refused.status_code == 507 and "disk" in refused.json()["error"]
    assert "disk" in server.run("import", "-", input=lines(generate(4, 10)), exits=2).stderr
    assert server.readiness()["ready"] and "disk" in str(server.readiness()["warnings"])
    wait_for(lambda: server.metric("tallyfold_consumer_lag"), 500)
    model.check(server.ask)

    disk.clear()
    model.add(waiting)
    server.wait_for_events(model.count)
    server.post(model.add(generate(5, 100)))
    model.check(server.ask)
    wait_for(lambda: server.metric("tallyfold_ingest_paused"), 0)


def test_a_write_that_really_fails_is_never_acknowledged(tallyfold, disk):
    server, model = disk.holding(tallyfold(storage={"reserve_mib": 0})).start(), Model()
    server.post(model.add(generate(0, 500)))
    disk.leave_free(0)
    # RocksDB allocates its log ahead, so writes go on for a while.
    for _ in range(200):
        events = [{"ts": 1741000000000, "user_id": os.urandom(125).hex()} for _ in range(5000)]
        response = server.request("POST", "/v1/events", data=lines(events))
        if not response.ok:
            break
        model.add(events)
    assert response.status_code >= 500

    server.kill()
    disk.clear()
    assert server.start().ask("status")["events"] == model.count
    server.post(model.add(events))
    model.check(server.ask)


@pytest.mark.parametrize("share", [0.2, 0.6, 0.999])
def test_a_cut_log_tail_is_read_from_kafka_again_once_its_loss_is_accepted(broker, topic, tallyfold, share):
    server, model = tallyfold(kafka=broker.source(topic)).start(), Model()
    for seed in range(4):
        broker.produce(topic, model.add(generate(seed, 500, users=300 * (seed + 1))))
        server.wait_for_events(model.count)
    server.kill()
    log = max(server.data.rglob("[0-9]*.log"), key=lambda path: path.stat().st_size)
    os.truncate(log, int(log.stat().st_size * share))
    assert "ACKNOWLEDGED" in server.run("check", exits=2).stderr

    (server.data / "store/ACKNOWLEDGED").unlink()
    server.start().wait_for_events(model.count)
    model.check(server.ask)
    server.run("check")


@pytest.fixture
def filled(tallyfold):
    """A closed store whose events are in table files, and its model."""
    store, model = tallyfold(), Model()
    store.import_("-", input=lines(model.add(generate(1, 20_000, users=5000))))
    assert store.start().stop() == 0
    return store, model


def largest_table(store):
    return max(store.data.rglob("*.sst"), key=lambda path: path.stat().st_size)


def overwrite_middle(path):
    with open(path, "r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"damage" * 10)


DAMAGE = {
    "overwritten table": lambda store: overwrite_middle(largest_table(store)),
    "shortened table": lambda store: os.truncate(largest_table(store), 100),
    "missing table": lambda store: largest_table(store).unlink(),
    "missing CURRENT": lambda store: next(store.data.rglob("CURRENT")).unlink(),
    "overwritten MANIFEST": lambda store: overwrite_middle(max(store.data.rglob("MANIFEST-*"))),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_an_error_and_never_a_smaller_number(filled, damage):
    store, model = filled
    store.run("check")
    DAMAGE[damage](store)
    assert "damaged" in store.run("check", exits=2).stderr

    days = ["--from", min(model.days), "--to", max(model.days)]
    if all(succeeds(store, "query", question, *days) for question in ["active", "lifecycle", "retention", "uniques"]):
        assert store.query("active", **model.range)["total"] == model.active()["total"]
    assert "damaged" in store.run("check", exits=2).stderr, "the damage was covered up"


def succeeds(store, *arguments):
    done = subprocess.run(store.command(*arguments), capture_output=True, text=True)
    assert done.returncode == 0 or (done.returncode == 2 and "damaged" in done.stderr), done.stderr
    return done.returncode == 0


def test_damage_amid_the_log_does_not_drop_acknowledged_events(tallyfold):
    server = tallyfold().start()
    for seed in range(20):
        server.post(generate(seed, 500))
    server.kill()
    overwrite_middle(max(server.data.rglob("[0-9]*.log"), key=lambda path: path.stat().st_size))
    assert "damaged" in server.run("serve", exits=2).stderr


def test_a_second_server_on_the_same_folder_is_refused(tallyfold):
    first, model = tallyfold().start(), Model()
    first.post(model.add(generate(1, 500)))
    message = tallyfold(data=str(first.data)).run("serve", exits=2).stderr
    assert str(first.data) in message and "another" in message.lower()
    # Commands still find the first one.
    model.check(first.query)


def test_commands_open_the_store_after_its_server_was_killed(tallyfold):
    server, model = tallyfold().start(), Model()
    server.post(model.add(generate(1, 500)))
    server.kill()
    model.check(server.query)


def test_a_copied_folder_is_its_own_store(tallyfold):
    server, copy = tallyfold().start(), tallyfold()
    server.post(generate(1, 500))
    # Killed, it leaves the folder as a running server has it, and no compaction changes that during the copy.
    server.kill()
    shutil.copytree(server.data, copy.data)
    shutil.copy(server.start().data / "server.json", copy.data)
    copy.import_("-", input=lines(generate(2, 100)))
    assert (server.ask("status")["events"], copy.query("status")["events"]) == (500, 600)


@pytest.mark.parametrize(
    ("key", "value", "stored"), [("timezone", "Asia/Tokyo", "utc"), ("week_start", "sunday", "mon")]
)
def test_another_calendar_is_refused(tallyfold, key, value, stored):
    store = tallyfold()
    store.import_("-", input=lines(generate(1, 10)))
    store.config[key] = value
    message = store.run("serve", exits=2).stderr.lower()
    assert stored in message and value[:3].lower() in message
