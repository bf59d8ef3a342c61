"""Many nodes give the answers of one machine, or none, whatever happens to some of them."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from support.background import repeating
from support.cluster import SECRET, SHARDS, Cluster, Watcher
from support.events import END, generate, lines, write
from support.files import read_each
from support.model import Model
from support.people import TRAITS, journeys, people_answers
from support.s3 import BUCKET, S3, SECRET_KEY
from support.waiting import eventually, wait_for, wait_until

HISTORY = generate(0, 4000, users=1000)
FLAGS = [{"ts": "2025-03-01", "user_id": f"u-{n}", "set_flag": "vip"} for n in range(1, 60, 2)]
DAYS = {"from_": "2025-02-24", "to": "2025-03-05"}
# For tests that wait for a dead node to time out. Elsewhere, a stall of the machine would only move shards.
HASTY = {"session_timeout": "4s"}
# The nodes' answers to these must be a single machine's to the last digit.
EXACT = [
    ("active", {**DAYS, "by": "platform"}),
    ("active", {**DAYS, "rolling": 7}),
    ("active", {**DAYS, "period": "hour"}),
    ("lifecycle", {**DAYS, "period": "week", "event": "purchase"}),
    ("retention", {**DAYS, "periods": 5, "mode": "unbounded", "segment": "did(checkin)"}),
    ("stickiness", DAYS),
    ("compare", {"a": "2025-02", "b": "2025-03", "of": "user"}),
    ("segment", {"q": "flag(vip) xor not at_least(2, login, 2025-03)"}),
    ("leaderboard", {**DAYS, "by": "streak", "limit": 50}),
    ("users/u-1", {"on": "2025-03-05"}),
    ("users/u-1/days", {**DAYS, "with_": "u-11", "op": "xor"}),
    ("catalog", {}),
]


@pytest.fixture
def make_cluster(tallyfold, broker, topic, tmp_path_factory):
    source = broker.source(topic)

    def make(checkpoints=None, **settings):
        checkpoints = checkpoints or tmp_path_factory.mktemp("checkpoints").as_uri()
        return Cluster(tallyfold, broker, source, checkpoints, **settings)

    return make


@pytest.fixture
def cluster(make_cluster):
    return make_cluster()


def started(cluster, nodes):
    model = Model()
    cluster.produce(model.add(HISTORY))
    cluster.grow(nodes)
    cluster.settle(model)
    return model


def exact_answers(node):
    answers = [node.ask(question, **parameters) for question, parameters in EXACT]
    views = {row["page"]: row["views"] for row in node.ask("pages", **DAYS)["rows"]}
    exported = node.get("/v1/segment/users", q="did(purchase)")
    return answers, views, sorted(exported.text.splitlines()), exported.headers["x-total-count"]


def test_three_nodes_answer_as_one_machine(cluster, tallyfold):
    model = started(cluster, 3)
    single = tallyfold(dimensions=["platform"]).start()
    single.post(HISTORY + FLAGS)
    cluster.nodes[0].post(FLAGS)
    for node in cluster.nodes:
        assert exact_answers(node) == exact_answers(single)
        wait_for(lambda node=node: node.metric("tallyfold_known_users"), model.active()["total"]["users"])
        assert node.get("/").status_code == 200

    def lists_every_node():
        status = cluster.nodes[1].run("cluster", "status").stdout
        assert all(node.address in status for node in cluster.nodes)

    eventually(lists_every_node)


def test_every_write_works_on_any_node(cluster, tmp_path):
    model = started(cluster, 3)
    first, second, third = cluster.nodes
    # No waiting: what was acknowledged is visible on every node.
    assert first.post([*model.add(generate(1, 500)), b"not json"])["rejected"] == 1
    model.check(second.ask)
    assert [row["record"] for row in third.ask("rejected")["rows"]] == ["not json"]

    file = write(tmp_path / "events.jsonl", model.add(generate(2, 500)))
    assert second.import_(file)["accepted"] == 500
    assert third.import_(file)["already imported"] == 500
    model.check(first.ask)

    assert third.request("DELETE", "/v1/users/u-1").ok
    assert [node.get("/v1/users/u-1").status_code for node in cluster.nodes] == [404] * 3

    first.run("forget", "--from", "2025-03-01", "--to", "2025-03-01", "--yes")
    del model.days[END.date().replace(day=1)]
    model.check(second.ask, by_platform=True)

    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(lambda node: node.request("POST", "/v1/users/new/checkin").json(), cluster.nodes * 4)
        assert sum(answer["first_today"] for answer in answers) == 1


def test_no_number_is_wrong_through_growth_kills_a_lost_disk_and_a_freeze(make_cluster):
    cluster = make_cluster(**HASTY)
    model = started(cluster, 1)
    watcher = Watcher(cluster, Model(HISTORY))
    producer = cluster.broker.producer()

    def produce():
        events = model.add(generate(model.count, 30, users=2000, end=END + timedelta(10)))
        watcher.produced = model.count
        cluster.produce(events, producer)

    def under_load(fault, nodes=None):
        with repeating(produce, 0.1):
            fault()
            wait_until(lambda: cluster.spread_over(nodes or cluster.running), "the shards to move")
        cluster.settle(model, nodes)
        watcher.settled = model.count

    def lose_disk():
        second.kill()
        shutil.rmtree(second.data)
        second.start()

    with repeating(watcher, 0.02):
        under_load(lambda: cluster.grow(2))
        first, second, third = cluster.nodes
        under_load(first.kill)
        under_load(first.start)
        under_load(lose_disk)
        # The others take its shards and count on. It wakes with old numbers, believing that it owns them.
        under_load(lambda: third.process.send_signal(signal.SIGSTOP), [first, second])
        under_load(lambda: third.process.send_signal(signal.SIGCONT))
        under_load(lambda: [node.stop() for node in (first, second)])
    assert watcher.answers and first.process.returncode == second.process.returncode == 0


def test_a_missing_shard_is_an_error_and_an_absent_gauge(make_cluster):
    cluster = make_cluster(session_timeout="120s")
    started(cluster, 2)
    survivor, lost = cluster.nodes
    wait_until(lambda: survivor.metric("tallyfold_known_users"))
    lost.kill()
    refused = survivor.get("/v1/active")
    assert refused.status_code == 503 and "shard" in refused.json()["error"]
    assert survivor.get("/v1/segment/users", q="did(login)").status_code == 503
    wait_for(lambda: survivor.metric("tallyfold_known_users"), None)
    assert survivor.metric("tallyfold_events_total") is None
    assert survivor.metric("tallyfold_cluster_shards") == SHARDS


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_a_node_stops_while_kafka_is_away(tallyfold, own_broker, tmp_path, fault):
    broker = own_broker().start()
    cluster = Cluster(tallyfold, broker, broker.source(broker.create_topic()), tmp_path.as_uri(), **HASTY)
    started(cluster, 1)
    getattr(broker, fault)()
    assert cluster.nodes[0].stop() == 0


def checkpoint_and_lose_everything_else(cluster, model):
    """Afterwards the events are in the checkpoints alone: on no disk, and not in the shuffle log."""
    cluster.wait_for_checkpoints()
    for node in cluster.running:
        node.kill()
    for shard in range(SHARDS):
        cluster.broker.delete_records(cluster.settings["topic"], shard)
    cluster.produce(model.add(generate(model.count, 500)))


@pytest.fixture
def s3(tmp_path):
    server = S3(tmp_path / "s3")
    try:
        yield server.start()
    finally:
        server.kill()


@pytest.mark.parametrize("place", ["folder", "s3"])
def test_checkpoints_restore_and_are_cleaned_up(make_cluster, tmp_path, request, place):
    if place == "s3":
        s3 = request.getfixturevalue("s3")
        cluster, names = make_cluster(f"s3://{BUCKET}/app", env=s3.env, **HASTY), lambda: s3.names("app")
    else:
        cluster, names = make_cluster(tmp_path.as_uri(), **HASTY), lambda: set(read_each(tmp_path, str))
    model = started(cluster, 2)
    cluster.wait_for_checkpoints()
    early = names()
    with repeating(lambda: cluster.nodes[0].post(model.add(generate(model.count, 100))), 0.2):
        wait_until(lambda: early - names(), "old checkpoints to be removed")
    cluster.settle(model)

    checkpoint_and_lose_everything_else(cluster, model)
    cluster.grow()
    cluster.settle(model)
    assert not any(SECRET_KEY in node.log or SECRET in node.log for node in cluster.nodes)


@pytest.mark.parametrize("fault", ["older than the log", "damaged"])
def test_an_unusable_checkpoint_is_refused(make_cluster, tmp_path, fault):
    place, old = tmp_path / "checkpoints", tmp_path / "old"
    place.mkdir()
    cluster = make_cluster(place.as_uri(), **HASTY)
    model = started(cluster, 1)
    cluster.wait_for_checkpoints()
    assert cluster.nodes[0].stop() == 0
    shutil.copytree(place, old)
    cluster.produce(model.add(generate(1, 500)))
    cluster.nodes[0].start()
    cluster.settle(model)
    checkpoint_and_lose_everything_else(cluster, model)
    if fault == "damaged":
        for file in filter(lambda path: path.is_file() and ".sst" in path.name, place.rglob("*")):
            file.write_bytes(bytes(file.stat().st_size))
    else:
        shutil.rmtree(place)
        old.rename(place)

    node = cluster.grow()[-1]
    wait_until(lambda: "checkpoint" in str(node.readiness()["problems"]), "the refusal")
    assert node.get("/v1/active").status_code == 503


def test_reshard_a_store_and_then_its_cluster(make_cluster, tallyfold):
    small, large = make_cluster(shards=2), make_cluster(shards=5)
    single, model = tallyfold(dimensions=["platform"], traits=TRAITS, kafka=small.source).start(), Model()
    small.produce(model.add(HISTORY))
    single.wait_for_events(model.count)
    single.post(FLAGS)
    single.run("erase", "u-3")
    leaders = single.ask("leaderboard", **DAYS, limit=1000)
    # Other users on earlier days, of whom the model need not know.
    autumn = END - timedelta(100)
    of_people = journeys(1, 1000, people=150, end=autumn)
    single.post(of_people)
    people = people_answers(single, autumn)
    assert single.stop() == 0

    def goes_on_where_the_old_one_stopped(cluster, seed):
        # Later days, which the compared answers do not cover, and users that it must already know.
        node = cluster.grow(2, traits=TRAITS)[0]
        cluster.produce(model.add(generate(seed, 1000, users=1000, end=END + timedelta(10))))
        wait_until(lambda: cluster.spread_over(cluster.nodes), "the shards to spread")
        eventually(lambda: model.check(node.ask, by_platform=True))
        assert node.get("/v1/users/u-3").status_code == 404
        assert node.ask("leaderboard", **DAYS, limit=1000) == leaders
        assert node.ask("segment", q="flag(vip)")["users"] == len(FLAGS) - 1
        # Each of these is a repeat, whichever shard it goes to now.
        node.post(of_people)
        wait_for(lambda: people_answers(node, autumn), people)
        cluster.wait_for_checkpoints()
        assert [node.stop() for node in cluster.nodes] == [0, 0]

    small.configure(traits=TRAITS).run("reshard", "--from-store", single.data)
    goes_on_where_the_old_one_stopped(small, 1)
    large.configure(traits=TRAITS).run("reshard", "--from-checkpoints", small.settings["checkpoints"])
    goes_on_where_the_old_one_stopped(large, 2)
    assert "empty" in large.configure().run("reshard", "--from-store", single.data, exits=2).stderr


def test_a_node_that_differs_is_refused(cluster, make_cluster, tallyfold):
    model = started(cluster, 1)
    assert "Asia/Tokyo" in cluster.configure(timezone="Asia/Tokyo").run("serve", exits=2).stderr
    assert "week" in cluster.configure(week_start="sunday").run("serve", exits=2).stderr

    def refusal(**settings):
        node = cluster.configure()
        node.config["cluster"] |= settings
        return node.run("serve", exits=2).stderr

    assert "shards" in refusal(shards=SHARDS + 1)
    # Checkpoints of another cluster, which has another hash key, with this one's shuffle topic.
    store, other = tallyfold(dimensions=["platform"]), make_cluster()
    store.import_("-", input=lines(HISTORY))
    other.configure().run("reshard", "--from-store", store.data)
    assert refusal(checkpoints=other.settings["checkpoints"])
    cluster.settle(model)


def test_a_shuffle_topic_of_another_size_is_refused(make_cluster, broker):
    shuffle = broker.create_topic(partitions=SHARDS + 1)
    assert shuffle in make_cluster(topic=shuffle).configure().run("serve", exits=2).stderr


def test_a_node_with_another_token_gets_no_answer(cluster):
    started(cluster, 1)
    stranger = cluster.configure()
    stranger.config["cluster"]["token"] = "another-0123456789abcdef"
    stranger.start()
    wait_until(lambda: stranger.metric("tallyfold_shard_serving"), "it to take shards")
    refused = stranger.get("/v1/active")
    assert refused.status_code == 503
    wait_until(lambda: "token" in stranger.get("/v1/active").json()["error"], "the cause to be named")
