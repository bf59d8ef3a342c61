//! Reads the parts of a written time: a date, a time of day, an offset, digits.

use chrono::NaiveDate;

use crate::calendar::{Day, day_number};
use crate::clock::Millis;

/// `T09:30:00.000Z`, as JavaScript writes it and most events have it. Its digits stand in known places.
#[inline(always)]
pub(super) fn utc_millis_of_day(text: &[u8]) -> Option<Millis> {
    let &[b'T', h1, h2, b':', m1, m2, b':', s1, s2, b'.', f1, f2, f3, b'Z'] = text else { return None };
    let digits = [h1, h2, m1, m2, s1, s2, f1, f2, f3];
    let is_number = digits.iter().fold(true, |all, digit| all & digit.is_ascii_digit());
    let pair = |tens: u8, ones: u8| i64::from(tens & 15) * 10 + i64::from(ones & 15);
    let (hour, minute, second) = (pair(h1, h2), pair(m1, m2), pair(s1, s2));
    let millis = ((hour * 60 + minute) * 60 + second) * 1000 + pair(f1, f2) * 10 + i64::from(f3 & 15);
    (is_number & (hour < 24) & (minute < 60) & (second < 60)).then_some(millis)
}

pub(super) fn has_offset(time: &str) -> bool {
    time.ends_with('Z') || time.rfind(['+', '-']).is_some_and(|sign| time[..sign].contains(':'))
}

/// `01/Mar/2026`, and what follows it. Every line of a log has one, and the library is slow to read it.
pub(super) fn log_date(mut text: &[u8]) -> Option<(Day, &[u8])> {
    let day = digits(&mut text, 2, 2)?;
    let (name, mut rest) = text.strip_prefix(b"/")?.split_first_chunk::<3>()?;
    let month = b"JanFebMarAprMayJunJulAugSepOctNovDec".as_chunks().0.iter().position(|known| known == name)?;
    one_of(&mut rest, b"/")?;
    let year = digits(&mut rest, 4, 4)?;
    Some((date(year, month as i64 + 1, day)?, rest))
}

/// A date, and what follows it.
#[inline]
pub(super) fn year_first(mut text: &[u8]) -> Option<(Day, &[u8])> {
    let year = digits(&mut text, 4, 4)?;
    let separator = one_of(&mut text, b"-/.")?;
    let month = digits(&mut text, 1, 2)?;
    one_of(&mut text, &[separator])?;
    let day = digits(&mut text, 1, 2)?;
    Some((date(year, month, day)?, text))
}

#[inline]
pub(super) fn date(year: i64, month: i64, day: i64) -> Option<Day> {
    NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32).map(day_number)
}

#[inline]
pub(super) fn offset(text: &[u8]) -> Option<i64> {
    let mut text = match text {
        b"Z" | b"z" | b"UTC" | b"GMT" => return Some(0),
        _ => text.strip_prefix(b"UTC").or(text.strip_prefix(b"GMT")).unwrap_or(text),
    };
    let sign = if one_of(&mut text, b"+-")? == b'-' { -1 } else { 1 };
    let hours = digits(&mut text, 1, 2)?;
    one_of(&mut text, b":");
    let minutes = digits(&mut text, 0, 2)?;
    // Go prints the zone's name after its offset.
    let ends = text.is_empty() || (text[0] == b' ' && text[1..].iter().all(u8::is_ascii_uppercase));
    (ends && hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60))
}

/// Takes a number off the front of `text`.
#[inline(always)]
pub(super) fn digits(text: &mut &[u8], least: usize, most: usize) -> Option<i64> {
    let mut number = 0;
    let mut count = 0;
    while count < most
        && let [digit @ b'0'..=b'9', rest @ ..] = *text
    {
        number = number * 10 + i64::from(digit - b'0');
        count += 1;
        *text = rest;
    }
    (count >= least).then_some(number)
}

/// Takes the first byte off `text`, if it is among `choices`.
#[inline(always)]
pub(super) fn one_of(text: &mut &[u8], choices: &[u8]) -> Option<u8> {
    let (&first, rest) = text.split_first()?;
    // Unlike `contains`, this needs no branch for each choice.
    let is_choice = choices.iter().fold(false, |found, &choice| found | (choice == first));
    if !is_choice {
        return None;
    }
    *text = rest;
    Some(first)
}
