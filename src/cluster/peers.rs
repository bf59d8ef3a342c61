//! What nodes ask each other. Any node may be asked for any shards, and answers for those that it serves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use reqwest::blocking::{Client, RequestBuilder};
use serde::{Deserialize, Serialize};

use super::lease::PeerEnds;
use super::owner::OwnedShard;
use super::{Cluster, local_shard};
use crate::client;
use crate::codec;
use crate::error::{Kind, Result, unavailable};
use crate::query::{IdStream, Reservation, ShardRequest};
use crate::settings::{Secret, Settings};
use crate::shape::{Agreement, Shape};
use crate::shard::{OpenShard, encoded_partial};

/// The shards whose ids a stream holds.
pub const SHARDS_HEADER: &str = "x-shards";
/// With the stored format, as nodes of two formats do not understand each other.
pub const PATH: &str = "/v1/admin/peer/2";
const PROGRESS_CHECK: Duration = Duration::from_millis(2);
/// A node does not wait longer for a shard, which may be about to move.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub enum Ask {
    Partials(ShardRequest, BTreeSet<u32>),
    Ids(ShardRequest, BTreeSet<u32>),
    /// Answers for each shard once it has committed up to the offset.
    Reached(BTreeMap<u32, i64>),
    Status,
    /// For a [`NodeStatus`], as the part of shard 0.
    Node,
}

/// By shard, its encoded answer.
pub type Parts = BTreeMap<u32, Vec<u8>>;

pub enum PeerReply {
    Parts(Parts),
    Ids { shards: Vec<u32>, ids: IdStream },
}

#[derive(Serialize, Deserialize)]
pub struct ShardStatus {
    pub node: String,
    pub is_serving: bool,
    pub offset: Option<i64>,
    pub checkpoint: Option<i64>,
    pub users: u64,
}

#[derive(Serialize, Deserialize)]
pub struct NodeStatus {
    /// By its own settings.
    pub shape: Shape,
    pub agreement: Option<Agreement>,
    pub ends: PeerEnds,
}

/// What a reload of the settings replaces.
#[derive(Clone)]
struct Credentials {
    client: Client,
    token: Secret,
}

pub struct Peers {
    credentials: RwLock<Credentials>,
    scheme: &'static str,
    /// The other nodes. It stays as it is while Kafka is away, so that queries go on.
    pub addresses: RwLock<Vec<String>>,
}

impl Credentials {
    fn new(settings: &Settings, token: Secret) -> Result<Self> {
        // Besides the system's authorities, nodes trust the chain that they serve themselves.
        let own = settings.tls.as_ref().map(|tls| std::fs::read(&tls.cert)).transpose()?.unwrap_or_default();
        let own = reqwest::Certificate::from_pem_bundle(&own).map_err(client::failed)?;
        let client =
            client::builder().no_proxy().tls_certs_merge(own).pool_idle_timeout(settings.limits.client_time / 2);
        Ok(Self { client: client.build().map_err(client::failed)?, token })
    }
}

fn parts_from(request: RequestBuilder, address: &str) -> Result<Parts> {
    match client::send(request).and_then(|response| codec::decode(&response.bytes().map_err(client::failed)?)) {
        Err(error) if matches!(error.kind, Kind::Invalid | Kind::Unknown | Kind::Damaged) => Err(error),
        // Even a node that refuses this one's token is, to the caller, a node that is missing.
        Err(error) => Err(unavailable(error).about(address)),
        Ok(parts) => Ok(parts),
    }
}

impl Peers {
    pub fn new(settings: &Settings, token: Secret) -> Result<Self> {
        Ok(Self {
            credentials: Credentials::new(settings, token)?.into(),
            scheme: settings.scheme(),
            addresses: RwLock::default(),
        })
    }

    pub fn reload(&self, settings: &Settings, token: Secret) -> Result<()> {
        *self.credentials.write() = Credentials::new(settings, token)?;
        Ok(())
    }

    pub fn post(&self, address: &str, path: &str) -> RequestBuilder {
        let Credentials { client, token } = self.credentials.read().clone();
        client.post(format!("{}://{address}{path}", self.scheme)).bearer_auth(token.expose())
    }

    pub fn request(&self, address: &str, ask: &Ask) -> RequestBuilder {
        self.post(address, PATH).body(codec::encode(ask))
    }

    /// One for each other node; `None` if it did not answer.
    pub fn statuses(&self) -> Vec<Option<NodeStatus>> {
        let status = |parts: Result<Parts>| codec::decode(&parts.ok()?.remove(&0)?).ok();
        self.ask_all(&Ask::Node, LONGEST_WAIT * 2).map(status).collect()
    }

    /// Asks all at once, and gives each answer as it comes, so that nobody waits for a node that is not needed.
    pub fn ask_all(&self, ask: &Ask, patience: Duration) -> impl Iterator<Item = Result<Parts>> + use<> {
        let (answered, answers) = crossbeam_channel::unbounded();
        let addresses = self.addresses.read().clone();
        for address in addresses {
            let request = self.request(&address, ask).timeout(patience);
            let answered = answered.clone();
            std::thread::spawn(move || answered.send(parts_from(request, &address)));
        }
        answers.into_iter()
    }
}

impl Cluster {
    /// This node's answer to another, or to itself.
    pub fn answer(&self, ask: &Ask) -> Result<PeerReply> {
        let mut parts = Parts::new();
        match ask {
            Ask::Partials(request, shards) => {
                let memory = Reservation::default();
                for (shard, open_shard) in self.serving_among(shards) {
                    let part = encoded_partial(request, &open_shard.snapshot())?;
                    memory.add(part.len())?;
                    parts.insert(shard, part);
                }
            }
            Ask::Ids(request, shards) => {
                let serving = self.serving_among(shards);
                let mut streams = Vec::new();
                for open_shard in serving.values() {
                    streams.push(IdStream::of(open_shard.snapshot(), request)?);
                }
                return Ok(PeerReply::Ids { shards: serving.into_keys().collect(), ids: IdStream::join(streams) });
            }
            Ask::Reached(offsets) => {
                for shard in self.reached(offsets)? {
                    parts.insert(shard, Vec::new());
                }
            }
            Ask::Node => {
                let ends = self.ends.read().for_peer(Instant::now());
                let status = NodeStatus { shape: self.own_shape.clone(), agreement: self.shape.get(), ends };
                parts.insert(0, codec::encode(&status));
            }
            Ask::Status => {
                for (&shard, owned) in self.owner.shards.read().iter() {
                    parts.insert(shard, codec::encode(&self.status_of(owned)?));
                }
            }
        }
        Ok(PeerReply::Parts(parts))
    }

    fn serving_among(&self, shards: &BTreeSet<u32>) -> BTreeMap<u32, Arc<OpenShard>> {
        let mut serving = self.serving();
        serving.retain(|shard, _| shards.contains(shard));
        serving
    }

    fn status_of(&self, owned: &OwnedShard) -> Result<ShardStatus> {
        Ok(ShardStatus {
            node: self.owner.setup.cluster.advertise.clone(),
            is_serving: owned.serving().is_some(),
            offset: owned.committed()?,
            checkpoint: *owned.checkpointed.lock(),
            users: owned.open_shard.read().as_ref().map_or(0, |open_shard| open_shard.snapshot().metadata.users),
        })
    }

    pub(super) fn reached(&self, offsets: &BTreeMap<u32, i64>) -> Result<Vec<u32>> {
        let deadline = Instant::now() + LONGEST_WAIT;
        let mut reached = Vec::new();
        for (shard, open_shard) in self.serving() {
            let Some(&offset) = offsets.get(&shard) else { continue };
            let has_reached = || local_shard::cursor(&open_shard.snapshot()).map(|at| at.offset >= offset);
            while !has_reached()? && Instant::now() < deadline {
                std::thread::sleep(PROGRESS_CHECK);
            }
            if has_reached()? {
                reached.push(shard);
            }
        }
        Ok(reached)
    }
}
