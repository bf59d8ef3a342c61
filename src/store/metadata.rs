//! The small facts about a store that every commit rewrites, and from which questions are planned.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::expiry::TrustedClock;
use super::{Coverage, Horizons, RewardMetadata};
use crate::calendar::{Day, DaySet, Days};
use crate::event::imported::ImportId;
use crate::event::{Counts, Project};
use crate::limits;
use crate::numbering::IdCounts;
use crate::shape::{Agreement, Budget, Keep, Lifetime, Who};

/// Each counts the commits that changed that part, so that the scheduler can skip what stayed the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revisions {
    pub activity: u64,
    /// Activity on days that had ended.
    pub past_activity: u64,
    pub visits: u64,
    /// Flags, erasures, links and traits.
    pub people: u64,
}

impl Revisions {
    pub const EVERYTHING: Self = Self { activity: 1, past_activity: 1, visits: 1, people: 1 };

    pub fn add(&mut self, other: Self) {
        self.activity += other.activity;
        self.past_activity += other.past_activity;
        self.visits += other.visits;
        self.people += other.people;
    }
}

/// The small facts about guests, links, repeats and traits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PeopleMetadata {
    pub counts: IdCounts,
    /// With those of the ids that were handed over to this shard.
    pub guest_numbers: u32,
    /// The users of other shards that have a number here.
    pub foreign_users: u64,
    pub crowded_users: u64,
    pub has_identities: bool,
    pub has_aliases: bool,
    /// Those that have had a value.
    pub traits: BTreeSet<String>,
    /// Whom the presets that have fed the store count.
    pub presets_count: BTreeSet<Who>,
    /// The repeats among the accepted records. They are counted apart, as another shard may have accepted them.
    pub duplicates: u64,
    /// Of the latest imports.
    pub duplicates_by_import: BTreeMap<ImportId, u64>,
    /// The second at which the latest insert id was read.
    pub last_arrival: u32,
    /// How many the outbox has ever had.
    pub outbox_entries: i64,
    /// When the oldest of those that it still has was written.
    pub oldest_handover: Option<i64>,
    /// This is a cluster's first shard, and the others have yet to hear of its erasures of format 1.
    pub owes_erasures: bool,
}

impl PeopleMetadata {
    /// More than can run at once.
    const IMPORTS_KEPT: usize = 32;

    pub(super) fn add_duplicates(&mut self, import: Option<ImportId>, count: u64) {
        self.duplicates += count;
        if let Some(import) = import {
            *self.duplicates_by_import.entry(import).or_default() += count;
        }
        if self.duplicates_by_import.len() > Self::IMPORTS_KEPT {
            self.duplicates_by_import.pop_first();
        }
    }

    fn merge(&mut self, other: &Self) {
        self.counts.add(other.counts);
        self.foreign_users += other.foreign_users;
        self.crowded_users += other.crowded_users;
        self.has_aliases |= other.has_aliases;
        self.traits.extend(other.traits.iter().cloned());
        self.presets_count.extend(&other.presets_count);
        self.duplicates += other.duplicates;
        for (&import, count) in &other.duplicates_by_import {
            *self.duplicates_by_import.entry(import).or_default() += count;
        }
        self.last_arrival = self.last_arrival.max(other.last_arrival);
        self.oldest_handover = self.oldest_handover.into_iter().chain(other.oldest_handover).min();
    }
}

/// The small facts about the timeline and the revenue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JourneyMetadata {
    /// From format 1, whose disk was not sized for a timeline, and it has had none since.
    pub is_upgraded: bool,
    /// The timeline of earlier days has expired.
    pub timeline_from: Day,
    /// The days with events that were folded while there was no timeline, and before there was any revenue.
    pub without_timeline: DaySet,
    pub without_revenue: DaySet,
    /// The first ones to be seen.
    pub currencies: BTreeSet<String>,
    pub unreadable_revenues: u64,
    /// The days of those.
    pub with_unreadable_revenue: DaySet,
    /// Those of every preset that has fed the store.
    pub passive: BTreeSet<String>,
}

impl JourneyMetadata {
    pub(super) fn add_currencies(&mut self, currencies: BTreeSet<String>) {
        for currency in currencies {
            if self.currencies.len() < limits::LISTED_CURRENCIES {
                self.currencies.insert(currency);
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        self.is_upgraded |= other.is_upgraded;
        self.timeline_from = self.timeline_from.max(other.timeline_from);
        self.without_timeline.add_all(&other.without_timeline);
        self.without_revenue.add_all(&other.without_revenue);
        self.add_currencies(other.currencies.clone());
        self.unreadable_revenues += other.unreadable_revenues;
        self.with_unreadable_revenue.add_all(&other.with_unreadable_revenue);
        self.passive.extend(other.passive.iter().cloned());
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    /// How many have a number.
    pub users: u64,
    pub series: u32,
    /// The series that count against the budget.
    pub leaves: u32,
    pub dimensions: BTreeSet<String>,
    /// From the first day with an event to the last.
    pub days: Option<Days>,
    /// The second of the newest event.
    pub newest: Option<i64>,
    pub horizons: Horizons,
    pub counts: Counts,
    /// How many rejected records were ever stored.
    pub rejected: u64,
    pub revisions: Revisions,
    /// How many commits the store has had.
    pub commits: u64,
    pub coverage: Coverage,
    /// Those of every preset that has fed the store.
    pub exclusions: BTreeSet<String>,
    /// Those whose records were read.
    pub projects: BTreeSet<Project>,
    /// Every `forget` so far, in order.
    pub forgotten: Vec<Days>,
    pub clock: TrustedClock,
    /// Only a cluster's shards have one, which then stands in for each node's settings.
    pub agreement: Option<Agreement>,
    /// A migration renamed pages on these days, so one page may be on several shards.
    pub renamed_pages: Option<Days>,
    pub people: PeopleMetadata,
    pub journeys: JourneyMetadata,
    pub rewards: RewardMetadata,
    /// The span of the dates that events of other days have marked.
    pub shifted_dates: Option<Days>,
}

impl Metadata {
    /// The metadata of two shards together.
    pub fn merge(&mut self, other: &Self) {
        self.users += other.users;
        self.people.merge(&other.people);
        self.journeys.merge(&other.journeys);
        self.rewards.merge(&other.rewards);
        self.shifted_dates = Days::span_of(self.shifted_dates, other.shifted_dates);
        self.leaves = self.leaves.max(other.leaves);
        self.dimensions.extend(other.dimensions.iter().cloned());
        self.widen(other.days, other.newest);
        self.horizons = self.horizons.latest(other.horizons);
        self.counts.add(&other.counts);
        self.revisions.add(other.revisions);
        self.coverage.merge(&other.coverage);
        self.exclusions.extend(other.exclusions.iter().cloned());
        self.projects.extend(other.projects.iter().cloned());
        self.renamed_pages = Days::span_of(self.renamed_pages, other.renamed_pages);
        if let Some(agreement) = &other.agreement {
            self.agree(agreement);
        }
    }

    /// The cluster's budget, where there is one.
    pub fn budget_or(&self, own: Budget) -> Budget {
        self.agreement.as_ref().map_or(own, |agreed| agreed.shape.budget)
    }

    pub fn keep_or(&self, own: Keep) -> Keep {
        self.agreement.as_ref().map_or(own, |agreed| agreed.shape.keep)
    }

    /// It does not outlive the days.
    pub fn timeline_lifetime(&self, own: Keep) -> Lifetime {
        let keep = self.keep_or(own);
        let unset = if self.journeys.is_upgraded { Lifetime::OFF } else { Lifetime::DEFAULT_TIMELINE };
        keep.timeline.unwrap_or(unset).min(keep.day)
    }

    pub(super) fn agree(&mut self, agreement: &Agreement) {
        if self.agreement.as_ref().is_none_or(|own| own.version <= agreement.version) {
            self.agreement = Some(agreement.clone());
        }
    }

    pub(super) fn widen(&mut self, days: Option<Days>, newest: Option<i64>) {
        self.days = Days::span_of(self.days, days);
        self.newest = self.newest.max(newest);
    }

    /// The part of `days` that can hold events.
    pub fn clip(&self, days: Days) -> Days {
        days.within(self.days.unwrap_or(Days { first: 1, last: 0 }))
    }
}
