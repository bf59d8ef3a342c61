"""Fixtures for the end-to-end tests, which know Tallyfold only as its users do. The binary is $TALLY_BIN."""

import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.broker import Broker, ThreeBrokers  # noqa: E402
from support.prometheus import Prometheus  # noqa: E402
from support.redis import Redis, RedisCluster  # noqa: E402
from support.registry import Registry  # noqa: E402
from support.secured import SecuredBroker  # noqa: E402
from support.server import Tallyfold  # noqa: E402

SHARED_BROKER = "E2E_SHARED_BROKER"


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=1, help="seed of the fault run")
    parser.addoption("--kills", type=int, default=25, help="how often the fault run kills Tallyfold")
    parser.addoption("--broker-restarts", type=int, default=2, help="how often the fault run restarts the broker")
    parser.addoption("--rolling-restarts", type=int, default=1, help="how often three brokers are restarted in turn")
    parser.addoption("--outage", type=float, default=2, help="seconds for which a rolling restart keeps each one down")


def pytest_configure(config):
    """The process that outlives the workers owns the shared brokers' folder, and ends the brokers."""
    if hasattr(config, "workerinput"):
        return
    folder = os.environ[SHARED_BROKER] = tempfile.mkdtemp(prefix="tallyfold-kafka-")
    config.add_cleanup(lambda: shutil.rmtree(folder))
    config.add_cleanup(Broker(folder).kill)
    config.add_cleanup(Broker(Path(folder) / "secured").kill)


@pytest.fixture(scope="session")
def broker():
    """Shared by all tests: make topics with `create_topic`, and never stop it."""
    return Broker(Path(os.environ[SHARED_BROKER])).start()


@pytest.fixture(scope="session")
def secured():
    """Shared like `broker`."""
    return SecuredBroker(Path(os.environ[SHARED_BROKER]) / "secured").start()


@pytest.fixture
def user(secured):
    return secured.new_user()


@pytest.fixture
def topic(broker):
    return broker.create_topic()


@pytest.fixture
def registry():
    with Registry() as server:
        yield server
        server.shutdown()


def factory(kind, tmp_path_factory):
    """Yields a function that makes a `kind` in a new folder. All that it made are killed afterwards."""
    name, made, numbers = kind.__name__.lower(), [], itertools.count()
    parent = tmp_path_factory.mktemp(name)

    def make(*arguments, **options):
        made.append(kind(parent / str(next(numbers)), *arguments, **options))
        return made[-1]

    yield make
    for each in made:
        each.kill()
    logs = [getattr(each, "log", "") for each in made]
    # pytest shows this only for a test that failed.
    print(*(f"--- {name} {number}\n{log[-4000:]}" for number, log in enumerate(logs) if log), sep="\n")
    shutil.rmtree(parent)
    assert not any("panicked at" in log for log in logs)


@pytest.fixture
def tallyfold(tmp_path_factory):
    """`tallyfold(**config)` is an empty store with that configuration, and `.start()` serves it."""
    yield from factory(Tallyfold, tmp_path_factory)


@pytest.fixture(scope="module")
def module_tallyfold(tmp_path_factory):
    yield from factory(Tallyfold, tmp_path_factory)


@pytest.fixture
def prometheus(tmp_path_factory):
    """`prometheus(server, **config).start()` scrapes the server."""
    yield from factory(Prometheus, tmp_path_factory)


@pytest.fixture(scope="module")
def module_prometheus(tmp_path_factory):
    yield from factory(Prometheus, tmp_path_factory)


@pytest.fixture
def own_broker(tmp_path_factory):
    """`own_broker().start()` is a broker that the test may stop or damage."""
    yield from factory(Broker, tmp_path_factory)


@pytest.fixture
def three_brokers(tmp_path_factory):
    """Running brokers, which the test may stop."""
    for make in factory(ThreeBrokers, tmp_path_factory):
        yield make().start()


@pytest.fixture
def own_redis(tmp_path_factory):
    """`own_redis(**config).start()` is an empty Redis with that configuration."""
    yield from factory(Redis, tmp_path_factory)


@pytest.fixture
def redis(own_redis):
    return own_redis().start()


@pytest.fixture
def redis_cluster(own_redis):
    return RedisCluster(own_redis)


@pytest.fixture
def say(capsys):
    """Prints at once, for the progress of a long run."""

    def say(text):
        with capsys.disabled():
            print(text)

    return say
