"""Writes the stores of format-1/ with release 0.1.0, and the answers that it gives: make_format_1.py BINARY

Each NAME.tar.xz holds a data folder, its configuration, and the files that were imported. NAME.json has the answers.
All days are long past and each question names its days, so no answer depends on when it is asked.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from support.events import generate, write
from support.files import files_holding
from support.format_1 import ERASED, FIXTURES, SECRET
from support.programs import run
from support.server import Tallyfold
from support.waiting import wait_for

DAYS = {"from_": "2025-02-24", "to": "2025-03-05"}
QUESTIONS = [
    ("catalog", {}),
    ("status", {}),
    ("rejected", {}),
    ("active", DAYS),
    ("active", {"period": "hour", "from_": "2025-03-05", "to": "2025-03-05"}),
    ("active", {"period": "week", "by": "event", **DAYS}),
    ("active", {"period": "month", "by": "platform", **DAYS}),
    ("active", {"period": "year", "event": "purchase", "where": "platform:ios", **DAYS}),
    ("active", {"rolling": 7, "where": "platform:web", **DAYS}),
    ("lifecycle", DAYS),
    ("lifecycle", {"period": "month", "event": "login", **DAYS}),
    # What follows the newest event has changed, so these cohorts are not followed that far.
    ("retention", {"from_": "2025-02-24", "to": "2025-03-01", "periods": 4}),
    ("stickiness", DAYS),
    ("uniques", DAYS),
    ("uniques", {"period": "month", "of": "ip", "by": "platform", **DAYS}),
    ("uniques", {"period": "week", "page": "/pricing", **DAYS}),
    ("pages", DAYS),
    ("compare", {"a": "2025-03-01", "b": "2025-03-02..2025-03-04"}),
    ("segment", {"q": "new(2025-03) or not did(purchase)"}),
    ("leaderboard", {"by": "streak", **DAYS}),
    ("users/u-1", {"on": "2025-03-05"}),
    ("users/u-3/days", {"with_": "u-1", **DAYS}),
]


def pack(name, store, folder="data"):
    config = {key: value for key, value in store.config.items() if key not in ("data", "listen")}
    (store.folder / "config.json").write_text(json.dumps(config))

    def anonymous(member):
        """Leaves out RocksDB's own diagnostics, and who made the files."""
        if Path(member.name).name.startswith("LOG"):
            return None
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(FIXTURES / f"{name}.tar.xz", "w:xz", preset=9) as archive:
        for path in [store.folder / folder, store.folder / "config.json", *sorted(store.folder.glob("input*"))]:
            archive.add(path, path.name, filter=anonymous)


def record(name, server, questions):
    asked = [{"question": q, "parameters": p, "answer": server.ask(q, **p)} for q, p in questions]
    rows = ",\n".join(json.dumps(each, separators=(",", ":"), ensure_ascii=False) for each in asked)
    (FIXTURES / f"{name}.json").write_text(f"[\n{rows}\n]\n")


def finish(name, store, questions=()):
    store.start()
    if questions:
        record(name, store, questions)
    assert store.stop() == 0
    pack(name, store)


def shop(new):
    """One history in three forms: a backup, a store that was killed, and one that was stopped."""
    reward = {"event": "checkin", "every": 2, "kind": "coins", "amount": 5}
    server = new(timezone="Asia/Kolkata", dimensions=["platform"], activity={"exclude": ["push"]}, rewards=[reward])
    day = {"ts": "2025-03-01", "platform": "ios"}
    server.start().post(generate(1, 700, users=60))
    server.post(day | {"user_id": user, "event": "push"} for user in ["u-1", "only-pushed"])
    server.post([day | {"user_id": ERASED, "event": "login"}, {"ts": "never", "user_id": ERASED}])
    server.run("erase", ERASED)
    wait_for(lambda: files_holding(server.data, ERASED), [])

    server.restart().post(generate(2, 300, users=80))
    server.post([day | {"user_id": user, "set_flag": flag} for user in ["u-1", "u-3"] for flag in ["vip", "trial"]])
    server.post([{"ts": "2025-03-02", "user_id": "u-1", "clear_flag": "trial"}, b"not an event", {"ts": "2025-03-02"}])
    record("shop", server, [*QUESTIONS, ("segment", {"q": "flag(vip) and not flag(trial)"})])
    server.kill()
    assert any(log.stat().st_size for log in server.data.rglob("*.log")), "its last commits must be only in the log"
    pack("shop-killed", server)
    server.start().run("backup", "backup")
    pack("shop-backup", server, "backup")
    assert server.stop() == 0
    pack("shop-stopped", server)


def expired(new):
    store = new(dimensions=["platform"], keep={"hour": "1d", "day": "7d", "week": "30d", "month": "40d", "pages": "5d"})
    store.import_(write(store.folder / "input.jsonl", generate(3, 700, users=80, days=120)).name)
    finish("expired", store, [*QUESTIONS, ("active", {"period": "month", "from_": "2024-11", "to": "2025-03"})])


def added_dimension(new):
    store = new()
    for day, dimensions, countries in [
        ("2025-03-01", [], ["US", "DE"]),
        ("2025-03-03", ["country"], ["US", "US", "DE", None]),
        ("2025-03-04", ["country"], ["US"]),
    ]:
        store.config["dimensions"] = dimensions
        store.load({"ts": day, "user_id": f"u-{n}", "country": each} for n, each in enumerate(countries))
    finish("added-dimension", store)


def segment(new):
    """Four users come in the first week, and one of them returns. A sync names eight accounts in each later week."""
    store, weeks = new(input={"preset": "segment"}, dimensions=["plan"]), ["2025-02-10", "2025-02-17", "2025-02-24"]
    opened = {"type": "track", "event": "Opened", "plan": "free"}
    store.load(
        [
            *(opened | {"timestamp": weeks[0], "userId": user} for user in "abcd"),
            *(opened | {"timestamp": day, "userId": "a"} for day in [*weeks[1:], "2025-03-02"]),
            *({"type": "identify", "timestamp": w, "userId": u, "plan": "free"} for u in "abcdefgh" for w in weeks[1:]),
        ]
    )
    finish("segment", store, [("active", {"period": "week", "from_": weeks[0], "to": weeks[2]})])


def urls(new):
    """The first day is in tables, and the second only in the log."""
    server = new(dimensions=["referrer"]).start()
    pages = ["/menü", "/men%C3%BC", "/men%c3%bc", "/cart", f"/cart;jsessionid={SECRET}", f"//anna:{SECRET}@a.test/cart"]
    mail = "https://mail.test/inbox"
    referrers = [
        mail,
        f"{mail}?token={SECRET}",
        f"{mail}#{SECRET}",
        "https://a.test/%C3%A9",
        "https://a.test/é",
        "Why?",
    ]
    for day in ["2025-02-28", "2025-03-01"]:
        server.restart().post(
            {"ts": day, "user_id": f"u-{n}", "event": "view", "page": page, "referrer": referrer}
            for n, (page, referrer) in enumerate(zip(pages, referrers, strict=True))
        )
        server.post([{"ts": "never", "page": f"/reset?token={SECRET}"}])
    record("urls", server, [("active", DAYS), ("uniques", DAYS)])
    server.kill()
    assert {Path(name).suffix for name in files_holding(server.data, SECRET)} == {".sst", ".log"}
    pack("urls", server)


def over_budget(new):
    store = new(limits={"series": 5})
    store.load({"ts": "2025-03-01", "user_id": "browser", "event": f"junk-{n}"} for n in range(20))
    store.load([{"ts": "2025-03-01", "user_id": "buyer", "event": "purchase"}])
    finish("over-budget", store)


def imports(new):
    """Each file has a day of its own. The JSON is longer than the pieces in which 0.1.0 read and marked a file."""
    store = new()

    def rows(day, count):
        start = int(datetime(2025, 3, day, tzinfo=UTC).timestamp())
        return [{"ts": start + n, "user_id": f"u-{n % 10}", "note": "x" * 250} for n in range(count)]

    write(store.folder / "input.jsonl", rows(1, 1200))
    (store.folder / "input.csv").write_text(
        "ts,user_id\n" + "".join(f"{r['ts']},{r['user_id']}\n" for r in rows(2, 600))
    )
    pq.write_table(pa.Table.from_pylist(rows(3, 400)), store.folder / "input.parquet")
    store.import_("input.jsonl", "input.csv", "input.parquet")
    finish("imports", store)


def main(binary):
    assert run(binary, "--version").split()[1] == "0.1.0"
    shutil.rmtree(FIXTURES, ignore_errors=True)
    FIXTURES.mkdir()
    stores = []
    with tempfile.TemporaryDirectory() as parent:

        def new(**config):
            stores.append(Tallyfold(Path(parent, str(len(stores))), **config))
            stores[-1].binary = binary
            return stores[-1]

        try:
            for make in [shop, expired, added_dimension, segment, urls, over_budget, imports]:
                make(new)
        finally:
            for store in stores:
                store.kill()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
