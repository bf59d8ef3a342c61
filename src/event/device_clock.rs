//! Corrects a time by how wrong its device's clock was: received − (sent − original).

use super::Mapping;
use super::fields::{Fields, Slots, Value};
use super::time::LastDate;
use super::values::START_OF_1971;
use crate::clock::Millis;

/// The slots of the setting `input.clock`.
pub(super) struct ClockSlots {
    pub device: Slots,
    pub sent: Slots,
    pub received: Slots,
    pub age: Slots,
    pub unless: Slots,
}

impl Mapping {
    /// `at` is what `ts` says. `None` where the record does not tell how wrong that is.
    pub(super) fn corrected_time(&self, fields: &Fields, ts: Value, at: Millis) -> Option<Millis> {
        let clock = &self.clock;
        let time_at = |slots| {
            // Some senders write a time that is not set as the year 1, or as 0.
            self.instant_of(fields, fields.first(slots)?, &mut LastDate::default()).filter(|&at| at >= START_OF_1971)
        };
        let is_of_device = clock.device.list.contains(&ts.slot);
        if !is_of_device && !clock.received.list.contains(&ts.slot) {
            return None;
        }
        let received = time_at(&clock.received)?;
        if let Some(age) = fields.first(&clock.age).and_then(|age| age.text.parse::<f64>().ok()) {
            return received.checked_sub(age as Millis);
        }
        if !is_of_device || fields.first(&clock.unless).is_some_and(|value| value.text == "true") {
            return None;
        }
        received.checked_sub(time_at(&clock.sent)?.checked_sub(at)?)
    }
}
