//! Answers as CSV.

use std::io::{BufRead, BufReader, Cursor, Read};

use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::{IntoResponse, Response};

use super::questions::held_bytes;
use crate::error::{Result, invalid, unavailable};
use crate::query::{Params, Reservation};
use crate::tabular::{self, Grid, Style, csv_cell};

pub(super) const CSV: &str = "text/csv; charset=utf-8";
/// CSV has no place for what an answer says beside its figures.
const CAVEATS_HEADER: &str = "x-caveats";

/// Takes `format` out of `params`. Without it, the first type in `Accept` decides.
pub(super) fn wants_csv(params: &mut Params, headers: &HeaderMap) -> Result<bool> {
    let wants_csv = match params.get("format") {
        None => headers.get(header::ACCEPT).is_some_and(|types| types.as_bytes().starts_with(b"text/csv")),
        Some("json") => false,
        Some("csv") => true,
        Some(other) => return Err(invalid(format!("format: {other:?} is not one of json, csv"))),
    };
    *params = params.only(|name| name != "format");
    Ok(wants_csv)
}

pub(super) fn as_csv(json: &[u8]) -> Result<Response> {
    // Parsed, an answer takes many times its text.
    let _memory = Reservation::of(8 * json.len())?;
    let answer = tabular::parse(str::from_utf8(json).map_err(invalid)?)?;
    let csv = Grid::of(&answer, Style::Csv)?.to_csv();
    let mut response =
        ([(header::CONTENT_TYPE, CSV), (header::VARY, "accept")], held_bytes(csv.into())?).into_response();
    let mut caveats = form_urlencoded::Serializer::new(String::new());
    for warning in answer["warnings"].as_array().into_iter().flatten().take(8) {
        caveats.append_pair("warning", warning.as_str().unwrap_or_default());
    }
    if let Some(cursor) = answer["cursor"].as_str() {
        caveats.append_pair("cursor", cursor);
    }
    for (name, telling) in [("truncated", true), ("complete", false)] {
        if answer[name] == telling {
            caveats.append_pair(name, &telling.to_string());
        }
    }
    if let Some(caveats) = HeaderValue::try_from(caveats.finish()).ok().filter(|caveats| !caveats.is_empty()) {
        response.headers_mut().insert(CAVEATS_HEADER, caveats);
    }
    Ok(response)
}

pub(super) struct IdsAsCsv {
    lines: BufReader<Box<dyn Read + Send>>,
    row: Cursor<Vec<u8>>,
}

impl IdsAsCsv {
    /// `lines` have one JSON string each.
    pub fn new(lines: Box<dyn Read + Send>) -> Self {
        Self { lines: BufReader::new(lines), row: Cursor::new(b"user_id\n".into()) }
    }
}

impl Read for IdsAsCsv {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let mut line = String::new();
        if self.row.fill_buf()?.is_empty() && self.lines.read_line(&mut line)? > 0 {
            let id: String = serde_json::from_str(&line).map_err(|why| std::io::Error::other(unavailable(why)))?;
            self.row = Cursor::new(format!("{}\n", csv_cell(&id)).into());
        }
        self.row.read(buffer)
    }
}
