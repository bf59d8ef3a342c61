"""The one call of Confluent's Schema Registry API that a consumer makes, and records framed for it."""

import base64
import io
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro


def framed(schema_id, payload):
    return b"\0" + schema_id.to_bytes(4, "big") + payload


class Registry(ThreadingHTTPServer):
    """Serves `GET /schemas/ids/<id>` behind a password.

    While `down` it answers 503, and while `answering` is cleared it keeps requests waiting. For its next `behind`
    requests it knows no schema, like a replica that lags.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.password = "registry-password"
        self.authorization = "Basic " + base64.b64encode(f"reader:{self.password}".encode()).decode()
        self.url = f"http://reader:{self.password}@127.0.0.1:{self.server_port}"
        self.schemas = {}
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

    def avro(self, schema):
        """Registers a schema, and returns the function that encodes a record with it."""
        schema_id = len(self.schemas) + 1
        self.schemas[f"/schemas/ids/{schema_id}"] = {"schema": json.dumps(schema)}
        parsed = fastavro.parse_schema(schema)

        def encode(record):
            payload = io.BytesIO()
            fastavro.schemaless_writer(payload, parsed, record)
            return framed(schema_id, payload.getvalue())

        return encode


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.answering.wait()
        if self.server.down:
            status, body = 503, {"error_code": 50302, "message": "unavailable"}
        elif self.headers["Authorization"] != self.server.authorization:
            status, body = 401, {"error_code": 401, "message": "Unauthorized"}
        elif int(self.path.rsplit("/", 1)[1]) >= 2**31:
            # Ids are Java's integers, so such a path matches no route.
            status, body = 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        elif self.path in self.server.schemas and not self.server.behind:
            status, body = 200, self.server.schemas[self.path]
        else:
            self.server.behind = max(self.server.behind - 1, 0)
            status, body = 404, {"error_code": 40403, "message": "Schema not found"}
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass
