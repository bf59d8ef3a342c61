//! For a terminal: a user's month as a calendar, and retention as a shaded triangle.

use console::Style;
use serde_json::Value;

use crate::query::user::UserAnswer;
use crate::text::printable;

/// Blues of the 256-colour palette, from the palest.
const SHADES: [u8; 6] = [195, 153, 111, 69, 26, 19];
const CELL_WIDTH: usize = 6;

pub fn calendar(user: &UserAnswer) -> String {
    let day = |(index, mark): (usize, &Option<bool>)| match mark {
        Some(true) => Style::new().reverse().bold().apply_to(format!("[{:>2}]", index + 1)).to_string(),
        Some(false) => format!(" {:>2} ", index + 1),
        None => "  ? ".into(),
    };
    let heads = user.weekdays().into_iter().map(|name| format!(" {name} "));
    let cells: Vec<_> =
        heads.chain(vec!["    ".into(); user.blank_days()]).chain(user.month.iter().enumerate().map(day)).collect();
    let figure = |figure: Option<u64>| figure.map_or("-".into(), |figure| figure.to_string());
    let mut lines = vec![format!("{}, as of {}", printable(&user.user_id), user.on), String::new()];
    lines.extend(cells.chunks(7).map(<[_]>::concat).chain([String::new()]));
    let [current, longest, total] = [user.current_streak, user.longest_streak, user.total_days].map(figure);
    let [first, last] = [&user.first_seen, &user.last_seen].map(|day| day.as_deref().unwrap_or("-"));
    lines.push(format!("streak {current}, longest {longest}; {total} days from {first} to {last}"));
    lines.extend(
        user.rewards.last().map(|last| {
            format!("{} rewards, the last {} {} on {}", user.rewards.len(), last.amount, last.kind, last.day)
        }),
    );
    lines.extend((!user.flags.is_empty()).then(|| format!("flags: {}", printable(&user.flags.join(", ")))));
    lines.extend(user.online.then(|| "online now".into()));
    lines.join("\n")
}

/// Shows as many columns as the terminal has room for.
pub fn triangle(answer: &Value) -> String {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let (cohorts, columns) = (list(&answer["rows"]), list(&answer["columns"]));
    let label_width =
        cohorts.iter().filter_map(|cohort| cohort["window"].as_str()).map(str::len).max().unwrap_or(0).max(7);
    let room = (usize::from(console::Term::stdout().size().1).saturating_sub(label_width + 10) / CELL_WIDTH).max(1);
    let deepest =
        list(&answer["average"]).iter().filter_map(Value::as_f64).filter(|&ratio| ratio < 1.0).fold(0.01, f64::max);
    let shade = |ratio: Option<f64>| {
        let Some(ratio) = ratio else { return " ".repeat(CELL_WIDTH) };
        let depth = ((ratio / deepest * 4.0) as usize).min(SHADES.len() - 1);
        let style = Style::new().on_color256(SHADES[depth]).color256(if depth < 3 { 16 } else { 231 });
        style.apply_to(format!("{:>4.0}% ", 100.0 * ratio)).to_string()
    };
    let line = |label: &str, size: &str, cells: Vec<String>| {
        format!("{label:<label_width$} {size:>8} {}", cells[..cells.len().min(room)].concat()).trim_end().to_owned()
    };

    let mut lines = vec![line(
        "cohort",
        "size",
        columns.iter().map(|name| format!("{:>5} ", name.as_str().unwrap_or_default())).collect(),
    )];
    for cohort in &cohorts {
        let size = cohort["size"].as_f64().filter(|&size| size > 0.0);
        let cells = list(&cohort["retained"])
            .iter()
            .map(|back| shade(back.as_f64().zip(size).map(|(back, size)| back / size)))
            .collect();
        lines.push(line(cohort["window"].as_str().unwrap_or_default(), &cohort["size"].to_string(), cells));
    }
    lines.push(line("average", "", list(&answer["average"]).iter().map(|ratio| shade(ratio.as_f64())).collect()));
    lines.extend((columns.len() > room).then(|| format!("{} more columns with --format csv", columns.len() - room)));
    lines.join("\n")
}
