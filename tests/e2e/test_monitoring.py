"""Every dashboard and rule expression, in a real Prometheus that watches one machine or a cluster."""

import json
import math
import os
import re
import time
from datetime import UTC, datetime
from functools import partial

import pytest

from support.cluster import Cluster
from support.events import generate, midday_zone
from support.programs import CACHE, ROOT, lacking, run, tool
from support.server import TOKENS
from support.waiting import eventually, wait_for, wait_until
from test_monitoring_files import DASHBOARDS, PROMETHEUS, alerts, panels, rules
from test_monitoring_history import DAY, HOUR, remote_read

SETTINGS = {
    "timezone": midday_zone(),
    "segments": {"buyers": "did(purchase)"},
    "funnels": {"checkout": {"q": 'viewed("/cart") then did(address) then did(pay)', "within": "1h"}},
    "storage": {"reserve_mib": 1},
    "auth": TOKENS,
}
CLUSTER_METRIC = re.compile(r"tallyfold_(cluster|shard|checkpoint|shuffle)_")
VARIABLES = {
    "$job": "tallyfold",
    "$instance": ".*",
    "$__rate_interval": "5m",
    "$funnel": "checkout",
    "$currency": "USD",
}


def bad_week(now):
    """Four months of events, in which the last hour, the newest cohort and yesterday's sales are far below before."""

    def event(name, number, ago):
        return {"ts": (now - ago) * 1000, "user_id": f"{name}{number}", "visitor_id": f"{name}{number}", "page": "/"}

    events = generate(1, 5000, days=120, end=datetime.fromtimestamp(now, UTC))
    events += [event("regular", n, 7 * DAY + hours * HOUR) for n in range(250) for hours in range(-1, 3)]
    # Cohorts at every age that a panel shows; the later ones stop coming back.
    for ago in (2, 8, 9, 14, 31, 35, 63):
        events += [event(f"new{ago}-", n, ago * DAY) for n in range(400)]
        events += [event(f"new{ago}-", n, (ago - 1) * DAY) for n in range(300 if ago > 2 else 30)]
    # Guests, of whom some are regulars who have not signed in.
    events += [{"ts": (now - ago) * 1000, "guest_id": f"guest{n}"} for n in range(40) for ago in (0, DAY)]
    events += [event("regular", n, 7 * DAY) | {"guest_id": f"guest{n}"} for n in range(10)]
    # Of 300 shoppers a day, 280 give an address. 240 used to pay, and now 60 do.
    for ago in range(1, 9):
        events += [event("shopper", n, ago * DAY) | {"page": "/cart"} for n in range(300)]
        events += [event("shopper", n, ago * DAY - 60) | {"event": "address"} for n in range(280)]
        payment = {"event": "pay", "revenue": 19.99, "currency": "USD"}
        events += [event("shopper", n, ago * DAY - 300) | payment for n in range(240 if ago > 1 else 60)]
    return events


class Watched:
    """Nodes that have read a bad week, and a Prometheus with the shipped rules that has seen them at work."""

    def __init__(self, nodes, prometheus, broker, topic, now):
        self.nodes = nodes
        self.prometheus = prometheus(*nodes, remote_read=remote_read(nodes[0]), rule_files=[PROMETHEUS / "rules/*.yml"])
        self.scrape_a_good_day(now - 7 * DAY)
        # A scrape from before the first read would count as an outage for minutes.
        wait_for(lambda: [node.metric("tallyfold_source_up") for node in nodes], [1] * len(nodes))
        self.prometheus.start()
        # A rate needs a scrape from before some work and one from after it.
        count = 0
        for batch in (bad_week(now), [{"ts": now * 1000, "user_id": f"live{n}", "page": "/"} for n in range(20)]):
            broker.produce(topic, batch)
            count += len(batch)
            self.settle(count)

    def scrape_a_good_day(self, when):
        labels = 'job="tallyfold",instance="old",period="day"'
        users = f'tallyfold_active_users{{{labels},window="current"}}'
        revenue = f'tallyfold_revenue{{{labels},currency="USD",window="previous"}}'
        scrapes = self.prometheus.folder / "last-week"
        scrapes.write_text(f"{users} 5000 {when}\n{revenue} 5000 {when}\n# EOF\n")
        run(tool("promtool"), "tsdb", "create-blocks-from", "openmetrics", scrapes, self.prometheus.folder / "data")

    def settle(self, events):
        """Returns once every node has counted the events and answered a question, and Prometheus has seen both."""

        def seen(expression):
            return [float(series["value"][1]) for series in self.prometheus.query(expression)]

        for node in self.nodes:
            node.wait_for_events(events)
        asked = sum(node.metric("tallyfold_query_duration_seconds_count") for node in self.nodes)
        wait_for(lambda: seen("tallyfold_events_total"), [events] * len(self.nodes))
        wait_until(lambda: sum(seen("tallyfold_query_duration_seconds_count")) >= asked, "a scrape")

    def exports(self, expression):
        return len(self.nodes) > 1 or not CLUSTER_METRIC.search(expression)


@pytest.fixture(scope="module")
def now():
    return int(time.time())


@pytest.fixture(scope="module")
def machine(broker, module_tallyfold, module_prometheus, now):
    topic = broker.create_topic()
    node = module_tallyfold(kafka=broker.source(topic), dimensions=["platform"], **SETTINGS).start()
    return Watched([node], module_prometheus, broker, topic, now)


@pytest.fixture(scope="module")
def cluster(broker, module_tallyfold, module_prometheus, now, tmp_path_factory):
    topic = broker.create_topic()
    made = Cluster(module_tallyfold, broker, broker.source(topic), tmp_path_factory.mktemp("checkpoints").as_uri())
    nodes = [made.configure(**SETTINGS).start() for _ in range(2)]
    wait_until(lambda: made.spread_over(nodes), "both nodes to serve shards")
    return Watched(nodes, module_prometheus, broker, topic, now)


@pytest.fixture(params=["machine", "cluster"])
def store(request):
    return request.getfixturevalue(request.param)


def filled(expression, period):
    return re.sub(r"\$\w+", lambda name: (VARIABLES | {"$period": period})[name[0]], expression)


def dashboard_queries(paths=DASHBOARDS):
    """(expression, whether it is an instant query), for each choice of the period."""
    found = set()
    for target in (target for path in paths for panel in panels(path) for target in panel["targets"]):
        found |= {(filled(target["expr"], period), target["instant"]) for period in ("day", "week", "month")}
    return sorted(found)


def evaluate(prometheus, expression, instant, now):
    """As Grafana would: history over the default range, and scraped series over the little that there is."""
    if instant:
        found = [(series["metric"], [series["value"]]) for series in prometheus.query(expression, time=now)]
    else:
        span, step = (90 * DAY, 2 * HOUR) if "_history_" in expression else (0, 1)
        found = [(each["metric"], each["values"]) for each in prometheus.query_range(expression, now - span, now, step)]
    return {json.dumps(labels): [float(value) for _, value in points] for labels, points in found}


def loosened(expression):
    """An alert's expression with every condition met, which leaves only the matching of labels to fail."""
    return re.sub(r"(?<=\s)(==|>=|<=|>|<)(?=\s)", r"\1 bool", expression).replace("unless", "and")


def test_every_dashboard_expression_returns_data(store):
    prometheus = store.prometheus

    def check(expression, instant):
        # A panel that shows only what is wrong is rightly empty here.
        found = evaluate(prometheus, expression.replace(" == 1", " == bool 1"), instant, time.time())
        assert any(math.isfinite(value) for values in found.values() for value in values), expression

    for expression, instant in dashboard_queries():
        if store.exports(expression):
            eventually(lambda query=(expression, instant): check(*query))
    for path in DASHBOARDS:
        for series, label in re.findall(r'"label_values\((.*), (\w+)\)"', path.read_text()):
            selector = series.replace("\\", "").replace("$job", "tallyfold")
            values = wait_until(partial(prometheus.query, f"group by ({label}) ({selector})"), selector)
            assert values[0]["metric"][label]


def transformed(prometheus, period):
    """By title, the one frame that Grafana's own code makes for each panel with transformations, as named columns."""
    node, packages = tool("node"), CACHE / "grafana-data/node_modules"
    if not packages.exists():
        lacking("@grafana/data")
    chosen = [panel for path in DASHBOARDS for panel in panels(path) if panel["transformations"]]
    now = time.time()
    for target in (target for panel in chosen for target in panel["targets"]):
        target["result"] = prometheus.query(filled(target["expr"], period), time=now)
        assert target["result"], target["expr"]
    script = ROOT / "tests/grafana/transform.cjs"
    frames = json.loads(run(node, script, input=json.dumps(chosen), env=os.environ | {"NODE_PATH": str(packages)}))
    tables = {}
    for panel, (frame,) in zip(chosen, frames, strict=True):
        columns = tables[panel["title"]] = dict(frame)
        # Grafana ignores a name that no field has.
        named = {override["matcher"]["options"] for override in panel["fieldConfig"]["overrides"]}
        assert named | ({panel["options"].get("xField")} - {None}) <= set(columns), panel["title"]
    return tables


def expected_retention(server):
    """The weekly cohorts that have gauges, from the API."""
    # The last row is this week's.
    *rows, _ = server.ask("retention", period="week", to="today", periods=12, **{"from": "-84d"})["rows"]
    assert len(rows) == 12

    def ratio(row, age):
        return row["retained"][age] / row["size"] if row["size"] and age < row["ended"] else None

    def average(age):
        reached = [row for row in rows if ratio(row, age) is not None]
        return sum(row["retained"][age] for row in reached) / sum(row["size"] for row in reached)

    ages = [age for age in range(1, 13) if any(ratio(row, age) is not None for row in rows)]
    curves = {row["window"]: [ratio(row, age) for age in ages] for row in rows if ratio(row, 1) is not None}
    return {
        "Cohorts by $period": {"Cohort": [row["window"] for row in rows], "New users": [row["size"] for row in rows]}
        | {str(age): [ratio(row, age) for row in rows] for age in ages},
        "Average curve": {"Age": ages, "Retained": [average(age) for age in ages]},
        "Curve of each cohort": {"Age": ages} | curves,
    }


def expected_tables(server):
    """What each panel with transformations should show, from the API."""

    def columns(names, question, first, last, **parameters):
        rows = server.ask(question, **{"from": first, "to": last}, **parameters)["rows"]
        return {name: [row[key] for row in rows] for name, key in names.items()}

    pages = {"Page": "page", "Visitors": "uniques", "Views": "views"}
    steps = {"Step": "step", "Name": "name", "People": "people", "Reached": "rate", "Median time": "median_seconds"}
    funnel = SETTINGS["funnels"]["checkout"]
    return expected_retention(server) | {
        "Stickiness": columns({"Days active": "days", "Users": "users"}, "stickiness", "-29d", "today"),
        "Top pages today": columns(pages, "pages", "today", "today"),
        "Top pages yesterday": columns(pages, "pages", "yesterday", "yesterday"),
        "Steps, 30 days": columns(steps, "funnel", "-29d", "today", **funnel),
        "Steps, latest day": columns(steps, "funnel", "yesterday", "yesterday", **funnel),
    }


def test_grafanas_transformations_give_the_tables_that_the_api_does(machine):
    expected = expected_tables(machine.nodes[0])

    def check():
        tables = transformed(machine.prometheus, "week")
        assert tables.keys() == expected.keys()
        for title, columns in tables.items():
            assert list(columns) == list(expected[title]), title
            assert columns == {name: pytest.approx(values) for name, values in expected[title].items()}, title

    eventually(check)


def test_every_rule_expression_returns_data(store):
    prometheus = store.prometheus

    def check(expression):
        assert prometheus.query(expression), expression

    expressions = [rule["record"] for rule in rules() if "record" in rule]
    for expression in (rule["expr"] for rule in rules()):
        # One dead side of an `or` or `unless` would hide behind the other, so each series is also asked for alone.
        expressions += re.findall(r"\b(?:[\w:]*tallyfold_[\w:]+|up)(?:\{.*?\})?(?: offset \w+)?", expression)
    expressions += [loosened(rule["expr"]) for rule in alerts().values()]
    for expression in expressions:
        if store.exports(expression):
            eventually(lambda expression=expression: check(expression))
    loaded = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert [rule["health"] for rule in loaded] == ["ok"] * len(rules())


def test_a_bad_week_raises_each_product_alert_once_and_no_other(store):
    def raised():
        return sorted(alert["labels"]["alertname"] for alert in store.prometheus.api("alerts")["alerts"])

    drops = [f"Tallyfold{figure}Drop" for figure in ("Conversion", "Dau", "Hau", "Retention", "Revenue")]
    wait_for(raised, [*drops, "TallyfoldVisitorsAnomaly"])


def test_a_scrape_with_the_wrong_token_raises_an_alert_that_explains_it(tallyfold, prometheus):
    server = tallyfold(auth=TOKENS).start()
    watcher = prometheus(server, token="not-the-read-token", rule_files=[PROMETHEUS / "rules/*.yml"]).start()
    wait_for(lambda: watcher.value("up"), 0)
    (alert,) = wait_until(lambda: watcher.api("alerts")["alerts"], "an alert")
    (target,) = watcher.api("targets")["activeTargets"]
    entry = (ROOT / "docs/runbook.md").read_text().split(f"### {alert['labels']['alertname']}\n")[1].split("###")[0]
    assert "token" in alert["annotations"]["summary"]
    assert f"`{target['lastError']}`" in entry


def test_a_cluster_shows_the_same_figures_as_one_machine(machine, cluster):
    def check(expression, instant):
        now = time.time()
        one, many = (evaluate(store.prometheus, expression, instant, now) for store in (machine, cluster))
        assert many == {labels: pytest.approx(values) for labels, values in one.items()}, expression

    for query in dashboard_queries([path for path in DASHBOARDS if path.stem != "pipeline"]):
        eventually(lambda query=query: check(*query))


def test_promtool_accepts_the_metrics(store):
    scrape = store.nodes[0].get("/metrics").text
    assert "tallyfold_active_users" in scrape
    run(tool("promtool"), "check", "metrics", input=scrape)


def test_the_manual_lists_exactly_the_series_that_exist(store, now):
    def existing():
        scrapes = "".join(node.get("/metrics").text for node in store.nodes)
        history = store.prometheus.query('{__name__=~"tallyfold_history_.*", source="tallyfold"}', time=now - 9 * DAY)
        return set(re.findall(r"^# TYPE (tallyfold_\w+)", scrapes, re.M)) | {s["metric"]["__name__"] for s in history}

    listed = re.findall(r"^\| `(tallyfold_\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.M)
    wait_for(existing, set(filter(store.exports, listed)))
