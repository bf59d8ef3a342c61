"""Nodes that share a source topic, a shuffle topic and a place for checkpoints."""

import contextlib
import json
import time

import requests

from support.broker import unique
from support.programs import free_port
from support.waiting import eventually

SHARDS = 6
SECRET = "cluster-0123456789abcdef"


class Cluster:
    def __init__(self, tallyfold, broker, source, checkpoints, env=None, **settings):
        self.tallyfold, self.broker, self.source, self.env = tallyfold, broker, source, env or {}
        self.nodes = []
        self.settings = {
            "shards": SHARDS,
            "checkpoints": checkpoints,
            "token": SECRET,
            "topic": unique("shuffle"),
            "checkpoint_interval": "1s",
            "session_timeout": "60s",
            **settings,
        }

    def configure(self, **config):
        """A node that has not been started."""
        address = f"127.0.0.1:{free_port()}"
        cluster = self.settings | {"advertise": address}
        config = {"dimensions": ["platform"], "kafka": self.source} | config
        node = self.tallyfold(listen=address, cluster=cluster, **config)
        node.env |= self.env
        return node

    def grow(self, count=1, **config):
        self.nodes += [self.configure(**config).start() for _ in range(count)]
        return self.nodes

    @property
    def running(self):
        return [node for node in self.nodes if node.running]

    def produce(self, events, producer=None):
        self.broker.produce(self.source["topics"][0], events, producer)

    def spread_over(self, nodes):
        """Evenly, as the group goes on moving shards until they are."""
        served = [node.metric("tallyfold_shard_serving") or 0 for node in nodes]
        return sum(served) == self.settings["shards"] and max(served) - min(served) <= 1

    def settle(self, model, nodes=None):
        """Waits until the shards are spread over the nodes, and each node answers as the model does."""
        nodes = nodes or self.running

        def check():
            assert self.spread_over(nodes)
            for node in nodes:
                assert node.ask("status")["events"] == model.count
                model.check(node.ask, by_platform=True)

        eventually(check)

    def status(self):
        return json.loads(self.running[0].run("cluster", "status", "--format", "json").stdout)["rows"]

    def wait_for_checkpoints(self):
        """Waits until each shard has a checkpoint at the end of its log, and its gauge has moved since this call."""
        began = time.time()

        def check():
            name = "tallyfold_checkpoint_timestamp_seconds"
            samples = [sample for node in self.running for sample in node.metrics()]
            fresh = {labels["shard"] for found, labels, value in samples if found == name and value > began}
            assert len(fresh) == self.settings["shards"]
            assert [row["checkpoint"] for row in self.status()] == self.broker.ends(self.settings["topic"])

        eventually(check)


def small_cluster(tallyfold, broker, folder, **settings):
    """Two shards, a new source topic of two partitions, and checkpoints in `folder`. It has no nodes yet."""
    source = broker.source(broker.create_topic(partitions=2))
    return Cluster(tallyfold, broker, source, folder.as_uri(), **{"shards": 2} | settings)


class Watcher:
    """Asks every node in turn. A node may be down or say that it cannot answer, but a number must be right.

    `history` models days that get no more events. For the count of all events, right means no fewer than
    the cluster has settled on, and no more than were produced.
    """

    def __init__(self, cluster, history):
        self.cluster, self.range, self.expected = cluster, history.range, history.active()["total"]
        self.settled = self.produced = history.count
        self.answers = 0

    def __call__(self):
        for node in self.cluster.running:
            with contextlib.suppress(requests.RequestException):
                self.examine(node)

    def examine(self, node):
        days = {"from": self.range["from_"], "to": self.range["to"]}
        if answer := self.ask(node, "active", days):
            assert {name: answer["total"][name] for name in self.expected} == self.expected
        settled = self.settled
        if answer := self.ask(node, "status", {}):
            assert settled <= answer["events"] <= self.produced

    def ask(self, node, question, parameters):
        # A frozen node accepts a connection and never answers.
        response = node.request("GET", f"/v1/{question}", params=parameters, timeout=1)
        assert response.status_code in (200, 503), response.text
        self.answers += response.ok
        return response.json() if response.ok else None
