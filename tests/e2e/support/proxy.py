"""A loopback proxy in front of a broker, which can hold requests back or make the broker look older than it is."""

import contextlib
import socket
import struct
import threading
from socketserver import BaseRequestHandler, ThreadingTCPServer

HOST = "127.0.0.1"
# Kinds of request, as Kafka's protocol numbers them.
PRODUCE, FETCH, METADATA, API_VERSIONS, TXN_OFFSET_COMMIT = 0, 1, 3, 18, 28
LAST_VERSIONS_WITHOUT_TOPIC_IDS = {FETCH: 12, METADATA: 9}


class Proxy(ThreadingTCPServer):
    """A client that starts at `address` stays there, because the answers name the proxy in the broker's place."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, broker):
        super().__init__((HOST, 0), Connection)
        self.broker_port, self.port = int(broker.address.split(":")[1]), self.server_address[1]
        self.address = f"{HOST}:{self.port}"
        self.has_topic_ids = True
        self.is_held = lambda kind, request: False
        self.changed = threading.Condition()
        self.clients = set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.close()

    def close(self):
        """To its clients, the broker is gone."""
        self.shutdown()
        self.server_close()
        self.disconnect()
        self.release()

    def hold(self, kind=None, containing=b""):
        """Such requests, by default all, get no answer until `release`. Their connections stay open."""
        self.is_held = lambda found, request: kind in (None, found) and containing in request

    def release(self):
        with self.changed:
            self.is_held = lambda kind, request: False
            self.changed.notify_all()

    def disconnect(self):
        for client in list(self.clients):
            hang_up(client)


class Connection(BaseRequestHandler):
    def handle(self):
        self.kinds = {}
        self.server.clients.add(self.request)
        with contextlib.suppress(OSError), socket.create_connection((HOST, self.server.broker_port)) as broker:
            threading.Thread(target=relay, args=[broker, self.request, self.answer], daemon=True).start()
            relay(self.request, broker, self.ask)
        self.server.clients.discard(self.request)

    def ask(self, request):
        kind, _version, number = struct.unpack_from(">hhi", request)
        self.kinds[number] = kind
        with self.server.changed:
            self.server.changed.wait_for(lambda: not self.server.is_held(kind, request))
        return request

    def answer(self, response):
        kind = self.kinds.pop(int.from_bytes(response[:4]))
        if kind == API_VERSIONS and not self.server.has_topic_ids:
            return without_topic_ids(response)
        return response.replace(endpoint(self.server.broker_port), endpoint(self.server.port))


def endpoint(port):
    return HOST.encode() + port.to_bytes(4)


def without_topic_ids(response):
    """Lowers the versions that the broker offers to those of Kafka 2.7."""
    # Six bytes of header and a count plus one; then a kind, its first and last version, and an empty byte.
    response = bytearray(response)
    for at in range(7, 7 * response[6], 7):
        kind, first, last = struct.unpack_from(">hhh", response, at)
        struct.pack_into(">hhh", response, at, kind, first, LAST_VERSIONS_WITHOUT_TOPIC_IDS.get(kind, last))
    return response


def relay(source, target, change):
    """Passes messages on, each after its length, until either side hangs up."""
    with contextlib.suppress(OSError), source.makefile("rb") as stream:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while (length := stream.read(4)) and len(message := stream.read(int.from_bytes(length))) >= 4:
            target.sendall(length + change(message))
    hang_up(source)
    hang_up(target)


def hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
