//! From a request's struct to its parameters, and from their text back to the struct.
//!
//! The struct's JSON Schema is the one description of the parameters: their names, help, choices and bounds. The
//! query string, the command line and OpenAPI all go by it.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::{Result, invalid};

/// What a token has to open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Anything about one person.
    Admin,
}

impl Access {
    /// The setting that opens it.
    pub fn token(self) -> &'static str {
        match self {
            Self::Read => "auth.read_token",
            Self::Write => "auth.write_token",
            Self::Admin => "auth.admin_token",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Spec {
    pub name: &'static str,
    /// Under `/v1/`. `{id}` is the parameter `id`.
    pub path: &'static str,
    pub about: &'static str,
    pub access: Access,
}

impl Spec {
    pub(super) const fn new(name: &'static str, about: &'static str) -> Self {
        Self { name, path: name, about, access: Access::Read }
    }

    /// For a question that only Tallyfold itself asks.
    pub(super) const fn internal(name: &'static str) -> Self {
        Self::new(name, "")
    }

    pub(super) const fn about_people(self, path: &'static str) -> Self {
        Self { path, access: Access::Admin, ..self }
    }
}

/// Names and values as they were typed, in a query string or on the command line.
#[derive(Clone, Debug, Default)]
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn from_query(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub fn to_query(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
    }

    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.0.push((name.into(), value.into()));
        self
    }

    pub fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|(name, _)| is_wanted(name)).cloned().collect())
    }

    /// An empty value, as a form or a dashboard variable sends it, is no value.
    fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(known, value)| known == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }
}

/// One field of a request.
pub struct Parameter {
    pub name: String,
    pub help: String,
    pub is_required: bool,
    /// The JSON Schema of its value.
    pub schema: Value,
}

impl Parameter {
    fn new(name: String, mut schema: Value, is_required: bool) -> Self {
        let keywords = schema.as_object_mut().expect("a field has a type");
        let help = keywords.remove("description").and_then(|help| help.as_str().map(String::from));
        // An optional field is left out, and never given as null. The help names the default.
        keywords.remove("default");
        for keyword in ["type", "enum"] {
            if let Some(Value::Array(allowed)) = keywords.get_mut(keyword) {
                allowed.retain(|each| !each.is_null() && each != "null");
            }
        }
        if let Some(Value::Array(types)) = keywords.get_mut("type") {
            keywords["type"] = types.remove(0);
        }
        Self { name, help: help.unwrap_or_default(), is_required, schema }
    }

    pub fn repeats(&self) -> bool {
        self.schema["type"] == "array"
    }

    fn check_choice(&self, text: &str, choices: &[&str]) -> Result<()> {
        if !choices.contains(&text) {
            return Err(invalid(format!("{}: {text:?} is not one of {}", self.name, choices.join(", "))));
        }
        Ok(())
    }

    fn read(&self, text: &str) -> Result<Value> {
        if let Some(choices) = self.schema["enum"].as_array() {
            self.check_choice(text, &choices.iter().filter_map(Value::as_str).collect::<Vec<_>>())?;
        }
        match self.schema["type"].as_str() {
            Some("boolean") => {
                self.check_choice(text, &["false", "true"])?;
                Ok((text == "true").into())
            }
            Some("integer") => {
                let least = self.schema["minimum"].as_u64().unwrap_or(0);
                let most = self.schema["maximum"].as_u64().unwrap_or(u32::MAX.into());
                match text.parse::<u64>() {
                    Ok(number) if (least..=most).contains(&number) => Ok(number.into()),
                    _ => Err(invalid(format!("{}: {text:?} is not a whole number from {least} to {most}", self.name))),
                }
            }
            _ => Ok(text.into()),
        }
    }
}

/// A route of the API, with the parameters of its request.
pub struct Endpoint {
    pub spec: Spec,
    pub parameters: Vec<Parameter>,
}

impl Endpoint {
    pub fn new<Request: JsonSchema>(spec: Spec) -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let schema = settings.into_generator().into_root_schema_for::<Request>().to_value();
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        let mut parameters = Vec::new();
        for (name, of_field) in schema["properties"].as_object().cloned().unwrap_or_default() {
            let is_required = required.iter().any(|each| *each == name);
            parameters.push(Parameter::new(name, of_field, is_required));
        }
        Self { spec, parameters }
    }

    /// `Request` is the type that it was made for.
    pub fn read<Request: DeserializeOwned>(&self, params: &Params) -> Result<Request> {
        let known: Vec<&str> = self.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        if let Some((name, _)) = params.0.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            return Err(invalid(format!("unknown parameter {name:?}; `{}` takes {known}", self.spec.name)));
        }
        let mut fields = Map::new();
        for parameter in &self.parameters {
            let name = &parameter.name;
            let given: Vec<&str> = params.all(name).collect();
            let value = match given[..] {
                [] if parameter.is_required => return Err(invalid(format!("{name}: a value is needed"))),
                [] => continue,
                _ if parameter.repeats() => given.into(),
                [only] => parameter.read(only)?,
                _ => return Err(invalid(format!("{name}: given more than once"))),
            };
            fields.insert(name.clone(), value);
        }
        serde_json::from_value(fields.into()).map_err(invalid)
    }
}
