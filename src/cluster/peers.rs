//! What nodes ask each other. Any node may be asked for any shards, and answers for those that it serves.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use reqwest::blocking::{Client, Response};
use serde::{Deserialize, Serialize};

use super::{Cluster, replica};
use crate::client;
use crate::codec;
use crate::engine::encoded_partial;
use crate::error::{Kind, Result, unavailable};
use crate::query::{IdStream, Reservation, ShardRequest};
use crate::settings::{Secret, Settings};
use crate::shape::{Agreement, Shape};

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

pub type Parts = Vec<(u32, Vec<u8>)>;

pub enum Reply {
    Parts(Parts),
    Ids(Vec<u32>, IdStream),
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
    /// Where each shuffle partition ended when it last looked, and how long ago that was.
    pub ends: Vec<Option<i64>>,
    pub ends_age: Duration,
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

    pub fn post(&self, address: &str, path: &str) -> reqwest::blocking::RequestBuilder {
        let Credentials { client, token } = self.credentials.read().clone();
        client.post(format!("{}://{address}{path}", self.scheme)).bearer_auth(token.expose())
    }

    pub fn request(&self, address: &str, ask: &Ask) -> reqwest::blocking::RequestBuilder {
        self.post(address, PATH).body(codec::encode(ask))
    }

    /// One for each other node; `None` if it did not answer.
    pub fn statuses(&self) -> Vec<Option<NodeStatus>> {
        let status = |parts: Result<Parts>| codec::decode(&parts.ok()?.pop()?.1).ok();
        self.ask_all(&Ask::Node, LONGEST_WAIT * 2).map(status).collect()
    }

    /// Asks all at once, and gives each answer as it comes, so that nobody waits for a node that is not needed.
    pub fn ask_all(&self, ask: &Ask, patience: Duration) -> impl Iterator<Item = Result<Parts>> + use<> {
        let (answered, answers) = crossbeam_channel::unbounded();
        for address in self.addresses.read().iter().cloned() {
            let (request, answered) = (self.request(&address, ask).timeout(patience), answered.clone());
            std::thread::spawn(move || {
                let parts = client::send(request)
                    .and_then(|response: Response| codec::decode(&response.bytes().map_err(client::failed)?));
                // A node that refuses this one's token is, to the caller, a node that is missing.
                let is_answer = |kind| matches!(kind, Kind::Invalid | Kind::Unknown | Kind::Damaged);
                answered.send(
                    parts
                        .map_err(|error| if is_answer(error.kind) { error } else { unavailable(error).about(address) }),
                )
            });
        }
        answers.into_iter()
    }
}

impl Cluster {
    /// This node's answer to another, or to itself.
    pub fn answer(&self, ask: &Ask) -> Result<Reply> {
        let served = |shards: &BTreeSet<u32>| {
            self.serving().into_iter().filter(|(shard, _)| shards.contains(shard)).collect::<Vec<_>>()
        };
        let parts = match ask {
            Ask::Partials(request, shards) => {
                let (memory, mut parts) = (Reservation::default(), Vec::new());
                for (shard, engine) in served(shards) {
                    let part = encoded_partial(request, &engine.snapshot())?;
                    memory.add(part.len())?;
                    parts.push((shard, part));
                }
                parts
            }
            Ask::Ids(request, shards) => {
                let mut answered = Vec::new();
                let mut streams = Vec::new();
                for (shard, engine) in served(shards) {
                    answered.push(shard);
                    streams.push(IdStream::of(engine.snapshot(), request)?);
                }
                return Ok(Reply::Ids(answered, IdStream::join(streams)));
            }
            Ask::Reached(offsets) => self.reached(offsets)?.into_iter().map(|shard| (shard, Vec::new())).collect(),
            Ask::Node => {
                let (asked_at, ends) = self.ends.read().clone();
                let status = NodeStatus {
                    shape: self.own_shape.clone(),
                    agreement: self.shape.get(),
                    ends,
                    ends_age: asked_at.elapsed(),
                };
                vec![(0, codec::encode(&status))]
            }
            Ask::Status => {
                let status = |(&shard, owned): (&u32, &std::sync::Arc<super::owner::Owned>)| {
                    let snapshot = owned.engine.read().as_ref().map(|engine| engine.snapshot());
                    let status = ShardStatus {
                        node: self.owner.setup.cluster.advertise.clone(),
                        is_serving: owned.serving().is_some(),
                        offset: snapshot
                            .as_ref()
                            .map(|snapshot| replica::cursor(snapshot))
                            .transpose()?
                            .map(|at| at.offset),
                        checkpoint: *owned.checkpointed.lock(),
                        users: snapshot.map_or(0, |snapshot| snapshot.outline.users),
                    };
                    Ok((shard, codec::encode(&status)))
                };
                self.owner.shards.read().iter().map(status).collect::<Result<_>>()?
            }
        };
        Ok(Reply::Parts(parts))
    }

    pub(super) fn reached(&self, offsets: &BTreeMap<u32, i64>) -> Result<Vec<u32>> {
        let (deadline, mut reached) = (Instant::now() + LONGEST_WAIT, Vec::new());
        for (shard, engine) in self.serving() {
            let Some(&offset) = offsets.get(&shard) else { continue };
            let has_reached = || replica::cursor(&engine.snapshot()).map(|at| at.offset >= offset);
            while !has_reached()? && Instant::now() < deadline {
                std::thread::sleep(PROGRESS_CHECK);
            }
            reached.extend(has_reached()?.then_some(shard));
        }
        Ok(reached)
    }
}
