//! `check`.

use super::say;
use super::target::Target;
use crate::app::{Finding, Verdict, try_connections};
use crate::error::{Kind, Result, invalid, unavailable};
use crate::node::Operation;
use crate::settings::Settings;
use crate::text::printable;

/// All but the settings are comments, so that the output is a configuration.
pub fn check(settings: &Settings, target: Result<Target>, is_offline: bool) -> Result<()> {
    say(toml::to_string(settings).map_err(invalid)?)?;
    let mut problems = Vec::new();
    for Finding { subject, verdict } in if is_offline { Vec::new() } else { try_connections(settings) } {
        let words = match verdict {
            Verdict::Fine => "ok".into(),
            Verdict::Note(note) => format!("note: {note}"),
            Verdict::Problem(problem) => {
                problems.push(format!("{subject}: {problem}"));
                "failed".into()
            }
        };
        say(printable(&format!("# {subject}: {words}")))?;
    }
    let of_store = match target {
        Err(error) if error.kind == Kind::NotFound => Ok(format!("the configuration is sound; {error}")),
        target => target
            .and_then(|target| target.perform(&Operation::Check))
            .map(|done| done.as_str().unwrap_or_default().into()),
    };
    match of_store {
        Ok(words) => say(format!("# {words}"))?,
        Err(error) => problems.push(error.message),
    }
    if problems.is_empty() { Ok(()) } else { Err(unavailable(problems.join("\n"))) }
}
