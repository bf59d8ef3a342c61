//! Protobuf, turned into JSON.

use std::collections::BTreeMap;

use prost_reflect::{DynamicMessage, FileDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage, Value};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};
use serde_json::{Value as Json, json};

use super::decimal::{decimal_text, float_as_written};

/// No import has this name.
const MAIN: &str = "(registered).proto";
/// Texts by the names under which they are imported.
struct Sources(BTreeMap<String, String>);

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        File::from_source(name, self.0.get(name).ok_or_else(|| protox::Error::file_not_found(name))?)
    }
}

pub struct ProtobufSchema {
    file: FileDescriptor,
    /// A map is a message too. Writers count it only where the registered text spells that message out.
    counts_maps: bool,
}

impl ProtobufSchema {
    /// `others` are the names and texts of what it imports.
    pub fn parse<'a>(main: &str, others: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Self, String> {
        let mut sources = BTreeMap::new();
        sources.extend(super::protobuf_imports::built_in());
        sources.extend(others.map(|(name, text)| (name.to_owned(), text.to_owned())));
        sources.insert(MAIN.into(), main.into());
        let mut files = ChainFileResolver::new();
        files.add(Sources(sources));
        files.add(GoogleFileResolver::new());
        let mut compiler = protox::Compiler::with_file_resolver(files);
        compiler.open_file(MAIN).map_err(|why| why.to_string())?;
        let file = compiler.descriptor_pool().get_file_by_name(MAIN).expect("it was just compiled");
        Ok(Self { file, counts_maps: main.contains("map_entry") })
    }

    /// Takes the indexes that say which of the schema's messages a record is off the front of `bytes`.
    pub fn take_message_type(&self, bytes: &mut &[u8]) -> Option<MessageDescriptor> {
        // They are zigzag varints, none of them negative. No indexes stand for the first message.
        let mut take = || prost::encoding::decode_varint(bytes).ok().filter(|n| n % 2 == 0).map(|n| n as usize / 2);
        let count = take()?;
        let mut message = self.file.messages().nth(if count == 0 { 0 } else { take()? })?;
        for _ in 1..count {
            let inner =
                message.child_messages().filter(|inner| self.counts_maps || !inner.is_map_entry()).nth(take()?)?;
            message = inner;
        }
        Some(message)
    }
}

pub fn to_json(message_type: MessageDescriptor, bytes: &[u8]) -> Result<Json, String> {
    let message = DynamicMessage::decode(message_type, bytes);
    Ok(message_as_json(&message.map_err(|why| format!("not Protobuf of its schema: {why}"))?))
}

fn message_as_json(message: &DynamicMessage) -> Json {
    let descriptor = message.descriptor();
    let field = |name| message.get_field_by_name(name).unwrap_or(std::borrow::Cow::Owned(Value::I32(0)));
    let number = |name| field(name).as_i32().unwrap_or_default();
    match descriptor.full_name() {
        "confluent.type.Decimal" => {
            return decimal_text(field("value").as_bytes().map_or(&[][..], |bytes| bytes), number("scale").into());
        }
        "google.type.Decimal" => return field("value").as_str().into(),
        "google.type.Date" => {
            return format!("{:04}-{:02}-{:02}", number("year"), number("month"), number("day")).into();
        }
        // The library knows how times, wrappers and structs are written.
        _ if descriptor.package_name() == "google.protobuf" => {
            return serde_json::to_value(message).unwrap_or_default();
        }
        _ => {}
    }
    let mut members = serde_json::Map::new();
    for field in descriptor.fields() {
        // A plain 0 cannot be told from no value, and as an id it would make all guests one user.
        let means_default = !field.supports_presence() && matches!(field.kind(), Kind::Bool | Kind::Enum(_));
        if message.has_field(&field) || means_default {
            members.insert(field.name().into(), as_json(&message.get_field(&field), &field.kind()));
        }
    }
    members.into()
}

fn as_json(value: &Value, kind: &Kind) -> Json {
    match value {
        Value::Bool(value) => json!(value),
        Value::I32(number) => json!(number),
        Value::I64(number) => json!(number),
        Value::U32(number) => json!(number),
        Value::U64(number) => json!(number),
        Value::F32(number) => float_as_written(*number),
        Value::F64(number) => json!(number),
        Value::String(text) => json!(text),
        Value::Bytes(bytes) => match str::from_utf8(bytes) {
            Ok(text) => json!(text),
            Err(_) => json!(base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes)),
        },
        Value::EnumNumber(number) => {
            kind.as_enum().and_then(|names| names.get_value(*number)).map_or(json!(number), |known| known.name().into())
        }
        Value::Message(message) => message_as_json(message),
        Value::List(items) => items.iter().map(|item| as_json(item, kind)).collect(),
        Value::Map(entries) => {
            let kind = kind.as_message().map_or(Kind::String, |entry| entry.map_entry_value_field().kind());
            entries.iter().map(|(key, value)| (key_text(key), as_json(value, &kind))).collect()
        }
    }
}

fn key_text(key: &MapKey) -> String {
    match as_json(&key.clone().into(), &Kind::String) {
        Json::String(text) => text,
        other => other.to_string(),
    }
}
