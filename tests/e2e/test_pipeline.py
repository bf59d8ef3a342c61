"""The main job: Kafka in, and the right figures out, in the API and in Prometheus."""

import json
import random
import signal
import time
from datetime import UTC, datetime, timedelta

import pytest

from support.events import generate, lines, midday_zone
from support.model import Model, estimate
from support.programs import run, tool
from support.waiting import eventually, wait_for, wait_until


def kcat(broker, topic, events):
    run(tool("kcat"), "-P", "-b", broker.address, "-t", topic, input=lines(events).decode())


def test_kcat_to_prometheus_through_kills(broker, tallyfold, prometheus):
    zone, rng = midday_zone(), random.Random(1)
    topics = [broker.create_topic(), broker.create_topic()]
    server = tallyfold(timezone=zone, kafka=broker.source(*topics)).start()
    scraper = prometheus(server).start()
    model = Model(timezone=zone)
    for seed in range(8):
        kcat(broker, topics[seed % 2], model.add(generate(seed, 5000, users=3000, end=datetime.now(UTC))))
        # Not a wait: this picks the moment of the kill.
        time.sleep(rng.uniform(0, 0.4))
        server.kill()
        server.start()

    server.wait_for_events(model.count)
    model.check(server.ask)
    *_, yesterday, today = model.active()["rows"]
    assert today["window"] == str(model.today)
    # The newest cohort whose next day has ended.
    cohort = model.retention()["rows"][-3]
    visits = model.uniques()["rows"][-1]
    expected = {
        'tallyfold_active_users{period="day",window="current"}': today["users"],
        'tallyfold_active_users{period="day",window="previous"}': yesterday["users"],
        'tallyfold_active_users{period="month",window="current"}': model.active("month")["rows"][-1]["users"],
        'tallyfold_rolling_active_users{days="30"}': model.active()["total"]["users"],
        'tallyfold_retention_ratio{period="day",age="1"}': pytest.approx(cohort["retained"][1] / cohort["size"]),
        'tallyfold_uniques{of="visitor",period="day",window="current"}': visits["uniques"],
        'tallyfold_views{period="day",window="current"}': visits["views"],
        "tallyfold_events_total": model.count,
        "sum(tallyfold_rejected_events_total)": 0,
        "sum(tallyfold_consumer_lag)": 0,
    }
    wait_for(lambda: {expression: scraper.value(expression) for expression in expected}, expected)


def test_kafka_post_and_import_fold_into_the_same_answers(broker, topic, tallyfold):
    model = Model(timezone="Asia/Kolkata")
    server = tallyfold(timezone="Asia/Kolkata", dimensions=["platform"], kafka=broker.source(topic)).start()
    broker.produce(topic, model.add(generate(1, 2000)))
    server.post(model.add(generate(2, 2000)))
    server.import_("-", input=lines(model.add(generate(3, 2000))))
    server.wait_for_events(model.count)

    model.check(server.ask, by_platform=True)
    model.check(server.query, by_platform=True)
    assert server.stop() == 0
    model.check(server.query, by_platform=True)


def test_a_record_sent_twice_counts_twice_only_in_events_and_views(broker, topic, tallyfold):
    events = generate(1, 1000)
    broker.produce(topic, events + events[::-1])
    server = tallyfold(kafka=broker.source(topic)).start()
    server.wait_for_events(2000)

    once = Model(events)
    total = once.active()["total"]
    assert server.ask("active", **once.range)["total"] == {"users": total["users"], "events": 2 * total["events"]}
    Model(events * 2).check(server.ask)


def test_a_second_node_is_a_full_standby(broker, topic, tallyfold):
    source, model = broker.source(topic), Model()
    nodes = [tallyfold(kafka=source).start() for _ in range(2)]
    broker.produce(topic, model.add(generate(1, 3000)))
    for node in nodes:
        node.wait_for_events(model.count)
        model.check(node.ask)


def test_the_store_holds_the_position_and_the_group_only_mirrors_it(broker, topic, tallyfold):
    source = broker.source(topic)
    broker.produce(topic, generate(1, 500))
    first = tallyfold(kafka=source).start()
    wait_for(lambda: broker.group_offsets(source["group"], topic), 500)
    first.stop()

    tallyfold(kafka=source).start().wait_for_events(500)


def test_start_at_latest_skips_history_only_for_a_new_store(broker, topic, tallyfold):
    broker.produce(topic, generate(1, 500))
    server = tallyfold(kafka=broker.source(topic, start="latest")).start()
    wait_for(lambda: server.metric("tallyfold_consumer_lag", topic=topic), 0)
    model = Model()
    # One partition stays silent, and must not skip to the end again on the restart.
    broker.produce(topic, model.add(generate(2, 300)), partition=0)
    server.wait_for_events(300)
    server.stop()

    broker.produce(topic, model.add(generate(3, 300)))
    server.start().wait_for_events(600)
    model.check(server.ask)


def test_start_at_a_time(broker, topic, tallyfold):
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
    model, millis = Model(), int(start.timestamp() * 1000)
    broker.produce(topic, generate(1, 300), timestamp=millis - 1)
    broker.produce(topic, model.add(generate(2, 200)), timestamp=millis)
    server = tallyfold(kafka=broker.source(topic, start=start.isoformat())).start()
    server.wait_for_events(200)
    model.check(server.ask)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_amid_a_backlog_ends_cleanly(broker, topic, tallyfold, how):
    model = Model()
    broker.produce(topic, model.add(generate(1, 30_000)))
    server = tallyfold(kafka=broker.source(topic), log={"format": "json"}).start()
    wait_until(lambda: server.ask("status")["events"])
    assert server.stop(how) == 0

    logged = [json.loads(line) for line in server.log.splitlines()]
    assert logged and not [entry for entry in logged if entry["level"].lower() == "error"]
    assert not (server.data / "server.json").exists()
    server.start().wait_for_events(model.count)
    model.check(server.ask)


def test_health_and_metrics_of_an_empty_store(tallyfold):
    server = tallyfold().start()
    assert server.get("/healthz").status_code == 200
    assert server.readiness()["ready"]
    wait_for(lambda: server.metric("tallyfold_active_users", period="day", window="current"), 0)
    assert server.metric("tallyfold_retention_ratio") is None
    assert server.readiness()["warnings"] == []


def test_demo_has_history_and_live_traffic_and_leaves_nothing(tallyfold, tmp_path):
    server = tallyfold()
    server.env["TMPDIR"] = str(tmp_path)
    # Enough users that the quietest hour has an event every few seconds.
    server.start("demo", "--listen", "127.0.0.1:0", "--users", "100000", "--days", "5")

    def has_history():
        rows = server.ask("active", from_="-3d", to="yesterday")["rows"]
        assert all(row["users"] for row in rows)

    eventually(has_history)
    wait_until(lambda: server.ask("online")["users"], "live users")
    wait_until(lambda: server.metric("tallyfold_consumer_lag") is not None, "the consumer")
    before = server.ask("status")["events"]
    wait_until(lambda: server.ask("status")["events"] > before, "live traffic")
    assert not any(server.ask("status")["rejected"].values())
    assert server.get("/").status_code == 200
    assert server.stop() == 0
    assert not server.data.exists() and not list(tmp_path.iterdir())


def test_simulate_sends_to_kafka_what_it_prints(broker, topic, tallyfold):
    server = tallyfold(timezone=midday_zone(), kafka=broker.source(topic))
    options = ["simulate", "--users", "300", "--days", "5", "--seed", "7"]
    printed = tallyfold(timezone=server.config["timezone"])
    assert printed.import_("-", input=server.run(*options, "--stdout").stdout.encode())["accepted"] > 300
    server.run(*options)
    sent = [record.value() for record in broker.consume(topic)]
    # A retry is the same record again. A flag has no insert id, so it counts each time.
    with_ids = [record for record in sent if b"insert_id" in record]
    retries = len(with_ids) - len(set(with_ids))
    server.start().wait_for_events(len(sent) - retries)
    assert server.ask("status")["skipped"]["duplicate"] == retries > 0

    days = {"from_": "-4d", "to": "yesterday"}
    for who in ("users", "people"):
        assert server.ask("active", who=who, **days) == printed.query("active", who=who, **days)
    visits = printed.query("uniques", **days)["total"]["uniques"]
    assert visits and server.ask("uniques", **days)["total"]["uniques"] == estimate(visits)
