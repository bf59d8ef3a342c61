//! Turns any lack of progress into a problem in `/readyz`, a metric and a line in the log.
//!
//! Work holds a [`Pulse`], which is one atomic number. The watchdog reads those on a thread of its own, so it needs
//! no lock that the work could be holding when it hangs.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::stop::Worker;
use crate::telemetry::{Severity, TELEMETRY};

const RESTING: u64 = u64::MAX;
const INTERVAL: Duration = Duration::from_millis(250);

static PULSES: LazyLock<Pulses> = LazyLock::new(|| Pulses::new(Instant::now()));

struct State {
    work: String,
    /// That of its [`Pulses`].
    start: Instant,
    /// Milliseconds from `start` to the last progress.
    last_beat: AtomicU64,
}

/// It is watched until the last clone is dropped. Several may name the same work, which has stalled if any has.
#[derive(Clone)]
pub struct Pulse(Arc<State>);

impl Pulse {
    pub fn resting(work: impl Into<String>) -> Self {
        PULSES.add(work.into())
    }

    /// The work has made progress, and will make more.
    pub fn beat(&self) {
        self.waiting_since(Instant::now());
    }

    pub fn waiting_since(&self, time: Instant) {
        self.0.last_beat.store(time.saturating_duration_since(self.0.start).as_millis() as u64, Ordering::Relaxed);
    }

    /// There is nothing to do until the next beat.
    pub fn rest(&self) {
        self.0.last_beat.store(RESTING, Ordering::Relaxed);
    }
}

/// All that one watchdog reads.
struct Pulses {
    start: Instant,
    states: Mutex<Vec<Weak<State>>>,
}

impl Pulses {
    fn new(start: Instant) -> Self {
        Self { start, states: Mutex::default() }
    }

    fn add(&self, work: String) -> Pulse {
        let state = Arc::new(State { work, start: self.start, last_beat: AtomicU64::new(RESTING) });
        let mut states = self.states.lock();
        states.retain(|state| state.strong_count() > 0);
        states.push(Arc::downgrade(&state));
        Pulse(state)
    }

    /// By work, the longest time without progress.
    fn silences(&self, now: Instant) -> BTreeMap<String, Duration> {
        let mut silences = BTreeMap::new();
        for state in self.states.lock().iter().filter_map(Weak::upgrade) {
            // A resting pulse seems to have beaten in the far future, and so has no silence.
            let last_beat = Duration::from_millis(state.last_beat.load(Ordering::Relaxed));
            let silence = now.saturating_duration_since(self.start).saturating_sub(last_beat);
            let longest = silences.entry(state.work.clone()).or_insert(silence);
            *longest = silence.max(*longest);
        }
        silences
    }
}

/// What the watchdog says of one piece of work.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Healthy,
    Stalled {
        silence: Duration,
    },
    /// Its last pulse was dropped. This is said once.
    Ended,
}

struct Watchdog {
    stall_time: Duration,
    /// The work that had a pulse at the last look.
    watched: BTreeSet<String>,
}

impl Watchdog {
    fn new(stall_time: Duration) -> Self {
        Self { stall_time, watched: BTreeSet::new() }
    }

    /// By work.
    fn look(&mut self, pulses: &Pulses, now: Instant) -> BTreeMap<String, Verdict> {
        let mut verdicts = BTreeMap::new();
        // Unless a pulse shows otherwise below.
        for work in std::mem::take(&mut self.watched) {
            verdicts.insert(work, Verdict::Ended);
        }
        for (work, silence) in pulses.silences(now) {
            let verdict = if silence > self.stall_time { Verdict::Stalled { silence } } else { Verdict::Healthy };
            self.watched.insert(work.clone());
            verdicts.insert(work, verdict);
        }
        verdicts
    }
}

fn report(work: &str, verdict: Verdict) {
    let subject = format!("{work} has stalled");
    match verdict {
        Verdict::Healthy => {
            TELEMETRY.stalled.with_label_values(&[work]).set(0.0);
            TELEMETRY.resolve(&subject);
        }
        Verdict::Stalled { silence } => {
            TELEMETRY.stalled.with_label_values(&[work]).set(1.0);
            let message = format!("it has made no progress for {} s", silence.as_secs());
            TELEMETRY.raise(&subject, Severity::Problem, message);
        }
        Verdict::Ended => {
            let _ = TELEMETRY.stalled.remove_label_values(&[work]);
            TELEMETRY.resolve(&subject);
        }
    }
}

pub fn spawn(stall_time: Duration) -> Worker {
    Worker::spawn("watchdog", move |stop| {
        let mut watchdog = Watchdog::new(stall_time);
        loop {
            for (work, verdict) in watchdog.look(&PULSES, Instant::now()) {
                report(&work, verdict);
            }
            if stop.wait(INTERVAL) {
                return;
            }
        }
    })
}
