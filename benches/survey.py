"""Times every question and page of a running server, over the last days of a stream."""

import json
from datetime import timedelta
from functools import partial
from urllib.parse import quote

from benches.client import Client, StatusError
from benches.measure import Figures, median_ms
from benches.streams import Stream


def some_users(stream: Stream, count: int) -> list[str]:
    """Ids from evenly spaced places in a file."""
    size, users = stream.path.stat().st_size, []
    with stream.path.open("rb") as file:
        for n in range(count):
            file.seek(size * n // count)
            file.readline()
            users.append(next((str(event["user_id"]) for event in map(json.loads, file) if "user_id" in event), ""))
    return [user for user in users if user]


def paths(stream: Stream, days: int) -> dict[str, str]:
    """What to request, by its name in the tables."""
    last, user = stream.shape.end, quote(some_users(stream, 1)[0])
    first = last - timedelta(days - 1)
    dates, span = f"from={first}&to={last}", f"{first}..{last}"
    return {
        "active": f"/v1/active?{dates}",
        "active, by month": f"/v1/active?{dates}&period=month",
        "active, by platform": f"/v1/active?{dates}&by=platform",
        "active, filtered": f"/v1/active?{dates}&event=purchase&where=platform:ios",
        "active, rolling 7": f"/v1/active?{dates}&rolling=7",
        "lifecycle": f"/v1/lifecycle?{dates}",
        "retention": f"/v1/retention?{dates}&periods=30",
        "stickiness": f"/v1/stickiness?{dates}",
        "uniques": f"/v1/uniques?{dates}",
        "uniques of a page": f"/v1/uniques?{dates}&page=/p/1",
        "pages": f"/v1/pages?{dates}",
        "compare": f"/v1/compare?a={first}&b={span}",
        "online": "/v1/online",
        "segment": "/v1/segment?q=" + quote(f"did(purchase, {span}) and not at_least(3, login, {span})"),
        "segment/users": "/v1/segment/users?q=" + quote(f"active({last})"),
        "user": f"/v1/users/{user}",
        "user's days": f"/v1/users/{user}/days?{dates}",
        "leaderboard": f"/v1/leaderboard?{dates}&event=login",
        "leaderboard of streaks": f"/v1/leaderboard?{dates}&event=login&by=streak",
        "catalog": "/v1/catalog",
        "scrape": "/metrics",
    }


def survey(client: Client, stream: Stream, days: int) -> Figures:
    """Milliseconds by name. A refusal is listed under `problems`, and the others are still timed."""
    figures: Figures = {"problems": []}
    for name, path in paths(stream, days).items():
        try:
            figures[f"{name}_ms"], _ = median_ms(partial(client.request, path))
        except StatusError as error:
            figures["problems"].append(str(error))
    return figures
