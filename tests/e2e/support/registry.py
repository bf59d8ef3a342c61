"""The calls of Confluent's Schema Registry API that consumers and serializers make, and records framed for it."""

import base64
import io
import itertools
import json
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import fastavro


def framed(schema_id, payload):
    return b"\0" + schema_id.to_bytes(4, "big") + payload


class Registry(ThreadingHTTPServer):
    """Serves schemas by id, by GUID and by subject, behind a password.

    While `down` it answers 503, and while `answering` is cleared it keeps requests waiting. For its next `behind`
    requests it knows no schema, like a replica that lags.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.password = "registry-password"
        self.authorization = "Basic " + base64.b64encode(f"reader:{self.password}".encode()).decode()
        self.url = f"http://reader:{self.password}@127.0.0.1:{self.server_port}"
        self.schemas = {}
        self.ids = itertools.count(1)
        # A Protobuf serializer registers a descriptor in base64, and a reader is given the schema's text.
        self.texts = {}
        self.deleted = set()
        self.down = False
        self.behind = 0
        self.answering = threading.Event()
        self.answering.set()
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, request, address):
        """A client that was kept waiting may have hung up."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    def register(self, subject, schema):
        """`schema` is the body of a request to register it. Returns the answer."""
        entry = schema | {"schema": self.texts.get(schema["schema"], schema["schema"])}
        if entry.get("schemaType") == "AVRO":
            del entry["schemaType"]
        schema_id, guid = next(self.ids), str(uuid.uuid4())
        self.schemas[f"/schemas/ids/{schema_id}"] = self.schemas[f"/schemas/guids/{guid}"] = entry
        answer = entry | {"id": schema_id, "guid": guid, "subject": subject, "version": 1}
        self.schemas[f"/subjects/{quote(subject, safe='')}/versions/1"] = answer
        return answer

    def avro(self, schema):
        """Registers a schema, and returns the function that encodes a record with it."""
        schema_id = self.register("events-value", {"schema": json.dumps(schema)})["id"]
        parsed = fastavro.parse_schema(schema)

        def encode(record):
            payload = io.BytesIO()
            fastavro.schemaless_writer(payload, parsed, record)
            return framed(schema_id, payload.getvalue())

        return encode


def is_route(path):
    if path.startswith("/schemas/ids/"):
        # Ids are Java's integers.
        return int(path.rsplit("/", 1)[1]) < 2**31
    return path.startswith(("/schemas/guids/", "/subjects/"))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        """Registering a schema, and looking it up, which a serializer does only after it has registered it."""
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        subject = unquote(self.path.partition("?")[0].split("/")[2])
        self.answer(200, self.server.register(subject, schema))

    def do_GET(self):
        path, _, query = self.path.partition("?")
        schema = self.server.schemas.get(path)
        if schema and schema.get("subject") in self.server.deleted and query != "deleted=true":
            schema = None
        self.server.requests.append(self.path)
        self.server.answering.wait()
        if self.server.down:
            status, body = 503, {"error_code": 50302, "message": "unavailable"}
        elif self.headers["Authorization"] != self.server.authorization:
            status, body = 401, {"error_code": 401, "message": "Unauthorized"}
        elif not is_route(path):
            status, body = 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        elif schema and not self.server.behind:
            status, body = 200, schema
        else:
            self.server.behind = max(self.server.behind - 1, 0)
            status, body = 404, {"error_code": 40403, "message": "Schema not found"}
        self.answer(status, body)

    def answer(self, status, body):
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass
