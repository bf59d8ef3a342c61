"""Every question answers as CSV over HTTP, and users' text stays text in a spreadsheet."""

import csv
import io
import json
from urllib.parse import parse_qs

import pytest

from support import shop

FORMULA = '=HYPERLINK("x","y")'
DAYS = shop.DAYS
QUESTIONS = {
    "active": DAYS | {"by": "platform"},
    "lifecycle": DAYS,
    "retention": DAYS | {"periods": 2},
    "stickiness": DAYS,
    "uniques": DAYS,
    "pages": DAYS,
    "compare": {"a": "2025-03-01", "b": "2025-03-02"},
    "segment": {"q": "did(purchase)"},
    "segment/users": {"q": "did(purchase)"},
    "funnel": DAYS | {"q": shop.STEPS, "within": "1d"},
    "sessions": DAYS,
    "revenue": DAYS,
    "ltv": DAYS,
    "leaderboard": DAYS | {"event": "signup"},
    "rewards": {},
    "users/{id}": {},
    "users/{id}/days": DAYS,
    "users/{id}/events": DAYS,
    "online": {},
    "catalog": {},
    "status": {},
    "rejected": {},
    "erasures": {},
}


@pytest.fixture(scope="module")
def server(module_tallyfold):
    rewards = [{"event": "signup", "every": 1, "kind": "coins", "amount": 5}]
    server = module_tallyfold(**shop.CONFIG, rewards=rewards).start()
    odd = [shop.at("2 13:00", FORMULA, user_id=FORMULA, event="@odd"), shop.at("2 13:00", user_id="gone")]
    server.post([*shop.EVENTS, *odd, b"=1+1"])
    server.run("erase", "gone")
    return server


def table(response):
    assert response.status_code == 200, response.text
    assert response.headers["Content-Type"] == "text/csv; charset=utf-8"
    return list(csv.reader(io.StringIO(response.text, newline="")))


def test_no_question_is_left_out(server):
    paths = json.loads(server.run("openapi").stdout)["paths"]
    with_csv = {path for path, methods in paths.items() if "text/csv" in json.dumps(methods.get("get"))}
    assert with_csv == {f"/v1/{question}" for question in QUESTIONS}


@pytest.mark.parametrize("question", QUESTIONS)
def test_each_question(server, question):
    path, parameters = question.format(id="ann"), QUESTIONS[question]
    header, *rows = table(server.get(f"/v1/{path}", **parameters, format="csv"))
    assert rows and all(len(row) == len(header) for row in rows)
    assert [cell for row in rows for cell in row if cell.startswith(("=", "@"))] == []
    if question != "segment/users":
        assert len(rows) == len(server.ask(path, **parameters).get("rows", ["the answer itself"]))


def test_figures_are_as_in_json_and_text_is_guarded(server):
    header, *rows = table(server.get("/v1/revenue", **DAYS, format="csv"))
    assert [row[header.index("revenue")] for row in rows] == ["19.99", "-4.7"]
    by_platform = table(server.get("/v1/active", **DAYS, by="platform", format="csv"))
    assert ["2025-03-02", f"'{FORMULA}", "1", "1", "true"] in by_platform
    assert table(server.get("/v1/segment/users", q='did("@odd")', format="csv")) == [["user_id"], [f"'{FORMULA}"]]


def test_accept_chooses_csv_unless_format_says_otherwise(server):
    accept = {"Accept": "text/csv"}
    assert table(server.request("GET", "/v1/segment?q=did(purchase)", accept)) == [["users"], ["2"]]
    assert server.request("GET", "/v1/segment?q=did(purchase)&format=json", accept).json() == {"users": 2}
    refused = server.get("/v1/active", format="xlsx")
    assert refused.status_code == 400 and "csv" in refused.json()["error"]


def test_warnings_and_cursors_go_in_a_header(server):
    def caveats(path, **parameters):
        return parse_qs(server.get(path, **parameters, format="csv").headers.get("x-caveats", ""))

    assert caveats("/v1/segment", q="did(Purchase)") == {
        "warning": server.ask("segment", q="did(Purchase)")["warnings"]
    }
    assert caveats("/v1/rewards", limit=1)["cursor"] == [server.ask("rewards", limit=1)["cursor"]]
    assert caveats("/v1/segment", q="did(purchase)") == {}
