"""A store of 0.1.0 has no guests, but under some presets it has guests' ids as users."""

import pytest

from support.format_1 import assert_answers_as_before, recorded, unpack
from support.model import like
from support.vendors import ALIAS, IDENTIFY, SHAPES, VIEW, Call

DAYS = {"from_": "2025-03-01", "to": "2025-03-03"}
TAKE_WHO = {"active", "lifecycle", "retention", "stickiness", "segment"}
# Where the presets of 0.1.0 found the time and the user. They knew of no guests.
FIELDS_OF_0_1_0 = {
    "posthog": {"ts": "timestamp", "user_id": ["distinct_id", "properties.distinct_id"]},
    "mixpanel": {"ts": "properties.time", "user_id": "properties.distinct_id"},
}


def assert_answers_under(who, server):
    for each in recorded("shop"):
        if each["question"] in TAKE_WHO:
            answer = server.ask(each["question"], who=who, **each["parameters"])
            assert like(answer, each["answer"]) == each["answer"], each


def test_users_are_counted_as_before_whatever_guests_and_links_come(tallyfold):
    server = unpack("shop-stopped", tallyfold()).start()
    assert_answers_as_before(server, "shop")
    assert_answers_under("people", server)

    day = {"ts": "2025-03-01", "platform": "ios"}
    server.post(day | {"guest_id": f"g-{n}", "event": "login"} for n in range(5))
    # This store excludes `push`.
    server.post([{"ts": "2025-01-01", "user_id": "u-1", "event": "push", "guest_id": "g-0", "alias_id": "u-3"}])
    assert_answers_under("users", server)
    users, people = (server.ask("active", who=who)["total"]["users"] for who in ("users", "people"))
    assert people == users + 4 - 1


def with_guests_as_users(tallyfold, shape, *calls):
    store = tallyfold(input={"fields": FIELDS_OF_0_1_0[shape.preset]})
    store.load(map(shape.spell, calls))
    store.config["input"] = {"preset": shape.preset}
    return store.start()


@pytest.mark.parametrize("name", ["posthog captured", "posthog processed", "mixpanel simplified", "mixpanel original"])
def test_a_guest_that_was_stored_as_a_user_does_not_become_a_second_person(tallyfold, name):
    shape = SHAPES[name]
    devices = ["returns", "returns-and-signs-up", "signs-up"]
    server = with_guests_as_users(tallyfold, shape, *(Call("Searched", 1, device) for device in devices))
    calls = [Call(VIEW, 2, device) for device in devices[:2]]
    for device, user in zip(devices[1:], ["ann", "bob"], strict=True):
        calls += [Call(IDENTIFY, 3, device, user), Call("Bought", 3, device, user)]
    server.post(map(shape.spell, calls))

    assert server.ask("active")["total"]["users"] == 3
    assert server.column("users", "active", **DAYS) == [3, 2, 2]
    assert server.column("new", "lifecycle", **DAYS) == [3, 0, 0]
    assert server.column("users", "active", who="users", **DAYS) == [3, 0, 2]


@pytest.mark.parametrize("name", ["posthog captured", "mixpanel simplified"])
def test_nor_when_it_makes_an_alias_for_its_new_account(tallyfold, name):
    shape = SHAPES[name]
    server = with_guests_as_users(tallyfold, shape, Call("Searched", 1, "laptop"))
    alias = shape.spell(Call(ALIAS, 2, "laptop"))
    alias["properties"]["alias"] = "ann"
    server.post([alias, shape.spell(Call("Bought", 3, "laptop", "ann"))])
    assert server.ask("active")["total"]["users"] == 1
