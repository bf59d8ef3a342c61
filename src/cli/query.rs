//! `query`: a subcommand for each question, from its definition.

use std::io::{BufRead, BufReader, BufWriter, IsTerminal, Write};

use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches, Subcommand};

use super::output::{self, Format};
use super::pictures;
use super::target::Target;
use crate::engine::QUESTIONS;
use crate::error::{Result, invalid, unavailable};
use crate::query::{IdStream, Param, Params, Spec};
use crate::text::{printable, printable_json};

pub struct Asked {
    name: String,
    params: Params,
    format: Format,
}

impl Asked {
    pub fn rejected(limit: usize, format: Format) -> Self {
        Self { name: "rejected".into(), params: Params::default().with("limit", limit), format }
    }
}

fn specs() -> impl Iterator<Item = &'static Spec> {
    QUESTIONS.iter().map(|listed| &listed.spec).chain([&IdStream::SPEC])
}

fn argument(param: &Param) -> Arg {
    let argument = Arg::new(param.name).help(param.help).required(param.is_required).action(ArgAction::Append);
    match param.name {
        "id" => argument.num_args(1).action(ArgAction::Set),
        name if name.contains('_') => argument.long(name.replace('_', "-")).alias(name),
        "q" => argument.long("q").short('q'),
        name => argument.long(name).allow_hyphen_values(true),
    }
}

impl Subcommand for Asked {
    fn augment_subcommands(command: Command) -> Command {
        let format = Arg::new("format").long("format").value_parser(clap::value_parser!(Format)).default_value("table");
        command.subcommands(specs().map(|spec| {
            let alias = Some(spec.path).filter(|&path| path != spec.name);
            Command::new(spec.name).aliases(alias).about(spec.about).args(spec.params.iter().map(argument)).arg(&format)
        }))
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        specs().any(|spec| spec.name == name)
    }
}

impl FromArgMatches for Asked {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (name, matches) =
            matches.subcommand().ok_or_else(|| clap::Error::new(clap::error::ErrorKind::MissingSubcommand))?;
        let given = |param: &Param| {
            matches
                .get_many::<String>(param.name)
                .into_iter()
                .flatten()
                .map(|value| (param.name.into(), value.clone()))
                .collect::<Vec<_>>()
        };
        let params = specs().filter(|spec| spec.name == name).flat_map(|spec| spec.params).flat_map(given).collect();
        Ok(Self {
            name: name.into(),
            params: Params(params),
            format: matches.get_one("format").copied().unwrap_or_default(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|asked| *self = asked)
    }
}

pub fn run(target: &Target, asked: &Asked) -> Result<()> {
    let Some(listed) = QUESTIONS.iter().find(|listed| listed.spec.name == asked.name) else {
        return print_ids(target.ids(asked.params.clone())?, asked.format);
    };
    let answer = target.ask(listed, asked.params.clone())?;
    output::print_caveats(&answer);
    match (asked.name.as_str(), asked.format) {
        ("retention", Format::Table) if std::io::stdout().is_terminal() => super::say(pictures::triangle(&answer)),
        ("user", Format::Table) if std::io::stdout().is_terminal() => {
            super::say(pictures::calendar(&serde_json::from_value(answer).map_err(invalid)?))
        }
        _ => output::print(&answer, asked.format),
    }
}

fn print_ids(lines: impl std::io::Read, format: Format) -> Result<()> {
    let (mut out, mut lines, mut line) = (
        BufWriter::with_capacity(1 << 16, std::io::stdout().lock()),
        BufReader::with_capacity(1 << 16, lines),
        String::new(),
    );
    if format == Format::Csv {
        writeln!(out, "user_id")?;
    }
    while lines.read_line(&mut line).map_err(|why| unavailable(format!("the list is not complete: {why}")))? > 0 {
        let id = || serde_json::from_str::<String>(&line).map_err(invalid);
        match format {
            Format::Json => writeln!(out, "{}", printable_json(line.trim_end()))?,
            Format::Table => writeln!(out, "{}", printable(&id()?))?,
            Format::Csv
                if line
                    .trim_end()
                    .trim_matches('"')
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') =>
            {
                writeln!(out, "{}", output::inert(id()?))?;
            }
            Format::Csv => output::write_csv(&mut out, [[output::inert(id()?)]])?,
        }
        line.clear();
    }
    Ok(out.flush()?)
}
