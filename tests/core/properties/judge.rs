//! What an answer may be, given the model's.
//!
//! Every figure is exact, and null just where the model's is, but for two things. A sketch may be off by four standard
//! errors. And past the series budget, an answer that needs a dimension may say that it is truncated.

use serde_json::Value;

use super::cases::{Case, OVER_A_BLOCK, OVER_A_CONTAINER};
use super::world::{DIMENSIONS, World};
use crate::naive::ABOUT;

const SKETCH_ERROR: f64 = 4.0 * 0.0081;

#[derive(Clone, Copy, PartialEq)]
pub enum Leeway {
    Exact,
    /// Some events may be missing from each count.
    AtMost,
    /// Missing events can move a figure either way, as it is a difference or a share.
    Any,
}

fn is_within(actual: &Value, figure: f64, error: f64, leeway: Leeway) -> bool {
    let Some(actual) = actual.as_f64() else { return false };
    actual <= figure + error && (actual >= figure - error || leeway == Leeway::AtMost)
}

/// Every field of `expected` must be in `actual`.
pub fn agrees(expected: &Value, actual: &Value, leeway: Leeway) -> bool {
    if leeway == Leeway::Any {
        return true;
    }
    if let Some(figure) = expected[ABOUT].as_f64() {
        return is_within(actual, figure, figure * SKETCH_ERROR, leeway);
    }
    match (expected, actual) {
        (Value::Object(fields), Value::Object(own)) => {
            fields.iter().all(|(name, field)| own.get(name).is_some_and(|own| agrees(field, own, leeway)))
        }
        (Value::Array(items), Value::Array(own)) => {
            items.len() == own.len() && items.iter().zip(own).all(|(item, own)| agrees(item, own, leeway))
        }
        (Value::Number(figure), _) => is_within(actual, figure.as_f64().unwrap(), 1e-9, leeway),
        _ => expected == actual,
    }
}

pub fn is_truncated(answer: &Value) -> bool {
    answer["truncated"] == true
}

fn dimensions_in(question: &str) -> usize {
    DIMENSIONS.iter().filter(|(dimension, _)| question.contains(dimension)).count()
}

impl World {
    /// Fails if the answer is truncated without cause.
    pub fn leeway(&self, question: &str, answer: &Value) -> Leeway {
        if !is_truncated(answer) {
            return Leeway::Exact;
        }
        assert!(self.is_past_the_budget() && dimensions_in(question) > 0, "{question} is truncated: {answer}");
        self.reach(Case::Truncated);
        let only_counts = question.starts_with("active?") || question.starts_with("uniques?");
        if only_counts && !question.contains("segment=") { Leeway::AtMost } else { Leeway::Any }
    }

    /// Checks both stores against the model, and returns their answers.
    pub fn check_each(&self, question: &str, expected: &Value) -> [Value; 2] {
        let answers = self.rigs().map(|rig| rig.ask(question));
        for (store, actual) in ["one", "many"].into_iter().zip(&answers) {
            let leeway = self.leeway(question, actual);
            assert!(agrees(expected, actual, leeway), "{question} on {store}\nexpected {expected}\nactual   {actual}");
        }
        self.note_cases(question, &answers[0]);
        answers
    }

    /// The stores must also agree with each other, in estimates and in the fields that the model leaves out.
    pub fn check(&self, question: &str, expected: &Value) {
        let mut answers = self.check_each(question, expected);
        // Each shard has a budget of its own.
        if answers.iter().any(is_truncated) {
            return;
        }
        // Then a shard may know a name that a single store has lost, or has had no room for.
        if self.setup.is_frugal || self.is_past_the_budget() {
            for answer in &mut answers {
                answer["warnings"] = Value::Null;
            }
        }
        assert_eq!(answers[0], answers[1], "{question}");
    }

    /// `answer` is that of the single shard, and is right.
    fn note_cases(&self, question: &str, answer: &Value) {
        if is_truncated(answer) {
            return;
        }
        let total = |field: &str| answer["total"][field].as_u64().unwrap_or(0) as usize;
        if total("users") >= OVER_A_CONTAINER {
            self.reach(Case::SecondContainer);
        }
        if total("uniques") >= OVER_A_BLOCK / 2 {
            self.reach(Case::DenseSketch);
            if self.setup.cache_mib == 1 {
                self.reach(Case::DenseSketchInSmallCache);
            }
        }
        if total("users") == 0 {
            return;
        }
        if self.setup.cache_mib == 0 {
            self.reach(Case::NoCache);
        }
        if dimensions_in(question) == 2 {
            self.reach(Case::TwoDimensions);
        }
        if dimensions_in(question) > 0 && self.is_past_the_budget() {
            self.reach(Case::ExactPastTheBudget);
        }
        if self.setup.is_frugal && self.many.has_uneven_horizons() {
            self.reach(Case::UnevenHorizons);
        }
    }
}
