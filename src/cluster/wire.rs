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
    Activeness, Activity, Batch, Claim, Combination, Conventions, Counts, Fingerprint, FlagSwitch, HashKey,
    NamedPosition, Pace, PackedId, Project, Rejected, StoreCommand, Visit, clean_page, hash_text,
};
use crate::store::migration::upgraded_position;

const FORMAT: u8 = 2;
/// Well under a broker's default limit of 1 MB.
const RECORD_BYTES: usize = 256 << 10;
/// The shard that keeps what belongs to no user or page: counts, rejected records and positions.
pub const FIRST_SHARD: u32 = 0;

pub fn shard_of_user(user: Fingerprint, shards: u32) -> u32 {
    // The dictionary uses the other bits.
    (user.0[1] >> 32) as u32 % shards
}

pub fn shard_of_page(page_hash: u64, shards: u32) -> u32 {
    // The buckets use the other bits.
    page_hash as u32 % shards
}

/// What every fact starts with.
#[derive(Serialize, Deserialize)]
struct Head {
    /// Since the fact before it in the record, as a small number takes fewer bytes.
    seconds_later: i64,
    /// Its number within the record.
    combination: u32,
}

/// A combination, with the number that the splitter knows it by.
#[derive(Clone, Copy)]
struct NumberedCombination<'a> {
    number: usize,
    spelling: &'a str,
}

/// A variant is stored as its place in this list, so new ones go last.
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
    StoreCommand(StoreCommand),
    Pace(Pace),
    // Format 1 has none of these.
    Conventions(Arc<Conventions>),
    Project(Project),
    Imported(ImportedBlock),
    /// Whose the rejected record before it is.
    RejectedUser(Fingerprint),
}

#[derive(Clone, Default)]
struct OpenRecord {
    bytes: Vec<u8>,
    last_second: u32,
    /// By the splitter's number of a combination: its number here, plus one.
    numbers: Vec<u32>,
    combinations: u32,
}

impl OpenRecord {
    fn push(&mut self, item: &Item) {
        if self.bytes.is_empty() {
            self.bytes.push(FORMAT);
        }
        codec::append(item, &mut self.bytes);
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

/// Gathers the facts of many batches into few records.
pub struct Splitter {
    hash_key: HashKey,
    open: Vec<OpenRecord>,
    numbers: HashMap<Box<str>, usize>,
    pace: Pace,
    /// Those of all facts in the open records.
    conventions: Option<Arc<Conventions>>,
    /// Records that are ready to send, each with its shard.
    pub full: Vec<(u32, Vec<u8>)>,
}

impl Splitter {
    pub fn new(hash_key: HashKey, shards: u32) -> Self {
        let open = vec![OpenRecord::default(); shards as usize];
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
        self.add_activity_and_visits(&batch);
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
        shard_of_user(self.hash_key.fingerprint(id), self.shards())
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

    fn add_activity_and_visits(&mut self, batch: &Batch) {
        let shards = self.shards();
        let mut combinations = Vec::with_capacity(batch.combinations.len());
        for &text in &batch.combinations {
            let spelling = batch.read(text);
            combinations.push(NumberedCombination { number: self.number_of(spelling), spelling });
        }
        for fact in &batch.activity {
            let record = self.record(shard_of_user(fact.user, shards));
            let head = record.head(fact.second, combinations[fact.combination as usize]);
            record.push(&Item::Activity(head, PackedId::pack(batch.read(fact.id))));
        }
        for visit in &batch.visits {
            let page = batch.read(visit.page);
            let hash = if page.is_empty() { visit.hashes[0] } else { hash_text(page) };
            let record = self.record(shard_of_page(hash, shards));
            let head = record.head(visit.second, combinations[visit.combination as usize]);
            record.push(&Item::Visit(head, page, visit.hashes.map(u64::to_le_bytes).as_flattened()));
        }
    }

    fn add_other_items(&mut self, mut batch: Batch) {
        batch.rejected.truncate(crate::limits::REJECTED_RECORDS);
        for rejected in &mut batch.rejected {
            rejected.redact();
        }
        for flag in batch.flags {
            let shard = self.shard_of_id(&flag.id);
            self.record(shard).push(&Item::Flag(flag));
        }
        for claim in batch.claims {
            let shard = self.shard_of_id(&claim.id);
            self.record(shard).push(&Item::Claim(claim));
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
        for block in batch.imported {
            self.record(FIRST_SHARD).push(&Item::Imported(block));
        }
    }

    fn add_command(&mut self, command: &StoreCommand) {
        for shard in 0..self.shards() {
            // Only the user's own shard and the first shard hold anything to erase.
            if let StoreCommand::Erase(id) = command
                && shard != FIRST_SHARD
                && shard != self.shard_of_id(id)
            {
                continue;
            }
            // A command shares its record with no facts.
            self.close(shard);
            self.record(shard).push(&Item::StoreCommand(command.clone()));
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
    for NamedPosition { name, value } in &mut batch.positions {
        *value = upgraded_position(name, std::mem::take(value));
    }
    batch
}

impl Head {
    /// The fact's own second, if both it and the fact's combination can be right.
    #[inline]
    fn checked_second(&self, last_second: u32, batch: &Batch) -> Result<u32> {
        let is_combination_known = (self.combination as usize) < batch.combinations.len();
        match u32::try_from(self.seconds_later.saturating_add(i64::from(last_second))) {
            Ok(second) if is_combination_known => Ok(second),
            _ => Err(damaged("a fact in a shuffle record")),
        }
    }
}

fn read_items(mut rest: &[u8], hash_key: &HashKey) -> Result<Batch> {
    let mut batch = Batch::default();
    batch.text.reserve(rest.len() * 2);
    let mut second = 0;
    while !rest.is_empty() {
        let (item, after) = postcard::take_from_bytes(rest).map_err(damaged)?;
        rest = after;
        match item {
            Item::Combination(spelling) if Activeness::of(spelling).is_none() => {
                return Err(damaged("a shuffled combination"));
            }
            Item::Combination(spelling) => {
                let text = batch.keep(spelling);
                batch.combinations.push(text);
            }
            Item::Activity(head, id) => {
                second = head.checked_second(second, &batch)?;
                let kept = id.with_text(|id| (hash_key.fingerprint(id), batch.keep(id)));
                let (user, id) = kept.map_err(|_| damaged("a shuffled fact without an id"))?;
                batch.activity.push(Activity { user, id, second, combination: head.combination });
            }
            Item::Visit(head, page, hashes) => {
                second = head.checked_second(second, &batch)?;
                let hashes = <[[u8; 8]; 3]>::try_from(hashes.as_chunks().0).map_err(damaged)?.map(u64::from_le_bytes);
                let page = batch.keep(page);
                batch.visits.push(Visit { hashes, page, second, combination: head.combination });
            }
            Item::Flag(flag) => batch.flags.push(flag),
            Item::Claim(claim) => batch.claims.push(claim),
            Item::Counts(counts) => batch.counts.add(&counts),
            Item::Rejected(record) => batch.rejected.push(record),
            Item::Position(name, value) => batch.positions.push(NamedPosition { name, value }),
            Item::StoreCommand(command) => batch.command = Some(command),
            Item::Pace(pace) => batch.pace = pace,
            Item::Conventions(conventions) => batch.conventions = Some(conventions),
            Item::Project(project) => {
                batch.projects.insert(project);
            }
            Item::Imported(block) => batch.imported.push(block),
            Item::RejectedUser(user) => {
                let record = batch.rejected.last_mut().ok_or_else(|| damaged("a user of no record"))?;
                record.user = Some(user);
            }
        }
    }
    Ok(batch)
}
