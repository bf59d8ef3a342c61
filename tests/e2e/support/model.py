"""What the answers should be, worked out the slow and obvious way over plain sets."""

from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest


def estimate(count):
    """Equal to any sketch's estimate of `count`: within 1 while small, else within five standard errors."""
    return pytest.approx(count, abs=1 if count < 100 else max(2, count * 0.04))


def window(period, day):
    """The first day of the window that holds `day`."""
    return {"day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1)}[period]


def shift(period, start, count):
    if period == "month":
        year, month = divmod(start.year * 12 + start.month - 1 + count, 12)
        return date(year, month + 1, 1)
    return start + timedelta(count * (7 if period == "week" else 1))


def label(period, start):
    return start.strftime("%Y-%m" if period == "month" else "%Y-%m-%d")


def users(events):
    return {event["user_id"] for event in events}


class Model:
    """Takes events with `ts` in milliseconds. Each question covers every window from the first event to the last."""

    def __init__(self, events=(), timezone="UTC"):
        self.zone = ZoneInfo(timezone)
        self.days = defaultdict(list)
        self.count = 0
        self.add(events)

    def add(self, events):
        """Returns the events, so that they can be sent in the same line."""
        for event in events:
            self.days[self.day_of(event)].append(event)
            self.count += 1
        return events

    def day_of(self, event):
        return datetime.fromtimestamp(event["ts"] // 1000, self.zone).date()

    @property
    def today(self):
        return datetime.now(self.zone).date()

    @property
    def last_known_day(self):
        """Nobody can tell who came back, or stayed away, in a window that begins after this day."""
        return min(max(self.days), self.today)

    @property
    def range(self):
        return {"from_": min(self.days), "to": max(self.days)}

    def windows(self, period):
        first, last = min(self.days), max(self.days)
        return sorted({window(period, first + timedelta(n)) for n in range((last - first).days + 1)})

    def grouped(self, period, having, **fields):
        """By window, the events that have the field `having` and these values."""
        groups = defaultdict(list)
        for day, events in self.days.items():
            groups[window(period, day)] += [e for e in events if having in e and fields.items() <= e.items()]
        return groups

    def user_sets(self, period):
        return defaultdict(set, {start: users(events) for start, events in self.grouped(period, "user_id").items()})

    def cohorts(self, period):
        sets, seen, cohorts = self.user_sets(period), set(), {}
        for start in self.windows(period):
            cohorts[start] = sets[start] - seen
            seen |= sets[start]
        return cohorts

    def table(self, period, groups, figures):
        return {
            "rows": [{"window": label(period, start), **figures(groups[start])} for start in self.windows(period)],
            "total": figures([event for events in groups.values() for event in events]),
        }

    def active(self, period="day", **fields):
        groups = self.grouped(period, "user_id", **fields)
        return self.table(period, groups, lambda events: {"users": len(users(events)), "events": len(events)})

    def uniques(self, period="day", field="visitor_id", **fields):
        def figures(events):
            return {"uniques": estimate(len({event[field] for event in events})), "views": len(events)}

        return self.table(period, self.grouped(period, "page", **fields), figures)

    def lifecycle(self, period="day"):
        sets, rows = self.user_sets(period), []
        for start, new in self.cohorts(period).items():
            now, before = sets[start], sets[shift(period, start, -1)]
            states = {"new": new, "returning": now & before, "resurrected": now - before - new, "dormant": before - now}
            rows.append({"window": label(period, start), **{state: len(ids) for state, ids in states.items()}})
            if start > self.last_known_day:
                rows[-1]["dormant"] = None
        return {"rows": rows}

    def retention(self, period="day", periods=3):
        sets, rows = self.user_sets(period), []
        for start, cohort in self.cohorts(period).items():
            later = [shift(period, start, age) for age in range(periods + 1)]
            retained = [len(cohort & sets[each]) if each <= self.last_known_day else None for each in later]
            rows.append({"window": label(period, start), "size": len(cohort), "retained": retained})
        return {"rows": rows}

    def days_by_user(self):
        return Counter(user for ids in self.user_sets("day").values() for user in ids)

    def check(self, ask, by_platform=False):
        """Asserts that `ask`, which is a server's `ask` or `query`, answers as the model does."""
        questions = [
            ("active", {}, self.active()),
            ("active", {"period": "week"}, self.active("week")),
            ("active", {"period": "month", "event": "purchase"}, self.active("month", event="purchase")),
            ("lifecycle", {}, self.lifecycle()),
            ("retention", {"periods": 3}, self.retention()),
            ("uniques", {}, self.uniques()),
            ("uniques", {"period": "month", "of": "ip"}, self.uniques("month", "ip")),
            ("uniques", {"page": "/pricing"}, self.uniques(page="/pricing")),
        ]
        if by_platform:
            questions.append(("active", {"where": "platform:ios"}, self.active(platform="ios")))
        for question, parameters, expected in questions:
            answer = ask(question, **self.range, **parameters)
            assert like(answer, expected) == expected, f"{question} {parameters}"


def like(answer, expected):
    """The answer without the fields, such as `complete`, that the expected one does not speak of."""
    if isinstance(answer, dict) and isinstance(expected, dict):
        return {key: like(answer.get(key), value) for key, value in expected.items()}
    if isinstance(answer, list) and isinstance(expected, list) and len(answer) == len(expected):
        return [like(*pair) for pair in zip(answer, expected, strict=True)]
    return answer
