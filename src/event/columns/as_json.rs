//! One value of an Arrow array as JSON. Arrow's own writer takes a local time for UTC, and gives bytes in hexadecimal.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, Float32Type, Float64Type,
    Time32MillisecondType, Time64MicrosecondType, Time64NanosecondType, TimestampMicrosecondType,
    TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType,
};
use arrow_array::{Array, downcast_integer_array};
use arrow_schema::{DataType, TimeUnit};
use chrono::DateTime;
use serde::Serialize;

use crate::clock::Millis;

/// Beyond these, the arithmetic of zones would overflow. Such a time is rejected anyway.
const MOST_MILLIS: Millis = 200_000_000_000_000;

pub(super) struct Timestamps<'a> {
    counts: &'a [i64],
    unit: TimeUnit,
    pub is_local: bool,
}

impl<'a> Timestamps<'a> {
    pub fn of(array: &'a dyn Array) -> Option<Self> {
        let DataType::Timestamp(unit, zone) = array.data_type() else { return None };
        let counts = match unit {
            TimeUnit::Second => array.as_primitive::<TimestampSecondType>().values(),
            TimeUnit::Millisecond => array.as_primitive::<TimestampMillisecondType>().values(),
            TimeUnit::Microsecond => array.as_primitive::<TimestampMicrosecondType>().values(),
            TimeUnit::Nanosecond => array.as_primitive::<TimestampNanosecondType>().values(),
        };
        Some(Self { counts, unit: *unit, is_local: zone.is_none() })
    }

    #[inline]
    pub fn millis(&self, index: usize) -> Millis {
        let count = self.counts[index];
        let millis = match self.unit {
            TimeUnit::Second => count.saturating_mul(1000),
            TimeUnit::Millisecond => count,
            TimeUnit::Microsecond => count / 1000,
            TimeUnit::Nanosecond => count / 1_000_000,
        };
        millis.clamp(0, MOST_MILLIS)
    }
}

/// Whether a field could take a value of this type.
pub fn is_readable(data_type: &DataType) -> bool {
    !matches!(data_type, DataType::Interval(_) | DataType::Duration(_) | DataType::Float16)
}

fn write(json: &mut Vec<u8>, value: impl Serialize) {
    serde_json::to_writer(json, &value).expect("a vector takes any plain value");
}

fn write_bytes(json: &mut Vec<u8>, bytes: &[u8]) {
    match str::from_utf8(bytes) {
        Ok(text) => write(json, text),
        Err(_) => write(json, base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes)),
    }
}

/// Nothing for a null. `json` ends with an open object.
pub(super) fn write_member(json: &mut Vec<u8>, name: &str, array: &dyn Array, index: usize) {
    if array.is_null(index) {
        return;
    }
    if json.last() != Some(&b'{') {
        json.push(b',');
    }
    write(json, name);
    json.push(b':');
    write_value(json, array, index);
}

pub(super) fn write_value(json: &mut Vec<u8>, array: &dyn Array, index: usize) {
    if array.is_null(index) {
        return write(json, ());
    }
    match array.data_type() {
        DataType::Struct(fields) => {
            json.push(b'{');
            for (field, inner) in fields.iter().zip(array.as_struct().columns()) {
                write_member(json, field.name(), inner, index);
            }
            json.push(b'}');
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let [first, end] = [index, index + 1].map(|at| list.value_offsets()[at] as usize);
            json.push(b'[');
            for at in first..end {
                if at > first {
                    json.push(b',');
                }
                write_value(json, list.values(), at);
            }
            json.push(b']');
        }
        DataType::Map(..) => {
            let map = array.as_map();
            json.push(b'{');
            for at in map.value_offsets()[index] as usize..map.value_offsets()[index + 1] as usize {
                let mut key = Vec::new();
                write_value(&mut key, map.keys(), at);
                let name = serde_json::from_slice(&key).unwrap_or_else(|_| String::from_utf8_lossy(&key).into_owned());
                write_member(json, &name, map.values(), at);
            }
            json.push(b'}');
        }
        _ => write_plain(json, array, index),
    }
}

fn write_plain(json: &mut Vec<u8>, array: &dyn Array, index: usize) {
    if let Some(times) = Timestamps::of(array) {
        let time = DateTime::from_timestamp_millis(times.millis(index)).unwrap_or_default();
        return if times.is_local { write(json, time.naive_utc()) } else { write(json, time) };
    }
    downcast_integer_array! {
        array => write(json, array.value(index)),
        DataType::Utf8View => write(json, array.as_string_view().value(index)),
        DataType::Boolean => write(json, array.as_boolean().value(index)),
        DataType::Float32 => write(json, array.as_primitive::<Float32Type>().value(index)),
        DataType::Float64 => write(json, array.as_primitive::<Float64Type>().value(index)),
        DataType::Date32 => write(json, array.as_primitive::<Date32Type>().value_as_date(index)),
        DataType::Time32(TimeUnit::Millisecond) => {
            write(json, array.as_primitive::<Time32MillisecondType>().value_as_time(index));
        }
        DataType::Time64(TimeUnit::Microsecond) => {
            write(json, array.as_primitive::<Time64MicrosecondType>().value_as_time(index));
        }
        DataType::Time64(TimeUnit::Nanosecond) => {
            write(json, array.as_primitive::<Time64NanosecondType>().value_as_time(index));
        }
        DataType::Decimal32(..) => write(json, array.as_primitive::<Decimal32Type>().value_as_string(index)),
        DataType::Decimal64(..) => write(json, array.as_primitive::<Decimal64Type>().value_as_string(index)),
        DataType::Decimal128(..) => write(json, array.as_primitive::<Decimal128Type>().value_as_string(index)),
        DataType::Decimal256(..) => write(json, array.as_primitive::<Decimal256Type>().value_as_string(index)),
        DataType::BinaryView => write_bytes(json, array.as_binary_view().value(index)),
        DataType::FixedSizeBinary(_) => {
            let bytes = array.as_fixed_size_binary().value(index);
            match uuid::Uuid::from_slice(bytes) {
                Ok(uuid) => write(json, uuid),
                Err(_) => write_bytes(json, bytes),
            }
        }
        _ => write(json, ()),
    }
}
