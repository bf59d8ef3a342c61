"""Whether the figures can be trusted, and what they cost."""

from grafana import Json, chart, dashboard, query, section, stat, thresholds
from promql import node, store

LAG = store("tallyfold_consumer_lag", by="topic, partition")
EVENT_AGE = f"clamp_min(time() - ({store('tallyfold_last_event_timestamp_seconds')} > 0), 0)"
ROLLUP_AGE = f"time() - ({node('tallyfold_rollup_timestamp_seconds')} > 0)"


def rate(metric: str, **labels: str) -> str:
    return f"rate({node(metric, **labels)}[$__rate_interval])"


def quantile(fraction: float, histogram: str, by: str) -> str:
    return f"histogram_quantile({fraction}, sum by ({by}, le) ({rate(histogram + '_bucket')}))"


def per_node(title: str, description: str, expr: str, unit: str) -> Json:
    return chart(title, description, query(expr, "{{instance}}"), unit=unit)


NOW = [
    stat(
        "Nodes down",
        "Nodes that did not answer the last scrape, or refused its token.",
        f"sum(1 - {node('up')})",
        **thresholds("green", (1, "red")),
    ),
    stat(
        "Topics stopped",
        "Topics that some node cannot read, because of an outage, a missing topic or a gap. /readyz says which.",
        f"sum(1 - min by (topic) ({node('tallyfold_source_up')} * (1 - {node('tallyfold_source_gap')})))",
        noValue="No Kafka",
        **thresholds("green", (1, "red")),
    ),
    stat(
        "Stalls",
        "Pieces of work that have made no progress for limits.stall_time. The chart of stalled work names them.",
        f"sum({node('tallyfold_stalled')})",
        **thresholds("green", (1, "red")),
    ),
    stat("Lag", "Kafka records not yet counted, over all partitions.", f"sum({LAG})", "short", noValue="No Kafka"),
    stat(
        "Newest event",
        "How long ago the newest event happened. Product alerts are silent beyond 15 minutes.",
        EVENT_AGE,
        "s",
        **thresholds("green", (900, "orange")),
    ),
    stat(
        "Fields missing",
        "Mapped fields and dimensions for which no node has found a value since it started. The log names them.",
        f"sum(min by (field, path) ({node('tallyfold_field_missing')}))",
        noValue="0",
        **thresholds("green", (1, "orange")),
    ),
    stat(
        "Series budget",
        "The share of limits.series in use. Past it, new combinations of event and dimensions count as (other).",
        f"max({node('tallyfold_series')} / {node('tallyfold_series_limit')})",
        "percentunit",
        **thresholds("green", (0.8, "orange"), (1, "red")),
    ),
    stat(
        "Nodes paused",
        "Nodes that take no events, because free disk is down to the reserve.",
        f"sum({node('tallyfold_ingest_paused')})",
        **thresholds("green", (1, "red")),
    ),
]

ACCEPTED = chart(
    "Accepted events",
    "Events counted each second, from every source.",
    query(f"max({rate('tallyfold_events_total')})", "Accepted"),
    unit="cps",
)
REJECTED = chart(
    "Rejected events",
    "Events that could not be read, by reason. `tallyfold rejected` shows the latest.",
    query(f"max by (reason) ({rate('tallyfold_rejected_events_total')})", "{{reason}}"),
    unit="cps",
    stacked=True,
)
SKIPPED = chart(
    "Skipped events",
    "Events left out on purpose, such as bots, repeats and those that a drop rule matches.",
    query(f"max by (reason) ({rate('tallyfold_skipped_events_total')})", "{{reason}}"),
    unit="cps",
    stacked=True,
)
DUPLICATES = f"max({rate('tallyfold_skipped_events_total', reason='duplicate')})"
REPEATS = chart(
    "Repeats",
    "The share of readable events that repeat an earlier one by its insert_id, and so are not counted.",
    query(f"{DUPLICATES} / ({DUPLICATES} + max({rate('tallyfold_events_total')}) > 0)", "Repeats"),
    unit="percentunit",
)
LAG_BY_TOPIC = chart(
    "Lag by topic",
    "Records behind the end of each topic. A partition that two nodes read counts once, at its worst.",
    query(f"sum by (topic) ({LAG})", "{{topic}}"),
    noValue="No Kafka",
)
STALLS = chart(
    "Stalled work",
    "Each topic, shard or other work while it makes no progress. The lag that it reports may be out of date.",
    query(f"{node('tallyfold_stalled')} == 1", "{{work}} on {{instance}}"),
    stacked=True,
    noValue="No stalls",
)
FRESHNESS = chart(
    "Freshness",
    "The age of the newest event, and of each node's gauges, which should stay near rollups.interval.",
    query(EVENT_AGE, "Newest event"),
    query(ROLLUP_AGE, "Gauges on {{instance}}"),
    unit="s",
)

COMMITS = chart(
    "Commit latency",
    "The time to write and sync one batch. It mostly follows the disk.",
    query(quantile(0.5, "tallyfold_commit_duration_seconds", "instance"), "p50 {{instance}}"),
    query(quantile(0.99, "tallyfold_commit_duration_seconds", "instance"), "p99 {{instance}}"),
    unit="s",
)
QUERIES = chart(
    "Query latency, p99",
    "The time to answer each question over HTTP, across the chosen nodes. Blank while nobody asks.",
    query(quantile(0.99, "tallyfold_query_duration_seconds", "question"), "{{question}}"),
    unit="s",
)
ROLLUPS = per_node(
    "Scheduler pass",
    "The time that the last computation of the gauges took. It should stay well under rollups.interval.",
    node("tallyfold_rollup_duration_seconds"),
    "s",
)

MEMORY = per_node(
    "Memory",
    "Resident memory. It grows with known users and the cache, and not with history.",
    node("process_resident_memory_bytes"),
    "bytes",
)
CPU = per_node("CPU", "Cores in use.", rate("process_cpu_seconds_total"), "short")
STORE_SIZE = per_node("Store size", "The size of each node's data on disk.", node("tallyfold_store_bytes"), "bytes")
DISK = chart(
    "Free disk",
    "Free space under the data folder. Ingest pauses at the reserve.",
    query(node("tallyfold_disk_free_bytes"), "{{instance}}"),
    query(f"max({node('tallyfold_disk_reserve_bytes')})", "Reserve"),
    unit="bytes",
)

SHARDS = chart(
    "Shards served",
    "Shards that each node serves. With every node chosen, they stack up to cluster.shards.",
    query(f"sum by (instance) ({node('tallyfold_shard_serving')})", "{{instance}}"),
    stacked=True,
    noValue="Not a cluster",
)
SHARD_LAG = chart(
    "Shard lag",
    "Records of the shuffle topic that each shard has yet to fold.",
    query(store("tallyfold_shard_lag", by="shard"), "Shard {{shard}}"),
    noValue="Not a cluster",
)
CHECKPOINTS = chart(
    "Checkpoint age",
    "The age of each shard's newest checkpoint. One older than the shuffle log's retention cannot be restored.",
    query(f"time() - ({store('tallyfold_checkpoint_timestamp_seconds', by='shard')} > 0)", "Shard {{shard}}"),
    unit="s",
    noValue="Not a cluster",
)
HANDOVERS = chart(
    "Handover age",
    "How long the oldest guest or alias has waited to go to its user's shard. Answers warn past 10 seconds.",
    query(store("tallyfold_handover_age_seconds"), "Oldest"),
    unit="s",
)

DASHBOARD = dashboard(
    "Pipeline",
    "Ingest, freshness, latency and resources.",
    "6h",
    section("Now", NOW),
    section("Ingest", [ACCEPTED, REJECTED, SKIPPED, REPEATS], [LAG_BY_TOPIC, STALLS, FRESHNESS]),
    section("Latency", [COMMITS, QUERIES, ROLLUPS]),
    section("Resources", [MEMORY, CPU], [STORE_SIZE, DISK]),
    section("Cluster", [SHARDS, SHARD_LAG, CHECKPOINTS, HANDOVERS], collapsed=True),
)
