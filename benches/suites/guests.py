"""Pipe in 50 million guests over the last 30 days, then serve them. Most are seen once, and a few sign up."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

from benches.context import Bench, Results
from benches.measure import BenchError, Figures, disk_mib, resident_mib, timed
from benches.tables import at_most, figure, rate, table, targets
from benches.workload import PLATFORMS

GUESTS = 50_000_000
DAYS = 30
#: So many guests arrive in the same second.
WAVE = 1000


def wave_template(ids: str) -> bytes:
    """A wave's lines, with `<TS>`, `<NEW>` and `<OLD>` to fill in. That is far cheaper than making each line."""

    def line(wave: str, place: int, event: str, more: str = "") -> str:
        guest, platform = f"{wave}-0000-4000-8000-{place:012}", PLATFORMS[place % len(PLATFORMS)]
        return f'{{"ts":"<TS>","guest_id":"{guest}","event":"{event}","platform":"{platform}"{more}}}\n'

    user = "<OLD>-0000-4000-9000-{:012}" if ids == "uuid" else "1<OLD>{:03}"
    lines = [line("<NEW>", place, "view") for place in range(WAVE)]
    lines += [line("<OLD>", place, "view") for place in range(1, WAVE, 10)]
    lines += [line("<OLD>", place, "sign_up", f',"user_id":"{user.format(place)}"') for place in range(1, WAVE, 50)]
    return "".join(lines).encode()


def waves(count: int, ids: str) -> Iterator[bytes]:
    """The stream. Those who come back are from any earlier wave, so most are no longer in memory."""
    template, now = wave_template(ids), datetime.now(UTC)
    for wave in range(count):
        moment = now - timedelta(DAYS) * (1 - wave / count)
        earlier = wave * 2654435761 % 2**32 * wave >> 32
        text = template.replace(b"<TS>", f"{moment:%FT%TZ}".encode())
        yield text.replace(b"<NEW>", b"%08d" % wave).replace(b"<OLD>", b"%08d" % earlier)


def feed(descriptor: int, blocks: Iterator[bytes]) -> None:
    """Write to a pipe, and close it."""
    with open(descriptor, "wb") as pipe:
        pipe.writelines(blocks)


def tallyfold(bench: Bench) -> Figures:
    """Import from a pipe, then have a server run its scheduler, take an event and answer about all the days."""
    count, store = bench.streams.scaled(GUESTS // WAVE), bench.store()
    reading, writing = os.pipe()
    with ThreadPoolExecutor(1) as pool, open(reading, "rb") as pipe:
        fed = pool.submit(feed, writing, waves(count, bench.ids))
        figures, _ = store.run("import", "-", stdin=pipe)
    fed.result()
    figures["disk_mib"] = disk_mib(store.data)
    with store.serve() as server:
        figures["ready_s"] = server.wait_ready()
        figures["ready_mib"] = resident_mib(server.process.pid)
        figures["scheduler_ms"] = server.wait_idle()
        status = server.client.ask("status")
        if status["guests"] != count * WAVE:
            raise BenchError(f"{count * WAVE} guests were sent, but the store has {status['guests']}")
        server.client.post_events(f'{{"ts":"{datetime.now(UTC):%FT%TZ}","guest_id":"latecomer"}}'.encode())
        figures["people_ms"] = 1000 * timed(partial(server.client.ask, f"active?from=-{DAYS}d&who=people"))[0]
        memory = {"resident_mib": resident_mib(server.process.pid), "serving_mib": server.peak_mib()}
    return figures | memory | {"events": status["events"], "guests": status["guests"]}


CASES = {"tallyfold": tallyfold}


def prepare(bench: Bench) -> None:
    """The input is made as it is read."""


def tables(results: Results, ids: str) -> list[str]:
    """The figures that have a target, then the rest."""
    ours = partial(figure, results, "tallyfold")
    goals = [
        at_most("import, peak MiB", ours("peak_mib"), 1024),
        at_most("server, peak MiB", ours("serving_mib"), 1024),
        at_most("start to ready, s", ours("ready_s"), 3),
    ]
    rest = [
        ("million guests", ours("guests") / 1e6),
        ("import, million events/s", rate(results, "tallyfold")),
        ("disk MiB", ours("disk_mib")),
        ("resident MiB when ready", ours("ready_mib")),
        ("resident MiB after the scheduler, a POST and a question", ours("resident_mib")),
        ("first scheduler pass, ms", ours("scheduler_ms")),
        ("people by day, first answer, ms", ours("people_ms")),
    ]
    return [targets(goals), table(["", "measured"], rest)]
