//! Rankings of more pages than a day's summary lists.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::rig::Rig;

struct View {
    day: u32,
    page: String,
    visitor: u32,
    os: &'static str,
}

/// `skew` is 1 for views that are spread evenly. No page has so many visitors that their count is not exact.
fn views(count: usize, skew: i32, random: &mut fastrand::Rng) -> Vec<View> {
    let mut views = Vec::new();
    for _ in 0..count {
        let page = (random.f64().powi(skew) * 3000.0) as u32;
        let visitor = random.u32(..20 + page % 7 * 10);
        views.push(View {
            day: random.u32(1..=9),
            page: format!("/{page}"),
            visitor,
            os: ["ios", "web"][random.usize(..2)],
        });
    }
    views
}

fn ranking(views: &[View], is_wanted: impl Fn(&View) -> bool, limit: usize) -> Value {
    let mut pages: BTreeMap<&str, (BTreeSet<u32>, u64)> = BTreeMap::new();
    for view in views.iter().filter(|view| is_wanted(view)) {
        let (visitors, count) = pages.entry(&view.page).or_default();
        visitors.insert(view.visitor);
        *count += 1;
    }
    let mut pages = Vec::from_iter(pages);
    pages.sort_by_key(|(_, (visitors, _))| std::cmp::Reverse(visitors.len()));
    let rows = pages.iter().take(limit);
    rows.map(|(page, (visitors, views))| json!({ "page": page, "uniques": visitors.len(), "views": views })).collect()
}

#[test]
fn the_best_pages_are_found_however_views_are_spread_and_as_more_arrive() {
    for skew in [1, 3, 6] {
        let mut random = fastrand::Rng::with_seed(skew as u64);
        let rig = Rig::new("dimensions = ['os']", "2026-03-10T00:00:00Z");
        let mut all = Vec::new();
        for count in [20_000, 1, 3000] {
            let new = views(count, skew, &mut random);
            rig.post(new.iter().map(|View { day, page, visitor, os }| {
                json!({ "ts": format!("2026-03-0{day}"), "page": page, "visitor_id": visitor, "os": os })
            }));
            all.extend(new);
            for (first, limit) in [(1, 1), (1, 10), (4, 10), (9, 3), (1, 100), (8, 1000)] {
                let question = format!("pages?from=2026-03-0{first}&to=2026-03-09&limit={limit}");
                assert_eq!(rig.ask(&question)["rows"], ranking(&all, |view| view.day >= first, limit), "{question}");
                let expected = ranking(&all, |view| view.day >= first && view.os == "ios", limit);
                assert_eq!(rig.ask(&format!("{question}&where=os:ios"))["rows"], expected, "{question} on ios");
            }
        }
    }
}
