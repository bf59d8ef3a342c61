"""Stores that 0.1.0 wrote give its answers after the upgrade, except where those were wrong."""

import itertools
import json
import subprocess
from pathlib import Path

import pytest

from support.events import generate
from support.files import files_holding, read_each
from support.format_1 import ERASED, SECRET, assert_answers_as_before, recorded, unpack
from support.model import Model
from support.waiting import wait_for


@pytest.mark.parametrize("name", ["shop-stopped", "shop-killed", "expired"])
@pytest.mark.parametrize("first", ["serve", "check"])
def test_the_first_open_migrates_and_the_answers_stay(tallyfold, name, first):
    store = unpack(name, tallyfold())
    printed = store.run("check").stderr if first == "check" else store.start().log
    assert "migrating" in printed
    assert_answers_as_before(store if store.running else store.start(), name.split("-")[0])

    store.kill()
    assert "migrating" not in store.run("check").stderr
    assert_answers_as_before(store.start(), name.split("-")[0])


def test_a_backup_is_restored_and_stays_as_it_was(tallyfold):
    store = unpack("shop-backup", tallyfold())
    before = read_each(store.folder / "backup", Path.read_bytes)
    assert "migrating" in store.run("restore", "backup").stderr
    assert_answers_as_before(store.start(), "shop")
    # The way back to 0.1.0 is this backup.
    assert read_each(store.folder / "backup", Path.read_bytes) == before


def test_a_command_without_the_configuration_migrates_with_what_the_store_remembers(tallyfold):
    store = unpack("shop-stopped", tallyfold())
    tallyfold(data=str(store.data)).run("query", "status")
    assert_answers_as_before(store.start(), "shop")


def test_new_events_join_the_old_users_flags_and_erasures(tallyfold):
    server = unpack("shop-killed", tallyfold()).start()
    before, day = server.ask("active", period="year"), {"ts": "2025-03-05", "platform": "ios"}
    server.post(day | {"user_id": user, "event": "login"} for user in ["u-1", ERASED, "newcomer"])
    # Older than the clearing of that flag.
    server.post([{"ts": "2025-03-01T12:00:00Z", "user_id": "u-1", "set_flag": "trial"}])

    total = server.ask("active", period="year")["total"]
    assert total == {"users": before["total"]["users"] + 1, "events": before["total"]["events"] + 3}
    assert server.export("flag(trial)") == ["u-3"]
    assert server.get(f"/v1/users/{ERASED}").status_code == 404
    assert files_holding(server.data, ERASED) == []


def test_retention_ends_with_the_newest_event(tallyfold):
    server = unpack("added-dimension", tallyfold()).start()
    assert server.column("retained", "retention", from_="2025-03-03", to="2025-03-03", periods=2) == [[2, 0, None]]


def test_an_event_that_was_excluded_can_be_included_again(tallyfold):
    server = unpack("shop-stopped", tallyfold()).start()
    assert "only-pushed" not in server.export("active(2025)")
    server.config["activity"] = {"exclude": []}
    assert "only-pushed" in server.restart().export("active(2025-03-01)")


def test_a_new_exclusion_reaches_expired_days(tallyfold):
    store = unpack("expired", tallyfold(activity={"exclude": ["login"]}))
    events = [json.loads(text) for text in (store.folder / "input.jsonl").read_text().splitlines()]
    model = Model(event for event in events if event.get("event") not in (None, "login"))
    months = {"period": "month", "from_": "2025-02", "to": "2025-03"}
    assert store.start().column("users", "active", **months) == [r["users"] for r in model.active("month")["rows"][-2:]]
    assert store.column("new", "lifecycle", **months) == [row["new"] for row in model.lifecycle("month")["rows"][-2:]]
    assert store.ask("segment", q="did(*)")["users"] == model.active()["total"]["users"]


def test_days_from_before_a_dimension_are_null_until_they_are_imported_again(tallyfold):
    server = unpack("added-dimension", tallyfold()).start()
    days = {"from_": "2025-03-01", "to": "2025-03-04"}
    assert server.column("users", "active", where="country:US", **days) == [None, 0, 2, 1]
    assert server.column("users", "active", where="country:(none)", **days) == [None, 0, 1, 0]
    assert server.column("users", "active", **days) == [2, 0, 4, 1]

    server.run("forget", "--from", "2025-03-01", "--to", "2025-03-01", "--yes")
    server.load([{"ts": "2025-03-01", "user_id": "u-0", "country": "US"}])
    assert server.column("users", "active", where="country:US", **days) == [1, 0, 2, 1]


def test_the_segment_preset_takes_identify_calls_out_of_history(tallyfold):
    [asked] = recorded("segment")
    assert [row["users"] for row in asked["answer"]["rows"]] == [4, 8, 8]

    server, weeks = unpack("segment", tallyfold()).start(), asked["parameters"]
    assert server.column("users", "active", **weeks) == [4, 1, 1]
    assert server.column("users", "active", period="month", where="plan:free", from_="2025-02") == [4, 1]
    assert server.ask("retention", periods=2, **weeks)["average"] == [1, 0.25, 0.25]
    assert server.column("users", "active", event="identify", **weeks) == [0, 8, 8]


def test_spellings_of_a_url_are_merged_and_its_secrets_are_gone(tallyfold):
    server = unpack("urls", tallyfold())
    assert files_holding(server.data, SECRET)
    assert_answers_as_before(server.start(), "urls")

    assert server.ask("pages")["rows"] == [{"page": page, "uniques": 3, "views": 6} for page in ["/cart", "/menü"]]
    assert server.ask("uniques", page="/menü")["total"] == {"uniques": 3, "views": 6}
    values = {"Why?": 1, "https://a.test/é": 2, "https://mail.test/inbox": 3}
    assert server.ask("catalog")["dimensions"]["referrer"] == list(values)
    for (value, users), period, event in itertools.product(values.items(), ["day", "month"], [[], "view"]):
        only = {"where": f"referrer:{value}", "period": period, "event": event}
        assert server.ask("active", **only)["total"] == {"users": users, "events": 2 * users}
        assert server.ask("uniques", **only)["total"] == {"uniques": users, "views": 2 * users}
    assert ["/reset" in record and SECRET not in record for record in server.column("record", "rejected")] == [True] * 2
    wait_for(lambda: files_holding(server.data, SECRET), [])

    server.post([{"ts": "2025-03-01", "user_id": "u-9", "page": "/menü", "referrer": "https://mail.test/inbox?a=b"}])
    assert server.ask("uniques", page="/menü")["total"] == {"uniques": 4, "views": 7}
    assert server.ask("active", where="referrer:https://mail.test/inbox")["total"] == {"users": 4, "events": 7}


def test_what_the_series_budget_hid_stays_flagged(tallyfold):
    server = unpack("over-budget", tallyfold(limits={"series": 1000})).start()
    server.post([{"ts": "2025-03-02", "user_id": "latecomer", "event": "purchase"}])
    assert server.ask("active")["total"] == {"users": 3, "events": 22}
    assert server.ask("active", event="purchase")["truncated"]
    assert server.get("/v1/segment/users", q="not did(purchase)").status_code == 410


def kill_after_changes(store, count):
    """Runs `check`, and kills it once the data folder was seen to change so often. Says whether that cut it short."""

    def sizes():
        return read_each(store.data, lambda path: path.stat().st_size)

    last = sizes()
    with subprocess.Popen(store.command("check"), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while count and process.poll() is None:
            now = sizes()
            count, last = count - (now != last), now
        process.kill()
        message = process.stderr.read()
    assert process.returncode <= 0, message
    return process.returncode < 0


@pytest.mark.parametrize(("name", "answers"), [("shop-killed", "shop"), ("urls", "urls")])
def test_a_migration_survives_a_kill_at_any_moment(tallyfold, name, answers):
    for changes in itertools.count(1, 2):
        store = unpack(name, tallyfold())
        was_killed = kill_after_changes(store, changes)
        # The next attempt is cut short too, wherever the first one left off.
        kill_after_changes(store, changes)
        assert_answers_as_before(store.start(), answers)
        assert sum(store.column("views", "pages")) == store.ask("uniques")["total"]["views"]
        wait_for(lambda store=store: files_holding(store.data, SECRET), [])
        store.kill()
        if not was_killed:
            break
    assert changes > 1


def test_an_upgraded_store_can_be_backed_up_and_repaired(tallyfold, tmp_path):
    store, restored = unpack("shop-stopped", tallyfold()), tallyfold()
    store.run("backup", tmp_path / "backup")
    restored.run("restore", tmp_path / "backup")
    restored.run("forget", "--from", "2025-02", "--to", "2025-03", "--yes")
    events = generate(4, 500)
    restored.load(events)
    Model(events, "Asia/Kolkata").check(restored.start().ask, by_platform=True)
