"""Real Kafka brokers from scripts/kafka, with the clients that tests drive them by."""

import fcntl
import logging
import os
import signal
import uuid
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    NewPartitions,
    NewTopic,
    OffsetSpec,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from support.events import line
from support.programs import ROOT, run
from support.waiting import PATIENCE, wait_until

SCRIPT = ROOT / "scripts/kafka"
# Several brokers run at once and none for long, so they are small and quick to start.
JAVA_OPTIONS = "-Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


class Broker:
    java_options = JAVA_OPTIONS

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.address = None

    def _script(self, verb, *arguments):
        # Test workers share one broker, and the first to need it starts it.
        with open(self.folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return run(SCRIPT, verb, self.folder, *arguments, env={**os.environ, "KAFKA_OPTS": self.java_options})

    def start(self, port=""):
        self.address = self._script("start", port).strip()
        return self

    def stop(self):
        self._script("stop")

    def kill(self):
        self._script("kill")

    def freeze(self):
        """It keeps its connections and answers nothing."""
        os.kill(int((self.folder / "pid").read_text()), signal.SIGSTOP)

    def source(self, *topics, **more):
        """The [kafka] section that reads these topics."""
        return {"brokers": self.address, "topics": list(topics), "group": unique("group"), **more}

    def client_settings(self, **more):
        settings = {"bootstrap.servers": self.address, "logger": logging.getLogger("kafka"), "log_level": 3}
        return settings | {name.replace("_", "."): value for name, value in more.items()}

    def admin(self, call, *arguments):
        """Makes one call of the admin API, and returns its results."""
        client = AdminClient(self.client_settings())
        return [future.result(PATIENCE) for future in getattr(client, call)(*arguments).values()]

    def partitions(self, topic):
        """The number of partitions that have a leader; 0 if there is no such topic."""
        found = AdminClient(self.client_settings()).list_topics(timeout=PATIENCE).topics.get(topic)
        return sum(partition.leader >= 0 for partition in found.partitions.values()) if found else 0

    def create_topic(self, name=None, partitions=3, config=None):
        """It has a copy on every broker."""
        name = name or unique("events")
        self.admin("create_topics", [NewTopic(name, partitions, config=config or {})])
        wait_until(lambda: self.partitions(name) == partitions, f"topic {name}")
        return name

    def grow_topic(self, name, partitions):
        self.admin("create_partitions", [NewPartitions(name, partitions)])
        wait_until(lambda: self.partitions(name) == partitions, f"more partitions of {name}")

    def delete_topic(self, name):
        self.admin("delete_topics", [name])
        wait_until(lambda: self.partitions(name) == 0, f"the end of topic {name}")

    def replace_topic(self, name, records):
        """Deletes a topic and makes one of these records in its place, with no more waiting than Kafka needs."""
        client, producer = AdminClient(self.client_settings()), self.producer(enable_idempotence=False, linger_ms=0)
        client.delete_topics([name])[name].result(PATIENCE)
        wait_until(lambda: name not in client.list_topics(timeout=PATIENCE).topics, f"the end of topic {name}")
        client.create_topics([NewTopic(name, 1, 1)])[name].result(PATIENCE)
        self.produce(name, records, producer)

    def delete_records(self, topic, partition, before=-1):
        """Moves the start of the log, as retention does; by default to its end."""
        self.admin("delete_records", [TopicPartition(topic, partition, before)])

    def ends(self, topic):
        """By partition, the offset after the last record or transaction marker."""
        latest = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in range(self.partitions(topic))}
        return [found.offset for found in self.admin("list_offsets", latest)]

    def add_user(self, name, password):
        how = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        self.admin("alter_user_scram_credentials", [UserScramCredentialUpsertion(name, how, password.encode())])

    def producer(self, **settings):
        """Spreads unkeyed records evenly, and writes each once however often the broker restarts."""
        defaults = {"enable_idempotence": True, "sticky_partitioning_linger_ms": 0, "reconnect_backoff_max_ms": 200}
        return Producer(self.client_settings(**defaults | settings))

    def produce(self, topic, records, producer=None, **options):
        """Sends events (dicts), raw values (bytes) or tombstones (None), and returns once all are acknowledged."""
        producer = self.producer() if producer is None else producer
        errors = []
        for record in records:
            value = None if record is None else line(record)
            producer.produce(topic, value, on_delivery=lambda error, _: error and errors.append(error), **options)
        assert producer.flush(PATIENCE) == 0
        assert not errors, errors[0]

    def consume(self, topic):
        """Every committed record that the topic holds now."""
        count = self.partitions(topic)
        consumer = Consumer(self.client_settings(group_id=unique("reader"), enable_partition_eof=True))
        consumer.assign([TopicPartition(topic, partition, -2) for partition in range(count)])
        records, ended = [], set()
        while len(ended) < count:
            record = consumer.poll(PATIENCE)
            assert record is not None, f"could not read {topic}"
            if not record.error():
                records.append(record)
            elif record.error().code() == KafkaError._PARTITION_EOF:
                ended.add(record.partition())
        consumer.close()
        return records

    def group_offsets(self, group, topic):
        """The sum of the offsets that a group has committed."""
        consumer = Consumer(self.client_settings(group_id=group))
        wanted = [TopicPartition(topic, partition) for partition in range(self.partitions(topic))]
        offsets = [max(found.offset, 0) for found in consumer.committed(wanted, PATIENCE)]
        consumer.close()
        return sum(offsets)


class ThreeBrokers(Broker):
    """Brokers with Kafka's own session limits. `members`, by id, can each be stopped, killed and started."""

    def __init__(self, folder):
        super().__init__(folder)
        self.members = {number: Broker(self.folder / str(number)) for number in (1, 2, 3)}

    def start(self):
        self.address = self._script("start-three").strip()
        return self

    def create_topic_on(self, replicas, config=None):
        """`replicas` has a list of brokers for each partition, with its leader first."""
        name = unique("events")
        self.admin("create_topics", [NewTopic(name, len(replicas), replica_assignment=replicas, config=config or {})])
        wait_until(lambda: self.partitions(name) == len(replicas), f"topic {name}")
        return name

    def _topics(self):
        return AdminClient(self.client_settings()).list_topics(timeout=PATIENCE).topics

    def leaders(self, topic):
        """By partition, the id of its leader, or -1."""
        return [partition.leader for _, partition in sorted(self._topics()[topic].partitions.items())]

    def wait_until_in_sync(self):
        """Waits until every copy of every partition has caught up, as an operator does between two restarts."""

        def in_sync():
            partitions = [each for topic in self._topics().values() for each in topic.partitions.values()]
            return all(each.leader >= 0 and len(each.isrs) == len(each.replicas) for each in partitions)

        wait_until(in_sync, "the replicas to catch up")
