"""Brokers are upgraded, replaced and restored. Offsets that still hold are kept, and those that do not are a gap."""

import shutil

import pytest

from support.broker import Broker
from support.cluster import small_cluster
from support.events import generate
from support.health import assert_goes_on, assert_stopped_at_a_gap
from support.model import Model
from support.proxy import Proxy
from support.topics import read_log, write_log


@pytest.fixture
def old_broker(broker):
    with Proxy(broker) as proxy:
        proxy.has_topic_ids = False
        yield proxy


def upgrade(old_broker):
    old_broker.has_topic_ids = True
    old_broker.disconnect()


@pytest.mark.parametrize("running", [True, False])
def test_an_upgrade_that_gives_topics_ids_is_no_gap(broker, old_broker, topic, tallyfold, running):
    server, model = tallyfold(kafka=broker.source(topic, brokers=old_broker.address)).start(), Model()
    broker.produce(topic, model.add(generate(1, 500)))
    assert_goes_on(server, model)
    if not running:
        server.stop()
    upgrade(old_broker)
    broker.produce(topic, model.add(generate(2, 300)))
    if not running:
        server.start()
    assert_goes_on(server, model)

    # The id is the topic's from now on, so another one is noticed.
    server.stop()
    broker.delete_topic(topic)
    broker.produce(broker.create_topic(topic), generate(3, 3000))
    assert_stopped_at_a_gap(server.start(), topic, model)


def test_a_cluster_goes_on_after_an_upgrade_that_gives_topics_ids(broker, old_broker, tallyfold, tmp_path):
    cluster, model = small_cluster(tallyfold, broker, tmp_path), Model()
    cluster.source["brokers"] = old_broker.address
    cluster.produce(model.add(generate(1, 500)))
    [node] = cluster.grow()
    cluster.settle(model)

    upgrade(old_broker)
    cluster.produce(model.add(generate(2, 300)))
    cluster.settle(model)
    node.restart()
    cluster.grow()
    cluster.produce(model.add(generate(3, 300)))
    cluster.settle(model)


@pytest.fixture(scope="module")
def other_broker(tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("broker"))
    try:
        yield broker.start()
    finally:
        broker.kill()


@pytest.mark.parametrize("through_server", [True, False])
def test_a_move_to_brokers_that_keep_the_offsets(broker, other_broker, topic, tallyfold, through_server):
    server, model = tallyfold(kafka=broker.source(topic)).start(), Model()
    broker.produce(topic, model.add(generate(1, 500)))
    assert_goes_on(server, model)
    server.stop()
    broker.produce(topic, waiting := generate(2, 300))
    write_log(other_broker, topic, read_log(broker, topic))
    server.config["kafka"]["brokers"] = other_broker.address
    assert_stopped_at_a_gap(server.start(), topic, model)
    assert "--keep-offsets" in str(server.readiness()["problems"])

    if not through_server:
        server.stop()
    server.run("accept-gap", topic, "--keep-offsets")
    if not through_server:
        server.start()
    model.add(waiting)
    assert_goes_on(server, model)
    assert_goes_on(server.restart(), model)


def test_a_cluster_moves_to_brokers_that_keep_the_offsets(broker, other_broker, tallyfold, tmp_path):
    cluster, model = small_cluster(tallyfold, broker, tmp_path), Model()
    [topic], shuffle = cluster.source["topics"], cluster.settings["topic"]
    cluster.produce(model.add(generate(1, 500)))
    [node] = cluster.grow()
    cluster.settle(model)
    assert node.stop() == 0
    cluster.produce(waiting := generate(2, 300))
    for name in (topic, shuffle):
        write_log(other_broker, name, read_log(broker, name))
    cluster.broker, cluster.source["brokers"] = other_broker, other_broker.address

    assert "--keep-offsets" in node.run("serve", exits=2).stderr
    node.run("accept-gap", shuffle, "--keep-offsets")
    assert_stopped_at_a_gap(node.start(), topic, model)
    node.run("accept-gap", topic, "--keep-offsets")
    model.add(waiting)
    cluster.settle(model)
    cluster.grow()
    cluster.produce(model.add(generate(3, 300)))
    cluster.settle(model)


def test_a_broker_restored_from_a_snapshot_is_a_gap(own_broker, tallyfold, tmp_path):
    broker = own_broker().start()
    topics = [broker.create_topic(partitions=1) for _ in range(2)]
    readers = [(topic, tallyfold(kafka=broker.source(topic)), Model()) for topic in topics]
    for topic, _, model in readers:
        broker.produce(topic, model.add(generate(1, 500)))
    broker.stop()
    shutil.copytree(broker.folder / "data", tmp_path / "snapshot")
    # Each start begins a leader epoch. The restored broker will use the first one's number again, and never have
    # heard of the second.
    for topic, server, model in readers:
        broker.stop()
        broker.start().produce(topic, model.add(generate(2, 300)))
        server.start().wait_for_events(800)
        server.stop()

    broker.kill()
    shutil.rmtree(broker.folder / "data")
    (tmp_path / "snapshot").rename(broker.folder / "data")
    broker.start()
    for topic, server, model in readers:
        # The log grows past the stored offset, which then looks valid.
        broker.produce(topic, waiting := generate(3, 1000))
        assert_stopped_at_a_gap(server.start(), topic, model)
        assert_stopped_at_a_gap(server.restart(), topic, model)

        # Kafka cannot say where the two logs part, so only what follows the stored offset is known to be unread.
        server.run("accept-gap", topic)
        model.add(waiting[300:])
        assert_goes_on(server, model)
