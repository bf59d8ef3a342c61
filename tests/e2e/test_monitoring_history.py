"""History at event time, read through a real Prometheus with the remote-read settings that deploy/ ships."""

from datetime import UTC, datetime, time, timedelta

import pytest

from support.events import generate, midday_zone, write
from support.model import Model, window
from support.programs import http
from support.prometheus import shipped
from support.server import TOKENS

HOUR, DAY = 3600, 86400
# From about 560 days, a chart gets a sample only at each of its steps.
LONG = 700 * DAY
DAU = 'tallyfold_history_active_users{source="tallyfold", period="day"}'


def remote_read(server, token=TOKENS["read_token"]):
    """The shipped section, pointed at this server."""
    entry = shipped("remote_read", server.folder, token)
    entry["url"] = entry["url"].replace("tallyfold:9464", server.address)
    return [entry]


def history(name, **labels):
    matchers = "".join(f', {label}="{value}"' for label, value in labels.items())
    return f'tallyfold_history_{name}{{source="tallyfold"{matchers}}}'


def start_of(model, day):
    return int(datetime.combine(day, time(), model.zone).timestamp())


def imported(tallyfold, prometheus, events, zone):
    server = tallyfold(timezone=zone, auth=TOKENS)
    server.import_(write(server.folder / "events.jsonl", events))
    server.start()
    return server, prometheus(remote_read=remote_read(server)).start(), Model(events, zone)


def chart(prometheus, expression, start, end, step):
    (series,) = prometheus.query_range(expression, start, end, step)
    return {at: float(value) for at, value in series["values"]}


@pytest.fixture(scope="module")
def years(module_tallyfold, module_prometheus):
    """Two years that Prometheus never scraped, in a zone whose clocks change."""
    events = generate(1, 20_000, users=600, days=730, end=datetime.now(UTC))
    return imported(module_tallyfold, module_prometheus, events, "America/New_York")


@pytest.mark.parametrize(
    ("back", "span", "step"),
    [
        (365 * DAY, 365 * DAY, DAY),
        (365 * DAY, 365 * DAY, HOUR),
        (LONG, LONG, DAY),
        (LONG, LONG, 7 * DAY + 17),
        (365 * DAY, 365 * DAY, 7 * DAY + 17),
        (90 * DAY, 30 * DAY, 1237),
        (200 * DAY, 2 * DAY, 299),
        (40 * DAY, DAY, 15),
        (600, 600, 1),
    ],
)
def test_every_point_is_its_days_figure_at_any_step_and_zoom(years, back, span, step):
    _, prometheus, model = years
    users = model.user_sets("day")
    start = int(datetime.now(UTC).timestamp()) - back
    expected = {at: len(users[model.day_of({"ts": at * 1000})]) for at in range(start, start + span + 1, step)}
    assert chart(prometheus, DAU, start, start + span, step) == expected


def test_a_long_chart_can_be_shifted_and_start_between_seconds(years):
    _, prometheus, model = years
    users = model.user_sets("day")
    start = int(datetime.now(UTC).timestamp()) - LONG + 0.25
    times = [start + step * 5 * HOUR for step in range(3300)]
    expected = {at: len(users[model.day_of({"ts": (at - 7 * DAY) * 1000})]) for at in times}
    assert chart(prometheus, f"{DAU} offset 1w", start, times[-1], 5 * HOUR) == expected


def test_a_long_chart_with_the_lookback_of_prometheus_3(years, prometheus):
    """Prometheus 3 looks back a millisecond less than 2, and asks for its samples accordingly."""
    server, usual, _ = years
    newer = prometheus(remote_read=remote_read(server))
    spawn = newer.spawn
    newer.spawn = lambda command: spawn([*command, "--query.lookback-delta=4m59s999ms"])
    newer.start()
    now = int(datetime.now(UTC).timestamp())
    for start in (now - LONG, now - LONG + 0.25):
        assert newer.query_range(DAU, start, now, DAY) == usual.query_range(DAU, start, now, DAY) != []


def test_a_day_changes_exactly_at_local_midnight(years):
    _, prometheus, model = years
    users = model.user_sets("day")
    for day in (model.today - timedelta(back) for back in range(1, 365, 9)):
        midnight = start_of(model, day)
        assert prometheus.value(DAU, time=midnight) == len(users[day])
        assert prometheus.value(DAU, time=midnight - 0.001) == len(users[day - timedelta(1)])


def test_offsets_and_ranges_read_the_time_that_they_name(years):
    _, prometheus, model = years
    users = model.user_sets("day")
    day = model.today - timedelta(20)
    noon = start_of(model, day) + 12 * HOUR
    counts = [len(users[day - timedelta(back)]) for back in range(8)]
    assert prometheus.value(f"{DAU} * 1000 + {DAU} offset 1w", time=noon) == counts[0] * 1000 + counts[7]
    assert prometheus.value(f"max_over_time({DAU}[1w])", time=noon) == max(counts)
    assert prometheus.value(f"min_over_time({DAU}[2d] offset 3d)", time=noon) == min(counts[3:6])
    assert prometheus.value(f"sum_over_time({DAU}[1w:1d])", time=noon) == sum(
        len(users[model.day_of({"ts": (noon // DAY - back) * DAY * 1000})]) for back in range(7)
    )


@pytest.mark.parametrize("period", ["day", "week", "month"])
def test_every_series_equals_the_api(years, period):
    server, prometheus, model = years
    day = window(period, model.today - timedelta(150))
    at = start_of(model, day) + HOUR

    def row(question, **more):
        (only,) = server.ask(question, period=period, from_=day, to=day, **more)["rows"]
        return only

    def value(name, **labels):
        return prometheus.value(history(name, period=period, **labels), time=at)

    assert value("active_users") == row("active")["users"] > 0
    assert value("views") == row("uniques")["views"]
    for of in ("visitor", "ip", "device"):
        assert value("uniques", of=of) == row("uniques", of=of)["uniques"]
    for state in ("new", "returning", "resurrected", "dormant"):
        assert value("lifecycle_users", state=state) == row("lifecycle")[state]


def test_rolling_figures_and_retention_equal_the_api(years):
    server, prometheus, model = years
    day = model.today - timedelta(50)
    for days in (7, 30):
        (row,) = server.ask("active", from_=day, to=day, rolling=days)["rows"]
        assert prometheus.value(history("rolling_active_users", days=days), time=start_of(model, day)) == row["users"]
    cohorts = server.ask("retention", period="week", from_="-365d", to="-50d", periods=4)["rows"]
    assert {bool(cohort["size"]) for cohort in cohorts} == {True, False}
    for cohort in cohorts:
        at = start_of(model, datetime.fromisoformat(cohort["window"]).date())
        expected = pytest.approx(cohort["retained"][4] / cohort["size"]) if cohort["size"] else None
        assert prometheus.value(history("retention_ratio", period="week", age=4), time=at) == expected


def test_expired_hours_and_the_future_are_absent_rather_than_zero(years):
    _, prometheus, _ = years
    hourly = history("active_users", period="hour")
    assert prometheus.value(f"{hourly} offset 30d") is not None
    assert prometheus.value(f"{hourly} offset 40d") is None
    assert prometheus.value(DAU, time=datetime.now(UTC).timestamp() + HOUR) is None


def test_matchers_select_series(years):
    _, prometheus, _ = years

    def periods(matcher):
        found = prometheus.query(f'tallyfold_history_active_users{{source="tallyfold", {matcher}}}')
        return sorted(series["metric"]["period"] for series in found)

    assert periods('period=~"day|week"') == ["day", "week"]
    assert periods('period!="hour"') == ["day", "month", "week"]
    assert periods('period!~".*o.*"') == ["day", "week"]
    assert periods('period=~"da"') == periods('job="other"') == []


def test_a_late_event_changes_a_past_day(tallyfold, prometheus):
    events = generate(2, 500, end=datetime.now(UTC))
    server, reader, model = imported(tallyfold, prometheus, events, midday_zone())
    start, late = (start_of(model, model.today - timedelta(back)) for back in (8, 5))
    before = chart(reader, DAU, start, start + 7 * DAY, DAY)
    server.post([{"ts": (late + HOUR) * 1000, "user_id": "latecomer"}])
    assert chart(reader, DAU, start, start + 7 * DAY, DAY) == before | {late: before[late] + 1}


def test_only_history_queries_reach_the_server_and_they_need_the_token(tallyfold, prometheus):
    server = tallyfold(auth=TOKENS).start()
    reader = prometheus(remote_read=remote_read(server, token="not-the-read-token")).start()
    # Any read would be refused, and `query` fails on the warning that this gives.
    assert reader.query("up") == reader.query('tallyfold_active_users{period="day"}') == []
    refused = http("GET", f"{reader.url}/api/v1/query", params={"query": DAU}).json()
    assert refused["data"]["result"] == []
    assert "401" in refused["warnings"][0]
