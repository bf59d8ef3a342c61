//! Records in Confluent's framing: schemas from a Schema Registry, and Avro turned into JSON.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use chrono::DateTime;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::calendar::date_of;
use crate::error::{Result, unavailable};
use crate::limits;
use crate::settings::Secret;

const MOST_SCHEMAS: usize = 10_000;
const MOST_REFERENCES: usize = 100;
/// A replica of the registry may not have a new schema yet, so a missing one is asked for again for so long.
const MISSING_TIME: Duration = Duration::from_secs(5);
/// But only once in so long, or junk would hold the topic up.
const MISSING_INTERVAL: Duration = Duration::from_secs(30);

pub enum Framed {
    Json,
    /// The writer's schema, and those that it refers to.
    Avro(Schema, Vec<Schema>),
    /// Why no record with this schema can be read.
    Unreadable(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    /// Left out for Avro.
    schema_type: Option<String>,
    #[serde(default)]
    references: Vec<Reference>,
}

#[derive(Clone, PartialEq, Deserialize)]
struct Reference {
    subject: String,
    version: i32,
}

pub struct Registry {
    url: reqwest::Url,
    client: reqwest::blocking::Client,
    known: Mutex<HashMap<u32, Arc<Framed>>>,
    last_waited: Mutex<Option<Instant>>,
}

impl Registry {
    pub fn new(url: &Secret) -> Result<Self> {
        apache_avro::util::max_allocation_bytes(4 * limits::RECORD_BYTES);
        let client =
            reqwest::blocking::Client::builder().timeout(Duration::from_secs(10)).build().map_err(unavailable)?;
        Ok(Self {
            url: url.expose().parse().map_err(unavailable)?,
            client,
            known: Mutex::default(),
            last_waited: Mutex::default(),
        })
    }

    /// A registry that does not answer is an error, so that the source waits and rejects nothing.
    pub fn schema(&self, id: u32) -> Result<Arc<Framed>> {
        let unreadable = |why: &str| Ok(Arc::new(Framed::Unreadable(format!("schema {id} {why}"))));
        if i32::try_from(id).is_err() {
            return unreadable("has an id that no Schema Registry gives");
        }
        let mut known = self.known.lock();
        if let Some(schema) = known.get(&id) {
            return Ok(schema.clone());
        }
        if known.len() == MOST_SCHEMAS {
            known.clear();
        }
        let Some(schema) = self.load_patiently(id)? else {
            // Not remembered, as it may be there for the next record.
            return unreadable("is not in the Schema Registry, or refers to one that is not");
        };
        let schema = Arc::new(schema);
        known.insert(id, schema.clone());
        Ok(schema)
    }

    fn load_patiently(&self, id: u32) -> Result<Option<Framed>> {
        let mut loaded = self.load(id)?;
        let mut last_waited = self.last_waited.lock();
        if loaded.is_none() && last_waited.is_none_or(|time| time.elapsed() > MISSING_INTERVAL) {
            let start = Instant::now();
            *last_waited = Some(start);
            while loaded.is_none() && start.elapsed() < MISSING_TIME {
                std::thread::sleep(MISSING_TIME / 20);
                loaded = self.load(id)?;
            }
            // Patience that was rewarded is not used up.
            if loaded.is_some() {
                *last_waited = None;
            }
        }
        Ok(loaded)
    }

    fn get(&self, path: &[&str]) -> Result<Option<Registered>> {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .map_err(|()| unavailable("kafka.schema_registry has no host"))?
            .pop_if_empty()
            .extend(path);
        // A schema that is referred to may have been deleted softly since.
        if path[0] == "subjects" {
            url.set_query(Some("deleted=true"));
        }
        let failed = |error: reqwest::Error| unavailable(format!("the Schema Registry: {}", error.without_url()));
        let response = self.client.get(url).send().map_err(failed)?;
        if response.status() == reqwest::StatusCode::NOT_FOUND {
            // A wrong URL is a 404 too, and must not reject a topic. The registry's own codes start at 40401.
            let is_unknown = response.json::<Json>().is_ok_and(|body| body["error_code"].as_u64() > Some(40_400));
            return if is_unknown {
                Ok(None)
            } else {
                Err(unavailable("kafka.schema_registry does not answer like a Schema Registry"))
            };
        }
        response.error_for_status().and_then(|response| response.json()).map_err(failed)
    }

    fn load(&self, id: u32) -> Result<Option<Framed>> {
        let unreadable = |why: &str| Ok(Some(Framed::Unreadable(format!("schema {id} {why}"))));
        let Some(main) = self.get(&["schemas", "ids", &id.to_string()])? else { return Ok(None) };
        match main.schema_type.as_deref() {
            None | Some("AVRO") => {}
            Some("JSON") => return Ok(Some(Framed::Json)),
            Some(_) => return unreadable("is neither Avro nor JSON"),
        }
        let Some(texts) = self.referenced_schemas(main.references)? else { return Ok(None) };
        match Schema::parse_str_with_list(&main.schema, texts.iter().rev()) {
            Ok((schema, others)) => Ok(Some(Framed::Avro(schema, others))),
            Err(why) => unreadable(&format!("does not parse: {why}")),
        }
    }

    /// The texts of `references`, and of those that they refer to in turn. `None` if the registry lacks one.
    fn referenced_schemas(&self, mut references: Vec<Reference>) -> Result<Option<Vec<String>>> {
        let mut texts = Vec::new();
        // The list grows as it is read; the next reference is the first without a text.
        while texts.len() < MOST_REFERENCES
            && let Some(Reference { subject, version }) = references.get(texts.len())
        {
            let Some(found) = self.get(&["subjects", subject, "versions", &version.to_string()])? else {
                return Ok(None);
            };
            let new: Vec<_> =
                found.references.into_iter().filter(|reference| !references.contains(reference)).collect();
            references.extend(new);
            texts.push(found.schema);
        }
        Ok(Some(texts))
    }
}

pub fn avro_reader<'s>(schema: &'s Schema, others: &'s [Schema]) -> Result<GenericDatumReader<'s>, String> {
    let builder = GenericDatumReader::builder(schema).writer_schemata(others.iter().chain([schema]).collect());
    builder.and_then(|builder| builder.build()).map_err(|why| why.to_string())
}

pub fn avro_to_json(reader: &GenericDatumReader, mut datum: &[u8]) -> Result<Vec<u8>, String> {
    let value = reader.read_value(&mut datum).map_err(|why| format!("not Avro of its schema: {why}"))?;
    if !datum.is_empty() {
        return Err("not Avro of its schema: bytes are left over".into());
    }
    serde_json::to_vec(&as_json(value)).map_err(|why| why.to_string())
}

/// The library's own conversion turns dates and local times into bare numbers, and fails on NaN.
fn as_json(value: Value) -> Json {
    let local = |millis| json!(DateTime::from_timestamp_millis(millis).map(|time| time.naive_utc()));
    match value {
        Value::Record(fields) => fields.into_iter().map(|(name, value)| (name, as_json(value))).collect(),
        Value::Map(entries) => entries.into_iter().map(|(key, value)| (key, as_json(value))).collect(),
        Value::Array(items) => items.into_iter().map(as_json).collect(),
        Value::Union(_, value) => as_json(*value),
        Value::Date(day) => json!(date_of(day.clamp(0, 1_000_000).into())),
        Value::LocalTimestampMillis(time) => local(time),
        Value::LocalTimestampMicros(time) => local(time / 1000),
        Value::LocalTimestampNanos(time) => local(time / 1_000_000),
        other => other.try_into().unwrap_or_default(),
    }
}
