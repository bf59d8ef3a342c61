"""PostHog's topics hold the events of every project, and two projects are never added up unasked."""

import json

import pytest

from support.cluster import small_cluster
from support.health import wait_for_report
from support.waiting import wait_for, wait_until

DAY = {"from_": "2025-03-01", "to": "2025-03-01"}


def captured(project, user):
    """As on the topic events_plugin_ingestion."""
    event = {"event": "login", "timestamp": "2025-03-01T10:00:00Z", "distinct_id": user}
    return {"token": project, "distinct_id": user, "data": json.dumps(event)}


def processed(project, user):
    """As on the topic clickhouse_events_json."""
    return {"team_id": int(project), "event": "login", "timestamp": "2025-03-01 10:00:00.000", "distinct_id": user}


def logins(shape, project, count):
    return [shape(project, f"{project}-{number}") for number in range(count)]


def users(server):
    return server.ask("active", **DAY)["total"]["users"]


@pytest.mark.parametrize(("shape", "shop", "blog"), [(captured, "phc_shop", "phc_blog"), (processed, "70001", "70002")])
def test_a_second_project_stops_the_topic_until_one_is_chosen(broker, tallyfold, shape, shop, blog):
    topic = broker.create_topic(partitions=1)
    broker.produce(topic, logins(shape, shop, 30))
    server = tallyfold(kafka=broker.source(topic), input={"preset": "posthog"}).start()
    server.wait_for_events(30)

    broker.produce(topic, logins(shape, blog, 50) + logins(shape, shop, 40))
    wait_for_report(server, "problems", topic, shop, blog)
    assert server.get("/readyz").status_code == 503
    assert users(server) == 30
    # The first record after a restart is the second project's.
    wait_for_report(server.restart(), "problems", topic, shop, blog)
    assert users(server) == 30

    server.config["input"]["project"] = shop
    server.restart().wait_for_events(70)
    assert users(server) == 40
    wait_for(lambda: server.metric("tallyfold_skipped_events_total", reason="rule"), 50)
    assert server.readiness()["ready"]


def test_projects_that_are_mixed_from_the_start_can_be_added_up_on_request(broker, tallyfold):
    topic, projects = broker.create_topic(partitions=1), ["phc_shop", "phc_blog", "phc_staging"]
    broker.produce(topic, [captured(project, f"{project}-{number}") for number in range(20) for project in projects])
    server = tallyfold(kafka=broker.source(topic), topic={topic: {"preset": "posthog"}}).start()
    wait_for_report(server, "problems", "phc_shop", "phc_blog")

    server.config["topic"][topic]["project"] = ["phc_shop", "phc_blog"]
    server.restart().wait_for_events(40)
    assert users(server) == 40
    wait_for(lambda: server.metric("tallyfold_skipped_events_total", reason="rule"), 20)


def test_a_cluster_whose_nodes_each_read_one_project_stops(tallyfold, broker, tmp_path):
    cluster = small_cluster(tallyfold, broker, tmp_path)
    [topic] = cluster.source["topics"]
    nodes = cluster.grow(2, input={"preset": "posthog"})
    wait_until(lambda: all(node.metric("tallyfold_consumer_lag") == 0 for node in nodes), "a partition for each node")
    wait_until(lambda: cluster.spread_over(nodes), "the shards to spread")
    broker.produce(topic, logins(captured, "phc_shop", 30), partition=0)
    nodes[0].wait_for_events(30)

    broker.produce(topic, logins(captured, "phc_blog", 50), partition=1)

    def is_reported():
        problems = str([node.readiness()["problems"] for node in nodes])
        return "phc_shop" in problems and "phc_blog" in problems

    wait_until(is_reported, "both projects to be named")
    assert users(nodes[0]) == 30
