"""Measure Tallyfold beside its peers, and print Markdown tables of the figures against the targets.

Inputs and results are kept in the work folder. A case that is run again replaces only its own figures, so
`scripts/bench load --only tallyfold` compares a new build with the peers' last run.
Exits 1 if a case failed or exact answers differ. A missed target is only shown.
"""

import argparse
import os
import signal
import sys
import time
import traceback
from pathlib import Path

from benches import chart, report
from benches.broker import ROOT
from benches.context import Bench
from benches.measure import BenchError, say
from benches.suites import SUITES

NOTES = """
report prints every saved result and draws the chart: docs/benchmark.svg, or in the work folder when scaled.
$TALLY_BIN and $TALLY_POLL name prebuilt copies of tallyfold and of benches/poll.rs.
At full size, all suites keep about 43 GB in the work folder."""


def arguments() -> argparse.Namespace:
    """The command line."""
    cases = "".join(f"  {name:11}{', '.join(suite.CASES)}\n" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        "scripts/bench",
        description=__doc__,
        epilog=f"suites and their cases:\n{cases}{NOTES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("steps", nargs="*", metavar="SUITE", help="suites, or report (default: all, then report)")
    parser.add_argument("--ids", choices=report.ID_NAMES, default="uuid", help="the kind of user id (default: uuid)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies events and users (default: 1)")
    parser.add_argument("--work", type=Path, default=ROOT / "target/bench", help="a folder on the disk to measure")
    parser.add_argument("--only", type=lambda text: text.split(","), metavar="CASE,..", help="run just these cases")
    parser.add_argument("--prepare", action="store_true", help="generate the inputs and measure nothing")
    args = parser.parse_intermixed_args()
    args.steps = args.steps or [*SUITES, "report"]
    if unknown := set(args.steps) - {*SUITES, "report"}:
        parser.error(f"no such suite: {', '.join(unknown)}")
    if unknown := set(args.only or []) - {case for step in args.steps if step in SUITES for case in SUITES[step].CASES}:
        parser.error(f"no such case in these suites: {', '.join(unknown)}")
    if not args.scale >= 0.001:
        parser.error("--scale must be at least 0.001")
    return args


def run(bench: Bench, suite: str, only: list[str] | None) -> bool:
    """Run a suite's cases, and say whether all went well. One that fails does not cost the others their turn."""
    for case, measure in SUITES[suite].CASES.items():
        if only and case not in only:
            continue
        started = time.monotonic()
        try:
            with bench.case():
                figures = measure(bench)
        except Exception as error:
            traceback.print_exception(error, limit=0 if isinstance(error, BenchError) else None)
            figures = {"problems": [f"{type(error).__name__}: {error}"]}
        bench.save(suite, case, figures | {"machine": report.machine()})
        say(f"{suite}: {case} took {time.monotonic() - started:.1f} s")
    results = bench.results(suite)
    print(report.section(suite, bench.ids, results), flush=True)
    return not report.problems(results)


def summarise(work: Path, scale: float) -> None:
    """Print everything that is saved, and draw the chart."""
    benches = {ids: Bench(work, ids, scale, "") for ids in report.ID_NAMES}
    saved = [(suite, ids, bench.results(suite)) for suite in SUITES for ids, bench in benches.items()]
    print("\n".join(report.section(suite, ids, results) for suite, ids, results in saved if results))
    load = benches["uuid"].results("load")
    if set(load) != set(SUITES["load"].CASES) or report.problems(load):
        say("no chart: it needs a complete run of the load suite with UUID ids")
        return
    ours = load["tallyfold"]
    path = ROOT / "docs/benchmark.svg" if scale == 1 else benches["uuid"].folder / "benchmark.svg"
    path.parent.mkdir(exist_ok=True)
    path.write_text(chart.draw(load, f"{ours['events'] / 1e6:g} million events with UUID ids, on {ours['machine']}."))
    say(f"drew {path}")


def main() -> int:
    """Run the steps in the order given."""
    args, passed = arguments(), True
    # Unwind, so that servers and the broker are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    work = args.work.resolve()
    for step in args.steps:
        with Bench(work, args.ids, args.scale, os.environ.get("TALLY_BIN", "")) as bench:
            if step != "report" and args.prepare:
                SUITES[step].prepare(bench)
            elif step != "report":
                passed &= run(bench, step, args.only)
            elif not args.prepare:
                summarise(work, args.scale)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
