//! Every form of input gives the facts of the clean one, bad records fall alone, and no bytes cause a panic.

use proptest::prelude::*;
use serde_json::json;
use tallyfold::event::input::{Input, PRESETS};
use tallyfold::event::{Batch, Combination, Decoder, Mapping, Origin, Reason, Skip};
use tallyfold::settings::Settings;
use tallyfold::source::file::{Import, decode_all};
use tallyfold::store::Expected;

use crate::properties::seeded;
use crate::rig::{Rig, instant};

const NOW: &str = "2026-03-10T12:00:00Z";

fn mapping(input: &Input) -> Mapping {
    let settings: Settings = toml::from_str("timezone = 'Asia/Shanghai'\ndimensions = ['os']").unwrap();
    Mapping::new(input, &Expected::new(&settings).manifest().schema(&settings)).unwrap()
}

fn decode(input: &str, bytes: impl AsRef<[u8]>) -> Batch {
    decode_all(bytes.as_ref(), &mapping(&toml::from_str(input).unwrap()), instant(NOW) * 1000).unwrap()
}

/// Each fact as `who event values second`, activity first.
fn facts(batch: &Batch) -> Vec<String> {
    let fact = |who, second: u32, combination: u32| {
        let Combination { event, values, .. } =
            Combination::parse(batch.read(batch.combinations[combination as usize]));
        let values: String = values.iter().map(|(name, value)| format!(" {name}={value}")).collect();
        format!("{} {event}{values} {}", batch.read(who), i64::from(second) - instant("2026-03-01T09:30:00Z"))
    };
    let activity = batch.activity.iter().map(|each| fact(each.id, each.second, each.combination));
    activity.chain(batch.visits.iter().map(|each| fact(each.page, each.second, each.combination))).collect()
}

#[test]
fn files_as_people_save_them_give_the_same_facts() {
    let lines = "{\"ts\":\"2026-03-01T09:30:00Z\",\"user_id\":17,\"event\":\"a,b\",\"os\":\"ios\"}\n{\"ts\":1772357401,\"user_id\":\"zoë\"}";
    let table = "ts,user_id,event,os\n2026-03-01 17:30:00,17,\"a,b\",ios\n1772357401,zoë,,\n";
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let objects: Vec<serde_json::Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let texts = [
        lines.into(),
        format!("\u{feff}\r\n{}\r\n\r\n", lines.replace('\n', "\r\n")),
        lines.replace("17,", "17.0,").replace('ë', "\\u00eb").replace("user_id", "user\\u005fid"),
        json!(objects).to_string(),
        format!("{:#}", json!(objects)),
        table.into(),
        table.replace('\n', "\r"),
        format!("Export, March\n\n{}", table.replace("ts,user_id", "Timestamp,User ID").replace('\n', "\r\n")),
        "sep=;\nts;userId;event;os\n2026/03/01 17:30;17.0;a,b;ios\n;;;\n1772357401;zoë;NULL;\\N".into(),
        "note\tts\tuser_id\tevent\tos\n\"two\nlines\"\t2026-03-01T09:30Z\t 17 \ta,b\tios\n\t1772357401000\tzoë\t\t\n"
            .into(),
    ];
    let packed = [utf16(table), utf16(lines), zstd::encode_all(table.as_bytes(), 1).unwrap()];
    for bytes in texts.map(String::into_bytes).into_iter().chain(packed) {
        let batch = decode("", &bytes);
        assert_eq!(batch.rejected, [], "{}", String::from_utf8_lossy(&bytes));
        assert_eq!(facts(&batch), ["17 a,b os=ios 0", "zoë active 1"], "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_bad_record_falls_alone_with_its_line_and_field() {
    let good = r#"{"ts":1772357400,"user_id":"a"}"#;
    let long = format!(r#"{{"ts":1772357400,"user_id":"a","x":"{}"}}"#, "x".repeat(3 << 20));
    for (bad, reason, named) in [
        (r#"{"ts":1772357400,"user_id":"#, Reason::Syntax, "JSON"),
        ("17", Reason::Syntax, "object"),
        (r#"{"user_id":"a"}"#, Reason::Time, "`ts`"),
        (r#"{"ts":"01/03/2026","user_id":"a"}"#, Reason::Time, "time_format"),
        (r#"{"ts":0,"user_id":"a"}"#, Reason::Time, "1971"),
        (r#"{"ts":"2026-03-24","user_id":"a"}"#, Reason::Time, "ahead"),
        (r#"{"ts":"2026-03-10T12:06:00Z","user_id":"a","set_flag":"x"}"#, Reason::Time, "five minutes"),
        (r#"{"ts":1772357400,"user_id":1.23457E+17}"#, Reason::Id, "`user_id`"),
        (r#"{"ts":1772357400,"user_id":{"id":1}}"#, Reason::Id, "`user_id`"),
        (r#"{"ts":1772357400,"user_id":"a","os":["x","y"]}"#, Reason::Name, "`os`"),
        (r#"{"ts":1772357400,"user_id":"a","os":"x\u0000y"}"#, Reason::Name, "`os`"),
        (r#"{"ts":1772357400,"user_id":"undefined","page":NaN}"#, Reason::NoSubject, "`user_id`"),
        (&long, Reason::TooLarge, "limit"),
    ] {
        let batch = decode("", format!("{good}\n{bad}\n{good}\n"));
        assert_eq!(
            (batch.counts.accepted, batch.counts.rejected[reason as usize], batch.rejected.len()),
            (2, 1, 1),
            "{named}"
        );
        assert!(
            batch.rejected[0].position == 2 && batch.rejected[0].reason.contains(named),
            "{}",
            batch.rejected[0].reason
        );
    }
    let nested =
        decode("", format!(r#"[{{"user_id":"a",bad,"items":[{{}},{good}]}},{{"ts":1772357400,"user_id":"b"}}]"#));
    assert_eq!(facts(&nested), ["b active 0"]);
    let stray_quote = decode("", "ts,user_id\n1772357400,\"a\n1772357400,b\n1772357400\n1772357400,c\n");
    assert_eq!((facts(&stray_quote), stray_quote.rejected.len()), (vec!["b active 0".into(), "c active 0".into()], 2));
}

#[test]
fn each_preset_reads_its_vendors_shape() {
    let inner =
        json!({ "event": "$pageview", "timestamp": "2026-03-01T09:30:00Z", "properties": { "$pathname": "/a" } })
            .to_string();
    for (preset, record, expected) in [
        ("segment", json!({ "type": "track", "event": "Buy", "userId": "u", "anonymousId": "v", "timestamp": "2026-03-01T09:30:00Z", "context": { "page": { "path": "/a" } } }).to_string(), &["u Buy 0"][..]),
        ("segment", json!({ "type": "page", "anonymousId": "v", "timestamp": "2026-03-01T09:30:00Z", "context": { "page": { "path": "/a" } } }).to_string(), &["/a page 0"]),
        ("segment", json!({ "type": "track", "event": "Buy", "anonymousId": "v", "timestamp": "2026-03-01T09:30:00Z" }).to_string(), &[]),
        ("posthog", json!({ "distinct_id": "u", "data": inner }).to_string(), &["u $pageview 0", "/a $pageview 0"]),
        ("amplitude", json!({ "user_id": "u", "event_type": "Buy", "event_time": "2026-03-01 09:30:00.000000" }).to_string(), &["u Buy 0"]),
        ("mixpanel", json!({ "event": "Buy", "properties": { "distinct_id": "u", "time": 1_772_357_400 } }).to_string(), &["u Buy 0"]),
        ("snowplow", "derived_tstamp,domain_userid,event_name,page_urlpath\n2026-03-01 09:30:00.000,v,page_view,/a".into(), &["/a page_view 0"]),
        ("access-log", r#"192.0.2.7 - - [01/Mar/2026:09:30:00 +0000] "GET /a?key=1 HTTP/1.1" 200 5 "-" "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0""#.into(), &["/a visit 0"]),
        ("access-log", r#"192.0.2.7 - - [01/Mar/2026:09:30:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "Mozilla/5.0 (compatible; Googlebot/2.1)""#.into(), &[]),
        ("access-log", r#"192.0.2.7 - - [01/Mar/2026:09:30:00 +0000] "-" 408 0 "-" "-""#.into(), &[]),
        ("access-log", r#"192.0.2.7 - - [01/Mar/2026:09:30:00 +0000] "\x16\x03 \x01" 400 0 "-" "-""#.into(), &[]),
        ("access-log", json!({ "time_iso8601": "2026-03-01T09:30:00+00:00", "request": "GET /a?key=1 HTTP/2.0" }).to_string(), &["/a visit 0"]),
    ] {
        let batch = decode(&format!("preset = '{preset}'"), &record);
        assert_eq!(batch.rejected, [], "{record}");
        assert_eq!(facts(&batch), expected, "{record}");
        assert_eq!(batch.counts.skipped_total(), u64::from(expected.is_empty() && batch.guests.is_empty()));
    }
}

#[test]
fn a_log_line_counts_the_client_and_not_the_virtual_host_or_a_proxy() {
    let seen = |start: &str| {
        let line = format!(r#"{start} - u1 [01/Mar/2026:09:30:00 +0000] "GET /a HTTP/1.1" 200 5"#);
        let batch = decode("preset = 'access-log'\nfields.user_id = 'remote_user'", line);
        (batch.visits[0].hashes, batch.read(batch.activity[0].id).to_owned())
    };
    for host in ["", "example.com:443 ", "192.0.2.9 "] {
        for proxies in ["", ",192.0.2.1", ", 192.0.2.1, 192.0.2.2"] {
            let start = format!("{host}192.0.2.7{proxies}");
            assert_eq!(seen(&start), (seen("192.0.2.7").0, "u1".into()), "{start}");
        }
    }
    assert_eq!(seen("example.com:443 client.example"), seen("client.example"));
    assert_ne!(seen("192.0.2.7"), seen("192.0.2.9"));
}

#[test]
fn a_connection_without_a_request_is_no_visit() {
    let own = "combined_log = true\nfields = { ts = 'time_local', page = ['request_uri', 'request'] }";
    let junk =
        ["-", r"\x16\x03\x01", "OPTIONS * HTTP/1.0", "CONNECT example.com:443 HTTP/1.1", "SSH-2.0-Go", "t3 12.1"];
    for (request, input) in junk.iter().flat_map(|request| [(request, "preset = 'access-log'"), (request, own)]) {
        let line = format!(r#"192.0.2.7 - - [01/Mar/2026:09:30:00 +0000] "{request}" 400 0"#);
        let object =
            json!({ "time_local": "01/Mar/2026:09:30:00 +0000", "remote_addr": "192.0.2.7", "request": request });
        assert_eq!(decode(input, format!("{line}\n{object}")).counts.skipped_total(), 2, "{request} with {input}");
    }
}

#[test]
fn reading_logs_skips_neither_a_named_screen_nor_a_misread_request() {
    let input = "combined_log = true\nfields.page = ['page', 'request']";
    let screen = json!({ "ts": 1_772_357_400, "page": "Checkout" });
    let nested = json!({ "ts": 1_772_357_400, "request": { "uri": "/a" } });
    let counts = decode(input, format!("{screen}\n{nested}")).counts;
    assert_eq!((counts.accepted, counts.rejected_total()), (1, 1));
}

#[test]
fn a_row_that_a_crash_filled_with_zeros_is_rejected() {
    let batch = decode("", "ts,user_id\n2026-03-01,ann\n2026-03-01,b\0\0\0");
    assert_eq!((batch.counts.accepted, batch.rejected[0].position), (1, 3));
}

#[test]
fn a_drop_rule_fits_a_page_with_or_without_its_query() {
    let input = r"drop = [{ field = 'page', matches = '\.gif$|utm_source=monitor' }]";
    let lines = ["/a.gif?x=1", "/b?utm_source=monitor", "/c?x=1"]
        .map(|page| json!({ "ts": 1_772_357_400, "page": page }).to_string());
    assert_eq!(facts(&decode(input, lines.join("\n"))), ["/c visit 0"]);
}

#[test]
fn rules_drop_events_and_rewrite_pages() {
    let input = "drop = [{ field = 'meta.env', equals = 'test', to = '2026-03-01' }]\npages = [{ matches = '^/users/\\d+', to = '/users/:id' }]";
    let record = |ts: i64| json!({ "ts": ts, "page": "/users/17/posts", "meta": { "env": "test" } });
    let batch = decode(input, format!("{}\n{}", record(1_772_357_400), record(1_772_357_400 + 86_400)));
    assert_eq!(
        (facts(&batch), batch.counts.skipped[Skip::Rule as usize]),
        (vec!["/users/:id/posts visit 86400".into()], 1)
    );
}

#[test]
fn imports_count_each_row_once_however_they_overlap() {
    let rig = Rig::new("", NOW);
    let row = |number: usize| format!("2026-03-0{},\"u\n{number}\"\n", 1 + number % 3);
    let file = |rows: usize| "ts,user_id\n".to_owned() + &(0..rows).map(row).collect::<String>();
    let accepted = |import: &Import, rows| rig.import(import, file(rows)).unwrap().counts.accepted;
    let (whole, second_day) = (
        Import::default(),
        Import { from: Some("2026-03-02".into()), to: Some("2026-03-02".into()), ..Import::default() },
    );
    assert_eq!(
        [accepted(&second_day, 30_000), accepted(&whole, 30_000), accepted(&whole, 30_000), accepted(&whole, 60_000)],
        [10_000, 20_000, 0, 30_000]
    );
    rig.forget("2026-03-02").unwrap();
    assert_eq!(accepted(&whole, 60_000), 20_000);
    assert_eq!(rig.column("active?from=2026-03-01", "events"), json!([20_000, 20_000, 20_000]));

    let other = Import { input: toml::from_str("time_format = '%d/%m/%Y'").unwrap(), ..Import::default() };
    assert!(rig.import(&other, file(60_000)).err().unwrap().message.contains("forget"));
    let ambiguous = "ts,user_id\n05/03/2026,a\n";
    assert_eq!([&whole, &other].map(|import| rig.import(import, ambiguous).unwrap().counts.accepted), [0, 1]);
}

/// Pieces of every format, so that random joins get past the first byte.
fn noise() -> impl Strategy<Value = Vec<u8>> {
    let pieces = [
        "{",
        "}",
        "[",
        "]",
        "\"",
        "\\",
        ",",
        ":",
        ";",
        "\t",
        "\n",
        "\r",
        " ",
        "-",
        ".",
        "é",
        "\u{feff}",
        "null",
        "NaN",
        "1e9",
        "99999999999999999999",
        "\"ts\":",
        "\"user_id\":",
        "\"page\":",
        "\"ip\":",
        "\"data\":",
        "ts,user_id,page\n",
        "2026-03-01",
        "T09:30",
        "+08:00",
        "1 Jan ",
        "1772357400",
        "a - - [01/Mar/2026:09:30:00 +0000] \"GET / HTTP/1.1\" 200 ",
        "did(",
        "not ",
        "new(",
        ")",
        "..",
        "=",
    ];
    let piece = prop_oneof![9 => prop::sample::select(pieces.to_vec()).prop_map(|piece| piece.as_bytes().to_vec()), 1 => any::<Vec<u8>>().prop_map(|bytes| bytes.into_iter().take(3).collect())];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

#[test]
fn arbitrary_bytes_cause_no_panic_under_any_preset() {
    let inputs = PRESETS.iter().map(|(name, _)| Input::preset(name)).chain([Input::default()]);
    let mappings: Vec<_> = inputs.map(|input| mapping(&input)).collect();
    proptest!(seeded(500), |(bytes in noise())| {
        for mapping in &mappings {
            let Ok(batch) = decode_all(&bytes, mapping, instant(NOW) * 1000) else { continue };
            // A record that is accepted gives at most one fact of each kind, and at least one of some kind.
            let accepted = batch.counts.accepted as usize;
            prop_assert!(batch.activity.len() <= accepted && batch.visits.len() <= accepted);
            prop_assert!(batch.activity.len() + batch.guests.len() + batch.visits.len() + batch.flags.len() >= accepted);
        }
    });
}

#[test]
fn arbitrary_bytes_neither_lose_nor_double_the_lines_around_them() {
    let mapping = mapping(&Input::default());
    let line = |user: &str| format!("{}\n", json!({ "ts": 1_772_357_400, "user_id": user })).into_bytes();
    proptest!(seeded(500), |(bytes in noise())| {
        let text = [line("first"), bytes, vec![b'\n'], line("last")].concat();
        let mut found = facts(&decode_all(&text, &mapping, instant(NOW) * 1000).unwrap());
        found.retain(|fact| fact.starts_with("first ") || fact.starts_with("last "));
        prop_assert_eq!(found, ["first active 0", "last active 0"]);
    });
}

#[test]
fn arbitrary_text_is_a_segment_or_an_error_about_the_segment() {
    let rig = Rig::new("", NOW);
    proptest!(seeded(500), |(bytes in noise())| {
        let text = String::from_utf8_lossy(&bytes);
        let encoded: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
        if let Err(error) = rig.try_ask(&format!("segment?q={encoded}")) {
            prop_assert!(error.message.starts_with("q: "), "{}", error);
        }
    });
}

/// An object whose keys come in any order and spelling, and which may be broken at any place.
fn loose_object() -> impl Strategy<Value = String> {
    let members = [
        r#""user_id":"a""#,
        r#" "user_id" : 7.0"#,
        r#""user\u005fid":"b\"c""#,
        r#""event":"buy""#,
        r#""a_key_that_is_longer_than_sixteen_bytes":[1,{}]"#,
        r#""a_key_that_is_longer_than_any_other":"x""#,
        r#""device":{"os":"ios","user_id":"inner"}"#,
        r#""device": {"ts":1,"os":null}"#,
        r#""device":"{\"os\":\"web\"}""#,
        r#""device.os":"""#,
        r#""page":"/p""#,
    ];
    let separators = prop_oneof![30 => Just(","), 1 => prop::sample::select(vec!["", "{", ",,", ":"])];
    let member =
        (prop::sample::select(members.to_vec()), separators).prop_map(|(member, after)| [member, after].concat());
    prop::collection::vec(member, 0..5).prop_map(|members| format!("{{{}\"ts\":1772357400}}\n", members.concat()))
}

#[test]
fn a_record_reads_the_same_whatever_came_before_it() {
    let mapping = mapping(&toml::from_str("fields.os = 'device.os'").unwrap());
    let read = |text: &str| {
        let mut decoder = Decoder::new(&mapping, "", instant(NOW) * 1000);
        decoder.text(text.as_bytes(), Origin::line(1));
        let batch = decoder.finish();
        facts(&batch).into_iter().chain(batch.rejected.into_iter().map(|record| record.reason)).collect::<Vec<_>>()
    };
    proptest!(seeded(300), |(lines in prop::collection::vec(loose_object(), 1..40))| {
        let (mut together, mut apart) = (read(&lines.concat()), lines.iter().flat_map(|line| read(line)).collect::<Vec<_>>());
        prop_assert!(apart.len() >= lines.len());
        together.sort();
        apart.sort();
        prop_assert_eq!(together, apart);
    });
}
