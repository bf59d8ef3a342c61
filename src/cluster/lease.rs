//! Whether a shard may be served. No I/O.
//!
//! An answer must not be smaller than the cluster's was a moment ago. So a shard is served only after it has reached
//! the end of its log, only while its thread has not paused for long enough to have lost it to another node, and only
//! while it has committed what the log held a few seconds ago.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const MOST_BEHIND: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Lease {
    /// Set on catching up, and renewed while the thread turns.
    awake_until: Option<Instant>,
    /// The shard has all that its log held then.
    complete_at: Option<Instant>,
    /// Later times, each with where the log ended by then.
    ends: VecDeque<(Instant, i64)>,
    last_end: i64,
}

impl Lease {
    pub fn is_valid(&self, now: Instant) -> bool {
        self.is_awake(now) && self.complete_at.is_some_and(|time| now < time + MOST_BEHIND)
    }

    pub fn is_awake(&self, now: Instant) -> bool {
        self.awake_until.is_some_and(|until| now < until)
    }

    pub fn has_caught_up(&self) -> bool {
        self.awake_until.is_some()
    }

    /// The shard has committed up to `offset`, where a new reader found the end of the log.
    pub fn catch_up(&mut self, now: Instant, offset: i64, awake_until: Instant) {
        self.awake_until = Some(awake_until);
        self.observe(now, Some(offset), offset);
    }

    pub fn stay_awake(&mut self, until: Instant) {
        if self.has_caught_up() {
            self.awake_until = Some(until);
        }
    }

    /// The log had this `end` no earlier than `asked_at`. `None` says that no node could reach the log, and so that
    /// none has added to it.
    pub fn observe(&mut self, asked_at: Instant, end: Option<i64>, committed: i64) {
        self.last_end = end.unwrap_or(0).max(self.last_end);
        self.ends.push_back((asked_at, self.last_end));
        while let Some((time, end)) =
            self.ends.pop_front_if(|(time, end)| *end <= committed || *time + MOST_BEHIND < asked_at)
        {
            if end <= committed {
                self.complete_at = self.complete_at.max(Some(time));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shard_that_polls_on_but_falls_behind_is_not_served() {
        let (start, mut lease) = (Instant::now(), Lease::default());
        let at = |seconds| start + Duration::from_secs(seconds);
        lease.observe(at(0), Some(0), 0);
        assert!(!lease.is_valid(at(0)));
        lease.catch_up(at(0), 0, at(5));
        // The log grows twice as fast as the shard folds it, which is ten seconds behind after twenty.
        for second in 1..30 {
            lease.stay_awake(at(second + 5));
            lease.observe(at(second), Some(2 * second as i64), second as i64);
            assert_eq!(lease.is_valid(at(second)), second < 19, "{second}");
        }
        lease.observe(at(30), None, 58);
        assert!(lease.is_valid(at(30)) && !lease.is_valid(at(34)));
    }
}
