//! The OpenAPI description, from the same definitions as the routes.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::ingest::{CHECK_IN, ERASE, EVENTS, Receipt};
use super::segment_api::{CALLS, SegmentReceipt};
use crate::client::{COUNT_HEADER, GUESTS_HEADER};
use crate::query::user::UserAnswer;
use crate::query::{Answered, Endpoint};
use crate::shard::{QUESTIONS, SEGMENT_USERS};

fn operation(endpoint: &Endpoint, media_type: &str, answer: impl serde::Serialize) -> Value {
    let spec = &endpoint.spec;
    let mut parameters = Vec::new();
    for parameter in &endpoint.parameters {
        parameters.push(json!({
            "name": parameter.name,
            "in": if spec.path.contains(&format!("{{{}}}", parameter.name)) { "path" } else { "query" },
            "description": parameter.help,
            "required": parameter.is_required,
            "schema": parameter.schema,
        }));
    }
    let error = json!({ "type": "object", "required": ["error"], "properties": { "error": { "type": "string" } } });
    json!({
        "operationId": spec.name,
        "summary": spec.about,
        "description": format!("Where tokens are set, it needs `{}`.", spec.access.token()),
        "parameters": parameters,
        "responses": {
            "200": { "description": "The answer", "content": { media_type: { "schema": answer } } },
            "default": { "description": "What went wrong", "content": { "application/json": { "schema": error } } },
        },
    })
}

fn with_csv(mut operation: Value) -> Value {
    let schema = json!({ "type": "string", "enum": ["json", "csv"] });
    let format =
        json!({ "name": "format", "in": "query", "description": "Default: json", "required": false, "schema": schema });
    operation["parameters"].as_array_mut().expect("it has a list of them").push(format);
    operation["responses"]["200"]["content"]["text/csv"] = json!({ "schema": { "type": "string" } });
    operation
}

pub fn describe() -> Value {
    const JSON: &str = "application/json";
    const LINES: &str = "application/x-ndjson";
    let settings =
        SchemaSettings::draft2020_12().for_serialize().with(|s| s.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let mut paths = json!({});
    let mut add = |method: &str, endpoint: &Endpoint, operation| {
        paths[format!("/v1/{}", endpoint.spec.path)][method] = operation;
    };
    for question in QUESTIONS.iter() {
        let asked = operation(&question.endpoint, JSON, (question.answer_schema)(&mut schemas));
        add("get", &question.endpoint, with_csv(asked));
    }
    let mut ids = operation(&SEGMENT_USERS, LINES, json!({ "type": "string" }));
    ids["responses"]["200"]["headers"][COUNT_HEADER] =
        json!({ "description": "How many ids follow", "schema": { "type": "integer" } });
    ids["responses"]["200"]["headers"][GUESTS_HEADER] = json!({ "description": "How many of the segment are guests, who have no id to list", "schema": { "type": "integer" } });
    add("get", &SEGMENT_USERS, with_csv(ids));
    let mut events = operation(&EVENTS, JSON, schemas.subschema_for::<Receipt>());
    let event = json!({ "type": "object" });
    events["requestBody"] = json!({ "required": true, "content": {
        JSON: { "schema": { "oneOf": [event, { "type": "array", "items": event }] } },
        LINES: { "schema": { "type": "string" } },
    } });
    add("post", &EVENTS, events);
    add("post", &CHECK_IN, operation(&CHECK_IN, JSON, schemas.subschema_for::<Answered<UserAnswer>>()));
    add(
        "delete",
        &ERASE,
        operation(&ERASE, JSON, json!({ "type": "object", "properties": { "erased": { "const": true } } })),
    );
    for call in CALLS {
        let mut sent = operation(&EVENTS, JSON, schemas.subschema_for::<SegmentReceipt>());
        sent["operationId"] = format!("segment-{call}").into();
        sent["summary"] = format!("The call `{call}` of Segment's HTTP API").into();
        sent["requestBody"] = json!({ "required": true, "content": { JSON: { "schema": { "type": "object" } } } });
        paths[format!("/v1/{call}")]["post"] = sent;
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Tallyfold", "version": env!("CARGO_PKG_VERSION"), "description": env!("CARGO_PKG_DESCRIPTION") },
        "paths": paths,
        "security": [{}, { "token": [] }],
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
        },
    })
}
