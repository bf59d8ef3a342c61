"""Each view does its job, and shows what the API answers."""

import re
from datetime import date

import pytest

from support.events import user_id
from support.explorer import by_value, count, day_name, estimate, money, percent

DAYS = {"from_": "2025-02-04", "to": "2025-03-05"}
BEFORE = {"from_": "2025-01-05", "to": "2025-02-03"}


def counts(server, figure, question, write=count, **parameters):
    return [write(number) for number in server.column(figure, question, **parameters)]


def test_overview(server, explorer):
    explorer.load()
    spans = {"Daily active": 1, "Weekly active": 7, "Monthly active": 30}
    last = {"from_": DAYS["to"], "to": DAYS["to"]}
    expected = {name: counts(server, "users", "active", rolling=days, **last)[0] for name, days in spans.items()}
    assert explorer.tiles() == expected | {
        "Visitors": estimate(server.ask("uniques")["total"]["uniques"]),
        "Online": "0",
    }

    assert explorer.columns("active") == {
        "Day": counts(server, "window", "active", day_name),
        "Active users": counts(server, "users", "active"),
    }
    assert explorer.columns("visitors")["Visitors"] == counts(server, "uniques", "uniques", estimate)
    pages = server.ask("pages")["rows"]
    assert explorer.rows("pages") == [[row["page"], estimate(row["uniques"]), count(row["views"])] for row in pages]


def test_a_line_is_drawn_to_the_scale_of_its_axis(server, explorer):
    chart = explorer.load(view="trends").page.locator("#active .plot")
    heights = [float(y) for y in re.findall(r"[ML][\d.]+ ([\d.]+)", chart.locator(".line").get_attribute("d"))]
    ticks = chart.locator(".tick").evaluate_all("all => all.map(tick => [+tick.textContent, +tick.getAttribute('y')])")
    (zero, zero_y), *_, (top, top_y) = ticks
    assert zero == 0
    drawn = [(zero_y - height) * top / (zero_y - top_y) for height in heights]
    assert drawn == pytest.approx(server.column("users", "active"), abs=top / 500)


def test_trends_break_down_roll_and_compare(server, explorer):
    explorer.load(view="trends").pick("Breakdown", "platform")
    assert explorer.columns("active").items() >= by_value(server.ask("active", by="platform")["rows"], "users").items()
    explorer.pick("Breakdown", "plan").select("Count", "People, with guests")
    expected = by_value(server.ask("active", by="trait:plan", who="people")["rows"], "users")
    assert explorer.columns("active").items() >= expected.items()

    explorer.press("Clear").select("Count", "Users").select("Each day covers", "7 days")
    explorer.press("Events").press("Compare")
    columns = explorer.columns("active")
    assert columns["Events, rolling 7 days"] == counts(server, "events", "active", rolling=7)
    assert columns["Period before"] == counts(server, "events", "active", rolling=7, **BEFORE)
    now, before = (server.ask("active", **days)["total"]["users"] for days in (DAYS, BEFORE))
    assert explorer.tiles()["Active users"] == count(now)
    assert explorer.texts(".change")[0] == f"+{percent(now / before - 1).replace('.0%', '%')} from {count(before)}"


def test_every_period_has_the_apis_windows_and_as_many_before(server, explorer):
    explorer.load()
    for period, before in {
        "hour": ("2025-02-26", "2025-02-28"),
        "week": ("2025-02-10", "2025-02-23"),
        "month": ("2025-02", "2025-02"),
        "year": ("2024", "2024"),
    }.items():
        days = {"period": period, "from_": "2025-03-01", "to": "2025-03-03"}
        columns = explorer.go(compare="previous", table="active", **days).columns("active")
        assert columns["Active users"] == counts(server, "users", "active", **days)
        assert columns["Period before"] == counts(
            server, "users", "active", period=period, from_=before[0], to=before[1]
        )
        assert explorer.texts("[role=alert]") == []


def test_lifecycle_and_stickiness(server, explorer):
    columns = explorer.load(view="lifecycle", event="login").columns("lifecycle")
    for state in ["new", "returning", "resurrected", "dormant"]:
        assert columns[state.title()] == counts(server, state, "lifecycle", event="login")
    assert explorer.columns("stickiness")["Users"] == counts(server, "users", "stickiness", event="login")

    explorer.pick("Breakdown", "platform").press("Dormant")
    asked = {"event": "login", "by": "platform"}
    assert explorer.columns("state").items() >= by_value(server.ask("lifecycle", **asked)["rows"], "dormant").items()
    assert (
        explorer.columns("stickiness").items() >= by_value(server.ask("stickiness", **asked)["rows"], "users").items()
    )


def test_retention_shows_every_cohort_under_their_average(server, explorer):
    answer = server.ask("retention")
    average, *cohorts = explorer.load(view="retention").rows("cohorts")
    assert len(cohorts) == 30
    assert average == ["Average", "", *map(percent, answer["average"])]
    for shown, row in zip(cohorts, answer["rows"], strict=True):
        shares = [
            percent(None if users is None or not row["size"] else users / row["size"]) for users in row["retained"]
        ]
        assert shown == [day_name(row["window"]), count(row["size"]), *shares]
    assert explorer.columns("curves")["Average retention"] == [share for share in average[2:] if share]


def test_retention_takes_its_own_choices(server, explorer):
    explorer.load(view="retention", event="login", by="platform").pick("Came back to", "purchase")
    explorer.select("Cohort", "All who were active").select("When", "Then or later").select("Columns", "7 days")
    asked = {"start_event": "login", "return_event": "purchase", "cohort": "active", "by": "platform"}
    for more in [{"mode": "unbounded", "periods": 7}, {"brackets": "1,7,30"}]:
        averages = server.ask("retention", **asked, **more)["averages"]
        expected = {
            value: [percent(share) for share in shares if share is not None] for value, shares in averages.items()
        }
        assert explorer.columns("curves").items() >= expected.items()
        explorer.select("Columns", "days 1, 7, 30")


def test_a_funnel_is_built_by_picking_and_by_typing(server, explorer):
    explorer.load(view="funnels").pick("Add a step", "/pricing").pick("Add a step", "purchase")
    explorer.pick("Add a step", "login").press("Move step 3 up").pick("step-2-or", "checkin")
    explorer.pick("step-3-0-where", "ios").select("Within", "7 days")
    text = 'viewed("/pricing") then did(login) or did(checkin) then did(purchase, platform=ios)'
    assert explorer.page.get_by_label("The funnel as text").input_value() == text

    rows = server.ask("funnel", q=text, within="7d")["rows"]
    assert rows[-1]["people"] > 0
    assert (
        explorer.texts("#funnel .people") == explorer.columns("funnel")["People"] == [count(r["people"]) for r in rows]
    )
    assert explorer.columns("funnel")["Rate"] == [percent(row["rate"]) for row in rows]
    daily = server.ask("funnel", q=text, within="7d", period="day")["rows"]
    assert explorer.columns("conversion")["Conversion"] == [percent(row["rate"]) for row in daily if row["step"] == 3]

    explorer.enter("The funnel as text", "did(login) than did(purchase)")
    assert "column 12" in explorer.text("#funnel [role=alert]")
    explorer.enter("The funnel as text", "(did(*) OR did(login)) then did(purchase) then did(checkin)")
    assert explorer.press("Remove step 2").address["steps"] == ["did(*) or did(login) then did(checkin)"]


def test_visitors_pages_and_sessions(server, explorer):
    visits, sessions = server.ask("uniques")["total"], server.ask("sessions")["total"]
    expected = {
        "Visitors": estimate(visits["uniques"]),
        "Views": count(visits["views"]),
        "Sessions": count(sessions["sessions"]),
        "Bounce rate": percent(sessions["bounces"] / sessions["sessions"]),
    }
    assert explorer.load(view="visitors").tiles().items() >= expected.items()
    explorer.select("Tell apart by", "Devices").select("Split by", "Entry page")
    assert explorer.columns("visitors")["Devices"] == counts(server, "uniques", "uniques", estimate, of="device")
    by_page = by_value(server.ask("sessions", by="entry_page")["rows"], "sessions")
    assert explorer.columns("sessions").items() >= by_page.items()

    explorer.follow("/docs", "#pages")
    assert explorer.columns("visitors")["Visitors"] == counts(server, "uniques", "uniques", estimate, page="/docs")


def test_revenue_and_lifetime_value(server, explorer):
    total, ltv = server.ask("revenue")["total"], server.ask("ltv")
    expected = {
        "Revenue": money(total["revenue"]),
        "Payments": count(total["payments"]),
        "Payers": count(total["payers"]),
    }
    assert explorer.load(view="revenue").tiles() == expected
    assert explorer.columns("revenue")["Revenue, USD"] == counts(server, "revenue", "revenue", money)
    averages = [float(text) for text in explorer.columns("ltv")["Lifetime value, USD"]]
    assert averages == pytest.approx([average for average in ltv["average"] if average is not None], abs=0.0051)
    first = ltv["rows"][0]
    paid = ["" if amount is None else money(amount) for amount in first["revenue"]]
    assert explorer.rows("paid")[1] == [day_name(first["window"]), count(first["size"]), *paid]


def test_several_currencies_are_offered_and_never_added(tallyfold, tab):
    server = tallyfold().start()
    server.post(
        [{"user_id": "u", "revenue": 8.5, "currency": "EUR"}, {"user_id": "u", "revenue": 2, "currency": "USD"}]
    )
    explorer = tab(server).load(view="revenue")
    assert explorer.texts("#revenue a") == ["EUR", "USD"]
    assert explorer.follow("EUR", "#revenue").tiles()["Revenue"] == "8.50"


def test_a_segment_is_built_by_picking_and_leads_to_its_users(server, explorer):
    explorer.load(view="segments").pick("Which", "purchase").pick("Where", "ios").press("Add")
    explorer.select("Join with", "or").select("Condition", "Have a flag").pick("Flag", "vip").press("Add")
    explorer.select("Join with", "and not").select("Condition", "Have the trait plan").pick("Value", "pro").press("Add")
    text = "(did(purchase, 2025-02-04..2025-03-05, platform=ios) or flag(vip)) and not trait(plan=pro)"
    assert explorer.page.get_by_label("The segment as text").input_value() == text
    assert explorer.text("#segment .value") == count(server.ask("segment", q=text)["users"])
    ids = explorer.texts("#members a")
    assert len(ids) == 60 and set(ids) <= set(server.export(text))

    assert explorer.follow(ids[0]).facts("user")["User"] == ids[0]
    explorer.back().follow("Their trends")
    assert explorer.columns("active")["Active users"] == counts(server, "users", "active", segment=text)
    explorer.back().back().press("Remove not trait(plan=pro)")
    assert explorer.address["q"] == [text.removesuffix(" and not trait(plan=pro)")]
    assert "column 15" in explorer.enter("The segment as text", "did(purchase) und").text("#segment [role=alert]")


def test_one_user_has_a_calendar_and_a_timeline(server, explorer):
    user = user_id(1)
    explorer.load(view="user", event="login").enter("User id", user)
    answer = server.ask(f"users/{user}", event="login", on=DAYS["to"])
    expected = {"Active days": count(answer["total_days"]), "Flags": "vip", **answer["traits"]}
    assert explorer.facts("user").items() >= expected.items()

    marked = explorer.page.locator("#calendar .on").evaluate_all("all => all.map(td => [td.dataset.day, td.cellIndex])")
    days = server.ask(f"users/{user}/days", event="login")["days"]
    assert days and marked == [[day, date.fromisoformat(day).weekday()] for day in days]
    events = server.ask(f"users/{user}/events", **DAYS)["rows"]
    shown = [(row[0][-8:], row[1]) for row in explorer.rows("timeline")]
    assert shown == [(event["ts"][11:19], event["event"]) for event in events]

    explorer.enter("User id", "nobody")
    (alert,) = explorer.page.get_by_role("alert").all_inner_texts()
    assert server.get("/v1/users/nobody").json()["error"] in alert


def test_leaderboards(server, explorer):
    explorer.load(view="leaderboards", event="checkin").select("Show", "Top 100")
    for by in ["days", "streak"]:
        rows = server.ask("leaderboard", by=by, event="checkin", limit=100)["rows"]
        assert explorer.rows(by) == [[str(row["rank"]), row["user_id"], count(row["value"])] for row in rows]


def test_health(server, explorer):
    status = server.ask("status")
    expected = {"Accepted": count(status["events"]), "Rejected": "1", "Guests": count(status["guests"])}
    assert explorer.load(view="health").facts("status").items() >= expected.items()
    assert explorer.facts("ingest")["State"] == "No trouble reported"
    (record,) = server.ask("rejected")["rows"]
    assert explorer.texts("#rejected li :is(strong, code)") == [record["reason"], "not an event"]
