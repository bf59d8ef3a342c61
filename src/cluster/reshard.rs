//! One machine's store, or a stopped cluster, into the checkpoints of a new cluster.

use std::path::PathBuf;

use super::checkpoints::Checkpoints;
use super::local_shard::{self, LocalShard};
use super::setup::{self, ClusterFile, Setup};
use super::wire;
use crate::clock::{Clock, Moment};
use crate::error::{Result, invalid, unavailable};
use crate::event::Batch;
use crate::kafka::Probe;
use crate::settings::{self, Settings};
use crate::shape::Keep;
use crate::shard::{OpenShard, Options};
use crate::store::{Expected, Manifest, Redistribution, Routing, ShardNumber, database_path};

pub enum OldData {
    Store(PathBuf),
    Checkpoints(String),
}

/// Returns how many users were moved. Works in `settings.data`, which needs room for two copies.
pub fn reshard(settings: &Settings, old_data: &OldData) -> Result<u64> {
    let cluster =
        settings.cluster.as_ref().ok_or_else(|| invalid("reshard needs the new cluster's [cluster] section"))?;
    let checkpoints = Checkpoints::open(&cluster.checkpoints)?;
    if checkpoints.read(setup::CLUSTER_FILE)?.is_some() {
        return Err(invalid("cluster.checkpoints already holds a cluster; name an empty place"));
    }
    let log = setup::prepare_topic(&settings.kafka, cluster)?;
    if !log.is_empty() {
        return Err(invalid(format!("cluster.topic: {} has been written to; name a new topic", cluster.topic)));
    }
    std::fs::create_dir_all(&settings.data)?;
    let scratch = tempfile::tempdir_in(&settings.data)?;
    let options = Options::new(settings, Clock::system());
    let old = match old_data {
        OldData::Store(folder) if !database_path(folder).exists() => {
            return Err(invalid(format!("there is no store in {}", folder.display())));
        }
        OldData::Store(folder) => vec![OpenShard::open(folder, &options)?.into()],
        OldData::Checkpoints(url) => drain(settings, cluster, url, scratch.path(), &options)?,
    };

    let snapshots: Vec<_> = old.iter().map(|open_shard| open_shard.snapshot()).collect();
    let shards = cluster.shards;
    let was = snapshots[0].store.manifest;
    Expected { shard: was.shard, ..Expected::new(settings) }.check(&was)?;
    // The hash key stays, as erased users are known by it alone.
    let manifest = Manifest { id: uuid::Uuid::new_v4(), shard: ShardNumber { index: 0, of: shards }, ..was };
    let folders: Vec<_> = (0..shards).map(|shard| scratch.path().join(format!("new-{shard}"))).collect();
    let routing =
        Routing { now: options.clock.seconds(), page: wire::shard_of_page, left_behind: local_shard::POSITION };
    let users = Redistribution::run(&snapshots, &manifest, &folders, routing)?;
    for (shard, folder) in (0..).zip(&folders) {
        checkpoints.upload(shard, &manifest.id.simple().to_string(), 0, &database_path(folder))?;
    }
    ClusterFile::write(&checkpoints, &manifest, &cluster.topic, &log, true)?;
    Ok(users)
}

/// Checkpoints are of different moments, so each shard is brought to the end of the old shuffle log.
fn drain(
    settings: &Settings,
    new: &settings::Cluster,
    url: &str,
    scratch: &std::path::Path,
    options: &Options,
) -> Result<Vec<std::sync::Arc<OpenShard>>> {
    let checkpoints = Checkpoints::open(url)?;
    let file = ClusterFile::read(&checkpoints)?.ok_or_else(|| invalid(format!("{url} holds no cluster")))?;
    let manifest = file.manifest()?;
    let cluster = settings::Cluster { shards: manifest.shard.of, topic: file.topic, ..new.clone() };
    let old = Setup {
        kafka: settings.kafka.clone(),
        cluster,
        manifest,
        topic_id: file.topic_id,
        is_seeded: file.is_seeded,
        moved_at: file.moved_at,
        checkpoints,
    };
    let probe = Probe::new(&old.kafka, &old.cluster.topic)?;
    let ends = || {
        let ends: Option<Vec<i64>> = probe.offsets(Moment::Latest)?.into_iter().collect();
        ends.ok_or_else(|| unavailable("a partition of the old shuffle topic has no leader"))
    };
    let before = ends()?;
    let options = Options { cache_bytes: 0, keep: Keep::FOREVER, ..options.clone() };
    let mut open_shards = Vec::new();
    for shard in 0..manifest.shard.of {
        let local = LocalShard::open(&old, shard, &scratch.join(format!("old-{shard}")), &options)?;
        // A transaction that a node left open holds the end back until Kafka aborts it.
        local.follow(&old, |reached_end| {
            if !reached_end {
                return Ok(true);
            }
            local.open_shard.commit(Batch::default())?;
            Ok(local.committed_offset()? < before[shard as usize])
        })?;
        open_shards.push(local.open_shard);
    }
    if ends()? != before {
        return Err(invalid(
            "the old cluster's shuffle topic is still being written; stop all its nodes, and try again",
        ));
    }
    Ok(open_shards)
}
