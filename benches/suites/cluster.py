"""Two nodes against one machine on the same backlog, the loss of a node, and the shards' shares of a hot page."""

import secrets
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import mean

from benches.answers import ask_tallyfold, compare
from benches.context import Bench, Results
from benches.measure import BenchError, Figures, wait_for
from benches.suites import kafka
from benches.tables import at_most, cpu_ns, figure, rate, table, targets
from benches.tallyfold import Server, Settings, Store

NODES = 2
SHARDS = 4
NAMES = {
    "single": "one machine",
    "cluster": f"{NODES} nodes, {SHARDS} shards, on the same cores",
    "hot-page": "the same nodes, one page with half of all visits",
}


def free_address() -> str:
    """A node has to know its port before it starts, in order to advertise it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def shared_settings(bench: Bench, source: str, shuffle: str) -> Settings:
    """What the nodes of a new cluster have in common."""
    return bench.broker.source(source) | {
        "cluster.shards": SHARDS,
        "cluster.topic": shuffle,
        "cluster.token": secrets.token_hex(16),
        "cluster.checkpoints": bench.scratch().as_uri(),
    }


def node_store(bench: Bench, settings: Settings) -> Store:
    """The empty data folder of one node."""
    address = free_address()
    return bench.store({**settings, "listen": address, "cluster.advertise": address})


def balanced(nodes: list[Server]) -> bool:
    """Whether every shard is served, and by no node more than by another."""
    return all(node.client.metric("tallyfold_shard_serving") == SHARDS // NODES for node in nodes)


def fail_over(lost: Server, survivor: Server, before: Figures) -> float:
    """Seconds from `kill -9` until the other node answers alone, as the two did."""
    lost.process.kill()
    killed = time.perf_counter()
    lost.process.wait()
    wait_for("the lost shards", lambda: survivor.client.poll("/v1/active?period=month"), every=0.1)
    took = time.perf_counter() - killed
    if not all(compare(before, ask_tallyfold(survivor.client)).values()):
        raise BenchError("the answers changed when a node was lost")
    return took


@contextmanager
def drained(bench: Bench, topic: str, events: int) -> Iterator[tuple[list[Server], Figures]]:
    """The nodes of a cluster that has just committed a backlog, and what that cost."""
    with bench.broker.scratch_topic() as shuffle, ExitStack() as running:
        settings = shared_settings(bench, topic, shuffle)
        nodes = [running.enter_context(node_store(bench, settings).serve()) for _ in range(NODES)]
        nodes[0].wait_events(events)
        shares = [sum(file.stat().st_size for file in bench.broker.segments(shuffle, shard)) for shard in range(SHARDS)]
        figures = {
            "events": events,
            "seconds": nodes[0].age(),
            "cpu_s": sum(node.cpu_s() for node in nodes),
            "peak_mib": sum(node.peak_mib() for node in nodes),
            "shuffled_bytes": sum(shares),
            "shard_bytes": shares,
            "skew": max(shares) / mean(shares),
        }
        yield nodes, figures


def cluster(bench: Bench) -> Figures:
    """Drain the backlog, then kill a node. Its shards replay whatever no checkpoint holds yet."""
    stream = bench.streams.reference()
    with drained(bench, bench.broker.backlog(stream), stream.shape.events) as (nodes, figures):
        wait_for("each node to serve its shards", partial(balanced, nodes), every=0.1)
        figures |= ask_tallyfold(nodes[0].client) | {"baseline": "single"}
        return figures | {"failover_s": fail_over(nodes[1], nodes[0], figures)}


def hot_page(bench: Bench) -> Figures:
    """Drain a backlog in which one page has half of all visits."""
    stream = bench.streams.named("hot-page")
    with drained(bench, bench.broker.backlog(stream, name="hot-page"), stream.shape.events) as (_, figures):
        return figures


CASES: dict[str, Callable[[Bench], Figures]] = {"single": kafka.whole, "cluster": cluster, "hot-page": hot_page}


def prepare(bench: Bench) -> None:
    """Produce the backlogs."""
    bench.broker.backlog(bench.streams.reference())
    bench.broker.backlog(bench.streams.named("hot-page"), name="hot-page")


def tables(results: Results, ids: str) -> list[str]:
    """The costs, each shard's share of the shuffle topic, and the targets."""
    of = partial(figure, results)
    rows = [(name, rate(results, case), cpu_ns(results, case), of(case, "peak_mib")) for case, name in NAMES.items()]
    shares = [
        (name, *(100 * size / of(case, "shuffled_bytes") for size in results.get(case, {}).get("shard_bytes", [])))
        for case, name in NAMES.items()
    ]
    goals = [
        at_most("CPU per event over one machine's", cpu_ns(results, "cluster") / cpu_ns(results, "single"), 1.5),
        at_most("bytes per shuffled event", of("cluster", "shuffled_bytes") / of("cluster", "events"), 48),
        at_most("a lost node's shards answer again, s", of("cluster", "failover_s"), 30),
        at_most("with a hot page, the busiest shard's bytes over the mean", of("hot-page", "skew"), 1.5),
    ]
    return [
        table(["", "million events/s", "CPU ns/event", "peak MiB"], rows),
        table(["% of the shuffled bytes", *(f"shard {shard}" for shard in range(SHARDS))], shares),
        targets(goals),
    ]
