"""Two days of a shop, few enough events to work every answer out by hand."""

CONFIG = {"dimensions": ["platform"], "traits": {"plan": "latest"}}
DAYS = {"from_": "2025-03-01", "to": "2025-03-02"}
STEPS = 'viewed("/pricing") then did(signup) then did(purchase)'


def at(time, platform="web", **fields):
    """`time` is the day of March, the hour and the minute."""
    day, clock = time.split()
    return {"ts": f"2025-03-{day:0>2}T{clock}:00Z", "platform": platform, **fields}


EVENTS = [
    # ann takes every step, the first as a guest.
    at("1 10:00", guest_id="laptop", page="/pricing"),
    at("1 10:10", guest_id="laptop", user_id="ann", event="signup", plan="pro"),
    at("1 10:20", user_id="ann", page="/thanks"),
    at("2 10:00", user_id="ann", event="purchase", revenue=0.1),
    at("2 10:00", user_id="ann", event="purchase", revenue="0.2"),
    # bob pays before he signs up, in a session that crosses midnight.
    at("1 23:50", "ios", user_id="bob", page="/pricing"),
    at("1 23:55", "ios", user_id="bob", event="purchase", revenue=19.99),
    at("2 00:00", "ios", user_id="bob", event="signup"),
    at("2 12:00", "ios", user_id="bob", event="refund", revenue=-5),
    # Two guests only look.
    at("2 09:00", guest_id="tablet", page="/pricing"),
    at("2 09:00", guest_id="phone", page="/docs"),
]
FIGURES = {"funnel": [3, 2, 1], "sessions": [2, 4], "revenue": [19.99, -4.7]}


def figures(ask, **days):
    """What FIGURES lists, through a store's `ask` or `query`."""
    days = days or DAYS
    return {
        "funnel": [row["people"] for row in ask("funnel", q=STEPS, within="1d", **days)["rows"]],
        "sessions": [row["sessions"] for row in ask("sessions", **days)["rows"]],
        "revenue": [row["revenue"] for row in ask("revenue", **days)["rows"]],
    }


def stocked(make, **config):
    """A closed store with EVENTS, which came newest first."""
    store = make(**CONFIG | config)
    store.load(EVENTS[::-1])
    return store
