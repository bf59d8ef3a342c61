"""Runs the binary under test as a user would: default settings, a store in a folder."""

import json
import os
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from benches.client import Client
from benches.measure import BenchError, Figures, disk_mib, peak_mib, timed, wait_for, warm
from benches.streams import Stream

#: Configuration by dotted key, such as `kafka.brokers`.
Settings = Mapping[str, object]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value)


@dataclass
class Server:
    """A running `tallyfold serve`."""

    process: subprocess.Popen[str]
    address: str
    started: float
    client: Client

    def age(self) -> float:
        """Seconds since the process was started."""
        return time.perf_counter() - self.started

    def cpu_s(self) -> float:
        """User and system time so far."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> float:
        """Peak resident memory so far."""
        return peak_mib(self.process.pid)

    def wait_ready(self) -> float:
        """Seconds from the start until `/readyz` passed."""
        wait_for("/readyz", lambda: self.client.poll("/readyz"), every=0.005)
        return self.age()

    def wait_events(self, events: int) -> None:
        """Wait until so many events are committed."""
        wait_for(f"{events} events", lambda: (self.client.poll("/v1/status") or {}).get("events", 0) >= events)

    def wait_idle(self) -> float:
        """Wait out the scheduler's first pass, and the compaction that an import left. Returns the pass's ms."""
        wait_for("the scheduler", lambda: self.client.metric("tallyfold_rollup_timestamp_seconds"), 0.05, patience=60)
        took = 1000 * self.client.metric("tallyfold_rollup_duration_seconds")
        wait_for("compaction", self._is_at_rest)
        return took

    def _is_at_rest(self) -> bool:
        before = self.cpu_s()
        time.sleep(0.3)
        return self.cpu_s() - before < 0.03


class Store:
    """A data folder and its configuration."""

    def __init__(self, binary: str, folder: Path, settings: Settings) -> None:
        self.binary, self.folder, self.data = binary, folder, folder / "data"
        self._config = folder / "tallyfold.toml"
        settings = {"data": str(self.data), "listen": "127.0.0.1:0", "dimensions": ["platform"], **settings}
        self._config.write_text("".join(f"{key} = {_toml(value)}\n" for key, value in settings.items()))

    def run(self, *args: str | Path, stdin: IO[bytes] | None = None) -> tuple[Figures, str]:
        """What a command cost, and what it printed."""
        # The peak that wait4 reports starts at the parent's, so the parent has to be a small one: GNU time.
        usage = self.folder / "usage"
        command = ["time", "-f", "%U %S %M", "-o", str(usage), *self._command(*args)]
        took, done = timed(lambda: subprocess.run(command, stdin=stdin, capture_output=True, text=True, check=False))
        if done.returncode:
            raise BenchError(f"tallyfold {args[0]} exited with {done.returncode}: {done.stdout}{done.stderr[-2000:]}")
        user, system, peak_kib = map(float, usage.read_text().split())
        return {"seconds": took, "cpu_s": user + system, "peak_mib": peak_kib / 1024}, done.stdout

    def load(self, stream: Stream, times: int = 1) -> Figures:
        """Import a stream, every event of which must be accepted. Repeats go through standard input."""
        warm([stream.path])
        if times == 1:
            figures, printed = self.run("import", stream.path)
        else:
            with subprocess.Popen(["cat", *[stream.path] * times], stdout=subprocess.PIPE) as repeats:
                figures, printed = self.run("import", "-", stdin=repeats.stdout)
        events = stream.shape.events * times
        if re.findall(r"accepted (\d+)", printed.replace(",", "")) != [str(events)]:
            raise BenchError(f"{stream.path.name} has {events} events, but import says: {printed}")
        return figures | {"events": events, "disk_mib": disk_mib(self.data)}

    @contextmanager
    def serve(self) -> Iterator[Server]:
        """Serve the store until the block ends."""
        log = self.folder / "log"
        started = time.perf_counter()
        with (
            log.open("w") as errors,
            subprocess.Popen(self._command("serve"), stdout=subprocess.PIPE, stderr=errors, text=True) as process,
        ):
            try:
                assert process.stdout
                address = process.stdout.readline().partition("http://")[2].strip()
                if not address:
                    raise BenchError("tallyfold serve did not start")
                yield Server(process, address, started, Client(address))
            except Exception as error:
                error.add_note(f"The server's log ends:\n{log.read_text()[-2000:]}")
                raise
            finally:
                process.terminate()

    def _command(self, *args: str | Path) -> list[str]:
        return [self.binary, "--config", str(self._config), *map(str, args)]
