"""What a page keeps of its URL, and `where` on pages."""

from collections import defaultdict

import pytest

from support.cluster import small_cluster
from support.events import generate
from support.files import files_holding
from support.format_1 import unpack
from support.inputs import views
from support.waiting import eventually

DAY = "2025-03-03"
SECRET = "QZXJWKVYHG"
DAYS = {"from_": "2025-02-24", "to": "2025-03-05"}


def visits(*pages):
    return [{"ts": DAY, "visitor_id": f"v{number}", "page": page} for number, page in enumerate(pages)]


def test_a_page_keeps_its_host_and_no_secret(tallyfold):
    server = tallyfold(input={"page_host": True}).start()
    server.post(
        visits(
            "https://docs.shop.test/a",
            f"http://ann:{SECRET}@DOCS.shop.test:80/a?token={SECRET}#{SECRET}",
            "https://www.shop.test",
            "http://localhost:3000/a",
            "/a",
            "Settings",
        )
    )
    expected = {"docs.shop.test/a": 2, "www.shop.test/": 1, "localhost:3000/a": 1, "/a": 1, "Settings": 1}
    assert views(server) == expected
    assert {page: server.ask("uniques", page=page)["total"]["views"] for page in expected} == expected
    assert server.ask("uniques", page="https://www.shop.test/")["total"]["views"] == 1
    assert files_holding(server.data, SECRET) == []


def test_a_page_keeps_its_hash_route_and_no_secret(tallyfold):
    server = tallyfold(input={"page_route": True}).start()
    fragments = [
        *["#/cart", "#!/cart", f"#/cart?token={SECRET}", f"#/cart&token={SECRET}", f"#/cart;id={SECRET}"],
        *[f"#/cart/token={SECRET}", f"#/cart#{SECRET}"],
        *["", "#/", "#heading", f"#access_token={SECRET}", f"#/access_token={SECRET}&state=1"],
    ]
    server.post(visits(*(f"https://shop.test/app?key={SECRET}{fragment}" for fragment in fragments)))
    assert views(server) == {"/app#/cart": 7, "/app": 5}
    assert server.ask("uniques", page="/app#/cart")["total"] == {"uniques": 7, "views": 7}
    assert files_holding(server.data, SECRET) == []


def test_page_rules_see_the_host_and_the_route_of_a_vendors_url(tallyfold):
    rule = {"matches": r"^shop\.test/#/orders/\d+", "to": "orders/:id"}
    store = tallyfold(input={"preset": "posthog", "page_host": True, "page_route": True, "pages": [rule]})
    urls = ["https://shop.test/#/orders/1", "https://shop.test/#/orders/2", "https://blog.test/#/orders/3"]
    view = {"event": "$pageview", "distinct_id": "ann", "timestamp": DAY}
    store.load(view | {"properties": {"$pathname": "/", "$current_url": url}} for url in urls)
    assert views(store) == {"orders/:id": 2, "blog.test/#/orders/3": 1}


def assert_filters(server, events):
    """Visitors are so few that their estimates are all but exact."""
    for platforms in [["ios"], ["android", "web"]]:
        visitors = defaultdict(list)
        for event in events:
            if "page" in event and event["platform"] in platforms:
                visitors[event["page"]].append(event["visitor_id"])
        expected = {
            page: {"uniques": pytest.approx(len(set(ids)), rel=0.02), "views": len(ids)}
            for page, ids in visitors.items()
        }
        only = {"where": [f"platform:{platform}" for platform in platforms], **DAYS}
        assert {row.pop("page"): row for row in server.ask("pages", **only)["rows"]} == expected
        assert server.ask("uniques", page="/pricing", **only)["total"] == expected["/pricing"]


def test_pages_and_the_visitors_of_a_page_take_where(tallyfold):
    server, events = tallyfold(dimensions=["platform"]).start(), generate(1, 4000)
    server.post(events[:2000])
    server.post(events[2000:])
    assert_filters(server, events)
    assert_filters(server.restart(), events)

    unknown = server.ask("pages", where="platform:tv", **DAYS)
    assert unknown["rows"] == [] and "tv" in unknown["warnings"][0]
    assert server.get("/v1/pages", where="colour:red").status_code == 400
    assert server.get("/v1/uniques", page="/", by="platform").status_code == 400


def test_pages_are_filtered_after_a_reshard(tallyfold, broker, tmp_path):
    store, events = tallyfold(dimensions=["platform"]), generate(2, 2000)
    store.load(events[:1000])
    cluster = small_cluster(tallyfold, broker, tmp_path)
    cluster.configure().run("reshard", "--from-store", store.data)
    cluster.produce(events[1000:])
    (node,) = cluster.grow()
    eventually(lambda: assert_filters(node, events))


def test_pages_from_before_a_dimension_cannot_be_filtered_by_it(tallyfold):
    store = tallyfold()
    store.load(visits("/a"))
    store.config["dimensions"] = ["platform"]
    answer = store.query("pages", where="platform:ios", from_=DAY, to=DAY)
    assert answer["rows"] is None and "platform" in " ".join(answer["warnings"])


def test_pages_that_the_first_release_counted_cannot_be_filtered(tallyfold):
    server = unpack("shop-stopped", tallyfold()).start()
    before = views(server, **DAYS)
    server.post({"ts": day, "visitor_id": "v", "page": "/pricing", "platform": "ios"} for day in [DAY, "2025-03-08"])

    pages = server.ask("pages", where="platform:ios", **DAYS)
    assert pages["rows"] is None and "0.1.0" in pages["warnings"][0]
    uniques = server.ask("uniques", page="/pricing", where="platform:ios", from_=DAY, to="2025-03-08")
    assert (uniques["rows"][0]["views"], uniques["rows"][-1]["views"]) == (None, 1)
    assert "0.1.0" in uniques["warnings"][0]
    assert views(server, where="platform:ios", from_="2025-03-08", to="2025-03-08") == {"/pricing": 1}
    assert views(server, **DAYS) == before | {"/pricing": before["/pricing"] + 1}
