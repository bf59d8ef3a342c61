"""SQL that saves a stream again in another order or format."""

from pathlib import Path

from benches.workload import columns, copy_lines

ORDERS = {
    "by-user": """coalesce(json_extract_string(line, 'user_id'), json_extract_string(line, 'visitor_id')), line""",
    "shuffled": "hash(line)",
}
# The rest of what a browser library sends. It brings an event to about 1 KB, nearly all of which a reader skips.
SEGMENT = """json_object(
    'anonymousId', coalesce(visitor_id, md5(user_id::varchar)::uuid::varchar),
    'context', json_object(
        'ip', coalesce(ip, '192.0.2.1'), 'locale', 'en-GB', 'timezone', 'Europe/London',
        'library', json_object('name', 'analytics.js', 'version', '4.1.0'),
        'campaign', json_object('name', 'spring', 'source', 'newsletter', 'medium', 'email'),
        'device', json_object('id', device_id, 'type', platform),
        'page', json_object('path', coalesce(page, '/app'), 'referrer', 'https://search.example/?q=shop', 'search', '',
            'title', 'The example shop', 'url', 'https://shop.example' || coalesce(page, '/app')),
        'userAgent', 'Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) '
            || 'Chrome/140.0.0.0 Safari/537.36'),
    'event', event, 'integrations', json_object(), 'messageId', md5((row_number() over ())::varchar)::uuid::varchar,
    'originalTimestamp', iso,
    'properties', json_object('currency', 'GBP', 'total', 27.5,
        'products', json_array(json_object('sku', 'A-1042', 'name', 'Blue mug', 'price', 27.5, 'quantity', 1))),
    'receivedAt', iso, 'sentAt', iso, 'timestamp', iso, 'type', if(event is null, 'page', 'track'),
    'userId', user_id::varchar, 'version', 2)"""
AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
ADDRESS, PAGE = "coalesce(ip, '192.0.2.1')", "coalesce(page, '/app')"
LOG_FORMAT = '$remote_addr [$time_local] "$request" $status "$http_user_agent" $platform'
LOGGED = f"""'[' || strftime(ts, '%d/%b/%Y:%H:%M:%S') || ' +0000] "GET ' || {PAGE} || ' HTTP/1.1" 200'"""
SNOWPLOW = {1: "platform", 12: "user_id::varchar", 13: "ip", 15: "visitor_id", 35: "page", 124: "iso"}
SNOWPLOW |= {126: "coalesce(event, 'page_view')"}
#: By format, the SQL of one line. In the logs, every event is a visit.
LINES = {
    "segment": SEGMENT,
    "envelope": """json_object('sentAt', iso, 'batch', [json_object('timestamp', iso, 'userId', user_id::varchar,
        'anonymousId', visitor_id, 'type', if(event is null, 'page', 'track'), 'event', event, 'name', page,
        'platform', platform)])""",
    "ga4": """json_object('event_timestamp', epoch_us(ts)::varchar, 'event_name', coalesce(event, 'page_view'),
        'user_id', user_id::varchar, 'user_pseudo_id', visitor_id, 'platform', platform, 'event_params', [
            json_object('key', 'ga_session_id', 'value', json_object('int_value', '1')),
            json_object('key', 'page_location', 'value', json_object('string_value', page))])""",
    "snowplow": "concat(" + ", chr(9), ".join(SNOWPLOW.get(column, "''") for column in range(131)) + ")",
    "json-log": f"""json_object('time_iso8601', iso, 'remote_addr', {ADDRESS}, 'request_uri', {PAGE}, 'status', 200,
        'http_user_agent', '{AGENT}', 'platform', platform)""",
    "log-format": f"""{ADDRESS} || ' ' || {LOGGED} || ' "{AGENT}" ' || platform""",
    "w3c": f"""if(row_number() over () = 1,
            '#Fields: date time c-ip cs-method cs-uri-stem sc-status cs(User-Agent) platform' || chr(10), '')
        || concat_ws(' ', strftime(ts, '%Y-%m-%d %H:%M:%S'), {ADDRESS}, 'GET', {PAGE}, 200,
            '{AGENT.replace(" ", "+")}', platform)""",
}
ISO = "%Y-%m-%dT%H:%M:%S.%gZ"
FORMATS = {
    "csv": f"format csv, timestampformat '{ISO}'",
    "parquet": "format parquet",
}


def lines(source: Path) -> str:
    """A table whose column `line` holds the file's lines."""
    return f"read_csv('{source}', columns = {{line: varchar}}, auto_detect = false, quote = '', delim = '\t')"


def rows(source: Path, ids: str) -> str:
    """A table with a column for each field."""
    return f"read_json('{source}', columns = {columns(ids)})"


def reordered(source: Path, order: str, path: Path) -> str:
    """The same lines in one of `ORDERS`."""
    return copy_lines(f"select line from {lines(source)} order by {ORDERS[order]}", path)


def as_table(source: Path, ids: str, form: str, path: Path) -> str:
    """The same events in one of `FORMATS`."""
    return f"copy (from {rows(source, ids)}) to '{path}' ({FORMATS[form]})"


def as_lines(source: Path, ids: str, form: str, path: Path) -> str:
    """The same events in one of `LINES`."""
    events = f"select *, strftime(ts, '{ISO}') as iso from {rows(source, ids)}"
    return copy_lines(f"select {LINES[form]} from ({events})", path)
