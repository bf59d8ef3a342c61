"""Import the same events through each reader, and export them again."""

from functools import partial

from benches.answers import ask_tallyfold
from benches.context import Bench, Results
from benches.measure import Figures
from benches.rewrite import LOG_FORMAT
from benches.streams import Stream
from benches.tables import at_least, at_most, cpu_ns, figure, rate, table, targets
from benches.tallyfold import Settings

EVENTS = 2_000_000
NAMES = {
    "json": "JSON Lines",
    "zip": "the same in a zip archive",
    "segment": "Segment, 1 KB",
    "envelope": "Segment's envelopes of one event",
    "ga4": "GA4",
    "snowplow": "Snowplow's TSV",
    "json-log": "a log in JSON",
    "log-format": "the same by `log_format`",
    "w3c": "the same as a W3C log",
}
SETTINGS: dict[str, Settings] = {
    "segment": {"input.preset": "segment", "input.fields.platform": "context.device.type"},
    "envelope": {"input.preset": "segment"},
    "ga4": {"input.preset": "ga4"},
    "snowplow": {"input.preset": "snowplow"},
    "json-log": {"input.preset": "access-log"},
    "log-format": {"input.log_format": LOG_FORMAT},
    "w3c": {"input.preset": "access-log"},
}
EXPORTS = ["parquet", "csv"]


def stream_of(form: str, bench: Bench) -> Stream:
    """The file for a case."""
    plain = bench.sample(EVENTS)
    return plain if form == "json" else bench.streams.saved_as(plain, form)


def fold(form: str, bench: Bench) -> Figures:
    """Import one file. One that holds the same records as the JSON must give the same answers."""
    stream, store = stream_of(form, bench), bench.store(SETTINGS.get(form))
    figures = store.load(stream) | {"bytes": stream.path.stat().st_size}
    if form in SETTINGS:
        return figures
    with store.serve() as server:
        server.wait_ready()
        return figures | ask_tallyfold(server.client) | ({} if form == "json" else {"baseline": "json"})


def export(bench: Bench) -> Figures:
    """Rows a second in each format, from the whole reference workload."""
    store = bench.store()
    figures: Figures = {}
    store.load(bench.streams.reference())
    for form in EXPORTS:
        cost, printed = store.run("export", bench.scratch() / f"rows.{form}")
        figures |= {form: int(printed.split()[1]) / cost["seconds"] / 1e6, f"{form}_mib": cost["peak_mib"]}
    return figures


CASES = {form: partial(fold, form) for form in NAMES} | {"export": partial(export)}


def prepare(bench: Bench) -> None:
    """Generate the inputs."""
    for form in NAMES:
        stream_of(form, bench)


def tables(results: Results, ids: str) -> list[str]:
    """Each format's speed."""

    def megabytes_a_second(case: str) -> float:
        return figure(results, case, "bytes") / figure(results, case, "seconds") / 1e6

    def over_json(case: str) -> float:
        return rate(results, "json-log" if case in ("log-format", "w3c") else "json") / rate(results, case)

    rows = [
        (name, rate(results, case), megabytes_a_second(case), cpu_ns(results, case), figure(results, case, "peak_mib"))
        for case, name in NAMES.items()
    ]
    same_events = [case for case in NAMES if case not in ("json", "json-log", "segment")]
    goals = [
        at_least("Segment events, MB/s", megabytes_a_second("segment"), 500),
        *(at_most(f"{NAMES[case]}, time over JSON's", over_json(case), 2) for case in same_events),
        *(at_least(f"export to {form}, million rows/s", figure(results, "export", form), 5) for form in EXPORTS),
    ]
    return [table(["", "million events/s", "MB/s of file", "CPU ns/event", "peak MiB"], rows), targets(goals)]
