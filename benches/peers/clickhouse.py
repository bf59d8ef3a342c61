"""ClickHouse (embedded, as chDB): raw rows in MergeTree, or materialized views into AggregatingMergeTree."""

import os
import uuid
from importlib import import_module
from pathlib import Path

from benches.answers import FIRST, Rows, ask_peer
from benches.broker import PARTITIONS
from benches.measure import MIB, Figures, wait_for
from benches.peers import measure_load
from benches.streams import Stream
from benches.workload import Shape, columns

DAY = f"dateDiff('day', toDate('{FIRST}'), d)"
SKETCH = "uniqCombined64State(14)"
# By default librdkafka stops fetching for a second whenever its queue is full.
CONFIG = """<clickhouse>
    <kafka><consumer><fetch_queue_backoff_ms>1</fetch_queue_backoff_ms></consumer></kafka>
</clickhouse>"""


class Database:
    """An empty database in a folder."""

    def __init__(self, folder: Path) -> None:
        (folder / "config.xml").write_text(CONFIG)
        self._session = import_module("chdb.session").Session(f"{folder}/data?config-file={folder}/config.xml")
        self.run("create database bench engine Atomic")
        self.run("use bench")
        self.run("set date_time_input_format = 'best_effort'")

    def run(self, sql: str) -> Rows:
        """Run a statement whose answer, if any, is made of integers."""
        answer = self._session.query(sql, "TSV").bytes()
        return [[int(cell) for cell in line.split()] for line in answer.splitlines()]

    def ask(self, questions: dict[str, str]) -> Figures:
        """Answer at the peer's best: merges done, and replaced parts left out of its size."""
        wait_for("merges", lambda: self.run("select count() from system.merges") == [[0]], every=0.1)
        figures = ask_peer(self.run, questions)
        [[size]] = self.run("select sum(bytes_on_disk) from system.parts where active")
        return figures | {"disk_mib": size / MIB, "version": self.version()}

    def version(self) -> str:
        """The engine's name and release."""
        return f"ClickHouse {self._session.query('select version()', 'TSV').bytes().decode().strip()} (chDB)"


class ClickHouse(Database):
    """A database whose table `events` takes the workload, one way or the other."""

    def __init__(self, folder: Path, ids: str, rollup: bool) -> None:
        super().__init__(folder)
        self._rollup, self._texts = rollup, ids == "uuid"
        self.known = "user_id != ''" if self._texts else "user_id != 0"
        # Bitmaps hold integers only. For text ids the fast choice is a set of 64-bit hashes.
        self._users = "uniqExact" if self._texts else "groupBitmap"
        self.columns = f"""ts DateTime64(3, 'UTC'), user_id {"String" if self._texts else "UInt32"},
            event LowCardinality(String), platform LowCardinality(String),
            visitor_id String, page String, ip String, device_id String"""
        engine = "Null" if rollup else "MergeTree order by toStartOfHour(ts)"
        self.run(f"create table events ({self.columns}) engine {engine}")
        if rollup:
            self._create_views()

    def report(self) -> Figures:
        """Answer the shared questions."""
        if self._rollup:
            self.run("optimize table by_day final")
            self.run("optimize table site final")
        return self.ask(self._rollup_questions() if self._rollup else self._raw_questions())

    def _create_views(self) -> None:
        users = f"{self._users}State({'cityHash64(user_id)' if self._texts else 'user_id'}) u"
        active, visits = f"from events where {self.known}", "from events where visitor_id != ''"
        site = f"{SKETCH}(visitor_id) v, {SKETCH}(ip) i, {SKETCH}(device_id) x, countState() n"
        for view, order, select in [
            ("by_event", "d, event, platform", f"toDate(ts) d, event, platform, {users} {active}"),
            ("by_day", "d", f"toDate(ts) d, {users} {active}"),
            ("by_hour", "h", f"toStartOfHour(ts) h, {users} {active}"),
            ("site", "h", f"toStartOfHour(ts) h, {site} {visits}"),
            ("by_page", "d, page", f"toDate(ts) d, page, {SKETCH}(visitor_id) v, countState() n {visits}"),
        ]:
            self.run(f"""create materialized view {view} engine AggregatingMergeTree order by ({order})
                as select {select} group by {order}""")

    def _rollup_questions(self) -> dict[str, str]:
        questions = {
            "dau": f"select {DAY}, {self._users}Merge(u) from by_day group by d",
            "mau": f"select {self._users}Merge(u) from by_day",
            "uv": "select uniqCombined64Merge(14)(v) from site",
        }
        if not self._texts:
            questions["retention_active"] = f"""
                with days as (select {DAY} n, groupBitmapMergeState(u) u from by_day group by d)
                select a.n, b.n - a.n, bitmapAndCardinality(a.u, b.u) from days a, days b where b.n >= a.n"""
        return questions

    def _raw_questions(self) -> dict[str, str]:
        active = f"(select toDate(ts) d, user_id from events where {self.known})"
        return {
            "dau": f"select {DAY}, uniqExact(user_id) from {active} group by d",
            "mau": f"select uniqExact(user_id) from {active}",
            "retention": f"""select dateDiff('day', toDate('{FIRST}'), first), d - first age, count()
                from (select min(d) first, groupUniqArray(d) days from {active} group by user_id)
                array join days as d group by first, age""",
            "uv": "select uniqCombined64(14)(visitor_id) from events where visitor_id != ''",
        }


def load(stream: Stream, folder: Path, rollup: bool) -> Figures:
    """Load a file, then answer the questions."""
    db = ClickHouse(folder, stream.shape.ids, rollup)
    insert = f"insert into events select * from file('{stream.path}', JSONEachRow, $${db.columns}$$)"
    return measure_load(lambda: db.run(insert), stream.shape.events) | db.report()


def only_load(stream: Stream, folder: Path) -> Figures:
    """Load a file of any format into raw rows, and count its users."""
    db = ClickHouse(folder, stream.shape.ids, rollup=False)
    form = {".csv": "CSVWithNames", ".parquet": "Parquet"}.get(stream.path.suffix, "JSONEachRow")
    insert = f"insert into events select * from file('{stream.path}', {form}, $${db.columns}$$)"
    figures = measure_load(lambda: db.run(insert), stream.shape.events)
    return figures | {"users": db.run(f"select uniqExact(user_id) from events where {db.known}")[0][0]}


def consume(brokers: str, topic: str, shape: Shape, folder: Path) -> Figures:
    """Drain a topic into raw rows through the Kafka engine, with a consumer and a thread for each core.

    The engine runs its parser once for each record, so taking records whole and extracting the fields of a block
    at a time is about a quarter cheaper than JSONEachRow.
    """
    db = ClickHouse(folder, shape.ids, rollup=False)
    try:
        db.run(f"""create table queue (record String) engine Kafka settings kafka_format = 'RawBLOB',
            kafka_broker_list = '{brokers}', kafka_topic_list = '{topic}', kafka_group_name = '{uuid.uuid4().hex}',
            kafka_num_consumers = {min(len(os.sched_getaffinity(0)), PARTITIONS)}, kafka_thread_per_consumer = 1,
            kafka_flush_interval_ms = 1000""")
    except RuntimeError as error:
        # chDB says this after it has made a working table.
        if "Shutdown was called" not in str(error):
            raise
    types = db.columns.replace("LowCardinality(String)", "String")
    fields = ", ".join(f"fields.{name} as {name}" for name in columns(shape.ids))

    def drain() -> None:
        db.run(f"""create materialized view feed to events as
            select {fields} from (select JSONExtract(record, $$Tuple({types})$$) fields from queue)""")
        wait_for(topic, lambda: db.run("select count() from events")[0][0] >= shape.events, every=0.1)

    return measure_load(drain, shape.events) | db.report()
