//! Whether a shard may be served. No I/O, and no clock: it is given the time.
//!
//! An answer must not be smaller than the cluster's was a moment ago. A shard is *awake* while its thread keeps
//! turning, and *complete* at a time if it has committed all that its log held then. It is served while it is awake,
//! and was complete at most [`MOST_BEHIND`] ago.
//!
//! # Why it is correct
//!
//! - The lease runs out by itself, and only progress renews it. So nothing has to work for a shard to stop answering.
//! - A new lease is not awake. It wakes when the shard has committed up to where a new reader found the log's end.
//! - An end is dated from before it was asked for, so a slow answer can only shorten the lease.
//! - A turn keeps the shard awake for half a session timeout, and the group takes a whole one to give up on a silent
//!   node. So a process that was paused has stopped answering before its shard moves. Its next turn voids the lease,
//!   as what its reader fetched before the pause is old.
//! - A node that cannot see the log's end takes a peer's word for it. Only if every peer answers, and none sees the
//!   end, does it take the log to stand still, where any of them last saw it end.
//!   A peer that is silent may be writing on.
//! - The lease is no lock. A node that is cut off from Kafka keeps its shard while another takes it on, and both serve
//!   it for as long as both are complete. That does no harm, as an answer takes one part for each shard.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

const MOST_BEHIND: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Lease {
    /// Set on catching up, and renewed while the thread turns.
    awake_until: Option<Instant>,
    /// The shard has all that its log held then.
    complete_at: Option<Instant>,
    /// Later times, oldest first.
    targets: VecDeque<Target>,
    last_end: i64,
}

/// The shard was complete `at` that time once it has committed up to `end`.
struct Target {
    at: Instant,
    end: i64,
}

/// Where a shard's log ended, no earlier than `asked_at`.
#[derive(Clone, Copy)]
pub struct SeenEnd {
    pub asked_at: Instant,
    /// `None` says that no other node has seen it, and so that none has added to it.
    pub end: Option<i64>,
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
        self.observe(SeenEnd { asked_at: now, end: Some(offset) }, offset);
    }

    pub fn stay_awake(&mut self, until: Instant) {
        if self.has_caught_up() {
            self.awake_until = Some(until);
        }
    }

    /// Compares what the shard has `committed` with this end of its log, and with the earlier ones.
    pub fn observe(&mut self, seen: SeenEnd, committed: i64) {
        if let Some(end) = seen.end {
            self.last_end = self.last_end.max(end);
        }
        self.targets.push_back(Target { at: seen.asked_at, end: self.last_end });
        while let Some(oldest) = self.targets.front() {
            let is_reached = oldest.end <= committed;
            let is_too_old = oldest.at + MOST_BEHIND < seen.asked_at;
            if is_reached {
                self.complete_at = self.complete_at.max(Some(oldest.at));
            } else if !is_too_old {
                break;
            }
            self.targets.pop_front();
        }
    }
}

/// Times the turns of a shard's thread, for as long as it keeps one reader.
pub struct TurnTimer {
    longest_pause: Duration,
    awake_until: Instant,
}

impl TurnTimer {
    pub fn start(now: Instant, session_timeout: Duration) -> Self {
        let longest_pause = session_timeout / 2;
        Self { longest_pause, awake_until: now + longest_pause }
    }

    /// Says whether this turn came in time. If not, it voids `lease`, and the reader has to be made anew.
    pub fn turn(&mut self, now: Instant, lease: &mut Lease) -> bool {
        let is_in_time = now < self.awake_until;
        self.awake_until = now + self.longest_pause;
        if !is_in_time {
            *lease = Lease::default();
        }
        is_in_time
    }

    pub fn awake_until(&self) -> Instant {
        self.awake_until
    }
}

/// What one round of asking has shown of where the shards' logs end.
pub struct LogEnds {
    pub kafka_asked_at: Instant,
    /// By shard.
    pub from_kafka: Vec<Option<i64>>,
    pub peers_asked_at: Instant,
    /// `None` for a peer that did not answer.
    pub from_peers: Vec<Option<PeerEnds>>,
}

/// What a peer last heard from Kafka.
#[derive(Serialize, Deserialize)]
pub struct PeerEnds {
    /// By shard.
    pub ends: Vec<Option<i64>>,
    /// By shard, the end when it was last seen, however long ago.
    pub last_seen: Vec<Option<i64>>,
    pub age: Duration,
}

/// What this node last heard from Kafka.
pub struct OwnEnds {
    asked_at: Instant,
    ends: Vec<Option<i64>>,
    last_seen: Vec<Option<i64>>,
}

impl OwnEnds {
    pub fn unknown(now: Instant) -> Self {
        Self { asked_at: now, ends: Vec::new(), last_seen: Vec::new() }
    }

    pub fn update(&mut self, asked_at: Instant, ends: &[Option<i64>]) {
        self.asked_at = asked_at;
        self.ends = ends.into();
        self.last_seen.resize(self.last_seen.len().max(ends.len()), None);
        for (last_seen, end) in self.last_seen.iter_mut().zip(ends) {
            *last_seen = end.or(*last_seen);
        }
    }

    pub fn for_peer(&self, now: Instant) -> PeerEnds {
        PeerEnds { ends: self.ends.clone(), last_seen: self.last_seen.clone(), age: now - self.asked_at }
    }
}

pub fn end_of(ends: &[Option<i64>], shard: u32) -> Option<i64> {
    ends.get(shard as usize).copied().flatten()
}

impl LogEnds {
    /// `None` if nothing is known.
    pub fn of(&self, shard: u32) -> Option<SeenEnd> {
        if let Some(end) = end_of(&self.from_kafka, shard) {
            return Some(SeenEnd { asked_at: self.kafka_asked_at, end: Some(end) });
        }
        for peer in self.from_peers.iter().flatten() {
            if let Some(end) = end_of(&peer.ends, shard)
                && let Some(asked_at) = self.peers_asked_at.checked_sub(peer.age)
            {
                return Some(SeenEnd { asked_at, end: Some(end) });
            }
        }
        let have_all_answered = self.from_peers.iter().all(Option::is_some);
        let end = self.from_peers.iter().flatten().filter_map(|peer| end_of(&peer.last_seen, shard)).max();
        have_all_answered.then_some(SeenEnd { asked_at: self.peers_asked_at, end })
    }
}
