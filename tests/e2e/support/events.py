"""Seeded events in Tallyfold's own shape."""

import json
import random
import uuid
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

# Long past, so that no answer depends on the clock. The ten days before it cross a week and a month.
END = datetime(2025, 3, 6, tzinfo=UTC)
NAMES = ["login", "login", "login", "checkin", "purchase"]
PLATFORMS = ["ios", "android", "web"]
PAGES = ["/", "/", "/", "/pricing", "/docs", "/blog/hello"]


def generate(seed, count, users=300, days=10, end=END):
    """Activity and visits from the `days` before `end`, in no order. Users join on different days, and some leave.

    A user's id and habits do not depend on the seed, so batches of different seeds share their users.
    """
    rng = random.Random(seed)
    first, span = int((end - timedelta(days)).timestamp() * 1000), days * 86_400_000
    events = []
    for _ in range(count):
        number = int(users * rng.random() ** 1.5)
        joins = number * 7 % 10 / 12
        leaves = 1 if number % 3 else (joins + 1) / 2
        event = {"ts": first + int(span * rng.uniform(joins, leaves)) % span, "platform": rng.choice(PLATFORMS)}
        kind = rng.random()
        if kind < 0.7:
            event |= {"user_id": user_id(number), "event": rng.choice(NAMES)}
        if kind > 0.6:
            visitor = rng.randrange(users * 2)
            event |= {
                "visitor_id": f"v{visitor}",
                "page": rng.choice(PAGES),
                "ip": f"192.0.2.{visitor % 250}",
                "device_id": f"d{visitor // 2}",
            }
        events.append(event)
    return events


def user_id(number):
    return f"u-{number}" if number % 2 else str(uuid.uuid5(uuid.NAMESPACE_OID, str(number)))


def midday_zone():
    """A zone where it is about noon, for tests of "today" that midnight must not interrupt."""
    return f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"


def date_line_zones():
    """Two zones whose clocks agree and have an hour or more until midnight. The second is a day ahead."""
    hours = 11 if datetime.now(UTC).hour == 11 else 12
    return f"Etc/GMT+{hours}", f"Etc/GMT-{24 - hours}"


def days_ago(count, zone):
    return str(datetime.now(ZoneInfo(zone)).date() - timedelta(count))


def line(event):
    return event if isinstance(event, bytes) else json.dumps(event, separators=(",", ":"), ensure_ascii=False).encode()


def lines(events):
    return b"".join(line(event) + b"\n" for event in events)


def write(path, events):
    path.write_bytes(lines(events))
    return path
