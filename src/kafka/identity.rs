//! Which topic a consumer really reads. When one is created again, librdkafka takes on its new id and reads on from
//! the old offsets, and says so only in its debug log.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};

use super::NO_ID;
use super::diagnostics::Diagnostics;

#[derive(Default)]
pub struct Identity {
    /// Every id so far, as a broker that lags may name the old one again.
    ids: Mutex<BTreeSet<String>>,
    diagnostics: Diagnostics,
}

impl Identity {
    pub fn ask_for_ids(config: &mut ClientConfig) -> &mut ClientConfig {
        // Last, as a user's `-metadata` would take it away again.
        let contexts = format!("{},metadata", config.get("debug").unwrap_or_default());
        config.set("debug", contexts).set_log_level(RDKafkaLogLevel::Debug)
    }

    /// The first id is logged like a change. Should the wording change, no topic is read, and not a wrong one.
    pub fn is(&self, topic_id: &str) -> bool {
        let ids = self.ids.lock();
        if ids.is_empty() { topic_id == NO_ID } else { ids.iter().all(|id| id == topic_id) }
    }
}

impl ClientContext for Identity {
    fn error(&self, error: KafkaError, reason: &str) {
        self.diagnostics.error(error, reason);
    }

    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if let Some((_, change)) = message.split_once(" changed id from ")
            && let Some((_, new_id)) = change.split_once(" to ")
        {
            self.ids.lock().insert(new_id.into());
        }
        self.diagnostics.log(level, facility, message);
    }
}

impl ConsumerContext for Identity {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_consumer_that_saw_another_id_is_not_trusted_again() {
        let identity = Identity::default();
        assert!(identity.is(NO_ID) && !identity.is("old"));
        for (from, to, is_old) in [(NO_ID, "old", true), ("old", "new", false), ("new", "old", false)] {
            identity.log(RDKafkaLogLevel::Debug, "METADATA", &format!("Topic t changed id from {from} to {to}"));
            assert_eq!((identity.is("old"), identity.is("new")), (is_old, false));
        }
    }
}
