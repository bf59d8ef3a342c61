"""Seeded events of guests who sign up and pay, with shared devices, aliases, retries and traits, and what to ask."""

import random
from datetime import timedelta

from support.events import END, NAMES, PAGES, PLATFORMS

TRAITS = {"plan": "latest", "channel": "first"}
DAYS = 10
STEPS = 'viewed("/*") or did(checkin) then did(login) then did(purchase)'


def journeys(seed, count, people=400, end=END):
    """`count` events from the days before `end` and some retries of them, in no order.

    Batches of different seeds share their people, so a later batch has links that are earlier than those that stand.
    """
    rng = random.Random(seed)
    first = int((end - timedelta(DAYS)).timestamp() * 1000)
    events = []
    for number in range(count):
        person = rng.randrange(people)
        # One device in ten is the neighbour's.
        device = f"g-{person + (rng.random() < 0.1)}-{rng.randrange(2)}"
        # Whole hours, so that links and traits tie.
        event = {"ts": first + rng.randrange(DAYS * 24) * 3_600_000, "insert_id": f"{seed}-{number}"}
        event |= {"event": rng.choice(NAMES), "platform": rng.choice(PLATFORMS)}
        if event["event"] == "purchase":
            # Some are refunds.
            event |= {"revenue": (number * 7919 % 10_000 - 500) / 100, "currency": "EUR" if number % 4 else "USD"}
        kind = rng.random()
        # Every third person never signs up.
        if kind < 0.5 or person % 3 == 0:
            event |= {"guest_id": device, "page": rng.choice(PAGES), "channel": rng.choice(["ads", "mail", "search"])}
        elif kind < 0.8:
            event |= {"user_id": f"p-{person}", "guest_id": device}
        elif kind < 0.9:
            event |= {"user_id": f"p-{person}", "plan": rng.choice(["free", "pro"])}
        elif kind < 0.96:
            event |= {"user_id": f"former-{person}", "plan": "trial"}
        elif kind < 0.99:
            event |= {"user_id": f"p-{person}", "alias_id": f"former-{person}"}
        else:
            # Mostly set aside, as that user has a device.
            event |= {"user_id": f"p-{person}", "alias_id": f"p-{person + 1}"}
        events.append(event)
    events += rng.sample(events, count // 20)
    rng.shuffle(events)
    return events


def journey_answers(server, days):
    converted = f"funnel({STEPS}, 2d, {days['from_']}..{days['to']})"
    questions = [
        ("funnel", {"q": STEPS, "within": "2d", "by": "trait:channel"}),
        ("funnel", {"q": STEPS, "within": "12h", "period": "day", "by": "platform"}),
        ("sessions", {"by": "entry_page"}),
        ("sessions", {"period": "week", "segment": converted}),
        ("revenue", {"currency": "EUR", "by": "trait:plan"}),
        ("revenue", {"currency": "USD", "period": "week", "by": "platform"}),
        ("ltv", {"currency": "EUR", "periods": 3, "by": "trait:channel"}),
    ]
    answers = [server.ask(question, **days, **more) for question, more in questions]
    # A store that knew nothing would equal another such.
    assert all(any(row.get("people") or row.get("revenue") for row in answer["rows"]) for answer in answers)
    lists = [
        server.get(f"/v1/users/{kind}-{n}/events").json().get("rows") for kind in ("p", "former") for n in range(9)
    ]
    return answers + lists


def people_answers(server, end=END):
    """The answers about those days, which must be the same to the last digit wherever the events are kept."""
    days = {"from_": (end - timedelta(DAYS)).date(), "to": (end - timedelta(1)).date()}
    questions = [
        ("active", {}),
        ("active", {"rolling": 3}),
        ("active", {"period": "week", "by": "platform"}),
        ("active", {"period": "month", "by": "trait:plan"}),
        ("lifecycle", {"by": "trait:channel"}),
        ("retention", {"periods": 3, "by": "trait:channel"}),
        ("stickiness", {"by": "trait:plan"}),
    ]
    answers = [server.ask(question, who="people", **days, **more) for question, more in questions]
    exported = server.get("/v1/segment/users", q="trait(channel=ads) and not trait(plan=pro)", who="people")
    assert exported.status_code == 200, exported.text
    return {
        "people": answers,
        "journeys": journey_answers(server, days),
        "users": server.ask("active", who="users", **days),
        "views": server.column("views", "uniques", **days),
        "export": (sorted(exported.text.split()), exported.headers["x-guests-left-out"]),
        "traits": [
            server.get(f"/v1/users/{kind}-{n}").json().get("traits") for kind in ("p", "former") for n in range(9)
        ],
    }


def people_counts(server):
    status = server.ask("status")
    return {name: status.get(name) for name in ("events", "skipped", "rejected", "users", "guests", "links")}
