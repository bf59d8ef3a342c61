//! The OpenAPI description, from the same definitions as the routes.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::ingest::{CHECK_IN, ERASE, Receipt};
use crate::client::COUNT_HEADER;
use crate::engine::QUESTIONS;
use crate::query::user::UserAnswer;
use crate::query::{Access, Answered, IdStream, Param, Spec};

const EVENTS: Spec = Spec {
    name: "events",
    path: "events",
    about: "Folds events, and answers once they are on disk and visible",
    access: Access::Write,
    params: &[],
};

fn operation(spec: &Spec, media_type: &str, answer: impl serde::Serialize) -> Value {
    let parameter = |param: &Param| {
        let text = json!({ "type": "string" });
        json!({
            "name": param.name,
            "in": if spec.path.contains(&format!("{{{}}}", param.name)) { "path" } else { "query" },
            "description": param.help,
            "required": param.is_required,
            "schema": if param.repeats { json!({ "type": "array", "items": text }) } else { text },
        })
    };
    let error = json!({ "type": "object", "required": ["error"], "properties": { "error": { "type": "string" } } });
    json!({
        "operationId": spec.name,
        "summary": spec.about,
        "description": format!("Where tokens are set, it needs `{}`.", spec.access.token()),
        "parameters": spec.params.iter().map(parameter).collect::<Vec<_>>(),
        "responses": {
            "200": { "description": "The answer", "content": { media_type: { "schema": answer } } },
            "default": { "description": "What went wrong", "content": { "application/json": { "schema": error } } },
        },
    })
}

pub fn describe() -> Value {
    const JSON: &str = "application/json";
    const LINES: &str = "application/x-ndjson";
    let settings =
        SchemaSettings::draft2020_12().for_serialize().with(|s| s.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), json!({}));
    let mut add = |method: &str, spec: &Spec, operation| paths[format!("/v1/{}", spec.path)][method] = operation;
    for listed in &QUESTIONS {
        add("get", &listed.spec, operation(&listed.spec, JSON, (listed.schema)(&mut schemas)));
    }
    let mut ids = operation(&IdStream::SPEC, LINES, json!({ "type": "string" }));
    ids["responses"]["200"]["headers"][COUNT_HEADER] =
        json!({ "description": "How many ids follow", "schema": { "type": "integer" } });
    add("get", &IdStream::SPEC, ids);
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
