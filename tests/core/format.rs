//! Pins the stored formats. `format-N.hex` is every key and value of a store; later releases must read it whole.

use std::path::Path;

use serde_json::{Value, json};
use tallyfold::clock::Clock;
use tallyfold::event::StoreCommand;
use tallyfold::node::Node;
use tallyfold::settings::Settings;
use tallyfold::shard::{CheckInRequest, Service};
use tallyfold::source::file::Import;
use tallyfold::source::kafka::{Cursor, Ledger, Log, Position, StoreLedger};
use tallyfold::store::Expected;
use tallyfold::store::{Manifest, NewStore};

use crate::rig::{Rig, ask, instant};

const NOW: &str = "2026-03-10T12:00:00Z";
const CONFIG: &str = "timezone = 'Europe/Berlin'\ndimensions = ['os']\nkeep.day = '20d'\nstorage.reserve_mib = 0";
const FILE: &str =
    "ts,user_id,event,os\n2026-01-05,ann,buy,ios\n2026-03-09,ann,buy,web\n2026-03-09,gone,buy,\nsoon,bob,buy,\n";
const ASKED: [&str; 12] = [
    "active?period=month&from=2026&by=os",
    "active?period=hour&from=today",
    "lifecycle?from=-1d",
    "uniques?from=-1d",
    "pages?from=-1d",
    "online",
    "user?id=ann",
    "leaderboard?from=-1d&limit=3",
    "segment?q=flag(vip)",
    "catalog",
    "status",
    "rejected",
];
/// Format 1 has no guests, links, insert ids, traits, timeline or revenue.
const TRAITS: &str = "traits = { channel = 'first', plan = 'latest' }";
const ASKED_OF_PEOPLE: [&str; 12] = [
    "active?period=month&from=2026&by=os&who=people",
    "active?from=-1d&by=trait:plan&who=people",
    "lifecycle?from=-1d&by=trait:channel&who=people",
    "segment?q=new(-1d..today)&who=people",
    "segment?q=trait(channel=ads)",
    "online?who=people",
    "user?id=annie",
    "funnel?q=viewed(/in) then did(buy)&within=90d&from=2026",
    "sessions?period=month&from=2026&by=entry_page",
    "revenue?period=month&from=2026&by=os",
    "ltv?period=month&from=2026&periods=2",
    "user-events?id=ann",
];
/// Nor does it store rules, rewards or users' own dates.
const RULES: &str = "rewards = [{ event = 'buy', every = 1, kind = 'coins', amount = 5, from = '2026-01-01' }]";
const ASKED_OF_REWARDS: [&str; 2] = ["rewards", "user-days?id=ann&from=-7d&to=2026-03-11"];

fn position() -> Position {
    Position {
        cluster_id: "c".into(),
        topic_id: "t".into(),
        cursors: [(0, Cursor::at(17))].into(),
        has_understood: true,
        first_partitions: 1,
        ..Position::default()
    }
}

/// With an insert id.
fn sign_up() -> Value {
    json!({ "ts": NOW, "user_id": "ann", "guest_id": "phone", "event": "buy", "plan": "pro", "insert_id": "once", "revenue": 19.99, "currency": "EUR" })
}

fn unhex(text: &str) -> Vec<u8> {
    (0..text.len()).step_by(2).map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap()).collect()
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let mut answers: Value = serde_json::from_str(include_str!("format-1.json")).unwrap();
    // The release that gave these answers did not look for repeats.
    answers["status"]["skipped"]["duplicate"] = json!(0);
    opens_whole(1, include_str!("format-1.hex"), &answers);
}

#[test]
fn a_store_of_format_1_lists_the_same_rewards_before_and_after_its_first_rules() {
    let folder = tempfile::tempdir().unwrap();
    let config = format!("{CONFIG}\nrewards = [{{ event = 'buy', every = 1, kind = 'coins', amount = 5 }}]");
    let (settings, service) = open_dump(include_str!("format-1.hex"), &config, folder.path());
    let before = ask(&service, "user?id=ann").unwrap()["rewards"].clone();
    assert_eq!(before[0]["day"], "2026-03-09");

    let node = Node::new(settings, service, None);
    node.settle_rules().unwrap();
    assert_eq!(ask(&node.service, "user?id=ann").unwrap()["rewards"], before);
    // Her other day has expired, and the other buyer was erased.
    let rows = ask(&node.service, "rewards").unwrap()["rows"].clone();
    assert_eq!(rows.as_array().unwrap().len(), 1);
    assert_eq!(rows[0]["id"], before[0]["id"]);
}

#[test]
fn a_store_of_format_2_opens_whole() {
    let answers: Value = serde_json::from_str(include_str!("format-2.json")).unwrap();
    opens_whole(2, include_str!("format-2.hex"), &answers);
}

fn config_of(format: u8) -> String {
    if format == 1 { CONFIG.into() } else { format!("{CONFIG}\n{TRAITS}\n{RULES}") }
}

fn asked_of(format: u8) -> Vec<&'static str> {
    let mut asked = ASKED.to_vec();
    if format > 1 {
        asked.extend(ASKED_OF_PEOPLE);
        asked.extend(ASKED_OF_REWARDS);
    }
    asked
}

fn open_dump(dump: &str, config: &str, folder: &Path) -> (Settings, Service) {
    let settings = Settings { data: folder.into(), ..toml::from_str(config).unwrap() };
    let draft = NewStore::create(folder, &Expected::new(&settings).manifest()).unwrap();
    for (key, value) in dump.lines().filter_map(|line| line.split_once(' ')) {
        draft.put(&unhex(key), &unhex(value)).unwrap();
    }
    draft.finish().unwrap();
    let service = tallyfold::app::open_store(&settings, Clock::new(|| instant(NOW) * 1000)).unwrap();
    (settings, service)
}

fn opens_whole(format: u8, dump: &str, expected: &Value) {
    let folder = tempfile::tempdir().unwrap();
    let (settings, service) = open_dump(dump, &config_of(format), folder.path());
    let open_shard = service.shards.local().remove(0);
    open_shard.snapshot().check().unwrap();
    for question in asked_of(format) {
        assert_eq!(ask(&service, question).unwrap(), expected[question], "{question}");
    }
    assert_eq!(
        StoreLedger::new(open_shard, "activity")
            .open(&Log { cluster_id: "c".into(), topic_id: "t".into(), offsets: Vec::new(), replicas: 1, brokers: 1 })
            .unwrap()
            .position,
        Some(position())
    );
    assert_eq!(Import::default().run(&service, &settings.input, FILE.as_bytes()).unwrap().already_imported, 3);
    assert_eq!(
        service.check_in(&CheckInRequest { id: "ann".into(), ..Default::default() }, None).unwrap().first_today,
        Some(false)
    );
    if format > 1 {
        let retry = format!("{}\n", sign_up());
        assert_eq!(Import::default().run(&service, &settings.input, retry.as_bytes()).unwrap().duplicates, 1);
    }
}

#[test]
fn a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings { data: folder.path().into(), ..Settings::default() };
    NewStore::create(folder.path(), &Manifest { format: 3, ..Expected::new(&settings).manifest() })
        .unwrap()
        .finish()
        .unwrap();
    assert!(tallyfold::app::open_store(&settings, Clock::system()).err().unwrap().message.contains("upgrade"));
}

#[test]
#[ignore = "writes the fixture; for a new format, give it new names and keep the old one"]
fn write_the_fixture() {
    let mut rig = Rig::new(&config_of(2), NOW);
    rig.import(&Import::default(), FILE).unwrap();
    let id = |number: u32| format!("00000000-0000-4000-8000-{number:012}");
    rig.post((0..300).map(|number| json!({ "ts": NOW, "user_id": id(number) })));
    rig.post((0..1600).map(|number| json!({ "ts": NOW, "visitor_id": number, "page": format!("/{}", number % 2) })));
    rig.post([json!({ "ts": NOW, "user_id": "ann", "set_flag": "vip" })]);
    rig.post([
        json!({ "ts": "2026-01-06", "guest_id": "phone", "os": "ios", "channel": "ads" }),
        json!({ "ts": "2026-01-06", "guest_id": "passer-by", "os": "web" }),
        json!({ "ts": "2026-03-09", "user_id": "annie", "plan": "free", "channel": "mail" }),
        json!({ "ts": "2026-03-09", "user_id": "gone", "guest_id": "tablet", "plan": "free" }),
        json!({ "ts": NOW, "guest_id": "passer-by", "channel": "search" }),
        json!({ "ts": NOW, "user_id": "ann", "alias_id": "annie" }),
        json!({ "ts": "2026-01-06T09:00:00Z", "guest_id": "phone", "page": "/in" }),
        sign_up(),
        sign_up(),
    ]);
    rig.service().check_in(&CheckInRequest { id: "ann".into(), ..Default::default() }, None).unwrap();
    // A date that is made up, one that is ahead of the store's, and a rule that has ended and has a successor.
    let make_up = CheckInRequest { id: "ann".into(), on: Some("2026-03-07".into()), ..Default::default() };
    rig.service().check_in(&make_up, None).unwrap();
    rig.post([json!({ "ts": NOW, "user_id": "ann", "event": "buy", "user_timezone": "+14:00" })]);
    rig.settings.rewards.as_mut().unwrap()[0].kind = "gems".into();
    rig.settle_rules().unwrap();
    let open_shard = rig.service().shards.local().remove(0);
    StoreLedger::new(open_shard.clone(), "activity").write(Some(Default::default()), &position()).unwrap();
    rig.service().run(StoreCommand::Erase("gone".into())).unwrap();

    let (mut lines, hex) =
        (String::new(), |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
    let dump = |key: &[u8], value: &[u8]| {
        lines += &format!("{} {}\n", hex(key), hex(value));
        Ok(())
    };
    open_shard.snapshot().scan_all(dump).unwrap();
    let answers: Value = asked_of(2).into_iter().map(|question| (question, rig.ask(question))).collect();
    std::fs::write("tests/core/format-2.hex", lines).unwrap();
    std::fs::write("tests/core/format-2.json", format!("{answers:#}\n")).unwrap();
}
