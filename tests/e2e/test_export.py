"""`export` writes a row for each user, day and event, and importing it gives the same sets of users."""

import csv

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.cluster import small_cluster
from support.events import generate
from support.model import Model
from support.server import TOKENS

ZONE = "America/Los_Angeles"
EVENTS = generate(1, 3000)
FORMATS = ["parquet", "csv"]


def expected(events, zone=ZONE):
    day_of = Model(timezone=zone).day_of
    return sorted({(str(day_of(event)), event["user_id"], event["event"]) for event in events if "user_id" in event})


def exported(store, name, *arguments):
    """The rows of a new export, sorted."""
    path = store.folder / name
    printed = store.run("export", path, *arguments).stdout
    if path.suffix == ".csv":
        with open(path, newline="") as file:
            rows = list(csv.DictReader(file))
    else:
        rows = pq.read_table(path).to_pylist()
    assert printed == ("exported 1 row\n" if len(rows) == 1 else f"exported {len(rows)} rows\n")
    return sorted((str(row["ts"]), row["user_id"], row["event"]) for row in rows)


@pytest.fixture
def store(tallyfold):
    store = tallyfold(timezone=ZONE, dimensions=["platform"])
    store.load(EVENTS)
    return store


@pytest.mark.parametrize("ending", FORMATS)
def test_a_round_trip_less_the_erased(store, tallyfold, ending):
    store.run("erase", "u-1")
    rows = exported(store, f"all.{ending}")
    assert rows == [row for row in expected(EVENTS) if row[1] != "u-1"] != expected(EVENTS)

    copy = tallyfold(timezone=ZONE)
    assert copy.import_(store.folder / f"all.{ending}")["accepted"] == len(rows)
    assert exported(copy, f"again.{ending}") == rows


def test_parquet_has_plain_types(store):
    exported(store, "all.parquet")
    schema = pq.read_schema(store.folder / "all.parquet")
    assert (schema.names, schema.types) == (["ts", "user_id", "event"], [pa.date32(), pa.string(), pa.string()])


def test_days_and_a_segment_through_a_server(store):
    store.config["auth"] = TOKENS
    store.start()
    days = ["--from", "2025-02-27", "--to", "2025-03-01"]
    within = [row for row in expected(EVENTS) if "2025-02-27" <= row[0] <= "2025-03-01"]
    assert exported(store, "days.csv", *days) == within
    buyers = {user for _, user, event in expected(EVENTS) if event == "purchase"}
    of_buyers = [row for row in within if row[1] in buyers]
    assert exported(store, "buyers.parquet", *days, "--segment", "did(purchase)") == of_buyers != within
    for ending in FORMATS:
        assert exported(store, f"none.{ending}", "--from", "2020-01", "--to", "2020-01") == []
    for token in ["read_token", "write_token"]:
        headers = {"Authorization": f"Bearer {TOKENS[token]}"}
        assert store.request("POST", "/v1/admin/export", headers, json={}).status_code == 403


def test_more_users_than_one_block_holds(tallyfold):
    events = [{"ts": 1740830400000, "user_id": f"u-{n}", "event": f"step-{n % 3}"} for n in range(20_000)]
    events.append(events[-1] | {"event": "rare"})
    store = tallyfold(timezone=ZONE)
    store.load(events)
    assert exported(store, "all.parquet") == expected(events)


def test_through_any_node_of_a_cluster(broker, tallyfold, tmp_path):
    cluster, model = small_cluster(tallyfold, broker, tmp_path), Model()
    cluster.produce(model.add(EVENTS))
    first, second = cluster.grow(2)
    cluster.settle(model)
    first.run("erase", "u-1")
    rows = [row for row in expected(EVENTS, "UTC") if row[1] != "u-1"]
    assert exported(first, "all.parquet") == rows
    assert exported(second, "one.csv", "--segment", "user(u-3)") == [row for row in rows if row[1] == "u-3"]


def test_people_have_what_their_guests_did(tallyfold):
    store = tallyfold()
    look, sign_up = {"ts": "2025-03-01", "event": "look"}, {"ts": "2025-03-02", "event": "signup"}
    store.load([look | {"guest_id": "g1"}, look | {"guest_id": "g2"}, sign_up | {"guest_id": "g1", "user_id": "ann"}])
    own = ("2025-03-02", "ann", "signup")
    assert exported(store, "users.csv") == [own]
    assert exported(store, "people.csv", "--who", "people") == [("2025-03-01", "ann", "look"), own]


@pytest.mark.parametrize("ending", FORMATS)
def test_text_stays_text_and_comes_back_as_it_was(tallyfold, ending):
    texts = [
        "=1+1",
        "+49 30",
        "-x",
        "@home",
        "'=quoted",
        "'plain",
        'a,"b"',
        "a;=b",
        "two\nlines",
        "-17",
        "007",
        "é😀",
    ]
    if ending == "parquet":
        texts.append(" spaced ")
    events = [{"ts": 1740830400000, "user_id": text, "event": text} for text in texts]
    store, copy = tallyfold(), tallyfold()
    assert store.load(events)["accepted"] == len(texts)
    rows = exported(store, f"all.{ending}")
    if ending == "csv":
        assert [cell for row in rows for cell in row if cell[0] in "=+-@"] == ["-17", "-17"]
    copy.import_(store.folder / f"all.{ending}")
    assert exported(copy, "again.parquet") == expected(events, "UTC")


def test_a_refused_export_leaves_the_old_file(store, tmp_path):
    path = tmp_path / "old.csv"
    path.write_text("as it was")
    refusals = {
        ".parquet or .csv": [tmp_path / "all.json"],
        '"purchase"': [path, "--segment", "not did(Purchase)"],
        "column": [path, "--segment", "did("],
        "from": [path, "--from", "the day before"],
        "nowhere": [tmp_path / "nowhere/all.csv"],
    }
    for named, arguments in refusals.items():
        assert named in store.run("export", *arguments, exits=2).stderr
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "as it was"


def test_events_past_the_series_budget_are_not_lost_in_silence(tallyfold):
    events = [{"ts": 1740830400000, "user_id": f"u-{n}", "event": f"step-{n}"} for n in range(40)]
    store = tallyfold(limits={"series": 16})
    store.load(events)
    rows = exported(store, "all.csv")
    assert {user for _, user, _ in rows} == {event["user_id"] for event in events}
    assert {event for _, _, event in set(rows) - set(expected(events))} == {"(other)"}
