"""Funnels, sessions, revenue, lifetime value and a person's events, through HTTP and the command line."""

import csv
import json
from decimal import Decimal

import pytest

from support.events import days_ago, midday_zone
from support.files import files_holding
from support.prometheus import shipped
from support.server import TOKENS
from support.shop import DAYS, EVENTS, FIGURES, STEPS, at, figures, stocked
from support.waiting import wait_for

RANGE = ["--from", DAYS["from_"], "--to", DAYS["to"]]


@pytest.fixture(scope="module")
def shop(module_tallyfold):
    return stocked(module_tallyfold, auth=TOKENS).start()


def cells(answer, *names):
    return [tuple(row[name] for name in names) for row in answer["rows"]]


def refusal(server, question, **parameters):
    response = server.get(f"/v1/{question}", **parameters)
    assert response.status_code == 400, response.text
    return response.json()["error"]


def test_a_funnel_counts_people_who_took_its_steps_in_order(shop):
    answer = shop.ask("funnel", q=STEPS, **DAYS)
    assert cells(answer, "step", "people") == [(1, 3), (2, 2), (3, 1)]
    assert [row["rate"] for row in answer["rows"]] == pytest.approx([1, 2 / 3, 1 / 3], abs=0.001)
    assert [row["median_seconds"] for row in answer["rows"]] == pytest.approx([0, 600, 86400], rel=0.01)
    assert answer["complete"] and "warnings" not in answer


@pytest.mark.parametrize(
    ("parameters", "people"),
    [
        ({"within": "24h"}, [3, 2, 1]),
        ({"within": "23h 59m 59s"}, [3, 2, 0]),
        ({"to": "2025-03-01"}, [2, 2, 1]),
        ({"period": "day"}, [2, 2, 1, 1, 0, 0]),
        ({"segment": "trait(plan=pro)"}, [1, 1, 1]),
        ({"q": 'viewed("/*") then did(signup, platform=ios)'}, [4, 1]),
        ({"q": "did(signup) then did(purchase) or did(refund)"}, [2, 2]),
        ({"q": "did(purchase) then did(purchase) then did(purchase)"}, [2, 1, 0]),
    ],
)
def test_a_funnels_parameters(shop, parameters, people):
    assert shop.column("people", "funnel", **DAYS | {"q": STEPS} | parameters) == people


def test_a_funnel_by_a_dimension_or_a_trait(shop):
    def converted(by):
        rows = cells(shop.ask("funnel", q=STEPS, by=by, **DAYS), "value", "people")
        return {value: [people for each, people in rows if each == value] for value, _ in rows}

    assert converted("platform") == {"web": [2, 1, 1], "ios": [1, 1, 0]}
    assert converted("trait:plan") == {"pro": [1, 1, 1], "(none)": [2, 1, 0]}


def test_a_segment_lists_who_dropped_out(shop):
    assert shop.export("did(signup, 2025-03) and not funnel(did(signup) then did(purchase), 7d, 2025-03)") == ["bob"]


def test_sessions(shop):
    answer = shop.ask("sessions", **DAYS)
    assert cells(answer, "sessions", "people", "views", "bounces", "seconds") == [(2, 2, 3, 0, 1800), (4, 4, 2, 3, 0)]
    assert answer["total"] == {"sessions": 6, "people": 4, "views": 5, "bounces": 3, "seconds": 1800}
    assert shop.column("sessions", "sessions", where="platform:ios", **DAYS) == [1, 1]

    def by(name):
        return dict(cells(shop.ask("sessions", period="month", by=name, **DAYS), "value", "sessions"))

    assert by("entry_page") == {"/pricing": 3, "/docs": 1, "(none)": 2}
    assert by("exit_page") == {"/pricing": 2, "/thanks": 1, "/docs": 1, "(none)": 2}


def test_a_late_event_joins_two_sessions_and_the_settings_apply_to_history(tallyfold):
    server = tallyfold().start()

    def counted():
        return cells(server.ask("sessions", period="month", **DAYS), "sessions", "bounces")

    server.post(at(time, user_id="ann", event="ping") for time in ("1 23:30", "2 00:30"))
    assert counted() == [(2, 2)]
    server.post([at("2 00:00", user_id="ann", event="click")])
    assert counted() == [(1, 0)]
    server.config["sessions"] = {"passive": ["ping"]}
    server.restart()
    assert counted() == [(1, 1)]
    server.config["sessions"] = {"gap": "29m"}
    server.restart()
    assert counted() == [(3, 3)]


def test_revenue_and_lifetime_value(shop):
    answer = shop.ask("revenue", **DAYS)
    assert cells(answer, "revenue", "payments", "payers") == [(19.99, 1, 1), (-4.7, 3, 2)]
    assert answer["total"] == {"revenue": 15.29, "payments": 4, "payers": 2}
    assert shop.column("revenue", "revenue", event="purchase", **DAYS) == [19.99, 0.3]
    by_plan = shop.ask("revenue", period="month", by="trait:plan", **DAYS)
    assert dict(cells(by_plan, "value", "revenue")) == {"pro": 0.3, "(none)": 14.99}

    ltv = shop.ask("ltv", periods=1, **DAYS)
    assert cells(ltv, "size", "revenue") == [(2, [19.99, 15.29]), (2, [0, None])]
    assert ltv["average"] == pytest.approx([19.99 / 4, 15.29 / 2], abs=0.001)


def test_a_persons_events_are_newest_first_with_those_of_their_guest(shop):
    answer = shop.ask("users/ann/events")
    assert cells(answer, "event", "page", "revenue") == [
        ("purchase", None, 0.2),
        ("purchase", None, 0.1),
        ("visit", "/thanks", None),
        ("signup", None, None),
        ("visit", "/pricing", None),
    ]
    assert shop.column("ts", "users/ann/events", to="2025-03-01", limit=1) == ["2025-03-01T10:20:00.000Z"]
    assert shop.get("/v1/users/nobody/events").status_code == 404


def test_only_the_admin_reads_a_persons_events(shop):
    def status(path, token):
        return shop.request("GET", path, headers={"Authorization": f"Bearer {TOKENS[token]}"}).status_code

    assert [status("/v1/users/ann/events", token) for token in TOKENS] == [403, 403, 200]
    assert shop.request("GET", "/v1/users/ann/events", anonymous=True).status_code == 401
    assert [status(f"/v1/{question}", "read_token") for question in ("sessions", "revenue", "ltv")] == [200] * 3


@pytest.mark.parametrize(
    ("command", "path", "more", "first_row"),
    [
        ("funnel", "funnel", {"q": STEPS}, ["1", "3"]),
        ("sessions", "sessions", {}, ["2025-03-01", "2", "3"]),
        ("revenue", "revenue", {}, ["2025-03-01", "19.99"]),
        ("ltv", "ltv", {"periods": 1}, ["2025-03-01", "19.99", "15.29"]),
        ("user-events bob", "users/bob/events", {}, ["refund", "-5"]),
    ],
)
def test_the_command_line_gives_the_same_in_each_format(shop, command, path, more, first_row):
    assert shop.query(command, **DAYS, **more) == shop.ask(path, **DAYS, **more)
    arguments = ["query", *command.split(), *RANGE, *(f"--{name}={value}" for name, value in more.items())]
    table, rows = shop.run(*arguments).stdout, shop.run(*arguments, "--format", "csv").stdout
    assert set(first_row) <= set(table.splitlines()[1].split())
    assert set(first_row) <= set(list(csv.reader(rows.splitlines()))[1])


def test_a_terminal_shows_a_funnel_as_bars(shop):
    arguments = ["query", "funnel", "-q", STEPS, *RANGE]
    shown = shop.on_a_terminal(*arguments).splitlines()
    assert [row.count("█") for row in shown] == [30, 20, 10]
    assert "did(signup)" in shown[1] and "66.7%" in shown[1]
    assert "█" not in shop.run(*arguments).stdout + shop.on_a_terminal(*arguments, "--format", "csv")


@pytest.mark.parametrize("served", [False, True])
def test_a_sum_keeps_digits_that_a_float_would_lose(tallyfold, served):
    amounts = ["9000000000000.000001"] * 3 + ["0.1", "0.2"]
    exact = str(sum(map(Decimal, amounts)))
    store = tallyfold().start() if served else tallyfold()
    store.load(f'{{"ts":"2025-03-01","user_id":"ann","revenue":{amount}}}'.encode() for amount in amounts)
    for question in ("revenue", "ltv"):
        for form in ("table", "csv", "json"):
            assert exact in store.run("query", question, *RANGE, "--format", form).stdout, (question, form)
    if served:
        assert json.loads(store.get("/v1/revenue").text, parse_float=str)["total"]["revenue"] == exact


def test_currencies_are_kept_apart(tallyfold):
    server = tallyfold().start()
    paid = [("1 10:00", 1, "eur"), ("1 10:00", 2, "EUR"), ("2 10:00", 4, "USD"), ("2 10:00", 8, None)]
    server.post(at(time, user_id="ann", revenue=revenue, currency=currency) for time, revenue, currency in paid)
    for question in ("revenue", "ltv"):
        assert "(none), EUR, USD" in refusal(server, question, **DAYS)
    sums = {name: server.ask("revenue", currency=name)["total"]["revenue"] for name in ("EUR", "usd", "(none)")}
    assert sums == {"EUR": 3, "usd": 4, "(none)": 8}
    assert server.ask("revenue", to="2025-03-01")["currency"] == "EUR"
    assert "GBP" in server.ask("revenue", currency="GBP")["warnings"][0]


def test_a_revenue_that_cannot_be_read_is_counted_and_does_not_cost_the_event(tallyfold):
    server = tallyfold().start()
    unreadable = ["$5", "1,234.50", "NaN", 1e30, True, {"amount": 5}, [5, 6]]
    server.post(at("1 10:00", user_id="ann", revenue=revenue) for revenue in [*unreadable, 0, None])
    assert server.ask("active")["total"]["events"] == len(unreadable) + 2
    assert server.ask("revenue")["total"] == {"revenue": 0, "payments": 1, "payers": 1}
    wait_for(lambda: server.metric("tallyfold_unreadable_revenues_total"), len(unreadable))


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ({"q": "did(signup)"}, "column 12"),
        ({"q": "did(signup) than did(purchase)"}, "column 13"),
        ({"q": "did(signup) then flag(vip)"}, "column 18"),
        ({"q": "did(signup, 2025-03) then did(purchase)"}, "column 13"),
        ({"q": " then ".join(["did(signup)"] * 17)}, "16 steps"),
        ({"within": "soon"}, "within"),
        ({"within": "100y"}, "within"),
        ({"by": "colour"}, "colour"),
    ],
)
def test_a_mistake_in_a_funnel_is_named(shop, parameters, named):
    assert named in refusal(shop, "funnel", **{"q": STEPS} | parameters)


def test_the_command_line_names_a_mistake_and_warns_of_an_unknown_step(shop):
    assert "column 13" in shop.run("query", "funnel", "-q", "did(signup) than did(x)", exits=2).stderr
    warned = shop.run("query", "funnel", "-q", 'viewed("/prcing") then did(singup)', *RANGE).stderr
    assert '"/prcing"' in warned and '"singup"' in warned


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"funnels": {"checkout": "did(signup)"}}, "funnels.checkout"),
        ({"funnels": {"checkout": {"q": STEPS, "within": "soon"}}}, "funnels.checkout"),
        ({"sessions": {"gap": "2d"}}, "sessions.gap"),
        ({"keep": {"timeline": "soon"}}, "timeline"),
    ],
)
def test_a_wrong_setting_is_named(tallyfold, config, named):
    assert named in tallyfold(**config).run("check", exits=2).stderr


def test_what_has_no_place_in_a_journey_is_warned_of(tallyfold):
    server = tallyfold().start()
    server.post([at("1 10:00", visitor_id="v", page="/pricing")])
    for answer in (server.ask("sessions", **DAYS), server.ask("funnel", q=STEPS, **DAYS)):
        assert answer["rows"][0]["people"] is None and "neither a user nor a guest: 1" in str(answer["warnings"])

    server.post([*EVENTS, {"ts": "2025-03-01", "user_id": "cyd"}])
    assert figures(server.ask) == FIGURES
    assert "a date and no time: 1" in str(server.ask("sessions", **DAYS)["warnings"])


def test_a_source_is_taken_from_a_url_and_nothing_else_of_it_is_kept(tallyfold):
    # Compression leaves it as it is.
    secret = "QZXJWKVYHG"
    fields = {"site": "host(referrer)", "source": "param(page, utm_source)"}
    server = tallyfold(dimensions=["site"], traits={"source": "first"}, input={"fields": fields}).start()
    landing = {
        "page": f"https://shop.test/pricing?token={secret}&utm_source=spring+mail#{secret}",
        "referrer": f"https://ann:{secret}@www.News.test/{secret}?q={secret}",
    }
    server.post([at("1 10:00", user_id="ann", **landing), at("1 10:00", user_id="bob", page="/", referrer=secret)])
    assert set(server.column("value", "sessions", by="site")) == {"news.test", "(none)"}
    assert server.ask("users/ann")["traits"] == {"source": "spring mail"}
    assert server.column("page", "users/ann/events") == ["/pricing"]
    assert files_holding(server.data, secret) == []
    assert server.stop() == 0
    assert files_holding(server.data, secret) == []


def test_gauges_and_history(tallyfold, prometheus):
    zone = midday_zone()
    funnels = {"checkout": STEPS, "signup": {"q": 'viewed("/pricing") then did(signup)', "within": "1h"}}
    server = tallyfold(timezone=zone, auth=TOKENS, funnels=funnels).start()
    # Without an offset, a time is one of the store's zone.
    days = {"2025-03-01": days_ago(2, zone), "2025-03-02": days_ago(1, zone)}
    server.post(event | {"ts": days[event["ts"][:10]] + event["ts"][10:-1]} for event in EVENTS)
    server.wait_for_gauges()

    def people(funnel, window, steps):
        return [server.metric("tallyfold_funnel_people", funnel=funnel, window=window, step=step) for step in steps]

    assert people("checkout", "recent", "123") == FIGURES["funnel"]
    assert [people("signup", window, "12") for window in ("latest", "baseline")] == [[1, 0], [2, 2]]
    assert server.metric("tallyfold_funnel_conversion_ratio", funnel="checkout", window="recent") == 1 / 3
    assert not server.ask("funnel", q=STEPS)["complete"]
    yesterday = {"sessions": 4, "session_views": 2, "session_bounces": 3, "revenue": -4.7, "payments": 3, "payers": 2}
    assert {
        name: server.metric(f"tallyfold_{name}", period="day", window="previous") for name in yesterday
    } == yesterday

    remote_read = shipped("remote_read", server.folder, TOKENS["read_token"])
    remote_read["url"] = remote_read["url"].replace("tallyfold:9464", server.address)
    reader = prometheus(remote_read=[remote_read]).start()
    for name in ("sessions", "revenue"):
        history = f'tallyfold_history_{name}{{source="tallyfold", period="day"}}'
        assert [reader.value(f"{history} offset {back}") for back in ("2d", "1d")] == FIGURES[name]


def test_a_revenue_that_cannot_be_read_is_warned_of_until_its_day_is_forgotten(tallyfold):
    store = tallyfold()
    text = 'ts,user_id,revenue\n2025-03-01,ann,"1,234.50"\n2025-03-02,bob,5\n'
    assert "left out of the sums: 1." in store.run("import", "-", input=text.encode()).stderr
    answer = store.query("revenue")
    assert answer["total"]["revenue"] == 5 and "2025-03-01" in answer["warnings"][0]
    assert "warnings" not in store.query("revenue", **{"from": "2025-03-02"})
    store.run("forget", "--from", "2025-03-01", "--to", "2025-03-01", "--yes")
    assert "warnings" not in store.query("revenue")
