//! Avro, turned into JSON.

use std::collections::HashMap;
use std::sync::Once;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{Name, ResolvedSchema};
use apache_avro::types::Value;
use apache_avro::{AvroResult, Schema, validator};
use chrono::DateTime;
use serde_json::{Value as Json, json};

use super::decimal::{decimal_text, float_as_written};
use crate::calendar::date_of;
use crate::limits;

/// Debezium's type for a NUMERIC without a fixed scale.
const VARIABLE_SCALE: &str = "VariableScaleDecimal";

pub struct AvroSchema {
    main: Schema,
    /// Those that it refers to, each after those that it needs.
    others: Vec<Schema>,
}

/// Confluent's reader takes any name, so producers have registered any.
struct AnyName;

impl validator::SchemaNameValidator for AnyName {
    fn validate(&self, name: &str) -> AvroResult<usize> {
        Ok(name.rfind('.').map_or(0, |dot| dot + 1))
    }
}

impl validator::SchemaNamespaceValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl validator::EnumSymbolNameValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl validator::RecordFieldNameValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

fn configure_library() {
    apache_avro::util::max_allocation_bytes(4 * limits::RECORD_BYTES);
    let _ = validator::set_schema_name_validator(Box::new(AnyName));
    let _ = validator::set_schema_namespace_validator(Box::new(AnyName));
    let _ = validator::set_enum_symbol_name_validator(Box::new(AnyName));
    let _ = validator::set_record_field_name_validator(Box::new(AnyName));
}

/// Drops the defaults, which a writer's schema does not need and which are often wrong, and marks Debezium's dates.
fn simplify(schema: &mut Json) {
    match schema {
        Json::Array(items) => items.iter_mut().for_each(simplify),
        Json::Object(members) => {
            members.shift_remove("default");
            if members.get("connect.name").is_some_and(|name| name == "io.debezium.time.Date") {
                members.insert("logicalType".into(), "date".into());
            }
            members.values_mut().for_each(simplify);
        }
        _ => {}
    }
}

fn simplified(text: &str) -> Result<String, String> {
    let mut schema = serde_json::from_str(text).map_err(|why| why.to_string())?;
    simplify(&mut schema);
    Ok(schema.to_string())
}

impl AvroSchema {
    pub fn parse<'a>(main: &str, others: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        static CONFIGURED: Once = Once::new();
        CONFIGURED.call_once(configure_library);
        let others = others.map(simplified).collect::<Result<Vec<_>, _>>()?;
        let (main, others) = Schema::parse_str_with_list(&simplified(main)?, others).map_err(|why| why.to_string())?;
        Ok(Self { main, others })
    }

    pub fn reader(&self) -> Result<AvroReader<'_>, String> {
        let all = || self.others.iter().chain([&self.main]).collect::<Vec<_>>();
        let build = || -> AvroResult<_> {
            let datums = GenericDatumReader::builder(&self.main).writer_schemata(all())?.build()?;
            Ok(AvroReader { datums, main: &self.main, named: ResolvedSchema::try_from(all())?.get_names().clone() })
        };
        build().map_err(|why| why.to_string())
    }
}

pub struct AvroReader<'s> {
    datums: GenericDatumReader<'s>,
    main: &'s Schema,
    named: HashMap<Name, &'s Schema>,
}

impl AvroReader<'_> {
    pub fn to_json(&self, mut datum: &[u8]) -> Result<Json, String> {
        let value = self.datums.read_value(&mut datum).map_err(|why| format!("not Avro of its schema: {why}"))?;
        if !datum.is_empty() {
            return Err("not Avro of its schema: bytes are left over".into());
        }
        Ok(self.as_json(value, self.main))
    }

    /// The library's own conversion turns dates and local times into bare numbers, and decimals into bytes.
    fn as_json(&self, value: Value, schema: &Schema) -> Json {
        let local = |millis| json!(DateTime::from_timestamp_millis(millis).map(|time| time.naive_utc()));
        match (value, schema) {
            (value, Schema::Ref { name }) if let Some(named) = self.named.get(name) => self.as_json(value, named),
            (Value::Record(fields), Schema::Record(record)) => match &fields[..] {
                [(_, Value::Int(scale)), (_, Value::Bytes(bytes))] if record.name.name() == VARIABLE_SCALE => {
                    decimal_text(bytes, (*scale).into())
                }
                _ => {
                    let typed = fields.into_iter().zip(&record.fields);
                    typed.map(|((name, value), field)| (name, self.as_json(value, &field.schema))).collect()
                }
            },
            (Value::Map(entries), Schema::Map(map)) => {
                entries.into_iter().map(|(key, value)| (key, self.as_json(value, &map.types))).collect()
            }
            (Value::Array(items), Schema::Array(array)) => {
                items.into_iter().map(|item| self.as_json(item, &array.items)).collect()
            }
            (Value::Union(index, value), Schema::Union(union)) => {
                self.as_json(*value, &union.variants()[index as usize])
            }
            (Value::Decimal(decimal), Schema::Decimal(of_type)) => {
                decimal_text(&Vec::try_from(decimal).unwrap_or_default(), of_type.scale as i64)
            }
            (Value::Float(number), _) => float_as_written(number),
            (Value::BigDecimal(decimal), _) => decimal.to_string().into(),
            (Value::Date(day), _) => json!(date_of(day.clamp(-700_000, 1_000_000).into())),
            (Value::LocalTimestampMillis(time), _) => local(time),
            (Value::LocalTimestampMicros(time), _) => local(time / 1000),
            (Value::LocalTimestampNanos(time), _) => local(time / 1_000_000),
            (other, _) => other.try_into().unwrap_or_default(),
        }
    }
}
