//! A node's background work: taking on shards, finding peers, watching the shuffle log, and agreeing on the shape.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::lease::{LogEnds, end_of};
use super::membership::{self, ShardMembership};
use super::{Cluster, TICK, shape, wire};
use crate::calendar::Day;
use crate::clock::Moment;
use crate::error::{Kind, Result};
use crate::event::{Batch, StoreCommand};
use crate::kafka::{Probe, Roster};
use crate::rewards::Reward;
use crate::shape::Agreement;
use crate::shard::OpenShard;
use crate::stop::{Stop, Worker};
use crate::telemetry::{Severity, TELEMETRY};
use crate::watchdog::Pulse;

/// What `/readyz` says is wrong while this node joins, or does not serve one of its shards.
pub const READINESS: &str = "cluster";
const UNWRITTEN_SETTINGS: &str = "the cluster's settings could not be written to the shuffle topic";
const UNCHANGED_RULES: &str = "the reward rules stay as they were";
const UNSENT_HANDOVERS: &str = "linked ids could not be handed over to their users' shards";

/// An attempt to make these the reward rules.
#[derive(PartialEq)]
pub(super) struct RulesAttempt {
    day: Day,
    rules: Option<Vec<Reward>>,
}

impl Cluster {
    /// Joins the shards' group.
    pub fn spawn(self: &Arc<Self>) -> Result<Vec<Worker>> {
        let setup = self.setup();
        let mut membership = ShardMembership::join(&setup.link())?;
        let roster = Roster::new(&setup.kafka)?;
        let probe = Probe::of_committed(&setup.kafka, &setup.cluster.topic)?;
        TELEMETRY.raise(READINESS, Severity::Starting, "joining");

        let cluster = self.clone();
        let shards = Worker::spawn("shards", move |stop| cluster.own_shards(&mut membership, &stop));
        let peers = self.every(3 * TICK, "peers", move |cluster| cluster.find_peers(&roster));
        let log = self.every(3 * TICK, "shuffle log", move |cluster| cluster.watch_log(&probe));
        let shape = self.every(5 * TICK, "settings", Self::agree_on_shape);
        let writes = self.every(TICK, "direct writes", |cluster| {
            cluster.publisher.commit_if_due();
            Ok(())
        });
        let handovers = self.every(2 * TICK, "handovers", Self::hand_over);
        let erasures = self.every(30 * TICK, "erasures", Self::tell_of_old_erasures);
        Ok(vec![erasures, handovers, writes, shape, log, peers, shards])
    }

    fn own_shards(&self, membership: &mut ShardMembership, stop: &Stop) {
        let mut workers = BTreeMap::new();
        let pulse = Pulse::resting("shards");
        while !stop.wait(TICK) {
            pulse.beat();
            if let Some(shards) = membership.take_new_shards() {
                self.owner.take_on(&shards, &mut workers);
            }
            self.report_readiness(membership.has_joined());
        }
        self.owner.shards.write().clear();
        for worker in workers.values() {
            worker.signal();
        }
    }

    /// A shard that is behind may not know yet whom an id follows now, so only those that are served send any.
    fn hand_over(&self) -> Result<()> {
        let mut outcome = Ok(());
        for open_shard in self.serving().values() {
            // One that fails does not hold up the others.
            outcome = outcome.and(open_shard.hand_over(|batch| self.publisher.commit(batch).map(drop)).map(drop));
        }
        match &outcome {
            Ok(()) => TELEMETRY.resolve(UNSENT_HANDOVERS),
            Err(error) => TELEMETRY.raise(UNSENT_HANDOVERS, Severity::Warning, error),
        }
        outcome
    }

    fn tell_of_old_erasures(&self) -> Result<()> {
        if let Some(first_shard) = self.serving().get(&wire::FIRST_SHARD) {
            for command in first_shard.snapshot().owed_erasures()? {
                self.publisher.commit(Batch::of(command))?;
            }
        }
        Ok(())
    }

    fn find_peers(&self, roster: &Roster) -> Result<()> {
        let cluster = &self.setup().cluster;
        let mut addresses = membership::addresses(roster, &cluster.topic)?;
        // A coordinator that is still loading its groups lists nobody.
        if addresses.is_empty() {
            return Ok(());
        }
        addresses.retain(|address| *address != cluster.advertise);
        addresses.sort();
        addresses.dedup();
        *self.peers.addresses.write() = addresses;
        Ok(())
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
            if !is_serving {
                behind.push(shard.to_string());
            }
        }
        if !behind.is_empty() {
            TELEMETRY.raise(READINESS, Severity::Starting, format!("shard {} has not caught up", behind.join(", ")));
        } else if has_joined {
            TELEMETRY.resolve(READINESS);
        }
    }

    /// Tells each shard where its log ends. Where this node cannot see that, another may.
    fn watch_log(&self, probe: &Probe) -> Result<()> {
        let kafka_asked_at = Instant::now();
        let from_kafka = probe.offsets(Moment::Latest).unwrap_or_default();
        self.ends.write().update(kafka_asked_at, &from_kafka);
        let shards = self.owner.shards.read().clone();
        let is_paused = self.owner.disk.check().is_err();
        let peers_asked_at = Instant::now();
        let mut from_peers = Vec::new();
        if shards.keys().any(|&shard| end_of(&from_kafka, shard).is_none()) {
            for status in self.peers.statuses() {
                from_peers.push(status.map(|status| status.ends));
            }
        }
        let ends = LogEnds { kafka_asked_at, from_kafka, peers_asked_at, from_peers };

        for (shard, owned) in shards {
            let committed = owned.committed()?;
            let Some(seen) = ends.of(shard) else { continue };
            // A shard that has left meanwhile must not get its gauge back.
            if let Some(end) = seen.end
                && self.owner.shards.read().contains_key(&shard)
            {
                let lag = (end - committed.unwrap_or(0)).max(0);
                TELEMETRY.shard_lag.with_label_values(&[&shard.to_string()]).set(lag as f64);
            }
            if let Some(committed) = committed {
                owned.observe(seen, committed, is_paused);
            }
        }
        Ok(())
    }

    fn agree_on_shape(&self) -> Result<()> {
        let serving = self.serving();
        for open_shard in serving.values() {
            if let Some(agreement) = &open_shard.snapshot().metadata.agreement {
                self.shape.hear(agreement);
            }
        }
        let first_shard = serving.get(&wire::FIRST_SHARD);
        let peers = if first_shard.is_some() || serving.is_empty() { self.peers.statuses() } else { Vec::new() };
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
        let Some(first_shard) = first_shard else {
            TELEMETRY.resolve(UNWRITTEN_SETTINGS);
            TELEMETRY.resolve(UNCHANGED_RULES);
            return Ok(());
        };
        let all_answered = peers.iter().all(Option::is_some);
        let live: Vec<_> =
            [self.own_shape.clone()].into_iter().chain(peers.into_iter().flatten().map(|peer| peer.shape)).collect();
        let next = shape::propose(agreed.as_ref(), &live, all_answered);
        if let Some(wanted) = next.as_ref().or(agreed.as_ref()) {
            let settled = self.settle_rules(first_shard, wanted);
            // No topic is read before the first agreement, and a rebuild must have its rules by then.
            if agreed.is_none() && settled.as_ref().is_err_and(|error| error.kind != Kind::Invalid) {
                return settled;
            }
        }
        if let Some(next) = next {
            if let Err(error) = self.publisher.commit(Batch::of(StoreCommand::Reshape(next.clone()))) {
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

    fn settle_rules(&self, first_shard: &OpenShard, agreement: &Agreement) -> Result<()> {
        let today = self.setup().manifest.calendar.day_at(self.owner.options.clock.seconds());
        let commit = |batch| self.publisher.commit(batch).map(drop);
        let wanted = agreement.shape.rewards.as_deref();
        let attempt = Some(RulesAttempt { day: today, rules: agreement.shape.rewards.clone() });
        if *self.refused_rules.lock() == attempt {
            return Ok(());
        }
        let settled =
            crate::source::settle_rules(&first_shard.snapshot(), wanted, today, self.journal.as_ref(), &commit);
        *self.refused_rules.lock() =
            attempt.filter(|_| settled.as_ref().is_err_and(|error| error.kind == Kind::Invalid));
        match &settled {
            Ok(()) => TELEMETRY.resolve(UNCHANGED_RULES),
            Err(error) => TELEMETRY.raise(UNCHANGED_RULES, Severity::Warning, error),
        }
        settled
    }

    /// The agreement that makes this node's shape the cluster's.
    pub fn own_agreement(&self) -> Agreement {
        let version = self.shape.get().map_or(0, |agreed| agreed.version);
        let nodes = 1 + self.peers.addresses.read().len() as u32;
        // Past one that the first shard's node may be proposing now.
        Agreement { version: version + 2, nodes, shape: self.own_shape.clone() }
    }
}
