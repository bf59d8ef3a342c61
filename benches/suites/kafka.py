"""Drain a backlog from a real broker to committed state, and time single events on their way through."""

import os
import subprocess
from collections.abc import Callable, Mapping
from functools import partial

from benches import latency
from benches.answers import ask_tallyfold, compare
from benches.broker import PARTITIONS, ROOT
from benches.context import Bench, Results
from benches.measure import ROUNDS, BenchError, Figures, isolated, medians
from benches.peers import clickhouse
from benches.tables import at_least, at_most, cpu_ns, figure, rate, table, targets
from benches.tallyfold import Settings

# ClickHouse would need minutes for the whole workload, so it and Tallyfold also meet on the start of it.
SHORT = 4_000_000
NAMES = {
    "tallyfold": "Tallyfold",
    "poll": "a loop that only polls",
    "tallyfold-short": "Tallyfold, first fifth",
    "clickhouse": "ClickHouse's Kafka engine, first fifth",
}


def drain(bench: Bench, topic: str, events: int, settings: Settings | None = None) -> Figures:
    """From the start of a server on an empty store until every event is committed."""
    with bench.store({**bench.broker.source(topic), **(settings or {})}).serve() as server:
        server.wait_events(events)
        figures = {"seconds": server.age(), "cpu_s": server.cpu_s(), "peak_mib": server.peak_mib()}
        return {"events": events, **figures, **ask_tallyfold(server.client)}


def in_turns(drains: Mapping[str, Callable[[], Figures]]) -> Results:
    """The medians of each drain. The first also runs untimed, to warm the broker's JVM and give the answers for all."""
    first = next(iter(drains))
    expected = drains[first]()
    rounds = {name: list[Figures]() for name in drains}
    for _ in range(ROUNDS):
        for name, run in drains.items():
            figures = run()
            if differing := [answer for answer, equal in compare(expected, figures).items() if not equal]:
                raise BenchError(f"{name} differs from {first} in {', '.join(differing)}")
            rounds[name].append(figures)
    return {name: medians(figures) for name, figures in rounds.items()}


def whole(bench: Bench, partitions: int = PARTITIONS) -> Figures:
    """Drain the reference workload."""
    stream = bench.streams.reference()
    return drain(bench, bench.broker.backlog(stream, partitions), stream.shape.events)


def poll(bench: Bench) -> Figures:
    """The ceiling: the same client library, reading every record and doing nothing with it."""
    stream = bench.streams.reference()
    arguments = [bench.broker.address, bench.broker.backlog(stream), str(stream.shape.events)]
    prebuilt = os.environ.get("TALLY_POLL")
    command = [prebuilt] if prebuilt else ["cargo", "bench", "--locked", "--quiet", "--bench", "poll", "--"]
    printed = subprocess.check_output([*command, *arguments], cwd=ROOT, text=True)
    return {"events": stream.shape.events, "seconds": float(printed.split()[-1])}


def short(bench: Bench) -> Figures:
    """Tallyfold and ClickHouse on the short backlog."""
    stream = bench.sample(SHORT)
    topic = bench.broker.backlog(stream)

    def peer() -> Figures:
        return isolated(clickhouse.consume, bench.broker.address, topic, stream.shape, bench.scratch())

    drains = in_turns({"tallyfold-short": partial(drain, bench, topic, stream.shape.events), "clickhouse": peer})
    return {"drains": drains, "version": drains["clickhouse"]["version"]}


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
    "short": short,
    "latency": visible,
}


def prepare(bench: Bench) -> None:
    """Produce the backlogs."""
    for stream in (bench.streams.reference(), bench.sample(SHORT)):
        bench.broker.backlog(stream)


def tables(results: Results, ids: str) -> list[str]:
    """Rates, latency and ratios."""
    results = results | results.get("short", {}).get("drains", {})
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
