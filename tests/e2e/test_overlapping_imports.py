"""However files overlap, each record counts once. An overlap that cannot be resolved is refused."""

import gzip
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.events import generate, line, lines, write
from support.files import saved
from support.inputs import FIREFOX
from support.model import Model, like
from support.server import counts

# The shortest run of records that is always recognised.
RUN = 256
# Several of the pieces in which a file is read.
LOG = sorted(generate(1, 6000), key=lambda event: event["ts"])
A, B, C = LOG[:2000], LOG[2000:4000], LOG[4000:]
COLUMNS = ["ts", "user_id", "event", "visitor_id", "page", "ip"]


def table(events, title=""):
    rows = [COLUMNS, *([str(event.get(column, "")) for column in COLUMNS] for event in events)]
    return (title + "".join(",".join(row) + "\n" for row in rows)).encode()


def assert_holds(store, events):
    model = Model(events)
    for question, expected in [("active", model.active()), ("uniques", model.uniques())]:
        assert like(store.query(question, **model.range), expected) == expected


# The files, in the order of their imports.
OVERLAPS = {
    "an earlier copy of a log": [LOG, LOG[:3000]],
    "two files and then both in one": [A, B, A + B],
    "both in the other order": [A, B, B + A],
    "a file and then its parts": [A + B, A, B],
    "the middle of a file": [LOG, LOG[1234:4321]],
    "a file around an earlier one": [LOG[1234:4321], LOG],
    "exports that overlap": [LOG[:2500], LOG[1700:4500], LOG[4100:]],
    "exports from the newest back": [LOG[4100:], LOG[1700:4500], LOG[:2500]],
    "the shortest overlap": [LOG[:1000], LOG[1000 - RUN : 2000], LOG[3000:4000], LOG[2000 : 3000 + RUN]],
    "the shortest run amid new records": [LOG[1000 : 1000 + RUN], LOG[:3000]],
    "one new record between two runs": [LOG[:1000], LOG[1001:2000], A],
    "a file with records taken out": [LOG, LOG[:1000] + LOG[1001:3000] + LOG[3500:]],
    "a run across two earlier files": [A, B, LOG[2000 - RUN : 2000 + RUN]],
    "a short file that grows and is cut": [LOG[:3], LOG[:3], LOG[:5], LOG[:2], LOG[:40]],
}


@pytest.mark.parametrize("spell", [lines, table])
@pytest.mark.parametrize("overlap", OVERLAPS)
def test_each_record_counts_once(tallyfold, overlap, spell):
    store, seen = tallyfold(), {}
    for events in OVERLAPS[overlap]:
        known = sum(line(event) in seen for event in events)
        assert store.import_("-", input=spell(events)) == counts(len(events) - known, already=known)
        seen |= {line(event): event for event in events}
    assert_holds(store, list(seen.values()))


def test_a_server_recognises_what_a_command_imported_and_the_reverse(tallyfold):
    store = tallyfold()
    store.load(LOG[:2500])
    assert store.start().load(LOG[2000:4500]) == counts(2000, already=500)
    store.kill()
    assert store.load(C) == counts(1500, already=500)
    assert_holds(store, LOG)


def test_the_files_of_one_command_are_compared_with_each_other(tallyfold, tmp_path):
    store = tallyfold()
    files = [write(tmp_path / f"{n}.jsonl", events) for n, events in enumerate([A + B, B + C, B])]
    assert store.import_(*files) == counts(6000, already=4000)
    assert_holds(store, LOG)


def test_overlapping_imports_at_the_same_time_count_once(tallyfold):
    server = tallyfold().start()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(server.load, [LOG, LOG, A + B, B + C]))
    assert sum(result["accepted"] for result in results) == len(LOG)
    assert_holds(server, LOG)


def test_a_restored_store_recognises_its_imports(tallyfold, tmp_path):
    store, restored = tallyfold(), tallyfold()
    store.load(A + B)
    store.run("backup", tmp_path / "backup")
    restored.run("restore", tmp_path / "backup")
    assert restored.load(B + C) == counts(2000, already=2000)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("size", [3, 2000])
def test_a_json_array_that_has_grown(tallyfold, indent, size):
    store = tallyfold()
    store.import_("-", input=json.dumps(LOG[:size], indent=indent).encode())
    assert store.import_("-", input=json.dumps(LOG[: size + 7], indent=indent).encode()) == counts(7, already=size)
    assert_holds(store, LOG[: size + 7])


@pytest.mark.parametrize("size", [3, 2000])
def test_a_table_under_a_new_title(tallyfold, size):
    store = tallyfold()
    store.import_("-", input=table(LOG[:size], "Exported on Monday\n\n"))
    assert store.import_("-", input=table(LOG[: size + 7], "Exported on Tuesday\n\n")) == counts(7, already=size)
    assert_holds(store, LOG[: size + 7])


RESAVED = {
    "with Windows line ends": lambda text: text.replace(b"\n", b"\r\n"),
    "with blank lines": lambda text: text.replace(b"\n", b"\n\n"),
    "without its last line end": lambda text: text.rstrip(),
    "in UTF-16": lambda text: text.decode().replace("\n", "\r\n").encode("utf-16"),
    "compressed": gzip.compress,
}


@pytest.mark.parametrize("spell", [lines, table])
def test_a_file_that_was_saved_another_way(tallyfold, spell):
    store = tallyfold()
    store.import_("-", input=spell(A))
    for how, resave in RESAVED.items():
        assert store.import_("-", input=resave(spell(A))) == counts(already=2000), how


def test_an_access_log_after_its_rotation(tallyfold):
    entry = '192.0.2.{} - - [01/Mar/2025:10:{:02}:{:02} +0000] "GET / HTTP/1.1" 200 5 "-" "{}"'
    log = [entry.format(n % 200, *divmod(n, 60), FIREFOX).encode() for n in range(1500)]
    store = tallyfold()
    store.load(log[500:1000], "--preset", "access-log")
    assert store.load(log, "--preset", "access-log") == counts(1000, already=500)
    assert store.query("uniques")["total"]["views"] == 1500


def test_equal_rows_within_one_file_all_count(tallyfold):
    store, same = tallyfold(), [{"ts": "2025-03-01", "user_id": "a"}]
    assert store.load(same * 1000) == counts(1000)
    assert store.load(same * 1000) == counts(already=1000)
    assert store.load(same * 1300) == counts(300, already=1000)
    assert store.load(same * 700) == counts(already=700)
    assert store.query("active")["total"]["events"] == 1300


def test_an_earlier_record_matches_only_one_record_of_a_file(tallyfold):
    store = tallyfold()
    store.load(A)
    assert store.load(A + A) == counts(2000, already=2000)
    assert store.load(A + A) == counts(already=4000)
    assert_holds(store, A + A)


def test_a_row_that_two_different_files_happen_to_share_counts_in_both(tallyfold):
    store, shared = tallyfold(), LOG[0]
    store.load([*B[:1000], shared, *B[1000:]])
    assert store.load([*C[:1000], shared, *C[1000:]]) == counts(2001)


def test_an_edited_row_is_the_only_one_that_counts_again(tallyfold):
    store = tallyfold()
    store.load(A)
    assert store.load([*A[:700], A[700] | {"user_id": "corrected"}, *A[701:]]) == counts(1, already=1999)


@pytest.mark.parametrize("order", ["shuffled", "reversed", "by user"])
def test_a_copy_in_another_order_is_refused_with_the_remedy(tallyfold, order):
    store = tallyfold()
    store.load(LOG)
    copy = {
        "shuffled": random.Random(1).sample(LOG, len(LOG)),
        "reversed": LOG[::-1],
        "by user": sorted(LOG, key=lambda event: event.get("user_id") or event["visitor_id"]),
    }[order]
    message = store.run("import", "-", input=lines(copy), exits=2).stderr
    assert "forget" in message and "--yes" in message
    assert_holds(store, LOG)

    store.run("forget", "--from", "2025-02", "--to", "2025-03", "--yes")
    assert store.load(copy) == counts(6000)
    assert_holds(store, LOG)


def test_yes_counts_what_cannot_be_matched_and_nothing_else(tallyfold):
    store = tallyfold()
    store.load(A + B)
    assert store.load(A[::-1], "--yes")["accepted"] >= 1990
    assert store.load(B, "--yes") == counts(already=2000)


def test_a_slice_under_other_fields_is_refused(tallyfold):
    store = tallyfold()
    store.load(LOG)
    assert "forget" in store.run("import", "-", "--field", "user_id=platform", input=lines(B), exits=2).stderr
    assert_holds(store, LOG)


def test_a_slice_fills_only_the_days_that_were_forgotten(tallyfold):
    store, model = tallyfold(), Model(LOG)
    store.load(LOG)
    day = model.day_of(B[1000])
    store.run("forget", "--from", day, "--to", day, "--yes")
    assert store.load(LOG[500:5500])["accepted"] == len(model.days[day])
    assert store.load(LOG) == counts(already=6000)
    assert_holds(store, LOG)


def test_flags_that_found_no_room_are_imported_once_there_is_room(tallyfold):
    store = tallyfold(limits={"flags": 2})
    flags = [{"ts": "2025-03-01", "user_id": "a", "set_flag": f"f{n}"} for n in range(5)]
    assert store.load(flags, exits=1) == counts(2, rejected=3)
    store.config["limits"]["flags"] = 5
    assert store.load(flags) == counts(3, already=2)
    assert store.query("user a")["flags"] == [flag["set_flag"] for flag in flags]


def test_records_that_a_rule_skipped_are_imported_once_the_rule_is_gone(tallyfold, tmp_path):
    store = tallyfold(input={"drop": [{"field": "platform", "equals": "ios"}]})
    file, dropped = saved(tmp_path, "log.jsonl", lines(A)), sum(event["platform"] == "ios" for event in A)
    assert store.import_(file) == counts(2000 - dropped, skipped=dropped)
    del store.config["input"]
    assert store.import_(file) == counts(dropped, already=2000 - dropped)
    assert store.import_(file) == counts(already=2000)
    assert_holds(store, A)
