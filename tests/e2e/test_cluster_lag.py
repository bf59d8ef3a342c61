"""A shard that has fallen behind its log gives no answer, as its numbers would be too small."""

import time

import pytest

from support.background import repeating
from support.cluster import small_cluster
from support.events import generate
from support.health import wait_for_report
from support.model import Model
from support.proxy import FETCH, Proxy
from support.topics import topic_id
from support.waiting import wait_for


@pytest.fixture
def proxy(broker):
    with Proxy(broker) as proxy:
        yield proxy


@pytest.mark.parametrize("held", ["its fetches", "all its requests"])
def test_a_shard_that_falls_behind_is_not_served(broker, proxy, tallyfold, tmp_path, held):
    # The group waits so long for a silent node that no shard moves.
    cluster, model = small_cluster(tallyfold, broker, tmp_path, session_timeout="240s"), Model()
    cluster.produce(model.add(generate(1, 500)))
    cluster.grow()
    healthy, behind = cluster.grow(kafka=cluster.source | {"brokers": proxy.address})
    cluster.settle(model)

    if held == "its fetches":
        proxy.hold(FETCH, containing=topic_id(broker, cluster.settings["topic"]))
    else:
        # Only the other node can tell it that its log has grown.
        proxy.hold()
    producer = broker.producer()
    with repeating(lambda: cluster.produce(model.add(generate(model.count, 20)), producer), 0.2):
        for node in (behind, healthy):
            wait_for(lambda node=node: node.get("/v1/active", **model.range).status_code, 503)
            assert node.get("/v1/segment/users", q="did(login)").status_code == 503
            wait_for(lambda node=node: node.metric("tallyfold_known_users"), None)
    assert [node.metric("tallyfold_shard_serving") for node in (healthy, behind)] == [1, 0]
    wait_for_report(behind, "problems", "shard")

    proxy.release()
    cluster.settle(model)


def test_a_cluster_that_has_lost_kafka_goes_on_answering(broker, proxy, tallyfold, tmp_path):
    cluster, model = small_cluster(tallyfold, broker, tmp_path), Model()
    cluster.source["brokers"] = proxy.address
    cluster.produce(model.add(generate(1, 500)))
    nodes = cluster.grow(2)
    cluster.settle(model)

    proxy.close()
    # Not a wait: the answers must stay right for longer than a shard may lag.
    until = time.monotonic() + 13
    while time.monotonic() < until:
        for node in nodes:
            assert node.ask("status")["events"] == model.count
        time.sleep(0.2)
    for node in nodes:
        model.check(node.ask)
        wait_for(lambda node=node: node.metric("tallyfold_source_up"), 0)
        assert node.readiness()["ready"] and node.readiness()["warnings"]
