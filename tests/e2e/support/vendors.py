"""One call, as each vendor's SDKs, topics and exports spell it."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

VIEW, IDENTIFY, ALIAS = "view", "identify", "alias"


@dataclass
class Call:
    """`name` is VIEW, IDENTIFY, ALIAS or an event's own. To send a call twice is a retry."""

    name: str
    day: int
    device: str | None = None
    user: str | None = None
    alias: str | None = None
    traits: dict = field(default_factory=dict)
    source: str | None = None
    revenue: float | None = None
    currency: str | None = None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    @property
    def time(self):
        return datetime(2025, 3, self.day, 10, tzinfo=UTC)

    @property
    def iso(self):
        return self.time.strftime("%Y-%m-%dT%H:%M:%S.000Z")

    @property
    def sql(self):
        return self.time.strftime("%Y-%m-%d %H:%M:%S.000000")

    def event(self, **names):
        return names.get(self.name, self.name)

    def payment(self, prefix=""):
        return present({f"{prefix}revenue": self.revenue, f"{prefix}currency": self.currency})

    def only(self, name, value):
        return value if self.name == name else None


def present(record):
    return {key: value for key, value in record.items() if value is not None and value != {}}


def segment(call):
    is_track = call.name not in (VIEW, IDENTIFY, ALIAS)
    return present(
        {
            "type": "track" if is_track else call.event(view="page"),
            "event": call.name if is_track else None,
            "messageId": call.id,
            "timestamp": call.iso,
            "anonymousId": call.device,
            "userId": call.user,
            "previousId": call.alias,
            "traits": call.traits,
            "properties": call.payment(),
            "context": {"page": {"path": "/"}, "campaign": present({"source": call.source})},
        }
    )


def rudderstack(call):
    """It sends an empty `userId` for a guest, and has the traits in the context."""
    record = segment(call) | {"userId": call.user or ""}
    record["originalTimestamp"] = record.pop("timestamp")
    record["context"]["traits"] = record.pop("traits", {})
    return record


def posthog_captured(call):
    """From posthog-js, where a guest's `distinct_id` is at first its device's id."""
    properties = {
        "distinct_id": call.user or call.device,
        "$device_id": call.device,
        "$is_identified": bool(call.user) if call.device else None,
        "$anon_distinct_id": call.only(IDENTIFY, call.device),
        "alias": call.alias,
        "$pathname": "/",
        "utm_source": call.source,
        **call.payment(),
    }
    event = call.event(view="$pageview", identify="$identify", alias="$create_alias")
    record = {"uuid": call.id, "event": event, "timestamp": call.iso, "$set": call.traits}
    return present(record | {"properties": present(properties)})


def posthog_ingestion(call):
    """On the topic events_plugin_ingestion."""
    envelope = {"uuid": call.id, "distinct_id": call.user or call.device, "now": call.iso, "token": "phc_shop"}
    return envelope | {"ip": "192.0.2.1", "data": json.dumps(posthog_captured(call))}


def posthog_processed(call):
    """On the topic clickhouse_events_json."""
    captured = posthog_captured(call)
    return {
        "uuid": call.id,
        "event": captured["event"],
        "timestamp": call.sql,
        "team_id": 7,
        "distinct_id": call.user or call.device,
        "properties": json.dumps(captured["properties"] | present({"$set": call.traits})),
    }


def amplitude_sent(call):
    return present(
        {
            "event_type": call.event(view="[Amplitude] Page Viewed", identify="$identify"),
            "time": int(call.time.timestamp() * 1000),
            "insert_id": call.id,
            "device_id": call.device,
            "user_id": call.user,
            "event_properties": call.only(VIEW, {"[Amplitude] Page Path": "/"}),
            "user_properties": present({"$set": call.traits, "$setOnce": present({"utm_source": call.source})}),
            **call.payment(),
        }
    )


def amplitude_exported(call):
    sent = amplitude_sent(call)
    return {
        "event_type": sent["event_type"],
        "event_time": call.sql,
        "$insert_id": call.id,
        "device_id": call.device,
        "user_id": call.user,
        "event_properties": sent.get("event_properties", {}) | call.payment("$"),
        "user_properties": present(call.traits | {"utm_source": call.source}),
    }


def mixpanel(call, ids):
    event = call.event(view="$mp_web_page_view", identify="$identify", alias="$create_alias")
    common = {"time": int(call.time.timestamp()), "$insert_id": call.id, "current_url_path": call.only(VIEW, "/")}
    common |= call.payment()
    return {"event": event, "properties": present(common | ids | call.traits | {"utm_source": call.source})}


def mixpanel_simplified(call):
    distinct_id = call.user or f"$device:{call.device}"
    return mixpanel(call, {"distinct_id": distinct_id, "$device_id": call.device, "$user_id": call.user})


def mixpanel_server(call):
    """Under the simplified ID merge, a server leaves `distinct_id` for Mixpanel to work out."""
    return mixpanel(call, {"distinct_id": "", "$device_id": call.device, "$user_id": call.user})


def mixpanel_original(call):
    """Under the original ID merge, a guest's id has no prefix, and it is `$identify` that links."""
    ids = {"distinct_id": call.user or call.device, "alias": call.alias}
    if call.name == IDENTIFY:
        ids |= {"$identified_id": call.user, "$anon_id": call.device}
    elif not call.user:
        ids["$device_id"] = call.device
    return mixpanel(call, ids)


def snowplow(call):
    """It has no call to identify, and no place for traits but its own columns."""
    return {
        "event_id": call.id,
        "event_name": call.event(view="page_view"),
        "derived_tstamp": call.iso,
        "domain_userid": call.device,
        "user_id": call.user,
        "page_urlpath": "/",
        "mkt_source": call.source,
        **present({"tr_total": call.revenue, "tr_currency": call.currency}),
        **call.traits,
    }


@dataclass
class Shape:
    spell: Callable
    preset: str
    # Whom the vendor counts.
    who: str
    # Its name for the source of a campaign.
    source: str = "utm_source"


SHAPES = {
    "segment": Shape(segment, "segment", "users", "source"),
    "rudderstack": Shape(rudderstack, "rudderstack", "users", "source"),
    "posthog captured": Shape(posthog_captured, "posthog", "people"),
    "posthog ingestion": Shape(posthog_ingestion, "posthog", "people"),
    "posthog processed": Shape(posthog_processed, "posthog", "people"),
    "amplitude sent": Shape(amplitude_sent, "amplitude", "people"),
    "amplitude exported": Shape(amplitude_exported, "amplitude", "people"),
    "mixpanel simplified": Shape(mixpanel_simplified, "mixpanel", "people"),
    "mixpanel server": Shape(mixpanel_server, "mixpanel", "people"),
    "mixpanel original": Shape(mixpanel_original, "mixpanel", "people"),
    "snowplow": Shape(snowplow, "snowplow", "users", "source"),
}
