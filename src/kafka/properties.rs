//! A client's configuration, from the settings.

use rdkafka::ClientConfig;

use crate::error::Result;
use crate::settings::Kafka;

/// The user's properties go last, and so replace `defaults`.
pub(super) fn client_config(kafka: &Kafka, defaults: &[(&str, &str)]) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", kafka.brokers.as_deref().unwrap_or_default());
    config.set("client.id", "tallyfold");
    config.set("reconnect.backoff.max.ms", "1000");
    config.set("socket.keepalive.enable", "true");
    if kafka.aws_region.is_some() {
        config.set("security.protocol", "SASL_SSL").set("sasl.mechanisms", "OAUTHBEARER");
    }
    for &(key, value) in defaults {
        config.set(key, value);
    }
    for (key, value) in &kafka.properties {
        config.set(key.as_str(), value.expose());
    }
    config
}

/// Refuses a property that librdkafka does not know, or a value that it does not take. Asks no broker.
pub fn check_properties(kafka: &Kafka) -> Result<()> {
    client_config(kafka, &[]).create_native_config()?;
    Ok(())
}
