"""The workload's events as Avro and Protobuf in Confluent's framing, and a mock Schema Registry that knows both."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

#: The fields after `ts`. Each is an optional string, also an id that is an integer.
TEXTS = ["user_id", "event", "platform", "visitor_id", "page", "ip", "device_id"]
AVRO_FIELDS = [
    {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    *({"name": name, "type": ["null", "string"]} for name in TEXTS),
]
PROTO = f"""syntax = "proto3";
import "google/protobuf/timestamp.proto";
message Event {{
    google.protobuf.Timestamp ts = 1;
    {" ".join(f"string {name} = {number};" for number, name in enumerate(TEXTS, 2))}
}}"""
AVRO_ID, PROTOBUF_ID = 1, 2
SCHEMAS = {
    AVRO_ID: {"schema": json.dumps({"type": "record", "name": "Event", "fields": AVRO_FIELDS})},
    PROTOBUF_ID: {"schema": PROTO, "schemaType": "PROTOBUF"},
}


def avro(line: bytes) -> bytes:
    """A line as Avro, which writes a number that is not negative as the varint of its double."""
    millis, texts = _fields(line)
    unions = (b"\0" if text is None else b"\2" + _varint(2 * len(text)) + text for text in texts)
    return _framed(AVRO_ID, _varint(2 * millis), *unions)


def protobuf(line: bytes) -> bytes:
    """A line as Protobuf, after the zero that names the schema's first message."""
    millis, texts = _fields(line)
    stamp = b"\x08" + _varint(millis // 1000) + b"\x10" + _varint(millis % 1000 * 10**6)
    fields = (_varint(n << 3 | 2) + _varint(len(value)) + value for n, value in enumerate([stamp, *texts], 1) if value)
    return _framed(PROTOBUF_ID, b"\0", *fields)


def _fields(line: bytes) -> tuple[int, list[bytes | None]]:
    event = json.loads(line)
    millis = round(1000 * datetime.fromisoformat(event["ts"]).timestamp())
    return millis, [str(event[name]).encode() if name in event else None for name in TEXTS]


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _framed(schema_id: int, *parts: bytes) -> bytes:
    return b"".join([b"\0", schema_id.to_bytes(4), *parts])


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        schema_id = int(self.path.partition("?")[0].removeprefix("/schemas/ids/"))
        self.send_response_only(HTTPStatus.OK)
        self.end_headers()
        self.wfile.write(json.dumps(SCHEMAS[schema_id]).encode())


@contextmanager
def running() -> Iterator[str]:
    """Serve the schemas at the URL that is yielded, until the block ends."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
