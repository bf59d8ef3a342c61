"""A cluster that 0.1.0 wrote gives its answers after the upgrade, from its checkpoints and the records after them."""

from pathlib import Path

import pytest

from support.cluster import Cluster
from support.events import generate
from support.files import files_holding, read_each
from support.format_1 import SECRET
from support.format_1_cluster import DAYS, FORGOTTEN, SPELLINGS, imported, recorded_answers, unpack
from support.model import Model, like
from support.waiting import eventually, wait_until

PAGE = SPELLINGS[0]


@pytest.fixture
def cluster(tallyfold, broker, tmp_path):
    return unpack(tallyfold, broker, tmp_path / "old")


def assert_answers_as_before(cluster):
    """Waits only while shards move: an answer that is given must be the right one."""

    def answer(node, question, parameters):
        return eventually(lambda: node.ask(question, **parameters))

    wait_until(lambda: cluster.spread_over(cluster.running), "the shards to spread")
    for node in cluster.running:
        for each in recorded_answers():
            found = answer(node, each["question"], each["parameters"])
            assert like(found, each["answer"]) == each["answer"], (each["question"], each["parameters"])
            assert not {"warnings", "truncated"} & found.keys(), found
        assert_one_row(node, uniques=1 + len(SPELLINGS), views=4 * len(SPELLINGS))
        assert [node.get(f"/v1/users/{erased}").status_code for erased in ["u-3", "u-5"]] == [404, 404]


def assert_one_row(node, **figures):
    rows = node.ask("pages", **DAYS)["rows"]
    assert [row for row in rows if "af" in row["page"]] == [{"page": PAGE, **figures}]
    assert node.ask("uniques", page=PAGE, **DAYS)["total"] == figures


def assert_goes_on(cluster):
    node = cluster.running[0]
    for events in map(imported, (1, 2)):
        assert node.load(events)["accepted"] == len(Model(events).days[FORGOTTEN])
    before = node.ask("status")["events"]
    cluster.produce(generate(9, 200))
    node.post({"ts": "2025-03-02", "page": SPELLINGS[1], "visitor_id": name} for name in ["regular", "newcomer"])
    node.wait_for_events(before + 202)
    assert_one_row(node, uniques=2 + len(SPELLINGS), views=2 + 4 * len(SPELLINGS))


def test_the_answers_stay_and_one_page_is_one_row(cluster):
    nodes = cluster.grow(2)
    assert_answers_as_before(cluster)
    assert any("migrating" in node.log for node in nodes)

    # A node with an empty disk starts from the checkpoints that these two wrote.
    cluster.wait_for_checkpoints()
    assert [node.stop() for node in nodes] == [0, 0]
    fresh = cluster.grow()[-1]
    assert_answers_as_before(cluster)
    assert "migrating" not in fresh.log
    assert files_holding(fresh.data, SECRET) == []
    assert_goes_on(cluster)


def test_reshard_reads_the_old_checkpoints_and_leaves_them_as_they_were(cluster, tallyfold, broker, tmp_path):
    before = read_each(tmp_path / "old", Path.read_bytes)
    new = Cluster(tallyfold, broker, cluster.source, (tmp_path / "new").as_uri(), shards=2)
    new.configure().run("reshard", "--from-checkpoints", cluster.settings["checkpoints"])
    assert read_each(tmp_path / "old", Path.read_bytes) == before

    new.grow()
    assert_answers_as_before(new)
    assert_goes_on(new)
