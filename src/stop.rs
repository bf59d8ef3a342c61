//! Ending threads: a signal that they can sleep on, and a limit on how long they are waited for.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// The exit code after an error.
pub const FAILED: u8 = 2;

#[derive(Clone, Default)]
pub struct Stop {
    shared: Arc<StopState>,
}

#[derive(Default)]
struct StopState {
    is_set: Mutex<bool>,
    changed: Condvar,
}

impl Stop {
    pub fn set(&self) {
        *self.shared.is_set.lock() = true;
        self.shared.changed.notify_all();
    }

    pub fn is_set(&self) -> bool {
        *self.shared.is_set.lock()
    }

    /// Waits for at most `time`, and says whether the signal is set.
    pub fn wait(&self, time: Duration) -> bool {
        let mut set = self.shared.is_set.lock();
        self.shared.changed.wait_while_for(&mut set, |set| !*set, time);
        *set
    }
}

/// A named thread that is told to stop, and waited for, when this is dropped.
pub struct Worker {
    stop: Stop,
    thread: Option<std::thread::JoinHandle<()>>,
}

impl Worker {
    pub fn spawn(name: &str, work: impl FnOnce(Stop) + Send + 'static) -> Self {
        let stop = Stop::default();
        let signal = stop.clone();
        let run = move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(signal)));
            if outcome.is_err() {
                // A server that lost one of these would go on answering with figures that no longer move.
                std::process::abort();
            }
        };
        let thread = std::thread::Builder::new().name(name.into()).spawn(run);
        Self { stop, thread: Some(thread.expect("the system starts a thread")) }
    }

    /// Tells the thread to stop without waiting, so that many can wind down at once.
    pub fn signal(&self) {
        self.stop.set();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop.set();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// Does `work` on a thread of its own. Gives `None` after `patience`, and leaves the thread behind.
pub fn finish_within<T: Send + 'static>(patience: Duration, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (finished, outcome) = crossbeam_channel::bounded(1);
    std::thread::spawn(move || {
        let _ = finished.send(catch_unwind(AssertUnwindSafe(work)));
    });
    match outcome.recv_timeout(patience) {
        Ok(Ok(value)) => Some(value),
        Ok(Err(panic)) => resume_unwind(panic),
        Err(_) => None,
    }
}

/// Ends the process as a kill would. The usual exit waits for RocksDB's threads, and frees what others still use.
pub fn exit_at_once(code: u8) -> ! {
    // SAFETY: it takes any code, and runs nothing more of this program.
    unsafe { libc::_exit(code.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_waited_for_unless_it_hangs() {
        assert_eq!(finish_within(Duration::MAX, || 7), Some(7));
        let (_open, silent) = crossbeam_channel::bounded::<()>(0);
        assert_eq!(finish_within(Duration::from_millis(1), move || silent.recv()), None);
    }
}
