//! For a terminal: a user's month as a calendar, retention as a shaded triangle, and a funnel as bars.

use console::Style;
use serde_json::Value;

use super::output::aligned;
use crate::query::user::UserAnswer;
use crate::text::printable;

/// Blues of the 256-colour palette, from the palest.
const SHADES: [u8; 6] = [195, 153, 111, 69, 26, 19];
const BLACK: u8 = 16;
const WHITE: u8 = 231;
const CELL_WIDTH: usize = 6;
const BAR_WIDTH: usize = 30;

pub fn calendar(user: &UserAnswer) -> String {
    let mut cells: Vec<String> = user.weekdays().into_iter().map(|name| format!(" {name} ")).collect();
    cells.extend(vec!["    ".to_owned(); user.blank_days()]);
    cells.extend(user.month.iter().enumerate().map(|(index, &was_active)| day_cell(index + 1, was_active)));

    let mut lines = vec![format!("{}, as of {}", printable(&user.user_id), user.on), String::new()];
    lines.extend(cells.chunks(7).map(|week| week.concat()));
    lines.push(String::new());

    let figure = |figure: Option<u64>| figure.map_or("-".into(), |figure| figure.to_string());
    let [current, longest, total] = [user.current_streak, user.longest_streak, user.total_days].map(figure);
    let [first, last] = [&user.first_seen, &user.last_seen].map(|day| day.as_deref().unwrap_or("-"));
    lines.push(format!("streak {current}, longest {longest}; {total} days from {first} to {last}"));
    if let Some(last) = user.rewards.last() {
        lines.push(format!("{} rewards, the last {} {} on {}", user.rewards.len(), last.amount, last.kind, last.day));
    }
    if !user.flags.is_empty() {
        lines.push(format!("flags: {}", printable(&user.flags.join(", "))));
    }
    if user.online {
        lines.push("online now".into());
    }
    lines.join("\n")
}

fn day_cell(day: usize, was_active: Option<bool>) -> String {
    match was_active {
        Some(true) => Style::new().reverse().bold().apply_to(format!("[{day:>2}]")).to_string(),
        Some(false) => format!(" {day:>2} "),
        None => "  ? ".into(),
    }
}

/// Shows as many columns as the terminal has room for.
pub fn triangle(answer: &Value) -> String {
    let cohorts = items(&answer["rows"]);
    let columns = items(&answer["columns"]);
    let averages = items(&answer["average"]);
    let label_width =
        cohorts.iter().filter_map(|cohort| cohort["window"].as_str()).map(str::len).max().unwrap_or(0).max(7);
    let (_, terminal_width) = console::Term::stdout().size();
    let room = (usize::from(terminal_width).saturating_sub(label_width + 10) / CELL_WIDTH).max(1);
    // A ratio of 1 is left out, or every other cell would be pale beside it.
    let deepest = averages.iter().filter_map(Value::as_f64).filter(|&ratio| ratio < 1.0).fold(0.01, f64::max);
    let line = |label: &str, size: &str, cells: Vec<String>| {
        format!("{label:<label_width$} {size:>8} {}", cells[..cells.len().min(room)].concat()).trim_end().to_owned()
    };

    let headings = columns.iter().map(|name| format!("{:>5} ", name.as_str().unwrap_or_default())).collect();
    let mut lines = vec![line("cohort", "size", headings)];
    for cohort in cohorts {
        let size = cohort["size"].as_f64().filter(|&size| size > 0.0);
        let ratio_of = |retained: &Value| Some(retained.as_f64()? / size?);
        let cells =
            items(&cohort["retained"]).iter().map(|retained| shaded_cell(ratio_of(retained), deepest)).collect();
        lines.push(line(cohort["window"].as_str().unwrap_or_default(), &cohort["size"].to_string(), cells));
    }
    lines.push(line("average", "", averages.iter().map(|ratio| shaded_cell(ratio.as_f64(), deepest)).collect()));
    if columns.len() > room {
        lines.push(format!("{} more columns with --format csv", columns.len() - room));
    }
    lines.join("\n")
}

pub fn bars(answer: &Value) -> String {
    let mut lines = Vec::new();
    for row in items(&answer["rows"]) {
        let text = |name: &str| row[name].as_str().map(printable);
        let heading: Vec<_> = [text("window"), text("value")].into_iter().flatten().collect();
        if row["step"] == 1 && !heading.is_empty() {
            lines.push(vec![heading.join(" ")]);
        }
        let rate = row["rate"].as_f64();
        // Anybody at all gets a mark.
        let length = (rate.unwrap_or(0.0) * BAR_WIDTH as f64).ceil() as usize;
        let median = row["median_seconds"].as_f64().filter(|_| row["step"] != 1).map(rough_time);
        lines.push(vec![
            format!("{}. {}", row["step"], text("name").unwrap_or_default()),
            "█".repeat(length) + &"░".repeat(BAR_WIDTH.saturating_sub(length)),
            row["people"].as_u64().map_or("-".into(), |people| people.to_string()),
            rate.map_or("-".into(), |rate| format!("{:.1}%", 100.0 * rate)),
            median.map_or(String::new(), |median| format!("after {median}")),
        ]);
    }
    if lines.is_empty() { "No rows.".into() } else { aligned(lines, |column| column == 2 || column == 3) }
}

/// In its two largest units.
fn rough_time(seconds: f64) -> String {
    let time = humantime::format_duration(std::time::Duration::from_secs(seconds.round() as u64)).to_string();
    time.split(' ').take(2).collect::<Vec<_>>().join(" ")
}

/// Anything but an array has none.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => &[],
    }
}

/// A percentage, shaded by how it compares with `deepest`.
fn shaded_cell(ratio: Option<f64>, deepest: f64) -> String {
    let Some(ratio) = ratio else { return " ".repeat(CELL_WIDTH) };
    let depth = ((ratio / deepest * 4.0) as usize).min(SHADES.len() - 1);
    let ink = if depth < 3 { BLACK } else { WHITE };
    let style = Style::new().on_color256(SHADES[depth]).color256(ink);
    style.apply_to(format!("{:>4.0}% ", 100.0 * ratio)).to_string()
}
