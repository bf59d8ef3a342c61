//! Records that are lines, and not JSON: a web server's log, or cells between tabs without a header.

use std::collections::BTreeMap;

use super::cells::Column;
use super::fields::{Fields, ValueType};
use super::input::Input;
use super::log_format::LogFormat;
use super::path_tree::PathTree;
use super::reject::Fault;
use super::w3c::W3cHeader;
use super::{Mapping, Reason, access_log};
use crate::error::{Result, invalid};

const MOST_COLUMNS: usize = 10_000;

pub(super) enum LineFormat {
    /// With the slot of each of its parts.
    Combined(Vec<Option<usize>>),
    Log(LogFormat),
    Tabs(Vec<Column>),
}

impl LineFormat {
    /// `None` if `input` reads only JSON and tables.
    pub fn new(input: &Input, mapping: &Mapping) -> Result<Option<Self>> {
        Ok(if let Some(format) = &input.log_format {
            Some(Self::Log(LogFormat::new(format, |name| mapping.slot_of(name))?))
        } else if !input.columns.is_empty() {
            Some(Self::Tabs(mapping.columns_named(&names_in_order(&input.columns)?)))
        } else if input.combined_log == Some(true) {
            Some(Self::Combined(access_log::PARTS.iter().map(|name| mapping.slot_of(name)).collect()))
        } else {
            None
        })
    }

    #[inline]
    pub fn writes_json(&self) -> bool {
        matches!(self, Self::Log(format) if format.start.starts_with('{'))
    }

    /// A log that has had a `w3c` header is read by that.
    pub fn read(
        &self,
        line: &[u8],
        w3c: Option<&mut W3cHeader>,
        tree: &mut PathTree,
        fields: &mut Fields,
    ) -> Result<(), Fault> {
        // The lossy conversion alone is several times slower.
        let line = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Into::into);
        let line = line.trim_end_matches('\r').trim_start_matches('\u{feff}');
        let syntax = |why: String| Reason::Syntax.because(why);
        match (self, w3c) {
            (Self::Tabs(columns), _) => read_tabs(columns, line, tree, fields),
            (_, Some(header)) => header.read(line, fields).map_err(syntax),
            (Self::Log(format), None) => format.read(line.trim_matches(' '), fields).map_err(syntax),
            (Self::Combined(slots), None) => {
                let unknown = || syntax("not in the combined log format; input.log_format takes any other".into());
                let parts = access_log::split(line.trim_start()).ok_or_else(unknown)?;
                for (slot, part) in slots.iter().zip(parts) {
                    if let Some(slot) = *slot {
                        fields.set(slot, ValueType::Text, part);
                    }
                }
                Ok(())
            }
        }
    }
}

fn names_in_order(places: &BTreeMap<String, usize>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (name, &place) in places {
        if place >= MOST_COLUMNS {
            return Err(invalid(format!("input.columns: {name} is past the limit of {MOST_COLUMNS} columns")));
        }
        names.resize(names.len().max(place + 1), String::new());
        names[place] = name.clone();
    }
    Ok(names)
}

fn read_tabs(columns: &[Column], line: &str, tree: &mut PathTree, fields: &mut Fields) -> Result<(), Fault> {
    let ends = memchr::memchr_iter(b'\t', line.as_bytes()).chain([line.len()]);
    let mut start = 0;
    let mut cells = 0;
    for (column, end) in columns.iter().zip(ends) {
        if end > start && column.is_read() {
            column.fill(&line[start..end], tree, fields)?;
        }
        start = end + 1;
        cells += 1;
    }
    if cells < columns.len() {
        let needed = columns.len();
        return Err(Reason::Syntax.because(format!("the line has {cells} cells, and input.columns needs {needed}")));
    }
    Ok(())
}
