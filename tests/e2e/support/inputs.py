"""Writing inputs in other formats than JSON Lines, and reading back how they were counted."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
CRAWLER = "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)"


def as_csv(rows):
    """An object or a list in a cell is JSON, as a warehouse unloads it."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}))
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {name: json.dumps(cell) if isinstance(cell, dict | list) else cell for name, cell in row.items()}
        )
    return text.getvalue().encode()


def as_parquet(rows, **options):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_struct_array(pa.array(rows)), file, **options)
    return file.getvalue()


def views(store, **parameters):
    """By page."""
    return {row["page"]: row["views"] for row in store.query("pages", limit=1000, **parameters)["rows"]}


def users(store, segment="did(*)"):
    return sorted(store.run("query", "segment-users", "-q", segment).stdout.split())


def active_hours(store, day):
    """The events of each hour of that day that has any."""
    rows = store.query("active", period="hour", from_=day, to=day)["rows"]
    return {hour: row["events"] for hour, row in enumerate(rows) if row["events"]}
