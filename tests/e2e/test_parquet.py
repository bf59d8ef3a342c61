"""Parquet: nested columns read like top-level ones, and only the mapped columns are read and compared."""

import io
import struct
import uuid
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.files import saved
from support.server import counts

DAY = "2025-03-03"
KEY = uuid.UUID("0f8fad5b-d9cb-469f-a165-70867728950e")


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, compression="zstd", store_schema=False, **options)
    return file.getvalue()


def nested(array):
    return pa.StructArray.from_arrays([pa.StructArray.from_arrays([array], ["value"])], ["inner"])


@pytest.mark.parametrize(
    ("array", "user"),
    [
        (pa.array([Decimal(17)], pa.decimal128(38, 0)), "17"),
        (pa.array([Decimal("17.00")], pa.decimal128(9, 2)), "17"),
        (pa.array([KEY.bytes], pa.uuid()), str(KEY)),
        (pa.array([b"u-17"], pa.binary()), "u-17"),
    ],
    ids=["decimal", "decimal with a scale", "uuid", "bytes"],
)
def test_a_nested_id_is_the_same_user_as_a_top_level_one(tallyfold, tmp_path, array, user):
    store = tallyfold()
    store.import_(saved(tmp_path, "flat.parquet", parquet({"ts": ["2025-03-02"], "user_id": array})))
    file = saved(tmp_path, "nested.parquet", parquet({"ts": [DAY], "outer": nested(array)}))
    assert store.import_(file, "--field", "user_id=outer.inner.value") == counts(1)
    assert store.run("query", "segment-users", "-q", "active(2025)").stdout.split() == [user]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize(("zone", "hour"), [(None, 12), ("UTC", 21)], ids=["local", "instant"])
def test_a_nested_time_is_local_unless_it_says_otherwise(tallyfold, tmp_path, unit, zone, hour):
    store, noon = tallyfold(timezone="Asia/Tokyo"), pa.array([datetime(2025, 3, 3, 12)], pa.timestamp(unit, zone))
    file = saved(tmp_path, "nested.parquet", parquet({"outer": nested(noon), "user_id": ["a"]}))
    store.import_(file, "--field", "ts=outer.inner.value")
    assert [row["users"] for row in store.query("active", period="hour", from_=DAY, to=DAY)["rows"]].index(1) == hour


def rows(first, last, **more):
    numbers = range(first, last)
    return {"ts": [1741000000 + n for n in numbers], "user_id": [f"u{n % 50}" for n in numbers], **more}


@pytest.mark.parametrize(("width", "dimensions"), [(2_000_000, []), (300_000, ["note"])], ids=["unused", "mapped"])
def test_a_small_file_with_a_wide_column_takes_little_memory(tallyfold, tmp_path, width, dimensions):
    note = pa.DictionaryArray.from_arrays([0] * 5000, ["x" * width])
    content = parquet(rows(0, 5000, note=note), dictionary_pagesize_limit=2 * width, write_statistics=False)
    assert len(content) < 100_000
    store = tallyfold(dimensions=dimensions)
    store.wrapper = ["prlimit", f"--data={1 << 30}"]
    assert store.import_(saved(tmp_path, "wide.parquet", content)) == counts(5000)


def with_interval_column():
    """pyarrow writes no INTERVAL, so a column of twelve bytes is marked as one in the file's footer."""
    content = parquet(rows(0, 3, span=pa.array([bytes(12)] * 3, pa.binary(12))))
    (length,) = struct.unpack("<I", content[-8:-4])
    name, converted_type = b"\x18\x04span", b"\x25\x2a"
    footer = content[-8 - length : -8].replace(name + b"\0", name + converted_type + b"\0", 1)
    marked = content[: -8 - length] + footer + struct.pack("<I", len(footer)) + b"PAR1"
    assert pq.ParquetFile(io.BytesIO(marked)).schema.column(2).converted_type == "INTERVAL"
    return marked


def test_a_column_that_cannot_be_read_matters_only_when_it_is_mapped(tallyfold, tmp_path):
    file = saved(tmp_path, "spans.parquet", with_interval_column())
    assert tallyfold().import_(file) == counts(3)
    message = tallyfold().run("import", file, "--field", "event=span", exits=2).stderr
    assert "span" in message and "panicked" not in message


@pytest.mark.parametrize("served", [False, True])
def test_overlapping_files_are_compared_by_their_mapped_columns(tallyfold, tmp_path, served):
    store = tallyfold().start() if served else tallyfold()
    store.import_(saved(tmp_path, "monday.parquet", parquet(rows(0, 1000, exported=["monday"] * 1000))))
    later = parquet(rows(600, 1500, exported=["tuesday"] * 900), row_group_size=123)
    assert store.import_(saved(tmp_path, "tuesday.parquet", later)) == counts(500, already=400)
    assert store.query("active")["total"]["events"] == 1500


@pytest.mark.parametrize("change", ["a field", "a dimension"])
def test_the_same_file_with_other_columns_mapped_is_refused_until_it_is_forgotten(tallyfold, tmp_path, change):
    store, file = tallyfold(), saved(tmp_path, "a.parquet", parquet(rows(0, 1000, plan=["gold"] * 1000)))
    store.import_(file)
    arguments = ["--field", "event=plan"] if change == "a field" else []
    store.config["dimensions"] = ["plan"] if change == "a dimension" else []
    assert "forget" in store.run("import", file, *arguments, exits=2).stderr
    store.run("forget", "--from", DAY, "--to", DAY, "--yes")
    assert store.import_(file, *arguments) == counts(1000)
    assert store.query("active")["total"]["events"] == 1000


def test_columns_are_matched_by_name_as_a_tables_are(tallyfold):
    content = parquet({"Timestamp": pa.array([datetime(2025, 3, 3, 12)], pa.timestamp("us", "UTC")), "User ID": ["a"]})
    store = tallyfold()
    assert store.import_("-", input=content) == counts(1)
    assert store.query("active", from_=DAY, to=DAY)["total"]["users"] == 1
