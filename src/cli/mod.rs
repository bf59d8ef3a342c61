//! The commands.

mod arguments;
mod check;
mod erasures;
mod export;
mod import;
mod import_files;
mod output;
mod pictures;
mod query;
mod redis;
mod simulate;
mod target;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::app;
use crate::cluster::OldData;
use crate::error::{Kind, Result, invalid};
use crate::event::input::PRESETS;
use crate::node::Operation;
use crate::settings::{LogFormat, Settings};
use crate::stop::FAILED;
use crate::store::Expected;
use arguments::{Arguments, ClusterCommand, Command};
use target::{Need, Target};

const SOME_REJECTED: u8 = 1;

pub fn main() -> ExitCode {
    run(&Arguments::parse()).unwrap_or_else(|error| {
        // A reader such as `head` has seen enough.
        if error.kind == Kind::BrokenPipe {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {}", output::printable_lines(&error.message));
        FAILED.into()
    })
}

fn say(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

fn report(done: &serde_json::Value) -> Result<()> {
    say(done.as_str().unwrap_or_default())
}

fn start_logging(settings: &Settings) -> Result<()> {
    let level: tracing::Level = settings.log.level.parse().map_err(|why| invalid(why).about("log.level"))?;
    let logger = tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).with_target(false);
    match settings.log.format {
        LogFormat::Json => logger.json().flatten_event(true).init(),
        LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
    }
    Ok(())
}

fn confirm(question: &str) -> Result<()> {
    let mut answer = String::new();
    eprint!("{question} [y/N] ");
    std::io::stdin().read_line(&mut answer)?;
    let agrees = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    if !agrees {
        return Err(invalid("nothing was done; --yes skips the question"));
    }
    Ok(())
}

/// Also starts the log.
fn load_settings(arguments: &Arguments) -> Result<Settings> {
    let backup = if let Command::Restore { folder } = &arguments.command { Some(folder.as_path()) } else { None };
    let (settings, adopted) = app::load_settings(arguments.config.as_deref(), arguments.data.as_deref(), backup)?;
    start_logging(&settings)?;
    if matches!(arguments.command, Command::Serve { .. } | Command::Import(_)) {
        for (key, value) in &adopted {
            tracing::warn!("the store keeps {key} = {value} until it is set again");
        }
    }
    Ok(settings)
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let settings = load_settings(arguments)?;
    let target = |need| Target::find(arguments, &settings, need);
    // A server frees the disk on its own schedule; without one, now is the only chance.
    let remove = |target: Target, operation| {
        let done = target.perform(&operation)?;
        target.tidy()?;
        report(&done)
    };

    match &arguments.command {
        Command::Serve { listen } => {
            let node = app::serving_node(Settings { listen: listen.unwrap_or(settings.listen), ..settings })?;
            let listener = app::bind(&node.settings)?;
            app::serve(node, listener, arguments.config.as_deref())?;
        }
        Command::Demo { listen, population } => {
            simulate::demo(settings, *listen, arguments.data.is_some(), population, arguments.config.as_deref())?
        }
        Command::Simulate(options) => simulate::simulate(&settings, options)?,
        Command::Import(options) if let Some(import) = options.redis_import()? => {
            let scratch = tempfile::tempdir()?;
            let target = match target(if options.dry_run { Need::Change } else { Need::Create }) {
                Err(error) if error.kind == Kind::NotFound => {
                    // A dry run makes no store, and no journal.
                    let kafka = crate::settings::Kafka::default();
                    Target::Store(
                        app::offline_node(Settings { data: scratch.path().into(), kafka, ..settings })?.into(),
                    )
                }
                target => target?,
            };
            return redis::import(&target, &import, options.dry_run);
        }
        Command::Erasures { apply: None } => erasures::list(&target(Need::Read)?)?,
        Command::Erasures { apply: Some(path) } => erasures::apply(&target(Need::Change)?, path)?,
        Command::Import(options) if options.dry_run => match target(Need::Change) {
            Err(error) if matches!(error.kind, Kind::NotFound | Kind::Locked) => {
                import::preview(None, &settings, options)?
            }
            target => import::preview(Some(&target?), &settings, options)?,
        },
        Command::Import(options) => return import::import(&target(Need::Create)?, options),
        Command::Export(options) => export::export(&target(Need::Change)?, options)?,
        Command::Query(asked) => query::run(&target(Need::Read)?, asked)?,
        Command::Rejected { limit, format } => {
            query::run(&target(Need::Read)?, &query::Asked::rejected(*limit, *format))?
        }
        Command::Forget { from, to, yes } => {
            let target = target(Need::Change)?;
            if !yes {
                confirm(&format!("Remove every count from {from} to {to}? This cannot be undone."))?;
            }
            remove(target, Operation::Forget { from: from.clone(), to: to.clone() })?;
        }
        Command::Erase { id, unknown } => {
            remove(target(Need::Change)?, Operation::Erase { id: id.clone(), unknown: *unknown })?
        }
        Command::Backup { folder } => {
            report(&target(Need::Change)?.perform(&Operation::Backup(std::path::absolute(folder)?))?)?
        }
        Command::Restore { folder } => {
            let checked = crate::store::restore(folder, &settings.data, &Expected::new(&settings))?;
            settings.remember(&settings.data)?;
            say(format!("restored {} keys into {}", checked.keys, settings.data.display()))?;
        }
        Command::Check { offline } => check::check(&settings, target(Need::Change), *offline)?,
        Command::AcceptGap { topic, keep_offsets: true }
            if let Some(cluster) = settings.cluster.as_ref().filter(|cluster| cluster.topic == *topic) =>
        {
            crate::cluster::accept_move(&settings.kafka, cluster)?;
            say("the cluster goes on at the stored offsets; start its nodes")?;
        }
        Command::AcceptGap { topic, keep_offsets } => {
            let target = match target(Need::Change)? {
                Target::Store(node) => Target::Store(app::with_topics(*node)?.into()),
                server => server,
            };
            report(&target.perform(&Operation::AcceptGap { topic: topic.clone(), keep_offsets: *keep_offsets })?)?;
        }
        Command::Cluster(ClusterCommand::Status { format }) => {
            output::print(&target(Need::Read)?.perform(&Operation::ClusterStatus)?, *format)?
        }
        Command::Cluster(ClusterCommand::Apply) => report(&target(Need::Change)?.perform(&Operation::ClusterApply)?)?,
        Command::Reshard { from_store, from_checkpoints } => {
            let old_data = from_store
                .clone()
                .map_or_else(|| OldData::Checkpoints(from_checkpoints.clone().unwrap_or_default()), OldData::Store);
            say(format!(
                "wrote checkpoints with {} users; start the new cluster's nodes",
                crate::cluster::reshard(&settings, &old_data)?
            ))?;
        }
        Command::Presets => {
            for (name, text) in PRESETS {
                say(format!("# preset = \"{name}\"\n{text}"))?;
            }
        }
        Command::Openapi => say(format!("{:#}", crate::http::openapi::describe()))?,
        Command::Manual { folder } => {
            std::fs::create_dir_all(folder)?;
            clap_mangen::generate_to(Arguments::command(), folder)?;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "tallyfold", &mut script);
            std::io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
