"""Import another shape in four formats, taking turns with the peers, and give the median of the rounds."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benches.context import Bench, Results
from benches.measure import ROUNDS, BenchError, Figures, isolated, medians, warm
from benches.peers import clickhouse, duck
from benches.streams import Stream
from benches.tables import Row, at_least, cpu_ns, figure, table, targets

NAMES = {"json": "JSON Lines", "gz": "gzip", "csv": "CSV", "parquet": "Parquet"}
PEERS: dict[str, Callable[[Stream, Path], Figures]] = {"clickhouse": clickhouse.only_load, "duckdb": duck.only_load}


def stream_of(form: str, bench: Bench) -> Stream:
    """The file for a case."""
    plain = bench.streams.second()
    return plain if form == "json" else bench.streams.saved_as(plain, form)


def compare(form: str, bench: Bench) -> Figures:
    """In turns, so that a machine whose speed drifts is as slow for one as for the other."""
    stream = stream_of(form, bench)
    warm([stream.path])
    ours, theirs = [], {peer: list[float]() for peer in PEERS}
    for _ in range(ROUNDS):
        store = bench.store()
        ours.append(store.load(stream))
        users = store.run("query", "status", "--format", "json")[1]
        shutil.rmtree(store.data)
        for peer, load in PEERS.items():
            folder = bench.scratch()
            figures = isolated(load, stream, folder)
            shutil.rmtree(folder)
            theirs[peer].append(figures["seconds"])
            if f'"users":{figures["users"]},' not in users:
                raise BenchError(f"{peer} has {figures['users']} users, and Tallyfold says {users}")
    return medians(ours) | {f"{peer}_s": median(seconds) for peer, seconds in theirs.items()}


CASES = {form: partial(compare, form) for form in NAMES}


def prepare(bench: Bench) -> None:
    """Generate the inputs."""
    for form in NAMES:
        stream_of(form, bench)


def tables(results: Results, ids: str) -> list[str]:
    """Everybody's seconds, then the ratios."""
    of = partial(figure, results)
    rows: list[Row] = []
    goals = []
    for form, name in NAMES.items():
        peers = [of(form, f"{peer}_s") for peer in PEERS]
        rows.append((name, of(form, "seconds"), *peers, cpu_ns(results, form), of(form, "peak_mib")))
        ratio = min(peers) / of(form, "seconds")
        goals.append(at_least(f"{name}, times the fastest peer", ratio, 1.5 if form == "parquet" else 3))
    return [table(["", "Tallyfold, s", "ClickHouse, s", "DuckDB, s", "CPU ns/event", "peak MiB"], rows), targets(goals)]
