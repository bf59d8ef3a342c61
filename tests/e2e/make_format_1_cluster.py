"""Writes format-1-cluster/ with release 0.1.0 and a broker of its own: make_format_1_cluster.py BINARY

checkpoints.tar.xz holds a cluster's checkpoints, shuffle.json each shard's records after them, and answers.json what
the cluster answered in the end. Both halves have events from a topic, a POST and a file, flags, rejected records, an
erasure, and one page in several spellings. A day is forgotten in the second half.
"""

import base64
import json
import sys
import tarfile
import tempfile
from pathlib import Path

from support.broker import Broker
from support.cluster import small_cluster
from support.events import generate
from support.format_1_cluster import DAYS, FIXTURE, FORGOTTEN, SHARDS, SPELLINGS, imported
from support.programs import run
from support.server import Tallyfold
from support.topics import read_log
from support.waiting import wait_for, wait_until

QUESTIONS = [
    ("catalog", {}),
    ("rejected", {}),
    ("active", DAYS),
    ("active", {"period": "hour", "from_": "2025-03-05", "to": "2025-03-05"}),
    ("active", {"period": "week", "by": "event", **DAYS}),
    ("active", {"period": "month", "by": "platform", **DAYS}),
    ("active", {"rolling": 7, "event": "purchase", "where": "platform:web", **DAYS}),
    ("lifecycle", DAYS),
    # What follows the newest event has changed, so these cohorts are not followed that far.
    ("retention", {"from_": "2025-02-24", "to": "2025-03-01", "periods": 4}),
    ("stickiness", DAYS),
    ("uniques", DAYS),
    ("uniques", {"period": "month", "of": "ip", "by": "platform", **DAYS}),
    ("uniques", {"period": "week", "page": "/pricing", **DAYS}),
    ("compare", {"a": "2025-02", "b": "2025-03", "of": "user"}),
    ("segment", {"q": "flag(vip) and did(login)"}),
    ("segment", {"q": "new(2025-03) or not did(purchase)"}),
    ("leaderboard", {"by": "streak", "limit": 100, **DAYS}),
    ("users/u-1", {"on": "2025-03-05"}),
]


def feed(cluster, node, half):
    before = node.ask("status")["events"]
    cluster.produce([*generate(half, 600, users=60), b"not json"])
    node.wait_for_events(before + 600)
    node.load(imported(half))
    node.post({"ts": "2025-03-01", "user_id": f"u-{10 * half + n}", "set_flag": "vip"} for n in range(1, 10, 2))
    # One visitor uses every spelling, and each spelling has a visitor of its own.
    for number, page in enumerate(SPELLINGS):
        visit = {"ts": f"2025-03-0{half}", "page": page, "platform": "web"}
        node.post(visit | {"visitor_id": visitor} for visitor in ["regular", f"reader-{number}"])
    node.run("erase", f"u-{1 + 2 * half}")
    wait_for(lambda: node.ask("status")["rejected"]["syntax"], half)


def write_lines(name, items):
    lines = ",\n".join(json.dumps(item, separators=(",", ":")) for item in items)
    (FIXTURE / name).write_text(f"[\n{lines}\n]\n")


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def make(cluster, checkpoints):
    [node] = cluster.grow()
    wait_until(lambda: node.get("/v1/status").ok, "the shards")
    feed(cluster, node, 1)
    cluster.wait_for_checkpoints()
    offsets = [row["checkpoint"] for row in cluster.status()]
    assert node.stop() == 0
    with tarfile.open(FIXTURE / "checkpoints.tar.xz", "w:xz") as archive:
        archive.add(checkpoints, ".", filter=anonymous)

    node.start()
    wait_until(lambda: node.get("/v1/status").ok, "the shards")
    feed(cluster, node, 2)
    node.run("forget", "--from", FORGOTTEN, "--to", FORGOTTEN, "--yes")
    answers = [{"question": name, "parameters": given, "answer": node.ask(name, **given)} for name, given in QUESTIONS]
    counts = {name: node.ask("status")[name] for name in ["events", "rejected"]}
    write_lines("answers.json", [*answers, {"question": "status", "parameters": {}, "answer": counts}])
    assert len([page for page in node.column("page", "pages", **DAYS) if "af" in page]) == len(SPELLINGS)
    assert node.stop() == 0

    tails = []
    for offset, values in zip(offsets, read_log(cluster.broker, cluster.settings["topic"]), strict=True):
        tails.append({"offset": offset, "records": [base64.b64encode(value).decode() for value in values[offset:]]})
    write_lines("shuffle.json", tails)


def main(binary):
    assert run(binary, "--version").split()[1] == "0.1.0"
    FIXTURE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as parent:

        def new_node(**config):
            node = Tallyfold(Path(parent, "node"), **config)
            node.binary = binary
            return node

        broker, checkpoints, nodes = Broker(Path(parent, "broker")), Path(parent, "checkpoints"), []
        try:
            cluster = small_cluster(new_node, broker.start(), checkpoints, shards=SHARDS)
            nodes = cluster.nodes
            make(cluster, checkpoints)
        finally:
            for each in [*nodes, broker]:
                each.kill()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
