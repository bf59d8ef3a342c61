//! Everything that a server does in the background.

use std::sync::Arc;
use std::time::Duration;

use crate::error::{Kind, Result};
use crate::node::Node;
use crate::rollup::Scheduler;
use crate::stop::Worker;
use crate::telemetry::{Severity, TELEMETRY};
use crate::watchdog;

/// Dropping them stops them, in this order.
pub(super) fn spawn(node: &Arc<Node>, scheduler: Scheduler) -> Result<Vec<Worker>> {
    let watchdog = watchdog::spawn(node.settings.limits.stall_time);
    let mut workers = vec![spawn_rollups(node.clone(), scheduler), spawn_expiry(node.clone())];
    workers.extend(spawn_seeding(node.clone()));
    let of_cluster = match &node.cluster {
        Some(cluster) => cluster.spawn()?,
        None => Vec::new(),
    };
    for topic in &node.topics {
        workers.push(topic.spawn());
    }
    workers.extend(of_cluster);
    workers.push(watchdog);
    Ok(workers)
}

fn spawn_rollups(node: Arc<Node>, mut scheduler: Scheduler) -> Worker {
    let interval = node.settings.rollups.interval;
    Worker::spawn("rollup", move |stop| {
        let clock = &node.service.clock;
        loop {
            let next_hour = node.service.schema.calendar.hour_at(clock.seconds()).end * 1000;
            scheduler.pass();
            // Gauges roll over on the hour, and so at midnight, whatever the interval.
            let until_next_hour = Duration::from_millis((next_hour - clock.millis()).max(0) as u64);
            let until_retry = if scheduler.has_gauges() { interval } else { Duration::from_secs(1) };
            if stop.wait(interval.min(until_next_hour).min(until_retry)) {
                return;
            }
        }
    })
}

/// A cluster's shards come and go, and each seeds the journal once.
fn spawn_seeding(node: Arc<Node>) -> Option<Worker> {
    node.journal.as_ref()?;
    Some(Worker::spawn("journal", move |stop| {
        while !stop.wait(Duration::from_secs(1)) {
            match node.seed_journal() {
                Ok(()) => TELEMETRY.resolve("the journal"),
                Err(error) => TELEMETRY.raise("the journal", Severity::Warning, error),
            }
        }
    }))
}

/// Apart from the rollups, as its compactions may take long.
fn spawn_expiry(node: Arc<Node>) -> Worker {
    Worker::spawn("expiry", move |stop| {
        while !stop.wait(node.settings.rollups.interval) {
            match node.service.tidy() {
                Err(error) if error.kind != Kind::Unavailable => TELEMETRY.raise("expiry", Severity::Warning, error),
                _ => TELEMETRY.resolve("expiry"),
            }
        }
    })
}
