//! Pulses that beat, rest and end at random. The model is the time of each one's last beat.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{INTERVAL, Pulse, Pulses, Verdict, Watchdog, report};
use crate::telemetry::{Severity, TELEMETRY};

const STALL_TIME: Duration = Duration::from_secs(2);
const WORKS: [&str; 3] = ["commit", "rollups", "shards"];

struct TestPulse {
    work: &'static str,
    pulse: Pulse,
    /// `None` while it rests.
    last_beat: Option<Instant>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Case {
    Stalled,
    StalledBesideABeatingPulse,
    SilentForExactlyTheStallTime,
    RestingForLong,
    Recovered,
    EndedWhileStalled,
}

fn change_a_pulse(alive: &mut Vec<TestPulse>, pulses: &Pulses, now: Instant, rng: &mut Rng) {
    if alive.is_empty() || (alive.len() < 5 && rng.u32(..10) == 0) {
        let work = rng.choice(WORKS).unwrap();
        alive.push(TestPulse { work, pulse: pulses.add(work.into()), last_beat: None });
        return;
    }
    let index = rng.usize(..alive.len());
    match rng.u32(..10) {
        0 => {
            alive.remove(index);
        }
        1..3 => {
            alive[index].pulse.rest();
            alive[index].last_beat = None;
        }
        3..7 => {
            alive[index].pulse.waiting_since(now);
            alive[index].last_beat = Some(now);
        }
        _ => {}
    }
}

/// Of the pulses of `work`, each one's silence, or `None` if it rests.
fn silences_of(work: &str, alive: &[TestPulse], now: Instant) -> Vec<Option<Duration>> {
    let own = alive.iter().filter(|pulse| pulse.work == work);
    own.map(|pulse| pulse.last_beat.map(|time| now - time)).collect()
}

#[test]
fn work_has_stalled_exactly_while_one_of_its_pulses_is_silent_for_too_long() {
    let mut cases = BTreeSet::new();
    for seed in 0..50 {
        let mut rng = Rng::with_seed(seed);
        let mut now = Instant::now();
        let pulses = Pulses::new(now);
        let mut watchdog = Watchdog::new(STALL_TIME);
        let mut alive = Vec::new();
        let mut before: BTreeMap<String, Verdict> = BTreeMap::new();
        let mut last_busy = WORKS.map(|_| now);
        for _ in 0..400 {
            change_a_pulse(&mut alive, &pulses, now, &mut rng);
            now += INTERVAL;
            let verdicts = watchdog.look(&pulses, now);
            for (index, work) in WORKS.into_iter().enumerate() {
                let silences = silences_of(work, &alive, now);
                let longest = silences.iter().flatten().copied().max();
                let was_watched = before.get(work).is_some_and(|verdict| *verdict != Verdict::Ended);
                let expected = match longest {
                    _ if silences.is_empty() => was_watched.then_some(Verdict::Ended),
                    Some(silence) if silence > STALL_TIME => Some(Verdict::Stalled { silence }),
                    _ => Some(Verdict::Healthy),
                };
                assert_eq!(verdicts.get(work).copied(), expected, "seed {seed}, {work}");

                if silences.is_empty() || longest.is_some() {
                    last_busy[index] = now;
                }
                let was_stalled = matches!(before.get(work), Some(Verdict::Stalled { .. }));
                let case = match expected {
                    Some(Verdict::Stalled { .. }) if silences.contains(&Some(INTERVAL)) => {
                        Case::StalledBesideABeatingPulse
                    }
                    Some(Verdict::Stalled { .. }) => Case::Stalled,
                    Some(Verdict::Ended) if was_stalled => Case::EndedWhileStalled,
                    Some(Verdict::Healthy) if was_stalled => Case::Recovered,
                    _ if longest == Some(STALL_TIME) => Case::SilentForExactlyTheStallTime,
                    _ if now - last_busy[index] > STALL_TIME => Case::RestingForLong,
                    _ => continue,
                };
                cases.insert(case);
            }
            before = verdicts;
        }
    }
    let wanted = [
        Case::Stalled,
        Case::StalledBesideABeatingPulse,
        Case::SilentForExactlyTheStallTime,
        Case::RestingForLong,
        Case::Recovered,
        Case::EndedWhileStalled,
    ];
    assert_eq!(cases, BTreeSet::from(wanted));
}

#[test]
fn a_stall_is_a_problem_until_the_work_recovers_or_ends() {
    let problem = "example has stalled: it has made no progress for 7 s".to_owned();
    let is_reported = || TELEMETRY.conditions(&[Severity::Problem]).contains(&problem);
    for end in [Verdict::Healthy, Verdict::Ended] {
        report("example", Verdict::Stalled { silence: Duration::from_secs(7) });
        assert!(is_reported());
        assert!(TELEMETRY.stalled.with_label_values(&["example"]).get() > 0.0);
        report("example", end);
        assert!(!is_reported());
    }
    assert!(TELEMETRY.stalled.remove_label_values(&["example"]).is_err());
}
