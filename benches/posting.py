"""`POST /v1/events` with bodies built beforehand."""

import itertools
import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event

from benches.client import Client
from benches.measure import BenchError, Figures, wait_for
from benches.streams import Stream

BATCH = 1000


def bodies(stream: Stream) -> list[bytes]:
    """A stream in batches."""
    with stream.path.open("rb") as lines:
        return list(iter(lambda: b"".join(itertools.islice(lines, BATCH)), b""))


def post(address: str, take: Callable[[], bytes | None]) -> int:
    """Send bodies over one connection until there are no more, and return how many events they held."""
    client, events = Client(address), 0
    while body := take():
        answer = client.post_events(body)
        if answer["rejected"]:
            raise BenchError(f"events were rejected: {answer}")
        events += answer["accepted"]
    return events


def post_all(address: str, batches: list[bytes], connections: int) -> int:
    """Send every batch once, in order, each on whichever connection is free."""
    remaining = iter(batches)
    with ThreadPoolExecutor(connections) as pool:
        return sum(pool.map(lambda _: post(address, lambda: next(remaining, None)), range(connections)))


def post_until(address: str, batches: list[bytes], begun: Event, done: Event, rate: Synchronized[float]) -> None:
    """Post back to back, and leave the events a second in `rate`."""
    endless, started = itertools.cycle(batches), time.perf_counter()
    begun.set()
    rate.value = post(address, lambda: None if done.is_set() else next(endless)) / (time.perf_counter() - started)


@contextmanager
def in_background(address: str, batches: list[bytes]) -> Iterator[Figures]:
    """Post until the block ends, from a process of its own, so that the block never waits for Python's lock."""
    spawn = multiprocessing.get_context("spawn")
    begun, done, rate = spawn.Event(), spawn.Event(), spawn.Value("d")
    poster = spawn.Process(target=post_until, args=(address, batches, begun, done, rate))
    poster.start()
    figures: Figures = {}
    try:
        wait_for("the poster", begun.is_set)
        yield figures
    finally:
        done.set()
        poster.join()
    if poster.exitcode:
        raise BenchError(f"the poster exited with {poster.exitcode}")
    figures["posted_per_s"] = rate.value
