//! A user's own time zone.

use chrono::{DateTime, FixedOffset};
use chrono_tz::Tz;

use super::{Day, day_number};

const FURTHEST_HOURS: i32 = 14;

#[derive(Clone, Copy)]
pub enum UserZone {
    Named(Tz),
    Offset(FixedOffset),
}

impl UserZone {
    pub const EXPECTED: &str = "a zone like Asia/Tokyo or an offset like +09:00";

    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(zone) = text.trim().parse() {
            return Some(Self::Named(zone));
        }
        // A `+` that is not escaped in a URL arrives as a space.
        let text = text.trim_end().replacen(' ', "+", 1);
        let offset: FixedOffset = match text.as_str() {
            "Z" => "+00:00".parse(),
            hours if hours.len() == 3 => format!("{hours}:00").parse(),
            // The library would not mind what follows an offset.
            whole if whole.len() <= "+00:00".len() => whole.parse(),
            _ => return None,
        }
        .ok()?;
        (offset.local_minus_utc().abs() <= FURTHEST_HOURS * 3600).then_some(Self::Offset(offset))
    }

    pub fn day_at(self, second: i64) -> Day {
        let instant = DateTime::from_timestamp(second, 0).unwrap_or_default();
        day_number(match self {
            Self::Named(zone) => instant.with_timezone(&zone).date_naive(),
            Self::Offset(offset) => instant.with_timezone(&offset).date_naive(),
        })
    }
}
