//! Coverage-guided fuzzing of the parsers written here. `scripts/fuzz` runs it, with the target in `FUZZ_TARGET`.

#![no_main]

use std::sync::LazyLock;

use tallyfold::event::input::Input;
use tallyfold::event::{Mapping, Schema, TimeReader};
use tallyfold::query::Context;
use tallyfold::query::segment::Segment;
use tallyfold::settings::Settings;
use tallyfold::source::file::decode_all;
use tallyfold::store::Expected;

const NOW: i64 = 1_800_000_000;

type Target = Box<dyn Fn(&[u8]) + Sync + Send>;

/// Decodes `start` and then the fuzzer's bytes, and checks that each accepted record left a fact.
fn decoder(schema: &Schema, input: &Input, start: &'static [u8]) -> Target {
    let mapping = Mapping::new(input, schema).unwrap();
    Box::new(move |bytes| {
        if let Ok(batch) = decode_all(&[start, bytes].concat(), &mapping, NOW * 1000) {
            assert!((batch.seconds().count() + batch.flags.len()) as u64 >= batch.counts.accepted);
        }
    })
}

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let settings: Settings = toml::from_str("timezone = 'Australia/Lord_Howe'\ndimensions = ['os']").unwrap();
    let schema = Expected::new(&settings).manifest().schema(&settings);
    match std::env::var("FUZZ_TARGET").unwrap().as_str() {
        "json" => decoder(&schema, &Input::default(), b"{"),
        "table" => decoder(&schema, &Input::default(), b"ts,user_id,page,ip\n"),
        "access-log" => decoder(&schema, &Input::preset("access-log"), b""),
        "w3c" => {
            decoder(&schema, &Input::preset("access-log"), b"#Fields: date time c-ip cs-uri-stem cs(User-Agent)\n")
        }
        "log-format" => {
            let log_format = Some(r#"$http_x_forwarded_for [$time_local] "$request" $status $host"#.into());
            decoder(
                &schema,
                &Input { log_format, page_host: Some(true), page_route: Some(true), ..Input::default() },
                b"",
            )
        }
        "envelope" => decoder(&schema, &Input::preset("segment"), br#"{"sentAt":1772357400,"batch":["#),
        "lists" => decoder(&schema, &Input::preset("ga4"), br#"{"event_timestamp":1772357400,"event_params":["#),
        "tabs" => decoder(&schema, &Input::preset("snowplow"), b""),
        "time" => {
            let reader = TimeReader::new(schema.calendar, None, Some("%d/%m/%Y %H:%M")).unwrap();
            Box::new(move |bytes| _ = reader.read(&String::from_utf8_lossy(bytes)))
        }
        "segment" => {
            let context = Context::empty(schema, NOW);
            Box::new(move |bytes| _ = Segment::parse(&String::from_utf8_lossy(bytes), &context))
        }
        "shuffle" => Box::new(move |bytes| _ = tallyfold::cluster::wire::read(bytes, &schema.hash_key)),
        other => panic!("no target is named {other}"),
    }
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
