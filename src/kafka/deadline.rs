//! A deadline for every call to librdkafka. Some calls wait far past their own timeout while a broker is away, and
//! closing a client waits for them.

use std::sync::Arc;
use std::time::Duration;

use super::raw::Handle;
use crate::error::{Result, unavailable};
use crate::settings::Kafka;
use crate::stop::finish_within;

/// A member that could not leave its group in this time is put out by the session timeout.
const CLOSE_TIME: Duration = Duration::from_secs(3);
/// How long past its own timeout a call may take.
const GRACE: Duration = Duration::from_secs(2);

/// A client that can be left behind, with the thread that hangs in it.
pub struct Bounded<C: Send + Sync + 'static>(Option<Arc<C>>);

impl<C: Send + Sync + 'static> Bounded<C> {
    /// Every client is made here, so that each is signed in.
    pub fn new(client: C, kafka: &Kafka) -> Result<Self>
    where
        C: Handle,
    {
        let bounded = Self(Some(client.into()));
        if let Some(region) = &kafka.aws_region {
            super::aws_iam::sign_in(bounded.shared().clone(), region)?;
        }
        Ok(bounded)
    }

    fn shared(&self) -> &Arc<C> {
        self.0.as_ref().expect("it is only taken when this is dropped")
    }

    /// After an error, the call may still take effect.
    pub fn call<T: Send + 'static>(
        &self,
        what: &str,
        timeout: Duration,
        call: impl FnOnce(&C) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let client = self.shared().clone();
        let hung = || unavailable(format!("Kafka: {what} did not return within {} s", (timeout + GRACE).as_secs()));
        finish_within(timeout + GRACE, move || call(&client)).ok_or_else(hung)?
    }
}

/// For the calls that do not wait for a broker.
impl<C: Send + Sync + 'static> std::ops::Deref for Bounded<C> {
    type Target = C;

    fn deref(&self) -> &C {
        self.shared()
    }
}

impl<C: Send + Sync + 'static> Drop for Bounded<C> {
    fn drop(&mut self) {
        let client = self.0.take();
        finish_within(CLOSE_TIME, move || drop(client));
    }
}
