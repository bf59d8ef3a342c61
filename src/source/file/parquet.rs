//! The mapped columns of a Parquet file, some rows at a time.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::SchemaDescriptor;
use xxhash_rust::xxh3::xxh3_128;

use super::overlap::imported_otherwise;
use crate::calendar::{DaySet, Days};
use crate::error::{Result, invalid};
use crate::event::{ColumnPlan, Mapping, NamedPosition, hash_text, is_readable};
use crate::store::Snapshot;
use crate::store::spaces::positions::PARQUET_MARK_PREFIX;
use crate::{codec, limits};

/// About what the values of one chunk may take.
const CHUNK_BYTES: i64 = 4 << 20;
const HASHED_BYTES: u64 = 1 << 20;
const MOST_CHUNK_ROWS: i64 = 2048;

pub(super) struct Parquet {
    /// Of its start, and of its end, which describes all of it.
    hash: u128,
    /// The paths of the columns that are read.
    columns: Vec<String>,
    pub plan: Arc<ColumnPlan>,
    reader: ParquetRecordBatchReader,
}

/// Rows are compared by their mapped columns, so the file itself is remembered too, in case those change.
pub(super) struct ParquetMark {
    name: Vec<u8>,
    days: DaySet,
}

impl ParquetMark {
    pub fn position_after(&mut self, days: &DaySet) -> NamedPosition {
        self.days.add_all(days);
        NamedPosition { name: self.name.clone(), value: codec::encode(&self.days) }
    }
}

impl Parquet {
    /// `file` is the one that `bytes` come from, if that is at hand.
    pub fn open(bytes: impl Read, file: Option<File>, mapping: &Mapping, scratch: &Path) -> Result<Self> {
        // Parquet is read from its end, which a pipe does not allow.
        let file = match file {
            Some(file) => file,
            None => {
                let mut copy = tempfile::tempfile_in(scratch)?;
                io::copy(&mut io::BufReader::with_capacity(1 << 18, bytes), &mut copy)?;
                copy
            }
        };
        let hash = hash_of_ends(&file)?;
        let metadata = read_metadata(&file)?;
        let plan = ColumnPlan::new(metadata.schema(), mapping);
        let leaves = mapped_leaves(&metadata, &plan)?;
        let columns = leaves.iter().map(|&leaf| metadata.parquet_schema().column(leaf).path().string()).collect();
        let rows = chunk_rows(metadata.metadata(), &leaves)?;
        let mask = ProjectionMask::leaves(metadata.parquet_schema(), leaves);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
        let reader = builder.with_projection(mask).with_batch_size(rows).build().map_err(invalid)?;
        Ok(Self { hash, columns, plan: plan.into(), reader })
    }

    pub fn next_rows(&mut self) -> Option<Result<RecordBatch>> {
        Some(self.reader.next()?.map_err(invalid))
    }

    /// Refuses a file that was imported into the `wanted` days with other columns.
    pub fn mark(&self, snapshot: &Snapshot, wanted: Days) -> Result<ParquetMark> {
        let prefix = [PARQUET_MARK_PREFIX, &self.hash.to_be_bytes()].concat();
        let name = [&prefix[..], &hash_text(codec::encode(&self.columns)).to_be_bytes()].concat();
        let mut mark = ParquetMark { name, days: DaySet::default() };
        for position in snapshot.positions(&prefix)? {
            let days: DaySet = codec::decode(&position.value)?;
            if position.name == mark.name {
                mark.days = days;
            } else if let Some(days) = days.span_within(wanted) {
                return Err(imported_otherwise(days));
            }
        }
        Ok(mark)
    }
}

fn hash_of_ends(mut file: &File) -> Result<u128> {
    let length = file.metadata()?.len();
    let mut ends = length.to_le_bytes().to_vec();
    for start in [0, length.saturating_sub(HASHED_BYTES)] {
        file.seek(SeekFrom::Start(start))?;
        file.take(HASHED_BYTES).read_to_end(&mut ends)?;
    }
    Ok(xxh3_128(&ends))
}

fn read_metadata(file: &File) -> Result<ArrowReaderMetadata> {
    // What Arrow's writers add would only bring more types for the same values.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let stored = ArrowReaderMetadata::load(file, options.clone()).map_err(invalid)?;
    let mut retyping = Retyping { schema: stored.parquet_schema(), next_leaf: 0 };
    let fields: Vec<_> = stored.schema().fields().iter().map(|field| retyping.field(field)).collect();
    let options = options.with_schema(Schema::new(fields).into());
    ArrowReaderMetadata::try_new(stored.metadata().clone(), options).map_err(invalid)
}

/// Chooses the types in which columns are read.
struct Retyping<'a> {
    schema: &'a SchemaDescriptor,
    next_leaf: usize,
}

impl Retyping<'_> {
    fn field(&mut self, field: &FieldRef) -> FieldRef {
        let data_type = match field.data_type() {
            DataType::Struct(inner) => DataType::Struct(inner.iter().map(|field| self.field(field)).collect()),
            DataType::List(element) => DataType::List(self.field(element)),
            DataType::Map(entry, is_sorted) => DataType::Map(self.field(entry), *is_sorted),
            plain => self.leaf(plain),
        };
        Field::clone(field).with_data_type(data_type).into()
    }

    fn leaf(&mut self, stored: &DataType) -> DataType {
        let is_int96 =
            self.schema.columns().get(self.next_leaf).is_some_and(|leaf| leaf.physical_type() == Type::INT96);
        self.next_leaf += 1;
        match stored {
            // Spark and Hive write instants in this type.
            _ if is_int96 => DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into())),
            // A view copies no text, and shares a dictionary's.
            DataType::Utf8 => DataType::Utf8View,
            DataType::Binary => DataType::BinaryView,
            other => other.clone(),
        }
    }
}

/// The numbers of the stored columns that the plan reads.
fn mapped_leaves(metadata: &ArrowReaderMetadata, plan: &ColumnPlan) -> Result<Vec<usize>> {
    let mut leaves = Vec::new();
    for (leaf, column) in metadata.parquet_schema().columns().iter().enumerate() {
        if plan.names().any(|names| column.path().parts().starts_with(names)) {
            leaves.push(leaf);
        }
    }
    let fields = metadata.schema().fields();
    if leaves.is_empty() {
        let names: Vec<_> = fields.iter().take(60).map(|field| format!("{:?}", field.name())).collect();
        return Err(invalid(format!(
            "none of its columns is mapped; they are {}. Map them with --field ts=NAME --field user_id=NAME, or input.fields",
            names.join(", ")
        )));
    }
    let unreadable = fields.filter_leaves(|leaf, field| leaves.contains(&leaf) && !is_readable(field.data_type()));
    if let Some(field) = unreadable.first() {
        return Err(invalid(format!(
            "the column {} has a type that no field can take, such as INTERVAL",
            field.name()
        )));
    }
    Ok(leaves)
}

/// Fewer rows are read at a time where values are wide.
fn chunk_rows(metadata: &ParquetMetaData, leaves: &[usize]) -> Result<usize> {
    let mut widest_row = 1;
    for group in metadata.row_groups() {
        let read = leaves.iter().filter_map(|&leaf| group.columns().get(leaf));
        let bytes = read.fold(0, |sum: i64, column| sum.saturating_add(column.uncompressed_size()));
        widest_row = widest_row.max(bytes / group.num_rows().max(1));
        if widest_row > limits::RECORD_BYTES as i64 && bytes > 4 * CHUNK_BYTES {
            return Err(invalid(format!(
                "its mapped columns are over the limit of {} bytes a row",
                limits::RECORD_BYTES
            )));
        }
    }
    Ok((CHUNK_BYTES / widest_row).clamp(1, MOST_CHUNK_ROWS) as usize)
}
