"""Protobuf and Avro from Confluent's serializers, through a Schema Registry."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from support.registry import framed
from support.serializers import ID_PLACES, Writer
from support.waiting import wait_for

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)
MILLIS = int(NOON.timestamp() * 1000)
MARCH = {"from_": "2025-03", "to": "2025-03", "period": "month"}
SHOP = {
    "common/device.proto": """syntax = "proto3"; package common;
        enum Platform { WEB = 0; IOS = 1; }
        message Device { Platform platform = 1; }""",
    "common/who.proto": """syntax = "proto3"; package common;
        import "common/device.proto"; import "google/protobuf/wrappers.proto";
        message Who { google.protobuf.StringValue id = 1; Device device = 2; }""",
    "shop.proto": """syntax = "proto3"; package shop;
        import "common/who.proto"; import "confluent/meta.proto"; import "confluent/type/decimal.proto";
        import "google/protobuf/timestamp.proto"; import "google/type/date.proto";
        message Login { google.protobuf.Timestamp ts = 1; common.Who who = 2; string event = 3; }
        message Order {
            message Draft { string note = 1; }
            message Paid {
                string event = 1;
                uint64 user_id = 2;
                google.type.Date ts = 3;
                confluent.type.Decimal revenue = 4 [(confluent.field_meta) = {
                    params: [{ key: "scale", value: "2" }]
                }];
                map<string, string> labels = 5;
            }
            int64 ts = 1;
            oneof buyer { string user_id = 2; string guest_id = 3; }
            float revenue = 4;
            string event = 5;
        }""",
}


@pytest.fixture
def writer(request, broker, registry, tmp_path):
    return Writer(broker, registry, tmp_path, getattr(request, "param", "prefix"))


@pytest.fixture
def read(tallyfold, writer):
    """`read(accepted, rejected)` is a server that has read so many of the writer's records."""

    def read(accepted, rejected=0, **config):
        server = tallyfold(kafka=writer.source, **config).start()

        def counts():
            status = server.ask("status")
            return status["events"], sum(status["rejected"].values())

        wait_for(lambda: sum(counts()), accepted + rejected)
        assert counts() == (accepted, rejected), reasons(server)
        return server

    return read


def reasons(server):
    return [row["reason"] for row in server.ask("rejected")["rows"]]


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


@pytest.mark.parametrize("writer", ID_PLACES, indirect=True)
def test_protobuf_with_message_indexes_and_references(writer, read):
    writer.compile(SHOP)
    for name, platform in [("ann", "IOS"), ("bob", "WEB")]:
        who = {"id": {"value": name}, "device": {"platform": platform}}
        writer.protobuf("shop.Login", {"ts": NOON, "who": who, "event": "login"})
    writer.protobuf("shop.Order", {"ts": MILLIS, "user_id": "ann", "revenue": 19.99, "event": "order"})
    paid = {
        "event": "paid",
        "user_id": 2**64 - 1,
        "ts": {"year": 2025, "month": 3, "day": 2},
        "revenue": {"value": (-505).to_bytes(2, signed=True), "scale": 2},
        "labels": {"platform": "till"},
    }
    writer.protobuf("shop.Order.Paid", paid)
    writer.registry.deleted.add("common/device.proto")

    fields = {"user_id": ["user_id", "who.id"], "platform": ["who.device.platform", "labels.platform"]}
    server = read(4, dimensions=["platform"], input={"fields": fields})
    assert server.export("did(login, 2025-03-01, platform=IOS)") == ["ann"]
    assert server.export("did(login, 2025-03-01, platform=WEB)") == ["bob"]
    assert server.export("did(paid, 2025-03-02, platform=till)") == [str(2**64 - 1)]
    assert server.column("revenue", "revenue", from_="2025-03-01", to="2025-03-02") == [19.99, -5.05]


def test_a_nested_message_that_follows_a_map(writer, read):
    """The registry prints a registered descriptor's map as a message, which the indexes count."""
    nested = """message Login { int64 ts = 1; string user_id = 2; map<string, string> labels = 3; }
        message Gift { int64 ts = 1; string receiver = 2; }"""
    entry = "message TagsEntry { option map_entry = true; string key = 1; string value = 2; }"
    written = f'syntax = "proto3"; message Log {{ map<string, string> tags = 1; {nested} }}'
    served = f'syntax = "proto3"; message Log {{ repeated .Log.TagsEntry tags = 1; {entry} {nested} }}'
    writer.compile({"log.proto": written}, served={"log.proto": served})
    writer.protobuf("Log.Login", {"ts": MILLIS, "user_id": "ann"})
    writer.raw({"ts": MILLIS, "user_id": "bob"})
    assert read(2).export("active(2025-03)") == ["ann", "bob"]


def test_googles_types_need_no_reference(writer, read):
    text = """syntax = "proto3"; import "google/type/latlng.proto"; import "google/type/dayofweek.proto";
        message Ride { int64 ts = 1; string user_id = 2; google.type.LatLng at = 3; google.type.DayOfWeek day = 4; }"""
    writer.compile({"ride.proto": text})
    writer.raw({"ts": MILLIS, "user_id": "bob"})
    writer.protobuf("Ride", {"ts": MILLIS, "user_id": "ann", "at": {"latitude": 1.5}, "day": "MONDAY"})
    assert read(2, dimensions=["day"]).export("did(*, 2025-03, day=MONDAY)") == ["ann"]


def test_bad_protobuf_is_rejected_alone(writer, read):
    writer.compile(SHOP)
    order = {"ts": MILLIS, "user_id": "ann", "event": "order"}
    writer.protobuf("shop.Order", order)
    writer.protobuf("shop.Order", order, damage=lambda value: value[:-2])
    writer.protobuf("shop.Order", order, damage=lambda value: value[:5] + b"\x02\x12" + value[7:])
    broken = writer.registry.register("broken", {"schemaType": "PROTOBUF", "schema": "message {"})
    writer.raw(framed(broken["id"], b"\0\x08\x01"))
    writer.protobuf("shop.Order", order)
    found = reasons(read(2, rejected=3))
    for cause in ["not Protobuf of its schema", "message indexes", "does not parse"]:
        assert any(cause in reason for reason in found), found


@pytest.mark.parametrize("writer", ID_PLACES, indirect=True)
def test_avro_with_references_decimals_and_dates(writer, read):
    money = {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}
    price = writer.avro_reference("shop.Price", record("shop.Price", amount=["null", money]))
    basket = writer.avro_reference("shop.Basket", record("shop.Basket", price="shop.Price"), price)
    order = record("shop.Order", ts={"type": "int", "logicalType": "date"}, user_id="long", basket="shop.Basket")
    amounts = {1: Decimal("19.99"), 2: Decimal("-0.05"), 3: None}
    orders = [
        {"ts": date(2025, 3, day), "user_id": day, "basket": {"price": {"amount": amount}}}
        for day, amount in amounts.items()
    ]
    writer.avro(order, orders, basket)
    writer.registry.deleted.add("shop.Price")

    # West of Greenwich, a date that was taken for UTC's midnight would be the day before.
    server = read(3, timezone="America/Los_Angeles", input={"fields": {"revenue": "basket.price.amount"}})
    assert server.export("active(2025-03-01)") == ["1"]
    assert server.column("revenue", "revenue", from_="2025-03-01", to="2025-03-03") == [19.99, -0.05, 0]


def test_avro_as_debezium_writes_it(writer, read):
    day = {"type": "int", "connect.version": 1, "connect.name": "io.debezium.time.Date"}
    numeric = record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes")
    row = {"ts": (NOON.date() - date(1970, 1, 1)).days, "user_id": 17, "revenue": {"scale": 3, "value": b"\x30\x3e"}}
    writer.avro(record("Value", ts=day, user_id="int", revenue=["null", numeric]), [row])
    server = read(1)
    assert server.export("active(2025-03-01)") == ["17"]
    assert server.column("revenue", "revenue", **MARCH) == [12.35]


def test_avro_values_keep_their_digits(writer, read):
    schema = record("Row", ts="long", user_id="string", size="float", born={"type": "int", "logicalType": "date"})
    writer.avro(schema, [{"ts": MILLIS, "user_id": "ann", "size": 19.99, "born": date(1965, 4, 3)}])
    values = read(1, dimensions=["size", "born"]).ask("catalog")["dimensions"]
    assert values == {"size": ["19.99"], "born": ["1965-04-03"]}


def test_avro_with_wrong_defaults_and_names(writer, read):
    """Java registers these. Python's serializer would refuse them, so the record is written by a sound twin."""
    plan = {"type": "enum", "name": "Plan", "symbols": ["free", "pro"]}
    sound = record("Event", ts="long", user_id=["null", "string"], plan=plan, source="string")
    value = writer.registry.avro(sound)({"ts": MILLIS, "user_id": "ann", "plan": "pro", "source": "app"})
    odd = record("my-shop.1st-event", ts="long", user_id=["null", "string"], plan=plan | {"symbols": ["a", "pro-2"]})
    odd["fields"][0]["default"] = None
    odd["fields"][1]["default"] = 7
    odd["fields"].append({"name": "$source-name", "type": "string"})
    writer.raw(framed(writer.avro_id(odd), value[5:]))
    assert read(1, dimensions=["plan"]).export('did(*, 2025-03, plan="pro-2")') == ["ann"]


@pytest.mark.parametrize("kind", ["deep", "wide"])
def test_avro_that_would_take_any_amount_of_memory_is_rejected_alone(writer, read, kind):
    schema, datum = {
        "deep": (record("Node", next=["null", "Node"]), b"\x02" * 500_000 + b"\0"),
        # Each three bytes are a block of 65,536 nulls.
        "wide": (record("List", items={"type": "array", "items": "null"}), b"\x80\x80\x08" * 300 + b"\0"),
    }[kind]
    writer.raw(framed(writer.avro_id(schema), datum))
    writer.avro(record("Event", ts="long", user_id="string"), [{"ts": MILLIS, "user_id": "ann"}])
    assert read(1, rejected=1).memory() < 400 * 2**20
