//! What the questions about single events share: funnels, sessions and revenue.

mod grid;
mod groups;
mod lacking;
mod windows;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

pub(super) use grid::{Grid, GridRow};
pub(super) use groups::Groups;
pub(super) use lacking::{Lack, Needs, Sources};
pub(super) use windows::Windows;

use super::{Deadline, Reader};
use crate::cell::Users;
use crate::error::Result;
use crate::numbering::{NOBODY, Series};
use crate::store::Snapshot;

const MOST_WORKERS: usize = 8;

/// The threads that one question may use.
pub(super) static WORKERS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).min(MOST_WORKERS));

/// Does the jobs numbered below `jobs`. Each thread has a state from `start`, and all the states are returned.
pub(super) fn in_parallel<S: Send>(
    jobs: usize,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    let next_job = AtomicUsize::new(0);
    let run = || {
        let mut state = start();
        loop {
            let job = next_job.fetch_add(1, Ordering::Relaxed);
            if job >= jobs {
                return Ok(state);
            }
            work(&mut state, job).inspect_err(|_| next_job.store(jobs, Ordering::Relaxed))?;
        }
    };
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..jobs.min(*WORKERS)).map(|_| scope.spawn(run)).collect();
        let mut states = vec![run()];
        for other in others {
            states.push(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        states.into_iter().collect()
    })
}

/// The part of a [`Reader`] that several threads can use.
pub(super) struct Scanner<'a> {
    pub snapshot: &'a Snapshot,
    pub deadline: Deadline,
    /// `None` if there are none.
    foreign_users: Option<Arc<Users>>,
}

impl<'a> Scanner<'a> {
    pub fn new(reader: &Reader<'a>) -> Result<Self> {
        let foreign_users = Some(reader.snapshot.foreign_users()?).filter(|users| !users.members.is_empty());
        Ok(Self { snapshot: reader.snapshot, deadline: reader.context.deadline, foreign_users })
    }

    /// As whom a user or a guest counts. `None` if that is another shard's business.
    #[inline(always)]
    pub fn person_of(&self, subject: u32) -> Option<u32> {
        let Some(user) = self.snapshot.follows.user_of(subject) else { return Some(subject) };
        let is_foreign = self.foreign_users.as_ref().is_some_and(|foreign| foreign.members.contains(user));
        (user != NOBODY && !is_foreign).then_some(user)
    }
}

impl Reader<'_> {
    /// What `describe` says of each series, by its number.
    pub(super) fn by_series<T>(&self, mut describe: impl FnMut(&Series) -> T) -> Vec<T> {
        self.snapshot.store.series.read().iter().map(|(_, series)| describe(series)).collect()
    }
}
