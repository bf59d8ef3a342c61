//! Turns a batch into facts. One thread does this for a shard, so numbers are given in the order of its batches.

use foldhash::HashMap;
use parking_lot::RwLock;

use super::{
    ActivityFact, ClaimFact, Dictionary, EventSeries, Facts, FlagFact, NewUser, OTHER, Series, SeriesTable, VisitFact,
};
use crate::calendar::{Calendar, Day, HourFinder};
use crate::cell::CellKind;
use crate::clock::Millis;
use crate::event::{Activeness, Batch, Combination, FlagSwitch, HashKey, PackedId, Rejected, StoreCommand};
use crate::shape::Budget;
use crate::sketch::coupon;

pub struct Numberer<'a> {
    dictionary: &'a RwLock<Dictionary>,
    series: &'a RwLock<SeriesTable>,
    hash_key: HashKey,
    pub budget: Budget,
    hours: HourFinder,
    /// By the fingerprint of the spelling of a combination within the budget, which spares a cache miss on its text.
    combinations: HashMap<[u64; 2], EventSeries>,
}

impl<'a> Numberer<'a> {
    pub fn new(
        dictionary: &'a RwLock<Dictionary>,
        series: &'a RwLock<SeriesTable>,
        calendar: Calendar,
        hash_key: HashKey,
        budget: Budget,
    ) -> Self {
        Self {
            dictionary,
            series,
            hash_key,
            budget,
            hours: HourFinder::new(calendar),
            combinations: HashMap::default(),
        }
    }

    /// Hours before the day `hours_from` have expired.
    pub fn number<'b>(&mut self, batch: &'b Batch, now: Millis, hours_from: Day) -> Facts<'b> {
        let combinations = self.series_of_combinations(batch);
        // A shuffle record of format 1 does not say, and is taken to have those that have had a value so far.
        let dimensions = match &batch.conventions {
            Some(conventions) => conventions.dimensions.clone(),
            None => self.series.read().dimensions().clone(),
        };
        let mut facts = Facts {
            batch,
            now: now / 1000,
            hours_from,
            dimensions,
            activity: Vec::with_capacity(batch.activity.len()),
            visits: Vec::with_capacity(batch.visits.len()),
            flags: Vec::new(),
            claims: Vec::new(),
            new_users: Vec::new(),
            refused: Vec::new(),
            users: 0,
            series: 0,
        };
        self.number_activity(&combinations, &mut facts);
        self.number_visits(&combinations, &mut facts);
        for switch in &batch.flags {
            self.number_flag(switch, now, &mut facts);
        }
        for claim in &batch.claims {
            let user = self.number_user(PackedId::pack(&claim.id), &mut facts);
            facts.claims.push(ClaimFact { user, claim });
        }
        if let Some(StoreCommand::Erase(id)) = &batch.command {
            // An id that was never seen is remembered too, as its events may still be on their way.
            self.number_user(PackedId::Erased(self.hash_key.fingerprint(id)), &mut facts);
        }
        facts.users = self.dictionary.read().users();
        facts.series = self.series.read().count();
        facts
    }

    /// Hashes first, so that the lookups' cache misses overlap.
    fn series_of_combinations(&mut self, batch: &Batch) -> Vec<EventSeries> {
        let spellings = batch.combinations.iter().map(|&text| batch.read(text));
        let keys: Vec<_> = spellings.clone().map(|spelling| self.hash_key.fingerprint(spelling).0).collect();
        let mut combinations = Vec::with_capacity(keys.len());
        for (key, spelling) in keys.into_iter().zip(spellings) {
            let series = match self.combinations.get(&key) {
                Some(&known) => known,
                None => self.find_series(key, spelling),
            };
            combinations.push(series);
        }
        combinations
    }

    #[cold]
    fn find_series(&mut self, key: [u64; 2], spelling: &str) -> EventSeries {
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
        let event = table.totals(leaf, CellKind::Users)[0];
        let found = EventSeries { leaf, event, makes_active: activeness == Activeness::Active };
        if !overflows {
            self.combinations.insert(key, found);
        }
        found
    }

    fn number_activity(&mut self, combinations: &[EventSeries], facts: &mut Facts) {
        let batch = facts.batch;
        let mut dictionary = self.dictionary.write();
        for (event, user, is_new) in dictionary.number_all(&batch.activity, |event| event.user) {
            if is_new {
                facts.new_users.push(NewUser { number: user, id: PackedId::pack(batch.read(event.id)) });
            }
            let series = combinations[event.combination as usize];
            let (hour, day) = self.hours.find(event.second);
            facts.activity.push(ActivityFact {
                user,
                series,
                second: event.second,
                hour: hour as u32,
                day: day as u32,
            });
        }
    }

    fn number_visits(&mut self, combinations: &[EventSeries], facts: &mut Facts) {
        for visit in &facts.batch.visits {
            let coupons = [coupon(visit.hashes[0]), coupon(visit.hashes[1]), coupon(visit.hashes[2])];
            let series = combinations[visit.combination as usize];
            let (hour, day) = self.hours.find(visit.second);
            facts.visits.push(VisitFact { coupons, page: visit.page, series, hour: hour as u32, day: day as u32 });
        }
    }

    fn number_flag<'b>(&self, switch: &'b FlagSwitch, now: Millis, facts: &mut Facts<'b>) {
        let series = Series::Flag(switch.flag.clone());
        let mut table = self.series.write();
        if table.flags >= self.budget.flags && table.id(&series).is_none() {
            facts.refused.push(Rejected {
                at: now,
                source: "flags".into(),
                partition: None,
                position: switch.position,
                reason: format!("a new flag would pass limits.flags, which is {}", self.budget.flags),
                record: switch.flag.clone().into(),
                user: None,
            });
            return;
        }
        let flag = table.intern(series);
        drop(table);
        let user = self.number_user(PackedId::pack(&switch.id), facts);
        facts.flags.push(FlagFact { flag, user, at: switch.at, on: switch.on });
    }

    fn number_user<'b>(&self, id: PackedId<'b>, facts: &mut Facts<'b>) -> u32 {
        let (number, is_new) = self.dictionary.write().number(id.fingerprint(&self.hash_key));
        if is_new {
            facts.new_users.push(NewUser { number, id });
        }
        number
    }
}
