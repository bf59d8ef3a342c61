//! The scheduler. It turns answers into gauges ahead of time, so that a scrape only copies text.

mod gauges;
pub mod history;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use prometheus::{Registry, TextEncoder};

use crate::calendar::Period;
use crate::error::{Kind, Result};
use crate::node::Node;
use crate::query::Context;
use crate::stop::Worker;
use crate::telemetry::{Severity, TELEMETRY, gauge};
use crate::watchdog::Pulse;
use gauges::{JOBS, Pass};

/// The gauges of the last pass, in Prometheus's text format.
#[derive(Clone, Default)]
pub struct Gauges(Arc<RwLock<Arc<str>>>);

impl Gauges {
    pub fn scrape(&self) -> String {
        text(&TELEMETRY.registry) + &self.0.read().clone()
    }
}

fn text(registry: &Registry) -> String {
    TextEncoder::new().encode_to_string(&registry.gather()).expect("gathered metrics encode")
}

pub struct Scheduler {
    node: Arc<Node>,
    /// For each job: the hour and the revision that it last ran for, and its text.
    done: Vec<Option<((i64, u64), String)>>,
    last_whole_pass: i64,
    pulse: Pulse,
    pub gauges: Gauges,
}

impl Scheduler {
    pub fn new(node: Arc<Node>) -> Self {
        Self {
            node,
            done: vec![None; JOBS.len()],
            last_whole_pass: 0,
            pulse: Pulse::resting("rollups"),
            gauges: Gauges::default(),
        }
    }

    /// Returns how many jobs had to run. A job that fails leaves its gauges absent, never stale.
    pub fn pass(&mut self) -> usize {
        let (started, mut ran) = (Instant::now(), 0);
        let outcome = match self.node.service.context() {
            Ok(context) => self.run_jobs(&context, &mut ran).map(|()| self.last_whole_pass = context.now),
            Err(error) => {
                self.done.fill(None);
                Err(error)
            }
        };
        match outcome {
            Ok(()) => TELEMETRY.resolve("rollups"),
            Err(error) => TELEMETRY.raise("rollups", Severity::Warning, error),
        }
        let jobs: String = self.done.iter().flatten().map(|(_, text)| text.as_str()).collect();
        *self.gauges.0.write() = (jobs + &self.node_gauges(started.elapsed())).into();
        ran
    }

    fn run_jobs(&mut self, context: &Context, ran: &mut usize) -> Result<()> {
        let hour = context.calendar().window_at(Period::Hour, context.now).start;
        let mut outcome = Ok(());
        for (job, done) in JOBS.iter().zip(&mut self.done) {
            let inputs = (job.revision)(context).map(|revision| (hour, revision));
            if inputs.is_none() || inputs != done.as_ref().map(|done| done.0) {
                *ran += 1;
                // It has stalled only once it has outlived its own deadline.
                self.pulse.waiting_since(Instant::now() + self.node.service.query_time);
                // A breakdown has a cell for each value, of which only the largest become gauges.
                let context = &Context {
                    deadline: self.node.service.query_time.into(),
                    cell_limit: usize::MAX,
                    ..context.clone()
                };
                let pass = Pass {
                    service: &self.node.service,
                    settings: &self.node.settings,
                    context,
                    registry: Registry::new(),
                };
                let result = (job.run)(&pass);
                *done = result.is_ok().then(|| (inputs.unwrap_or_default(), text(&pass.registry)));
                outcome = outcome.and(result);
            }
        }
        outcome
    }

    fn node_gauges(&self, took: Duration) -> String {
        let (registry, service) = (Registry::new(), &self.node.service);
        let set = |name, help, value: f64| gauge(&registry, name, help, &[]).with_label_values::<&str>(&[]).set(value);
        let room = service.disk.check();
        set("rollup_timestamp_seconds", "When all gauges were last computed.", self.last_whole_pass as f64);
        set("rollup_duration_seconds", "How long the last pass took.", took.as_secs_f64());
        set("store_bytes", "The size of the store's files.", service.store_bytes() as f64);
        set("disk_free_bytes", "Free space on the store's disk.", service.disk.free_bytes().unwrap_or(0) as f64);
        set("disk_reserve_bytes", "The free space under which ingest pauses.", service.disk.reserve_bytes as f64);
        set("ingest_paused", "1 while the disk is under its reserve.", room.is_err().into());
        match room {
            Ok(()) => TELEMETRY.resolve("disk"),
            Err(error) => TELEMETRY.raise("disk", Severity::Warning, error),
        }
        text(&registry)
    }

    /// Starts the passes, and beside them expiry, whose compactions may take long.
    pub fn spawn(mut self) -> [Worker; 2] {
        let (node, interval) = (self.node.clone(), self.node.settings.rollups.interval);
        let passes = Worker::spawn("rollup", move |stop| {
            loop {
                let clock = self.node.service.clock.clone();
                let next_hour = self.node.service.schema.calendar.hour_at(clock.seconds()).end * 1000;
                self.pulse.beat();
                self.pass();
                self.pulse.rest();
                // Gauges roll over on the hour, and so at midnight, whatever the interval.
                let until_next_hour = Duration::from_millis((next_hour - clock.millis()).max(0) as u64);
                let until_retry = if self.done.iter().all(Option::is_none) { Duration::from_secs(1) } else { interval };
                if stop.wait(interval.min(until_next_hour).min(until_retry)) {
                    return;
                }
            }
        });
        let expiry = Worker::spawn("expiry", move |stop| {
            while !stop.wait(interval) {
                match node.service.tidy() {
                    Err(error) if error.kind != Kind::Unavailable => {
                        TELEMETRY.raise("expiry", Severity::Warning, error)
                    }
                    _ => TELEMETRY.resolve("expiry"),
                }
            }
        });
        [passes, expiry]
    }
}
