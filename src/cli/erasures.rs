//! `erasures`.

use std::io::Read;
use std::path::Path;

use super::say;
use super::target::Target;
use crate::error::{Error, Result, invalid};
use crate::node::Operation;
use crate::query::Params;
use crate::query::erasures::ErasuresAnswer;
use crate::shard::PublicQuestion;

const LINES_PER_REQUEST: usize = 1000;

fn erased(target: &Target) -> Result<Vec<String>> {
    let json = target.ask(PublicQuestion::named("erasures").expect("it is listed"), &Params::default())?;
    let answer: ErasuresAnswer = serde_json::from_slice(&json).map_err(invalid)?;
    Ok(answer.rows.into_iter().map(|row| row.fingerprint).collect())
}

pub fn list(target: &Target) -> Result<()> {
    for fingerprint in erased(target)? {
        say(fingerprint)?;
    }
    Ok(())
}

pub fn apply(target: &Target, path: &Path) -> Result<()> {
    let about_file = |error| Error::from(error).about(path.display());
    let file: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path).map_err(about_file)?) };
    let text = std::io::read_to_string(encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(file))
        .map_err(about_file)?;
    let listed: std::collections::BTreeSet<String> = text.split_whitespace().map(str::to_lowercase).collect();
    let new = Vec::from_iter(&listed - &erased(target)?.into_iter().collect());
    for lines in new.chunks(LINES_PER_REQUEST) {
        target.perform(&Operation::EraseListed(lines.into())).map_err(|error| error.about(path.display()))?;
    }
    target.tidy()?;
    say(format!("erased {}, already erased {}", new.len(), listed.len() - new.len()))
}
