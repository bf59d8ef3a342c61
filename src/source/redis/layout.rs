//! What the pattern of `--keys` says of each key, and so of each of its bits.

use chrono::{Months, NaiveDate};
use regex::bytes::Regex;

use crate::calendar::{Day, Days, day_number};
use crate::error::{Result, invalid};

pub struct Layout {
    /// For `SCAN`, which may find more keys than `regex` takes.
    pub glob: String,
    regex: Regex,
    first_day: Option<Day>,
    is_flag: bool,
    pub has_user: bool,
}

pub enum KeyMeaning {
    /// A bit is one of these days.
    OfUser {
        id: String,
        days: Days,
    },
    /// A bit is a user's id.
    OfDay(Day),
    Flag,
}

impl Layout {
    pub fn new(pattern: &str, first_day: Option<NaiveDate>, is_flag: bool) -> Result<Self> {
        let parts = Regex::new(r"\{user_id\}|%.?|(?s).").expect("it is a regular expression");
        let mut glob = String::new();
        let mut regex = String::new();
        for part in parts.find_iter(pattern.as_bytes()) {
            let part = &pattern[part.range()];
            let (for_glob, for_regex) = match part {
                "{user_id}" => ("*".into(), "(?P<user>(?s-u:.+))".into()),
                "%Y" => ("[0-9]".repeat(4), "(?P<year>[0-9]{4})".into()),
                "%m" => ("[0-9][0-9]".into(), "(?P<month>[0-9]{2})".into()),
                "%d" => ("[0-9][0-9]".into(), "(?P<day>[0-9]{2})".into()),
                "%%" => ("%".into(), "%".into()),
                _ if part.starts_with('%') => {
                    return Err(invalid(format!("--keys: {part} is not one of %Y, %m, %d and %%")));
                }
                _ => (part.chars().flat_map(|c| ['\\', c]).collect::<String>(), regex::escape(part)),
            };
            glob += &for_glob;
            regex += &for_regex;
        }
        let regex =
            Regex::new(&format!("^{regex}$")).map_err(|_| invalid("--keys: it has one of its placeholders twice"))?;
        let has = |name| regex.capture_names().any(|known| known == Some(name));
        let has_user = has("user");
        let fits = match [has_user, has("year"), has("month"), has("day")] {
            [false, false, false, false] => is_flag,
            [true, false, false, false] => !is_flag && first_day.is_some(),
            [true, true, _, false] | [false, true, true, true] => !is_flag && first_day.is_none(),
            _ => false,
        };
        if !fits {
            return Err(invalid(
                "--keys: with --event it has {user_id} and %Y, with or without %m; or {user_id} alone, with --first-day; \
                 or %Y, %m and %d. With --flag it is the name of one key",
            ));
        }
        Ok(Self { glob, regex, first_day: first_day.map(day_number), is_flag, has_user })
    }

    pub fn takes(&self, key: &[u8]) -> bool {
        self.regex.is_match(key)
    }

    /// `None` if its date does not exist, or its id is not text.
    pub fn meaning_of(&self, key: &[u8]) -> Option<KeyMeaning> {
        if self.is_flag {
            return Some(KeyMeaning::Flag);
        }
        let parts = self.regex.captures(key)?;
        let text = |name| str::from_utf8(parts.name(name)?.as_bytes()).ok();
        let number = |name| text(name)?.parse::<u32>().ok();
        let mut days = Days { first: self.first_day.unwrap_or_default(), ..Days::ALL };
        if let Some(year) = number("year") {
            let first = NaiveDate::from_ymd_opt(year as i32, number("month").unwrap_or(1), number("day").unwrap_or(1))?;
            let months = if number("month").is_some() { 1 } else { 12 };
            days = Days { first: day_number(first), last: day_number(first + Months::new(months)) - 1 };
        }
        if !Days::ALL.contains(days.first) {
            return None;
        }
        Some(if self.has_user {
            KeyMeaning::OfUser { id: text("user")?.into(), days }
        } else {
            KeyMeaning::OfDay(days.first)
        })
    }
}

/// The offsets of the bits that are set, as `SETBIT` counts them: from the highest bit of the first byte.
pub fn offsets(bitmap: &[u8]) -> impl Iterator<Item = u64> {
    let bytes = (0_u64..).zip(bitmap).filter(|&(_, &byte)| byte != 0);
    bytes.flat_map(|(index, &byte)| (0..8).filter(move |bit| byte & 0x80 >> bit != 0).map(move |bit| 8 * index + bit))
}
