//! Amounts of money, as whole millionths, so that sums are exact.

use std::str::FromStr;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::fields::{Fields, Slots, ValueType};
use super::input::Payments;
use super::role::Role;
use super::rules::Rules;
use super::{Amount, NONE, SideRef};
use crate::limits;

pub type Micros = i64;

/// For messages about one that cannot be read.
pub const REVENUE_FORM: &str = "A revenue is a plain decimal like -1234.50, with no unit and no mark between thousands, and a currency a short name";

const PLACES: u32 = 6;

pub(super) struct PaymentRules {
    pub rules: Payments,
    pub total: Slots,
    pub price: Slots,
    pub quantity: Slots,
}

fn decimal(text: &str) -> Option<Decimal> {
    let text = text.trim();
    // The library would take `1_000`.
    if text.contains('_') {
        return None;
    }
    if text.contains(['e', 'E']) { Decimal::from_scientific(text) } else { Decimal::from_str(text) }.ok()
}

/// More places than six, which floating-point numbers often have, are rounded away.
fn micros(exact: Decimal) -> Option<Micros> {
    exact.round_dp(PLACES).checked_mul(10_i64.pow(PLACES).into())?.to_i64()
}

/// As a decimal number without trailing zeros.
pub fn write_micros(micros: i128) -> String {
    let unit = 10_u128.pow(PLACES);
    let sign = if micros < 0 { "-" } else { "" };
    let text = format!("{sign}{}.{:06}", micros.unsigned_abs() / unit, micros.unsigned_abs() % unit);
    text.trim_end_matches('0').trim_end_matches('.').into()
}

/// As it is stored and asked for.
pub fn currency_name(text: &str) -> String {
    if text.is_empty() || text == NONE { NONE.into() } else { text.to_ascii_uppercase() }
}

impl Rules<'_> {
    /// A revenue that cannot be read is counted, and does not cost the event.
    #[inline(never)]
    pub(super) fn add_amount(&mut self, fields: &Fields, event: &str) -> SideRef {
        let PaymentRules { rules, total, price, quantity } = &self.mapping.payments;
        let is_among = |events: &[String]| events.iter().any(|listed| listed == event);
        let price = fields.first(price);
        let stated = price
            .or(fields.first(self.mapping.slots(Role::Revenue)))
            .or(fields.first(total).filter(|_| is_among(&rules.total_events)));
        let Some(stated) = stated.filter(|_| !is_among(&rules.unpaid_events)) else { return SideRef::default() };
        let mut amount = decimal(stated.text);
        if let Some(quantity) = price.and(fields.first(quantity)) {
            amount = amount.zip(decimal(quantity.text)).and_then(|(price, quantity)| price.checked_mul(quantity));
        }
        if is_among(&rules.refund_events) {
            amount = amount.map(|amount| -amount.abs());
        }
        self.keep_amount(fields, amount.and_then(micros))
    }

    fn keep_amount(&mut self, fields: &Fields, micros: Option<Micros>) -> SideRef {
        let mapping = self.mapping;
        let currency = fields.first(mapping.slots(Role::Currency));
        let name = currency.map_or(mapping.default_currency.as_str(), |currency| currency.text.trim());
        let is_name = name.len() <= limits::CURRENCY_BYTES
            && !name.contains(char::is_control)
            && currency.is_none_or(|currency| currency.value_type != ValueType::Nested);
        let micros = micros.filter(|_| is_name);
        let name = currency_name(name);
        let currency = self.batch.keep(if is_name { &name } else { "" });
        self.batch.amounts.push(Amount { micros, currency });
        SideRef::to(self.batch.amounts.len() - 1)
    }
}

#[test]
fn amounts_are_read_and_written_exactly() {
    let read = |text| decimal(text).and_then(micros);
    for (text, written) in [
        ("19.99", "19.99"),
        ("-0.5", "-0.5"),
        ("0", "0"),
        ("100", "100"),
        ("1.5e3", "1500"),
        ("19.990000000000002", "19.99"),
        ("9007199254.740993", "9007199254.740993"),
    ] {
        assert_eq!(write_micros(read(text).unwrap().into()), written);
    }
    for text in ["$5", "1,234.50", "12,5", "1_000", "NaN", "true", "1e30", "99999999999999999999"] {
        assert_eq!(read(text), None, "{text}");
    }
}
