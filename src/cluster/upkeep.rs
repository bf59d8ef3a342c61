//! A node's background work: taking on shards, finding peers, watching the shuffle log, and agreeing on the shape.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::membership::Membership;
use super::{Cluster, TICK, shape, wire};
use crate::error::Result;
use crate::event::{Batch, Command};
use crate::shape::Agreement;
use crate::source::kafka::{Bounded, Probe, Quiet};
use crate::stop::Worker;
use crate::telemetry::{Severity, TELEMETRY};
use crate::watchdog::Pulse;

/// What `/readyz` says is wrong while this node joins, or does not serve one of its shards.
pub const READINESS: &str = "cluster";
const UNWRITTEN_SETTINGS: &str = "the cluster's settings could not be written to the shuffle topic";

impl Cluster {
    /// Joins the shards' group.
    pub fn spawn(self: &Arc<Self>) -> Result<Vec<Worker>> {
        let (setup, topic) = (self.setup(), &self.setup().cluster.topic);
        let membership = Arc::new(Membership::join(setup, topic, topic, "cooperative-sticky")?);
        let asker = Bounded::new(setup.kafka.client(&[]).create_with_context(Quiet::default())?);
        let probe = Probe::of_committed(&setup.kafka, topic)?;
        TELEMETRY.raise(READINESS, Severity::Starting, "joining");

        let (cluster, member) = (self.clone(), membership.clone());
        let shards = Worker::spawn("shards", move |stop| {
            let (mut workers, mut turn, pulse) = (BTreeMap::new(), 0, Pulse::resting("shards"));
            while !stop.wait(TICK) {
                pulse.beat();
                let share = member.share();
                // While Kafka is away no other node can take the shards, and the lease stops any that falls behind.
                if std::mem::replace(&mut turn, share.turn) != share.turn && !share.is_lost {
                    cluster.owner.take_on(&share.partitions, &mut workers);
                }
                cluster.report_readiness(turn > 0);
            }
            cluster.owner.shards.write().clear();
            workers.values().for_each(Worker::signal);
        });
        let peers = self.every(3 * TICK, "peers", move |cluster| {
            let mut members = membership.members(&asker)?;
            // A coordinator that is still loading its groups lists nobody.
            if members.is_empty() {
                return Ok(());
            }
            members.retain(|address| *address != cluster.setup().cluster.advertise);
            members.sort();
            members.dedup();
            *cluster.peers.addresses.write() = members;
            Ok(())
        });
        let log = self.every(3 * TICK, "shuffle log", move |cluster| cluster.watch_log(&probe));
        let shape = self.every(5 * TICK, "settings", Self::agree_on_shape);
        let direct = self.every(TICK, "direct writes", |cluster| {
            cluster.direct.commit_if_due();
            Ok(())
        });
        Ok(vec![direct, shape, log, peers, shards])
    }

    /// A step that fails is tried again. What its failure means shows elsewhere, as a shard or a topic that is away.
    fn every(
        self: &Arc<Self>,
        interval: Duration,
        name: &'static str,
        step: impl Fn(&Self) -> Result<()> + Send + 'static,
    ) -> Worker {
        let cluster = self.clone();
        Worker::spawn(name, move |stop| {
            let pulse = Pulse::resting(name);
            while !stop.wait(interval) {
                pulse.beat();
                if let Err(error) = step(&cluster) {
                    tracing::debug!(%error, "{name}");
                }
            }
        })
    }

    fn report_readiness(&self, has_joined: bool) {
        let mut behind = Vec::new();
        for (shard, owned) in self.owner.shards.read().iter() {
            let is_serving = owned.serving().is_some();
            TELEMETRY.shard_serving.with_label_values(&[&shard.to_string()]).set(is_serving.into());
            behind.extend((!is_serving).then(|| shard.to_string()));
        }
        if !behind.is_empty() {
            TELEMETRY.raise(READINESS, Severity::Starting, format!("shard {} has not caught up", behind.join(", ")));
        } else if has_joined {
            TELEMETRY.resolve(READINESS);
        }
    }

    /// Tells each shard where its log ends. Where this node cannot see that, another may.
    fn watch_log(&self, probe: &Probe) -> Result<()> {
        let asked_at = Instant::now();
        let ends = probe.offsets(rdkafka::Offset::End).unwrap_or_default();
        *self.ends.write() = (asked_at, ends.clone());
        let end_of = |ends: &[Option<i64>], shard: u32| ends.get(shard as usize).copied().flatten();
        let (owned, is_paused) = (self.owner.shards.read().clone(), self.owner.disk.check().is_err());
        let is_blind = owned.keys().any(|&shard| end_of(&ends, shard).is_none());
        let (peers_asked_at, peers) = (Instant::now(), if is_blind { self.peers.statuses() } else { Vec::new() });

        for (shard, owned) in owned {
            let mut sighting = end_of(&ends, shard).map(|end| (asked_at, end));
            for peer in peers.iter().flatten() {
                sighting = sighting.or(peers_asked_at.checked_sub(peer.ends_age).zip(end_of(&peer.ends, shard)));
            }
            let committed = owned.committed()?;
            if let Some((_, end)) = sighting
                && self.owner.shards.read().contains_key(&shard)
            {
                let lag = (end - committed.unwrap_or(0)).max(0);
                TELEMETRY.shard_lag.with_label_values(&[&shard.to_string()]).set(lag as f64);
            }
            let Some(committed) = committed else { continue };
            match sighting {
                Some((time, end)) => owned.observe(time, Some(end), committed, is_paused),
                None if peers.iter().all(Option::is_some) => owned.observe(peers_asked_at, None, committed, is_paused),
                // A node that does not answer may be writing on.
                None => {}
            }
        }
        Ok(())
    }

    fn agree_on_shape(&self) -> Result<()> {
        let serving = self.serving();
        for (_, engine) in &serving {
            if let Some(agreement) = &engine.snapshot().outline.agreement {
                self.shape.hear(agreement);
            }
        }
        let keeper = serving.iter().find(|(shard, _)| *shard == wire::KEEPER);
        let peers = if keeper.is_some() || serving.is_empty() { self.peers.statuses() } else { Vec::new() };
        for agreement in peers.iter().flatten().filter_map(|peer| peer.agreement.as_ref()) {
            self.shape.hear(agreement);
        }

        let agreed = self.shape.get();
        let differences =
            agreed.as_ref().map(|agreed| shape::differences(&agreed.shape, &self.own_shape)).unwrap_or_default();
        if differences.is_empty() {
            TELEMETRY.resolve("settings");
        } else {
            let warning = format!(
                "this node differs from the cluster in {}, and goes by the cluster's. They change once as many nodes \
                 agree as it has ever had, or with `tallyfold cluster apply`",
                differences.join(", ")
            );
            TELEMETRY.raise("settings", Severity::Warning, warning);
        }
        if keeper.is_none() {
            TELEMETRY.resolve(UNWRITTEN_SETTINGS);
            return Ok(());
        }
        let all_answered = peers.iter().all(Option::is_some);
        let live: Vec<_> =
            [self.own_shape.clone()].into_iter().chain(peers.into_iter().flatten().map(|peer| peer.shape)).collect();
        if let Some(next) = shape::propose(agreed.as_ref(), &live, all_answered) {
            if let Err(error) = self.direct.commit(self.setup(), Batch::of(Command::Reshape(next.clone()))) {
                // Without any, no topic is read.
                let severity = if agreed.is_none() { Severity::Problem } else { Severity::Warning };
                TELEMETRY.raise(UNWRITTEN_SETTINGS, severity, &error);
                return Err(error);
            }
            self.shape.hear(&next);
        }
        TELEMETRY.resolve(UNWRITTEN_SETTINGS);
        Ok(())
    }

    /// The agreement that makes this node's shape the cluster's.
    pub fn own_agreement(&self) -> Agreement {
        let version = self.shape.get().map_or(0, |agreed| agreed.version);
        let nodes = 1 + self.peers.addresses.read().len() as u32;
        // Past one that the first shard's node may be proposing now.
        Agreement { version: version + 2, nodes, shape: self.own_shape.clone() }
    }
}
