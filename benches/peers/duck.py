"""DuckDB, with raw rows in a table."""

from pathlib import Path

from benches.answers import FIRST, ask_peer
from benches.measure import Figures, disk_mib
from benches.peers import measure_load
from benches.rewrite import rows
from benches.streams import Stream
from benches.workload import columns

DAY = f"ts::date - date '{FIRST}'"
QUESTIONS = {
    "dau": f"select {DAY}, count(distinct user_id) from events group by 1",
    "mau": "select count(distinct user_id) from events",
    "retention": f"""with days as (select distinct user_id, {DAY} as d from events where user_id is not null)
        select first, d - first, count(*) from (select d, min(d) over (partition by user_id) as first from days)
        group by all""",
    "uv": "select approx_count_distinct(visitor_id) from events",
}


def load(stream: Stream, folder: Path) -> Figures:
    """Load a file, then answer the questions."""
    import duckdb

    with duckdb.connect(folder / "events.db") as db:
        db.execute("set enable_progress_bar = false")
        create = f"create table events as from {rows(stream.path, stream.shape.ids)}; checkpoint"
        figures = measure_load(lambda: db.execute(create), stream.shape.events)
        figures |= ask_peer(lambda sql: db.execute(sql).fetchall(), QUESTIONS)
    return figures | {"disk_mib": disk_mib(folder), "version": f"DuckDB {duckdb.__version__}"}


def only_load(stream: Stream, folder: Path) -> Figures:
    """Load a file of any format, and count its users."""
    import duckdb

    path, ids = stream.path, stream.shape.ids
    tables = {".csv": f"read_csv('{path}', types = {columns(ids)})", ".parquet": f"read_parquet('{path}')"}
    create = f"create table events as from {tables.get(path.suffix, rows(path, ids))}; checkpoint"
    with duckdb.connect(folder / "events.db") as db:
        db.execute("set enable_progress_bar = false")
        figures = measure_load(lambda: db.execute(create), stream.shape.events)
        return figures | {"users": db.execute(QUESTIONS["mau"]).fetchall()[0][0]}
