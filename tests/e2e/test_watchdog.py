"""Work that makes no progress is reported by /readyz, a metric and the log, and goes on once it can."""

import pytest

from support.background import repeating
from support.broker import unique
from support.cluster import small_cluster
from support.events import generate
from support.health import assert_goes_on, logged, wait_for_report
from support.model import Model
from support.proxy import FETCH, TXN_OFFSET_COMMIT, Proxy
from support.topics import topic_id
from support.waiting import PATIENCE, wait_for, wait_until

IMPATIENT = {"stall_time": "3s"}
NO_PROGRESS = "has made no progress"


@pytest.fixture
def proxy(broker):
    with Proxy(broker) as proxy:
        yield proxy


def stalled(server):
    return {labels["work"] for name, labels, value in server.metrics() if name == "tallyfold_stalled" and value}


def assert_stalls(server, work):
    wait_for_report(server, "problems", work, NO_PROGRESS)
    wait_until(lambda: work in stalled(server), "the metric")
    wait_until(lambda: logged(server, "ERROR", work, NO_PROGRESS), "the log")
    assert server.get("/readyz").status_code == 503
    assert server.get("/healthz").status_code == 200


def assert_recovers(server, work):
    wait_for(lambda: (server.metric("tallyfold_stalled", work=work), server.readiness()["problems"]), (0, []))


def test_fetches_that_get_no_answer(broker, proxy, topic, tallyfold):
    server, model = tallyfold(kafka=broker.source(topic, brokers=proxy.address), limits=IMPATIENT).start(), Model()
    broker.produce(topic, model.add(generate(1, 300)))
    assert_goes_on(server, model)

    proxy.hold(FETCH)
    # A fetch that is under way still brings the first of these.
    with repeating(lambda: broker.produce(topic, model.add(generate(model.count, 10))), 0.5):
        assert_stalls(server, f"topic {topic}")
    assert server.metric("tallyfold_consumer_lag") > 0

    proxy.release()
    assert_goes_on(server, model)
    assert_recovers(server, f"topic {topic}")


def test_a_registry_that_never_answers(broker, topic, tallyfold, registry):
    fields = [{"name": "ts", "type": "long"}, {"name": "user_id", "type": "string"}]
    encode = registry.avro({"type": "record", "name": "Login", "fields": fields})
    registry.answering.clear()
    broker.produce(topic, [encode({"ts": 1740000000000, "user_id": "u-1"})])
    server = tallyfold(kafka=broker.source(topic, schema_registry=registry.url), limits=IMPATIENT).start()
    assert_stalls(server, f"topic {topic}")

    registry.answering.set()
    server.wait_for_events(1)
    assert_recovers(server, f"topic {topic}")


def test_a_transaction_whose_offsets_get_no_answer(broker, proxy, tallyfold, tmp_path):
    cluster, model = small_cluster(tallyfold, broker, tmp_path), Model()
    [topic], cluster.source["brokers"] = cluster.source["topics"], proxy.address
    cluster.produce(model.add(generate(1, 300)))
    [node] = cluster.grow(limits=IMPATIENT)
    cluster.settle(model)

    proxy.hold(TXN_OFFSET_COMMIT)
    cluster.produce(model.add(generate(2, 200)))
    # The lag is measured by a path that the waiting transaction does not hold up.
    wait_for(lambda: node.metric("tallyfold_consumer_lag"), 200)
    assert_stalls(node, f"topic {topic}")

    proxy.release()
    cluster.settle(model)
    assert_recovers(node, f"topic {topic}")


def test_a_shard_whose_fetches_get_no_answer(broker, proxy, tallyfold, tmp_path):
    cluster, model = small_cluster(tallyfold, broker, tmp_path), Model()
    cluster.source["brokers"] = proxy.address
    cluster.produce(model.add(generate(1, 300)))
    [node] = cluster.grow(limits=IMPATIENT)
    cluster.settle(model)

    proxy.hold(FETCH, containing=topic_id(broker, cluster.settings["topic"]))
    with repeating(lambda: cluster.produce(model.add(generate(model.count, 10))), 0.5):
        assert_stalls(node, "shard 1")

    proxy.release()
    cluster.settle(model)
    assert_recovers(node, "shard 1")


def test_waiting_for_a_known_reason_is_no_stall(broker, proxy, tallyfold):
    idle, junk, uncommitted, gap, stuck = topics = [broker.create_topic(partitions=1) for _ in range(5)]
    source = broker.source(*topics, unique("missing"), brokers=proxy.address)
    server = tallyfold(kafka=source, limits=IMPATIENT).start()
    producer = broker.producer(transactional_id=uncommitted)
    for topic in (idle, uncommitted, gap):
        broker.produce(topic, generate(1, 10))
    server.wait_for_events(30)
    server.stop()
    broker.produce(junk, [b"junk"] * 10)
    producer.init_transactions(PATIENCE)
    producer.begin_transaction()
    broker.produce(uncommitted, generate(2, 10), producer)
    broker.produce(gap, generate(2, 10))
    broker.delete_records(gap, 0)
    proxy.hold(FETCH, containing=topic_id(broker, stuck))
    server.start()
    wait_for_report(server, "warnings", junk)
    wait_for_report(server, "warnings", uncommitted, "transaction")

    # This one begins to wait last, so the others have waited long enough when it is reported.
    broker.produce(stuck, generate(1, 10))
    assert_stalls(server, f"topic {stuck}")
    assert stalled(server) == {f"topic {stuck}"}
    assert len(logged(server, "ERROR", NO_PROGRESS)) == 1
    producer.abort_transaction(PATIENCE)
