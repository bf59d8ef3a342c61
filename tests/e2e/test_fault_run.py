"""Kills Tallyfold and the broker at seeded moments under load. scripts/faults is the long form of this test."""

import itertools
import random
import time

import requests

from support.background import repeating
from support.events import generate
from support.model import Model


class Load:
    """Events for Kafka and for POST, and a record of what was promised about them."""

    def __init__(self, broker, topic, server, seed):
        self.broker, self.topic, self.server, self.seed = broker, topic, server, seed
        self.producer = broker.producer()
        self.numbers = itertools.count()
        self.model = Model()
        # Each thread has its own list, and `settle` adds them to the model.
        self.produced, self.acknowledged, self.in_doubt = [], [], []

    def batch(self, size):
        number = next(self.numbers)
        # The population grows, so that the dictionary is written to in every commit.
        return number, generate(f"{self.seed}-{number}", size, users=1000 + 5 * number)

    def produce(self, size=40):
        _, events = self.batch(size)
        self.broker.produce(self.topic, events, self.producer)
        self.produced += events

    def restart_broker(self, end):
        """Ends it while the server reads a burst. librdkafka's producer can hang after its only broker has gone."""
        self.produce(2000)
        end()
        self.broker.start()
        self.producer = self.broker.producer()
        self.produce()

    def post(self):
        number, events = self.batch(10)
        events[0]["user_id"] = f"post-{number}"
        try:
            assert self.server.post(events)["accepted"] == len(events)
            self.acknowledged += events
        except requests.RequestException:
            self.in_doubt.append(events)

    def settle(self):
        """A POST that got no answer may count or not, but only as a whole: its first user tells which."""
        for events in self.in_doubt:
            status = self.server.get(f"/v1/users/{events[0]['user_id']}").status_code
            assert status in (200, 404)
            if status == 200:
                self.model.add(events)
        self.model.add(self.produced + self.acknowledged)
        self.produced, self.acknowledged, self.in_doubt = [], [], []
        self.server.wait_for_events(self.model.count)


def crash(server, load, rng):
    """One life of the server. The sleeps pick the moment of its death."""
    if rng.random() < 0.15:
        server.spawn(server.command("serve"), server.env)
        time.sleep(rng.uniform(0, 0.1))
        assert server.running, server.log
        server.kill()
        return
    server.start()
    with repeating(load.post, 0.01):
        time.sleep(rng.uniform(0, 0.5))
        assert server.running, server.log
        server.kill()


def test_counts_survive_kills_and_broker_restarts(own_broker, tallyfold, pytestconfig, say):
    seed, kills, restarts = (pytestconfig.getoption(name) for name in ["seed", "kills", "broker_restarts"])
    say(f"\nseed {seed}")
    rng, began = random.Random(seed), time.monotonic()
    broker = own_broker().start()
    topic = broker.create_topic(partitions=6)
    source = broker.source(topic, properties={"reconnect.backoff.max.ms": "200"})
    server = tallyfold(dimensions=["platform"], kafka=source)
    load = Load(broker, topic, server, seed)

    rounds, killed = max(restarts, 1), 0
    for number in range(1, rounds + 1):
        with repeating(load.produce, 0.02):
            server.kill()
            while killed < kills * number // rounds:
                crash(server, load, rng)
                killed += 1
            server.start()
        if restarts:
            with repeating(load.post, 0.05):
                load.restart_broker(broker.kill if number % 2 else broker.stop)

        load.settle()
        assert server.readiness()["ready"], server.readiness()
        elapsed = time.monotonic() - began
        say(f"{elapsed:4.0f} s: {killed} kills, {min(number, restarts)} broker restarts, {load.model.count} events")

    load.model.check(server.ask, by_platform=True)
    assert server.ask("rejected")["rows"] == []
    assert server.stop() == 0
    server.run("check")
    # What a restart would wrongly read again shows only now.
    broker.produce(topic, load.model.add(generate(seed, 600)))
    server.start().wait_for_events(load.model.count)
