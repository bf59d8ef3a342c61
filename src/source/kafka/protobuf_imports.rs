//! The files that a Protobuf schema may import without a reference, as Confluent's registry has them built in.

const CONFLUENT: [(&str, &str); 3] = [
    (
        "meta",
        "package confluent; import 'google/protobuf/descriptor.proto';
         message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
         message Meta {
             string doc = 1; map<string, string> params = 2; repeated string tags = 3; repeated Rule rules = 4;
         }
         extend google.protobuf.FileOptions { Meta file_meta = 1088; }
         extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
         extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
         extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
         extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }",
    ),
    (
        "type/decimal",
        "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    ("type/variant", "package confluent.type; message Variant {}"),
];

/// Those that no field could take are declared empty, so that the rest of a record can be read.
const GOOGLE_TYPES: [(&str, &str); 16] = [
    ("date", "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    ("decimal", "message Decimal { string value = 1; }"),
    ("money", "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }"),
    ("latlng", "message LatLng { double latitude = 1; double longitude = 2; }"),
    ("timeofday", "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }"),
    ("postal_address", "message PostalAddress { string region_code = 2; string language_code = 3; }"),
    (
        "dayofweek",
        "enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; WEDNESDAY = 3; THURSDAY = 4;
         FRIDAY = 5; SATURDAY = 6; SUNDAY = 7; }",
    ),
    ("calendar_period", "enum CalendarPeriod { CALENDAR_PERIOD_UNSPECIFIED = 0; }"),
    ("month", "enum Month { MONTH_UNSPECIFIED = 0; }"),
    ("color", "message Color {}"),
    ("datetime", "message DateTime {} message TimeZone {}"),
    ("expr", "message Expr {}"),
    ("fraction", "message Fraction {}"),
    ("interval", "message Interval {}"),
    ("phone_number", "message PhoneNumber {}"),
    ("quaternion", "message Quaternion {}"),
];

/// Each name with its text.
pub(super) fn built_in() -> Vec<(String, String)> {
    let mut files = Vec::new();
    for (name, text) in CONFLUENT {
        files.push((format!("confluent/{name}.proto"), format!("syntax = 'proto3'; {text}")));
    }
    for (name, text) in GOOGLE_TYPES {
        files.push((format!("google/type/{name}.proto"), format!("syntax = 'proto3'; package google.type; {text}")));
    }
    files
}
