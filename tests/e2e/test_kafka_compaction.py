"""Records that compaction removed before they were read are a gap like any other."""

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from support.events import generate, line
from support.health import assert_goes_on, assert_stopped_at_a_gap, wait_for_report
from support.model import Model
from support.waiting import PATIENCE, wait_until


class CompactedTopic:
    def __init__(self, broker):
        eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
        self.broker, self.name = broker, broker.create_topic(partitions=1, config=eager)
        self.events = []

    def produce(self, events):
        """Keyed by platform, so that compaction leaves three of them."""
        producer = self.broker.producer()
        for event in events:
            producer.produce(self.name, line(event), key=event["platform"])
        assert producer.flush(PATIENCE) == 0
        self.events += events

    def compact(self):
        """Returns the offsets that are left."""
        # The newest segment is never compacted, so one more record begins another.
        self.events += (last := generate(len(self.events), 1))
        self.broker.produce(self.name, last, key=str(len(self.events)))
        wait_until(lambda: len(self.offsets()) < 10, "compaction")
        return self.offsets()

    def offsets(self):
        return [record.offset() for record in self.broker.consume(self.name)]

    def left_from(self, first):
        return [self.events[offset] for offset in self.offsets() if offset >= first]


@pytest.fixture(scope="module")
def eager_broker(broker):
    """Its cleaner would otherwise look for work only every 15 seconds."""
    backoff = ConfigEntry("log.cleaner.backoff.ms", "100", incremental_operation=AlterConfigOpType.SET)
    broker.admin("incremental_alter_configs", [ConfigResource("broker", "1", incremental_configs=[backoff])])
    return broker


@pytest.fixture
def compacted(eager_broker):
    return CompactedTopic(eager_broker)


def miss_a_compaction(server, compacted):
    """Stops the server, and returns the events that it will still find."""
    assert server.stop() == 0
    read = len(compacted.events)
    compacted.produce(generate(read, 500))
    compacted.compact()
    return compacted.left_from(read)


def caught_up(tallyfold, compacted, **config):
    """A server that has read a first record, after which it is not for `kafka.start` to say where the log begins."""
    model = Model()
    compacted.produce(model.add(generate(0, 1)))
    server = tallyfold(kafka=compacted.broker.source(compacted.name), **config).start()
    assert_goes_on(server, model)
    return server, model


def test_each_compaction_of_unread_records_is_a_gap(tallyfold, compacted):
    server, model = caught_up(tallyfold, compacted)
    for _ in range(2):
        left = miss_a_compaction(server, compacted)
        assert_stopped_at_a_gap(server.start(), compacted.name, model)
        assert "compact" in str(server.readiness()["problems"])
        assert_stopped_at_a_gap(server.restart(), compacted.name, model)

        server.run("accept-gap", compacted.name)
        model.add(left)
        assert_goes_on(server, model)


def test_a_new_store_is_told_of_what_was_compacted_before_it(tallyfold, compacted):
    compacted.produce(generate(0, 500))
    compacted.compact()
    server = tallyfold(kafka=compacted.broker.source(compacted.name)).start()
    wait_for_report(server, "problems", "compact", f"accept-gap {compacted.name}")
    server.run("accept-gap", compacted.name)
    assert_goes_on(server, Model(compacted.left_from(0)))


def test_a_topic_whose_settings_accept_compaction_goes_on(tallyfold, compacted):
    server, model = caught_up(tallyfold, compacted, topic={compacted.name: {"accept_compaction": True}})
    model.add(miss_a_compaction(server, compacted))
    assert_goes_on(server.start(), model)


def test_compaction_of_what_was_read_is_no_gap(tallyfold, compacted):
    server, _ = caught_up(tallyfold, compacted)
    compacted.produce(generate(1, 500))
    server.wait_for_events(501)
    assert server.stop() == 0
    compacted.compact()
    assert_goes_on(server.start(), Model(compacted.events))
