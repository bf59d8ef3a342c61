//! The scheduler. It turns answers into gauges ahead of time, so that a scrape only copies text.

mod gauges;
pub mod history;
mod journeys;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use prometheus::{Registry, TextEncoder};

use crate::calendar::Period;
use crate::error::Result;
use crate::settings::Settings;
use crate::shard::Service;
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

/// What a job's gauges depend on.
#[derive(Clone, Copy, PartialEq)]
struct Inputs {
    hour: i64,
    revision: u64,
}

#[derive(Clone)]
struct LastRun {
    /// `None` for a job that always runs.
    inputs: Option<Inputs>,
    text: String,
}

pub struct Scheduler {
    service: Service,
    settings: Settings,
    /// By job. `None` while its gauges are absent.
    last_runs: Vec<Option<LastRun>>,
    last_whole_pass: i64,
    most_events: AtomicU64,
    pulse: Pulse,
    pub gauges: Gauges,
}

impl Scheduler {
    pub fn new(service: Service, settings: Settings) -> Self {
        Self {
            service,
            settings,
            last_runs: vec![None; JOBS.len()],
            last_whole_pass: 0,
            most_events: AtomicU64::default(),
            pulse: Pulse::resting("rollups"),
            gauges: Gauges::default(),
        }
    }

    /// Returns how many jobs had to run. A job that fails leaves its gauges absent, never stale.
    pub fn pass(&mut self) -> usize {
        self.pulse.beat();
        let started = Instant::now();
        let mut ran = 0;
        match self.run_jobs(&mut ran) {
            Ok(()) => TELEMETRY.resolve("rollups"),
            Err(error) => TELEMETRY.raise("rollups", Severity::Warning, error),
        }
        let of_jobs: String = self.last_runs.iter().flatten().map(|run| run.text.as_str()).collect();
        *self.gauges.0.write() = (of_jobs + &self.node_gauges(started.elapsed())).into();
        self.pulse.rest();
        ran
    }

    pub fn has_gauges(&self) -> bool {
        self.last_runs.iter().any(Option::is_some)
    }

    /// Runs all that are due, and then returns the first error.
    fn run_jobs(&mut self, ran: &mut usize) -> Result<()> {
        let mut context = match self.service.context() {
            Ok(context) => context,
            Err(error) => {
                self.last_runs.fill(None);
                return Err(error);
            }
        };
        // A breakdown has a cell for each value, of which only the largest become gauges.
        context.cell_limit = usize::MAX;
        let hour = context.calendar().window_at(Period::Hour, context.now).start;
        let mut outcome = Ok(());
        for (job, last_run) in JOBS.iter().zip(&mut self.last_runs) {
            let inputs = (job.revision)(&context).map(|revision| Inputs { hour, revision });
            if inputs.is_some() && last_run.as_ref().is_some_and(|run| run.inputs == inputs) {
                continue;
            }
            *ran += 1;
            context.deadline = self.service.query_time.into();
            // It has stalled only once it has outlived its own deadline.
            self.pulse.waiting_since(Instant::now() + self.service.query_time);
            let pass = Pass {
                service: &self.service,
                settings: &self.settings,
                context: &context,
                registry: Registry::new(),
                most_events: &self.most_events,
            };
            let result = (job.run)(&pass);
            *last_run = result.is_ok().then(|| LastRun { inputs, text: text(&pass.registry) });
            outcome = outcome.and(result);
        }
        outcome?;
        self.last_whole_pass = context.now;
        Ok(())
    }

    fn node_gauges(&self, took: Duration) -> String {
        let registry = Registry::new();
        let service = &self.service;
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
}
