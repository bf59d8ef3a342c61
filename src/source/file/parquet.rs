//! The mapped columns of a Parquet file as JSON Lines, so that they go through the one decoder.

use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::path::Path;
use std::sync::Arc;

use chrono::DateTime;
use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use xxhash_rust::xxh3::Xxh3Default;

use super::overlap::imported_otherwise;
use crate::calendar::{DaySet, Days};
use crate::error::{Result, invalid};
use crate::event::NamedPosition;
use crate::event::{Mapping, hash_text};
use crate::store::Snapshot;
use crate::store::spaces::positions::PARQUET_MARK_PREFIX;
use crate::{codec, limits};

const REFILL_BYTES: usize = 512 << 10;
/// About what the values that are read ahead may take.
const BATCH_BYTES: i64 = 16 << 20;

pub(super) struct Parquet {
    /// Of the whole file.
    hash: u128,
    /// The paths of the columns that are read.
    pub columns: Vec<String>,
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
    pub fn open(bytes: impl Read, mapping: &Mapping, scratch: &Path) -> Result<(Self, JsonLines)> {
        // Parquet is read from its end, which a pipe does not allow.
        let mut copy = Hashing { file: tempfile::tempfile_in(scratch)?, hasher: Xxh3Default::new() };
        io::copy(&mut io::BufReader::with_capacity(1 << 20, bytes), &mut copy)?;
        let reader = SerializedFileReader::new(copy.file).map_err(invalid)?;

        let root = reader.metadata().file_metadata().schema();
        let fields = mapped_fields(root, "", &mapping.paths)?;
        if fields.is_empty() {
            let names: Vec<_> = root.get_fields().iter().take(60).map(|field| format!("{:?}", field.name())).collect();
            return Err(invalid(format!(
                "none of its columns is mapped; they are {}. Map them with --field ts=NAME --field user_id=NAME, or input.fields",
                names.join(", ")
            )));
        }
        let schema = Arc::new(Type::group_type_builder(root.name()).with_fields(fields).build().map_err(invalid)?);
        let mut columns = Vec::new();
        for column in SchemaDescriptor::new(schema.clone()).columns() {
            if column.converted_type() == ConvertedType::INTERVAL {
                return Err(invalid(format!("the column {} is an INTERVAL, which no field can take", column.path())));
            }
            columns.push(column.path().string());
        }
        let batch_rows = batch_rows(reader.metadata(), &columns)?;
        let rows = RowIter::from_file_into(Box::new(reader)).project(Some(Type::clone(&schema))).map_err(invalid)?;
        let lines = JsonLines { rows: rows.with_batch_size(batch_rows), schema, text: Cursor::default() };
        Ok((Self { hash: copy.hasher.digest128(), columns }, lines))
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

struct Hashing {
    file: File,
    hasher: Xxh3Default,
}

impl Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.file.write(bytes)?;
        self.hasher.update(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// The fields of `group` that a path names or leads into, with only such fields inside them.
fn mapped_fields(group: &Type, prefix: &str, paths: &[String]) -> Result<Vec<TypePtr>> {
    let mut fields = Vec::new();
    for field in group.get_fields() {
        let own_path = format!("{prefix}{}", field.name());
        let inner_prefix = format!("{own_path}.");
        let is_named = paths.contains(&own_path);
        if !is_named && !paths.iter().any(|path| path.starts_with(&inner_prefix)) {
            continue;
        }
        let info = field.get_basic_info();
        let is_struct = field.is_group()
            && info.converted_type() == ConvertedType::NONE
            && info.repetition() != Repetition::REPEATED;
        if is_named || !is_struct {
            fields.push(field.clone());
            continue;
        }
        let inner = mapped_fields(field, &inner_prefix, paths)?;
        if !inner.is_empty() {
            let narrowed = Type::group_type_builder(field.name()).with_repetition(info.repetition()).with_fields(inner);
            fields.push(narrowed.with_id(info.has_id().then(|| info.id())).build().map_err(invalid)?.into());
        }
    }
    Ok(fields)
}

/// Fewer rows are read at a time where values are wide.
fn batch_rows(metadata: &ParquetMetaData, columns: &[String]) -> Result<usize> {
    let mut widest_row = 1;
    for group in metadata.row_groups() {
        let read = group.columns().iter().filter(|column| columns.contains(&column.column_path().string()));
        let bytes = read.fold(0, |sum: i64, column| sum.saturating_add(column.uncompressed_size()));
        widest_row = widest_row.max(bytes / group.num_rows().max(1));
        if widest_row > limits::RECORD_BYTES as i64 && bytes > BATCH_BYTES {
            return Err(invalid(format!(
                "its mapped columns are over the limit of {} bytes a row",
                limits::RECORD_BYTES
            )));
        }
    }
    Ok((BATCH_BYTES / widest_row).clamp(1, 1024) as usize)
}

pub(super) struct JsonLines {
    rows: RowIter<'static>,
    schema: TypePtr,
    text: Cursor<Vec<u8>>,
}

/// The library's own JSON takes a local time for UTC, gives bytes in Base64, and ends a whole decimal with a point.
fn write_value(text: &mut Vec<u8>, field: &Field, kind: &Type) -> io::Result<()> {
    match (field, kind.get_basic_info().logical_type_ref()) {
        (Field::Str(string), _) => serde_json::to_writer(text, string)?,
        (Field::Group(row), _) => write_row(text, row, kind)?,
        (Field::MapInternal(map), _) => {
            // A map holds one repeated group, of a key and a value.
            let value_kind =
                kind.get_fields().first().and_then(|entry| entry.get_fields().last()).map_or(kind, |kind| kind);
            text.push(b'{');
            for (key, value) in map.entries() {
                match key {
                    Field::Str(name) => write_member(text, name, value, value_kind)?,
                    other => write_member(text, &other.to_string(), value, value_kind)?,
                }
            }
            text.push(b'}');
        }
        // No path reaches into a list.
        (Field::ListInternal(_), _) => text.extend(b"[]"),
        (
            Field::Long(count) | Field::TimestampMillis(count) | Field::TimestampMicros(count),
            Some(LogicalType::Timestamp(kind)),
        ) => {
            let millis = match kind.unit {
                TimeUnit::MILLIS => *count,
                TimeUnit::MICROS => count / 1000,
                TimeUnit::NANOS => count / 1_000_000,
            };
            let time = DateTime::from_timestamp_millis(millis).unwrap_or_default();
            if kind.is_adjusted_to_u_t_c {
                serde_json::to_writer(text, &time)?;
            } else {
                serde_json::to_writer(text, &time.naive_utc())?;
            }
        }
        (Field::Bytes(bytes), Some(LogicalType::Uuid)) => {
            serde_json::to_writer(text, &uuid::Uuid::from_slice(bytes.data()).ok())?
        }
        (Field::Bytes(bytes), _) if let Ok(string) = bytes.as_utf8() => serde_json::to_writer(text, string)?,
        (Field::Decimal(_), _) => serde_json::to_writer(text, field.to_string().trim_end_matches('.'))?,
        _ => serde_json::to_writer(text, &field.to_json_value())?,
    }
    Ok(())
}

fn write_member(text: &mut Vec<u8>, name: &str, field: &Field, kind: &Type) -> io::Result<()> {
    if matches!(field, Field::Null) {
        return Ok(());
    }
    if text.last() != Some(&b'{') {
        text.push(b',');
    }
    serde_json::to_writer(&mut *text, name)?;
    text.push(b':');
    write_value(text, field, kind)
}

fn write_row(text: &mut Vec<u8>, row: &Row, kind: &Type) -> io::Result<()> {
    text.push(b'{');
    for ((name, field), kind) in row.get_column_iter().zip(kind.get_fields()) {
        write_member(text, name, field, kind)?;
    }
    text.push(b'}');
    Ok(())
}

impl Read for JsonLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.position() == self.text.get_ref().len() as u64 {
            self.text.set_position(0);
            let text = self.text.get_mut();
            text.clear();
            while text.len() < REFILL_BYTES
                && let Some(row) = self.rows.next()
            {
                let row = row.map_err(|why| io::Error::other(invalid(why)))?;
                write_row(text, &row, &self.schema)?;
                text.push(b'\n');
            }
        }
        self.text.read(buffer)
    }
}
