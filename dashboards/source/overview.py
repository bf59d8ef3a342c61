"""How many people are active, and how that is changing."""

from grafana import (
    LEGEND,
    TOOLTIP,
    change,
    chart,
    choice_variable,
    colors,
    dashboard,
    dashed,
    in_numeric_order,
    instant,
    panel,
    query,
    rename,
    section,
    stat,
)
from promql import history, store, yesterday_against_last_week

ACTIVE = "tallyfold_active_users"
PAST_ACTIVE = "tallyfold_history_active_users"
PAST_ROLLING = "tallyfold_history_rolling_active_users"
PAST_LIFECYCLE = "tallyfold_history_lifecycle_users"

NOW = [
    stat("Online", "Users active in the last five minutes.", store("tallyfold_online_users")),
    stat("DAU", "Users active today, so far.", store(ACTIVE, period="day", window="current")),
    stat("WAU", "Users active in this calendar week, so far.", store(ACTIVE, period="week", window="current")),
    stat("MAU", "Users active in this calendar month, so far.", store(ACTIVE, period="month", window="current")),
    stat(
        "DAU / MAU",
        "Yesterday's users over those of the 30 days that ended yesterday.",
        store("tallyfold_dau_mau_ratio"),
        "percentunit",
        decimals=1,
    ),
    change(
        "DAU, week on week",
        "The change in yesterday's users from the same weekday a week before.",
        yesterday_against_last_week(PAST_ACTIVE),
    ),
]

DAILY = chart(
    "Daily active users",
    "Each day's users by event time, late events and imports included. Today is unfinished.",
    query(history(PAST_ACTIVE, period="day"), "DAU"),
    query(history(PAST_ACTIVE, "1w", period="day"), "A week before"),
    overrides=dashed("A week before"),
)
ROLLING = chart(
    "Rolling WAU and MAU",
    "Distinct users in the 7 and the 30 days that end on each day.",
    query(history(PAST_ROLLING), "{{days}} days"),
)
CALENDAR = chart(
    "Calendar WAU and MAU",
    "Distinct users in each calendar week and month. The last of each is unfinished.",
    query(history(PAST_ACTIVE, period="week|month"), "{{period}}"),
)
HOURLY = chart(
    "Hourly active users",
    "Each hour's users over the last week. Hours older than keep.hour are blank.",
    query(history(PAST_ACTIVE, period="hour"), "HAU"),
) | {"timeFrom": "7d"}

AUDIENCE = chart(
    "Users and guests by $period",
    "As scraped, so each window's figure appears in the next. Guests have not signed in. "
    "People are the guests and the users, with each user's aliases counted once.",
    query(store("tallyfold_audience", by="who", period="$period", window="previous"), "{{who}}"),
    overrides=colors(people="purple", users="blue", guests="orange"),
)
AUDIENCE_NOW = chart(
    "Users and guests today",
    "Those active so far in the day, at each scrape. A guest who signs in moves to the users.",
    query(store("tallyfold_audience", by="who", who="users|guests", period="day", window="current"), "{{who}}"),
    stacked=True,
    overrides=colors(users="blue", guests="orange"),
) | {"timeFrom": "24h"}

LIFECYCLE = chart(
    "Lifecycle by $period",
    "New: first time ever. Returning: also active in the window before. Resurrected: back after a break. "
    "Dormant, below the axis: active in the window before and not in this one, so it shrinks until the window ends.",
    query(history(PAST_LIFECYCLE, period="$period", state="new|returning|resurrected"), "{{state}}"),
    query("-" + history(PAST_LIFECYCLE, period="$period", state="dormant"), "{{state}}"),
    stacked=True,
    overrides=colors(new="green", returning="blue", resurrected="purple", dormant="red"),
)
STICKINESS = panel(
    "barchart",
    "Stickiness",
    "Users by the number of days on which they were active, out of the last 30.",
    [instant(store("tallyfold_stickiness_users", by="days"), form="table")],
    {
        "xField": "Days active",
        "orientation": "vertical",
        "stacking": "none",
        "showValue": "never",
        "barWidth": 0.9,
        "groupWidth": 0.7,
        "xTickLabelRotation": 0,
        "xTickLabelMaxLength": 0,
        "fullHighlight": False,
        "legend": LEGEND | {"showLegend": False},
        "tooltip": TOOLTIP,
    },
    {"unit": "short", "color": {"mode": "fixed", "fixedColor": "blue"}},
    transforms=[*in_numeric_order("days"), rename({"days": "Days active", "Value": "Users"})],
)
DAU_OVER_MAU = chart(
    "DAU / MAU over time",
    "Each day's users over those of the 30 days that end on it. Today is unfinished.",
    query(f"{history(PAST_ACTIVE, period='day')} / on () ({history(PAST_ROLLING, days='30')} > 0)", "DAU / MAU"),
    unit="percentunit",
)
ONLINE = chart(
    "Online users",
    "Users active in the five minutes before each scrape, over the last day.",
    query(store("tallyfold_online_users"), "Online"),
) | {"timeFrom": "24h"}

BY_EVENT = chart(
    "Daily users by event",
    "As scraped, so each day's figure appears on the next day. A user counts under every event that they did.",
    query(store("tallyfold_event_active_users", by="event", period="day", window="previous"), "{{event}}"),
)
BY_DIMENSION = chart(
    "Daily users by dimension",
    "As scraped, so each day's figure appears on the next day. A user counts under every value that they had.",
    query(
        store("tallyfold_dimension_active_users", by="dimension, value", period="day", window="previous"),
        "{{dimension}}: {{value}}",
    ),
    noValue="Set dimensions in the configuration",
)
SEGMENTS = chart(
    "Segments",
    "The size of each segment that the configuration names, as scraped.",
    query(store("tallyfold_segment_users", by="segment"), "{{segment}}"),
    noValue="Set [segments] in the configuration",
)

DASHBOARD = dashboard(
    "Overview",
    "Active users, lifecycle and stickiness.",
    "90d",
    section("Now", NOW),
    section("Active users", [DAILY, ROLLING], [CALENDAR, HOURLY]),
    section("Guests", [AUDIENCE, AUDIENCE_NOW]),
    section("Engagement", [LIFECYCLE, STICKINESS], [DAU_OVER_MAU, ONLINE]),
    section("Breakdowns", [BY_EVENT, BY_DIMENSION, SEGMENTS]),
    variables=(choice_variable("period", "Period", "day", "week", "month"),),
)
