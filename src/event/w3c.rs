//! A line in the W3C's extended log format, as CloudFront and IIS write it. A `#Fields:` line names its columns.

use std::borrow::Cow;

use super::Mapping;
use super::fields::{Fields, ValueType};

const HEADER: &[u8] = b"#Fields:";
/// A column is a field under its own name, and these also under nginx's.
const NGINX_NAMES: [(&str, &str); 13] = [
    ("c-ip", "remote_addr"),
    ("cs-username", "remote_user"),
    ("cs-method", "request_method"),
    ("cs-uri-stem", "request_uri"),
    ("cs-uri", "request_uri"),
    ("sc-status", "status"),
    ("sc-content-type", "sent_http_content_type"),
    ("cs(referer)", "http_referer"),
    ("cs(user-agent)", "http_user_agent"),
    ("x-forwarded-for", "http_x_forwarded_for"),
    ("cs(host)", "http_host"),
    ("cs-host", "http_host"),
    // CloudFront's `cs(Host)` is its own name, and this the one that was asked for.
    ("x-host-header", "host"),
];

/// The last `#Fields:` line in `bytes`, which start with a line.
pub fn last_header(bytes: &[u8]) -> Option<&[u8]> {
    let mut starts = memchr::memmem::find_iter(bytes, HEADER).filter(|&at| at == 0 || bytes[at - 1] == b'\n');
    let rest = &bytes[starts.by_ref().last()?..];
    Some(&rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())])
}

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Date,
    Time,
    Stem,
    Query,
    Agent,
    Other,
}

struct Column {
    slots: Vec<usize>,
    meaning: Meaning,
}

pub(super) struct W3cHeader {
    columns: Vec<Column>,
    time: Option<usize>,
    target: Option<usize>,
    scratch: String,
}

impl W3cHeader {
    /// `None` for any other line.
    pub fn parse(line: &[u8], mapping: &Mapping) -> Option<Self> {
        let names = String::from_utf8_lossy(line.strip_prefix(HEADER)?).to_lowercase();
        let mut columns = Vec::new();
        for name in names.split_whitespace() {
            let alias = NGINX_NAMES.iter().find(|(own, _)| *own == name).map(|(_, alias)| *alias);
            let is_named = |slot: &usize| mapping.paths[*slot].eq_ignore_ascii_case(name);
            let mut slots: Vec<usize> = (0..mapping.paths.len()).filter(is_named).collect();
            slots.extend(alias.and_then(|alias| mapping.slot_of(alias)));
            let meaning = match name {
                "date" => Meaning::Date,
                "time" => Meaning::Time,
                "cs-uri-stem" => Meaning::Stem,
                "cs-uri-query" => Meaning::Query,
                "cs(user-agent)" => Meaning::Agent,
                _ => Meaning::Other,
            };
            columns.push(Column { slots, meaning });
        }
        // Only `param(…)` reads the query, which a page loses anyway.
        let target = mapping.slot_of("request_uri").filter(|_| !mapping.derived.is_empty());
        Some(Self { columns, time: mapping.slot_of("time_iso8601"), target, scratch: String::new() })
    }

    pub fn read(&mut self, line: &str, fields: &mut Fields) -> Result<(), String> {
        let separator = if line.contains('\t') { '\t' } else { ' ' };
        let mut by_meaning = [""; Meaning::Other as usize + 1];
        let mut cells = 0;
        for (column, cell) in self.columns.iter().zip(line.split(separator)) {
            cells += 1;
            if cell == "-" {
                continue;
            }
            by_meaning[column.meaning as usize] = cell;
            let text = if column.meaning == Meaning::Agent { with_spaces(cell, separator) } else { cell.into() };
            for &slot in &column.slots {
                fields.set(slot, ValueType::Text, &text);
            }
        }
        if cells < self.columns.len() {
            return Err(format!("the line has {cells} cells and #Fields has {}", self.columns.len()));
        }
        let [date, time, stem, query, ..] = by_meaning;
        // The format's times are in UTC.
        for (slot, [first, mark, second, end]) in
            [(self.time, [date, "T", time, "Z"]), (self.target, [stem, "?", query, ""])]
        {
            if let Some(slot) = slot.filter(|_| !first.is_empty() && !second.is_empty()) {
                self.scratch.clear();
                self.scratch.extend([first, mark, second, end]);
                fields.set(slot, ValueType::Text, &self.scratch);
            }
        }
        Ok(())
    }
}

/// CloudFront, which has tabs, writes a space as `%20` or `%2520`, and IIS as `+`.
fn with_spaces(agent: &str, separator: char) -> Cow<'_, str> {
    match separator {
        ' ' => agent.replace('+', " ").into(),
        _ if agent.contains("%2520") => agent.replace("%2520", " ").into(),
        _ => percent_encoding::percent_decode_str(agent).decode_utf8_lossy(),
    }
}
