"""The suites. Each is a module with the members of `Suite`."""

from collections.abc import Callable, Mapping
from typing import Protocol

from benches.context import Bench, Results
from benches.measure import Figures
from benches.suites import (
    checkins,
    cluster,
    formats,
    guests,
    inputs,
    journeys,
    kafka,
    load,
    page,
    people,
    post,
    questions,
    schemas,
    upkeep,
    wide,
)


class Suite(Protocol):
    """Cases that are measured one at a time and reported together."""

    @property
    def CASES(self) -> Mapping[str, Callable[[Bench], Figures]]:
        """What can be run, by name. A case with a `baseline` figure must give that case's exact answers."""

    def prepare(self, bench: Bench) -> None:
        """Generate the inputs ahead of time."""

    def tables(self, results: Results, ids: str) -> list[str]:
        """Whatever has been measured, as Markdown."""


SUITES: dict[str, Suite] = {
    "load": load,
    "formats": formats,
    "post": post,
    "kafka": kafka,
    "schemas": schemas,
    "questions": questions,
    "inputs": inputs,
    "wide": wide,
    "people": people,
    "journeys": journeys,
    "guests": guests,
    "checkins": checkins,
    "cluster": cluster,
    "upkeep": upkeep,
    "page": page,
}
