//! What to tell somebody whose records are not understood.

use super::input::{Input, PRESETS};
use super::{Decoder, Mapping, Origin, Remedy, Table};

/// How well a preset reads a sample. The fields are compared in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    records_read: u64,
    named_combinations: usize,
}

impl Mapping {
    /// The preset that makes the most of `sample`, if any can read it. A preset has to find a time of its own.
    pub fn fitting_preset(&self, sample: &[u8], now: i64) -> Option<&'static str> {
        let fits = PRESETS.iter().filter_map(|&(name, _)| Some((name, self.fit_of(name, sample, now)?)));
        // Of equal fits the last is taken, which in reverse is the first that is listed.
        let (name, _) = fits.rev().max_by_key(|&(_, fit)| fit)?;
        Some(name)
    }

    /// `None` if the preset reads no record of `sample`.
    fn fit_of(&self, preset: &str, sample: &[u8], now: i64) -> Option<Fit> {
        let mapping = Self::new(&Input::preset(preset), &self.schema).ok()?;
        let mut decoder = Decoder::new(&mapping, "", now);
        match Table::find(sample, &mapping) {
            Ok((table, header)) => decoder.rows(&table, &sample[header..], Origin::line(1)),
            Err(_) => decoder.text(sample, Origin::line(1)),
        }
        let batch = decoder.finish();
        let records_read = batch.counts.accepted + batch.counts.skipped_total();
        if records_read == 0 {
            return None;
        }
        let combinations = batch.combinations.iter().map(|&spelling| super::Combination::parse(batch.read(spelling)));
        let named_combinations = combinations.filter(|combination| combination.event != "active").count();
        Some(Fit { records_read, named_combinations })
    }

    /// What to tell somebody whose records were nearly all rejected, as `sample` was. It is read again to find the
    /// remedy, so it has to be JSON or a log line: a table's row means nothing without its header.
    pub fn advice(&self, sample: &[u8], now: i64) -> String {
        let mut decoder = Decoder::new(self, "", now);
        decoder.text(sample, Origin::line(1));
        self.advice_for(decoder.first_remedy(), sample, now)
    }

    /// The same, for a caller that has the remedy from the decoder that rejected `sample`.
    pub fn advice_for(&self, remedy: Option<Remedy>, sample: &[u8], now: i64) -> String {
        if remedy == Some(Remedy::SetTimeFormat) {
            return "Say how its times are written with input.time_format, or --time-format.".into();
        }
        let names = super::field_names(sample);
        let found =
            if names.is_empty() { String::new() } else { format!("The fields found are {}. ", names.join(", ")) };
        match self.fitting_preset(sample, now) {
            Some(preset) => format!("{found}The preset `{preset}` would fit (input.preset, or --preset)."),
            None => format!("{found}Map yours with input.fields, or --field user_id=NAME --field ts=NAME."),
        }
    }
}
