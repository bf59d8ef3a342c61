"""GA4's export, Snowplow's enriched stream, and each vendor's tables in a warehouse."""

import json

import pytest

from support.events import lines
from support.files import saved
from support.inputs import CRAWLER, FIREFOX, as_csv, as_parquet, users, views
from support.server import counts

DAY = "2025-03-03"
NOON = f"{DAY} 12:00:00"
TABLES = [as_csv, as_parquet]


def people(store):
    return store.query("active", who="people")["total"]["users"]


def pairs(**texts):
    session = {"key": "ga_session_id", "value": {"string_value": None, "int_value": 7}}
    return [session, *({"key": key, "value": {"string_value": text}} for key, text in texts.items())]


@pytest.mark.parametrize("spell", [lines, *TABLES])
def test_ga4s_export(tallyfold, spell):
    def event(name, device, params, **more):
        return {"event_timestamp": 1741003200123456, "event_name": name, "user_pseudo_id": device} | {
            "event_params": params,
            **more,
        }

    laptop, euros = "1234567890.1741003200", pairs(currency="EUR")
    export = [
        event("page_view", laptop, pairs(page_location="https://shop.test/a?gclid=1")),
        event("scroll", laptop, pairs(page_location="https://shop.test/a")),
        event("screen_view", "phone", pairs(firebase_screen_class="CartActivity", firebase_screen="Cart")),
        event("screen_view", "phone", pairs(firebase_screen_class="MainActivity")),
        event("purchase", laptop, euros, user_id="ann", ecommerce={"purchase_revenue": 30.5}),
        event("refund", laptop, euros, user_id="ann", ecommerce={"refund_value": 10.0}),
        event("login", laptop, pairs(), user_id="ann", user_properties=pairs(plan="gold")),
    ]
    store = tallyfold(input={"preset": "ga4"}, traits={"plan": "latest"})
    assert store.import_("-", input=spell(export)) == counts(len(export))
    assert views(store) == {"/a": 1, "Cart": 1, "MainActivity": 1}
    assert store.query("active", from_=DAY, to=DAY)["total"]["users"] == 2
    assert store.query("revenue", currency="EUR")["total"]["revenue"] == 20.5
    assert store.query("user ann")["traits"] == {"plan": "gold"}


def enriched(event_id, name, app="shop", user="", device="", page="", contexts="", agent=FIREFOX):
    cells = {0: app, 6: event_id, 12: user, 15: device, 35: page, 52: contexts, 77: agent, 97: "Linux"}
    cells |= {124: f"{NOON}.000", 126: name}
    return "\t".join(cells.get(column, "") for column in range(131)).encode()


def client_session(device):
    entities = [
        {"schema": "iglu:com.shop/account/jsonschema/1-0-0", "data": {"userId": "another"}},
        {"schema": "iglu:com.snowplowanalytics.snowplow/client_session/jsonschema/1-0-2", "data": {"userId": device}},
    ]
    return json.dumps({"schema": "iglu:com.snowplowanalytics.snowplow/contexts/jsonschema/1-0-0", "data": entities})


@pytest.mark.parametrize("source", ["file", "topic"])
def test_snowplows_enriched_stream(tallyfold, request, source):
    stream = [
        enriched("e-1", "page_view", app="", device="laptop", page='/"a'),
        *[enriched("e-2", "page_view", user="ann", device="laptop", page="/b")] * 2,
        enriched("e-3", "screen_view", contexts=client_session("phone")),
        enriched("e-4", "screen_view", contexts=client_session("tablet")),
        enriched("e-5", "page_view", device="crawler", page="/b", agent=CRAWLER),
        enriched("e-6", "page_view", device="cut")[:80],
    ]
    store = tallyfold(input={"preset": "snowplow"})
    if source == "file":
        assert store.load(stream, exits=1) == counts(4, rejected=1, skipped=2)
    else:
        broker = request.getfixturevalue("broker")
        topic = broker.create_topic(partitions=1)
        broker.produce(topic, stream)
        store.config["kafka"] = broker.source(topic)
        store.start().wait_for_events(4)
    assert views(store) == {'/"a': 1, "/b": 1}
    assert people(store) == 3
    assert "cells" in store.run("rejected").stdout


def test_a_column_of_ones_own_joins_the_presets(tallyfold):
    store = tallyfold(dimensions=["os_name"], input={"preset": "snowplow", "columns": {"os_name": 97}})
    assert store.load([enriched("e-1", "page_view", device="laptop", page="/a")]) == counts(1)
    assert views(store, where="os_name:Linux") == {"/a": 1}


@pytest.mark.parametrize(("spell", "key"), [(lines, "userId"), (as_csv, "userId"), (as_parquet, "user_id")])
def test_snowplows_guests_in_an_app(tallyfold, spell, key):
    column = "contexts_com_snowplowanalytics_snowplow_client_session_1"
    events = [{"derived_tstamp": NOON, "event_name": "screen_view", column: [{key: each}]} for each in "aab"]
    store = tallyfold(input={"preset": "snowplow"})
    assert store.import_("-", input=spell(events)) == counts(3)
    assert people(store) == 2


SEGMENT = {
    "pages": [
        {"anonymous_id": "laptop", "name": "Home", "path": "/", "context_page_path": "/"},
        {"anonymous_id": "tablet", "name": "Prices", "path": "/prices"},
        {"anonymous_id": "crawler", "path": "/", "context_user_agent": CRAWLER},
    ],
    "screens": [{"anonymous_id": "phone", "name": "Cart"}],
    "identifies": [{"anonymous_id": "laptop", "user_id": "ann"}, {"user_id": "idle", "context_page_path": "/me"}],
    "aliases": [{"previous_id": "tablet", "user_id": "ann"}],
    "order_completed": [{"user_id": "ann", "event": "order_completed", "total": 30, "path": "/paid"}],
}


@pytest.mark.parametrize(
    ("spell", "file"),
    [(as_csv, "{}.csv"), (as_csv, "{}_0_0_0.csv"), (as_parquet, "{}/part-0.parquet")],
)
def test_segments_tables(tallyfold, tmp_path, spell, file):
    for table, calls in SEGMENT.items():
        (tmp_path / file.format(table)).parent.mkdir(exist_ok=True)
        stamped = [call | {"id": f"{table}-{n}", "timestamp": NOON} for n, call in enumerate(calls)]
        saved(tmp_path, file.format(table), spell(stamped))
    store = tallyfold(input={"preset": "segment"})
    assert store.import_(tmp_path) == counts(7, skipped=1)
    assert views(store) == {"/": 1, "/prices": 1, "Cart": 1}
    assert users(store, f"active({DAY})") == ["ann"]
    assert people(store) == 2
    assert store.query("revenue")["total"]["revenue"] == 30


# A guest's view of /a, and then a call of the same device as ann.
ROWS = {
    "mixpanel": lambda device, user, event: {
        "time": NOON,
        "event_name": event or "$mp_web_page_view",
        "distinct_id": user or f"$device:{device}",
        "device_id": device,
        "user_id": user,
        "insert_id": f"i-{user}",
        "properties": json.dumps({"$current_url": "https://shop.test/a"}),
    },
    "mixpanel with a column for each property": lambda device, user, event: {
        "time": 1741003200,
        "mp_event_name": event or "$mp_web_page_view",
        "distinct_id": user or f"$device:{device}",
        "mp_device_id": device,
        "mp_user_id": user,
        "mp_insert_id": f"i-{user}",
        "mp_current_url": "https://shop.test/a",
    },
    "amplitude": lambda device, user, event: {
        "EVENT_TIME": NOON,
        "EVENT_TYPE": event or "[Amplitude] Page Viewed",
        "DEVICE_ID": device,
        "USER_ID": user,
        "$INSERT_ID": f"i-{user}",
        "EVENT_PROPERTIES": json.dumps({"[Amplitude] Page Path": "/a"}, indent=2),
    },
    "posthog": lambda device, user, event: {
        "timestamp": NOON,
        "event": event or "$pageview",
        "distinct_id": user or device,
        "uuid": f"i-{user}",
        "team_id": 2,
        "properties": json.dumps({"$pathname": "/a", "$device_id": device, "$is_identified": bool(user)}),
    },
}


@pytest.mark.parametrize("spell", TABLES)
@pytest.mark.parametrize("name", ROWS)
def test_a_vendors_table_of_events(tallyfold, spell, name):
    table = [ROWS[name]("laptop", None, None), *[ROWS[name]("laptop", "ann", "Bought")] * 2]
    store = tallyfold(input={"preset": name.split()[0]})
    assert store.import_("-", input=spell(table)) == counts(2, skipped=1)
    assert views(store) == {"/a": 1}
    assert store.query("active")["total"] == {"users": 1, "events": 2}
    assert users(store, "did(Bought)") == ["ann"]


def test_posthogs_screens_are_views_and_its_made_up_ids_are_nobody(tallyfold):
    def call(event, who, **properties):
        return {"event": event, "distinct_id": who, "timestamp": NOON, "properties": properties}

    calls = [call("$screen", "ann", **{"$screen_name": "Cart"}), call("$groupidentify", "$company_7")]
    for address in ["192.0.2.1", "192.0.2.2"]:
        calls.append(call("$pageview", "$posthog_cookieless", **{"$pathname": "/", "$ip": address}))
    store = tallyfold(input={"preset": "posthog"})
    store.load(calls)
    assert views(store) == {"Cart": 1, "/": 2}
    assert (store.query("uniques")["total"]["uniques"], people(store)) == (3, 1)
