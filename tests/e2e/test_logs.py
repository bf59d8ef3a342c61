"""Servers' logs: their formats, which requests are visits, and which clients are bots."""

import json

import pytest

from support.inputs import CRAWLER, FIREFOX, views
from support.server import counts

TIME = "03/Mar/2025:10:00:00 +0000"
SECRET = "QZXJWKVYHG"


def combined(request="GET /", status=200, agent=FIREFOX, address="192.0.2.1", more=""):
    return f'{address} - - [{TIME}] "{request} HTTP/1.1" {status} 5 "-" "{agent}"{more}'.encode()


def totals(store):
    return store.query("uniques")["total"]


SERVED = ["/", "/docs/v1.2", "/about.html", "/index.php", "/health/diet", "/team/ann.lee"]
NOT_SERVED = [
    *(combined(f"GET {path}") for path in ["/app.js?v=1", "/Logo.PNG", "/robots.txt", "/.git/config", "/healthz"]),
    *(combined(status=status) for status in [301, 404, 499, 503]),
    *(combined(f"{method} /") for method in ["POST", "HEAD", "OPTIONS"]),
]


def test_only_served_pages_are_visits_unless_all_requests_are_asked_for(tallyfold):
    log = [*(combined(f"GET {page}") for page in SERVED), combined("GET /cached", 304), *NOT_SERVED]
    store = tallyfold(input={"preset": "access-log"})
    assert store.load(log) == counts(len(SERVED) + 1, skipped=len(NOT_SERVED))
    assert set(views(store)) == {*SERVED, "/cached"}

    store.config["input"]["requests"] = "all"
    assert store.load(log) == counts(len(NOT_SERVED), already=len(SERVED) + 1)
    assert totals(store)["views"] == len(log)


def test_nginxs_main_format_gives_the_forwarded_address(tallyfold):
    forwarded = ["198.51.100.1", "198.51.100.2, 10.0.0.7", "198.51.100.2", "2001:db8::1"]
    log = [combined(address="10.0.0.1", more=f' "{each}"') for each in forwarded]
    store = tallyfold()
    assert store.load(log, "--preset", "access-log", "--field", "ip=http_x_forwarded_for") == counts(4)
    assert totals(store) == {"uniques": 3, "views": 4}


# Each format, and a line of it.
FORMATS = {
    "a whole directive": (
        """log_format timed '$remote_addr - $remote_user [$time_local] "$request" '
                         '$status "$http_user_agent" rt=$request_time';""",
        '{ip} - Ann Lee [03/Mar/2025:10:00:00 +0000] "GET {page} HTTP/2.0" {status} "{agent}" rt=0.1 cache=HIT',
    ),
    "the time first": (
        '[$time_local] ${remote_addr} $request_method $uri $status "$http_user_agent"',
        '[03/Mar/2025:10:00:00 +0000] {ip} GET {page} {status} "{agent}"',
    ),
    "tabs, with the agent last": (
        r"$msec\t$remote_addr\t$request\t$status\t$http_user_agent",
        "1740996000.123\t{ip}\tGET {page} HTTP/1.1\t{status}\t{agent}",
    ),
    "a load balancer": (
        '$type $time_iso8601 $elb $remote_addr $target $a $b $c $status $d $e $f "$request" "$http_user_agent"',
        "https 2025-03-03T10:00:00.186641Z app/shop/1 {ip}:2817 10.0.0.1:80 0.0 0.1 0.0 {status} 200 34 366 "
        '"GET https://shop.test:443{page} HTTP/1.1" "{agent}" ECDHE-RSA TLSv1.2 "Root=1-5"',
    ),
    "json": (
        """log_format short escape=json '{"ip":"$remote_addr","at":"$time_iso8601","line":"$request",'
            '"code":$status,"agent":"$http_user_agent"}';""",
        '{{"ip":"{ip}","at":"2025-03-03T10:00:00+00:00","line":"GET {page} HTTP/1.1",'
        '"code":{status},"agent":"{agent}"}}',
    ),
}
REQUESTS = [
    {"ip": "192.0.2.1", "page": "/a", "status": 200, "agent": FIREFOX},
    {"ip": "192.0.2.2", "page": "/a", "status": 200, "agent": FIREFOX},
    {"ip": "192.0.2.2", "page": "/b", "status": 200, "agent": FIREFOX},
    {"ip": "192.0.2.3", "page": "/gone", "status": 404, "agent": FIREFOX},
    {"ip": "192.0.2.4", "page": "/a", "status": 200, "agent": CRAWLER},
]


def assert_requests_were_counted(store):
    assert views(store) == {"/a": 2, "/b": 1}
    assert totals(store)["uniques"] == 2


@pytest.mark.parametrize("name", FORMATS)
def test_a_log_format(tallyfold, name):
    log_format, entry = FORMATS[name]
    store = tallyfold()
    log = [entry.format(**request).encode() for request in REQUESTS]
    assert store.load(log, "--log-format", log_format) == counts(3, skipped=2)
    assert_requests_were_counted(store)


def test_any_name_of_a_format_is_a_field_and_a_line_that_does_not_fit_says_where(tallyfold):
    log_format = '$remote_addr [$time_local] "$request" country=$country user=$user_id'
    server = tallyfold(dimensions=["country"], input={"log_format": log_format}).start()
    entry = f'192.0.2.1 [{TIME}] "GET / HTTP/1.1" country=NZ user=ann'.encode()
    answer = server.post([entry, entry.replace(b"country", b"land"), entry.replace(b"ann", b"-")])
    assert answer["accepted"] == 2
    assert [(error["line"], "$request" in error["reason"]) for error in answer["errors"]] == [(2, True)]
    assert server.ask("active", where="country:NZ")["total"] == {"users": 1, "events": 1}


@pytest.mark.parametrize("log_format", ["combined", "$remote_addr$status"])
def test_a_format_that_cannot_be_read_is_refused(tallyfold, log_format):
    assert "input.log_format" in tallyfold(input={"log_format": log_format}).run("import", "-", exits=2).stderr


def cloudfront(requests):
    header = "#Version: 1.0\n#Fields: date time c-ip cs-method cs-uri-stem sc-status cs(User-Agent) cs-uri-query\n"
    entry = "2025-03-03\t23:30:00\t{ip}\tGET\t{page}\t{status}\t{agent}\tutm_source=mail\n"
    return header + "".join(entry.format(**each | {"agent": each["agent"].replace(" ", "%20")}) for each in requests)


def iis(requests):
    header = (
        "#Software: Microsoft Internet Information Services 10.0\r\n#Date: 2025-03-03 00:00:00\r\n"
        "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status\r\n"
    )
    entry = "2025-03-03 23:30:00 10.0.0.1 GET {page} utm_source=mail {ip} {agent} {status}\r\n"
    return header + "".join(entry.format(**each | {"agent": each["agent"].replace(" ", "+")}) for each in requests)


@pytest.mark.parametrize("spell", [cloudfront, iis])
def test_a_w3c_log_is_read_by_its_fields_and_in_utc(tallyfold, spell):
    fields = {"source": "param(request_uri, utm_source)"}
    store = tallyfold(timezone="Europe/Berlin", dimensions=["source"], input={"preset": "access-log", "fields": fields})
    assert store.import_("-", input=spell(REQUESTS).encode()) == counts(3, skipped=2)
    assert_requests_were_counted(store)
    assert views(store, from_="2025-03-04", to="2025-03-04", where="source:mail") == {"/a": 2, "/b": 1}


def test_a_long_w3c_log_whose_fields_change(tallyfold):
    store = tallyfold(input={"preset": "access-log"})
    log = iis(REQUESTS * 1000) + cloudfront(REQUESTS * 1000) + "2025-03-03\t23:30:00\t192.0.2.9\n"
    assert store.import_("-", input=log.encode(), exits=1) == counts(6000, rejected=1, skipped=4000)
    assert views(store) == {"/a": 4000, "/b": 2000}
    assert "#Fields" in store.run("rejected").stdout


def test_a_rejected_w3c_line_keeps_no_query(tallyfold):
    store = tallyfold(input={"preset": "access-log"})
    log = iis(REQUESTS[:1]).replace("23:30:00", "never").replace("utm_source=mail", f"token={SECRET}")
    printed = store.run("import", "-", input=log.encode(), exits=1).stderr
    assert SECRET not in printed + store.run("rejected", "--format", "json").stdout


def caddy(ip, page, status, agent, content_type="text/html; charset=utf-8"):
    request = {"remote_ip": "10.0.0.1", "client_ip": ip, "method": "GET", "host": "Shop.test", "uri": page}
    return {
        "ts": 1740996000.25,
        "logger": "http.log.access.log0",
        "request": request | {"headers": {"User-Agent": [agent]}},
        "user_id": "",
        "status": status,
        "resp_headers": {"Content-Type": [content_type]},
    }


def test_caddys_log(tallyfold):
    log = [caddy(**request) for request in REQUESTS]
    log.append(caddy("192.0.2.5", "/api/cart", 200, FIREFOX, "application/json"))
    log.append({"ts": 1740996000.5, "logger": "http.handlers.reverse_proxy", "request": log[0]["request"]})
    store = tallyfold(input={"preset": "caddy"})
    assert store.load(log) == counts(3, skipped=4)
    assert_requests_were_counted(store)


@pytest.mark.parametrize(
    ("preset", "entry"),
    [("caddy", json.dumps(caddy(**REQUESTS[0])).encode()), ("access-log", b"shop.test:443 " + combined("GET /a"))],
    ids=["caddy", "a virtual host"],
)
def test_a_log_names_a_pages_host(tallyfold, preset, entry):
    store = tallyfold(input={"preset": preset, "page_host": True})
    store.load([entry])
    assert views(store) == {"shop.test/a": 1}


WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
BOTS = [
    f"Mozilla/5.0 (Linux; Android 6.0.1) {WEBKIT} Chrome/130.0.0.0 Mobile Safari/537.36 (compatible; GoogleOther)",
    "Mozilla/5.0 AppleWebKit/537.36 Chrome/130.0.0.0 Safari/537.36 Google-Ads-Conversions",
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)",
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; Claude-User/1.0; +Claude-User@anthropic.com)",
    f"Mozilla/5.0 (X11; Linux x86_64) {WEBKIT} HeadlessChrome/130.0.0.0 Safari/537.36",
    "kube-probe/1.31",
    "ELB-HealthChecker/2.0",
    "GoogleHC/1.0",
    "Prometheus/3.1.0",
    "Statping",
    "http.rb/5.1.1",
    "curl/8.5.0",
]
BROWSERS = [
    FIREFOX,
    f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {WEBKIT} Chrome/130.0.0.0 Safari/537.36 Edg/130.0.0.0",
    f"Mozilla/5.0 (Linux; Android 12; CUBOT KingKong 7) {WEBKIT} Chrome/130.0.0.0 Mobile Safari/537.36",
    f"Mozilla/5.0 (Linux; Android 14; SM-S918B) {WEBKIT} SamsungBrowser/26.0 Chrome/122.0.0.0 Mobile Safari/537.36",
    f"Mozilla/5.0 (Windows NT 10.0) {WEBKIT} Chrome/130.0.0.0 YaBrowser/24.12.0.0 Safari/537.36",
    f"Mozilla/5.0 (Linux; Android 14) {WEBKIT} Version/4.0 Chrome/130.0.0.0 Mobile DuckDuckGo/5 Safari/537.36",
    f"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {WEBKIT} Shop/2.1 Chrome/130.0.0.0 Electron/33.0.0 Safari/537.36",
    *(
        f"Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) {app}"
        for app in [
            "Version/18.1 Mobile/15E148 Safari/604.1",
            "GSA/345.0.1 Mobile/15E148 Safari/604.1",
            "Mobile/15E148 Instagram 358.0.0.33.95 (iPhone15,2; iOS 18_1; en_US)",
            "Mobile/15E148 [FBAN/FBIOS;FBAV/490.0.0;FBDV/iPhone15,2]",
            "Mobile/15E148 MicroMessenger/8.0.53(0x18003531) NetType/WIFI Language/zh_CN",
        ]
    ),
]


def test_crawlers_and_health_checks_are_bots_and_browsers_are_not(tallyfold):
    agents = BOTS + BROWSERS
    store = tallyfold(input={"preset": "access-log"})
    store.load(combined(f"GET /{number}", agent=agent) for number, agent in enumerate(agents))
    assert {agents[int(page[1:])] for page in views(store)} == set(BROWSERS)


def test_an_apps_http_library_is_no_bot_when_it_names_somebody(tallyfold):
    agents = ["okhttp/4.12.0", "Shop/2.1 CFNetwork/1568.200.51 Darwin/24.1.0", "Dart/3.5 (dart:io)", CRAWLER]
    agents += ["Mozilla/5.0 (Linux; Android 14; Pixel 8)", "Mozilla/5.0 (iPhone; CPU iPhone OS 17_0) Shop/2.1"]
    store = tallyfold(input={"fields": {"user_agent": "agent"}})
    assert store.load({"ts": "2025-03-03", "user_id": "ann", "agent": each} for each in agents) == counts(5, skipped=1)
