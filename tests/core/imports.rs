//! Slices, joins and grown copies of one log, imported in any order, must count each of its rows once.

use std::collections::BTreeSet;

use fastrand::Rng;
use proptest::prelude::*;
use serde_json::json;
use tallyfold::event::StoreCommand;
use tallyfold::source::file::Import;

use crate::properties::seeded;
use crate::rig::{Rig, instant};

const NOW: &str = "2026-03-10T12:00:00Z";
const FIRST_DAY: &str = "2026-03-01T00:00:00Z";
const DAYS: usize = 8;
/// The shortest overlap that the manual promises to find.
const SURE_RUN: usize = 256;
const STRETCHES: usize = 12;

#[derive(Clone, Copy)]
struct Row {
    second: i64,
    user: u32,
}

impl Row {
    fn day(self) -> usize {
        (self.second - instant(FIRST_DAY)) as usize / 86_400
    }
}

/// Files are made of whole stretches, so that two of them share nothing or at least [`SURE_RUN`] rows.
struct Log {
    random: Rng,
    stretches: Vec<Vec<Row>>,
    is_table: bool,
}

impl Log {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let span = (DAYS * 86_400 / STRETCHES) as i64;
        let mut stretches = Vec::new();
        for number in 0..STRETCHES as i64 {
            let length = SURE_RUN + random.choice([0, 0, 1, 37, 700, 6000]).unwrap();
            let repeats_in_ten = random.choice([0, 1, 5, 9]).unwrap();
            let mut rows: Vec<Row> = Vec::new();
            while rows.len() < length {
                let second = instant(FIRST_DAY) + number * span + rows.len() as i64 * span / length as i64;
                let is_repeat = !rows.is_empty() && random.u8(..10) < repeats_in_ten;
                let back = random.usize(1..=rows.len().clamp(1, 20));
                rows.push(if is_repeat { rows[rows.len() - back] } else { Row { second, user: random.u32(..500) } });
            }
            stretches.push(rows);
        }
        Self { is_table: random.bool(), random, stretches }
    }

    /// The stretches of a slice, of the log as it once was, or of several parts joined in any order.
    fn choose(&mut self) -> Vec<usize> {
        let last = self.random.usize(..STRETCHES);
        match self.random.u8(..3) {
            0 => (self.random.usize(..=last)..=last).collect(),
            1 => (0..=last).collect(),
            _ => {
                let mut all: Vec<_> = (0..STRETCHES).collect();
                self.random.shuffle(&mut all);
                all[..=last.min(4)].into()
            }
        }
    }

    fn file(&mut self, stretches: &[usize]) -> String {
        let line_end = if self.random.bool() { "\n" } else { "\r\n" };
        let mut text = if self.is_table { format!("ts,user_id{line_end}") } else { String::new() };
        for &stretch in stretches {
            for Row { second, user } in &self.stretches[stretch] {
                if self.is_table {
                    text += &format!("{second},u{user}{line_end}");
                } else {
                    text += &format!("{}{line_end}", json!({ "ts": second, "user_id": format!("u{user}") }));
                }
            }
        }
        text
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(40) })]

    #[test]
    fn overlapping_files_count_each_row_once_and_equal_rows_all_count(seed: u64) {
        import_in_any_order(seed);
    }
}

fn import_in_any_order(seed: u64) {
    let mut log = Log::new(seed);
    let mut rig = Rig::sharded("", instant(NOW), log.random.choice([1, 1, 3]).unwrap()).with_hash_key(seed);
    // By stretch and place in it.
    let mut counted = BTreeSet::<(usize, usize)>::new();
    for step in 0..10 {
        let stretches = log.choose();
        let (before, mut rows) = (counted.len(), 0);
        for &stretch in &stretches {
            rows += log.stretches[stretch].len();
            counted.extend((0..log.stretches[stretch].len()).map(|place| (stretch, place)));
        }
        let summary = rig.import(&Import::default(), log.file(&stretches)).unwrap();
        let new = counted.len() - before;
        assert_eq!(
            (summary.counts.accepted as usize, summary.already_imported as usize),
            (new, rows - new),
            "step {step}: {stretches:?}"
        );

        match log.random.u8(..8) {
            0 => rig.restart(),
            1 => {
                let day = log.random.usize(..DAYS);
                let days = rig.manifest.calendar.parse_range(&format!("2026-03-0{}", day + 1), 0).unwrap();
                rig.service().run(StoreCommand::Forget(days)).unwrap();
                counted.retain(|&(stretch, place)| log.stretches[stretch][place].day() != day);
            }
            _ => {}
        }
    }

    let mut events = [0; DAYS];
    for &(stretch, place) in &counted {
        events[log.stretches[stretch][place].day()] += 1;
    }
    assert_eq!(rig.column(&format!("active?from=2026-03-01&to=2026-03-0{DAYS}"), "events"), json!(events));
}

#[test]
fn a_file_that_was_imported_day_by_day_counts_nothing_more_as_a_whole() {
    let rig = Rig::new("", NOW);
    let days: Vec<_> =
        (0..40).map(|back| chrono::NaiveDate::from_ymd_opt(2026, 3, 1).unwrap() - chrono::Days::new(back)).collect();
    let mut file = String::from("ts,user_id\n");
    for user in 0..10 {
        file.extend(days.iter().map(|day| format!("{day},u{user}\n")));
    }
    for day in days {
        let one_day = Import { from: Some(day.to_string()), to: Some(day.to_string()), ..Import::default() };
        assert_eq!(rig.import(&one_day, file.as_str()).unwrap().counts.accepted, 10);
    }
    assert_eq!(rig.import(&Import::default(), file).unwrap().already_imported, 400);
}

#[test]
fn exports_that_are_sorted_by_user_and_share_days_are_refused() {
    let export = |days: std::ops::RangeInclusive<u32>| {
        let mut file = String::from("ts,user_id\n");
        for user in 0..300 {
            file.extend(days.clone().map(|day| format!("2026-02-{day:02},u{user}\n")));
        }
        file
    };
    let rig = Rig::new("", NOW);
    rig.import(&Import::default(), export(1..=10)).unwrap();
    assert!(rig.import(&Import::default(), export(9..=19)).is_err());
    assert_eq!(rig.import(&Import::default(), export(11..=19)).unwrap().counts.accepted, 2700);
}

/// Five users a second, as an export that is ordered by time alone has them.
fn rows_of(seconds: std::ops::Range<i64>, users_in_order: [i64; 5]) -> Vec<String> {
    let start = instant(FIRST_DAY);
    seconds.flat_map(|second| users_in_order.map(|user| format!("{},u{}\n", start + second, second + user))).collect()
}

fn table_of<'a>(rows: impl IntoIterator<Item = &'a String>) -> String {
    rows.into_iter().fold("ts,user_id\n".into(), |table, row| table + row)
}

#[test]
fn copies_that_are_reordered_filtered_or_thinned_count_nothing_twice() {
    let first = rows_of(0..20_000, [0, 1, 2, 3, 4]);
    let mut random = Rng::with_seed(1);
    let copies = [
        ("ties in another order", table_of(&rows_of(18_000..40_000, [3, 0, 4, 2, 1]))),
        ("filtered", table_of(first.iter().filter(|row| row.ends_with("7\n")))),
    ];
    let rig = Rig::new("", NOW);
    rig.import(&Import::default(), table_of(&first)).unwrap();
    for (name, copy) in copies {
        let refusal = rig.import(&Import::default(), copy).err().unwrap_or_else(|| panic!("{name} was counted"));
        assert!(refusal.to_string().contains("imported before"), "{name}: {refusal}");
        assert_eq!(rig.column("active?from=2026-03-01&to=2026-03-01", "events"), json!([100_000]), "{name}");
    }
    let thinned = table_of(first[20_000..].iter().filter(|_| random.u8(..10) > 0));
    assert_eq!(rig.import(&Import::default(), thinned).unwrap().counts.accepted, 0);
}

#[test]
fn the_same_rows_under_a_corrected_header_are_not_taken_as_imported() {
    let rows: String = (0..300).map(|user| format!("2026-03-01,signup,u{user}\n")).collect();
    let rig = Rig::new("", NOW);
    rig.import(&Import::default(), format!("ts,user_id,event\n{rows}")).unwrap();
    let refusal = rig.import(&Import::default(), format!("ts,event,user_id\n{rows}")).err().unwrap();
    assert!(refusal.to_string().contains("with other fields"), "{refusal}");
    let renamed = rig.import(&Import::default(), format!("Timestamp,User ID,Event\n{rows}")).unwrap();
    assert_eq!(renamed.already_imported, 300);
}

#[test]
fn a_backlog_knows_the_guests_who_have_left_memory() {
    const GUESTS: u64 = 40_000;
    let mut rig = Rig::new("storage.cache_mib = 1", "2026-03-10T00:00:00Z");
    for (day, guests) in [(1, GUESTS / 2), (2, GUESTS)] {
        let mut file = String::new();
        // Each guest comes three times, far apart.
        for index in 0..3 * guests {
            file += &format!("{{\"ts\":\"2026-03-0{day}T09:00:00Z\",\"guest_id\":\"g{}\"}}\n", index * 7919 % guests);
        }
        rig.import(&Import::default(), file).unwrap();
        assert_eq!(rig.ask("status")["guests"], guests);
        rig.restart();
    }
}
