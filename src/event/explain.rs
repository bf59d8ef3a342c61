//! How a record was understood, for `import --dry-run`.

use chrono::DateTime;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::people::Shown;
use super::{Batch, Combination, Mapping};

#[derive(Serialize, Deserialize)]
pub struct Explanation {
    pub line: u64,
    pub ts: Option<String>,
    pub user_id: Option<String>,
    pub guest_id: Option<String>,
    /// The ids that it links to its user.
    pub links: Option<String>,
    pub event: Option<String>,
    pub page: Option<String>,
    pub dimensions: Option<String>,
    pub traits: Option<String>,
    pub revenue: Option<String>,
    /// `activity`, `visit`, both, `flag`, or why the record is left out.
    #[serde(rename = "read as")]
    pub outcome: String,
    /// Only known in the process that read the record.
    #[serde(skip)]
    pub is_rejected: bool,
}

impl Explanation {
    /// Describes the one record that `batch` holds.
    pub(super) fn of(batch: &Batch, shown: Shown, line: u64, mapping: &Mapping) -> Self {
        let zone = mapping.schema.calendar.timezone;
        let mut traits = Vec::new();
        for offer in &batch.offers {
            traits.push(format!("{}={}", mapping.conventions.traits[usize::from(offer.name)], batch.read(offer.value)));
        }
        let listed = |items: Vec<String>| (!items.is_empty()).then(|| items.join(" "));
        let mut explanation = Self {
            line,
            ts: None,
            user_id: None,
            guest_id: shown.guest,
            links: listed(shown.linked),
            traits: listed(traits),
            revenue: batch.amounts.first().map(|amount| match amount.micros {
                Some(micros) => format!("{} {}", super::write_micros(micros.into()), batch.read(amount.currency)),
                None => "unreadable".into(),
            }),
            event: None,
            page: None,
            dimensions: None,
            outcome: outcome_of(batch),
            is_rejected: !batch.rejected.is_empty(),
        };
        // Where a batch has several kinds of fact, an activity says the most, so it comes last.
        if let Some(switch) = batch.flags.first() {
            explanation.ts = local_time(switch.at / 1000, zone);
            explanation.user_id = Some(switch.id.clone());
            explanation.event = Some(switch.flag.clone());
        }
        if let Some(visit) = batch.visits.first() {
            explanation.ts = local_time(visit.second.into(), zone);
            explanation.page = Some(batch.read(visit.page).into());
            explanation.set_combination(batch, visit.combination);
        }
        if let Some(activity) = batch.guests.first() {
            explanation.ts = local_time(activity.second.into(), zone);
            explanation.set_combination(batch, activity.combination);
        }
        if let Some(activity) = batch.activity.first() {
            explanation.ts = local_time(activity.second.into(), zone);
            explanation.user_id = Some(batch.read(activity.id).into());
            explanation.set_combination(batch, activity.combination);
        }
        explanation
    }

    fn set_combination(&mut self, batch: &Batch, index: u32) {
        let combination = Combination::parse(batch.read(batch.combinations[index as usize]));
        let pairs: Vec<_> = combination.values.iter().map(|(name, value)| format!("{name}={value}")).collect();
        self.dimensions = Some(pairs.join(" "));
        self.event = Some(combination.event);
    }
}

fn local_time(second: i64, zone: Tz) -> Option<String> {
    DateTime::from_timestamp(second, 0).map(|time| time.with_timezone(&zone).to_rfc3339())
}

fn outcome_of(batch: &Batch) -> String {
    if let Some(rejected) = batch.rejected.first() {
        return format!("rejected: {}", rejected.reason);
    }
    if let Some(skip) = batch.counts.skipped.iter().position(|&count| count > 0) {
        return format!("skipped: {}", super::Skip::NAMES[skip]);
    }
    let is_activity = !batch.activity.is_empty() || !batch.guests.is_empty();
    let is_visit = !batch.visits.is_empty();
    match (is_activity, is_visit) {
        (true, true) => "activity and visit".into(),
        (true, false) => "activity".into(),
        (false, true) => "visit".into(),
        (false, false) => "flag".into(),
    }
}
