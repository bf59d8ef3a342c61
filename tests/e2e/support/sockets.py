"""Speaking HTTP by hand, to be a client that is slow or stops halfway."""

import socket
from http.client import HTTPResponse

from support.waiting import PATIENCE


def connect(server, text=""):
    host, port = server.address.split(":")
    connection = socket.create_connection((host, int(port)), PATIENCE)
    connection.sendall(text.replace("\n", "\r\n").encode())
    return connection


def post_head(header):
    return f"POST /v1/events HTTP/1.1\nHost: localhost\n{header}\n\n"


def response_on(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response
