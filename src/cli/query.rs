//! `query`: a subcommand for each question, from its definition.

use std::io::{BufRead, BufReader, BufWriter, IsTerminal, Write};

use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches, Subcommand};

use super::output::{self, Format};
use super::pictures;
use super::target::Target;
use crate::error::{Result, invalid, unavailable};
use crate::query::{Endpoint, Parameter, Params};
use crate::shard::{PublicQuestion, QUESTIONS, SEGMENT_USERS};
use crate::tabular::csv_cell;
use crate::text::{printable, printable_json};

pub struct Asked {
    name: String,
    params: Params,
    format: Format,
}

impl Asked {
    pub fn rejected(limit: usize, format: Format) -> Self {
        Self { name: "rejected".into(), params: Params::default().with("limit", limit.to_string()), format }
    }
}

fn endpoints() -> impl Iterator<Item = &'static Endpoint> {
    QUESTIONS.iter().map(|question| &question.endpoint).chain([&*SEGMENT_USERS])
}

/// Values stay text here, so that the command and the API check them in one place, and in the same words.
fn argument(parameter: &Parameter) -> Arg {
    let name = parameter.name.clone();
    let argument = Arg::new(&name).help(&parameter.help).required(parameter.is_required).action(ArgAction::Append);
    match name.as_str() {
        "id" => argument.num_args(1).action(ArgAction::Set),
        "q" => argument.long("q").short('q'),
        _ if name.contains('_') => argument.long(name.replace('_', "-")).alias(name),
        _ => argument.long(name).allow_hyphen_values(true),
    }
}

impl Subcommand for Asked {
    fn augment_subcommands(mut command: Command) -> Command {
        let format = Arg::new("format").long("format").value_parser(clap::value_parser!(Format)).default_value("table");
        for Endpoint { spec, parameters } in endpoints() {
            let mut subcommand =
                Command::new(spec.name).about(spec.about).args(parameters.iter().map(argument)).arg(&format);
            if spec.path != spec.name {
                subcommand = subcommand.alias(spec.path);
            }
            command = command.subcommand(subcommand);
        }
        command
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        endpoints().any(|endpoint| endpoint.spec.name == name)
    }
}

impl FromArgMatches for Asked {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (name, matches) =
            matches.subcommand().ok_or_else(|| clap::Error::new(clap::error::ErrorKind::MissingSubcommand))?;
        let endpoint = endpoints().find(|endpoint| endpoint.spec.name == name).expect("clap knows no others");
        let mut params = Params::default();
        for parameter in &endpoint.parameters {
            for value in matches.get_many::<String>(&parameter.name).unwrap_or_default() {
                params = params.with(&parameter.name, value);
            }
        }
        Ok(Self { name: name.into(), params, format: matches.get_one("format").copied().unwrap_or_default() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

pub fn run(target: &Target, asked: &Asked) -> Result<()> {
    let Some(question) = PublicQuestion::named(&asked.name) else {
        let ids = target.ids(&asked.params)?;
        if ids.guests > 0 {
            eprintln!("Guests left out, as they have no id to list: {}.", ids.guests);
        }
        return print_ids(ids.lines, asked.format);
    };
    let json = String::from_utf8(target.ask(question, &asked.params)?).map_err(invalid)?;
    let answer = crate::tabular::parse(&json)?;
    output::print_caveats(&answer);
    match (asked.name.as_str(), asked.format) {
        (_, Format::Json) => super::say(printable_json(&json)),
        ("funnel", Format::Table) if std::io::stdout().is_terminal() => super::say(pictures::bars(&answer)),
        ("retention", Format::Table) if asked.params.get("by").is_none() && std::io::stdout().is_terminal() => {
            super::say(pictures::triangle(&answer))
        }
        ("user", Format::Table) if std::io::stdout().is_terminal() => {
            super::say(pictures::calendar(&serde_json::from_value(answer).map_err(invalid)?))
        }
        _ => output::print(&answer, asked.format),
    }
}

fn print_ids(lines: impl std::io::Read, format: Format) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    let mut lines = BufReader::with_capacity(1 << 16, lines);
    let mut line = String::new();
    let is_terminal = std::io::stdout().is_terminal();
    if format == Format::Csv {
        writeln!(out, "user_id")?;
    }
    while lines.read_line(&mut line).map_err(|why| unavailable(format!("the list is not complete: {why}")))? > 0 {
        let id = || serde_json::from_str::<String>(&line).map_err(invalid);
        match format {
            Format::Json => writeln!(out, "{}", printable_json(line.trim_end()))?,
            Format::Table => writeln!(out, "{}", printable(&id()?))?,
            Format::Csv if is_terminal => writeln!(out, "{}", csv_cell(&printable(&id()?)))?,
            Format::Csv => writeln!(out, "{}", csv_cell(&id()?))?,
        }
        line.clear();
    }
    Ok(out.flush()?)
}
