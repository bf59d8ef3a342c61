"""Signing in, an empty store, and a server that is slow, busy, behind or gone."""

import re

from playwright.sync_api import expect

from support.explorer import VIEWS
from support.programs import run
from support.server import BINARY, TOKENS


def test_signing_in_and_out(guarded, tab):
    explorer = tab(guarded).load(view="trends")
    for token, words in [("wrong", "does not know"), ("ключ", "does not know"), (TOKENS["write_token"], "write token")]:
        expect(explorer.enter("Token", token).page.get_by_role("alert")).to_contain_text(words)
    assert explorer.violations() == []

    assert explorer.sign_in(TOKENS["read_token"]).tiles()["Events"] == "1"
    explorer.page.reload()
    assert explorer.settle().tiles()["Events"] == "1"
    assert explorer.page.context.cookies() == []
    assert TOKENS["read_token"] not in explorer.press("Query").page.content() + explorer.page.url

    explorer.press("Sign out").page.reload()
    assert explorer.settle().text("h1") == "Sign in to Tallyfold"
    assert explorer.page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_a_reader_sees_counts_and_can_change_to_the_admin_token(guarded, tab):
    explorer = tab(guarded).load(view="segments", q="did(login)", user="somebody").sign_in(TOKENS["read_token"])
    assert explorer.text("#segment .value") == "1"
    for view in ["Segments", "User", "Health", "Leaderboards"]:
        shown = explorer.open(view).text("main")
        assert "need the admin token" in shown and "private" not in shown

    explorer.press("Sign in with another token").sign_in(TOKENS["admin_token"])
    assert explorer.rows("days") == [["1", "private-id", "1"]]


def test_a_token_that_was_replaced_leads_back_to_signing_in(tallyfold, tab):
    server = tallyfold(auth=TOKENS).start()
    explorer = tab(server).load(view="health").sign_in(TOKENS["read_token"])
    server.config["auth"] = TOKENS | {"read_token": "another-0123456789abcdef"}
    server.restart()
    expect(explorer.press("Refresh").page.get_by_role("alert")).to_contain_text("no longer accepts")


def test_an_empty_stores_advice_fills_that_store(tallyfold, tab, tmp_path):
    server = tallyfold().start()
    explorer = tab(server).load()
    assert explorer.violations() == []
    sending, importing = explorer.texts("#empty pre")
    assert f"--data {server.data}" in importing

    (tmp_path / "events.csv").write_text("ts,user_id\n2025-03-01,u1\n")
    for command in [importing.replace("tallyfold", str(BINARY), 1), sending]:
        run("bash", "-c", command, cwd=tmp_path, env=server.env | {"no_proxy": "127.0.0.1"})
    assert server.ask("status")["events"] == 2
    explorer.page.locator("#active").wait_for()


def test_a_reader_of_an_empty_store_is_not_told_its_folder(tallyfold, tab):
    server = tallyfold(auth=TOKENS).start()
    explorer = tab(server).load().sign_in(TOKENS["read_token"])
    assert explorer.texts("#empty pre")[1] == f"tallyfold import events.csv --server {server.url}"


def test_stalled_or_lagging_ingest_shows_on_every_view(server, explorer):
    ingest = server.ask("ingest") | {"problems": ["the writer is stalled"], "lag": 1_234_567}
    explorer.page.route("**/v1/ingest", lambda route: route.fulfill(json=ingest))
    explorer.load()
    for view in VIEWS:
        expect(explorer.open(view).page.locator("#banner")).to_contain_text(re.compile("is stalled.*1,234,567 records"))


def test_a_slow_part_holds_up_no_other(server, explorer):
    held = []
    explorer.page.route("**/v1/pages?*", lambda route: held.append(route))
    explorer.page.goto(server.url)
    expect(explorer.page.locator(".plot")).to_have_count(4)
    expect(explorer.page.locator(".tile .value")).to_have_count(5)
    expect(explorer.page.locator("#pages [aria-busy]")).to_have_count(1)
    held[0].continue_()
    assert explorer.settle().rows("pages")


def test_a_busy_server_is_asked_again_and_a_lost_one_can_be(explorer):
    explorer.page.route("**/v1/lifecycle?*", lambda route: route.fulfill(status=429, json={"error": "busy"}), times=2)
    explorer.page.route("**/v1/stickiness?*", lambda route: route.abort(), times=1)
    explorer.load(view="lifecycle")
    assert explorer.page.locator(".plot").count() == 1
    assert "cannot be reached" in explorer.text("#stickiness [role=alert]")
    assert explorer.press("Try again").page.locator(".plot").count() == 2


def test_the_page_works_behind_a_proxys_prefix(server, explorer):
    def forward(route):
        assert route.request.url.startswith(f"{server.url}/prefix/")
        response = server.request("GET", route.request.url.removeprefix(f"{server.url}/prefix"))
        route.fulfill(status=response.status_code, content_type=response.headers["content-type"], body=response.content)

    explorer.page.route("**/*", forward)
    explorer.page.goto(f"{server.url}/prefix/?view=trends")
    assert f"{server.url}/prefix/v1/active" in explorer.settle().press("Query").texts(":popover-open code")[0]


def test_the_first_load_is_under_300_kb(explorer):
    sizes = "performance.getEntries().map(entry => entry.decodedBodySize ?? 0)"
    assert 0 < sum(explorer.load().page.evaluate(sizes)) < 300_000
