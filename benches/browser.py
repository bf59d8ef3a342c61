"""Times the explorer in headless Chromium. `python -m benches.browser URL` does so on a server that needs no token."""

import shutil
import statistics
import sys
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import sync_playwright

from benches.client import Client
from benches.measure import BenchError, Figures

VIEWS = [
    "overview",
    "trends",
    "lifecycle",
    "retention",
    "funnels",
    "visitors",
    "revenue",
    "segments",
    "user",
    "leaderboards",
    "health",
]
ROUNDS = 5
# Otherwise Chromium calls its maker's services on every start.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Milliseconds from a click on a view, or else from the start of the load, until every part has been painted.
DRAW = """async (view) => {
    const start = view ? performance.now() : 0;
    document.querySelector(`[data-key="view-${view}"]`)?.click();
    do {
        await new Promise(requestAnimationFrame);
    } while (!document.querySelector("nav a") || document.querySelector("[aria-busy]"));
    await new Promise((painted) => setTimeout(painted));
    return performance.now() - start;
}"""
TRANSFERRED = "performance.getEntries().reduce((bytes, entry) => bytes + (entry.transferSize ?? 0), 0)"


def measure(url: str) -> Figures:
    """The first load, then each view's first drawing and the median of later ones. The page reuses no answer."""
    (leader,) = Client(urlsplit(url).netloc).ask("leaderboard?limit=1")["rows"]
    subjects = {"steps": "did(login) then did(purchase)", "q": "did(purchase)", "user": leader["user_id"]}
    times: dict[str, list[float]] = {view: [] for view in VIEWS}
    problems = set()
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        if not chromium:
            raise BenchError("chromium is not installed")
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        page.goto(f"{url}/?view=overview&{urlencode(subjects)}", wait_until="commit")
        figures: Figures = {"load_ms": page.evaluate(DRAW, ""), "load_kb": page.evaluate(TRANSFERRED) / 1000}
        for _ in range(1 + ROUNDS):
            for view in [*VIEWS[1:], VIEWS[0]]:
                times[view].append(page.evaluate(DRAW, view))
                problems |= {f"{view}: {text}" for text in page.get_by_role("alert").all_inner_texts()}
    for view, (first, *later) in times.items():
        figures |= {f"{view}_first_ms": first, f"{view}_ms": statistics.median(later)}
    return figures | {"problems": sorted(problems)}


if __name__ == "__main__":
    for name, value in measure(sys.argv[1].rstrip("/")).items():
        print(name, round(value) if isinstance(value, float) else value)
