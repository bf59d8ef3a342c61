//! From the settings to a node: its store or its cluster, and its topics. Nothing is started here.

use std::sync::Arc;

use crate::clock::Clock;
use crate::cluster::{Cluster, Router};
use crate::error::{Result, invalid};
use crate::node::Node;
use crate::settings::Settings;
use crate::shard::{OpenShard, Options, Service};
use crate::source::kafka::{Ledger, StoreLedger, Topic};

/// The service of one machine's store.
pub fn open_store(settings: &Settings, clock: Clock) -> Result<Service> {
    let open_shard = Arc::new(OpenShard::open(&settings.data, &Options::new(settings, clock.clone()))?);
    let manifest = open_shard.snapshot().store.manifest;
    Ok(Service::new(settings, Arc::new(open_shard), &manifest, clock))
}

/// With its store, and no topics.
pub fn offline_node(settings: Settings) -> Result<Node> {
    if settings.cluster.is_some() {
        return Err(invalid("a cluster's data is only reached through a running node; start one, or use --server"));
    }
    Ok(Node { service: open_store(&settings, Clock::system())?, settings, topics: Vec::new(), cluster: None })
}

pub fn serving_node(settings: Settings) -> Result<Node> {
    let Some(section) = &settings.cluster else { return with_topics(offline_node(settings)?) };
    let cluster = Cluster::new(&settings, section, Clock::system())?;
    let service = Service::new(&settings, cluster.clone(), &cluster.setup().manifest, Clock::system());
    with_topics(Node { settings, service, topics: Vec::new(), cluster: Some(cluster) })
}

pub fn with_topics(mut node: Node) -> Result<Node> {
    if node.settings.kafka.brokers.is_none() {
        return Ok(node);
    }
    for name in &node.settings.kafka.topics {
        let ledger: Box<dyn Ledger> = match &node.cluster {
            Some(cluster) => Box::new(Router::new(cluster, &node.service, name)?),
            None => Box::new(StoreLedger::new(node.service.shards.local().remove(0), name)),
        };
        node.topics.push(Topic::new(name, &node.settings, &node.service, ledger)?);
    }
    Ok(node)
}
