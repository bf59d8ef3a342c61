import pytest
from playwright.sync_api import expect, sync_playwright

from conftest import factory
from support.events import days_ago, generate, midday_zone, user_id
from support.explorer import HOSTILE, LONG, Explorer
from support.programs import tool
from support.server import TOKENS, Tallyfold
from support.waiting import PATIENCE

# Otherwise Chromium calls its maker's services on every start.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=tool("chromium"), args=QUIET)
        yield launched
        launched.close()


@pytest.fixture
def tab(browser):
    """`tab(server, **browser settings)` is a blank tab. It must ask only that server, and raise no error."""
    contexts, faults = [], []

    def note(message):
        # A load that the page's policy blocks makes no request, only a message. A refusal by the API is no fault.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def open_tab(server, **settings):
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(1000 * PATIENCE)
        own = (f"{server.url}/", f"blob:{server.url}/", "data:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", note)
        return Explorer(page, server)

    yield open_tab
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="package")
def shared_tallyfold(tmp_path_factory):
    yield from factory(Tallyfold, tmp_path_factory)


@pytest.fixture(scope="package")
def server(shared_tallyfold):
    """45 days up to 5 March 2025, with guests, a trait, a flag, revenue and a rejected record."""
    made = shared_tallyfold(dimensions=["platform"], traits={"plan": "latest"}, rollups={"interval": "1h"}).start()
    events = generate(1, 12_000, users=1500, days=45)
    for number, event in enumerate(events):
        if event.get("event") == "purchase":
            event |= {"revenue": number % 40 + 0.99, "currency": "USD", "plan": "pro" if number % 3 else "team"}
        if "user_id" not in event:
            event["guest_id"] = event["visitor_id"]
    flags = [{"user_id": user_id(number), "set_flag": "vip", "ts": "2025-03-01"} for number in range(1, 40, 3)]
    made.post([*events, *flags, b"not an event"])
    return made


@pytest.fixture
def explorer(server, tab):
    return tab(server)


@pytest.fixture(scope="package")
def hostile(shared_tallyfold):
    """Markup, and the longest text without a space, wherever a sender chooses the words. All of it is recent."""
    zone = midday_zone()
    made = shared_tallyfold(dimensions=["platform"], traits={"plan": "latest"}, timezone=zone).start()
    for text in [*HOSTILE, LONG]:
        named = dict.fromkeys(["user_id", "visitor_id", "event", "page", "platform", "plan"], text)
        event = named | {"revenue": 5, "currency": "<b>"}
        earlier = event | {"ts": days_ago(1, zone)}
        assert made.post([earlier, event, {"user_id": text, "set_flag": text}, text.encode()])["accepted"] == 3
    return made


@pytest.fixture(scope="package")
def guarded(shared_tallyfold):
    made = shared_tallyfold(auth=TOKENS).start()
    made.post([{"user_id": "private-id", "event": "login"}, b"a private record"])
    return made
