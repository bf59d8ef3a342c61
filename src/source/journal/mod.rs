//! `kafka.journal_topic`: what came over HTTP and would otherwise live only in the store.
//!
//! # Why each entry counts once, and a rebuild gives the same reward ids
//!
//! - An entry is in the journal before it is committed or acknowledged. The journal is also read like any topic, so a
//!   crash in between loses nothing, and a standby gets it too.
//! - The writer thus applies it twice. A check-in has an insert id, and all else changes nothing the second time.
//! - When a store first has a journal, and after each change of its rules, it writes there those rules, what they
//!   have counted, and its erasures.
//! - A new store takes its key from the journal, and reads those three kinds of entries before any event.

mod entry;

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use uuid::Uuid;

pub use entry::{Applied, Entry};

use crate::error::{Result, invalid, unavailable};
use crate::event::{Batch, CountedBefore, HashKey, NamedPosition};
use crate::kafka::{Admin, Appender, Cursor, Fetcher, Log, Message, Probe};
use crate::rewards::RuleBook;
use crate::settings::Kafka;
use crate::shard::OpenShard;
use crate::store::Snapshot;
use entry::Record;

const ENTRIES_AT_ONCE: usize = 4096;
const WAIT: Duration = Duration::from_secs(10);

pub struct Journal {
    kafka: Kafka,
    pub topic: String,
    key: HashKey,
    /// Made for the first entry, as most commands write none.
    appender: OnceLock<Appender>,
}

/// Creates the topic if it is missing.
fn find_log(kafka: &Kafka, topic: &str) -> Result<Log> {
    let probe = Probe::new(kafka, topic)?;
    let mut log = probe.log();
    if let Err(first) = &log {
        let created = Admin::new(kafka)?.create_topic(topic, 1, &[("retention.ms", "-1"), ("retention.bytes", "-1")]);
        created.map_err(|error| error.about(first))?;
    }
    // A new topic takes a moment to get its leader.
    let deadline = Instant::now() + WAIT;
    while !log.as_ref().is_ok_and(Log::has_all_leaders) && Instant::now() < deadline {
        std::thread::sleep(WAIT / 100);
        log = probe.log();
    }
    log
}

/// Shows `each` the records that the journal has now, some at a time, for as long as it says to go on.
fn scan(kafka: &Kafka, topic: &str, mut each: impl FnMut(&[Message]) -> Result<bool>) -> Result<()> {
    let log = find_log(kafka, topic)?;
    let offsets = log.offsets_of(0).ok_or_else(|| unavailable("it has no leader"))?;
    if offsets.start > 0 {
        tracing::warn!(topic, "the journal has lost its first {} records; give it retention.ms=-1", offsets.start);
    }
    let fetcher = Fetcher::new(kafka, "16384")?;
    let mut stream = fetcher.start(topic, &log.topic_id, &BTreeMap::from([(0, Cursor::at(offsets.start))]))?;
    let mut next = offsets.start;
    let mut last_moved = Instant::now();
    while next < offsets.end {
        let fetched = stream.next(ENTRIES_AT_ONCE, WAIT / 100)?;
        if !fetched.records.is_empty() && !each(&fetched.records)? {
            break;
        }
        if let Some(cursor) = fetched.cursors.get(&0).filter(|cursor| cursor.offset > next) {
            next = cursor.offset;
            last_moved = Instant::now();
        } else if last_moved.elapsed() > WAIT {
            return Err(unavailable("its records did not arrive"));
        }
    }
    Ok(())
}

impl Journal {
    pub fn new(kafka: &Kafka, key: HashKey) -> Option<Self> {
        Some(Self { kafka: kafka.clone(), topic: kafka.journal_topic.clone()?, key, appender: OnceLock::new() })
    }

    fn about(topic: &str) -> impl Fn(crate::error::Error) -> crate::error::Error {
        move |error| error.about(format!("kafka.journal_topic {topic}"))
    }

    /// An id of its own, and the journal's key. `None` without a journal, or with an empty one.
    pub fn identity_for_new_store(kafka: &Kafka) -> Result<Option<(Uuid, HashKey)>> {
        let Some(topic) = &kafka.journal_topic else { return Ok(None) };
        let mut identity = None;
        scan(kafka, topic, |records| {
            identity = Some((Uuid::new_v4(), Record::read(records[0].payload(), records[0].offset())?.key));
            Ok(false)
        })
        .map_err(Self::about(topic))?;
        Ok(identity)
    }

    pub fn read(records: &[Message], key: HashKey) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for message in records {
            let record = Record::read(message.payload(), message.offset())?;
            // Of two new stores that start on an empty journal at once, the one that wrote first goes on.
            if record.key == key || message.offset() == 0 {
                entries.push(record.entry_for(key)?);
            }
        }
        Ok(entries)
    }

    /// Waits until Kafka has them.
    pub fn write(&self, entries: &[Entry]) -> Result<()> {
        for some in entries.chunks(ENTRIES_AT_ONCE) {
            let encode = |entry| serde_json::to_vec(&Record { key: self.key, entry }).expect("plain data encodes");
            let values: Vec<_> = some.iter().map(encode).collect();
            self.appender()?.append(&self.topic, &values).map_err(Self::about(&self.topic))?;
        }
        Ok(())
    }

    fn appender(&self) -> Result<&Appender> {
        if let Some(appender) = self.appender.get() {
            return Ok(appender);
        }
        // Nobody would apply its entries.
        if Self::identity_for_new_store(&self.kafka)?.is_some_and(|(_, key)| key != self.key) {
            return Err(Self::about(&self.topic)(invalid("it is another store's journal")));
        }
        let appender = Appender::new(&self.kafka)?;
        Ok(self.appender.get_or_init(|| appender))
    }

    /// What a store notes once it has done `step` with this journal.
    fn note(&self, step: &str) -> NamedPosition {
        NamedPosition { name: format!("journal:{step}:{}", self.topic).into(), value: Vec::new() }
    }

    pub fn was_restored_into(&self, first_shard: &Snapshot) -> Result<bool> {
        Ok(first_shard.position(&self.note("restored").name)?.is_some())
    }

    /// Commits the rules, what they had counted and the erasures, and returns the newest rules.
    pub fn restore(&self, commit: &dyn Fn(Batch) -> Result<()>) -> Result<Restored> {
        let mut restored = Restored::default();
        scan(&self.kafka, &self.topic, |records| {
            let mut applied = Applied::default();
            for entry in Self::read(records, self.key)? {
                match &entry {
                    Entry::Rules(book) if book.version > restored.book.version => restored.book = book.clone(),
                    Entry::Rules(_) => {}
                    _ => restored.has_users = true,
                }
                if !matches!(entry, Entry::Flags { .. }) {
                    applied.add(entry, 0);
                }
            }
            for command in applied.commands {
                commit(Batch::of(command))?;
            }
            commit(applied.batch)?;
            Ok(true)
        })
        .map_err(Self::about(&self.topic))?;
        commit(Batch { positions: vec![self.note("restored")], ..Batch::default() })?;
        Ok(restored)
    }

    /// Writes what the shard has, once for each change of the rules.
    pub fn seed(&self, open_shard: &OpenShard) -> Result<()> {
        let snapshot = open_shard.snapshot();
        let rewards = &snapshot.metadata.rewards;
        let note = self.note(&format!("seeded with rules {}", rewards.book.version));
        if rewards.awaits_first_rules || !rewards.backlog.is_empty() || snapshot.position(&note.name)?.is_some() {
            return Ok(());
        }
        self.write(&[Entry::Rules(rewards.book.clone())])?;
        self.write(&Vec::from_iter(snapshot.erased_fingerprints()?.into_iter().map(Entry::Erasure)))?;
        for rule in rewards.book.rules.iter().map(|rule| rule.reward.key()) {
            let mut records = Vec::new();
            let write = |records: &mut Vec<(u32, _)>| {
                let mut entries = Vec::new();
                let numbers: Vec<u32> = records.iter().map(|&(user, _)| user).collect();
                let mut records = records.drain(..);
                snapshot.ids(numbers.into_iter(), |_, id| {
                    let (_, counted) = records.next().expect("there is one for each number");
                    entries
                        .extend(id.with_text(|id| Entry::Counted(CountedBefore { id: id.into(), rule, counted })).ok());
                    Ok(())
                })?;
                self.write(&entries)
            };
            snapshot.scan_counted(rule, |user, counted| {
                records.push((user, counted));
                if records.len() < ENTRIES_AT_ONCE { Ok(()) } else { write(&mut records) }
            })?;
            write(&mut records)?;
        }
        open_shard.commit(Batch { positions: vec![note], ..Batch::default() }).map(drop)
    }
}

#[derive(Default)]
pub struct Restored {
    pub book: RuleBook,
    /// The store that wrote the journal was not empty.
    pub has_users: bool,
}
