//! This process's store and sources, and the operations on them. A command runs the same operation whether it
//! opened the store itself or asks the server that holds it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::calendar::date_of;
use crate::cluster::Cluster;
use crate::error::{Kind, Result, invalid};
use crate::event::{StoreCommand, canonical_id};
use crate::query::records::KnowsId;
use crate::settings::Settings;
use crate::shard::Service;
use crate::source::kafka::{AtGap, Topic};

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
}

impl Node {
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
            Operation::Backup(folder) => self.back_up(folder)?,
            Operation::Check => self.check()?,
            Operation::AcceptGap { topic, keep_offsets } => self.accept_gap(topic, *keep_offsets)?,
        };
        Ok(done.into())
    }
}
