//! What a client says by itself. It is logged only for debugging, as an outage would flood the log.

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;

#[derive(Default)]
pub struct Diagnostics {
    last_complaint: Mutex<Option<String>>,
}

impl Diagnostics {
    /// It says more than the timeout that follows from it.
    pub fn take_complaint(&self) -> Option<String> {
        self.last_complaint.lock().take()
    }
}

impl ClientContext for Diagnostics {
    fn error(&self, _: KafkaError, reason: &str) {
        tracing::debug!(reason, "Kafka client");
        // librdkafka sums up after the complaint that has the cause.
        if !reason.contains("brokers are down") {
            *self.last_complaint.lock() = Some(reason.into());
        }
    }

    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
    }
}

impl ConsumerContext for Diagnostics {}
