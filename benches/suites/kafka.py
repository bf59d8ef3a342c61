"""Drain a backlog from a real broker to committed state, and time single events on their way through."""

import os
import subprocess
from collections.abc import Callable
from functools import partial

from benches import latency
from benches.answers import ask_tallyfold
from benches.broker import PARTITIONS, ROOT
from benches.context import Bench, Results
from benches.measure import BenchError, Figures, isolated
from benches.peers import clickhouse
from benches.streams import Stream
from benches.tables import at_least, at_most, cpu_ns, figure, rate, table, targets

# ClickHouse would need minutes for the whole workload, so it and Tallyfold also meet on the start of it.
SHORT = 4_000_000
NAMES = {
    "tallyfold": "Tallyfold",
    "poll": "a loop that only polls",
    "tallyfold-short": "Tallyfold, first fifth",
    "clickhouse": "ClickHouse's Kafka engine, first fifth",
}


def drain(bench: Bench, stream: Stream, partitions: int = PARTITIONS) -> Figures:
    """From the start of a server on an empty store until every event is committed."""
    topic = bench.broker.backlog(stream, partitions)
    with bench.store(bench.broker.source(topic)).serve() as server:
        server.wait_events(stream.shape.events)
        figures = {"seconds": server.age(), "cpu_s": server.cpu_s(), "peak_mib": server.peak_mib()}
        return {"events": stream.shape.events, **figures, **ask_tallyfold(server.client)}


def whole(bench: Bench, partitions: int = PARTITIONS) -> Figures:
    """Drain the reference workload."""
    return drain(bench, bench.streams.reference(), partitions)


def poll(bench: Bench) -> Figures:
    """The ceiling: the same client library, reading every record and doing nothing with it."""
    stream = bench.streams.reference()
    arguments = [bench.broker.address, bench.broker.backlog(stream), str(stream.shape.events)]
    prebuilt = os.environ.get("TALLY_POLL")
    command = [prebuilt] if prebuilt else ["cargo", "bench", "--locked", "--quiet", "--bench", "poll", "--"]
    printed = subprocess.check_output([*command, *arguments], cwd=ROOT, text=True)
    return {"events": stream.shape.events, "seconds": float(printed.split()[-1])}


def peer(bench: Bench) -> Figures:
    """ClickHouse on the short backlog."""
    stream = bench.sample(SHORT)
    topic = bench.broker.backlog(stream)
    figures = isolated(clickhouse.consume, bench.broker.address, topic, stream.shape, bench.scratch())
    return figures | {"baseline": "tallyfold-short"}


def visible(bench: Bench) -> Figures:
    """Produce to visible, at half the rate at which the backlog was last drained."""
    peak = 1e6 * rate(bench.results("kafka"), "tallyfold")
    if not peak > 0:
        raise BenchError("the case `tallyfold` has to run first, to find the peak rate")
    with bench.broker.scratch_topic() as topic:
        # Replayed records would otherwise be as old as the backlog, and be taken for one.
        bench.broker.create(topic, PARTITIONS, stamp="LogAppendTime")
        with bench.store(bench.broker.source(topic)).serve() as server:
            return latency.measure(bench.broker, topic, server, bench.streams.reference(), peak / 2)


CASES: dict[str, Callable[[Bench], Figures]] = {
    "tallyfold": whole,
    "poll": poll,
    "tallyfold-short": lambda bench: drain(bench, bench.sample(SHORT)),
    "clickhouse": peer,
    "latency": visible,
}


def prepare(bench: Bench) -> None:
    """Produce the backlogs."""
    for stream in (bench.streams.reference(), bench.sample(SHORT)):
        bench.broker.backlog(stream)


def tables(results: Results, ids: str) -> list[str]:
    """Rates, latency and ratios."""
    speed, live = partial(rate, results), partial(figure, results, "latency")
    rows = [
        (name, speed(case), cpu_ns(results, case), figure(results, case, "peak_mib")) for case, name in NAMES.items()
    ]
    return [
        table(["", "million events/s", "CPU ns/event", "peak MiB"], rows),
        table(
            ["", "million events/s asked", "reached", "p50, ms", "p99, ms"],
            [("produce to visible", live("asked_per_s") / 1e6, speed("latency"), live("p50_ms"), live("p99_ms"))],
        ),
        targets(
            [
                at_least("backlog, times ClickHouse", speed("tallyfold-short") / speed("clickhouse"), 6),
                at_least("backlog, of the loop that only polls", speed("tallyfold") / speed("poll"), 0.6),
                at_most("produce to visible, p99 ms", live("p99_ms"), 500),
                at_least("rate reached meanwhile, of that asked", 1e6 * speed("latency") / live("asked_per_s"), 0.95),
            ]
        ),
    ]
