"""A Redis on a loopback port, for cases that reach it as an application would."""

import socket
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import redis

from benches.measure import BenchError, wait_for

HOST = "127.0.0.1"


@dataclass
class Redis:
    """A running `redis-server`."""

    port: int

    @property
    def address(self) -> str:
        """Its host and port."""
        return f"{HOST}:{self.port}"

    def version(self) -> str:
        """Its name and release."""
        return f"Redis {redis.Redis(HOST, self.port).info()['redis_version']}"

    def pipe(self, commands: Iterable[bytes]) -> None:
        """Run commands that are in Redis's protocol."""
        client = ["redis-cli", "-h", HOST, "-p", str(self.port), "--pipe"]
        with subprocess.Popen(client, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
            assert process.stdin
            process.stdin.writelines(commands)
        if process.returncode:
            raise BenchError(f"redis-cli exited with {process.returncode}")


@contextmanager
def running(folder: Path, *options: str) -> Iterator[Redis]:
    """An empty server that takes no snapshots, until the block ends."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    log = folder / "redis.log"
    serve = ["redis-server", "--bind", HOST, "--port", str(port), "--save", "", "--dir", str(folder), *options]
    with log.open("w") as output, subprocess.Popen(serve, stdout=output) as process:
        try:
            wait_for("Redis", lambda: "Ready to accept connections" in log.read_text(), patience=30)
            yield Redis(port)
        finally:
            process.terminate()
