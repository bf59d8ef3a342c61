"""Every client signs in by OIDC and by Amazon MSK's IAM, and goes on when its first token is no longer good."""

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.credentials import EnvProvider
from confluent_kafka import Producer

from support.broker import unique
from support.cluster import small_cluster
from support.events import generate
from support.health import assert_goes_on
from support.model import Model
from support.sign_in import REGION, Oidc, PodIdentity
from support.waiting import PATIENCE, wait_for

KEY_VARIABLES = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]


@pytest.fixture
def oidc(secured, user):
    with Oidc(secured, user) as endpoint:
        yield endpoint


@pytest.fixture
def iam(secured, user):
    with PodIdentity(secured, user) as endpoint:
        yield endpoint


@pytest.fixture
def reader(secured, user, tallyfold):
    """`reader(provider)` is a store that may read a topic, and has not been started."""
    topic = secured.create_topic(partitions=1)
    secured.allow(user, ("READ", "TOPIC", topic))

    def make(provider, **env):
        store = tallyfold(kafka=secured.source(topic, **provider.kafka))
        store.env |= provider.env | env
        return store

    return make


@pytest.mark.parametrize("way", ["oidc", "iam"])
def test_every_client_outlives_its_first_token(request, secured, user, tallyfold, tmp_path, way):
    provider = request.getfixturevalue(way)
    secured.allow(user, *(("ALL", kind, "*") for kind in ["TOPIC", "GROUP", "TRANSACTIONAL_ID"]))
    cluster = small_cluster(tallyfold, secured, tmp_path, env=provider.env, session_timeout="10s")
    cluster.source |= provider.kafka
    [topic], dead, journal = cluster.source["topics"], secured.create_topic(partitions=1), unique("journal")
    kafka = secured.source(topic, dead_letter_topic=dead, journal_topic=journal, **provider.kafka)
    machine = tallyfold(kafka=kafka, log={"level": "debug"})
    machine.env |= provider.env
    machine.start()
    [node] = cluster.grow()
    model, flagged = Model(), []

    def use_every_client(seed):
        cluster.produce([*model.add(generate(seed, 200)), b"junk"])
        cluster.settle(model)
        wait_for(lambda: len(secured.consume(dead)), seed)
        wait_for(lambda: secured.group_offsets(kafka["group"], topic), sum(secured.ends(topic)))
        model.check(machine.ask)
        written = sum(secured.ends(journal))
        flagged.append(f"flagged-{seed}")
        machine.post([{"ts": generate(1, 1)[0]["ts"], "user_id": flagged[-1], "set_flag": "vip"}])
        assert sum(secured.ends(journal)) > written
        assert machine.export("flag(vip)") == flagged

    use_every_client(1)
    provider.outlive_the_tokens()
    use_every_client(2)
    for server in (machine, node):
        wait_for(server.readiness, {"ready": True, "problems": [], "warnings": []})
    printed = machine.log + node.log + machine.run("check").stdout
    assert [secret for secret in provider.secrets if secret in printed] == []


def test_a_wrong_client_secret_is_named(oidc, reader):
    oidc.kafka["properties"]["sasl.oauthbearer.client.secret"] = "mistyped"
    refusal = reader(oidc).run("check", exits=2).stderr
    assert "invalid_client" in refusal and "mistyped" not in refusal, refusal


def test_the_stand_in_for_msk_takes_the_token_of_amazons_own_signer(secured, iam):
    credentials = EnvProvider(dict(zip(KEY_VARIABLES, iam.key, strict=True)))
    token, expires = MSKAuthTokenProvider.generate_auth_token_from_credentials_provider(REGION, credentials)
    settings = secured.client_settings(
        bootstrap_servers=iam.kafka["brokers"], security_protocol="SASL_SSL", sasl_mechanism="OAUTHBEARER"
    )
    client = Producer(settings | iam.kafka["properties"] | {"oauth_cb": lambda _: (token, expires / 1000)})
    client.poll(0)
    assert client.list_topics(timeout=PATIENCE).brokers


def test_an_aws_key_from_the_environment(secured, iam, reader):
    key_id, secret, _ = iam.new_key()
    server, model = reader(iam, AWS_ACCESS_KEY_ID=key_id, AWS_SECRET_ACCESS_KEY=secret), Model()
    secured.produce(server.config["kafka"]["topics"][0], model.add(generate(1, 100)))
    assert_goes_on(server.start(), model)
    assert key_id in (secured.folder / "signed-in").read_text()


def test_a_wrong_aws_key_is_named(iam, reader):
    store = reader(iam, AWS_ACCESS_KEY_ID=iam.new_key()[0], AWS_SECRET_ACCESS_KEY="mistyped")
    refusal = store.run("check", exits=2).stderr
    assert "authentication" in refusal.lower() and "mistyped" not in refusal, refusal


def test_aws_credentials_that_cannot_be_had_are_named(iam, reader):
    iam.authorization = "another-pods-token"
    assert "no AWS credentials" in reader(iam).run("check", exits=2).stderr
