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
fn decoder(schema: &Schema, preset: &str, start: &'static [u8]) -> Target {
    let mapping = Mapping::new(&Input::preset(preset), schema).unwrap();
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
        "json" => decoder(&schema, "default", b"{"),
        "table" => decoder(&schema, "default", b"ts,user_id,page,ip\n"),
        "access-log" => decoder(&schema, "access-log", b""),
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
