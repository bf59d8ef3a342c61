//! Any answer as rows of cells, for a terminal or as CSV. Users' text stays text: it starts no formula.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::error::{Kind, Result, invalid};
use crate::text::{is_decimal, printable, printable_json, with_formula_guard};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// For people: rounded, and with a last row for the total.
    Table,
    Csv,
}

/// An answer's rows. Both lists are empty if it has none.
#[derive(Default)]
pub struct Grid {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// For each column.
    pub is_number: Vec<bool>,
}

impl Grid {
    pub fn of(answer: &Value, style: Style) -> Result<Self> {
        let mut rows: Vec<_> = match answer.get("rows") {
            Some(Value::Array(rows)) => rows.iter().map(|row| flat(row, answer)).collect(),
            Some(_) if answer.get("warnings").is_some() => return Err(Kind::Unknown.error("the answer is not known")),
            Some(_) => return Err(Kind::Unknown.error("some of those days have expired")),
            None => vec![flat(answer, answer)],
        };
        let Some(first) = rows.first() else { return Ok(Self::default()) };
        let mut grid = Self { columns: first.keys().cloned().collect(), ..Self::default() };
        if style == Style::Table
            && let Some(summary) = summary_row(answer)
        {
            for (value, average) in answer["averages"].as_object().into_iter().flatten() {
                let mut row = flat(&json!({ "window": "average", "value": value }), answer);
                row.extend(flat(&json!({ "retained": average }), answer));
                rows.push(row);
            }
            rows.push(summary);
        }
        for row in &rows {
            let text_of = |name: &String| match row.get(name) {
                Some(Value::Number(seconds)) if name.ends_with("seconds") => {
                    seconds.to_string().trim_end_matches(".0").into()
                }
                value => value.map_or(String::new(), |value| cell(value, style)),
            };
            grid.rows.push(grid.columns.iter().map(text_of).collect());
        }
        for name in &grid.columns {
            let is_money = name == "revenue" || (answer.get("currency").is_some() && is_decimal(name));
            grid.is_number.push(is_money || rows.iter().any(|row| row.get(name).is_some_and(Value::is_number)));
        }
        Ok(grid)
    }

    pub fn to_csv(&self) -> String {
        let mut csv = String::new();
        for row in [&self.columns].into_iter().chain(&self.rows).filter(|row| !row.is_empty()) {
            let line = row.iter().map(|text| csv_cell(text)).collect::<Vec<_>>().join(",");
            // A blank line would be no row.
            csv += if line.is_empty() { "\"\"" } else { &line };
            csv.push('\n');
        }
        csv
    }
}

/// Guarded and, where it has to be, quoted.
#[inline]
pub fn csv_cell(text: &str) -> Cow<'_, str> {
    let text = with_formula_guard(text);
    // Some spreadsheets split at a semicolon or a tab, after which a formula could start.
    let needs_quotes = text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t'));
    if needs_quotes { format!("\"{}\"", text.replace('"', "\"\"")).into() } else { text }
}

pub fn cell(value: &Value, style: Style) -> String {
    match (value, style) {
        (Value::Null, Style::Csv) => String::new(),
        (Value::Null, _) => "-".into(),
        (Value::String(text), Style::Csv) => text.clone(),
        (Value::String(text), _) => printable(text),
        (Value::Number(number), Style::Table) if number.is_f64() => {
            format!("{:.4}", number.as_f64().unwrap_or_default())
        }
        (Value::Array(items), Style::Table) => {
            items.iter().map(|item| cell(item, style)).collect::<Vec<_>>().join(", ")
        }
        (Value::Object(fields), Style::Table) => fields
            .iter()
            .map(|(name, value)| format!("{}: {}", printable(name), cell(value, style)))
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

/// A row, with the list of a retention or LTV answer spread over its named columns.
pub fn flat(row: &Value, answer: &Value) -> Map<String, Value> {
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
