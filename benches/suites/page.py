"""The explorer in a browser, on the store of the suite `questions`: its first load, and each view's drawing."""

from functools import partial

from benches import browser
from benches.context import Bench, Results
from benches.measure import Figures
from benches.tables import at_most, figure, table, targets


def tallyfold(bench: Bench) -> Figures:
    """Build the store, and go through the views while it is at rest."""
    store = bench.store()
    store.load(bench.streams.history())
    store.load(bench.streams.variant("recent"))
    with store.serve() as server:
        server.wait_idle()
        return browser.measure(f"http://{server.address}")


CASES = {"tallyfold": tallyfold}


def prepare(bench: Bench) -> None:
    """Generate the inputs."""
    bench.streams.history()
    bench.streams.variant("recent")


def tables(results: Results, ids: str) -> list[str]:
    """The targets, then the times that include fetching code and filling the server's cache."""
    ours = partial(figure, results, "tallyfold")
    goals = [at_most("first load, KB", ours("load_kb"), 300)]
    goals += [at_most(f"{view}, ms", ours(f"{view}_ms"), 300) for view in browser.VIEWS]
    firsts = [("first load", ours("load_ms")), *((view, ours(f"{view}_first_ms")) for view in browser.VIEWS[1:])]
    return [targets(goals), table(["", "the first time, ms"], firsts)]
