//! The time and the memory that a request may take.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{Kind, Result, invalid, unavailable};
use crate::limits;

/// So much needs no asking, and small questions are answered whatever the large ones hold.
const FREE_BYTES: usize = 1 << 20;

static HELD_BY_ALL: AtomicUsize = AtomicUsize::new(0);

/// One for all the questions of a request. Another node gets the time that is left.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "Duration", into = "Duration")]
pub struct Deadline {
    start: Instant,
    allowed: Duration,
}

impl From<Duration> for Deadline {
    fn from(allowed: Duration) -> Self {
        Self { start: Instant::now(), allowed }
    }
}

impl From<Deadline> for Duration {
    fn from(deadline: Deadline) -> Self {
        deadline.time_left()
    }
}

impl Deadline {
    pub fn time_left(self) -> Duration {
        self.allowed.saturating_sub(self.start.elapsed())
    }

    pub fn check(self) -> Result<()> {
        if self.time_left().is_zero() {
            return Err(unavailable("the question took longer than limits.query_time; ask for less"));
        }
        Ok(())
    }
}

/// Memory that is spoken for until this is dropped.
#[derive(Default)]
pub struct Reservation(AtomicUsize);

impl Reservation {
    pub fn of(bytes: usize) -> Result<Self> {
        let reservation = Self::default();
        reservation.add(bytes)?;
        Ok(reservation)
    }

    pub fn add(&self, bytes: usize) -> Result<()> {
        let own = self.0.fetch_add(bytes, Ordering::Relaxed) + bytes;
        let all = HELD_BY_ALL.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if own > limits::QUESTION_BYTES {
            let limit = limits::QUESTION_BYTES >> 20;
            return Err(invalid(format!(
                "the answer would take more memory than the limit of {limit} MiB; ask for less"
            )));
        }
        if own > FREE_BYTES && all > limits::ALL_QUESTIONS_BYTES {
            return Err(Kind::Busy.error("other questions hold the memory that this one needs; try again"));
        }
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        HELD_BY_ALL.fetch_sub(*self.0.get_mut(), Ordering::Relaxed);
    }
}

pub(super) fn check_cells(cells: usize, limit: usize) -> Result<()> {
    if cells > limit {
        return Err(invalid(format!("the answer would have {cells} cells, over the limit of {limit}; ask for less")));
    }
    Ok(())
}
