"""No single record, batch or answer of the registry stops a topic or costs the records after it."""

from support.background import repeating
from support.events import generate, line
from support.health import assert_goes_on
from support.model import Model
from support.registry import framed
from support.waiting import wait_for, wait_until

LOGIN = {
    "type": "record",
    "name": "Login",
    "fields": [{"name": "ts", "type": "long"}, {"name": "user_id", "type": "string"}],
}


def logins(count):
    return [{"ts": 1740000000000, "user_id": f"u-{number}"} for number in range(count)]


def rejections(server):
    return {reason: count for reason, count in server.ask("status")["rejected"].items() if count}


def test_a_schema_that_was_not_found_is_asked_for_again(broker, topic, tallyfold, registry):
    encode = registry.avro(LOGIN)
    schemas, registry.schemas = registry.schemas, {}
    broker.produce(topic, [*logins(1), encode(logins(1)[0])], partition=0)
    server = tallyfold(kafka=broker.source(topic, schema_registry=registry.url)).start()
    wait_for(lambda: rejections(server), {"schema": 1})

    registry.schemas = schemas
    broker.produce(topic, map(encode, logins(200)))
    wait_for(lambda: (server.ask("status")["events"], rejections(server)), (201, {"schema": 1}))


def test_a_registry_that_lags_costs_no_record(broker, topic, tallyfold, registry):
    registry.behind = 2
    broker.produce(topic, map(registry.avro(LOGIN), logins(200)))
    server = tallyfold(kafka=broker.source(topic, schema_registry=registry.url)).start()
    wait_for(lambda: (server.ask("status")["events"], rejections(server)), (200, {}))


def test_a_value_that_only_looks_framed_is_rejected_alone(broker, topic, tallyfold, registry):
    broker.produce(topic, [*logins(5), framed(0x80000000, b"junk"), b"\0" + b"\xff" * 9, *logins(5)], partition=0)
    server = tallyfold(kafka=broker.source(topic, schema_registry=registry.url)).start()
    server.wait_for_events(10)
    assert rejections(server) == {"schema": 2}


def test_source_up_stays_down_while_no_attempt_reads_anything(broker, topic, tallyfold, registry):
    registry.down = True
    broker.produce(topic, map(registry.avro(LOGIN), logins(20)), partition=0)
    server, seen = tallyfold(kafka=broker.source(topic, schema_registry=registry.url)).start(), set()
    wait_until(lambda: server.readiness()["warnings"] and registry.requests, "the first attempt to fail")
    with repeating(lambda: seen.add(server.metric("tallyfold_source_up")), 0.005):
        wait_until(lambda: len(registry.requests) >= 6, "more attempts")
    assert seen == {0}

    registry.down = False
    server.wait_for_events(20)
    wait_for(lambda: (server.metric("tallyfold_source_up"), server.readiness()["warnings"]), (1, []))


def test_dead_letters_are_cut_to_what_their_topic_takes(broker, topic, tallyfold):
    dead = broker.create_topic(partitions=1, config={"max.message.bytes": "4000"})
    # The small ones fit alone, but not in one batch.
    large, small = b"junk " * 40_000, [b"junk %d " % number * 100 for number in range(20)]
    broker.produce(topic, [*logins(50), large, *small, *logins(50)], partition=0)
    server = tallyfold(kafka=broker.source(topic, dead_letter_topic=dead)).start()
    server.wait_for_events(100)
    assert rejections(server) == {"syntax": 21}

    letters = {int(dict(letter.headers())["tallyfold.offset"]): letter for letter in broker.consume(dead)}
    cut = letters.pop(50)
    assert cut.value() and large.startswith(cut.value()) and "tallyfold.truncated" in dict(cut.headers())
    assert [letters[offset].value().strip() for offset in sorted(letters)] == [junk.strip() for junk in small]
    assert not any("tallyfold.truncated" in dict(letter.headers()) for letter in letters.values())


def test_a_small_batch_that_decompresses_to_90_mb(broker, tallyfold):
    topic, model = broker.create_topic(partitions=1), Model()
    sizes = {"batch_size": 10**8, "message_max_bytes": 10**8, "linger_ms": 60_000}
    producer = broker.producer(compression_type="zstd", **sizes)
    # Until it knows the partition, a producer gathers no batch.
    broker.produce(topic, model.add(generate(0, 1)), producer)
    padded = [line(event | {"padding": "x" * 100_000}) for event in model.add(generate(1, 900))]
    broker.produce(topic, padded, producer)
    broker.produce(topic, model.add(generate(2, 100)))
    assert_goes_on(tallyfold(kafka=broker.source(topic)).start(), model)


def test_a_topic_of_only_junk_is_counted_and_dead_lettered_once(broker, topic, tallyfold):
    dead, sent = broker.create_topic(partitions=1), []
    server = tallyfold(kafka=broker.source(topic, dead_letter_topic=dead))
    for start in range(3):
        sent += (junk := [b"junk %d.%d" % (start, number) for number in range(10)])
        broker.produce(topic, junk, partition=0)
        server.start()
        wait_until(lambda last=junk[-1]: last.decode() in str(server.ask("rejected")["rows"]), "the last record")
        assert rejections(server) == {"syntax": len(sent)}
        assert [letter.value() for letter in broker.consume(dead)] == sent
        assert server.stop() == 0

    broker.produce(topic, logins(5), partition=0)
    server.start().wait_for_events(5)
    assert rejections(server) == {"syntax": len(sent)}
    assert [letter.value() for letter in broker.consume(dead)] == sent
