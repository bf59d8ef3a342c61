"""A cohort's cell or a funnel's drop leads to a segment of exactly that size."""

from support.explorer import count

DAYS = {"from_": "2025-02-03", "to": "2025-02-09"}


def size_behind(explorer, link):
    link.click()
    size = explorer.settle().text("#segment .value")
    explorer.back()
    return size


def test_a_cohorts_cell(explorer):
    explorer.load()
    for choices in [
        {},
        {"event": "login", "where": ["platform:ios", "platform:web"], "return_event": "*"},
        {"period": "week", "cohort": "active", "by": "platform", "mode": "unbounded", "who": "people"},
        {"by": "trait:plan", "brackets": "1-3,4-9", "segment": "did(login) or flag(vip)"},
        {"by": "event", "period": "month", "return_event": "purchase"},
    ]:
        explorer.go(view="retention", cells="counts", **DAYS, **choices)
        for link in [explorer.page.locator(".size a").first, explorer.page.locator(".cell a").last]:
            shown = link.inner_text()
            assert size_behind(explorer, link) == shown, choices


def test_a_funnels_step_and_drop(explorer):
    explorer.load()
    for choices in [
        {"steps": "did(login) or did(checkin) then did(purchase) then did(checkin)", "by": "platform"},
        {"steps": "did(*) then did(purchase)", "by": "trait:plan", "segment": "did(login)"},
        {"steps": "did(login) or did(checkin) then did(purchase)", "by": "event"},
        {"steps": 'viewed("/") then did(login) then did(purchase)', "within": "3d"},
    ]:
        funnel = explorer.go(view="funnels", **DAYS, **choices).page.locator(".funnel").first
        for link in [funnel.locator(".people a").first, funnel.locator(".drop a").last]:
            shown = link.inner_text().removesuffix(" dropped")
            assert size_behind(explorer, link) == shown, choices


def test_a_cohort_of_lifetime_value(server, explorer):
    link = explorer.load(view="revenue", **DAYS).page.locator("#paid .size a").first
    assert size_behind(explorer, link) == count(server.column("size", "ltv", **DAYS)[0])
