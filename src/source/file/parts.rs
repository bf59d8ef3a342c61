//! A file as parts that decode without their neighbours, whether it is text or Parquet.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::chunks::{Chunk, Chunks, FileFormat};
use super::open::{Opened, TextReader};
use super::parquet::Parquet;
use crate::clock::Millis;
use crate::error::Result;
use crate::event::{ColumnPlan, Decoder, Mapping, Origin};

pub(super) enum Parts<'a> {
    Text { format: FileFormat, chunks: Chunks<TextReader<'a>> },
    Rows { parquet: Box<Parquet>, next_row: u64 },
}

pub(super) enum Part {
    Text { format: FileFormat, chunk: Chunk },
    Rows { plan: Arc<ColumnPlan>, rows: RecordBatch, first_row: u64 },
}

impl<'a> Parts<'a> {
    pub fn new(opened: Opened<'a>, mapping: &Mapping, now: Millis) -> Result<Self> {
        match opened {
            Opened::Text(text) => {
                Chunks::open(text, mapping, now).map(|(format, chunks)| Self::Text { format, chunks })
            }
            Opened::Parquet(parquet) => Ok(Self::Rows { parquet, next_row: 1 }),
        }
    }

    /// Parquet's rows are read as lines of JSON would be.
    pub fn format(&self) -> FileFormat {
        match self {
            Self::Text { format, .. } => format.clone(),
            Self::Rows { .. } => FileFormat::Lines,
        }
    }
}

impl Iterator for Parts<'_> {
    type Item = Result<Part>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(match self {
            Self::Text { format, chunks } => chunks.next()?.map(|chunk| Part::Text { format: format.clone(), chunk }),
            Self::Rows { parquet, next_row } => parquet.next_rows()?.map(|rows| {
                let first_row = *next_row;
                *next_row += rows.num_rows() as u64;
                Part::Rows { plan: parquet.plan.clone(), rows, first_row }
            }),
        })
    }
}

impl Part {
    /// `is_growing` says that some process is still writing the file.
    pub fn decode(&self, mapping: &Mapping, is_growing: bool, decoder: &mut Decoder) {
        match self {
            Self::Text { format, chunk } => format.decode(chunk, mapping, is_growing, decoder),
            Self::Rows { plan, rows, first_row } => {
                decoder.reserve(rows.num_rows() * 128);
                decoder.columns(plan, rows, Origin::line(*first_row));
            }
        }
    }

    pub fn chunk(&self) -> Option<&Chunk> {
        match self {
            Self::Text { chunk, .. } => Some(chunk),
            Self::Rows { .. } => None,
        }
    }

    pub fn recycle(self) {
        if let Self::Text { chunk, .. } = self {
            chunk.recycle();
        }
    }
}
