"""A funnel, revenue and sessions on the stream of the people suite, under default settings, beside ClickHouse."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import quote

from benches.answers import FIRST, LAST, Rows
from benches.context import Bench, Results
from benches.journeys import FUNNEL, FUNNEL_DAYS
from benches.measure import Figures, disk_mib, isolated, median_ms, timed
from benches.peers import clickhouse_journeys
from benches.tables import Row, at_least, at_most, figure, rate, table, targets

NAMES = {"tallyfold": "Tallyfold", "clickhouse": "ClickHouse"}
TITLES = {"funnel": "a four-step funnel", "revenue": "revenue by day", "sessions": "sessions by day"}
SPEED_UPS = {"funnel": 5, "revenue": 5, "sessions": 10}
# The last sessions run past midnight.
ALL_DAYS = f"from={FIRST}&to={LAST + timedelta(1)}"
STEPS = " then ".join(f"did({event})" for event in FUNNEL)


def reached(answer: Any) -> Rows:
    """One row, with the people at each step."""
    return [[row["people"] for row in answer["rows"]]]


def paid(answer: Any) -> Rows:
    """The cents, payments and payers of each day that has any."""
    days = enumerate(answer["rows"])
    return [[day, round(100 * row["revenue"]), row["payments"], row["payers"]] for day, row in days if row["payments"]]


def sessions(answer: Any) -> Rows:
    """The sessions of each day that has any."""
    return [[day, row["sessions"]] for day, row in enumerate(answer["rows"]) if row["sessions"]]


def session_figures(answer: Any) -> Rows:
    """Their people, views, bounces and milliseconds."""
    return [
        [day, row["people"], row["views"], row["bounces"], round(1000 * row["seconds"])]
        for day, row in enumerate(answer["rows"])
        if row["sessions"]
    ]


QUESTIONS: dict[str, tuple[str, Callable[[Any], Rows]]] = {
    "funnel": (f"funnel?{ALL_DAYS}&within={FUNNEL_DAYS}d&q={quote(STEPS)}", reached),
    "revenue": (f"revenue?{ALL_DAYS}", paid),
    "sessions": (f"sessions?{ALL_DAYS}", sessions),
}


def tallyfold(bench: Bench) -> Figures:
    """Import, then ask each question of a new server, so that its first answer finds nothing kept."""
    stream, store = bench.streams.journeys(), bench.store()
    records = stream.count_records()
    figures, _ = store.run("import", stream.path)
    figures |= {"events": records, "overall_mib": figures["peak_mib"], "answers": {}}
    with store.serve() as server:
        server.wait_idle()
        figures |= {"settle_s": server.age(), "disk_mib": disk_mib(store.data)}
        figures["overall_mib"] = max(figures["overall_mib"], server.peak_mib())
    for name, (question, read) in QUESTIONS.items():
        with store.serve() as server:
            server.wait_idle()
            ask = partial(server.client.ask, question)
            figures[f"{name}_first_ms"] = 1000 * timed(ask)[0]
            figures[f"{name}_ms"], answer = median_ms(ask)
            figures[f"{name}_mib"] = server.peak_mib()
        figures["overall_mib"] = max(figures["overall_mib"], figures[f"{name}_mib"])
        figures["answers"][name] = read(answer)
        if name == "sessions":
            figures["answers"]["session_figures"] = session_figures(answer)
    return figures


def clickhouse(bench: Bench) -> Figures:
    """Load the same file."""
    stream = bench.streams.journeys()
    figures = isolated(clickhouse_journeys.load, stream, stream.count_records(), bench.scratch())
    return figures | {"baseline": "tallyfold"}


CASES = {"tallyfold": tallyfold, "clickhouse": clickhouse}


def prepare(bench: Bench) -> None:
    """Generate the input."""
    bench.streams.journeys()


def tables(results: Results, ids: str) -> list[str]:
    """The imports, the questions, then the targets."""
    ours, theirs = (partial(figure, results, case) for case in NAMES)
    columns = {
        "settle_s": "then to settle, s",
        "peak_mib": "loading, MiB",
        "overall_mib": "peak MiB",
        "disk_mib": "disk MiB",
    }
    loads: list[Row] = [
        (name, rate(results, case), *(figure(results, case, c) for c in columns)) for case, name in NAMES.items()
    ]
    times: list[Row] = []
    goals = [at_least("import, times ClickHouse before its merges", theirs("seconds") / ours("seconds"), 3)]
    for name, title in TITLES.items():
        first, later, peer = ours(f"{name}_first_ms"), ours(f"{name}_ms"), theirs(f"{name}_ms")
        times.append((title, first, later, peer, peer / first, ours(f"{name}_mib")))
        goals.append(at_least(f"{title}, times ClickHouse", peer / later, SPEED_UPS[name]))
    goals += [
        at_most("disk, over ClickHouse's", ours("disk_mib") / theirs("disk_mib"), 0.667),
        at_most("peak memory, over ClickHouse's", ours("overall_mib") / theirs("overall_mib"), 0.25),
    ]
    return [
        table(["", "million events/s", *columns.values()], loads),
        table(
            ["", "first answer, ms", "later, ms", "ClickHouse, ms", "first, times ClickHouse", "serving, MiB"], times
        ),
        targets(goals),
    ]
