"""The filter bar, and the address that holds it."""

from support.events import days_ago, user_id
from support.explorer import VIEWS, count, estimate

# Each part's title, the commands that it lists, and what it says that it does not follow.
PARTS = """() => [...document.querySelectorAll(".tile, .card:has(.actions)")].map((part) => {
    const opener = [...part.querySelectorAll("[popovertarget]")].findLast((each) => !each.closest(".row"));
    opener.click();
    const asked = part.querySelector(":popover-open code").textContent;
    part.querySelector(":popover-open").hidePopover();
    return [part.ariaLabel, decodeURIComponent(asked), part.querySelector(".ignored")?.textContent ?? ""];
})"""


def test_every_part_follows_each_filter_or_says_that_it_does_not(explorer):
    subjects = {"steps": "did(login) then did(checkin)", "q": "did(login)", "user": user_id(1)}
    explorer.load(event="purchase", where="platform:ios", segment="flag(vip)", **subjects)
    for view in VIEWS[:-1]:
        parts = explorer.open(view).page.evaluate(PARTS)
        assert parts and explorer.texts("[role=alert]") == [], view
        for title, asked, said in parts:
            for word, parameter in [
                ("event", "event=purchase"),
                ("filters", "where=platform"),
                ("segment", "segment="),
            ]:
                assert (parameter in asked) != (word in said), (view, title, asked, said)


def test_picked_filters_narrow_the_figures_and_outlast_reload_and_back(server, explorer):
    everybody = explorer.load().tiles()
    explorer.pick("Event", "login").pick("Filter", "ios").pick("Filter", "web").select("Period", "Week")
    explorer.page.locator("[data-key=range]").click()
    explorer.page.get_by_label("From", exact=True).fill("2025-02-03")
    explorer.enter("To", "2025-02-23")
    explorer.page.locator("[data-key=segment]").click()
    explorer.enter("Only those in this segment", "did(purchase)")

    where, days = ["platform:ios", "platform:web"], {"from_": "2025-02-03", "to": "2025-02-23"}
    users = server.column("users", "active", period="week", event="login", where=where, segment="did(purchase)", **days)
    assert explorer.columns("active")["Active users"] == [count(number) for number in users]
    pages = server.column("uniques", "pages", where=where, **days)
    assert [row[1] for row in explorer.rows("pages")] == [estimate(number) for number in pages]

    shown = explorer.text("main")
    explorer.page.reload()
    assert explorer.settle().text("main") == shown
    assert explorer.open("Retention").back().text("main") == shown
    while explorer.address:
        explorer.back()
    assert explorer.tiles() == everybody


def test_each_where_of_the_address_is_shown_and_kept(explorer):
    explorer.load(where=["platform:ios", "platform:web"]).pick("Event", "login").open("Trends")
    assert explorer.texts("#filters .chip") == ["platform: ios", "platform: web"]
    assert explorer.press("Remove platform: ios").address["where"] == ["platform:web"]


def test_a_segment_or_a_user_in_the_address_chooses_the_view(explorer):
    assert explorer.load(q="did(login)").text("h1") == "Segments"
    assert explorer.press("Remove did(login)").text("h1") == "Segments"
    assert explorer.go(user=user_id(1)).text("h1") == "User"


def test_counting_and_looking_up_keep_the_place_on_the_page(server, tab):
    explorer = tab(server, viewport={"width": 375, "height": 300}).load()
    for view, label, text in [("Segments", "The segment as text", "did(login)"), ("User", "User id", user_id(1))]:
        field = explorer.open(view).page.get_by_label(label)
        field.fill(text)
        explorer.page.evaluate("scrollTo(0, document.body.scrollHeight)")
        place = explorer.page.evaluate("scrollY")
        explorer.page.keyboard.press("Enter")
        assert explorer.settle().page.evaluate("scrollY") >= place > 0
        assert field.evaluate("field => field === document.activeElement")


def test_pickers_reach_every_name(tallyfold, tab):
    server = tallyfold(dimensions=["city"]).start()
    server.post([{"user_id": "u", "event": f"event {n:03}", "city": f"city {n:03}"} for n in range(500)])
    explorer = tab(server).load(view="trends").pick("Event", "event 499").pick("Filter", "city 499")
    assert explorer.tiles()["Events"] == "1"
    explorer.page.locator("[data-key=Event]").click()
    assert explorer.text(".popover:popover-open [role=status]") == "401 more. Type to search them all."


def test_a_preset_goes_by_the_stores_today(hostile, tab):
    explorer = tab(hostile, timezone_id="Pacific/Kiritimati").load(view="trends")
    explorer.page.locator("[data-key=range]").click()
    assert explorer.press("Last 7 days").address == {"view": ["trends"], "from": ["-6d"], "to": ["today"]}
    zone = hostile.config["timezone"]
    assert f"from={days_ago(6, zone)}&to={days_ago(0, zone)}" in explorer.page.evaluate(PARTS)[0][1]


def test_a_bad_range_is_explained_and_can_be_corrected(server, explorer):
    explorer.load(view="trends", from_="last tuesday")
    assert server.get("/v1/active", from_="last tuesday").json()["error"] in explorer.text("#active [role=alert]")
    explorer.page.locator("[data-key=range]").click()
    assert explorer.press("All time").tiles()["Events"] == count(server.ask("active", from_="2025")["total"]["events"])
