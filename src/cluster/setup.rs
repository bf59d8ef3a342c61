//! What the nodes of a cluster have to agree on: its file among the checkpoints, and its shuffle topic.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::WAIT;
use super::checkpoints::Checkpoints;
use super::link::KafkaLink;
use crate::clock::MonotonicClock;
use crate::error::{Result, damaged, invalid, unavailable};
use crate::kafka::{Admin, Log, Probe, RealBrokers, is_same_topic};
use crate::settings::{self, Kafka, Settings};
use crate::source::journal::Journal;
use crate::store::{Expected, Manifest, ShardNumber};
use crate::telemetry::{Severity, TELEMETRY};

pub const CLUSTER_FILE: &str = "cluster.json";

#[derive(Serialize, Deserialize)]
pub struct ClusterFile {
    manifest: serde_json::Value,
    pub topic: String,
    pub topic_id: String,
    /// The shards began as checkpoints from `reshard`, so the shuffle log does not hold everything.
    pub is_seeded: bool,
    /// Where each partition ended when the topic was moved to other brokers, if it was.
    #[serde(default)]
    pub moved_at: Vec<i64>,
}

pub struct Setup {
    pub kafka: Kafka,
    pub cluster: settings::Cluster,
    pub manifest: Manifest,
    pub topic_id: String,
    pub is_seeded: bool,
    pub moved_at: Vec<i64>,
    pub checkpoints: Checkpoints,
}

/// Creates the shuffle topic if it is missing, and checks it either way.
pub fn prepare_topic(kafka: &Kafka, cluster: &settings::Cluster) -> Result<Log> {
    let name = &cluster.topic;
    let probe = Probe::new(kafka, name)?;
    let admin = Admin::new(kafka)?;
    let mut log = probe.log();
    if let Err(first) = &log {
        admin
            .create_topic(name, cluster.shards, &[])
            .map_err(|error| error.about(format!("cluster.topic: {first}")))?;
    }
    // A new topic's partitions take a moment to get their leaders.
    let deadline = Instant::now() + WAIT;
    while !log.as_ref().is_ok_and(Log::has_all_leaders) && Instant::now() < deadline {
        std::thread::sleep(WAIT / 100);
        log = probe.log();
    }
    let log = log.map_err(|error| error.about(format!("cluster.topic {name}")))?;
    if log.offsets.len() != cluster.shards as usize {
        return Err(invalid(format!(
            "cluster.topic: {name} has {} partitions, and cluster.shards is {}",
            log.offsets.len(),
            cluster.shards
        )));
    }

    match admin.settings(name)? {
        Some(settings) if settings.is_compacted() => {
            return Err(invalid(format!("cluster.topic: {name} is compacted; it needs cleanup.policy=delete")));
        }
        Some(settings) => {
            if let Some(seconds) = settings.retention_seconds() {
                TELEMETRY.shuffle_retention.with_label_values::<&str>(&[]).set(seconds);
            }
        }
        None => {
            let unknown = "without the permission DescribeConfigs, its retention and its cleanup.policy are not known";
            TELEMETRY.raise(&format!("the shuffle topic {name}"), Severity::Warning, unknown);
        }
    }
    if log.replicas == 1 {
        let subject = format!("the shuffle topic {name} is not replicated");
        let risk = "it has one replica, so what was written since the last checkpoints is lost with one broker's disk";
        if log.brokers > 1 {
            TELEMETRY.raise(&subject, Severity::Warning, risk)
        } else {
            tracing::warn!("{subject}: {risk}")
        }
    }
    Ok(log)
}

/// Takes the shuffle topic on the configured brokers for the cluster's own, moved there with its offsets.
pub fn accept_move(kafka: &Kafka, cluster: &settings::Cluster) -> Result<()> {
    let checkpoints = Checkpoints::open(&cluster.checkpoints)?;
    let mut file = ClusterFile::read(&checkpoints)?.ok_or_else(|| invalid("cluster.checkpoints holds no cluster"))?;
    let manifest = file.manifest()?;
    let log = Probe::new(kafka, &cluster.topic)?.log()?;
    if log.topic_id == file.topic_id {
        return Err(invalid(format!("the topic {} has not moved", cluster.topic)));
    }
    file.moved_at.clear();
    for shard in 0..manifest.shard.of {
        let end = log.offsets_of(shard as i32).ok_or_else(|| unavailable("a partition has no leader; try again"))?.end;
        if let Some(newest) = checkpoints.newest_offset(shard)?
            && newest > end
        {
            return Err(invalid(format!(
                "the offsets were not kept: partition {shard} ends at {end}, before its checkpoint at {newest}"
            )));
        }
        file.moved_at.push(end);
    }
    checkpoints
        .replace(CLUSTER_FILE, ClusterFile { topic: cluster.topic.clone(), topic_id: log.topic_id, ..file }.encode())
}

impl ClusterFile {
    pub fn read(checkpoints: &Checkpoints) -> Result<Option<Self>> {
        let Some(json) = checkpoints.read(CLUSTER_FILE)? else { return Ok(None) };
        let file: Self = serde_json::from_slice(&json).map_err(damaged)?;
        Ok(Some(file))
    }

    pub fn manifest(&self) -> Result<Manifest> {
        Manifest::decode(self.manifest.to_string().as_bytes())
    }

    pub fn write(
        checkpoints: &Checkpoints,
        manifest: &Manifest,
        topic: &str,
        log: &Log,
        is_seeded: bool,
    ) -> Result<()> {
        let manifest = serde_json::to_value(manifest).expect("plain data encodes");
        let file =
            Self { manifest, topic: topic.into(), topic_id: log.topic_id.clone(), is_seeded, moved_at: Vec::new() };
        checkpoints.write_if_absent(CLUSTER_FILE, file.encode())
    }

    fn encode(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(self).expect("plain data encodes")
    }
}

impl Setup {
    /// Founds the cluster if this is its first node.
    pub fn join(settings: &Settings, cluster: &settings::Cluster) -> Result<Self> {
        if crate::store::database_path(&settings.data).exists() {
            return Err(invalid(
                "the data folder holds one machine's store; `tallyfold reshard` brings it into a cluster",
            ));
        }
        if cluster.advertise.parse::<axum::http::uri::Authority>().ok().and_then(|address| address.port_u16()).is_none()
        {
            return Err(invalid("cluster.advertise: give the host:port at which other nodes reach this one"));
        }
        let own_copy = settings.data.join(CLUSTER_FILE);
        let known = std::fs::read(&own_copy).ok().map(|json| Manifest::decode(&json)).transpose()?;
        let identity = known.map(|manifest| (manifest.id, manifest.hash_key));
        let expected =
            Expected { shard: ShardNumber { index: 0, of: cluster.shards }, identity, ..Expected::new(settings) };
        let checkpoints = Checkpoints::open(&cluster.checkpoints)?;
        // Before a topic is created with the wrong number of partitions.
        if let Some(file) = ClusterFile::read(&checkpoints)? {
            expected.check(&file.manifest()?)?;
        }

        let log = prepare_topic(&settings.kafka, cluster)?;
        if known.is_none() && log.is_empty() {
            let founding = Expected { identity: Journal::identity_for_new_store(&settings.kafka)?, ..expected };
            ClusterFile::write(&checkpoints, &founding.manifest(), &cluster.topic, &log, false)?;
        }
        let lost = || {
            invalid(format!(
                "cluster.checkpoints has no {CLUSTER_FILE}, yet this data folder or shuffle topic belongs to a cluster"
            ))
        };
        let mut file = ClusterFile::read(&checkpoints)?.ok_or_else(lost)?;
        let manifest = file.manifest()?;
        expected.check(&manifest)?;
        if !is_same_topic(&file.topic_id, &log.topic_id) {
            return Err(invalid(format!(
                "cluster.topic: these checkpoints follow another topic, the original {}. If that was moved here with \
                 its offsets, run `tallyfold accept-gap {} --keep-offsets`",
                file.topic, cluster.topic
            )));
        }
        if file.topic_id != log.topic_id {
            file.topic_id = log.topic_id;
            checkpoints.replace(CLUSTER_FILE, file.encode())?;
        }
        if known.is_none() {
            let draft = tempfile::NamedTempFile::new_in(&settings.data)?;
            std::fs::write(&draft, manifest.encode())?;
            draft.as_file().sync_all()?;
            draft.persist(own_copy).map_err(|error| error.error)?;
        }
        Ok(Self {
            kafka: settings.kafka.clone(),
            cluster: cluster.clone(),
            manifest,
            topic_id: file.topic_id,
            is_seeded: file.is_seeded,
            moved_at: file.moved_at,
            checkpoints,
        })
    }

    pub(super) fn link(&self) -> KafkaLink {
        KafkaLink {
            brokers: Arc::new(RealBrokers(self.kafka.clone())),
            clock: MonotonicClock::system(),
            address: self.cluster.advertise.clone(),
            session_timeout: self.cluster.session_timeout,
            shuffle_topic: self.cluster.topic.clone(),
            shards: self.cluster.shards,
            hash_key: self.manifest.hash_key,
        }
    }

    pub fn shard_manifest(&self, index: u32) -> Manifest {
        Manifest { shard: ShardNumber { index, of: self.cluster.shards }, ..self.manifest }
    }
}

pub fn try_checkpoints(cluster: &settings::Cluster) -> Result<()> {
    let checkpoints = Checkpoints::open(&cluster.checkpoints)?;
    // The library would go on trying for minutes.
    let outcome = crate::stop::finish_within(WAIT, move || checkpoints.try_out());
    outcome.ok_or_else(|| unavailable("cluster.checkpoints does not answer"))?
}
