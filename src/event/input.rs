//! The `[input]` settings, and the presets, which are nothing but such settings.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use crate::error::{Result, invalid};
use crate::shape::Who;

pub const PRESETS: [(&str, &str); 8] = [
    ("segment", include_str!("../../config/presets/segment.toml")),
    ("posthog", include_str!("../../config/presets/posthog.toml")),
    ("amplitude", include_str!("../../config/presets/amplitude.toml")),
    ("mixpanel", include_str!("../../config/presets/mixpanel.toml")),
    ("snowplow", include_str!("../../config/presets/snowplow.toml")),
    ("ga4", include_str!("../../config/presets/ga4.toml")),
    ("caddy", include_str!("../../config/presets/caddy.toml")),
    ("access-log", include_str!("../../config/presets/access-log.toml")),
];

/// What is left unset comes from the preset, and then from the defaults.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    pub preset: Option<String>,
    pub time_format: Option<String>,
    pub timezone: Option<Tz>,
    /// Ids that mean "absent".
    pub placeholders: Option<Vec<String>>,
    /// A regular expression for more such ids.
    pub placeholder_pattern: Option<String>,
    /// Calls that are no activity. A store that has read them remembers them.
    pub exclude: Option<Vec<String>>,
    /// The names of the one project to read, where a stream holds several.
    pub project: Option<Paths>,
    /// Reads on where compaction has taken records out of a topic.
    pub accept_compaction: Option<bool>,
    pub bots: Option<Bots>,
    /// When set, only records whose `kind` (or else `event`) is listed are visits.
    pub visit_events: Option<Vec<String>>,
    pub anonymous: Option<Anonymous>,
    /// Reads lines that are not JSON as a web server's combined log format.
    pub combined_log: Option<bool>,
    /// Reads them by this `log_format` of nginx instead.
    pub log_format: Option<String>,
    /// Reads them as cells between tabs, without a header: each name with its column, from 0.
    pub columns: BTreeMap<String, usize>,
    pub requests: Option<Requests>,
    pub request: Option<RequestPaths>,
    /// A page starts with its host.
    pub page_host: Option<bool>,
    /// A page ends with its hash route.
    pub page_route: Option<bool>,
    /// The keys under which an object holds a list of records, which share its other fields.
    pub envelope: Option<Vec<String>>,
    /// Also looks for each path under the name that a warehouse gives it: `context_user_agent`, or `url` for
    /// `properties.url`.
    pub flat_names: Option<bool>,
    pub clock: Option<DeviceClock>,
    /// Whom the vendor counts. A store that has read such records remembers it.
    pub counts: Option<Who>,
    /// The field `user_id` may name a guest, and a guest and a user with one id are one person.
    pub shared_ids: Option<bool>,
    /// With `shared_ids`, what a `user_id` starts with if it names a guest.
    pub guest_prefix: Option<String>,
    /// When set, only these events have an `alias_id`.
    pub alias_events: Option<Vec<String>>,
    /// The calls whose traits are a group's, and not their sender's. They go by `kind`, or else `event`.
    pub group_events: Option<Vec<String>>,
    /// Where to look for a trait that is not mapped. `{}` stands for its name.
    pub trait_paths: Option<Vec<String>>,
    /// That of a revenue which names none.
    pub default_currency: Option<String>,
    pub payments: Option<Payments>,
    /// Events that do not keep a session from being a bounce. A store that has read them remembers them.
    pub passive: Option<Vec<String>>,
    pub fields: BTreeMap<String, Paths>,
    /// Tried after the paths of `fields`. A preset's are dropped for a field that the user maps.
    pub fallbacks: BTreeMap<String, Paths>,
    pub drop: Vec<DropRule>,
    pub pages: Vec<PageRule>,
}

/// Which requests of a log are visits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Requests {
    Pages,
    All,
}

/// Where a log tells of its requests.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RequestPaths {
    pub status: Vec<String>,
    pub method: Vec<String>,
    pub content_type: Vec<String>,
    pub host: Vec<String>,
}

impl Default for RequestPaths {
    /// As nginx names them.
    fn default() -> Self {
        Self {
            status: vec!["status".into()],
            method: vec!["request_method".into()],
            content_type: vec!["sent_http_content_type".into()],
            host: vec!["host".into(), "http_host".into(), "server_name".into()],
        }
    }
}

/// The paths by which a time from a device's clock is corrected.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeviceClock {
    /// Those of `ts` that hold such a time.
    pub device: Vec<String>,
    /// By the same clock.
    pub sent: Vec<String>,
    pub received: Vec<String>,
    /// In milliseconds before it was received. It comes before the others.
    pub age: Vec<String>,
    /// `true` there leaves the time as it is.
    pub unless: Vec<String>,
}

/// How a vendor says what was paid, beyond the field `revenue`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Payments {
    /// Their revenue is not read, as nothing was paid.
    pub unpaid_events: Vec<String>,
    /// Their revenue is negative, whichever sign it is sent with.
    pub refund_events: Vec<String>,
    /// On these, the paths `total` stand in for a missing revenue.
    pub total_events: Vec<String>,
    pub total: Vec<String>,
    /// Where there is a price, the revenue is that times the quantity, which is 1 unless given.
    pub price: Vec<String>,
    pub quantity: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bots {
    Skip,
    Keep,
}

/// What becomes of a record that has only a visitor's id and is no visit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Anonymous {
    Reject,
    Skip,
}

/// Where a field stands. Of several paths, the first that has a value wins.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "text in quotes, or a list of such")]
pub enum Paths {
    One(String),
    Many(Vec<String>),
}

impl Paths {
    pub fn list(&self) -> &[String] {
        match self {
            Self::One(path) => std::slice::from_ref(path),
            Self::Many(paths) => paths,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DropRule {
    pub field: String,
    pub equals: Option<String>,
    pub matches: Option<String>,
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PageRule {
    pub matches: String,
    pub to: String,
}

impl Input {
    pub fn preset(name: &str) -> Self {
        Self { preset: Some(name.into()), ..Self::default() }
    }

    /// These settings, with whatever they leave unset taken from `base`. The rules of both apply.
    pub fn over(self, base: &Self) -> Self {
        let mut base = base.clone();
        base.fallbacks.retain(|name, _| !self.fields.contains_key(name));
        Self {
            preset: self.preset.or(base.preset),
            time_format: self.time_format.or(base.time_format),
            timezone: self.timezone.or(base.timezone),
            placeholders: self.placeholders.or(base.placeholders),
            placeholder_pattern: self.placeholder_pattern.or(base.placeholder_pattern),
            exclude: self.exclude.or(base.exclude),
            project: self.project.or(base.project),
            accept_compaction: self.accept_compaction.or(base.accept_compaction),
            bots: self.bots.or(base.bots),
            visit_events: self.visit_events.or(base.visit_events),
            anonymous: self.anonymous.or(base.anonymous),
            combined_log: self.combined_log.or(base.combined_log),
            log_format: self.log_format.or(base.log_format),
            columns: base.columns.into_iter().chain(self.columns).collect(),
            requests: self.requests.or(base.requests),
            request: self.request.or(base.request),
            page_host: self.page_host.or(base.page_host),
            page_route: self.page_route.or(base.page_route),
            envelope: self.envelope.or(base.envelope),
            flat_names: self.flat_names.or(base.flat_names),
            clock: self.clock.or(base.clock),
            counts: self.counts.or(base.counts),
            shared_ids: self.shared_ids.or(base.shared_ids),
            guest_prefix: self.guest_prefix.or(base.guest_prefix),
            alias_events: self.alias_events.or(base.alias_events),
            group_events: self.group_events.or(base.group_events),
            trait_paths: self.trait_paths.or(base.trait_paths),
            payments: self.payments.or(base.payments),
            default_currency: self.default_currency.or(base.default_currency),
            passive: self.passive.or(base.passive),
            fields: base.fields.into_iter().chain(self.fields).collect(),
            fallbacks: base.fallbacks.into_iter().chain(self.fallbacks).collect(),
            drop: [self.drop, base.drop].concat(),
            pages: [self.pages, base.pages].concat(),
        }
    }

    pub fn with_preset_applied(&self) -> Result<Self> {
        let name = match self.preset.as_deref() {
            None if self.log_format.is_some() => "access-log",
            None | Some("default") => return Ok(self.clone()),
            Some("rudderstack") => "segment",
            Some(name) => name,
        };
        let (_, text) = PRESETS.iter().find(|(known, _)| *known == name).ok_or_else(|| {
            invalid(format!("input.preset: {name:?} is not one of {}", PRESETS.map(|(name, _)| name).join(", ")))
        })?;
        Ok(self.clone().over(&toml::from_str(text).expect("the presets are tested")))
    }
}
