"""The documented ACLs are enough, and whatever Kafka refuses is said in its own words."""

import pytest

from support.cluster import small_cluster
from support.events import generate
from support.health import assert_goes_on, logged, wait_for_report
from support.model import Model
from support.waiting import PATIENCE, wait_for, wait_until

AN_HOUR = {"retention.ms": "3600000"}


@pytest.fixture
def cluster(secured, user, tallyfold, tmp_path):
    cluster = small_cluster(tallyfold, secured, tmp_path, session_timeout="10s")
    cluster.source |= secured.login(user)
    return cluster


def rights_of(cluster):
    [source], shuffle = cluster.source["topics"], cluster.settings["topic"]
    return {
        "read source": ("READ", "TOPIC", source),
        "describe source": ("DESCRIBE_CONFIGS", "TOPIC", source),
        "read shuffle": ("READ", "TOPIC", shuffle),
        "write shuffle": ("WRITE", "TOPIC", shuffle),
        "describe shuffle": ("DESCRIBE_CONFIGS", "TOPIC", shuffle),
        "group of shards": ("READ", "GROUP", shuffle),
        "groups of sources": ("READ", "GROUP", f"{shuffle}.*"),
        "transactions": ("WRITE", "TRANSACTIONAL_ID", f"{shuffle}/*"),
    }


def start_without(cluster, user, *names):
    """Returns a node, and a model of the events that wait for it."""
    cluster.broker.create_topic(cluster.settings["topic"], partitions=2, config=AN_HOUR)
    cluster.broker.allow(user, *(right for name, right in rights_of(cluster).items() if name not in names))
    model = Model()
    cluster.produce(model.add(generate(1, 300)))
    return cluster.grow()[0], model


def test_one_machine_needs_to_read_and_describe_its_topics(secured, user, tallyfold):
    topic, dead, model = secured.create_topic(), secured.create_topic(), Model()
    secured.allow(user, ("READ", "TOPIC", topic), ("DESCRIBE_CONFIGS", "TOPIC", topic), ("WRITE", "TOPIC", dead))
    secured.produce(topic, [*model.add(generate(1, 300)), b"junk"])
    server = tallyfold(kafka=secured.source(topic, dead_letter_topic=dead, **secured.login(user))).start()
    assert_goes_on(server, model)
    wait_for(lambda: [letter.value() for letter in secured.consume(dead)], [b"junk"])
    wait_for(lambda: (server.metric("tallyfold_source_up"), server.readiness()["warnings"]), (1, []))
    assert not logged(server, "WARN", "DescribeConfigs")


def test_one_machine_names_each_right_that_it_lacks(secured, user, tallyfold):
    topic, model = secured.create_topic(), Model()
    producer = secured.producer(transactional_id=topic)
    producer.init_transactions(PATIENCE)
    for seed in range(2):
        producer.begin_transaction()
        secured.produce(topic, model.add(generate(seed, 300)), producer)
        producer.commit_transaction(PATIENCE)
    server = tallyfold(kafka=secured.source(topic, **secured.login(user))).start()
    wait_for_report(server, "warnings", topic, "authoriz")

    secured.allow(user, ("READ", "TOPIC", topic))
    assert_goes_on(server, model)
    # It cannot know whether the offsets without a record are commits' markers, or were compacted.
    wait_until(lambda: logged(server, "WARN", topic, "DescribeConfigs"), "a warning in the log")


def test_a_cluster_needs_no_more_than_the_documented_rights(secured, user, cluster):
    secured.allow(user, *rights_of(cluster).values(), ("CREATE", "TOPIC", cluster.settings["topic"]))
    model = Model()
    cluster.produce(model.add(generate(1, 300)))
    first, second = cluster.grow(2)
    cluster.settle(model)
    second.post(model.add(generate(2, 300)))
    cluster.settle(model)
    wait_for(first.readiness, {"ready": True, "problems": [], "warnings": []})
    assert first.metric("tallyfold_shuffle_retention_seconds") == 7 * 86400
    # A lone broker can hold no second replica, so this is no warning of /readyz.
    assert logged(first, "WARN", cluster.settings["topic"], "replica")


@pytest.mark.parametrize("group", ["group of shards", "groups of sources"])
def test_a_group_that_is_refused(secured, user, cluster, group):
    node, model = start_without(cluster, user, group)
    wait_for_report(node, "problems", cluster.settings["topic"], "group authorization failed")
    assert logged(node, "ERROR", "authorization failed")

    secured.allow(user, rights_of(cluster)[group])
    cluster.settle(model)
    wait_for(lambda: node.readiness()["problems"], [])


@pytest.mark.parametrize("right", ["read source", "read shuffle", "write shuffle", "transactions"])
def test_a_read_or_write_that_is_refused(secured, user, cluster, right):
    node, model = start_without(cluster, user, right)
    wait_until(lambda: "authoriz" in str(node.readiness()).lower(), "the refusal")

    secured.allow(user, rights_of(cluster)[right])
    cluster.settle(model)
    wait_for(node.readiness, {"ready": True, "problems": [], "warnings": []})


def test_a_session_timeout_that_is_refused(user, cluster):
    cluster.settings["session_timeout"] = "2s"
    node, _ = start_without(cluster, user)
    wait_for_report(node, "problems", "invalid session timeout")


def test_a_retention_that_cannot_be_read_is_unknown(secured, user, cluster):
    node, model = start_without(cluster, user, "describe shuffle")
    cluster.settle(model)
    assert node.metric("tallyfold_shuffle_retention_seconds") is None
    wait_for_report(node, "warnings", cluster.settings["topic"], "DescribeConfigs")

    secured.allow(user, rights_of(cluster)["describe shuffle"])
    node.restart()
    wait_for(lambda: node.metric("tallyfold_shuffle_retention_seconds"), 3600)
