"""A record counts once, whichever nodes it is imported through."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import small_cluster
from support.events import generate, write
from support.model import Model

EVENTS = generate(1, 6000)


@pytest.mark.parametrize("parts", [(EVENTS, EVENTS), (EVENTS[:4000], EVENTS[2000:])], ids=["same", "overlapping"])
def test_files_through_two_nodes_at_once(tallyfold, broker, tmp_path, parts):
    cluster, model = small_cluster(tallyfold, broker, tmp_path / "checkpoints"), Model()
    cluster.produce(model.add(generate(0, 100)))
    nodes = cluster.grow(2)
    cluster.settle(model)
    files = [write(tmp_path / f"{number}.jsonl", part) for number, part in enumerate(parts)]

    with ThreadPoolExecutor(2) as pool:
        summaries = list(pool.map(lambda node, file: node.import_(file), nodes, files))
    assert sum(summary["accepted"] for summary in summaries) == len(model.add(EVENTS))
    cluster.settle(model)

    # What was imported is remembered by the cluster, and not by the node that took it.
    for leaving, staying in (nodes, nodes[::-1]):
        assert leaving.stop() == 0
        cluster.settle(model)
        assert [staying.import_(file)["accepted"] for file in files] == [0, 0]
        leaving.start()
    cluster.settle(model)
