"""Whatever happens to Kafka, the numbers are right or the gap is said aloud, and queries go on."""

import os
import shutil

import pytest

from support.broker import unique
from support.certificates import self_signed
from support.events import generate
from support.health import assert_goes_on, assert_stopped_at_a_gap
from support.model import Model
from support.programs import free_port
from support.waiting import wait_for, wait_until


def caught_up(broker, topic, tallyfold, *others):
    model = Model()
    broker.produce(topic, model.add(generate(1, 900)))
    server = tallyfold(kafka=broker.source(topic, *others)).start()
    server.wait_for_events(model.count)
    return server, model


def test_an_outage_warns_and_heals(own_broker, tallyfold):
    broker = own_broker().start()
    topic = broker.create_topic()
    server, model = caught_up(broker, topic, tallyfold)
    broker.kill()
    wait_for(lambda: server.metric("tallyfold_source_up", topic=topic), 0)
    assert server.readiness()["ready"] and server.readiness()["warnings"]
    server.post(model.add(generate(2, 100)))
    model.check(server.ask)

    # Neither stopping nor starting may need the broker.
    late = tallyfold(kafka=broker.source(topic)).start()
    assert late.restart().ask("status")["events"] == 0

    broker.start().produce(topic, model.add(generate(3, 500)))
    assert_goes_on(server, model)
    late.wait_for_events(1400)
    wait_for(lambda: (server.metric("tallyfold_source_up"), server.readiness()["warnings"]), (1, []))


def test_a_topic_that_does_not_exist_yet(broker, topic, tallyfold):
    missing = unique("missing")
    server, model = caught_up(broker, topic, tallyfold, missing)
    wait_until(lambda: missing in str(server.readiness()["warnings"]), "a warning")
    assert server.readiness()["ready"]
    assert broker.partitions(missing) == 0, "reading a topic must not create it"

    broker.produce(broker.create_topic(missing), model.add(generate(2, 500)))
    assert_goes_on(server, model)


@pytest.mark.parametrize("start", ["earliest", "latest"])
def test_added_partitions_are_read_from_their_beginning(broker, topic, tallyfold, start):
    server, model = tallyfold(kafka=broker.source(topic, start=start)).start(), Model()
    wait_for(lambda: server.metric("tallyfold_consumer_lag"), 0)
    broker.produce(topic, model.add(generate(1, 300)))
    server.wait_for_events(300)
    broker.grow_topic(topic, 4)
    broker.produce(topic, model.add(generate(2, 300)), partition=3)
    assert_goes_on(server, model)

    server.stop()
    broker.grow_topic(topic, 5)
    broker.produce(topic, model.add(generate(3, 300)), partition=4)
    assert_goes_on(server.start(), model)


def test_retention_that_took_only_what_was_read_is_no_gap(broker, topic, tallyfold):
    server, model = caught_up(broker, topic, tallyfold)
    server.stop()
    broker.delete_records(topic, 0)
    broker.produce(topic, model.add(generate(2, 300)))
    assert_goes_on(server.start(), model)


@pytest.mark.parametrize("through_server", [True, False])
def test_retention_that_took_unread_records_stops_only_that_topic(broker, topic, tallyfold, through_server):
    other = broker.create_topic()
    server, model = caught_up(broker, topic, tallyfold, other)
    server.stop()
    broker.produce(topic, generate(2, 100), partition=0)
    broker.delete_records(topic, 0)
    waiting = generate(3, 200)
    broker.produce(topic, waiting, partition=0)
    assert_stopped_at_a_gap(server.start(), topic, model)

    broker.produce(other, model.add(generate(4, 300)))
    server.wait_for_events(model.count)
    assert_stopped_at_a_gap(server.restart(), topic, model)

    if not through_server:
        server.stop()
    server.run("accept-gap", topic)
    if not through_server:
        server.start()
    # The partitions without a gap keep their places, or their records would count twice.
    model.add(waiting)
    assert_goes_on(server, model)
    assert_goes_on(server.restart(), model)


@pytest.mark.parametrize("running", [True, False])
def test_a_recreated_topic(broker, topic, tallyfold, running):
    server, model = caught_up(broker, topic, tallyfold)
    if not running:
        server.stop()
    broker.delete_topic(topic)
    # Longer than the old log, so that the stored offsets look valid.
    waiting = generate(2, 3000)
    broker.produce(broker.create_topic(topic), waiting)
    if not running:
        server.start()
    assert_stopped_at_a_gap(server, topic, model)

    server.run("accept-gap", topic)
    model.add(waiting)
    assert_goes_on(server, model)


def test_a_topic_that_is_recreated_in_a_moment_is_not_read_at_the_old_offsets(broker, tallyfold):
    topic, model = broker.create_topic(partitions=1), Model()
    # The ids are in the client's debug log, which a user's own choice must not silence.
    server = tallyfold(kafka=broker.source(topic, properties={"debug": "-metadata"})).start()
    broker.produce(topic, model.add(generate(0, 5)))
    server.wait_for_events(model.count)
    # Each log is longer than the last. The server's look at the topic may come first, so there are several.
    for seed in range(1, 6):
        waiting = generate(seed, 10 * seed)
        broker.replace_topic(topic, waiting)
        assert_stopped_at_a_gap(server, topic, model)
        server.run("accept-gap", topic)
        model.add(waiting)
        assert_goes_on(server, model)


@pytest.mark.parametrize("regrown", [False, True])
def test_a_truncated_log(own_broker, tallyfold, regrown):
    broker = own_broker().start()
    topic = broker.create_topic(partitions=1)
    server, model = caught_up(broker, topic, tallyfold)
    segment = broker.folder / f"data/{topic}-0/{0:020}.log"
    kept = segment.stat().st_size
    broker.produce(topic, model.add(generate(2, 500)))
    server.wait_for_events(model.count)

    if regrown:
        server.stop()
    # As when the broker's machine loses power before its cache is written.
    broker.kill()
    os.truncate(segment, kept)
    # Once the log has grown past the stored offset, only the leader's epoch and the last record show what happened.
    waiting = generate(3, 1000)
    broker.start()
    if not regrown:
        assert_stopped_at_a_gap(server, topic, model)
    broker.produce(topic, waiting)
    if regrown:
        server.start()
    assert_stopped_at_a_gap(server, topic, model)

    # Now and then the client is not told where the logs part, and reading then goes on from the stored offset.
    is_placed = not any("somewhere before" in problem for problem in server.readiness()["problems"])
    assert is_placed or regrown
    server.run("accept-gap", topic)
    model.add(waiting if is_placed else waiting[500:])
    assert_goes_on(server, model)


def test_another_cluster_at_the_same_address(own_broker, tallyfold):
    broker = own_broker().start()
    topic = broker.create_topic()
    server, model = caught_up(broker, topic, tallyfold)
    broker.kill()
    shutil.rmtree(broker.folder / "data")
    waiting = generate(2, 3000)
    broker.start().produce(broker.create_topic(topic), waiting)
    assert_stopped_at_a_gap(server, topic, model)

    server.run("accept-gap", topic)
    model.add(waiting)
    assert_goes_on(server, model)


def test_sasl_over_tls(own_broker, tallyfold, tmp_path):
    broker, tls, password = own_broker(), self_signed(tmp_path), "sasl-password"
    plain, secure, controller = (free_port() for _ in range(3))
    keystore = tmp_path / "broker.pem"
    keystore.write_text("".join((tmp_path / name).read_text() for name in ["server.key", "server.crt"]))
    (broker.folder / "controller-port").write_text(str(controller))
    (broker.folder / "extra.properties").write_text(f"""
listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure},CONTROLLER://127.0.0.1:{controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
ssl.keystore.type=PEM
ssl.keystore.location={keystore}
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
""")
    broker.start(plain).add_user("reader", password)
    topic, dead, model = broker.create_topic(), broker.create_topic(), Model()
    broker.produce(topic, [*model.add(generate(1, 500)), b"not json"])

    def client(password, authority):
        properties = {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": authority,
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": "reader",
            "sasl.password": password,
        }
        source = broker.source(topic, brokers=f"127.0.0.1:{secure}", dead_letter_topic=dead, properties=properties)
        return tallyfold(kafka=source, log={"level": "debug"}).start()

    server = client(password, tls["cert"])
    refused = {
        "authentication": client(f"not-the-{password}", tls["cert"]),
        "certificate": client(password, self_signed(tmp_path, "stranger")["cert"]),
    }
    assert_goes_on(server, model)
    wait_until(lambda: broker.consume(dead), "the dead letter")
    for cause, node in refused.items():
        wait_until(lambda cause=cause, node=node: cause in node.log.lower(), f"the log to blame the {cause}")
        wait_until(lambda node=node: node.readiness()["warnings"], "a warning")
        assert node.ask("status")["events"] == 0
    for node in [server, *refused.values()]:
        assert password not in node.log + node.get("/readyz").text + node.get("/metrics").text
