"""Tokens, browsers on other sites, TLS, and secrets that must not be printed."""

import json
import stat

import pytest
import requests

from support.certificates import self_signed
from support.events import line
from support.namespace import namespace
from support.programs import http, run, tool
from support.server import TOKENS
from support.waiting import wait_until

EVENT = {"ts": "2025-03-01", "user_id": "private-id"}
OPEN = ["/healthz", "/readyz"]
ROUTES = [
    ("GET", "/v1/ingest", "read"),
    ("GET", "/metrics", "read"),
    ("GET", "/v1/active", "read"),
    ("GET", "/v1/retention", "read"),
    ("GET", "/v1/catalog", "read"),
    ("GET", "/v1/status", "read"),
    ("GET", "/v1/segment?q=active(2025)", "read"),
    ("POST", "/v1/events", "write"),
    ("POST", "/v1/users/checker/checkin", "write"),
    ("GET", "/v1/users/private-id", "admin"),
    ("GET", "/v1/users/private-id/days", "admin"),
    ("GET", "/v1/segment/users?q=active(2025)", "admin"),
    ("GET", "/v1/segment?q=user(private-id)", "admin"),
    ("GET", "/v1/active?segment=not%20(user(private-id))", "admin"),
    ("GET", "/v1/leaderboard", "admin"),
    ("GET", "/v1/rewards", "admin"),
    ("GET", "/v1/erasures", "admin"),
    ("GET", "/v1/rejected", "admin"),
    ("DELETE", "/v1/users/leaver", "admin"),
]


def bearer(role):
    return {"Authorization": f"Bearer {TOKENS[f'{role}_token']}"}


@pytest.fixture(scope="module")
def guarded(module_tallyfold):
    server = module_tallyfold(auth=TOKENS).start()
    server.post([EVENT, EVENT | {"user_id": "leaver"}, EVENT | {"ts": "never"}])
    return server


@pytest.fixture(scope="module")
def tokenless(module_tallyfold):
    return module_tallyfold(auth={"hosts": ["tally.test"]}).start()


@pytest.mark.parametrize(("method", "path", "needs"), ROUTES)
def test_each_route_needs_its_token(guarded, method, path, needs):
    def status(headers):
        body = line(EVENT) if path == "/v1/events" else None
        return guarded.request(method, path, headers, anonymous=True, data=body).status_code

    admin = bearer("admin")["Authorization"]
    assert status({}) == 401
    for wrong in [admin[:-1], admin + "0", admin[:-1] + "x", "Bearer"]:
        assert status({"Authorization": wrong}) == 401
    for role in ["read", "write", "admin"]:
        assert status(bearer(role)) in ((200, 204) if role in (needs, "admin") else (403,)), role


def test_health_is_open_and_neither_it_nor_metrics_hold_an_id(guarded):
    wait_until(lambda: guarded.metric("tallyfold_known_users"))
    for path in OPEN:
        response = guarded.request("GET", path, anonymous=True)
        assert response.status_code == 200 and "private-id" not in response.text
    assert "private-id" not in guarded.get("/metrics").text


def test_the_page_is_public_under_a_strict_policy_and_holds_no_data(guarded):
    for path in ["/", "/?user=private-id", "/page/main.js"]:
        response = guarded.request("GET", path, anonymous=True)
        assert response.status_code == 200 and "private-id" not in response.text
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_a_reader_cannot_tell_a_known_user_from_an_unknown_one(guarded):
    as_reader = {"anonymous": True, "auth": ("anyone", TOKENS["read_token"])}
    for path in ["/v1/users/{}", "/v1/segment?q=user({})"]:
        known, unknown = (
            guarded.request("GET", path.format(name), **as_reader) for name in ["private-id", "unknown-id"]
        )
        assert known.status_code == unknown.status_code
        assert "admin" in known.text and "admin" in unknown.text


def test_one_token_closes_what_it_does_not_open(tallyfold):
    server = tallyfold(auth={"read_token": TOKENS["read_token"]}).start()
    assert server.request("POST", "/v1/events", data=line(EVENT)).status_code == 401
    assert server.request("POST", "/v1/events", bearer("read"), data=line(EVENT)).status_code == 403
    assert server.request("POST", "/v1/prometheus/read", data=b"").status_code == 401
    assert server.get("/metrics").status_code == 401

    # Whoever can read the store's folder needs no token.
    assert server.import_("-", input=line(EVENT))["accepted"] == 1
    assert stat.S_IMODE((server.data / "server.json").stat().st_mode) == 0o600


def test_off_loopback_nothing_is_open_without_a_token(tallyfold):
    """The server binds every address of a private network that has only loopback."""
    with namespace("net", "ip", "link", "set", "lo", "up") as enter:
        server = tallyfold(listen="0.0.0.0:9464")
        server.wrapper = enter
        server.start()

        def status(method, path):
            curl = [tool("curl"), "-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}"]
            return int(run(*enter, *curl, "-X", method, f"http://127.0.0.1:9464{path}"))

        assert {status("GET", path) for path in OPEN} == {200}
        assert {status(method, path) for method, path, _ in ROUTES} == {401}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.test", "Sec-Fetch-Site": "cross-site"},
        {"Origin": "https://other.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.test", "Origin": "http://rebound.test", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.rebound.test"},
    ],
    ids=str,
)
def test_another_sites_page_is_refused(tokenless, headers):
    for method, path in [("POST", "/v1/events"), ("GET", "/v1/active"), ("GET", "/metrics"), ("DELETE", "/v1/users/a")]:
        response = tokenless.request(method, path, headers, data=line(EVENT) if method == "POST" else None)
        assert response.status_code == 403
        assert "Access-Control-Allow-Origin" not in response.headers
    assert tokenless.ask("status")["events"] == 0


def test_a_remembered_password_does_not_help_another_site(guarded):
    headers = {"Origin": "https://other.test", "Sec-Fetch-Site": "cross-site"}
    login = ("anyone", TOKENS["admin_token"])
    assert guarded.request("POST", "/v1/events", headers, anonymous=True, auth=login, data=b"{}").status_code == 403


def test_its_own_page_and_names_are_allowed(tokenless):
    port = tokenless.address.split(":")[1]
    for headers in [
        {"Origin": tokenless.url, "Sec-Fetch-Site": "same-origin"},
        {"Sec-Fetch-Site": "none"},
        {"Host": f"localhost:{port}"},
        {"Host": f"[::1]:{port}"},
        {"Host": f"tally.test:{port}"},
    ]:
        assert tokenless.request("GET", "/v1/active", headers).status_code == 200, headers


def test_tls(tallyfold, tmp_path):
    server = tallyfold(tls=self_signed(tmp_path), auth=TOKENS).start()
    assert server.url.startswith("https://")
    assert server.post([EVENT])["accepted"] == 1
    assert server.query("active")["total"]["users"] == 1
    # Unlike Python, curl offers HTTP/2, as browsers and Prometheus do.
    run(tool("curl"), "-sSf", "--noproxy", "*", "--cacert", server.config["tls"]["cert"], f"{server.url}/healthz")
    with pytest.raises(requests.ConnectionError):
        http("GET", f"http://{server.address}/healthz")
    assert server.get("/healthz").ok
    assert server.stop() == 0


def test_a_key_that_does_not_fit_the_certificate_stops_the_start(tallyfold, tmp_path):
    tls = self_signed(tmp_path) | {"key": self_signed(tmp_path, "other")["key"]}
    assert "tls" in tallyfold(tls=tls).run("serve", exits=2).stderr.lower()


def test_a_short_token_is_refused_and_not_repeated(tallyfold):
    message = tallyfold(auth={"admin_token": "hunter2"}).run("serve", exits=2).stderr
    assert "admin_token" in message and "hunter2" not in message


def test_no_secret_is_logged_or_printed(broker, topic, tallyfold, registry):
    properties = {"sasl.password": "sasl-secret", "ssl.key.password": "key-secret"}
    source = broker.source(topic, schema_registry=registry.url, properties=properties)
    server = tallyfold(auth={"admin_token": TOKENS["admin_token"]}, kafka=source, log={"level": "trace"})
    server.env["TALLYFOLD_AUTH__READ_TOKEN"] = TOKENS["read_token"]
    broker.produce(topic, [EVENT, b"\0\0\0\0\x09\x02"], partition=0)
    server.start().wait_for_events(1)
    wait_until(lambda: server.ask("rejected")["rows"], "the record of an unknown schema")
    assert server.request("GET", "/v1/active", bearer("read")).ok
    assert server.request("GET", "/v1/active", bearer("write")).status_code == 401
    local = json.loads((server.data / "server.json").read_text())
    checked = server.run("check")
    pages = [server.get(path).text for path in [*OPEN, "/metrics", "/", "/v1/status", "/v1/rejected"]]
    server.stop()

    assert "sasl.password" in checked.stdout
    printed = "".join([server.log, server.output, checked.stdout, checked.stderr, *pages])
    for secret in [*TOKENS.values(), *properties.values(), registry.password, local["token"]]:
        assert secret not in printed
