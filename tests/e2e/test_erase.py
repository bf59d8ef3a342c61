"""`erase` finds an id however it is spelled, touches nobody else, and says when there is nobody to erase."""

import json
from urllib.parse import quote

import pytest

from support.events import line
from support.files import files_holding
from support.waiting import wait_for

DAY = "2025-03-03"


def active(*users):
    return [{"ts": DAY, "user_id": user} for user in users]


def unreadable(user, **more):
    return {"ts": "never", "user_id": user, **more}


def records(server):
    return sorted(server.column("record", "rejected"))


@pytest.fixture
def server(tallyfold):
    return tallyfold().start()


@pytest.mark.parametrize("through", ["a closed store", "a server", "http"])
def test_an_id_is_spelled_as_events_spell_it(server, through):
    server.post(active(17, "017"))
    if through == "http":
        assert server.request("DELETE", "/v1/users/17.0").ok
    elif through == "a server":
        server.run("erase", "17.0")
    else:
        server.stop()
        server.run("erase", "17.0")
        server.start()
    assert server.export("active(2025)") == ["017"]
    assert server.ask("status")["users"] == 2


def test_lookups_spell_it_that_way_too(server):
    server.post(active(17, 18))
    assert server.ask("users/17.0", on=DAY)["active"]
    assert server.ask("users/17.0/days", with_="18.0")["days"] == [DAY]
    assert server.export("user(17.0)") == ["17"]
    assert server.request("POST", "/v1/users/17.0/checkin").json()["active"]
    assert server.ask("status")["users"] == 2


SPELLINGS = {
    "escaped letters": ("jürgen@mail.test", json.dumps(unreadable("jürgen@mail.test")).encode()),
    "escaped in capitals": ("jürgen@mail.test", rb'{"ts":"never","user_id":"j\u00FCrgen\u0040mail.test"}'),
    "an escaped slash": ("a/b@mail.test", rb'{"ts":"never","user_id":"a\/b@mail.test"}'),
    "an escaped emoji": ("😀@mail.test", json.dumps(unreadable("😀@mail.test")).encode()),
    "json in a string": ("jürgen@mail.test", line({"data": json.dumps(unreadable("jürgen@mail.test"))})),
    "percent-encoded": ("anna@mail.test", line({"ts": "never", "page": "/profile/anna%40mail.test/edit"})),
    "percent-encoded letters": ("jürgen@mail.test", line({"ts": "never", "page": "/u/j%c3%bcrgen%40mail.test"})),
    "broken json": ("jürgen@mail.test", rb'{"user_id":"j\u00fcrgen@mail.test","ts":'),
    "a float": ("4711", b'{"ts":"never","user_id":4711.0}'),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_rejected_record_is_blanked_in_any_spelling_and_stays_so_on_a_replay(server, spelling):
    (user, record), other = SPELLINGS[spelling], line(unreadable("somebody"))
    assert server.post([*active(user), other, record])["rejected"] == 2
    assert server.request("DELETE", f"/v1/users/{quote(user, safe='')}").ok
    assert records(server) == ["(erased)", other.decode()]
    server.post([record])
    assert records(server) == ["(erased)", "(erased)", other.decode()]


def test_an_escaped_id_leaves_the_files(server):
    server.post([*active("üQZXJWKVYHG"), json.dumps(unreadable("üQZXJWKVYHG")).encode()])
    server.run("erase", "üQZXJWKVYHG")
    wait_for(lambda: files_holding(server.data, "QZXJWKVYHG"), [])
    assert "QZXJWKVYHG" not in server.get("/v1/rejected").text


@pytest.mark.parametrize(
    ("user", "others"),
    [
        ("1", [unreadable("21"), unreadable("u-1"), unreadable("2", amount=1), unreadable("2", page="/step/1")]),
        ("ann", [unreadable("anna"), unreadable("joann"), unreadable("ann@mail.test"), unreadable("b", plan="annual")]),
    ],
    ids=["a number", "a name"],
)
def test_other_peoples_rejected_records_stay(server, user, others):
    server.post([*active(user), unreadable(user), *others])
    server.run("erase", user)
    kept = sorted(line(record).decode() for record in others)
    assert records(server) == ["(erased)", *kept]
    server.post(others)
    assert records(server) == ["(erased)", *sorted(kept * 2)]


def test_a_rejected_row_of_a_table_is_blanked_and_its_neighbour_stays(server):
    server.import_("-", input=b"ts,user_id\n2025-03-01,1\n2025-13-01,1\n2025-13-01,21\n", exits=1)
    server.run("erase", "1")
    assert records(server) == ["(erased)", "2025-13-01,21"]


@pytest.mark.parametrize("served", [False, True])
def test_a_mistyped_id_is_unknown_and_nothing_changes(tallyfold, served):
    store = tallyfold().start() if served else tallyfold()
    store.load(active("anna"))
    done = store.run("erase", "ana", exits=2)
    assert "--unknown" in done.stderr and "erased" not in done.stdout

    server = store if served else store.start()
    assert server.request("DELETE", "/v1/users/ana").status_code == 404
    assert server.ask("status")["users"] == 1
    assert server.request("POST", "/v1/users/ana/checkin").json()["active"]
    assert server.export("did(*)") == ["ana", "anna"]


def test_an_unknown_id_is_erased_when_told_to_as_its_events_may_be_on_their_way(server):
    server.run("erase", "first", "--unknown")
    assert server.request("DELETE", "/v1/users/second?unknown=true").ok
    server.post(active("first", "second", "third"))
    assert server.export("active(2025)") == ["third"]
    assert server.ask("active")["total"]["users"] == 3


def test_an_id_is_known_from_a_rejected_record_a_flag_or_an_earlier_erasure(server):
    server.post([unreadable("rejected"), {"user_id": "flagged", "set_flag": "vip"}])
    for user in ["rejected", "flagged", "flagged"]:
        server.run("erase", user)
    assert records(server) == ["(erased)"]
    assert server.export("flag(vip)") == []
