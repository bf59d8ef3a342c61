"""The cluster that release 0.1.0 wrote. make_format_1_cluster.py says what it holds."""

import base64
import json
import tarfile
from datetime import date
from pathlib import Path

from support.cluster import small_cluster
from support.events import generate
from support.format_1 import SECRET
from support.topics import EMPTY_SHUFFLE_RECORD, write_log

FIXTURE = Path(__file__).resolve().parents[1] / "format-1-cluster"
SHARDS = 3
NO_TOPIC_ID = "A" * 22
DAYS = {"from_": "2025-02-24", "to": "2025-03-05"}
FORGOTTEN = date(2025, 2, 27)
# One page. A visit went to the shard of its page's spelling.
SPELLINGS = ["/blog/café", "/blog/caf%C3%A9", "/blog/caf%c3%a9", "/blog/%63af%C3%A9", f"/blog/café;session={SECRET}"]


def imported(seed):
    """The events of a file: 1 was imported before the checkpoints, and 2 after them."""
    return generate(100 + seed, 300, users=60)


def recorded_answers():
    return json.loads((FIXTURE / "answers.json").read_text())


def unpack(tallyfold, broker, folder):
    """A cluster without nodes, with those checkpoints in `folder` and those records in a new shuffle topic."""
    with tarfile.open(FIXTURE / "checkpoints.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    cluster = small_cluster(tallyfold, broker, folder, shards=SHARDS)
    shuffle, tails = cluster.settings["topic"], json.loads((FIXTURE / "shuffle.json").read_text())
    log = [[EMPTY_SHUFFLE_RECORD] * tail["offset"] + list(map(base64.b64decode, tail["records"])) for tail in tails]
    write_log(broker, shuffle, log)
    for shard, tail in enumerate(tails):
        broker.delete_records(shuffle, shard, before=tail["offset"])
    # Nobody can choose a topic's id. With none, the cluster takes the one that it finds.
    record = folder / "cluster.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"topic": shuffle, "topic_id": NO_TOPIC_ID}))
    return cluster
