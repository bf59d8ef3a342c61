"""The questions that Tallyfold and its peers share, with every answer brought to one form for comparing.

A `dau` is a count a day, `mau` and `uv` are one count, and a retention is a triangle: a row a cohort, a cell an age.
`channels` is a count for each of `CHANNELS`. A `funnel`, `revenue` or `sessions` is the peer's rows as they are.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from benches.client import Client
from benches.journeys import CHANNELS
from benches.measure import Figures, median_ms
from benches.workload import Shape

TITLES = {
    "dau": "DAU trend",
    "mau": "MAU",
    "retention": "retention of new users",
    "retention_active": "retention of active users",
    "uv": "month's UV",
}
ESTIMATES = {"uv"}
FIRST, LAST, DAYS = Shape().start, Shape().end, Shape().days
Rows = Sequence[Sequence[int]]


def from_rows(name: str, rows: Rows) -> Any:
    """A peer's rows: (count), (day or channel, count) or (cohort's day, age, count), with days counted from `FIRST`."""
    if name in ("funnel", "revenue", "sessions"):
        return rows
    counts = {tuple(row[:-1]): row[-1] for row in rows}
    if name.startswith("dau"):
        return [counts.get((day,), 0) for day in range(DAYS)]
    if name == "channels":
        return [counts.get((index,), 0) for index in range(len(CHANNELS))]
    if name.startswith("retention"):
        return [[counts.get((day, age), 0) for age in range(DAYS - day)] for day in range(DAYS)]
    return counts[()]


def ask_peer(run: Callable[[str], Rows], questions: Mapping[str, str]) -> Figures:
    """Time a peer's SQL."""
    timings = {name: median_ms(partial(run, sql)) for name, sql in questions.items()}
    return _figures((name, took, from_rows(name, rows)) for name, (took, rows) in timings.items())


def triangle(answer: Any) -> Any:
    """Tallyfold's retention, without the cells after `LAST`. Its `null` after the newest event is a peer's 0."""
    return [[count or 0 for count in row["retained"][: DAYS - day]] for day, row in enumerate(answer["rows"])]


def ask_tallyfold(client: Client) -> Figures:
    """Time the same questions through HTTP."""
    month = f"from={FIRST}&to={LAST}"
    retention = f"retention?{month}&periods={DAYS - 1}"

    def ask(name: str, question: str, read: Callable[[Any], Any]) -> tuple[str, float, Any]:
        took, answer = median_ms(lambda: client.ask(question))
        return name, took, read(answer)

    return _figures([
        ask("dau", f"active?{month}", lambda answer: [row["users"] for row in answer["rows"]]),
        ask("mau", f"active?{month}&period=month", lambda answer: answer["total"]["users"]),
        ask("retention", retention, triangle),
        ask("retention_active", f"{retention}&cohort=active", triangle),
        ask("uv", f"uniques?{month}&period=month", lambda answer: answer["total"]["uniques"]),
    ])  # fmt: skip


def compare(ours: Figures, theirs: Figures) -> dict[str, bool]:
    """Whether each exact answer that both cases gave is equal."""
    mine, others = ours.get("answers", {}), theirs.get("answers", {})
    return {name: mine[name] == others[name] for name in mine if name in others and name not in ESTIMATES}


def _figures(asked: Iterable[tuple[str, float, Any]]) -> Figures:
    figures: Figures = {"answers": {}}
    for name, took, answer in asked:
        figures[f"{name}_ms"], figures["answers"][name] = took, answer
    return figures
