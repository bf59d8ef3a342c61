//! What a topic tells `/readyz`, the metrics, the log and the watchdog.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::position::Gap;
use super::progress::Progress;
use super::{Log, Position};
use crate::error::{Error, Kind};
use crate::telemetry::{Severity, TELEMETRY};
use crate::watchdog::Pulse;

pub(super) struct Health {
    topic: String,
    pub stall_time: Duration,
    /// Beats while the reading thread turns.
    pub reader: Pulse,
    /// Beats while every partition with waiting records moves.
    flow: Pulse,
    pub progress: Mutex<Progress>,
    failure: Mutex<Failure>,
}

#[derive(Clone, Copy, Default)]
enum Failure {
    #[default]
    None,
    /// The log has not been looked at since, so which partitions wait may not be known yet.
    New,
    SeenAt(Instant),
}

impl Health {
    pub fn new(topic: &str, stall_time: Duration) -> Self {
        let pulse = || Pulse::resting(format!("topic {topic}"));
        Self {
            topic: topic.into(),
            stall_time,
            reader: pulse(),
            flow: pulse(),
            progress: Mutex::default(),
            failure: Mutex::default(),
        }
    }

    fn subject(&self, about: &str) -> String {
        format!("topic {}{about}", self.topic)
    }

    pub fn warn(&self, about: &str, warning: Option<String>) {
        match warning {
            Some(warning) => TELEMETRY.raise(&self.subject(about), Severity::Warning, warning),
            None => TELEMETRY.resolve(&self.subject(about)),
        }
    }

    pub fn set_up(&self, is_up: bool) {
        // An outage says nothing about a gap, so that gauge is only made here.
        TELEMETRY.source_gap.with_label_values(&[&self.topic]);
        TELEMETRY.source_up.with_label_values(&[&self.topic]).set(is_up.into());
    }

    /// For a time in which nothing can be read, for a reason that is reported otherwise.
    pub fn excuse(&self) {
        *self.progress.lock() = Progress::default();
        self.flow.rest();
    }

    pub fn failed(&self, error: Error) {
        *self.failure.lock() = Failure::New;
        self.set_up(false);
        match error.kind {
            // No retry will help.
            Kind::Invalid => TELEMETRY.raise(&self.subject(" is stopped"), Severity::Problem, error),
            _ => self.warn("", Some(error.message)),
        }
    }

    pub fn found_gap(&self, gap: &Gap) {
        let mut advice =
            format!("{}. To go on without those records, run `tallyfold accept-gap {}`", gap.what, self.topic);
        if let Some(alternative) = gap.alternative {
            advice += &format!(". {alternative}");
        }
        TELEMETRY.raise(&self.subject(" is stopped"), Severity::Problem, advice);
        TELEMETRY.source_gap.with_label_values(&[&self.topic]).set(1.0);
        self.set_up(true);
        self.warn("", None);
        self.excuse();
    }

    /// During a session, after `progress` has taken in the same `position` and `log`.
    pub fn reading(&self, position: &Position, log: &Log) {
        let progress = self.progress.lock();
        let waiting_since = progress.waiting_since();
        let held_since = progress.held_since();
        drop(progress);
        match waiting_since {
            Some(since) => self.flow.waiting_since(since),
            None => self.flow.rest(),
        }
        for (&partition, cursor) in &position.cursors {
            if let Some(offsets) = log.offsets_of(partition) {
                let lag = TELEMETRY.consumer_lag.with_label_values(&[&self.topic, &partition.to_string()]);
                lag.set((offsets.end - cursor.offset) as f64);
            }
        }
        let is_held = held_since.is_some_and(|since| since.elapsed() > self.stall_time);
        self.warn(" is held up", is_held.then(|| "its records wait behind a producer's open transaction".into()));
        let is_junk = !position.has_understood && !position.rejected_until.is_empty();
        self.warn(
            " is not consumed",
            is_junk.then(|| "none of its records has been understood; see `tallyfold rejected`".into()),
        );

        // A failure is over once every partition that was waiting then has moved.
        let mut failure = self.failure.lock();
        if let Failure::New = *failure {
            *failure = Failure::SeenAt(Instant::now());
        }
        let has_recovered = match (*failure, waiting_since) {
            (Failure::SeenAt(seen_at), Some(waiting_since)) => waiting_since > seen_at,
            _ => true,
        };
        drop(failure);
        let mut leaderless = Vec::new();
        for (partition, offsets) in log.offsets.iter().enumerate() {
            if offsets.is_none() {
                leaderless.push(partition.to_string());
            }
        }
        self.warn(
            " is read in part",
            (!leaderless.is_empty()).then(|| format!("partition {} has no leader that answers", leaderless.join(", "))),
        );
        TELEMETRY.source_gap.with_label_values(&[&self.topic]).set(0.0);
        self.set_up(has_recovered && leaderless.is_empty());
        if has_recovered {
            self.warn("", None);
            TELEMETRY.resolve(&self.subject(" is stopped"));
        }
    }

    pub fn forget_lag(&self, partitions: &[i32]) {
        for partition in partitions {
            let _ = TELEMETRY.consumer_lag.remove_label_values(&[&self.topic, &partition.to_string()]);
        }
    }
}
