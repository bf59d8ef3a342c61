//! Sums of money in answers, and the one currency that a question is about.

use std::borrow::Cow;
use std::collections::BTreeSet;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::journeys::Scanner;
use crate::calendar::Days;
use crate::clock::Millis;
use crate::error::{Result, invalid};
use crate::event::{Micros, currency_name, write_micros};
use crate::limits;
use crate::numbering::SeriesId;
use crate::numbering::handover::EventList;
use crate::store::event_rows::origin_of;
use crate::store::spaces::event_lists::Columns;

/// In millionths. In JSON it is a number with exactly its digits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Money(pub i128);

impl Money {
    pub fn to_f64(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        RawValue::from_string(write_micros(self.0)).expect("a decimal is JSON").serialize(serializer)
    }
}

impl JsonSchema for Money {
    fn schema_name() -> Cow<'static, str> {
        "Money".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "number", "description": "A decimal, exact to six places" })
    }
}

pub(super) struct Payment {
    /// `NOBODY` for a visit without a user or a guest.
    pub person: u32,
    pub time: Millis,
    pub leaf: SeriesId,
    pub micros: Micros,
}

/// The parameter `currency`.
#[derive(Debug)]
pub(super) struct Currency(Option<String>);

impl Currency {
    pub fn new(asked: &Option<String>) -> Self {
        Self(asked.as_deref().map(currency_name))
    }

    /// Shows `each` the payments of `days`, and adds to `found` the currencies of those that it says it has counted.
    pub fn scan_payments(
        &self,
        scanner: &Scanner,
        days: Days,
        found: &mut BTreeSet<String>,
        mut each: impl FnMut(Payment) -> bool,
    ) -> Result<()> {
        for day in days.iter() {
            scanner.snapshot.scan_events(EventList::Payments, day, &Columns::ALL, |_, chunk| {
                scanner.deadline.check()?;
                let is_wanted: Vec<_> =
                    chunk.texts.iter().map(|name| self.0.as_ref().is_none_or(|asked| asked == name)).collect();
                let mut is_counted = vec![false; chunk.texts.len()];
                chunk.for_each(|row| {
                    if let Some((micros, currency)) = row.amount
                        && is_wanted[currency]
                        && let Some(person) = scanner.person_of(row.subject)
                    {
                        let time = origin_of(day) + i64::from(row.time);
                        is_counted[currency] |= each(Payment { person, time, leaf: chunk.leaves[row.leaf], micros });
                    }
                })?;
                for (name, _) in chunk.texts.iter().zip(is_counted).filter(|&(_, is_counted)| is_counted) {
                    if found.len() < limits::LISTED_CURRENCIES && !found.contains(*name) {
                        found.insert(name.to_string());
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// That of the answer. `None` if nothing was paid.
    pub fn choose(self, mut found: BTreeSet<String>) -> Result<Option<String>> {
        if found.len() > 1 {
            let names = Vec::from_iter(found).join(", ");
            return Err(invalid(format!("currency: these days hold {names}, and nothing is converted; choose one")));
        }
        Ok(self.0.or(found.pop_first()))
    }

    pub fn name(&self) -> Option<super::Name> {
        self.0.clone().map(super::Name::Currency)
    }
}
