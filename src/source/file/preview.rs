//! A dry run: how the first records of a file are understood.

use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Import;
use super::open::open;
use super::parts::Parts;
use crate::clock::Millis;
use crate::error::Result;
use crate::event::input::Input;
use crate::event::{Decoder, Explanation, Mapping, Schema};

const RECORDS: usize = 10;

#[derive(Serialize, Deserialize)]
pub struct Preview {
    pub records: Vec<Explanation>,
    /// Set when all are rejected.
    pub advice: Option<String>,
}

impl Preview {
    /// More than the first chunk of any text.
    pub const BYTES: usize = 2 * crate::limits::RECORD_BYTES;
}

impl Import {
    pub fn preview(
        &self,
        schema: &Schema,
        configured: &Input,
        bytes: impl Read + Send,
        now: Millis,
        scratch: &Path,
    ) -> Result<Preview> {
        let mapping = Mapping::new(&self.input.clone().over(configured), schema)?.with_given(&self.given);
        let calendar = schema.calendar;
        let days = calendar.parse_bounds(self.from.as_deref(), self.to.as_deref(), calendar.day_at(now / 1000))?;
        let mut parts = Parts::new(open(bytes, self.file.as_deref(), &mapping, scratch)?, &mapping, now)?;
        let mut decoder = Decoder::new(&mapping, &self.name, now);
        decoder.explain(RECORDS);
        decoder.only_days(days);
        let Some(part) = parts.next().transpose()? else {
            return Ok(Preview { records: Vec::new(), advice: None });
        };
        part.decode(&mapping, self.is_growing, &mut decoder);
        let remedy = decoder.first_remedy();
        let records = decoder.explained();
        let is_hopeless = !records.is_empty() && records.iter().all(|record| record.is_rejected);
        let sample = part.chunk().map_or(&[][..], |chunk| &chunk.bytes);
        let advice = is_hopeless.then(|| mapping.advice_for(remedy, sample, now));
        Ok(Preview { records, advice })
    }
}
