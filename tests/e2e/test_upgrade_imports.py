"""Files that 0.1.0 imported do not count again after the upgrade. Where that is in doubt, an import is refused."""

import pyarrow.parquet as pq
import pytest

from support.format_1 import unpack
from support.server import counts

# Each file has one of these days.
DAYS = {"from_": "2025-03-01", "to": "2025-03-03"}
RECORDS = {"input.jsonl": 1200, "input.csv": 600, "input.parquet": 400}
TEXTS = ["input.jsonl", "input.csv"]
ONE_MORE = {"input.jsonl": b'{"ts":"2025-03-01","user_id":"late"}\n', "input.csv": b"2025-03-02,late\n"}


@pytest.fixture(params=["closed", "served"])
def store(request, tallyfold):
    store = unpack("imports", tallyfold())
    return store.start() if request.param == "served" else store


def events_by_day(store):
    return [row["events"] for row in store.query("active", **DAYS)["rows"]]


def lines_of(store, name):
    return (store.folder / name).read_bytes().splitlines(keepends=True)


@pytest.mark.parametrize("name", TEXTS)
def test_the_same_text_is_recognised_and_from_then_on_its_slices_are(store, name):
    assert store.import_(name) == counts(already=RECORDS[name])
    rows = lines_of(store, name)
    header = rows[:1] if name == "input.csv" else []
    assert store.import_("-", input=b"".join(header + rows[200:500])) == counts(already=300)
    assert events_by_day(store) == list(RECORDS.values())


@pytest.mark.parametrize("name", TEXTS)
def test_of_a_text_that_has_grown_only_the_new_record_counts(store, name):
    grown = b"".join([*lines_of(store, name), ONE_MORE[name]])
    assert store.import_("-", input=grown) == counts(1, already=RECORDS[name])
    assert store.import_("-", input=grown) == counts(already=RECORDS[name] + 1)
    assert sum(events_by_day(store)) == sum(RECORDS.values()) + 1


@pytest.mark.parametrize(("name", "kept"), [("input.jsonl", 100), ("input.jsonl", 1100), ("input.csv", 100)])
def test_a_text_that_only_begins_like_one_of_them_is_refused(store, name, kept):
    message = store.run("import", "-", input=b"".join(lines_of(store, name)[:kept]), exits=2).stderr
    assert "--yes" in message
    assert events_by_day(store) == list(RECORDS.values())


def test_the_same_text_under_other_fields_is_refused(store):
    assert "forget" in store.run("import", "input.jsonl", "--field", "event=user_id", exits=2).stderr
    assert events_by_day(store) == list(RECORDS.values())


def test_other_text_into_those_days_counts_with_a_warning(store):
    assert "warning" in store.run("import", "-", input=ONE_MORE["input.jsonl"]).stderr
    assert events_by_day(store) == [1201, 600, 400]
    assert store.run("import", "-", input=b'{"ts":"2025-03-09","user_id":"late"}\n').stderr == ""


def test_parquet_into_those_days_is_refused_until_it_is_confirmed(store):
    message = store.run("import", "input.parquet", exits=2).stderr
    assert "--yes" in message and "2025-03-03" in message
    assert events_by_day(store) == list(RECORDS.values())
    assert store.import_("input.parquet", "--yes") == counts(400)


def test_parquet_into_other_days_needs_no_confirmation(store):
    rows = pq.read_table(store.folder / "input.parquet")
    later = rows.set_column(0, "ts", [[ts + 86_400 for ts in rows["ts"].to_pylist()]])
    pq.write_table(later, store.folder / "later.parquet")
    assert store.import_("later.parquet") == counts(400)


def test_forgotten_days_are_filled_again_from_any_of_the_files(store):
    store.run("forget", "--from", "2025-03-02", "--to", "2025-03-03", "--yes")
    assert store.import_(*RECORDS) == counts(1000, already=1200)
    assert store.import_(*RECORDS) == counts(already=2200)
    assert events_by_day(store) == list(RECORDS.values())
