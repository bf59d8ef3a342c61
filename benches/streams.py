"""The benchmark's input files, generated on first use and kept in the work folder."""

import gzip
import itertools
import os
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path

from benches import journeys, rewrite
from benches.measure import MIB, isolated, say
from benches.workload import Shape, run_sql, statements

# The scheduler's gauges look back from the clock, so an old stream would give it nothing to do.
STALE = timedelta(days=2)
RECENT = Shape(quick=True)
SECOND = Shape(events=10_000_000, users=1_200_000, days=45, pages=30_000, quick=True)
VARIANTS = {
    "recent": RECENT,
    "users": replace(RECENT, events=30_000_000, users=20_000_000, everyone=True),
    "years": replace(RECENT, days=3 * 365),
    # 1.14 million visits a day, spread over 5 million pages, reach a million of them.
    "pages": replace(RECENT, days=7, pages=5_000_000, flat_pages=True),
    "dimensions": replace(RECENT, more_dimensions=True),
}
SMALL = Shape(events=3_000_000, users=400_000, quick=True, everyone=True)
SHAPES = {
    "hot-page": Shape(events=4_000_000, users=400_000, quick=True, hot_page=True),
    "small": SMALL,
    "more-events": replace(SMALL, events=5 * SMALL.events),
    "more-users": replace(SMALL, users=5 * SMALL.users),
}


@dataclass(frozen=True)
class Stream:
    """A file of events."""

    path: Path
    shape: Shape

    def count_records(self) -> int:
        """Its lines. Reading them also brings it into the page cache."""
        with self.path.open("rb") as file:
            return sum(block.count(b"\n") for block in iter(partial(file.read, 4 * MIB), b""))


def cached(path: Path, write: Callable[[Path], object]) -> Path:
    """Write a file unless it exists. An interrupted run leaves nothing under the final name."""
    if not path.exists():
        say(f"generating {path.name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f"unfinished-{path.name}")
        write(unfinished)
        # Otherwise the kernel writes it out in the middle of somebody's timed run.
        with unfinished.open("rb") as file:
            os.fsync(file.fileno())
        unfinished.rename(path)
    return path


class Streams:
    """Every input, for one kind of id and one scale."""

    def __init__(self, folder: Path, ids: str, scale: float) -> None:
        self.folder, self.ids, self.scale = folder, ids, scale

    def scaled(self, count: int) -> int:
        """A full-size count at this scale."""
        return max(1, round(count * self.scale))

    def reference(self) -> Stream:
        """The workload on which the peers are compared."""
        return self._generate(self.folder / "reference.jsonl", Shape())

    def second(self) -> Stream:
        """Another shape on which they are compared, with more days and pages."""
        return self._generate(self.folder / "second.jsonl", SECOND)

    def named(self, name: str) -> Stream:
        """One of `SHAPES`. It has the days of the reference workload."""
        return self._generate(self.folder / f"{name}.jsonl", SHAPES[name])

    def variant(self, name: str) -> Stream:
        """One of `VARIANTS`, or `recent` in one of `rewrite.ORDERS`. It ends today."""
        path = self._dated / f"{name}.jsonl"
        if name in rewrite.ORDERS:
            recent = self.variant("recent")
            return Stream(self._from_sql(path, partial(rewrite.reordered, recent.path, name)), recent.shape)
        shape = VARIANTS[name]
        return self._generate(path, replace(shape, start=self._ending_now(shape.days)))

    def history(self) -> Stream:
        """The 335 days before `recent`, in which all but its busiest users, and some others, were first seen."""
        first_user = self.scaled(RECENT.users // 10)
        shape = replace(RECENT, events=6_000_000, days=365 - RECENT.days, everyone=True, first_user=first_user)
        return self._generate(self._dated / "history.jsonl", replace(shape, start=self._ending_now(365)))

    def journeys(self) -> Stream:
        """Guests who sign up, with retries and a trait. Its shape gives the number of events only roughly."""
        shape = replace(journeys.SHAPE, quick=self.scale > 1)
        return self._generate(self.folder / "journeys.jsonl", shape, journeys.statements)

    def sign_ups(self, count: int) -> Path:
        """Events that link up to so many of the guests who have no link in `journeys`."""
        source = self.journeys()
        path = source.path.with_stem(f"sign-ups-{count}")
        return self._from_sql(path, partial(journeys.sign_ups, source.path, source.shape, count))

    def head(self, source: Stream, events: int) -> Stream:
        """The first lines of a stream."""

        def write(path: Path) -> None:
            with source.path.open("rb") as lines, path.open("wb") as out:
                out.writelines(itertools.islice(lines, events))

        path = cached(source.path.with_stem(f"{source.path.stem}-{events}"), write)
        return Stream(path, replace(source.shape, events=events))

    def saved_as(self, source: Stream, form: str) -> Stream:
        """A stream as `gz` or `zip`, or in one of `rewrite.LINES` or `rewrite.FORMATS`."""

        def compress(path: Path) -> None:
            with source.path.open("rb") as plain, gzip.open(path, "wb", compresslevel=6) as out:
                shutil.copyfileobj(plain, out)

        def archive(path: Path) -> None:
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
                out.write(source.path, source.path.name)

        if form == "gz":
            path = cached(source.path.with_suffix(".jsonl.gz"), compress)
        elif form == "zip":
            path = cached(source.path.with_suffix(".zip"), archive)
        elif form in rewrite.LINES:
            sql = partial(rewrite.as_lines, source.path, self.ids, form)
            path = self._from_sql(source.path.with_suffix(f".{form}.txt"), sql)
        else:
            sql = partial(rewrite.as_table, source.path, self.ids, form)
            path = self._from_sql(source.path.with_suffix(f".{form}"), sql)
        return Stream(path, source.shape)

    @cached_property
    def _dated(self) -> Path:
        today = datetime.now(UTC).date()
        for folder in self.folder.glob("????-??-??"):
            if today - date.fromisoformat(folder.name) <= STALE:
                return folder
            shutil.rmtree(folder)
        return self.folder / str(today)

    def _ending_now(self, days: int) -> date:
        return date.fromisoformat(self._dated.name) - timedelta(days - 1)

    def _generate(self, path: Path, full: Shape, sql: Callable[[Shape, Path], str] = statements) -> Stream:
        shape = replace(full, events=self.scaled(full.events), users=self.scaled(full.users), ids=self.ids)
        return Stream(self._from_sql(path, partial(sql, shape)), shape)

    def _from_sql(self, path: Path, sql: Callable[[Path], str]) -> Path:
        return cached(path, lambda target: isolated(run_sql, sql(target), self.folder / "spill"))
