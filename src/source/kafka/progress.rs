//! Since when each partition has had records waiting while its position stood still. No I/O.

use std::collections::BTreeMap;
use std::time::Instant;

use super::{Log, Position};

#[derive(Clone, Copy)]
struct Standstill {
    offset: i64,
    since: Instant,
    /// Set while the records that wait are behind a producer's open transaction.
    held_since: Option<Instant>,
}

/// It outlasts a session, so that starting over again and again does not pass for progress.
#[derive(Default)]
pub(super) struct Progress(BTreeMap<i32, Standstill>);

impl Progress {
    pub fn observe(&mut self, now: Instant, position: &Position, log: &Log) {
        let before = std::mem::take(&mut self.0);
        for (&partition, cursor) in &position.cursors {
            // While nothing is understood the cursor stays on purpose, which is reported otherwise.
            if !position.has_understood && position.rejected_until.contains_key(&partition) {
                continue;
            }
            let offset = cursor.offset;
            if log.offsets_of(partition).is_some_and(|offsets| offset < offsets.end) {
                let same = before.get(&partition).filter(|known| known.offset == offset);
                self.0.insert(partition, same.copied().unwrap_or(Standstill { offset, since: now, held_since: None }));
            }
        }
    }

    /// What waits beyond these ends cannot be read yet, which is no fault of the reader's.
    pub fn observe_committed(&mut self, now: Instant, ends: &[Option<i64>]) {
        for (&partition, standstill) in &mut self.0 {
            if ends.get(partition as usize).copied().flatten().is_some_and(|end| end <= standstill.offset) {
                if standstill.held_since.is_none() {
                    standstill.held_since = Some(standstill.since);
                }
                standstill.since = now;
            }
        }
    }

    pub fn waiting_since(&self) -> Option<Instant> {
        self.0.values().map(|standstill| standstill.since).min()
    }

    pub fn held_since(&self) -> Option<Instant> {
        self.0.values().filter_map(|standstill| standstill.held_since).min()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::kafka::Cursor;

    #[test]
    fn one_partition_that_stands_still_shows_until_it_moves_or_cannot() {
        let start = Instant::now();
        let mut progress = Progress::default();
        let at = |seconds| start + Duration::from_secs(seconds);
        let offsets = vec![Some(0..50), Some(0..50), None];
        let log = Log { cluster_id: String::new(), topic_id: String::new(), offsets, replicas: 1, brokers: 1 };
        let position = |offsets: [i64; 3]| Position {
            cursors: (0..).zip(offsets.map(Cursor::at)).collect(),
            ..Position::default()
        };
        progress.observe(at(0), &position([1, 1, 1]), &log);
        progress.observe(at(9), &position([1, 20, 1]), &log);
        assert_eq!(progress.waiting_since(), Some(at(0)));
        progress.observe_committed(at(10), &[Some(1), Some(50), None]);
        assert_eq!((progress.waiting_since(), progress.held_since()), (Some(at(9)), Some(at(0))));
        progress.observe(at(11), &position([50, 50, 1]), &log);
        assert_eq!((progress.waiting_since(), progress.held_since()), (None, None));
    }
}
