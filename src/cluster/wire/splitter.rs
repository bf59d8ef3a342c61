//! Writes shuffle records.

use std::sync::Arc;

use foldhash::HashMap;

use super::{FIRST_SHARD, FORMAT, Head, Item, shard_of_page};
use crate::codec;
use crate::event::imported::ImportId;
use crate::event::{
    Activity, Batch, Conventions, Counts, Detail, FlagSwitch, GuestActivity, HashKey, InsertId, Link, NamedPosition,
    Pace, PackedId, SideRef, StoreCommand, TraitOffer, Visit, hash_text,
};

/// Well under a broker's default limit of 1 MB.
const RECORD_BYTES: usize = 256 << 10;

/// A combination, with the number that the splitter knows it by.
#[derive(Clone, Copy)]
struct NumberedCombination<'a> {
    number: usize,
    spelling: &'a str,
}

#[derive(Clone, Default)]
struct OpenRecord {
    bytes: Vec<u8>,
    last_second: u32,
    /// By the splitter's number of a combination: its number here, plus one.
    numbers: Vec<u32>,
    combinations: u32,
    arrival: Option<(u32, Option<ImportId>)>,
    /// The splitter's count of the source record whose insert id stands last, or 0 for none.
    source_record: u64,
}

impl OpenRecord {
    fn push(&mut self, item: &Item) {
        if self.bytes.is_empty() {
            self.bytes.push(FORMAT);
        }
        codec::append(item, &mut self.bytes);
    }

    fn push_detail(&mut self, detail: &Detail, batch: &Batch) {
        let Detail { milli, is_visit, is_date_only, date_shift, .. } = *detail;
        if milli != 0 || is_visit || is_date_only || date_shift != 0 {
            self.push(&Item::Detail { milli, is_visit, is_date_only, date_shift, page: batch.read(detail.page) });
        }
        self.push_amount(detail.amount, batch);
    }

    fn push_amount(&mut self, amount: SideRef, batch: &Batch) {
        if let Some(index) = amount.index() {
            let amount = batch.amounts[index];
            self.push(&Item::Amount(amount.micros, batch.read(amount.currency)));
        }
    }

    /// The head of the next fact. Spells its combination out first, if this record has not had it yet.
    fn head(&mut self, second: u32, combination: NumberedCombination<'_>) -> Head {
        let NumberedCombination { number, spelling } = combination;
        if self.numbers.len() <= number {
            self.numbers.resize(number + 1, 0);
        }
        if self.numbers[number] == 0 {
            self.push(&Item::Combination(spelling));
            self.combinations += 1;
            self.numbers[number] = self.combinations;
        }
        let seconds_later = i64::from(second) - i64::from(self.last_second);
        self.last_second = second;
        Head { seconds_later, combination: self.numbers[number] - 1 }
    }
}

/// A record of a source that has an insert id.
struct SourceRecord {
    key: u64,
    id: InsertId,
}

/// Those of a batch that have not been added yet.
struct RemainingFacts<'a> {
    activity: &'a [Activity],
    guests: &'a [GuestActivity],
    visits: &'a [Visit],
    links: &'a [Link],
    offers: &'a [TraitOffer],
    flags: &'a [FlagSwitch],
}

fn take_while<'a, T>(rest: &mut &'a [T], is_taken: impl Fn(&T) -> bool) -> &'a [T] {
    let (taken, after) = rest.split_at(rest.iter().position(|item| !is_taken(item)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

/// Gathers the facts of many batches into few records.
pub struct Splitter {
    hash_key: HashKey,
    open: Vec<OpenRecord>,
    numbers: HashMap<Box<str>, usize>,
    pace: Pace,
    /// Those of all facts in the open records.
    conventions: Option<Arc<Conventions>>,
    /// Counts the source records with an insert id.
    source_records: u64,
    /// Records that are ready to send, each with its shard.
    pub full: Vec<(u32, Vec<u8>)>,
}

impl Splitter {
    pub fn new(hash_key: HashKey, shards: u32) -> Self {
        let open = vec![OpenRecord::default(); shards as usize];
        Self {
            hash_key,
            open,
            numbers: HashMap::default(),
            pace: Pace::Backlog,
            conventions: None,
            source_records: 0,
            full: Vec::new(),
        }
    }

    fn close(&mut self, shard: u32) {
        let mut record = std::mem::take(&mut self.open[shard as usize]);
        if !record.bytes.is_empty() {
            record.push(&Item::Pace(self.pace));
            if let Some(conventions) = &self.conventions {
                record.push(&Item::Conventions(conventions.clone()));
            }
            self.full.push((shard, record.bytes));
        }
    }

    /// Moves everything to `full`.
    pub fn close_all(&mut self) {
        for shard in 0..self.shards() {
            self.close(shard);
        }
        self.numbers.clear();
        self.pace = Pace::Backlog;
    }

    #[inline]
    fn record(&mut self, shard: u32) -> &mut OpenRecord {
        if self.open[shard as usize].bytes.len() >= RECORD_BYTES {
            self.close(shard);
        }
        &mut self.open[shard as usize]
    }

    pub fn add(&mut self, mut batch: Batch) {
        if batch.conventions.is_some() && batch.conventions != self.conventions {
            self.close_all();
            self.conventions = batch.conventions.take();
            // So that the first shard hears of them even if no fact follows.
            self.record(FIRST_SHARD).push(&Item::Pace(batch.pace));
        }
        self.pace = self.pace.min(batch.pace);
        self.add_facts(&batch);
        let command = batch.command.take();
        self.add_other_items(batch);
        if let Some(command) = command {
            self.add_command(&command);
        }
    }

    fn shards(&self) -> u32 {
        self.open.len() as u32
    }

    fn shard_of_id(&self, id: &str) -> u32 {
        self.hash_key.fingerprint(id).shard(self.shards())
    }

    #[inline]
    fn number_of(&mut self, spelling: &str) -> usize {
        if let Some(&known) = self.numbers.get(spelling) {
            return known;
        }
        let next = self.numbers.len();
        self.numbers.insert(spelling.into(), next);
        next
    }

    /// The facts of one record with an insert id stay together, so that a shard finds all of them new or all repeated.
    fn add_facts(&mut self, batch: &Batch) {
        let mut combinations = Vec::with_capacity(batch.combinations.len());
        for &text in &batch.combinations {
            let spelling = batch.read(text);
            combinations.push(NumberedCombination { number: self.number_of(spelling), spelling });
        }
        let mut rest = RemainingFacts {
            activity: &batch.activity,
            guests: &batch.guests,
            visits: &batch.visits,
            links: &batch.links,
            offers: &batch.offers,
            flags: &batch.flags,
        };
        for (index, insert_id) in batch.insert_ids.iter().enumerate() {
            self.add_next_facts(batch, &combinations, &mut rest, SideRef::default(), &mut None);
            // One that was taken out of the batch has left only what can be folded again.
            let mut source = insert_id.key.map(|key| SourceRecord { key, id: *insert_id });
            self.source_records += 1;
            self.add_next_facts(batch, &combinations, &mut rest, SideRef::to(index), &mut source);
        }
        self.add_next_facts(batch, &combinations, &mut rest, SideRef::default(), &mut None);
    }

    /// Adds the facts at the front of `rest` that refer to `insert_id`.
    fn add_next_facts(
        &mut self,
        batch: &Batch,
        combinations: &[NumberedCombination],
        rest: &mut RemainingFacts,
        insert_id: SideRef,
        source: &mut Option<SourceRecord>,
    ) {
        let shards = self.shards();
        for fact in take_while(&mut rest.activity, |fact| fact.insert_id == insert_id) {
            let record = self.record_for_fact(fact.user.shard(shards), source);
            let head = record.head(fact.second, combinations[fact.combination as usize]);
            record.push(&Item::Activity(head, PackedId::pack(batch.read(fact.id))));
            record.push_detail(&fact.detail, batch);
        }
        for fact in take_while(&mut rest.guests, |fact| fact.insert_id == insert_id) {
            let record = self.record_for_fact(fact.guest.shard(shards), source);
            let head = record.head(fact.second, combinations[fact.combination as usize]);
            record.push(&Item::Guest(head, fact.guest.into()));
            record.push_detail(&fact.detail, batch);
        }
        for visit in take_while(&mut rest.visits, |visit| visit.insert_id == insert_id) {
            let mut page = batch.read(visit.page);
            let of_page = shard_of_page(hash_text(page), shards);
            let visitor = visit.hashes[0];
            let shard = if visitor == 0 { of_page } else { shard_of_page(visitor, shards) };
            if !page.is_empty() && of_page != shard {
                let record = self.record_for_fact(of_page, source);
                let head = record.head(visit.second, combinations[visit.combination as usize]);
                record.push(&Item::PageView(head, std::mem::take(&mut page), visitor.to_le_bytes()));
            }
            let record = self.record_for_fact(shard, source);
            let head = record.head(visit.second, combinations[visit.combination as usize]);
            record.push(&Item::Visit(head, page, visit.hashes.map(u64::to_le_bytes).as_flattened()));
            if visit.is_anonymous {
                record.push(&Item::Anonymous);
                record.push_amount(visit.amount, batch);
            }
        }
        for link in take_while(&mut rest.links, |link| link.insert_id == insert_id) {
            let user = PackedId::pack(batch.read(link.user_id));
            let item = Item::Link { id: link.id.into(), is_alias: link.is_alias, user, at: link.at };
            self.record_for_fact(link.id.shard(shards), source).push(&item);
            if link.user.shard(shards) != link.id.shard(shards) {
                self.record_for_fact(link.user.shard(shards), source).push(&item);
            }
        }
        for offer in take_while(&mut rest.offers, |offer| offer.insert_id == insert_id) {
            let TraitOffer { subject, is_guest, name, at, .. } = *offer;
            let item = Item::Offer { subject: subject.into(), is_guest, name, value: batch.read(offer.value), at };
            self.record_for_fact(subject.shard(shards), source).push(&item);
        }
        for flag in take_while(&mut rest.flags, |flag| flag.insert_id == insert_id) {
            self.record_for_fact(self.shard_of_id(&flag.id), source).push(&Item::Flag(flag.clone()));
        }
    }

    /// The record that takes a fact of `source`, with the insert id of that before it.
    #[inline]
    fn record_for_fact(&mut self, shard: u32, source: &mut Option<SourceRecord>) -> &mut OpenRecord {
        let Some(SourceRecord { key, id }) = source else {
            let record = self.record(shard);
            if std::mem::take(&mut record.source_record) != 0 {
                record.push(&Item::NoInsertId);
            }
            return record;
        };
        let source_record = self.source_records;
        if self.open[shard as usize].source_record != source_record {
            let record = self.record(shard);
            if record.arrival != Some((id.arrived, id.import)) {
                record.arrival = Some((id.arrived, id.import));
                record.push(&Item::Arrival(id.arrived, id.import));
            }
            record.source_record = source_record;
            // The first shard to get a fact of it counts a repeat.
            let is_counted_here = std::mem::take(&mut id.is_counted_here);
            record.push(&Item::InsertId { key: key.to_le_bytes(), second: id.second, is_counted_here });
        }
        &mut self.open[shard as usize]
    }

    fn add_other_items(&mut self, mut batch: Batch) {
        batch.rejected.truncate(crate::limits::REJECTED_RECORDS);
        for rejected in &mut batch.rejected {
            rejected.redact();
        }
        for claim in batch.claims {
            let shard = self.shard_of_id(&claim.id);
            self.record(shard).push(&Item::Claim(claim));
        }
        for before in batch.counted_before {
            let shard = self.shard_of_id(&before.id);
            self.record(shard).push(&Item::CountedBefore(before));
        }
        if batch.counts != Counts::default() {
            self.record(FIRST_SHARD).push(&Item::Counts(batch.counts));
        }
        for rejected in batch.rejected {
            let user = rejected.user;
            let record = self.record(FIRST_SHARD);
            record.push(&Item::Rejected(rejected));
            if let Some(user) = user {
                record.push(&Item::RejectedUser(user));
            }
        }
        for NamedPosition { name, value } in batch.positions {
            self.record(FIRST_SHARD).push(&Item::Position(name, value));
        }
        for project in batch.projects {
            self.record(FIRST_SHARD).push(&Item::Project(project));
        }
        for handover in batch.handovers {
            // It may be as large as a record by itself.
            self.close(handover.shard);
            self.record(handover.shard).push(&Item::Handover(&handover.bytes));
        }
        for block in batch.imported {
            self.record(FIRST_SHARD).push(&Item::Imported(block));
        }
    }

    fn add_command(&mut self, command: &StoreCommand) {
        for shard in 0..self.shards() {
            // A command shares its record with no facts.
            self.close(shard);
            self.record(shard).push(&Item::StoreCommand(command.clone()));
            self.close(shard);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::wire::read;
    use crate::event::Activeness;

    #[test]
    fn a_busy_page_sends_its_shard_only_what_pages_need() {
        const SHARDS: usize = 4;
        let mut random = fastrand::Rng::with_seed(1);
        let mut batch = Batch::default();
        batch.begin_combination("visit", Activeness::Active);
        for number in 0..8000 {
            let page = if number % 2 == 0 { batch.keep("/") } else { batch.keep(&format!("/{number}")) };
            batch.visits.push(Visit { hashes: [random.u64(1..), 0, 0], page, ..Visit::default() });
        }
        let hash_key = HashKey::random();
        let mut splitter = Splitter::new(hash_key, SHARDS as u32);
        splitter.add(batch);
        splitter.close_all();

        let mut whole_visits = [0; SHARDS];
        let mut busy_views = [0; SHARDS];
        for (shard, record) in &splitter.full {
            let part = read(record, &hash_key).unwrap();
            for visit in &part.visits {
                whole_visits[*shard as usize] += usize::from(!visit.is_only_page);
                busy_views[*shard as usize] += usize::from(part.read(visit.page) == "/");
            }
        }
        assert_eq!(whole_visits.iter().sum::<usize>(), 8000);
        assert!(whole_visits.iter().all(|visits| (1800..2200).contains(visits)), "{whole_visits:?}");
        busy_views.sort_unstable();
        assert_eq!(busy_views, [0, 0, 0, 4000]);
    }
}
