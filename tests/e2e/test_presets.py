"""Each preset finds its vendor's guests, links, repeats, traits and revenue, and counts whom its vendor counts."""

import json

import pytest

from support.server import counts
from support.vendors import ALIAS, IDENTIFY, SHAPES, VIEW, Call

DAYS = {"from_": "2025-03-01", "to": "2025-03-03"}
# Some of what each vendor refuses as an id.
REFUSED = {
    "segment": ["anonymous", "Null", "-1", "0000-0000"],
    "posthog": ["anonymous", "Guest", "email", "ID", "distinct_id", '"undefined"', "'null'", "[object Object]"],
    "amplitude": ["anonymous", "Unknown", "-1", "na", "LMY47D", "{}", '""'],
    "mixpanel": ["anon", "Unknown", "-1", "na", "lmy47d", "<nil>", "[]", "Undefined"],
    "snowplow": ["undefined", "00000000-0000-0000-0000-000000000000"],
}
REFUSED["rudderstack"] = REFUSED["segment"]
DEFAULT_CURRENCY = {"segment": "USD", "rudderstack": "USD"}
PASSIVE = {
    "posthog captured": ["$pageleave", "$web_vitals", "$$heatmap"],
    "amplitude sent": ["session_start", "session_end", "[Amplitude] Web Vitals"],
    "mixpanel simplified": ["$mp_page_leave", "$mp_session_record"],
    "snowplow": ["page_ping"],
}


def served(tallyfold, shape, calls, **config):
    server = tallyfold(input={"preset": shape.preset}, **config).start()
    assert server.post(map(shape.spell, calls))["errors"] == []
    return server


def total(server, who):
    return server.ask("active", who=who)["total"]["users"]


@pytest.mark.parametrize("name", SHAPES)
def test_a_guest_who_signs_up_is_one_person_with_its_traits(tallyfold, name):
    shape, bought = SHAPES[name], Call("Bought", 3, "laptop", "ann")
    calls = [
        Call(VIEW, 1, "laptop", source="ads"),
        Call("Searched", 1, "tablet"),
        Call(IDENTIFY, 2, "laptop", "ann", traits={"plan": "free"}),
        Call(VIEW, 2, "laptop", "ann", source="mail"),
        Call(IDENTIFY, 3, "laptop", "ann", traits={"plan": "pro"}),
        bought,
        bought,
    ]
    server = served(tallyfold, shape, calls[::-1], traits={"plan": "latest", shape.source: "first"})

    by_day = {"users": [0, 1, 1], "people": [2, 1, 1]}
    assert {who: server.column("users", "active", who=who, **DAYS) for who in by_day} == by_day
    assert server.column("users", "active", **DAYS) == by_day[shape.who]
    assert server.column("new", "lifecycle", who="people", **DAYS) == [2, 0, 0]
    assert server.ask("active", event="Bought")["total"] == {"users": 1, "events": 1}
    assert server.ask("users/ann")["traits"] == {"plan": "pro", shape.source: "ads"}
    status = server.ask("status")
    assert (status["users"], status["guests"], status["skipped"]["duplicate"]) == (1, 2, 1)


@pytest.mark.parametrize("name", SHAPES)
def test_two_users_of_one_device_stay_two(tallyfold, name):
    calls = [Call(VIEW, 1, "laptop")]
    for day, user in [(2, "zoe"), (3, "ann")]:
        calls += [Call(IDENTIFY, day, "laptop", user), Call("Bought", day, "laptop", user)]
    server = served(tallyfold, SHAPES[name], calls)
    assert total(server, "people") == 2
    assert server.get("/v1/segment/users", q="active(2025-03-01)", who="people").text.split() == ['"zoe"']


@pytest.mark.parametrize("name", SHAPES)
def test_a_placeholder_links_nothing(tallyfold, name):
    shape, calls = SHAPES[name], []
    refused = REFUSED[shape.preset]
    for number, nobody in enumerate(refused):
        # As a user it would join two guests, and as a device it would give ann a day.
        for device in (f"phone-{number}", f"laptop-{number}"):
            calls += [Call("Searched", 1, device), Call(IDENTIFY, 2, device, nobody)]
        calls += [Call("Searched", 3, nobody), Call(IDENTIFY, 2, nobody, "ann")]
    server = tallyfold(input={"preset": shape.preset}).start()
    server.post(map(shape.spell, calls))
    assert server.column("users", "active", who="people", event="Searched", **DAYS) == [2 * len(refused), 0, 0]
    status = server.ask("status")
    assert (status["users"], status.get("links", 0)) == (1, 0)


@pytest.mark.parametrize(
    "name", [name for name in SHAPES if name.startswith(("segment", "rudder", "posthog"))] + ["mixpanel original"]
)
def test_an_alias_joins_two_user_ids(tallyfold, name):
    calls = [Call("Bought", 1, user="old"), Call(ALIAS, 2, user="new", alias="old"), Call("Bought", 3, user="new")]
    server = served(tallyfold, SHAPES[name], calls)
    assert (total(server, "users"), total(server, "people")) == (2, 1)
    assert server.column("users", "active", who="people", **DAYS) == [1, 0, 1]


@pytest.mark.parametrize("name", ["posthog captured", "mixpanel original"])
def test_an_alias_that_a_guest_makes_for_its_new_account_joins_the_two(tallyfold, name):
    """These vendors' SDKs send the new id as the alias, and the guest's as the `distinct_id`."""
    calls = [
        Call(VIEW, 1, "laptop"),
        Call(ALIAS, 2, "laptop", alias="ann"),
        Call("Bought", 3, "laptop", "ann"),
    ]
    assert total(served(tallyfold, SHAPES[name], calls), "people") == 1


def test_a_posthog_guest_after_a_logout_is_not_the_devices_user(tallyfold):
    shape = SHAPES["posthog captured"]
    server = served(tallyfold, shape, [Call(IDENTIFY, 1, "laptop", "ann"), Call("Bought", 1, "laptop", "ann")])
    # `reset()` makes a new `distinct_id`, and keeps the device's.
    stranger = shape.spell(Call(VIEW, 2, "laptop"))
    stranger["properties"]["distinct_id"] = "after-reset"
    server.post([stranger])
    assert (total(server, "users"), total(server, "people")) == (1, 2)


def test_posthog_has_traits_wherever_its_sdks_set_them(tallyfold):
    records = []
    for operation in ("$set", "$set_once"):
        change = {operation: {"plan": "pro"}}
        for place in (change, {"properties": change}):
            event = {"event": "$set", "timestamp": "2025-03-01", **place}
            records += [event, {"data": json.dumps(event)}]
    server = tallyfold(input={"preset": "posthog"}, traits={"plan": "latest"}).start()
    server.post(record | {"distinct_id": f"u-{number}"} for number, record in enumerate(records))
    assert [server.ask(f"users/u-{n}")["traits"] for n in range(len(records))] == [{"plan": "pro"}] * len(records)


def test_a_segment_warehouse_table_has_guests_and_repeats(tallyfold):
    rows = [
        "id,timestamp,anonymous_id,user_id,event,context_campaign_source",
        "m-1,2025-03-01 10:00:00,laptop,,searched,ads",
        *["m-2,2025-03-02 10:00:00,laptop,ann,bought,"] * 2,
    ]
    store = tallyfold(input={"preset": "segment"}, traits={"source": "first"})
    assert store.load(row.encode() for row in rows) == counts(2, skipped=1)
    assert store.start().ask("active", who="people")["total"] == {"users": 1, "events": 2}
    assert store.ask("users/ann")["traits"] == {"source": "ads"}


@pytest.mark.parametrize("name", SHAPES)
def test_revenue_is_found_and_a_retry_pays_once(tallyfold, name):
    shape, bought = SHAPES[name], Call("Bought", 1, "laptop", "ann", revenue=19.99, currency="EUR")
    server = served(tallyfold, shape, [bought, bought, Call("Bought", 2, "laptop", "ann", revenue=5)])
    assert server.column("revenue", "revenue", currency="EUR", **DAYS) == [19.99, 0, 0]
    assert server.column("revenue", "revenue", currency=DEFAULT_CURRENCY.get(shape.preset, "(none)"), **DAYS) == [
        0,
        5,
        0,
    ]


@pytest.mark.parametrize(
    ("name", "event", "more"),
    [
        ("segment", "Checkout Started", {"properties": {"revenue": 30}}),
        ("segment", "Cart Viewed", {"properties": {"total": 30}}),
        ("segment", "Product Added", {"properties": {"price": 19, "quantity": 1, "value": 19}}),
        ("amplitude sent", "Product Viewed", {"event_properties": {"price": 19, "revenue": 19}}),
        ("snowplow", "transaction_item", {"ti_price": 19, "ti_quantity": 1, "ti_currency": "EUR"}),
    ],
)
def test_a_sum_that_was_not_paid_is_no_revenue(tallyfold, name, event, more):
    store = tallyfold(input={"preset": SHAPES[name].preset})
    assert store.load([SHAPES[name].spell(Call(event, 1, "laptop", "ann")) | more]) == counts(1)
    assert store.query("revenue")["total"]["payments"] == 0


@pytest.mark.parametrize(
    ("name", "event", "more", "paid"),
    [
        ("segment", "Order Completed", {"properties": {"total": 30}}, 30),
        ("segment", "Order Completed", {"properties": {"total": 30, "revenue": 25}}, 25),
        ("segment", "Order Refunded", {"properties": {"total": 30}}, -30),
        ("amplitude sent", "revenue_amount", {"event_properties": {"$price": 4.99, "$quantity": 3}}, 14.97),
        ("amplitude sent", "revenue_amount", {"price": 5}, 5),
    ],
)
def test_an_order_a_refund_and_a_price_pay_as_their_vendor_says(tallyfold, name, event, more, paid):
    store = tallyfold(input={"preset": SHAPES[name].preset})
    assert store.load([SHAPES[name].spell(Call(event, 1, "laptop", "ann")) | more]) == counts(1)
    assert store.query("revenue")["total"]["revenue"] == paid


@pytest.mark.parametrize("name", PASSIVE)
def test_what_an_sdk_sends_by_itself_leaves_a_bounce_a_bounce(tallyfold, name):
    calls = [Call(event, 1, "laptop") for event in [VIEW, *PASSIVE[name]]]
    calls += [Call(event, 1, "tablet") for event in [VIEW, "Searched"]]
    total = served(tallyfold, SHAPES[name], calls).ask("sessions")["total"]
    assert (total["sessions"], total["bounces"]) == (2, 1)


@pytest.mark.parametrize("preset", ["segment", "posthog", "amplitude", "mixpanel", "snowplow"])
def test_sixteen_traits_fit_under_a_preset(tallyfold, preset):
    def store(count):
        return tallyfold(input={"preset": preset}, traits={f"t{n}": "latest" for n in range(count)})

    store(16).run("check")
    assert "traits" in store(17).run("check", exits=2).stderr


def test_the_last_of_sixteen_traits_is_read(tallyfold):
    store = tallyfold(input={"preset": "posthog"}, traits={f"t{n:02}": "latest" for n in range(16)})
    sent = {"distinct_id": "ann", "event": "$set", "timestamp": "2025-03-01T09:00:00Z"}
    store.load(
        [sent | {"properties": {"t15": "event", "$set": {"t15": "set", "t14": "x"}}}, sent | {"distinct_id": "bob"}]
    )
    assert store.query("user ann")["traits"] == {"t14": "x", "t15": "set"}
    assert store.query("user bob")["traits"] == {}
