//! Everything that the next commit changes.

use std::collections::{BTreeMap, BTreeSet};

use super::commit::Change;
use super::coverage::DayBits;
use super::spaces::{COMMITTED_APART, NEEDS_ALL_CELLS, Pending, SPACES};
use super::{Coverage, Revisions};
use crate::calendar::Days;
use crate::error::Result;
use crate::event::imported::ImportId;
use crate::event::{Counts, Project, StoreCommand};
use crate::numbering::Facts;
use crate::shape::Who;

/// From here, what a space has folded repays a thread.
const APART_BYTES: usize = 1 << 20;

pub struct Delta {
    /// What each key space has folded, in the order of [`SPACES`].
    spaces: Vec<Box<dyn Pending>>,
    /// The days of its events, by the dimensions with which they were read.
    days: BTreeMap<BTreeSet<String>, DayBits>,
    /// The days of those that go into no timeline, and of those from before revenue was read.
    without_timeline: DayBits,
    without_revenue: DayBits,
    passive: BTreeSet<String>,
    activity_days: Option<Days>,
    visit_days: Option<Days>,
    /// The second of the newest event.
    pub newest: Option<i64>,
    counts: Counts,
    /// By the import that brought them.
    duplicates: BTreeMap<Option<ImportId>, u64>,
    presets_count: BTreeSet<Who>,
    has_renamed_pages: bool,
    exclusions: BTreeSet<String>,
    projects: BTreeSet<Project>,
    pub(super) command: Option<StoreCommand>,
}

impl Default for Delta {
    fn default() -> Self {
        Self {
            spaces: SPACES.iter().map(|space| (space.new)()).collect(),
            days: BTreeMap::new(),
            without_timeline: DayBits::default(),
            without_revenue: DayBits::default(),
            passive: BTreeSet::new(),
            activity_days: None,
            visit_days: None,
            newest: None,
            counts: Counts::default(),
            duplicates: BTreeMap::new(),
            presets_count: BTreeSet::new(),
            has_renamed_pages: false,
            exclusions: BTreeSet::new(),
            projects: BTreeSet::new(),
            command: None,
        }
    }
}

/// Marks `days` in `seen`, and returns the shortest run that holds them all.
fn mark_days(days: impl Iterator<Item = u32>, seen: &mut DayBits) -> Option<Days> {
    let mut first = u32::MAX;
    let mut last = u32::MIN;
    for day in days {
        seen.set(day.into());
        first = first.min(day);
        last = last.max(day);
    }
    (first <= last).then_some(Days { first: first.into(), last: last.into() })
}

impl Delta {
    pub fn fold(&mut self, facts: &Facts) {
        for space in &mut self.spaces {
            space.fold(facts);
        }
        let seen = self.days.entry(facts.dimensions.clone()).or_default();
        let of_activity = facts.activity.runs().chain(facts.guest_activity.runs()).map(|run| run.first().day);
        let of_visits = facts.visits.runs().map(|run| run.first().day);
        let activity_days = mark_days(of_activity.clone(), seen);
        let visit_days = mark_days(of_visits.clone(), seen);
        self.activity_days = Days::span_of(self.activity_days, activity_days);
        self.visit_days = Days::span_of(self.visit_days, visit_days);

        let batch = facts.batch;
        let all_days = of_activity.chain(of_visits);
        let is_of_format_1 = batch.conventions.is_none();
        if is_of_format_1 || !facts.has_timeline {
            mark_days(all_days.clone(), &mut self.without_timeline);
        }
        if is_of_format_1 {
            mark_days(all_days, &mut self.without_revenue);
        }
        let activity = facts.activity.iter().chain(facts.guest_activity.iter());
        let seconds = activity.map(|fact| fact.second).chain(facts.visits.iter().map(|fact| fact.second));
        self.newest = self.newest.max(seconds.max().map(i64::from));
        for &import in &facts.duplicates {
            *self.duplicates.entry(import).or_default() += 1;
        }
        self.counts.add(&batch.counts);
        for _ in &facts.refused {
            self.counts.refuse_one();
        }
        self.has_renamed_pages |= batch.has_renamed_pages;
        self.projects.extend(batch.projects.iter().cloned());
        if let Some(conventions) = &batch.conventions {
            self.exclusions.extend(conventions.exclusions.iter().cloned());
            self.presets_count.extend(conventions.counts);
            self.passive.extend(conventions.passive.iter().cloned());
        }
        self.command = batch.command.clone();
    }

    /// Roughly the memory that this takes until it is committed.
    pub fn bytes(&self) -> usize {
        self.spaces.iter().map(|space| space.bytes()).sum()
    }

    /// Adds all but its command to `change`.
    pub(super) fn write_into(self, change: &mut Change, now: i64) -> Result<()> {
        self.summarize(change, now);
        std::thread::scope(|scope| {
            let mut forks = Vec::new();
            for (listed, space) in SPACES.iter().zip(self.spaces) {
                if COMMITTED_APART.contains(&listed.space) && space.bytes() >= APART_BYTES {
                    let mut fork = change.fork();
                    let thread = std::thread::Builder::new().name("commit-apart".into());
                    forks.push(thread.spawn_scoped(scope, move || space.commit(&mut fork).map(|()| fork))?);
                    continue;
                }
                if listed.space == NEEDS_ALL_CELLS {
                    for fork in forks.drain(..) {
                        change.join(fork.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
                    }
                }
                space.commit(change)?;
            }
            Ok(())
        })
    }

    fn summarize(&self, change: &mut Change, now: i64) {
        let today = change.calendar().day_at(now);
        let metadata = &mut change.metadata;
        metadata.widen(Days::span_of(self.activity_days, self.visit_days), self.newest);
        if self.has_renamed_pages {
            metadata.renamed_pages = Days::span_of(metadata.renamed_pages, self.visit_days);
        }
        let mut coverage = Coverage::default();
        for (dimensions, seen) in &self.days {
            coverage.add(dimensions, &seen.days());
        }
        metadata.coverage.merge(&coverage);
        metadata.projects.extend(self.projects.iter().cloned());
        if !self.exclusions.is_subset(&metadata.exclusions) {
            metadata.exclusions.extend(self.exclusions.iter().cloned());
            metadata.revisions.add(Revisions::EVERYTHING);
        }
        if !self.presets_count.is_subset(&metadata.people.presets_count) {
            metadata.people.presets_count.extend(&self.presets_count);
            metadata.revisions.add(Revisions::EVERYTHING);
        }
        for (&import, &count) in &self.duplicates {
            metadata.people.add_duplicates(import, count);
        }
        metadata.journeys.without_timeline.add_all(&self.without_timeline.days());
        metadata.journeys.without_revenue.add_all(&self.without_revenue.days());
        metadata.journeys.passive.extend(self.passive.iter().cloned());
        metadata.counts.add(&self.counts);
        metadata.revisions.add(Revisions {
            activity: self.activity_days.is_some().into(),
            past_activity: self.activity_days.is_some_and(|days| days.first < today).into(),
            visits: self.visit_days.is_some().into(),
            people: 0,
        });
    }
}
