//! Decodes the values of Kafka records: plain text, Confluent's framing, and tombstones.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::registry::{Framed, Registry, avro_reader, avro_to_json};
use crate::error::Result;
use crate::event::{Decoder, Origin, Reason, Skip};
use crate::kafka::Message;

/// The schema id and the rest of a value in Confluent's framing.
fn framing(value: &[u8]) -> Option<(u32, &[u8])> {
    let (id, rest) = value.strip_prefix(&[0])?.split_first_chunk()?;
    Some((u32::from_be_bytes(*id), rest))
}

fn origin(record: &Message) -> Origin {
    Origin { partition: Some(record.partition()), position: record.offset() as u64, time: record.timestamp() }
}

#[derive(PartialEq)]
enum ValueKind {
    Tombstone,
    Plain,
    /// With its schema's id.
    Framed(u32),
}

fn value_kind(record: &Message) -> ValueKind {
    match framing(record.payload()) {
        Some((id, _)) => ValueKind::Framed(id),
        None if record.payload().trim_ascii_start().is_empty() => ValueKind::Tombstone,
        None => ValueKind::Plain,
    }
}

pub(super) fn decode(mut records: &[Message], registry: Option<&Registry>, decoder: &mut Decoder) -> Result<()> {
    decoder.reserve(records.first().map_or(0, |record| record.payload().len().min(1024)) * records.len());
    // A producer registers a schema before it sends, so one that is missing now is missing for all of these.
    let mut schemas: BTreeMap<u32, Option<Arc<Framed>>> = BTreeMap::new();
    while let Some(kind) = records.first().map(value_kind) {
        // A run is found as it is read, so that each record is fetched from memory once.
        let run = std::iter::from_fn(|| {
            let next = records.first()?;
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
    id: u32,
    schema: Option<&Framed>,
    decoder: &mut Decoder,
) {
    let avro = match schema {
        Some(Framed::Avro(schema, others)) => Some(avro_reader(schema, others)),
        Some(Framed::Unreadable(why)) => Some(Err(why.clone())),
        Some(Framed::Json) | None => None,
    };
    for record in run {
        let value = record.payload();
        let origin = origin(record);
        match (&avro, framing(value).unwrap_or_default().1) {
            (Some(_), _) if value.len() > crate::limits::RECORD_BYTES => decoder.reject_too_large(value, origin),
            (Some(avro), datum) => match avro.as_ref().map_err(Clone::clone).and_then(|avro| avro_to_json(avro, datum))
            {
                Ok(json) => decoder.text(&json, origin),
                Err(why) => decoder.reject(Reason::Schema, why, value, origin),
            },
            (None, json @ [b'{' | b'[', ..]) => decoder.text(json, origin),
            (None, _) => {
                let why = format!("it has schema {id} and is not JSON; for Avro, set kafka.schema_registry");
                decoder.reject(Reason::Schema, why, value, origin);
            }
        }
    }
}
