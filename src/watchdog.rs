//! Turns any lack of progress into a problem in `/readyz`, a metric and a line in the log.
//!
//! Work holds a [`Pulse`], which is one atomic number. The watchdog reads those on a thread of its own, so it needs
//! no lock that the work could be holding when it hangs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::stop::Worker;
use crate::telemetry::{Severity, TELEMETRY};

const RESTING: u64 = u64::MAX;
const INTERVAL: Duration = Duration::from_millis(250);

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
static PULSES: Mutex<Vec<Weak<State>>> = Mutex::new(Vec::new());

struct State {
    work: String,
    /// Milliseconds from `START` to the last progress.
    last_beat: AtomicU64,
}

/// It is watched until the last clone is dropped. Several may name the same work, which has stalled if any has.
#[derive(Clone)]
pub struct Pulse(Arc<State>);

impl Pulse {
    pub fn resting(work: impl Into<String>) -> Self {
        let state = Arc::new(State { work: work.into(), last_beat: RESTING.into() });
        let mut pulses = PULSES.lock();
        pulses.retain(|pulse| pulse.strong_count() > 0);
        pulses.push(Arc::downgrade(&state));
        Self(state)
    }

    /// The work has made progress, and will make more.
    pub fn beat(&self) {
        self.waiting_since(Instant::now());
    }

    pub fn waiting_since(&self, time: Instant) {
        self.0.last_beat.store(time.saturating_duration_since(*START).as_millis() as u64, Ordering::Relaxed);
    }

    /// There is nothing to do until the next beat.
    pub fn rest(&self) {
        self.0.last_beat.store(RESTING, Ordering::Relaxed);
    }
}

/// By work, the longest time without progress.
fn silences(now: Instant) -> BTreeMap<String, Duration> {
    let mut silences = BTreeMap::new();
    for pulse in PULSES.lock().iter().filter_map(Weak::upgrade) {
        let last_beat = Duration::from_millis(pulse.last_beat.load(Ordering::Relaxed));
        let silence = now.saturating_duration_since(*START).saturating_sub(last_beat);
        let longest = silences.entry(pulse.work.clone()).or_insert(silence);
        *longest = silence.max(*longest);
    }
    silences
}

pub fn spawn(stall_time: Duration) -> Worker {
    let subject = |work: &str| format!("{work} has stalled");
    Worker::spawn("watchdog", move |stop| {
        let mut watched = BTreeSet::<String>::new();
        loop {
            let silences = silences(Instant::now());
            for gone in watched.iter().filter(|work| !silences.contains_key(*work)) {
                let _ = TELEMETRY.stalled.remove_label_values(&[gone]);
                TELEMETRY.resolve(&subject(gone));
            }
            for (work, &silence) in &silences {
                TELEMETRY.stalled.with_label_values(&[work]).set((silence > stall_time).into());
                if silence > stall_time {
                    let message = format!("it has made no progress for {} s", silence.as_secs());
                    TELEMETRY.raise(&subject(work), Severity::Problem, message);
                } else {
                    TELEMETRY.resolve(&subject(work));
                }
            }
            watched = silences.into_keys().collect();
            if stop.wait(INTERVAL) {
                return;
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_as_silent_as_its_quietest_pulse_that_is_not_resting() {
        let (first, second) = (Pulse::resting("example"), Pulse::resting("example"));
        let at = |seconds| *START + Duration::from_secs(seconds);
        let silence = || silences(at(100)).get("example").map(Duration::as_secs);
        assert_eq!(silence(), Some(0));
        first.waiting_since(at(10));
        second.waiting_since(at(70));
        assert_eq!(silence(), Some(90));
        first.rest();
        assert_eq!(silence(), Some(30));
        drop((first, second));
        assert_eq!(silence(), None);
    }
}
