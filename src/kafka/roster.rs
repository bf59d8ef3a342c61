//! Lists the members of a consumer group. It has a client of its own, as a member's connection is held up during a
//! rebalance.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};

use super::deadline::Bounded;
use super::diagnostics::Diagnostics;
use super::properties::client_config;
use crate::error::Result;
use crate::settings::Kafka;

/// For each of the two requests.
const WAIT: Duration = Duration::from_secs(2);

pub struct Roster(Bounded<BaseConsumer<Diagnostics>>);

impl Roster {
    pub fn new(kafka: &Kafka) -> Result<Self> {
        Ok(Self(Bounded::new(client_config(kafka, &[]).create_with_context(Diagnostics::default())?, kafka)?))
    }

    /// `topic` is any that this client may describe.
    pub fn client_ids(&self, group: &str, topic: &str) -> Result<Vec<String>> {
        let group = group.to_owned();
        let topic = topic.to_owned();
        self.0.call("listing a group", 2 * WAIT, move |client| {
            while client.poll(Duration::ZERO).is_some() {}
            // Only the brokers that the client knows are asked, and it forgets one that was down.
            client.fetch_metadata(Some(&topic), WAIT)?;
            let listing = client.fetch_group_list(Some(&group), WAIT)?;
            let mut ids = Vec::new();
            for listed in listing.groups() {
                // An empty list is a null pointer, which the binding must not be asked to slice.
                if matches!(listed.state(), "Empty" | "Dead" | "") {
                    continue;
                }
                for member in listed.members() {
                    ids.push(member.client_id().to_owned());
                }
            }
            Ok(ids)
        })
    }
}
