//! Runs beside a session: measures the lag, and notices when the topic changes or the reading stands still.

use std::time::{Duration, Instant};

use super::{Log, Position, Start, Topic};
use crate::clock::Moment;
use crate::error::Result;
use crate::kafka::Probe;
use crate::stop::Stop;

const INTERVAL: Duration = Duration::from_millis(500);
/// A backlog is committed every two seconds, so a position may stand still for that long.
const USUAL_WAIT: Duration = Duration::from_secs(3);

impl Start {
    /// Whether the session has to start over to go on with `log`.
    fn is_outdated(&self, settled: &Position, log: &Log) -> bool {
        let is_truncated = settled
            .cursors
            .iter()
            .any(|(&partition, cursor)| log.offsets_of(partition).is_some_and(|offsets| cursor.offset > offsets.end));
        let has_new_leader = |partition: &i32| {
            !self.position.cursors.contains_key(partition)
                && log.offsets.get(*partition as usize).is_some_and(Option::is_some)
        };
        is_truncated
            || log.topic_id != self.log.topic_id
            || log.offsets.len() != self.log.offsets.len()
            || self.partitions.iter().any(has_new_leader)
    }
}

impl Topic {
    /// Returns when the session should start over.
    pub(super) fn watch(&self, probe: &Probe, start: &Start, ended: &Stop) -> Result<()> {
        let health = &self.health;
        let began = Instant::now();
        // Made only once records wait, which is rare.
        let mut committed = None;
        loop {
            let settled = self.ledger.settled(probe)?.unwrap_or_default();
            let log = match probe.log() {
                Ok(log) => log,
                Err(error) => {
                    health.excuse();
                    return Err(error);
                }
            };
            if start.is_outdated(&settled, &log) {
                return Ok(());
            }
            if self.service.disk.check().is_err() {
                health.excuse();
            }
            health.progress.lock().observe(Instant::now(), &settled, &log);
            let waited = || health.progress.lock().waiting_since().map_or(Duration::ZERO, |since| since.elapsed());
            if waited() > USUAL_WAIT.min(health.stall_time / 2) {
                let committed = match &committed {
                    Some(probe) => probe,
                    None => committed.insert(Probe::of_committed(&self.kafka, &self.name)?),
                };
                let ends = committed.offsets(Moment::Latest)?;
                health.progress.lock().observe_committed(Instant::now(), &ends);
            }
            health.reading(&settled, &log);
            // A client that has lost its way may find it when it is made anew.
            let is_stuck = waited().min(began.elapsed()) > (health.stall_time / 2).max(2 * USUAL_WAIT);
            if is_stuck || ended.wait(INTERVAL) {
                return Ok(());
            }
        }
    }
}
