"""A topic's id, and its records with their offsets, as a tool that moves topics between brokers handles them."""

import struct

from confluent_kafka import TopicCollection

# A shuffle record with a format byte and no facts.
EMPTY_SHUFFLE_RECORD = b"\x01"


def topic_id(broker, topic):
    """The bytes by which a fetch names the topic."""
    [description] = broker.admin("describe_topics", TopicCollection([topic]))
    found = description.topic_id
    return struct.pack(">qq", found.get_most_significant_bits(), found.get_least_significant_bits())


def read_log(broker, topic, filler=EMPTY_SHUFFLE_RECORD):
    """By partition, the value at every offset. `filler` stands where a consumer gets none, as for a commit's marker."""
    values = {(record.partition(), record.offset()): record.value() for record in broker.consume(topic)}
    ends = broker.ends(topic)
    return [[values.get((partition, at), filler) for at in range(end)] for partition, end in enumerate(ends)]


def write_log(broker, topic, log):
    """Creates a topic that has these values at their offsets."""
    broker.create_topic(topic, partitions=len(log))
    producer = broker.producer()
    for partition, values in enumerate(log):
        broker.produce(topic, values, producer, partition=partition)
    assert broker.ends(topic) == [len(values) for values in log]
