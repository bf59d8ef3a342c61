//! Folds batches into the next delta.

use std::collections::BTreeSet;

use foldhash::HashMap;
use parking_lot::RwLock;

use super::cell::stamps;
use super::coverage::DayBits;
use super::{Delta, Dictionary, IdPage, Key, OTHER, Series, SeriesId, SeriesTable, Space};
use crate::calendar::{Calendar, Day, HOUR, HourFinder};
use crate::clock::Millis;
use crate::event::{Activeness, Batch, Combination, Command, FlagSwitch, HashKey, PackedId, Rejected};
use crate::limits;
use crate::shape::Budget;
use crate::sketch::mark;

/// The series that the facts of one combination are folded into.
#[derive(Clone, Copy)]
struct Route {
    leaf: SeriesId,
    event: SeriesId,
    makes_active: bool,
}

pub struct Folder<'a> {
    dictionary: &'a RwLock<Dictionary>,
    series: &'a RwLock<SeriesTable>,
    hash_key: HashKey,
    pub budget: Budget,
    hours: HourFinder,
    /// By the fingerprint of the spelling of a combination within the budget, which spares a cache miss on its text.
    routes: HashMap<[u64; 2], Route>,
    delta: Delta,
}

impl<'a> Folder<'a> {
    pub fn new(
        dictionary: &'a RwLock<Dictionary>,
        series: &'a RwLock<SeriesTable>,
        (calendar, hash_key): (Calendar, HashKey),
        budget: Budget,
    ) -> Self {
        let hours = HourFinder::new(calendar);
        Self { dictionary, series, hash_key, budget, hours, routes: HashMap::default(), delta: Delta::default() }
    }

    pub fn delta_bytes(&self) -> usize {
        self.delta.bytes()
    }

    pub fn take(&mut self) -> Delta {
        let users = self.dictionary.read().users();
        let series = self.series.read().count();
        Delta { users, series, ..std::mem::take(&mut self.delta) }
    }

    /// Hours before the day `hours_from` have expired. Returns the records that there was no room for.
    pub fn fold(&mut self, batch: Batch, now: Millis, hours_from: Day) -> Vec<Rejected> {
        let routes = self.routes(&batch);
        let dimensions = self.dimensions_of(&batch);
        let mut seen_days = self.delta.days.remove(&dimensions).unwrap_or_default();
        let online_from = now / 1000 - HOUR - 60;
        self.fold_activity(&batch, &routes, online_from, hours_from, &mut seen_days);
        self.fold_visits(&batch, &routes, hours_from, &mut seen_days);
        self.delta.days.insert(dimensions, seen_days);

        self.delta.newest = self.delta.newest.max(batch.seconds().max().map(i64::from));

        let mut refused = Vec::new();
        for switch in &batch.flags {
            if let Err(rejected) = self.fold_flag(switch, now) {
                refused.push(rejected);
            }
        }
        for claim in &batch.claims {
            let user = self.number(PackedId::pack(&claim.id));
            self.delta.claims.push((Key::claim(&claim.event, user), (claim.day, claim.nonce)));
        }
        if let Some(Command::Erase(id)) = &batch.command {
            // An id that was never seen is remembered too, as its events may still be on their way.
            self.number(PackedId::Erased(self.hash_key.fingerprint(id)));
        }
        self.carry_over(batch, &refused);
        refused
    }

    /// Moves what needs no folding into the delta: counts, rejected records, positions and the like.
    fn carry_over(&mut self, mut batch: Batch, refused: &[Rejected]) {
        let delta = &mut self.delta;
        delta.fact_bytes += batch.activity.len() * 12 + batch.visits.len() * 32 + batch.flags.len() * 200;
        delta.counts.add(&batch.counts);
        for _ in refused {
            delta.counts.refuse_one();
        }
        // Only the newest rejected records are kept.
        batch.rejected.drain(..batch.rejected.len().saturating_sub(limits::REJECTED_RECORDS));
        for rejected in &mut batch.rejected {
            rejected.redact();
        }
        delta.rejected.extend(batch.rejected.into_iter().chain(refused.iter().cloned()));
        delta.rejected.drain(..delta.rejected.len().saturating_sub(limits::REJECTED_RECORDS));
        delta.positions.extend(batch.positions);
        for block in &batch.imported {
            delta.fact_bytes += block.imprints.len() + block.anchors.len() * 100;
        }
        delta.has_renamed_pages |= batch.has_renamed_pages;
        delta.imported.append(&mut batch.imported);
        delta.projects.append(&mut batch.projects);
        if let Some(conventions) = &batch.conventions {
            delta.exclusions.extend(conventions.exclusions.iter().cloned());
        }
        delta.command = batch.command;
    }

    /// A shuffle record of format 1 does not say, and is taken to have those that have had a value so far.
    fn dimensions_of(&self, batch: &Batch) -> BTreeSet<String> {
        match &batch.conventions {
            Some(conventions) => conventions.dimensions.clone(),
            None => self.series.read().dimensions().clone(),
        }
    }

    /// Hashes first, so that the lookups' cache misses overlap.
    fn routes(&mut self, batch: &Batch) -> Vec<Route> {
        let spellings = batch.combinations.iter().map(|&text| batch.read(text));
        let keys: Vec<_> = spellings.clone().map(|spelling| self.hash_key.fingerprint(spelling).0).collect();
        let mut routes = Vec::with_capacity(keys.len());
        for (key, spelling) in keys.into_iter().zip(spellings) {
            let route = match self.routes.get(&key) {
                Some(&known) => known,
                None => self.new_route(key, spelling),
            };
            routes.push(route);
        }
        routes
    }

    #[cold]
    fn new_route(&mut self, key: [u64; 2], spelling: &str) -> Route {
        let combination = Combination::parse(spelling);
        let name = combination.event.clone();
        let activeness = combination.activeness;
        let mut table = self.series.write();
        let mut series = Series::Leaf(combination);
        let name_fits = table.has_room_for(&name, self.budget.series);
        let overflows = (table.leaves >= self.budget.series || !name_fits) && table.id(&series).is_none();
        if overflows {
            series = Series::Overflow { event: if name_fits { name } else { OTHER.into() }, activeness };
        }
        let leaf = table.intern(series);
        let route =
            Route { leaf, event: table.totals(leaf, Space::Users)[0], makes_active: activeness == Activeness::Active };
        if !overflows {
            self.routes.insert(key, route);
        }
        route
    }

    /// A short loop for each table lets its cache misses overlap.
    fn fold_activity(
        &mut self,
        batch: &Batch,
        routes: &[Route],
        online_from: i64,
        hours_from: Day,
        seen_days: &mut DayBits,
    ) {
        let Self { delta, hours, .. } = self;
        let mut days = Vec::with_capacity(batch.activity.len());
        for (fact, user, is_new) in self.dictionary.write().number_all(&batch.activity, |fact| fact.user) {
            if is_new {
                IdPage::push(&mut delta.new_ids, user, PackedId::pack(batch.read(fact.id)));
            }
            let route = routes[fact.combination as usize];
            let (hour, day) = hours.find(fact.second);
            days.push(((day as u32, route.leaf), user));
            seen_days.set(day);
            if day >= hours_from {
                delta.user_hours.entry((hour as u32, route.event)).or_default().push(user);
            }
            if i64::from(fact.second) >= online_from && route.makes_active {
                delta.online.entry(fact.second / 60).or_default().push(user);
            }
        }
        for (cell, user) in days {
            delta.user_days.entry(cell).or_default().push(user);
        }
    }

    fn fold_visits(&mut self, batch: &Batch, routes: &[Route], hours_from: Day, seen_days: &mut DayBits) {
        let Self { delta, hours, .. } = self;
        let mut days = Vec::with_capacity(batch.visits.len());
        for visit in &batch.visits {
            let marks = [mark(visit.hashes[0]), mark(visit.hashes[1]), mark(visit.hashes[2])];
            let route = routes[visit.combination as usize];
            let (hour, day) = hours.find(visit.second);
            days.push(((day as u32, route.leaf), marks));
            seen_days.set(day);
            if day >= hours_from {
                delta.traffic_hours.entry((hour as u32, route.event)).or_default().add(marks);
            }
            let page = batch.read(visit.page);
            if !page.is_empty() {
                delta.pages.add(day, page.as_bytes(), marks[0]);
            }
        }
        for (cell, marks) in days {
            delta.traffic_days.entry(cell).or_default().add(marks);
        }
    }

    fn fold_flag(&mut self, switch: &FlagSwitch, now: Millis) -> Result<(), Rejected> {
        let series = Series::Flag(switch.flag.clone());
        let mut table = self.series.write();
        if table.flags >= self.budget.flags && table.id(&series).is_none() {
            return Err(Rejected {
                at: now,
                source: "flags".into(),
                partition: None,
                position: switch.position,
                reason: format!("a new flag would pass limits.flags, which is {}", self.budget.flags),
                record: switch.flag.clone().into(),
                user: None,
            });
        }
        let flag = table.intern(series);
        drop(table);
        let user = self.number(PackedId::pack(&switch.id));
        self.delta.flags.push((flag, user, stamps::stamp(switch.at, switch.on)));
        Ok(())
    }

    fn number(&mut self, id: PackedId) -> u32 {
        let (number, is_new) = self.dictionary.write().number(id.fingerprint(&self.hash_key));
        if is_new {
            IdPage::push(&mut self.delta.new_ids, number, id);
        }
        number
    }
}
