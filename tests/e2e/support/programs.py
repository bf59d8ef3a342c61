"""Finding programs, and running them in the background."""

import itertools
import os
import random
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
import requests

from support.waiting import PATIENCE, wait_until

ROOT = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tallyfold"


def lacking(name):
    """Skips the test, or fails it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; see scripts/test")


def tool(name):
    """The path of a program that scripts/test installs. Without it the test is skipped, or fails in CI."""
    path = shutil.which(name) or shutil.which(name, path=CACHE / "bin")
    if not path:
        lacking(name)
    return path


def run(*command, **options):
    """Runs a program that must succeed, and returns what it printed."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def own_ports():
    """No two workers share one, as a port stays unbound until its server starts, and during a restart.

    They are below the range that outgoing connections use.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = range(20_000 + worker, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
    return itertools.cycle(random.SystemRandom().sample(ports, len(ports)))


PORTS = own_ports()


def free_port():
    while True:
        port = next(PORTS)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def http(method, url, **options):
    """One request on a connection of its own, past any proxy that the environment names."""
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, **{"timeout": PATIENCE, **options})


def answers(url):
    try:
        return http("GET", url).ok
    except requests.ConnectionError:
        return False


class Daemon:
    """A background process, which can be started again. `log` is what it has written to stderr over all its runs."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.process = None

    def spawn(self, command, env=None):
        assert not self.running
        with open(self.folder / "stdout", "w") as out, open(self.folder / "stderr", "a") as err:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=env,
                cwd=self.folder,
            )

    def wait_while_running(self, condition, what):
        def check():
            if not self.running:
                raise RuntimeError(f"exited {self.process.returncode} before {what}:\n{self.log[-3000:]}")
            return condition()

        return wait_until(check, what)

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def output(self):
        return (self.folder / "stdout").read_text()

    @property
    def log(self):
        path = self.folder / "stderr"
        return path.read_text(errors="replace") if path.exists() else ""

    def stop(self, how=signal.SIGTERM):
        """Returns the exit code."""
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def kill(self):
        if self.running:
            self.stop(signal.SIGKILL)
