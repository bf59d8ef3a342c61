//! This process's store and sources, and the operations on them. A command runs the same operation whether it
//! opened the store itself or asks the server that holds it.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::clock::Clock;
use crate::cluster::{Cluster, Router};
use crate::engine::Service;
use crate::error::{Kind, Result, invalid};
use crate::event::{Command, canonical_id};
use crate::query::records::KnowsId;
use crate::settings::Settings;
use crate::source::kafka::{AtGap, Ledger, StoreLedger, Topic};
use crate::stop::Worker;
use crate::store::Checked;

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
    /// Not yet reading; see [`Self::spawn`].
    pub topics: Vec<Arc<Topic>>,
    pub cluster: Option<Arc<Cluster>>,
}

impl Node {
    /// Opens the store and reads no topic.
    pub fn offline(settings: Settings) -> Result<Self> {
        if settings.cluster.is_some() {
            return Err(invalid("a cluster's data is only reached through a running node; start one, or use --server"));
        }
        Ok(Self { service: settings.open(Clock::system())?, settings, topics: Vec::new(), cluster: None })
    }

    pub fn for_serving(settings: Settings) -> Result<Self> {
        let Some(section) = &settings.cluster else { return Self::reading_topics(Self::offline(settings)?) };
        let cluster = Cluster::new(&settings, section, Clock::system())?;
        let service = settings.service(cluster.clone(), &cluster.setup().manifest, Clock::system());
        Self::reading_topics(Self { settings, service, topics: Vec::new(), cluster: Some(cluster) })
    }

    /// Starts reading the topics and, in a cluster, the shards.
    pub fn spawn(&self) -> Result<Vec<Worker>> {
        let shards = self.cluster.as_ref().map(Cluster::spawn).transpose()?.unwrap_or_default();
        Ok(self.topics.iter().map(Topic::spawn).chain(shards).collect())
    }

    pub fn reading_topics(node: Self) -> Result<Self> {
        let names = node.settings.kafka.topics.iter().filter(|_| node.settings.kafka.brokers.is_some());
        let topic = |name: &String| {
            let ledger: Box<dyn Ledger> = match &node.cluster {
                Some(cluster) => Box::new(Router::new(cluster, &node.service, name)?),
                None => Box::new(StoreLedger::new(node.service.shards.local().remove(0), name)),
            };
            Topic::new(name, &node.settings, &node.service, ledger)
        };
        Ok(Self { topics: names.map(topic).collect::<Result<_>>()?, ..node })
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
        self.service.run(Command::Erase(id.into()))
    }

    /// Returns what was done as a sentence, or a status as rows.
    pub fn perform(&self, operation: &Operation) -> Result<serde_json::Value> {
        let service = &self.service;
        let done = match operation {
            Operation::ClusterStatus => return self.require_cluster()?.status(),
            Operation::ClusterApply => {
                service.run(Command::Reshape(self.require_cluster()?.own_agreement()))?;
                Ok("this node's settings are now the cluster's".into())
            }
            Operation::Forget { from, to } => {
                let context = service.context()?;
                let days = context.calendar().parse_bounds(Some(from), Some(to), context.today())?;
                service.run(Command::Forget(days))?;
                let [first, last] = [days.first, days.last].map(crate::calendar::date_of);
                Ok(format!("forgot {first} to {last}"))
            }
            Operation::Erase { id, unknown } => self.erase(canonical_id(id), *unknown).map(|()| "erased".into()),
            Operation::Backup(_) if self.settings.cluster.is_some() => {
                Err(invalid("a cluster's backups are its checkpoints; copy cluster.checkpoints"))
            }
            Operation::Backup(folder) => {
                service.shards.local()[0].snapshot().store.back_up(folder)?;
                self.settings.remember(folder)?;
                Ok(format!("backed up to {}", folder.display()))
            }
            Operation::Check => {
                let checked: Vec<Checked> =
                    service.shards.local().iter().map(|shard| shard.snapshot().check()).collect::<Result<_>>()?;
                let (keys, bytes) = checked.iter().fold((0, 0), |sum, part| (sum.0 + part.keys, sum.1 + part.bytes));
                Ok(format!("the store is sound: {keys} keys, {bytes} bytes"))
            }
            Operation::AcceptGap { topic: name, keep_offsets } => {
                let topic = self.topics.iter().find(|topic| topic.name == *name);
                let gap = topic
                    .ok_or_else(|| invalid(format!("{name:?} is not a topic that is read")))?
                    .accept_gap(if *keep_offsets { AtGap::KeepOffsets } else { AtGap::Skip })?;
                Ok(if *keep_offsets { "going on at the stored offsets".into() } else { format!("accepted that {gap}") })
            }
        };
        done.map(serde_json::Value::String)
    }
}
