"""One event from a clock that was never set must not make questions visit every window since then."""

import pytest

VALUES = 20_000


@pytest.fixture(scope="module")
def server(module_tallyfold):
    """Its questions fail at the default `limits.query_time` if they read fifty years of each value."""
    made = module_tallyfold(dimensions=["city"])
    events = [{"ts": "2025-03-03", "user_id": f"u{n}", "page": "/", "city": f"c{n}"} for n in range(VALUES)]
    made.load([*events, {"ts": "1971-06-01", "user_id": "u0", "city": "c0"}])
    return made.start()


def test_the_catalog_lists_everything(server):
    catalog = server.ask("catalog")
    assert (len(catalog["dimensions"]["city"]), catalog["from"]) == (VALUES, "1971-06-01")


def test_the_questions_of_the_overview_are_answered(server):
    assert server.ask("active", rolling=30)["rows"][-1]["users"] == VALUES
    for question in ["lifecycle", "retention", "uniques", "pages"]:
        server.ask(question)


def test_questions_over_all_time_see_the_stray_event(server):
    assert server.column("new", "lifecycle", from_="2025-03-03") == [VALUES - 1]
    assert server.ask("users/u0", on="2025-03-03")["first_seen"] == "1971-06-01"
    assert server.export("did(*, city=c0)") == ["u0"]
    assert server.ask("segment", q="at_least(2, *, 1971..2025)")["users"] == 1
    assert server.ask("active", period="year", from_="1971", event="visit", where="city:c7")["total"]["users"] == 1
