"""Run the commands that read a whole store, and see whether their memory grows with it."""

from functools import partial

from benches.context import Bench, Results
from benches.measure import Figures, disk_mib
from benches.suites import cluster
from benches.tables import Row, at_most, figure, table, targets
from benches.tallyfold import Store

NAMES = {"small": "small store", "more-events": "5x events", "more-users": "5x users"}
COMMANDS = ["backup", "check", "export", "reshard"]


def reshard(bench: Bench, store: Store) -> Figures:
    """Turn a store into the checkpoints of a new cluster."""
    with bench.broker.scratch_topic() as source, bench.broker.scratch_topic() as shuffle:
        node = cluster.node_store(bench, cluster.shared_settings(bench, source, shuffle))
        return node.run("reshard", "--from-store", store.data)[0]


def upkeep(case: str, bench: Bench) -> Figures:
    """Import, and let a server finish the compaction so that no command pays for it. Then run each on its own."""
    store = bench.store()
    events = store.load(bench.streams.named(case))["events"]
    with store.serve() as server:
        server.wait_ready()
        server.wait_idle()
        users = server.client.ask("status")["users"]
    figures = {"events": events, "users": users, "disk_mib": disk_mib(store.data)}
    costs = {
        "backup": store.run("backup", bench.scratch())[0],
        "check": store.run("check", "--offline")[0],
        "export": store.run("export", bench.scratch() / "rows.parquet")[0],
        "reshard": reshard(bench, store),
    }
    return figures | {f"{command}_{name}": value for command, cost in costs.items() for name, value in cost.items()}


CASES = {case: partial(upkeep, case) for case in NAMES}


def prepare(bench: Bench) -> None:
    """Generate the inputs."""
    for case in NAMES:
        bench.streams.named(case)


def tables(results: Results, ids: str) -> list[str]:
    """Each store's size and costs, then the growth of memory."""
    of = partial(figure, results)

    def growth(case: str, command: str) -> float:
        return of(case, f"{command}_peak_mib") / of("small", f"{command}_peak_mib")

    labels = {"events": "events", "users": "known users", "disk_mib": "disk MiB"}
    labels |= {f"{command}_peak_mib": f"`{command}`, peak MiB" for command in COMMANDS}
    labels |= {f"{command}_seconds": f"`{command}`, s" for command in COMMANDS}
    rows: list[Row] = [[label, *(of(case, name) for case in NAMES)] for name, label in labels.items()]
    goals = [
        at_most(f"{name}: peak memory of `{command}` over the small store's", growth(case, command), 1.5)
        for case, name in NAMES.items()
        if case != "small"
        for command in COMMANDS
    ]
    return [table(["", *NAMES.values()], rows), targets(goals)]
