"""ClickHouse counting people: a ReplacingMergeTree drops the repeats, and each question joins guests to accounts."""

from pathlib import Path

from benches.answers import FIRST
from benches.journeys import CHANNELS
from benches.measure import Figures, timed
from benches.peers import measure_load
from benches.peers.clickhouse import Database
from benches.streams import Stream


def no_id(stream: Stream) -> str:
    """What an id's column holds where there is none."""
    return "defaultValueOfTypeName('UUID')" if stream.shape.ids == "uuid" else "0"


def with_people(stream: Stream, columns: str) -> str:
    """A subquery of the events, with some of their columns, their `day` and their `person`."""
    nobody = no_id(stream)
    return f"""(
        select {columns}, dateDiff('day', toDate('{FIRST}'), toDate(ts)) day,
            multiIf(user_id != {nobody}, user_id, owner != {nobody}, owner, guest_id) person
        from events left join owners using guest_id)"""


def questions(stream: Stream) -> dict[str, str]:
    """By the names that Tallyfold's answers have."""
    resolved = with_people(stream, "ts, channel")
    return {
        "dau_people": f"select day, uniqExact(person) from {resolved} group by day",
        "retention_people": f"""select first, day - first age, count()
            from (select min(day) first, groupUniqArray(day) days from {resolved} group by person)
            array join days as day group by first, age""",
        # The month has a day more than the stream, into which the last sessions run.
        "channels": f"""select indexOf({CHANNELS}, origin) - 1 place, count() from (
            select argMinIf(channel, ts, channel != '') origin from {resolved} group by person having min(day) < 31)
            group by place""",
    }


def fill(db: Database, stream: Stream, records: int) -> Figures:
    """Load a file, then settle its repeats and links."""
    kind, nobody = "UUID" if stream.shape.ids == "uuid" else "UInt32", no_id(stream)
    labels = ", ".join(f"{name} LowCardinality(String)" for name in ("event", "platform", "channel"))
    columns = f"""ts DateTime64(3, 'UTC'), user_id {kind}, guest_id {kind}, insert_id UUID, {labels}, page String,
        revenue Decimal64(2)"""
    db.run(f"""create table events ({columns}) engine ReplacingMergeTree
        order by (toDate(ts), event, guest_id, insert_id)""")
    insert = f"insert into events select * from file('{stream.path}', JSONEachRow, $${columns}$$)"
    figures = measure_load(lambda: db.run(insert), records)

    def settle() -> None:
        db.run("optimize table events final")
        db.run(f"""create table owners engine Memory as
            select guest_id, argMin(user_id, ts) owner from events where user_id != {nobody} group by guest_id""")

    figures["settle_s"], _ = timed(settle)
    return figures


def load(stream: Stream, records: int, folder: Path) -> Figures:
    """Load a file, then answer with nothing else going on."""
    db = Database(folder)
    figures = fill(db, stream, records) | db.ask(questions(stream))
    [[figures["answers"]["events"]]] = db.run("select count() from events")
    return figures
