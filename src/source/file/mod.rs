//! Importing files, whatever their format, compression and encoding, and each record once.

mod chunks;
mod earlier;
mod expansion;
mod old_marks;
mod open;
mod overlap;
mod parquet;
mod parts;
mod preview;
mod recorder;
mod required;
mod runs;
mod turn;
mod window;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use expansion::Allowance;
pub use open::{decompressed, head, is_compressed};
pub use preview::Preview;

use super::{decode_in_order, is_mostly_rejected};
use crate::error::Result;
use crate::event::input::Input;
use crate::event::{Batch, Counts, Decoder, Found, Mapping, REVENUE_FORM, Reason, Rejected};
use crate::query::Context;
use crate::shard::Service;
use old_marks::{OldHistory, OldMarks};
use open::{Opened, open};
use parts::{Part, Parts};
use recorder::{Decoded, Recorder};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Import {
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
    /// Applies over the configured `[input]`.
    pub input: Input,
    /// The file is refused if one of these never has a value.
    pub required_fields: Vec<String>,
    /// Counts what would otherwise be refused as doubtful.
    pub is_confirmed: bool,
    /// Some process is still writing the file.
    pub is_growing: bool,
    /// The fields that its path gives: its name, and the values of Hive partitions.
    #[serde(default)]
    pub given: BTreeMap<String, String>,
    /// Where this process can read the very same bytes.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub counts: Counts,
    pub already_imported: u64,
    /// The repeats of an `insert_id`, which are in none of `counts`.
    pub duplicates: u64,
    /// The first few.
    pub rejected: Vec<Rejected>,
    pub warnings: Vec<String>,
    /// Set when nearly everything was rejected.
    pub advice: Option<String>,
}

impl Import {
    /// Returns once everything is on disk.
    pub fn run(&self, service: &Service, configured: &Input, bytes: impl Read + Send) -> Result<Summary> {
        service.disk.check()?;
        let context = service.context()?;
        let mapping = Mapping::new(&self.input.clone().over(configured), &context.schema)?.with_given(&self.given);
        mapping.schema.default_who()?;
        let days = context.calendar().parse_bounds(self.from.as_deref(), self.to.as_deref(), context.today())?;
        let now = service.clock.millis();
        let scratch = &service.disk.folder;

        let opened = open(bytes, self.file.as_deref(), &mapping, scratch)?;
        let opened = self.require_fields(opened, &mapping, now, scratch)?;
        let parquet_mark = match &opened {
            Opened::Parquet(parquet) => Some(parquet.mark(&*turn::first_shard(service)?, days)?),
            Opened::Text(_) => None,
        };
        let parts = Parts::new(opened, &mapping, now)?;
        let format = parts.format();
        let mut recorder = Recorder::new(self, service, format.reading(&mapping), days, parquet_mark)?;

        let mut old_marks = OldMarks::new(&format, mapping.identity, days);
        let with_history = |part: Result<Part>| {
            let part = part?;
            let history = part.chunk().map(|chunk| old_marks.history(&chunk.bytes, || turn::first_shard(service)));
            Ok((history.transpose()?.unwrap_or_default(), part))
        };
        let decode = |(old, part): (OldHistory, Part)| {
            let mut decoder = Decoder::new(&mapping, &self.name, service.clock.millis());
            decoder.only_days(days);
            decoder.keep_traces();
            part.decode(&mapping, self.is_growing, &mut decoder);
            let has_open_end = part.chunk().is_some_and(|chunk| chunk.has_open_end);
            part.recycle();
            let first_remedy = decoder.first_remedy();
            let traces = decoder.take_traces();
            Ok(Decoded { batch: decoder.finish(), traces, old, has_open_end, first_remedy })
        };
        let mut found = Found::default();
        let mut first_remedy = None;
        let mut unreadable_revenues = 0;
        let read = decode_in_order(parts.map(with_history), decode, |decoded| {
            service.admit_projects(&decoded.batch)?;
            found.add(&decoded.batch);
            unreadable_revenues += decoded.batch.amounts.iter().filter(|amount| amount.micros.is_none()).count();
            first_remedy = first_remedy.or(decoded.first_remedy);
            recorder.add(decoded)
        });
        let submitted = read.and_then(|()| recorder.submit_rest());
        // What was submitted before a failure has to reach the disk too.
        recorder.settle()?;
        submitted?;

        let mut summary = recorder.summary;
        if recorder.has_insert_ids {
            let by_import = service.context()?.metadata.people.duplicates_by_import;
            summary.duplicates = by_import.get(&recorder.id).copied().unwrap_or(0);
            summary.counts.accepted -= summary.duplicates;
        }
        // Only folding finds out that there is no room for a flag.
        if recorder.flags > 0 {
            let refused = |context: &Context| context.metadata.counts.rejected[Reason::Limit as usize];
            let newly_refused = refused(&service.context()?) - refused(&context);
            for _ in 0..recorder.flags.min(newly_refused) {
                summary.counts.refuse_one();
            }
        }
        if is_mostly_rejected(&summary.counts) && summary.already_imported + summary.duplicates == 0 {
            summary.advice =
                summary.rejected.first().map(|sample| mapping.advice_for(first_remedy, &sample.record, now));
        } else if summary.counts.total() > 0 {
            let missing = mapping.expected_fields(found).into_iter().filter(|field| !field.is_found);
            summary.warnings.extend(missing.map(|field| field.warning()));
        }
        if unreadable_revenues > 0 {
            summary
                .warnings
                .push(format!("revenues that are left out of the sums: {unreadable_revenues}. {REVENUE_FORM}"));
        }
        Ok(summary)
    }
}

/// Lets tests and fuzz targets run the whole path from bytes to batches without a store.
pub fn decode_all(bytes: &[u8], mapping: &Mapping, now: i64) -> Result<Batch> {
    let mut decoder = Decoder::new(mapping, "", now);
    for part in Parts::new(open(bytes, None, mapping, &std::env::temp_dir())?, mapping, now)? {
        part?.decode(mapping, false, &mut decoder);
    }
    Ok(decoder.finish())
}
