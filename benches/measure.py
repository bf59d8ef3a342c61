"""Clocks, memory and disk, taken the same way for Tallyfold and for its peers."""

import math
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

#: What one case measured. It is saved as JSON.
Figures = dict[str, Any]
MIB = 2**20
#: How often contestants take turns.
ROUNDS = 3


class BenchError(Exception):
    """A case could not be measured."""


def say(message: str) -> None:
    """Report progress, apart from the tables on standard output."""
    print(message, file=sys.stderr, flush=True)


def timed[T](job: Callable[[], T]) -> tuple[float, T]:
    """Seconds that a job took, and its result."""
    started = time.perf_counter()
    result = job()
    return time.perf_counter() - started, result


def median_ms[T](job: Callable[[], T]) -> tuple[float, T]:
    """The median of 3 to 25 runs, as many as fit in a fifth of a second, and the last result."""
    times: list[float] = []
    while len(times) < 3 or (len(times) < 25 and sum(times) < 0.2):
        took, result = timed(job)
        times.append(took)
    return 1000 * statistics.median(times), result


def medians(rounds: Sequence[Figures]) -> Figures:
    """The median of each number. Any other figure is the first round's."""
    return {
        name: statistics.median(each[name] for each in rounds) if isinstance(first, int | float) else first
        for name, first in rounds[0].items()
    }


def percentiles_ms(seconds: Sequence[float]) -> Figures:
    """The median and the 99th percentile, by nearest rank."""
    ranked = sorted(seconds)
    return {f"p{p}_ms": 1000 * ranked[math.ceil(len(ranked) * p / 100) - 1] for p in (50, 99)}


def wait_for[T](what: str, probe: Callable[[], T | None], every: float = 0.02, patience: float = 180) -> T:
    """Poll until the probe gives something true."""
    deadline = time.monotonic() + patience
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise BenchError(f"gave up waiting for {what} after {patience:.0f} s")
        time.sleep(every)
    return found


def isolated[**P, T](job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a job in a new process, so that its peak memory is its own and its threads end with it."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *args, **kwargs).result()


def peak_mib(pid: int | str = "self") -> float:
    """The most memory that a running process has had resident."""
    return _memory_mib(pid, "VmHWM")


def resident_mib(pid: int) -> float:
    """The memory that a process has resident now."""
    return _memory_mib(pid, "VmRSS")


def _memory_mib(pid: int | str, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def disk_mib(folder: Path) -> float:
    """The size of the files under a folder."""
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / MIB


def warm(files: Iterable[Path]) -> None:
    """Read files into the page cache, so that no contestant pays for the disk by going first."""
    buffer = bytearray(4 * MIB)
    for path in files:
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
