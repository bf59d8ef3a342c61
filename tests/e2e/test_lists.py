"""Paths reach into lists, by index and by key, and into the cells of a table."""

import pytest

from support.events import lines
from support.inputs import as_csv, as_parquet, users
from support.server import counts

DAY = "2025-03-03"
FORMATS = {"json": lines, "csv": as_csv, "parquet": as_parquet}
PAIRS = [{"key": "plan", "text": "gold"}, {"key": "app/web/1-0", "text": "shop"}, {"key": "who", "text": "ann"}]


@pytest.mark.parametrize("spell", FORMATS)
def test_an_element_is_found_by_its_index_or_its_key(tallyfold, spell):
    paths = {
        "bracket": "pairs[0].text",
        "dot": "pairs.2.text",
        "keyed": "pairs[key=plan].text",
        "started": "pairs[key=app/web/*].text",
        "inner": "order.items[1]",
        "single": "tags",
        "inside_single": "sessions.id",
        "past_the_end": "pairs[3].text",
        "no_such_key": "pairs[key=pla].text",
    }
    store = tallyfold(dimensions=list(paths), input={"fields": paths | {"user_id": "pairs[key=who].text"}})
    record = {"ts": DAY, "pairs": PAIRS, "order": {"items": ["tea", "jam"]}, "sessions": [{"id": "s-1"}]}
    # Only a cell that a path leads into is read as JSON.
    record["tags"] = "new" if spell == "csv" else ["new"]
    assert store.import_("-", input=FORMATS[spell]([record])) == counts(1)
    assert users(store) == ["ann"]
    assert store.query("catalog")["dimensions"] == {
        "bracket": ["gold"],
        "dot": ["ann"],
        "keyed": ["gold"],
        "started": ["shop"],
        "inner": ["jam"],
        "single": ["new"],
        "inside_single": ["s-1"],
        "past_the_end": [],
        "no_such_key": [],
    }


def test_a_list_of_one_value_is_that_value_and_a_longer_one_is_rejected(tallyfold):
    server = tallyfold().start()
    ids = [["ann"], [17], ["bob", "cy"], [], [["dee"]], [None]]
    answer = server.post({"ts": [DAY], "user_id": each} for each in ids)
    assert [error["line"] for error in answer["errors"]] == [3, 4, 5, 6]
    assert server.export("did(*)") == ["17", "ann"]


def test_a_list_of_anything_else_has_no_value_at_a_key(tallyfold):
    store = tallyfold(dimensions=["plan"], input={"fields": {"plan": "pairs[key=plan].text"}})
    odd = [[], [1, None, "plan", ["key"]], [{"key": 1}, {}], {"key": "other"}, "[not JSON", 7]
    assert store.load({"ts": DAY, "user_id": "ann", "pairs": pairs} for pairs in odd) == counts(len(odd))
    assert store.query("catalog")["dimensions"]["plan"] == []


def test_a_key_that_no_record_has_is_refused(tallyfold):
    record = lines([{"ts": DAY, "user_id": "ann", "pairs": PAIRS}])
    refusal = tallyfold().run("import", "-", "--field", "event=pairs[key=name].text", input=record, exits=2).stderr
    assert "pairs[key=name].text" in refusal


def test_a_cell_of_broken_json_rejects_only_its_row(tallyfold):
    store = tallyfold(input={"fields": {"user_id": "who.id"}})
    table = as_csv([{"ts": DAY, "who": who} for who in [{"id": "ann"}, "{'id': 'bob'}", {"id": "cy"}]])
    assert store.import_("-", input=table, exits=1) == counts(2, rejected=1)
    assert "not JSON" in store.run("rejected").stdout


def test_a_cell_loses_only_the_apostrophe_that_guards_a_formula(tallyfold):
    store = tallyfold()
    store.import_("-", input=as_csv([{"ts": DAY, "user_id": each} for each in ["'@ann", "'bob", "''=cy"]]))
    assert store.start().export("did(*)") == ["'=cy", "'bob", "@ann"]
