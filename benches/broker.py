"""A real Kafka broker, whose backlogs are kept in the work folder between runs."""

import subprocess
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from confluent_kafka.cimpl import NewTopic

from benches.measure import BenchError, say, wait_for, warm
from benches.streams import Stream

ROOT = Path(__file__).resolve().parent.parent
PARTITIONS = 8
#: Turns a line of a stream into a record.
Encoder = Callable[[bytes], bytes]


class Broker:
    """Makes, fills and removes topics."""

    def __init__(self, folder: Path, address: str) -> None:
        self.folder, self.address = folder, address
        self._admin = AdminClient({"bootstrap.servers": address, "log_level": 0})

    def backlog(
        self, stream: Stream, partitions: int = PARTITIONS, name: str = "backlog", encode: Encoder | None = None
    ) -> str:
        """A topic that holds the stream: an event a record, unkeyed, uncompressed, and in the page cache.

        Anything but the lines of the reference workload needs a name of its own.
        """
        topic = f"{name}-{stream.shape.ids}-{stream.shape.events}-{partitions}"
        if topic not in self._topics() or self._records(topic, partitions) != stream.shape.events:
            say(f"producing {topic}")
            self._delete(topic)
            self.create(topic, partitions)
            self._produce(topic, stream.path, encode)
            if self._records(topic, partitions) != stream.shape.events:
                raise BenchError(f"{topic} did not get every event")
            subprocess.run(["sync", "--file-system", str(self.folder)], check=True)
        warm(self.segments(topic))
        return topic

    def create(self, topic: str, partitions: int, stamp: str = "CreateTime") -> None:
        """Make a topic, and wait until it takes records."""
        config = {"retention.ms": "-1", "message.timestamp.type": stamp}
        self._admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].result()
        self._records(topic, partitions)

    @contextmanager
    def scratch_topic(self) -> Iterator[str]:
        """An unused name, whose topic is deleted when the block ends."""
        topic = f"scratch-{uuid.uuid4().hex}"
        try:
            yield topic
        finally:
            self._delete(topic)

    def segments(self, topic: str, partition: int | None = None) -> list[Path]:
        """The files that hold the records of a topic, or of one of its partitions."""
        return list(self.folder.glob(f"data/{topic}-{'*[0-9]' if partition is None else partition}/*.log"))

    def source(self, topic: str) -> dict[str, object]:
        """The settings with which Tallyfold reads a topic from its start."""
        return {"kafka.brokers": self.address, "kafka.topics": [topic], "kafka.group": uuid.uuid4().hex}

    def _produce(self, topic: str, path: Path, encode: Encoder | None) -> None:
        if encode is None:
            kcat = ["kcat", "-P", "-b", self.address, "-t", topic, "-X", "queue.buffering.max.messages=500000"]
            subprocess.run([*kcat, "-l", str(path)], check=True)
            return
        # It lingers, so that a slow encoder does not make smaller batches than a fast one.
        producer = Producer({"bootstrap.servers": self.address, "linger.ms": 1000, "queue.buffering.max.messages": 0})
        with path.open("rb") as lines:
            for line in lines:
                producer.produce(topic, encode(line))
        producer.flush(60)

    def _topics(self) -> set[str]:
        return set(self._admin.list_topics(timeout=60).topics)

    def _delete(self, topic: str) -> None:
        if topic in self._topics():
            self._admin.delete_topics([topic])[topic].result()

    def _records(self, topic: str, partitions: int) -> int:
        latest = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in range(partitions)}

        def ends() -> list[int]:
            # Asked about a topic that the broker does not list yet, the client hangs until its timeout.
            if topic not in self._topics():
                return []
            try:
                return [end.result().offset for end in self._admin.list_offsets(latest, request_timeout=3).values()]
            except KafkaException:
                return []

        return sum(wait_for(f"the leaders of {topic}", ends, every=0.1, patience=60))


@contextmanager
def running(folder: Path) -> Iterator[Broker]:
    """Run the broker until the block ends."""
    script = ROOT / "scripts/kafka"
    folder.mkdir(parents=True, exist_ok=True)
    # Frees a deleted topic's disk within the run.
    (folder / "extra.properties").write_text("log.segment.delete.delay.ms=1000\nlog.initial.task.delay.ms=1000\n")
    try:
        yield Broker(folder, subprocess.check_output([script, "start", folder], text=True).strip())
    finally:
        subprocess.run([script, "stop", folder], check=True)
