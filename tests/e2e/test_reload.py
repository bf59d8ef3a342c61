"""SIGHUP reads tokens and certificates again. If they are no good, the old ones stay."""

import shutil
import signal

import pytest
import requests

from support.certificates import self_signed
from support.server import TOKENS

NEW_TOKEN = "rotated-0123456789abcdef"


def hang_up(server, expected):
    """Saves the configuration, sends SIGHUP, and waits for a new line of the log with the `expected` word."""
    server.command()
    logged = len(server.log)
    server.process.send_signal(signal.SIGHUP)
    server.wait_while_running(lambda: expected in server.log[logged:], f"{expected!r} in the log")


def status(server, token):
    return server.request("GET", "/v1/active", {"Authorization": f"Bearer {token}"}).status_code


def test_a_token_is_replaced(tallyfold):
    server = tallyfold(auth=dict(TOKENS)).start()
    server.config["auth"]["read_token"] = NEW_TOKEN
    hang_up(server, "reloaded")
    assert [status(server, token) for token in (NEW_TOKEN, TOKENS["read_token"])] == [200, 401]
    assert NEW_TOKEN not in server.log
    # Commands have a secret of their own, which a reload leaves alone.
    assert server.load([{"ts": "2025-03-01", "user_id": "a"}])["accepted"] == 1
    assert server.stop() == 0


def test_a_first_token_closes_an_open_server(tallyfold):
    server = tallyfold().start()
    server.config["auth"] = {"read_token": NEW_TOKEN}
    hang_up(server, "reloaded")
    assert [server.get(path).status_code for path in ("/v1/active", "/metrics", "/healthz")] == [401, 401, 200]
    assert status(server, NEW_TOKEN) == 200


@pytest.mark.parametrize("auth", [{"read_token": "hunter2"}, {"reed_token": NEW_TOKEN}], ids=["short", "misspelt"])
def test_a_bad_file_is_logged_and_changes_nothing(tallyfold, auth):
    server = tallyfold(auth=TOKENS).start()
    server.config["auth"] = auth
    [(key, secret)] = auth.items()
    hang_up(server, key)
    assert [status(server, token) for token in (secret, TOKENS["read_token"])] == [401, 200]
    assert secret not in server.log


def test_a_renewed_certificate_is_served(tallyfold, tmp_path):
    tls, renewed = self_signed(tmp_path), self_signed(tmp_path, "renewed")
    old = shutil.copy(tls["cert"], tmp_path / "old.crt")
    server = tallyfold(tls=tls).start()

    # A certificate that does not fit the key is what a reload halfway through a renewal finds.
    shutil.copy(renewed["cert"], tls["cert"])
    hang_up(server, "tls")
    assert server.request("GET", "/healthz", verify=str(old)).ok

    shutil.copy(renewed["key"], tls["key"])
    hang_up(server, "reloaded")
    assert server.request("GET", "/healthz", verify=renewed["cert"]).ok
    with pytest.raises(requests.exceptions.SSLError):
        server.request("GET", "/healthz", verify=str(old))
    server.run("query", "status")
