//! Times as people write them. Spellings that could be read in two ways need `input.time_format`.
//!
//! The configured format is tried first, then a ten-byte date such as `2026-03-01`, then the rarer spellings. None of
//! the built-in ones has a day and a month that could be swapped, so a time is read rightly or not at all. The last
//! date is remembered by its exact bytes, so remembering it cannot change a result.

mod parts;

use chrono::format::{Fixed, Item, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, TimeZone};
use chrono_tz::{OffsetName, Tz};

use self::parts::{date, digits, has_offset, log_date, offset, one_of, utc_millis_of_day, year_first};
use crate::calendar::{Calendar, DAY, Day, day_number};
use crate::clock::Millis;
use crate::error::{Result, invalid};

/// Spellings with the month's name, which nobody can misread.
const NAMED_MONTHS: [&str; 7] =
    ["%d/%b/%Y", "%d %B %Y", "%d-%b-%Y", "%B %d, %Y", "%B %d %Y", JAVASCRIPT_DATE, JAVA_DATE];
const JAVASCRIPT_DATE: &str = "%a %b %d %Y";
const JAVA_DATE: &str = "%a %b %d %H:%M:%S %Z %Y";
/// The day that a spreadsheet numbers 0, for any date since March 1900.
const SPREADSHEET_ORIGIN: Day = -25_569;

/// Abbreviations with their hours from UTC. Others, such as CST and IST, stand for several zones.
const ZONE_NAMES: [(&str, i64); 11] = [
    ("UTC", 0),
    ("GMT", 0),
    ("Z", 0),
    ("EST", -5),
    ("EDT", -4),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
    ("CET", 1),
    ("CEST", 2),
];

pub struct TimeReader {
    /// A bare date is that day here.
    store: Calendar,
    /// A time without an offset is local here.
    input: Calendar,
    custom: Option<Vec<Item<'static>>>,
    /// Set if a small number counts days since this one.
    origin_of_days: Option<Day>,
    named_months: Vec<Vec<Item<'static>>>,
}

/// The last date read, with its spelling. Neighbouring records mostly share it.
#[derive(Default)]
pub(super) struct LastDate {
    known: Option<SpelledDate>,
}

struct SpelledDate {
    spelling: [u8; 10],
    day: Day,
}

impl LastDate {
    /// `None` unless all ten bytes are a date.
    #[inline(always)]
    fn read(&mut self, spelling: &[u8; 10]) -> Option<Day> {
        match &self.known {
            Some(known) if known.spelling == *spelling => Some(known.day),
            _ => self.read_another(spelling),
        }
    }

    #[inline(never)]
    fn read_another(&mut self, spelling: &[u8; 10]) -> Option<Day> {
        let (day, rest) = year_first(spelling)?;
        if !rest.is_empty() {
            return None;
        }
        self.known = Some(SpelledDate { spelling: *spelling, day });
        Some(day)
    }
}

impl TimeReader {
    pub fn new(store: Calendar, timezone: Option<Tz>, format: Option<&str>) -> Result<Self> {
        let compile = |format: &str| {
            let items = StrftimeItems::new(format).parse_to_owned();
            items.map_err(|_| invalid(format!("input.time_format: {format:?} is not a strftime format")))
        };
        let origin_of_days = match format {
            Some("days") => Some(0),
            Some("spreadsheet") => Some(SPREADSHEET_ORIGIN),
            _ => None,
        };
        Ok(Self {
            origin_of_days,
            store,
            input: Calendar { timezone: timezone.unwrap_or(store.timezone), ..store },
            custom: format.filter(|_| origin_of_days.is_none()).map(compile).transpose()?,
            named_months: NAMED_MONTHS.into_iter().map(compile).collect::<Result<_>>()?,
        })
    }

    pub fn read(&self, text: &str) -> Option<Millis> {
        self.read_after(text, &mut LastDate::default())
    }

    #[inline(always)]
    pub(super) fn read_after(&self, text: &str, last: &mut LastDate) -> Option<Millis> {
        if self.custom.is_none()
            && let Some((spelling, rest)) = text.as_bytes().split_first_chunk()
            && let Some(millis) = utc_millis_of_day(rest)
            && let Some(day) = last.read(spelling)
        {
            return Some(day * DAY * 1000 + millis);
        }
        self.read_any(text, last)
    }

    fn read_any(&self, text: &str, last: &mut LastDate) -> Option<Millis> {
        if let Some(format) = &self.custom
            && let Some(time) = self.formatted(text, format)
        {
            return Some(time);
        }
        self.common(text, last).or_else(|| self.uncommon(text.trim()))
    }

    /// Whether `text`, which was read as `time`, is a date without a time of day.
    #[inline(always)]
    pub(super) fn is_date_only(&self, text: &str, time: Millis) -> bool {
        // Every day starts on a minute.
        time % 60_000 == 0 && self.is_bare_date(text, time / 1000)
    }

    fn is_bare_date(&self, text: &str, second: i64) -> bool {
        if text.contains(':') {
            return false;
        }
        // A count of seconds, or a date and a time in one, has more digits in a row than a date.
        let has_long_number = text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > 8);
        !has_long_number && self.store.instant(self.store.day_at(second) * DAY) == second
    }

    #[inline]
    fn common(&self, text: &str, last: &mut LastDate) -> Option<Millis> {
        let (spelling, rest) = text.as_bytes().split_first_chunk()?;
        let day = last.read(spelling)?;
        self.on_day(day, rest)
    }

    fn uncommon(&self, text: &str) -> Option<Millis> {
        if let Some(time) = self.count_of_days(text).or_else(|| self.numeric(text)) {
            return Some(time);
        }
        // JavaScript and Java name the zone once more, in brackets after its offset.
        let text = match text.split_once(['(', '[']) {
            Some((time, _)) if text.ends_with([')', ']']) && has_offset(time.trim_end()) => time.trim_end(),
            _ => text,
        };
        if let Some((day, rest)) = year_first(text.as_bytes())
            && let Some(time) = self.on_day(day, rest)
        {
            return Some(time);
        }
        if let Some((day, rest)) = log_date(text.as_bytes()) {
            return self.on_day(day, rest);
        }
        for format in &self.named_months {
            if let Some(time) = self.formatted(text, format) {
                return Some(time);
            }
        }
        DateTime::parse_from_rfc2822(text).ok().map(|time| time.timestamp_millis())
    }

    /// Reads what follows a date: nothing, or a time of day with or without an offset.
    #[inline]
    fn on_day(&self, day: Day, mut text: &[u8]) -> Option<Millis> {
        if text.is_empty() {
            return Some(self.store.instant(day * DAY) * 1000);
        }
        one_of(&mut text, b"T t:,")?;
        text = text.trim_ascii_start();
        let mut hour = digits(&mut text, 1, 2)?;
        one_of(&mut text, b":")?;
        let minute = digits(&mut text, 2, 2)?;
        let second = if one_of(&mut text, b":").is_some() { digits(&mut text, 2, 2)? } else { 0 };
        let mut millis = 0;
        if one_of(&mut text, b".,").is_some() {
            let (fraction, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
            for place in 0..3 {
                let digit = fraction.get(place).map_or(0, |digit| i64::from(digit - b'0'));
                millis = millis * 10 + digit;
            }
            text = rest;
        }
        text = text.trim_ascii();
        if let [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', rest @ ..] = text {
            if !(1..=12).contains(&hour) {
                return None;
            }
            hour %= 12;
            if matches!(*half, b'P' | b'p') {
                hour += 12;
            }
            text = rest.trim_ascii_start();
        }
        if hour > 23 || minute > 59 || second > 60 {
            return None;
        }
        // A leap second stays in its day.
        let local = day * DAY + hour * 3600 + minute * 60 + second.min(59);
        let instant = if text.is_empty() { self.local(local) } else { local - offset(text)? };
        Some(instant * 1000 + millis)
    }

    /// A fraction is the local time of day.
    fn count_of_days(&self, text: &str) -> Option<Millis> {
        let origin = self.origin_of_days?;
        let days = text.replace(',', ".").parse::<f64>().ok().filter(|days| days.abs() < 1e6)?;
        if days.fract() == 0.0 {
            return self.on_day(origin + days as Day, b"");
        }
        // A spreadsheet saves too few digits for milliseconds.
        Some(self.local(origin * DAY + (days * DAY as f64).round() as i64) * 1000)
    }

    /// Whether `text` could be read but for the name of its zone, such as CST.
    pub(super) fn has_unknown_zone(&self, text: &str) -> bool {
        let is_name = |word: &&str| (3..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase());
        let Some(name) = text.split(' ').rfind(is_name) else { return false };
        let in_utc = text.replace(name, "UTC");
        let reads_zones = |format: &&Vec<Item>| format.contains(&Item::Fixed(Fixed::TimezoneName));
        let mut formats = self.named_months.iter().chain(&self.custom).filter(reads_zones);
        formats.any(|format| self.formatted(&in_utc, format).is_some())
    }

    #[inline]
    pub(super) fn local(&self, second: i64) -> i64 {
        if self.input.timezone == Tz::UTC { second } else { self.input.instant(second) }
    }

    fn numeric(&self, text: &str) -> Option<Millis> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        if whole.len() == 8 && fraction.bytes().all(|byte| byte == b'0') {
            let number: i64 = whole.parse().ok()?;
            return self.on_day(date(number / 10_000, number / 100 % 100, number % 100)?, b"");
        }
        // As milliseconds or microseconds, these would be in the 1970s or centuries ahead.
        let compact = match (text.len(), text.starts_with("19") || text.starts_with("20")) {
            (12, true) => NaiveDateTime::parse_from_str(text, "%Y%m%d%H%M").ok(),
            (14, true) => NaiveDateTime::parse_from_str(text, "%Y%m%d%H%M%S").ok(),
            _ => None,
        };
        if let Some(local) = compact {
            return Some(self.local(local.and_utc().timestamp()) * 1000);
        }
        if is_rounded(text) {
            return None;
        }
        if let Ok(number) = text.parse::<i64>() {
            return match units_per_milli(number as f64) as i64 {
                // Seconds, of which a millisecond holds less than one.
                0 => Some(number.saturating_mul(1000)),
                units => Some(number / units),
            };
        }
        let number: f64 = text.parse().ok()?;
        if !number.is_finite() {
            return None;
        }
        Some((number / units_per_milli(number)) as i64)
    }

    fn formatted(&self, text: &str, format: &[Item]) -> Option<Millis> {
        let mut parsed = Parsed::new();
        // The library would skip over a zone's name.
        let mut stretches = format.split(|item| *item == Item::Fixed(Fixed::TimezoneName));
        let mut rest = chrono::format::parse_and_remainder(&mut parsed, text.trim(), stretches.next()?.iter()).ok()?;
        let mut zone = None;
        for items in stretches {
            let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_+-:".contains(byte);
            let (name, after) = rest.split_at(rest.bytes().take_while(is_in_name).count());
            zone = Some(name);
            rest = chrono::format::parse_and_remainder(&mut parsed, after, items.iter()).ok()?;
        }
        // Zone arithmetic would overflow at the ends of chrono's range.
        let is_sane = |date: NaiveDate| (0..=9999).contains(&date.year());
        if parsed.hour_mod_12().is_none() && parsed.timestamp().is_none() {
            let date = parsed.to_naive_date().ok().filter(|&date| is_sane(date))?;
            return self.on_day(day_number(date), rest.as_bytes());
        }
        if !rest.is_empty() {
            return None;
        }
        if let Ok(time) = parsed.to_datetime() {
            return Some(time.timestamp_millis());
        }
        let local = parsed.to_naive_datetime_with_offset(0).ok().filter(|time| is_sane(time.date()))?.and_utc();
        let second = match zone {
            Some(name) if parsed.timestamp().is_none() => self.in_zone(local.naive_utc(), name)?,
            None if parsed.timestamp().is_none() => self.local(local.timestamp()),
            _ => local.timestamp(),
        };
        Some(second * 1000 + i64::from(local.timestamp_subsec_millis()))
    }

    /// The instant of a local time in the zone of that name, unless the name leaves it in doubt.
    fn in_zone(&self, local: NaiveDateTime, name: &str) -> Option<i64> {
        let own = self.input.timezone.from_local_datetime(&local);
        for time in [own.earliest(), own.latest()].into_iter().flatten() {
            if time.offset().abbreviation() == Some(name) {
                return Some(time.timestamp());
            }
        }
        let second = local.and_utc().timestamp();
        if let Some((_, hours)) = ZONE_NAMES.iter().find(|(known, _)| *known == name) {
            return Some(second - hours * 3600);
        }
        if name.contains('/') {
            return Some(Calendar { timezone: name.parse().ok()?, ..self.input }.instant(second));
        }
        Some(second - offset(name.as_bytes())?)
    }
}

/// The size of a Unix time shows whether it counts seconds, milliseconds, microseconds or nanoseconds.
#[inline]
fn units_per_milli(time: f64) -> f64 {
    if time < 1e10 {
        1e-3
    } else if time < 1e13 {
        1.0
    } else if time < 1e16 {
        1e3
    } else {
        1e6
    }
}

/// A spreadsheet shows six digits of a large number, and saves no more.
pub(super) fn is_rounded(text: &str) -> bool {
    text.split_once(['E', 'e']).is_some_and(|(shown, exponent)| shown.len() <= 7 && exponent.starts_with('+'))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HALF_PAST_NINE: Millis = 1_772_357_400_000;

    fn reader(zone: Tz, format: Option<&str>) -> TimeReader {
        TimeReader::new(Calendar { timezone: zone, ..Calendar::default() }, None, format).unwrap()
    }

    #[test]
    fn every_spelling_gives_the_same_instant() {
        let reader = reader(Tz::Asia__Shanghai, None);
        for text in [
            "2026-03-01T09:30:00Z",
            "2026-03-01T09:30:00.000Z",
            "2026-03-01T17:30:00.000456+08:00",
            "2026-03-01T17:30:00+0800",
            "2026-03-01 04:30:00-05",
            "2026-03-01 09:30:00 UTC",
            "2026-03-01 09:30:00 +0000 UTC",
            "2026-03-01T17:30",
            "202603011730",
            "20260301173000",
            " 2026/03/01 17:30:00 ",
            "2026/3/1 5:30 PM",
            "1772357400",
            "1772357400.0",
            "1.7723574E9",
            "1772357400000",
            "1772357400000000",
            "1772357400000000000",
            "01/Mar/2026:09:30:00 +0000",
            "March 1, 2026 17:30",
            "Sun, 01 Mar 2026 09:30:00 GMT",
            "Sun Mar 01 2026 10:30:00 GMT+0100 (Central European Standard Time)",
            "Sun Mar 01 09:30:00 UTC 2026",
            "Sun Mar 01 17:30:00 CST 2026",
            "Sun Mar 01 15:00:00 GMT+05:30 2026",
            "2026-03-01T10:30+01:00[Europe/Paris]",
        ] {
            assert_eq!(reader.read(text), Some(HALF_PAST_NINE), "{text}");
        }
        assert_eq!(reader.read("1772357400.5"), Some(HALF_PAST_NINE + 500));
        for text in ["2026-03-01", "20260301", "20260301.0", "1 Mar 2026", "01-Mar-2026"] {
            assert_eq!(reader.read(text), reader.read("2026-03-01T00:00:00+08:00"), "{text}");
        }
    }

    #[test]
    fn ambiguous_and_impossible_times_are_not_guessed() {
        for text in [
            "01/03/2026",
            "13/03/2026",
            "1.3.2026",
            "2026-02-30",
            "2026-03-01 25:00",
            "2026-03-01T24:00:00.000Z",
            "2026-03-01T09:3a:00.000Z",
            "1.77236E+12",
            "1.77236e+12",
            "NaN",
            "1 Jan -262143",
        ] {
            assert_eq!(reader(Tz::UTC, None).read(text), None, "{text}");
        }
        assert_eq!(reader(Tz::UTC, None).read("2026-03-01 09:30:00 CST"), None);
        for format in ["%d/%m/%Y", "%d/%m/%Y %H:%M"] {
            assert_eq!(reader(Tz::UTC, Some(format)).read("01/03/2026 09:30"), Some(HALF_PAST_NINE));
        }
    }

    #[test]
    fn the_name_of_a_zone_is_read_or_the_time_is_refused() {
        let tokyo = reader(Tz::Asia__Tokyo, Some("%d/%m/%Y %H:%M %Z"));
        for time in ["09:30 UTC", "04:30 America/New_York", "01:30 PST", "18:30 JST", "12:30 +03"] {
            assert_eq!(tokyo.read(&format!("01/03/2026 {time}")), Some(HALF_PAST_NINE), "{time}");
        }
        for time in ["09:30 CST", "09:30 Middle/Earth", "09:30"] {
            assert_eq!(tokyo.read(&format!("01/03/2026 {time}")), None, "{time}");
        }
    }

    #[test]
    fn a_repeated_time_is_the_earlier_and_a_skipped_one_moves_forward() {
        let reader = reader(Tz::Europe__Berlin, None);
        assert_eq!(reader.read("2026-10-25 02:30"), reader.read("2026-10-25T02:30+02:00"));
        assert_eq!(reader.read("2026-03-29 02:30"), reader.read("2026-03-29T03:30+02:00"));
    }
}
