"""Three brokers fail in turn, and no reader gets stuck. scripts/faults has the long form of the first test."""

import itertools
import re
import time
from datetime import timedelta

import pytest

from support.background import repeating
from support.cluster import Cluster, Watcher
from support.events import END, generate, line
from support.model import Model
from support.waiting import PATIENCE, eventually, wait_for, wait_until

STALL = "has made no progress"


@pytest.fixture
def readers(three_brokers, tallyfold, tmp_path):
    """`readers(topic, nodes)` starts one machine and a cluster, which both read the topic with the default timeouts."""

    def start(topic, nodes):
        machine = tallyfold(dimensions=["platform"], kafka=three_brokers.source(topic)).start()
        cluster = Cluster(tallyfold, three_brokers, three_brokers.source(topic), tmp_path.as_uri())
        del cluster.settings["session_timeout"], cluster.settings["checkpoint_interval"]
        cluster.grow(nodes)
        return machine, cluster

    return start


class Load:
    """Never waits for the brokers, so that one partition's outage does not pause the others' events."""

    def __init__(self, brokers, topic, model, watcher, seed):
        self.topic, self.model, self.watcher = topic, model, watcher
        self.producer = brokers.producer()
        self.seeds = (f"{seed}-{number}" for number in itertools.count())

    @staticmethod
    def delivered(error, _):
        assert not error, error

    def produce(self):
        # Later than the days whose answers the watcher knows.
        events = self.model.add(generate(next(self.seeds), 30, users=3000, end=END + timedelta(10)))
        self.watcher.produced = self.model.count
        for event in events:
            self.producer.produce(self.topic, line(event), on_delivery=self.delivered)
        self.producer.poll(0)

    def flush(self):
        assert self.producer.flush(PATIENCE) == 0


def counted(server):
    """None while a cluster lacks a shard."""
    response = server.get("/v1/status")
    assert response.status_code in (200, 503), response.text
    return response.json()["events"] if response.ok else None


def wait_until_counted(servers, model):
    def check():
        counts = [counted(server) for server in servers]
        assert counts == [model.count] * len(servers), [server.readiness() for server in servers]

    eventually(check)


def wait_until_healthy(servers):
    def check():
        for server in servers:
            assert server.readiness()["ready"], server.readiness()
            assert server.metric("tallyfold_source_up") == 1, server.readiness()
            assert server.metric("tallyfold_stalled") == 0, server.readiness()

    eventually(check)


def test_counts_survive_rolling_restarts(three_brokers, readers, pytestconfig, say):
    seed, restarts, outage = (pytestconfig.getoption(name) for name in ["seed", "rolling_restarts", "outage"])
    say(f"\nseed {seed}")
    began, history = time.monotonic(), generate(seed, 2000)
    topic, model = three_brokers.create_topic(partitions=6), Model(history)
    three_brokers.produce(topic, history)
    machine, cluster = readers(topic, nodes=3)
    servers = [machine, *cluster.nodes]
    cluster.settle(model)
    watcher = Watcher(cluster, Model(history))
    load = Load(three_brokers, topic, model, watcher, seed)

    # A broker that is stopped hands its partitions over first. One that is killed leaves them without a leader.
    kills = itertools.cycle([False, True])
    for number in range(1, restarts + 1):
        with repeating(load.produce, 0.1), repeating(watcher, 1):
            for broker in three_brokers.members.values():
                (broker.kill if next(kills) else broker.stop)()
                time.sleep(outage)
                broker.start()
                three_brokers.wait_until_in_sync()
        # Every partition has had events since the last outage, so one that is no longer read shows in the count.
        load.produce()
        load.flush()
        wait_until_counted(servers, model)
        watcher.settled = model.count
        assert not [entry for server in servers for entry in server.log.splitlines() if STALL in entry]
        say(f"{time.monotonic() - began:4.0f} s: {number} rolling restarts, {model.count} events")

    cluster.settle(model)
    model.check(machine.ask, by_platform=True)
    assert [server.ask("rejected")["rows"] for server in servers] == [[]] * len(servers)
    wait_until_healthy(servers)


def test_a_partition_without_a_leader_does_not_stop_the_others(three_brokers, readers):
    topic, model = three_brokers.create_topic_on([[1], [2], [3]], {"min.insync.replicas": "1"}), Model()
    three_brokers.produce(topic, model.add(generate(1, 300)))
    machine, cluster = readers(topic, nodes=1)
    servers = [machine, *cluster.nodes]
    wait_until_counted(servers, model)

    def others_go_on(seed):
        for partition in (0, 1):
            three_brokers.produce(topic, model.add(generate(f"{seed}-{partition}", 100)), partition=partition)
        wait_until_counted(servers, model)

    def names_the_partition():
        for server in servers:
            readiness = server.readiness()
            assert any(topic in each and re.search(r"partitions? 2\b", each) for each in readiness["warnings"]), (
                readiness
            )
            assert readiness["ready"], readiness
            assert server.metric("tallyfold_source_up", topic=topic) == 0

    three_brokers.members[3].stop()
    wait_for(lambda: three_brokers.leaders(topic), [1, 2, -1])
    others_go_on("noticed or not")
    eventually(names_the_partition)
    others_go_on("noticed")

    for server in servers:
        server.restart()
    others_go_on("restarted")
    eventually(names_the_partition)

    three_brokers.members[3].start()
    three_brokers.produce(topic, model.add(generate(2, 100)), partition=2)
    cluster.settle(model)
    machine.wait_for_events(model.count)
    model.check(machine.ask, by_platform=True)
    wait_until_healthy(servers)


def test_an_unclean_election_stops_nobody_in_silence(three_brokers, readers):
    unsafe = {"unclean.leader.election.enable": "true", "min.insync.replicas": "1"}
    topic, model = three_brokers.create_topic(partitions=6, config=unsafe), Model()
    first, second, third = three_brokers.members.values()
    three_brokers.produce(topic, model.add(generate(1, 600)))
    machine, cluster = readers(topic, nodes=3)
    cluster.settle(model)
    servers = [machine, *cluster.nodes]
    # An idempotent producer gives up when the log has lost its records.
    producer = three_brokers.producer(enable_idempotence=False)

    def to_every_partition(name, count=1):
        for partition in range(6):
            event = {"ts": "2025-03-01", "user_id": f"reader-of-{partition}", "event": name}
            for _ in range(count):
                producer.produce(topic, line(event), partition=partition)
        producer.poll(0)

    def total(server, name):
        response = server.get("/v1/active", event=name)
        return response.json()["total"] if response.ok else {}

    def at_a_gap(server):
        return any("accept-gap" in problem for problem in server.readiness()["problems"])

    # The third broker misses these events, and then becomes the leader all the same.
    third.stop()
    three_brokers.produce(topic, model.add(generate(2, 600)))
    wait_until_counted(servers, model)
    # So that the nodes are amid transactions when their coordinators go.
    with repeating(lambda: to_every_partition("during"), 0.05):
        first.kill()
        second.kill()
        third.start()
        wait_for(lambda: three_brokers.leaders(topic), [3] * 6)
    # More than were lost, so that the offsets at which the readers stand are valid again, for other events.
    to_every_partition("after", 500)
    assert producer.flush(PATIENCE) == 0
    three_brokers.start().wait_until_in_sync()

    wait_until(lambda: at_a_gap(machine) or total(machine, "after").get("events") == 3000, "the machine")
    wait_until(
        lambda: any(map(at_a_gap, cluster.nodes)) or total(cluster.nodes[0], "after").get("events") == 3000,
        "the cluster",
    )

    # One node's gap must not hide that another is stuck. Each partition's gap may be found at another moment.
    def every_partition_is_read():
        for server in filter(at_a_gap, servers):
            server.run("accept-gap", topic)
        read = [total(server, "at last").get("users") for server in servers]
        assert read == [6] * len(servers), [server.readiness() for server in servers]

    with repeating(lambda: to_every_partition("at last"), 0.25):
        eventually(every_partition_is_read)
    wait_until_healthy(servers)
