"""Reading a chart, taking its figures away, and how doubtful figures look."""

import json
from pathlib import Path

from support.events import days_ago
from support.explorer import HOSTILE, PHONE, count, day_name
from support.programs import run
from support.server import BINARY


def test_a_days_value_is_read_by_pointer_keyboard_and_touch(server, tab):
    readings = [[day_name(row["window"]), count(row["users"])] for row in server.ask("active")["rows"]]
    explorer = tab(server, has_touch=True, viewport=PHONE).load(view="trends")
    plot = explorer.page.get_by_role("slider")
    right = {"x": plot.bounding_box()["width"] - 2, "y": 100}

    plot.hover(position=right)
    assert explorer.texts(".tip:visible :is(strong, b)") == readings[-1]
    explorer.page.mouse.move(0, 0)
    assert explorer.texts(".tip:visible") == []
    plot.press("Home")
    plot.press("ArrowRight")
    assert explorer.texts(".tip:visible :is(strong, b)") == readings[1]
    assert plot.get_attribute("aria-valuetext") == "{}; Active users: {}".format(*readings[1])
    plot.tap(position=right)
    assert explorer.texts(".tip:visible :is(strong, b)") == readings[-1]


def test_days_to_come_are_blank_and_today_is_unfinished(hostile, tab):
    zone = hostile.config["timezone"]
    explorer = tab(hostile).load(view="trends", from_=days_ago(2, zone), to=days_ago(-3, zone))
    solid, dashed = explorer.page.locator(".line").evaluate_all("all => all.map(line => line.getAttribute('d'))")
    assert (solid.count("L"), dashed.count("L")) == (1, 1)
    columns = explorer.columns("active")
    assert columns["Active users"] == ["0", "5", "5", "", "", ""]
    assert ["unfinished" in day for day in columns["Day"]] == [False, False, True, False, False, False]


def test_what_has_expired_is_unknown_and_not_nothing(tallyfold, tab):
    server = tallyfold(keep={"pages": "3d", "day": "5d"})
    server.load(
        [{"ts": f"2025-03-{day:02}", "user_id": "u", "visitor_id": "v", "page": "/docs"} for day in range(1, 11)]
    )
    server.start().wait_for_gauges()
    explorer = tab(server).load(from_="2025-03-01")
    users = server.column("users", "active", from_="2025-03-01")
    assert explorer.page.locator("#active rect.gap").count() == users.count(None) > 0
    assert explorer.columns("active")["Active users"] == [count(number) for number in users]

    assert "not known" in explorer.text("#pages") and "No page was visited" not in explorer.text("#pages")
    explorer.page.locator("#pages .blank a").click()
    (row,) = server.ask("pages", from_=explorer.address["from"])["rows"]
    assert explorer.settle().rows("pages") == [["/docs", "≈1", count(row["views"])]]


def test_a_warning_and_a_definition_are_shown(server, explorer):
    (warning,) = server.ask("segment", q="not flag(vpi)")["warnings"]
    assert explorer.load(q="not flag(vpi)").text("#segment .warning") == warning
    explorer.open("Visitors").press("About Visitors", "#visitors")
    assert "0.81%" in explorer.text(":popover-open")


def test_the_csv_and_the_commands_give_the_charts_answer(hostile, tab):
    explorer, text = tab(hostile).load(), HOSTILE[1]
    for card, address, path, asked in [
        ("active", {"view": "trends", "event": text, "by": "platform"}, "active", {"event": text, "by": "platform"}),
        ("curves", {"view": "retention", "event": text}, "retention", {"start_event": text, "return_event": text}),
        ("calendar", {"user": HOSTILE[3]}, f"users/{HOSTILE[3]}/days", {}),
    ]:
        explorer.go(**address)
        with explorer.page.expect_download() as download:
            explorer.press("Download CSV", f"#{card}")
        assert Path(download.value.path()).read_bytes() == hostile.get(f"/v1/{path}", format="csv", **asked).content

        curl, query = explorer.press("Query", f"#{card}").texts(":popover-open code")
        query = query.replace("tallyfold", str(BINARY), 1) + " --format json"
        for command in [curl, query]:
            printed = run("bash", "-c", command, env=hostile.env | {"no_proxy": "127.0.0.1"}, cwd=hostile.folder)
            assert json.loads(printed) == hostile.ask(path, **asked)


def test_a_segments_csv_has_all_its_users(server, explorer):
    explorer.load(q="did(login)")
    with explorer.page.expect_download() as download:
        explorer.press("Download CSV", "#members")
    title, *ids = Path(download.value.path()).read_text().split()
    assert (title, sorted(ids)) == ("user_id", server.export("did(login)"))
