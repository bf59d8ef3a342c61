"""A suite's saved results as a section of Markdown, with the verdict on its answers."""

import os
import platform
import re
from pathlib import Path

from benches.answers import TITLES, compare
from benches.context import Results
from benches.suites import SUITES

ID_NAMES = {"uuid": "UUID ids", "int": "integer ids"}


def machine() -> str:
    """The hardware, for the record."""
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{len(os.sched_getaffinity(0))} cores of {model[0]}, {memory:.0f} GiB"


def verdicts(results: Results) -> dict[str, dict[str, bool]]:
    """For each case that has a baseline's answers to match: which of them it does."""
    found = {case: compare(results.get(f["baseline"], {}), f) for case, f in results.items() if "baseline" in f}
    return {case: verdict for case, verdict in found.items() if verdict}


def problems(results: Results) -> list[str]:
    """What failed or disagreed. A missed target is not among them."""
    failed = [f"{case}: {problem}" for case, figures in results.items() for problem in figures.get("problems", [])]
    return failed + [
        f"{case}: {TITLES.get(name, name)} differs from that of {results[case]['baseline']}"
        for case, verdict in verdicts(results).items()
        for name, equal in verdict.items()
        if not equal
    ]


def section(suite: str, ids: str, results: Results) -> str:
    """Heading, tables and notes."""
    agreed = [case for case, verdict in verdicts(results).items() if all(verdict.values())]
    setting = dict.fromkeys(f[key] for key in ("machine", "version") for f in results.values() if key in f)
    parts = [
        f"### {suite}, {ID_NAMES[ids]}\n",
        *SUITES[suite].tables(results, ids),
        f"Exact answers checked and equal: {', '.join(agreed)}.\n" if agreed else "",
        "".join(f"- **Failed.** {problem.strip().splitlines()[0]}\n" for problem in problems(results)),
        f"{'; '.join(setting)}.\n",
    ]
    return "\n".join(filter(None, parts))
