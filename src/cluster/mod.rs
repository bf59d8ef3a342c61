//! The interface of `shard/` over many shards on many nodes.
//!
//! Kafka does the coordination: consumer groups hand out source partitions and shards, and transactions fence a
//! router that has lost its partitions. Shards need no fencing, as each is a function of its log. An answer takes
//! exactly one part for each shard, so two nodes that both think they own one cannot double it.

mod checkpoints;
mod lease;
mod link;
mod local_shard;
mod membership;
mod owner;
pub mod peers;
mod publisher;
mod reshard;
mod router;
mod setup;
mod shape;
mod shared_publisher;
mod upkeep;
pub mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use serde_json::json;

pub use reshard::{OldData, reshard};
pub use router::Router;
pub use setup::{Setup, accept_move, try_checkpoints};
pub use upkeep::READINESS;

use crate::client::{self, COUNT_HEADER, GUESTS_HEADER};
use crate::clock::Clock;
use crate::codec;
use crate::error::{Error, Kind, Result, unavailable};
use crate::event::Batch;
use crate::query::{IdStream, ShardRequest};
use crate::settings::{self, Settings};
use crate::shape::{Keep, Shape};
use crate::shard::Disk;
use crate::shard::{LeftOut, OpenShard, Options, Part, Shards};
use crate::source::journal::Journal;
use crate::store::FolderLock;
use crate::telemetry::TELEMETRY;
use owner::Owner;
use peers::{Ask, Peers, SHARDS_HEADER, ShardStatus};
use shape::AgreedShape;
use shared_publisher::SharedPublisher;

/// How long Kafka may take over a request.
const WAIT: Duration = Duration::from_secs(10);
/// How long a write waits for its shards, which is long enough for them to move.
const WRITE_PATIENCE: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(100);

pub struct Cluster {
    owner: Owner,
    pub peers: Peers,
    publisher: SharedPublisher,
    /// By this node's settings.
    own_shape: Shape,
    /// The last attempt, if it was refused. Trying it again would read the whole journal.
    refused_rules: Mutex<Option<upkeep::RulesAttempt>>,
    journal: Option<Journal>,
    shape: Arc<AgreedShape>,
    /// When this node last asked where the shuffle partitions end, and what it heard.
    ends: RwLock<lease::OwnEnds>,
    _lock: FolderLock,
}

/// The parts of an answer so far.
struct Gathered<T> {
    parts: Vec<Part<T>>,
    /// The shards that have given none yet.
    elsewhere: BTreeSet<u32>,
}

fn missing(shards: impl IntoIterator<Item = u32>, cause: Option<Error>) -> Error {
    let shards: Vec<_> = shards.into_iter().map(|shard| shard.to_string()).collect();
    let cause = cause.map_or(String::new(), |cause| format!(" ({cause})"));
    unavailable(format!("no node serves shard {} right now{cause}; try again", shards.join(", ")))
}

impl Cluster {
    pub fn new(settings: &Settings, cluster: &settings::Cluster, clock: Clock) -> Result<Arc<Self>> {
        let lock = FolderLock::take(&settings.data)?;
        let setup = Arc::new(Setup::join(settings, cluster)?);
        let publisher = SharedPublisher::new(setup.link());
        let journal = Journal::new(&settings.kafka, setup.manifest.hash_key);
        let options = Options::new(settings, clock);
        // One node may come to hold every shard.
        let cache_bytes = options.cache_bytes / cluster.shards as usize;
        // Nothing expires until the shard's log says so.
        let options = Options { cache_bytes, keep: Keep::FOREVER, ..options };
        let owner = Owner { setup, options, disk: Disk::new(settings), shards: Arc::default() };
        TELEMETRY.cluster_shards.with_label_values::<&str>(&[]).set(cluster.shards.into());
        Ok(Arc::new(Self {
            owner,
            peers: Peers::new(settings, cluster.token.clone())?,
            publisher,
            journal,
            refused_rules: Mutex::default(),
            own_shape: settings.shape(),
            shape: Arc::default(),
            ends: RwLock::new(lease::OwnEnds::unknown(Instant::now())),
            _lock: lock,
        }))
    }

    pub fn setup(&self) -> &Arc<Setup> {
        &self.owner.setup
    }

    pub fn serving(&self) -> BTreeMap<u32, Arc<OpenShard>> {
        self.owner.shards.read().iter().filter_map(|(&shard, owned)| Some((shard, owned.serving()?))).collect()
    }

    fn gather_local<T>(&self) -> Gathered<T> {
        let mut parts = Vec::new();
        let mut elsewhere: BTreeSet<u32> = (0..self.setup().cluster.shards).collect();
        for (shard, open_shard) in self.serving() {
            if elsewhere.remove(&shard) {
                parts.push(Part::Local(open_shard.snapshot()));
            }
        }
        Gathered { parts, elsewhere }
    }

    fn wait_until_visible(&self, mut offsets: BTreeMap<u32, i64>) -> Result<()> {
        let deadline = Instant::now() + WRITE_PATIENCE;
        while Instant::now() < deadline {
            let answers = self.peers.ask_all(&Ask::Reached(offsets.clone()), WAIT / 5).flatten();
            let elsewhere = answers.map(|parts| parts.into_iter().map(|part| part.0).collect());
            for reached in [self.reached(&offsets)?].into_iter().chain(elsewhere) {
                offsets.retain(|shard, _| !reached.contains(shard));
                if offsets.is_empty() {
                    return Ok(());
                }
            }
            std::thread::sleep(TICK);
        }
        Err(Kind::Pending
            .error("this is stored in Kafka and will count once its shards are back; do not send it again"))
    }

    /// The address of the node that serves the first shard, and so runs all imports.
    pub fn first_shard_address(&self) -> Result<String> {
        let first_shard = self.shard_statuses()?.remove(&wire::FIRST_SHARD).filter(|status| status.is_serving);
        first_shard.map(|status| status.node).ok_or_else(|| missing([wire::FIRST_SHARD], None))
    }

    fn shard_statuses(&self) -> Result<BTreeMap<u32, ShardStatus>> {
        let peers::PeerReply::Parts(own) = self.answer(&Ask::Status)? else { unreachable!("a status is parts") };
        let mut known: BTreeMap<u32, ShardStatus> = BTreeMap::new();
        for (shard, status) in own.into_iter().chain(self.peers.ask_all(&Ask::Status, WAIT / 5).flatten().flatten()) {
            if known.get(&shard).is_none_or(|other| !other.is_serving) {
                known.insert(shard, codec::decode(&status)?);
            }
        }
        Ok(known)
    }

    /// A row for each shard, with the node that owns it.
    pub fn status(&self) -> Result<serde_json::Value> {
        let known = self.shard_statuses()?;
        let row = |shard| match known.get(&shard) {
            None => {
                json!({ "shard": shard, "node": null, "state": "missing", "users": null, "offset": null, "checkpoint": null })
            }
            Some(ShardStatus { node, is_serving, offset, checkpoint, users }) => {
                let state = if *is_serving { "serving" } else { "catching up" };
                json!({ "shard": shard, "node": node, "state": state, "users": users, "offset": offset, "checkpoint": checkpoint })
            }
        };
        Ok(json!({ "rows": (0..self.setup().cluster.shards).map(row).collect::<Vec<_>>() }))
    }
}

impl Shards for Cluster {
    fn gather(&self, request: &ShardRequest) -> Result<Vec<Part<Vec<u8>>>> {
        let Gathered { mut parts, mut elsewhere } = self.gather_local();
        let mut cause = None;
        if elsewhere.is_empty() {
            return Ok(parts);
        }
        let ask = Ask::Partials(request.clone(), elsewhere.clone());
        for answer in self.peers.ask_all(&ask, request.context.deadline.time_left() + TICK) {
            match answer {
                Ok(found) => {
                    for (shard, partial) in found {
                        // Two nodes may both serve a shard.
                        if elsewhere.remove(&shard) {
                            parts.push(Part::Remote(partial));
                        }
                    }
                }
                Err(error) if error.kind == Kind::Unavailable => cause = Some(error),
                Err(error) => return Err(error),
            }
            if elsewhere.is_empty() {
                return Ok(parts);
            }
        }
        Err(missing(elsewhere, cause))
    }

    /// Asks one node after another, as a stream cannot be taken apart where two have the same shard.
    fn gather_ids(&self, request: &ShardRequest) -> Result<Vec<Part<IdStream>>> {
        let Gathered { mut parts, mut elsewhere } = self.gather_local();
        let mut cause = None;
        if elsewhere.is_empty() {
            return Ok(parts);
        }
        let addresses = self.peers.addresses.read().clone();
        for address in &addresses {
            request.context.deadline.check()?;
            match client::send(self.peers.request(address, &Ask::Ids(request.clone(), elsewhere.clone()))) {
                Ok(response) => {
                    let header = |name| response.headers().get(name).map_or(&[][..], |value| value.as_bytes());
                    let shards: Vec<u32> = serde_json::from_slice(header(SHARDS_HEADER)).map_err(unavailable)?;
                    let count = serde_json::from_slice(header(COUNT_HEADER)).map_err(unavailable)?;
                    let guests = serde_json::from_slice(header(GUESTS_HEADER)).map_err(unavailable)?;
                    elsewhere.retain(|shard| !shards.contains(shard));
                    parts.push(Part::Remote(IdStream { count, guests, lines: Box::new(response) }));
                }
                Err(error) if error.kind == Kind::Unknown => return Err(error),
                Err(error) => cause = Some(error),
            }
        }
        if elsewhere.is_empty() { Ok(parts) } else { Err(missing(elsewhere, cause)) }
    }

    fn submit(&self, batch: Batch) -> Result<()> {
        self.publisher.submit(batch)
    }

    fn commit(&self, batch: Batch) -> Result<LeftOut> {
        self.wait_until_visible(self.publisher.commit(batch)?)?;
        Ok(LeftOut::default())
    }

    fn settle(&self) -> Result<()> {
        self.wait_until_visible(self.publisher.settle()?)
    }

    fn first_shard(&self) -> Option<Arc<OpenShard>> {
        self.owner.shards.read().get(&wire::FIRST_SHARD)?.once_caught_up()
    }

    fn agreed_shape(&self) -> Option<Shape> {
        self.shape.get().map(|agreed| agreed.shape)
    }

    fn local(&self) -> Vec<Arc<OpenShard>> {
        self.owner.shards.read().values().filter_map(|owned| owned.open_shard.read().clone()).collect()
    }
}
