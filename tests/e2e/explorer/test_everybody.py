"""The page on a phone, by keyboard, in the dark, and with any text in the data."""

import json
import re

import pytest

from support.events import user_id
from support.explorer import HOSTILE, LONG, PHONE, VIEWS


def everything_named(text):
    """An address that puts the text into every place that takes a name."""
    quoted = json.dumps(text)
    return {
        "event": text,
        "where": f"platform:{text}",
        "segment": f"flag({quoted})",
        "by": "platform",
        "steps": f"viewed({quoted}) then did({quoted}, platform={quoted})",
        "q": f"trait(plan={quoted})",
        "user": text,
        "page": text,
        "from_": "-2d",
    }


@pytest.mark.parametrize(("scheme", "viewport"), [("light", {"width": 1280, "height": 800}), ("dark", PHONE)])
def test_axe_finds_nothing_on_any_view(server, tab, scheme, viewport):
    subjects = {"steps": "did(login) then did(purchase)", "q": "flag(vip)", "user": user_id(1)}
    explorer = tab(server, color_scheme=scheme, viewport=viewport)
    explorer.load(
        from_="2025-03-02", periods=3, compare="previous", segment="not flag(vpi)", table="visitors", **subjects
    )
    for view in VIEWS:
        assert explorer.open(view).violations() == [], view
    explorer.open("Trends")
    for key in ["range", "Filter", "segment"]:
        explorer.page.locator(f"[data-key={key}]").click()
        assert explorer.violations() == [], key
        explorer.page.keyboard.press("Escape")

    background = explorer.page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.findall(r"\d+", background)[0]) < 64) == (scheme == "dark")


def test_the_keyboard_alone_filters_and_drills_down(explorer):
    keyboard = explorer.load(view="trends").page.keyboard

    def focused():
        return explorer.page.evaluate("document.activeElement.textContent")

    def tab_to(selector):
        for _ in range(60):
            keyboard.press("Tab")
            if explorer.page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("[data-key=view-retention]")
    keyboard.press("Enter")
    explorer.settle()
    assert focused() == "Retention"

    tab_to("[data-key=Event]")
    for key in ["Enter", "Escape", "Enter", "i", "n", "ArrowDown", "Enter"]:
        keyboard.press(key)
    assert explorer.settle().address["event"] == ["login"]
    assert focused() == "Event login"

    tab_to(".triangle a")
    for key in ["ArrowDown", "ArrowRight", "Enter"]:
        keyboard.press(key)
    assert explorer.settle().address["q"][0].startswith("did(login, 2025-02-05) and not")


def test_markup_in_the_data_stays_text(hostile, tab):
    explorer = tab(hostile).load()
    for text in HOSTILE:
        explorer.go(view="trends").pick("Event", text).pick("Filter", text)
        assert explorer.tiles()["Active users"] == "1"
        assert explorer.go(**everything_named(text)).facts("user")["Flags"] == text

    explorer.go(by="platform", steps=everything_named(HOSTILE[1])["steps"], q="did(*)", user=HOSTILE[1], from_="-2d")
    for view in VIEWS:
        # A rejected record loses what looks like a parameter.
        assert (HOSTILE[0] if view == "Health" else HOSTILE[1]) in explorer.open(view).text("main"), view
        assert explorer.texts("[role=alert]") == [], view
        assert explorer.page.locator("body :is(script, img, h1)").count() == 2, view


def test_nothing_overflows_a_phone(hostile, tab):
    explorer = tab(hostile, viewport=PHONE).load(**everything_named(LONG))
    for view in VIEWS:
        assert explorer.open(view).page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], view
    explorer.go(from_=LONG, event=f"{LONG}?").page.locator("[data-key=Filter]").click()
    assert explorer.page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
