"""What a URL holds besides its path is never stored, so that no answer, gauge or file can show it."""

import pytest

from support.events import line
from support.files import files_holding
from support.inputs import FIREFOX

SECRET = "QZXJWKVYHG"
PAGES = {
    f"/cart;jsessionid={SECRET}": "/cart",
    f"/shop;sid={SECRET}/shoes;v={SECRET}": "/shop/shoes",
    f"//anna:{SECRET}@shop.test/orders": "/orders",
    f"https://anna:{SECRET}@shop.test/login;s={SECRET}?token={SECRET}#{SECRET}": "/login",
    f"shop.test/reset;jsessionid={SECRET}": "shop.test/reset",
    f"GET /basket;jsessionid={SECRET} HTTP/1.1": "/basket",
}
VALUES = {
    f"https://mail.test/inbox?token={SECRET}&email=anna@mail.test": "https://mail.test/inbox",
    f"https://app.test/callback#access_token={SECRET}": "https://app.test/callback",
    f"https://anna:{SECRET}@intranet.test:8443/wiki": "https://intranet.test:8443/wiki",
    f"HTTP://old.test/a;jsessionid={SECRET}": "HTTP://old.test/a",
    f"android-app://mail.test/?{SECRET}": "android-app://mail.test/",
    f"//anna:{SECRET}@cdn.test/x": "//cdn.test/x",
    f"/search?q={SECRET}": "/search",
    f"news.test/story?token={SECRET}": "news.test/story",
    f"https://long.test/a?token={SECRET}&padding={'x' * 300}": "https://long.test/a",
}
REJECTED = [
    line({"ts": "never", "page": f"/reset?token={SECRET}"}),
    line({"ts": "never", "referrer": f"https://anna:{SECRET}@mail.test/a;s={SECRET}#{SECRET}"}),
    line({"ts": "never", "page": f"https://mail.test/a?x=1&token={SECRET}"}).replace(b"/", b"\\/"),
    line({"ts": f"https://mail.test/a?token={SECRET}", "user_id": "a"}),
    f'192.0.2.1 - - [never] "GET /reset?token={SECRET} HTTP/1.1" 200 5 "https://mail.test/?t={SECRET}" "-"'.encode(),
]


@pytest.fixture
def server(tallyfold):
    return tallyfold(dimensions=["referrer"]).start()


def assert_kept_nowhere(server):
    server.wait_for_gauges()
    for path in ["/metrics", "/", "/v1/catalog", "/v1/pages", "/v1/rejected"]:
        assert SECRET not in server.get(path).text, path
    assert SECRET not in server.log
    assert files_holding(server.data, SECRET) == []


def test_a_page_is_only_its_path(server):
    server.post({"visitor_id": "v", "page": page} for page in PAGES)
    assert sorted(server.column("page", "pages")) == sorted(PAGES.values())
    for page in PAGES:
        assert server.ask("uniques", page=page)["total"]["views"] == 1
    assert_kept_nowhere(server)


def test_a_value_keeps_its_scheme_host_and_path(server):
    server.post({"user_id": "a", "referrer": value} for value in VALUES)
    assert server.ask("catalog")["dimensions"]["referrer"] == sorted(VALUES.values())
    for value in VALUES:
        assert server.ask("active", where=f"referrer:{value}")["total"]["events"] == 1
    assert_kept_nowhere(server)


def test_text_that_is_no_url_stays_whole(server):
    texts = ["Are you sure?", "C#", "anna@mail.test", "red;green", "Step #2: pay"]
    server.post({"user_id": "a", "page": text, "referrer": text} for text in texts)
    assert sorted(server.column("page", "pages")) == server.ask("catalog")["dimensions"]["referrer"] == sorted(texts)


def test_a_rejected_record_is_kept_without_them(server):
    assert server.post(REJECTED)["rejected"] == len(REJECTED)
    assert sum("/reset" in record for record in server.column("record", "rejected")) == 2
    assert_kept_nowhere(server)


def test_an_imported_table_and_access_log_leave_none(server):
    table = f"ts,page,referrer\n2025-03-01,/a;s={SECRET},https://b.test/?t={SECRET}\nnever,/a?t={SECRET},\n"
    server.import_("-", input=table.encode(), exits=1)
    entry = REJECTED[-1].replace(b"never", b"01/Mar/2025:10:00:00 +0000").replace(b'"-"', f'"{FIREFOX}"'.encode())
    server.load([entry, REJECTED[-1]], "--preset", "access-log", "--field", "referrer=http_referer", exits=1)
    assert server.ask("catalog")["dimensions"]["referrer"] == ["https://b.test/", "https://mail.test/"]
    assert_kept_nowhere(server)
