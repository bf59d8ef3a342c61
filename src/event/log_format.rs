//! A line in a format that is given as nginx's `log_format` gives it: text, and `$name` for each field.

use std::sync::LazyLock;

use regex::Regex;

use super::NONE;
use super::access_log::{closing_quote, request_line};
use super::fields::{Fields, ValueType};
use crate::error::{Result, invalid};

pub(super) struct LogFormat {
    /// Before the first field.
    pub start: String,
    parts: Vec<Part>,
    /// Where a last field with no text after it ends, if not at a space.
    last_ends_at: Option<char>,
    /// Those that `$request` fills too.
    method: Option<usize>,
    target: Option<usize>,
}

struct Part {
    name: String,
    slot: Option<usize>,
    /// The text after it, up to the next field.
    then: String,
    /// How many spaces it has of its own.
    spaces: usize,
}

/// The format in a whole directive, which may be in several quoted pieces. Other text is the format itself.
fn without_directive(text: &str) -> String {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)""#).expect("the pattern is tested"));
    let text = text.trim();
    let mut format = String::new();
    if text.starts_with("log_format") || (text.starts_with('\'') && text.trim_end_matches(';').ends_with('\'')) {
        for piece in PIECE.captures_iter(text) {
            format += piece.extract::<1>().1[0];
        }
    } else {
        format += text;
    }
    format.replace("\\t", "\t").replace("\\\"", "\"").replace("\\'", "'")
}

impl LogFormat {
    pub fn new(text: &str, slot_of: impl Fn(&str) -> Option<usize>) -> Result<Self> {
        static FIELD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$(?:\{(\w+)\}|(\w+))").expect("the pattern is tested"));
        let format = without_directive(text);
        let mut between = FIELD.split(&format);
        let start = between.next().unwrap_or_default().to_owned();
        let mut parts = Vec::new();
        for (field, then) in FIELD.captures_iter(&format).zip(between) {
            let name = field.extract::<1>().1[0];
            let spaces = match name {
                "time_local" => 1,
                "request" => 2,
                _ => 0,
            };
            parts.push(Part { name: name.into(), slot: slot_of(name), then: then.into(), spaces });
        }
        let Some((_, earlier)) = parts.split_last() else {
            return Err(invalid("input.log_format: it has no field, such as $remote_addr"));
        };
        if let Some(part) = earlier.iter().find(|part| part.then.is_empty()) {
            return Err(invalid(format!(
                "input.log_format: nothing stands between ${} and the next field; write the two as one",
                part.name
            )));
        }
        // The last field ends as the one before it does, or with the line.
        let last_ends_at = match earlier.last().map(|part| part.then.as_bytes()) {
            Some(&[mark]) if mark != b' ' && !mark.is_ascii_alphanumeric() => Some(char::from(mark)),
            _ => parts.last().filter(|last| last.name == "http_user_agent").map(|_| '\n'),
        };
        Ok(Self { start, last_ends_at, parts, method: slot_of("request_method"), target: slot_of("request_uri") })
    }

    /// Text after the format's end is ignored.
    pub fn read(&self, line: &str, fields: &mut Fields) -> Result<(), String> {
        let lacks = |what: String| format!("not in input.log_format: the line lacks {what}");
        let mut rest = line.strip_prefix(&self.start).ok_or_else(|| lacks(format!("{:?} at its start", self.start)))?;
        for part in &self.parts {
            let end = match self.last_ends_at {
                Some(mark) if part.then.is_empty() => Some(rest.find(mark).unwrap_or(rest.len())),
                _ => part.end_in(rest),
            };
            let end = end.ok_or_else(|| lacks(format!("{:?} after ${}", part.then, part.name)))?;
            let value = &rest[..end];
            rest = &rest[end + part.then.len()..];
            if part.name == "request" {
                // A client that timed out, or spoke another protocol, made no request.
                let (method, target) = request_line(value).unwrap_or((NONE, NONE));
                for (slot, text) in [(self.method, method), (self.target, target)] {
                    if let Some(slot) = slot {
                        fields.set(slot, ValueType::Text, text);
                    }
                }
            }
            if let Some(slot) = part.slot.filter(|_| value != "-") {
                fields.set(slot, ValueType::Text, value);
            }
        }
        Ok(())
    }
}

impl Part {
    fn end_in(&self, text: &str) -> Option<usize> {
        if self.then.starts_with('"') {
            return closing_quote(text).filter(|&end| text[end..].starts_with(&self.then));
        }
        if !self.then.is_empty() && !self.then.starts_with(' ') {
            return text.find(&self.then);
        }
        let mut own_spaces = if text.starts_with('-') { 0 } else { self.spaces };
        for end in memchr::memchr_iter(b' ', text.as_bytes()) {
            // A list of addresses goes on after a comma.
            if text[..end].ends_with(',') {
                continue;
            }
            if own_spaces > 0 {
                own_spaces -= 1;
            } else if text[end..].starts_with(&self.then) {
                return Some(end);
            }
        }
        self.then.is_empty().then_some(text.len())
    }
}
