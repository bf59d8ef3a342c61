//! Rewards and users' own dates. In random histories, a job that pays each id once must pay just what a plain model
//! owes, on any number of shards.

mod answers;
mod examples;
mod job;
mod model;
mod world;

use std::collections::BTreeSet;

use world::World;

const STEPS: usize = 60;

/// What the histories have to get to, so that a change to their generator cannot make them easy unnoticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Case {
    CursorRefused,
    RewardBeforeUpgrade,
    RewardOfEndedRule,
    RewardOnExpiredDay,
    RewardOnForgottenDay,
}

impl Case {
    const ALL: [Self; 5] = [
        Self::CursorRefused,
        Self::RewardBeforeUpgrade,
        Self::RewardOfEndedRule,
        Self::RewardOnExpiredDay,
        Self::RewardOnForgottenDay,
    ];
}

fn run_history(seed: u64) -> BTreeSet<Case> {
    println!("history {seed}");
    let mut world = World::new(seed);
    for _ in 0..STEPS {
        world.take_a_step();
        world.check_rewards();
        world.check_dates();
        // The job lags, so that changes find it in the middle of the list.
        match world.random.u8(..4) {
            0 => world.pay_everything(),
            1 => {
                world.pay_a_page();
            }
            _ => {}
        }
    }
    world.pay_everything();
    world.rig.check_stores();
    if world.job.fresh_starts > 0 {
        world.reached.insert(Case::CursorRefused);
    }
    world.reached
}

#[test]
fn paying_each_id_once_never_overpays_or_underpays() {
    let mut missed = BTreeSet::from(Case::ALL);
    for seed in 0..18 {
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
    }
}
