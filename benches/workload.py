"""Seeded streams of activity and visit events, as JSON Lines.

The user base grows over the period, a few users are far busier than the rest, and 2% of the events arrive up to
three days late. Six events in ten are activity, four are visits. `Shape()` is the reference workload: published
figures are comparable only while its bytes stay the same.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

EVENTS = [
    *("login", "view", "search", "checkin", "like", "share", "comment", "add_to_cart", "purchase", "coupon"),
    *("follow", "play", "pause", "upload", "download", "invite", "rate", "review", "subscribe", "logout"),
]
PLATFORMS = ["ios", "android", "web", "desktop"]
# With the events and platforms, these make about 25,000 series.
MORE_DIMENSIONS = {"country": 20, "version": 5, "plan": 3}
SEED = 1


@dataclass(frozen=True)
class Shape:
    """What a stream looks like."""

    events: int = 20_000_000
    users: int = 2_000_000
    days: int = 30
    pages: int = 10_000
    ids: str = "uuid"
    start: date = date(2026, 3, 1)
    #: Draw with DuckDB's own hash, which is much faster than MD5 but may change between its versions.
    quick: bool = False
    #: Give every user at least one event. Otherwise the quietest never appear.
    everyone: bool = False
    first_user: int = 0
    #: Visit all pages equally often. Otherwise popularity falls with rank.
    flat_pages: bool = False
    #: Give one page half of all visits, and no visit a user id.
    hot_page: bool = False
    more_dimensions: bool = False

    @property
    def end(self) -> date:
        """The last day with events."""
        return self.start + timedelta(self.days - 1)

    @property
    def dimensions(self) -> list[str]:
        """The fields to break down by."""
        return ["platform", *(MORE_DIMENSIONS if self.more_dimensions else [])]


def run_sql(sql: str, spill: Path) -> None:
    """Run statements in a scratch DuckDB that spills to the given folder."""
    import duckdb  # Here, so that only the process that generates pays for it.

    with duckdb.connect(config={"temp_directory": str(spill)}) as db:
        db.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
        db.execute(sql)


def copy_lines(select: str, path: Path) -> str:
    """The statement that writes a one-column query as plain lines."""
    return f"copy ({select}) to '{path}' (format csv, header false, quote '', delimiter '\t')"


def macros(shape: Shape) -> str:
    """The SQL that defines `draw(n, k)`, a seeded number from 0 to 1, and `uuid_of(n, k)`."""
    bits = "hash(hash(n) // 16 + k) >> 32" if shape.quick else f"('0x' || md5({SEED} || ':' || k || ':' || n)[:8])"
    return f"""
        create macro draw(n, k) as (({bits})::ubigint) / 4294967296.0;
        create macro uuid_of(n, k) as md5({SEED} || k || n)::uuid::varchar;"""


def statements(shape: Shape, path: Path) -> str:
    """The SQL that writes the stream."""
    person, kind = f"floor(pow(who, 2) * {shape.users} * (0.3 + 0.7 * progress))", "kind"
    if shape.everyone:
        newest = f"i * {shape.users} // {shape.events}"
        arrives = f"{newest} != (i + 1) * {shape.users} // {shape.events}"
        person, kind = f"if({arrives}, {newest}, floor(pow(who, 2) * ({newest})))", f"if({arrives}, kind * 0.6, kind)"
    user_id = "uuid_of(person, 'u')" if shape.ids == "uuid" else "person + 1"
    page = f"what * {shape.pages}" if shape.flat_pages else f"pow({shape.pages}, what)"
    signed_in = "person % 2 = 0"
    if shape.hot_page:
        page, signed_in = f"if(draw(i, 0) < 0.5, 0, {page})", "false"
    dimensions = "'platform', platform" + "".join(
        f", '{name}', '{name[0]}' || floor(pow(draw(person, {k}), 2) * {values})::int"
        for k, (name, values) in enumerate(MORE_DIMENSIONS.items(), 5)
        if shape.more_dimensions
    )
    select = f"""
        with drawn as (
            select i, i / {shape.events} as progress, draw(i, 1) as who, draw(i, 2) as kind, draw(i, 3) as what,
                   draw(i, 4) as late
            from range({shape.events}) t(i)
        ), shaped as (
            select i, {shape.first_user} + {person}::bigint as person, {kind} as kind, what,
                   timestamp '{shape.start}' + to_milliseconds((86400000 * greatest(0,
                       progress * {shape.days} - if(late < 0.02, late * 150, 0)))::bigint) as moment
            from drawn
        ), fields as (
            select *, strftime(moment, '%Y-%m-%dT%H:%M:%S.%gZ') as ts, {user_id} as user_id,
                   {PLATFORMS}[1 + (person + (kind < 0.05)::int) % {len(PLATFORMS)}] as platform
            from shaped
        )
        select case
            when kind < 0.6 then json_object('ts', ts, 'user_id', user_id,
                'event', {EVENTS}[1 + floor(pow(what, 3) * {len(EVENTS)})::int], {dimensions})
            else json_merge_patch(json_object('ts', ts, 'visitor_id', uuid_of(person, 'v'),
                'page', '/p/' || floor({page})::int,
                'ip', '10.' || (person // 2 >> 16 & 255) || '.' || (person // 2 >> 8 & 255)
                    || '.' || (person // 2 & 255),
                'device_id', 'd' || (2 * person + (kind > 0.95)::int), {dimensions}),
                json_object('user_id', if({signed_in}, user_id, null)))
        end from fields"""
    return f"{macros(shape)} {copy_lines(select, path)}"


def columns(ids: str) -> dict[str, str]:
    """A stream's fields as DuckDB columns."""
    texts = dict.fromkeys(["event", "platform", "visitor_id", "page", "ip", "device_id"], "varchar")
    return {"ts": "timestamp", "user_id": "varchar" if ids == "uuid" else "uinteger"} | texts
