//! Prints any answer as a table, CSV or JSON. Users' text stays text: it moves no cursor.

use std::io::{IsTerminal, Write};

use comfy_table::{CellAlignment, Table};
use serde_json::Value;

use super::say;
use crate::error::Result;
use crate::tabular::{Grid, Style, cell, flat};
use crate::text::{printable, printable_json};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
}

pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

pub fn aligned(rows: Vec<Vec<String>>, is_number: impl Fn(usize) -> bool) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        let alignment = if is_number(index) { CellAlignment::Right } else { CellAlignment::Left };
        column.set_padding((0, 2)).set_cell_alignment(alignment);
    }
    table.trim_fmt()
}

/// On standard error, so that what is piped on stays data.
pub fn print_caveats(answer: &Value) {
    if answer["truncated"] == true {
        eprintln!("Some events were past the series budget, so these figures may be too low.");
    }
    if answer["complete"] == false {
        eprintln!("Some people still have time to finish, so these figures may rise.");
    }
    if let Some(cursor) = answer["cursor"].as_str() {
        eprintln!("Go on with --cursor {}", printable(cursor));
    }
    let Some(warnings) = answer["warnings"].as_array() else { return };
    for warning in warnings {
        eprintln!("warning: {}", printable(warning.as_str().unwrap_or_default()));
    }
}

pub fn print(answer: &Value, format: Format) -> Result<()> {
    if format == Format::Json {
        return say(printable_json(&answer.to_string()));
    }
    if format == Format::Csv {
        let mut grid = Grid::of(answer, Style::Csv)?;
        if std::io::stdout().is_terminal() {
            for text in grid.rows.iter_mut().flatten() {
                *text = printable(text);
            }
        }
        return Ok(std::io::stdout().write_all(grid.to_csv().as_bytes())?);
    }
    if answer.get("rows").is_none() {
        let fields = flat(answer, answer).into_iter().map(|(name, value)| vec![name, cell(&value, Style::Table)]);
        return say(aligned(fields.collect(), |_| false));
    }
    let Grid { columns, mut rows, is_number } = Grid::of(answer, Style::Table)?;
    if rows.is_empty() {
        return say("No rows.");
    }
    rows.insert(0, columns);
    say(aligned(rows, |index| is_number.get(index) == Some(&true)))
}
