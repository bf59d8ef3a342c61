//! `import`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::arguments::ImportOptions;
use super::output::{self, Format};
use super::target::Target;
use super::{SOME_REJECTED, say};
use crate::clock::Clock;
use crate::error::{Error, Result, invalid};
use crate::event::Counts;
use crate::event::input::{Input, Paths};
use crate::settings::Settings;
use crate::source::file::{Import, Preview};
use crate::text::printable;

impl ImportOptions {
    fn import_of(&self, path: &Path) -> Result<Import> {
        let field = |text: &String| {
            let (name, path) =
                text.split_once('=').ok_or_else(|| invalid(format!("--field: {text:?} is not FIELD=PATH")))?;
            Ok((name.trim().into(), Paths::One(path.trim().into())))
        };
        let fields: BTreeMap<String, Paths> = self.fields.iter().map(field).collect::<Result<_>>()?;
        let required_fields = fields.keys().cloned().collect();
        let project = (!self.project.is_empty()).then(|| Paths::Many(self.project.clone()));
        let input = Input {
            preset: self.preset.clone(),
            time_format: self.time_format.clone(),
            fields,
            project,
            ..Input::default()
        };
        let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
        Ok(Import {
            name,
            from: self.from.clone(),
            to: self.to.clone(),
            input,
            required_fields,
            is_confirmed: self.yes,
            is_growing: may_be_cut(path),
        })
    }
}

fn may_be_cut(path: &Path) -> bool {
    path.is_file() && crate::files::is_being_written(path)
}

fn open(path: &Path, progress: &ProgressBar) -> Result<Box<dyn Read + Send>> {
    let bytes: Box<dyn Read + Send> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
    Ok(Box::new(progress.wrap_read(bytes)))
}

/// Also finds a misspelt name before anything is folded.
fn progress_bar(files: &[std::path::PathBuf]) -> Result<ProgressBar> {
    let size = |path: &std::path::PathBuf| match std::fs::metadata(path) {
        _ if path == "-" => Ok(None),
        Ok(file) => Ok(file.is_file().then_some(file.len())),
        Err(error) => Err(Error::from(error).about(path.display())),
    };
    let total: Option<u64> = files.iter().map(size).collect::<Result<Vec<_>>>()?.into_iter().sum();
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {bytes}, {bytes_per_sec}"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template).expect("the template is valid")))
}

pub fn import(target: &Target, options: &ImportOptions) -> Result<ExitCode> {
    let (progress, mut counts, mut already) = (progress_bar(&options.files)?, Counts::default(), 0);
    for path in &options.files {
        let import = options.import_of(path)?;
        let summary = open(path, &progress).and_then(|text| target.import(&import, text));
        let summary =
            summary.inspect_err(|_| progress.finish_and_clear()).map_err(|error| error.about(&import.name))?;
        let rejected =
            summary.rejected.iter().map(|record| format!("{}, {}: {}", import.name, record.place(), record.reason));
        let advice =
            summary.advice.iter().map(|advice| format!("{}: nearly every record was rejected. {advice}", import.name));
        let warnings = summary.warnings.iter().map(|warning| format!("{}: warning: {warning}", import.name));
        progress.suspend(|| rejected.chain(advice).chain(warnings).for_each(|line| eprintln!("{}", printable(&line))));
        counts.add(&summary.counts);
        already += summary.already_imported;
    }
    progress.finish_and_clear();
    target.tidy()?;
    let (accepted, rejected, skipped) = (counts.accepted, counts.rejected_total(), counts.skipped_total());
    say(format!("accepted {accepted}, rejected {rejected}, skipped {skipped}, already imported {already}"))?;
    Ok(if rejected > 0 { SOME_REJECTED.into() } else { ExitCode::SUCCESS })
}

/// Without a `target`, there is no store yet.
pub fn preview(target: Option<&Target>, settings: &Settings, options: &ImportOptions) -> Result<()> {
    let schema = settings.schema(&settings.wanted().manifest());
    for path in &options.files {
        let import = options.import_of(path)?;
        let preview = open(path, &ProgressBar::hidden()).and_then(|text| match target {
            Some(target) => target.preview(&import, text),
            None => import.preview(&schema, &settings.input, text, Clock::system().millis(), &std::env::temp_dir()),
        });
        let Preview { records, advice } = preview.map_err(|error| error.about(&import.name))?;
        say(printable(&import.name))?;
        output::print(&json!({ "rows": records }), Format::Table)?;
        advice.map(|advice| say(printable(&advice))).transpose()?;
    }
    say("Nothing was stored.")
}
