"""Every question on a year of days and over 2 million users. The last 30 days are as busy as the reference."""

import time
from functools import partial

from benches import posting
from benches.client import Client
from benches.context import Bench, Results
from benches.measure import Figures, median_ms, percentiles_ms, timed
from benches.streams import Stream
from benches.survey import some_users, survey
from benches.tables import at_least, at_most, figure, table, targets

POSTED = 200_000
LOOKUPS = 2000
LIMITS_MS = {
    **dict.fromkeys(["lifecycle", "stickiness", "segment"], 20),
    **dict.fromkeys(["leaderboard", "leaderboard of streaks", "pages"], 200),
    "scrape": 10,
    "scheduler pass": 1000,
}


def export(client: Client, stream: Stream) -> Figures:
    """Stream the ids of a month's active users."""
    took, ids = median_ms(
        partial(client.request, f"/v1/segment/users?q=active({stream.shape.start}..{stream.shape.end})")
    )
    return {"ids_per_s": 1000 * ids.count(b"\n") / took}


def lookups(client: Client, users: list[str]) -> Figures:
    """Look up different users, one a millisecond, so that they span many commits."""
    times = []
    for user in users:
        times.append(timed(partial(client.request, f"/v1/users/{user}"))[0])
        time.sleep(0.001)
    return {f"lookup_{name}": value for name, value in percentiles_ms(times).items()}


def tallyfold(bench: Bench) -> Figures:
    """Build the store, ask it at rest, then look up users while it ingests."""
    recent, store = bench.streams.variant("recent"), bench.store()
    store.load(bench.streams.history())
    store.load(recent)
    users, batches = (
        some_users(recent, LOOKUPS),
        posting.bodies(bench.streams.head(recent, bench.streams.scaled(POSTED))),
    )
    with store.serve() as server:
        figures = {"scheduler pass_ms": server.wait_idle(), "users": server.client.ask("status")["users"]}
        figures |= survey(server.client, recent, recent.shape.days) | export(server.client, recent)
        with posting.in_background(server.address, batches) as ingest:
            figures |= lookups(server.client, users)
        return figures | ingest


CASES = {"tallyfold": tallyfold}


def prepare(bench: Bench) -> None:
    """Generate the inputs."""
    bench.streams.history()
    bench.streams.head(bench.streams.variant("recent"), bench.streams.scaled(POSTED))


def tables(results: Results, ids: str) -> list[str]:
    """The figures that have a target, then the rest."""
    ours = partial(figure, results, "tallyfold")
    goals = [
        at_most("user lookup during ingest, p99 ms", ours("lookup_p99_ms"), 2),
        at_least("ids streamed, million/s", ours("ids_per_s") / 1e6, 5),
        *(at_most(f"{name}, ms", ours(f"{name}_ms"), limit) for name, limit in LIMITS_MS.items()),
    ]
    timed_ones = [name.removesuffix("_ms") for name in results.get("tallyfold", {}) if name.endswith("_ms")]
    rest = [
        ("known users", ours("users")),
        ("events posted a second during the lookups", ours("posted_per_s")),
        ("user lookup during ingest, p50 ms", ours("lookup_p50_ms")),
        *((f"{n}, ms", ours(f"{n}_ms")) for n in timed_ones if n not in LIMITS_MS and not n.startswith("lookup_")),
    ]
    return [targets(goals), table(["", "measured"], rest)]
