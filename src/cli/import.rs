//! `import`.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::arguments::ImportOptions;
use super::import_files::{self, OpenFile};
use super::output::{self, Format};
use super::target::Target;
use super::{SOME_REJECTED, say};
use crate::clock::Clock;
use crate::error::{Error, Kind, Result, invalid};
use crate::event::Counts;
use crate::event::input::{Input, Paths};
use crate::settings::Settings;
use crate::source::file::{Import, Preview, Summary};
use crate::store::Expected;
use crate::text::printable;

impl ImportOptions {
    fn import_of(&self, file: &OpenFile) -> Result<Import> {
        let mut fields = BTreeMap::<String, Paths>::new();
        for text in &self.fields {
            let (name, field_path) =
                text.split_once('=').ok_or_else(|| invalid(format!("--field: {text:?} is not FIELD=PATH")))?;
            fields.insert(name.trim().into(), Paths::One(field_path.trim().into()));
        }
        let required_fields = fields.keys().cloned().collect();
        let project = (!self.project.is_empty()).then(|| Paths::Many(self.project.clone()));
        let input = Input {
            preset: self.preset.clone(),
            time_format: self.time_format.clone(),
            log_format: self.log_format.clone(),
            fields,
            project,
            ..Input::default()
        };
        Ok(Import {
            name: file.name.clone(),
            given: file.given.clone(),
            file: file.path.clone(),
            from: self.from.clone(),
            to: self.to.clone(),
            input,
            required_fields,
            is_confirmed: self.yes,
            is_growing: file.path.as_deref().is_some_and(crate::files::is_being_written),
        })
    }
}

/// `None` for standard input, a pipe and the like.
fn file_size(path: &Path) -> Result<Option<u64>> {
    if path == "-" {
        return Ok(None);
    }
    let file = std::fs::metadata(path).map_err(|error| Error::from(error).about(path.display()))?;
    Ok(file.is_file().then_some(file.len()))
}

/// Also finds a misspelt name before anything is folded.
fn progress_bar(files: &[std::path::PathBuf]) -> Result<ProgressBar> {
    let sizes = files.iter().map(|path| file_size(path)).collect::<Result<Vec<_>>>()?;
    let total: Option<u64> = sizes.into_iter().sum();
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {bytes}, {bytes_per_sec}"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template).expect("the template is valid")))
}

pub fn import(target: &Target, options: &ImportOptions) -> Result<ExitCode> {
    let files = import_files::without_folders(&options.files)?;
    let progress = progress_bar(&files)?;
    let mut counts = Counts::default();
    let mut already = 0;
    let mut duplicates = 0;
    let mut fold = |file: OpenFile| -> Result<()> {
        let import = options.import_of(&file)?;
        let summary = target.import(&import, file.bytes).map_err(|error| error.about(&import.name))?;
        progress.suspend(|| print_problems(&import.name, &summary));
        counts.add(&summary.counts);
        already += summary.already_imported;
        duplicates += summary.duplicates;
        Ok(())
    };
    let mut failures = Vec::new();
    let mut fold_or_note = |file: Result<OpenFile>| {
        // A stray file in a folder or an archive does not cost the others their turn.
        let was_named = file.as_ref().is_ok_and(|file| {
            file.name == "standard input" || options.files.iter().any(|path| *path == Path::new(&file.name))
        });
        match file.and_then(&mut fold) {
            Err(error) if !was_named && matches!(error.kind, Kind::Invalid | Kind::TooLarge | Kind::Failed) => {
                failures.push(error.message);
                Ok(())
            }
            outcome => outcome,
        }
    };
    let outcome = files.iter().try_for_each(|path| import_files::read(path, &progress, &mut fold_or_note));
    progress.finish_and_clear();
    outcome?;
    target.tidy()?;
    let accepted = counts.accepted;
    let rejected = counts.rejected_total();
    let skipped = counts.skipped_total() + duplicates;
    say(format!("accepted {accepted}, rejected {rejected}, skipped {skipped}, already imported {already}"))?;
    if !failures.is_empty() {
        return Err(invalid(failures.join("\n")));
    }
    Ok(if rejected > 0 { SOME_REJECTED.into() } else { ExitCode::SUCCESS })
}

fn print_problems(file_name: &str, summary: &Summary) {
    let print = |line: String| eprintln!("{}", printable(&line));
    for record in &summary.rejected {
        print(format!("{file_name}, {}: {}", record.place(), record.reason));
    }
    if let Some(advice) = &summary.advice {
        print(format!("{file_name}: nearly every record was rejected. {advice}"));
    }
    for warning in &summary.warnings {
        print(format!("{file_name}: warning: {warning}"));
    }
}

/// A stream without guests, links, traits or revenue needs no columns for them.
fn without_unused_columns(mut rows: serde_json::Value) -> serde_json::Value {
    let all = rows.as_array_mut().expect("there is a row for each record");
    for column in ["guest_id", "links", "traits", "revenue"] {
        if all.iter().all(|row| row[column].is_null()) {
            for row in all.iter_mut().filter_map(|row| row.as_object_mut()) {
                row.shift_remove(column);
            }
        }
    }
    rows
}

/// Without a `target`, there is no store yet.
pub fn preview(target: Option<&Target>, settings: &Settings, options: &ImportOptions) -> Result<()> {
    let schema = Expected::new(settings).manifest().schema(settings);
    let mut show = |file: Result<OpenFile>| {
        let file = file?;
        let import = options.import_of(&file)?;
        let preview = match target {
            Some(target) => target.preview(&import, file.bytes),
            None => {
                import.preview(&schema, &settings.input, file.bytes, Clock::system().millis(), &std::env::temp_dir())
            }
        };
        let Preview { records, advice } = preview.map_err(|error| error.about(&import.name))?;
        say(printable(&import.name))?;
        output::print(&json!({ "rows": without_unused_columns(json!(records)) }), Format::Table)?;
        if let Some(advice) = advice {
            say(printable(&advice))?;
        }
        Ok(())
    };
    for path in import_files::without_folders(&options.files)? {
        import_files::read(&path, &ProgressBar::hidden(), &mut show)?;
    }
    say("Nothing was stored.")
}
