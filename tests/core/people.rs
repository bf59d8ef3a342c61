//! Guests, links, repeats and traits. Random histories must give the answers of a model that keeps every record, on
//! any number of shards and under either `who`.

mod breakdowns;
mod cases;
mod dice;
mod examples;
mod handovers;
mod journeys;
mod model;
mod persons;
mod questions;
mod record;
mod segments;
mod senders;
mod view;
mod world;

use std::collections::BTreeSet;

use cases::Case;
use world::World;

/// By step, how far its events are behind the clock. The newest event moves on, so days expire with data in them.
const LAG_DAYS: [i64; 5] = [40, 14, 4, 0, 0];

fn run_history(seed: u64) -> BTreeSet<Case> {
    let mut world = World::new(seed);
    for (step, lag_days) in LAG_DAYS.into_iter().enumerate() {
        world.step = step;
        world.ingest(lag_days);
        world.check_answers();
        world.wait();
    }
    world.rig.check_stores();
    std::mem::take(&mut world.reached)
}

#[test]
fn people_repeats_and_traits_equal_the_naive_model() {
    let mut missed = BTreeSet::from(Case::ALL);
    for seed in 0..24 {
        missed = &missed - &run_history(seed);
    }
    assert!(missed.is_empty(), "no history got to {missed:?}");
}

#[test]
#[ignore = "runs HISTORIES histories from FIRST_SEED on"]
fn fresh_histories() {
    let number = |name: &str| std::env::var(name).expect(name).parse::<u64>().expect(name);
    let first_seed = number("FIRST_SEED");
    for offset in 0..number("HISTORIES") {
        run_history(first_seed + offset);
        journeys::run_history(first_seed + offset);
    }
}
