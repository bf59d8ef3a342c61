"""Drain the same events as JSON, and as Avro and Protobuf through a Schema Registry."""

from functools import partial

from benches import registry
from benches.broker import Encoder
from benches.context import Bench, Results
from benches.measure import Figures
from benches.suites import kafka
from benches.tables import cpu_ns, figure, rate, table

EVENTS = 500_000
ENCODERS: dict[str, Encoder] = {"JSON": bytes.rstrip, "Avro": registry.avro, "Protobuf": registry.protobuf}


def backlog(form: str, bench: Bench) -> str:
    """The topic for a format."""
    return bench.broker.backlog(bench.sample(EVENTS), name=form.lower(), encode=ENCODERS[form])


def tallyfold(bench: Bench) -> Figures:
    """The formats in turns. JSON is read as it usually is, without a registry."""
    events, drains = bench.sample(EVENTS).shape.events, {}
    with registry.running() as url:
        for form in ENCODERS:
            settings = {} if form == "JSON" else {"kafka.schema_registry": url}
            drains[form] = partial(kafka.drain, bench, backlog(form, bench), events, settings)
        return {"drains": kafka.in_turns(drains)}


CASES = {"tallyfold": tallyfold}


def prepare(bench: Bench) -> None:
    """Produce the backlogs."""
    for form in ENCODERS:
        backlog(form, bench)


def tables(results: Results, ids: str) -> list[str]:
    """Each format's speed."""
    drains = results.get("tallyfold", {}).get("drains", {})
    rows = [(form, rate(drains, form), cpu_ns(drains, form), figure(drains, form, "peak_mib")) for form in ENCODERS]
    return [table(["", "million events/s", "CPU ns/event", "peak MiB"], rows)]
