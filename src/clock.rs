//! The only place that reads the wall clock. Whatever else needs it is handed the time.

use std::sync::Arc;
use std::time::{Duration, Instant};

/// Milliseconds since 1970, UTC.
pub type Millis = i64;

/// A time, or either end of all time.
#[derive(Clone, Copy)]
pub enum Moment {
    Earliest,
    At(Millis),
    Latest,
}

#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> Millis + Send + Sync>);

impl Clock {
    #[expect(clippy::disallowed_methods, reason = "this is the one reading that the lint points to")]
    pub fn system() -> Self {
        Self::new(|| chrono::Utc::now().timestamp_millis())
    }

    pub fn new(read: impl Fn() -> Millis + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }

    pub fn millis(&self) -> Millis {
        (self.0)()
    }

    pub fn seconds(&self) -> i64 {
        self.millis().div_euclid(1000)
    }
}

/// Measures how long something takes. Unlike the wall clock, it is never set back.
#[derive(Clone)]
pub struct MonotonicClock(Arc<dyn Fn() -> Instant + Send + Sync>);

impl MonotonicClock {
    pub fn system() -> Self {
        Self::new(Instant::now)
    }

    pub fn new(read: impl Fn() -> Instant + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }

    pub fn now(&self) -> Instant {
        (self.0)()
    }

    pub fn since(&self, earlier: Instant) -> Duration {
        self.now().saturating_duration_since(earlier)
    }
}
