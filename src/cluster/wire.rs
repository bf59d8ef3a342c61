//! Batches as records of the shuffle topic. User facts go to the user's shard and visits to the page's.
//!
//! A record is a format byte and then items end to end. It stands alone, so a shard can start at any offset.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::codec;
use crate::error::{Result, damaged};
use crate::event::imported::ImportedBlock;
use crate::event::{
    Activeness, Activity, Batch, Claim, Combination, Command, Conventions, Counts, Fingerprint, FlagSwitch, HashKey,
    Pace, PackedId, Project, Rejected, Visit, clean_page, hash_text,
};
use crate::store::migration::upgraded_position;

const FORMAT: u8 = 2;
/// Well under a broker's default limit of 1 MB.
const RECORD_BYTES: usize = 256 << 10;
/// The shard that keeps what belongs to no user or page: counts, rejected records and positions.
pub const KEEPER: u32 = 0;

pub fn shard_of_user(user: Fingerprint, shards: u32) -> u32 {
    // The dictionary uses the other bits.
    (user.0[1] >> 32) as u32 % shards
}

pub fn shard_of_page(page_hash: u64, shards: u32) -> u32 {
    // The buckets use the other bits.
    page_hash as u32 % shards
}

/// A fact's second, as the difference from the fact before, and its combination's number within the record.
type Head = (i64, u32);

#[derive(Serialize, Deserialize)]
enum Item<'a> {
    Combination(&'a str),
    Activity(Head, PackedId<'a>),
    Visit(Head, &'a str, #[serde(serialize_with = "codec::as_bytes")] &'a [u8]),
    Flag(FlagSwitch),
    Claim(Claim),
    Counts(Counts),
    Rejected(Rejected),
    Position(Vec<u8>, Vec<u8>),
    Command(Command),
    Pace(Pace),
    // Format 1 has none of these.
    Conventions(Arc<Conventions>),
    Project(Project),
    Imported(ImportedBlock),
    /// Whose the rejected record before it is.
    RejectedUser(Fingerprint),
}

#[derive(Clone, Default)]
struct Record {
    bytes: Vec<u8>,
    second: u32,
    /// By the splitter's number of a combination: its number here, plus one.
    numbers: Vec<u32>,
    combinations: u32,
}

impl Record {
    fn push(&mut self, item: &Item) {
        if self.bytes.is_empty() {
            self.bytes.push(FORMAT);
        }
        codec::append(item, &mut self.bytes);
    }

    fn head(&mut self, second: u32, (number, spelling): (usize, &str)) -> Head {
        if self.numbers.len() <= number {
            self.numbers.resize(number + 1, 0);
        }
        if self.numbers[number] == 0 {
            self.push(&Item::Combination(spelling));
            self.combinations += 1;
            self.numbers[number] = self.combinations;
        }
        (i64::from(second) - i64::from(std::mem::replace(&mut self.second, second)), self.numbers[number] - 1)
    }
}

/// Gathers the facts of many batches into few records.
pub struct Splitter {
    hash_key: HashKey,
    open: Vec<Record>,
    numbers: HashMap<Box<str>, usize>,
    pace: Pace,
    /// Those of all facts in the open records.
    conventions: Option<Arc<Conventions>>,
    /// Records that are ready to send, each with its shard.
    pub full: Vec<(u32, Vec<u8>)>,
}

impl Splitter {
    pub fn new(hash_key: HashKey, shards: u32) -> Self {
        let open = vec![Record::default(); shards as usize];
        Self { hash_key, open, numbers: HashMap::default(), pace: Pace::Backlog, conventions: None, full: Vec::new() }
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
        (0..self.open.len() as u32).for_each(|shard| self.close(shard));
        self.numbers.clear();
        self.pace = Pace::Backlog;
    }

    #[inline]
    fn record(&mut self, shard: u32) -> &mut Record {
        if self.open[shard as usize].bytes.len() >= RECORD_BYTES {
            self.close(shard);
        }
        &mut self.open[shard as usize]
    }

    pub fn add(&mut self, mut batch: Batch) {
        let shards = self.open.len() as u32;
        if batch.conventions.is_some() && batch.conventions != self.conventions {
            self.close_all();
            self.conventions = batch.conventions.take();
            // So that the keeper hears of them even if no fact follows.
            self.record(KEEPER).push(&Item::Pace(batch.pace));
        }
        self.pace = self.pace.min(batch.pace);
        let number = |&text| {
            let (spelling, next) = (batch.read(text), self.numbers.len());
            let known = self.numbers.get(spelling).copied();
            (known.unwrap_or_else(|| *self.numbers.entry(spelling.into()).or_insert(next)), spelling)
        };
        let combinations: Vec<_> = batch.combinations.iter().map(number).collect();
        for fact in &batch.activity {
            let record = self.record(shard_of_user(fact.user, shards));
            let head = record.head(fact.second, combinations[fact.combination as usize]);
            record.push(&Item::Activity(head, PackedId::pack(batch.read(fact.id))));
        }
        for visit in &batch.visits {
            let page = batch.read(visit.page);
            let record =
                self.record(shard_of_page(if page.is_empty() { visit.hashes[0] } else { hash_text(page) }, shards));
            let head = record.head(visit.second, combinations[visit.combination as usize]);
            record.push(&Item::Visit(head, page, visit.hashes.map(u64::to_le_bytes).as_flattened()));
        }

        let hash_key = self.hash_key;
        let home = |id: &str| shard_of_user(hash_key.fingerprint(id), shards);
        batch.rejected.truncate(crate::limits::REJECTED_RECORDS);
        batch.rejected.iter_mut().for_each(Rejected::redact);
        for flag in batch.flags {
            self.record(home(&flag.id)).push(&Item::Flag(flag));
        }
        for claim in batch.claims {
            self.record(home(&claim.id)).push(&Item::Claim(claim));
        }
        if batch.counts != Counts::default() {
            self.record(KEEPER).push(&Item::Counts(batch.counts));
        }
        for rejected in batch.rejected {
            let (record, user) = (self.record(KEEPER), rejected.user);
            record.push(&Item::Rejected(rejected));
            if let Some(user) = user {
                record.push(&Item::RejectedUser(user));
            }
        }
        let for_keeper = (batch.positions.into_iter().map(|(name, value)| Item::Position(name, value)))
            .chain(batch.projects.into_iter().map(Item::Project))
            .chain(batch.imported.into_iter().map(Item::Imported));
        for item in for_keeper {
            self.record(KEEPER).push(&item);
        }

        let Some(command) = batch.command else { return };
        let concerns = |shard: &u32| !matches!(&command, Command::Erase(id) if *shard != KEEPER && *shard != home(id));
        for shard in (0..shards).filter(concerns) {
            // A command shares its record with no facts.
            self.close(shard);
            self.record(shard).push(&Item::Command(command.clone()));
            self.close(shard);
        }
    }
}

pub fn read(record: &[u8], hash_key: &HashKey) -> Result<Batch> {
    match record {
        [FORMAT, items @ ..] => read_items(items, hash_key),
        [1, items @ ..] => read_items(items, hash_key).map(upgraded),
        _ => Err(damaged("a shuffle record of another format")),
    }
}

/// A batch of format 1, as the migration would have left it.
fn upgraded(mut batch: Batch) -> Batch {
    for spelling in std::mem::take(&mut batch.combinations) {
        let clean = Combination::parse(batch.read(spelling)).cleaned();
        let values = clean.values.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        batch.spell(&clean.event, clean.activeness, values);
    }
    for index in 0..batch.visits.len() {
        let old_name = batch.read(batch.visits[index].page);
        let name = clean_page(old_name).into_owned();
        if name != old_name {
            batch.visits[index].page = batch.keep(&name);
            batch.has_renamed_pages = true;
        }
    }
    for (name, value) in &mut batch.positions {
        *value = upgraded_position(name, std::mem::take(value));
    }
    batch
}

fn read_items(mut rest: &[u8], hash_key: &HashKey) -> Result<Batch> {
    let (mut batch, mut last_second) = (Batch::default(), 0);
    batch.text.reserve(rest.len() * 2);
    let mut place = |(difference, combination): Head, batch: &Batch| {
        last_second = difference.saturating_add(last_second);
        let second = u32::try_from(last_second).ok().filter(|_| (combination as usize) < batch.combinations.len());
        second.map(|second| (second, combination)).ok_or_else(|| damaged("a fact in a shuffle record"))
    };
    while !rest.is_empty() {
        let item;
        (item, rest) = postcard::take_from_bytes(rest).map_err(damaged)?;
        match item {
            Item::Combination(spelling) if Activeness::of(spelling).is_none() => {
                return Err(damaged("a shuffled combination"));
            }
            Item::Combination(spelling) => {
                let text = batch.keep(spelling);
                batch.combinations.push(text);
            }
            Item::Activity(head, id) => {
                let (second, combination) = place(head, &batch)?;
                let kept = id.with_text(|id| (hash_key.fingerprint(id), batch.keep(id)));
                let (user, id) = kept.map_err(|_| damaged("a shuffled fact without an id"))?;
                batch.activity.push(Activity { user, id, second, combination });
            }
            Item::Visit(head, page, hashes) => {
                let (second, combination) = place(head, &batch)?;
                let hashes = <[[u8; 8]; 3]>::try_from(hashes.as_chunks().0).map_err(damaged)?.map(u64::from_le_bytes);
                let page = batch.keep(page);
                batch.visits.push(Visit { hashes, page, second, combination });
            }
            Item::Flag(flag) => batch.flags.push(flag),
            Item::Claim(claim) => batch.claims.push(claim),
            Item::Counts(counts) => batch.counts.add(&counts),
            Item::Rejected(record) => batch.rejected.push(record),
            Item::Position(name, value) => batch.positions.push((name, value)),
            Item::Command(command) => batch.command = Some(command),
            Item::Pace(pace) => batch.pace = pace,
            Item::Conventions(conventions) => batch.conventions = Some(conventions),
            Item::Project(project) => drop(batch.projects.insert(project)),
            Item::Imported(block) => batch.imported.push(block),
            Item::RejectedUser(user) => {
                batch.rejected.last_mut().ok_or_else(|| damaged("a user of no record"))?.user = Some(user)
            }
        }
    }
    Ok(batch)
}
