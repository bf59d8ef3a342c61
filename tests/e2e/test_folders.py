"""Folders, Hive's partitions and zip archives, and the limit on what compressed bytes expand to."""

import gzip
import io
import zipfile

import pytest
import zstandard

from support.events import lines
from support.files import saved
from support.inputs import as_csv, as_parquet, users
from support.server import counts

DAY = "2025-03-03"


def rows(*ids):
    return [{"ts": DAY, "user_id": each} for each in ids]


def folder_of(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def zipped(files, method=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method) as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return archive.getvalue()


MIXED = {
    "a.jsonl": lines(rows("ann")),
    "2025/03/b.csv.gz": gzip.compress(as_csv(rows("bob"))),
    "2025/04/c.parquet": as_parquet(rows("cy"), compression="brotli"),
    "2025/empty.jsonl": b"",
    "_SUCCESS": b"done",
    "2025/.b.csv.crc": b"\0\1",
    "__MACOSX/a.jsonl": b"\0\5",
}


@pytest.mark.parametrize("served", [False, True])
def test_a_folder_is_read_with_all_that_is_under_it(tallyfold, tmp_path, served):
    store = tallyfold().start() if served else tallyfold()
    folder = folder_of(tmp_path, MIXED | {"more.zip": zipped({"d.jsonl": lines(rows("dee"))})})
    assert store.import_(folder) == counts(4)
    assert store.import_(folder) == counts(already=4)
    assert users(store) == ["ann", "bob", "cy", "dee"]


def test_an_archive_is_read_like_its_folder(tallyfold, tmp_path):
    store = tallyfold()
    assert "ann" in store.run("import", "--dry-run", saved(tmp_path, "export", zipped(MIXED))).stdout
    assert store.import_("-", input=zipped(MIXED)) == counts(3)
    assert store.import_(folder_of(tmp_path / "unpacked", MIXED)) == counts(already=3)


def test_amplitudes_export(tallyfold, tmp_path):
    event = {"event_type": "Opened", "user_id": "ann", "device_id": "phone"}
    hours = {
        f"17/17_{DAY}_{hour}#0.json.gz": gzip.compress(lines([event | {"event_time": f"{DAY} {hour}:00:00.000000"}]))
        for hour in [10, 11]
    }
    assert tallyfold().import_(saved(tmp_path, "export.zip", zipped(hours)), "--preset", "amplitude") == counts(2)


@pytest.mark.parametrize(("spell", "served"), [(as_csv, False), (as_parquet, False), (as_parquet, True)])
def test_a_partitions_value_is_a_field(tallyfold, tmp_path, spell, served):
    store = tallyfold(dimensions=["city"])
    # The files are equal, and only their folders tell the events apart.
    partitions = [
        "event=login/city=S%C3%A3o%20Paulo",
        "event=buy/city=Oslo",
        "event=buy/city=__HIVE_DEFAULT_PARTITION__",
    ]
    folder = folder_of(tmp_path, {f"day={DAY}/{each}/part-0": spell([{"user_id": "ann"}]) for each in partitions})
    assert (store.start() if served else store).import_(folder, "--field", "ts=day") == counts(3)
    assert store.query("active", event="buy", from_=DAY, to=DAY)["total"] == {"users": 1, "events": 2}
    assert set(store.query("catalog")["dimensions"]["city"]) == {"São Paulo", "Oslo"}


def test_a_records_own_value_comes_before_its_partitions(tallyfold, tmp_path):
    folder = folder_of(tmp_path, {"event=login/a": lines([*rows("ann"), *(r | {"event": "buy"} for r in rows("bob"))])})
    store = tallyfold()
    store.import_(folder / "event=login/a")
    assert (users(store, "did(login)"), users(store, "did(buy)")) == (["ann"], ["bob"])


@pytest.mark.parametrize("spell", [lines, as_parquet])
def test_a_partition_that_becomes_a_dimension_is_not_counted_again(tallyfold, tmp_path, spell):
    store, folder = tallyfold(), folder_of(tmp_path, {"city=Oslo/a": spell(rows(*map(str, range(300))))})
    store.import_(folder)
    store.config["dimensions"] = ["city"]
    assert store.import_(folder) == counts(0, already=300)
    assert store.query("status")["events"] == 300


def test_a_file_that_cannot_be_read_is_named_and_the_rest_goes_on(tallyfold, tmp_path):
    files = {"a.jsonl": lines(rows("ann")), "b.md": b"# About this export\n", "c.jsonl": lines(rows("cy"))}
    store = tallyfold()
    assert "b.md" in store.run("import", folder_of(tmp_path, files), exits=2).stderr
    assert users(store) == ["ann", "cy"]


GOOD = zipped({"a.jsonl": lines(rows("ann"))}, zipfile.ZIP_STORED)
UNREADABLE = {
    "cut": (GOOD[:-30], "bad.zip"),
    "damaged": (GOOD.replace(b"ann", b"bob"), "bad.zip/a.jsonl"),
    "nested": (zipped({"inner.zip": GOOD}), "unpack it first"),
    "spreadsheet": (zipped({"[Content_Types].xml": b"<Types/>"}), "save it as CSV"),
    "without data": (zipped({"_SUCCESS": b""}), "no files"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_archive_that_cannot_be_read_counts_nothing_and_says_why(tallyfold, tmp_path, name):
    content, why = UNREADABLE[name]
    store = tallyfold()
    assert why in store.run("import", saved(tmp_path, "bad.zip", content), exits=2).stderr
    assert store.query("status")["events"] == 0


def test_a_store_inside_the_folder_is_not_read(tallyfold, tmp_path):
    store = tallyfold(data=str(tmp_path / "store"))
    store.load(rows("ann"))
    assert store.import_(folder_of(tmp_path, {"a.jsonl": lines(rows("bob"))})) == counts(1)


def test_a_folder_without_files_is_an_error(tallyfold, tmp_path):
    assert "no files" in tallyfold().run("import", folder_of(tmp_path, {"_SUCCESS": b""}), exits=2).stderr


def test_an_archives_paths_are_only_names(tallyfold, tmp_path):
    store = tallyfold()
    assert store.import_("-", input=zipped({f"{tmp_path}/out.jsonl": lines(rows("ann"))})) == counts(1)
    assert list(tmp_path.iterdir()) == []


def test_an_archive_that_expands_past_the_limit_is_refused(tallyfold):
    frames = zstandard.compress(b"\n" * (1 << 20)) * 400
    refusal = tallyfold().run("import", "-", input=zipped({"a.zst": frames}), exits=2).stderr
    assert "500 times" in refusal
