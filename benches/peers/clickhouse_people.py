"""ClickHouse counting people: a ReplacingMergeTree drops the repeats, and each question joins guests to accounts."""

from pathlib import Path

from benches.answers import DAYS, FIRST
from benches.journeys import CHANNELS
from benches.measure import Figures, timed
from benches.peers import measure_load
from benches.peers.clickhouse import Database
from benches.streams import Stream


def questions(nobody: str) -> dict[str, str]:
    """`nobody` is what an id's column holds where there is none."""
    resolved = f"""(
        select ts, channel, dateDiff('day', toDate('{FIRST}'), toDate(ts)) day,
            multiIf(user_id != {nobody}, user_id, owner != {nobody}, owner, guest_id) person
        from events left join owners using guest_id)"""
    return {
        "dau_people": f"select day, uniqExact(person) from {resolved} group by day",
        "retention_people": f"""select first, day - first age, count()
            from (select min(day) first, groupUniqArray(day) days from {resolved} group by person)
            array join days as day group by first, age""",
        "channels": f"""select indexOf({CHANNELS}, origin) - 1 place, count() from (
            select argMinIf(channel, ts, channel != '') origin from {resolved} group by person having min(day) < {DAYS})
            group by place""",
    }


def load(stream: Stream, records: int, folder: Path) -> Figures:
    """Load a file, settle its repeats and links, then answer with nothing else going on."""
    db = Database(folder)
    kind, nobody = ("UUID", "defaultValueOfTypeName('UUID')") if stream.shape.ids == "uuid" else ("UInt32", "0")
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
    figures |= db.ask(questions(nobody))
    [[figures["answers"]["events"]]] = db.run("select count() from events")
    return figures
