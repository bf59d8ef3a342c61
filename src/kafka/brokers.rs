//! The interface, over the configured brokers.

use std::time::Duration;

use super::group::GroupConsumer;
use super::transactions::TransactionalProducer;
use super::{Brokers, GroupOptions, Member, Transactions};
use crate::error::Result;
use crate::settings::Kafka;

pub struct RealBrokers(pub Kafka);

impl Brokers for RealBrokers {
    fn join(&self, options: &GroupOptions) -> Result<Box<dyn Member>> {
        let member = GroupConsumer::join(&self.0, options)?;
        Ok(Box::new(member))
    }

    fn start_transactions(&self, id: &str, timeout: Duration) -> Result<Box<dyn Transactions>> {
        let producer = TransactionalProducer::start(&self.0, id, timeout)?;
        Ok(Box::new(producer))
    }
}
