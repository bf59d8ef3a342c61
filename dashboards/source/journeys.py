"""Where people drop out, how long they stay, and what they pay."""

from grafana import (
    Json,
    change,
    chart,
    choice_variable,
    dashboard,
    dashed,
    in_numeric_order,
    label_variable,
    override,
    query,
    rename,
    section,
    stat,
    table,
    thresholds,
    transform,
)
from promql import history, store

LATEST_DAY = "the newest day whose attempts have all had their time"


def conversion(window: str) -> str:
    return store("tallyfold_funnel_conversion_ratio", funnel="$funnel", window=window)


def entered(window: str) -> str:
    return store("tallyfold_funnel_people", funnel="$funnel", window=window, step="1")


def steps(title: str, description: str, window: str) -> Json:
    people, medians = (
        store(metric, by="step, name", funnel="$funnel", window=window)
        for metric in ("tallyfold_funnel_people", "tallyfold_funnel_median_seconds")
    )
    names = {"step": "Step", "name": "Name", "Value #A": "People", "Value #B": "Reached", "Value #C": "Median time"}
    bar = {"custom.cellOptions": {"type": "gauge", "mode": "basic"}, "min": 0, "max": 1}
    return table(
        title,
        f"{description} Shares and times count from the first step.",
        [people, f"{people} / on () group_left () ({entered(window)} > 0)", medians],
        [transform("merge"), *in_numeric_order("step"), rename(names, order=list(names))],
        {"unit": "locale"} | thresholds("blue"),
        [
            override("Step", {"custom.width": 60}),
            override("Name", {"unit": "string"}),
            override("Reached", bar | {"unit": "percentunit", "decimals": 1}),
            override("Median time", {"unit": "s"}),
        ],
        height=9,
    )


def conversion_stat(title: str, whom: str, window: str) -> Json:
    description = f"The share that reached the last step, of those who entered {whom}."
    return stat(title, description, conversion(window), "percentunit", decimals=1, noValue="None yet")


FUNNEL_NOW = [
    conversion_stat("Conversion, 30 days", "in the last 30 days. Some of them still have time to finish", "recent"),
    conversion_stat("Conversion, latest day", f"on {LATEST_DAY}", "latest"),
    stat("Entered, latest day", f"The people who took the first step on {LATEST_DAY}.", entered("latest")),
    change(
        "Conversion against baseline",
        "The change in the latest day's conversion from that of the 7 days before it.",
        f"{conversion('latest')} / ({conversion('baseline')} > 0) - 1",
    ),
]
STEPS = [
    steps("Steps, 30 days", "Those who entered in the last 30 days. Funnels are named in [funnels].", "recent"),
    steps("Steps, latest day", f"Those who entered on {LATEST_DAY}.", "latest"),
]
CONVERSION = chart(
    "Conversion over time",
    "As it was scraped, so each day is drawn once its attempts have had their time, and imports do not show.",
    query(conversion("latest"), "Latest day"),
    query(conversion("baseline"), "The 7 days before"),
    unit="percentunit",
    overrides=dashed("The 7 days before"),
)


def today(metric: str) -> str:
    return store(f"tallyfold_{metric}", period="day", window="current")


def per_session_today(title: str, description: str, metric: str, unit: str) -> Json:
    return stat(title, description, f"{today(metric)} / ({today('sessions')} > 0)", unit, decimals=1)


def per_session(title: str, description: str, metric: str, unit: str) -> Json:
    figure, sessions = (history(f"tallyfold_history_{name}", period="$period") for name in (metric, "sessions"))
    return chart(title, description, query(f"{figure} / ({sessions} > 0)", title), unit=unit, decimals=1)


BOUNCES = "The share of sessions with at most one event, those of sessions.passive aside."
LENGTH = "The mean time from a session's first event to its last."
DEPTH = "Visits over sessions."
SESSIONS_NOW = [
    stat("Sessions today", "Sessions that began today, so far.", today("sessions")),
    per_session_today("Bounce rate today", BOUNCES, "session_bounces", "percentunit"),
    per_session_today("Session length today", LENGTH, "session_seconds", "s"),
    per_session_today("Views per session today", DEPTH, "session_views", "short"),
]
SESSIONS = chart(
    "Sessions by $period",
    "Sessions that began in each window, by event time. Windows that the timeline lacks are blank.",
    query(history("tallyfold_history_sessions", period="$period"), "Sessions"),
)


def paid(metric: str, window: str, period: str = "day") -> str:
    return store(f"tallyfold_{metric}", currency="$currency", period=period, window=window)


def past(metric: str) -> str:
    return history(f"tallyfold_history_{metric}", currency="$currency", period="$period")


REVENUE_NOW = [
    stat("Revenue today", "Paid today, so far, less refunds.", paid("revenue", "current")),
    stat("Revenue yesterday", "Paid yesterday, less refunds.", paid("revenue", "previous")),
    stat("Revenue this month", "Paid in this calendar month, less refunds.", paid("revenue", "current", "month")),
    stat("Payers today", "Different people with a payment today, so far.", paid("payers", "current")),
    change(
        "Revenue against baseline",
        "The change in yesterday's revenue from the mean of the 7 days before it.",
        f"{paid('revenue', 'previous')} / ({paid('revenue', 'baseline')} > 0) - 1",
    ),
    stat(
        "Unreadable revenues",
        "Events, of any currency and ever, whose revenue could not be read. They are in no sum.",
        store("tallyfold_unreadable_revenues_total"),
        **thresholds("green", (1, "orange")),
    ),
]
REVENUE = chart(
    "Revenue by $period",
    "Paid in each window, less refunds, by event time. Nothing is converted. The last window is unfinished.",
    query(past("revenue"), "{{currency}}"),
)
PAYMENTS = chart(
    "Payments and payers by $period",
    "Events with a revenue, refunds included, and their different people.",
    query(past("payments"), "Payments"),
    query(past("payers"), "Payers"),
)
PER_PAYER = chart(
    "Revenue per payer",
    "Revenue over payers in each window.",
    query(f"{past('revenue')} / ({past('payers')} > 0)", "{{currency}}"),
    decimals=2,
)

DASHBOARD = dashboard(
    "Journeys",
    "Funnels, sessions and revenue.",
    "30d",
    section("Funnel $funnel", FUNNEL_NOW, STEPS, [CONVERSION]),
    section(
        "Sessions",
        SESSIONS_NOW,
        [SESSIONS, per_session("Bounce rate", BOUNCES, "session_bounces", "percentunit")],
        [
            per_session("Session length", LENGTH, "session_seconds", "s"),
            per_session("Views per session", DEPTH, "session_views", "short"),
        ],
    ),
    section("Revenue in $currency", REVENUE_NOW, [REVENUE], [PAYMENTS, PER_PAYER]),
    variables=(
        label_variable("funnel", "Funnel", 'tallyfold_funnel_people{job="$job"}'),
        label_variable("currency", "Currency", 'tallyfold_revenue{job="$job"}'),
        choice_variable("period", "Period", "day", "week", "month"),
    ),
)
