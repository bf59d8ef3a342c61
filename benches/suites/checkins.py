"""Durable check-ins from many connections, beside Redis, and a year of a million users moved over from it."""

import hashlib
import random
import re
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

import hiredis

from benches.context import Bench, Results
from benches.exchange import Connections
from benches.measure import BenchError, Figures, disk_mib
from benches.peers import redis_server
from benches.tables import Row, at_least, at_most, figure, rate, table, targets

TARGET_PER_S = 10_000
CONNECTIONS = 128
SECONDS = 10
#: Each user checks in once: these to warm up, these at half the target, and of the last as many as there is time for.
PHASES = (2000, SECONDS * TARGET_PER_S // 2, 250_000)
MOVED_USERS = 1_000_000
YEAR, DAYS = 2025, 365
RULE = {"event": "checkin", "every": 7, "kind": "coins", "amount": 10, "from": f"{YEAR + 1}-01-01"}

pack: Callable[..., bytes] = hiredis.pack_command


def user_id(number: int, ids: str) -> str:
    """Of the kind that was asked for."""
    return str(uuid.UUID(bytes=hashlib.md5(b"%d" % number).digest())) if ids == "uuid" else str(number + 1)


def users(bench: Bench) -> list[str]:
    """Those of all the phases."""
    return [user_id(number, bench.ids) for number in range(sum(map(bench.streams.scaled, PHASES)))]


def check_in(bench: Bench, address: str, requests: list[bytes], success: bytes) -> Figures:
    """Go through the phases."""
    warm, paced, most = map(bench.streams.scaled, PHASES)
    with Connections(address, CONNECTIONS, success) as connections:
        connections.send(requests[:warm], SECONDS)
        steady = connections.send(requests[warm:][:paced], 2 * SECONDS, TARGET_PER_S / 2)
        full = connections.send(requests[-most:], SECONDS)
    return {
        "per_s": full["per_s"],
        "client_us": 1e6 * full["client_cpu_s"] / full["requests"],
        "steady_per_s": steady["per_s"],
        "p50_ms": steady["p50_ms"],
        "p99_ms": steady["p99_ms"],
    }


def tallyfold(bench: Bench) -> Figures:
    """The users have streaks of up to six days, so every seventh check-in earns a reward."""
    store, everybody, today = bench.store({"rewards": [RULE]}), users(bench), datetime.now(UTC).date()
    days, history = [str(today - timedelta(ago)) for ago in range(1, 7)], store.folder / "history.jsonl"
    with history.open("w") as lines:
        for number, user in enumerate(everybody):
            lines.writelines(f'{{"ts":"{day}","user_id":"{user}","event":"checkin"}}\n' for day in days[: number % 7])
    store.run("import", history)
    with store.serve() as server:
        server.wait_idle()
        request = f"POST /v1/users/{{}}/checkin HTTP/1.1\r\nHost: {server.address}\r\nContent-Length: 0\r\n\r\n"
        requests = [request.format(user).encode() for user in everybody]
        return check_in(bench, server.address, requests, b'"first_today":true}')


def redis(bench: Bench) -> Figures:
    """Only the `SETBIT`, which says whether it was the first, and nothing of streaks or rewards."""
    requests = [pack(("SETBIT", f"sign:{user}:{YEAR}", 100, 1)) for user in users(bench)]
    with redis_server.running(bench.scratch(), "--appendonly", "yes", "--appendfsync", "always") as server:
        return check_in(bench, server.address, requests, b":0\r\n") | {"version": server.version()}


def years(count: int) -> Iterator[int]:
    """A bit for each day, of which 19 in 64 are set."""
    draw = partial(random.Random(1).getrandbits, DAYS)
    for _ in range(count):
        yield draw() & (draw() | draw() & draw() & (draw() | draw()))


def move(bench: Bench) -> Figures:
    """Import a key for each user and year into a new store."""
    count, store = bench.streams.scaled(MOVED_USERS), bench.store({"rewards": [RULE]})
    bits, padding = sum(year.bit_count() for year in years(count)), -DAYS % 8
    with redis_server.running(bench.scratch()) as server:
        server.pipe(
            pack(("SET", f"sign:{user_id(number, bench.ids)}:{YEAR}", (year << padding).to_bytes((DAYS + 7) // 8)))
            for number, year in enumerate(years(count))
        )
        url = f"redis://{server.address}"
        figures, printed = store.run("import", url, "--keys", "sign:{user_id}:%Y", "--event", "checkin")
    if re.findall(r"accepted (\d+)", printed) != [str(bits)]:
        raise BenchError(f"Redis has {bits} bits, but import says: {printed}")
    return figures | {"users": count, "events": bits, "disk_mib": disk_mib(store.data)}


CASES = {"tallyfold": tallyfold, "redis": redis, "move": move}


def prepare(bench: Bench) -> None:
    """The inputs are made as they are needed."""


def tables(results: Results, ids: str) -> list[str]:
    """Both servers, the move, and the targets."""
    ours, moved = partial(figure, results, "tallyfold"), partial(figure, results, "move")
    names = {"tallyfold": "Tallyfold, with calendar and rewards", "redis": "Redis, `SETBIT`, `appendfsync always`"}
    columns = {
        "per_s": "check-ins/s at most",
        "client_us": "client's CPU µs for each",
        "steady_per_s": "steady check-ins/s",
        "p50_ms": "p50 ms",
        "p99_ms": "p99 ms",
    }
    rows: list[Row] = [(name, *(figure(results, case, column) for column in columns)) for case, name in names.items()]
    rest: list[Row] = [
        ("million users", moved("users") / 1e6),
        ("million bits", moved("events") / 1e6),
        ("million bits/s", rate(results, "move")),
        ("peak MiB", moved("peak_mib")),
        ("disk MiB", moved("disk_mib")),
    ]
    goals = [
        at_least("durable check-ins/s", ours("per_s"), TARGET_PER_S),
        at_most(f"p99 at {TARGET_PER_S // 2:,} a second, ms", ours("p99_ms"), 5),
        at_most("a year moved over from Redis, s", moved("seconds"), 60),
    ]
    return [
        table([f"{CONNECTIONS} connections", *columns.values()], rows),
        table(["from Redis", "measured"], rest),
        targets(goals),
    ]
