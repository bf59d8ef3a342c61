//! Funnels, sessions and revenue. The histories of people, with trips and payments added, must give the answers that
//! brute force finds in a list of their events.

mod events;
mod exam;
mod examples;
mod funnels;
mod revenue;
mod sessions;
mod trips;
mod user_events;
mod windows;

use std::collections::BTreeSet;

use super::dice::Dice;
use super::world::World;
use crate::naive::NONE;
use exam::{Case, Exam};
use trips::Trips;

/// By step, how far its events are behind the clock.
const LAG_DAYS: [i64; 3] = [10, 2, 0];
/// Each history pays in those of one entry.
const CURRENCIES: [&[&str]; 3] = [&[NONE], &["EUR"], &["EUR", "USD", NONE]];
const QUESTIONS_PER_STEP: usize = 6;

pub fn run_history(seed: u64) -> BTreeSet<Case> {
    let mut world = World::new(seed);
    let currencies = CURRENCIES[(seed / 2 % 3) as usize];
    let mut trips = Trips::new(Dice { random: world.dice.random.fork() }, world.setup.has_aliases, currencies);
    let mut reached = BTreeSet::new();
    for (step, lag_days) in LAG_DAYS.into_iter().enumerate() {
        world.step = step;
        let records = trips.send(world.model.now, lag_days);
        world.ingest_these(records);
        world.hand_over();
        let mut exam = Exam::new(&mut world, currencies);
        for _ in 0..QUESTIONS_PER_STEP {
            exam.check_funnel();
            exam.check_funnel_term();
            exam.check_sessions();
            exam.check_revenue();
            exam.check_ltv();
            exam.check_user_events();
        }
        reached.append(&mut exam.reached);
        world.wait();
    }
    world.rig.check_stores();
    reached
}

#[test]
fn funnels_sessions_and_revenue_equal_the_naive_model() {
    let mut missed = BTreeSet::from(Case::ALL);
    for seed in 0..10 {
        missed = &missed - &run_history(seed);
    }
    assert!(missed.is_empty(), "no history got to {missed:?}");
}
