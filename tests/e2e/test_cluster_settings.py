"""Settings that shape the store belong to the cluster, so one node that differs changes no answer."""

from datetime import timedelta

import pytest

from support.cluster import small_cluster
from support.events import END, generate
from support.health import wait_for_report
from support.model import Model
from support.waiting import eventually, wait_for

SHORT = {"day": "2d"}


@pytest.fixture
def cluster(tallyfold, broker, tmp_path):
    return small_cluster(tallyfold, broker, tmp_path)


def feed(cluster, model):
    """Expiry comes with a commit, so each change of settings is followed by events."""
    cluster.produce(model.add(generate(model.count, 500)))
    cluster.settle(model)


def assert_first_day_expires(cluster, model):
    def check():
        cluster.produce(generate(0, 20))
        for node in cluster.running:
            assert node.ask("active", **model.range)["rows"][0]["users"] is None

    eventually(check)


def test_one_node_with_a_short_keep_expires_nothing_until_it_is_applied(cluster):
    model = Model()
    cluster.grow()
    feed(cluster, model)
    usual, odd = cluster.grow(keep=SHORT)
    cluster.settle(model)
    feed(cluster, model)
    wait_for_report(odd, "warnings", "keep")
    assert "keep" not in str(usual.readiness())

    # Nor when it is the only one left, or the first to come back.
    assert usual.stop() == 0
    feed(cluster, model)
    odd.restart()
    wait_for_report(odd, "warnings", "keep")
    feed(cluster, model)

    odd.run("cluster", "apply")
    assert_first_day_expires(cluster, model)
    wait_for(lambda: "keep" in str(odd.readiness()), False)


def test_a_shorter_keep_applies_once_every_node_has_it(cluster):
    model = Model()
    nodes = cluster.grow(2)
    for node in nodes:
        feed(cluster, model)
        node.config["keep"] = SHORT
        node.restart()
        if node is nodes[0]:
            cluster.settle(model)
    assert_first_day_expires(cluster, model)


def test_a_longer_keep_on_one_node_applies_at_once(cluster):
    model = Model()
    [first] = cluster.grow(keep={"day": "30d"})
    feed(cluster, model)
    cluster.grow()
    wait_for_report(first, "warnings", "keep")
    cluster.produce(model.add(generate(1, 500, end=END + timedelta(40))))
    cluster.settle(model)
    feed(cluster, model)


def test_a_node_without_the_clusters_dimension_folds_it_all_the_same(cluster):
    model = Model()
    cluster.grow()
    feed(cluster, model)
    odd = cluster.grow(dimensions=[])[-1]
    cluster.settle(model)
    odd.post(model.add(generate(1, 500)))
    feed(cluster, model)
    wait_for_report(odd, "warnings", "dimensions")


def test_an_exclusion_applies_on_all_nodes_or_on_none(cluster):
    model, exclusion = Model(), {"exclude": ["login"]}
    cluster.grow()
    feed(cluster, model)
    usual, odd = cluster.grow(activity=exclusion)
    cluster.settle(model)
    odd.post(model.add(generate(1, 500)))
    feed(cluster, model)
    wait_for_report(odd, "warnings", "activity.exclude")

    usual.config["activity"] = exclusion
    usual.restart()
    active = Model(event for events in model.days.values() for event in events if event.get("event") != "login")
    for node in cluster.nodes:
        wait_for(lambda node=node: node.ask("active", **model.range)["total"], active.active()["total"])


def test_one_node_with_small_limits_loses_no_series_or_flag(cluster):
    model = Model()
    cluster.grow()
    feed(cluster, model)
    odd = cluster.grow(limits={"series": 1, "flags": 1})[-1]
    cluster.settle(model)
    users = [f"u-{number}" for number in range(1, 40, 2)]
    for name in ("beta", "vip"):
        odd.post({"ts": "2025-03-01", "user_id": user, "event": f"joined_{name}"} for user in users)
        odd.post({"ts": "2025-03-01", "user_id": user, "set_flag": name} for user in users)
        assert odd.ask("segment", q=f"flag({name}) and did(joined_{name})")["users"] == len(users)
    wait_for_report(odd, "warnings", "limits.series", "limits.flags")
