//! This process's store and sources, and the operations on them. A command runs the same operation whether it
//! opened the store itself or asks the server that holds it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::calendar::date_of;
use crate::cluster::Cluster;
use crate::error::{Kind, Result, invalid};
use crate::event::{Batch, StoreCommand, canonical_id};
use crate::query::erasures::read_fingerprint;
use crate::query::known_dates::Bits;
use crate::query::records::KnowsId;
use crate::query::user::UserAnswer;
use crate::settings::Settings;
use crate::shard::{BitCounts, CheckIn, CheckInRequest, LeftOut, Service};
use crate::source::journal::{Entry, Journal};
use crate::source::kafka::{AtGap, Topic};
use crate::source::settle_rules;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Forget {
        from: String,
        to: String,
    },
    Erase {
        id: String,
        /// Even if the store has never seen it.
        unknown: bool,
    },
    /// Lines of `tallyfold erasures`.
    EraseListed(Vec<String>),
    /// To a folder on the server's machine.
    Backup(PathBuf),
    Check,
    AcceptGap {
        topic: String,
        keep_offsets: bool,
    },
    ClusterStatus,
    ClusterApply,
}

pub struct Node {
    pub settings: Settings,
    pub service: Service,
    pub topics: Vec<Arc<Topic>>,
    pub cluster: Option<Arc<Cluster>>,
    pub journal: Option<Journal>,
    /// Held while bits are added, so that two imports do not both find one new.
    bits_lock: parking_lot::Mutex<()>,
}

impl Node {
    pub fn new(settings: Settings, service: Service, cluster: Option<Arc<Cluster>>) -> Self {
        let journal = Journal::new(&settings.kafka, service.schema.hash_key);
        Self { settings, service, topics: Vec::new(), cluster, journal, bits_lock: Default::default() }
    }

    /// For `serve` and `import`. A cluster does this when it agrees on its settings.
    pub fn settle_rules(&self) -> Result<()> {
        let Some(open_shard) = self.service.shards.first_shard().filter(|_| self.cluster.is_none()) else {
            return Ok(());
        };
        let today = self.service.schema.calendar.day_at(self.service.clock.seconds());
        let commit = |batch| open_shard.commit(batch).map(drop);
        settle_rules(&open_shard.snapshot(), self.settings.rewards.as_deref(), today, self.journal.as_ref(), &commit)?;
        if !open_shard.snapshot().metadata.rewards.backlog.is_empty() {
            commit(Batch::default())?;
        }
        self.seed_journal()
    }

    pub fn seed_journal(&self) -> Result<()> {
        let Some(journal) = &self.journal else { return Ok(()) };
        for open_shard in self
            .cluster
            .as_ref()
            .map_or_else(|| self.service.shards.local(), |cluster| cluster.serving().into_values().collect())
        {
            journal.seed(&open_shard)?;
        }
        Ok(())
    }

    fn write_journal(&self, entries: &[Entry]) -> Result<()> {
        self.journal.as_ref().map_or(Ok(()), |journal| journal.write(entries))
    }

    pub fn check_in(&self, request: &CheckInRequest) -> Result<UserAnswer> {
        let write = |check_in: &CheckIn| self.write_journal(&[Entry::CheckIn(check_in.clone())]);
        self.service.check_in(request, self.journal.as_ref().map(|_| &write as _))
    }

    /// For records that came over HTTP.
    pub fn ingest(&self, batch: Batch) -> Result<LeftOut> {
        if self.journal.is_some() && !batch.flags.is_empty() {
            self.service.disk.check()?;
            self.write_journal(&Entry::of_flags(&batch))?;
        }
        self.service.ingest(batch)
    }

    pub fn add_bits(&self, bits: Bits, is_dry_run: bool) -> Result<BitCounts> {
        let _alone = self.bits_lock.lock();
        let context = self.service.context()?;
        let book = &context.metadata.rewards.book;
        // Rules that this command would bring are looked at first, as the store would remember them.
        let next = match self.cluster {
            None => book.next(self.settings.rewards.as_deref(), context.metadata.circumstances(context.today()))?,
            Some(_) => None,
        };
        let is_unsettled = next.is_some() || (self.cluster.is_none() && self.journal.is_some());
        if is_unsettled && !is_dry_run {
            if let Some(next) = &next {
                self.service.add_bits(bits.clone(), next, true)?;
            }
            self.settle_rules()?;
            return self.service.add_bits(bits, &self.service.context()?.metadata.rewards.book, false);
        }
        self.service.add_bits(bits, next.as_ref().unwrap_or(book), is_dry_run)
    }

    fn erase_listed(&self, lines: &[String]) -> Result<String> {
        let mut users = Vec::new();
        for line in lines {
            users.push(
                read_fingerprint(line, &self.service.schema.hash_key)
                    .map_err(|error| error.about(format!("{line:.60}")))?,
            );
        }
        self.write_journal(&Vec::from_iter(users.iter().copied().map(Entry::Erasure)))?;
        for &user in &users {
            self.service.run(StoreCommand::EraseAgain { user, is_last: false })?;
        }
        Ok(format!("applied {} erasures", users.len()))
    }

    fn require_cluster(&self) -> Result<&Cluster> {
        self.cluster.as_deref().ok_or_else(|| invalid("this is one machine, not a cluster"))
    }

    fn erase(&self, id: &str, even_if_unknown: bool) -> Result<()> {
        if id.is_empty() || id.len() > crate::limits::NAME_BYTES {
            return Err(invalid(format!("id: it must have 1 to {} bytes", crate::limits::NAME_BYTES)));
        }
        if !even_if_unknown && !self.service.ask::<KnowsId>(&id.into())? {
            return Err(Kind::NotFound.error(
                "the id is unknown, so nothing was erased. To keep it out of the store for ever, add --unknown (or ?unknown=true)",
            ));
        }
        self.write_journal(&[Entry::Erasure(self.service.schema.hash_key.fingerprint(id))])?;
        self.service.run(StoreCommand::Erase(id.into()))
    }

    fn forget(&self, from: &str, to: &str) -> Result<String> {
        let context = self.service.context()?;
        let days = context.calendar().parse_bounds(Some(from), Some(to), context.today())?;
        self.service.run(StoreCommand::Forget(days))?;
        Ok(format!("forgot {} to {}", date_of(days.first), date_of(days.last)))
    }

    fn back_up(&self, folder: &Path) -> Result<String> {
        if self.settings.cluster.is_some() {
            return Err(invalid("a cluster's backups are its checkpoints; copy cluster.checkpoints"));
        }
        self.service.shards.local()[0].snapshot().store.back_up(folder)?;
        self.settings.remember(folder)?;
        Ok(format!("backed up to {}", folder.display()))
    }

    fn check(&self) -> Result<String> {
        let mut keys = 0;
        let mut bytes = 0;
        for shard in self.service.shards.local() {
            let checked = shard.snapshot().check()?;
            keys += checked.keys;
            bytes += checked.bytes;
        }
        Ok(format!("the store is sound: {keys} keys, {bytes} bytes"))
    }

    fn accept_gap(&self, name: &str, keep_offsets: bool) -> Result<String> {
        let Some(topic) = self.topics.iter().find(|topic| topic.name == name) else {
            return Err(invalid(format!("{name:?} is not a topic that is read")));
        };
        if keep_offsets {
            topic.accept_gap(AtGap::KeepOffsets)?;
            return Ok("going on at the stored offsets".into());
        }
        Ok(format!("accepted that {}", topic.accept_gap(AtGap::Skip)?))
    }

    /// Returns what was done as a sentence, or a status as rows.
    pub fn perform(&self, operation: &Operation) -> Result<serde_json::Value> {
        let done = match operation {
            Operation::ClusterStatus => return self.require_cluster()?.status(),
            Operation::ClusterApply => {
                self.service.run(StoreCommand::Reshape(self.require_cluster()?.own_agreement()))?;
                "this node's settings are now the cluster's".into()
            }
            Operation::Forget { from, to } => self.forget(from, to)?,
            Operation::Erase { id, unknown } => {
                self.erase(canonical_id(id), *unknown)?;
                "erased".into()
            }
            Operation::EraseListed(lines) => self.erase_listed(lines)?,
            Operation::Backup(folder) => self.back_up(folder)?,
            Operation::Check => self.check()?,
            Operation::AcceptGap { topic, keep_offsets } => self.accept_gap(topic, *keep_offsets)?,
        };
        Ok(done.into())
    }
}
