//! Tries everything outside this machine that the settings name, for `check`. It leaves no record anywhere.

use std::time::Duration;

use crate::error::{Result, invalid};
use crate::kafka::{Admin, Brokers, MISSING_TOPIC, Permission, Probe, RealBrokers};
use crate::settings::{Cluster, Kafka, Settings};
use crate::source::kafka::Registry;

pub enum Verdict {
    Fine,
    /// Tallyfold runs, and something is worth knowing.
    Note(String),
    Problem(String),
}

pub struct Finding {
    pub subject: String,
    pub verdict: Verdict,
}

/// A topic, with what Tallyfold does with it.
struct TopicUse<'a> {
    name: &'a str,
    needs: &'static [Permission],
    /// Tallyfold makes it if it is missing.
    is_created: bool,
}

fn finding(subject: impl Into<String>, outcome: Result<Verdict>, advice: &str) -> Finding {
    let verdict = outcome.unwrap_or_else(|error| Verdict::Problem(format!("{error}. {advice}")));
    Finding { subject: subject.into(), verdict }
}

pub fn try_connections(settings: &Settings) -> Vec<Finding> {
    let kafka = &settings.kafka;
    let mut findings = Vec::new();
    if let Some(brokers) = &kafka.brokers {
        let reached = Probe::new(kafka, "").and_then(|probe| probe.brokers()).map(|_| Verdict::Fine);
        let is_reached = reached.is_ok();
        let advice = "Check kafka.brokers, and the security settings in kafka.properties";
        findings.push(finding(format!("the brokers {brokers}"), reached, advice));
        if is_reached {
            try_permissions(settings, &mut findings);
        }
    }
    if let Some(url) = &kafka.schema_registry {
        let outcome = Registry::new(url).and_then(|registry| registry.try_out()).map(|()| Verdict::Fine);
        findings.push(finding("kafka.schema_registry", outcome, "Check its URL, with its credentials"));
    }
    if let Some(cluster) = &settings.cluster {
        let outcome = crate::cluster::try_checkpoints(cluster).map(|()| Verdict::Fine);
        findings.push(finding("the checkpoints", outcome, "Tallyfold has to list, read, write and delete there"));
    }
    findings
}

fn try_permissions(settings: &Settings, findings: &mut Vec<Finding>) {
    use Permission::{DescribeConfigs, Read, Write};
    let kafka = &settings.kafka;
    let mut topics = Vec::new();
    for name in &kafka.topics {
        topics.push(TopicUse { name, needs: &[Read, DescribeConfigs], is_created: false });
    }
    if let Some(name) = &kafka.dead_letter_topic {
        topics.push(TopicUse { name, needs: &[Write], is_created: false });
    }
    for name in kafka.journal_topic.iter().chain(settings.cluster.as_ref().map(|cluster| &cluster.topic)) {
        topics.push(TopicUse { name, needs: &[Read, Write, DescribeConfigs], is_created: true });
    }
    for topic in &topics {
        let operations: Vec<_> = topic.needs.iter().map(|need| format!("{need:?}")).collect();
        let advice = format!("Check its name, and grant {} on it", operations.join(", "));
        findings.push(finding(format!("the topic {}", topic.name), try_topic(kafka, topic), &advice));
    }
    let Some(any_topic) = topics.first().map(|topic| topic.name) else { return };
    match &settings.cluster {
        Some(cluster) => try_cluster(kafka, cluster, any_topic, findings),
        None => {
            let verdict = match try_group(kafka, &kafka.group, any_topic) {
                Ok(verdict) => verdict,
                Err(error) => Verdict::Note(format!("{error}. Only lag tools need Read on it")),
            };
            findings.push(Finding { subject: format!("the group {}", kafka.group), verdict });
        }
    }
}

fn try_topic(kafka: &Kafka, topic: &TopicUse) -> Result<Verdict> {
    let granted = match Probe::new(kafka, topic.name)?.permissions() {
        Err(error) if topic.is_created && error.message == MISSING_TOPIC => {
            Admin::new(kafka)?
                .try_creating(topic.name)
                .map_err(|error| error.about("it is missing, and needs the permission Create"))?;
            return Ok(Verdict::Note("it does not exist yet, and Tallyfold will create it".into()));
        }
        granted => granted?,
    };
    let Some(granted) = granted else {
        return Ok(Verdict::Note("it exists, and the brokers do not tell what may be done with it".into()));
    };
    let lacks = |need: &&Permission| !granted.contains(need);
    match topic.needs.iter().find(lacks) {
        None => Ok(Verdict::Fine),
        Some(Permission::DescribeConfigs) => {
            Ok(Verdict::Note("without DescribeConfigs, Tallyfold cannot see whether it is compacted".into()))
        }
        Some(need) => Err(invalid(format!("the permission {need:?} is missing"))),
    }
}

fn try_group(kafka: &Kafka, group: &str, topic: &str) -> Result<Verdict> {
    Probe::new(&Kafka { group: group.into(), ..kafka.clone() }, topic)?.try_group()?;
    Ok(Verdict::Fine)
}

fn try_cluster(kafka: &Kafka, cluster: &Cluster, any_topic: &str, findings: &mut Vec<Finding>) {
    let prefix = &cluster.topic;
    let of_sources = kafka.topics.iter().chain(&kafka.journal_topic).map(|topic| format!("{prefix}.{topic}"));
    for group in of_sources.chain([prefix.clone()]) {
        let advice = format!("Grant Read on the groups that start with {prefix}");
        findings.push(finding(format!("the group {group}"), try_group(kafka, &group, any_topic), &advice));
    }
    // No node has this id, so none is fenced.
    let started = RealBrokers(kafka.clone()).start_transactions(&format!("{prefix}/check"), Duration::from_secs(10));
    let advice = format!("Grant Write on the transactional ids that start with {prefix}");
    findings.push(finding("transactions", started.map(|_| Verdict::Fine), &advice));
}
