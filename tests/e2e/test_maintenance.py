"""backup, restore, check, forget and erase, each on a closed store and through a running server."""

import json
import shutil
from datetime import date

import pytest

from support.background import repeating
from support.events import generate, lines, write
from support.files import files_holding
from support.model import Model
from support.waiting import wait_for

EVENTS = generate(1, 3000)


@pytest.fixture(params=["closed", "served"])
def store(request, tallyfold, tmp_path):
    store = tallyfold(dimensions=["platform"])
    store.import_(write(tmp_path / "events.jsonl", EVENTS))
    return store.start() if request.param == "served" else store


def test_backup_and_restore(store, tallyfold, tmp_path):
    store.run("backup", tmp_path / "backup")
    store.import_("-", input=lines(generate(2, 100)))
    store.kill()
    shutil.rmtree(store.data)

    # Twice, because using a restored store must leave the backup as it was.
    for _ in range(2):
        restored = tallyfold(dimensions=["platform"])
        restored.run("restore", tmp_path / "backup")
        restored.run("check")
        Model(EVENTS).check(restored.start().ask, by_platform=True)
        restored.post(generate(3, 100))
        assert restored.stop() == 0


def test_a_relative_backup_path_is_relative_to_the_command(store, tallyfold):
    elsewhere = tallyfold(data=str(store.data), dimensions=["platform"])
    elsewhere.run("backup", "copy")
    assert list((elsewhere.folder / "copy").iterdir())


def test_neither_backup_nor_restore_overwrites(store, tmp_path):
    store.run("backup", tmp_path / "backup")
    assert str(tmp_path / "backup") in store.run("backup", tmp_path / "backup", exits=2).stderr
    more = generate(2, 100)
    store.import_("-", input=lines(more))
    assert str(store.data) in store.run("restore", tmp_path / "backup", exits=2).stderr
    Model(EVENTS + more).check(store.query)


def test_a_backup_taken_under_load_catches_up_exactly(broker, topic, tallyfold, tmp_path):
    source, model = broker.source(topic), Model()
    server, producer = tallyfold(kafka=source).start(), broker.producer()
    broker.produce(topic, model.add(generate(0, 500)))
    server.wait_for_events(500)
    with repeating(lambda: broker.produce(topic, model.add(generate(model.count, 200)), producer), 0.01):
        for number in range(3):
            server.run("backup", tmp_path / str(number))
    server.kill()

    for number in range(3):
        restored = tallyfold(kafka=source)
        restored.run("restore", tmp_path / str(number))
        restored.start().wait_for_events(model.count)
        model.check(restored.ask)


@pytest.mark.parametrize("fault", ["no backup", "missing file"])
def test_a_bad_backup_does_not_restore_to_an_empty_store(tallyfold, tmp_path, fault):
    backup, store, restored = tmp_path / "backup", tallyfold(), tallyfold()
    store.import_("-", input=lines(EVENTS))
    if fault == "no backup":
        backup.mkdir()
    else:
        store.run("backup", backup)
        next(backup.rglob("*.sst")).unlink()
    restored.run("restore", backup, exits=2)
    assert not list(restored.data.rglob("CURRENT"))


def test_check_reads_the_store_and_the_configuration(store):
    assert "platform" in store.run("check").stdout
    store.config["dimension"] = ["platform"]
    assert "dimension" in store.run("check", exits=2).stderr


def test_forget_repairs_longer_windows_and_lets_the_days_be_imported_again(store, tmp_path):
    model = Model(EVENTS)
    # They hold first days of users, and the ends of a month and of a week.
    first, last = date(2025, 2, 28), date(2025, 3, 2)
    junk = [{"ts": "2025-03-01T12:00:00Z", "user_id": f"j{n}", "page": "/pricing"} for n in range(500)]
    store.import_("-", input=lines(junk))
    store.run("forget", "--from", first, "--to", last, "--yes")
    rest = [event for event in EVENTS if not first <= model.day_of(event) <= last]
    Model(rest).check(store.query, by_platform=True)

    assert store.import_(tmp_path / "events.jsonl")["accepted"] == len(EVENTS) - len(rest)
    model.check(store.query, by_platform=True)
    store.run("check")


def test_forget_asks_first(store):
    assert "--yes" in store.run("forget", "--from", "2025-03-01", "--to", "2025-03-01", exits=2).stderr
    Model(EVENTS).check(store.query)


def test_an_erased_id_leaves_the_files_and_its_counts_stay(store):
    # No run of four bytes repeats anywhere in the store, so compression leaves it as it is.
    name = "QZXJWKVYHGQXZWJVKYGH"
    own = [{"ts": event["ts"], "user_id": name, "event": "login", "platform": "ios"} for event in EVENTS[:20]]
    store.import_("-", input=lines([*own, {"ts": "never", "user_id": name}]), exits=1)
    model = Model(EVENTS + own)
    assert files_holding(store.data, name)

    store.run("erase", name)
    wait_for(lambda: files_holding(store.data, name), [])
    assert name not in store.run("rejected").stdout
    model.check(store.query)

    # A replay neither brings the id back nor counts the user twice.
    store.import_("-", input=lines(model.add([event | {"replayed": True} for event in own])))
    if not store.running:
        store.start()
    model.check(store.ask)
    assert store.get(f"/v1/users/{name}").status_code == 404
    exported = [json.loads(line) for line in store.get("/v1/segment/users", q="did(login)").text.splitlines()]
    assert exported and name not in exported
    assert name not in str(store.ask("leaderboard", limit=1000, **model.range))
    assert store.stop() == 0
    assert files_holding(store.data, name) == []


def test_delete_over_http_survives_a_kill(tallyfold):
    server = tallyfold().start()
    server.post([{"ts": "2025-03-01", "user_id": name} for name in ["a/b é", "other"]])
    path = "/v1/users/a%2Fb%20%C3%A9"
    assert server.get(path).status_code == 200
    assert server.request("DELETE", path).ok
    server.kill()
    assert server.start().get(path).status_code == 404
    assert server.ask("active")["total"]["users"] == 2
