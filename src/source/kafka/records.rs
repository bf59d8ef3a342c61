//! Decodes the values of Kafka records: plain text, Confluent's framing, and tombstones.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use serde_json::Value as Json;

use super::protobuf::{self, ProtobufSchema};
use super::registry::{Framed, Registry, SchemaId};
use crate::error::Result;
use crate::event::{Decoder, Origin, Reason, Skip};
use crate::kafka::Message;

/// Where Confluent's newer clients name the schema, in place of a prefix of the value.
const SCHEMA_HEADER: &std::ffi::CStr = c"__value_schema_id";

/// A value in Confluent's framing.
struct Frame<'a> {
    id: SchemaId,
    /// What follows the id in a header, which is Protobuf's message indexes. Without a header they start `datum`.
    indexes: Option<&'a [u8]>,
    datum: &'a [u8],
}

/// The id that starts `bytes`, and the rest.
fn split_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (0, rest) => rest.split_first_chunk().map(|(id, rest)| (SchemaId::Number(u32::from_be_bytes(*id)), rest)),
        (1, rest) => rest.split_first_chunk().map(|(id, rest)| (SchemaId::Guid(uuid::Uuid::from_bytes(*id)), rest)),
        _ => None,
    }
}

/// Reading headers takes time, so they are left alone without a registry.
#[inline]
fn frame_of<'a>(record: &'a Message, has_registry: bool) -> Option<Frame<'a>> {
    let value = record.payload();
    if has_registry && let Some((id, indexes)) = record.header(SCHEMA_HEADER).and_then(split_id) {
        return Some(Frame { id, indexes: Some(indexes), datum: value });
    }
    let (id, datum) = split_id(value).filter(|_| value[0] == 0)?;
    Some(Frame { id, indexes: None, datum })
}

fn origin(record: &Message) -> Origin {
    Origin { partition: Some(record.partition()), position: record.offset() as u64, time: record.timestamp() }
}

#[derive(PartialEq)]
enum ValueKind {
    Tombstone,
    Plain,
    /// With its schema's id.
    Framed(SchemaId),
}

#[inline]
fn value_kind(record: &Message, has_registry: bool) -> ValueKind {
    match frame_of(record, has_registry) {
        _ if record.payload().is_empty() => ValueKind::Tombstone,
        Some(frame) => ValueKind::Framed(frame.id),
        None if record.payload().trim_ascii_start().is_empty() => ValueKind::Tombstone,
        None => ValueKind::Plain,
    }
}

/// So many records take about as long as a cache miss.
const FETCH_AHEAD: usize = 4;

pub(super) fn decode(mut records: &[Message], registry: Option<&Registry>, decoder: &mut Decoder) -> Result<()> {
    decoder.reserve(records.first().map_or(0, |record| record.payload().len().min(1024)) * records.len());
    // A producer registers a schema before it sends, so one that is missing now is missing for all of these.
    let mut schemas: BTreeMap<SchemaId, Option<Arc<Framed>>> = BTreeMap::new();
    let value_kind = |record: &Message| value_kind(record, registry.is_some());
    while let Some(kind) = records.first().map(value_kind) {
        // A run is found as it is read, so that each record is fetched from memory once.
        let run = std::iter::from_fn(|| {
            let next = records.first()?;
            // Another thread has written them.
            if let Some(later) = records.get(FETCH_AHEAD) {
                for at in [0, 64, 128] {
                    prefetch_index::prefetch_index(later.payload(), at);
                }
            }
            if value_kind(next) == kind { records.split_off_first() } else { None }
        });
        match kind {
            ValueKind::Tombstone => {
                for _ in run {
                    decoder.skip(Skip::Tombstone);
                }
            }
            ValueKind::Plain => decoder.texts(run.map(|record| (record.payload(), origin(record)))),
            ValueKind::Framed(id) => {
                let schema = match schemas.entry(id) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => place.insert(registry.map(|registry| registry.schema(id)).transpose()?),
                };
                decode_framed(run, id, schema.as_deref(), decoder);
            }
        }
    }
    Ok(())
}

/// Setting up an Avro reader costs more than a record, so each serves a run of them.
fn decode_framed<'a>(
    run: impl Iterator<Item = &'a Message<'a>>,
    id: SchemaId,
    schema: Option<&Framed>,
    decoder: &mut Decoder,
) {
    let avro = if let Some(Framed::Avro(schema)) = schema { Some(schema.reader()) } else { None };
    for record in run {
        let value = record.payload();
        let origin = origin(record);
        let frame = frame_of(record, schema.is_some()).expect("the run is of framed records");
        let converted = match (schema, &avro) {
            (Some(Framed::Json) | None, _) if matches!(frame.datum, [b'{' | b'[', ..]) => {
                decoder.text(frame.datum, origin);
                continue;
            }
            _ if value.len() > crate::limits::RECORD_BYTES => {
                decoder.reject_too_large(value, origin);
                continue;
            }
            (_, Some(avro)) => avro.as_ref().map_err(Clone::clone).and_then(|avro| avro.to_json(frame.datum)),
            (Some(Framed::Protobuf(schema)), _) => protobuf_to_json(schema, frame),
            (Some(Framed::Unreadable(why)), _) => Err(why.clone()),
            _ => Err(format!("it has schema {id} and is not JSON; for Avro or Protobuf, set kafka.schema_registry")),
        };
        match converted {
            Ok(json) => decoder.text(&serde_json::to_vec(&json).expect("JSON can be written"), origin),
            Err(why) => decoder.reject(Reason::Schema, why, value, origin),
        }
    }
}

fn protobuf_to_json(schema: &ProtobufSchema, Frame { mut indexes, mut datum, .. }: Frame) -> Result<Json, String> {
    let message_type = schema.take_message_type(indexes.as_mut().unwrap_or(&mut datum));
    protobuf::to_json(message_type.ok_or("its message indexes name no message of its schema")?, datum)
}
