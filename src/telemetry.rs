//! This process's own metrics, and the conditions that `/readyz` reports.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::process_collector::ProcessCollector;
use prometheus::{GaugeVec, Histogram, HistogramOpts, HistogramVec, Opts, Registry};

pub static TELEMETRY: LazyLock<Telemetry> = LazyLock::new(Telemetry::new);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// Passes by itself, and answers are still right as far as they go.
    Warning,
    /// This node is not ready yet, as is normal for a while.
    Starting,
    /// This node is not ready.
    Problem,
}

/// What is wrong with one subject.
struct Condition {
    severity: Severity,
    message: String,
}

pub struct Telemetry {
    pub registry: Registry,
    pub commit_duration: Histogram,
    pub query_duration: HistogramVec,
    pub consumer_lag: GaugeVec,
    pub source_up: GaugeVec,
    pub source_gap: GaugeVec,
    pub stalled: GaugeVec,
    pub field_missing: GaugeVec,
    pub cluster_shards: GaugeVec,
    pub shard_serving: GaugeVec,
    pub shard_lag: GaugeVec,
    pub checkpoint_time: GaugeVec,
    pub shuffle_retention: GaugeVec,
    conditions: Mutex<BTreeMap<String, Condition>>,
    warned: Mutex<BTreeSet<String>>,
}

pub fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: prometheus::Result<C>) -> C {
    let collector = collector.expect("the metric's name is valid");
    registry.register(Box::new(collector.clone())).expect("each metric is registered once");
    collector
}

pub fn gauge(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> GaugeVec {
    register(registry, GaugeVec::new(Opts::new(format!("tallyfold_{name}"), help), labels))
}

impl Telemetry {
    fn new() -> Self {
        let registry = Registry::new();
        registry.register(Box::new(ProcessCollector::for_self())).expect("each metric is registered once");
        let gauge = |name, help, labels: &[&str]| gauge(&registry, name, help, labels);
        let seconds = |name: &str, help: &str| {
            let buckets = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];
            HistogramOpts::new(format!("tallyfold_{name}_duration_seconds"), help).buckets(buckets.into())
        };
        let build = gauge("build_info", "Always 1; the label holds the release.", &["version"]);
        build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);
        let commit = seconds("commit", "Time to encode and sync a commit.");
        let query = seconds("query", "Time to answer.");
        Self {
            commit_duration: register(&registry, Histogram::with_opts(commit)),
            query_duration: register(&registry, HistogramVec::new(query, &["question"])),
            consumer_lag: gauge("consumer_lag", "Records that are not yet committed.", &["topic", "partition"]),
            source_up: gauge("source_up", "1 while the topic exists and its brokers answer.", &["topic"]),
            source_gap: gauge("source_gap", "1 while the topic is stopped because records are missing.", &["topic"]),
            stalled: gauge("stalled", "1 while the work has made no progress for limits.stall_time.", &["work"]),
            field_missing: gauge(
                "field_missing",
                "1 until a record has a value for the mapped field.",
                &["field", "path"],
            ),
            cluster_shards: gauge("cluster_shards", "How many shards the cluster has.", &[]),
            shard_serving: gauge("shard_serving", "1 once a shard of this node has caught up.", &["shard"]),
            shard_lag: gauge("shard_lag", "Shuffle records that a shard has not yet committed.", &["shard"]),
            checkpoint_time: gauge(
                "checkpoint_timestamp_seconds",
                "When a shard's checkpoint was last current.",
                &["shard"],
            ),
            shuffle_retention: gauge("shuffle_retention_seconds", "How long the shuffle topic keeps records.", &[]),
            conditions: Mutex::default(),
            warned: Mutex::default(),
            registry,
        }
    }

    /// Records what is wrong with `subject`, and logs it unless it is known already.
    pub fn raise(&self, subject: &str, severity: Severity, message: impl std::fmt::Display) {
        let message = crate::text::printable(&format!("{subject}: {message}"));
        let old = self.conditions.lock().insert(subject.into(), Condition { severity, message: message.clone() });
        if old.is_none_or(|old| old.severity != severity) {
            match severity {
                Severity::Starting => tracing::info!("{message}"),
                Severity::Warning => tracing::warn!("{message}"),
                Severity::Problem => tracing::error!("{message}"),
            }
        }
    }

    /// For the log alone, as `/readyz` needs no token and so names no data.
    pub fn warn_once(&self, message: String) {
        const REMEMBERED: usize = 1000;
        let mut warned = self.warned.lock();
        if warned.len() == REMEMBERED {
            warned.clear();
        }
        if !warned.contains(&message) {
            tracing::warn!("{}", crate::text::printable(&message));
            warned.insert(message);
        }
    }

    pub fn resolve(&self, subject: &str) {
        let old = self.conditions.lock().remove(subject);
        if old.is_some() {
            tracing::info!("{subject}: back to normal");
        }
    }

    pub fn forget_shard(&self, shard: u32) {
        for gauge in [&self.shard_serving, &self.shard_lag, &self.checkpoint_time] {
            let _ = gauge.remove_label_values(&[&shard.to_string()]);
        }
    }

    pub fn total_lag(&self) -> u64 {
        let families = self.consumer_lag.collect();
        families.iter().flat_map(|family| family.get_metric()).map(|lag| lag.get_gauge().get_value() as u64).sum()
    }

    pub fn condition(&self, subject: &str) -> Option<String> {
        self.conditions.lock().get(subject).map(|known| known.message.clone())
    }

    pub fn conditions(&self, severities: &[Severity]) -> Vec<String> {
        self.conditions
            .lock()
            .values()
            .filter(|known| severities.contains(&known.severity))
            .map(|known| known.message.clone())
            .collect()
    }
}
