//! Schemas from a Schema Registry.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use uuid::Uuid;

use super::avro::AvroSchema;
use super::protobuf::ProtobufSchema;
use crate::error::{Result, unavailable};
use crate::settings::Secret;

const MOST_SCHEMAS: usize = 10_000;
const MOST_REFERENCES: usize = 100;
/// A replica of the registry may not have a new schema yet, so a missing one is asked for again for so long.
const MISSING_TIME: Duration = Duration::from_secs(5);
/// But only once in so long, or junk would hold the topic up.
const MISSING_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SchemaId {
    Number(u32),
    Guid(Uuid),
}

impl std::fmt::Display for SchemaId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Guid(guid) => guid.fmt(formatter),
        }
    }
}

pub enum Framed {
    Json,
    Avro(Box<AvroSchema>),
    Protobuf(ProtobufSchema),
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
    /// As the schema that refers to it knows it.
    #[serde(default)]
    name: String,
    subject: String,
    version: i32,
}

struct Referenced {
    name: String,
    text: String,
}

pub struct Registry {
    url: reqwest::Url,
    client: reqwest::blocking::Client,
    known: Mutex<HashMap<SchemaId, Arc<Framed>>>,
    last_waited: Mutex<Option<Instant>>,
}

impl Registry {
    pub fn new(url: &Secret) -> Result<Self> {
        let client =
            reqwest::blocking::Client::builder().timeout(Duration::from_secs(10)).build().map_err(unavailable)?;
        Ok(Self {
            url: url.expose().parse().map_err(unavailable)?,
            client,
            known: Mutex::default(),
            last_waited: Mutex::default(),
        })
    }

    /// Asks for a schema as reading would. That it is missing is a good answer.
    pub fn try_out(&self) -> Result<()> {
        self.get::<Registered>(&["schemas", "ids", "1"]).map(drop)
    }

    /// A registry that does not answer is an error, so that the source waits and rejects nothing.
    pub fn schema(&self, id: SchemaId) -> Result<Arc<Framed>> {
        let unreadable = |why: &str| Ok(Arc::new(Framed::Unreadable(format!("schema {id} {why}"))));
        if matches!(id, SchemaId::Number(number) if i32::try_from(number).is_err()) {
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

    fn load_patiently(&self, id: SchemaId) -> Result<Option<Framed>> {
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

    fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .map_err(|()| unavailable("kafka.schema_registry has no host"))?
            .pop_if_empty()
            .extend(path);
        // A schema that is referred to may have been deleted softly since.
        if path[0] == "subjects" {
            url.set_query(Some("deleted=true"));
        }
        let failed = |error: reqwest::Error| crate::client::failed(error).about("the Schema Registry");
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

    fn load(&self, id: SchemaId) -> Result<Option<Framed>> {
        let kind_of_id = if matches!(id, SchemaId::Guid(_)) { "guids" } else { "ids" };
        let Some(main) = self.get::<Registered>(&["schemas", kind_of_id, &id.to_string()])? else { return Ok(None) };
        if main.schema_type.as_deref() == Some("JSON") {
            return Ok(Some(Framed::Json));
        }
        let mut others = Vec::new();
        if !self.add_referenced(&main.references, &mut Vec::new(), &mut others)? {
            return Ok(None);
        }
        let parsed = match main.schema_type.as_deref() {
            None | Some("AVRO") => {
                let others = others.iter().map(|other| &*other.text);
                AvroSchema::parse(&main.schema, others).map(|schema| Framed::Avro(schema.into()))
            }
            Some("PROTOBUF") => {
                let others = others.iter().map(|other| (&*other.name, &*other.text));
                ProtobufSchema::parse(&main.schema, others).map(Framed::Protobuf)
            }
            Some(_) => Err("it is not Avro, Protobuf or JSON".into()),
        };
        Ok(Some(parsed.unwrap_or_else(|why| Framed::Unreadable(format!("schema {id} does not parse: {why}")))))
    }

    /// Adds `references` to `found`, each after those that it refers to in turn. False if the registry lacks one.
    fn add_referenced(
        &self,
        references: &[Reference],
        seen: &mut Vec<Reference>,
        found: &mut Vec<Referenced>,
    ) -> Result<bool> {
        for reference in references {
            if seen.contains(reference) || seen.len() == MOST_REFERENCES {
                continue;
            }
            seen.push(reference.clone());
            let path = ["subjects", &reference.subject, "versions", &reference.version.to_string()];
            let Some(registered) = self.get::<Registered>(&path)? else { return Ok(false) };
            if !self.add_referenced(&registered.references, seen, found)? {
                return Ok(false);
            }
            found.push(Referenced { name: reference.name.clone(), text: registered.schema });
        }
        Ok(true)
    }
}
