"""Count people in a stream with guests, links, repeats and a trait, beside ClickHouse."""

import itertools
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

from benches.answers import DAYS, FIRST, LAST, triangle
from benches.client import Client
from benches.context import Bench, Results
from benches.journeys import CHANNELS
from benches.measure import BenchError, Figures, disk_mib, isolated, median_ms, timed
from benches.peers import clickhouse_people
from benches.tables import Row, at_least, at_most, figure, rate, table, targets

NAMES = {"tallyfold": "Tallyfold", "clickhouse": "ClickHouse"}
TITLES = {
    "dau_people": "people by day",
    "retention_people": "retention of people",
    "retention_users": "retention of users",
    "channels": "the month's people by channel",
}
MONTH = f"from={FIRST}&to={LAST}"
ROUNDS = 50
LINKS_A_POST = 100
LINKS = len(TITLES) * ROUNDS * LINKS_A_POST


def by_day(answer: Any) -> list[int]:
    """A count for each row."""
    return [row["users"] for row in answer["rows"]]


def by_channel(answer: Any) -> list[int]:
    """A count for each of `CHANNELS`."""
    people = {row["value"]: row["users"] for row in answer["rows"]}
    return [people.get(channel, 0) for channel in CHANNELS]


QUESTIONS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "dau_people": (f"active?{MONTH}&who=people", by_day),
    "retention_people": (f"retention?{MONTH}&periods={DAYS - 1}&who=people", triangle),
    "retention_users": (f"retention?{MONTH}&periods={DAYS - 1}&who=users", triangle),
    "channels": (f"active?{MONTH}&period=month&by=trait:channel&who=people", by_channel),
}


def while_linking(client: Client, sign_ups: list[bytes]) -> Figures:
    """Time each question straight after POSTs of links, so that no answer finds its sets up to date."""
    size = max(1, len(sign_ups) // (len(QUESTIONS) * ROUNDS))
    posts = itertools.batched(sign_ups, size, strict=False)
    figures, expected = {}, client.ask("status")["links"]
    for name, (question, _) in QUESTIONS.items():
        client.ask(question)
        times = []
        for lines in itertools.islice(posts, ROUNDS):
            client.post_events(b"".join(lines))
            expected += len(lines)
            times.append(timed(partial(client.ask, question))[0])
        figures[f"{name}_linking_ms"] = 1000 * statistics.median(times)
    if (links := client.ask("status")["links"]) != expected:
        raise BenchError(f"{expected} ids should be linked, but {links} are")
    return figures


def tallyfold(bench: Bench) -> Figures:
    """Import, ask each question of a new server, and only then add links, which change the answers."""
    stream, store = bench.streams.journeys(), bench.store({"traits.channel": "first"})
    sign_ups = bench.streams.sign_ups(LINKS).read_bytes().splitlines(keepends=True)
    records = stream.count_records()
    figures, _ = store.run("import", stream.path)
    figures |= {"events": records, "disk_mib": disk_mib(store.data), "answers": {}}
    for name, (question, read) in QUESTIONS.items():
        with store.serve() as server:
            server.wait_idle()
            ask = partial(server.client.ask, question)
            figures[f"{name}_first_ms"] = 1000 * timed(ask)[0]
            figures[f"{name}_ms"], answer = median_ms(ask)
            figures["answers"][name] = read(answer)
    with store.serve() as server:
        server.wait_idle()
        figures["answers"]["events"] = server.client.ask("status")["events"]
        return figures | while_linking(server.client, sign_ups) | {"serving_mib": server.peak_mib()}


def clickhouse(bench: Bench) -> Figures:
    """Load the same file. It gets no further links."""
    stream = bench.streams.journeys()
    figures = isolated(clickhouse_people.load, stream, stream.count_records(), bench.scratch())
    return figures | {"baseline": "tallyfold"}


CASES = {"tallyfold": tallyfold, "clickhouse": clickhouse}


def prepare(bench: Bench) -> None:
    """Generate the inputs."""
    bench.streams.sign_ups(LINKS)


def tables(results: Results, ids: str) -> list[str]:
    """The imports, the questions, then the targets."""
    ours, theirs = (partial(figure, results, case) for case in NAMES)
    columns = {
        "settle_s": "then to settle, s",
        "peak_mib": "peak MiB",
        "serving_mib": "serving, MiB",
        "disk_mib": "disk MiB",
    }
    loads: list[Row] = [
        (name, rate(results, case), *(figure(results, case, c) for c in columns)) for case, name in NAMES.items()
    ]
    times: list[Row] = [
        (title, ours(f"{name}_first_ms"), ours(f"{name}_ms"), ours(f"{name}_linking_ms"), theirs(f"{name}_ms"))
        for name, title in TITLES.items()
    ]
    speed_up = theirs("dau_people_ms") / ours("dau_people_linking_ms")
    goals = [
        at_least("people by day while links arrive, times ClickHouse", speed_up, 20),
        at_most("retention of people, time over users'", ours("retention_people_ms") / ours("retention_users_ms"), 3),
    ]
    return [
        table(["", "million events/s", *columns.values()], loads),
        table(["ms", "first answer", "at rest", "while links arrive", "ClickHouse, at rest"], times),
        targets(goals),
    ]
