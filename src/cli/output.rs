//! Any answer as a table, CSV or JSON. Users' text stays text: it moves no cursor and starts no formula.

use std::io::{IsTerminal, Write};
use std::sync::LazyLock;

use comfy_table::{CellAlignment, Table};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::say;
use crate::error::{Kind, Result, invalid};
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

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
pub fn inert(text: String) -> String {
    static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| std::io::stdout().is_terminal());
    let text = if *IS_TERMINAL { printable(&text) } else { text };
    let is_formula =
        text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<i64>().is_err() && !is_decimal(&text);
    if is_formula { format!("'{text}") } else { text }
}

pub fn write_csv<R: IntoIterator<Item = String>>(out: impl Write, rows: impl IntoIterator<Item = R>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in rows {
        // The library's own conversion would hide that the reader has gone.
        match writer.write_record(row).map_err(csv::Error::into_kind) {
            Ok(()) => {}
            Err(csv::ErrorKind::Io(error)) => return Err(error.into()),
            Err(other) => return Err(Kind::Failed.error(format!("{other:?}"))),
        }
    }
    Ok(writer.flush()?)
}

fn cell(value: &Value, format: Format) -> String {
    match (value, format) {
        (Value::Null, Format::Csv) => String::new(),
        (Value::Null, _) => "-".into(),
        (Value::String(text), Format::Csv) => inert(text.clone()),
        (Value::String(text), _) => printable(text),
        (Value::Number(number), Format::Table) if number.is_f64() => {
            format!("{:.4}", number.as_f64().unwrap_or_default())
        }
        (Value::Array(items), Format::Table) => {
            items.iter().map(|item| cell(item, format)).collect::<Vec<_>>().join(", ")
        }
        (Value::Object(fields), Format::Table) => fields
            .iter()
            .map(|(name, value)| format!("{}: {}", printable(name), cell(value, format)))
            .collect::<Vec<_>>()
            .join("; "),
        _ => printable_json(&value.to_string()).into(),
    }
}

/// An answer, with its sums of money as text, since a float would lose digits.
pub fn parse(json: &str) -> Result<Value> {
    #[derive(Deserialize)]
    struct Figures<'a> {
        #[serde(borrow)]
        revenue: Option<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Sums<'a> {
        #[serde(borrow)]
        rows: Option<Vec<Figures<'a>>>,
        total: Option<Figures<'a>>,
    }
    fn as_text(sums: &RawValue) -> Value {
        match serde_json::from_str::<Vec<Option<&RawValue>>>(sums.get()) {
            Ok(list) => list.into_iter().map(|sum| sum.map_or(Value::Null, as_text)).collect(),
            Err(_) => sums.get().into(),
        }
    }

    let mut answer: Value = serde_json::from_str(json).map_err(invalid)?;
    if answer["rows"][0].get("revenue").is_some() {
        let Sums { rows, total } = serde_json::from_str(json).map_err(invalid)?;
        for (index, row) in rows.into_iter().flatten().enumerate() {
            answer["rows"][index]["revenue"] = row.revenue.map_or(Value::Null, as_text);
        }
        if let Some(total) = total {
            answer["total"]["revenue"] = total.revenue.map_or(Value::Null, as_text);
        }
    }
    Ok(answer)
}

fn is_decimal(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text).replacen('.', "", 1);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// A row, with the list of a retention or LTV answer spread over its named columns.
fn flat(row: &Value, answer: &Value) -> Map<String, Value> {
    let mut row = row.as_object().cloned().unwrap_or_default();
    row.shift_remove("warnings");
    let list = if row.get("revenue").is_some_and(Value::is_array) { "revenue" } else { "retained" };
    let retained = row.shift_remove(list);
    if let Some(Value::Array(values)) = retained
        && let Some(names) = answer["columns"].as_array()
    {
        row.retain(|name, _| name != "ended" && name != "complete");
        row.extend(names.iter().map(|name| name.as_str().unwrap_or_default().to_owned()).zip(values));
    }
    row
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
    let mut rows: Vec<_> = match answer.get("rows") {
        Some(Value::Array(rows)) => rows.iter().map(|row| flat(row, answer)).collect(),
        Some(_) if answer.get("warnings").is_some() => return Err(Kind::Unknown.error("the answer is not known")),
        Some(_) => return Err(Kind::Unknown.error("some of those days have expired")),
        None if format == Format::Csv => vec![flat(answer, answer)],
        None => {
            let fields = flat(answer, answer).into_iter().map(|(name, value)| vec![name, cell(&value, format)]);
            return say(aligned(fields.collect(), |_| false));
        }
    };
    let Some(first) = rows.first() else {
        return if format == Format::Table { say("No rows.") } else { Ok(()) };
    };
    let columns: Vec<String> = first.keys().cloned().collect();
    if format == Format::Table
        && let Some(summary) = summary_row(answer)
    {
        for (value, average) in answer["averages"].as_object().into_iter().flatten() {
            let mut row = flat(&json!({ "window": "average", "value": value }), answer);
            row.extend(flat(&json!({ "retained": average }), answer));
            rows.push(row);
        }
        rows.push(summary);
    }

    let mut lines = vec![columns.clone()];
    for row in &rows {
        let text_of = |name: &String| match row.get(name) {
            Some(Value::Number(seconds)) if name.ends_with("seconds") => {
                seconds.to_string().trim_end_matches(".0").into()
            }
            value => value.map_or(String::new(), |value| cell(value, format)),
        };
        lines.push(columns.iter().map(text_of).collect());
    }
    if format == Format::Csv {
        return write_csv(std::io::stdout().lock(), lines);
    }
    let is_money = |name: &String| name == "revenue" || (answer.get("currency").is_some() && is_decimal(name));
    let has_a_number =
        |name: &String| is_money(name) || rows.iter().any(|row| row.get(name).is_some_and(Value::is_number));
    say(aligned(lines, |index| columns.get(index).is_some_and(has_a_number)))
}

/// The answer's total or else its average, as a last row.
fn summary_row(answer: &Value) -> Option<Map<String, Value>> {
    let (label, mut row) = match answer.get("total") {
        Some(total) => ("total", flat(total, answer)),
        None => {
            let average = answer.get("average")?;
            ("average", flat(&json!({ "retained": average }), answer))
        }
    };
    row.insert("window".into(), label.into());
    Some(row)
}
