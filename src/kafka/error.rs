//! librdkafka's errors, as the project's own.

use rdkafka::error::KafkaError;

use crate::error::{Error, invalid, unavailable};

impl From<KafkaError> for Error {
    fn from(error: KafkaError) -> Self {
        match error {
            // The library's own message repeats the value, which may be a password.
            KafkaError::ClientConfig(code, _, key, _) => {
                invalid(format!("kafka.properties: librdkafka refuses `{key}` ({code:?})"))
            }
            KafkaError::ClientCreation(why) if why.contains("GSSAPI") && !cfg!(feature = "kerberos") => invalid(
                "kafka.properties: set sasl.mechanisms. Its default, GSSAPI, needs a build with `--features kerberos`",
            ),
            KafkaError::ClientCreation(why) => invalid(format!("kafka.properties: {why}")),
            _ => unavailable(format!("Kafka: {error}")),
        }
    }
}
