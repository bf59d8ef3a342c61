//! From the settings to a node: its store or its cluster, and its topics. Nothing is started here.

use std::sync::Arc;

use crate::clock::Clock;
use crate::cluster::{Cluster, Router};
use crate::error::{Result, invalid};
use crate::node::Node;
use crate::settings::Settings;
use crate::shard::{OpenShard, Options, Service};
use crate::source::journal::Journal;
use crate::source::kafka::{Ledger, StoreLedger, Topic};
use crate::store::database_path;

/// The service of one machine's store.
pub fn open_store(settings: &Settings, clock: Clock) -> Result<Service> {
    let mut options = Options::new(settings, clock.clone());
    if !database_path(&settings.data).exists() {
        options.expected.identity = Journal::identity_for_new_store(&settings.kafka)?;
    }
    let open_shard = Arc::new(OpenShard::open(&settings.data, &options)?);
    let manifest = open_shard.snapshot().store.manifest;
    Ok(Service::new(settings, Arc::new(open_shard), &manifest, clock))
}

/// With its store, and no topics.
pub fn offline_node(settings: Settings) -> Result<Node> {
    if settings.cluster.is_some() {
        return Err(invalid("a cluster's data is only reached through a running node; start one, or use --server"));
    }
    let service = open_store(&settings, Clock::system())?;
    Ok(Node::new(settings, service, None))
}

pub fn serving_node(settings: Settings) -> Result<Node> {
    let Some(section) = &settings.cluster else { return with_topics(offline_node(settings)?) };
    let cluster = Cluster::new(&settings, section, Clock::system())?;
    let service = Service::new(&settings, cluster.clone(), &cluster.setup().manifest, Clock::system());
    with_topics(Node::new(settings, service, Some(cluster)))
}

pub fn with_topics(mut node: Node) -> Result<Node> {
    if node.settings.kafka.brokers.is_none() {
        return Ok(node);
    }
    for name in node.settings.kafka.topics.iter().chain(&node.settings.kafka.journal_topic) {
        let ledger: Box<dyn Ledger> = match &node.cluster {
            Some(cluster) => Box::new(Router::new(cluster, &node.service, name)?),
            None => Box::new(StoreLedger::new(node.service.shards.local().remove(0), name)),
        };
        node.topics.push(Topic::new(name, &node.settings, &node.service, ledger)?);
    }
    Ok(node)
}
