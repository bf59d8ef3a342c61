"""Files in every form give the same answers, and an import counts nothing twice however often it is run."""

import codecs
import csv
import gzip
import io
import json
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from support.events import generate, lines, write
from support.files import read_each, saved
from support.model import Model
from support.server import BINARY, counts
from support.waiting import PATIENCE, wait_until

EVENTS = generate(1, 1500)
COLUMNS = ["ts", "user_id", "event", "platform", "visitor_id", "page", "ip", "device_id"]
JSONL = lines(EVENTS)


def table(header=COLUMNS, time_format="%Y-%m-%d %H:%M:%S", **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n", **dialect})
    writer.writerow(header)
    for event in EVENTS:
        time = datetime.fromtimestamp(event["ts"] / 1000, UTC).strftime(time_format)
        writer.writerow([time, *(event.get(column) for column in COLUMNS[1:])])
    return text.getvalue()


def parquet(time_type, **options):
    columns = {column: pa.array([event.get(column) for event in EVENTS]) for column in COLUMNS}
    if time_type:
        columns["ts"] = columns["ts"].cast(pa.timestamp("ms", time_type.tz)).cast(time_type)
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, row_group_size=400, **options)
    return file.getvalue()


def halves(compress):
    """Two members in one file, split inside a line, as parallel compressors write them."""
    return compress(JSONL[:70_001]) + compress(JSONL[70_001:])


FORMS = {
    "plain.jsonl": lambda: JSONL,
    "notepad.jsonl": lambda: codecs.BOM_UTF8 + JSONL.replace(b"\n", b"\r\n\r\n").rstrip(),
    "powershell.jsonl": lambda: JSONL.decode().replace("\n", "\r\n").encode("utf-16"),
    "array.json": lambda: json.dumps(EVENTS, indent=2).encode(),
    "one-line-array.json": lambda: json.dumps(EVENTS).encode(),
    "members.jsonl.gz": lambda: halves(gzip.compress),
    "frames.jsonl.zst": lambda: halves(zstandard.compress),
    "gzip-without-a-suffix": lambda: gzip.compress(JSONL),
    "plain.csv": lambda: table().encode(),
    "excel.csv": lambda: table(lineterminator="\r\n", quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "semicolons.csv": lambda: table(delimiter=";").encode(),
    "titled.csv": lambda: ("Activity report\n\n" + table(["Timestamp", "User ID", *COLUMNS[2:]])).encode(),
    "camel-case.tsv": lambda: table(["timestamp", "userId", *COLUMNS[2:]], delimiter="\t").encode(),
    "excel-unicode.txt": lambda: table(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "big-endian.csv": lambda: codecs.BOM_UTF16_BE + table().encode("utf-16-be"),
    "utf-16.csv.gz": lambda: gzip.compress(table().encode("utf-16")),
    "integers.parquet": lambda: parquet(None, compression="gzip"),
    "millis.parquet": lambda: parquet(pa.timestamp("ms", "UTC"), compression="snappy"),
    "micros.parquet": lambda: parquet(pa.timestamp("us"), compression="zstd"),
    "nanos.parquet": lambda: parquet(pa.timestamp("ns", "UTC"), compression="lz4"),
    "spark.parquet": lambda: parquet(pa.timestamp("ns"), use_deprecated_int96_timestamps=True),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_answers_once(tallyfold, tmp_path, name):
    store, file = tallyfold(dimensions=["platform"]), saved(tmp_path, name, FORMS[name]())
    assert store.import_(file) == counts(1500)
    assert store.start().import_(file) == counts(already=1500)
    Model(EVENTS).check(store.ask, by_platform=True)


@pytest.mark.parametrize("name", ["members.jsonl.gz", "frames.jsonl.zst", "millis.parquet", "array.json"])
def test_a_file_that_was_cut_short_is_not_taken_for_whole(tallyfold, tmp_path, name):
    store, whole = tallyfold(), FORMS[name]()
    done = subprocess.run(store.command("import", saved(tmp_path, name, whole[:-2000])), capture_output=True)
    assert done.returncode in (1, 2) and done.stderr

    store.import_(saved(tmp_path, name, whole))
    Model(EVENTS).check(store.start().ask)


def test_a_table_without_the_columns_is_refused_with_the_remedy(tallyfold, tmp_path):
    store = tallyfold()
    file = saved(tmp_path, "orders.csv", b"Buyer,Bought\n17,2025-03-01\n18,2025-03-02\n")
    message = store.run("import", file, exits=2).stderr
    assert all(word in message for word in ["Buyer", "Bought", "field"]), message
    assert store.import_(file, "--field", "user_id=Buyer", "--field", "ts=Bought") == counts(2)


def test_day_first_dates_need_a_format(tallyfold, tmp_path):
    spelling = "%d/%m/%Y %H:%M"
    store, file = tallyfold(), saved(tmp_path, "local.csv", table(time_format=spelling).encode())
    assert store.import_(file, exits=1) == counts(rejected=1500)
    assert "time_format" in store.run("rejected").stdout
    assert store.import_(file, "--time-format", spelling) == counts(1500)
    Model(EVENTS).check(store.start().ask)


def test_ids_that_a_spreadsheet_rounded_are_rejected(tallyfold, tmp_path):
    store = tallyfold()
    file = saved(tmp_path, "ids.csv", b"user_id,ts\n17,2025-03-01\n1.23457E+17,2025-03-01\n17.0,2025-03-02\n")
    assert store.import_(file, exits=1) == counts(2, rejected=1)
    [row] = store.start().ask("rejected")["rows"]
    assert "user_id" in row["reason"] and "ids.csv" in row["source"] and "3" in str(row["position"])
    assert store.ask("users/17")["total_days"] == 2


def test_an_access_log(tallyfold):
    entry = '192.0.2.{} - - [01/Mar/2025:23:30:00 -0200] "GET {} HTTP/1.1" 200 512 "-" "{}"\n'
    firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
    visits = [(1, "/a?token=1", firefox), (1, "/a", firefox), (2, "/a", firefox), (3, "/a", "Googlebot/2.1")]
    log = gzip.compress("".join(entry.format(*visit) for visit in visits).encode())
    store = tallyfold()
    assert store.import_("-", "--preset", "access-log", input=log) == counts(3, skipped=1)
    assert store.query("pages", from_="2025-03-02", to="2025-03-02")["rows"] == [
        {"page": "/a", "uniques": 2, "views": 3}
    ]


def test_a_dry_run_shows_rows_and_stores_nothing(tallyfold, tmp_path):
    store, file = tallyfold(), write(tmp_path / "events.jsonl", [{"ts": 1740821400, "user_id": "u-17"}])
    shown = store.run("import", file, "--dry-run").stdout
    assert "u-17" in shown and "2025-03-01" in shown
    assert not store.data.exists()


def test_a_dry_run_and_an_import_read_alike_through_a_server(tallyfold, tmp_path):
    server = tallyfold(timezone="Asia/Tokyo", input={"fields": {"user_id": "customer"}}).start()
    command = tallyfold(data=str(server.data), input={"fields": {"ts": "at"}})
    file = write(tmp_path / "events.jsonl", [{"at": 1740821400, "customer": "u-17"}])
    shown = command.run("import", file, "--dry-run").stdout
    assert "u-17" in shown and "2025-03-01T18:30:00+09:00" in shown
    assert server.ask("status")["events"] == 0
    assert command.import_(file) == counts(1)


def test_a_command_without_the_configuration_loses_nothing(tallyfold, tmp_path):
    store = tallyfold(dimensions=["platform"], activity={"exclude": ["push"]}, keep={"hour": "forever"})
    store.import_(write(tmp_path / "old.jsonl", [{"ts": "2025-03-01T09:30:00Z", "user_id": "a"}]))
    store.run("backup", tmp_path / "backup")
    later = [{"ts": "2025-09-01", "user_id": user, "event": user, "platform": "ios"} for user in ["open", "push"]]
    restored = tallyfold()
    (tmp_path / "input.toml").write_text("input.fields.user_id = 'user_id'")
    for arguments in [
        ("restore", tmp_path / "backup"),
        ("import", "--config", tmp_path / "input.toml", write(tmp_path / "more.jsonl", later[:1])),
        ("import", write(tmp_path / "new.jsonl", later[::-1])),
    ]:
        subprocess.run([BINARY, "--data", restored.data, *arguments], env=store.env, check=True, timeout=PATIENCE)
    restored.start()
    assert restored.query("active", period="hour", from_="2025-03-01", to="2025-03-01")["rows"][9]["users"] == 1
    assert restored.query("active", from_="2025-09-01", where="platform:ios")["rows"][0]["users"] == 1


@pytest.mark.parametrize("served", [False, True])
def test_resuming_goes_by_content(tallyfold, tmp_path, served):
    store = tallyfold().start() if served else tallyfold()
    more, other = generate(2, 500), generate(3, 700)
    assert store.import_(write(tmp_path / "a.jsonl", EVENTS)) == counts(1500)
    assert store.import_(write(tmp_path / "renamed.jsonl", EVENTS)) == counts(already=1500)
    assert store.import_("-", input=JSONL) == counts(already=1500)
    assert store.import_(write(tmp_path / "a.jsonl", EVENTS + more)) == counts(500, already=1500)
    # The same name, as after a log's rotation.
    assert store.import_(write(tmp_path / "a.jsonl", other)) == counts(700)
    Model(EVENTS + more + other).check(store.query)


def test_importing_a_range_and_then_the_rest(tallyfold, tmp_path):
    store, file, model = tallyfold(), write(tmp_path / "events.jsonl", EVENTS), Model(EVENTS)
    march = [event for event in EVENTS if model.day_of(event).month == 3]
    assert store.import_(file, "--from", "2025-03", "--to", "2025-03") == counts(len(march), skipped=1500 - len(march))
    Model(march).check(store.query)
    assert store.import_(file)["accepted"] == 1500 - len(march)
    model.check(store.query)


@pytest.mark.parametrize("victim", ["import alone", "import through a server", "the server"])
def test_a_killed_import_resumes(tallyfold, tmp_path, victim):
    events = generate(1, 20_000, users=5000) * 10
    content = lines(events)
    store = tallyfold() if victim == "import alone" else tallyfold().start()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def committed():
        if store.running:
            return store.ask("status")["events"]
        return sum(s.st_size for path, s in read_each(store.data, Path.stat).items() if path.suffix == ".log") > 50_000

    # Its input stays open and unfinished, so the kill always comes midway.
    with subprocess.Popen(store.command("import", "-"), bufsize=0, **pipes) as importing:
        importing.stdin.write(content[: len(content) * 3 // 4])
        wait_until(committed, "a first commit")
        if victim == "the server":
            store.kill()
            importing.stdin.close()
            assert importing.wait(PATIENCE) == 2
        importing.kill()

    resumed = store.import_(saved(tmp_path, "events.jsonl", content))
    assert resumed["accepted"] > 0 and resumed["accepted"] + resumed["already imported"] == len(events)
    Model(events).check(store.query)
