"""Reward rules, check-ins as events, and the stream as a payout job reads it."""


def rule(every=2, kind="coins", amount=5, from_=None):
    return {"event": "checkin", "every": every, "kind": kind, "amount": amount} | ({"from": from_} if from_ else {})


def march(user, *days):
    """Check-ins on these days of March 2025."""
    return [{"ts": f"2025-03-{day:02}", "user_id": user, "event": "checkin"} for day in days]


def stream(server, limit=1000):
    """Every row of `rewards`, in its order."""
    rows, page = [], server.ask("rewards", limit=limit)
    while page["rows"]:
        assert len(page["rows"]) <= limit
        rows += page["rows"]
        page = server.ask("rewards", limit=limit, cursor=page["cursor"])
    assert len(set(ids(rows))) == len(rows)
    return rows


def by_id(server, limit=1000):
    """The stream without its order, which differs between stores."""
    return {row["id"]: row for row in stream(server, limit)}


def ids(rows):
    return [row["id"] for row in rows]


def earned(rows):
    return [(row["user_id"], row["day"], row["streak"]) for row in rows]


def calendar(server, user):
    """The dates for which a user has checked in."""
    return server.ask(f"users/{user}/days", event="checkin", from_="2024")["days"]
