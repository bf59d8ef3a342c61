"""Small requests on many connections, one at a time on each. `Client` would cost more than the server that it asks."""

import select
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack

from benches.measure import BenchError, Figures, percentiles_ms

PATIENCE = 60


class Connections(ExitStack):
    """To one server, whose every answer is one packet that ends in `success`."""

    def __init__(self, address: str, count: int, success: bytes) -> None:
        super().__init__()
        host, _, port = address.rpartition(":")
        self._success, self._poll = success, self.enter_context(select.epoll())
        self._sockets: dict[int, socket.socket] = {}
        for _ in range(count):
            connection = self.enter_context(socket.create_connection((host, int(port))))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets[connection.fileno()] = connection
            self._poll.register(connection, select.EPOLLIN)

    def send(self, requests: Sequence[bytes], seconds: float, per_second: float | None = None) -> Figures:
        """Send requests until they or the time run out: at a steady rate, or else as fast as they are answered.

        At a steady rate, a request is timed from when it was due, so waiting for a free connection counts too.
        """
        free, sent, total = list(self._sockets), 0, len(requests)
        since: dict[int, float] = {}
        delays: list[float] = []
        started, cpu_before = time.perf_counter(), time.process_time()
        while sent < total or since:
            now, pause = time.perf_counter(), float(PATIENCE)
            if now - started > seconds:
                total = sent
            while free and sent < total:
                due = started + sent / per_second if per_second else now
                if due > now:
                    pause = due - now
                    break
                descriptor = free.pop()
                self._sockets[descriptor].sendall(requests[sent])
                since[descriptor] = due
                sent += 1
            for descriptor in self._answered(pause) if since or sent < total else []:
                delays.append(time.perf_counter() - since.pop(descriptor))
                free.append(descriptor)
        took, cpu_s = time.perf_counter() - started, time.process_time() - cpu_before
        return {"requests": sent, "per_s": sent / took, "client_cpu_s": cpu_s} | percentiles_ms(delays)

    def _answered(self, pause: float) -> list[int]:
        # epoll would round the pause up to a whole millisecond.
        if not select.select([self._poll], [], [], pause)[0] and pause == PATIENCE:
            raise BenchError(f"no answer for {PATIENCE} s")
        ready = [descriptor for descriptor, _ in self._poll.poll(0)]
        for descriptor in ready:
            answer = self._sockets[descriptor].recv(65536)
            if not answer.endswith(self._success):
                raise BenchError(f"an unexpected answer: {answer[-300:]!r}")
        return ready
