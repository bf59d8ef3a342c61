//! A broker inside this process, for the demo. It keeps only a few megabytes.

use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;

use crate::error::Result;

/// Runs until it is dropped.
pub struct EmbeddedBroker(MockCluster<'static, DefaultProducerContext>);

impl EmbeddedBroker {
    pub fn start() -> Result<Self> {
        Ok(Self(MockCluster::new(1)?))
    }

    pub fn address(&self) -> String {
        self.0.bootstrap_servers()
    }

    pub fn create_topic(&self, name: &str, partitions: i32) -> Result<()> {
        Ok(self.0.create_topic(name, partitions, 1)?)
    }
}
