"""`check` tries what the configuration connects to, and names what to fix."""

import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.broker import unique
from support.cluster import small_cluster
from support.programs import free_port


def findings(done):
    """By subject, what `check` printed about it."""
    comments = [line.removeprefix("# ") for line in done.stdout.splitlines() if line.startswith("# ")]
    return dict(comment.split(": ", 1) for comment in comments if ": " in comment)


def problems(store):
    """By subject, what `check` says to fix."""
    done = store.run("check", exits=2)
    failed = [subject for subject, verdict in findings(done).items() if verdict == "failed"]
    return {subject: done.stderr.split(f"{subject}: ", 1)[1].splitlines()[0] for subject in failed}


def test_each_permission_of_one_machine(secured, user, tallyfold):
    source, dead, journal = (secured.create_topic(partitions=1) for _ in range(3))
    kafka = secured.source(source, dead_letter_topic=dead, journal_topic=journal, **secured.login(user))
    secured.allow(user, ("READ", "GROUP", kafka["group"]))
    store = tallyfold(kafka=kafka)
    of_source, of_dead, of_journal = (f"the topic {name}" for name in (source, dead, journal))
    found = problems(store)
    assert found.keys() == {of_source, of_dead, of_journal}
    assert "Read" in found[of_source] and "Write" in found[of_dead]

    secured.allow(user, ("WRITE", "TOPIC", source), ("READ", "TOPIC", dead), ("READ", "TOPIC", journal))
    found = problems(store)
    for subject, permission in [(of_source, "Read"), (of_dead, "Write"), (of_journal, "Write")]:
        assert f"the permission {permission} is missing" in found[subject]

    secured.allow(user, ("READ", "TOPIC", source), ("WRITE", "TOPIC", dead), ("WRITE", "TOPIC", journal))
    assert "DescribeConfigs" in findings(store.run("check"))[of_source]

    secured.allow(user, ("DESCRIBE_CONFIGS", "TOPIC", "*"))
    done = store.run("check")
    assert list(findings(done).values()) == ["ok"] * 5
    assert tomllib.loads(done.stdout)["kafka"]["topics"] == [source]
    assert secured.ends(dead) == secured.ends(journal) == [0]

    kafka["group"] = "another"
    note = findings(store.run("check"))["the group another"]
    assert "authoriz" in note.lower() and "lag tools" in note, note


@pytest.fixture
def node(secured, user, tallyfold, tmp_path):
    """It may read its source, and has not been started."""
    cluster = small_cluster(tallyfold, secured, tmp_path, session_timeout="10s")
    cluster.source |= secured.login(user)
    secured.allow(user, ("READ", "TOPIC", cluster.source["topics"][0]))
    return cluster.configure()


def test_each_permission_of_a_cluster(secured, user, node, tmp_path):
    [source], shuffle = node.config["kafka"]["topics"], node.config["cluster"]["topic"]
    secured.create_topic(shuffle, partitions=2)
    found = problems(node)
    groups = {f"the group {shuffle}", f"the group {shuffle}.{source}"}
    assert found.keys() == {f"the topic {shuffle}", *groups, "transactions"}
    assert "Write" in found["transactions"] and shuffle in found["transactions"]

    secured.allow(user, ("READ", "TOPIC", shuffle), ("WRITE", "TOPIC", shuffle), ("READ", "GROUP", f"{shuffle}*"))
    secured.allow(user, ("WRITE", "TRANSACTIONAL_ID", f"{shuffle}/*"))
    assert findings(node.run("check"))["the checkpoints"] == "ok"
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_topic_that_has_to_be_created(secured, user, tallyfold):
    source, journal = secured.create_topic(partitions=1), unique("journal")
    secured.allow(user, ("READ", "TOPIC", "*"), ("READ", "GROUP", "*"), ("WRITE", "TOPIC", journal))
    store = tallyfold(kafka=secured.source(source, journal_topic=journal, **secured.login(user)))
    assert "Create" in problems(store)[f"the topic {journal}"]

    secured.allow(user, ("CREATE", "TOPIC", journal))
    store.run("check")
    assert secured.partitions(journal) == 0


def test_a_topic_that_is_missing(broker, topic, tallyfold):
    missing = unique("mistyped")
    found = problems(tallyfold(kafka=broker.source(topic, missing)))
    assert found.keys() == {f"the topic {missing}"} and "does not exist" in found[f"the topic {missing}"]
    assert broker.partitions(missing) == 0


def test_a_broker_that_is_not_there(tallyfold):
    address = f"127.0.0.1:{free_port()}"
    store = tallyfold(kafka={"brokers": address})
    [advice] = problems(store).values()
    assert "refused" in advice and "kafka.brokers" in advice
    assert f"the brokers {address}" not in findings(store.run("check", "--offline"))


def test_a_wrong_password(secured, user, tallyfold):
    kafka = secured.login(user)
    kafka["properties"]["sasl.password"] = "mistyped"
    [advice] = problems(tallyfold(kafka=kafka)).values()
    assert "authentication" in advice.lower() and "kafka.properties" in advice and "mistyped" not in advice


def test_a_wrong_registry(broker, topic, tallyfold, registry):
    def store(url):
        return tallyfold(kafka=broker.source(topic, schema_registry=url))

    assert findings(store(registry.url).run("check"))["kafka.schema_registry"] == "ok"
    wrong = {
        "401": registry.url.replace(registry.password, "mistyped"),
        "does not answer like": f"{registry.url}/elsewhere",
        "refused": registry.url.replace(str(registry.server_port), str(free_port())),
    }
    for cause, url in wrong.items():
        advice = problems(store(url))["kafka.schema_registry"]
        assert cause in advice, advice
        assert registry.password not in advice and "mistyped" not in advice


class NoSuchBucket(BaseHTTPRequestHandler):
    def do_PUT(self):
        body = b"<Error><Code>NoSuchBucket</Code><Message>The specified bucket does not exist</Message></Error>"
        self.send_response(404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_DELETE = do_POST = do_PUT

    def log_message(self, *_):
        pass


def test_a_wrong_bucket(broker, tallyfold, tmp_path):
    with HTTPServer(("127.0.0.1", 0), NoSuchBucket) as s3:
        threading.Thread(target=s3.serve_forever, args=[0.05], daemon=True).start()
        env = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{s3.server_port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "tallyfold",
            "AWS_SECRET_ACCESS_KEY": "s3-secret",
        }
        cluster = small_cluster(tallyfold, broker, tmp_path, env=env)
        cluster.settings["checkpoints"] = "s3://mistyped/app"
        found = problems(cluster.configure())
        s3.shutdown()
    assert found.keys() == {"the checkpoints"}
    assert "mistyped" in found["the checkpoints"] and "NoSuchBucket" in found["the checkpoints"]
