//! Turns a batch into facts. One thread does this for a shard, so numbers are given in the order of its batches.

use parking_lot::RwLock;

use super::people::People;
use super::repeats::Repeats;
use super::table::{Table, looking_ahead};
use super::{
    ActivityFact, ClaimFact, Committed, Dictionary, EventSeries, FactList, Facts, FlagFact, NewUser, OTHER, OfferFact,
    Series, SeriesTable, VisitFact,
};
use crate::calendar::{Calendar, Day, HourFinder};
use crate::cell::CellKind;
use crate::clock::Millis;
use crate::codec;
use crate::error::{Result, damaged};
use crate::event::{
    Activeness, Activity, Batch, Combination, Detail, FlagSwitch, GuestActivity, HashKey, IdKey, PackedId, Rejected,
    SideRef, StoreCommand,
};
use crate::shape::{Budget, Lifetime, ShardNumber};
use crate::sketch::coupon;

pub struct NumbererOptions {
    pub calendar: Calendar,
    pub hash_key: HashKey,
    pub shard: ShardNumber,
    pub budget: Budget,
    pub keep_insert_ids: Lifetime,
    /// Roughly what recent guests may take, and recent insert ids again.
    pub memory_bytes: usize,
}

pub struct Numberer<'a> {
    dictionary: &'a RwLock<Dictionary>,
    series: &'a RwLock<SeriesTable>,
    hash_key: HashKey,
    pub budget: Budget,
    pub keep_insert_ids: Lifetime,
    hours: HourFinder,
    /// By the fingerprint of the spelling of a combination within the budget, which spares a cache miss on its text.
    combinations: Table<IdKey, EventSeries>,
    people: People<'a>,
    repeats: Repeats,
    calendar: Calendar,
    memory_bytes: usize,
    /// For each insert id of the current batch.
    is_repeat: Vec<bool>,
}

#[inline]
fn is_repeat(flags: &[bool], insert_id: SideRef) -> bool {
    insert_id.index().is_some_and(|index| flags[index])
}

/// For the event of a user or of a guest.
#[inline(always)]
fn add_activity(
    list: &mut FactList<ActivityFact>,
    user: u32,
    second: u32,
    combination: u32,
    detail: Detail,
    combinations: &[EventSeries],
    hours: &mut HourFinder,
) {
    let series = combinations[combination as usize];
    let (hour, day) = hours.find(second);
    // Visits are kept apart, as the timeline has them in a column of their own.
    let group = 2 * combination + u32::from(detail.is_visit);
    list.push(ActivityFact { user, series, second, hour: hour as u32, day: day as u32, detail }, group);
}

impl<'a> Numberer<'a> {
    pub fn new(
        dictionary: &'a RwLock<Dictionary>,
        series: &'a RwLock<SeriesTable>,
        options: &NumbererOptions,
        committed: &dyn Committed,
    ) -> Result<Self> {
        Ok(Self {
            dictionary,
            series,
            hash_key: options.hash_key,
            budget: options.budget,
            keep_insert_ids: options.keep_insert_ids,
            hours: HourFinder::new(options.calendar),
            combinations: Table::with_room(0),
            people: People::new(
                dictionary,
                options.hash_key,
                options.shard,
                committed.stored_people()?,
                options.memory_bytes,
            ),
            repeats: Repeats::new(options.calendar, options.memory_bytes, committed)?,
            calendar: options.calendar,
            memory_bytes: options.memory_bytes,
            is_repeat: Vec::new(),
        })
    }

    /// Whether it can free memory only once the open delta is sealed. Insert ids count in the delta's own size.
    pub fn is_full(&self) -> bool {
        self.people.is_full()
    }

    /// Every delta before the sealed one is in `committed`.
    pub fn on_seal(&mut self, committed: &dyn Committed) {
        self.people.on_seal(committed.users());
        if self.repeats.is_full() {
            self.repeats.start_generation();
        }
    }

    /// Once a `forget` is committed, which has dropped the insert ids of its days.
    pub fn on_forget(&mut self, committed: &dyn Committed) -> Result<()> {
        self.repeats = Repeats::new(self.calendar, self.memory_bytes, committed)?;
        Ok(())
    }

    /// Hours before the day `hours_from` have expired.
    pub fn number<'b>(
        &mut self,
        batch: &'b Batch,
        now: Millis,
        hours_from: Day,
        committed: &dyn Committed,
    ) -> Result<Facts<'b>> {
        let combinations = self.series_of_combinations(batch);
        // A shuffle record of format 1 does not say, and is taken to have those that have had a value so far.
        let dimensions = match &batch.conventions {
            Some(conventions) => conventions.dimensions.clone(),
            None => self.series.read().dimensions().clone(),
        };
        let mut facts = Facts::new(batch, now / 1000, hours_from, dimensions);
        self.find_repeats(&mut facts, committed)?;
        self.number_activity(&combinations, &mut facts);
        self.number_visits(&combinations, &mut facts);
        for switch in &batch.flags {
            if !is_repeat(&self.is_repeat, switch.insert_id) {
                self.number_flag(switch, now, &mut facts);
            }
        }
        for claim in &batch.claims {
            let user = self.number_user(PackedId::pack(&claim.id), &mut facts);
            facts.claims.push(ClaimFact { user, claim });
        }
        for before in &batch.counted_before {
            let user = self.number_user(PackedId::pack(&before.id), &mut facts);
            facts.counted_before.push((user, before));
        }
        if let Some(StoreCommand::Erase(id)) = &batch.command {
            // An id that was never seen is remembered too, as its events may still be on their way.
            self.number_user(PackedId::Erased(self.hash_key.fingerprint(id)), &mut facts);
        }
        if let Some(StoreCommand::EraseAgain { user, .. }) = batch.command {
            self.number_user(PackedId::Erased(user), &mut facts);
        }
        self.number_people(&combinations, &mut facts, committed)?;
        facts.activity.find_runs(|fact| fact.hour);
        facts.guest_activity.find_runs(|fact| fact.hour);
        facts.visits.find_runs(|fact| fact.hour);
        facts.users = self.dictionary.read().users();
        facts.series = self.series.read().count();
        Ok(facts)
    }

    fn find_repeats(&mut self, facts: &mut Facts, committed: &dyn Committed) -> Result<()> {
        self.is_repeat.clear();
        for (id, later) in looking_ahead(&facts.batch.insert_ids) {
            if let Some(key) = later.and_then(|later| later.key) {
                self.repeats.prefetch(key);
            }
            let mut is_repeat = false;
            if let Some(key) = id.key {
                match self.repeats.admit(id, key, self.keep_insert_ids, &mut self.hours, committed)? {
                    Some(first) => facts.insert_ids.push(first),
                    None => is_repeat = true,
                }
            }
            if is_repeat && id.is_counted_here {
                facts.duplicates.push(id.import);
            }
            self.is_repeat.push(is_repeat);
        }
        Ok(())
    }

    fn number_people(
        &mut self,
        combinations: &[EventSeries],
        facts: &mut Facts,
        committed: &dyn Committed,
    ) -> Result<()> {
        let batch = facts.batch;
        self.people.recall(batch, committed)?;
        for (event, later) in looking_ahead(&batch.guests) {
            if let Some(later) = later {
                self.people.prefetch(later.guest);
            }
            if !is_repeat(&self.is_repeat, event.insert_id) {
                let user = self.people.number_guest(event.guest, event.second, facts, committed)?;
                let GuestActivity { second, combination, detail, .. } = *event;
                add_activity(
                    &mut facts.guest_activity,
                    user,
                    second,
                    combination,
                    detail,
                    combinations,
                    &mut self.hours,
                );
            }
        }
        for (link, later) in looking_ahead(&batch.links) {
            if let Some(later) = later {
                self.people.prefetch(later.id);
            }
            if !is_repeat(&self.is_repeat, link.insert_id) {
                self.people.link(link, facts, committed)?;
            }
        }
        for handover in &batch.handovers {
            self.people.receive(codec::decode(&handover.bytes)?, self.series, facts, committed)?;
        }
        self.number_offers(facts, committed)?;
        self.people.finish(facts, committed)?;
        if self.people.has_leaving_users() {
            for event in &batch.activity {
                let user = self.dictionary.read().get(event.user).expect("the event was numbered");
                self.people.note_if_leaving(event.user, user, event.second, facts);
            }
        }
        Ok(())
    }

    fn number_offers(&mut self, facts: &mut Facts, committed: &dyn Committed) -> Result<()> {
        let batch = facts.batch;
        let names = batch.conventions.as_ref().map_or(&[][..], |conventions| &conventions.traits);
        for offer in &batch.offers {
            if is_repeat(&self.is_repeat, offer.insert_id) {
                continue;
            }
            let name = names.get(usize::from(offer.name)).ok_or_else(|| damaged("a trait has no name"))?;
            let second = (offer.at / 1000) as u32;
            let number = if offer.is_guest {
                self.people.number_guest(offer.subject, second, facts, committed)?
            } else {
                // The event comes with it, or came with an earlier import of the same record.
                let Some(user) = self.dictionary.read().get(offer.subject) else { continue };
                self.people.note_if_leaving(offer.subject, user, second, facts);
                user
            };
            facts.offers.push(OfferFact { number, name, at: offer.at, value: batch.read(offer.value) });
        }
        Ok(())
    }

    /// Hashes first, so that the lookups' cache misses overlap.
    fn series_of_combinations(&mut self, batch: &Batch) -> Vec<EventSeries> {
        let spellings = batch.combinations.iter().map(|&text| batch.read(text));
        let mut keys = Vec::with_capacity(batch.combinations.len());
        for spelling in spellings.clone() {
            let key = IdKey::from(self.hash_key.fingerprint(spelling));
            self.combinations.prefetch(key);
            keys.push(key);
        }
        let mut combinations = Vec::with_capacity(keys.len());
        for (key, spelling) in keys.into_iter().zip(spellings) {
            let series = match self.combinations.get(key) {
                Some(&known) => known,
                None => self.find_series(key, spelling),
            };
            combinations.push(series);
        }
        combinations
    }

    #[cold]
    fn find_series(&mut self, key: IdKey, spelling: &str) -> EventSeries {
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
        let found = EventSeries { leaf, event, makes_active: activeness.unshifted() == Activeness::Active };
        if !overflows {
            self.combinations.insert(key, found);
        }
        found
    }

    fn number_activity(&mut self, combinations: &[EventSeries], facts: &mut Facts) {
        let batch = facts.batch;
        let mut dictionary = self.dictionary.write();
        dictionary.number_all(
            &batch.activity,
            |event| event.user,
            |event, user, is_new| {
                if is_new {
                    facts.new_users.push(NewUser {
                        number: user,
                        fingerprint: event.user,
                        id: PackedId::pack(batch.read(event.id)),
                    });
                }
                if !is_repeat(&self.is_repeat, event.insert_id) {
                    let Activity { second, combination, detail, .. } = *event;
                    add_activity(&mut facts.activity, user, second, combination, detail, combinations, &mut self.hours);
                }
            },
        );
    }

    fn number_visits(&mut self, combinations: &[EventSeries], facts: &mut Facts) {
        for visit in &facts.batch.visits {
            if is_repeat(&self.is_repeat, visit.insert_id) {
                continue;
            }
            let coupons = [coupon(visit.hashes[0]), coupon(visit.hashes[1]), coupon(visit.hashes[2])];
            let series = combinations[visit.combination as usize];
            let (hour, day) = self.hours.find(visit.second);
            facts.visits.push(
                VisitFact {
                    coupons,
                    page: visit.page,
                    series,
                    second: visit.second,
                    is_anonymous: visit.is_anonymous,
                    is_only_page: visit.is_only_page,
                    amount: visit.amount,
                    hour: hour as u32,
                    day: day as u32,
                },
                visit.combination,
            );
        }
    }

    fn number_flag<'b>(&mut self, switch: &'b FlagSwitch, now: Millis, facts: &mut Facts<'b>) {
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

    fn number_user<'b>(&mut self, id: PackedId<'b>, facts: &mut Facts<'b>) -> u32 {
        self.people.number_user(id.fingerprint(&self.hash_key), id, facts)
    }
}
