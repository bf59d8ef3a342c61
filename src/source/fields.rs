//! Says in the log and in a metric which mapped fields no running source has found a value for.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::event::{Batch, Found, Mapping};
use crate::telemetry::TELEMETRY;

/// By field and paths. Topics share a mapping, so it is enough that one of them has the field.
static FOUND: Mutex<BTreeSet<[String; 2]>> = Mutex::new(BTreeSet::new());

pub fn watch_fields(mapping: &Mapping, batch: &Batch) {
    if batch.counts.accepted + batch.counts.skipped_total() == 0 || batch.filled_slots == 0 {
        return;
    }
    let mut in_batch = Found::default();
    in_batch.add(batch);
    for expected in mapping.expected_fields(in_batch) {
        let labels = [expected.field.to_owned(), expected.paths.replace('`', "")];
        let mut found = FOUND.lock();
        if found.contains(&labels) {
            continue;
        }
        TELEMETRY.field_missing.with_label_values(&labels).set((!expected.is_found).into());
        if expected.is_found {
            found.insert(labels);
        } else {
            TELEMETRY.warn_once(expected.warning());
        }
    }
}
