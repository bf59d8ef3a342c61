"""Zone names, percent-encoding and overlong values: each is read for what it means, or rejected."""

import pytest

from support.server import counts

DAY = "2025-03-03"
ZONED = "%Y-%m-%d %H:%M:%S %Z"


@pytest.fixture(scope="module")
def tokyo(module_tallyfold):
    return module_tallyfold(input={"time_format": ZONED, "timezone": "Asia/Tokyo"}).start()


@pytest.mark.parametrize(
    ("zone", "hour"),
    {
        **{"UTC": 12, "GMT": 12, "Z": 12, "JST": 3, "America/New_York": 17, "Asia/Dubai": 8},
        **{"EST": 17, "EDT": 16, "MST": 19, "MDT": 18, "PST": 20, "PDT": 19, "CET": 11, "CEST": 10},
    }.items(),
)
def test_noon_in_a_named_zone_falls_in_its_hour_of_utc(tokyo, zone, hour):
    assert tokyo.post([{"ts": f"{DAY} 12:00:00 {zone}", "user_id": "a", "event": zone}])["accepted"] == 1
    assert tokyo.column("events", "active", event=zone, period="hour", from_=DAY, to=DAY).index(1) == hour


@pytest.mark.parametrize("zone", ["IST", "CST", "BST", "Mars/Olympus"])
def test_a_zone_name_that_is_ambiguous_or_unknown_is_rejected(tokyo, zone):
    answer = tokyo.post([{"ts": f"{DAY} 12:00:00 {zone}", "user_id": "a"}])
    assert answer["accepted"] == 0 and zone in answer["errors"][0]["reason"]


def test_a_zone_name_tells_the_two_hours_apart_when_clocks_go_back(tallyfold):
    store = tallyfold(input={"timezone": "America/Chicago"})
    table = b"ts,user_id\n2025-11-02 01:30:00 CDT,a\n2025-11-02 01:30:00 CST,b\n"
    assert store.import_("-", "--time-format", ZONED, input=table) == counts(2)
    assert store.start().column("users", "active", period="hour", from_="2025-11-02", to="2025-11-02")[6:8] == [1, 1]


def visit_each(server, pages):
    answer = server.post({"ts": DAY, "visitor_id": f"v{n}", "page": page} for n, page in enumerate(pages))
    assert answer["errors"] == []
    return {row["page"]: row["views"] for row in server.ask("pages", limit=100)["rows"]}


def test_a_page_is_one_page_however_it_is_encoded(tallyfold):
    server, spellings = tallyfold().start(), ["/menü", "/men%C3%BC", "/men%c3%bc", "https://shop.test/%6Den%C3%BC"]
    assert visit_each(server, spellings) == {"/menü": 4}
    for page in spellings:
        assert server.ask("uniques", page=page)["total"] == {"uniques": 4, "views": 4}


def test_an_escape_stays_where_decoding_would_change_the_meaning(tallyfold):
    pages = ["/a%2fb", "/a%2Fb", "/a/b", "/what%3f", "/%2541", "/tab%09", "/latin%e9", "/100%", "/a%20b", "/a b"]
    assert visit_each(tallyfold().start(), pages) == {
        **{"/a%2Fb": 2, "/a/b": 1, "/what%3F": 1, "/%2541": 1},
        **{"/tab%09": 1, "/latin%E9": 1, "/100%": 1, "/a b": 2},
    }


def test_page_rules_see_that_spelling(tallyfold):
    server = tallyfold(input={"pages": [{"matches": r"^/menü/\d+", "to": "/menü/:id"}]}).start()
    assert visit_each(server, ["/menü/1", "/men%C3%BC/2"]) == {"/menü/:id": 2}


def test_a_value_that_is_a_url_has_that_spelling_and_other_values_keep_theirs(tallyfold):
    server = tallyfold(dimensions=["origin"]).start()
    values = ["https://shop.test/menü", "https://shop.test/men%c3%bc", "save%20now"]
    server.post({"ts": DAY, "user_id": "a", "origin": value} for value in values)
    assert server.ask("catalog")["dimensions"]["origin"] == ["https://shop.test/menü", "save%20now"]
    assert server.ask("active", where=f"origin:{values[1]}")["total"]["events"] == 2


@pytest.mark.parametrize("letter", ["x", "é", "😀"])
def test_a_long_value_is_shortened_and_its_event_counts(tallyfold, letter):
    server, fits = tallyfold(dimensions=["campaign"]).start(), letter * (256 // len(letter.encode()))
    answer = server.post({"ts": DAY, "user_id": value[-1], "campaign": value} for value in [fits, fits + "a", fits * 9])
    assert answer["accepted"] == 3

    shortened = fits.encode()[:253].decode(errors="ignore") + "…"
    assert set(server.ask("catalog")["dimensions"]["campaign"]) == {fits, shortened}
    for value, events in [(fits, 1), (shortened, 2), (fits + "a", 2)]:
        assert server.ask("active", where=f"campaign:{value}")["total"]["events"] == events
    assert server.ask("segment", q=f'did(*, campaign="{fits}a")')["users"] == 2


def test_a_long_page_is_shortened_and_its_visit_counts(tallyfold):
    server, fits = tallyfold().start(), "/" + "x" * 2047
    assert visit_each(server, [fits, fits + "a", fits * 9]) == {fits: 1, fits[:2045] + "…": 2}
    assert server.ask("uniques", page=fits + "a")["total"]["views"] == 2


def test_a_long_cell_of_a_table_loses_no_row(tallyfold):
    store = tallyfold(dimensions=["campaign"])
    assert store.import_("-", input=f"ts,user_id,campaign\n{DAY},a,{'x' * 300}\n".encode()) == counts(1)
