//! `export`: a row for each user, day and event, as Parquet or CSV.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, Date32Array, DictionaryArray, Int32Array, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::arguments::ExportOptions;
use super::target::Target;
use crate::calendar::date_of;
use crate::error::{Error, Kind, Result, invalid};
use crate::query::export::{Block, ExportRequest};
use crate::query::{Bound, Range};
use crate::tabular::csv_cell;

/// As `import` reads them without a mapping.
const COLUMNS: [&str; 3] = ["ts", "user_id", "event"];
const ROWS_PER_GROUP: usize = 1 << 18;

type Blocks = crossbeam_channel::Receiver<Result<Block>>;

pub fn export(target: &Target, options: &ExportOptions) -> Result<()> {
    let path = &options.file;
    let write = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
        Some(ending) if ending == "parquet" => write_parquet,
        Some(ending) if ending == "csv" => write_csv,
        _ => return Err(invalid(format!("{}: its name has to end in .parquet or .csv", path.display()))),
    };
    let [from, to] = [&options.from, &options.to].map(|bound| bound.clone().map(Bound::Written));
    let who =
        options.who.as_ref().map(|who| serde_json::from_value(who.as_str().into())).transpose().map_err(invalid)?;
    let mut stream =
        target.export(&ExportRequest { range: Range { from, to }, segment: options.segment.clone(), who })?;

    // A file under the given name is always whole.
    let about = |error: std::io::Error| Error::from(error).about(path.display());
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let draft = tempfile::NamedTempFile::new_in(folder).map_err(about)?;
    let (sender, blocks) = crossbeam_channel::bounded(4);
    let rows = std::thread::scope(|scope| {
        scope.spawn(move || {
            while let Some(block) = Block::read(&mut stream).transpose()
                && sender.send(block).is_ok()
            {}
        });
        write(draft.as_file(), blocks)
    })?;
    draft.as_file().sync_all().map_err(about)?;
    draft.persist(path).map_err(|error| about(error.error))?;
    super::say(format!("exported {rows} {}", if rows == 1 { "row" } else { "rows" }))
}

fn write_csv(file: &File, blocks: Blocks) -> Result<usize> {
    let mut out = BufWriter::with_capacity(1 << 18, file);
    writeln!(out, "{}", COLUMNS.join(","))?;
    let mut rows = 0;
    for block in blocks {
        let block = block?;
        let ids: Vec<_> = block.ids().into_iter().map(csv_cell).collect();
        let start = format!("{},", date_of(block.day));
        for doers in &block.events {
            let end = format!(",{}\n", csv_cell(&doers.event));
            for &user in &doers.users {
                for piece in [&start, &*ids[usize::from(user)], &end] {
                    out.write_all(piece.as_bytes())?;
                }
            }
            rows += doers.users.len();
        }
    }
    out.flush()?;
    Ok(rows)
}

fn write_parquet(file: &File, blocks: Blocks) -> Result<usize> {
    let failed = |why: parquet::errors::ParquetError| Kind::Failed.error(why);
    let [ts, user_id, event] = COLUMNS;
    let schema = Arc::new(Schema::new(vec![
        Field::new(ts, DataType::Date32, false),
        Field::new(user_id, DataType::Utf8, false),
        Field::new_dictionary(event, DataType::Int32, DataType::Utf8, false),
    ]));
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(ROWS_PER_GROUP))
        .set_column_dictionary_enabled(user_id.into(), false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_statistics_enabled(ts.into(), EnabledStatistics::Chunk);
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(file, schema.clone(), options).map_err(failed)?;
    let mut rows = 0;
    for block in blocks {
        let columns = columns_of(&block?, &schema);
        rows += columns.num_rows();
        writer.write(&columns).map_err(failed)?;
    }
    writer.close().map_err(failed)?;
    Ok(rows)
}

fn columns_of(block: &Block, schema: &SchemaRef) -> RecordBatch {
    let ids = block.ids();
    let mut users = StringBuilder::new();
    let mut events = Vec::new();
    for (event, doers) in (0..).zip(&block.events) {
        for &user in &doers.users {
            users.append_value(ids[usize::from(user)]);
            events.push(event);
        }
    }
    let days = Date32Array::from_value(block.day as i32, events.len());
    let names = StringArray::from_iter_values(block.events.iter().map(|doers| &doers.event));
    let events = DictionaryArray::new(Int32Array::from(events), Arc::new(names));
    let columns: Vec<ArrayRef> = vec![Arc::new(days), Arc::new(users.finish()), Arc::new(events)];
    RecordBatch::try_new(schema.clone(), columns).expect("the columns fit the schema")
}
