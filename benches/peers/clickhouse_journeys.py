"""ClickHouse answering a funnel, revenue and sessions, from the tables in which it counts people."""

from pathlib import Path

from benches.answers import FIRST
from benches.journeys import FUNNEL, FUNNEL_DAYS
from benches.measure import Figures, peak_mib
from benches.peers.clickhouse import Database
from benches.peers.clickhouse_people import fill, with_people
from benches.streams import Stream

DAY_MS = 86_400_000
GAP_MS = 30 * 60_000
#: Milliseconds since the stream's first midnight.
MS = f"toUInt64(toUnixTimestamp64Milli(ts) - 1000 * toUnixTimestamp(toDateTime('{FIRST}', 'UTC'))) ms"


def questions(stream: Stream) -> dict[str, str]:
    """Sessions are only counted, which is less than Tallyfold does in its time."""
    steps = ", ".join(f"event = '{event}'" for event in FUNNEL)
    reached = ", ".join(f"countIf(level > {step})" for step in range(len(FUNNEL)))
    return {
        "funnel": f"""select {reached} from (
            select windowFunnel({FUNNEL_DAYS * DAY_MS})(ms, {steps}) level
            from {with_people(stream, f"event, {MS}")} where event in {tuple(FUNNEL)} group by person)""",
        "revenue": f"""select day, toInt64(100 * sum(revenue)), count(), uniqExact(person)
            from {with_people(stream, "event, revenue")} where event = 'purchase' group by day order by day""",
        "sessions": f"""select intDiv(start, {DAY_MS}) began, count()
            from (select arraySort(groupArray(ms)) times from {with_people(stream, MS)} group by person)
            array join arrayFilter((at, gap, n) -> n = 1 or gap > {GAP_MS},
                times, arrayDifference(times), arrayEnumerate(times)) as start
            group by began order by began""",
    }


def session_figures(stream: Stream) -> str:
    """The SQL for each day's people, views, bounces and milliseconds."""
    return f"""select intDiv(run[1].1, {DAY_MS}) began, uniqExact(person), sum(arrayCount(each -> each.2, run)),
            countIf(length(run) = 1), sum(run[-1].1 - run[1].1)
        from (select person, arraySort(groupArray((ms, page != ''))) seen
            from {with_people(stream, f"page, {MS}")} group by person)
        array join arraySplit((each, gap) -> gap > {GAP_MS}, seen, arrayDifference(seen.1)) as run
        group by began order by began"""


def load(stream: Stream, records: int, folder: Path) -> Figures:
    """Load a file, then answer with nothing else going on."""
    db = Database(folder)
    figures = fill(db, stream, records) | db.ask(questions(stream))
    figures["overall_mib"] = peak_mib()
    # Only a check, so it counts towards neither time nor memory.
    figures["answers"]["session_figures"] = db.run(session_figures(stream))
    return figures
