"""A name that the store has never seen is most likely a typing mistake, and the answer says so."""

import json

import pytest

from support.waiting import wait_until

EVENT = {"ts": "2025-03-03", "user_id": "a", "event": "Signed Up", "page": "/", "platform": "android"}


@pytest.fixture(scope="module")
def server(module_tallyfold):
    made = module_tallyfold(dimensions=["platform"], segments={"lurkers": 'not did("Singed Up")'}).start()
    other = {"user_id": "b", "event": "Logged In", "platform": "web"}
    made.post([EVENT, EVENT | other, {"ts": "2025-03-03", "user_id": "a", "set_flag": "premium"}])
    return made


EVENT_QUESTIONS = ["active", "lifecycle", "stickiness", "uniques", "leaderboard", "users/a", "users/a/days"]
SEGMENT_QUESTIONS = ["active", "lifecycle", "retention", "stickiness"]
# A question, and a parameter's value with a place for the name.
PLACES = {
    "event": [
        *((question, "event", "{}") for question in EVENT_QUESTIONS),
        ("retention", "start_event", "{}"),
        ("retention", "return_event", "{}"),
        ("segment", "q", 'not did("{}")'),
        ("segment", "q", 'active(2025) and at_least(1, "{}", 2025)'),
        *((question, "segment", 'did("{}")') for question in SEGMENT_QUESTIONS),
    ],
    "flag": [("segment", "q", "not flag({})"), ("active", "segment", "flag({})")],
    "value": [
        *((question, "where", "platform:{}") for question in [*SEGMENT_QUESTIONS, "uniques"]),
        ("segment", "q", "not did(*, platform={})"),
    ],
}
NAMES = {"event": ("Signed up", "Signed Up"), "flag": ("premum", "premium"), "value": ("andriod", "android")}


@pytest.mark.parametrize(
    ("kind", "question", "parameter", "template"), [(kind, *place) for kind in PLACES for place in PLACES[kind]]
)
def test_the_answer_names_it_and_the_nearest_known_name(server, kind, question, parameter, template):
    wrong, right = NAMES[kind]
    [warning] = server.ask(question, **{parameter: template.format(wrong)})["warnings"]
    assert wrong in warning and right in warning
    assert "warnings" not in server.ask(question, **{parameter: template.format(right)})


def test_each_unknown_name_has_its_warning(server):
    warnings = server.ask("active", event="Signed up", where=["platform:web", "platform:andriod"])["warnings"]
    assert len(warnings) == 2


def test_a_known_name_on_a_day_without_it_is_a_plain_zero(server):
    answer = server.ask("active", event="Signed Up", where="platform:web", from_="2025-01-01", to="2025-01-01")
    assert answer["total"]["users"] == 0 and "warnings" not in answer


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_the_command_prints_it_apart_from_the_answer(server, form):
    done = server.run("query", "active", "--event", "Signed up", "--format", form)
    assert "Signed Up" in done.stderr
    assert "Signed Up" not in done.stdout or json.loads(done.stdout)["warnings"]


@pytest.mark.parametrize(
    ("segment", "right"),
    [('not did("Signed up")', "Signed Up"), ("not flag(premum)", "premium"), ("not did(*, platform=Web)", "web")],
)
def test_an_export_with_such_a_name_is_refused(server, segment, right):
    refused = server.get("/v1/segment/users", q=segment)
    assert refused.status_code == 400 and right in refused.json()["error"]
    done = server.run("query", "segment-users", "-q", segment, exits=2)
    assert done.stdout == "" and right in done.stderr


def test_a_named_segment_logs_it(server):
    wait_until(lambda: any("lurkers" in text and "Singed Up" in text for text in server.log.splitlines()), "a warning")


def test_a_name_whose_days_were_forgotten_is_unknown_again(tallyfold):
    server = tallyfold().start()
    server.post([EVENT, EVENT | {"ts": "2025-03-04", "event": "Signed up"}])
    server.run("forget", "--from", "2025-03-04", "--to", "2025-03-04", "--yes")
    assert server.get("/v1/segment/users", q='not did("Signed up")').status_code == 400
