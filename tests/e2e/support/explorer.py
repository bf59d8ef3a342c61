"""Working the page as a visitor does, and reading what it shows."""

from datetime import date
from urllib.parse import parse_qs, urlencode, urlsplit

from support.programs import CACHE, lacking
from support.server import pairs

VIEWS = [
    "Overview",
    "Trends",
    "Lifecycle",
    "Retention",
    "Funnels",
    "Visitors",
    "Revenue",
    "Segments",
    "User",
    "Leaderboards",
    "Health",
]
HOSTILE = ["<script>alert(1)</script>", "\"'><img src=x onerror=alert(1)>", "=1+1 $(id) </table><h1>", "__proto__"]
LONG = "W" * 250
PHONE = {"width": 375, "height": 740}
AXE = CACHE / "page-tools/node_modules/axe-core/axe.min.js"
# Charts are drawn in the frame after their answer.
SETTLED = """() => new Promise((resolve) => {
    const check = () => {
        const isDrawn = document.querySelector("h1") && !document.querySelector("[aria-busy], .plot > svg:empty");
        isDrawn ? resolve() : requestAnimationFrame(check);
    };
    check();
})"""


class Explorer:
    """One tab. Each action returns once the page has drawn what follows from it."""

    def __init__(self, page, server):
        self.page, self.server = page, server

    def settle(self):
        self.page.evaluate(SETTLED)
        return self

    def load(self, **parameters):
        self.page.goto(f"{self.server.url}/?{urlencode(pairs(parameters))}")
        return self.settle()

    def go(self, **parameters):
        """Like `load`, but as the browser's history does it, which is quicker."""
        move = "address => { history.pushState(null, '', address); dispatchEvent(new PopStateEvent('popstate')); }"
        self.page.evaluate(move, f"?{urlencode(pairs(parameters))}")
        return self.settle()

    def back(self):
        self.page.evaluate("new Promise(done => { addEventListener('popstate', () => done()); history.back(); })")
        return self.settle()

    def open(self, view):
        return self.follow(view, "nav")

    def press(self, name, within="body"):
        self.page.locator(within).get_by_role("button", name=name, exact=True).click()
        return self.settle()

    def follow(self, name, within="body"):
        self.page.locator(within).get_by_role("link", name=name, exact=True).click()
        return self.settle()

    def pick(self, key, name):
        """Searches the picker with this `data-key`, and takes the choice of that name."""
        self.page.locator(f'[data-key="{key}"]').click()
        self.page.keyboard.insert_text(name)
        self.page.get_by_role("option").get_by_text(name, exact=True).first.click()
        return self.settle()

    def select(self, label, option):
        self.page.get_by_role("combobox", name=label, exact=True).select_option(label=option)
        return self.settle()

    def enter(self, label, text):
        field = self.page.get_by_label(label, exact=True)
        field.fill(text)
        field.press("Enter")
        return self.settle()

    def sign_in(self, token):
        self.enter("Token", token)
        self.page.locator("nav").wait_for()
        return self.settle()

    @property
    def address(self):
        return parse_qs(urlsplit(self.page.url).query)

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def tiles(self):
        return dict(zip(self.texts(".tile h2"), self.texts(".tile .value"), strict=True))

    def facts(self, card):
        return dict(zip(self.texts(f"#{card} dt"), self.texts(f"#{card} dd"), strict=True))

    def rows(self, card):
        cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        return self.page.locator(f"#{card} tbody tr").evaluate_all(cells)

    def columns(self, card):
        """A chart's table, by the title of each column. It is left showing."""
        if not self.page.locator(f"#{card} thead").count():
            self.press("Table", f"#{card}")
        return dict(zip(self.texts(f"#{card} thead th"), map(list, zip(*self.rows(card), strict=True)), strict=True))

    def violations(self):
        """What axe finds wrong, of any severity."""
        if not AXE.exists():
            lacking("axe-core")
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        found = self.page.evaluate("axe.run({ resultTypes: ['violations'], preload: false }).then(r => r.violations)")
        return [(each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in found]


def count(number):
    return "unknown" if number is None else f"{number:,}"


def estimate(number):
    return f"≈{number:,}" if number else count(number)


def percent(share):
    """Rounds a half up, as browsers do."""
    return "" if share is None else f"{100 * share + 1e-9:.1f}%"


def money(amount):
    return f"{amount:,.2f}".replace("-", "\N{MINUS SIGN}")


def day_name(day):
    return date.fromisoformat(str(day)).strftime("%a %-d %b %Y")


def by_value(rows, figure, write=count):
    """What `columns` has for a breakdown."""
    columns = {}
    for row in rows:
        columns.setdefault(row["value"], []).append(write(row[figure]))
    return columns
