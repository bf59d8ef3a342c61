//! Random histories of events, crowds, repeats, restarts, expiry, erasure, forgetting and resharding, under a clock
//! that moves. After each step, one shard and several must give the naive model's answers.

mod cases;
mod judge;
mod questions;
mod segments;
mod world;

use std::collections::BTreeSet;

use proptest::prelude::ProptestConfig;

use cases::Case;
pub use judge::{Leeway, agrees};
use world::World;

/// For the tests that use `proptest`.
pub fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    ProptestConfig {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Returns the cases in which it checked an answer.
fn run_history(seed: u64) -> BTreeSet<Case> {
    println!("history {seed}; to run it alone: scripts/histories 1 {seed}");
    let mut world = World::new(seed);
    for step in world.plan_steps() {
        world.ingest(&step);
        world.change();
        world.wait(step.pause_seconds);
        world.check_answers();
    }
    world.one.check_stores();
    world.many.check_stores();
    world.reached.into_inner()
}

#[test]
fn every_answer_equals_the_naive_model_on_one_shard_and_on_many() {
    let mut reached = BTreeSet::new();
    for seed in 0..30 {
        reached.extend(run_history(seed));
    }
    assert_eq!(reached, BTreeSet::from(Case::ALL));
}

#[test]
#[ignore = "long; scripts/histories runs it"]
fn fresh_histories() {
    let number = |name: &str| std::env::var(name).expect(name).parse::<u64>().expect(name);
    let first_seed = number("FIRST_SEED");
    for offset in 0..number("HISTORIES") {
        run_history(first_seed + offset);
    }
}
